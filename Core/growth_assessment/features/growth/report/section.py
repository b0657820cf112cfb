"""The growth series' section of a patient report."""

from functools import partial

from growth_assessment.core.report import PlainSummary, ReportEntry, ReportFigure, ReportSection
from growth_assessment.features.growth.report.chart import draw_rate_chart
from growth_assessment.features.growth.report.pdf_page import build_growth_page
from growth_assessment.features.growth.result import Growth
from growth_assessment.features.growth.spec import SPEC

_CHART_ASPECT_RATIO = 1.7
_LIMITATION = "The growth peak was not checked on any real series of films."


def build_report_section(entry: ReportEntry) -> ReportSection:
    """Return the section for `entry`, whose result is a Growth."""
    growth: Growth = entry.result
    figure = None
    if any(film.interval for film in growth.films):
        figure = ReportFigure(partial(draw_rate_chart, growth), _CHART_ASPECT_RATIO)
    return ReportSection(
        SPEC.title,
        entry.format_source(),
        [growth.format_summary()],
        review_reasons=growth.warnings,
        detail_page=build_growth_page(growth),
        figure=figure,
        plain_summary=PlainSummary(
            "How the lower jaw has grown",
            "The length of the lower jaw was compared between X-rays from different visits.",
            [_describe_peak(growth)],
            "Small errors in measuring can change the answer, and this method has not been tested "
            "on real patients over time.",
            figure,
        ),
        limitations=[_LIMITATION],
    )


def _describe_peak(growth: Growth) -> str:
    peak = growth.peak
    if peak is None or growth.series.ages_assumed:
        return "These X-rays do not show at what age the jaw grows fastest."
    start, end = peak.interval.start.age_years, peak.interval.end.age_years
    ages = f"between the ages of {round(start, 1):g} and {round(end, 1):g}"
    if not peak.is_certain or growth.warnings:
        return f"The jaw may have grown fastest {ages}, but your clinician needs to check this."
    return f"The measurements suggest that the jaw grew fastest {ages}."
