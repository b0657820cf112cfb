"""The flowables of a letterhead: the page headers, the comments and the signature line."""

import io
import textwrap
from collections.abc import Sequence
from datetime import date

from reportlab.lib.enums import TA_RIGHT
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Flowable, Image, Spacer, Table

from growth_assessment.core.letterhead import Letterhead
from growth_assessment.reporting import page

_CLINIC = ParagraphStyle(
    "clinic", page.BODY, fontName=page.BOLD_FONT_NAME, fontSize=10.5, leading=13, spaceAfter=1
)
_ADDRESS = ParagraphStyle("address", page.NOTE, textColor=page.MUTED_COLOR, spaceAfter=0)
_PATIENT_NAME = ParagraphStyle("patient name", _CLINIC, alignment=TA_RIGHT)
_PATIENT_DETAIL = ParagraphStyle("patient detail", page.NOTE, alignment=TA_RIGHT, spaceAfter=0)
_RUNNING_HEADER = ParagraphStyle("running header", _ADDRESS, alignment=TA_RIGHT)
_COMMENT = ParagraphStyle("comment", page.BODY, spaceAfter=1)
SIGNATURE_WIDTH_POINTS = 180
_LOGO_BOX_POINTS = (110, 40)
_LOGO_GAP_POINTS = 10
_PATIENT_COLUMN_POINTS = 215
_MAX_LISTED_DATE_COUNT = 2
_MAX_COMMENT_PARAGRAPH_LENGTH = 2000  # characters; such a paragraph fits a page in any script


def build_header(letterhead: Letterhead) -> list[Flowable]:
    """Return the logo and the clinic beside the patient's details; [] if there are none."""
    clinic_lines = list(filter(None, letterhead.clinic.splitlines()))
    clinic_cell = [
        page.create_paragraph(line, _ADDRESS if index else _CLINIC)
        for index, line in enumerate(clinic_lines)
    ]
    patient_cell = [
        page.create_paragraph(line, _PATIENT_DETAIL) for line in _list_details(letterhead)
    ]
    if letterhead.patient_name:
        patient_cell.insert(0, page.create_paragraph(letterhead.patient_name, _PATIENT_NAME))
    logo_cell, logo_width = [], 0
    if letterhead.logo_png:
        logo = Image(io.BytesIO(letterhead.logo_png), *_LOGO_BOX_POINTS, kind="proportional")
        logo_cell, logo_width = [logo], logo.drawWidth + _LOGO_GAP_POINTS
    if not (logo_cell or clinic_cell or patient_cell):
        return []
    style = [
        ("VALIGN", (0, 0), (-1, -1), "MIDDLE"),
        ("LEFTPADDING", (0, 0), (-1, -1), 0),
        ("RIGHTPADDING", (0, 0), (-1, -1), 0),
        ("LEFTPADDING", (2, 0), (2, 0), _LOGO_GAP_POINTS),
        ("TOPPADDING", (0, 0), (-1, -1), 0),
        ("BOTTOMPADDING", (0, 0), (-1, -1), 6),
        ("LINEBELOW", (0, 0), (-1, -1), 1.2, page.ACCENT_COLOR),
    ]
    clinic_width = page.WIDTH_POINTS - logo_width - _PATIENT_COLUMN_POINTS
    widths = (logo_width, clinic_width, _PATIENT_COLUMN_POINTS)
    cells = [[logo_cell, clinic_cell, patient_cell]]
    return [Table(cells, widths, style=style, hAlign="LEFT", spaceAfter=7)]


def build_running_header(letterhead: Letterhead) -> list[Flowable]:
    """Return one line that identifies the patient on a detail page; [] if nothing does."""
    parts = [letterhead.patient_name, *_list_identifiers(letterhead)]
    text = " · ".join(filter(None, parts))
    return [page.create_paragraph(text, _RUNNING_HEADER)] if text else []


def build_comment_paragraphs(letterhead: Letterhead) -> list[Flowable]:
    """Return a flowable for each line of the comments, each short enough for one page."""
    flowables: list[Flowable] = []
    for line in letterhead.comments.splitlines():
        chunks = textwrap.wrap(line, _MAX_COMMENT_PARAGRAPH_LENGTH)
        flowables += [page.create_paragraph(chunk, _COMMENT) for chunk in chunks] or [Spacer(0, 6)]
    return flowables


def build_signature_line(letterhead: Letterhead) -> list[Flowable]:
    """Return a line for a signature and its date; [] unless it was requested."""
    if not letterhead.has_signature_line:
        return []
    label = ": ".join(filter(None, ["Signature and date", letterhead.signer]))
    style = [
        ("LEFTPADDING", (0, 0), (-1, -1), 0),
        ("BOTTOMPADDING", (0, 0), (-1, -1), 0),
        ("LINEABOVE", (0, 0), (-1, -1), 0.5, page.TEXT_COLOR),
    ]
    cells = [[page.create_paragraph(label, page.NOTE)]]
    return [Spacer(0, 30), Table(cells, [SIGNATURE_WIDTH_POINTS], style=style, hAlign="RIGHT")]


def _list_identifiers(letterhead: Letterhead) -> list[str]:
    identifiers = []
    if letterhead.birth_date:
        identifiers.append(f"Born {letterhead.birth_date}")
    if letterhead.patient_id:
        identifiers.append(f"ID {letterhead.patient_id}")
    return identifiers


def _list_details(letterhead: Letterhead) -> list[str]:
    lines = [" · ".join(_list_identifiers(letterhead)), _format_image_dates(letterhead.image_dates)]
    return list(filter(None, lines))


def _format_image_dates(dates: Sequence[date]) -> str:
    if len(dates) > _MAX_LISTED_DATE_COUNT:
        return f"Images from {dates[0]} to {dates[-1]}"
    return f"Images of {' and '.join(map(str, dates))}" if dates else ""
