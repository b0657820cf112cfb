"""The midpalatal suture's section of a patient report."""

from dataclasses import replace

from PIL import Image

from growth_assessment.core.report import ReportEntry, ReportSection
from growth_assessment.features.suture.report import planning_images, strip_images, suture_text
from growth_assessment.features.suture.report.overlay import render_suture_overlay
from growth_assessment.features.suture.report.pdf_page import (
    SLICE_WIDTH_PIXELS,
    build_stage_page,
    build_texture_details,
)
from growth_assessment.features.suture.report.plain_summary import build_plain_summary
from growth_assessment.features.suture.result import SutureAssessment
from growth_assessment.features.suture.spec import SPEC
from growth_assessment.features.suture.stages import describe_published_meaning
from growth_assessment.reporting.figures import create_image_figure

_APPENDIX_OVERLAY_HEIGHT_POINTS = 270
_LIMITATION = (
    "The suture's region was checked on one real scan. Its bone thickness, texture and density "
    "were not checked against any reference in patients."
)


def build_report_section(entry: ReportEntry) -> ReportSection:
    """Return the section for `entry`, whose result is a SutureAssessment."""
    assessment: SutureAssessment = entry.result
    details = []
    if prediction := assessment.prediction:
        details.append(f"{prediction.headline} {prediction.basis}")
    if assessment.stage:
        details.append(describe_published_meaning(assessment.stage))
    else:
        details.append("The stage is a clinician's to read and record.")
    palatal_slice = planning_images.render_palatal_slice(assessment, SLICE_WIDTH_PIXELS)
    technical_details = build_texture_details(
        assessment, render_suture_overlay(assessment), _APPENDIX_OVERLAY_HEIGHT_POINTS
    )
    stage_page = build_stage_page(entry.name, entry.patient, assessment, palatal_slice)
    return ReportSection(
        SPEC.title,
        entry.format_source(),
        [suture_text.format_stage(assessment.stage)],
        details,
        assessment.warnings,
        replace(stage_page, technical_details=technical_details),
        figure=create_image_figure(_render_summary_image(assessment, palatal_slice)),
        plain_summary=build_plain_summary(assessment, palatal_slice),
        limitations=[_LIMITATION],
    )


def _render_summary_image(assessment: SutureAssessment, palatal_slice: Image.Image) -> Image.Image:
    """Return the mid-palatal slice beside the flattened images of the whole suture."""
    strips = strip_images.render_flattened_images(assessment, zoom=2)
    width = round(palatal_slice.width * strips.height / palatal_slice.height)
    return strip_images.concatenate_images([palatal_slice.resize((width, strips.height)), strips])
