"""The CephLandmarks panel, used as a clinician would."""

import json
import math
import os
import signal
import zipfile

import numpy as np
import pytest
from PIL import Image

from growth_assessment.datasets.mean_head import MEAN_FILM, load_definitions, load_mean_points
from growth_assessment.features.landmarks.review_order import sort_flagged_names
from support.files import read_pdf_text, read_rows, write_dicom
from support.film_panels import apply_mean_tracing, read_traced_film
from support.panel_actions import wait_for_exports


@pytest.fixture
def panel(desktop):
    return desktop.open_module("CephLandmarks")


@pytest.fixture
def manual_panel(desktop):
    """The panel with the sample loaded and no optional package installed."""
    desktop.missing_packages.update({"onnxruntime", "safetensors", "reportlab"})
    panel = desktop.open_module("CephLandmarks")
    panel.picker.sampleButton.click()
    desktop.check_errors()
    return panel


def load_film(desktop, panel, path):
    desktop.answers.append(str(path))
    panel.picker.loadButton.click()
    desktop.wait_until(lambda: True)


def detect_landmarks(desktop, panel):
    panel.ui.applyButton.click()
    desktop.wait_until(lambda: not panel.runner.is_running)
    desktop.wait_until(lambda: panel.ui.applyButton.enabled)


def get_cell_text(panel, measure, column=1):
    table = panel.ui.analysisTable
    return next(
        table.item(row, column).text()
        for row in range(table.rowCount)
        if table.item(row, 0).text() == measure and table.item(row, 1).text()
    )


def drag_point(desktop, panel, start, shift):
    end = tuple(np.add(start, shift))
    desktop.drag_in_view(panel.film.to_world(start), panel.film.to_world(end))
    return end


def test_a_film_is_loaded_detected_corrected_saved_and_reopened(desktop, panel, sample, tmp_path):
    import slicer

    directory = tmp_path / "Dr. Müller" / "患者 [1]"
    directory.mkdir(parents=True)
    load_film(desktop, panel, write_dicom(directory / "film", sample, PixelSpacing=[0.2, 0.2]))
    detect_landmarks(desktop, panel)
    before = read_traced_film(panel)
    assert math.dist(before.tracing.points["S"], load_mean_points()["S"]) < 5
    assert float(get_cell_text(panel, "S-N").removesuffix(" mm")) == pytest.approx(68, abs=1.5)

    end = drag_point(desktop, panel, before.tracing.points["B"], (20, 0))
    after = read_traced_film(panel)
    assert math.dist(after.tracing.points["B"], end) < 2
    assert after.measurements["SNB"].value > before.measurements["SNB"].value + 2
    assert get_cell_text(panel, "SNB") == f"{after.measurements['SNB'].value:.1f}°"

    desktop.answers.append(str(directory / "saved"))
    panel.picker.saveButton.click()
    slicer.mrmlScene.Clear()
    desktop.wait_until(lambda: panel.ui.analysisTable.rowCount == 0)
    desktop.answers.append(str(directory / "saved.mrb"))
    panel.picker.openButton.click()
    desktop.wait_until(lambda: panel.ui.analysisTable.rowCount)
    assert read_traced_film(panel) == after

    drag_point(desktop, panel, end, (-20, 0))
    assert read_traced_film(panel).measurements["SNB"].value == pytest.approx(
        before.measurements["SNB"].value, abs=0.3
    )
    corrected = read_traced_film(panel).tracing.landmarks["B"]
    detect_landmarks(desktop, panel)
    assert read_traced_film(panel).tracing.points["B"] == corrected.pixel


