"""The part of a job that runs in the worker process."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from growth_assessment.core.job_options import JobOptions
from growth_assessment.core.report import ReportEntry, ReportSection

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(frozen=True)
class PipelineCase[Input, Options: JobOptions]:
    """The arguments of one case.

    Attributes:
        name: The case name.
        input: The film, scan or table rows, as the job's `BatchAdapter` parsed them.
        options: The job's options.
        models: The model directories that replace shipped models.
        directory: The existing directory that receives the case's files.
    """

    name: str
    input: Input
    options: Options
    models: Sequence[str]
    directory: Path


@dataclass(frozen=True)
class CaseResult[Value]:
    """The result of one case.

    Attributes:
        value: The argument of the job's `OutputWriters`.
        content: The keys of `result.json` below its header, including `warnings`.
        row: The job's columns of `results.csv`.
        labels: The case's rows of the batch's label table.
    """

    value: Value
    content: Mapping[str, Any]
    row: Mapping[str, object]
    labels: Sequence[Mapping[str, object]] = ()


@dataclass(frozen=True)
class OutputWriters[Value]:
    """The functions behind `--outputs`. None means that the job has no such output.

    Attributes:
        build_page: Returns the `reporting.page.Page` of `report.pdf`, given the case name, the
            value, and the overlay or None.
        render_overlay: Returns the image of `overlay.png`.
        write_scene_inputs: Writes to a directory the images that the `SceneAdapter` reads.
        write_meshes: Writes surface models to a directory.
        create_report_result: Returns what `SceneAdapter.read_result` would read from the unedited
            scene, given the directory of the scene's inputs and the value. With it, a patient's
            report is drawn while a slow scene is still being built.
    """

    build_page: Callable[[str, Value, Any], Any]
    render_overlay: "Callable[[Value], Image] | None" = None
    write_scene_inputs: Callable[[Path, Value], None] | None = None
    write_meshes: Callable[[Path, Value], None] | None = None
    create_report_result: Callable[[Path, Value], object] | None = None


@runtime_checkable
class Pipeline[Input, Options: JobOptions, Value](Protocol):
    """A job's `pipeline.PIPELINE`."""

    output_writers: OutputWriters[Value]

    def run_case(self, case: PipelineCase[Input, Options]) -> CaseResult[Value]:
        """Analyze one case, and write the files that do not depend on `--outputs`."""
        ...

    def build_report_section(self, entry: ReportEntry) -> ReportSection:
        """Return the section of the patient report for a result that a scene holds."""
        ...
