"""The canines' section of a patient report."""

from growth_assessment.core.report import ReportEntry, ReportSection
from growth_assessment.features.canine.report import canine_text
from growth_assessment.features.canine.report.images import CanineImages
from growth_assessment.features.canine.report.pdf_page import build_canine_page
from growth_assessment.features.canine.report.plain_summary import build_plain_summary
from growth_assessment.features.canine.report.surgeon_page import (
    build_surgeon_page,
    needs_surgeon_page,
)
from growth_assessment.features.canine.report_input import CanineReportInput
from growth_assessment.features.canine.spec import SPEC
from growth_assessment.reporting.figures import create_image_figure

_PLANNING_LIMITATION = "Bone cover and other planning measures were checked only in simulation."


def build_report_section(entry: ReportEntry) -> ReportSection:
    """Return the section for `entry`, whose result is a CanineReportInput."""
    result: CanineReportInput = entry.result
    assessment = result.assessment
    images = CanineImages(result)
    frontal_view = images.views.get("From the front")
    figure = create_image_figure(frontal_view) if frontal_view else None
    surgical_canines = list(filter(needs_surgeon_page, assessment.detected_canines))
    limitations = [result.teeth.basis] if result.teeth.basis else []
    if surgical_canines:
        limitations.append(_PLANNING_LIMITATION)
    subject = f"{entry.name} · {entry.patient.format_description()}"
    return ReportSection(
        SPEC.title,
        entry.format_source(),
        canine_text.format_headlines(assessment),
        review_reasons=assessment.warnings,
        detail_page=build_canine_page(entry.name, images),
        figure=figure,
        plain_summary=build_plain_summary(assessment, entry.patient.age_years, figure),
        referral_pages=[
            build_surgeon_page(subject, images, canine, limitations) for canine in surgical_canines
        ],
        limitations=limitations,
    )
