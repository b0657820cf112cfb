"""The `demo` command."""

from argparse import ArgumentParser, Namespace

from growth_assessment.cli.console import run_batch
from growth_assessment.cli.options import (
    add_output_argument,
)

SUMMARY = "assess the built-in samples, and write their report"


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_output_argument(parser)


def run_command(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    from growth_assessment.workflows.batch.case_directory import SCENE_FILE_NAME
    from growth_assessment.workflows.demo import create_demo_batches, write_demo_report

    status = 0
    scenes = []
    for batch in create_demo_batches(arguments.output):
        status = max(status, run_batch(batch))
        scenes += [outcome.directory / SCENE_FILE_NAME for outcome in batch.outcomes]
    if status:
        return status
    report_path = write_demo_report(arguments.output, scenes)
    print("The patient report, made from the samples, is", report_path)
    return 0
