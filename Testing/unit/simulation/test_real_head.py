"""Canines that are moved within a labelled scan."""

import numpy as np
import pytest

from growth_assessment.core.scan import Scan
from growth_assessment.core.scan_sampling import create_centered_grid
from growth_assessment.io.scan_files import read_scan
from growth_assessment.simulation.real_head import RealHead
from support.paths import REPOSITORY

SHAPE = (90, 90, 110)
DENTINE, BONE = 3.0, 2.0


def test_a_moved_canine_keeps_its_volume_and_intensity_and_leaves_no_tooth_behind():
    labels = read_scan(REPOSITORY / "Labels/head-ct-jaw.model-labelled.nrrd")
    intensities = np.where(labels.voxels > 10, DENTINE, BONE).astype(np.float32)
    head = RealHead.from_scan(Scan(intensities, labels.ijk_to_ras), labels)
    grid = create_centered_grid(np.eye(3) * 0.6, np.array([0.0, -15.0, 20.0]), SHAPE)
    image, moved_labels = head.sample_volumes(np.random.default_rng(2), grid, SHAPE)

    moved, image = Scan(moved_labels == 13, grid), Scan(image, grid)
    erupted = Scan(head.labels.voxels == 13, head.labels.ijk_to_ras)
    assert moved.voxels.sum() * moved.voxel_mm3 == pytest.approx(
        erupted.voxels.sum() * erupted.voxel_mm3, rel=0.05
    )
    assert np.median(image.voxels[moved.voxels]) == pytest.approx(DENTINE)
    socket = erupted.get_voxel_centers()
    assert moved.sample_nearest_voxels(socket).mean() < 0.3
    assert np.median(image.sample_nearest_voxels(socket)) == pytest.approx(BONE, abs=0.15)
