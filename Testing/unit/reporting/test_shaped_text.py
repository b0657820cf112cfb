"""Text in any script prints with real glyphs, in the right order, and can be copied."""

import unicodedata

import numpy as np
import pypdfium2
import pytest

from growth_assessment.reporting import page
from growth_assessment.reporting.shaped_text import shape_line

# The word for "patient" or "name" in each script.
WORDS = ["환자", "ผู้ป่วย", "रोगी", "患者", "なまえ", "مريض", "מטופל", "பெயர்", "ឈ្មោះ", "ስም"]


def write_pdf(directory, flowable):
    path = directory / "text.pdf"
    page.write_pages(path, [page.Page("", "", [flowable])])
    return pypdfium2.PdfDocument(path.read_bytes())[0]


def render_body(pdf_page):
    """Return the ink of the page above its footer, at two pixels a point."""
    return pdf_page.render(scale=2, grayscale=True).to_numpy().squeeze()[:-80] < 128


def get_vertices(text):
    return np.asarray(shape_line(text).vertices)


@pytest.mark.parametrize("word", WORDS)
def test_word_is_printed_and_can_be_copied(tmp_path, word):
    pdf_page = write_pdf(tmp_path, page.create_paragraph(word))
    assert word in pdf_page.get_textpage().get_text_range()
    assert render_body(pdf_page).sum() > 30
    # A missing glyph is one box for a whole script, so two letters would have one outline.
    letters = [letter for letter in word if unicodedata.category(letter) == "Lo"]
    assert not np.array_equal(get_vertices(letters[0]), get_vertices(letters[1]))


def test_first_hebrew_letter_is_on_the_right():
    # Lamed is the only letter that rises above the others.
    vertices = get_vertices("לממ")
    assert vertices[vertices[:, 1].argmax(), 0] > 0.6 * vertices[:, 0].max()


@pytest.mark.parametrize("letter", ["ب", "ٹ"])
def test_arabic_letters_join(letter):
    assert get_vertices(letter * 4)[:, 0].max() < 0.7 * 4 * get_vertices(letter)[:, 0].max()


def test_devanagari_vowel_sign_precedes_its_consonant():
    # The last glyph drawn is the consonant, moved right by the vowel sign that follows it in text.
    shaped_consonant = get_vertices("कि")[-len(get_vertices("क")) :]
    assert np.allclose(shaped_consonant[:, 1], get_vertices("क")[:, 1])
    assert shaped_consonant[:, 0].max() > get_vertices("क")[:, 0].max() + 0.1


def test_date_after_arabic_text_keeps_its_order(tmp_path):
    ink = [
        render_body(write_pdf(tmp_path, page.create_paragraph(f"مريض {date}")))
        for date in ("2011-03-02", "2088-03-02")
    ]
    left = np.flatnonzero(ink[0].any(axis=0))[0]
    changed_columns = np.flatnonzero((ink[0] != ink[1]).any(axis=0)) - left
    assert changed_columns.max() < 2 * 4.5 * 0.64 * page.BODY.fontSize  # within the first digits


@pytest.mark.parametrize("text", ["患者" * 100, "مريض " * 100, "ผู้ป่วย" * 60])
def test_long_text_wraps_within_the_margins(tmp_path, text):
    ink = render_body(write_pdf(tmp_path, page.create_paragraph(text)))
    right_points = np.flatnonzero(ink.any(axis=0))[-1] / 2 - page.MARGIN_POINTS
    assert 0.8 * page.WIDTH_POINTS < right_points <= page.WIDTH_POINTS + 1
    assert np.ptp(np.flatnonzero(ink.any(axis=1))) / 2 > page.BODY.leading


def test_table_cell_and_decomposed_text_are_printed(tmp_path):
    table = page.create_table([["Name"], [unicodedata.normalize("NFD", "환자")]], [100], [])
    assert "환자" in write_pdf(tmp_path, table).get_textpage().get_text_range()
