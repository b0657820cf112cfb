"""Refinement of a midline plane by mirror symmetry."""

from itertools import pairwise

import numpy as np
from scipy import ndimage

from growth_assessment.core.geometry import Array
from growth_assessment.core.jaw_anatomy import Plane
from growth_assessment.core.scan import Scan, apply_affine

VOXEL_MM = 2.0
_SIGMAS_MM = (1.4, 3.0, 6.0)  # of successive filters
_MAX_INTENSITY = 3.0  # normalized; above it are enamel and metal
_CANDIDATE_COUNT = 25_000
_MIN_POINT_COUNT = 100
_SHIFTS_MM = range(-16, 17, 2)
_MAX_ITERATION_COUNT = 15
_TOLERANCE_MM = 0.05
_LEVER_MM = 60.0  # converts the plane's slopes to displacements
_MIN_CORRELATION = 0.5  # two real skulls and their necks give 0.75 to 0.88
_MAX_CORRECTION_DEGREES = 20.0


class SymmetryFitter:
    """Finds planes of mirror symmetry in regions of one scan.

    Args:
        overview: The normalized scan, with voxels of about `VOXEL_MM`.
        field_mask: The voxels inside the field of view, on any grid.
    """

    def __init__(self, overview: Scan, field_mask: Scan) -> None:
        # Air that is clipped to the padding value leaves holes in the mask.
        closed_mask = ndimage.minimum_filter(ndimage.maximum_filter(field_mask.voxels, 7), 7)
        eroded_mask = ndimage.minimum_filter(closed_mask, 5, mode="constant")
        self._interior = Scan(eroded_mask, field_mask.ijk_to_ras)
        # Differences of Gaussians remove the shading of a cone beam, which is not symmetric.
        levels = [np.minimum(overview.voxels, _MAX_INTENSITY)]
        for sigma_mm in _SIGMAS_MM:
            sigmas = sigma_mm / overview.spacing_mm[::-1]
            levels.append(ndimage.gaussian_filter(levels[-1], sigmas, truncate=3))
        self._edge_volumes = [
            Scan(fine - coarse, overview.ijk_to_ras) for fine, coarse in pairwise(levels[1:])
        ][::-1]

    def refine_plane(self, plane: Plane, head_to_ras: Array, box_mm: Array) -> Plane | None:
        """Return the plane of best symmetry near `plane`, or None if there is no clear one.

        `box_mm` has the minimum and the maximum corner of the region, in head coordinates.
        """
        lattice_mm = np.cbrt(np.ptp(box_mm, axis=0).prod() / _CANDIDATE_COUNT)
        axes = [np.arange(start, stop, lattice_mm) for start, stop in box_mm.T]
        points = apply_affine(head_to_ras, np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3))
        points = points[self._interior.sample_nearest_voxels(points)]
        if len(points) < _MIN_POINT_COUNT:
            return None
        refined = _search_shifts(self._edge_volumes[0], points[::3], plane)
        for edges in self._edge_volumes:
            magnitudes = abs(edges.sample_nearest_voxels(points))
            edge_points = points[magnitudes > np.quantile(magnitudes, 0.7)]
            refined, correlation = _maximize_symmetry(edges, self._interior, edge_points, refined)
        is_near = refined.normal @ plane.normal > np.cos(np.radians(_MAX_CORRECTION_DEGREES))
        return refined if is_near and correlation >= _MIN_CORRELATION else None


def _search_shifts(edges: Scan, points: Array, plane: Plane) -> Plane:
    """Return the parallel plane about which `points` are most symmetric."""
    values = edges.sample_nearest_voxels(points)

    def compute_covariance(candidate: Plane) -> float:
        mirrored = points - 2 * candidate.compute_distance_mm(points)[:, None] * candidate.normal
        return float(values @ edges.sample_nearest_voxels(mirrored))

    candidates = (Plane(plane.point + shift * plane.normal, plane.normal) for shift in _SHIFTS_MM)
    return max(candidates, key=compute_covariance)


def _interpolate_values(scan: Scan, points: Array) -> Array:
    return np.asarray(
        ndimage.map_coordinates(scan.voxels, scan.to_ijk(points).T[::-1], order=1, mode="nearest")
    )


def _maximize_symmetry(
    edges: Scan, interior: Scan, points: Array, plane: Plane
) -> tuple[Plane, float]:
    """Minimize a robust difference of `points` from their mirror images, by Gauss-Newton steps.

    Returns the plane, and the correlation of the values on its two sides.
    """
    values = _interpolate_values(edges, points)
    correlation = 0.0
    for _ in range(_MAX_ITERATION_COUNT):
        distances_mm = plane.compute_distance_mm(points)[:, None]
        mirrored = points - 2 * distances_mm * plane.normal
        is_valid = interior.sample_nearest_voxels(mirrored)
        if is_valid.sum() < _MIN_POINT_COUNT:
            return plane, 0.0
        mirrored, distances_mm = mirrored[is_valid], distances_mm[is_valid]
        mirrored_values = _interpolate_values(edges, mirrored)
        residuals = mirrored_values - values[is_valid]
        correlation = float(np.corrcoef(mirrored_values, values[is_valid])[0, 1])
        axes = np.linalg.svd(plane.normal[None])[2]
        axes[0] = plane.normal
        gradients = np.column_stack(
            [_interpolate_values(edges, mirrored + axis) for axis in axes]
        ) - np.column_stack([_interpolate_values(edges, mirrored - axis) for axis in axes])
        in_plane_mm = (mirrored - plane.point) @ axes[1:].T
        # The parameters are the plane's shift along its normal, and the normal's two slopes.
        slopes = -(gradients[:, :1] * in_plane_mm + gradients[:, 1:] * distances_mm) / _LEVER_MM
        jacobian = np.column_stack([gradients[:, 0], slopes])
        scale = 3 * np.median(abs(residuals)) + 1e-9
        weights = (1 + (residuals / scale) ** 2) ** -0.5
        step = -np.linalg.lstsq(jacobian * weights[:, None], residuals * weights)[0]
        normal = plane.normal + step[1:] @ axes[1:] / _LEVER_MM
        plane = Plane(plane.point + step[0] * plane.normal, normal / np.linalg.norm(normal))
        if abs(step).max() < _TOLERANCE_MM:
            break
    return plane, correlation
