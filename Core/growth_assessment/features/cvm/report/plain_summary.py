"""The CVM stage in plain language, for the patient and family."""

from functools import partial

from growth_assessment.core.film_derivation import DERIVED_NOTICE
from growth_assessment.core.report import PlainSummary, ReportEntry, ReportFigure
from growth_assessment.features.cvm.report import timeline
from growth_assessment.features.cvm.result import Maturity
from growth_assessment.features.cvm.stages import get_stage_index
from growth_assessment.features.landmarks.report.plain_summary import DERIVED_UNCERTAINTY

_ADULT_AGE_YEARS = 20
_MIN_ALTERNATIVE_PROBABILITY = 0.2
_TIMING_CLAUSES = {
    1: "is still to come, typically in two years or more",
    2: "is still to come, typically in about a year",
    3: "is close, typically within the next year",
    4: "has just passed, typically in the last year or two",
    5: "has passed, typically a year or more ago",
    6: "has passed, typically two years or more ago",
}
_EXPLANATION = (
    "The bones of the neck change shape as a child grows up. Their shape gives a rough idea of "
    "when the growth spurt of puberty comes."
)
_UNCLEAR_FINDING = (
    "The computer could not give a clear answer about the growth spurt. Your clinician needs to "
    "check the picture."
)
_UNCERTAINTY = (
    "It is a rough guide. People grow at their own pace, and this estimate has not been tested "
    "against measured growth."
)


def build_plain_summary(entry: ReportEntry) -> PlainSummary:
    """Summarize the Maturity in `entry`. An automatic stage that has a warning is withheld."""
    maturity: Maturity = entry.result
    is_recorded = bool(maturity.neck.clinician_stage)
    warnings = [warning for warning in maturity.warnings if not warning.startswith(DERIVED_NOTICE)]
    needs_review = bool(entry.review_reasons or warnings)
    clause = f"the fastest growth {_TIMING_CLAUSES[maturity.stage]}."
    age_years = entry.patient.age_years
    is_adult = (age_years or 0) >= _ADULT_AGE_YEARS
    explanation = _EXPLANATION
    if age_years and not is_adult:
        explanation += f" The X-ray was taken at age {round(age_years, 1):g}."
    uncertainty = _UNCERTAINTY
    if is_adult:
        finding = "In an adult the growth spurt is over, so there is no timing to estimate."
        uncertainty = "This follows from the age, not from the picture."
    elif is_recorded:
        finding = f"Your clinician's reading of the neck bones suggests that {clause}"
        if entry.review_reasons:
            finding += " This still needs to be checked against the other results."
    elif needs_review:
        finding = _UNCLEAR_FINDING
        uncertainty = "Even a clear answer is only a rough guide: people grow at their own pace."
    else:
        finding = f"The neck bones suggest that {clause}{_describe_alternatives(maturity)}"
    if maturity.is_derived and not is_adult:
        uncertainty += f" {DERIVED_UNCERTAINTY}"
    has_marker = not is_adult and (is_recorded or not needs_review)
    draw_timeline = partial(timeline.draw_plain_timeline, maturity if has_marker else None)
    figure = ReportFigure(draw_timeline, timeline.ASPECT_RATIO)
    return PlainSummary("The growth spurt", explanation, [finding], uncertainty, figure)


def _describe_alternatives(maturity: Maturity) -> str:
    """Return a sentence, after a space, if earlier or later stages are plausible; otherwise ""."""
    index = get_stage_index(maturity.stage)
    probabilities = {
        "less": maturity.probabilities[:index].sum(),
        "more": maturity.probabilities[index + 1 :].sum(),
    }
    directions = [
        direction
        for direction, probability in probabilities.items()
        if probability >= _MIN_ALTERNATIVE_PROBABILITY
    ]
    return f" Growth could also be a step {' or '.join(directions)} advanced." if directions else ""
