"""The patients that the DICOM files under a directory name. Nothing here may be stored."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pydicom

from growth_assessment.core.errors import InputError
from growth_assessment.io.dicom.archive import open_dicom_members
from growth_assessment.io.dicom.header import read_header
from growth_assessment.io.file_formats import is_dicom, is_zip
from growth_assessment.io.patient_digest import (
    DICOM_KEYWORDS,
    has_different_patients,
    normalize_patient_fields,
    remove_case_and_accents,
)

type PatientFields = tuple[str, ...]  # the values of DICOM_KEYWORDS

_MIN_DETAIL_LENGTH = 3


def read_patients(files: Iterable[Path]) -> set[PatientFields]:
    """Return the distinct patient fields of the DICOM files and zip archives among `files`."""
    patients = set()
    with warnings.catch_warnings(action="ignore"):  # pydicom's warnings quote the values
        for path in files:
            with suppress(InputError, OSError):  # the image readers report these
                for header in _read_headers(path):
                    patients.add(tuple(str(header.get(key) or "") for key in DICOM_KEYWORDS))
    return patients


def _read_headers(path: Path) -> Iterator[pydicom.Dataset]:
    if is_zip(path):
        with open_dicom_members(path) as members:
            yield from map(read_header, members)
    elif is_dicom(path):
        yield read_header(path)


def check_one_dicom_patient(patients: Iterable[PatientFields]) -> None:
    """Raise InputError if `patients` are not all one person."""
    if has_different_patients([normalize_patient_fields(*fields) for fields in patients]):
        raise InputError(
            "The directory holds DICOM files of different patients. Give each patient a "
            "directory of their own."
        )


def list_patient_details(patients: Iterable[PatientFields]) -> set[str]:
    """Return regular expressions for the IDs, words of the names and birth dates of `patients`.

    They match the result of `remove_case_and_accents`.
    """
    patterns = set()
    for patient_id, name, birth_date in patients:
        words = re.findall(r"[^\W_]+", remove_case_and_accents(name))
        for word in (remove_case_and_accents(patient_id.strip()), *words):
            if len(word) >= _MIN_DETAIL_LENGTH or not word.isascii():
                # An umlaut may be spelled with an added e.
                patterns.add(re.sub("([aou])e?", r"\1e?", re.escape(word)))
        if alternatives := "|".join(word for word in words if len(word) > 1):
            patterns.add(f"(?<![a-z])(?:{alternatives})+(?![a-z])")  # short words, as in LiNa
        if match := re.fullmatch(r"(\d\d)(\d\d)(\d\d)(\d\d)", birth_date):
            century, short_year, month, day = match.groups()
            year = f"(?:{century})?{short_year}"
            orders = (year, month, day), (day, month, year), (month, day, year)
            patterns.update(r"[-._ ]?".join(order) for order in orders)
    return patterns
