"""Labelling a cohort from the panels. The models' answers are scripted, to test the labelling."""

import json
import math
import shutil

import numpy as np
import pytest
from PIL import Image

from growth_assessment.core.point_names import LANDMARKS, VERTEBRA_POINTS
from growth_assessment.datasets.mean_head import MEAN_FILM, load_mean_points
from growth_assessment.io.scan_files import write_scan
from support.files import read_rows
from support.film_panels import MEAN_VERTEBRAE, move_landmarks
from support.panel_actions import click_button, start_labelling, wait_until_idle
from support.scan_panels import (
    create_canine_phantom,
    create_palate_phantom,
    get_crown_position,
    get_suture_nodes,
    wait_for_live_update,
)
from support.workers import FilmWorker, ScriptedWorker


@pytest.fixture
def films(tmp_path, monkeypatch):
    """A table of three films, with another rater's stages and points."""
    monkeypatch.setattr("growth_assessment.gui.logic.Worker", lambda: FilmWorker(tmp_path))
    directory = tmp_path / "Dr. Müller"
    directory.mkdir()
    shutil.copy(MEAN_FILM, directory / "film.jpg")
    (directory / "cases.csv").write_text(
        "case;image;mm_per_pixel;age;stage;dentition\n"
        "=1+1;film.jpg;0,2;11,5;CS2;mixed\n../a;film.jpg;0,2;12;CS3;mixed\n.._A;film.jpg;0,2;13;;\n"
    )
    rows = [f"=1+1,{name},{x + 15},{y}" for name, (x, y) in load_mean_points().items()]
    (directory / "landmarks.csv").write_text("\n".join(["case,landmark,x,y", *rows]))
    return directory / "cases.csv"


def get_placed_names(panel):
    return panel.get_point_list(panel.film).read_tracing().points


def read_labelled_cohort(directory, task):
    from growth_assessment.datasets.cohort import read_cohort
    from growth_assessment.workflows.labelling.scene_cohort import export_scenes

    return read_cohort(
        export_scenes(directory, directory.with_name(f"{directory.name} cohort"), task)
    ).cases


def read_case_result(bar):
    table = bar.resultTable
    return {table.item(r, 0).text(): table.item(r, 1).text() for r in range(table.rowCount)}


def test_prefilled_cases_are_corrected_and_become_a_cohort(desktop, films, tmp_path, monkeypatch):
    import slicer

    from growth_assessment.mrml.bundles import create_private_scene, list_nodes, open_scene
    from growth_assessment.mrml.image_node import list_images

    clock, output_directory = [0.0], tmp_path / "labels"
    monkeypatch.setattr(
        "growth_assessment.workflows.labelling.open_case.monotonic", lambda: clock[0]
    )
    panel = desktop.open_module("CephLandmarks")
    click_button(desktop, panel, panel.picker.sampleButton)
    move_landmarks(desktop, panel, S=(1.0, 2.0))
    user_film, before = panel.film, list_nodes(slicer.mrmlScene)

    bar = start_labelling(desktop, panel, films, output_directory)
    assert bar.stateLabel.text.startswith("No label until you review them: Ba.")
    assert panel.ui.headlineLabel.text.endswith("34 points are placed, with Zy.")
    clock[0] += 20
    move_landmarks(desktop, panel, N=(700.0, 300.0))
    desktop.leave_module()
    clock[0] += 100
    desktop.open_module("CephLandmarks")
    clock[0] += 3600  # idle time
    for _ in range(3):
        click_button(desktop, panel, bar.acceptButton)

    assert panel.labelling.ui.summaryLabel.text.startswith("3 of 3 are accepted")
    assert list_nodes(slicer.mrmlScene) == before
    assert panel.get_point_list(user_film).read_tracing().points == {"S": (1, 2)}
    first, *_ = rows = read_rows(output_directory / "labels.csv")
    assert (first["rater"], first["seconds"], first["is_blind"]) == ("AB", "320.0", "False")
    assert "stage" not in first
    assert sorted(path.name for path in output_directory.glob("*.mrb")) == sorted(
        row["scene"] for row in rows
    )
    with create_private_scene() as scene:
        open_scene(scene, output_directory / first["scene"])
        assert [node.GetName() for node in list_images(scene)] == ["=1+1"]
    cases = read_labelled_cohort(output_directory, "landmarks")
    assert [case.name.lstrip("'") for case in cases] == ["=1+1", "../a", ".._A"]
    assert (cases[0].row.get_number("age"), cases[0].row.get_text("dentition")) == (11.5, "mixed")
    assert cases[0].points["N"] == (700, 300)
    assert set(cases[1].points) == {*LANDMARKS, "Zy"} - {"Ba"}


