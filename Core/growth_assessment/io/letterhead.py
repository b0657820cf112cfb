"""Reading a letterhead's logo from an image file, and its patient details from DICOM."""

import io
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

from PIL import Image, ImageOps

from growth_assessment.core.errors import InputError
from growth_assessment.core.letterhead import Letterhead, parse_date
from growth_assessment.io.patient_digest import (
    DICOM_KEYWORDS,
    PatientDigest,
    compute_patient_digest,
    has_different_patients,
    read_header_fields,
)

type DicomFields = Mapping[str, str]  # values by DICOM keyword

LOGO_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP")
_MAX_LOGO_SIZE_PIXELS = (800, 240)
_MAX_LOGO_PIXEL_COUNT = 50_000_000
DATE_KEYWORDS = ("StudyDate", "SeriesDate", "AcquisitionDate", "ContentDate")


def read_logo(path: Path) -> bytes:
    """Return the image at `path` as a PNG of print size, composited on white.

    Raises:
        InputError: The file is missing, is not in one of `LOGO_FORMATS`, or is damaged.
    """
    if not path.is_file():
        raise InputError(f"The logo '{path}' is not an existing file.")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, "r", LOGO_FORMATS) as image:
            if image.width * image.height > _MAX_LOGO_PIXEL_COUNT:
                raise Image.DecompressionBombError
            logo = ImageOps.exif_transpose(image)
            if logo.mode.startswith("I;16"):
                logo = logo.convert("I").point(lambda intensity: intensity * (1 / 257))
            logo = logo.convert("RGBA")
    except Image.DecompressionBombError:
        raise InputError(
            f"The logo '{path.name}' has more than {_MAX_LOGO_PIXEL_COUNT:,} pixels."
        ) from None
    except (OSError, ValueError, SyntaxError):
        raise InputError(
            f"The logo '{path.name}' is not a readable image. "
            f"Expected one of: {', '.join(LOGO_FORMATS)}."
        ) from None
    logo.thumbnail(_MAX_LOGO_SIZE_PIXELS)
    flattened = Image.new("RGB", logo.size, "white")
    flattened.paste(logo, mask=logo)
    content = io.BytesIO()
    flattened.save(content, "PNG")
    return content.getvalue()


def read_dicom_fields(path: Path, series: str | None = None, is_film: bool = False) -> DicomFields:
    """Return the patient fields and dates of a DICOM file, directory or zip; {} for other files."""
    return read_header_fields(path, (*DICOM_KEYWORDS, *DATE_KEYWORDS), series, is_film)


def read_required_dicom_fields(path: Path) -> DicomFields:
    """Return the value of `read_dicom_fields`, or raise InputError if `path` is not DICOM."""
    if not path.exists() or not (fields := read_dicom_fields(path)):
        raise InputError(f"'{path}' is not a DICOM file, directory or zip archive.")
    return fields


def create_dicom_letterhead(
    headers: Iterable[DicomFields], expected_digests: Sequence[PatientDigest] = ()
) -> Letterhead:
    """Return the patient's name, ID and birth date, and the image dates, in `headers`.

    Args:
        headers: The values of `read_dicom_fields`, one for each image.
        expected_digests: The patient digests of the images that the report describes.

    Raises:
        InputError: The headers and `expected_digests` are not all of one patient.
    """
    letterhead = Letterhead()
    digests = list(expected_digests)
    image_dates: list[date] = []
    for header in headers:
        patient_id, name, birth_text = (header.get(keyword, "") for keyword in DICOM_KEYWORDS)
        digests.append(compute_patient_digest(patient_id, name, birth_text))
        details = Letterhead(
            patient_name=_format_person_name(name),
            patient_id=patient_id,
            birth_date=parse_dicom_date(birth_text),
        )
        letterhead = letterhead.fill_empty_fields(details)
        dates = [parse_dicom_date(header.get(keyword, "")) for keyword in DATE_KEYWORDS]
        image_dates += list(filter(None, dates))[:1]
    if has_different_patients(digests):
        raise InputError(
            "The DICOM details and the images belong to different patients, so no report was made."
        )
    # An anonymizer may have replaced either date.
    birth_date = letterhead.birth_date or date.min
    valid_dates = [image_date for image_date in image_dates if image_date >= birth_date]
    return letterhead.fill_empty_fields(Letterhead(image_dates=valid_dates))


def parse_dicom_date(text: str) -> date | None:
    """Return the date of a DA value, or None if it is empty or invalid."""
    with suppress(InputError):
        return parse_date(text, "DICOM date")
    return None


def _format_person_name(value: str) -> str:
    """Format a PN value as "Family, Given Middle", followed by its ideographic form if any."""
    alphabetic, ideographic, phonetic, *_ = [*value.split("="), "", ""]
    family_name, *other_names = [part.strip() for part in alphabetic.split("^")]
    name = ", ".join(filter(None, [family_name, " ".join(filter(None, other_names[:2]))]))
    native_name = " ".join((ideographic or phonetic).replace("^", " ").split())
    return f"{name} ({native_name})" if name and native_name else name or native_name
