"""The command line that model cards and study records store."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from growth_assessment.core.job_options import format_flag
from growth_assessment.io.tables import sanitize_file_name


def format_cohort_name(table: Path) -> str:
    """Return the table's name and its directory's. Cards are shared, so they hold no full path."""
    return f"{table.parent.name}/{table.name}"


def format_command(
    arguments: Iterable[object], options: Iterable[tuple[str, object]], output: Path | str
) -> str:
    """Return the quoted `growth-assessment` command, as valid Unicode.

    Args:
        arguments: The subcommand and its positional arguments.
        options: Option names with their values. True is a bare flag; a false value is omitted.
        output: The value of `-o`.
    """
    words = ["growth-assessment", *map(str, arguments)]
    for name, value in options:
        if value is True:
            words.append(format_flag(name))
        elif value:
            words += [format_flag(name), str(value)]
    return sanitize_file_name(shlex.join([*words, "-o", str(output)]))
