"""Assessment of one person's measured films: growth rates, peak and phases."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from growth_assessment.core.calibration import Calibration
from growth_assessment.core.errors import InputError
from growth_assessment.core.film_derivation import MIXED_FILMS_WARNING
from growth_assessment.features.growth.intervals import (
    MIN_INTERVAL_MONTHS,
    Interval,
    Length,
    build_intervals,
)
from growth_assessment.features.growth.norms import load_norm
from growth_assessment.features.growth.peak import (
    estimate_fastest_probabilities,
    find_peak,
    get_no_peak_reason,
)
from growth_assessment.features.growth.result import FilmGrowth, Growth
from growth_assessment.features.growth.series import DatedFilm, Series, evaluate_inclusion_rules

POSSIBLE_CO_POG_MM = (60, 170)  # an infant at life size, to a large adult on an enlarged film
_AGE_TOLERANCE_YEARS = 0.002  # under a day


def assess_growth(series: Series) -> Growth:
    """Compute the growth rates, the pubertal peak and each film's phase.

    Raises:
        InputError: The films are not comparable, or none has a possible Co-Pog length.
    """
    films = sorted(series.films, key=lambda film: film.age_years)
    _check_films_comparable(films)
    lengths = {film: length for film in films if (length := _get_valid_length(film))}
    if not lengths:
        raise InputError(
            f"No film has a possible Co-Pog, from {POSSIBLE_CO_POG_MM[0]} to "
            f"{POSSIBLE_CO_POG_MM[1]} mm. Check the unit and the pixel size."
        )
    is_life_size = films[0].enlargement is not None
    norm = None if series.ages_assumed else load_norm(series.sex)
    intervals = build_intervals(list(lengths.values()))
    no_peak_reason = get_no_peak_reason(intervals, series)
    peak = None if no_peak_reason else find_peak(intervals, series)
    interval_by_end = {interval.end: interval for interval in intervals}
    probabilities = estimate_fastest_probabilities(intervals) if len(intervals) > 1 else []
    probability_by_end = dict(zip(interval_by_end, probabilities, strict=False))

    def assess_film(film: DatedFilm) -> FilmGrowth:
        if (length := lengths.get(film)) is None:
            return FilmGrowth(film)
        # A film that ends no interval takes the phase of the preceding film.
        interval_end_years = max(
            (end.age_years for end in interval_by_end if end.age_years <= film.age_years), default=0
        )
        return FilmGrowth(
            film,
            length.mm,
            length.sd_mm,
            norm.compute_deviation_sd(film.age_years, length.mm) if norm and is_life_size else None,
            interval_by_end.get(length),
            probability_by_end.get(length),
            peak.get_phase_at(interval_end_years) if peak else None,
        )

    warnings = [
        *([no_peak_reason] if no_peak_reason else []),
        *(peak.review_reasons if peak else []),
        *_generate_length_warnings(films, intervals),
        *series.warnings,
        *_generate_norm_warnings(series, is_life_size),
    ]
    inclusion = evaluate_inclusion_rules(series, list(lengths))
    return Growth(
        series, list(map(assess_film, films)), is_life_size, peak, norm, inclusion, warnings
    )


def _check_films_comparable(films: Sequence[DatedFilm]) -> None:
    for film in films:
        if not 0 < film.age_years < 120:
            raise InputError(f"A film's age of {film.age_years:g} years is not possible.")
        if film.co_pog_mm is None:
            raise InputError(
                f"{_format_film_name(film)} has no Co-Pog in millimetres, and growth "
                "cannot be measured on "
                "an uncalibrated film. Give its pixel size, or leave it out."
            )
        if not 0 < film.sd_mm < math.inf:
            raise InputError(f"{_format_film_name(film)} needs a tracing error (sd_mm) above 0.")
        Calibration(enlargement=film.enlargement)  # raises InputError if it is out of range
    for earlier, later in pairwise(films):
        if later.age_years - earlier.age_years < _AGE_TOLERANCE_YEARS:
            raise InputError(
                f"Two films have the same age, {later.age_years:.1f} years. "
                "Give exact ages, or leave one out."
            )
    films_without_enlargement = [film for film in films if film.enlargement is None]
    if 0 < len(films_without_enlargement) < len(films):
        raise InputError(
            f"{_format_film_name(films_without_enlargement[0])} has no enlargement while "
            "others have one, and the difference "
            "would look like growth. Give it for every film or for none."
        )


def _get_valid_length(film: DatedFilm) -> Length | None:
    """Return the film's length without enlargement, or None if it is out of range."""
    min_mm, max_mm = POSSIBLE_CO_POG_MM
    if film.co_pog_mm is None or not min_mm <= film.co_pog_mm <= max_mm:
        return None
    enlargement = film.enlargement or 1.0
    return Length(
        film.age_years,
        film.co_pog_mm / enlargement,
        film.sd_mm / enlargement,
        # The model's bias does not cancel between a derived and a real film.
        f"{film.model} derived" if film.model and film.is_derived else film.model,
        (film.repeat_sd_mm or film.sd_mm) / enlargement,
    )


def _generate_length_warnings(
    films: Sequence[DatedFilm], intervals: Sequence[Interval]
) -> Iterator[str]:
    usable_films = [film for film in films if _get_valid_length(film)]
    end_ages_years = {interval.end.age_years for interval in intervals}
    for film in films:
        if film not in usable_films:
            yield (
                f"{_format_film_name(film)} is left out: a Co-Pog of {film.co_pog_mm:g} mm is "
                "not possible."
            )
        elif film is not usable_films[0] and film.age_years not in end_ages_years:
            yield (
                f"{_format_film_name(film)} has no rate: it is under "
                f"{MIN_INTERVAL_MONTHS} months after "
                "an earlier film, too soon to tell growth from tracing error."
            )
    if ages := [f"{film.age_years:.1f}" for film in usable_films if film.is_derived]:
        yield f"Derived from CBCT scans: the films at age {', '.join(ages)}."
        if len(ages) < len(usable_films):
            yield MIXED_FILMS_WARNING
    if ages := [f"{film.age_years:.1f}" for film in films if film.needs_review]:
        yield f"Check Co and Pog at age {', '.join(ages)}: one of them is flagged for review."
    for interval in intervals:
        if not interval.is_possible:
            yield (
                f"Co-Pog changes by {interval.change_mm:+.1f} mm from age "
                f"{interval.format_age_range()}, "
                "which growth and tracing error cannot explain. Check both films' points and "
                "scale, and whether there was surgery."
            )


def _generate_norm_warnings(series: Series, is_life_size: bool) -> Iterator[str]:
    if series.ages_assumed:
        yield (
            "The ages are assumed, not recorded. The peak's age and the rates are only as good "
            "as that assumption, and no age norms are shown."
        )
    elif series.sex is None:
        yield "The sex is not given, so no age norms are shown."
    if not is_life_size:
        yield (
            "The films' enlargement is unknown. It is taken to be the same on all of them, "
            "and their lengths are not held against the norms."
        )


def _format_film_name(film: DatedFilm) -> str:
    return f"The film at age {film.age_years:.1f}"
