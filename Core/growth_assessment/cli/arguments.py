"""The command-line parser. It imports nothing heavy, so that `--help` is quick."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module
from typing import Protocol

from growth_assessment import __version__
from growth_assessment.cli.commands.jobs import JobCommand
from growth_assessment.cli.commands.studies import JobStudyCommand
from growth_assessment.core.job_options import format_flag
from growth_assessment.registry import list_job_specs

_COMMAND_MODULES = ("assess", "train", "evaluate", "compare", "report", "table", "demo")


class Command(Protocol):
    """A module of `cli.commands`, a `JobCommand` or a `JobStudyCommand`."""

    SUMMARY: str

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the command's arguments to `parser`."""

    def run_command(self, arguments: Namespace) -> int:
        """Run the command, and return its exit status."""


def load_commands() -> dict[str, Command]:
    """Return every command by name, in the order of `--help`."""
    commands: dict[str, Command] = {spec.name: JobCommand(spec) for spec in list_job_specs()}
    for module_name in _COMMAND_MODULES:
        module = import_module(f"growth_assessment.cli.commands.{module_name}")
        commands[module_name] = module
    for spec in list_job_specs():
        for name in spec.study_commands:
            commands[name] = JobStudyCommand(spec.name, name)
    return commands


def parse_arguments(tokens: Sequence[str]) -> Namespace:
    """Parse a command line, or exit with status 2."""
    commands = load_commands()
    parser = _build_parser(commands)
    arguments = parser.parse_args(_join_signed_values(tokens))
    if validate_arguments := getattr(commands[arguments.command], "validate_arguments", None):
        validate_arguments(parser, arguments)
    return arguments


def _build_parser(commands: dict[str, Command]) -> ArgumentParser:
    parser = ArgumentParser(
        prog="growth-assessment",
        description="Cephalometric tracing, skeletal maturity, and the canines and palate in CBCT. "
        "Research software, not a medical device.",
        epilog="Exit status: 0 all done, 1 some case failed, 2 a wrong call.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, command in commands.items():
        summary = command.SUMMARY
        description = f"{summary[0].upper()}{summary[1:]}."
        command.add_arguments(subparsers.add_parser(name, help=summary, description=description))
    return parser


def _join_signed_values(tokens: Sequence[str]) -> list[str]:
    """Join each signed option to its value, since argparse reads `-12,30,4` as a flag."""
    signed_flags = {
        format_flag(name)
        for spec in list_job_specs()
        for name, option in spec.options_type.get_option_specs().items()
        if option.is_signed
    }
    joined: list[str] = []
    for token in tokens:
        if joined and joined[-1] in signed_flags:
            joined[-1] += f"={token}"
        else:
            joined.append(token)
    return joined
