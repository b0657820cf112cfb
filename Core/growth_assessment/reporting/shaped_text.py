"""Paragraphs in scripts that need shaping, right-to-left order or a fallback font.

matplotlib lays out each line, with HarfBuzz and the Unicode bidirectional algorithm. The glyphs
are drawn as outlines, under an invisible copy of the text that a PDF viewer can search and copy.
"""

import re
import unicodedata
import warnings
from collections import Counter
from functools import cache, lru_cache
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.font_manager import get_font
from matplotlib.path import Path as Outline
from matplotlib.textpath import TextToPath
from reportlab.lib.enums import TA_CENTER, TA_RIGHT
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import FILL_NON_ZERO
from reportlab.platypus import Flowable

FALLBACK_FONT_DIRECTORY = Path(__file__).parent / "fonts"
_BASE_FONT_PATH = Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"
_ARABIC_FONT_PATH = FALLBACK_FONT_DIRECTORY / "NotoSansArabic.ttf"
_LAYOUT_SIZE_POINTS = 100
_BOLD_STROKE_EMS = 0.035
_INVISIBLE_RENDER_MODE = 3
_SPACE_EMS = 0.32
_LEFT_TO_RIGHT = "\N{LEFT-TO-RIGHT MARK}"
_RIGHT_TO_LEFT = "\N{RIGHT-TO-LEFT MARK}"
_VIRAMA_COMBINING_CLASS = 9


class ShapedParagraph(Flowable):
    """Literal text in any script, wrapped to the available width."""

    def __init__(self, text: str, style: ParagraphStyle) -> None:
        super().__init__()
        self.text = text
        self.style = style
        self._lines: list[str] = []
        # Most letters decide, not the first: an English line may start with an Arabic name.
        counts = Counter(map(unicodedata.bidirectional, text))
        is_right_to_left = counts["R"] + counts["AL"] > counts["L"]
        self._direction_mark = _RIGHT_TO_LEFT if is_right_to_left else _LEFT_TO_RIGHT

    def wrap(self, width_points: float, height_points: float) -> tuple[float, float]:
        """Break the text into lines of at most `width_points`, and return the paragraph's size."""
        self._lines = _break_lines(self.text, width_points / self.style.fontSize)
        self.width, self.height = width_points, len(self._lines) * self.style.leading
        return self.width, self.height

    def draw(self) -> None:
        """Draw each line on the canvas."""
        size = self.style.fontSize
        indent_fraction = {TA_CENTER: 0.5, TA_RIGHT: 1}.get(self.style.alignment, 0)
        self.canv.setFillColor(self.style.textColor)
        self.canv.setStrokeColor(self.style.textColor)
        self.canv.setLineWidth(_BOLD_STROKE_EMS)
        for index, line in enumerate(self._lines):
            outline = shape_line(self._direction_mark + _protect_dates(line))
            width_ems = _get_width_ems(outline)
            self.canv.saveState()
            x = indent_fraction * (self.width - width_ems * size)
            self.canv.transform(
                size, 0, 0, size, x, self.height - size - index * self.style.leading
            )
            self._draw_outline(outline)
            self._draw_invisible_text(line, width_ems)
            self.canv.restoreState()

    def _draw_outline(self, outline: Outline) -> None:
        path = self.canv.beginPath()
        current = np.zeros(2)
        for values, code in outline.iter_segments(simplify=False):
            end = values[-2:]
            if code == Outline.MOVETO:
                path.moveTo(*end)
            elif code == Outline.LINETO:
                path.lineTo(*end)
            elif code == Outline.CURVE3:  # TrueType's curves are quadratic, and PDF's are cubic
                path.curveTo(*(current + 2 * values[:2]) / 3, *(end + 2 * values[:2]) / 3, *end)
            else:
                path.close()
            current = end
        is_bold = self.style.fontName.endswith("Bold")
        self.canv.drawPath(path, stroke=is_bold, fill=True, fillMode=FILL_NON_ZERO)

    def _draw_invisible_text(self, line: str, width_ems: float) -> None:
        font = _register_invisible_font()
        line = re.sub("[^\0-\uffff]", "\ufffd", line)  # reportlab's character maps have 16 bits
        # reportlab encodes only the characters that a font maps, so map each to some glyph.
        for character in line:
            font.face.charToGlyph.setdefault(ord(character), font.face.charToGlyph[ord("x")])
            font.face.charWidths.setdefault(ord(character), font.face.charWidths[ord("x")])
        text = self.canv.beginText()
        text.setFont(font.fontName, 1)
        text.setTextRenderMode(_INVISIBLE_RENDER_MODE)
        text.setHorizScale(100 * width_ems / max(font.stringWidth(line, 1), 0.1))
        # A viewer expects glyphs in visual order, and reverses right-to-left runs when it copies.
        text.textOut(_reverse_right_to_left_runs(line))
        self.canv.drawText(text)


