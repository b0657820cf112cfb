"""The PDF page of a canine assessment."""

from reportlab.platypus import Flowable

from growth_assessment.features.canine.report import canine_text
from growth_assessment.features.canine.report.images import CanineImages
from growth_assessment.features.canine.report.planning_page import build_planning_page
from growth_assessment.features.canine.result import CanineAssessment
from growth_assessment.features.canine.teeth import Teeth
from growth_assessment.reporting import page
from growth_assessment.reporting.scan_images import create_montage

_EXPANDED_LABELS = {
    "Alpha": "Angle to the midline (alpha)",
    "Tilt": "Tilt from the vertical",
    "d": "Tip above the occlusal plane (d)",
    "Sector": "Sector (1 distal, 5 mesial)",
}


def build_canine_page(case: str, images: CanineImages) -> page.Page:
    """Lay out the canines' pages."""
    teeth, assessment = images.result.teeth, images.result.assessment
    rendering = create_montage([list(images.views.values())]) if images.views else None
    content = [
        *(
            page.create_paragraph(line, page.HEADING)
            for line in canine_text.format_headlines(assessment)
        ),
        *([page.create_image(rendering, page.WIDTH_POINTS, 140)] if rendering else []),
        page.create_paragraph(canine_text.IMAGE_CAPTION, page.SMALL),
        page.create_image(images.overlay, page.WIDTH_POINTS, 262),
        page.arrange_columns(
            [_build_measurement_table(assessment), _build_notes(teeth, assessment)], (328, 195)
        ),
        page.create_paragraph(canine_text.DEFINITIONS, page.SMALL),
    ]
    planning_pages = [build_planning_page(case, images)] if assessment.detected_canines else []
    model_text = f"Model: {teeth.model}" if teeth.model else "Drawn by hand"
    technical_details = [page.create_paragraph(model_text, page.SMALL)]
    return page.Page("Maxillary canines", case, content, planning_pages, technical_details)


def _build_measurement_table(assessment: CanineAssessment) -> list[Flowable]:
    style = [
        ("TEXTCOLOR", (column, 1), (column, -1), page.WARNING_COLOR)
        for column, canine in enumerate(assessment.canines.values(), 1)
        if canine and canine.needs_review
    ]
    rows = [
        [_EXPANDED_LABELS.get(label, label), *values]
        for label, *values in canine_text.build_measure_rows(assessment)
    ]
    return [page.create_table([canine_text.HEADER, *rows], (130, 94, 94), style)]


def _build_notes(teeth: Teeth, assessment: CanineAssessment) -> list[Flowable]:
    notes = []
    if assessment.warnings:
        notes.append(page.create_paragraph("Before you rely on this", page.HEADING))
        notes += [page.create_paragraph(warning, page.WARNING) for warning in assessment.warnings]
    return [
        *notes,
        page.create_paragraph("What it rests on", page.HEADING),
        page.create_paragraph(teeth.basis, page.NOTE),
    ]
