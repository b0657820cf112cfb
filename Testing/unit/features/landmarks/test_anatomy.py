"""The anatomical curves of a tracing."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from growth_assessment.datasets.mean_head import load_mean_points
from growth_assessment.features.landmarks.anatomy.curves import (
    build_curve_lines,
    fit_curves,
    load_templates,
)
from growth_assessment.features.landmarks.anatomy.spline import sample_spline


def list_polylines(pixels, points):
    groups = build_curve_lines(fit_curves(pixels, points, {}))
    return [line for lines in groups.values() for line in lines]


def compute_distance_pixels(polylines, point):
    return np.linalg.norm(np.vstack(polylines) - point, axis=1).min()


def test_left_facing_film_gives_mirrored_curves(sample):
    points, last_column = load_mean_points(), sample.shape[1] - 1
    mirrored_points = {name: (last_column - x, y) for name, (x, y) in points.items()}
    polylines = list_polylines(sample, points)
    mirrored_polylines = list_polylines(sample[:, ::-1], mirrored_points)
    assert len(polylines) == len(load_templates())
    for line, mirrored_line in zip(polylines, mirrored_polylines, strict=True):
        np.testing.assert_allclose(mirrored_line * (-1, 1) + (last_column, 0), line, atol=1.5)


@pytest.mark.parametrize("name", ["Pn", "Me"])
def test_curve_follows_a_moved_landmark(sample, name):
    points = load_mean_points()
    moved_point = tuple(np.add(points[name], (15, 15)))
    assert compute_distance_pixels(list_polylines(sample, points), moved_point) > 5
    moved_polylines = list_polylines(sample, points | {name: moved_point})
    assert compute_distance_pixels(moved_polylines, moved_point) < 0.5


def test_curve_with_an_unset_anchor_is_omitted(sample):
    points = {name: point for name, point in load_mean_points().items() if name != "U1A"}
    assert len(list_polylines(sample, points)) == len(load_templates()) - 2  # incisor, maxilla


def render_profile_film(points, dorsum_shift_pixels):
    """Return a film of soft tissue with a brighter frontal bone 4 mm behind the forehead."""
    curves = fit_curves(np.zeros((900, 1000)), points, {})
    knots = curves["upper profile"].knots
    knots[5:8, 0] += np.multiply((0.6, 1, 0.6), dorsum_shift_pixels)
    outline = [(0, 0), (791, 0), *map(tuple, sample_spline(knots, 6)), (790, 900), (0, 900)]
    image = Image.new("L", (1000, 900), 20)
    ImageDraw.Draw(image).polygon(outline, 50)
    ImageDraw.Draw(image).rectangle((0, 0, 771, 200), 220)
    return np.array(image) + np.random.default_rng(0).normal(0, 4, (900, 1000)), knots


@pytest.mark.parametrize("is_negative", [False, True])
@pytest.mark.parametrize("shift_pixels", [-18, 18])
def test_profile_follows_the_skin_and_not_the_frontal_bone(shift_pixels, is_negative):
    pixels, expected = render_profile_film(load_mean_points(), shift_pixels)
    curves = fit_curves(-pixels if is_negative else pixels, load_mean_points(), {})
    outline = [sample_spline(expected, 60)]
    errors = [compute_distance_pixels(outline, knot) for knot in curves["upper profile"].knots[:10]]
    assert max(errors) < 2.5  # 0.5 mm


def test_edit_moves_with_the_landmarks(sample):
    points = load_mean_points()
    edit = fit_curves(sample, points, {})["sella"].compute_edit("sella 4", (420, 290))
    moved_points = {name: (x + 30, y - 10) for name, (x, y) in points.items()}
    curve = fit_curves(sample, moved_points, {"sella 4": edit})["sella"]
    assert curve.knots[4] == pytest.approx((450, 280))
