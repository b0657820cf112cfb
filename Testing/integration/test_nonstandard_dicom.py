"""DICOM that departs from the standard gives the clean scan or an error row, and never vanishes."""

import shutil
import tempfile
import zipfile

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid

from growth_assessment.core.scan import Scan
from growth_assessment.features.canine import pipeline
from growth_assessment.io.dicom import archive as dicom_archive
from growth_assessment.io.film import read_film
from growth_assessment.io.scan_files import read_scan
from growth_assessment.workflows.discovery.films import find_cases
from growth_assessment.workflows.discovery.scans import find_scans
from support.assertions import assert_same_scan, get_scan_error
from support.commands import run_command
from support.files import PATIENT_NAME, read_rows, write_dicom
from support.panel_actions import click_button
from support.scan_panels import open_canine_panel
from support.scan_writers import create_noise_scan, write_series

SCAN = create_noise_scan()
FILM_PIXELS = np.tile(np.arange(250, dtype=np.uint8), (250, 1))
CAPTURE_TAGS = {"Modality": "CT", "SOPClassUID": uid.SecondaryCaptureImageStorage}


def edit_files(paths, edit):
    for index, path in enumerate(paths):
        dataset = pydicom.dcmread(path)
        edit(dataset, index)
        dataset.save_as(path)
    return paths


def replace_bytes(paths, old, new):
    for path in paths:
        assert old in path.read_bytes()
        path.write_bytes(path.read_bytes().replace(old, new))


def write_voxels(directory, voxels, **tags):
    return write_series(directory, Scan(voxels, SCAN.ijk_to_ras), **tags)


def zip_directory(directory):
    shutil.make_archive(directory, "zip", directory)
    shutil.rmtree(directory)
    return directory.with_suffix(".zip")


def write_decimal_commas(directory):
    paths = write_series(directory, SCAN, RescaleSlope="1.0")
    replace_bytes(paths, b"0.4\\0.3", b"0,4\\0,3")
    replace_bytes(paths, b"11.0\\-23.0", b"11,0\\-23,0")
    replace_bytes(paths, b"DS\4\0001.0", b"DS\4\0001,0")
    for index, path in enumerate(paths):
        height = str(7 + index / 2).encode()
        replace_bytes([path], b"23,0\\" + height, b"23,0\\" + height.replace(b".", b","))


def write_other_vrs(directory):
    def edit_dataset(dataset, index):
        vr, value = [("FD", [0.4, 0.3]), ("LO", ["0,4", "0,3"]), ("OB", b"0.4\\0.3 ")][index % 3]
        dataset.add_new("PixelSpacing", vr, value)
        dataset.add_new("SeriesNumber", "DS", "1.0")

    edit_files(write_series(directory, SCAN), edit_dataset)


def write_without_file_meta(directory):
    for index, path in enumerate(write_series(directory, SCAN)):
        dataset = pydicom.Dataset(pydicom.dcmread(path))
        pydicom.dcmwrite(path, dataset, implicit_vr=bool(index % 2), little_endian=True)


def write_without_preamble(directory):
    for path in write_series(directory, SCAN):
        path.write_bytes(path.read_bytes()[132:])


def write_uid_per_slice(directory, scan=SCAN, **tags):
    def edit_dataset(dataset, _):
        dataset.SeriesInstanceUID = uid.generate_uid()
        dataset.FrameOfReferenceUID = uid.generate_uid()

    return edit_files(write_series(directory, scan, **tags), edit_dataset)


def write_directory_per_slice(directory):
    for index, path in enumerate(write_uid_per_slice(directory)):
        (directory / str(index)).mkdir()
        path.rename(directory / str(index) / path.name)


def write_repeated_slice(directory):
    copy = shutil.copy(write_series(directory, SCAN)[4], directory / "copy")
    edit_files([copy], lambda dataset, _: dataset.update({"SOPInstanceUID": uid.generate_uid()}))


def write_private_syntax(directory):
    paths = write_series(directory, SCAN, compression=uid.RLELossless)
    replace_bytes(paths, uid.RLELossless.encode(), b"2.25.12345678901234")


def write_16_bits_in_32(directory):
    def edit_dataset(dataset, index):
        dataset.BitsAllocated = 32
        dataset.PixelData = SCAN.voxels[index].astype("<i4").tobytes()

    edit_files(write_series(directory, SCAN), edit_dataset)