def test_flagged_points_are_reviewed_from_the_keyboard(desktop, manual_panel):
    panel = manual_panel
    apply_mean_tracing(desktop, panel, flagged_names=("Po", "Ba", "Co", "Go"))
    assert panel.ui.reviewButton.text == "Review 4 flagged"
    panel.ui.reviewButton.click()
    keys_by_name = {"Po": "2 Space", "Ba": "B N", "Co": "Right R Down Down N", "Go": "U"}
    expected_order = sort_flagged_names(read_traced_film(panel).tracing)
    assert expected_order != list(keys_by_name)
    for name in expected_order:
        assert panel.review.ui.definitionLabel.text == load_definitions()[name]
        for key in keys_by_name[name].split():
            desktop.press_key(key)
    landmarks, mean = read_traced_film(panel).tracing.landmarks, load_mean_points()
    assert (landmarks["Po"].origin, landmarks["Po"].certainty) == ("accepted", 2)
    assert landmarks["Ba"].pixel == pytest.approx(np.add(mean["Ba"], (15, -10)))
    assert landmarks["Co"].pixel == pytest.approx(np.add(mean["Co"], (0, 2)), abs=0.05)
    assert landmarks["Go"].pixel is None
    assert get_cell_text(panel, "FMA") == "-"
    assert not panel.ui.reviewButton.enabled
    with pytest.raises(LookupError):
        desktop.press_key("Space")


def test_manual_tracing_needs_no_extra_package(desktop, manual_panel):
    manual_panel.ui.byHandButton.click()
    while name := manual_panel.review.name:
        if name != "Ptm":
            desktop.click_in_view(manual_panel.film.to_world(load_mean_points()[name]))
            desktop.wait_until(lambda placed=name: manual_panel.review.name != placed, timeout=5)
        else:
            desktop.press_key("N")
    result = read_traced_film(manual_panel)
    assert set(result.tracing.landmarks) - set(result.tracing.points) == {"Ptm"}
    assert all(math.dist(p, load_mean_points()[n]) < 2 for n, p in result.tracing.points.items())
    assert 78 < result.measurements["SNA"].value < 86
    assert manual_panel.logic.worker._process is None


def test_declined_install_installs_nothing(desktop, manual_panel):
    apply_mean_tracing(desktop, manual_panel)
    desktop.answers.extend([False, False])
    manual_panel.ui.applyButton.click()
    manual_panel.ui.pdfButton.click()
    assert desktop.installed_packages == []
    assert not manual_panel.runner.is_running


def test_a_ruler_calibrates_an_uncalibrated_film(desktop, manual_panel):
    panel, form = manual_panel, manual_panel.calibration.ui
    load_film(desktop, panel, MEAN_FILM)
    apply_mean_tracing(desktop, panel)
    assert get_cell_text(panel, "S-N") == "-"
    form.rulerLengthBox.value = 50
    form.rulerButton.click()
    for pixel in ((960, 100), (960, 350)):
        desktop.click_in_view(panel.film.to_world(pixel))
    assert form.pixelSizeBox.value == pytest.approx(0.2, rel=0.01)
    assert read_traced_film(panel).calibration.enlargement == 1

    form.pixelSizeBox.value = 0.07
    desktop.wait_until(lambda: "impossible" in panel.ui.warningsLabel.text)
    assert get_cell_text(panel, "S-N") == "-"
    form.pixelSizeBox.value, form.ageBox.value, form.sexBox.currentIndex = 0.2, 12, 1
    desktop.wait_until(lambda: get_cell_text(panel, "S-N", 4) == "needs enlargement")
    form.enlargementBox.value = 8
    desktop.wait_until(lambda: get_cell_text(panel, "S-N", 4).endswith("SD"))


