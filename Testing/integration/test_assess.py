"""The `assess` command, on patients whose results one batch computes for the whole module."""

import contextlib
import io
import re
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from growth_assessment.core.scan import Scan
from growth_assessment.core.shared_results import share_result, share_results
from growth_assessment.datasets.mean_head import MEAN_FILM
from growth_assessment.io import scene_images
from growth_assessment.io.model_directory import open_model, save_small_model
from growth_assessment.io.scan_files import write_scan
from growth_assessment.simulation.scans import create_sample_scan
from growth_assessment.workflows.assessment.batches import create_assessment_batch
from growth_assessment.workflows.assessment.settings import AssessmentSettings
from support.commands import run_command
from support.files import read_page_texts, read_result, read_rows, write_dicom

PATIENT = {"PatientID": "77031", "PatientBirthDate": "20120314", "PatientSex": "F"}
PATIENT_NAMES = ("visit", "mixed", "series", "undated", "missing")


def write_dated_film(path, pixels, study_date, mm_per_pixel, **tags):
    path.parent.mkdir(parents=True, exist_ok=True)
    tags = PATIENT | {"StudyDate": study_date, "PixelSpacing": [mm_per_pixel] * 2} | tags
    write_dicom(path, pixels, **tags)


def read_report_text(path):
    return " ".join(read_page_texts(path))


def get_statuses(directory):
    results = read_result(directory)["results"]
    return {(entry["job"], entry["name"]): entry["status"] for entry in results}


@pytest.fixture(scope="module")
def root(tmp_path_factory, sample):
    """A directory with the patients, their results in `out`, and the console's text."""
    root = tmp_path_factory.mktemp("assess")
    write_dated_film(root / "visit/2d/Zweistein.dcm", sample, "20240314", 0.2)
    scan = create_sample_scan()
    upside_down = replace(scan, ijk_to_ras=np.diag([-1, 1, -1, 1]) @ scan.ijk_to_ras)
    write_scan(root / "visit/3d/cbct.nrrd", upside_down, compress=False)
    (root / "visit/3d/damaged.nii.gz").write_bytes(b"not a scan")
    write_dated_film(root / "mixed/a.dcm", sample, "20240314", 0.2)
    write_dated_film(
        root / "mixed/b.dcm", sample, "20240314", 0.2, PatientID="1", PatientName="A^B"
    )
    write_dated_film(root / "series/early.dcm", sample, "20220314", 0.192)
    shifted = np.pad(sample, ((60, 0), (0, 0)), "edge")
    write_dated_film(root / "series/late.dcm", shifted, "20240314", 0.2)
    write_dated_film(root / "series/imported.dcm", sample, "20250314", 0.192)
    Image.fromarray(shifted).reduce(2).save(root / "series/late.jpg")
    (root / "undated").mkdir()
    for name, pixels in (("a.png", sample), ("b.png", shifted)):
        Image.fromarray(pixels).save(root / "undated" / name, compress_level=1)
    console = io.StringIO()
    with contextlib.redirect_stdout(console), contextlib.redirect_stderr(console):
        status = run_command("assess", *(root / name for name in PATIENT_NAMES), "-o", root / "out")
    assert status == 1
    (root / "console.txt").write_text(console.getvalue())
    return root


@pytest.fixture
def output_copy(root, tmp_path):
    shutil.copytree(root / "out/series", tmp_path / "out/series")
    return tmp_path / "out"


def test_a_failure_loses_no_other_job_or_patient(root):
    rows = {row["case"]: row for row in read_rows(root / "out/results.csv")}
    statuses = [rows[name]["status"] for name in PATIENT_NAMES]
    assert statuses == ["failed", "failed", "ok", "ok", "failed"]
    assert "different patients" in rows["mixed"]["message"]
    assert not (root / "out/mixed").exists()
    assert rows["visit"]["message"].startswith("damaged (canine, suture): ")
    assert get_statuses(root / "out/visit") == {
        ("landmarks", "film"): "ok",
        ("cvm", "film"): "ok",
        ("canine", "cbct"): "ok",
        ("suture", "cbct"): "ok",
        ("canine", "damaged"): "failed",
        ("suture", "damaged"): "failed",
    }
    assert read_result(root / "out/visit/landmarks/film")["patient"] == {
        "age_years": pytest.approx(12, abs=0.01),
        "sex": "female",
    }


