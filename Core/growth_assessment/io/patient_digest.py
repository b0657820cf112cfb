"""Truncated digests that distinguish DICOM patients without identifying them.

Scenes made on different computers must be comparable, so the salt is public and enumeration is
possible. Truncation is the protection: each digest has 12 bits or fewer, so about 240 six-digit
IDs share it. scrypt only slows enumeration. A birth date is never hashed alone.
"""

import hashlib
import itertools
import re
import unicodedata
import warnings
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from growth_assessment.core.errors import InputError
from growth_assessment.io.file_formats import is_dicom, is_zip
from growth_assessment.io.film import is_dicomdir

type PatientDigest = Mapping[str, str]  # by the fields hashed; empty fields give no key

_SALT = b"GrowthAssessment patient digest 1"
_HEX_DIGITS = {"id": 3, "name": 3, "id+birth": 2, "name+birth": 3}
_PLACEHOLDER = re.compile(r"0*|anon|anonym(ous|i[sz]ed)?|unknown|none|na|noid|noname")
DICOM_KEYWORDS = ("PatientID", "PatientName", "PatientBirthDate")


@lru_cache(maxsize=256)
def compute_patient_digest(patient_id: str, name: str, birth_date: str) -> PatientDigest:
    """Hash each value of `normalize_patient_fields`."""
    digest = {}
    for key, value in normalize_patient_fields(patient_id, name, birth_date).items():
        hashed = hashlib.scrypt(f"{key}\n{value}".encode(), salt=_SALT, n=2**12, r=8, p=1)
        digest[key] = hashed.hex()[: _HEX_DIGITS[key]]
    return digest


def normalize_patient_fields(patient_id: str, name: str, birth_date: str) -> dict[str, str]:
    """Return the fields without case, accents, punctuation, word order and leading zeros.

    `has_different_patients` compares them exactly. They identify the patient: never store them.
    """
    fields = {
        "id": "".join(_split_words(patient_id)).lstrip("0"),
        "name": "".join(sorted(_split_words(name.partition("=")[0] or name))),
        "birth": "".join(_split_words(birth_date)),
    }
    values_by_key = {key: [fields[field] for field in key.split("+")] for key in _HEX_DIGITS}
    return {
        key: "\n".join(values)
        for key, values in values_by_key.items()
        if not any(map(_PLACEHOLDER.fullmatch, values))
    }


def _split_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", remove_case_and_accents(text))


def remove_case_and_accents(text: str) -> str:
    """Return `text` case-folded, in NFKD and without its combining marks."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(character for character in letters if not unicodedata.combining(character))


def has_different_patients(digests: Sequence[PatientDigest]) -> bool:
    """Return whether any two of `digests` belong to different patients."""
    return any(_is_conflict(first, second) for first, second in itertools.combinations(digests, 2))


def _is_conflict(first: PatientDigest, second: PatientDigest) -> bool:
    matches = {key: first[key] == second[key] for key in first.keys() & second.keys()}
    if "id" not in matches:
        return not all(matches.values())
    if matches["id"]:  # two clinics may issue one ID, and a name may be respelled
        return not matches.get("id+birth", matches.get("name", True))
    # Two devices may give one patient two IDs.
    return not (matches.get("name+birth") and matches["name"])


def check_series_patient(digests: Sequence[PatientDigest]) -> None:
    """Raise InputError if the films of one series belong to different patients."""
    if has_different_patients(digests):
        raise InputError("The films of this series belong to different patients in DICOM.")


def read_patient_digests(path: Path, series: str | None = None) -> list[PatientDigest]:
    """Return the digest of the DICOM image at `path`, or no digest if it names no patient."""
    try:
        fields = read_header_fields(path, DICOM_KEYWORDS, series).values()
    except (InputError, OSError):  # the image reader reports these
        return []
    return [digest] if fields and (digest := compute_patient_digest(*fields)) else []


def read_header_fields(
    path: Path, keywords: Sequence[str], series: str | None = None, is_film: bool = False
) -> dict[str, str]:
    """Return the text of `keywords` in one header of the image at `path`; {} if it is not DICOM.

    `is_film` selects the film of a zip archive that also holds a scan, perhaps of another date.
    """
    if is_dicomdir(path):
        path = path.parent
    if not (path.is_dir() or is_zip(path) or is_dicom(path)):
        return {}
    from growth_assessment.io.dicom.archive import extract_dicom, read_archive_header
    from growth_assessment.io.dicom.header import read_header

    if is_zip(path) and series:
        with extract_dicom(path) as directory:
            return read_header_fields(directory, keywords, series)
    if is_zip(path):
        if (header := read_archive_header(path, is_film)) is None:
            return {}
    else:
        header = read_header(_find_scan_file(path, series) if path.is_dir() else path)
    with warnings.catch_warnings(action="ignore"):  # pydicom's warnings quote the values
        return {keyword: str(header.get(keyword) or "") for keyword in keywords}


def _find_scan_file(directory: Path, series: str | None) -> Path:
    """Return one file of the scan. Without `series`, the directory holds only one scan."""
    from growth_assessment.io.dicom.series import (
        list_dicom_files,
        read_stack,
        read_stacks,
        select_series,
    )

    files = list_dicom_files(directory, include_subdirectories=True)
    if series:
        volumes = [stack for stack in read_stacks(files) if stack.is_volume]
        return select_series(volumes, series).slices[0].path
    image_file = None
    for file in files:
        if stack := read_stack(file):
            image_file = file
            if stack.is_tomogram:
                break
    if image_file is None:
        raise InputError("The directory holds no DICOM image.")
    return image_file
