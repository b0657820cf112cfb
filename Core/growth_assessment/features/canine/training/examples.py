"""Converts a cohort's scans and canine masks to training examples for both networks."""

from collections.abc import Mapping

import numpy as np
import torch

from growth_assessment.core.geometry import Array
from growth_assessment.core.jaw_anatomy import CLASSES, LABEL_OF_CLASS, UNNAMED_TOOTH, JawPlanes
from growth_assessment.core.scan import Scan, create_affine
from growth_assessment.core.scan_sampling import create_centered_grid
from growth_assessment.datasets.cohort import Case
from growth_assessment.features.canine.references import read_reference_canines
from growth_assessment.features.maxilla.inference.localizer import (
    MaxillaLocalizer,
    WindowPrediction,
)
from growth_assessment.features.maxilla.inference.orientation_search import orient_head
from growth_assessment.features.maxilla.normalization import NormalizedVolume, resample_volume
from growth_assessment.features.maxilla.training.examples import Example
from growth_assessment.io.scan_files import read_scan

_TOOTH_VOXEL_MM = 0.36
_TOOTH_SHAPE = (128, 128, 128)
_MARGIN_VOXELS = 16


def create_examples(case: Case, localizer: MaxillaLocalizer) -> tuple[list[Example], list[Example]]:
    """Return a jaw example, if the localizer finds the jaw, and a close-up of every canine."""
    scan = read_scan(case.image, case.series)
    head = orient_head(localizer, scan)
    canines = read_reference_canines(case, scan, head.orientation.to_upright)
    volume = head.intensities
    jaw_examples = [_create_jaw_example(volume, canines, *head.jaw)] if head.jaw else []
    return jaw_examples, [
        _create_tooth_example(volume, number, mask) for number, mask in canines.items()
    ]


def _resample_mask(mask: Scan, grid: Array, shape: tuple[int, ...]) -> torch.Tensor:
    return torch.from_numpy(resample_volume(mask, grid, shape) > 0.5)


def _create_tooth_example(volume: NormalizedVolume, number: int, mask: Scan) -> Example:
    grid = create_centered_grid(
        np.eye(3) * _TOOTH_VOXEL_MM, mask.get_voxel_centers().mean(axis=0), _TOOTH_SHAPE
    )
    labels = _resample_mask(mask, grid, _TOOTH_SHAPE).to(torch.uint8) * number
    return Example(
        torch.from_numpy(volume.sample_on_grid(grid, _TOOTH_SHAPE)).half(), labels, grid, None
    )


def _create_jaw_example(
    volume: NormalizedVolume,
    canines: Mapping[int, Scan],
    prediction: WindowPrediction,
    planes: JawPlanes,
) -> Example:
    """Take the canines from their masks, and all other labels and planes from the localizer."""
    labels = torch.from_numpy(np.pad(LABEL_OF_CLASS[prediction.detailed_classes], _MARGIN_VOXELS))
    grid = prediction.grid @ create_affine(np.eye(3), np.full(3, -_MARGIN_VOXELS))
    is_predicted_canine = (labels == 13).numpy()
    is_right = (
        planes.midline.compute_distance_mm(Scan(is_predicted_canine, grid).get_voxel_centers()) > 0
    )
    has_reference = np.isin(np.where(is_right, 13, 23), list(canines))
    labels.numpy()[is_predicted_canine] = np.where(has_reference, UNNAMED_TOOTH, 13)
    for number, mask in canines.items():
        labels[_resample_mask(mask, grid, labels.shape)] = number
    intensities = torch.from_numpy(volume.sample_on_grid(grid, labels.shape)).half()
    has_subclasses = len(prediction.logits) > len(CLASSES)
    return Example(intensities, labels, grid, planes, has_subclasses)
