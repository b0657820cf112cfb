"""The input of the growth job, one person's dated films, and the study's inclusion rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from growth_assessment.core.errors import InputError
from growth_assessment.core.point_names import VERTEBRA_POINTS
from growth_assessment.core.tracing import Tracing
from growth_assessment.features.landmarks.measuring import SD_TO_95
from growth_assessment.features.landmarks.repeat_error import (
    apply_repeat_error,
    list_repeatable_names,
)
from growth_assessment.features.landmarks.result import TracedFilm

# From third differences of the AAOF series; `Tools/aaof_series.py` prints the estimate.
TRACING_SD_MM = 1.5


@dataclass(frozen=True)
class DatedFilm:
    """One film of a series, with the patient's age and the Co-Pog length.

    `co_pog_mm` and its error `sd_mm` are measured on the film, at `enlargement` times life size.
    """

    age_years: float
    co_pog_mm: float | None  # None if the image is unmeasured or uncalibrated
    sd_mm: float = TRACING_SD_MM
    enlargement: float | None = None
    image: Path | None = None
    mm_per_pixel: float | None = None
    case: str | None = None
    shows_c2_to_c4: bool | None = None
    needs_review: bool = False  # Co or Pog is flagged
    model: str | None = None  # set if it placed both Co and Pog
    repeat_sd_mm: float | None = None  # the error against another film that `model` traced
    is_derived: bool = False  # from a scan

    def measure_from_tracing(self, traced: TracedFilm, vertebrae: Tracing) -> "DatedFilm":
        """Return a copy with the Co-Pog length of `traced` and its propagated error."""
        length = traced.measurements["Co-Pog"]
        if length.value is None or length.uncertainty is None:
            if traced.scale_problem:
                raise InputError(
                    f"{traced.scale_problem} A series cannot mix in an uncalibrated film."
                )
            raise InputError(
                f"Co-Pog has no value ({length.missing_reason}). Co and Pog must both be placed."
            )
        shows_c2_to_c4 = None
        if vertebrae.model:
            shows_c2_to_c4 = set(VERTEBRA_POINTS) <= set(vertebrae.points)
        model = repeat_sd_mm = None
        if {"Co", "Pog"} <= list_repeatable_names(traced.tracing):
            repeat = apply_repeat_error(traced, ("Co", "Pog")).measurements["Co-Pog"]
            model, repeat_sd_mm = traced.tracing.model, (repeat.uncertainty or 0) / SD_TO_95
        return replace(
            self,
            model=model,
            is_derived=traced.is_derived,
            repeat_sd_mm=repeat_sd_mm,
            co_pog_mm=length.value,
            sd_mm=length.uncertainty / SD_TO_95,
            enlargement=traced.calibration.enlargement,
            needs_review=length.needs_review,
            shows_c2_to_c4=shows_c2_to_c4,
        )

    def to_json(self) -> dict[str, Any]:
        """Serialize the film, with an absolute image path.

        The keys of an automatic tracing are omitted when unset, because the digest that
        identifies a table's rows in an output directory is computed from this form.
        """
        stored: dict[str, Any] = {
            "age_years": self.age_years,
            "co_pog_mm": self.co_pog_mm,
            "sd_mm": self.sd_mm,
            "enlargement": self.enlargement,
            "image": str(self.image.absolute()) if self.image else None,
            "mm_per_pixel": self.mm_per_pixel,
            "case": self.case,
            "shows_c2_to_c4": self.shows_c2_to_c4,
            "awaits_review": self.needs_review,
        }
        if self.model is not None:
            stored["model"] = self.model
        if self.repeat_sd_mm is not None:
            stored["repeat_sd_mm"] = self.repeat_sd_mm
        if self.is_derived:
            stored["derived"] = True
        return stored

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "DatedFilm":
        """Deserialize the output of `to_json`."""
        return cls(
            age_years=stored["age_years"],
            co_pog_mm=stored["co_pog_mm"],
            sd_mm=stored.get("sd_mm", TRACING_SD_MM),
            enlargement=stored.get("enlargement"),
            image=Path(stored["image"]) if stored["image"] else None,
            mm_per_pixel=stored.get("mm_per_pixel"),
            case=stored.get("case"),
            shows_c2_to_c4=stored.get("shows_c2_to_c4"),
            needs_review=stored.get("awaits_review", False),
            model=stored.get("model"),
            repeat_sd_mm=stored.get("repeat_sd_mm"),
            is_derived=stored.get("derived", False),
        )


@dataclass(frozen=True)
class Series:
    """The films of one person, with the details that apply to all of them."""

    person: str
    films: Sequence[DatedFilm]
    sex: str | None = None  # "female" or "male"
    angle_class: int | None = None
    ages_assumed: bool = False
    warnings: Sequence[str] = ()

    def to_json(self) -> dict[str, Any]:
        """Serialize the series, as stored in the scene attribute `Series`."""
        return {
            "person": self.person,
            "films": [film.to_json() for film in self.films],
            "sex": self.sex,
            "angle_class": self.angle_class,
            "ages_assumed": self.ages_assumed,
            "warnings": list(self.warnings),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Series":
        """Deserialize the output of `to_json`."""
        return cls(
            person=stored["person"],
            films=[DatedFilm.from_json(film) for film in stored["films"]],
            sex=stored.get("sex"),
            angle_class=stored.get("angle_class"),
            ages_assumed=stored.get("ages_assumed", False),
            warnings=stored.get("warnings", ()),
        )


STUDY_INTERVAL_MONTHS = (9, 18)

type Status = Literal["met", "not met", "unknown"]


@dataclass(frozen=True)
class InclusionRule:
    """One inclusion criterion of the study, and whether a series meets it."""

    name: str
    text: str
    status: Status

    def to_json(self) -> dict[str, str]:
        """Serialize the rule for `result.json`."""
        return {"name": self.name, "text": self.text, "status": self.status}


def evaluate_inclusion_rules(series: Series, films: Sequence[DatedFilm]) -> list[InclusionRule]:
    """Evaluate the study's inclusion rules.

    Args:
        series: The person's series.
        films: The films of `series` that have a usable length, sorted by age.
    """
    ages = [film.age_years for film in films]
    min_months, max_months = STUDY_INTERVAL_MONTHS
    gaps_months = [round(12 * (later - earlier)) for earlier, later in pairwise(ages)]

    has_six_films: bool | None = None
    if not series.ages_assumed:
        has_six_films = sum(8 <= round(age, 2) < 16 for age in ages) >= 6
    elif len(films) < 6:
        has_six_films = False

    is_regular = None
    if gaps_months and not series.ages_assumed:
        is_regular = all(min_months <= gap <= max_months for gap in gaps_months)

    visibilities = {film.shows_c2_to_c4 for film in films}
    shows_vertebrae: bool | None = True
    if False in visibilities:
        shows_vertebrae = False
    elif None in visibilities:
        shows_vertebrae = None

    is_not_class_3 = None if series.angle_class is None else series.angle_class != 3
    return [
        _create_rule("six_films", "At least six films at ages 8 to 15", has_six_films),
        _create_rule("intervals", f"Films {min_months} to {max_months} months apart", is_regular),
        _create_rule("vertebrae", "C2, C3 and C4 visible on every film", shows_vertebrae),
        _create_rule("not_class_3", "Not Class III", is_not_class_3),
        _create_rule("no_syndrome", "No syndrome or craniofacial deformity", None),
    ]


def _create_rule(name: str, text: str, is_met: bool | None) -> InclusionRule:
    if is_met is None:
        return InclusionRule(name, text, "unknown")
    return InclusionRule(name, text, "met" if is_met else "not met")
