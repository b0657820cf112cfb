"""Trains the maxilla localizer."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot, smooth_l1_loss

from growth_assessment.core.geometry import Array
from growth_assessment.core.jaw_anatomy import CLASS_OF_LABEL, LOWER, PARENT_CLASS
from growth_assessment.core.scan import apply_affine
from growth_assessment.core.scan_sampling import create_centered_grid
from growth_assessment.features.maxilla.inference.localizer import (
    DISTANCE_UNIT_MM,
    VOXEL_MM,
    WINDOW,
)
from growth_assessment.features.maxilla.training.examples import (
    Example,
    ExampleSampler,
    PatchPose,
    sample_field,
    sample_patches,
    sample_rotation,
)
from growth_assessment.training.loop import fit_network
from growth_assessment.training.schedule import Schedule
from growth_assessment.training.volumes import apply_affines, copy_to_device, sample_volumes

PLANE_COUNT = 2  # The localizer's last outputs are the distances to the midline and occlusal plane.
_JAW_CENTER_MM = np.array([0.0, -24.0, 15.0])
_CUBE_ROTATIONS = Rotation.create_group("O").as_matrix()
_MISORIENTED_FRACTION = 0.25
_HALF_PRESENT_VOXELS = 20
_BACKGROUND_STRIDE = 7  # The loss is evaluated on every seventh background voxel, to save time.


def _sample_pose(rng: Generator, example: Example) -> tuple[PatchPose, Array]:
    """Return a window's pose, and the 2x4 matrix from RAS to its plane distances.

    A quarter of the windows are far from the jaw, as in the search through a large scan.
    """
    assert example.planes
    is_far = rng.random() < 0.25
    mirror = rng.choice([-1, 1])
    scale = rng.uniform(0.88, 1.16) * rng.uniform(0.93, 1.07, 3)
    axes = sample_rotation(rng, np.array([10, 6, 7]) * (2.2 if rng.random() < 0.25 else 1)) * scale
    if rng.random() < _MISORIENTED_FRACTION:
        axes = axes @ rng.choice(_CUBE_ROTATIONS)
    jaw = apply_affine(example.planes.to_ras, _JAW_CENTER_MM)
    center = jaw + (rng.uniform([-55, -70, -55], [55, 35, 70]) if is_far else rng.normal(0, 6, 3))
    grid = create_centered_grid(axes * [mirror, 1, 1] * VOXEL_MM, center, WINDOW)
    field = sample_field(rng, 0.35, center if is_far else jaw + rng.normal([0, 8, -4], 7), 12)
    planes = example.planes.midline, example.planes.occlusal
    matrix = np.array([[*plane.normal, -plane.normal @ plane.point] for plane in planes])
    matrix *= np.array([[mirror / scale[0]], [1 / scale[2]]]) / DISTANCE_UNIT_MM
    return PatchPose(example, grid, field), matrix


def sample_windows(rng: Generator, examples: list[Example]) -> list[Tensor]:
    """Return a window of each example, and the voxels that the loss is evaluated on.

    For each voxel, it returns the index in the flattened batch, the detailed class, the plane
    distances, the weight in the loss, and its example's `has_subclasses`.
    """
    poses, matrices = zip(*(_sample_pose(rng, example) for example in examples), strict=True)
    batch = sample_patches(rng, poses, WINDOW, VOXEL_MM)
    labels = sample_volumes([example.labels for example in examples], batch.coordinates, "nearest")
    classes = copy_to_device(CLASS_OF_LABEL).long()[labels.long() * batch.in_field].flatten()
    distances = apply_affines(np.array(matrices), batch.ras).movedim(1, -1).flatten(0, 3)
    has_subclasses = copy_to_device(np.array([example.has_subclasses for example in examples])) > 0
    is_selected = classes > 0
    is_selected[int(rng.integers(_BACKGROUND_STRIDE)) :: _BACKGROUND_STRIDE] = True
    indices = is_selected.nonzero()[:, 0]
    weights = torch.where(classes[indices] > 0, 1.0, _BACKGROUND_STRIDE)
    voxels = indices, classes[indices], distances[indices], weights
    return [batch.intensities[:, None], *voxels, has_subclasses[indices // math.prod(WINDOW)]]


def select_subclasses(logits: Tensor, parents: Tensor) -> Tensor:
    """Return for each row of `logits` the most probable class among those of its `parents`."""
    parent_of_class = copy_to_device(PARENT_CLASS[: logits.shape[1]])
    return logits.detach().masked_fill(parent_of_class != parents[:, None], -np.inf).argmax(dim=1)


def compute_class_loss(logits: Tensor, classes: Tensor, weights: Tensor) -> Tensor:
    """Return the cross-entropy and Dice losses of voxels [voxel, class] with `weights`.

    A Dice term for an absent class teaches the network never to predict a rare one, such as a
    primary canine. Absent classes are therefore omitted, and a second cross-entropy term weights
    the present ones equally.
    """
    weighted_targets = one_hot(classes, logits.shape[1]) * weights[:, None]
    true_volumes = weighted_targets.sum(dim=0)
    presence = true_volumes / (true_volumes + _HALF_PRESENT_VOXELS)
    probabilities = logits.softmax(dim=1)
    intersections = (probabilities * weighted_targets).sum(dim=0)
    dice = 2 * intersections / (weights @ probabilities + true_volumes + 1)
    entropies = cross_entropy(logits, classes, reduction="none") @ weighted_targets
    class_losses = 1 - dice + 0.3 * entropies / (true_volumes + 1)
    return class_losses @ presence / len(presence) + 3 * entropies.sum() / weights.sum()


def train_localizer(
    network: nn.Module, sample_example: ExampleSampler, schedule: Schedule, checkpoint: Path
) -> None:
    """Train `network` in place with Dice, cross-entropy and plane distance losses."""
    head: Any = network.head
    class_count = head.out_channels - PLANE_COUNT
    parent_of_class = copy_to_device(PARENT_CLASS).long()

    def sample_batch(rng: Generator) -> list[Tensor]:
        return sample_windows(rng, [sample_example(rng) for _ in range(schedule.batch)])

    def compute_loss(intensities: Tensor, *voxels: Tensor) -> Tensor:
        indices, classes, distances, weights, has_subclasses = voxels
        outputs = network(intensities).movedim(1, -1).flatten(0, 3).index_select(0, indices)
        logits, predicted_distances = outputs.split([class_count, PLANE_COUNT], dim=1)
        parents = parent_of_class[classes]
        in_jaw = ((parents > 0) & (parents != LOWER))[:, None]
        errors = smooth_l1_loss(predicted_distances, distances, reduction="none", beta=0.05)
        if not has_subclasses.all():
            classes = classes.where(has_subclasses, select_subclasses(logits, parents))
        classes = classes.where(classes < class_count, parents)
        distance_loss = (errors * in_jaw).sum() / (in_jaw.sum() + 100) / 2
        return compute_class_loss(logits, classes, weights) + distance_loss

    fit_network(network, sample_batch, compute_loss, schedule, checkpoint, is_sampled_on_cpu=False)
