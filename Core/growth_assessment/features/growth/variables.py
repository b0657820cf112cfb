"""The variables of a growth series in the cohort table."""

from collections.abc import Mapping
from typing import Any

from growth_assessment.core.variables import Observation, Variable, read_measurement_values
from growth_assessment.features.growth.spec import FILM_MEASUREMENTS, SERIES_MEASUREMENTS


def read_series_observations(result: Mapping[str, Any]) -> list[Observation]:
    """Return one observation for each film. Each repeats the values of the whole series."""
    series_values = {
        **read_measurement_values(SERIES_MEASUREMENTS, result),
        Variable.create_flag("peak_certain", "the peak is certain"): result["phases_certain"],
        Variable.create_flag("life_size", "Co-Pog and rates are life size"): result["life_size"],
        Variable.create_flag("ages_assumed", "the series gave no ages"): result["ages_assumed"],
    }
    cases = {
        round(film["age_years"], 3): film.get("case")
        for film in result.get("series", {}).get("films", ())
    }
    return [
        Observation(
            {
                **read_measurement_values(FILM_MEASUREMENTS, film),
                Variable("co_pog_z", "Co-Pog against the norm", "SD"): film["deviation_sd"],
                **series_values,
            },
            None if result["ages_assumed"] else film["age_years"],
            result["sex"],
            cases.get(film["age_years"]),
        )
        for film in result["films"]
    ]
