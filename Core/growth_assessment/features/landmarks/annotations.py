"""The annotations of a tracing: its points and its cephalometric measurements."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from growth_assessment.core.annotations import Annotations, Quantity
from growth_assessment.core.calibration import Calibration
from growth_assessment.core.geometry import Point
from growth_assessment.core.point_names import VERTEBRA_POINTS
from growth_assessment.core.scan import Scan
from growth_assessment.core.tracing import Tracing
from growth_assessment.core.variables import Observation
from growth_assessment.datasets.annotation_reader import AnnotationReader
from growth_assessment.datasets.cohort import Case
from growth_assessment.features.landmarks.measures import MEASURES
from growth_assessment.features.landmarks.result import TracedFilm
from growth_assessment.features.landmarks.spec import SPEC
from growth_assessment.features.landmarks.variables import read_tracing_values

_QUANTITIES_BY_COLUMN = {
    name.lower().replace("-", "_").replace(" ", "_"): Quantity(name, measure.unit)
    for name, measure in MEASURES.items()
}


def annotate_film(traced_film: TracedFilm) -> Annotations:
    """Return the points, measurements and scale of `traced_film`."""
    values = {
        Quantity(name, measurement.unit): measurement.value
        for name, measurement in traced_film.measurements.items()
    }
    points = Annotations(points=traced_film.tracing.points, mm_per_pixel=traced_film.mm_per_pixel)
    return Annotations.from_values(values) | points


class LandmarksReader(AnnotationReader):
    """Reads tracings from results and cohorts."""

    label_description = "points or a stage set"

    def read_result(self, result: Mapping[str, Any], case_directory: Path) -> Annotations:
        """Return the result's points, and the measurements computed from them."""
        calibration = Calibration.from_json(result.get("calibration", {}))
        annotations = annotate_film(TracedFilm(Tracing.from_json(result), calibration))
        return replace(annotations, models=(result.get("model"),))

    def read_observations(self, result: Mapping[str, Any]) -> list[Observation]:
        """Return the measurements and the diagnosis."""
        return [Observation.from_result(read_tracing_values(result), result)]

    def read_cohort_case(self, case: Case, points: Mapping[str, Point]) -> Annotations:
        """Return `points` and their measurements. A measurement's own column takes precedence."""
        calibration = Calibration(None if case.is_nominal else case.row.get_number("mm_per_pixel"))
        computed = annotate_film(TracedFilm(Tracing.from_manual_points(points), calibration))
        tabulated_values = {
            quantity: case.row.get_number(column)
            for column, quantity in _QUANTITIES_BY_COLUMN.items()
        }
        return computed | Annotations.from_values(tabulated_values)

    def read_reference(self, case: Case, load_scan: Callable[[], Scan]) -> Annotations:
        """Return the case's points, except those of the vertebrae."""
        points = {name: point for name, point in case.points.items() if name not in VERTEBRA_POINTS}
        return Annotations(points=points)

    def write_cohort_labels(self, labels: Annotations, path_stem: Path) -> dict[str, object]:
        """Return the film's scale."""
        return {"mm_per_pixel": labels.mm_per_pixel}


READER = LandmarksReader(SPEC)
