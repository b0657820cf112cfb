"""The cohort table and the DICOM export, from the commands and from corrected scenes."""

import re
import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import openpyxl
import pydicom
import pytest
from scipy.spatial.transform import Rotation

from growth_assessment import api
from growth_assessment.core.head_orientation import HeadOrientation
from growth_assessment.core.scan import Scan, create_affine
from growth_assessment.datasets.mean_head import MEAN_FILM
from growth_assessment.features.canine import pipeline
from growth_assessment.features.canine.scene.nodes import CanineNodes
from growth_assessment.features.cvm.scene.nodes import CvmNodes
from growth_assessment.features.growth.spec import SAMPLE_SERIES
from growth_assessment.features.landmarks.scene.nodes import CephNodes
from growth_assessment.features.suture.region import build_point_columns
from growth_assessment.features.suture.scene.nodes import SutureNodes
from growth_assessment.io.tables import write_table
from growth_assessment.mrml.bundles import create_private_scene, open_scene, save_scene
from growth_assessment.mrml.film_node import FilmNode
from growth_assessment.mrml.image_node import list_images
from growth_assessment.mrml.scan_node import ScanNode
from growth_assessment.registry import JOB_NAMES
from support import dicom_checks
from support.commands import extract_fixture, run_command
from support.files import PATIENT_NAME, read_result, read_rows, write_dicom
from support.palates import POINTS, create_palate_scan
from support.scan_writers import write_nifti, write_series
from support.tooth_phantoms import create_jaw_phantom, create_phantom_scan

pytestmark = pytest.mark.usefixtures("worker_requests")
SCENE_ONLY = ("--outputs", "scene")


@contextmanager
def edit_scene(path):
    """Yield the scene's first image node, and save the scene afterwards."""
    with create_private_scene() as scene:
        open_scene(scene, path)
        yield list_images(scene)[0]
        save_scene(scene, path)


def export_table(tmp_path, *names, exit_status=0):
    directories = [tmp_path / name for name in names]
    assert run_command("table", *directories, "-o", tmp_path / "table") == exit_status
    return read_rows(tmp_path / "table" / "cohort.csv")


@pytest.fixture
def canine_case(tmp_path, monkeypatch):
    """The case directory of a DICOM phantom that the scene has cropped and reoriented."""
    rotation = Rotation.from_euler("z", 3, degrees=True).as_matrix()
    teeth = replace(
        create_jaw_phantom(), orientation=HeadOrientation(create_affine(rotation, np.ones(3)))
    )

    class PhantomSegmenter:
        def segment_teeth(self, scan, near=()):
            return teeth

    monkeypatch.setattr(pipeline, "load_segmenter", lambda *_: PhantomSegmenter())
    monkeypatch.setattr("growth_assessment.io.scene_images._MAX_VOXEL_COUNT", 1000)
    monkeypatch.setattr("growth_assessment.io.scene_images._MARGIN_MM", 0)
    scan = create_phantom_scan(teeth)
    write_series(tmp_path / "source", scan, **dicom_checks.create_study_tags())
    row = {"case": "p1", "image": "source", "age": 11.5, "sex": "F"}
    write_table(tmp_path / "cases.csv", [row])
    assert (
        run_command("canine", tmp_path / "cases.csv", "-o", tmp_path / "canine", *SCENE_ONLY) == 0
    )
    return tmp_path / "canine" / "p1"


def shorten_left_canine(scan_node):
    """Erase the apex of tooth 23. Return the voxel centers that remain, in the file's RAS."""
    segments = CanineNodes(ScanNode(scan_node)).segments
    mask = segments.read_masks()[23]
    mask.voxels[-15:] = False
    segments.write_masks({23: mask})
    expected = create_jaw_phantom().by_number[23].mask
    return Scan(expected.voxels[:-15], expected.ijk_to_ras).get_voxel_centers()


@pytest.mark.parametrize("is_hardened", [False, True])
def test_report_exports_the_corrected_teeth_on_the_source_grid(canine_case, is_hardened, tmp_path):
    with edit_scene(canine_case / "scene.mrb") as node:
        assert node.GetParentTransformNode()
        expected_points = shorten_left_canine(node)
        if is_hardened:
            node.HardenTransform()
    source = (tmp_path / "source").rename(tmp_path / "moved")
    arguments = ["report", canine_case / "scene.mrb", "-o", tmp_path / "out", "--dicom"]
    assert run_command(*arguments, tmp_path / "source") == 2
    assert run_command(*arguments, source) == 0
    report, teeth = sorted((tmp_path / "out" / "dicom").glob("*.dcm"))
    dicom_checks.assert_conformant(teeth, "Segmentation")
    pdf = (tmp_path / "out" / "patient-report.pdf").read_bytes()
    assert pydicom.dcmread(report).EncapsulatedDocument.startswith(pdf)
    points = [
        np.multiply(position, [-1, -1, 1]) + 0.4 * np.array([column, row, 0])
        for number, _, _, position, mask in dicom_checks.read_segmentation_frames(teeth, tmp_path)
        if number == 23
        for row, column in np.argwhere(mask)
    ]
    assert set(map(tuple, np.round(points, 2))) == set(map(tuple, expected_points.round(2)))
    algorithm_types = {
        segment.SegmentLabel[:2]: segment.SegmentAlgorithmType
        for segment in pydicom.dcmread(teeth).SegmentSequence
    }
    assert len(algorithm_types) == 10
    assert (algorithm_types["13"], algorithm_types["23"]) == ("AUTOMATIC", "SEMIAUTOMATIC")


