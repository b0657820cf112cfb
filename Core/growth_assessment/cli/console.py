"""Console output of batches and tables."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from growth_assessment.workflows.batch.runner import Batch


def run_batch(batch: "Batch", shows_warnings: bool = False) -> int:
    """Run `batch` with a progress line for each case, and return 1 if any case failed."""
    if batch.skipped_files_notice:
        print(batch.skipped_files_notice, flush=True)
    for number, outcome in enumerate(batch.run_cases(), start=1):
        progress = ", ".join(filter(None, [f"{number}/{batch.case_count}", batch.time_left]))
        shows_message = shows_warnings or outcome.status in ("failed", "kept")
        detail = f": {outcome.message}" if shows_message and outcome.message else ""
        stream = sys.stderr if outcome.status == "failed" else sys.stdout
        print(f"[{progress}] {outcome.name}: {outcome.status}{detail}", file=stream, flush=True)
    print(batch.summary)
    return int(any(outcome.status == "failed" for outcome in batch.outcomes))


def print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    """Print `rows` in aligned columns, under the keys of the first row."""
    if not rows:
        return
    lines = [list(rows[0])]
    lines += [[_format_cell(value) for value in row.values()] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def _format_cell(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.3f}" if isinstance(value, float) else str(value)
