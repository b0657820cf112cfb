"""The overlay of the canines: slices along and across each one, with the teeth's contours."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw

from growth_assessment.core.geometry import Array, normalize_vectors
from growth_assessment.core.jaw_anatomy import CANINES
from growth_assessment.core.masks import compute_principal_axes
from growth_assessment.core.scan import Scan
from growth_assessment.core.scan_sampling import (
    SlicePlane,
    get_slice_axes,
    sample_scan_linear,
    window_to_uint8,
)
from growth_assessment.features.canine.report.tooth_colors import CONTACT_COLOR, get_tooth_color
from growth_assessment.features.canine.result import NAMES, NOT_FOUND, Canine, CanineAssessment
from growth_assessment.features.canine.teeth import Teeth
from growth_assessment.reporting import colors
from growth_assessment.reporting.scan_images import (
    WHITE,
    create_montage,
    draw_frame,
    draw_outline,
    draw_text,
)

_PANE_PIXELS = 380
_PANE_MM = 38
_SEARCH_PANE_MM = 80


def render_canine_overlay(scan: Scan, teeth: Teeth, assessment: CanineAssessment) -> Image.Image:
    """Render a row of slices for each canine; for a missing one, slices of the upper jaw."""
    rows = []
    for number, canine in assessment.canines.items():
        views = dict(
            _create_canine_views(canine, teeth) if canine else _create_jaw_views(scan, teeth)
        )
        sections = [sample_scan_linear(scan, view.get_pixel_centers()) for view in views.values()]
        window = compute_display_window(np.array(sections), scan, teeth, number)
        row = []
        for (caption, view), section in zip(views.items(), sections, strict=True):
            pane = Image.fromarray(window_to_uint8(section, *window)).convert("RGB")
            _draw_teeth(pane, view, teeth)
            if canine:
                _draw_points(pane, view, canine)
            draw_frame(pane, view, caption)
            row.append(pane)
        corner = (_PANE_PIXELS - 6, _PANE_PIXELS - 6)
        if not canine:
            text = f"{NAMES[number]} {NOT_FOUND}"
            draw_text(row[0], (_PANE_PIXELS / 2, 70), text, colors.NEEDS_REVIEW)
        elif canine.needs_review:
            draw_text(row[0], corner, "Check this", colors.NEEDS_REVIEW, "rd")
        rows.append(row)
    return create_montage(rows)


def crop_overlay_row(overlay: Image.Image, row_index: int) -> Image.Image:
    """Return row 0 or 1 of a `render_canine_overlay` image."""
    top = row_index * (overlay.height - _PANE_PIXELS)
    return overlay.crop((0, top, overlay.width, top + _PANE_PIXELS))


def _create_view(center: Array, normal: Array, side_mm: float) -> SlicePlane:
    return SlicePlane(
        center, *get_slice_axes(normal), side_mm / _PANE_PIXELS, _PANE_PIXELS, _PANE_PIXELS
    )


def _create_canine_views(canine: Canine, teeth: Teeth) -> Iterator[tuple[str, SlicePlane]]:
    tip, apex = canine.axis.tip, canine.axis.apex
    number = canine.number
    points = teeth.by_number[number].mask.get_voxel_centers()
    direction = (
        normalize_vectors(apex - tip)
        if canine.axis.length_mm > 1
        else compute_principal_axes(points)[0]
    )
    # Of the planes that contain the axis, use the one nearest to coronal; or nearest to axial, if
    # the axis runs anteroposteriorly.
    plane_normal = np.eye(3)[1 if abs(direction[1]) < 0.8 else 2]
    plane_normal = normalize_vectors(plane_normal - (plane_normal @ direction) * direction)
    middle = (tip + apex) / 2
    yield f"{NAMES[number]}, along", _create_view(middle, plane_normal, _PANE_MM)
    yield (
        f"{number}, along, turned 90°",
        _create_view(middle, np.cross(direction, plane_normal), _PANE_MM),
    )
    yield f"{number}, across the crown", _create_view(tip + 5 * direction, direction, _PANE_MM)
    if gaps := {other: gap for other, gap in canine.roots.items() if gap}:
        other = min(gaps, key=lambda root_number: gaps[root_number].distance_mm)
        # This slice runs along the adjacent tooth, whose root a cross-section might miss.
        position = gaps[other].position
        neighbour = teeth.by_number[other].mask.get_voxel_centers()
        distances_mm = np.linalg.norm(points - position, axis=1)
        nearby_center = points[distances_mm < distances_mm.min() + 5].mean(axis=0)
        normal = compute_principal_axes(
            np.array([position, nearby_center, neighbour.mean(axis=0)])
        )[2]
        yield (
            f"{number}, where nearest the root of {other}",
            _create_view(position, normal, _PANE_MM),
        )
    else:
        yield f"{number}, across the root", _create_view((tip + 2 * apex) / 3, direction, _PANE_MM)


def _create_jaw_views(scan: Scan, teeth: Teeth) -> Iterator[tuple[str, SlicePlane]]:
    if not teeth.planes:
        side_mm = float((scan.size * scan.spacing_mm).max())
        for name, normal in zip(("Axial", "Coronal", "Sagittal"), np.eye(3)[::-1], strict=True):
            middle = scan.to_ras((scan.size - 1) / 2)
            yield f"{name}, middle of the scan", _create_view(middle, normal, side_mm)
        return
    occlusal = teeth.planes.occlusal
    centers = [tooth.mask.to_ras(tooth.mask.size / 2) for tooth in teeth.by_number.values()]
    center = np.mean(centers or [teeth.planes.to_ras[:3, 3]], axis=0)
    for height_mm in (5, 12, 19, 26):
        position = center + (height_mm - occlusal.compute_distance_mm(center)) * occlusal.normal
        caption = f"{height_mm} mm above the occlusal plane"
        yield caption, _create_view(position, occlusal.normal, _SEARCH_PANE_MM)


def compute_display_window(
    intensities: Array, scan: Scan, teeth: Teeth, number: int
) -> tuple[float, float]:
    """Return a display window from the darkest tissue to enamel, ignoring padding and metal."""
    finite_values = intensities[np.isfinite(intensities)]
    tissues = (
        finite_values[finite_values > finite_values.min()] if finite_values.size else finite_values
    )
    if not tissues.size:
        return 0, 1
    window_min, window_max = np.percentile(tissues, [2, 99.7])
    if (tooth := teeth.by_number.get(number)) and tooth.mask.voxels.any():
        window_max = np.percentile(
            scan.voxels[scan.get_crop_slices(tooth.mask)][tooth.mask.voxels], 90
        )
    return float(window_min), float(
        window_min + 1.3 * (window_max - window_min)
    )  # Contours are invisible on white.


def _draw_teeth(pane: Image.Image, view: SlicePlane, teeth: Teeth) -> None:
    for number in sorted(teeth.by_number, key=lambda number: number in CANINES):
        color = get_tooth_color(number)
        width = 2 if number in CANINES else 1
        inside = draw_outline(pane, view, teeth.by_number[number].mask, color, width)
        if len(inside) * view.pixel_mm**2 > 6:
            draw_text(pane, np.median(inside, axis=0).tolist(), str(number), color, size=14)


def _draw_points(pane: Image.Image, view: SlicePlane, canine: Canine) -> None:
    """Draw the tip, the apex and the contact points that lie on the slice."""
    end_color = colors.MANUAL if canine.is_axis_manual else WHITE
    markers = [("tip", canine.axis.tip, end_color), ("apex", canine.axis.apex, end_color)]
    markers += [
        ("", gap.position, CONTACT_COLOR) for n in canine.contacts if (gap := canine.roots[n])
    ]
    for name, point, color in markers:
        x, y, depth = view.to_pixels(point).tolist()
        if abs(depth) * view.pixel_mm < 0.5:
            ImageDraw.Draw(pane).circle((x, y), 4, color, "black")
            draw_text(pane, (x + 9, y), name, color, "lm", 14)
