"""The output writers of the `canine` job. Panels import this, so it imports no inference."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from growth_assessment.core.geometry import Array
from growth_assessment.core.pipeline import OutputWriters
from growth_assessment.core.scan import Scan, apply_affine
from growth_assessment.features.canine.planning.tissues import BoneNotFoundError
from growth_assessment.features.canine.report_input import CanineReportInput
from growth_assessment.features.canine.result import CanineAssessment
from growth_assessment.features.canine.teeth import Teeth
from growth_assessment.io.scene_images import read_scene_volume, write_scene_jaws

if TYPE_CHECKING:
    from PIL.Image import Image

    from growth_assessment.reporting.page import Page


@dataclass(frozen=True)
class SegmentedScan:
    """The value of a case. `canine_masks` is in input coordinates, and the rest is upright."""

    scan: Scan
    teeth: Teeth
    assessment: CanineAssessment
    canine_masks: Mapping[int, Scan]
    to_input: Array = field(default_factory=lambda: np.eye(4))


def _write_scene_inputs(directory: Path, value: SegmentedScan) -> None:
    masks = [tooth.mask for tooth in value.teeth.by_number.values()]
    write_scene_jaws(directory, value.scan, masks, value.teeth.planes)


def write_tooth_mesh(mask: Scan, path: Path) -> None:
    """Write the surface of `mask` to `path` as an STL file."""
    from growth_assessment.io.stl_files import write_stl

    write_stl(path, mask)


def write_bone_mesh(scan: Scan, teeth: Teeth, to_input: Array, path: Path) -> None:
    """Write the bone around `teeth`, transformed by `to_input`, to `path` as an STL file."""
    from growth_assessment.core.surfaces import Surface
    from growth_assessment.features.canine.planning.bone import create_bone_surface
    from growth_assessment.io.stl_files import write_surface_stl

    bone = create_bone_surface(scan, teeth)
    # A reflection reverses the winding.
    triangles = bone.triangles[:, :: 1 if np.linalg.det(to_input) > 0 else -1]
    write_surface_stl(path, Surface(apply_affine(to_input, bone.points), triangles))


def _write_meshes(directory: Path, value: SegmentedScan) -> None:
    with suppress(BoneNotFoundError):  # result.json states the cause in `null_reasons`
        write_bone_mesh(value.scan, value.teeth, value.to_input, directory / "bone.stl")
    for number, mask in value.canine_masks.items():
        write_tooth_mesh(mask, directory / f"canine-{number}.stl")


def _render_overlay(value: SegmentedScan) -> "Image":
    from growth_assessment.features.canine.report.overlay import render_canine_overlay

    return render_canine_overlay(value.scan, value.teeth, value.assessment)


def _build_page(case_name: str, value: SegmentedScan, overlay: "Image") -> "Page":
    from growth_assessment.features.canine.report.images import CanineImages
    from growth_assessment.features.canine.report.pdf_page import build_canine_page

    result = CanineReportInput(value.scan, value.teeth, value.assessment)
    return build_canine_page(case_name, CanineImages(result, overlay))


def _create_report_result(directory: Path, value: SegmentedScan) -> CanineReportInput:
    scene_scan, _ = read_scene_volume(directory)
    return CanineReportInput(scene_scan, value.teeth, value.assessment)


OUTPUT_WRITERS = OutputWriters(
    _build_page, _render_overlay, _write_scene_inputs, _write_meshes, _create_report_result
)
