"""A letterhead's validation, its logo, and its details from DICOM."""

import io
from datetime import date

import numpy as np
import pytest
from PIL import Image

from growth_assessment.core.errors import InputError
from growth_assessment.core.letterhead import Letterhead, parse_date
from growth_assessment.io.letterhead import create_dicom_letterhead, read_dicom_fields, read_logo
from growth_assessment.io.patient_digest import compute_patient_digest
from support.files import write_dicom


def test_text_is_normalized_and_absent_from_the_repr():
    letterhead = Letterhead(patient_name=" Secret\r\n\tName\0\udc80", comments="a\r\n\r\nb\n")
    assert (letterhead.patient_name, letterhead.comments) == ("Secret Name", "a\n\nb")
    assert "Secret" not in repr(letterhead)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"patient_name": "Secret" * 40}, "at most 200 characters"),
        ({"clinic": "Secret\n" * 6}, "at most 5 lines"),
        ({"birth_date": "Secret"}, "datetime.date"),
        ({"logo_png": b"Secret"}, "read_logo"),
        ({"birth_date": date(2015, 1, 2), "image_dates": [date(2015, 1, 1)]}, "earlier than"),
    ],
)
def test_invalid_value_is_refused_without_being_quoted(values, message):
    with pytest.raises(InputError, match=message) as error:
        Letterhead(**values)
    assert "Secret" not in str(error.value)


@pytest.mark.parametrize("text", ["03/04/2015", "03042015", "2015-02-30", "2999-01-01"])
def test_ambiguous_or_impossible_date_is_refused_without_being_quoted(text):
    with pytest.raises(InputError, match="YYYY-MM-DD") as error:
        parse_date(text, "date of birth")
    assert text not in str(error.value)


@pytest.mark.parametrize(
    ("mode", "color", "suffix", "expected_intensity"),
    [
        ("RGBA", (0, 0, 0, 0), "png", 255),
        ("I;16", 128 * 257, "png", 128),
        ("CMYK", (0, 0, 0, 255), "jpg", 0),
        ("P", 0, "gif", 0),
    ],
)
def test_logo_is_reduced_and_composited_on_white(tmp_path, mode, color, suffix, expected_intensity):
    Image.new(mode, (1600, 160), color).save(path := tmp_path / f"logo.{suffix}")
    logo = Image.open(io.BytesIO(read_logo(path)))
    assert logo.size == (800, 80)
    assert np.asarray(logo).mean() == pytest.approx(expected_intensity, abs=1)


def test_missing_vector_or_truncated_logo_is_refused(tmp_path):
    path = tmp_path / "logo.png"
    with pytest.raises(InputError, match="not an existing file"):
        read_logo(path)
    Image.effect_noise((64, 64), 50).save(path)
    for content in (path.read_bytes()[:500], b"<svg/>", b""):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a readable image"):
            read_logo(path)


@pytest.mark.parametrize(
    ("stored_name", "expected_name"),
    [
        ("Family^Given^Middle^Dr", "Family, Given Middle"),
        ("Family^^^^", "Family"),
        ("Sei^Mei=姓^名", "Sei, Mei (姓 名)"),
        ("=姓^名", "姓 名"),
    ],
)
def test_dicom_details_fill_only_empty_fields(tmp_path, stored_name, expected_name):
    path = write_dicom(
        tmp_path / "film.dcm",
        np.zeros((4, 4), np.uint8),
        SpecificCharacterSet="ISO_IR 192",
        PatientName=stored_name,
        PatientID="17",
        PatientBirthDate="20150304",
        StudyDate="20240506",
    )
    details = create_dicom_letterhead([read_dicom_fields(path)])
    assert Letterhead(patient_id="typed").fill_empty_fields(details) == Letterhead(
        patient_name=expected_name,
        patient_id="typed",
        birth_date=date(2015, 3, 4),
        image_dates=[date(2024, 5, 6)],
    )


def test_dicom_details_of_another_patient_are_refused():
    header = {"PatientID": "17", "PatientName": "First^Patient"}
    with pytest.raises(InputError, match="different patients"):
        create_dicom_letterhead([header], [compute_patient_digest("18", "Other^Person", "")])
