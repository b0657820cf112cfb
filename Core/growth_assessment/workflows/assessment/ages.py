"""The age at each of a patient's images, from DICOM headers and a typed age."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from growth_assessment.core.job_spec import InputKind
from growth_assessment.io.letterhead import DATE_KEYWORDS, parse_dicom_date

AGE_KEYWORDS = ("PatientBirthDate", "PatientAge", *DATE_KEYWORDS)
_DAYS_PER_YEAR = 365.25
_YEARS_BY_UNIT = {"Y": 1, "M": 1 / 12, "W": 7 / _DAYS_PER_YEAR, "D": 1 / _DAYS_PER_YEAR}
_AGE_RANGE_YEARS = (1, 100)  # anonymizers write a birth date of 1900, or the study's date
_MAX_AGE_DIFFERENCE_YEARS = 1.05  # PatientAge is truncated to whole years
_MAX_VISIT_YEARS = 0.25
_UNDATED_WARNING = (
    "The typed age is not used for this image, which has no date and may be of another visit. "
    "Give each image's age in a cases.csv, or in the panel."
)


@dataclass(frozen=True)
class ImageDates:
    """What one image's header says about the patient's age. The dates are in decimal years.

    Attributes:
        stated_age_years: The value of PatientAge.
        is_whole_years: Whether PatientAge is truncated to whole years.
    """

    kind: InputKind
    acquired: float | None = None
    born: float | None = field(default=None, repr=False)
    stated_age_years: float | None = None
    is_whole_years: bool = False

    @classmethod
    def from_header(
        cls, kind: InputKind, fields: Mapping[str, str], typed_birth_date: date | None = None
    ) -> "ImageDates":
        """Parse the `AGE_KEYWORDS` in `fields`. An invalid or impossible value is ignored."""
        dates = [_parse_decimal_year(fields.get(keyword, "")) for keyword in DATE_KEYWORDS]
        stated_age_years = None
        match = re.fullmatch(r"(\d{1,3}) *([YMWD]?)", fields.get("PatientAge", "").strip().upper())
        unit = (match and match[2]) or "Y"
        if match:
            stated_age_years = _validate_age(int(match[1]) * _YEARS_BY_UNIT[unit])
        acquired = next(filter(None, dates), None)
        if typed_birth_date and acquired:  # PatientAge derives from the birth date that it corrects
            return cls(kind, acquired, _convert_to_years(typed_birth_date))
        born = _parse_decimal_year(fields.get("PatientBirthDate", ""))
        return cls(kind, acquired, born, stated_age_years, unit == "Y")


@dataclass(frozen=True)
class ImageAge:
    """The age at one image.

    Attributes:
        is_exact: Whether its difference from another exact age is a measured interval.
        warning: Why the age is missing or needs review.
    """

    years: float | None = None
    is_exact: bool = False
    warning: str = ""


def compute_visit_age(birth_date: date | None, image_dates: Sequence[date]) -> float | None:
    """Return the age at the latest of `image_dates`, or None unless they are of one visit."""
    times = list(map(_convert_to_years, image_dates))
    if not (birth_date and times) or max(times) - min(times) > _MAX_VISIT_YEARS:
        return None
    return _validate_age(max(times) - _convert_to_years(birth_date))


def resolve_ages(images: Sequence[ImageDates], typed_age_years: float | None) -> list[ImageAge]:
    """Return the age at each of one patient's `images`. The typed age is that at the latest."""
    if typed_age_years is not None:
        return _apply_typed_age(images, typed_age_years)
    births = [image.born for image in images if image.born]
    estimated_birth = _estimate_birth(images)
    return [_resolve_header_age(image, births, estimated_birth) for image in images]


def _resolve_header_age(
    image: ImageDates, births: Sequence[float], estimated_birth: float | None
) -> ImageAge:
    stated_years = image.stated_age_years
    if image.acquired:
        ages = (_validate_age(image.acquired - born) for born in [image.born, *births] if born)
        if years := next(filter(None, ages), None):
            warning = ""
            if stated_years and abs(years - stated_years) > _MAX_AGE_DIFFERENCE_YEARS:
                warning = (
                    f"The DICOM dates give an age of {years:.1f} years, which is used, but "
                    f"PatientAge is {stated_years:.0f}. Check the age."
                )
            return ImageAge(years, True, warning)
        if estimated_birth and (years := _validate_age(image.acquired - estimated_birth)):
            return ImageAge(years, True)
    return ImageAge(stated_years, not image.is_whole_years and stated_years is not None)


def _estimate_birth(images: Sequence[ImageDates]) -> float | None:
    """Return the latest birth that every PatientAge allows, or None if they contradict the dates.

    Ages in whole years would misstate the intervals between films, which the dates give exactly.
    """
    births = [
        image.acquired - image.stated_age_years
        for image in images
        if image.acquired and image.stated_age_years
    ]
    if births and max(births) - min(births) <= _MAX_AGE_DIFFERENCE_YEARS:
        return min(births)
    return None


def _apply_typed_age(images: Sequence[ImageDates], age_years: float) -> list[ImageAge]:
    """Date earlier images back from the latest. Undated ones get the age only at a single visit."""
    dates = [image.acquired for image in images if image.acquired]
    header_ages = resolve_ages(images, None)
    header_years = [age.years for age in header_ages if age.years]
    is_one_visit = all(
        max(times) - min(times) <= _MAX_VISIT_YEARS for times in (dates, header_years) if times
    )
    kind_counts = Counter(image.kind for image in images)
    ages = []
    for image, header_age in zip(images, header_ages, strict=True):
        if image.acquired:
            ages.append(_subtract_years(age_years, max(dates) - image.acquired, is_exact=True))
        elif header_age.years:
            years_earlier = max(header_years) - header_age.years
            ages.append(_subtract_years(age_years, years_earlier, header_age.is_exact))
        elif is_one_visit and kind_counts[image.kind] == 1:
            ages.append(ImageAge(age_years))
        else:
            ages.append(ImageAge(warning=_UNDATED_WARNING))
    return ages


def _subtract_years(age_years: float, years_earlier: float, is_exact: bool) -> ImageAge:
    if years := _validate_age(age_years - years_earlier):
        return ImageAge(years, is_exact)
    return ImageAge(
        warning=f"This image is {years_earlier:.1f} years older than the latest, which "
        f"contradicts the typed age of {age_years:g} years. It has no age."
    )


def _validate_age(years: float) -> float | None:
    minimum, maximum = _AGE_RANGE_YEARS
    return round(years, 3) if minimum <= years <= maximum else None


def _parse_decimal_year(text: str) -> float | None:
    day = parse_dicom_date(text)
    if day and day != date(1900, 1, 1):
        return _convert_to_years(day)
    return None


def _convert_to_years(day: date) -> float:
    return day.toordinal() / _DAYS_PER_YEAR
