"""Starts the worker process, and exchanges requests and replies with it."""

import json
import logging
import os
import pickle
import secrets
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from growth_assessment.core.errors import WorkerError
from growth_assessment.core.requests import Request
from growth_assessment.io.error_log import log_failure
from growth_assessment.io.scratch import ScratchDirectory, remove_abandoned_directories
from growth_assessment.worker.chunked_file import ChunkedFileWriter
from growth_assessment.worker.execution import CRASH_DUMP_NAME, Reply

_MAX_OUTPUT_BYTES = 1_000_000
POLL_SECONDS = 0.004
# Slicer's launcher prints this, and exits with status 1, when its child is killed or crashes.
_LAUNCHER_ABNORMAL_EXIT = "exit abnormally"

_logger = logging.getLogger(__name__)


def find_python_executable() -> str:
    """Return the interpreter for a child process.

    In desktop Slicer, `sys.executable` is the application itself until the startup module has
    been entered.
    """
    if not hasattr(sys.modules.get("slicer"), "app"):
        return sys.executable
    if executable := shutil.which("PythonSlicer"):
        return executable
    raise WorkerError("The background process cannot start: PythonSlicer is not on PATH.")


class Worker:
    """A child process that executes one request at a time, and keeps its models loaded.

    Only `run` blocks:

        worker.submit(request)
        while worker.is_busy:
            response = worker.poll(request)

    Requests and replies are pickled into `directory`, which only the user can read, so that
    nothing that a library prints can block or corrupt them. If the parent is killed, the worker
    exits and removes `directory` and `staging_directory`.
    """

    def __init__(self, thread_count: int | None = None, show_output: bool = False) -> None:
        self._thread_count = thread_count
        self._show_output = show_output
        self._process: subprocess.Popen[bytes] | None = None
        remove_abandoned_directories()
        self._scratch = ScratchDirectory()
        self.directory = self._scratch.path  # requests may keep files here too
        self.staging_directory: Path | None = None
        self._reply_path = self.directory / "reply.pickle"
        self._output_path = self.directory / "worker.log"
        self._crash_dump_path = self.directory / CRASH_DUMP_NAME
        self._unsent_file: ChunkedFileWriter | None = None
        self.is_busy = False

    @property
    def is_sending(self) -> bool:
        """Whether `poll` has yet to write a part of the submitted request."""
        return self._unsent_file is not None

    def get_command(self) -> list[str]:
        """Return the command line that starts the process."""
        return [find_python_executable(), "-P", "-m", "growth_assessment.worker.server"]

    def prepare(self, request: Request[object]) -> None:
        """Queue a request whose response is not needed, such as one that loads a model."""
        request_file = self._pickle_request(request)
        request_file.write_remaining_chunks()
        self._send_message(request_file.path, reply_path=None)

    def submit(self, request: Request[object]) -> None:
        """Start a request. `poll` writes the remainder of a large one, one chunk per call.

        The arrays in `request` are not copied, so they must not change until then.
        """
        self._reply_path.unlink(missing_ok=True)
        self._unsent_file = self._pickle_request(request)
        self.is_busy = True
        self._send_next_chunk(self._unsent_file)

    def poll[Response](self, request: Request[Response]) -> Response | None:
        """Return the response to the submitted `request`, or None while `is_busy` stays True.

        Raises:
            InputError: The request's input is unusable.
            WorkerError: The request failed for another reason, or the process died.
        """
        if self._unsent_file is not None:
            self._send_next_chunk(self._unsent_file)
            return None
        assert self._process is not None
        status = self._process.poll()  # first, since a reply may be written just before an exit
        if self._reply_path.exists():
            return cast(Response, self._read_response())
        if status is not None:
            self.stop()
            raise self._report_exit(status, type(request).__qualname__)
        if self._output_path.exists() and self._output_path.stat().st_size > _MAX_OUTPUT_BYTES:
            os.truncate(self._output_path, 0)
        return None

    def run[Response](self, request: Request[Response]) -> Response:
        """Submit `request`, and block until its response arrives. Raises as `poll` does."""
        self.submit(request)
        response = None
        while self.is_busy:
            if self._unsent_file is None:
                time.sleep(POLL_SECONDS * 5)
            response = self.poll(request)
        return cast(Response, response)

    def stop(self) -> None:
        """Kill the process and its children. The next request starts a new process."""
        self.is_busy = False
        self._unsent_file = None
        process = self._process
        self._process = None
        if process is not None:
            _kill_process_tree(process)
        for path in self.directory.glob("request-*.pickle"):  # each may hold a whole scan
            with suppress(PermissionError):
                path.unlink()

    def close(self) -> None:
        """Kill the process, and remove `directory`."""
        self.stop()
        self._scratch.close()

    def _pickle_request(self, request: Request[object]) -> ChunkedFileWriter:
        _logger.debug("Sending %s", type(request).__qualname__)
        path = self.directory / f"request-{secrets.token_hex(4)}.pickle"
        return ChunkedFileWriter(path, request)

    def _send_next_chunk(self, request_file: ChunkedFileWriter) -> None:
        try:
            if request_file.write_next_chunk():
                self._unsent_file = None
                self._send_message(request_file.path, self._reply_path)
        except Exception:
            self.stop()
            raise

    def _send_message(self, request_path: Path, reply_path: Path | None) -> None:
        if self._process is None or self._process.poll() is not None:
            self._process = self._start_process()
        assert self._process.stdin is not None
        message = {
            "request_path": request_path,
            "reply_path": reply_path,
            "staging_directory": self.staging_directory,
        }
        with suppress(OSError):  # `poll` reports a process that has just died
            self._process.stdin.write(json.dumps(message, default=os.fspath).encode() + b"\n")

    def _read_response(self) -> Any:
        self.is_busy = False
        with self._reply_path.open("rb") as file:
            reply: Reply = pickle.load(file)
        if reply.error is not None:
            raise reply.error
        return reply.response

    def _start_process(self) -> "subprocess.Popen[bytes]":
        paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")]
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "TMPDIR": str(self.directory),
            # NumPy's matrices are small, and its threads would spin on a core that is busy.
            "OPENBLAS_NUM_THREADS": "1",
            # Without these, glibc unmaps each freed tensor, and the next one page-faults.
            "MALLOC_MMAP_THRESHOLD_": str(2**28),  # only a full scan exceeds it
            "MALLOC_TRIM_THRESHOLD_": str(2**32),
        }
        if self._thread_count:
            environment["OMP_NUM_THREADS"] = str(self._thread_count)
        # On Windows, a stopped launcher's child may still hold the previous files open.
        with suppress(PermissionError):
            self._output_path.unlink(missing_ok=True)
            self._crash_dump_path.unlink(missing_ok=True)
        self._output_path = self.directory / f"worker-{secrets.token_hex(4)}.log"
        with self._output_path.open("ab") as output_file:
            return subprocess.Popen(
                [*self.get_command(), self.directory],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=None if self._show_output else output_file,
                stderr=None if self._show_output else output_file,
                env=environment,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )

    def _report_exit(self, status: int, request_name: str) -> WorkerError:
        """Log the process's unexpected exit, and return the error to raise."""
        details = f"The worker process exited with status {status}."
        with suppress(FileNotFoundError):  # the process died while starting
            details += "\n" + self._crash_dump_path.read_text(encoding="ascii", errors="replace")
        return WorkerError(
            f"The background process stopped: {self._describe_exit(status)} "
            f"{log_failure(request_name, details)}"
        )

    def _describe_exit(self, status: int) -> str:
        if status in (-9, 137):  # SIGKILL, directly or through a shell
            return "the system killed it, most likely because memory ran out."
        if status < 0:
            return f"it crashed ({signal.strsignal(-status)})."
        lines = self._output_path.read_text(encoding="utf-8", errors="replace").strip().splitlines()
        if lines and _LAUNCHER_ABNORMAL_EXIT in lines[-1]:
            return "it crashed or the system killed it, most likely because memory ran out."
        return f"{lines[-1][-300:]} (exit status {status})." if lines else f"exit status {status}."


def _kill_process_tree(process: "subprocess.Popen[bytes]") -> None:
    if sys.platform == "win32":
        command = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
        subprocess.run(command, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
    else:
        with suppress(ProcessLookupError, PermissionError):  # it has already ended
            os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
