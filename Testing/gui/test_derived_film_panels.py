"""Both film panels, on a film that is derived from a scan."""

import shutil

import pytest

from growth_assessment.core.film_derivation import DERIVED_NOTICE
from growth_assessment.datasets.mean_head import MEAN_FILM
from growth_assessment.io.scan_files import read_scan
from support.film_panels import read_traced_film, run_staging, save_and_reopen_scene
from support.panel_actions import wait_until_idle
from support.scan_writers import create_noise_scan, write_nifti, write_series


def test_a_dicom_scan_is_traced_staged_saved_and_reopened(desktop, shared_data, tmp_path):
    from growth_assessment.gui import views
    from growth_assessment.mrml.patient_identity import get_linked_films, get_patient_digests

    write_series(tmp_path / "scan", read_scan(shared_data / "cbct/head-ct.nrrd"), PatientID="417")
    panel = desktop.open_module("CephLandmarks")
    desktop.answers.append(str(tmp_path / "scan"))
    panel.picker.dicomButton.click()
    wait_until_idle(desktop, panel)
    panel.ui.applyButton.click()
    wait_until_idle(desktop, panel)
    assert DERIVED_NOTICE in panel.ui.warningsLabel.text
    assert not panel.calibration.ui.pixelSizeBox.enabled
    assert read_traced_film(panel).measurements["Co-Pog"].value > 110
    (scan_node,) = get_linked_films(panel.film.node)
    assert get_patient_digests(panel.film.node) == get_patient_digests(scan_node) != []

    panel = desktop.open_module("CVMStaging")
    run_staging(desktop, panel)
    desktop.answers.append(True)  # the scene holds the scan too
    save_and_reopen_scene(desktop, panel, tmp_path / "scene.mrb")
    wait_until_idle(desktop, panel)
    assert "post-pubertal" in panel.ui.headlineLabel.text  # an adult
    assert DERIVED_NOTICE in panel.ui.warningsLabel.text
    assert views.get_composite_node().GetBackgroundVolumeID() == panel.film.slab_node.GetID()


def test_a_selected_scan_offers_to_derive_a_film(desktop):
    import slicer

    from growth_assessment.mrml.scan_node import add_scan

    panel = desktop.open_module("CephLandmarks")
    wait_until_idle(desktop, panel)
    assert not panel.picker.deriveButton.visible
    scan = add_scan(slicer.mrmlScene, create_noise_scan((60, 60, 60)), "scan")
    panel.picker.selector.setCurrentNode(scan.node)
    wait_until_idle(desktop, panel)
    assert panel.picker.deriveButton.visible
    assert "Derive a film" in panel.picker.problemLabel.text


@pytest.mark.parametrize("includes_scans", [False, True])
def test_a_batch_takes_the_scans_among_films_on_request(desktop, tmp_path, includes_scans):
    (images := tmp_path / "images").mkdir()
    shutil.copy(MEAN_FILM, images)
    write_nifti(images / "scan.nii", create_noise_scan())
    form = desktop.open_module("CVMStaging").batch_form
    form.ui.inputPath.currentPath = str(images)
    form.ui.outputPath.currentPath = str(tmp_path / "out")
    form.ui.includeScansBox.checked = includes_scans
    assert ("--include-scans" in form.ui.commandEdit.text) == includes_scans
    form.ui.startButton.click()
    assert form.batch.case_count == (2 if includes_scans else 1)
    form.ui.cancelButton.click()
