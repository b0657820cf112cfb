"""The pipeline of the `landmarks` job."""

from dataclasses import replace

from growth_assessment.core.calibration import Calibration
from growth_assessment.core.pipeline import CaseResult, Pipeline, PipelineCase
from growth_assessment.core.report import ReportEntry, ReportSection
from growth_assessment.core.ruler_reading import RulerReading
from growth_assessment.datasets.case_inputs import FilmInput
from growth_assessment.datasets.truncation import unset_truncated_landmarks
from growth_assessment.features.landmarks.inference.loaders import load_selected_detector
from growth_assessment.features.landmarks.measures import MEASURES
from growth_assessment.features.landmarks.outputs import OUTPUT_WRITERS, TracedImage
from growth_assessment.features.landmarks.report.finding_text import build_finding_rows
from growth_assessment.features.landmarks.result import TracedFilm
from growth_assessment.features.landmarks.selection import AnalysisSelection, parse_analysis_names
from growth_assessment.features.landmarks.spec import LandmarkOptions
from growth_assessment.inference.ruler import read_ruler
from growth_assessment.io.markups_file import write_markups
from growth_assessment.io.tables import write_table


class LandmarkPipeline(Pipeline[FilmInput, LandmarkOptions, TracedImage]):
    """Detects the landmarks of a cephalogram, and computes its analyses."""

    output_writers = OUTPUT_WRITERS

    def run_case(self, case: PipelineCase[FilmInput, LandmarkOptions]) -> CaseResult[TracedImage]:
        """Trace one film, and write `landmarks.mrk.json` and `measurements.csv`."""
        film = case.input.read_film()
        detector = load_selected_detector(
            case.models, case.options.convention, case.options.detector
        )
        tracing = detector.trace_film(film.pixels)
        derivation = film.calibration.derivation
        tracing = unset_truncated_landmarks(tracing, derivation)
        custom_measures = case.options.measures or ()
        assert isinstance(custom_measures, tuple)
        selection = AnalysisSelection(parse_analysis_names(case.options.analyses), custom_measures)
        reading = None if derivation else read_ruler(film.pixels, tracing.points)
        calibration, ruler_warnings = _select_calibration(film.calibration, reading, case.options)
        traced = TracedFilm(tracing, calibration, case.input.patient, selection=selection)
        write_markups(case.directory / "landmarks.mrk.json", tracing, traced.mm_per_pixel)
        write_table(case.directory / "measurements.csv", build_finding_rows(traced))
        content = traced.to_json() | {
            "warnings": traced.warnings + ruler_warnings,
            "pixel_scale": film.pixel_scale,
            "ruler": reading.to_json() if reading else None,
        }
        # The prefix keeps a user's name for a measure from replacing another column.
        values = {
            name if name in MEASURES else f"custom {name}": measurement.value
            for name, measurement in traced.measurements.items()
        }
        row = {
            "diagnosis": traced.diagnosis.format_text(),
            **values,
            "points_to_review": " ".join(tracing.flagged_names),
        }
        return CaseResult(TracedImage(film.pixels, traced, film.slab), content, row)

    def build_report_section(self, entry: ReportEntry) -> ReportSection:
        """Return the section of the patient report for `entry`."""
        from growth_assessment.features.landmarks.report.section import build_report_section

        return build_report_section(entry)


def _select_calibration(
    provided: Calibration, reading: RulerReading | None, options: LandmarkOptions
) -> tuple[Calibration, list[str]]:
    """Return the calibration to use, and any warning. An accepted ruler overrides only a header."""
    if options.ruler != "accept" or provided.source in ("typed", "scan"):
        return provided, []
    if reading is None:
        return provided, ["No ruler could be read with certainty, so it gives no scale."]
    # A ruler in the midline is enlarged as the head is, so its scale has no enlargement left.
    if reading.is_in_midline or provided.source != "none":
        return reading.to_calibration(), []
    return replace(reading.to_calibration(), enlargement=provided.enlargement), []


PIPELINE = LandmarkPipeline()
