"""The protocol through which shared code writes a job's result to a scene and reads it back."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import Any, Protocol

from growth_assessment.core.annotations import Annotations
from growth_assessment.core.geometry import Array
from growth_assessment.core.patient import Patient
from growth_assessment.core.pipeline import CaseResult
from growth_assessment.core.scan import Scan
from growth_assessment.core.scene_image import ToothSegment


class LabelPolicy(Enum):
    """Which of the values on a node count as annotations.

    Attributes:
        DISPLAYED: Everything that the panel displays, automatic or corrected, with the
            measurements derived from it. Used to compare saved scenes.
        USER_EDITED: The same, without the automatic values that no user accepted or corrected.
            Used to compare labelling directories.
        UNFLAGGED: The points, masks and stage that a rater submits, of any origin, without the
            points flagged for review. The stage is display text. Used while labelling.
        TRAINING: The labels that may train or evaluate a model: those of a result that a user
            corrected, accepted or recorded. Used to export scenes as a cohort.
    """

    DISPLAYED = auto()
    USER_EDITED = auto()
    UNFLAGGED = auto()
    TRAINING = auto()


class SceneAdapter(Protocol):
    """The part of a job that runs in Slicer's process: `features.<job>.scene.adapter.ADAPTER`.

    A `node` is one that `list_input_nodes` returns. `mrml.scene_adapters` has base classes that
    leave a job to implement `write_result`, `has_result`, `read_result` and `read_annotations`.

    Attributes:
        report_packages: The pip requirements of its report section that other sections lack.
    """

    report_packages: tuple[str, ...]

    def write_result(self, scene: Any, result: Mapping[str, Any], case_directory: Path) -> None:
        """Add the nodes of `result`, a case's `result.json`, with files in `case_directory`."""

    def write_series(self, name: str, films: Sequence[Any]) -> CaseResult[Any]:
        """Analyze the dated `films` of one person as they are traced, and add the nodes."""

    def has_result(self, node: Any) -> bool:
        """Return whether `node` holds a result of this job."""

    def read_result(self, node: Any) -> Any:
        """Return the corrected result on `node`, for `Pipeline.build_report_section`.

        The result is picklable and does not refer to the scene. One that is slow to compute is
        returned as a `DeferredResult`.
        """

    def serialize_result(self, node: Any) -> dict[str, Any]:
        """Return the corrected result on `node`, for `AnnotationReader.read_observations`."""

    def read_tooth_segments(self, node: Any) -> list[ToothSegment]:
        """Return the teeth that the job has segmented on `node`, in world coordinates."""

    def read_annotations(self, node: Any, policy: LabelPolicy) -> Annotations:
        """Return the job's annotations on `node` under `policy`; empty if it has none."""

    def list_input_nodes(self, scene: Any) -> list[Any]:
        """Return the films, scans or series of `scene` that can hold a result of this job."""

    def get_name(self, node: Any) -> str:
        """Return the name of the image or series."""

    def read_patient(self, node: Any) -> Patient:
        """Return the age and sex recorded on `node`."""

    def copy_pixels(self, node: Any) -> Array | None:
        """Return a copy of a film's pixels. Return None for other inputs and placeholder films."""

    def list_content_keys(self, node: Any) -> list[bytes]:
        """Return data that identifies the image, or each film of the series."""

    def resample_mask(self, node: Any, mask: Scan) -> Scan | None:
        """Return `mask` on the grid of `node`, or None if it lies outside the image."""

    def draw_reference(self, node: Any, reference: Annotations) -> None:
        """Display `reference` on the image, locked and in a distinct color."""