def test_no_detail_of_the_patient_is_in_any_text_output(root):
    paths = [root / "console.txt", *root.glob("out/**/*.csv"), *root.glob("out/**/*.json")]
    text = " ".join(path.read_text() + path.as_posix() for path in paths)
    text += read_report_text(root / "out/visit/patient-report.pdf")
    for detail in ("zweistein", "hermine", "20120314", "2012-03-14", '"77031', ",77031"):
        assert detail not in text.lower()


def test_the_scene_has_each_image_once_with_the_results_of_its_jobs(root):
    from growth_assessment.mrml.bundles import create_private_scene, open_scene
    from growth_assessment.mrml.image_node import list_images
    from growth_assessment.workflows.patient_report.sources import list_sources

    with create_private_scene() as scene:
        open_scene(scene, root / "out/visit/scene.mrb")
        assert [node.GetName() for node in list_images(scene)] == ["film", "cbct"]
        assert scene.GetNumberOfNodesByClass("vtkMRMLLinearTransformNode") == 1
        sources = list_sources(scene)
        results = {entry.job: entry.result for source in sources for entry in source.read_entries()}
        suture = results["suture"].compute_result()
    assert list(results) == ["landmarks", "cvm", "canine", "suture"]
    expected = read_result(root / "out/visit/suture/cbct")["density"]["ratio"]
    assert suture.density.ratio == pytest.approx(expected, abs=0.01)
    expected = read_result(root / "out/visit/canine/cbct")["canines"]["23"]["alpha_degrees"]
    canine = results["canine"].assessment.canines[23].to_json()
    assert canine["alpha_degrees"] == pytest.approx(expected, abs=0.1)


def test_dated_films_become_a_series(root):
    early, late = read_result(root / "out/series/growth/series")["films"]
    assert [early["age_years"], late["age_years"]] == pytest.approx([10, 12], abs=0.01)
    assert late["rate_mm_per_year"] == pytest.approx(0.04 * late["co_pog_mm"] / 2, abs=0.4)
    assert ("growth", "series") not in get_statuses(root / "out/undated")


def test_another_persons_film_gives_no_growth(shared_data, tmp_path):
    (directory := tmp_path / "patient").mkdir()
    for name in ("001.jpg", "002.jpg"):
        shutil.copy(shared_data / "isbi2015/images" / name, directory)
    rows = "person,image,age,mm_per_pixel\np,001.jpg,10,0.1\np,002.jpg,12,0.1\n"
    (directory / "cases.csv").write_text(rows)
    assert run_command("assess", directory, "-o", tmp_path / "out") == 0
    assert get_statuses(tmp_path / "out/patient")["growth", "series"] == "not applicable"
    text = " ".join(read_report_text(tmp_path / "out/patient/patient-report.pdf").split())
    assert "10.0 and 12.0 years appear to be of two people, so no growth is given" in text
    assert "How the lower jaw has grown" not in text
    assert "mm a year" not in text
    assert not any(row.get("growth_co_pog_mm") for row in read_rows(tmp_path / "out/cohort.csv"))

    assert run_command("growth", directory / "cases.csv", "-o", tmp_path / "growth") == 1
    assert "two people" in read_rows(tmp_path / "growth/results.csv")[0]["message"]


def test_a_copy_of_a_film_is_no_visit(root):
    result = read_result(root / "out/series")
    assert {row["path"]: row["reason"] for row in result["passed_over"]} == {
        "imported.dcm": "The file is a copy of 'early.dcm'.",
        "late.jpg": "The file is a copy of 'late.dcm'.",
    }
    (warning,) = result["warnings"]
    assert warning.startswith("early: A copy of this film has another date")


