"""Arguments and value parsers that several commands use."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from growth_assessment.core.calibration import MAX_ENLARGEMENT, PIXEL_SIZE_RANGE_MM
from growth_assessment.core.errors import InputError
from growth_assessment.core.job_options import JobOptions, format_flag
from growth_assessment.registry import list_task_specs

COHORT_HELP = "a cases.csv, or a folder of saved scenes"


def add_output_argument(parser: ArgumentParser, metavar: str = "OUT") -> None:
    """Add the required `--output` directory."""
    parser.add_argument("-o", "--output", type=Path, required=True, metavar=metavar)


def add_model_argument(parser: ArgumentParser) -> None:
    """Add the repeatable `--model` directory."""
    parser.add_argument(
        "--model",
        type=Path,
        action="append",
        default=[],
        help="a model folder to use in place of the shipped one of its task; may be repeated",
    )


def add_calibration_arguments(parser: ArgumentParser) -> None:
    """Add the `--pixel-size` and `--enlargement` of films."""
    parser.add_argument(
        "--pixel-size",
        type=create_range_parser(*PIXEL_SIZE_RANGE_MM),
        metavar="MM",
        help="the pixel size of films whose row gives none",
    )
    parser.add_argument(
        "--enlargement", type=create_range_parser(1, MAX_ENLARGEMENT), help="a factor, such as 1.08"
    )


def add_worker_count_argument(parser: ArgumentParser) -> None:
    """Add `--jobs`."""
    parser.add_argument(
        "--jobs", type=create_range_parser(1, 64, int), default=1, help="worker processes"
    )


def add_task_argument(parser: ArgumentParser) -> None:
    """Add the positional name of a training task."""
    parser.add_argument(
        "task", choices=[spec.name for spec in list_task_specs() if not spec.variant_of]
    )


def add_seed_argument(parser: ArgumentParser) -> None:
    """Add the `--seed` of a training."""
    parser.add_argument(
        "--seed",
        type=create_range_parser(0, 2**31, int),
        default=0,
        help="the seed of the splits and the augmentation",
    )


def reject_foreign_options(
    parser: ArgumentParser,
    arguments: Namespace,
    option_names: Sequence[str],
    options_by_task: Mapping[str, Sequence[str]],
) -> None:
    """Exit with a usage error if one of `option_names` is set, and the task does not accept it."""
    for name in option_names:
        tasks = [task for task, accepted in options_by_task.items() if name in accepted]
        if getattr(arguments, name) and arguments.task not in tasks:
            parser.error(f"{format_flag(name)} is only for {tasks[0]}")


def add_option_argument(
    parser: ArgumentParser, options_type: type[JobOptions], option_name: str
) -> None:
    """Add the flag of one field of `options_type`."""
    spec = options_type.get_option_specs()[option_name]

    def parse_value(text: str) -> object:
        try:
            return spec.parse(text)
        except InputError as error:
            raise ArgumentTypeError(str(error)) from None

    default = getattr(options_type, option_name)
    parser.add_argument(
        format_flag(option_name),
        action="append" if spec.is_repeatable else "store",
        default=list(default) if spec.is_repeatable else default,
        type=parse_value,
        choices=spec.choices,
        metavar=spec.metavar,
        help=spec.help,
    )


def create_range_parser(
    minimum: float, maximum: float, number_type: type = float
) -> Callable[[str], float]:
    """Return a parser of a number in a closed range, which accepts a decimal comma."""

    def parse_number(text: str) -> float:
        try:
            value: float = number_type(text.replace(",", "."))
        except ValueError:
            raise ArgumentTypeError(f"invalid number value: {text!r}") from None
        if not minimum <= value <= maximum:
            raise ArgumentTypeError(f"must be from {minimum:g} to {maximum:g}")
        return value

    return parse_number
