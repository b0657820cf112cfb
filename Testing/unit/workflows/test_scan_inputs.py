"""Input discovery of the scan commands, from arguments, directories and tables."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from growth_assessment.cli.arguments import parse_arguments
from growth_assessment.cli.main import main
from growth_assessment.datasets.batch_adapter import BatchAdapter
from growth_assessment.io.model_directory import SHIPPED_MODELS
from growth_assessment.workflows.batch.case_directory import CaseDirectory
from growth_assessment.workflows.batch.output_directory import OutputDirectory
from growth_assessment.workflows.batch.source import InputSource
from growth_assessment.workflows.discovery.scans import find_scans
from support.files import write_dicom
from support.scan_writers import create_noise_scan, write_multi_frame, write_series

SCAN = create_noise_scan()


def create_empty_files(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def discover_cases(*paths):
    return {case.name: case.file for case in find_scans(paths)}


def test_directory_gives_one_case_per_scan(tmp_path):
    create_empty_files(
        tmp_path, "Dr. A.nii.gz", "b.NRRD", "more/c.mhd", "more/c.raw", "disc/DICOMDIR"
    )
    write_series(tmp_path / "slices", SCAN)
    write_series(tmp_path / "disc" / "one", SCAN)
    write_series(tmp_path / "disc" / "two", SCAN)
    write_series(tmp_path / "buried/DICOM/ST0/SE1", SCAN)
    write_series(
        tmp_path / "buried/DICOM/ST0/SE0", create_noise_scan((9, 9, 2)), ImageType="LOCALIZER"
    )
    for name in ("frames/d.dcm", "frames/e.dcm", "lone/IM0"):
        write_multi_frame(tmp_path / name, SCAN)
    assert {
        name: str(path.relative_to(tmp_path)) for name, path in discover_cases(tmp_path).items()
    } == {
        "Dr. A": "Dr. A.nii.gz",
        "b": "b.NRRD",
        "c": "more/c.mhd",
        "slices": "slices",
        "disc": "disc",
        "buried": "buried/DICOM/ST0/SE1",
        "d": "frames/d.dcm",
        "e": "frames/e.dcm",
        "lone": "lone/IM0",
    }


def test_product_results_films_and_segmentations_are_not_discovered_as_scans(tmp_path):
    create_empty_files(tmp_path, "a.nii", "a.seg.nrrd", "film.png", "._a.nii", "out/a/result.json")
    create_empty_files(
        tmp_path, "out/a/canines.nrrd", "out/b/previous/result.json", "out/b/previous/teeth.nrrd"
    )
    (tmp_path / "out/a/result.json").write_text('{"format_version": 1, "job": "", "case": ""}')
    (tmp_path / "out/b/.written.json").write_text('{"files": {}}')
    write_dicom(tmp_path / "IM1", np.zeros((300, 300), np.uint8))
    (tmp_path / "out" / "loop").symlink_to(tmp_path)
    assert list(discover_cases(tmp_path)) == ["a"]


def test_dicom_case_is_named_after_its_directory_for_any_path_spelling(tmp_path, monkeypatch):
    write_series(tmp_path / "p 1.2", SCAN)
    write_multi_frame(tmp_path / "p2" / "IM0", SCAN)
    create_empty_files(tmp_path, "p3/DICOMDIR")
    monkeypatch.chdir(tmp_path / "p 1.2")
    paths = [Path(), tmp_path / "p2", tmp_path / "p3" / "DICOMDIR"]
    assert list(discover_cases(*paths)) == ["p 1.2", "p2", "p3"]


def test_scans_with_the_same_name_are_disambiguated_by_directory(tmp_path):
    create_empty_files(tmp_path, "p1/scan.nrrd", "p2/scan.nrrd", "p3/other.nrrd")
    assert list(discover_cases(tmp_path)) == ["p1/scan", "p2/scan", "other"]


def test_directory_with_too_few_slices_is_a_case_and_not_skipped(tmp_path):
    write_series(tmp_path / "p1", create_noise_scan((9, 9, 3)))
    assert list(discover_cases(tmp_path)) == ["p1"]


def test_a_row_without_a_name_is_named_after_its_file(tmp_path):
    (tmp_path / "cases.csv").write_text("case,image\n,scans/a.nii.gz\nB,b.nii.gz\n")
    assert list(discover_cases(tmp_path / "cases.csv")) == ["a", "B"]


@pytest.mark.parametrize(
    "text",
    ["-12.5,30,-4", "\N{MINUS SIGN}12.5, 30, -4", "(-12.5, 30, -4)", "-12,5;30;-4", "-12.5 30 -4"],
)
def test_a_point_may_start_with_a_minus_sign_and_be_given_twice(text):
    arguments = ["canine", "--near", text, "a.nii", "--near=1,2,3", "-o", "out"]
    assert parse_arguments(arguments).near == [[-12.5, 30, -4], [1, 2, 3]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("canine a.nii --near 1,2", "three numbers"),
        ("canine a.nii --near 1,5,2,5,3,5", "three numbers"),
        ("canine a.nii --near 1,2,nan", "three numbers"),
        ("canine a.nii b.nii --near -1,2,3", "one scan"),
        ("canine empty", "No 3D scan"),
        ("canine a.nii --nnunet empty", "no nnU-Net model"),
        ("canine a.nii --model jaws", "do not name the upper canines"),
        ("canine a.nii --model cvm", "is for cvm"),
        ("suture a.nii --model jaws", "only segments canines"),
        ("suture a.nii --near 1,2,3", "unrecognized"),
        ("train canine cases.csv --target age", "only for suture"),
        ("evaluate suture cases.csv --nnunet jaws", "only for canine"),
    ],
)
def test_usage_error_reports_its_cause_and_writes_nothing(
    arguments, cause, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    for directory in ("empty", "jaws", "cvm"):
        (tmp_path / directory).mkdir()
    shutil.copy(SHIPPED_MODELS / "cvm" / "card.json", "cvm")
    (tmp_path / "jaws/plans.json").write_text('{"dataset_name": "", "image_reader_writer": ""}')
    (tmp_path / "jaws/dataset.json").write_text('{"modality": ["CT"], "labels": {"Teeth": 1}}')
    try:
        status = main([*arguments.split(), "-o", "out"])
    except SystemExit as stop:
        status = stop.code
    assert status == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_moved_dicom_directory_keeps_its_results_and_no_other_scan_claims_them(tmp_path):
    def claim_directory(directory, series=None):
        source = InputSource(directory, series)
        with closing(
            OutputDirectory(tmp_path / "out", "canine", BatchAdapter())
        ) as output_directory:
            claimed, edited = output_directory.claim_case_directory(
                "p", source.location_digest, [source.content_digest]
            )
        return claimed.path.name, *edited

    first, other, temporary_path = tmp_path / "a" / "p", tmp_path / "b" / "p", tmp_path / "draft"
    write_series(first, SCAN)
    write_series(other, create_noise_scan(seed=1))
    create_empty_files(temporary_path, "result.json", "canines.nrrd")
    record = {
        "job": "canine",
        "input": [InputSource(first).location_digest, InputSource(first).content_digest],
    }
    case = CaseDirectory(tmp_path / "out" / "p")
    case.publish_result(temporary_path, tmp_path / "out" / ".new", record | {"row": {"case": "p"}})
    assert claim_directory(first) == ("p",)
    (case.path / "canines.nrrd").write_text("a person's work")
    moved = first.rename(tmp_path / "moved")
    assert claim_directory(moved) == ("p", "canines.nrrd")
    assert (
        claim_directory(moved, "2")
        == claim_directory(other)
        == claim_directory(other.rename(first))
        == ("p-2",)
    )