def test_scan_jobs_share_a_row_and_a_saved_scene_replaces_the_result(canine_case, tmp_path):
    write_nifti(tmp_path / "palate.nii", create_palate_scan(voxel_mm=0.6))
    row = {"case": "p1", "image": "palate.nii", **build_point_columns(POINTS)}
    write_table(tmp_path / "cases.csv", [row, {"case": "p2", "image": "missing.nii"}])
    assert (
        run_command("suture", tmp_path / "cases.csv", "-o", tmp_path / "suture", *SCENE_ONLY) == 1
    )
    automatic, failed = export_table(tmp_path, "canine", "suture")
    assert (automatic["age_years"], automatic["sex"]) == ("11.5", "female")
    assert float(automatic["suture_ASM"]) == pytest.approx(
        read_result(tmp_path / "suture" / "p1")["texture"]["ASM"], rel=1e-5
    )
    filled_cells = {name: value for name, value in failed.items() if value}
    assert filled_cells == {"patient": "2", "visit": "1", "suture_status": "failed"}

    with edit_scene(canine_case / "scene.mrb") as node:
        volume_mm3 = len(shorten_left_canine(node)) * 0.4**3
        CanineNodes(ScanNode(node)).record_resorption(22, "slight")
    with edit_scene(tmp_path / "suture" / "p1" / "scene.mrb") as node:
        SutureNodes(ScanNode(node)).stage = "C"
    corrected, _ = export_table(tmp_path, "canine", "suture")
    assert float(corrected["canine_23_volume_mm3"]) == pytest.approx(volume_mm3, abs=0.01)
    expected = {"canine_status": "saved", "canine_23_outline": "corrected", "suture_stage": "C"}
    expected |= {"canine_23_resorption_22": "slight", "age_years": "11.5"}
    assert expected.items() <= corrected.items()
    assert corrected["canine_13_volume_mm3"] == automatic["canine_13_volume_mm3"]


def test_film_jobs_give_a_valid_table_without_names(tmp_path):
    person = PATIENT_NAME.replace("^", " ")
    rows = [
        {"case": f"-{person} {age}", "image": MEAN_FILM, "person": person, "age": age, "sex": "M"}
        for age in (12, 10)
    ]
    (tmp_path / "cases.csv").write_text(
        "\n".join(",".join(map(str, values)) for values in [rows[0], *map(dict.values, rows)])
    )
    (tmp_path / "measures.csv").write_text(
        'name,type,points\n"=1+1",distance,N Me\n下顔面高,distance,ANS Me\n', "utf-8"
    )
    cases = [tmp_path / "cases.csv", "--pixel-size", 0.2, *SCENE_ONLY, "-o"]
    measures = ["--measures", tmp_path / "measures.csv"]
    assert run_command("landmarks", *cases, tmp_path / "landmarks", *measures) == 0
    assert run_command("cvm", *cases, tmp_path / "cvm") == 0
    with edit_scene(tmp_path / "cvm" / rows[0]["case"] / "scene.mrb") as node:
        CvmNodes(FilmNode(node)).write_choices("shape", 6)
    with edit_scene(tmp_path / "landmarks" / rows[0]["case"] / "scene.mrb") as node:
        points = CephNodes(FilmNode(node)).points
        tracing = points.read_tracing()
        moved = replace(tracing.landmarks["A"], pixel=tuple(np.add(tracing.points["A"], [10, 0])))
        points.write_tracing(replace(tracing, landmarks={**tracing.landmarks, "A": moved}))

    first, second = table = export_table(tmp_path, "landmarks", "cvm")
    assert [list(row.values())[:4] for row in table] == [
        ["1", "1", "10.0", "male"],
        ["1", "2", "12.0", "male"],
    ]
    assert abs(float(second["landmarks_SNA"]) - float(first["landmarks_SNA"])) > 1.5
    assert second["landmarks_SNB"] == first["landmarks_SNB"]
    assert [row["landmarks_points_edited"] for row in table] == ["0", "1"]
    assert (second["cvm_stage"], second["cvm_stage_by_user"]) == ("6", "1")
    assert all(re.fullmatch(r"[a-z]\w{,63}", name, re.ASCII) for name in first)

    sheets = openpyxl.load_workbook(tmp_path / "table" / "cohort.xlsx")
    header, *sheet_rows = sheets["cohort"].values
    assert list(header) == list(first) == [row[0] for row in sheets["codebook"].values][1:]
    assert sheet_rows[1][header.index("landmarks_SNA")] == float(second["landmarks_SNA"])
    labels = {row[1].value: row[1].data_type for row in sheets["codebook"].iter_rows()}
    assert labels["=1+1 (distance: N, Me)"] == labels["下顔面高 (distance: ANS, Me)"] == "s"
    codebook = read_rows(tmp_path / "table" / "cohort-codebook.csv")
    assert "'=1+1 (distance: N, Me)" in {row["label"] for row in codebook}
    assert PATIENT_NAME[:9] not in str([table, codebook, sheet_rows])


