"""The output writers of the `cvm` job. Panels import this, so it imports no inference."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from growth_assessment.core.geometry import Array
from growth_assessment.core.patient import Patient
from growth_assessment.core.pipeline import OutputWriters
from growth_assessment.features.cvm.result import Maturity
from growth_assessment.io.scene_images import write_scene_film

if TYPE_CHECKING:
    from PIL.Image import Image

    from growth_assessment.reporting.page import Page


@dataclass(frozen=True)
class StagedImage:
    """The value of a case. `pixels` is None for manual points; `slab` is a derived film's."""

    maturity: Maturity
    patient: Patient
    pixels: Array | None
    slab: Array | None = None


def _write_scene_inputs(directory: Path, value: StagedImage) -> None:
    if value.pixels is not None:
        write_scene_film(directory, value.pixels, value.slab)


def _render_overlay(value: StagedImage) -> "Image":
    from growth_assessment.features.cvm.report.overlay import render_neck_overlay

    return render_neck_overlay(value.pixels if value.slab is None else value.slab, value.maturity)


def _build_page(case_name: str, value: StagedImage, overlay: "Image") -> "Page":
    from growth_assessment.features.cvm.report.pdf_page import build_cvm_page

    has_grad_cam = value.maturity.image is not None
    return build_cvm_page(case_name, value.patient, value.maturity, overlay, has_grad_cam)


OUTPUT_WRITERS = OutputWriters(_build_page, _render_overlay, _write_scene_inputs)
