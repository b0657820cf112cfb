"""The `assess` command."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from growth_assessment.cli.commands.table import write_cohort_table
from growth_assessment.cli.console import run_batch
from growth_assessment.cli.letterhead import add_letterhead_arguments, read_letterhead
from growth_assessment.cli.options import (
    add_calibration_arguments,
    add_model_argument,
    add_option_argument,
    add_output_argument,
    add_worker_count_argument,
    create_range_parser,
)
from growth_assessment.core.errors import InputError
from growth_assessment.core.job_options import JobOptions
from growth_assessment.registry import JOB_NAMES, list_job_specs

if TYPE_CHECKING:
    from growth_assessment.worker.process import Worker

SUMMARY = "run every job that applies to a patient's images, and write one scene and one report"


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument(
        "directories",
        nargs="+",
        type=Path,
        metavar="PATIENT_DIRECTORY",
        help="the films and scans of one patient, searched with its subdirectories",
    )
    add_output_argument(parser)
    parser.add_argument(
        "--age",
        type=create_range_parser(1, 119),
        metavar="YEARS",
        help="the age at the latest image, in place of the DICOM header's; for one patient",
    )
    parser.add_argument(
        "--sex", metavar="F|M", help="in place of the DICOM header's; for one patient"
    )
    parser.add_argument(
        "--dicom",
        action="store_true",
        help="also write the report and the teeth as DICOM, in the study of the source images",
    )
    add_calibration_arguments(parser)
    for name, options_type in _list_job_options().items():
        add_option_argument(parser, options_type, name)
    add_model_argument(parser)
    add_worker_count_argument(parser)
    parser.add_argument(
        "--details-from-dicom",
        action="store_true",
        help="print each patient's name, ID and dates from the DICOM headers; a typed value wins",
    )
    add_letterhead_arguments(parser)


def _list_job_options() -> dict[str, type[JobOptions]]:
    """Return the jobs' options that this command accepts, each with the class that defines it."""
    return {
        name: spec.options_type
        for spec in list_job_specs()
        for name, option in spec.options_type.get_option_specs().items()
        if option.is_assess_option
    }


def run_command(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    from growth_assessment.worker.preload import PreloadPipelineRequest
    from growth_assessment.worker.process import Worker

    if arguments.jobs > 1:  # each worker's thread count depends on the number of patients
        return _assess_patients(arguments, None)
    with closing(Worker()) as worker:
        for job in JOB_NAMES:
            worker.prepare(PreloadPipelineRequest(job))
        return _assess_patients(arguments, worker)


def _assess_patients(arguments: Namespace, worker: "Worker | None") -> int:
    from growth_assessment.datasets.case_inputs import parse_typed_patient
    from growth_assessment.workflows.assessment.batches import create_assessment_batch
    from growth_assessment.workflows.assessment.settings import AssessmentSettings

    settings = AssessmentSettings(
        output_directory=arguments.output,
        patient=parse_typed_patient(arguments.age, arguments.sex),
        mm_per_pixel=arguments.pixel_size,
        enlargement=arguments.enlargement,
        models=arguments.model,
        options={name: getattr(arguments, name) for name in _list_job_options()},
        worker_count=arguments.jobs,
        letterhead=read_letterhead(arguments),
        prints_dicom_details=arguments.details_from_dicom,
        writes_dicom=arguments.dicom,
    )
    batch = create_assessment_batch(arguments.directories, settings, worker)
    exit_status = run_batch(batch, shows_warnings=True)
    try:
        write_cohort_table([arguments.output], arguments.output)
    except (InputError, OSError) as error:  # such as a table that is open in a spreadsheet
        print(f"The cohort table was not written: {error}", file=sys.stderr)
        return 1
    return exit_status