def test_patient_numbers_are_stable_and_damage_is_reported(tmp_path, capsys):
    assert run_command("growth", SAMPLE_SERIES, "-o", tmp_path / "growth", *SCENE_ONLY) == 0
    rows = export_table(tmp_path, "growth")
    films = read_result(next((tmp_path / "growth").glob("[!.]*/")))["films"]
    assert [(float(row["age_years"]), row["growth_phase"]) for row in rows] == [
        (film["age_years"], film["phase"]) for film in films
    ]
    (tmp_path / "series.csv").write_text("person,age,co_pog_mm\n0,9,100\n0,10,103\n0,11,105\n")
    assert run_command("growth", tmp_path / "series.csv", "-o", tmp_path / "more", *SCENE_ONLY) == 0
    (tmp_path / "more" / "0" / "scene.mrb").write_text("damaged")
    *unchanged_rows, damaged = export_table(tmp_path, "more", "growth", exit_status=1)
    assert unchanged_rows == rows
    assert (damaged["patient"], damaged["growth_status"]) == ("2", "unreadable")
    assert "not a whole Slicer scene" in capsys.readouterr().out
    assert run_command("table", tmp_path, "-o", tmp_path / "table") == 2


def test_assess_writes_dicom_and_a_table_that_follows_corrections(sample, tmp_path):
    (patient := tmp_path / PATIENT_NAME.replace("^", " ")).mkdir()
    for index, date in enumerate(("20250302", "20260302")):
        tags = dicom_checks.create_study_tags(StudyDate=date, PixelSpacing=[0.2, 0.2])
        write_dicom(patient / f"{index}.dcm", np.roll(sample, 60 * index, axis=0), **tags)
    assert run_command("assess", patient, "-o", tmp_path / "out", "--dicom") == 0
    case = tmp_path / "out" / patient.name
    (report,) = (case / "dicom").iterdir()
    assert pydicom.dcmread(report).StudyInstanceUID == tags["StudyInstanceUID"]
    rows = read_rows(tmp_path / "out" / "cohort.csv")
    assert [(row["patient"], round(float(row["age_years"]))) for row in rows] == [
        ("1", 11),
        ("1", 12),
    ]
    assert all(row["landmarks_Co_Pog"] == row["growth_co_pog_mm"] != "" for row in rows)
    assert PATIENT_NAME[:9] not in str(rows)

    with edit_scene(case / "scene.mrb") as node:
        CvmNodes(FilmNode(node)).write_choices("shape", 1)
    table = api.export_cohort_table([tmp_path / "out"], tmp_path / "table")
    assert [row["cvm_stage"] for row in table.rows] == [1, int(rows[1]["cvm_stage"])]
    assert [row["growth_status"] for row in table.rows] == ["saved", "saved"]
    assert api.export_cohort_table([tmp_path / "out"], tmp_path / "table") == table  # cached


def test_assess_invents_no_study_for_a_film_that_is_not_dicom(tmp_path):
    (tmp_path / "patient").mkdir()
    shutil.copy(MEAN_FILM, tmp_path / "patient")
    result = api.assess_patient(tmp_path / "patient", tmp_path / "out", dicom=True)
    assert (result.status, result.dicom_paths) == ("failed", [])
    assert "holds no DICOM image" in result.warnings[0]
    assert result.report_path.is_file()


def test_cases_with_one_name_in_one_batch_are_different_patients(sample, tmp_path):
    for index, name in enumerate("ab"):
        (tmp_path / "films" / name).mkdir(parents=True)
        write_dicom(tmp_path / "films" / name / "ceph.dcm", sample[index:])
    films = sorted(tmp_path.glob("films/*/ceph.dcm"))
    assert run_command("landmarks", *films, "-o", tmp_path / "out", "--outputs", "none") == 0
    with (tmp_path / "out" / "results.csv").open("a") as table:
        table.write("Total\n")
    assert [row["patient"] for row in export_table(tmp_path, "out")] == ["1", "2"]


def test_results_of_the_released_format_are_tabulated(tmp_path):
    extract_fixture("jobs", tmp_path)
    directories = [path.parent for path in tmp_path.rglob("results.csv")]
    table = api.export_cohort_table(directories, tmp_path / "table")
    assert table.warnings == []
    assert {row["job"] for row in table.codebook} == {"", *JOB_NAMES}
