"""The result of the growth job, and its export as JSON, columns and training labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from growth_assessment.features.growth.intervals import Interval
from growth_assessment.features.growth.norms import GrowthNorm
from growth_assessment.features.growth.peak import Peak
from growth_assessment.features.growth.series import DatedFilm, InclusionRule, Series


@dataclass(frozen=True)
class FilmGrowth:
    """The length, growth rate and pubertal phase at one film of a series."""

    film: DatedFilm
    co_pog_mm: float | None = None  # life size if the enlargement is known; None if left out
    sd_mm: float | None = None
    deviation_sd: float | None = None
    interval: Interval | None = None  # the interval that ends at this film
    fastest_probability: float | None = None
    phase: str | None = None

    @property
    def rate_mm_per_year(self) -> float | None:
        """The growth rate over the interval that ends at this film."""
        return self.interval.rate_mm_per_year if self.interval else None

    def to_row(self) -> dict[str, float | None]:
        """Return the film's numeric values by column name."""
        interval = self.interval
        return {
            "age_years": self.film.age_years,
            "co_pog_mm": self.co_pog_mm,
            "sd_mm": self.sd_mm,
            "enlargement": self.film.enlargement,
            "deviation_sd": self.deviation_sd,
            "interval_start_years": interval.start.age_years if interval else None,
            "interval_middle_years": interval.midpoint_years if interval else None,
            "rate_mm_per_year": self.rate_mm_per_year,
            "rate_sd_mm_per_year": interval.rate_sd_mm_per_year if interval else None,
            "chance_fastest": self.fastest_probability,
        }


@dataclass(frozen=True)
class Growth:
    """The assessment of one series: growth at each film, the peak and the norm."""

    series: Series
    films: Sequence[FilmGrowth]  # sorted by age
    is_life_size: bool
    peak: Peak | None
    norm: GrowthNorm | None  # its lengths apply only if `is_life_size`
    inclusion_rules: Sequence[InclusionRule]
    warnings: Sequence[str]

    @property
    def peak_age_years(self) -> float | None:
        """The age at the midpoint of the fastest interval."""
        return self.peak.age_years if self.peak else None

    def format_summary(self) -> str:
        """Describe the peak's age range, rate and certainty."""
        if self.peak is None:
            return "No growth peak can be given for this series."
        interval = self.peak.interval
        age_label = "assumed age" if self.series.ages_assumed else "age"
        interval_text = (
            f"{age_label} {interval.format_age_range()}, at {interval.rate_mm_per_year:.1f} "
            "mm a year"
        )
        if self.peak.is_certain:
            return f"Growth peaked from {interval_text}."
        return f"The peak is not certain. The fastest measured growth is from {interval_text}."

    def to_json(self) -> dict[str, Any]:
        """Serialize the assessment for `result.json`."""
        peak = self.peak
        alternative_ranges = None
        if peak:
            alternative_ranges = [_get_age_range(interval) for interval in peak.alternatives]
        return {
            "person": self.series.person,
            "sex": self.series.sex,
            "ages_assumed": self.series.ages_assumed,
            "life_size": self.is_life_size,
            "summary": self.format_summary(),
            "peak_age_years": _round_optional(self.peak_age_years),
            "peak_interval_years": _get_age_range(peak.interval) if peak else None,
            "peak_rate_mm_per_year": _round_optional(peak.interval.rate_mm_per_year)
            if peak
            else None,
            "peak_rivals_years": alternative_ranges,
            "phases_certain": peak.is_certain if peak else None,
            "films": [
                {name: _round_optional(value) for name, value in film.to_row().items()}
                | {"phase": film.phase}
                for film in self.films
            ],
            "inclusion": [rule.to_json() for rule in self.inclusion_rules],
            "warnings": list(self.warnings),
        }

    def build_case_rows(self) -> list[dict[str, object]]:
        """Build `cases.csv` rows for training, one per film with an image and a phase."""
        series = self.series
        return [
            {
                "case": film_growth.film.case or f"{series.person}-{number}",
                "image": film_growth.film.image.absolute().as_posix(),
                "person": series.person,
                "age": None if series.ages_assumed else film_growth.film.age_years,
                "sex": series.sex,
                "phase": film_growth.phase,
                "phase_certain": self.peak.is_certain,
            }
            for number, film_growth in enumerate(self.films, 1)
            if self.peak and film_growth.film.image and film_growth.phase
        ]


def _get_age_range(interval: Interval) -> list[float | None]:
    return [_round_optional(interval.start.age_years), _round_optional(interval.end.age_years)]


def _round_optional(value: float | None) -> float | None:
    return None if value is None else round(value, 3)
