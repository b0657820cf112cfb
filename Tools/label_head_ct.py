"""Label the jaw of the real head CT with a canine model, for training.

Usage: python Tools/label_head_ct.py DATA MODEL
"""

import sys
from pathlib import Path

import numpy as np

from growth_assessment.core.jaw_anatomy import LABEL_OF_CLASS, NAMED_TEETH
from growth_assessment.core.scan import Scan
from growth_assessment.core.scan_sampling import create_centered_grid
from growth_assessment.features.canine.inference.tooth_segmenter import ToothSegmenter
from growth_assessment.features.maxilla.inference.localizer import (
    MaxillaLocalizer,
    WindowPrediction,
)
from growth_assessment.features.maxilla.inference.orientation_search import orient_head
from growth_assessment.features.maxilla.normalization import resample_volume
from growth_assessment.io.model_directory import read_model
from growth_assessment.io.scan_files import read_scan, write_scan

LABELS_PATH = Path(__file__).resolve().parent.parent / "Labels/head-ct-jaw.model-labelled.nrrd"
VOXEL_MM = 0.5
SHAPE = (116, 154, 154)  # the localizer's window


def resample_classes(window: WindowPrediction, grid: np.ndarray) -> np.ndarray:
    """Return the labels of the localizer's most probable classes on `grid`."""
    logits = [resample_volume(Scan(values, window.grid), grid, SHAPE) for values in window.logits]
    return np.asarray(LABEL_OF_CLASS[np.argmax(logits, axis=0)])


def main(data: Path, model_directory: Path) -> None:
    model = read_model(model_directory)
    head = orient_head(MaxillaLocalizer(model), read_scan(data / "cbct/head-ct.nrrd"))
    assert head.jaw and head.maxilla and not head.orientation.is_reoriented
    window, planes = head.jaw
    grid = create_centered_grid(planes.to_ras[:3, :3] * VOXEL_MM, window.center, SHAPE)
    labels = resample_classes(window, grid)
    labels[np.isin(labels, NAMED_TEETH)] = 0
    segmenter = ToothSegmenter(model)
    for number, seed in head.maxilla.teeth.items():
        if tooth := segmenter.segment_tooth(head.intensities, seed):
            refined = segmenter.refine_mask(head.intensities, tooth)
            labels[resample_volume(refined.probabilities, grid, SHAPE) > 0.5] = number
    write_scan(LABELS_PATH, Scan(labels, grid))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