def test_wits_uses_the_bisecting_plane_until_the_functional_one_is_confirmed(desktop, manual_panel):
    from growth_assessment.features.landmarks.scene.nodes import CephNodes
    from growth_assessment.gui.self_tests import save_and_reopen_scene
    from growth_assessment.mrml.film_node import FilmNode, list_films

    panel = manual_panel
    apply_mean_tracing(desktop, panel)
    table, scene = panel.ui.analysisTable, panel.film.node.GetScene()

    def get_row_titles():
        return [table.item(row, 0).text() for row in range(table.rowCount)]

    bisecting = read_traced_film(panel).measurements["Wits"]
    assert "Wits, bisecting plane" in get_row_titles()
    line_nodes = scene.GetNodesByClass("vtkMRMLMarkupsLineNode")
    labels = {node.GetNthControlPointLabel(0) for node in line_nodes}
    assert labels == {"bisecting plane", "functional plane (unconfirmed)"}
    assert (get_cell_text(panel, "SNA", 3), get_cell_text(panel, "SNA", 4)) == (
        "(80 to 84)",
        "adult reference",
    )
    assert "No age is given" in panel.ui.normsLabel.text

    panel.ui.occlusalBox.click()
    desktop.wait_until(lambda: "Wits, functional plane" in get_row_titles())
    functional = read_traced_film(panel).measurements["Wits"]
    assert functional.value != pytest.approx(bisecting.value, abs=0.1)
    panel.ui.occlusalBox.click()
    assert read_traced_film(panel).measurements["Wits"] == bisecting

    back, _ = panel.film.get_line_ends(CephNodes(panel.film).occlusal_node)
    drag_point(desktop, panel, back, (0, 25))
    assert panel.ui.occlusalBox.checked
    dragged = read_traced_film(panel).measurements["Wits"]
    assert dragged.value > functional.value + 3
    save_and_reopen_scene()
    reopened = CephNodes(FilmNode(list_films(scene)[0])).read_traced_film().measurements["Wits"]
    assert reopened.occlusal_plane == "functional"
    assert reopened.value == pytest.approx(dragged.value, abs=0.01)


def test_every_export_contains_the_tracing(desktop, panel, tmp_path):
    panel.picker.sampleButton.click()
    apply_mean_tracing(desktop, panel)
    panel.film.node.SetName("=1+1 <b>Müller</b> 患者")
    ui = panel.ui
    for button, name in (
        (ui.pdfButton, "a.pdf"),
        (ui.pictureButton, "a.png"),
        (ui.csvButton, "a.csv"),
        (ui.pointsCsvButton, "b.csv"),
        (ui.pointsButton, "a.mrk.json"),
    ):
        desktop.answers.append(str(tmp_path / name))
        button.click()
    wait_for_exports(desktop)
    text = read_pdf_text(tmp_path / "a.pdf")
    assert "=1+1 <b>Müller</b>" in text
    assert get_cell_text(panel, "SNA") in text
    assert np.ptp(np.array(Image.open(tmp_path / "a.png"), dtype=int), axis=2).max() > 100
    sna = read_rows(tmp_path / "a.csv")[0]
    assert f"{float(sna['value']):.1f}°" == get_cell_text(panel, "SNA")
    sella = read_rows(tmp_path / "b.csv")[0]
    assert sella["case"].startswith("'=1+1")
    assert float(sella["x"]) == pytest.approx(load_mean_points()["S"][0])
    point = json.loads((tmp_path / "a.mrk.json").read_text())["markups"][0]["controlPoints"][0]
    assert point["position"][:2] == pytest.approx(np.multiply(load_mean_points()["S"], 0.2))


def test_imported_points_are_matched_by_name(desktop, manual_panel):
    import slicer

    other = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    for label, name in (("Pogonion", "Pog"), ("Cd", "Co"), ("nasion", "N"), ("Sella", "S")):
        other.AddControlPoint(manual_panel.film.to_world(load_mean_points()[name]), label)
    manual_panel.advanced.pointsSelector.setCurrentNode(other)
    manual_panel.advanced.adoptButton.click()
    desktop.wait_until(lambda: manual_panel.ui.analysisTable.rowCount)
    expected_mm = math.dist(load_mean_points()["Co"], load_mean_points()["Pog"]) * 0.2
    assert get_cell_text(manual_panel, "Co-Pog") == f"{expected_mm:.1f} mm"
    assert get_cell_text(manual_panel, "SNA") == "-"


