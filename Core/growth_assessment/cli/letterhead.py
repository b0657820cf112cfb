"""The letterhead options of the commands that write a patient report."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from growth_assessment.core.letterhead import Letterhead


def add_letterhead_arguments(parser: ArgumentParser) -> None:
    """Add the options that `read_letterhead` reads.

    Each value is parsed later, because argparse's errors would quote it.
    """
    group = parser.add_argument_group("letterhead", "Printed in the PDF, and stored nowhere else.")
    group.add_argument(
        "--clinic", default="", metavar="TEXT", help="its name; further lines are printed smaller"
    )
    group.add_argument("--logo", type=Path, metavar="IMAGE", help="such as a PNG or JPEG file")
    group.add_argument("--patient-name", default="", metavar="TEXT")
    group.add_argument("--patient-id", default="", metavar="TEXT")
    group.add_argument("--birth-date", metavar="YYYY-MM-DD")
    group.add_argument(
        "--image-date",
        action="append",
        default=[],
        metavar="YYYY-MM-DD",
        help="when an image was acquired; may be repeated",
    )
    group.add_argument("--comments", default="", metavar="TEXT", help="the clinician's comments")
    group.add_argument(
        "--signature",
        nargs="?",
        const="",
        metavar="NAME",
        help="print a signature line, optionally with the signer's name",
    )


def read_letterhead(arguments: Namespace) -> "Letterhead":
    """Return the letterhead in `arguments`, or raise InputError for an invalid logo or value."""
    from growth_assessment.core.letterhead import Letterhead, parse_date
    from growth_assessment.io.letterhead import read_logo

    birth_text = arguments.birth_date
    return Letterhead(
        clinic=arguments.clinic,
        logo_png=read_logo(arguments.logo) if arguments.logo else b"",
        patient_name=arguments.patient_name,
        patient_id=arguments.patient_id,
        birth_date=parse_date(birth_text, "value of --birth-date") if birth_text else None,
        image_dates=[parse_date(text, "value of --image-date") for text in arguments.image_date],
        comments=arguments.comments,
        has_signature_line=arguments.signature is not None,
        signer=arguments.signature or "",
    )
