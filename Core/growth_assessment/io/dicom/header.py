"""The DICOM header reader for films and scans, tolerant of common departures from the standard."""

import math
import warnings
from pathlib import Path
from typing import BinaryIO

import pydicom
from pydicom import uid
from pydicom.datadict import dictionary_VR, keyword_dict
from pydicom.multival import MultiValue

from growth_assessment.core.errors import InputError

_TOMOGRAPHIC_MODALITIES = ("CT", "MR")
_PROJECTION_SOP_CLASSES = (
    uid.SecondaryCaptureImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
    uid.ComputedRadiographyImageStorage,
)


def read_header(source: Path | BinaryIO) -> pydicom.Dataset:
    """Read every element before the pixel data, with or without a preamble and file meta group.

    An open `source` is left at the pixel data element. pydicom converts values on access, and
    its warnings quote them, so callers suppress warnings while they read personal details.

    Raises:
        InputError: The header cannot be parsed.
        OSError: The file cannot be read.
    """
    with warnings.catch_warnings(action="ignore"):
        try:
            return pydicom.dcmread(source, stop_before_pixels=True, force=True)
        except Exception as error:  # pydicom has no single exception type for a damaged file
            if isinstance(error, OSError) and error.errno:
                raise
            raise InputError("The DICOM file is damaged, or holds no image.") from None


def read_numbers(dataset: pydicom.Dataset, keyword: str) -> list[float]:
    """Return an element's finite numbers under any VR, or [] if it is absent or not numeric."""
    tag = keyword_dict[keyword]
    try:
        element = dataset.get_item(tag)
        if element is None:
            return []
        # Numeric strings are parsed from their bytes, since pydicom converts them slowly.
        is_numeric_string = (element.VR or dictionary_VR(tag)) in ("DS", "IS")
        value = (element if is_numeric_string else dataset[tag]).value
        if isinstance(value, bytes):
            value = value.decode("ascii")
        values = value if isinstance(value, list | MultiValue) else [value]
        text = "\\".join(map(str, values)).strip("\0 ")
        # Beside a decimal point a comma separates values. Otherwise it is the decimal mark.
        text = text.replace(",", "\\" if "." in text else ".")
        numbers = [float(part) for part in text.split("\\")]
    except (ValueError, TypeError, OverflowError, pydicom.errors.BytesLengthException):
        return []
    return numbers if all(map(math.isfinite, numbers)) else []


def read_integer(dataset: pydicom.Dataset, keyword: str, default: int = 0) -> int:
    """Return an element's first number as an integer, or `default` if it has none."""
    numbers = read_numbers(dataset, keyword)
    return int(numbers[0]) if numbers else default


def get_frame_count(header: pydicom.Dataset) -> int:
    """Return NumberOfFrames, or 1 if it is absent or 0."""
    return read_integer(header, "NumberOfFrames") or 1


def hash_patient(header: pydicom.Dataset) -> int:
    """Return a key that distinguishes patients within this process and holds no detail."""
    keywords = ("PatientID", "PatientName", "PatientBirthDate")
    return hash(tuple(str(header.get(keyword) or "") for keyword in keywords))


def is_scan_image(header: pydicom.Dataset) -> bool:
    """Return whether the file is part of a 3D scan. A capture may only inherit a CT's Modality."""
    if get_frame_count(header) > 1:
        return True
    is_capture = header.get("SOPClassUID") in _PROJECTION_SOP_CLASSES or (
        "DERIVED" in (header.get("ImageType") or ()) and "ImagePositionPatient" not in header
    )
    return header.get("Modality") in _TOMOGRAPHIC_MODALITIES and not is_capture


def check_transfer_syntax(header: pydicom.Dataset) -> None:
    """Raise InputError if the pixel data has an encoding that the standard does not define."""
    syntax = header.file_meta.get("TransferSyntaxUID")
    if syntax and not syntax.is_transfer_syntax:
        raise InputError(
            "The DICOM uses a vendor's private transfer syntax, which only that vendor's software "
            "can decode. Export it again from that software as uncompressed DICOM."
        )
