"""How each job of an assessment ended, and the patient's result.json and table row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from growth_assessment.core.errors import InputError, WorkerError
from growth_assessment.core.job_spec import InputKind
from growth_assessment.core.report import ReportEntry
from growth_assessment.io.error_log import report_unexpected_error
from growth_assessment.io.tables import write_table
from growth_assessment.registry import JOB_NAMES
from growth_assessment.workflows.assessment.inputs import PatientImage
from growth_assessment.workflows.assessment.settings import ASSESSMENT_NAME
from growth_assessment.workflows.batch.case_request import CaseResponse, write_result
from growth_assessment.workflows.discovery.films import SKIPPED_TABLE

OK, FAILED, NOT_APPLICABLE = "ok", "failed", "not applicable"
_MAX_REASON_COUNT = 5


@dataclass(frozen=True)
class JobOutcome:
    """How one job ended on one image, or on the series of films.

    Attributes:
        name: The name of the image or series.
        image: None for the series.
        message: The cause of a status other than `OK`.
        has_result: Whether the job wrote its result.json, which a failed job may do.
    """

    job: str
    name: str
    image: PatientImage | None
    status: str
    message: str = ""
    has_result: bool = False

    @property
    def directory_name(self) -> str:
        """The directory of the job's files, relative to the patient's."""
        return f"{self.job}/{self.name}"

    def create_entry(self, result: object) -> ReportEntry:
        """Return the report's entry for a `result` of this job that is not read from the scene."""
        assert self.image
        reasons = self.image.review_reasons
        return ReportEntry(self.job, self.name, self.image.patient, result, review_reasons=reasons)

    def format_stored_reason(self) -> str:
        """Return `message` for the scene and the report, unless it may quote a file's path."""
        if self.image is None:  # a later correction does not run the job again
            return f"At the assessment: {self.message}"
        path = self.image.source.path
        if re.search(r"[/\\]", self.message) or (path and path.name in self.message):
            return "The analysis failed. The assessment's results.csv gives the cause."
        return self.message

    def to_json(self) -> dict[str, Any]:
        """Serialize to an item of `results` in the patient's result.json."""
        return {
            "job": self.job,
            "name": self.name,
            "status": self.status,
            "message": self.message,
            "directory": self.directory_name if self.has_result else None,
        }


@dataclass
class PatientOutcome:
    """The state of one patient's assessment.

    Attributes:
        images: The images that a job has run on, and that were not passed over.
        skipped: Each path that is passed over, with the reason.
        errors: The failures that belong to no job.
        notes: The warnings that belong to no job.
        has_comments: Whether the report has typed comments, which are stored nowhere else.
        corrected_keys: The keys of the images that are taken from a corrected scene.
    """

    name: str
    skipped: list[tuple[str, str]]
    images: list[PatientImage] = field(default_factory=list)
    jobs: list[JobOutcome] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    has_comments: bool = False
    corrected_keys: list[str] = field(default_factory=list)

    def list_assessed_images(self) -> list[PatientImage]:
        """Return the image of each job that has a result."""
        return [outcome.image for outcome in self.jobs if outcome.image and outcome.has_result]

    def check_has_result(self) -> None:
        """Raise InputError, with the causes, unless a job has a result."""
        if self.list_assessed_images():
            return
        reasons = [f"{path}: {reason}" for path, reason in self.skipped[-_MAX_REASON_COUNT:]]
        messages = self.list_failures() or ["No lateral film or scan was found.", *reasons]
        raise InputError(" ".join(messages))

    def list_failures(self) -> list[str]:
        """Return a message for each failure."""
        jobs_by_cause: dict[tuple[str, str], list[str]] = {}
        for outcome in self.jobs:
            if outcome.status == FAILED:
                jobs_by_cause.setdefault((outcome.name, outcome.message), []).append(outcome.job)
        messages = [
            f"{name} ({', '.join(jobs)}): {message}"
            for (name, message), jobs in jobs_by_cause.items()
        ]
        return [*messages, *self.errors]

    def list_warnings(self) -> list[str]:
        """Return the failures, the causes of jobs that did not apply, and the ages to review."""
        warnings = self.list_failures() + self.notes
        for outcome in self.jobs:
            if outcome.status == NOT_APPLICABLE:
                warnings.append(f"{outcome.name} ({outcome.job}): {outcome.message}")
        warnings += [
            f"{image.name}: {reason}" for image in self.images for reason in image.review_reasons
        ]
        return warnings

    def write_files(self, directory: Path) -> CaseResponse:
        """Write the patient's result.json and table of skipped files, and return the table row."""
        skipped_rows = [{"path": path, "reason": reason} for path, reason in sorted(self.skipped)]
        if skipped_rows:
            write_table(directory / SKIPPED_TABLE, skipped_rows)
        content = {
            "images": [_serialize_image(image) for image in self.images],
            "results": [outcome.to_json() for outcome in self.jobs],
            "passed_over": skipped_rows,
            "has_comments": self.has_comments,
            "corrected_keys": self.corrected_keys,
            "warnings": self.list_warnings(),
        }
        write_result(directory, ASSESSMENT_NAME, self.name, content)
        return CaseResponse(self._build_row(), [], is_complete=not self.list_failures())

    def _build_row(self) -> dict[str, Any]:
        kinds = [image.kind for image in self.images]
        notices = self.list_warnings()
        if self.skipped:
            notices.append(f"Passed over {len(self.skipped)}; see {SKIPPED_TABLE}.")
        return {
            "status": FAILED if self.list_failures() else OK,
            "message": " ".join(notices),
            "age": max(filter(None, (image.age.years for image in self.images)), default=None),
            "sex": self.images[0].sex,
            "films": kinds.count(InputKind.FILM),
            "scans": kinds.count(InputKind.SCAN),
            **{job: _summarize_statuses(job, self.jobs) for job in JOB_NAMES},
        }


def describe_error(error: Exception) -> str:
    """Return the message to show for `error`, which is logged if it is unexpected."""
    if isinstance(error, InputError | WorkerError | OSError):
        return str(error)
    return report_unexpected_error(error, "Assessing a patient")


def _serialize_image(image: PatientImage) -> dict[str, Any]:
    return {
        "name": image.name,
        "kind": image.kind.value,
        "path": image.relative_path,
        "series": image.source.series,
        "key": image.key,
        "patient": image.patient.to_json(),
    }


def _summarize_statuses(job: str, outcomes: Sequence[JobOutcome]) -> str:
    statuses = {outcome.status for outcome in outcomes if outcome.job == job}
    return next((status for status in (FAILED, OK) if status in statuses), NOT_APPLICABLE)