@pytest.mark.parametrize("ending", ["stop", "close the scene", "quit", "crash"])
def test_unfinished_edits_are_saved_and_resumed(desktop, films, tmp_path, ending):
    import slicer

    from support.desktop.module_manager import modules

    panel, output_directory = desktop.open_module("CephLandmarks"), tmp_path / "labels"
    bar = start_labelling(desktop, panel, films, output_directory, blind=True)
    move_landmarks(desktop, panel, S=(10.0, 20.0))
    click_button(desktop, panel, bar.acceptButton)
    move_landmarks(desktop, panel, S=(30.0, 40.0))
    if ending == "crash":  # only autosaved state counts
        desktop.wait_until(lambda: list(output_directory.glob(".draft-*.mrb")), timeout=10)
        output_directory = shutil.copytree(output_directory, tmp_path / "after the crash")
    elif ending == "stop":
        click_button(desktop, panel, bar.stopButton)
    elif ending == "close the scene":
        slicer.mrmlScene.Clear()
    modules.shut_down_modules()

    panel = desktop.open_module("CephLandmarks")
    bar = start_labelling(desktop, panel, None, output_directory)
    assert (bar.caseLabel.text, get_placed_names(panel)) == ("Case 2 of 3, blind", {"S": (30, 40)})
    assert len(read_rows(output_directory / "labels.csv")) == 1
    click_button(desktop, panel, bar.previousButton)
    assert (bar.stateLabel.text[:9], get_placed_names(panel)) == ("Accepted.", {"S": (10, 20)})
    assert not panel.logic.worker.requests


def test_edit_applies_only_when_accepted_and_a_failed_save_loses_nothing(
    desktop, films, tmp_path, monkeypatch
):
    panel, output_directory = desktop.open_module("CephLandmarks"), tmp_path / "labels"
    bar = start_labelling(desktop, panel, films, output_directory)
    click_button(desktop, panel, bar.acceptButton)
    click_button(desktop, panel, bar.previousButton)
    assert bar.stateLabel.text.startswith("Accepted.")
    move_landmarks(desktop, panel, S=(10.0, 20.0))
    assert bar.stateLabel.text.startswith("Accept again")
    written = {path: path.read_bytes() for path in output_directory.glob("[!.]*")}

    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.replace", raise_disk_full)
        for button in (bar.acceptButton, bar.nextButton):
            click_button(desktop, panel, button)
            assert "No space" in desktop.errors[0]
            desktop.errors.clear()
    assert {path: path.read_bytes() for path in output_directory.glob("[!.]*")} == written
    click_button(desktop, panel, bar.acceptButton)
    (case,) = read_labelled_cohort(output_directory, "landmarks")
    assert case.points["S"] == (10, 20)


def test_directory_is_restricted_to_one_rater_mode_and_cohort(desktop, films, tmp_path):
    panel, output_directory = desktop.open_module("CephLandmarks"), tmp_path / "labels"
    click_button(
        desktop,
        panel,
        start_labelling(desktop, panel, films, output_directory, blind=True).stopButton,
    )
    (tmp_path / "scenes").mkdir()
    (tmp_path / "scenes" / "a.mrb").touch()
    other = shutil.copytree(films.parent, tmp_path / "other")
    for source, directory, choices, expected_message in (
        (films, output_directory, {"rater": "CD", "blind": True}, "the labels of AB"),
        (films, output_directory, {}, "blind labels"),
        (other, output_directory, {"blind": True}, "Dr. Müller"),
        (films, tmp_path / "scenes", {}, "already holds scenes"),
        (films, tmp_path / "new", {"rater": " "}, "rater's name"),
    ):
        start_labelling(desktop, panel, source, directory, **choices)
        assert expected_message in desktop.errors.pop()
        assert panel.film is None


