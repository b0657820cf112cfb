"""The output writers of the `landmarks` job. Panels import this, so it imports no inference."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from growth_assessment.core.geometry import Array
from growth_assessment.core.pipeline import OutputWriters
from growth_assessment.features.landmarks.result import TracedFilm
from growth_assessment.io.scene_images import write_scene_film

if TYPE_CHECKING:
    from PIL.Image import Image

    from growth_assessment.reporting.page import Page


@dataclass(frozen=True)
class TracedImage:
    """The value of a case. A derived film's `slab` goes to the scene, for staging there."""

    pixels: Array
    traced: TracedFilm
    slab: Array | None = None


def _write_scene_inputs(directory: Path, value: TracedImage) -> None:
    write_scene_film(directory, value.pixels, value.slab)


def _render_overlay(value: TracedImage) -> "Image":
    from growth_assessment.features.landmarks.report.overlay import render_tracing_overlay

    return render_tracing_overlay(value.pixels, value.traced)


def _build_page(case_name: str, value: TracedImage, overlay: "Image") -> "Page":
    from growth_assessment.features.landmarks.report.pdf_page import build_ceph_page

    return build_ceph_page(case_name, value.traced, overlay)


OUTPUT_WRITERS = OutputWriters(_build_page, _render_overlay, _write_scene_inputs)
