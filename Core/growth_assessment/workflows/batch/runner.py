"""Runs the cases of a batch in worker processes, in short steps that keep a GUI responsive."""

import shutil
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from growth_assessment.core.errors import InputError
from growth_assessment.datasets.batch_adapter import BatchAdapter
from growth_assessment.inference.threads import get_thread_count
from growth_assessment.worker.process import POLL_SECONDS, Worker
from growth_assessment.workflows.batch.case_directory import list_case_files
from growth_assessment.workflows.batch.case_request import CaseResponse
from growth_assessment.workflows.batch.output_directory import RESULTS_TABLE, OutputDirectory
from growth_assessment.workflows.batch.planning import CasePlan, CaseTask
from growth_assessment.workflows.batch.progress import EtaEstimator, format_time_left
from growth_assessment.workflows.discovery.films import SkippedFiles

_STEP_SECONDS = 0.05
_MIN_TABLE_INTERVAL_SECONDS = 5.0
_MAX_TABLE_TIME_FRACTION = 0.01  # of the batch's time, however long the table grows
_CASES_PER_PROCESS = 100  # a restart releases the memory that heap fragmentation holds


@dataclass(frozen=True)
class Outcome:
    """How one case ended."""

    name: str
    status: str  # "ok", "unchanged", "failed" or "kept"
    message: str
    directory: Path


class RunningCase(Protocol):
    """A case that has started in a worker, and writes its files to a temporary `directory`."""

    plan: CasePlan
    directory: Path

    def poll_worker(self) -> bool:
        """Do one short step, and return whether the case no longer needs the worker."""

    @property
    def can_overlap(self) -> bool:
        """Whether the worker may start the next case before `finish_case` is called."""

    @property
    def progress(self) -> float:
        """The fraction of the case that is done."""

    def finish_case(self) -> CaseResponse | Exception:
        """Write the remaining files, and return the response or the error that fails the case."""

    def close(self) -> None:
        """Release what a cancelled case holds."""


class BatchConfiguration(Protocol):
    """What a batch does with each case: run one job, or assess a patient."""

    @property
    def job(self) -> str:
        """The `job` key of each case's record."""

    @property
    def adapter(self) -> BatchAdapter[Any]:
        """The writer of the batch's label table and cohort summary."""

    def create_planner(self, output_directory: OutputDirectory) -> Callable[[CaseTask], CasePlan]:
        """Return the function that plans each case. It is called in a thread."""

    def start_case(self, worker: Worker, plan: CasePlan, directory: Path) -> RunningCase:
        """Start the case of `plan` in `worker`."""


