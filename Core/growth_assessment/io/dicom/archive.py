"""Zipped DICOM exports. Extracted files exist only inside the `with` block that reads them."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import BinaryIO, cast

import pydicom

from growth_assessment.core.errors import InputError
from growth_assessment.io.dicom.header import is_scan_image, read_header
from growth_assessment.io.dicom.inventory import FileSummary, find_film_indices, summarize_file
from growth_assessment.io.file_formats import DICOM_SUFFIXES, has_dicom_signature
from growth_assessment.io.scan_checks import MAX_BYTES
from growth_assessment.io.scratch import ScratchDirectory

MAX_MEMBER_COUNT = 50_000
_SIGNATURE_BYTES = 132


@contextmanager
def open_dicom_members(path: Path) -> Iterator[Iterator[BinaryIO]]:
    """Yield an iterator over the archive's DICOM files, each open until the next is requested.

    Raises:
        InputError: The archive is damaged, encrypted or over a limit.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            _check_archive(archive)
            yield _iterate_dicom_members(archive)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError):
        # The original message quotes the member's path, which often holds the patient's name.
        raise InputError(
            "The zip archive is damaged, or uses an unsupported compression method. "
            "Extract it and give the extracted directory, or copy it again."
        ) from None


def _check_archive(archive: zipfile.ZipFile) -> None:
    """Check the declared sizes, which zipfile never exceeds when it decompresses."""
    members = archive.infolist()
    if len(members) > MAX_MEMBER_COUNT or sum(member.file_size for member in members) > MAX_BYTES:
        raise InputError(
            f"The zip archive is over the limit of {MAX_BYTES // 10**9} GB uncompressed or "
            f"{MAX_MEMBER_COUNT} files. Extract it and give the extracted directory."
        )
    if any(member.flag_bits & 1 for member in members):
        raise InputError(
            "The zip archive is password-protected. Extract it and give the extracted directory."
        )


def _iterate_dicom_members(archive: zipfile.ZipFile) -> Iterator[BinaryIO]:
    for member in archive.infolist():
        name = PurePosixPath(member.filename.replace("\\", "/").lower())
        if member.is_dir() or name.name.startswith(".") or name.name == "dicomdir":
            continue
        with archive.open(member) as file:
            if name.suffix in DICOM_SUFFIXES or has_dicom_signature(file.read(_SIGNATURE_BYTES)):
                file.seek(0)
                yield cast(BinaryIO, file)


def summarize_archive(path: Path) -> list[FileSummary]:
    """Summarize each DICOM file in the archive, without extracting it."""
    with open_dicom_members(path) as members:
        return [summarize_file(member) for member in members]


def read_archive_header(path: Path, is_film: bool) -> pydicom.Dataset | None:
    """Return the header of the archive's film, or else of its scan, or else of its first image."""
    film_indices = find_film_indices(summarize_archive(path)) if is_film else []
    first_header = None
    with open_dicom_members(path) as members:
        if film_indices:
            return read_header(next(islice(members, film_indices[0], None)))
        for header in map(read_header, members):
            if "Rows" in header:
                if is_scan_image(header):
                    return header
                first_header = first_header or header
    return first_header


@contextmanager
def extract_dicom(path: Path) -> Iterator[Path]:
    """Yield a temporary directory with the archive's DICOM files, under numbered names."""
    with closing(ScratchDirectory()) as scratch:
        with open_dicom_members(path) as members:
            for index, member in enumerate(members):
                _copy_member(member, scratch.path / f"{index:05}.dcm")
        if not any(scratch.path.glob("*.dcm")):
            raise _create_no_dicom_error()
        yield scratch.path


@contextmanager
def extract_film(path: Path) -> Iterator[Path]:
    """Yield a temporary copy of the archive's only 2D DICOM image."""
    summaries = summarize_archive(path)
    if not summaries:
        raise _create_no_dicom_error()
    film_indices = find_film_indices(summaries)
    if not film_indices:
        raise InputError("The zip archive holds no 2D DICOM image, such as a lateral cephalogram.")
    if len(film_indices) > 1:
        raise InputError(
            f"The zip archive holds {len(film_indices)} 2D images. Extract it and give the "
            "lateral cephalogram, or the extracted directory to process them all."
        )
    with closing(ScratchDirectory()) as scratch:
        film_path = scratch.path / "film.dcm"
        with open_dicom_members(path) as members:
            _copy_member(next(islice(members, film_indices[0], None)), film_path)
        yield film_path


def _copy_member(member: BinaryIO, destination: Path) -> None:
    with destination.open("wb") as file:
        shutil.copyfileobj(member, file)


def _create_no_dicom_error() -> InputError:
    return InputError("The zip archive holds no DICOM file. Extract it and give its images.")
