"""The part of a scan's grid that holds measurements, as a convex polyhedron."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull, QhullError

from growth_assessment.core.geometry import Array
from growth_assessment.core.scan import Scan, apply_affine

_SAMPLE_STEP_MM = 2.0


def subsample_scan(scan: Scan, max_step_mm: Array | float) -> Scan:
    """Return a view of every nth voxel of `scan`, at most `max_step_mm` apart where possible."""
    i, j, k = (max_step_mm / scan.spacing_mm + 0.05).astype(int).clip(1)
    return Scan(scan.voxels[::k, ::j, ::i], scan.ijk_to_ras * [i, j, k, 1])


@dataclass(frozen=True, eq=False)
class FieldOfView:
    """The convex hull of the voxels that are not padding.

    Attributes:
        edges: The RAS end points of the hull's edges, indexed [edge, end, axis].
        mask: The voxels that are not padding, subsampled.
    """

    edges: Array
    mask: Scan

    @classmethod
    def from_scan(cls, scan: Scan, padding_intensity: float) -> "FieldOfView | None":
        """Return the field of `scan`, or None if it has no volume."""
        samples = subsample_scan(scan, _SAMPLE_STEP_MM)
        is_measured = samples.voxels > padding_intensity
        grid = samples.ijk_to_ras
        points = Scan(is_measured & ~ndimage.binary_erosion(is_measured), grid).get_voxel_centers()
        if len(points) < 4:
            return None
        try:
            triangles = ConvexHull(points).simplices
        except QhullError:
            return None
        edges = points[triangles[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2)]
        return cls(edges, Scan(is_measured, grid))

    def compute_section(self, head_to_ras: Array, offset_mm: float) -> Array:
        """Return the counterclockwise (anterior, superior) vertices of a sagittal section.

        The section is `offset_mm` to the right of the midline. It has no vertices if the plane
        misses the field.
        """
        edges = apply_affine(np.linalg.inv(head_to_ras), self.edges) - [offset_mm, 0, 0]
        start, end = edges[edges[:, 0, 0] * edges[:, 1, 0] < 0].transpose(1, 0, 2)
        crossings = (start + (end - start) * start[:, :1] / (start - end)[:, :1])[:, 1:]
        if len(crossings) < 3:
            return np.zeros((0, 2))
        return np.asarray(crossings[ConvexHull(crossings, qhull_options="QJ").vertices])
