"""One patient's assessment as a case of a batch, in steps that keep a GUI responsive."""

import shutil
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import cast

from growth_assessment.core.errors import InputError
from growth_assessment.core.job_spec import InputKind
from growth_assessment.io.files import read_json
from growth_assessment.io.output_manifest import find_unused_path
from growth_assessment.worker.process import Worker
from growth_assessment.workflows.assessment.inputs import (
    PatientInput,
)
from growth_assessment.workflows.assessment.job_runner import PatientJobRunner, Steps
from growth_assessment.workflows.assessment.outcomes import (
    PatientOutcome,
    describe_error,
)
from growth_assessment.workflows.assessment.outputs import PatientOutputWriter
from growth_assessment.workflows.assessment.settings import REPORT_FILE_NAME, AssessmentSettings
from growth_assessment.workflows.batch.case_request import (
    CaseResponse,
)
from growth_assessment.workflows.batch.job_case import JobConfiguration
from growth_assessment.workflows.batch.planning import CasePlan

_PREVIOUS_REPORT_FILE_NAME = "patient-report-previous.pdf"


class RunningPatientCase:
    """Runs the jobs on each image in the worker, while this process builds the scene."""

    can_overlap = False

    def __init__(
        self,
        worker: Worker,
        plan: CasePlan,
        directory: Path,
        jobs: Mapping[str, JobConfiguration],
        settings: AssessmentSettings,
    ) -> None:
        self.plan = plan
        self.directory = directory
        self._worker = worker
        self._settings = settings
        self._input = cast(PatientInput, plan.input)
        self._outcome = PatientOutcome(
            plan.task.name,
            list(self._input.skipped),
            notes=list(self._input.notes),
            has_comments=bool(settings.letterhead.comments),
        )
        self._runner = PatientJobRunner(worker, directory, jobs, self._outcome)
        self._response: CaseResponse | Exception | None = None
        self._steps = self._assess_patient()

    @property
    def progress(self) -> float:
        """The fraction of the requests that have ended: one for each image, and the report."""
        return min(self._runner.response_count / (len(self._input.images) + 1), 1)

    def poll_worker(self) -> bool:
        """Do the next step, and return whether the assessment has ended."""
        try:
            next(self._steps)
        except StopIteration as stop:
            self._response = stop.value
        except Exception as error:  # one patient's failure must not stop the batch
            self._response = InputError(describe_error(error))
            if self._worker.is_busy:
                self._worker.stop()
        return self._response is not None

    def finish_case(self) -> CaseResponse | Exception:
        """Return the patient's row, or the error that left the patient without a result."""
        assert self._response is not None
        return self._response

    def close(self) -> None:
        """Release the scene."""
        self._steps.close()

    def _assess_patient(self) -> Steps[CaseResponse]:
        runner, images = self._runner, self._input.images
        with closing(PatientOutputWriter(runner, self._settings, self.plan.cache_key)) as writer:
            # An import takes longer than a film, so it overlaps a scan if there is one.
            has_scan = any(image.kind is InputKind.SCAN for image in images)
            imports = iter(()) if has_scan else writer.preload_scene_writers()
            scans = yield from runner.assess_films(images, self._settings.typed_age_years, imports)
            yield from writer.add_corrections(
                self._input.corrected_scenes, [*self._outcome.images, *scans]
            )
            for scan in scans:
                yield from runner.assess_scan(scan, writer.add_results(can_defer=True))
            self._outcome.check_has_result()
            yield from writer.write_outputs()
        self._keep_commented_report()
        return self._outcome.write_files(self.directory)

    def _keep_commented_report(self) -> None:
        """Copy the report that is about to be replaced, if it holds typed comments."""
        directory = self.plan.case_directory.path
        with suppress(FileNotFoundError, ValueError):
            if read_json(directory / "result.json").get("has_comments"):
                path = find_unused_path(directory / _PREVIOUS_REPORT_FILE_NAME)
                shutil.copyfile(directory / REPORT_FILE_NAME, path)
                self._outcome.notes.append(f"The report with the earlier comments is {path.name}.")
