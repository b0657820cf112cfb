"""Labelled volumes, simulated or real, and the batches of augmented patches sampled from them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial.transform import Rotation
from torch import Tensor

from growth_assessment.core.geometry import Array
from growth_assessment.core.jaw_anatomy import JawPlanes
from growth_assessment.core.scan import apply_affine
from growth_assessment.training.volumes import (
    apply_affines,
    blur_volumes,
    compute_sampling_matrix,
    copy_to_device,
    create_grid_points,
    generate_smooth_noise,
    sample_volumes,
)


@dataclass(frozen=True, eq=False)
class Example:
    """A normalized volume with its label map."""

    intensities: Tensor  # as `NormalizedVolume` gives them
    labels: Tensor  # FDI numbers, and the bone labels of `jaw_anatomy`
    ijk_to_ras: Array
    planes: JawPlanes | None
    has_subclasses: bool = True  # False if `labels` distinguish only `jaw_anatomy.CLASSES`

    @cached_property
    def points_by_tooth(self) -> Mapping[int, Array]:
        """A subsample of the RAS points of each tooth that is mostly in the volume."""
        subsampled = self.labels[::3, ::3, ::3].cpu().numpy()
        is_tooth = subsampled > 10
        labels = subsampled[is_tooth]
        points = apply_affine(self.ijk_to_ras, np.argwhere(is_tooth)[:, ::-1] * 3)
        return {int(n): points[labels == n] for n in np.flatnonzero(np.bincount(labels) > 30)}


type ExampleSampler = Callable[[Generator], Example]


@dataclass(frozen=True)
class PatchPose:
    """Where a patch lies in `example`. `field` is a result of `sample_field`."""

    example: Example
    grid: Array
    field: Array


@dataclass(frozen=True)
class PatchBatch:
    """Augmented patches, with the source position of each voxel."""

    intensities: Tensor  # standardized
    ras: Tensor
    coordinates: Tensor  # for `sample_volumes`
    in_field: Tensor


def sample_rotation(rng: Generator, sd_degrees: float | Sequence[float]) -> Array:
    """Return a rotation matrix whose rotation vector is normally distributed."""
    return np.asarray(Rotation.from_rotvec(rng.normal(0, sd_degrees, 3), degrees=True).as_matrix())


def sample_field(rng: Generator, probability: float, focus: Array, margin_mm: float) -> Array:
    """Return the 3x4 matrix from RAS to the unit cylinder of a field of view.

    With `probability`, the field is small, and `focus` lies about `margin_mm` or more inside it.
    Otherwise it is unbounded.
    """
    if rng.random() >= probability:
        return np.zeros((3, 4))
    radii_mm = rng.uniform([22, 18], [45, 42])[[0, 0, 1]]
    center = focus + rng.uniform(-1, 1, 3) * (radii_mm - margin_mm)
    return np.asarray(np.column_stack([np.eye(3), -center]) / radii_mm[:, None])


def _augment_intensities(rng: Generator, volumes: Tensor, voxel_mm: float) -> Tensor:
    """Vary the resolution, shading, noise and tone curve, as between scanners."""
    count = len(volumes)

    def choose_values(probability: float, low: float, high: float, default: float = 0) -> Tensor:
        values = np.where(rng.random(count) < probability, rng.uniform(low, high, count), default)
        return copy_to_device(values)[:, None, None, None]

    def sample_noise(grain_voxels: float) -> Tensor:
        return generate_smooth_noise(rng, volumes.shape, grain_voxels)

    sigmas = rng.uniform(0.3, 0.55 + 0.2 / voxel_mm, (count, 1)) * rng.lognormal(0, 0.2, (count, 3))
    volumes = blur_volumes(volumes, np.where(rng.random((count, 1)) < 0.25, sigmas, 0.01))
    edges = volumes - blur_volumes(volumes, np.full((count, 3), 0.8))
    volumes = volumes + edges * choose_values(0.4, 0.3, 1.5)  # also undoes the resampling's blur
    volumes = volumes * (1 + sample_noise(20 / voxel_mm) * choose_values(1, 0, 0.07))
    volumes = volumes * (
        1 + sample_noise(rng.uniform(2, 6) / voxel_mm) * choose_values(0.5, 0, 0.05)
    )
    volumes += sample_noise(rng.uniform(0.5, 2)) * choose_values(1, 0, 0.33) ** 2
    air = choose_values(1, -0.2, 0.1) + choose_values(0.2, 0, 0.8)
    volumes = ((volumes - air).relu() / 2) ** choose_values(1, -0.35, 0.35).exp() * 2
    return volumes.minimum(choose_values(0.15, 2.8, 5, default=100))


def standardize_patches(patches: Tensor) -> Tensor:
    """Apply `normalization.standardize_intensity` to each of `patches`."""
    axes = 1, 2, 3
    subsample = patches[:, ::2, ::2, ::2]
    is_tissue = subsample > subsample.mean(axes, keepdim=True) / 2
    weights = is_tissue / is_tissue.sum(axes, keepdim=True).clamp(min=1)
    level = (subsample * weights).sum(axes, keepdim=True)
    mean_deviation = ((subsample - level).abs() * weights).sum(axes, keepdim=True)
    return torch.asinh((patches - level) / (mean_deviation * 2 + 0.05))


def sample_patches(
    rng: Generator, poses: Sequence[PatchPose], shape: Sequence[int], voxel_mm: float
) -> PatchBatch:
    """Sample a warped and augmented patch of `shape` at each of `poses`."""
    count = len(poses)
    warp = generate_smooth_noise(rng, (3 * count, *shape), max(shape) / rng.uniform(2.5, 7))
    warp_mm = copy_to_device(rng.uniform(0, 0.3 + 0.75 * voxel_mm, (count, 1, 1, 1, 1)))
    ras = create_grid_points(np.array([pose.grid for pose in poses]), shape)
    ras += warp.view_as(ras) * warp_mm
    examples = [pose.example for pose in poses]
    matrices = [compute_sampling_matrix(e.ijk_to_ras, e.intensities.shape) for e in examples]
    coordinates = apply_affines(np.array(matrices), ras)
    x, y, z = apply_affines(np.array([pose.field for pose in poses]), ras).unbind(1)
    in_field = (coordinates.abs().amax(dim=1) < 1) & (torch.hypot(x, y) < 1) & (z.abs() < 1)
    intensities = sample_volumes([example.intensities for example in examples], coordinates)
    intensities = _augment_intensities(rng, intensities, voxel_mm) * in_field
    return PatchBatch(standardize_patches(intensities), ras, coordinates, in_field)
