"""The shipped localizer's molars, and its palate in a toothless head."""

import numpy as np
import pytest

from growth_assessment.core.head_orientation import transform_scan
from growth_assessment.core.scan import create_affine
from growth_assessment.features.maxilla.inference.localizer import load_localizer
from growth_assessment.features.maxilla.inference.orientation_search import orient_head
from growth_assessment.features.suture.orientation import find_upright_region
from growth_assessment.features.suture.region import SutureRegion
from growth_assessment.simulation.scans import simulate_scan
from support.paths import FIXTURES


@pytest.fixture(scope="module")
def head():
    return simulate_scan(215, 0.6, (84, 96, 90), is_clean=True)


def test_the_stored_region_has_the_center_of_each_first_and_second_molar(head):
    region = find_upright_region(orient_head(load_localizer([]), head.scan))
    centers = SutureRegion.from_json(region.to_json()).molar_centers
    for number in (16, 17, 26, 27, 36, 46):
        assert head.teeth.sample_nearest_voxels(centers[str(number)]) == number


def test_the_released_localizer_numbers_no_molar(head):
    localizer = load_localizer([str(FIXTURES / "format-1-canine-model")])
    maxilla = localizer.locate_maxilla(head.scan)
    assert 13 in maxilla.teeth
    assert not maxilla.molars


@pytest.mark.parametrize("signs", [(1, 1, 1), (-1, -1, 1), (-1, 1, -1)])
def test_a_toothless_head_is_made_upright_and_gives_its_suture(signs):
    head = simulate_scan(2, 0.6, (80, 96, 80), "palate", has_teeth=False)
    rotation = create_affine(np.diag(signs), np.zeros(3))
    upright = orient_head(load_localizer([]), transform_scan(head.scan, rotation))
    assert upright.orientation.is_confirmed
    np.testing.assert_allclose((upright.orientation.to_upright @ rotation)[:3, :3], np.eye(3))
    expected_mm = np.linalg.norm(np.subtract(*head.suture_ends))
    assert find_upright_region(upright).suture_mm == pytest.approx(expected_mm, abs=3)
