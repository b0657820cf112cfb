"""Geometry of binary masks in patient space, independent of the order of the voxel axes."""

from collections.abc import Mapping
from itertools import product

import numpy as np
from scipy import ndimage

from growth_assessment.core.geometry import Array
from growth_assessment.core.scan import Scan, create_affine


def get_face_centers(mask: Scan) -> Array:
    """Return the RAS center of each voxel face on the boundary of `mask`.

    Masks that touch have some face centers in common, so their distance is 0.
    """
    padded = np.pad(mask.voxels, 1)
    face_centers = []
    for axis in range(3):
        changes = np.diff(padded, axis=axis)
        indices = np.unravel_index(np.flatnonzero(changes), changes.shape)
        face_centers.append(np.column_stack(indices) - 1 + np.eye(3)[axis] / 2)
    return mask.to_ras(np.vstack(face_centers)[:, ::-1])


def compute_volume_mm3(mask: Scan) -> float:
    """Return the volume of the foreground voxels."""
    return np.count_nonzero(mask.voxels) * mask.voxel_mm3


def compute_principal_axes(points: Array) -> Array:
    """Return unit row vectors in order of decreasing variance. Their signs are arbitrary."""
    centered = points - points.mean(axis=0)
    return np.asarray(np.linalg.eigh(centered.T @ centered)[1].T[::-1])


def crop_to_mask(mask: Scan) -> Scan:
    """Crop a non-empty mask to its bounding box, as a copy that frees the original array."""
    (box,) = ndimage.find_objects(mask.voxels.view(np.uint8))
    origin = mask.to_ras(np.array([axis_slice.start for axis_slice in box[::-1]]))
    return Scan(mask.voxels[box].copy(), create_affine(mask.ijk_to_ras[:3, :3], origin))


def build_label_map(masks: Mapping[int, Scan], grid: Scan) -> Scan:
    """Combine `masks`, which are crops of `grid` keyed by label value, into one label map."""
    labels = np.zeros(grid.voxels.shape, np.uint8)
    for label, mask in masks.items():
        labels[grid.get_crop_slices(mask)][mask.voxels] = label
    return Scan(labels, grid.ijk_to_ras)


def create_common_box(masks: Mapping[int, Scan], margin_voxels: int = 0) -> Scan:
    """Return an empty mask that encloses `masks`, which must be crops of one grid."""
    first = next(iter(masks.values()))
    starts = np.array([first.to_ijk(mask.ijk_to_ras[:3, 3]) for mask in masks.values()]).round()
    start = starts.min(axis=0) - margin_voxels
    stop = (starts + [mask.size for mask in masks.values()]).max(axis=0) + margin_voxels
    empty = np.zeros((stop - start).astype(int)[::-1], bool)
    return Scan(empty, create_affine(first.ijk_to_ras[:3, :3], first.to_ras(start)))


def resample_to_grid(grid: Scan, mask: Scan) -> Scan | None:
    """Resample `mask` to a crop of `grid` by nearest neighbor; None if the result is empty.

    The result is exact if the two have the same voxel centers, in any axis order.
    """
    box = grid.crop_around(mask.to_ras(np.array(list(product(*((0, n - 1) for n in mask.size))))))
    if not box.voxels.size:
        return None
    to_mask = np.linalg.inv(mask.ijk_to_ras) @ box.ijk_to_ras
    shape = tuple(box.size)
    voxels = ndimage.affine_transform(
        mask.voxels.T, to_mask, output_shape=shape, order=0, mode="grid-constant"
    )
    return crop_to_mask(Scan(voxels.T, box.ijk_to_ras)) if voxels.any() else None
