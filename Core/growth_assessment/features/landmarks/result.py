"""The result of the landmarks job: a traced film, its measurements and its findings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from growth_assessment.core.calibration import Calibration
from growth_assessment.core.film_derivation import DERIVED_NOTICE
from growth_assessment.core.geometry import Point
from growth_assessment.core.patient import Patient
from growth_assessment.core.tracing import Tracing
from growth_assessment.datasets.mean_head import MEAN_SN_MM, detect_facing, estimate_pixels_per_mm
from growth_assessment.features.landmarks.diagnosis import Diagnosis, diagnose_measurements
from growth_assessment.features.landmarks.measures import MEASURES, Measure
from growth_assessment.features.landmarks.measuring import (
    TOO_UNCERTAIN,
    Line,
    Measurement,
    measure_tracing,
)
from growth_assessment.features.landmarks.norms import (
    Norm,
    compute_probable_sn_range_mm,
    find_norm,
    load_analyses,
)
from growth_assessment.features.landmarks.selection import CUSTOM_ANALYSIS, AnalysisSelection

POSSIBLE_SN_MM = (44, 95)  # from a small child at life size to a large adult, enlarged
_NORMS_NOTICE = (
    "Lengths are at life size. The norms come from enlarged films, and are scaled to life size "
    "where their enlargement is known."
)


@dataclass(frozen=True)
class Finding:
    """One measurement, compared with its norm in one analysis."""

    analysis: str
    name: str
    measurement: Measurement
    norm: Norm | None = None
    deviation: float | None = None  # value minus norm, in the measure's unit
    note: str = ""  # why the norm or the deviation is missing

    @property
    def deviation_sd(self) -> float | None:
        """The deviation as a z-score, or None if the norm has no SD."""
        if self.deviation is None or not self.norm or not self.norm.sd:
            return None
        return self.deviation / self.norm.sd

    def to_json(self) -> dict[str, Any]:
        """Serialize the comparison as an entry of a measurement's `norms` in `result.json`."""
        norm_entries = self.norm.to_json() if self.norm else {"mean": None}
        return {
            "analysis": self.analysis,
            **norm_entries,
            "deviation": self.deviation,
            "deviation_sd": self.deviation_sd,
            "note": self.note,
        }


