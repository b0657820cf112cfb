"""Times `assess`, and follows its memory over many patients, on Linux.

python Benchmarks/assess_speed.py DATA [--patients 100] [--runs 3]

Each patient has an ISBI film and the whole-face CBCT. A cold time is that of the whole command.
"""

import argparse
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path

from checkouts import open_current_checkout

from growth_assessment.cli.console import print_table

_PIXEL_SIZE = ("--pixel-size", "0.1")
_MEMORY_ROW_COUNT = 10


def create_patients(root: Path, data_directory: Path, patient_count: int) -> list[Path]:
    """Create directories that each link to another film and to the scan."""
    films = sorted((data_directory / "isbi2015/images").glob("*.jpg"))
    directories = []
    for index in range(patient_count):
        (directory := root / f"patient-{index + 1:03}").mkdir()
        (directory / "film.jpg").symlink_to(films[index % len(films)])
        (directory / "scan.nii.gz").symlink_to(data_directory / "cbct/head-cbct.nii.gz")
        directories.append(directory)
    return directories


def time_cold_runs(directory: Path, run_count: int) -> dict[str, object]:
    """Return the wall times of `run_count` commands on one patient."""
    checkout = open_current_checkout()
    runs = [checkout.measure_command(["assess", directory, *_PIXEL_SIZE]) for _ in range(run_count)]
    seconds = [run.total_seconds for run in runs]
    return {
        "cold_median_s": statistics.median(seconds),
        "cold_min_s": min(seconds),
        "cold_max_s": max(seconds),
        "peak_MB": round(max(run.peak_mb for run in runs)),
    }


def measure_cohort(directories: Sequence[Path]) -> list[dict[str, object]]:
    """Return the warm time and the peak memory for each block of patients of one command."""
    run = open_current_checkout().measure_command(["assess", *directories, *_PIXEL_SIZE])
    patient_count = len(run.case_seconds)
    block_size = max(1, patient_count // _MEMORY_ROW_COUNT)
    rows: list[dict[str, object]] = []
    for start in range(1, patient_count, block_size):  # the first patient loads the models
        stop = min(start + block_size, patient_count)
        start_seconds, stop_seconds = run.case_seconds[start - 1], run.case_seconds[stop - 1]
        rows.append(
            {
                "patients": f"{start + 1}-{stop}",
                "warm_s": (stop_seconds - start_seconds) / (stop - start),
                "peak_MB": round(run.get_peak_mb_between(start_seconds, stop_seconds)),
            }
        )
    return rows


def main() -> None:
    """Print both tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, metavar="DATA")
    parser.add_argument("--patients", type=int, default=100, help="for warm time and memory")
    parser.add_argument("--runs", type=int, default=3, help="for the cold time")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        data_directory = arguments.data_directory.resolve()
        directories = create_patients(Path(root), data_directory, arguments.patients)
        print_table([time_cold_runs(directories[0], arguments.runs)])
        print_table(measure_cohort(directories))


if __name__ == "__main__":
    main()
