"""The pipeline of the `cvm` job, for a film or for the manual points of `--points`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from growth_assessment.core.geometry import Point
from growth_assessment.core.patient import Patient
from growth_assessment.core.pipeline import CaseResult, Pipeline, PipelineCase
from growth_assessment.core.report import ReportEntry, ReportSection
from growth_assessment.core.tracing import Tracing
from growth_assessment.datasets.case_inputs import FilmInput
from growth_assessment.features.cvm.outputs import OUTPUT_WRITERS, StagedImage
from growth_assessment.features.cvm.result import Maturity, StagedNeck, assess_maturity
from growth_assessment.features.cvm.spec import CvmOptions
from growth_assessment.features.cvm.stages import STAGES
from growth_assessment.features.cvm.stored_model import (
    STORED_MODEL_FILE_NAME,
    serialize_custom_model,
)
from growth_assessment.io.files import write_json
from growth_assessment.io.markups_file import write_markups
from growth_assessment.io.model_directory import open_model

type CvmInput = FilmInput | Mapping[str, Point]

_ROW_KEYS = ("stage", "phase", "before_peak_probability", "review")


class CvmPipeline(Pipeline[CvmInput, CvmOptions, StagedImage]):
    """Classifies the cervical vertebral stage."""

    output_writers = OUTPUT_WRITERS

    def run_case(self, case: PipelineCase[CvmInput, CvmOptions]) -> CaseResult[StagedImage]:
        """Stage one film or point set, and write `landmarks.mrk.json`."""
        if isinstance(case.input, FilmInput):
            return _stage_film(case, case.input)
        maturity = _assess_neck(case, StagedNeck(Tracing.from_manual_points(case.input)))
        return _build_result(StagedImage(maturity, Patient(), None), {})

    def build_report_section(self, entry: ReportEntry) -> ReportSection:
        """Return the section of the patient report for `entry`."""
        from growth_assessment.features.cvm.report.section import build_report_section

        return build_report_section(entry)


def _stage_film(
    case: PipelineCase[CvmInput, CvmOptions], film_input: FilmInput
) -> CaseResult[StagedImage]:
    # Staging manual points needs no network.
    from growth_assessment.features.cvm.inference.film_analysis import analyze_film_neck
    from growth_assessment.features.cvm.inference.loaders import load_neck_analyzer

    film = film_input.read_film()
    analyzer = load_neck_analyzer(case.models)
    neck = analyze_film_neck(analyzer, film)
    maturity = _assess_neck(case, neck, film.calibration.mm_per_pixel, film_input.patient.age_years)
    film_content = {
        "calibration": film.calibration.to_json(),
        "pixel_scale": film.pixel_scale,
        "patient": film_input.patient.to_json(),
        "landmarks_model": analyzer.landmarks.name,
    }
    value = StagedImage(maturity, film_input.patient, film.pixels, film.slab)
    return _build_result(value, film_content)


def _assess_neck(
    case: PipelineCase[CvmInput, CvmOptions],
    neck: StagedNeck,
    mm_per_pixel: float | None = None,
    age_years: float | None = None,
) -> Maturity:
    neck = replace(neck, method=case.options.method)
    model = open_model("shape", case.models)
    maturity = assess_maturity(neck, model, age_years)
    if card := serialize_custom_model(model):
        write_json(case.directory / STORED_MODEL_FILE_NAME, card)
    write_markups(case.directory / "landmarks.mrk.json", maturity.neck.tracing, mm_per_pixel)
    return maturity


def _build_result(value: StagedImage, film_content: dict[str, Any]) -> CaseResult[StagedImage]:
    content = value.maturity.to_json()
    row = {key: content[key] for key in _ROW_KEYS}
    for stage, probability in zip(STAGES, content["stage_probabilities"], strict=True):
        row[f"CS{stage}"] = probability
    return CaseResult(value, content | film_content, row | content["ratios"])


PIPELINE = CvmPipeline()
