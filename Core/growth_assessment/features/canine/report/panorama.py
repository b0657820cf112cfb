"""A curved panoramic reconstruction along the upper arch, with the canines marked."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial import KDTree

from growth_assessment.core.geometry import Array, normalize_vectors
from growth_assessment.core.jaw_anatomy import CANINES
from growth_assessment.core.scan import Scan, apply_affine
from growth_assessment.core.scan_sampling import sample_scan_linear, window_to_uint8
from growth_assessment.features.canine.neighbours import CROWN_MM
from growth_assessment.features.canine.report.tooth_colors import get_tooth_color
from growth_assessment.features.canine.teeth import Teeth
from growth_assessment.reporting.scan_images import WHITE, draw_text

CAPTION = (
    "The mean of a curved slab along the arch, thickened to include the canines. Widths are true "
    "only on the arch, so do not measure on it."
)
PIXEL_MM = 0.4
ZOOM = 4
TOP_MM = 42.0  # above the occlusal plane
_BOTTOM_MM = -4.0
_HALF_LENGTH_MM = 48
_HALF_SLAB_MM = 5
_MAX_HALF_SLAB_MM = 14
_LAYER_COUNT = 14
_MIN_ARCH_WIDTH_MM = 15


@dataclass(frozen=True, eq=False)
class ArchCurve:
    """A parabola in jaw coordinates, sampled every `PIXEL_MM` from the patient's right to left.

    Attributes:
        points: The x and y of each sample.
        normals: The buccal unit vector at each sample.
    """

    points: Array
    normals: Array

    def project_points(self, points: Array) -> tuple[Array, Array, Array]:
        """Return the column, the row and the buccal offset in mm of points in jaw coordinates."""
        _, columns = KDTree(self.points).query(points[:, :2])
        offsets_mm = ((points[:, :2] - self.points[columns]) * self.normals[columns]).sum(axis=1)
        return columns, ((TOP_MM - points[:, 2]) / PIXEL_MM).round().astype(int), offsets_mm


def fit_arch_curve(centers: Array) -> ArchCurve | None:
    """Fit a symmetric parabola to the teeth's `centers`; None if they do not form an arch."""
    if len(centers) < 3 or np.ptp(abs(centers[:, 0])) < _MIN_ARCH_WIDTH_MM / 2:
        return None
    curvature, front_mm = np.polyfit(centers[:, 0] ** 2, centers[:, 1], 1)
    if curvature >= 0:
        return None
    x = np.linspace(0, _HALF_LENGTH_MM, 500)
    lengths_mm = np.append(0, np.hypot(np.diff(x), curvature * np.diff(x**2)).cumsum())
    x = np.interp(np.arange(0, _HALF_LENGTH_MM, PIXEL_MM), lengths_mm, x)
    x = np.concatenate([x[:0:-1], -x])
    normals = normalize_vectors(np.column_stack([-2 * curvature * x, np.ones_like(x)]))
    return ArchCurve(np.column_stack([x, front_mm + curvature * x**2]), normals)


def render_panorama(scan: Scan, teeth: Teeth) -> Image.Image | None:
    """Render the panorama; None without the jaw's planes, or if too few teeth define the arch."""
    if not teeth.planes:
        return None
    to_ras = teeth.planes.to_ras
    jaw_points = {
        number: apply_affine(np.linalg.inv(to_ras), tooth.mask.get_voxel_centers())
        for number, tooth in teeth.by_number.items()
        if tooth.mask.voxels.any()
    }
    centers = {number: points.mean(axis=0) for number, points in jaw_points.items()}
    arch = fit_arch_curve(np.array([centers[n] for n in centers if n % 10 in CROWN_MM]))
    if arch is None:
        return None
    canines = {n: arch.project_points(jaw_points[n]) for n in CANINES if n in jaw_points}
    offsets_mm = np.concatenate(
        [[-_HALF_SLAB_MM, _HALF_SLAB_MM], *(c[2] for c in canines.values())]
    )
    offsets_mm = offsets_mm.clip(-_MAX_HALF_SLAB_MM, _MAX_HALF_SLAB_MM)
    layers_mm = np.linspace(offsets_mm.min(), offsets_mm.max(), _LAYER_COUNT)
    heights_mm = np.arange(TOP_MM, _BOTTOM_MM, -PIXEL_MM)
    layers = (arch.points + layers_mm[:, None, None] * arch.normals) @ to_ras[:3, :2].T
    points = layers[:, None] + heights_mm[:, None, None] * to_ras[:3, 2] + to_ras[:3, 3]
    intensities = sample_scan_linear(scan, points)
    values = intensities[np.isfinite(intensities)][::7]
    if not values.size:
        return None
    # Clipping keeps air and metal from dominating the mean.
    low, high = np.percentile(values, [10, 97.5])
    mean = np.nan_to_num(intensities, nan=low).clip(low, high).mean(axis=0)
    pixels = window_to_uint8(mean, low, np.percentile(mean, 99.8))
    size = (pixels.shape[1] * ZOOM, pixels.shape[0] * ZOOM)
    image = Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC).convert("RGB")
    for number, (columns, rows, _) in canines.items():
        _draw_silhouette(image, columns, rows, number)
    for number, center in centers.items():
        (column,), (row,), _ = arch.project_points(center[None])
        y = row * ZOOM if number in CANINES else size[1] - 14
        draw_text(image, (column * ZOOM, y), str(number), get_tooth_color(number), size=22)
    draw_text(image, (14, size[1] / 2), "R", size=22)
    draw_text(image, (size[0] - 14, size[1] / 2), "L", size=22)
    ImageDraw.Draw(image).line([8, 8, 8, 8 + 10 / PIXEL_MM * ZOOM], WHITE, 2)
    draw_text(image, (14, 8), "10 mm", anchor="la", size=14)
    return image


def _draw_silhouette(image: Image.Image, columns: Array, rows: Array, number: int) -> None:
    """Outline the region that the projected voxel centers of tooth `number` cover."""
    shape = image.height // ZOOM, image.width // ZOOM
    is_visible = (rows >= 0) & (rows < shape[0])
    covered = np.zeros(shape, bool)
    covered[rows[is_visible], columns[is_visible]] = True
    covered = ndimage.binary_closing(covered, np.ones((5, 5)))
    smoothed = Image.fromarray(ndimage.gaussian_filter(covered.astype(np.float32), 1))
    inside = np.asarray(smoothed.resize(image.size, Image.Resampling.BILINEAR)) > 0.4
    edge = inside & ~ndimage.binary_erosion(inside, iterations=2)
    image.paste(get_tooth_color(number), (0, 0), Image.fromarray(edge))
