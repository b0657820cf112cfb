"""The order, headers and cross-references of a patient report's pages."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Flowable

from growth_assessment.core.letterhead import Letterhead
from growth_assessment.core.report import ReportSection
from growth_assessment.reporting import page
from growth_assessment.reporting.patient import layout
from growth_assessment.reporting.patient.family_page import build_family_page
from growth_assessment.reporting.patient.letterhead import (
    SIGNATURE_WIDTH_POINTS,
    build_comment_paragraphs,
    build_header,
    build_running_header,
    build_signature_line,
)
from growth_assessment.reporting.patient.summary_page import (
    SummaryRow,
    build_earlier_pages,
    build_summary_page,
)

_COMMENTS_TITLE = "Clinician's comments"
_COMMENTS_WIDTH_POINTS = page.WIDTH_POINTS - SIGNATURE_WIDTH_POINTS
_MAX_INLINE_COMMENTS_POINTS = 66  # longer comments get their own pages
_APPENDIX_HEADING = ParagraphStyle("appendix heading", page.HEADING, fontSize=10, spaceBefore=10)


def build_patient_pages(
    subject: str, sections: Sequence[ReportSection], sources: Sequence[str], letterhead: Letterhead
) -> list[page.Page]:
    """Return every page of the report.

    The order is: the summary, any long comments, the family's page, the referral sheets, the
    latest results' details, the earlier results, and the technical appendix.

    Args:
        subject: The patient's description.
        sections: The results, in the order of the summary.
        sources: The names of the images and series.
        letterhead: The details to print.
    """
    header = build_header(letterhead)
    running_header = build_running_header(letterhead)
    signature = build_signature_line(letterhead)
    latest_sections = [section for section in sections if not section.is_earlier]
    earlier_sections = [section for section in sections if section.is_earlier]

    inline_comments, pages = _lay_out_comments(subject, header, letterhead)
    notes = [_format_sources(sources)]
    if summaries := [section.plain_summary for section in latest_sections if section.plain_summary]:
        has_missing_result = not all(section.has_result for section in latest_sections)
        notes.append(f"Page {_get_next_page_number(pages)} is for the patient and family.")
        pages.append(build_family_page(header, summaries, has_missing_result))
    referral_references = [
        _append_referrals(pages, section, header, signature) for section in latest_sections
    ]
    rows = [
        SummaryRow(section, [*_append_details(pages, section, running_header), *references])
        for section, references in zip(latest_sections, referral_references, strict=True)
    ]
    if earlier_sections:
        earlier_rows = [
            SummaryRow(section, _append_details(pages, section, running_header))
            for section in earlier_sections
        ]
        notes.append(
            f"Earlier or undated results are listed on page {_get_next_page_number(pages)}."
        )
        pages += build_earlier_pages(subject, running_header, earlier_rows)
    if appendix := _build_appendix(subject, running_header, sections):
        notes.append(f"The technical appendix starts on page {_get_next_page_number(pages)}.")
        pages += appendix
    closing = inline_comments
    if signature:
        widths = _COMMENTS_WIDTH_POINTS, SIGNATURE_WIDTH_POINTS
        closing = [page.arrange_columns([inline_comments, signature], widths)]
    dated_subject = f"{subject} · written on {date.today()}"
    return [build_summary_page(dated_subject, header, rows, notes, closing), *pages]


def _get_next_page_number(pages: Sequence[page.Page]) -> int:
    """Return the number of the page after `pages`, which follow the summary."""
    return len(pages) + 2


def _format_sources(sources: Sequence[str]) -> str:
    label = "Taken to be one patient's" if len(sources) > 1 else "Made from"
    return f"{label}: {'; '.join(sources)}."


def _lay_out_comments(
    subject: str, header: layout.Block, letterhead: Letterhead
) -> tuple[list[Flowable], list[page.Page]]:
    """Return the comments' flowables for the first page, and the pages of long comments."""
    if not (paragraphs := build_comment_paragraphs(letterhead)):
        return [], []
    heading = page.create_paragraph(_COMMENTS_TITLE, page.HEADING)
    if layout.measure_height(paragraphs, _COMMENTS_WIDTH_POINTS) <= _MAX_INLINE_COMMENTS_POINTS:
        return [heading, *paragraphs], []
    pages = layout.paginate_blocks(
        _COMMENTS_TITLE, subject, header, [[paragraph] for paragraph in paragraphs]
    )
    return [heading, page.create_paragraph("See page 2.")], pages


def _append_referrals(
    pages: list[page.Page], section: ReportSection, header: layout.Block, signature: layout.Block
) -> list[str]:
    """Append the section's referral sheets to `pages`, and return a reference to each."""
    references = []
    for referral in section.referral_pages:
        references.append(f"{referral.title}: page\N{NO-BREAK SPACE}{_get_next_page_number(pages)}")
        pages.append(replace(referral, header=header, content=[*referral.content, *signature]))
    return references


def _append_details(
    pages: list[page.Page], section: ReportSection, header: layout.Block
) -> list[str]:
    """Append the section's detail pages to `pages`, and return a reference if there are any."""
    if not section.detail_page:
        return []
    reference = f"Details: page\N{NO-BREAK SPACE}{_get_next_page_number(pages)}"
    pages += [
        replace(detail_page, header=header, continuations=(), technical_details=())
        for detail_page in (section.detail_page, *section.detail_page.continuations)
    ]
    return [reference]


def _build_appendix(
    subject: str, header: layout.Block, sections: Sequence[ReportSection]
) -> list[page.Page]:
    blocks = [
        [page.create_paragraph(f"{section.label}: {section.source}", _APPENDIX_HEADING), *details]
        for section in sections
        if section.detail_page and (details := section.detail_page.technical_details)
    ]
    return layout.paginate_blocks("Technical appendix", subject, header, blocks)