def test_unreadable_or_empty_case_is_skipped(desktop, films, tmp_path):
    directory = tmp_path / "films"
    for name in ("a/1.jpg", "b/1.jpg"):
        (directory / name).parent.mkdir(parents=True)
        shutil.copy(MEAN_FILM, directory / name)
    (directory / "0.png").write_text("not a picture")
    panel = desktop.open_module("CephLandmarks")
    bar = start_labelling(desktop, panel, directory, tmp_path / "labels", blind=True)
    assert "neither a supported image format nor DICOM" in bar.stateLabel.text
    assert not bar.acceptButton.enabled
    click_button(desktop, panel, bar.nextButton)
    click_button(desktop, panel, bar.acceptButton)
    assert "Nothing is labelled" in desktop.errors.pop()
    move_landmarks(desktop, panel, S=(10.0, 20.0))
    click_button(desktop, panel, bar.acceptButton)
    assert [row["case"] for row in read_rows(tmp_path / "labels/labels.csv")] == ["a/1.jpg"]


def test_new_landmark_is_requested_on_every_case(desktop, films, tmp_path):
    import slicer

    panel, output_directory = desktop.open_module("CephLandmarks"), tmp_path / "labels"
    bar = start_labelling(desktop, panel, films, output_directory, blind=True)
    click_button(desktop, panel, panel.ui.newLandmarkButton, "Sella", "")
    assert "S is a built-in landmark" in desktop.errors.pop()
    click_button(desktop, panel, panel.ui.newLandmarkButton, "Rhi", "The tip of the nasal bone.")
    desktop.click_in_view(panel.film.to_world((800, 400)))
    click_button(desktop, panel, bar.acceptButton)
    slicer.mrmlScene.Clear()
    wait_until_idle(desktop, panel)

    start_labelling(desktop, panel, None, output_directory)
    click_button(desktop, panel, panel.ui.byHandButton)
    for _ in LANDMARKS:
        desktop.press_key("N")
    assert panel.review.ui.definitionLabel.text == "The tip of the nasal bone."
    (case,) = read_labelled_cohort(output_directory, "landmarks")
    assert math.dist(case.points["Rhi"], (800, 400)) < 3


def test_accepted_prefilled_stage_is_attributed_to_the_rater(desktop, films, tmp_path):
    panel = desktop.open_module("CVMStaging")
    bar = start_labelling(desktop, panel, films, tmp_path / "labels")
    shown = panel.ui.headlineLabel.text
    click_button(desktop, panel, bar.acceptButton)
    (case,) = read_labelled_cohort(tmp_path / "labels", "cvm")
    assert shown.startswith(f"CS{case.row.get_text('stage')} (")
    assert set(case.points) == set(VERTEBRA_POINTS)


def test_a_student_sees_only_the_neck_and_then_the_reference(desktop, films, sample, tmp_path):
    import slicer

    from growth_assessment.io.film import read_film

    panel, output_directory = desktop.open_module("CVMStaging"), tmp_path / "labels"
    bar, ui = (
        start_labelling(desktop, panel, films, output_directory, blind=True, reference=films),
        panel.ui,
    )
    visible_mask = panel.film.get_pixels() > 0
    assert all(visible_mask[round(y), round(x)] for x, y in MEAN_VERTEBRAE.values())
    assert not any(
        visible_mask[round(y), round(x)] for x, y in map(load_mean_points().get, LANDMARKS)
    )
    assert (get_placed_names(panel), panel.film.node.GetName()) == ({}, "Case 1")
    assert panel.calibration.ui.ageBox.value == 0

    move_landmarks(desktop, panel, **MEAN_VERTEBRAE)
    assert not (ui.headlineLabel.text or ui.warningsLabel.text or ui.probabilityTable.rowCount)
    assert not slicer.util.getNodesByClass("vtkMRMLTableNode")
    for module in ("CephLandmarks", "CVMStaging"):
        other = desktop.open_module(module).ui
        buttons = other.applyButton, other.reportButton, other.pdfButton, other.pointsButton
        assert not any(button.enabled for button in buttons)
    assert not read_case_result(bar)

    ui.clinicianBox.currentIndex = 3
    click_button(desktop, panel, bar.acceptButton)
    assert read_case_result(bar)["Stage"] == "yours CS3, reference CS2"
    assert read_case_result(bar)["Mean of 13"] == "3.0 mm"
    assert (desktop.capture_red_view() == (255, 80, 255)).all(axis=-1).any()

    ui.clinicianBox.currentIndex = 2  # too late
    click_button(desktop, panel, bar.stopButton)
    start_labelling(desktop, panel, films, output_directory, blind=True)
    click_button(desktop, panel, bar.previousButton)
    assert (ui.clinicianBox.currentIndex, bar.acceptButton.enabled) == (3, False)
    assert np.array_equal(panel.film.get_pixels() > 0, visible_mask)
    (case,) = read_labelled_cohort(output_directory, "cvm")
    assert (case.row.get_text("stage"), case.row.get_number("age")) == ("3", 11.5)
    assert np.array_equal(read_film(case.image).pixels, sample)


