"""The annotations of the canines: their masks, end points and measurements."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from growth_assessment.core.annotations import Annotations
from growth_assessment.core.geometry import Point
from growth_assessment.core.masks import build_label_map, compute_volume_mm3, create_common_box
from growth_assessment.core.scan import Scan
from growth_assessment.core.variables import Observation
from growth_assessment.datasets.annotation_reader import AnnotationReader
from growth_assessment.datasets.cohort import Case
from growth_assessment.features.canine.references import read_reference_canines, resolve_mask_paths
from growth_assessment.features.canine.spec import SPEC
from growth_assessment.features.canine.teeth import TEETH_FILE, Teeth, read_teeth
from growth_assessment.features.canine.variables import read_canine_values
from growth_assessment.io.scan_files import read_scan, write_scan

# Comparisons list the numeric measurements before the categorical ones.
_MEASUREMENTS = sorted(SPEC.measurements, key=lambda measurement: bool(measurement.classes))


def annotate_canines(canines: Mapping[int, Mapping[str, Any] | None], teeth: Teeth) -> Annotations:
    """Return the annotations of `canines`, which are in the form of `result.json`.

    A canine that is None counts as missed if a model segmented the scan, and else as unlabelled.
    """
    annotations = Annotations(models=(teeth.model,))
    for number, canine in canines.items():
        if canine:
            end_points = {f"{number} {end}": canine[end] for end in ("tip", "apex")}
            masks = {number: teeth.by_number[number].mask}
            annotations |= Annotations.from_measurements(_MEASUREMENTS, canine, str(number))
            annotations |= Annotations(points=end_points, masks=masks)
        elif teeth.model:
            annotations |= Annotations(masks={number: None})
    return annotations


class CanineReader(AnnotationReader):
    """Reads canine masks from results and cohorts."""

    result_files = (TEETH_FILE,)
    label_columns = ("mask", "tooth")
    label_description = "a canine drawn, corrected or accepted"
    mask_noun = "Canine"

    def read_result(self, result: Mapping[str, Any], case_directory: Path) -> Annotations:
        """Return the mask, end points and measurements of both canines."""
        canines = {int(number): canine for number, canine in result["canines"].items()}
        return annotate_canines(canines, read_teeth(case_directory, result))

    def read_observations(self, result: Mapping[str, Any]) -> list[Observation]:
        """Return the measurements of both canines."""
        return [Observation.from_result(read_canine_values(result), result)]

    def read_cohort_case(self, case: Case, points: Mapping[str, Point]) -> Annotations:
        """Return the masks that the case's `mask` column names, and their volumes."""
        if not case.row.get_text("mask"):
            return Annotations()
        masks = read_reference_canines(case, read_scan(case.image, case.series))
        annotations = Annotations(masks=masks, files=tuple(resolve_mask_paths(case)))
        for number, mask in masks.items():
            values = {"volume_mm3": compute_volume_mm3(mask)}
            annotations |= Annotations.from_measurements(_MEASUREMENTS, values, str(number))
        return annotations

    def read_reference(self, case: Case, load_scan: Callable[[], Scan]) -> Annotations:
        """Return the masks that the case's `mask` column names."""
        if not case.row.get_text("mask"):
            return Annotations()
        return Annotations(masks=read_reference_canines(case, load_scan()))

    def write_cohort_labels(self, labels: Annotations, path_stem: Path) -> dict[str, object]:
        """Write the masks as one label map."""
        masks = labels.found_masks
        path = path_stem.with_name(f"{path_stem.name}-canines.nrrd")
        write_scan(path, build_label_map(masks, create_common_box(masks, margin_voxels=1)))
        return {"mask": path.name}


READER = CanineReader(SPEC)
