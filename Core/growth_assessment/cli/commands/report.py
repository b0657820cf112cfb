"""The `report` command."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from growth_assessment.cli.letterhead import add_letterhead_arguments, read_letterhead
from growth_assessment.cli.options import add_output_argument

SUMMARY = "gather all that a scene holds into one PDF"


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_output_argument(parser)
    parser.add_argument("scenes", nargs="+", type=Path, metavar="SCENE", help="of one patient")
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="NAME",
        help="an image or series to take, where a scene holds several people's; may be repeated",
    )
    parser.add_argument(
        "--details-from",
        action="append",
        default=[],
        type=Path,
        metavar="DICOM",
        help="print the patient's name, ID and dates from this DICOM file, directory or zip; "
        "a typed value wins; may be repeated",
    )
    parser.add_argument(
        "--dicom",
        action="append",
        default=[],
        type=Path,
        metavar="SOURCE",
        help="also write the report and the teeth as DICOM, in the study of the assessed images, "
        "which this DICOM file, directory or zip holds; may be repeated",
    )
    add_letterhead_arguments(parser)


def run_command(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    letterhead = read_letterhead(arguments)
    from growth_assessment.workflows.patient_report.scenes import report_scenes

    path = report_scenes(
        arguments.scenes,
        arguments.output,
        arguments.only,
        letterhead=letterhead,
        dicom_paths=arguments.details_from,
    )
    print("The report is", path)
    if arguments.dicom:
        from growth_assessment.workflows.dicom_export.scenes import export_scenes_as_dicom

        files = export_scenes_as_dicom(arguments.scenes, path, arguments.dicom, arguments.only)
        print(*files.warnings, *(f"For the PACS: {file}" for file in files.paths), sep="\n")
    return 0