def write_zip(directory):
    write_series(directory / PATIENT_NAME / "DICOM", SCAN)
    (directory / "viewer.exe").write_bytes(bytes(500))
    zip_directory(directory)


READABLE_WRITERS = {
    "decimal_commas": write_decimal_commas,
    "other_vrs": write_other_vrs,
    "no_file_meta": write_without_file_meta,
    "no_preamble": write_without_preamble,
    "uid_per_slice": write_uid_per_slice,
    "directory_per_slice": write_directory_per_slice,
    "repeated_slice": write_repeated_slice,
    "16_bits_in_32": write_16_bits_in_32,
    "zip": write_zip,
    "captures": lambda directory: write_series(directory, SCAN, **CAPTURE_TAGS),
    "signed_monochrome1": lambda directory: write_voxels(
        directory, -SCAN.voxels, PhotometricInterpretation="MONOCHROME1"
    ),
    "signed_as_unsigned": lambda directory: write_voxels(directory, SCAN.voxels.view("u2")),
}


@pytest.fixture
def temporary_directory(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("temporary")
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return directory


@pytest.mark.parametrize("name", READABLE_WRITERS)
def test_nonstandard_export_is_one_case_with_the_clean_voxels(name, tmp_path):
    READABLE_WRITERS[name](tmp_path / "patient")
    write_series(tmp_path / "standard", SCAN)
    cases = {case.name: case for case in find_scans([tmp_path])}
    assert sorted(cases) == ["patient", "standard"]
    assert_same_scan(read_scan(cases["patient"].image), SCAN)


@pytest.mark.usefixtures("worker_requests")
def test_each_unreadable_scan_gets_a_failed_row_with_its_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "load_segmenter", lambda *_: None)
    inputs = tmp_path / "inputs"
    write_private_syntax(inputs / "private")
    for path in write_series(inputs / "truncated", SCAN):
        path.write_bytes(path.read_bytes()[:200])
    write_series(inputs / "no_spacing", SCAN, PixelSpacing=None)
    write_series(
        inputs / "untagged", create_noise_scan((9, 9, 50)), Modality="OT", ImagePositionPatient=None
    )
    (inputs / "damaged.zip").write_bytes(b"PK" + bytes(100))
    assert run_command("canine", inputs, "-o", tmp_path / "out", "--outputs", "none") == 1
    rows = {row["case"]: row for row in read_rows(tmp_path / "out/results.csv")}
    assert sorted(rows) == ["damaged", "no_spacing", "private", "truncated", "untagged"]
    assert {row["status"] for row in rows.values()} == {"failed"}
    assert "as uncompressed DICOM" in rows["private"]["message"]
    assert "damaged" in rows["truncated"]["message"]
    assert "no pixel spacing" in rows["no_spacing"]["message"]
    assert "zip archive is damaged" in rows["damaged"]["message"]


@pytest.mark.parametrize(
    "tags",
    [{"PatientID": "2"}, {"StudyInstanceUID": "1.2.3"}, {"SeriesNumber": 2}, {"SeriesTime": "12"}],
)
def test_adjacent_scans_with_a_uid_per_slice_are_not_merged(tags, tmp_path):
    upper_grid = SCAN.ijk_to_ras.copy()
    upper_grid[2, 3] += 5
    write_uid_per_slice(tmp_path / "lower")
    write_uid_per_slice(tmp_path / "upper", Scan(SCAN.voxels, upper_grid), **tags)
    assert "holds 2 scans" in get_scan_error(tmp_path)


def test_overlapping_scans_with_identical_tags_are_refused(tmp_path):
    write_uid_per_slice(tmp_path / "first")
    write_uid_per_slice(tmp_path / "second", create_noise_scan(seed=1))
    assert "same position" in get_scan_error(tmp_path)


def test_two_patients_with_identical_uids_are_two_scans(tmp_path):
    for patient_id in "12":
        tags = {"SeriesInstanceUID": "1.2.3", "SOPInstanceUID": "1.2.4", "PatientID": patient_id}
        write_series(tmp_path / patient_id, SCAN, **tags)
    assert "holds 2 scans" in get_scan_error(tmp_path)


