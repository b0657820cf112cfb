"""The commands that run a job on a batch of cases, built from each `JobSpec`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, assert_never

from growth_assessment.cli.console import run_batch
from growth_assessment.cli.options import (
    add_calibration_arguments,
    add_model_argument,
    add_option_argument,
    add_output_argument,
    add_worker_count_argument,
)
from growth_assessment.core.job_options import OUTPUTS, format_flag
from growth_assessment.core.job_spec import InputKind, JobSpec

if TYPE_CHECKING:
    from growth_assessment.worker.process import Worker

_FILMS_HELP = "an image or DICOM file, a CBCT scan, a folder of them, or a cases.csv"
_SCANS_HELP = "a NIfTI, NRRD or MetaImage file, a DICOM folder, a folder of them, or a cases.csv"


class JobCommand:
    """The command of one job."""

    def __init__(self, spec: JobSpec) -> None:
        self.SUMMARY = spec.summary
        self._spec = spec
        self._options = spec.options_type.get_option_specs()
        self._input_options = [
            name for name, option in self._options.items() if option.replaces_inputs
        ]

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the arguments of every job, of this job's input kind, and of its options."""
        add_output_argument(parser)
        add_model_argument(parser)
        add_worker_count_argument(parser)
        parser.add_argument(
            "--outputs",
            type=_parse_outputs,
            default=list(OUTPUTS),
            help=f"a comma list of {','.join(OUTPUTS)}, or none; the default is all",
        )
        self._add_input_arguments(parser)
        for name in self._options:
            add_option_argument(parser, self._spec.options_type, name)

    def validate_arguments(self, parser: ArgumentParser, arguments: Namespace) -> None:
        """Require either positional inputs or the option that replaces them."""
        for name in self._input_options:
            if bool(arguments.inputs) == bool(getattr(arguments, name)):
                spec = self._spec
                parser.error(f"{spec.name} takes either {spec.input_kind}s or {format_flag(name)}")

    def run_command(self, arguments: Namespace) -> int:
        """Run the batch, and return the exit status."""
        from growth_assessment.worker.preload import PreloadPipelineRequest
        from growth_assessment.worker.process import Worker

        if arguments.jobs > 1:  # each worker's thread count depends on the number of cases
            return self._run_batch(arguments, None)
        with closing(Worker()) as worker:
            worker.prepare(PreloadPipelineRequest(self._spec.name))
            return self._run_batch(arguments, worker)

    def _run_batch(self, arguments: Namespace, worker: "Worker | None") -> int:
        from growth_assessment.workflows.batch.batches import BatchSettings, create_batch

        options = {name: getattr(arguments, name) for name in self._options}
        settings = BatchSettings(
            output_directory=arguments.output,
            models=arguments.model,
            mm_per_pixel=arguments.pixel_size,
            enlargement=arguments.enlargement,
            outputs=arguments.outputs,
            worker_count=arguments.jobs,
            options=options,
            series=arguments.series,
            include_scans=arguments.include_scans,
        )
        return run_batch(create_batch(self._spec.name, arguments.inputs, settings, worker))

    def _add_input_arguments(self, parser: ArgumentParser) -> None:
        parser.set_defaults(pixel_size=None, enlargement=None, series=None, include_scans=False)
        nargs = "*" if self._input_options else "+"
        match self._spec.input_kind:
            case InputKind.FILM:
                parser.add_argument(
                    "inputs", nargs=nargs, type=Path, metavar="INPUT", help=_FILMS_HELP
                )
                add_calibration_arguments(parser)
                parser.add_argument(
                    "--include-scans",
                    action="store_true",
                    help="also derive a film from each CBCT scan in a folder of films",
                )
                _add_series_argument(parser)
            case InputKind.SCAN:
                parser.add_argument(
                    "inputs", nargs=nargs, type=Path, metavar="INPUT", help=_SCANS_HELP
                )
                _add_series_argument(parser)
            case InputKind.SERIES:
                parser.add_argument(
                    "inputs", nargs=1, type=Path, metavar="series", help="a series.csv"
                )
                add_calibration_arguments(parser)
            case unknown:
                assert_never(unknown)


def _add_series_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--series", metavar="NUMBER", help="the series to read, of several in a DICOM folder"
    )


def _parse_outputs(text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split(",")]
    if names != ["none"] and not set(names) <= set(OUTPUTS):
        raise ArgumentTypeError(f"expected 'none' or some of {','.join(OUTPUTS)}, but got {text!r}")
    return [name for name in names if name in OUTPUTS]
