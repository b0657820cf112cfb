"""The anatomical curves and the labels in the CephLandmarks panel."""

import json
import math
from itertools import combinations

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from growth_assessment.datasets.mean_head import load_mean_points
from support.film_panels import apply_mean_tracing, read_traced_film, save_and_reopen_scene
from support.panel_actions import wait_until_idle

HANDLE_KEY = "upper profile 6"  # on the nasal dorsum


@pytest.fixture
def panel(desktop):
    panel = desktop.open_module("CephLandmarks")
    panel.picker.sampleButton.click()
    apply_mean_tracing(desktop, panel)
    panel.show_in_view(panel.film)
    wait_until_idle(desktop, panel)
    return panel


def get_nodes(panel):
    from growth_assessment.features.landmarks.scene.nodes import CephNodes

    return CephNodes(panel.film)


def get_handle_pixel(panel):
    node = get_nodes(panel).anatomy.handles_node
    return panel.film.get_control_point(node, node.GetControlPointIndexByLabel(HANDLE_KEY))


def compute_curve_distance_pixels(panel, pixel):
    mesh = get_nodes(panel).anatomy.lines_node.GetPolyData()
    vertices = (list(mesh.GetPoint(index)) for index in range(mesh.GetNumberOfPoints()))
    return min(math.dist(panel.film.to_pixel(vertex), pixel) for vertex in vertices)


def drag_by(desktop, panel, start, shift):
    end = tuple(np.add(start, shift))
    desktop.drag_in_view(panel.film.to_world(start), panel.film.to_world(end))
    wait_until_idle(desktop, panel)
    return end


def test_curve_follows_a_dragged_landmark(desktop, panel):
    assert compute_curve_distance_pixels(panel, np.add(load_mean_points()["Pn"], (20, 0))) > 10
    end = drag_by(desktop, panel, load_mean_points()["Pn"], (20, 0))
    assert compute_curve_distance_pixels(panel, end) < 1.5


def test_curve_edit_is_saved_exported_and_reset(desktop, panel, tmp_path):
    panel.logic.write_image(panel.film, tmp_path / "before.png")
    measurements = read_traced_film(panel).measurements
    assert not panel.ui.resetCurvesButton.enabled
    panel.ui.editCurvesButton.click()
    wait_until_idle(desktop, panel)
    start = get_handle_pixel(panel)
    end = drag_by(desktop, panel, start, (30, -20))
    panel.ui.editCurvesButton.click()
    save_and_reopen_scene(desktop, panel, tmp_path / "scene.mrb")
    wait_until_idle(desktop, panel)

    assert get_nodes(panel).anatomy.handles_node is None
    assert list(read_traced_film(panel).curve_edits) == [HANDLE_KEY]
    assert read_traced_film(panel).measurements == measurements
    assert compute_curve_distance_pixels(panel, end) < 1.5
    panel.logic.write_image(panel.film, tmp_path / "after.png")
    before, after = (np.array(Image.open(tmp_path / f"{name}.png")) for name in ("before", "after"))
    assert 200 < (before != after).any(axis=2).sum() < 10_000

    panel.ui.resetCurvesButton.click()
    wait_until_idle(desktop, panel)
    assert compute_curve_distance_pixels(panel, start) < 0.5


def test_view_zooms_to_the_face(desktop, panel):
    from growth_assessment.gui import views

    height_pixels = min(views.get_slice_node().GetFieldOfView()[:2]) / 0.2
    point_height_pixels = np.ptp(list(read_traced_film(panel).tracing.points.values()), axis=0)[1]
    assert 1.1 < height_pixels / point_height_pixels < 1.4


@pytest.mark.parametrize("side_pixels", [750, 1000])
def test_rendered_labels_do_not_overlap(desktop, panel, side_pixels):
    from growth_assessment.gui import views

    views.zoom_to_point(panel.film, (610, 480), side_pixels)
    wait_until_idle(desktop, panel)
    labels = get_nodes(panel).labels.node
    assert labels.GetNumberOfControlPoints() == len(read_traced_film(panel).tracing.points)
    full_view, masks = desktop.capture_red_view(), []
    for name in ("U5", "L5", "U6", "L6", "U1", "L1", "Gn", "Me"):
        index = labels.GetControlPointIndexByLabel(name)
        labels.SetNthControlPointVisibility(index, False)
        mask = (desktop.capture_red_view() != full_view).any(axis=2)
        labels.SetNthControlPointVisibility(index, True)
        assert mask.sum() > 20, name
        masks.append(ndimage.binary_dilation(mask))
    assert not any((first & second).any() for first, second in combinations(masks, 2))


def test_exported_points_show_their_labels(panel, tmp_path):
    get_nodes(panel).points.save_markups(tmp_path / "points.mrk.json")
    markups = json.loads((tmp_path / "points.mrk.json").read_text())["markups"][0]
    assert markups["display"]["pointLabelsVisibility"]
