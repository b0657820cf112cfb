"""A person's growth as the `result.json` and table rows of a case."""

from dataclasses import replace

from growth_assessment.core.pipeline import CaseResult
from growth_assessment.features.growth.result import Growth

_ROW_KEYS = ("peak_age_years", "peak_rate_mm_per_year", "phases_certain")


def build_case_result(growth: Growth) -> CaseResult[Growth]:
    """Return the case's result for `growth`."""
    films = growth.series.films
    # An image path may contain the patient's name.
    anonymous_series = replace(growth.series, films=[replace(film, image=None) for film in films])
    content = growth.to_json() | {"series": anonymous_series.to_json()}
    row = {"films": len(films), **{key: content[key] for key in _ROW_KEYS}}
    return CaseResult(growth, content, row, growth.build_case_rows())
