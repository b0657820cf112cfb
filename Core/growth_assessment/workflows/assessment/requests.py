"""The worker's requests during an assessment: the jobs on one image, and the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from growth_assessment.core.errors import InputError, WorkerError, WrongImageError
from growth_assessment.core.job_spec import InputKind
from growth_assessment.core.letterhead import Letterhead
from growth_assessment.core.report import ReportEntry
from growth_assessment.core.requests import Request
from growth_assessment.core.shared_results import share_results
from growth_assessment.datasets.case_inputs import ScanInput
from growth_assessment.io.scene_images import unify_scene_scans
from growth_assessment.registry import get_job_spec
from growth_assessment.worker.execution import execute_request
from growth_assessment.workflows.batch.case_request import CaseResponse, RunCaseRequest
from growth_assessment.workflows.patient_report.pdf import write_patient_pdf

type JobResponse = CaseResponse | InputError | WorkerError


@dataclass(frozen=True)
class RunImageJobsRequest(Request[list[JobResponse]]):
    """Runs several jobs on one image, which is read and localized once.

    Attributes:
        requests: One request for each job. Their inputs refer to one `FilmInput` or `ScanInput`.
        scan: That input, if the image is a scan.
    """

    requests: Sequence[RunCaseRequest]
    scan: ScanInput | None = None

    def execute(self) -> list[JobResponse]:
        """Return each job's response or error. A failure does not stop the other jobs."""
        responses: list[JobResponse] = []
        with share_results():
            for request in self.requests:
                responses.append(_run_job(request))
                if not self.scan and isinstance(responses[0], WrongImageError):
                    return responses * len(self.requests)
            directories = [
                request.case.directory
                for request, response in zip(self.requests, responses, strict=True)
                if isinstance(response, CaseResponse)
                and get_job_spec(request.job).input_kind is InputKind.SCAN
            ]
            if self.scan and len(directories) > 1:
                unify_scene_scans(directories, self.scan.read_scan().voxels)
        return responses


def _run_job(request: RunCaseRequest) -> JobResponse:
    try:
        return execute_request(request)
    except (InputError, WorkerError) as error:
        return type(error)(str(error))  # without the traceback, whose frames hold the image


@dataclass(frozen=True)
class PreloadReportRequest(Request[None]):
    """Loads the drawing libraries and fonts, while the parent builds the scene."""

    def execute(self) -> None:
        """Load them."""
        from growth_assessment.reporting.page import register_fonts

        register_fonts()


@dataclass(frozen=True)
class WriteReportRequest(Request[None]):
    """Writes a patient's report to `path`."""

    entries: Sequence[ReportEntry]
    path: Path
    banner: str
    letterhead: Letterhead

    def execute(self) -> None:
        """Write the report."""
        write_patient_pdf(self.entries, self.path, self.banner, self.letterhead)
