"""Software rendering of teeth in NumPy, because a batch may have no display or OpenGL."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from growth_assessment.core.geometry import Array, normalize_vectors
from growth_assessment.core.jaw_anatomy import CANINES
from growth_assessment.core.scan_sampling import SlicePlane
from growth_assessment.core.surfaces import Surface, create_smooth_surface
from growth_assessment.features.canine.report.tooth_colors import get_tooth_color
from growth_assessment.features.canine.teeth import Teeth
from growth_assessment.reporting.scan_images import create_montage, draw_frame, draw_text

type ColoredSurface = tuple[Surface, Array]  # It has one color, or one for each vertex.

BACKGROUND = (22, 28, 36)
_PANE_PIXELS = (500, 400)
_NEIGHBOUR_OPACITY = 0.65
_LIGHT = normalize_vectors(np.array([-0.3, -0.45, -1.0]))  # from the viewer's upper left
# The image's rightward and downward directions, in the jaw's right, forward and up axes.
VIEWPOINTS = {
    "From the front": ([-1, 0, 0], [0, 0, -1]),
    "From below": ([-1, 0, 0], [0, -1, 0]),
    "From behind": ([1, 0, 0], [0, 0, -1]),
}


def render_teeth_views(teeth: Teeth) -> dict[str, Image.Image]:
    """Render the canines and their translucent neighbours by viewpoint; {} without a tooth."""
    colored_surfaces = {
        number: (create_smooth_surface(tooth.mask), np.array(get_tooth_color(number)))
        for number, tooth in teeth.by_number.items()
        if tooth.mask.voxels.any()
    }
    if not colored_surfaces:
        return {}
    jaw = teeth.planes.to_ras[:3, :3] if teeth.planes else np.eye(3)
    points = np.vstack([surface.points for surface, _ in colored_surfaces.values()])
    panes = {}
    for caption, axes in VIEWPOINTS.items():
        view = fit_view(points, np.array(axes) @ jaw.T, _PANE_PIXELS)
        canines, canine_depths = render_surfaces(
            [colored_surfaces[n] for n in colored_surfaces if n in CANINES], view
        )
        others, depths = render_surfaces(
            [colored_surfaces[n] for n in colored_surfaces if n not in CANINES], view
        )
        opacity = np.where(np.isfinite(canine_depths), _NEIGHBOUR_OPACITY, 1)
        opacity = (opacity * (depths < canine_depths))[..., None]
        pane = Image.fromarray((opacity * others + (1 - opacity) * canines).astype(np.uint8))
        nearest = np.minimum(depths, canine_depths)
        for number, (surface, _) in colored_surfaces.items():
            x, y, depth = view.to_pixels(surface.points.mean(axis=0)).tolist()
            is_visible = nearest[round(y), round(x)] > depth - 6 / view.pixel_mm
            if number in CANINES or is_visible or caption == "From below":
                draw_text(pane, (x, y), str(number))
        draw_frame(pane, view, caption)
        panes[caption] = pane
    return panes


def fit_view(points: Array, axes: Array, size_pixels: tuple[int, int]) -> SlicePlane:
    """Return a view that contains all `points`, with a margin for the orientation labels.

    `axes` holds the image's rightward and downward directions.
    """
    projected_points = points @ axes.T
    center = (projected_points.min(axis=0) + projected_points.max(axis=0)) / 2 @ axes
    pixel_mm = max(
        (np.ptp(projected_points, axis=0) / np.subtract(size_pixels, (60, 100))).max(), 0.06
    )
    return SlicePlane(center, axes[0], axes[1], float(pixel_mm), *size_pixels)


def render_surfaces(surfaces: Sequence[ColoredSurface], view: SlicePlane) -> tuple[Array, Array]:
    """Return the shaded RGB image and the depth buffer, which is infinite on the background."""
    shape = view.height_pixels, view.width_pixels
    pixel_colors = np.full((*shape, 3), BACKGROUND, float)
    depths = np.full(shape, np.inf)
    for surface, color in surfaces:
        projected_surface = Surface(view.to_pixels(surface.points), surface.triangles)
        areas = projected_surface.area_vectors
        normals = normalize_vectors(
            np.column_stack([projected_surface.sum_at_points(column) for column in areas.T])
        )
        shaded = color * (0.3 + 0.7 * (normals @ _LIGHT).clip(0))[:, None]
        front_faces = projected_surface.triangles[areas[:, 2] < -1e-9]
        triangle_indices, x, y, weights = _rasterize_triangles(
            projected_surface.points[front_faces, :2]
        )
        corners = front_faces[triangle_indices]
        depth = (projected_surface.points[corners, 2] * weights).sum(axis=1)
        np.minimum.at(depths, (y, x), depth)
        is_nearest = depth == depths[y, x]
        pixel_colors[y[is_nearest], x[is_nearest]] = np.einsum(
            "pc,pck->pk", weights[is_nearest], shaded[corners[is_nearest]]
        )
    return pixel_colors, depths


def _rasterize_triangles(corners: Array) -> tuple[Array, Array, Array, Array]:
    """Return the triangle index, x, y and barycentric weights of each covered pixel center."""
    low = np.ceil(corners.min(axis=1)).astype(int)
    sides = np.floor(corners.max(axis=1)).astype(int) + 1 - low
    counts = sides.prod(axis=1)
    triangle_indices = np.arange(len(corners)).repeat(counts)
    rank = np.arange(len(triangle_indices)) - (counts.cumsum() - counts)[triangle_indices]
    y, x = np.divmod(rank, sides[triangle_indices, 0]) + low[triangle_indices].T[::-1]
    to_x, to_y = (
        corners[triangle_indices, :, 0] - x[:, None],
        corners[triangle_indices, :, 1] - y[:, None],
    )
    areas = to_x[:, [1, 2, 0]] * to_y[:, [2, 0, 1]] - to_x[:, [2, 0, 1]] * to_y[:, [1, 2, 0]]
    weights = areas / areas.sum(axis=1, keepdims=True)
    inside = (weights > -1e-9).all(axis=1)
    return triangle_indices[inside], x[inside], y[inside], weights[inside]


_RANGE_MM = 1.0
_COLOR_STOPS = np.array([(30, 90, 255), (240, 240, 240), (255, 40, 30)])
_DISTANCE_PANE_PIXELS = (320, 400)
_LEGEND_HEIGHT_PIXELS = 64
_PANES_PER_ROW = 4


def render_distance_map(canines: Sequence[tuple[str, Surface, Array]]) -> Image.Image:
    """Render each canine from the front and from behind, with a color bar.

    Each item is a caption, a surface, and the signed distance of each vertex from the reference in
    millimeters.
    """
    panes = []
    for caption, surface, outside_mm in canines:
        for viewpoint in ("From the front", "From behind"):
            view = fit_view(surface.points, np.array(VIEWPOINTS[viewpoint]), _DISTANCE_PANE_PIXELS)
            pixel_colors, _ = render_surfaces([(surface, _map_distance_colors(outside_mm))], view)
            panes.append(Image.fromarray(pixel_colors.astype(np.uint8)))
            draw_frame(panes[-1], view, caption)
    starts = range(0, len(panes), _PANES_PER_ROW)
    teeth = create_montage([panes[start : start + _PANES_PER_ROW] for start in starts])
    image = Image.new("RGB", (teeth.width, teeth.height + _LEGEND_HEIGHT_PIXELS), BACKGROUND)
    image.paste(teeth, (0, _LEGEND_HEIGHT_PIXELS))
    color_bar = _map_distance_colors(np.linspace(-_RANGE_MM, _RANGE_MM, 400))
    image.paste(Image.fromarray(np.tile(color_bar, (18, 1, 1)).astype(np.uint8)), (120, 10))
    for x, text in (
        (120, f"{_RANGE_MM:g} mm inside the reference"),
        (320, "0"),
        (520, f"{_RANGE_MM:g} mm outside it"),
    ):
        draw_text(image, (x, 44), text)
    return image


def _map_distance_colors(outside_mm: Array) -> Array:
    stops_mm = (-_RANGE_MM, 0, _RANGE_MM)
    return np.column_stack([np.interp(outside_mm, stops_mm, channel) for channel in _COLOR_STOPS.T])
