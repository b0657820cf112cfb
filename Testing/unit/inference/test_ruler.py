"""Reading the scale from a cephalostat's ruler. S-N is 340 pixels on the sample film."""

import numpy as np
import pytest

from growth_assessment.datasets.mean_head import load_mean_points
from growth_assessment.inference.ruler import read_ruler
from support.rulers import draw_ruler


@pytest.mark.parametrize("tilt_degrees", [0, -6])
@pytest.mark.parametrize(
    ("mm_per_pixel", "tick_mm", "major_interval"),
    [(0.17, 1, 5), (0.19, 1, 10), (0.225, 1, 5), (0.17, 2, 5), (0.21, 2, 5), (0.21, 2, 1)],
)
def test_scale_is_read(sample, mm_per_pixel, tick_mm, major_interval, tilt_degrees):
    pixels = draw_ruler(sample, tick_mm / mm_per_pixel, major_interval, tilt_degrees)
    reading = read_ruler(pixels, load_mean_points())
    assert reading.mm_per_pixel == pytest.approx(mm_per_pixel, rel=0.005)
    assert (reading.tick_mm, reading.to_calibration().enlargement) == (tick_mm, 1)


def test_reading_is_independent_of_facing_rotation_and_polarity(sample):
    pixels = draw_ruler(sample, 1 / 0.19)
    points = {name: (y, x) for name, (x, y) in load_mean_points().items()}
    reading = read_ruler(4000 - 10 * pixels.T.astype(np.uint16), points)
    assert reading.mm_per_pixel == pytest.approx(0.19, rel=0.005)


def test_scale_at_the_edge_has_an_unknown_enlargement(sample):
    reading = read_ruler(draw_ruler(sample, 1 / 0.19, x=970), load_mean_points())
    assert reading.mm_per_pixel == pytest.approx(0.19, rel=0.005)
    assert reading.to_calibration().enlargement is None


@pytest.mark.parametrize(
    "ruler",
    [
        pytest.param({"tick_pixels": 5, "length_pixels": 0}, id="no ruler"),
        pytest.param({"tick_pixels": 5, "length_pixels": 55}, id="too short"),
        pytest.param({"tick_pixels": 7.4}, id="S-N of 46 or 92 mm"),
        pytest.param({"tick_pixels": 11.5, "major_interval": 1}, id="2 or 2.5 mm"),
        pytest.param({"tick_pixels": 11.5, "major_interval": 4}, id="2.5 mm"),
        pytest.param({"tick_pixels": 20, "major_interval": 1}, id="4 mm"),
        pytest.param({"tick_pixels": 25, "major_interval": 2}, id="5 mm"),
    ],
)
def test_nothing_is_proposed_in_doubt(sample, ruler):
    assert read_ruler(draw_ruler(sample, **ruler), load_mean_points()) is None


def test_search_box_may_lie_outside_the_film(sample):
    assert read_ruler(sample[:, :700], load_mean_points()) is None


def test_faint_stripes_are_no_ruler(sample):
    stripes = 2 * np.sin(np.arange(len(sample)) * 2 * np.pi / 5)
    assert read_ruler(sample + stripes[:, None], load_mean_points()) is None


def test_ruler_on_the_nasion_rest_is_preferred(sample):
    pixels = draw_ruler(0.5 * draw_ruler(sample, 1 / 0.19), 1 / 0.21, x=970)
    assert read_ruler(pixels, load_mean_points()).mm_per_pixel == pytest.approx(0.19, rel=0.005)
