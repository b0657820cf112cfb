"""The worker request that runs one case of any job, and writes its outputs."""

import json
import pickle
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from growth_assessment.core.pipeline import OutputWriters, PipelineCase
from growth_assessment.core.requests import Request
from growth_assessment.io.files import write_json
from growth_assessment.registry import load_pipeline
from growth_assessment.reporting.case_outputs import write_overlay_and_report
from growth_assessment.workflows.film_derivation import resolve_film_input

FORMAT_VERSION = 1
REPORT_RESULT = ".report-result.pickle"  # an output, and its file, which is never published


@dataclass(frozen=True)
class CaseResponse:
    """A case's `message` and job columns in `results.csv`, and its rows of the label table.

    A case that is not `is_complete` keeps its files, and runs again in the next batch.
    """

    row: dict[str, Any]
    labels: list[dict[str, Any]]
    is_complete: bool = True


@dataclass(frozen=True)
class RunCaseRequest(Request[CaseResponse]):
    """Runs the pipeline of `job`, and writes `result.json` and `outputs` to `case.directory`."""

    job: str
    case: PipelineCase[Any, Any]
    outputs: Collection[str]

    @property
    def required_extra(self) -> str:
        """The extra of an option that is set, or else the default."""
        options = self.case.options
        for name, spec in options.get_option_specs().items():
            if spec.extra and getattr(options, name):
                return str(spec.extra)
        return super().required_extra

    def execute(self) -> CaseResponse:
        """Run the case."""
        pipeline = load_pipeline(self.job)
        result = pipeline.run_case(replace(self.case, input=resolve_film_input(self.case.input)))
        writers = pipeline.output_writers
        if "scene" in self.outputs and writers.write_scene_inputs:
            writers.write_scene_inputs(self.case.directory, result.value)
        # The parent starts to write the scene as soon as `result.json` exists.
        write_result(self.case.directory, self.job, self.case.name, result.content)
        self._write_outputs(writers, result.value)
        row = {"message": " ".join(result.content["warnings"]), **result.row}
        # A rerun reads these from `.written.json`, and must see the same types.
        row, labels = json.loads(json.dumps([row, result.labels], allow_nan=False))
        return CaseResponse(row, labels)

    def _write_outputs[Value](self, writers: OutputWriters[Value], value: Value) -> None:
        directory = self.case.directory
        if REPORT_RESULT in self.outputs and writers.create_report_result:
            report_result = writers.create_report_result(directory, value)
            (directory / REPORT_RESULT).write_bytes(pickle.dumps(report_result, protocol=5))
        if "mesh" in self.outputs and writers.write_meshes:
            writers.write_meshes(directory, value)
        overlay_path = directory / "overlay.png" if "overlay" in self.outputs else None
        report_path = directory / "report.pdf" if "report" in self.outputs else None
        write_overlay_and_report(writers, self.case.name, value, overlay_path, report_path)


def read_report_result(directory: Path) -> object:
    """Return the `REPORT_RESULT` that the worker wrote to its temporary `directory`."""
    return pickle.loads((directory / REPORT_RESULT).read_bytes())


def write_result(directory: Path, job: str, case_name: str, content: Mapping[str, Any]) -> None:
    """Write `result.json`: the header, then `content`."""
    header = {"format_version": FORMAT_VERSION, "job": job, "case": case_name}
    write_json(directory / "result.json", {**header, **content})