def test_report_accepts_the_undated_films_of_one_directory(root, tmp_path):
    assert run_command("report", root / "out/undated/scene.mrb", "-o", tmp_path) == 0
    assert "only saved in one scene" not in read_report_text(tmp_path / "patient-report.pdf")


def test_a_correction_reaches_the_report_and_survives_reruns(root, output_copy, tmp_path):
    from growth_assessment.features.landmarks.scene.nodes import CephNodes
    from growth_assessment.mrml.bundles import create_private_scene, open_scene, save_scene
    from growth_assessment.mrml.film_node import FilmNode

    def assess_patient(*options):
        assert run_command("assess", tmp_path / "series", "-o", output_copy, *options) == 0
        return read_rows(output_copy / "results.csv")[-1]

    shutil.copytree(root / "series", tmp_path / "series")
    directory = output_copy / "series"
    report_bytes = (directory / "patient-report.pdf").read_bytes()
    assess_patient()
    assert (directory / "patient-report.pdf").read_bytes() == report_bytes

    with create_private_scene() as scene:
        open_scene(scene, directory / "scene.mrb")
        nodes = CephNodes(FilmNode(scene.GetFirstNodeByName("late")))
        tracing = nodes.points.read_tracing()
        x, y = tracing.points["A"]
        point = replace(tracing.landmarks["A"], pixel=(x + 40, y))
        nodes.points.write_tracing(tracing.replace_landmark("A", point))
        corrected_anb = f"{nodes.read_traced_film().measurements['ANB'].value:.1f}°"
        scene.GetFirstNodeByName("late").SetName("renamed")
        save_scene(scene, directory / "scene.mrb")
    scene_bytes = (directory / "scene.mrb").read_bytes()
    assert f"ANB {corrected_anb}" not in read_report_text(directory / "patient-report.pdf")
    assert run_command("report", directory / "scene.mrb", "-o", directory) == 0
    assert f"ANB {corrected_anb}" in read_report_text(directory / "patient-report.pdf")

    assert assess_patient("--age", "13")["status"] == "kept"
    (tmp_path / "series/early.dcm").unlink()
    (tmp_path / "series/imported.dcm").unlink()
    row = assess_patient()
    assert (row["folder"], row["status"]) == ("series-2", "ok")
    assert "Taken from the corrected scene in 'series': late." in row["message"]
    text = read_report_text(output_copy / "series-2/patient-report.pdf")
    assert f"ANB {corrected_anb}" in text
    assert "early" not in re.findall(r"\w+", text)
    assert (directory / "scene.mrb").read_bytes() == scene_bytes
    (visit,) = read_rows(output_copy / "cohort.csv")
    assert (visit["patient"], visit["landmarks_status"]) == ("1", "saved")
    assert f"{float(visit['landmarks_ANB']):.1f}°" == corrected_anb


