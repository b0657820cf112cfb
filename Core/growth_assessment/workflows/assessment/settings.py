"""The settings of an assessment, and the names of its outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from growth_assessment.core.letterhead import Letterhead
from growth_assessment.core.patient import Patient
from growth_assessment.workflows.assessment.ages import compute_visit_age

ASSESSMENT_NAME = "assess"  # the `job` key of a patient's record and result.json
REPORT_FILE_NAME = "patient-report.pdf"


@dataclass(frozen=True)
class AssessmentSettings:
    """The settings of a batch of patients.

    Attributes:
        patient: The typed sex, and the typed age at the latest image. Both override DICOM's.
        mm_per_pixel: The pixel size of films whose row gives none.
        enlargement: The enlargement of films whose row gives none.
        models: Model directories, each used by the jobs that accept it.
        options: Values for the fields of any job's `JobSpec.options_type`.
        letterhead: The details to print in the report.
        prints_dicom_details: Whether each patient's DICOM headers complete `letterhead`.
        banner: A warning to print on every page of the report.
        writes_dicom: Whether to write the report and the teeth as DICOM, in the source study.
    """

    output_directory: Path
    patient: Patient = field(default_factory=Patient)
    mm_per_pixel: float | None = None
    enlargement: float | None = None
    models: Sequence[Path] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    worker_count: int = 1
    letterhead: Letterhead = field(default_factory=Letterhead)
    prints_dicom_details: bool = False
    banner: str = ""
    writes_dicom: bool = False

    @property
    def typed_age_years(self) -> float | None:
        """The age at the latest image: as typed, or else from the letterhead's dates."""
        letterhead = self.letterhead
        visit_age_years = compute_visit_age(letterhead.birth_date, letterhead.image_dates)
        return self.patient.age_years or visit_age_years
