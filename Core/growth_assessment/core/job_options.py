"""Job options: dataclass fields from which command-line flags and worker requests derive."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

OUTPUTS = ("overlay", "scene", "report", "mesh")  # the optional outputs of a case


@dataclass(frozen=True)
class OptionSpec:
    """The command-line form of one option.

    Attributes:
        help: The flag's line in `--help`.
        metavar: The placeholder of its value in `--help`.
        choices: The valid values, if they can be listed.
        parse: Converts the flag's text. It raises InputError for an invalid value.
        is_repeatable: Whether the flag may be repeated, which gives a list.
        is_signed: Whether the value may start with a minus sign.
        replaces_inputs: Whether the flag is an alternative to the positional inputs.
        extra: The package extra that the option requires.
        is_assess_option: Whether `assess` has the flag too.
    """

    help: str
    metavar: str | None = None
    choices: tuple[str, ...] | None = None
    parse: Callable[[str], object] = str
    is_repeatable: bool = False
    is_signed: bool = False
    replaces_inputs: bool = False
    extra: str | None = None
    is_assess_option: bool = False


def define_option(default: object, spec: OptionSpec) -> Any:
    """Return a field of a `JobOptions` subclass."""
    return field(default=default, metadata={"spec": spec})


@dataclass(frozen=True)
class JobOptions:
    """The base of each job's options. Declare each field with `define_option`."""

    @classmethod
    def get_option_specs(cls) -> dict[str, OptionSpec]:
        """Return the spec of each option by field name."""
        return {option.name: option.metadata["spec"] for option in fields(cls)}


def format_flag(option_name: str) -> str:
    """Return the command-line flag of a field name."""
    return "--" + option_name.replace("_", "-")
