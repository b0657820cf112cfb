"""The plain-language page of a patient report, for the patient and their family."""

from collections.abc import Sequence

from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Flowable

from growth_assessment.core.report import PlainSummary
from growth_assessment.reporting import page
from growth_assessment.reporting.patient import layout

_TOPIC = ParagraphStyle(
    "topic", page.HEADING, fontSize=11.5, leading=14, spaceBefore=0, spaceAfter=2
)
_TEXT = ParagraphStyle("plain text", page.BODY, fontSize=9, leading=12, spaceAfter=3)
_FINDING = ParagraphStyle("finding", _TEXT, fontName=page.BOLD_FONT_NAME)
_UNCERTAINTY = ParagraphStyle("uncertainty", _TEXT, fontSize=8.5, leading=11, spaceAfter=0)
_INTRODUCTION_STYLE = ParagraphStyle("introduction", _TEXT, spaceAfter=8)
_MAX_FIGURE_WIDTH_POINTS = 204
_TITLE = "Your results in plain words"
_SUBJECT = "For the patient and family"
_INTRODUCTION = (
    "A computer program measured the X-ray pictures. It is a research tool and can make mistakes, "
    "so your clinician needs to check what it found. This page does not say whether any treatment "
    "is needed. Please talk the results over with your clinician."
)
_MISSING_RESULT_TEXT = "Part of the examination gave no result. Your clinician can tell you why."


def build_family_page(
    header: layout.Block, summaries: Sequence[PlainSummary], has_missing_result: bool
) -> page.Page:
    """Return the page with one row for each of `summaries`, of which there is at least one."""
    introduction = page.create_paragraph(_INTRODUCTION, _INTRODUCTION_STYLE)
    closing = [page.create_paragraph(_MISSING_RESULT_TEXT, _TEXT)] if has_missing_result else []
    rows = [layout.FigureRow(_build_text(summary), summary.figure) for summary in summaries]
    free_height = layout.compute_free_height([*header, introduction, *closing])
    tables = layout.arrange_figure_rows(rows, free_height, _MAX_FIGURE_WIDTH_POINTS)
    return page.Page(_TITLE, _SUBJECT, [introduction, *tables, *closing], header=header)


def _build_text(summary: PlainSummary) -> list[Flowable]:
    return [
        page.create_paragraph(summary.topic, _TOPIC),
        page.create_paragraph(summary.explanation, _TEXT),
        *(page.create_paragraph(finding, _FINDING) for finding in summary.findings),
        page.create_paragraph(f"How sure is this? {summary.uncertainty}", _UNCERTAINTY),
    ]