def test_tracing_aligns_with_a_transformed_color_volume(desktop, panel, sample):
    import slicer

    colours = np.repeat(sample[None, :, :, None], 3, axis=3)
    node = slicer.util.addVolumeFromArray(colours, nodeClassName="vtkMRMLVectorVolumeNode")
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    matrix = np.array([[0, -1, 0, 40], [1, 0, 0, -7], [0, 0, 1, 3], [0, 0, 0, 1.0]])
    slicer.util.updateTransformMatrixFromArray(transform, matrix)
    node.SetAndObserveTransformNodeID(transform.GetID())
    desktop.wait_until(lambda: panel.ui.applyButton.enabled)
    detect_landmarks(desktop, panel)
    world = panel.get_point_list(panel.film).node.GetNthControlPointPositionWorld(0)
    assert math.dist(world, (matrix @ [*load_mean_points()["S"], 0, 1])[:3]) < 5
    assert get_cell_text(panel, "S-N") == "-"  # Slicer's default of 1 mm is no calibration


@pytest.mark.parametrize("interruption", ["cancel", "close the scene", "delete the film"])
def test_interrupted_run_adds_no_nodes(desktop, panel, interruption):
    import slicer

    panel.picker.sampleButton.click()
    desktop.wait_until(lambda: panel.ui.applyButton.enabled)
    panel.ui.applyButton.click()
    process = panel.logic.worker._process
    if interruption == "cancel":
        panel.ui.cancelButton.click()
    elif interruption == "close the scene":
        slicer.mrmlScene.Clear()
    else:
        slicer.mrmlScene.RemoveNode(panel.film.node)
    desktop.wait_until(lambda: not panel.runner.is_running)
    assert process.poll() is not None
    assert not slicer.util.getNodesByClass("vtkMRMLMarkupsNode")


def test_killed_worker_is_reported_and_the_next_run_succeeds(desktop, panel):
    panel.picker.sampleButton.click()
    desktop.wait_until(lambda: panel.ui.applyButton.enabled)
    panel.ui.applyButton.click()
    os.kill(panel.logic.worker._process.pid, signal.SIGKILL)
    assert "memory" in desktop.wait_until(lambda: desktop.errors).pop()
    desktop.wait_until(lambda: panel.ui.applyButton.enabled)
    detect_landmarks(desktop, panel)
    assert len(read_traced_film(panel).tracing.points) == 33


@pytest.mark.parametrize("damage", ["junk", "cut short", "film missing"])
def test_corrupt_scene_file_leaves_the_open_scene_unchanged(
    desktop, manual_panel, tmp_path, damage
):
    import slicer

    apply_mean_tracing(desktop, manual_panel)
    good, bad, before = tmp_path / "good.mrb", tmp_path / "bad.mrb", read_traced_film(manual_panel)
    desktop.answers.append(str(good))
    manual_panel.picker.saveButton.click()
    bad.write_bytes(b"junk" if damage == "junk" else good.read_bytes()[:-5000])
    if damage == "film missing":
        with zipfile.ZipFile(good) as source, zipfile.ZipFile(bad, "w") as target:
            for name in source.namelist():
                if not name.endswith(".nrrd"):
                    target.writestr(name, source.read(name))
    desktop.answers.append(str(bad))
    manual_panel.picker.openButton.click()
    assert "bad.mrb" in desktop.errors.pop()
    assert read_traced_film(manual_panel) == before
    assert len(slicer.util.getNodesByClass("vtkMRMLVolumeNode")) == 1


