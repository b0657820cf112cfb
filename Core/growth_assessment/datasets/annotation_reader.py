"""The base class through which shared code reads a job's annotations from files."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from growth_assessment.core.annotations import Annotations
from growth_assessment.core.geometry import Point
from growth_assessment.core.job_spec import JobSpec
from growth_assessment.core.scan import Scan
from growth_assessment.core.variables import Observation, read_measurement_values
from growth_assessment.datasets.cohort import Case
from growth_assessment.io.tables import Row


class AnnotationReader:
    """Converts a job's results and cohort labels to annotations. It does not need Slicer.

    Each job has one: `features.<job>.annotations.READER`. This base class serves a job whose
    measurements are top-level keys of `result.json`, and which has no labels in a cohort.

    Attributes:
        result_files: The files beside `result.json` that hold part of the result.
        label_columns: The cohort columns that hold the job's labels.
        label_keywords: Words that mark any other column as one that may hold such a label.
        label_description: What a user must have done for a scene to hold training labels.
        mask_noun: The name of a segmented structure, displayed before its number.
    """

    result_files: ClassVar[tuple[str, ...]] = ()
    label_columns: ClassVar[tuple[str, ...]] = ()
    label_keywords: ClassVar[tuple[str, ...]] = ()
    label_description: ClassVar[str] = "a label set"
    mask_noun: ClassVar[str] = "Mask"

    def __init__(self, spec: JobSpec) -> None:
        self.spec = spec

    def read_result(self, result: Mapping[str, Any], case_directory: Path) -> Annotations:
        """Return the annotations of `result`, a `result.json` with files in `case_directory`."""
        annotations = Annotations.from_measurements(self.spec.measurements, result)
        return replace(annotations, models=(result.get("model"),))

    def read_observations(self, result: Mapping[str, Any]) -> list[Observation]:
        """Return the values of `result` for the cohort table: one observation for each visit."""
        values = read_measurement_values(self.spec.measurements, result)
        return [Observation.from_result(values, result)]

    def list_claimed_columns(self, row: Row) -> tuple[str, ...]:
        """Return the shared columns of `row` that other jobs must not parse."""
        return ()

    def read_cohort_case(self, case: Case, points: Mapping[str, Point]) -> Annotations:
        """Return the job's labels of `case`, with the measurements derived from them.

        Args:
            case: A row of a cohort table.
            points: The film points of the case, by one rater or averaged over raters.
        """
        return Annotations()

    def read_reference(self, case: Case, load_scan: Callable[[], Scan]) -> Annotations:
        """Return the job's labels of `case` in the form of `LabelPolicy.UNFLAGGED`.

        Args:
            case: A case of the reference cohort.
            load_scan: Returns the open scan, whose grid the masks are resampled to.
        """
        return Annotations()

    def write_cohort_labels(self, labels: Annotations, path_stem: Path) -> dict[str, object]:
        """Write the label files of one case, and return its values in `cases.csv` by column.

        Args:
            labels: Annotations read under `LabelPolicy.TRAINING`.
            path_stem: The path, without a suffix, that the names of the case's files start with.
        """
        return {}
