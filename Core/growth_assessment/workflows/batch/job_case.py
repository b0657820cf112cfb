"""The cases of a batch that runs one job: one request in the worker, and the scene here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from growth_assessment.core.errors import InputError, WorkerError
from growth_assessment.core.job_options import JobOptions
from growth_assessment.core.job_spec import InputKind
from growth_assessment.core.pipeline import PipelineCase
from growth_assessment.datasets.batch_adapter import BatchAdapter
from growth_assessment.io.files import read_json
from growth_assessment.registry import get_job_spec, load_batch_adapter
from growth_assessment.worker.process import Worker
from growth_assessment.workflows.batch.case_directory import SCENE_FILE_NAME
from growth_assessment.workflows.batch.case_request import CaseResponse, RunCaseRequest
from growth_assessment.workflows.batch.output_directory import OutputDirectory
from growth_assessment.workflows.batch.planning import (
    CasePlan,
    CasePlanner,
    CaseTask,
    compute_configuration_digest,
)
from growth_assessment.workflows.batch.result_scenes import preload_scene_writer, write_result_scene


@dataclass(frozen=True)
class JobConfiguration:
    """The validated settings that every case of a job's batch shares."""

    job: str
    models: Sequence[Path]
    options: JobOptions
    outputs: Sequence[str]

    @property
    def adapter(self) -> BatchAdapter[Any]:
        """The job's batch adapter."""
        return load_batch_adapter(self.job)

    def compute_digest(self) -> str:
        """Return the digest of everything besides the input that a result depends on."""
        models = [*self.models, *self.adapter.list_external_models(self.options)]
        settings = [self.job, self.options, sorted(set(self.outputs))]
        return compute_configuration_digest(settings, models)

    def create_request(self, name: str, case_input: object, directory: Path) -> RunCaseRequest:
        """Return the request that runs the job on `case_input`, and writes to `directory`."""
        models = [str(model_directory) for model_directory in self.models]
        case = PipelineCase(name, case_input, self.options, models, directory)
        return RunCaseRequest(self.job, case, self.outputs)

    def create_planner(self, output_directory: OutputDirectory) -> Callable[[CaseTask], CasePlan]:
        """Return the function that plans each case."""
        return CasePlanner(output_directory, self.compute_digest).plan_case

    def start_case(self, worker: Worker, plan: CasePlan, directory: Path) -> "RunningJobCase":
        """Submit the case of `plan` to `worker`."""
        request = self.create_request(plan.task.name, plan.input, directory)
        worker.submit(request)
        if "scene" in self.outputs:
            preload_scene_writer(self.job)  # while the worker loads its models
        return RunningJobCase(worker, plan, request)


class RunningJobCase:
    """A case in a worker, and the state of its scene, which this process writes."""

    progress = 0.0  # the worker reports none

    def __init__(self, worker: Worker, plan: CasePlan, request: RunCaseRequest) -> None:
        self.plan = plan
        self.directory = request.case.directory
        self._worker = worker
        self._request = request
        self._is_scene_pending = "scene" in request.outputs
        self._response: CaseResponse | None = None
        self._error: Exception | None = None

    def poll_worker(self) -> bool:
        """Return whether the worker has replied. Until then, write the scene when possible."""
        try:
            self._response = self._worker.poll(self._request)
        except (InputError, WorkerError) as error:
            self._error = error
            self._is_scene_pending = False
            return True
        if self._response is None:
            self._write_pending_scene()
        return self._response is not None

    @property
    def can_overlap(self) -> bool:
        """The next film is traced while a scene is saved. Two scans would take too much memory."""
        is_scan = get_job_spec(self._request.job).input_kind is InputKind.SCAN
        return self._response is not None and not (is_scan and self._is_scene_pending)

    def finish_case(self) -> CaseResponse | Exception:
        """Write the scene if it is still pending, and return the response or the error."""
        self._write_pending_scene()
        outcome = self._error or self._response
        assert outcome is not None
        return outcome

    def close(self) -> None:
        """Do nothing, since the case holds no scene between steps."""

    def _write_pending_scene(self) -> None:
        """Write the scene if its inputs exist. They precede the worker's overlay and report."""
        result_path = self.directory / "result.json"
        if not self._is_scene_pending or not result_path.exists():
            return
        self._is_scene_pending = False
        try:
            result = read_json(result_path)
            write_result_scene(self.directory / SCENE_FILE_NAME, result, self.plan.patient_digests)
        except (InputError, OSError) as error:
            self._error = error
