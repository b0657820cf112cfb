"""Runs one case of a job in a shared worker process, and returns its result in memory."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from growth_assessment.core.errors import InputError
from growth_assessment.core.pipeline import PipelineCase
from growth_assessment.core.requests import Request
from growth_assessment.datasets.batch_adapter import BatchArguments
from growth_assessment.io.files import read_json
from growth_assessment.io.patient_digest import check_series_patient, read_patient_digests
from growth_assessment.io.scratch import ScratchDirectory
from growth_assessment.registry import load_batch_adapter
from growth_assessment.worker.process import Worker
from growth_assessment.workflows.batch.batches import resolve_models
from growth_assessment.workflows.batch.case_request import RunCaseRequest

# Both are keyed by process ID, because a forked process must not share its parent's worker.
_workers: dict[int, Worker] = {}
_locks: dict[int, threading.Lock] = {}


def resolve_arguments(
    job: str, models: Sequence[Path], option_values: Mapping[str, Any]
) -> BatchArguments[Any]:
    """Validate the models and options of `job`, as the command line does for a batch of one."""
    arguments = BatchArguments((), *resolve_models(job, models, option_values))
    load_batch_adapter(job).validate_batch(arguments, 1)
    return arguments


def read_table_input(job: str, arguments: BatchArguments[Any], case_name: str | None) -> object:
    """Return the pipeline input of one case of the table in `arguments.inputs`.

    `case_name` may be None if the table has only one case.
    """
    cases = load_batch_adapter(job).read_table_cases(arguments) or []
    matches = [case for case in cases if case_name in (None, case.name)]
    if not matches:
        raise InputError("The table has no row for the requested person.")
    if len(matches) > 1:
        raise InputError(f"The table lists {len(matches)} people. Select one with `person`.")
    case_input = matches[0].parse_input()
    images = matches[0].images
    check_series_patient([digest for image in images for digest in read_patient_digests(image)])
    return case_input.value


def run_case[Result](
    job: str,
    case_input: object,
    arguments: BatchArguments[Any],
    create_result: Callable[[dict[str, Any], Path], Result],
) -> Result:
    """Run one case without optional outputs, and block until it ends.

    Args:
        job: The job's name.
        case_input: The input of the job's pipeline.
        arguments: The result of `resolve_arguments`.
        create_result: Receives the content of `result.json` and the case's temporary directory,
            which is removed when it returns.

    Raises:
        InputError: The input is unusable, so that a batch would report the case as failed.
        WorkerError: The job failed for another reason.
    """
    models = [str(directory) for directory in arguments.models]
    with _acquire_worker() as worker, closing(ScratchDirectory(worker.directory)) as scratch:
        case = PipelineCase("case", case_input, arguments.options, models, scratch.path)
        response = _run_in_worker(worker, RunCaseRequest(job, case, outputs=()))
        if response.row.get("status") == "failed":
            raise InputError(response.row["message"])
        content = read_json(scratch.path / "result.json")
        del content["case"]
        return create_result(content, scratch.path)


def run_request[Response](request: Request[Response]) -> Response:
    """Run `request` in the shared worker, and block until it ends."""
    with _acquire_worker() as worker:
        return _run_in_worker(worker, request)


def _run_in_worker[Response](worker: Worker, request: Request[Response]) -> Response:
    try:
        return worker.run(request)
    finally:
        if worker.is_busy:  # after an interrupt, the next call would receive this response
            worker.stop()


def stop_worker() -> None:
    """Stop the worker process, once any running case has ended."""
    with _acquire_worker() as worker:
        worker.stop()


@contextmanager
def _acquire_worker() -> Iterator[Worker]:
    """Yield this process's worker, to one thread at a time."""
    process_id = os.getpid()
    with _locks.setdefault(process_id, threading.Lock()):
        if process_id not in _workers:
            _workers[process_id] = Worker()
        yield _workers[process_id]
