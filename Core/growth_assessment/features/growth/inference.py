"""Measures the mandibular length on the films of a series that have only an image."""

from collections.abc import Sequence
from dataclasses import replace

from growth_assessment.core.errors import InputError
from growth_assessment.features.growth.identity import SeriesImage, check_one_person
from growth_assessment.features.growth.series import DatedFilm, Series
from growth_assessment.features.landmarks.result import TracedFilm
from growth_assessment.io.film import read_film


def measure_series(
    series: Series,
    models: Sequence[str],
    mm_per_pixel: float | None = None,
    enlargement: float | None = None,
) -> Series:
    """Return `series` with Co-Pog measured on each film that has an image and no length.

    `mm_per_pixel` and `enlargement` apply to the films that specify none. The networks are
    loaded only if a film must be measured. Raise InputError if those films are of two people.
    """
    results = [_measure_film(film, models, mm_per_pixel, enlargement) for film in series.films]
    check_one_person([image for _, image in results if image])
    return replace(series, films=[film for film, _ in results])


def _measure_film(
    film: DatedFilm, models: Sequence[str], mm_per_pixel: float | None, enlargement: float | None
) -> tuple[DatedFilm, SeriesImage | None]:
    enlargement = film.enlargement or enlargement
    if film.co_pog_mm is not None or film.image is None:
        return replace(film, enlargement=enlargement), None
    from growth_assessment.features.cvm.inference.loaders import load_neck_analyzer

    try:
        image = read_film(film.image)
        analyzer = load_neck_analyzer(models)
        head = analyzer.landmarks.find_single_head(image.pixels)
        calibration = image.calibration.apply_overrides(
            film.mm_per_pixel or mm_per_pixel, enlargement
        )
        traced = TracedFilm(analyzer.landmarks.trace_head(head), calibration)
        measured_film = film.measure_from_tracing(traced, analyzer.vertebrae.trace_vertebrae(head))
        return measured_film, SeriesImage(film.age_years, traced, image.pixels)
    except InputError as error:
        raise InputError(f"The film at age {film.age_years:.1f}: {error}") from None
