"""The CVM stage's section of a patient report."""

from dataclasses import replace
from functools import partial

from growth_assessment.core.report import ReportEntry, ReportFigure, ReportSection
from growth_assessment.features.cvm.report import timeline
from growth_assessment.features.cvm.report.overlay import render_neck_images
from growth_assessment.features.cvm.report.pdf_page import GRAD_CAM_LEGEND, build_cvm_page
from growth_assessment.features.cvm.report.plain_summary import build_plain_summary
from growth_assessment.features.cvm.result import Maturity
from growth_assessment.features.cvm.spec import SPEC
from growth_assessment.reporting import page

_GRAD_CAM_HEIGHT_PIXELS = 320
_GRAD_CAM_SIDE_POINTS = 105
_LIMITATION = (
    "The timing was not checked against measured growth. An automatic stage is often one away "
    "from a rater's."
)


def build_report_section(entry: ReportEntry) -> ReportSection:
    """Return the section for `entry`, whose result is a Maturity."""
    maturity: Maturity = entry.result
    ratios_image, grad_cam = render_neck_images(
        entry.neck_pixels, maturity, _GRAD_CAM_HEIGHT_PIXELS
    )
    detail_page = build_cvm_page(
        entry.name, entry.patient, maturity, ratios_image, has_grad_cam=False
    )
    if grad_cam:
        image = page.create_image(grad_cam, _GRAD_CAM_SIDE_POINTS, _GRAD_CAM_SIDE_POINTS)
        notes = [
            page.create_paragraph(f"Grad-CAM. {GRAD_CAM_LEGEND}", page.NOTE),
            *detail_page.technical_details,
        ]
        widths = _GRAD_CAM_SIDE_POINTS, page.WIDTH_POINTS - _GRAD_CAM_SIDE_POINTS
        columns = page.arrange_columns([[image], notes], widths)
        detail_page = replace(detail_page, technical_details=[columns])
    return ReportSection(
        SPEC.title,
        entry.format_source(),
        [maturity.headline],
        [f"{maturity.timing} The phase is {maturity.phase_basis}."],
        maturity.warnings,
        detail_page,
        figure=ReportFigure(partial(timeline.draw_stage_timeline, maturity), timeline.ASPECT_RATIO),
        plain_summary=build_plain_summary(entry),
        limitations=[_LIMITATION],
    )
