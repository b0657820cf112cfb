"""A real scan with labelled teeth, whose canines can be moved into impacted poses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from growth_assessment.core.geometry import Array
from growth_assessment.core.jaw_anatomy import CANINES, NAMED_TEETH
from growth_assessment.core.scan import Scan, apply_affine
from growth_assessment.core.scan_sampling import (
    compute_grid_points,
    sample_mask,
    sample_scan_linear,
)
from growth_assessment.simulation.dentitions import estimate_jaw_frame, extract_tooth, get_side_sign
from growth_assessment.simulation.grids import generate_smooth_noise
from growth_assessment.simulation.tooth_placement import (
    IMPACTIONS,
    PlacedTooth,
    create_impacted_canine,
)

_IMPACTED_FRACTION = 0.6
_SOFT_TISSUE_RATIO = 0.45  # to dentine, with air at 0
_BLUR_MM = 0.8  # A tooth brightens the voxels this far beyond its surface.


@dataclass(frozen=True, eq=False)
class RealHead:
    """A scan whose air is 0, its label map and its anterior teeth, all in the jaw's frame."""

    intensities: Scan
    labels: Scan
    teeth: Mapping[int, PlacedTooth]

    @classmethod
    def from_scan(cls, intensities: Scan, labels: Scan) -> Self:
        """Transform an upright scan and its label map of FDI numbers to the jaw's frame."""
        masks = {n: Scan(labels.voxels == n, labels.ijk_to_ras) for n in NAMED_TEETH}
        masks = {number: mask for number, mask in masks.items() if mask.voxels.any()}
        to_ras = estimate_jaw_frame({n: mask.get_voxel_centers() for n, mask in masks.items()})
        to_jaw = np.linalg.inv(to_ras)
        return cls(
            Scan(intensities.voxels, to_jaw @ intensities.ijk_to_ras),
            Scan(np.pad(labels.voxels[1:-1, 1:-1, 1:-1], 1), to_jaw @ labels.ijk_to_ras),
            {n: PlacedTooth(*extract_tooth(mask, n, to_ras)) for n, mask in masks.items()},
        )

    def sample_volumes(
        self, rng: Generator, grid_to_jaw: Array, shape: Sequence[int]
    ) -> tuple[Array, Array]:
        """Return the intensities and labels on a grid, with each canine impacted at random."""
        points = np.moveaxis(compute_grid_points(grid_to_jaw, shape), 0, -1)
        image = Scan(sample_scan_linear(self.intensities, points, outside=0), grid_to_jaw)
        labels = self.labels.sample_nearest_voxels(points.reshape(-1, 3)).reshape(shape)
        for number in CANINES:
            if rng.random() < _IMPACTED_FRACTION:
                _remove_tooth(rng, image, labels, number)
                self._insert_canine(rng, image, labels, number)
        return image.voxels, labels

    def _insert_canine(self, rng: Generator, image: Scan, labels: Array, number: int) -> None:
        """Copy the canine's voxels to a random impacted pose, and surround it with a follicle."""
        erupted = self.teeth[number]
        impacted = create_impacted_canine(
            rng,
            erupted,
            get_side_sign(number),
            str(rng.choice(IMPACTIONS)),
            [tooth for other, tooth in self.teeth.items() if other != number],
            self.teeth[11].get_axis_points(0.85)[1],
        )
        crop = image.crop_around(impacted.get_axis_points(np.array([0.0, 1.0])), 9)
        points = np.moveaxis(compute_grid_points(crop.ijk_to_ras, crop.voxels.shape), 0, -1)
        local_points = apply_affine(np.linalg.inv(impacted.frame), points)
        source_points = apply_affine(erupted.frame, local_points)
        mask = sample_mask(
            Scan(self.labels.voxels == number, self.labels.ijk_to_ras), source_points
        )
        values = sample_scan_linear(self.intensities, source_points, outside=0)
        distance_mm = ndimage.distance_transform_edt(~mask, crop.spacing_mm[::-1])
        is_crown = local_points[..., 2] < erupted.shape.crown_mm
        space_mm = _BLUR_MM + is_crown * min(impacted.follicle_mm, 3)
        soft_tissue = np.median(values[mask]) * _SOFT_TISSUE_RATIO
        voxels = crop.voxels
        crop_labels = labels[image.get_crop_slices(crop)]
        space_fraction = (space_mm - distance_mm).clip(0, 1) * (crop_labels <= 10)
        voxels -= (voxels - soft_tissue).clip(min=0) * space_fraction
        voxels += (values - voxels) * (1 - distance_mm / (2 * _BLUR_MM)).clip(0, 1)
        crop_labels[mask] = number


def _remove_tooth(rng: Generator, image: Scan, labels: Array, number: int) -> None:
    """Replace a tooth by the local mean of the tissue that is not tooth, with noise."""
    crop = image.crop_around(Scan(labels == number, image.ijk_to_ras).get_voxel_centers(), 4)
    crop_labels = labels[image.get_crop_slices(crop)]
    voxel_mm = crop.spacing_mm[0]
    distance_mm = ndimage.distance_transform_edt(crop_labels != number, voxel_mm)
    crop_labels[crop_labels == number] = 0
    is_tissue = (distance_mm > _BLUR_MM) & (crop_labels <= 10)
    total, weight = (
        ndimage.gaussian_filter(values.astype(np.float32), 2 / voxel_mm)
        for values in (crop.voxels * is_tissue, is_tissue)
    )
    noise = generate_smooth_noise(rng, crop.voxels.shape, 1.5 / voxel_mm)
    filling = total / weight.clip(min=1e-6) * (1 + 0.06 * noise)
    fraction = (2 - distance_mm / _BLUR_MM).clip(0, 1) * (crop_labels <= 10)
    crop.voxels[:] += (filling - crop.voxels) * fraction
