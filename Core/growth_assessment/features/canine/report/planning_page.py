"""The PDF page for planning: the panorama, the planning measurements and the root sections."""

from reportlab.platypus import Flowable

from growth_assessment.features.canine.report import canine_text, panorama, root_sections
from growth_assessment.features.canine.report.images import CanineImages
from growth_assessment.reporting import page
from growth_assessment.reporting.scan_images import create_montage


def build_planning_page(case: str, images: CanineImages) -> page.Page:
    """Lay out the page that follows the canines' first page."""
    assessment = images.result.assessment
    content: list[Flowable] = []
    if image := images.panorama:
        content.append(page.create_image(image, page.WIDTH_POINTS, 215))
        content.append(page.create_paragraph(panorama.CAPTION, page.SMALL))
    rows = [canine_text.HEADER, *canine_text.build_planning_rows(assessment)]
    notes = [
        page.create_paragraph(reason, page.NOTE)
        for reason in canine_text.format_null_reasons(assessment)
    ]
    if notes:
        notes.insert(0, page.create_paragraph("Not measured", page.HEADING))
    table = page.create_table(rows, (110, 85, 85), [])
    content.append(page.arrange_columns([[table], notes], (295, 228)))
    content.append(page.create_paragraph(canine_text.PLANNING_DEFINITIONS, page.SMALL))
    for number, canine in assessment.roots_to_grade.items():
        grade = canine_text.format_grade(canine, number)
        heading = f"Root of {number}, near canine {canine.number}. Resorption: {grade}"
        panes = images.root_sections[number]
        content.append(page.create_paragraph(heading, page.HEADING))
        # Two rows of larger sections fit on the page only for one or two roots.
        pane_rows = [panes[:4], panes[4:]] if len(assessment.roots_to_grade) <= 2 else [panes]
        height_points = 260 if len(assessment.roots_to_grade) == 1 else 150
        content.append(
            page.create_image(create_montage(pane_rows), page.WIDTH_POINTS, height_points)
        )
    if assessment.roots_to_grade:
        caption = f"{root_sections.CAPTION} {canine_text.RESORPTION_DEFINITION}"
        content.append(page.create_paragraph(caption, page.SMALL))
    return page.Page("Canine planning", case, content)
