"""The output writers of the `suture` job. Panels import this, so it imports no inference."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from growth_assessment.core.patient import Patient
from growth_assessment.core.pipeline import OutputWriters
from growth_assessment.core.scan import Scan
from growth_assessment.features.suture.result import SutureAssessment
from growth_assessment.io.scene_images import write_scene_palate

if TYPE_CHECKING:
    from growth_assessment.reporting.page import Page


@dataclass(frozen=True)
class AssessedScan:
    """The value of a case. `scan` and `assessment` are in upright coordinates.

    Only the scene needs `scan`, so a panel's export omits it.
    """

    scan: Scan | None
    assessment: SutureAssessment
    patient: Patient


def _write_scene_inputs(directory: Path, value: AssessedScan) -> None:
    if value.scan is not None:
        write_scene_palate(directory, value.scan, value.assessment.region.box.to_ras)


def _render_overlay(value: AssessedScan) -> Image.Image:
    from growth_assessment.features.suture.report.overlay import render_suture_overlay

    return render_suture_overlay(value.assessment)


def _build_page(case_name: str, value: AssessedScan, overlay: Image.Image) -> "Page":
    from growth_assessment.features.suture.report.pdf_page import build_suture_page

    return build_suture_page(case_name, value.patient, value.assessment, overlay)


def _get_assessment(_directory: Path, value: AssessedScan) -> SutureAssessment:
    return value.assessment


OUTPUT_WRITERS = OutputWriters(
    _build_page,
    _render_overlay,
    _write_scene_inputs,
    create_report_result=_get_assessment,
)
