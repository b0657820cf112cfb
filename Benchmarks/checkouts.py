"""Runs the command line of this checkout or of the baseline commit, and measures it, on Linux."""

import compileall
import io
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BASELINE_COMMIT = "0b4ccec"
_SAMPLE_INTERVAL_SECONDS = 0.02
_OK_LINE = re.compile(rb"\[[^]]*\] [^:]*: ok\b")


@dataclass(frozen=True)
class Measurement:
    """The wall time and memory of one command.

    Attributes:
        total_seconds: The time from its start to its exit.
        case_seconds: The time from its start to each case's result.
        memory_samples: Pairs of the time and the summed resident megabytes of its processes.
    """

    total_seconds: float
    case_seconds: list[float]
    memory_samples: list[tuple[float, float]]

    @property
    def peak_mb(self) -> float:
        """The largest sampled memory."""
        return self.get_peak_mb_between(0, self.total_seconds)

    def get_peak_mb_between(self, start_seconds: float, stop_seconds: float) -> float:
        """Return the largest memory that was sampled in a period."""
        samples = self.memory_samples
        return max(mb for seconds, mb in samples if start_seconds <= seconds <= stop_seconds)

    @property
    def further_case_seconds(self) -> float:
        """The mean time of each case after the first."""
        return (self.case_seconds[-1] - self.case_seconds[0]) / (len(self.case_seconds) - 1)


class Checkout:
    """A source tree whose command runs in float32, on this interpreter's packages."""

    def __init__(self, directory: Path, cli_module: str) -> None:
        compileall.compile_dir(directory / "Core", quiet=1)  # as pip does on installation
        script = f"import sys; from {cli_module} import main; sys.exit(main())"
        self._command = [sys.executable, "-P", "-u", "-c", script]
        self._environment = os.environ | {
            "PYTHONPATH": str(directory / "Core"),
            "GROWTH_ASSESSMENT_FLOAT32": "1",
        }

    def run_command(self, arguments: Sequence[str | Path], output_directory: Path) -> None:
        """Run a command silently. Raise CalledProcessError if any case fails."""
        command = [*self._command, *arguments, "-o", output_directory]
        subprocess.run(command, env=self._environment, stdout=subprocess.DEVNULL, check=True)

    def measure_command(self, arguments: Sequence[str | Path]) -> Measurement:
        """Run a batch, and discard its outputs. Raise CalledProcessError if any case fails."""
        with tempfile.TemporaryDirectory() as output_directory, ThreadPoolExecutor(1) as executor:
            command = [*self._command, *arguments, "-o", output_directory]
            start = time.perf_counter()
            with subprocess.Popen(command, env=self._environment, stdout=subprocess.PIPE) as run:
                samples_future = executor.submit(_sample_memory, run, start)
                case_seconds = [
                    time.perf_counter() - start for line in run.stdout or () if _OK_LINE.match(line)
                ]
            total_seconds = time.perf_counter() - start
        if run.returncode:
            raise subprocess.CalledProcessError(run.returncode, command)
        return Measurement(total_seconds, case_seconds, samples_future.result())


def open_current_checkout() -> Checkout:
    """Return the checkout that holds this file."""
    return Checkout(ROOT, "growth_assessment.cli.main")


def extract_baseline(directory: Path) -> Checkout:
    """Extract `BASELINE_COMMIT` from the repository's history into `directory`."""
    content = subprocess.check_output(["git", "archive", BASELINE_COMMIT, "Core"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        archive.extractall(directory, filter="data")
    return Checkout(directory, "growth_assessment.batch.cli")


def _sample_memory(process: "subprocess.Popen[bytes]", start: float) -> list[tuple[float, float]]:
    samples = []
    while process.returncode is None:
        samples.append((time.perf_counter() - start, _read_resident_bytes(process.pid) / 2**20))
        time.sleep(_SAMPLE_INTERVAL_SECONDS)
    return samples


def _read_resident_bytes(pid: int) -> int:
    """Return the resident memory of a process and its descendants. Shared pages count in each."""
    with suppress(OSError):  # the process has exited
        page_count = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        child_bytes = sum(_read_resident_bytes(int(child)) for child in children)
        return page_count * os.sysconf("SC_PAGE_SIZE") + child_bytes
    return 0
