"""The PDF pages of a suture."""

from dataclasses import replace

from PIL.Image import Image
from reportlab.platypus import Flowable

from growth_assessment.core.patient import Patient
from growth_assessment.features.suture.report import planning_images, suture_text
from growth_assessment.features.suture.report.stage_drawings import draw_stage_strip
from growth_assessment.features.suture.result import SutureAssessment
from growth_assessment.features.suture.stages import STAGES, describe_published_meaning
from growth_assessment.features.suture.texture import SETTINGS_TEXT
from growth_assessment.reporting import page

SLICE_WIDTH_PIXELS = 690
_OVERLAY_HEIGHT_POINTS = 470
_LEGEND = (
    "Blue frames the region whose slices are merged, the yellow dots follow the flattened view, "
    "and pink marks the "
    "automatic density samples. Green points are automatic; blue points and samples were placed "
    "by a person. Cortical is the flattened view of the densest layers: it shows a gap best, and "
    "hides dense lines. The profiles run back from the anterior end: blue is the suture, and grey "
    "the bone beside it."
)


def build_suture_page(
    case: str, patient: Patient, assessment: SutureAssessment, overlay: Image
) -> page.Page:
    """Lay out the suture's two pages. `overlay` is the output of `render_suture_overlay`."""
    palatal_slice = planning_images.render_palatal_slice(assessment, SLICE_WIDTH_PIXELS)
    stage_page = build_stage_page(case, patient, assessment, palatal_slice)
    details = build_texture_details(assessment, overlay, _OVERLAY_HEIGHT_POINTS)
    texture_page = page.Page("Suture region and texture", stage_page.subject, details)
    return replace(stage_page, continuations=[texture_page])


def build_stage_page(
    case: str, patient: Patient, assessment: SutureAssessment, palatal_slice: Image
) -> page.Page:
    """Lay out the stage and the planning measures, around the output of `render_palatal_slice`."""
    content = [
        *(page.create_paragraph(warning, page.WARNING) for warning in assessment.warnings),
        *_build_stage_section(assessment, palatal_slice),
        *_build_planning_section(assessment),
    ]
    return page.Page("Midpalatal suture", f"{case} · {patient.format_description()}", content)


def _build_stage_section(assessment: SutureAssessment, palatal_slice: Image) -> list[Flowable]:
    stages = [
        page.create_image(draw_stage_strip(assessment.stage, 260), 200, 80),
        *(
            page.create_paragraph(
                f"{stage}. {text}", page.NOTE_BOLD if stage == assessment.stage else page.NOTE
            )
            for stage, text in STAGES.items()
        ),
    ]
    if assessment.stage:
        meaning = describe_published_meaning(assessment.stage)
        stages += [
            page.create_paragraph("Published meaning", page.HEADING),
            page.create_paragraph(meaning, page.NOTE),
        ]
    stages += [
        page.create_paragraph(note, page.WARNING)
        for note in suture_text.list_slice_notes(assessment)
    ]
    return [
        page.create_paragraph(suture_text.format_stage(assessment.stage), page.HEADING),
        page.arrange_columns([[page.create_image(palatal_slice, 300, 350)], stages], (310, 213)),
    ]


def _build_planning_section(assessment: SutureAssessment) -> list[Flowable]:
    values: list[Flowable] = []
    if rows := suture_text.build_planning_rows(assessment):
        values.append(page.create_table([["Placed by hand", ""], *rows], (90, 60), []))
    else:
        values.append(page.create_paragraph("No miniscrew site or molar is placed.", page.NOTE))
    notes = [
        *(
            page.create_paragraph(reason, page.WARNING)
            for reason in suture_text.list_planning_reasons(assessment)
        ),
        page.create_paragraph(suture_text.THICKNESS_NOTE, page.SMALL),
        page.create_paragraph(suture_text.TRANSVERSE_NOTE, page.SMALL),
    ]
    thickness_map = page.create_image(
        planning_images.render_thickness_map(assessment, 400), 185, 220
    )
    content = [
        page.create_paragraph("Bone thickness and first molars", page.HEADING),
        page.arrange_columns([[thickness_map], values, notes], (193, 160, 170)),
    ]
    if sections := planning_images.render_site_sections(assessment, 8, 6):
        content.append(page.create_image(sections, page.WIDTH_POINTS, 90))
    return content


def build_texture_details(
    assessment: SutureAssessment, overlay: Image, overlay_height_points: float
) -> list[Flowable]:
    """Lay out the overlay, the texture and density tables, any prediction, and the models."""
    texture = page.create_table(
        [["Texture", "", ""], *suture_text.build_texture_rows(assessment)], (52, 56, 42), []
    )
    density = page.create_table(
        [["Density", "", ""], *suture_text.build_density_rows(assessment)], (80, 56, 42), []
    )
    columns = [
        [texture, page.create_paragraph(SETTINGS_TEXT, page.SMALL)],
        [density, page.create_paragraph(suture_text.RATIO_NOTE, page.SMALL)],
    ]
    models = [
        assessment.region.model,
        assessment.prediction.model if assessment.prediction else None,
    ]
    return [
        page.create_image(overlay, page.WIDTH_POINTS, overlay_height_points),
        page.create_paragraph(_LEGEND, page.SMALL),
        page.arrange_columns(columns, (238, 285)),
        *_build_prediction_section(assessment),
        page.create_paragraph(f"Models: {', '.join(filter(None, models)) or 'none'}.", page.SMALL),
    ]


def _build_prediction_section(assessment: SutureAssessment) -> list[Flowable]:
    if not (prediction := assessment.prediction):
        return []
    rows = list(zip(*suture_text.build_probability_rows(assessment), strict=True))
    return [
        page.create_paragraph(prediction.headline, page.HEADING),
        page.arrange_columns(
            [
                [
                    page.create_table(
                        rows, [42] * len(rows[0]), [("ALIGN", (0, 0), (-1, -1), "CENTER")]
                    )
                ],
                [page.create_paragraph(prediction.basis, page.NOTE)],
            ],
            (238, 285),
        ),
    ]