def test_student_canine_is_compared_with_the_reference(desktop, tmp_path, monkeypatch):
    monkeypatch.setattr("growth_assessment.gui.logic.Worker", lambda: ScriptedWorker(tmp_path))
    panel, source = desktop.open_module("CanineSegmentation"), tmp_path / "scans"
    source.mkdir()
    write_scan(source / "a.nrrd", create_canine_phantom().scan)
    click_button(
        desktop, panel, start_labelling(desktop, panel, source, tmp_path / "teacher").acceptButton
    )
    assert [case.name for case in read_labelled_cohort(tmp_path / "teacher", "canine")] == ["a"]
    bar = start_labelling(desktop, panel, None, tmp_path / "teacher")
    assert bar.stateLabel.text.startswith("Accepted.")
    assert panel.ui.checked23.checked
    click_button(desktop, panel, bar.stopButton)

    start_labelling(desktop, panel, source, tmp_path / "student", "CD", True, tmp_path / "teacher")
    assert not panel.ui.clickButton.enabled
    click_button(desktop, panel, panel.ui.brush23)
    desktop.paint_sphere(get_crown_position(23), 2)
    click_button(desktop, panel, bar.stopButton)
    start_labelling(desktop, panel, None, tmp_path / "student", "CD")
    sphere = np.count_nonzero(panel.logic.create_mesh_export(23, panel.image).args[0].voxels)
    click_button(desktop, panel, bar.acceptButton)
    dice = 2 * sphere / (sphere + np.count_nonzero(create_canine_phantom().masks[23].voxels))
    assert read_case_result(bar) == {"Canine 13": "not drawn", "Canine 23": f"Dice {dice:.2f}"}
    assert len(panel.logic.worker.requests) == 1


def test_blind_suture_staging_hides_the_measurements(desktop, tmp_path):
    import slicer

    from support.palates import POINTS

    desktop.missing_packages.add("onnxruntime")
    write_scan(tmp_path / "a.nrrd", create_palate_phantom())
    (source := tmp_path / "cases.csv").write_text("case,image,stage,age\na,a.nrrd,C,14\n")
    panel, output_directory = desktop.open_module("MidpalatalFusion"), tmp_path / "labels"
    bar, ui = start_labelling(desktop, panel, source, output_directory, blind=True), panel.ui
    get_suture_nodes(panel).points.set_points(
        {end: POINTS[end] for end in ("anterior", "posterior")}, {}
    )
    wait_for_live_update(desktop, panel)
    assert ui.flattenedPicture.visible
    assert (ui.stageBox.currentIndex, ui.ageBox.value) == (0, 0)
    assert not (ui.textureTable.rowCount or ui.densityTable.rowCount or ui.pdfButton.enabled)
    assert not slicer.util.getNodesByClass("vtkMRMLTableNode")
    ui.stageBox.currentIndex = 2
    click_button(desktop, panel, bar.acceptButton)
    (case,) = read_labelled_cohort(output_directory, "suture")
    assert (case.row.get_text("stage"), case.row.get_number("age")) == ("B", 14)

    start_labelling(desktop, panel, source, output_directory, blind=True)
    assert bar.stateLabel.text.startswith("Accepted.")
    click_button(desktop, panel, bar.stopButton)
    assert not list(output_directory.glob(".draft*"))
    start_labelling(desktop, panel, source, output_directory, blind=True, reference=source)
    assert read_case_result(bar) == {"Stage": "yours B, reference C"}
    assert json.loads((output_directory / "labelling.json").read_text())["reference"] == str(source)