def test_two_films_with_one_name_keep_their_own_points(desktop, manual_panel):
    first = manual_panel.film
    apply_mean_tracing(desktop, manual_panel)
    manual_panel.picker.sampleButton.click()
    assert read_traced_film(manual_panel).tracing.points == {}
    assert not manual_panel.get_point_list(first).node.GetDisplayVisibility()
    manual_panel.picker.selector.setCurrentNode(first.node)
    assert len(read_traced_film(manual_panel).tracing.points) == 33
    assert manual_panel.get_point_list(first).node.GetDisplayVisibility()


def test_panel_selects_the_displayed_film(desktop, manual_panel):
    from growth_assessment.gui import views

    apply_mean_tracing(desktop, manual_panel)
    first, second = manual_panel.film, manual_panel.logic.load_film(MEAN_FILM)
    views.get_composite_node().SetBackgroundVolumeID(second.node.GetID())
    desktop.check_errors()
    assert manual_panel.film.node is second.node
    assert manual_panel.ui.analysisTable.rowCount == 0
    assert not manual_panel.get_point_list(first).node.GetDisplayVisibility()


def test_points_of_a_deleted_film_are_not_displayed_on_the_next(desktop, manual_panel):
    import slicer

    apply_mean_tracing(desktop, manual_panel)
    points = manual_panel.get_point_list(manual_panel.film).node
    slicer.mrmlScene.RemoveNode(manual_panel.film.node)
    manual_panel.picker.sampleButton.click()
    assert not points.GetDisplayVisibility()


def test_saving_asks_before_including_other_films(desktop, manual_panel, tmp_path):
    manual_panel.picker.sampleButton.click()
    for answers, is_saved in (([False], False), ([True, str(tmp_path / "a.mrb")], True)):
        desktop.answers.extend(answers)
        manual_panel.picker.saveButton.click()
        assert (tmp_path / "a.mrb").exists() == is_saved


def test_points_follow_a_later_transform_of_their_film(desktop, manual_panel):
    import slicer

    apply_mean_tracing(desktop, manual_panel)
    node, before = manual_panel.film.node, read_traced_film(manual_panel).tracing.points
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    matrix = np.array([[0, -1, 0, 40], [1, 0, 0, -7], [0, 0, 1, 3], [0, 0, 0, 1.0]])
    slicer.util.updateTransformMatrixFromArray(transform, matrix)
    for change in (
        lambda: node.SetAndObserveTransformNodeID(transform.GetID()),
        node.HardenTransform,
        lambda: node.SetSpacing(0.1, 0.1, 1),
    ):
        change()
        desktop.check_errors()
        assert read_traced_film(manual_panel).tracing.points == before


def test_batch_runs_from_the_panel_and_can_be_cancelled(desktop, panel, sample, tmp_path):
    films, output_directory, form = tmp_path / "films", tmp_path / "out", panel.batch_form.ui
    films.mkdir()
    (films / "0.png").write_text("not a picture")
    for number in range(1, 7):
        Image.fromarray(sample).save(films / f"{number}.bmp")
    form.inputPath.currentPath, form.outputPath.currentPath = str(films), str(output_directory)
    assert form.commandEdit.text.endswith(f"-- landmarks {films} -o {output_directory}")
    form.startButton.click()
    desktop.wait_until(lambda: form.progressBar.value >= 2)
    form.cancelButton.click()
    statuses = [row["status"] for row in read_rows(output_directory / "results.csv")]
    assert statuses[:2] == ["failed", "ok"]
    assert statuses[-1] == "cancelled"
    assert "0: The file is neither a supported image format nor DICOM." in form.log.plainText
    assert panel.film is None  # the user's scene is not touched

    desktop.answers.append(str(output_directory / "1" / "scene.mrb"))
    panel.picker.openButton.click()
    desktop.wait_until(lambda: panel.ui.analysisTable.rowCount)
    assert (
        get_cell_text(panel, "SNA")
        == f"{float(read_rows(output_directory / 'results.csv')[1]['SNA']):.1f}°"
    )
    assert not any(
        mark.is_user_edited for mark in read_traced_film(panel).tracing.landmarks.values()
    )
