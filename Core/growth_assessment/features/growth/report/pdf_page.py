"""The PDF page of one person's growth."""

from growth_assessment.features.growth.report import growth_text
from growth_assessment.features.growth.report.chart import draw_growth_chart
from growth_assessment.features.growth.result import Growth
from growth_assessment.reporting import page

_CHART_HEIGHT_POINTS = 360


def build_growth_page(growth: Growth) -> page.Page:
    """Build the page with the summary, chart, film table and inclusion rules."""
    rows = [growth_text.GROWTH_HEADER, *growth_text.build_growth_rows(growth)]
    scale_text = (
        "life size" if growth.is_life_size else "as on the films, whose enlargement is unknown"
    )
    legend_text = f"Lengths are {scale_text}. ± is the 95% tracing error."
    if any(film.interval and film.interval.has_repeat_error for film in growth.films):
        legend_text += (
            " Where one model traced both films its bias cancels, so a rate is more precise than"
            " either length. That error was measured on warped copies, not on real serial films."
        )
    content = [
        page.create_paragraph(growth.format_summary(), page.LEAD),
        *(page.create_paragraph(warning, page.WARNING) for warning in growth.warnings),
        draw_growth_chart(growth, page.WIDTH_POINTS, _CHART_HEIGHT_POINTS),
        page.create_table(rows, (35, 90, 100, 100), []),
        page.create_paragraph(legend_text, page.SMALL),
    ]
    technical_details = [
        page.create_paragraph("The study's inclusion rules", page.HEADING),
        *(
            page.create_paragraph(line, page.NOTE)
            for line in growth_text.format_inclusion_lines(growth)
        ),
    ]
    if norm := growth.norm:
        technical_details.append(
            page.create_paragraph(f"Norms: {norm.source}; {norm.peak_source}.", page.SMALL)
        )
    subject = f"{growth.series.person} · {growth.series.sex or 'sex not given'}"
    return page.Page("Mandibular growth", subject, content, (), technical_details)
