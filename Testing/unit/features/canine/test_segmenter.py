"""The shipped networks, on the sample and on the real scan."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from growth_assessment.core.errors import InputError
from growth_assessment.core.jaw_anatomy import NAMED_TEETH
from growth_assessment.core.masks import crop_to_mask
from growth_assessment.core.scan import Scan, create_affine
from growth_assessment.features.canine.inference.segmenter import CanineSegmenter
from growth_assessment.features.canine.inference.tooth_segmenter import ToothMask
from growth_assessment.features.canine.mask_resampling import TRUNCATION_REASON
from growth_assessment.features.canine.result import assess_canines
from growth_assessment.features.canine.teeth import Tooth
from growth_assessment.io.model_directory import open_model
from growth_assessment.io.scan_files import read_scan
from growth_assessment.simulation.scans import simulate_sample, simulate_scan
from growth_assessment.training.device import FLOAT32_VARIABLE
from support.paths import REPOSITORY

REAL_TEETH = REPOSITORY / "Labels/head-cbct-teeth.model-labelled.nrrd"


@pytest.fixture(scope="module")
def segmenter():
    return CanineSegmenter(open_model("canine"))


@pytest.fixture(scope="module")
def head():
    return simulate_sample()


@pytest.fixture(scope="module")
def teeth(segmenter, head):
    return segmenter.segment_teeth(head.scan)


def get_single_mask(labels, number):
    return Scan(labels.voxels == number, labels.ijk_to_ras)


def compute_mask_dice(mask, reference):
    actual, expected = (
        set(map(tuple, reference.to_ijk(m.get_voxel_centers()).round())) for m in (mask, reference)
    )
    return 2 * len(actual & expected) / (len(actual) + len(expected))


def test_the_sample_gives_its_retained_primary_canine_and_no_other(head, teeth):
    assert 53 not in teeth.by_number
    assert compute_mask_dice(teeth.by_number[63].mask, get_single_mask(head.teeth, 63)) > 0.85


def test_the_sample_gives_both_canines_their_neighbours_and_the_planes(head, teeth):
    for number in (13, 23, 12, 22):
        assert (
            compute_mask_dice(teeth.by_number[number].mask, get_single_mask(head.teeth, number))
            > 0.85
        )
    assert abs(teeth.planes.midline.compute_distance_mm(head.suture_ends[0])) < 2
    assert teeth.planes.occlusal.normal @ head.planes.occlusal.normal > np.cos(np.radians(8))


def test_real_scan_gives_both_canines_without_oversegmentation(segmenter, shared_data):
    labels = read_scan(REAL_TEETH)
    found = segmenter.segment_teeth(read_scan(shared_data / "cbct/head-cbct.nii.gz")).by_number
    for number in (13, 23):
        assert compute_mask_dice(found[number].mask, get_single_mask(labels, number)) > 0.88
        for neighbour in (number - 1, number + 1):
            assert compute_mask_dice(found[number].mask, get_single_mask(labels, neighbour)) < 0.01


def test_another_axis_order_gain_and_precision_give_the_same_canines(
    segmenter, head, teeth, monkeypatch
):
    monkeypatch.setenv(FLOAT32_VARIABLE, "1")
    flip = create_affine(np.diag([-1, 1, 1]), np.array([head.scan.size[0] - 1, 0, 0]))
    voxels = (head.scan.voxels[:, :, ::-1].T / 30 + 40).clip(0, 255).astype(np.uint8)
    other = segmenter.segment_teeth(Scan(voxels, (head.scan.ijk_to_ras @ flip)[:, [2, 1, 0, 3]]))
    for number in (13, 23):
        assert compute_mask_dice(other.by_number[number].mask, teeth.by_number[number].mask) > 0.97


def test_a_tilted_head_keeps_its_sides(segmenter, head):
    rotation = create_affine(
        Rotation.from_euler("xz", [20, 15], degrees=True).as_matrix(), np.zeros(3)
    )
    to_ras = rotation @ head.scan.ijk_to_ras
    found = segmenter.segment_teeth(Scan(head.scan.voxels, to_ras)).by_number
    assert compute_mask_dice(found[23].mask, Scan(head.teeth.voxels == 23, to_ras)) > 0.85


def test_click_overrides_the_localizer_and_adds_a_review_reason(segmenter, head):
    premolar = get_single_mask(head.teeth, 14)
    tooth = segmenter.segment_teeth(
        head.scan, [premolar.get_voxel_centers().mean(axis=0)]
    ).by_number[13]
    assert compute_mask_dice(tooth.mask, premolar) > 0.8
    assert any("another tooth" in review_reason for review_reason in tooth.review_reasons)


def test_truncated_canine_is_flagged(segmenter, head, teeth):
    top = (
        int(head.scan.to_ijk(get_single_mask(head.teeth, 13).get_voxel_centers())[:, 2].max()) - 12
    )
    padded = head.scan.voxels.copy()
    padded[top:] = -3000
    for voxels in (head.scan.voxels[:top], padded):
        found = segmenter.segment_teeth(Scan(voxels, head.scan.ijk_to_ras)).by_number
        assert TRUNCATION_REASON in found[13].review_reasons
    assert TRUNCATION_REASON not in teeth.by_number[13].review_reasons


def test_no_canine_is_found_where_there_is_none(segmenter, head):
    grid = create_affine(np.eye(3), np.zeros(3))
    noise = np.random.default_rng(0).normal(size=(60, 60, 60))
    toothless = simulate_scan(2, 0.6, has_teeth=False).scan
    lower_jaw = Scan(head.scan.voxels[:28], head.scan.ijk_to_ras)
    for scan in (Scan(noise * 0, grid), Scan(noise, grid), toothless, lower_jaw):
        assert not segmenter.segment_teeth(scan).by_number


def test_a_faint_apex_joins_the_mask_but_a_faint_crown_border_does_not():
    voxels = np.zeros((60, 20, 20), np.float32)
    voxels[4:50, 4:16, 4:16] = 0.3
    voxels[6:40, 4:16, 4:16] = 0.9
    grid = create_affine(np.eye(3) * 0.4, np.zeros(3))
    tooth = ToothMask(Scan(voxels, grid), Scan(voxels > 0.5, grid).get_voxel_centers())
    heights_mm = tooth.extend_root().points[:, 2]
    assert (heights_mm.min(), heights_mm.max()) == pytest.approx((6 * 0.4, 49 * 0.4))


def test_the_sample_gives_the_true_distance_to_each_near_root(head, teeth):
    true_teeth = {n: Tooth(crop_to_mask(get_single_mask(head.teeth, n))) for n in NAMED_TEETH}
    expected = assess_canines(replace(teeth, by_number=true_teeth)).canines[23]
    roots = assess_canines(teeth).canines[23].roots
    for number in expected.near_roots:
        true_mm = expected.roots[number].distance_mm
        assert roots[number].distance_mm == pytest.approx(true_mm, abs=0.6)


def test_a_primary_canine_with_no_successor_is_not_an_unflagged_canine(segmenter):
    head = simulate_scan(215, 0.5, canines=("erupted", "missing"), is_clean=True)
    assert (head.teeth.voxels == 63).any()
    canines = assess_canines(segmenter.segment_teeth(head.scan)).canines
    assert canines[13].position.is_normally_erupted
    assert canines[23] is None or canines[23].needs_review


def test_thick_slices_and_a_click_outside_are_refused(segmenter, head):
    thick = Scan(head.scan.voxels[::8], head.scan.ijk_to_ras @ np.diag([1, 1, 8, 1]))
    with pytest.raises(InputError, match="too coarse"):
        segmenter.segment_teeth(thick)
    with pytest.raises(InputError, match="outside the scan"):
        segmenter.segment_teeth(head.scan, [np.array([500, 0, 0])])
