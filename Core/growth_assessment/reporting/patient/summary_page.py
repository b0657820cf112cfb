"""The first page of a patient report, with each latest result, and the list of earlier results."""

from collections.abc import Sequence
from dataclasses import dataclass

from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Flowable, Table

from growth_assessment.core.report import ReportSection
from growth_assessment.reporting import page
from growth_assessment.reporting.patient import layout

_LABEL = ParagraphStyle("label", page.HEADING, fontSize=9.5, spaceBefore=0, spaceAfter=0)
_SOURCE = ParagraphStyle("source", page.NOTE, textColor=page.MUTED_COLOR, spaceAfter=3)
_HEADLINE = ParagraphStyle(
    "headline", page.BODY, fontName=page.BOLD_FONT_NAME, fontSize=9.5, leading=12, spaceAfter=3
)
_DETAIL = ParagraphStyle("detail", page.BODY, fontSize=8, leading=10.5, spaceAfter=2.5)
_WARNING = ParagraphStyle("review", page.WARNING, fontSize=7.5, leading=9.5, spaceAfter=2)
_BOX_HEADING = ParagraphStyle("box heading", page.HEADING, spaceBefore=0, spaceAfter=1)
_LIMITATION = ParagraphStyle(
    "limitation", page.NOTE, leading=8.5, spaceAfter=1, leftIndent=10, firstLineIndent=-10
)
_MAX_FIGURE_WIDTH_POINTS = 276
_MIN_LEGIBLE_FIGURE_WIDTH_POINTS = 180
_COLUMN_COUNT = 3
_COLUMN_FIGURE_HEIGHT_POINTS = 122
_EARLIER_LABEL_COLUMN_POINTS = 130
_LEGEND_TEXT = (
    "Orange lines are doubts, and things that still need a check. "
    "± is the nominal 95% error that the points' uncertainty carries into a value. "
    "Lengths are life size wherever a film's enlargement is known."
)


@dataclass(frozen=True)
class SummaryRow:
    """A section, and phrases that give the numbers of its pages."""

    section: ReportSection
    page_references: Sequence[str]


def build_summary_page(
    subject: str,
    header: layout.Block,
    rows: Sequence[SummaryRow],
    notes: Sequence[str],
    closing: layout.Block,
) -> page.Page:
    """Return the first page. The figures take the height that the text leaves.

    Args:
        subject: The line below the title.
        header: The letterhead.
        rows: The latest results.
        notes: Sentences on the report's sources and pages.
        closing: The comments and the signature line.
    """
    limitations = [
        f"{row.section.label}: {' '.join(row.section.limitations)}"
        for row in rows
        if row.section.limitations
    ]
    footer = [
        *build_limitations_box(limitations),
        page.create_paragraph(" ".join([*notes, _LEGEND_TEXT]), page.SMALL),
        *closing,
    ]
    figure_rows = [
        layout.FigureRow(
            [*_build_label(row), *_build_findings(row.section, _HEADLINE, _DETAIL)],
            row.section.figure,
        )
        for row in rows
    ]
    free_height = layout.compute_free_height([*header, *footer])
    content = [*_arrange_results(figure_rows, free_height), *footer]
    return page.Page("Patient report", subject, content, header=header)


def _arrange_results(rows: Sequence[layout.FigureRow], height_points: float) -> list[Flowable]:
    """Return one row per result or, if their figures would be small, end with a row of columns."""
    figure_width = layout.fit_figure_width(rows, height_points, _MAX_FIGURE_WIDTH_POINTS)
    illustrated_rows = [row for row in rows if row.figure]
    columns = []
    if len(illustrated_rows) > _COLUMN_COUNT and figure_width < _MIN_LEGIBLE_FIGURE_WIDTH_POINTS:
        column_rows = illustrated_rows[-_COLUMN_COUNT:]
        rows = [row for row in rows if row not in column_rows]
        columns = [layout.arrange_figure_columns(column_rows, _COLUMN_FIGURE_HEIGHT_POINTS)]
        height_points -= layout.measure_height(columns)
    return [*layout.arrange_figure_rows(rows, height_points, _MAX_FIGURE_WIDTH_POINTS), *columns]


def build_earlier_pages(
    subject: str, header: layout.Block, rows: Sequence[SummaryRow]
) -> list[page.Page]:
    """Return the pages that list the results of earlier images; none without `rows`."""
    widths = (_EARLIER_LABEL_COLUMN_POINTS, page.WIDTH_POINTS - _EARLIER_LABEL_COLUMN_POINTS)
    blocks = []
    for row in rows:
        cells = [_build_label(row), _build_findings(row.section, page.NOTE_BOLD, page.NOTE)]
        blocks.append([layout.create_row_table([cells], widths)])
    return layout.paginate_blocks("Earlier or undated results", subject, header, blocks)


def build_limitations_box(limitations: Sequence[str]) -> list[Flowable]:
    """Return a shaded box with `limitations`; [] if there are none."""
    if not limitations:
        return []
    cell = [
        page.create_paragraph("Not checked on patients", _BOX_HEADING),
        *(page.create_paragraph(text, _LIMITATION) for text in dict.fromkeys(limitations)),
    ]
    style = [("BACKGROUND", (0, 0), (-1, -1), page.RULE_COLOR)]
    return [Table([[cell]], [page.WIDTH_POINTS], style=style, hAlign="LEFT", spaceAfter=4)]


def build_review_paragraphs(review_reasons: Sequence[str]) -> list[Flowable]:
    """Return one marked paragraph in the warning color for each of `review_reasons`."""
    return [page.create_paragraph(f"▲ {reason}", _WARNING) for reason in review_reasons]


def _build_label(row: SummaryRow) -> list[Flowable]:
    source = " · ".join([row.section.source, *row.page_references])
    return [
        page.create_paragraph(row.section.label, _LABEL),
        page.create_paragraph(source, _SOURCE),
    ]


def _build_findings(
    section: ReportSection, headline_style: ParagraphStyle, detail_style: ParagraphStyle
) -> list[Flowable]:
    return [
        *(page.create_paragraph(line, headline_style) for line in section.headlines),
        *(page.create_paragraph(line, detail_style) for line in section.details),
        *build_review_paragraphs(section.review_reasons),
    ]