@dataclass(frozen=True)
class TracedFilm:
    """A tracing with its calibration and patient, from which all findings are derived."""

    tracing: Tracing
    calibration: Calibration = field(default_factory=Calibration)
    patient: Patient = field(default_factory=Patient)
    occlusal_line: Line | None = None  # the functional plane, once the user has confirmed it
    selection: AnalysisSelection = field(default_factory=AnalysisSelection)
    curve_edits: Mapping[str, Point] = field(default_factory=dict)  # see `anatomy.curves`

    @property
    def is_derived(self) -> bool:
        """Whether the film is derived from a scan."""
        return self.calibration.derivation is not None

    @cached_property
    def scale_problem(self) -> str | None:
        """The reason why lengths cannot be given in millimetres, or None if they can."""
        pixel_size_mm = self.calibration.mm_per_pixel
        pixels_per_mm = estimate_pixels_per_mm(self.tracing.points)
        if pixel_size_mm is None:
            return "The film is not calibrated, so lengths are left out. Give its pixel size."
        sn_mm = math.nan if pixels_per_mm is None else pixels_per_mm * MEAN_SN_MM * pixel_size_mm
        if sn_mm < POSSIBLE_SN_MM[0] or sn_mm > POSSIBLE_SN_MM[1]:
            return (
                f"A pixel size of {pixel_size_mm:.4g} mm makes S-N {sn_mm:.0f} mm, "
                "which is impossible, so lengths are left out. Calibrate the film again."
            )
        return None

    @cached_property
    def scale_warning(self) -> str | None:
        """A warning if the scale is possible, but improbable for the patient's age."""
        sn_mm = self.measurements["S-N"].value
        range_mm = compute_probable_sn_range_mm(self.patient, self.calibration.enlargement)
        if sn_mm is None or range_mm is None or range_mm[0] <= sn_mm <= range_mm[1]:
            return None
        return (
            f"S-N measures {sn_mm:.0f} mm, which is improbable at {self.patient.age_years:.1f} "
            f"years (expected {range_mm[0]:.0f} to {range_mm[1]:.0f} mm). Check the scale and the "
            "age. Lengths are not compared with norms."
        )

    @property
    def mm_per_pixel(self) -> float | None:
        """The pixel size, or None if it is missing or impossible."""
        return None if self.scale_problem else self.calibration.mm_per_pixel

    def format_scale(self) -> str:
        """Describe the calibration in use. An impossible one counts as no calibration."""
        return (Calibration() if self.scale_problem else self.calibration).format_description()

    @cached_property
    def _measures(self) -> dict[str, Measure]:
        custom_measures = self.selection.custom_measures
        return MEASURES | {measure.name: measure.definition for measure in custom_measures}

    @cached_property
    def measurements(self) -> dict[str, Measurement]:
        """All measurements, by measure name."""
        return measure_tracing(self.tracing, self.mm_per_pixel, self.occlusal_line, self._measures)

    @cached_property
    def diagnosis(self) -> Diagnosis:
        """The diagnosis in words."""
        return diagnose_measurements(
            self.measurements,
            self.patient.age_years,
            self.tracing.flagged_names,
            has_improbable_scale=bool(self.scale_warning),
        )

    @cached_property
    def findings(self) -> list[Finding]:
        """The findings of all analyses, in report order."""
        built_in_findings = [
            self._build_finding(analysis["name"], name, *find_norm(analysis, name, self.patient))
            for analysis in load_analyses()
            for name in analysis["norms"]
        ]
        return built_in_findings + [
            self._build_finding(CUSTOM_ANALYSIS, measure.name, *measure.find_norm(self.patient))
            for measure in self.selection.custom_measures
        ]

    @property
    def shown_findings(self) -> list[Finding]:
        """The findings of the selected analyses."""
        includes_analysis = self.selection.includes_analysis
        return [finding for finding in self.findings if includes_analysis(finding.analysis)]

    def _build_finding(self, analysis: str, name: str, norm: Norm | None, note: str) -> Finding:
        measurement = self.measurements[name]
        if norm and analysis == "Wits" and measurement.occlusal_plane != "functional":
            norm = replace(norm, is_reference_only=True)
            note = note or "no norm on this plane"
        if norm and measurement.unit == "mm":
            if self.calibration.enlargement is not None:
                norm = norm.scale_to_enlargement(self.calibration.enlargement)
            else:
                note = note or "needs enlargement"
                # Next to a norm at another enlargement, a normal size would appear abnormal.
                if self._measures[name].is_size:
                    norm = None
            if self.scale_warning and not note:
                note = "improbable scale"
        deviation = None
        if norm and not note and measurement.value is not None:
            deviation = measurement.value - norm.mean
        return Finding(analysis, name, measurement, norm, deviation, note)

    @property
    def warnings(self) -> list[str]:
        """Messages about the scale and about missing, flagged or uncertain points."""
        landmarks = self.tracing.landmarks
        undetected_names = [
            name for name, landmark in landmarks.items() if landmark.proposal and not landmark.pixel
        ]
        flagged_names = [
            name for name in self.tracing.flagged_names if name not in undetected_names
        ]
        warnings = [warning for warning in (self.scale_problem, self.scale_warning) if warning]
        if derivation := self.calibration.derivation:
            warnings = [f"{DERIVED_NOTICE} {_NORMS_NOTICE}", *derivation.review_reasons, *warnings]
        if self.mm_per_pixel and self.calibration.source == "detector":
            warnings.append("Lengths are measured at the detector, so they are above life size.")
        if len(self.tracing.points) >= 3 and detect_facing(self.tracing.points) is None:
            warnings.append("The points do not show the facing yet, so signed values are left out.")
        if undetected_names:
            warnings.append(f"Not seen on the film: {', '.join(undetected_names)}.")
        if flagged_names:
            warnings.append(f"Check these points: {', '.join(flagged_names)}.")
        uncertain_names = dict.fromkeys(
            finding.name
            for finding in self.shown_findings
            if finding.measurement.missing_reason == TOO_UNCERTAIN
        )
        if uncertain_names:
            warnings.append(
                f"Too uncertain to report until their points are checked: "
                f"{', '.join(uncertain_names)}."
            )
        return warnings

    def to_json(self) -> dict[str, Any]:
        """Serialize the tracing and its analysis for `result.json`."""
        measurements: dict[str, dict[str, Any]] = {
            name: _round_floats(measurement.to_json()) | {"norms": []}
            for name, measurement in self.measurements.items()
        }
        for finding in self.findings:
            measurements[finding.name]["norms"].append(_round_floats(finding.to_json()))
        return {
            "warnings": self.warnings,
            "diagnosis": self.diagnosis.to_json(),
            "analyses": self.selection.to_json(),
            "calibration": self.calibration.to_json(),
            "patient": self.patient.to_json(),
            **self.tracing.to_json(),
            "occlusal_line": self.occlusal_line,
            "measurements": measurements,
        }


def _round_floats(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: round(value, 3) if isinstance(value, float) else value for key, value in entry.items()
    }
