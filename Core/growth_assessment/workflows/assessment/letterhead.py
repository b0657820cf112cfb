"""The letterhead of one patient's report in an assessment."""

from collections.abc import Sequence

from growth_assessment.core.job_spec import InputKind
from growth_assessment.core.letterhead import Letterhead
from growth_assessment.io.letterhead import create_dicom_letterhead, read_dicom_fields
from growth_assessment.workflows.assessment.inputs import PatientImage
from growth_assessment.workflows.assessment.settings import AssessmentSettings


def resolve_letterhead(settings: AssessmentSettings, images: Sequence[PatientImage]) -> Letterhead:
    """Return the typed letterhead, completed from the headers of `images` if that is requested."""
    if not settings.prints_dicom_details:
        return settings.letterhead
    headers = [
        read_dicom_fields(image.source.path, image.source.series, image.kind is InputKind.FILM)
        for image in images
        if image.source.path
    ]
    return settings.letterhead.fill_empty_fields(create_dicom_letterhead(headers))