def test_corrections_carry_into_a_follow_up_visit(root, tmp_path):
    from growth_assessment.features.landmarks.scene.nodes import CephNodes
    from growth_assessment.mrml.bundles import create_private_scene, open_scene, save_scene
    from growth_assessment.mrml.film_node import FilmNode, list_films

    def assess_patient(*rows):
        (directory / "cases.csv").write_text("\n".join(["image,age,mm_per_pixel", *rows]))
        assert run_command("assess", directory, "-o", tmp_path / "out") == 0
        return tmp_path / "out" / read_rows(tmp_path / "out/results.csv")[-1]["folder"]

    def read_series(case_directory):
        films = read_result(case_directory / "growth/series")["films"]
        return [value for film in films for value in (film["age_years"], film["co_pog_mm"])]

    (directory := tmp_path / "patient").mkdir()
    shutil.copy(root / "undated/a.png", directory)
    scene_path = assess_patient("a.png,9,0.19") / "scene.mrb"
    with create_private_scene() as scene:
        open_scene(scene, scene_path)
        film = FilmNode(list_films(scene)[0])
        film.patient = replace(film.patient, age_years=10)
        tracing = CephNodes(film).points.read_tracing()
        x, y = tracing.points["Pog"]
        point = replace(tracing.landmarks["Pog"], pixel=(x - 15, y - 15))
        CephNodes(film).points.write_tracing(tracing.replace_landmark("Pog", point))
        corrected_mm = 0.2 * np.linalg.norm(np.subtract(point.pixel, tracing.points["Co"]))
        save_scene(scene, scene_path)
    scene_bytes = scene_path.read_bytes()

    # The table's new scale applies to the corrected film, and its age does not.
    shutil.copy(root / "undated/b.png", directory)
    rows = "a.png,9,0.2", "b.png,12,0.2"
    follow_up = assess_patient(*rows)
    assert (follow_up.name, scene_path.read_bytes()) == ("patient-2", scene_bytes)
    series = read_series(follow_up)
    assert series[:3] == pytest.approx([10, corrected_mm, 12], abs=0.06)
    assert series[3] - series[1] > 3
    assert f"{corrected_mm:.1f}" in read_report_text(follow_up / "patient-report.pdf")
    visits = read_rows(tmp_path / "out/cohort.csv")
    assert [float(visit["growth_co_pog_mm"]) for visit in visits] == series[1::2]
    assert [visit["landmarks_status"] for visit in visits] == ["saved", "automatic"]
    assert float(visits[0]["landmarks_Co_Pog"]) == pytest.approx(corrected_mm, abs=0.06)

    scene_path.unlink()
    assert read_series(assess_patient(*rows)) == series


def test_report_repeats_the_notices_of_the_assessment(root, tmp_path):
    from growth_assessment.mrml.bundles import create_private_scene, open_scene, save_scene
    from growth_assessment.mrml.film_node import FilmNode

    def read_text(directory):
        return " ".join(read_report_text(directory / "patient-report.pdf").split())

    warning = "A copy of this film has another date"
    assert run_command("report", root / "out/series/scene.mrb", "-o", tmp_path / "same") == 0
    assert warning in read_text(tmp_path / "same")
    assert read_text(tmp_path / "same") == read_text(root / "out/series")
    with create_private_scene() as scene:
        open_scene(scene, root / "out/series/scene.mrb")
        film = FilmNode(scene.GetFirstNodeByName("early"))
        film.patient = replace(film.patient, age_years=10.5)
        save_scene(scene, tmp_path / "dated.mrb")
    assert run_command("report", tmp_path / "dated.mrb", "-o", tmp_path / "dated") == 0
    assert warning not in read_text(tmp_path / "dated")


def test_a_commented_or_signed_report_survives_a_new_film(root, tmp_path):
    def assess_patient(*options):
        assert run_command("assess", tmp_path / "patient", "-o", tmp_path / "out", *options) == 0
        return read_rows(tmp_path / "out/results.csv")[-1]

    (tmp_path / "patient").mkdir()
    shutil.copy(root / "series/early.dcm", tmp_path / "patient")
    assess_patient("--comments", "Review in May.")
    assess_patient()
    directory = tmp_path / "out/patient"
    assert "Review in May." in read_report_text(directory / "patient-report-previous.pdf")

    signed_bytes = (directory / "patient-report.pdf").read_bytes() + b"% signature"
    (directory / "patient-report.pdf").write_bytes(signed_bytes)
    shutil.copy(root / "series/late.dcm", tmp_path / "patient")
    row = assess_patient()
    assert (row["folder"], row["status"], row["films"]) == ("patient-2", "ok", "2")
    assert (directory / "patient-report.pdf").read_bytes() == signed_bytes
    visits = [(row["patient"], row["visit"]) for row in read_rows(tmp_path / "out/cohort.csv")]
    assert visits == [("1", "1"), ("1", "2")]


