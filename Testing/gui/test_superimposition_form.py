"""Adjusting the superimposition in the CephLandmarks panel."""

import numpy as np
import pytest

from growth_assessment.cli.main import main
from growth_assessment.core.film import Film
from growth_assessment.core.geometry import create_similarity
from support.files import read_pdf_text
from support.panel_actions import wait_until_idle
from support.serial_films import create_pixels, create_pose, create_traced_film

POSE = create_pose(3, is_mirrored=True)


def open_films(desktop, later_person):
    import slicer

    from growth_assessment.features.landmarks.scene.nodes import CephNodes
    from growth_assessment.mrml.film_node import add_film

    panel = desktop.open_module("CephLandmarks")
    for age_years, person, pose in ((10, 0, None), (12, later_person, POSE)):
        traced = create_traced_film(age_years, pose)
        film = Film(create_pixels(person, pose), traced.calibration)
        node = add_film(slicer.mrmlScene, film, f"age {age_years}", 0.2)
        node.patient = traced.patient
        CephNodes(node).apply_tracing(traced.tracing)
    panel.select_image(node)
    wait_until_idle(desktop, panel)
    return panel


def click_button(desktop, panel, name):
    getattr(panel.superimposition.ui, name).click()
    wait_until_idle(desktop, panel)
    desktop.check_errors()


def read_report_text(directory):
    import slicer

    from growth_assessment.mrml.bundles import save_scene

    save_scene(slicer.mrmlScene, directory / "scene.mrb")
    assert main(["report", str(directory / "scene.mrb"), "-o", str(directory / "report.pdf")]) == 0
    return " ".join(read_pdf_text(directory / "report.pdf", 7).split())


def test_adjusted_fit_is_saved_and_used_by_the_report(desktop, tmp_path):
    from growth_assessment.gui import views
    from growth_assessment.mrml.film_overlay import list_overlays, read_manual_fits

    panel = open_films(desktop, later_person=0)
    assert not panel.superimposition.ui.adjustFrame.enabled
    click_button(desktop, panel, "blendButton")
    (overlay,) = list_overlays(panel.film)
    assert views.get_composite_node().GetForegroundVolumeID() == overlay.volume.GetID()
    assert overlay.transform.GetDisplayNode().GetEditorVisibility()
    assert not read_manual_fits(panel.film)
    click_button(desktop, panel, "clockwiseButton")
    assert read_manual_fits(panel.film)
    click_button(desktop, panel, "resetFitButton")
    assert not read_manual_fits(panel.film)

    for _ in range(10):
        click_button(desktop, panel, "upButton")
    (fit,) = read_manual_fits(panel.film).values()
    assert fit == pytest.approx(create_similarity(shift=(0, -10)) @ POSE, abs=0.5)
    panel.film.node.SetSpacing(0.3, 0.3, 1)
    panel.film.sync_child_transforms()
    assert np.allclose(*read_manual_fits(panel.film).values(), fit, atol=0.01)
    click_button(desktop, panel, "hideBlendButton")
    assert not list_overlays(panel.film)[0].transform.GetDisplayNode().GetEditorVisibility()
    text = read_report_text(tmp_path)
    assert "Fitted by hand" in text
    assert "+1.9 ±" in text or "+2.0 ±" in text


def test_user_can_overrule_a_mismatch(desktop, tmp_path):
    from growth_assessment.mrml.film_overlay import list_overlays

    panel = open_films(desktop, later_person=1)
    desktop.answers.append(False)
    click_button(desktop, panel, "blendButton")
    assert not list_overlays(panel.film)
    desktop.answers.append(True)
    click_button(desktop, panel, "blendButton")
    text = read_report_text(tmp_path)
    assert "match poorly" in text
    assert "two people" not in text