class Batch:
    """A running batch. Iterate `run_cases`, or call `run_step` until `is_done` and then `close`."""

    def __init__(
        self,
        configuration: BatchConfiguration,
        tasks: Sequence[CaseTask],
        output_directory: Path,
        worker_count: int,
        skipped_files: SkippedFiles,
        first_worker: Worker | None = None,
    ) -> None:
        self._configuration = configuration
        self._output = OutputDirectory(output_directory, configuration.job, configuration.adapter)
        self.skipped_files_notice = self._output.write_skipped_files(skipped_files)
        self._plan_case = configuration.create_planner(self._output)
        self._planner_thread = ThreadPoolExecutor(1)
        self._pending_tasks = deque(tasks)
        self._pending_plans = deque[Future[CasePlan]]()  # of the first few pending tasks
        worker_count = max(1, min(worker_count, len(tasks)))
        thread_count = max(1, get_thread_count() // worker_count) if worker_count > 1 else None
        self._workers = deque([first_worker or Worker(thread_count)])
        self._workers.extend(Worker(thread_count) for _ in range(worker_count - 1))
        for worker in self._workers:
            worker.staging_directory = self._output.staging_directory
        self._running: dict[Worker, RunningCase] = {}
        self._case_counts = Counter[Worker]()
        self._eta_estimator = EtaEstimator(worker_count)
        self._next_table_time = time.monotonic() + _MIN_TABLE_INTERVAL_SECONDS
        self.case_count = len(tasks)
        self.outcomes: list[Outcome] = []

    @property
    def results_table_path(self) -> Path:
        """The path of `results.csv`, or of its numbered replacement."""
        return self._output.manifest.get_latest_path(RESULTS_TABLE)

    @property
    def is_done(self) -> bool:
        """Whether every case has ended."""
        return not self._pending_tasks and not self._running

    @property
    def progress(self) -> float:
        """The fraction of the batch that is done, including that of the running cases."""
        running_progress = sum(case.progress for case in self._running.values())
        return (len(self.outcomes) + running_progress) / self.case_count

    @property
    def time_left(self) -> str:
        """The remaining time as text; empty until it can be estimated."""
        seconds = self._eta_estimator.estimate_seconds(self.case_count - len(self.outcomes))
        return format_time_left(seconds) if seconds else ""

    @property
    def summary(self) -> str:
        """The count of each status, after a line for each file that was not overwritten."""
        counts = Counter(outcome.status for outcome in self.outcomes)
        counts["not run"] = self.case_count - len(self.outcomes)
        totals = ", ".join(f"{count} {status}" for status, count in counts.items() if count)
        notices = [
            f"{name} was edited or is not ours, so it is unchanged; this run wrote {new_name}."
            for name, new_name in self._output.renamed_files.items()
        ]
        return "\n".join([*notices, f"{totals}; see {self.results_table_path}"])

    def run_cases(self) -> Iterator[Outcome]:
        """Yield each outcome until the batch is done, then close it."""
        with closing(self):
            while not self.is_done:
                yield from self.run_step()
                time.sleep(POLL_SECONDS)

    def run_step(self) -> list[Outcome]:
        """Poll the workers, and return the outcomes of the cases that ended in this step."""
        previous_count = len(self.outcomes)
        deadline = time.monotonic() + _STEP_SECONDS
        for _ in range(len(self._workers)):
            self._workers.rotate()  # so that the deadline does not always skip the same worker
            self._poll_worker(self._workers[0], deadline)
            if time.monotonic() > deadline:
                break
        start = time.monotonic()
        if start > self._next_table_time and len(self.outcomes) > previous_count:
            with suppress(PermissionError):  # on Windows, while it is open in a spreadsheet
                self._write_tables()
            interval = (time.monotonic() - start) / _MAX_TABLE_TIME_FRACTION
            self._next_table_time = time.monotonic() + max(_MIN_TABLE_INTERVAL_SECONDS, interval)
        return self.outcomes[previous_count:]

    def close(self) -> None:
        """Stop the workers, write the tables, and unlock the output directory."""
        self._planner_thread.shutdown(wait=False, cancel_futures=True)
        for case in self._running.values():
            case.close()
        for worker in self._workers:
            worker.close()
        with closing(self._output):
            self._write_tables()
            self._pending_tasks.clear()
            self._running.clear()
            if self.outcomes:
                self._output.write_summary()

    def _write_tables(self) -> None:
        self._output.write_tables(map(_build_cancelled_row, self._pending_tasks))

    def _poll_worker(self, worker: Worker, deadline: float) -> None:
        if worker not in self._running:
            self._start_next_case(worker, deadline)
            return
        case = self._running[worker]
        if not case.poll_worker():
            return
        del self._running[worker]
        if case.can_overlap:
            self._start_next_case(worker, deadline)
        self._finish_case(case.plan, case.directory, case.finish_case())
        shutil.rmtree(case.directory)
        self._eta_estimator.count_case()

    def _start_next_case(self, worker: Worker, deadline: float) -> None:
        while worker not in self._running and (plan := self._pop_plan(deadline)):
            self._output.register_case(plan.case_directory, _build_cancelled_row(plan.task))
            if plan.edited_files:
                self._record_edited_case(plan, plan.edited_files)
            elif isinstance(plan.input, InputError):
                self._record_failure(plan, plan.input)
            elif plan.is_unchanged:
                self._record_unchanged_case(plan)
            else:
                self._submit_case(worker, plan)

    def _submit_case(self, worker: Worker, plan: CasePlan) -> None:
        temporary_directory = worker.directory / "cases" / plan.case_directory.path.name
        temporary_directory.mkdir(parents=True)
        if self._case_counts[worker] == _CASES_PER_PROCESS:
            worker.stop()
            self._case_counts[worker] = 0
        self._case_counts[worker] += 1
        self._running[worker] = self._configuration.start_case(worker, plan, temporary_directory)

    def _pop_plan(self, deadline: float) -> CasePlan | None:
        """Return the next task's plan, or None if there is none by `deadline`."""
        plan_count = min(len(self._pending_tasks), len(self._workers) + 1)
        for index in range(len(self._pending_plans), plan_count):
            task = self._pending_tasks[index]
            self._pending_plans.append(self._planner_thread.submit(self._plan_case, task))
        # Waiting also releases the GIL to the thread, which Slicer's idle event loop may not.
        timeout = deadline - time.monotonic()
        if not self._pending_plans or timeout <= 0:
            return None
        if not wait([self._pending_plans[0]], timeout).done:
            return None
        self._pending_tasks.popleft()
        return self._pending_plans.popleft().result()

    def _finish_case(
        self, plan: CasePlan, temporary_directory: Path, response: CaseResponse | Exception
    ) -> None:
        new_names = list_case_files(temporary_directory)
        # A user may have edited a file while the case ran.
        if edited_files := plan.case_directory.find_protected_files(new_names):
            self._record_edited_case(plan, edited_files)
        elif isinstance(response, Exception):
            self._record_failure(plan, response)
        else:
            self._publish_case(plan, temporary_directory, response)

    def _publish_case(
        self, plan: CasePlan, temporary_directory: Path, response: CaseResponse
    ) -> None:
        row = _build_row(plan.task, "ok", response.row["message"]) | response.row
        record = {
            "job": self._configuration.job,
            "input": plan.identity,
            "recipe": plan.cache_key if response.is_complete else None,
            "row_digests": plan.row_digests,
            "labels": response.labels,
            "row": row,
        }
        try:
            plan.case_directory.publish_result(
                temporary_directory, self._output.staging_directory, record
            )
        except OSError as error:
            self._record_failure(plan, error)
        else:
            self._record_outcome(plan, row)

    def _record_unchanged_case(self, plan: CasePlan) -> None:
        directory = plan.case_directory
        self._output.rows[directory.path.name] = directory.record["row"] | plan.task.row_values
        self.outcomes.append(Outcome(plan.task.name, "unchanged", "", directory.path))

    def _record_edited_case(self, plan: CasePlan, edited_files: Sequence[str]) -> None:
        message = f"Not run again: {edited_files[0]} was edited after these figures were made."
        previous_row = self._output.rows[plan.case_directory.path.name]
        self._record_outcome(plan, {**previous_row, **_build_row(plan.task, "kept", message)})

    def _record_failure(self, plan: CasePlan, error: Exception) -> None:
        row = _build_row(plan.task, "failed", str(error))
        case_directory = self._output.claim_failure_directory(
            plan.task.name, plan.task.source.location_digest, plan.case_directory
        )
        case_directory.archive_previous_result(self._output.staging_directory, row)
        self._record_outcome(replace(plan, case_directory=case_directory), row)

    def _record_outcome(self, plan: CasePlan, row: Mapping[str, Any]) -> None:
        path = plan.case_directory.path
        self._output.rows[path.name] = row
        self.outcomes.append(Outcome(plan.task.name, row["status"], row["message"], path))


def _build_row(task: CaseTask, status: str, message: str) -> dict[str, Any]:
    return {"case": task.name, "status": status, "message": message, **task.row_values}


def _build_cancelled_row(task: CaseTask) -> dict[str, Any]:
    return _build_row(task, "cancelled", "Not run.")
