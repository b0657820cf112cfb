"""A letterhead reaches the PDF of `assess` and `report`, and no other output."""

import shutil
import zipfile

import pytest

from growth_assessment.cli.main import main
from growth_assessment.datasets.mean_head import MEAN_FILM
from growth_assessment.io.error_log import LOG_DIRECTORY_VARIABLE
from support.files import read_page_texts, write_dicom

TYPED_OPTIONS = ["--clinic", "Secretclinic", "--comments", "Secretcomment"]
TYPED_OPTIONS += ["--signature", "Secretsigner", "--logo", str(MEAN_FILM)]
TAGS = {"PatientID": "Secretid", "PatientBirthDate": "20120304", "StudyDate": "20240506"}
PRIVATE_TEXTS = ("secret", "2012-03-04", "20120304", "2024-05-06", "20240506")


def list_contents(directory):
    """Yield the name and the bytes of each file and archive member, except the PDFs."""
    for path in directory.rglob("*"):
        yield path.name.encode()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                yield from map(archive.read, archive.namelist())
        elif path.is_file() and path.suffix != ".pdf":
            yield path.read_bytes()


def test_details_are_printed_on_request_and_stored_nowhere(tmp_path, sample, capfd, monkeypatch):
    output = tmp_path / "out"
    monkeypatch.setenv(LOG_DIRECTORY_VARIABLE, str(output / "log"))
    (directory := tmp_path / "patient").mkdir()
    film = write_dicom(directory / "film.dcm", sample, PatientName="Secret^Name", **TAGS)
    options = ["--details-from-dicom", "--patient-id", "Secrettyped", *TYPED_OPTIONS]
    assert main(["assess", str(directory), "-o", str(output), *options]) == 0
    summary = read_page_texts(output / "patient" / "patient-report.pdf")[0]
    for text in ("Secret, Name", "ID Secrettyped", "Born 2012-03-04", "2024-05-06"):
        assert text in summary
    assert all(text in summary for text in ("Secretclinic", "Secretcomment", "Secretsigner"))

    report = ["report", str(output / "patient" / "scene.mrb"), "-o"]
    assert main([*report, str(output / "plain.pdf")]) == 0
    plain_text = " ".join(read_page_texts(output / "plain.pdf")).lower()
    assert not any(text in plain_text for text in PRIVATE_TEXTS)
    assert main([*report, str(output / "named.pdf"), "--details-from", str(film)]) == 0
    assert "ID Secretid" in read_page_texts(output / "named.pdf")[0]
    other = write_dicom(tmp_path / "other.dcm", sample, PatientName="Secret^Other", PatientID="9")
    assert main([*report, str(output / "wrong.pdf"), "--details-from", str(other)]) == 2
    assert not (output / "wrong.pdf").exists()

    contents = [*list_contents(output), *(text.encode() for text in capfd.readouterr())]
    for text in PRIVATE_TEXTS:
        assert not any(text.encode() in content.lower() for content in contents), text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--patient-name", "Secret"], "one patient's"),
        (["--comments", "Secret"], "one patient's"),
        (["--birth-date", "Secret"], "YYYY-MM-DD"),
        (["--logo", __file__], "not a readable image"),
    ],
)
def test_invalid_letterhead_stops_a_batch_before_any_output(tmp_path, capfd, options, message):
    directories = [tmp_path / "first", tmp_path / "second"]
    for directory in directories:
        directory.mkdir()
        shutil.copy(MEAN_FILM, directory)
    assert main(["assess", *map(str, directories), "-o", str(tmp_path / "out"), *options]) == 2
    error_text = capfd.readouterr().err
    assert message in error_text
    assert "Secret" not in error_text
    assert not (tmp_path / "out").exists()
