"""The layout of a patient report's pages, from sections of no particular job."""

from datetime import date

import numpy as np
import pypdfium2
import pytest
from PIL import Image
from reportlab.platypus import Spacer

from growth_assessment.core.letterhead import Letterhead
from growth_assessment.core.report import PlainSummary, ReportFigure, ReportSection
from growth_assessment.reporting import page
from growth_assessment.reporting.patient import layout
from growth_assessment.reporting.patient.document import build_patient_pages
from support.files import read_page_texts

LETTERHEAD = Letterhead(
    clinic="<b>Clinic</b> & Co\nSecond line",
    patient_name='<font size="90">Name',
    patient_id="=1+1",
    birth_date=date(2015, 3, 4),
    image_dates=[date(2024, 5, 6)],
    comments="First <br/> comment\nSecond comment",
    signer="The <i>signer",
)


def create_section(label, figure_widths=None):
    def create_flowable(width_points, height_points):
        if figure_widths is not None:
            figure_widths.append(width_points)
        return Spacer(width_points, height_points)

    figure = ReportFigure(create_flowable, 1.2)
    technical_details = [page.create_paragraph(f"{label} hash")]
    return ReportSection(
        label,
        "image",
        [f"{label} headline"],
        ["A detail of the result, which takes more than one line beside its figure."],
        detail_page=page.Page(f"{label} details", "", [], technical_details=technical_details),
        figure=figure,
        plain_summary=PlainSummary(f"{label} topic", "Why.", ["What."], "Not very.", figure),
        limitations=[f"{label} limitation."],
    )


def write_report(path, sections, letterhead):
    page.write_pages(path, build_patient_pages("Subject", sections, ["image"], letterhead))
    return read_page_texts(path)


@pytest.mark.parametrize("section_count", [1, 2, 3, 4])
def test_first_two_pages_fit_unscaled_with_legible_figures(section_count):
    widths = []
    sections = [create_section(f"Job {index}", widths) for index in range(section_count)]
    for first_page in build_patient_pages("Subject", sections, ["image"], LETTERHEAD)[:2]:
        assert layout.compute_free_height([*first_page.header, *first_page.content]) >= 0
    assert len(widths) == 2 * section_count
    assert min(widths) >= 160


def test_technical_details_are_only_in_the_appendix_and_limitations_on_page_1(tmp_path):
    summary, family, details, appendix = write_report(
        tmp_path / "a.pdf", [create_section("Job")], Letterhead()
    )
    assert "Job limitation." in summary
    assert "Details: page 3" in summary
    assert "appendix starts on page 4" in summary
    assert "Job topic" in family
    assert "Job hash" not in summary + family + details
    assert "Job hash" in appendix
    assert not any(word in summary for word in ("Signature", "comments", "Born"))


def test_letterhead_is_printed_literally_and_names_the_patient_on_every_page(tmp_path):
    pages = write_report(tmp_path / "a.pdf", [create_section("Job")], LETTERHEAD)
    for text in ("<b>Clinic</b> & Co", "2024-05-06", "First <br/> comment", "The <i>signer"):
        assert text in pages[0]
    for text in ('<font size="90">Name', "Born 2015-03-04", "ID =1+1"):
        assert all(text in page_text for page_text in pages)


def test_long_comments_continue_in_full_on_their_own_pages(tmp_path):
    comments = "\n".join([*(f"line-{index}." for index in range(80)), "§" * 9000])
    letterhead = Letterhead(comments=comments)
    summary, *pages = write_report(tmp_path / "a.pdf", [create_section("Job")], letterhead)
    comment_pages = [text for text in pages if text.startswith("Clinician's comments")]
    assert len(comment_pages) >= 3
    assert all(f"line-{index}." in " ".join(comment_pages) for index in range(80))
    assert "".join(comment_pages).count("§") == 9000
    assert "See page 2." in summary
    assert f"Page {len(comment_pages) + 2} is for the patient" in summary


def test_image_on_two_pages_is_stored_once_and_keeps_its_colors(tmp_path):
    red, blue = (Image.new("RGB", (40, 40), color) for color in ("red", "blue"))
    pages = [page.Page("", "", [page.create_image(image, 400, 400)]) for image in (red, blue, red)]
    page.write_pages(path := tmp_path / "a.pdf", pages)
    assert path.read_bytes().count(b"/DCTDecode") == 2
    colors = [
        pdf_page.render().to_pil().getpixel((200, 250)) for pdf_page in pypdfium2.PdfDocument(path)
    ]
    assert np.allclose(colors, [(255, 0, 0), (0, 0, 255), (255, 0, 0)], atol=3)
