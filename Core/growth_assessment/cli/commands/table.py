"""The `table` command."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from growth_assessment.cli.options import add_output_argument

SUMMARY = "gather a cohort's results into one table for SPSS, R or Excel"


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_output_argument(parser)
    parser.add_argument(
        "results",
        nargs="+",
        type=Path,
        metavar="RESULTS",
        help="an output directory of assess or of a job",
    )


def run_command(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    return write_cohort_table(arguments.results, arguments.output)


def write_cohort_table(result_directories: Sequence[Path], output_directory: Path) -> int:
    """Write the table and print its summary. Return 1 if a result is unreadable, or else 0."""
    from growth_assessment.workflows.cohort_export.table import export_cohort_table

    table = export_cohort_table(result_directories, output_directory)
    patient_count = len({row["patient"] for row in table.rows})
    summary = f"Patients: {patient_count}; visits: {len(table.rows)}; see {table.paths[0]}"
    print(*table.warnings, summary, sep="\n")
    return 1 if table.warnings else 0