def shape_line(text: str) -> Outline:
    """Return the glyph outlines of one line of `text`, in ems from the start of its baseline."""
    has_arabic = "AL" in map(unicodedata.bidirectional, text)
    font = get_font(_list_font_paths(has_arabic))
    font.set_size(_LAYOUT_SIZE_POINTS, 72)
    with warnings.catch_warnings():
        # The warning would quote a character of a patient's name. It prints as a labelled box.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        glyphs, outlines, _ = TextToPath().get_glyphs_with_font(font, text)
    return Outline.make_compound_path(
        *(
            Outline((outlines[name][0] + (x, y)) / _LAYOUT_SIZE_POINTS, outlines[name][1])
            for name, x, y, _ in glyphs
        )
    )


@cache
def _list_font_paths(has_arabic: bool) -> list[Path]:
    """Return the fonts in order of preference.

    DejaVu lacks some Urdu and Pashto letters, and letters from two fonts do not join.
    """
    fallback_paths = sorted(FALLBACK_FONT_DIRECTORY.glob("*.ttf"))
    return [*([_ARABIC_FONT_PATH] if has_arabic else []), _BASE_FONT_PATH, *fallback_paths]


@cache
def _register_invisible_font() -> TTFont:
    font = TTFont("InvisibleText", str(_BASE_FONT_PATH))
    font.face.name = b"InvisibleText"  # reportlab merges fonts whose faces have the same name
    pdfmetrics.registerFont(font)
    return font


def _reverse_right_to_left_runs(line: str) -> str:
    """Return `line` with each run of Hebrew, Arabic or Thaana words reversed."""
    return re.sub("[\u0590-\u08ff]+(?:[ \u200c][\u0590-\u08ff]+)*", lambda run: run[0][::-1], line)


def _protect_dates(line: str) -> str:
    """Mark ISO dates as left-to-right: after Arabic text, their fields would be reversed."""
    return re.sub(r"\d{4}-\d\d-\d\d", lambda date: _LEFT_TO_RIGHT + date[0], line)


def _get_width_ems(outline: Outline) -> float:
    return float(np.asarray(outline.vertices)[:, 0].max(initial=0))


@lru_cache(maxsize=4096)
def _measure_advance_ems(text: str) -> float:
    """Return the width of `text` with its side bearings, by placing it between two bars."""
    with_text, without_text = (f"{_LEFT_TO_RIGHT}|{content}|" for content in (text, ""))
    return _get_width_ems(shape_line(with_text)) - _get_width_ems(shape_line(without_text))


def _break_lines(text: str, width_ems: float) -> list[str]:
    """Break `text` at spaces, and between the clusters of any word wider than `width_ems`."""
    lines: list[str] = []
    remaining_ems = 0.0
    for word in text.split():
        chunks = [word] if _measure_advance_ems(word) <= width_ems else _split_clusters(word)
        for index, chunk in enumerate(chunks):
            separator = "" if index else " "
            remaining_ems -= _measure_advance_ems(chunk) + len(separator) * _SPACE_EMS
            if lines and remaining_ems >= 0:
                lines[-1] += separator + chunk
            else:
                lines.append(chunk)
                remaining_ems = width_ems - _measure_advance_ems(chunk)
    return lines


def _split_clusters(word: str) -> list[str]:
    """Split `word` into letters, each with its combining marks and conjoined consonants."""
    clusters = [word[0]]
    for character in word[1:]:
        is_conjoined = unicodedata.combining(clusters[-1][-1]) == _VIRAMA_COMBINING_CLASS
        if is_conjoined or unicodedata.category(character).startswith("M"):
            clusters[-1] += character
        else:
            clusters.append(character)
    return clusters
