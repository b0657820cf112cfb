"""Writing one patient's scene, report and DICOM files, from the results of the jobs."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from growth_assessment.core.errors import InputError, WorkerError
from growth_assessment.core.job_spec import InputKind
from growth_assessment.core.report import DeferredResult, ReportEntry
from growth_assessment.core.scene_image import SceneImage
from growth_assessment.workflows.assessment.inputs import (
    PatientImage,
)
from growth_assessment.workflows.assessment.job_runner import PatientJobRunner, Steps
from growth_assessment.workflows.assessment.letterhead import resolve_letterhead
from growth_assessment.workflows.assessment.outcomes import (
    FAILED,
    NOT_APPLICABLE,
    OK,
    JobOutcome,
    describe_error,
)
from growth_assessment.workflows.assessment.requests import (
    PreloadReportRequest,
    WriteReportRequest,
)
from growth_assessment.workflows.assessment.revisions import CorrectedScene
from growth_assessment.workflows.assessment.settings import REPORT_FILE_NAME, AssessmentSettings
from growth_assessment.workflows.batch.case_directory import SCENE_FILE_NAME
from growth_assessment.workflows.batch.case_request import (
    REPORT_RESULT,
    read_report_result,
)
from growth_assessment.workflows.batch.result_scenes import preload_scene_writer
from growth_assessment.workflows.dicom_export.requests import (
    DICOM_DIRECTORY_NAME,
    DicomExportRequest,
)

if TYPE_CHECKING:
    from growth_assessment.workflows.assessment.scene import PatientScene

_SERIES_NAME = "series"
_MIN_SERIES_FILM_COUNT = 2


class PatientOutputWriter:
    """Builds the scene in this process, and has the worker of `runner` draw the report."""

    def __init__(
        self, runner: PatientJobRunner, settings: AssessmentSettings, patient_key: str
    ) -> None:
        self._runner = runner
        self._directory = runner.directory
        self._outcome = runner.outcome
        self._settings = settings
        self._patient_key = patient_key
        self._exit_stack = ExitStack()
        self._scene: PatientScene | None = None
        self._added_indices: set[int] = set()  # of the outcomes whose results are in the scene

    def close(self) -> None:
        """Release the scene."""
        self._exit_stack.close()

    def preload_scene_writers(self) -> Steps[None]:
        """Import each job's scene adapter."""
        for job in self._runner.jobs:
            preload_scene_writer(job)
            yield

    def add_corrections(
        self, scenes: Sequence[CorrectedScene], images: Sequence[PatientImage]
    ) -> Steps[None]:
        """Take each of `images` from the first of `scenes` that has it, before adding results."""
        for scene in scenes:
            yield from self.preload_scene_writers()
            candidates = [image for image in images if scene.is_image_corrected(image.key)]
            try:
                added_images = self._get_scene().add_corrected_images(scene.path, candidates)
            except InputError as error:
                self._outcome.errors.append(
                    f"These results lack the corrections in '{scene.path.parent.name}': {error}"
                )
                continue
            self._outcome.corrected_keys += [image.key for image in added_images]
            if added_images or not self._outcome.corrected_keys:
                self._outcome.notes.append(
                    scene.describe_use([image.name for image in added_images])
                )

    def add_results(self, can_defer: bool = False) -> Steps[None]:
        """Add to the scene each result that it lacks, except any that the report can do without."""
        yield from self.preload_scene_writers()
        for index, outcome in self._list_pending_outcomes():
            assert outcome.image
            directory = self._directory / outcome.directory_name
            is_corrected = outcome.image.key in self._outcome.corrected_keys
            if can_defer and (directory / REPORT_RESULT).exists() and not is_corrected:
                continue
            self._added_indices.add(index)
            try:
                self._get_scene().add_result(outcome.job, outcome.image, directory)
            except Exception as error:  # the other jobs' results are still valid
                message = describe_error(error)
                self._outcome.jobs[index] = replace(outcome, status=FAILED, message=message)
            yield

    def write_outputs(self) -> Steps[None]:
        """Run the series jobs. Then save the scene here, while the worker draws the report."""
        self._runner.worker.prepare(PreloadReportRequest())
        yield from self.add_results(can_defer=True)
        self._run_series_jobs()
        settings = self._settings
        path = self._directory / REPORT_FILE_NAME
        entries = self._read_entries()
        scene_images: list[SceneImage] = []
        saving = self._save_scene(scene_images)
        try:
            letterhead = resolve_letterhead(settings, self._outcome.images)
            request = WriteReportRequest(entries, path, settings.banner, letterhead)
            yield from self._runner.run_request(request, saving)
        except (InputError, WorkerError) as error:
            self._outcome.errors.append(f"No report was written: {error}")
        yield from saving
        if settings.writes_dicom and path.exists():
            yield from self._write_dicom(scene_images)

    def _write_dicom(self, scene_images: list[SceneImage]) -> Steps[None]:
        source_paths = [image.source.path for image in self._outcome.images if image.source.path]
        request = DicomExportRequest(
            self._directory / REPORT_FILE_NAME,
            scene_images,
            list(dict.fromkeys(source_paths)),
            self._directory / DICOM_DIRECTORY_NAME,
        )
        try:
            files = yield from self._runner.run_request(request, iter(()))
            self._outcome.notes += files.warnings
        except (InputError, WorkerError) as error:
            self._outcome.errors.append(f"No DICOM was written: {error}")

    def _save_scene(self, scene_images: list[SceneImage]) -> Steps[None]:
        """Complete and save the scene. `scene_images` receives its images for a DICOM export."""
        yield from self.add_results()
        try:
            self._get_scene().store_notices(self._outcome.jobs)
            if self._settings.writes_dicom:
                scene_images += self._get_scene().read_images()
            self._get_scene().save_bundle(self._directory / SCENE_FILE_NAME)
        except (InputError, OSError) as error:
            self._outcome.errors.append(f"No scene was written: {error}")
        yield

    def _read_entries(self) -> list[ReportEntry]:
        """Return the report's entries: those of the scene, and the deferred results."""
        deferred_entries = []
        for _, outcome in self._list_pending_outcomes():
            read_result = partial(read_report_result, self._directory / outcome.directory_name)
            deferred_entries.append(outcome.create_entry(DeferredResult(read_result)))
        return self._get_scene().read_entries(self._outcome.jobs, deferred_entries)

    def _list_pending_outcomes(self) -> list[tuple[int, JobOutcome]]:
        """Return each outcome whose result is not yet in the scene, with its index."""
        return [
            (index, outcome)
            for index, outcome in enumerate(self._outcome.jobs)
            if outcome.has_result and outcome.image and index not in self._added_indices
        ]

    def _run_series_jobs(self) -> None:
        films = self._get_scene().list_dated_films()
        if len(films) < _MIN_SERIES_FILM_COUNT:
            return
        for job in self._runner.select_jobs(InputKind.SERIES):
            outcome = JobOutcome(job, _SERIES_NAME, None, OK, has_result=True)
            directory = self._directory / outcome.directory_name
            try:
                self._get_scene().add_series(job, _SERIES_NAME, films, directory)
            except InputError as error:
                outcome = JobOutcome(job, _SERIES_NAME, None, NOT_APPLICABLE, str(error))
            self._outcome.jobs.append(outcome)

    def _get_scene(self) -> "PatientScene":
        if self._scene is None:
            from growth_assessment.mrml.bundles import create_private_scene
            from growth_assessment.workflows.assessment.scene import PatientScene

            scene = self._exit_stack.enter_context(
                create_private_scene(self._runner.worker.directory)
            )
            self._scene = PatientScene(scene, self._patient_key)
        return self._scene
