"""Writes reports, images and meshes without blocking the event loop."""

from collections import deque
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from growth_assessment.core.exports import Export, ExportRequest
from growth_assessment.core.requests import Request
from growth_assessment.gui import forms
from growth_assessment.gui.job_runner import JobRunner
from growth_assessment.worker.process import Worker

_STATUS_TIMEOUT_MS = 10_000
type Callback = Callable[[], object] | None


def write_in_background(export: Export, path: Path, on_success: Callback = None) -> None:
    """Queue `export`, which must be picklable and import nothing of Slicer's.

    A failure is displayed to the user.
    """
    request = ExportRequest(export, path.absolute())
    run_in_background(request, path.name, lambda _response: on_success and on_success())


def run_in_background[Response](
    request: Request[Response], name: str, on_success: Callable[[Response], object]
) -> None:
    """Queue `request`, whose output the status bar calls `name`. A failure is displayed."""
    _get_queue().add_export(request, name, on_success)


def is_exporting() -> bool:
    """Return whether an export is queued or running."""
    return _get_queue().is_busy


def finish_exports() -> None:
    """Block until every queued export is written, then close the export worker."""
    _get_queue().close()
    _get_queue.cache_clear()


class _ExportQueue:
    """Runs exports in a separate worker, so that inference neither delays nor cancels them."""

    def __init__(self) -> None:
        self._worker = Worker()
        self._pending: deque[tuple[Request[Any], str, Callable[[Any], object]]] = deque()
        self._timer = forms.create_timer(0, self._start_next_export, single_shot=True)
        self._runner = JobRunner(self._worker, lambda: self._timer.start())

    @property
    def is_busy(self) -> bool:
        return bool(self._pending) or self._runner.is_running

    def add_export(
        self, request: Request[Any], name: str, on_success: Callable[[Any], object]
    ) -> None:
        self._pending.append((request, name, on_success))
        self._start_next_export()

    def close(self) -> None:
        while self.is_busy:
            with forms.report_errors():
                self._start_next_export()
                self._runner.wait_until_done()
        self._timer.stop()
        self._worker.close()

    def _start_next_export(self) -> None:
        if self._pending and not self._runner.is_running:
            request, name, on_success = self._pending.popleft()
            _show_status(_("Writing {name}...").format(name=name))
            self._runner.start_job(request, partial(_report_success, name, on_success))


_get_queue = cache(_ExportQueue)


def _report_success(name: str, on_success: Callable[[Any], object], response: object) -> None:
    _show_status(_("{name} is written.").format(name=name))
    on_success(response)


def _show_status(message: str) -> None:
    slicer.util.showStatusMessage(message, _STATUS_TIMEOUT_MS)
