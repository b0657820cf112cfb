"""The suture's stage in plain language, for the patient and family."""

from dataclasses import replace

from PIL.Image import Image

from growth_assessment.core.report import PlainSummary
from growth_assessment.features.suture.result import COMPARABLE_VOXEL_MM, SutureAssessment
from growth_assessment.reporting.figures import create_image_figure

_ASPECT_RATIO = 1.2
_STAGE_CLAUSES = {
    "A": "still open",
    "B": "still open",
    "C": "still open, at the last step before it starts to close",
    "D": "closed at the back",
    "E": "closed at the back and further forward too",
}
_EXPLANATION = (
    "The roof of the mouth is made of two halves that meet in a seam along the middle. "
    "The seam tends to close with age, but the timing varies a lot between people."
)


def build_plain_summary(assessment: SutureAssessment, palatal_slice: Image) -> PlainSummary:
    """Summarize the stage that the clinician recorded. A model's prediction is never stated."""
    if assessment.stage:
        finding = f"Your clinician read the seam as {_STAGE_CLAUSES[assessment.stage]}."
        uncertainty = "It is a judgement from a picture, and clinicians can differ."
    else:
        finding = "No answer is recorded on whether the seam has closed."
        uncertainty = "The computer only prepares the picture, for your clinician to judge."
    if assessment.review_reasons:
        uncertainty += " The picture may not show the whole seam correctly."
    if assessment.voxel_mm > COMPARABLE_VOXEL_MM:
        uncertainty += " On a scan with this level of detail, an open seam can look closed."
    figure = replace(create_image_figure(palatal_slice), aspect_ratio=_ASPECT_RATIO)
    return PlainSummary("The roof of the mouth", _EXPLANATION, [finding], uncertainty, figure)