def test_patients_with_one_directory_name_stay_apart(root, tmp_path):
    directories = [tmp_path / "first/xray", tmp_path / "second/xray"]
    for directory, name in zip(directories, ("a.png", "b.png"), strict=True):
        directory.mkdir(parents=True)
        shutil.copy(root / "undated" / name, directory)
    assert run_command("assess", *directories, tmp_path / "out", "-o", tmp_path / "out") == 0
    _, second_row = read_rows(tmp_path / "out/results.csv")
    assert "The results are in 'xray-2'" in second_row["message"]
    assert [row["patient"] for row in read_rows(tmp_path / "out/cohort.csv")] == ["1", "2"]


def test_a_passed_over_film_does_not_take_the_typed_age(shared_data, tmp_path):
    (directory := tmp_path / "patient").mkdir()
    for path in (MEAN_FILM, *(shared_data / "formats").glob("*.[jpd][pnc]*")):
        shutil.copy(path, directory)
    assert run_command("assess", directory, "-o", tmp_path / "out", "--age", "9.5") == 0
    result = read_result(tmp_path / "out/patient")
    assert [image["patient"]["age_years"] for image in result["images"]] == [9.5]
    assert read_result(tmp_path / "out/patient/cvm" / MEAN_FILM.stem)["patient"]["age_years"] == 9.5
    reasons = [row["reason"] for row in read_rows(tmp_path / "out/patient/passed-over.csv")]
    assert len(reasons) == 2
    assert all("not a lateral cephalogram" in reason for reason in reasons)


def test_an_image_that_is_not_one_lateral_film_is_passed_over(sample, tmp_path):
    (directory := tmp_path / "patient").mkdir()
    film = Image.fromarray(sample).reduce(2)
    film.save(directory / "lateral.png")
    Image.fromarray(np.hstack([film, np.fliplr(film)])).save(directory / "mirrored.png")
    film.save(directory / "pages.tif", save_all=True, append_images=[film])
    write_dated_film(directory / "icon.dcm", sample[::40, ::40], "20240314", 0.2)
    assert run_command("assess", directory, "-o", tmp_path / "out") == 0
    result = read_result(tmp_path / "out/patient")
    assert {entry["name"] for entry in result["results"]} == {"lateral"}
    reasons = {row["path"]: row["reason"] for row in result["passed_over"]}
    assert "two heads" in reasons["mirrored.png"]
    assert "several full-size pages" in reasons["pages.tif"]
    assert "too small" in reasons["icon.dcm"]


def test_a_scan_alone_gives_the_tracing(shared_data, tmp_path):
    (directory := tmp_path / "patient").mkdir()
    shutil.copy(shared_data / "cbct/head-cbct.nii.gz", directory)
    assert run_command("assess", directory, "-o", tmp_path / "out") == 0
    statuses = get_statuses(tmp_path / "out/patient")
    assert [statuses[job, "head-cbct"] for job in ("landmarks", "canine", "suture")] == ["ok"] * 3
    assert statuses["cvm", "head-cbct"] != "failed"
    result = read_result(tmp_path / "out/patient/landmarks/head-cbct")
    assert result["calibration"]["source"] == "scan"


def test_the_scene_keeps_the_tracing_of_the_selected_convention(tmp_path):
    from growth_assessment.mrml.bundles import create_private_scene, open_scene
    from growth_assessment.workflows.patient_report.sources import list_sources

    (directory := tmp_path / "patient").mkdir()
    shutil.copy(MEAN_FILM, directory)
    settings = AssessmentSettings(tmp_path / "out", options={"convention": "isbi2015"})
    (outcome,) = create_assessment_batch([directory], settings).run_cases()
    with create_private_scene() as scene:
        open_scene(scene, outcome.directory / "scene.mrb")
        tracing = next(list_sources(scene)[0].read_entries()).result.tracing
    expected = read_result(outcome.directory / "landmarks" / MEAN_FILM.stem)
    assert tracing.model == expected["model"]
    assert tracing.points["A"] == pytest.approx(expected["landmarks"]["A"]["pixel"], abs=0.01)


