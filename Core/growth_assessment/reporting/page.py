"""Fonts, styles and layout of the PDF reports."""

import html
import io
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PIL.Image import Image as PillowImage
from reportlab import rl_config
from reportlab.lib.colors import HexColor
from reportlab.lib.enums import TA_RIGHT
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, Frame, KeepInFrame, Paragraph, Table

from growth_assessment import __version__
from growth_assessment.io.files import atomic_write

FONT_NAME = "DejaVuSans"
BOLD_FONT_NAME = "DejaVuSans-Bold"
TEXT_COLOR = HexColor("#1d2730")
MUTED_COLOR = HexColor("#66727d")
ACCENT_COLOR = HexColor("#17608f")
WARNING_COLOR = HexColor("#b35c00")
RULE_COLOR = HexColor("#e6edf2")
MARGIN_POINTS = 36
WIDTH_POINTS = A4[0] - 2 * MARGIN_POINTS
_CAPTION_GAP_POINTS = 3
_NOTICE = (
    f"GrowthAssessment {__version__} is research software, not a medical device. "
    "A clinician must check these results."
)
rl_config.useA85 = 0  # ASCII85 encoding of images takes longer than the rest of the page

BODY = ParagraphStyle(
    "body", fontName=FONT_NAME, fontSize=8.5, leading=12, textColor=TEXT_COLOR, spaceAfter=4
)
SMALL = ParagraphStyle("small", BODY, fontSize=6, leading=8, textColor=MUTED_COLOR, spaceAfter=2)
WARNING = ParagraphStyle("warning", BODY, textColor=WARNING_COLOR)
HEADING = ParagraphStyle(
    "heading", BODY, fontName=BOLD_FONT_NAME, textColor=ACCENT_COLOR, spaceBefore=7
)
TITLE = ParagraphStyle("title", HEADING, fontSize=17, leading=22, spaceBefore=0)
ANSWER = ParagraphStyle("answer", TITLE, fontSize=14, leading=18, textColor=TEXT_COLOR)
NOTE = ParagraphStyle("note", BODY, fontSize=7, leading=9, spaceAfter=2)
NOTE_BOLD = ParagraphStyle("note in bold", NOTE, fontName=BOLD_FONT_NAME)
_NOTE_RIGHT = ParagraphStyle("note, right-aligned", NOTE, alignment=TA_RIGHT)
LEAD = ParagraphStyle("lead", BODY, fontSize=11, leading=15, spaceAfter=8)


@cache
def register_fonts() -> None:
    """Register matplotlib's DejaVu fonts."""
    matplotlib = find_spec("matplotlib")
    assert matplotlib and matplotlib.origin
    font_directory = Path(matplotlib.origin).parent / "mpl-data" / "fonts" / "ttf"
    for name in (FONT_NAME, BOLD_FONT_NAME):
        pdfmetrics.registerFont(TTFont(name, str(font_directory / f"{name}.ttf")))


def create_paragraph(text: str, style: ParagraphStyle = BODY) -> Flowable:
    """Return a paragraph of literal `text`, in any script."""
    text = unicodedata.normalize("NFC", text)
    if not _requires_shaping(text):
        return Paragraph(html.escape(text, quote=False), style)
    from growth_assessment.reporting.shaped_text import ShapedParagraph  # imports matplotlib

    return ShapedParagraph(text, style)


def _requires_shaping(text: str) -> bool:
    """Return whether `text` has a right-to-left letter, a combining mark or a missing glyph."""
    register_fonts()
    glyphs = pdfmetrics.getFont(BOLD_FONT_NAME).face.charToGlyph
    return not text.isascii() and any(
        ord(character) not in glyphs or unicodedata.bidirectional(character) in ("R", "AL", "NSM")
        for character in "".join(text.split())
    )


def create_image(image: PillowImage, width_points: float, height_points: float) -> Flowable:
    """Return `image` as a JPEG flowable, scaled to fit the box with its aspect ratio kept."""
    scale = min(width_points / image.width, height_points / image.height)
    return _JpegImage(image, scale * image.width, scale * image.height)


class _JpegImage(Flowable):
    """A left-aligned image that the PDF stores as a JPEG, once however often it is drawn."""

    def __init__(self, image: PillowImage, width_points: float, height_points: float) -> None:
        super().__init__()
        self.width, self.height = width_points, height_points
        self.spaceAfter = _CAPTION_GAP_POINTS
        self._content = io.BytesIO()
        image.save(self._content, "JPEG", quality=90, subsampling=0)

    def draw(self) -> None:
        self.canv.drawImage(_JpegReader(self._content), 0, 0, self.width, self.height)


