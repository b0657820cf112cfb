"""The annotations of a CVM result: the vertebra points, the stage and the phase."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from growth_assessment.core.annotations import Annotations, Quantity
from growth_assessment.core.geometry import Point
from growth_assessment.core.point_names import VERTEBRA_POINTS
from growth_assessment.core.scan import Scan
from growth_assessment.core.variables import Observation
from growth_assessment.datasets.annotation_reader import AnnotationReader
from growth_assessment.datasets.cohort import Case
from growth_assessment.features.cvm.spec import SPEC, STAGE
from growth_assessment.features.cvm.stages import parse_phase, parse_stage
from growth_assessment.features.cvm.variables import read_stage_values
from growth_assessment.features.landmarks.annotations import READER as LANDMARKS_READER


def annotate_stage(stage: int | None, phase: str | None) -> Annotations:
    """Return the annotations of a CVM stage and a growth phase."""
    return Annotations.from_measurements(SPEC.measurements, {"stage": stage, "phase": phase})


def annotate_stage_text(stage: int | None) -> Annotations:
    """Return the stage as the text that a rater sees, such as CS3."""
    return Annotations.from_stage_text(f"CS{stage}" if stage else None)


class CvmReader(AnnotationReader):
    """Reads CVM stages from results and cohorts."""

    label_columns = ("stage", "phase", "phase_certain")
    label_keywords = ("stage", "phase", "cvm")
    label_description = LANDMARKS_READER.label_description

    def read_result(self, result: Mapping[str, Any], case_directory: Path) -> Annotations:
        """Return the result's tracing, stage and phase."""
        models = (
            result.get("points_model"),
            result.get("landmarks_model"),
            (result.get("image") or {}).get("model"),
        )
        return (
            LANDMARKS_READER.read_result(result, case_directory)
            | super().read_result(result, case_directory)
            | Annotations(models=models)
        )

    def read_observations(self, result: Mapping[str, Any]) -> list[Observation]:
        """Return the stage, its probabilities and the ratios."""
        return [Observation.from_result(read_stage_values(result), result)]

    def read_cohort_case(self, case: Case, points: Mapping[str, Point]) -> Annotations:
        """Return the case's stage and phase."""
        return annotate_stage(parse_stage(case.row), parse_phase(case.row))

    def read_reference(self, case: Case, load_scan: Callable[[], Scan]) -> Annotations:
        """Return the case's vertebra points and stage."""
        points = {name: point for name, point in case.points.items() if name in VERTEBRA_POINTS}
        return Annotations(points=points) | annotate_stage_text(parse_stage(case.row))

    def write_cohort_labels(self, labels: Annotations, path_stem: Path) -> dict[str, object]:
        """Return the stage that the clinician recorded."""
        return {"stage": labels.get_value(Quantity.from_measurement(STAGE))}


READER = CvmReader(SPEC)
