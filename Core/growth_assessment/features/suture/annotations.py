"""The annotations of the midpalatal suture: its end points, stage and measurements."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from growth_assessment.core.annotations import Annotations, Quantity
from growth_assessment.core.geometry import Array, Point
from growth_assessment.core.patient import Patient
from growth_assessment.core.scan import Scan
from growth_assessment.core.variables import Observation
from growth_assessment.datasets.annotation_reader import AnnotationReader
from growth_assessment.datasets.cohort import Case
from growth_assessment.features.suture.region import (
    ENDS,
    POINTS,
    build_point_columns,
    parse_region_points,
)
from growth_assessment.features.suture.spec import SPEC, TEXTURE_MEASUREMENTS
from growth_assessment.features.suture.stages import STAGES, parse_stage
from growth_assessment.features.suture.variables import read_suture_values
from growth_assessment.io.tables import Row

# Comparisons list the texture features last.
_MEASUREMENTS = sorted(
    SPEC.measurements, key=lambda measurement: measurement in TEXTURE_MEASUREMENTS
)


def annotate_stage(stage: str | None) -> Annotations:
    """Return the annotations of a maturation stage."""
    return Annotations.from_measurements(_MEASUREMENTS, {"stage": stage})


def annotate_suture(result: Mapping[str, Any]) -> Annotations:
    """Return the measurements and end points of `result`, from `SutureAssessment.to_json`."""
    end_points = {end: result["suture"][end] for end in ENDS if result["suture"][end]}
    return Annotations.from_measurements(_MEASUREMENTS, result) | Annotations(points=end_points)


def annotate_training_labels(
    points: Mapping[str, Array], stage: str | None, patient: Patient
) -> Annotations:
    """Return the labels that `write_cohort_labels` takes. Quantities are named by their columns."""
    values = {
        Quantity("age"): patient.age_years,
        Quantity("sex"): patient.sex,
        Quantity("stage"): stage,
    }
    coordinates = {name: point.tolist() for name, point in points.items()}
    return Annotations.from_values(values) | Annotations(points=coordinates)


def select_end_points(points: Mapping[str, Array]) -> dict[str, Sequence[float]]:
    """Return the suture's end points among the region's `points`."""
    return {end: points[end].tolist() for end in ENDS if end in points}


class SutureReader(AnnotationReader):
    """Reads suture stages and end points from results and cohorts."""

    label_columns = ("stage", *(f"{point}_{axis}" for point in POINTS for axis in "ras"))
    label_keywords = ("stage", "angelieri")
    label_description = "an age, a stage or a suture's region set"

    def read_result(self, result: Mapping[str, Any], case_directory: Path) -> Annotations:
        """Return the result's measurements and end points."""
        models = (result.get("model"), (result.get("region") or {}).get("model"))
        return annotate_suture(result) | Annotations(models=models)

    def list_claimed_columns(self, row: Row) -> tuple[str, ...]:
        """Claim `stage` and `phase` if the stage is a letter, since CVM stages are numbers."""
        return ("stage", "phase") if _has_suture_stage(row) else ()

    def read_observations(self, result: Mapping[str, Any]) -> list[Observation]:
        """Return the measurements of the suture."""
        return [Observation.from_result(read_suture_values(result), result)]

    def read_cohort_case(self, case: Case, points: Mapping[str, Point]) -> Annotations:
        """Return the case's stage and end points."""
        stage = parse_stage(case.row) if _has_suture_stage(case.row) else None
        end_points = select_end_points(parse_region_points(case.row))
        return annotate_stage(stage) | Annotations(points=end_points)

    def read_reference(self, case: Case, load_scan: Callable[[], Scan]) -> Annotations:
        """Return the case's stage and end points."""
        end_points = select_end_points(parse_region_points(case.row))
        return Annotations(points=end_points) | Annotations.from_stage_text(parse_stage(case.row))

    def write_cohort_labels(self, labels: Annotations, path_stem: Path) -> dict[str, object]:
        """Return the age, the sex, the stage and the coordinates of the region's points."""
        values = {quantity.name: value for (quantity, _), value in labels.values.items()}
        points = {name: np.array(point) for name, point in labels.points.items()}
        return {**values, **build_point_columns(points)}


def _has_suture_stage(row: Row) -> bool:
    return row.get_text("stage").upper().removeprefix("STAGE").strip() in STAGES


READER = SutureReader(SPEC)
