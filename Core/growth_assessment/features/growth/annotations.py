"""The annotations of a growth series: its peak, and the length and rate at each film."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from growth_assessment.core.annotations import Annotations
from growth_assessment.core.geometry import Point
from growth_assessment.core.variables import Observation
from growth_assessment.datasets.annotation_reader import AnnotationReader
from growth_assessment.datasets.cohort import Case
from growth_assessment.features.growth.spec import (
    FILM_MEASUREMENTS,
    PEAK_AGE,
    SERIES_MEASUREMENTS,
    SPEC,
)
from growth_assessment.features.growth.variables import read_series_observations


def annotate_growth(result: Mapping[str, Any]) -> Annotations:
    """Return the annotations of `result`, from `Growth.to_json`. Films are identified by age."""
    annotations = Annotations.from_measurements(SERIES_MEASUREMENTS, result)
    for film in result["films"]:
        film_name = f"at {film['age_years']:.2f} years"
        annotations |= Annotations.from_measurements(FILM_MEASUREMENTS, film, film_name)
    return annotations


class GrowthReader(AnnotationReader):
    """Reads growth peaks from results and cohorts."""

    def read_result(self, result: Mapping[str, Any], case_directory: Path) -> Annotations:
        """Return the values of the series and of its films."""
        return annotate_growth(result)

    def read_observations(self, result: Mapping[str, Any]) -> list[Observation]:
        """Return one observation for each film."""
        return read_series_observations(result)

    def read_cohort_case(self, case: Case, points: Mapping[str, Point]) -> Annotations:
        """Return the case's age at the growth peak."""
        values = {PEAK_AGE.key: case.row.get_number(PEAK_AGE.key)}
        return Annotations.from_measurements([PEAK_AGE], values)


READER = GrowthReader(SPEC)