@pytest.mark.parametrize(
    ("bits_stored", "minimum", "maximum"),
    [(12, -1024, 3000), (12, -2000, 2000), (12, 0, 4095), (16, 0, 65535), (16, 31768, 36000)],
)
def test_sign_is_restored_only_where_values_wrap(bits_stored, minimum, maximum, tmp_path):
    ramp = np.linspace(minimum, maximum, 200).astype(int)
    voxels = np.broadcast_to(ramp, (8, 4, 200))
    stored = (voxels % 2**bits_stored).astype(np.uint16)
    write_voxels(tmp_path, stored, BitsStored=bits_stored, HighBit=bits_stored - 1)
    assert_same_scan(read_scan(tmp_path), Scan(voxels, SCAN.ijk_to_ras))


def test_zip_gives_its_scan_and_its_film_and_leaves_no_files(tmp_path, temporary_directory):
    write_series(tmp_path / "export", SCAN)
    expected = read_film(write_dicom(tmp_path / "export/ceph", FILM_PIXELS)).pixels
    archive = zip_directory(tmp_path / "export")
    assert [(case.name, case.image) for case in find_cases([tmp_path])] == [("export", archive)]
    np.testing.assert_array_equal(read_film(archive).pixels, expected)
    assert_same_scan(read_scan(archive), SCAN)
    assert "no series '9'" in get_scan_error(archive, "9")
    assert not list(temporary_directory.iterdir())


def test_zip_member_paths_are_not_used_for_extraction(tmp_path, temporary_directory):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for path in write_series(tmp_path / "slices", SCAN):
            archive.writestr(f"../{path.name}", path.read_bytes())
    assert_same_scan(read_scan(tmp_path / "export.zip"), SCAN)
    assert not list(temporary_directory.iterdir())


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_MEMBER_COUNT"])
def test_zip_over_a_limit_is_refused_before_decompression(limit, tmp_path, monkeypatch):
    write_zip(tmp_path / "export")
    monkeypatch.setattr(dicom_archive, limit, 5)
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *_: pytest.fail("A member was opened."))
    assert "over the limit" in get_scan_error(tmp_path / "export.zip")


def test_scan_panel_loads_a_zip(desktop, monkeypatch, tmp_path):
    panel = open_canine_panel(desktop, monkeypatch, tmp_path)
    write_zip(tmp_path / "export")
    click_button(desktop, panel, panel.picker.loadButton, str(tmp_path / "export.zip"))
    assert_same_scan(panel.image.get_scan(), SCAN)


def test_unusual_films_are_discovered_and_slices_are_not(tmp_path):
    for name in ("a.jfif", "b.HEIC", "letter.pdf", "notes.docx"):
        (tmp_path / name).write_bytes(b"content")
    Image.init()  # The PDF writer calls the JPEG plugin without loading it.
    Image.fromarray(FILM_PIXELS).save(tmp_path / "c.pdf")
    write_dicom(tmp_path / "d", FILM_PIXELS, **CAPTURE_TAGS)
    film = write_dicom(tmp_path / "e", FILM_PIXELS)
    film.write_bytes(film.read_bytes()[132:])
    write_series(tmp_path / "captures", SCAN, **CAPTURE_TAGS)
    write_without_file_meta(tmp_path / "slices")
    write_zip(tmp_path / "export")
    assert [case.name for case in find_cases([tmp_path])] == list("abcde")
    assert [case.name for case in find_scans([tmp_path])] == ["captures", "slices", "export"]


@pytest.mark.usefixtures("worker_requests")
def test_only_product_results_are_skipped_and_they_are_listed(tmp_path):
    files = {
        "foreign/result.json": '{"score": 1}',
        "foreign/a.png": "",
        "ours/.written.json": '{"files": {"result.json": [], "overlay.png": []}}',
        "ours/overlay.png": "",
        "ours/previous-2/overlay.png": "",
        "ours/b.png": "",
        "copied/result.json": '{"format_version": 1, "job": "landmarks", "case": "copied"}',
        "copied/overlay.png": "",
    }
    for name, text in files.items():
        (tmp_path / "inputs" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "inputs" / name).write_text(text)
    run_command("landmarks", tmp_path / "inputs", "-o", tmp_path / "out", "--outputs", "none")
    assert [row["case"] for row in read_rows(tmp_path / "out/results.csv")] == ["a", "b"]
    skipped = {row["path"]: row["kind"] for row in read_rows(tmp_path / "out/passed-over.csv")}
    assert skipped == {
        "copied": "earlier result",
        "foreign/result.json": "other file",
        "ours": "earlier result",
    }
