"""Detection of a canine's cusp tip and root apex from its shape, at any angle or curvature."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from growth_assessment.core.geometry import Array, normalize_vectors

_CELL_MM = 1.0
# An end is the centroid of a final slab this thick, so an open apex gives its opening's center.
_END_MM = 1.0
# A mature canine's cross-sectional area relative to its maximum, by distance from the tip.
_PROFILE_MM = (0, 2, 4, 6, 8, 10, 14, 18, 22, 26, 28)
_PROFILE = (0.05, 0.42, 0.78, 0.97, 1.0, 0.92, 0.76, 0.58, 0.38, 0.14, 0.0)
_PROFILE_SCALES = np.linspace(0.75, 1.3, 12)
_UPRIGHT_ODDS = 2.0  # The prior odds that a vertical tooth's lower end is its tip.
_CONFIDENT_ODDS = 2.5


@dataclass(frozen=True, eq=False)
class Axis:
    """The straight line between a canine's ends.

    Attributes:
        tip: The cusp tip in RAS.
        apex: The root apex in RAS.
        is_confident: Whether the shape clearly shows which end is the crown.
    """

    tip: Array
    apex: Array
    is_confident: bool = True

    @property
    def length_mm(self) -> float:
        """The distance from the tip to the apex."""
        return float(np.linalg.norm(self.apex - self.tip))


def find_axis(points: Array, voxel_mm: float, up: Array) -> Axis:
    """Find the tip and the apex from the voxel centers `points` of one connected component.

    If the shape does not show which end is the crown, the lower end is taken as the tip.
    """
    cells, cell_indices = _bin_points(points)
    pairs = KDTree(cells).query_pairs(2.3 * max(_CELL_MM, voxel_mm), output_type="ndarray")
    steps_mm = np.linalg.norm(cells[pairs[:, 0]] - cells[pairs[:, 1]], axis=1)
    graph = coo_array((steps_mm, pairs.T), shape=(len(cells), len(cells))).tocsr()

    def compute_geodesic_distances_mm(start: Array) -> Array:
        """Return geodesic distances within the tooth, which follow a curved root."""
        nearest = np.linalg.norm(cells - start, axis=1).argmin()
        lengths = dijkstra(graph, directed=False, indices=nearest)
        return np.asarray(np.nan_to_num(lengths, posinf=0)[cell_indices])

    first = _find_farthest_end(points, compute_geodesic_distances_mm(points.mean(axis=0)), voxel_mm)
    second = _find_farthest_end(points, compute_geodesic_distances_mm(first), voxel_mm)
    first = _find_farthest_end(points, compute_geodesic_distances_mm(second), voxel_mm)
    direction = normalize_vectors(second - first)
    along_mm = points @ direction
    odds = _compute_profile_error(along_mm.max() - along_mm) / _compute_profile_error(
        along_mm - along_mm.min()
    )
    odds *= _UPRIGHT_ODDS ** (direction @ up)  # The odds that the first end is the tip.
    is_confident = bool(max(odds, 1 / odds) > _CONFIDENT_ODDS)
    is_horizontal = abs(direction @ up) < 0.5
    is_first_the_tip = odds > 1 if is_confident or is_horizontal else direction @ up > 0
    return (
        Axis(first, second, is_confident) if is_first_the_tip else Axis(second, first, is_confident)
    )


def _bin_points(points: Array) -> tuple[Array, Array]:
    """Return the points' centroids in small cubes, and each point's cube index.

    This keeps the graph small at any voxel size.
    """
    # The arbitrary shift keeps voxel centers off the cubes' faces, where rounding is unstable.
    cubes = ((points - points.min(axis=0)) / _CELL_MM + 0.0137).astype(int)
    keys = np.ravel_multi_index(cubes.T, cubes.max(axis=0) + 1)
    _, cell_indices, counts = np.unique(keys, return_inverse=True, return_counts=True)
    sums = np.column_stack([np.bincount(cell_indices, column) for column in points.T])
    return sums / counts[:, None], cell_indices


def _find_farthest_end(points: Array, lengths_mm: Array, voxel_mm: float) -> Array:
    """Return the end of the tooth at which the geodesic distances `lengths_mm` are largest."""
    remaining_mm = lengths_mm.max() - lengths_mm
    end_points = points[remaining_mm < 3.01]
    direction = normalize_vectors(
        end_points.mean(axis=0) - points[remaining_mm < 6.01].mean(axis=0)
    )
    depths_mm = (end_points @ direction).max() - end_points @ direction
    weights = (1 - depths_mm / _END_MM).clip(0)
    outwards_mm = np.average(depths_mm, weights=weights) + voxel_mm / 2
    return np.asarray(np.average(end_points, axis=0, weights=weights) + outwards_mm * direction)


def _compute_profile_error(lengths_mm: Array) -> float:
    """Return the error of the area profile against a canine's, if `lengths_mm` start at the tip.

    The template may extend beyond the tooth, because an immature root is short and wide.
    """
    positions_mm = np.arange(0.5, max(lengths_mm.max(), 1))
    # Each voxel is split linearly between two sections, to avoid aliasing with the voxel layers.
    areas = np.array(
        [(1 - abs(lengths_mm - position_mm) / 1.01).clip(0).sum() for position_mm in positions_mm]
    )
    profiles = np.interp(positions_mm / _PROFILE_SCALES[:, None], _PROFILE_MM, _PROFILE)
    similarity = profiles @ areas / np.linalg.norm(profiles, axis=1) / np.linalg.norm(areas)
    return float(1.002 - similarity.max() ** 2)  # The 0.002 is a floor on the error.
