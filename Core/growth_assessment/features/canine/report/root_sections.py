"""Serial cross-sections of an adjacent root, on which the clinician grades resorption."""

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import KDTree

from growth_assessment.core.geometry import Array, normalize_vectors
from growth_assessment.core.masks import get_face_centers
from growth_assessment.core.scan import Scan, get_direction_letter
from growth_assessment.core.scan_sampling import (
    SlicePlane,
    get_slice_axes,
    sample_mask,
    sample_scan_linear,
    window_to_uint8,
)
from growth_assessment.features.canine.neighbours import Neighbour
from growth_assessment.features.canine.report.overlay import compute_display_window
from growth_assessment.features.canine.report.tooth_colors import get_tooth_color
from growth_assessment.features.canine.result import Canine
from growth_assessment.features.canine.teeth import Teeth
from growth_assessment.reporting.scan_images import WHITE, draw_text

SECTION_COUNT = 8
CAPTION = (
    "Sections cross the root at right angles where the canine is near. Each gives its distance "
    "from the root's end; the bar is 5 mm."
)
_SIDE_MM = 16
_SAMPLE_COUNT = 64
_PANE_PIXELS = 160
_NEAR_MARGIN_MM = 1.5  # beyond the least distance
_STEP_UNIT_MM = 0.5


def plan_root_sections(teeth: Teeth, canine: Canine, number: int) -> list[tuple[float, SlicePlane]]:
    """Return each section of root `number`, with its distance from the root's end, crown first.

    The sections are evenly spaced, and span the part of the root that is near `canine`.
    """
    gap = canine.roots[number]
    assert gap
    up = teeth.planes.occlusal.normal if teeth.planes else np.array([0.0, 0.0, 1.0])
    neighbour = Neighbour.from_mask(number, teeth.by_number[number].mask, up)
    crown_end, root_end = neighbour.ends
    direction = normalize_vectors(crown_end - root_end)
    depths_mm = (neighbour.root - root_end) @ direction
    surface = KDTree(get_face_centers(teeth.by_number[canine.number].mask), balanced_tree=False)
    gaps_mm, _ = surface.query(
        neighbour.root, distance_upper_bound=gap.distance_mm + _NEAR_MARGIN_MM
    )
    near_depths_mm = depths_mm[np.isfinite(gaps_mm)]
    low_mm, high_mm = near_depths_mm.min(), near_depths_mm.max()
    step_mm = max(np.ceil((high_mm - low_mm) / SECTION_COUNT / _STEP_UNIT_MM) * _STEP_UNIT_MM, 1)
    start_mm = max((low_mm + high_mm - step_mm * (SECTION_COUNT - 1)) / 2, 0)
    sections = []
    for depth_mm in start_mm + step_mm * np.arange(SECTION_COUNT)[::-1]:
        # Each section is centered on the root at its level, so that a curved root stays in view.
        offsets_mm = abs(depths_mm - depth_mm)
        center = neighbour.root[offsets_mm < offsets_mm.min() + 1].mean(axis=0)
        center += (depth_mm - (center - root_end) @ direction) * direction
        axes = get_slice_axes(direction)
        plane = SlicePlane(center, *axes, _SIDE_MM / _SAMPLE_COUNT, _SAMPLE_COUNT, _SAMPLE_COUNT)
        sections.append((float(depth_mm), plane))
    return sections


def render_root_sections(
    scan: Scan, teeth: Teeth, canine: Canine, number: int
) -> list[Image.Image]:
    """Render the sections of root `number`. No outline is drawn, since it would hide a defect."""
    sections = plan_root_sections(teeth, canine, number)
    points = np.array([plane.get_pixel_centers() for _, plane in sections])
    intensities = sample_scan_linear(scan, points)
    pixels = window_to_uint8(
        intensities, *compute_display_window(intensities, scan, teeth, canine.number)
    )
    is_canine = sample_mask(teeth.by_number[canine.number].mask, points[:, ::4, ::4])
    panes = []
    for index, (depth_mm, _) in enumerate(sections):
        pane = Image.fromarray(pixels[index]).resize((_PANE_PIXELS,) * 2, Image.Resampling.BICUBIC)
        panes.append(pane.convert("RGB"))
        _annotate_pane(panes[-1], depth_mm, canine.number, is_canine[index])
    _draw_directions(panes[0], sections[0][1])
    return panes


def _draw_directions(pane: Image.Image, plane: SlicePlane) -> None:
    middle = _PANE_PIXELS / 2
    draw_text(pane, (middle, 10), get_direction_letter(-plane.downwards), size=14)
    draw_text(pane, (9, middle), get_direction_letter(-plane.rightwards), size=14)


def _annotate_pane(
    pane: Image.Image, depth_mm: float, canine_number: int, is_canine: Array
) -> None:
    side = _PANE_PIXELS
    draw_text(pane, (4, 2), f"{depth_mm:.1f} mm", anchor="la", size=15)
    ImageDraw.Draw(pane).line([6, side - 6, 6 + 5 / _SIDE_MM * side, side - 6], WHITE, 2)
    if is_canine.sum() > 8:
        position = (np.argwhere(is_canine).mean(axis=0)[::-1] + 0.125) * side / len(is_canine)
        color = get_tooth_color(canine_number)
        draw_text(pane, position.clip(10, side - 10).tolist(), str(canine_number), color, size=14)