def test_draft_write_error_is_shown_until_a_write_succeeds(desktop, films, tmp_path, monkeypatch):
    panel, output_directory = desktop.open_module("CephLandmarks"), tmp_path / "labels"
    bar = start_labelling(desktop, panel, films, output_directory, blind=True)

    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.replace", raise_disk_full)
        move_landmarks(desktop, panel, S=(10.0, 20.0))
        desktop.wait_until(lambda: desktop.errors)
        wait_until_idle(desktop, panel)
        for text in (desktop.errors.pop(), bar.stateLabel.text):
            assert "not saved" in text and "No space" in text
    move_landmarks(desktop, panel, S=(11.0, 20.0))
    desktop.wait_until(lambda: bar.stateLabel.text.startswith("Not yet accepted."))
    assert list(output_directory.glob(".draft-*.mrb"))


@pytest.mark.parametrize("is_format_1", [False, True])
def test_a_moved_source_is_matched_by_content(desktop, films, sample, tmp_path, is_format_1):
    panel, output_directory = desktop.open_module("CephLandmarks"), tmp_path / "labels"
    bar = start_labelling(desktop, panel, films, output_directory)
    click_button(desktop, panel, bar.acceptButton)
    click_button(desktop, panel, bar.stopButton)
    if is_format_1:
        for name in (".sources.json", ".outputs.json"):
            (output_directory / name).unlink()
    moved = films.parent.rename(tmp_path / "moved")
    other = shutil.copytree(moved, tmp_path / "other")
    Image.fromarray(np.roll(sample, 9, axis=1)).save(other / "film.jpg")
    for source in (other, films.parent):
        if source != other:  # another cohort at the original path
            shutil.copytree(other, source)
        start_labelling(desktop, panel, source / "cases.csv", output_directory)
        assert "is not the image that was labelled" in desktop.errors.pop()
    shutil.rmtree(films.parent)
    bar = start_labelling(desktop, panel, moved / "cases.csv", output_directory)
    assert bar.caseLabel.text == "Case 2 of 3"


@pytest.mark.parametrize("is_blind", [False, True])
def test_labels_keep_covariates_notes_and_foreign_scenes(desktop, films, tmp_path, is_blind):
    films.write_text(
        "case,image,treatment_phase,impacted_r,dental_stage,stage,stage_cd,anterior_r\n"
        "a,film.jpg,2,yes,G,3,4,1.5\nb,film.jpg,1,no,F,2,2,1.5\n"
    )
    films.with_name("landmarks.csv").unlink()
    panel, output_directory = desktop.open_module("CephLandmarks"), tmp_path / "labels"
    table = output_directory / "labels.csv"
    bar = start_labelling(desktop, panel, films, output_directory, blind=is_blind)
    (output_directory / "b.mrb").write_text("another scene")
    for _ in range(2):
        move_landmarks(desktop, panel, S=(10.0, 20.0))
        click_button(desktop, panel, bar.acceptButton)
        table.write_text(table.read_text() + "ask about a\n")
    first = read_rows(table)[0]
    expected = {"treatment_phase": "2", "impacted_r": "yes", "dental_stage": "G"}
    assert dict(list(first.items())[5:]) == expected | ({} if is_blind else {"stage_cd": "4"})
    assert "ask about a" in (output_directory / "labels-edited.csv").read_text()
    assert (output_directory / "b.mrb").read_text() == "another scene"


def test_a_reference_of_the_same_name_and_size_must_be_the_same_image(
    desktop, films, sample, tmp_path
):
    panel = desktop.open_module("CephLandmarks")
    bar = start_labelling(desktop, panel, films, tmp_path / "teacher")
    click_button(desktop, panel, bar.acceptButton)
    click_button(desktop, panel, bar.stopButton)
    Image.fromarray(np.roll(sample, 9, axis=1)).save(films.with_name("film.jpg"))
    bar = start_labelling(
        desktop, panel, films, tmp_path / "student", "CD", True, tmp_path / "teacher"
    )
    move_landmarks(desktop, panel, S=(10.0, 20.0))
    click_button(desktop, panel, bar.acceptButton)
    assert "is another image" in bar.stateLabel.text
    assert not read_case_result(bar)
