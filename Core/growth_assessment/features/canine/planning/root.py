"""The form of a canine's root: its curvature, and whether its apex is open."""

import numpy as np
from scipy import ndimage

from growth_assessment.core.geometry import Array, normalize_vectors
from growth_assessment.core.scan import Scan
from growth_assessment.core.scan_sampling import SlicePlane, get_slice_axes, sample_mask
from growth_assessment.features.canine.axis import Axis
from growth_assessment.features.canine.planning.finding import Finding
from growth_assessment.features.canine.planning.tissues import Tissues

OPEN_CANAL_MM = 1.5
_CLOSED_CANAL_MM = 0.8
_MAX_CLOSED_ROOT_MM = 3.6
_MIN_LENGTH_MM = 20
_SECTION_DEPTHS_MM = (1.5, 2.0, 2.5)
_CANAL_DENSITY = 0.5
_PIXEL_MM = 0.15


def measure_curvature(points: Array, axis: Axis) -> Finding:
    """Measure the angle between the apical 6 mm and the tooth's body, from its voxel centers."""
    if axis.length_mm < _MIN_LENGTH_MM:
        return Finding(null_reason="The root is too short to have a curvature.")
    crown = _find_shell_center(points, axis.tip, 6)
    middle, base, end = (_find_shell_center(points, axis.apex, radius) for radius in (10, 6, 2))
    cosine = normalize_vectors(middle - crown) @ normalize_vectors(end - base)
    return Finding(float(np.degrees(np.arccos(cosine.clip(-1, 1)))))


def classify_apex(tissues: Tissues, mask: Scan, points: Array, axis: Axis) -> Finding:
    """Classify the apex by the widths of the canal and the root, about 2 mm from the root's end."""
    direction = normalize_vectors(_find_shell_center(points, axis.apex, 5) - axis.apex)
    widths_mm = []
    for depth_mm in _SECTION_DEPTHS_MM:
        center = axis.apex + depth_mm * direction
        pixels = SlicePlane(
            center, *get_slice_axes(direction), _PIXEL_MM, 64, 64
        ).get_pixel_centers()
        root = ndimage.binary_fill_holes(sample_mask(mask, pixels))
        # The root's rim is dark through partial volume, so only its interior counts as canal.
        interior = ndimage.binary_erosion(root, iterations=4)
        canal = interior & (tissues.sample_density(pixels) < _CANAL_DENSITY)
        widths_mm.append(2 * _PIXEL_MM * np.sqrt(np.array([root.sum(), canal.sum()]) / np.pi))
    root_mm, canal_mm = np.median(widths_mm, axis=0)
    if canal_mm >= OPEN_CANAL_MM:
        return Finding("open")
    is_tapered = 1 < root_mm <= _MAX_CLOSED_ROOT_MM and axis.length_mm >= _MIN_LENGTH_MM
    if is_tapered and canal_mm < _CLOSED_CANAL_MM:
        return Finding("closed")
    return Finding(null_reason="The root's end is neither clearly open nor clearly closed.")


def _find_shell_center(points: Array, origin: Array, radius_mm: float) -> Array:
    """Return the centroid of the points about `radius_mm` from `origin`."""
    weights = np.exp(-(((np.linalg.norm(points - origin, axis=1) - radius_mm) / 0.8) ** 2))
    return np.asarray(np.average(points, axis=0, weights=weights + 1e-12))
