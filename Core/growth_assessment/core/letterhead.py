"""The clinic's and the patient's details that a patient report prints on request."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from datetime import date

from growth_assessment.core.errors import InputError

# By field name: the label in error messages, and the maximum counts of characters and of lines.
_TEXT_LIMITS = {
    "clinic": ("clinic's name", 400, 5),
    "patient_name": ("patient's name", 200, 1),
    "patient_id": ("patient's ID", 64, 1),
    "comments": ("comments", 20_000, 1000),
    "signer": ("signer's name", 200, 1),
}
_ISO_DATE = re.compile(r"(\d{4})[-./]?(\d\d)[-./]?(\d\d)")
_PNG_SIGNATURE = b"\x89PNG"
_MIN_YEAR = 1900


@dataclass(frozen=True, repr=False)
class Letterhead:
    """The details that the user asked a report to print. An empty field is omitted.

    They may be written only to the PDF: never to a log, table, scene, manifest or error message.
    The class has no field-wise `repr` for that reason. All text is printed literally.

    Attributes:
        clinic: The clinic's name. Further lines, such as its address, are printed smaller.
        logo_png: The clinic's logo, from `read_logo`.
        patient_name: The patient's name.
        patient_id: The patient's ID at the clinic.
        birth_date: The patient's date of birth.
        image_dates: The dates on which the images were acquired.
        comments: The clinician's comments. Line breaks are kept.
        has_signature_line: Whether to print a line for a signature. `signer` implies it.
        signer: The name under the signature line.

    Raises:
        InputError: A text exceeds its limit, a value is invalid, or an image predates the birth.
    """

    clinic: str = ""
    logo_png: bytes = b""
    patient_name: str = ""
    patient_id: str = ""
    birth_date: date | None = None
    image_dates: Sequence[date] = ()
    comments: str = ""
    has_signature_line: bool = False
    signer: str = ""

    def __post_init__(self) -> None:
        for name, (label, max_length, max_line_count) in _TEXT_LIMITS.items():
            lines = _split_printable_lines(getattr(self, name))
            text = " ".join(filter(None, lines)) if max_line_count == 1 else "\n".join(lines)
            if len(text) > max_length:
                raise InputError(f"The {label} must have at most {max_length} characters.")
            if text.count("\n") >= max_line_count:
                raise InputError(f"The {label} must have at most {max_line_count} lines.")
            object.__setattr__(self, name, text)
        if self.logo_png and not self.logo_png.startswith(_PNG_SIGNATURE):
            raise InputError("logo_png must be the value of read_logo.")
        dates = [*self.image_dates, *filter(None, [self.birth_date])]
        if any(type(value) is not date for value in dates):
            raise InputError("birth_date and image_dates must hold datetime.date values.")
        object.__setattr__(self, "image_dates", tuple(sorted(set(self.image_dates))))
        object.__setattr__(self, "has_signature_line", self.has_signature_line or bool(self.signer))
        if self.birth_date and self.image_dates and self.image_dates[0] < self.birth_date:
            raise InputError("An image date is earlier than the birth date.")

    @property
    def has_patient_details(self) -> bool:
        """Whether any field describes one patient, as opposed to the clinic or the signer."""
        identifiers = self.patient_name, self.patient_id, self.birth_date
        return any((*identifiers, self.image_dates, self.comments))

    def fill_empty_fields(self, defaults: "Letterhead") -> "Letterhead":
        """Return a copy in which each empty field has its value in `defaults`."""
        empty_names = [field.name for field in fields(self) if not getattr(self, field.name)]
        return replace(self, **{name: getattr(defaults, name) for name in empty_names})


def parse_date(text: str, label: str) -> date:
    """Parse a year-first date. The error names `label`, and does not quote `text`."""
    if match := _ISO_DATE.fullmatch(text.strip()):
        with suppress(ValueError):
            parsed_date = date(*map(int, match.groups()))
            if parsed_date.year >= _MIN_YEAR and parsed_date <= date.today():
                return parsed_date
    raise InputError(f"The {label} must be a date from {_MIN_YEAR} to today, as YYYY-MM-DD.")


def _split_printable_lines(text: str) -> list[str]:
    """Return the lines of `text` without control characters, lone surrogates or extra spaces."""
    lines = []
    for line in unicodedata.normalize("NFC", text).strip().splitlines():
        characters = (
            " " if unicodedata.category(character) in ("Cc", "Cs") else character
            for character in line
        )
        lines.append(" ".join("".join(characters).split()))
    return lines
