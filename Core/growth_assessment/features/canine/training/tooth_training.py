"""The torch definition of the tooth network, and its training."""

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from growth_assessment.core.geometry import Array
from growth_assessment.core.jaw_anatomy import CANINES, NAMED_TEETH
from growth_assessment.core.scan_sampling import create_centered_grid
from growth_assessment.features.canine.inference.axis_prompt import (
    PATCH,
    VOXEL_MM,
    compute_patch_axes,
    fit_axis_prompt,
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
from growth_assessment.training.monai_parts import DiceLoss
from growth_assessment.training.schedule import Schedule
from growth_assessment.training.volumes import blur_volumes, copy_to_device, sample_volumes

# How often a tooth is sampled, relative to an incisor.
_TOOTH_WEIGHTS = dict.fromkeys((*NAMED_TEETH, 53, 63), 1.0) | dict.fromkeys(CANINES, 4.0)
_THICKNESS_SIGMA_MM = 1.0
_MAX_THIN_WEIGHT = 8.0


def _sample_axis_prompt(rng: Generator, points: Array) -> tuple[Array, Array, Array]:
    """Return a noisy axis prompt, patch axes and a centre, as from a click or the localizer."""
    if rng.random() < 0.12:
        click = points[rng.integers(len(points))]
        return np.array([click, click]), sample_rotation(rng, 35), click
    axis_prompt, centre = fit_axis_prompt(points)
    axes = sample_rotation(rng, 6) @ compute_patch_axes(axis_prompt)
    if rng.random() < 0.25:  # only a part was found
        partial_axis = axis_prompt[0] + np.sort(rng.uniform(-0.1, 1.1, 2))[:, None] * (
            axis_prompt[1] - axis_prompt[0]
        )
        axis_prompt = partial_axis
        centre = (centre + partial_axis.mean(axis=0)) / 2
    axis_prompt = axis_prompt + rng.normal(0, 0.5, (2, 3))
    axis_prompt[rng.integers(2)] += rng.normal(0, 1.8, 3) * (rng.random() < 0.15)
    return axis_prompt, axes, centre + rng.normal(0, 1.2, 3)


def _sample_pose(rng: Generator, example: Example) -> tuple[PatchPose, int, Array]:
    """Return the pose of a patch along a random tooth, the tooth's number and its axis prompt."""
    numbers = list(example.points_by_tooth)
    weights = np.array([_TOOTH_WEIGHTS.get(number, 0.15) for number in numbers])
    number = int(rng.choice(numbers, p=weights / weights.sum()))
    axis_prompt, axes, centre = _sample_axis_prompt(rng, example.points_by_tooth[number])
    rotation = Rotation.from_euler("z", rng.uniform(0, 7)).as_matrix() * [rng.choice([-1, 1]), 1, 1]
    size = rng.uniform(0.85, 1.15) * rng.uniform(0.9, 1.1, 3)
    size[2] *= -1 if rng.random() < 0.15 else 1
    grid = create_centered_grid(axes @ rotation * size * VOXEL_MM, centre, PATCH)
    return PatchPose(example, grid, sample_field(rng, 0.15, centre, 3)), number, axis_prompt


def encode_prompts(axis_prompts: Array, ras: Tensor) -> Tensor:
    """Apply `axis_prompt.encode_prompt` to a batch of prompts and points [batch, 3, k, j, i]."""
    start, stop = copy_to_device(axis_prompts)[..., None, None, None].unbind(1)
    step, offsets = stop - start, ras - start
    fractions = (offsets * step).sum(1, keepdim=True) / (step.square().sum(1, keepdim=True) + 1e-6)
    distance_mm = (offsets - fractions.clamp(0, 1) * step).square().sum(dim=1).sqrt()
    return torch.as_tensor(3 / (1 + distance_mm / 2.5) - 1)


def sample_tooth_patches(rng: Generator, examples: list[Example]) -> list[Tensor]:
    """Return the inputs and the target mask of one patch of each example."""
    poses, numbers, prompts = zip(*(_sample_pose(rng, e) for e in examples), strict=True)
    batch = sample_patches(rng, poses, PATCH, VOXEL_MM)
    masks = [example.labels == number for example, number in zip(examples, numbers, strict=True)]
    targets = sample_volumes(masks, batch.coordinates) * batch.in_field
    inputs = torch.stack([batch.intensities, encode_prompts(np.array(prompts), batch.ras)], dim=1)
    return [inputs, targets[:, None]]


def compute_voxel_weights(targets: Tensor) -> Tensor:
    """Return loss weights for `targets` [batch, 1, k, j, i]: 1, and more inside thin structures.

    An apex or a premolar's second root has few voxels, but sets the distance to a canine.
    """
    sigmas = np.full((len(targets), 3), _THICKNESS_SIGMA_MM / VOXEL_MM)
    local_fraction = blur_volumes(targets[:, 0], sigmas)[:, None]  # 0.5 on a flat surface
    return 1 + targets * (1 - local_fraction / 0.45).relu() * (_MAX_THIN_WEIGHT - 1)


def train_tooth_network(
    network: nn.Module, sample_example: ExampleSampler, schedule: Schedule, checkpoint: Path
) -> None:
    """Train `network` in place with Dice and cross-entropy losses."""
    dice = DiceLoss(sigmoid=True, squared_pred=True, smooth_nr=10, smooth_dr=10)

    def sample_batch(rng: Generator) -> list[Tensor]:
        return sample_tooth_patches(rng, [sample_example(rng) for _ in range(schedule.batch)])

    def compute_loss(inputs: Tensor, targets: Tensor) -> Tensor:
        logits = network(inputs)
        dice_loss: Tensor = dice(logits, targets)
        weights = compute_voxel_weights(targets)
        return dice_loss + 10 * binary_cross_entropy_with_logits(logits, targets, weights)

    fit_network(network, sample_batch, compute_loss, schedule, checkpoint, is_sampled_on_cpu=False)
