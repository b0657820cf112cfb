"""The panels' button that assesses a patient."""

import shutil
from functools import partial

import pytest

from growth_assessment.core.patient import Patient
from growth_assessment.datasets.mean_head import MEAN_FILM
from support.files import read_rows
from support.film_panels import apply_mean_tracing, read_traced_film
from support.panel_actions import click_button, wait_until_idle


@pytest.fixture
def patient_directory(tmp_path):
    (directory := tmp_path / "patient").mkdir()
    shutil.copy(MEAN_FILM, directory / "lateral.jpg")
    return directory


def fill_dialog(form):
    assert (form.settings_ui.ageBox.value, form.settings_ui.sexBox.currentIndex) == (0, 0)
    form.settings_ui.ageBox.value = 11.5
    form.settings_ui.sexBox.currentIndex = 2
    form.settings_ui.pixelSizeBox.value = 0.2
    return True


def start_assessment(desktop, panel, directory):
    form = panel.assessment
    click_button(desktop, panel, form.ui.startButton, str(directory), partial(fill_dialog, form))
    assert form.is_running
    assert not form.ui.startButton.enabled


def finish_assessment(desktop, panel):
    desktop.wait_until(lambda: not panel.assessment.is_running)
    wait_until_idle(desktop, panel)


def test_results_join_the_open_scene_once(desktop, patient_directory):
    import slicer

    from growth_assessment.mrml.film_node import list_films

    panel = desktop.open_module("CephLandmarks")
    click_button(desktop, panel, panel.picker.sampleButton)
    apply_mean_tracing(desktop, panel)
    open_film, open_points = panel.image, read_traced_film(panel).tracing.points

    start_assessment(desktop, panel, patient_directory)
    finish_assessment(desktop, panel)
    assert panel.image.node.GetName() == "lateral"
    assert panel.image.patient == Patient(11.5, "male")
    assert read_traced_film(panel).measurements["SNA"].value == pytest.approx(82, abs=2)
    report = patient_directory / "assessment" / "patient" / "patient-report.pdf"
    assert report.exists()
    assert str(report) in panel.assessment.ui.notesLabel.text

    panel.select_image(open_film)
    assert read_traced_film(panel).tracing.points == open_points
    start_assessment(desktop, panel, patient_directory)
    finish_assessment(desktop, panel)
    assert panel.image.node.GetName() == "lateral"
    assert len(list_films(slicer.mrmlScene)) == 2


def test_cancel_leaves_no_result_and_a_refusal_is_shown(desktop, patient_directory):
    panel = desktop.open_module("MidpalatalFusion")
    start_assessment(desktop, panel, patient_directory)
    click_button(desktop, panel, panel.assessment.ui.cancelButton)
    assert not panel.assessment.is_running
    assert [row["status"] for row in read_rows(patient_directory / "assessment/results.csv")] == [
        "cancelled"
    ]
    assert not list(patient_directory.rglob("*.mrb"))

    (patient_directory / "lateral.jpg").unlink()
    start_assessment(desktop, panel, patient_directory)
    finish_assessment(desktop, panel)
    assert "No lateral film or scan" in desktop.errors.pop()