class _JpegReader(ImageReader):
    """Spares `drawImage` from decoding a JPEG, which it does only to find duplicate images."""

    _dataA = None

    def getRGBData(self) -> bytes:
        return bytes(self.fp.getvalue())


def arrange_columns(columns: Sequence[Sequence[Flowable]], widths_points: Sequence[float]) -> Table:
    """Return a borderless table that lays out `columns` side by side."""
    style = [("VALIGN", (0, 0), (-1, -1), "TOP"), ("LEFTPADDING", (0, 0), (-1, -1), 0)]
    return Table([[list(column) for column in columns]], widths_points, style=style, hAlign="LEFT")


def create_table(
    rows: Sequence[Sequence[object]],
    widths_points: Sequence[float],
    extra_style: Sequence[object],
    row_height_points: float = 13,
) -> Table:
    """Return a table whose first row is the header. Cells are plain text or drawings."""
    register_fonts()
    style = [
        ("FONT", (0, 0), (-1, -1), FONT_NAME, 7.2, 8),
        ("TEXTCOLOR", (0, 0), (-1, -1), TEXT_COLOR),
        ("FONT", (0, 0), (-1, 0), FONT_NAME, 6, 8),
        ("TEXTCOLOR", (0, 0), (-1, 0), MUTED_COLOR),
        ("ALIGN", (1, 0), (-1, -1), "RIGHT"),
        ("VALIGN", (0, 0), (-1, -1), "MIDDLE"),
        ("LEFTPADDING", (0, 0), (-1, -1), 2),
        ("RIGHTPADDING", (0, 0), (-1, -1), 2),
        ("LINEBELOW", (0, 0), (-1, -1), 0.3, RULE_COLOR),
        *extra_style,
    ]
    cells = [[_shape_cell(cell, index) for index, cell in enumerate(row)] for row in rows]
    return Table(cells, widths_points, row_height_points, style=style, hAlign="LEFT")


def _shape_cell(cell: object, column_index: int) -> object:
    """Return `cell`, as a paragraph if it is text that a table cannot draw."""
    if isinstance(cell, str) and _requires_shaping(cell):
        return create_paragraph(cell, _NOTE_RIGHT if column_index else NOTE)
    return cell


@dataclass(frozen=True)
class Page:
    """One report page.

    Attributes:
        title: The heading.
        subject: The line below the title.
        content: The body.
        continuations: The pages that follow it.
        technical_details: These follow `content`. A patient report moves them to its appendix.
        header: These precede the title.
    """

    title: str
    subject: str
    content: Sequence[Flowable]
    continuations: Sequence["Page"] = ()
    technical_details: Sequence[Flowable] = ()
    header: Sequence[Flowable] = ()


def write_pages(path: Path, pages: Sequence[Page], banner: str = "") -> None:
    """Write `pages` atomically to a PDF, with `banner` at the top of each page.

    Content that exceeds its page is scaled down to fit.
    """
    register_fonts()
    pages = [page for first_page in pages for page in (first_page, *first_page.continuations)]
    height = A4[1] - 2 * MARGIN_POINTS
    with atomic_write(path) as temporary_path:
        canvas = Canvas(str(temporary_path), A4, initialFontName=FONT_NAME)
        canvas.setTitle(pages[0].title)
        for number, page in enumerate(pages, 1):
            story = [
                *page.header,
                create_paragraph(page.title, TITLE),
                create_paragraph(page.subject, LEAD),
                *page.content,
                *page.technical_details,
            ]
            frame = Frame(MARGIN_POINTS, MARGIN_POINTS, WIDTH_POINTS, height, 0, 0, 0, 0)
            frame.addFromList([KeepInFrame(WIDTH_POINTS, height, story)], canvas)
            page_label = f"Page {number} of {len(pages)}" if len(pages) > 1 else ""
            draw_margins(canvas, banner, page_label)
            canvas.showPage()
        canvas.save()


def draw_margins(canvas: Canvas, banner: str, page_number: str) -> None:
    """Draw `banner` in the header, and the disclaimer and `page_number` in the footer."""
    canvas.setFont(BOLD_FONT_NAME, 8.5)
    canvas.setFillColor(WARNING_COLOR)
    canvas.drawString(MARGIN_POINTS, A4[1] - MARGIN_POINTS + 8, banner)
    canvas.setFont(FONT_NAME, 6.5)
    canvas.setFillColor(MUTED_COLOR)
    canvas.drawString(MARGIN_POINTS, MARGIN_POINTS - 14, _NOTICE)
    canvas.drawRightString(A4[0] - MARGIN_POINTS, MARGIN_POINTS - 14, page_number)