def test_the_report_uses_the_selected_shape_model_and_the_scene_stores_no_path(tmp_path):
    shipped_model = open_model("shape")
    arrays = {name: 1.05 * values for name, values in shipped_model.load_weights().items()}
    model = save_small_model(tmp_path / "custom-shape", {"task": "shape"}, arrays)
    (directory := tmp_path / "patient").mkdir()
    shutil.copy(MEAN_FILM, directory)
    assert run_command("assess", directory, "-o", tmp_path / "out", "--model", model.directory) == 0
    shutil.rmtree(model.directory)
    assert run_command("report", tmp_path / "out/patient/scene.mrb", "-o", tmp_path / "new") == 0
    text = read_report_text(tmp_path / "out/patient/patient-report.pdf")
    assert model.name in text
    assert shipped_model.name not in text
    assert read_report_text(tmp_path / "new/patient-report.pdf") == text
    with zipfile.ZipFile(tmp_path / "out/patient/scene.mrb") as bundle:
        assert not any(b"custom-shape" in bundle.read(name) for name in bundle.namelist())


def test_the_report_equals_that_of_the_saved_scene(root, tmp_path):
    assert run_command("report", root / "out/visit/scene.mrb", "-o", tmp_path) == 0
    pages = read_page_texts(tmp_path / "patient-report.pdf")
    assert "damaged" in pages[0]
    assert "No result" in pages[0]
    assert pages == read_page_texts(root / "out/visit/patient-report.pdf")


def test_an_accepted_ruler_calibrates_the_scene(shared_data, tmp_path):
    from growth_assessment.mrml.bundles import create_private_scene, open_scene
    from growth_assessment.mrml.film_node import FilmNode, list_films

    (directory := tmp_path / "patient").mkdir()
    shutil.copy(shared_data / "isbi2015/images/001.jpg", directory)
    assert run_command("assess", directory, "-o", tmp_path / "out", "--ruler", "accept") == 0
    with create_private_scene() as scene:
        open_scene(scene, tmp_path / "out/patient/scene.mrb")
        calibration = FilmNode(list_films(scene)[0]).calibration
    assert calibration.source == "ruler"
    assert calibration.mm_per_pixel == pytest.approx(0.109, rel=0.02)


def test_a_typed_age_is_refused_for_several_patients(root, tmp_path, capsys):
    assert run_command("assess", root / "visit", root / "series", "-o", tmp_path, "--age", "9") == 2
    assert "one patient's" in capsys.readouterr().err


def test_two_jobs_get_one_crop_of_a_large_scan(tmp_path, monkeypatch):
    monkeypatch.setattr(scene_images, "_MAX_VOXEL_COUNT", 1000)
    scan = Scan(np.random.default_rng(0).integers(0, 99, (40, 40, 40)), np.diag([1.0, -1, 1, 1]))
    directories = [tmp_path / "a", tmp_path / "b"]
    for directory, index in zip(directories, (10, 25), strict=True):
        directory.mkdir()
        mask = Scan(np.zeros((40, 40, 40), bool), scan.ijk_to_ras)
        mask.voxels[index, index, index] = True
        scene_images.write_scene_jaws(directory, scan, [mask], None)
    scene_images.unify_scene_scans(directories, scan.voxels)
    for directory in directories:
        crop, _ = scene_images.read_scene_volume(directory)
        assert np.array_equal(crop.voxels, scan.voxels[5:31, 5:31, 5:31])
        assert crop.ijk_to_ras[:3, 3].tolist() == [5, -5, 5]


def test_results_are_shared_only_inside_the_block():
    copy_list = share_result(list)
    values = [1]
    with share_results():
        assert copy_list(values) is copy_list(values)
        assert copy_list([1]) is not copy_list(values)
    assert copy_list(values) is not copy_list(values)
