"""Reading saved scenes as a result set."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from growth_assessment.core.annotations import Annotations, ResultSet
from growth_assessment.core.errors import InputError
from growth_assessment.core.job_spec import InputKind
from growth_assessment.core.scan import Scan, apply_affine
from growth_assessment.core.scene_adapter import LabelPolicy
from growth_assessment.io.tables import sanitize_file_name
from growth_assessment.mrml.bundles import create_private_scene, open_scene
from growth_assessment.mrml.nodes import Node, Scene
from growth_assessment.mrml.scan_node import get_local_to_world
from growth_assessment.workflows.comparison.cohort_tables import parse_seconds
from growth_assessment.workflows.labelling.directory import LABELS_FILE, read_labels
from growth_assessment.workflows.scene_inputs import list_scene_inputs

_PLURAL_NOUNS = {InputKind.FILM: "films", InputKind.SCAN: "scans", InputKind.SERIES: "series"}


def read_scene_set(directory: Path, name: str) -> ResultSet:
    """Read the scenes under `directory`, with the values that their panels display.

    A case is named after its scene, or after its relative path if two scenes have one name.
    """
    result_set = ResultSet(name, "saved scenes")
    paths = sorted(directory.rglob("[!.]*.mrb"))
    case_paths = [path.parent if path.stem == "scene" else path.with_suffix("") for path in paths]
    has_unique_names = len({case_path.name for case_path in case_paths}) == len(case_paths)
    for path, case_path in zip(paths, case_paths, strict=True):
        case = case_path.name if has_unique_names else case_path.relative_to(directory).as_posix()
        case = sanitize_file_name(case)
        try:
            annotations = read_scene_annotations(path, result_set, LabelPolicy.DISPLAYED)
            result_set.add_case(case, annotations)
        except InputError as error:
            result_set.add_case(case, str(error))
    return result_set


def read_labelling_set(directory: Path, name: str) -> ResultSet:
    """Read the accepted cases of a labelling directory, without the values left unchecked."""
    rows = read_labels(directory).values()
    if not rows:
        raise InputError(f"No case in '{name}' is finished yet.")
    raters = ", ".join(dict.fromkeys(filter(None, (row.get_text("rater") for row in rows))))
    kind = f"labelled by {raters or 'an unnamed rater'}"
    result_set = ResultSet(name, kind, files=[directory / LABELS_FILE])
    for row in rows:
        try:
            path = directory / row.get_text("scene")
            annotations = read_scene_annotations(path, result_set, LabelPolicy.USER_EDITED)
            annotations |= Annotations(seconds=parse_seconds(row), person=row.get_text("person"))
            result_set.add_case(row.get_text("case"), annotations)
        except InputError as error:
            result_set.add_case(row.get_text("case"), str(error))
    if prefilled_count := sum(row.get_text("is_blind").lower() != "true" for row in rows):
        result_set.notes.append(
            f"{prefilled_count} of its cases were not labelled blind. Answers that start from a "
            "model's agree more than independent ones."
        )
    return result_set


def read_scene_annotations(path: Path, result_set: ResultSet, policy: LabelPolicy) -> Annotations:
    """Return the annotations of the scene at `path`. Its file and models are added to `result_set`.

    Raises:
        InputError: The scene holds no result, or results for several inputs of one kind. The
            films of a series are exempt, and are then ignored.
    """
    with create_private_scene() as scene:
        open_scene(scene, path)
        result_set.files.append(path)
        annotations_by_kind = _read_inputs(scene, policy)
    has_series = bool(annotations_by_kind[InputKind.SERIES])
    merged = Annotations()
    for kind, input_annotations in annotations_by_kind.items():
        for annotations in input_annotations:
            result_set.models.update(filter(None, annotations.models))
        results = [annotations for annotations in input_annotations if not annotations.is_empty]
        if len(results) == 1:
            merged |= results[0]
        elif results and not (kind is InputKind.FILM and has_series):
            raise InputError(
                f"Its scene holds results for {len(results)} {_PLURAL_NOUNS[kind]}, not for one."
            )
    if merged.is_empty:
        raise InputError("Its scene holds no result.")
    return merged


def _read_inputs(scene: Scene, policy: LabelPolicy) -> dict[InputKind, list[Annotations]]:
    """Return the annotations of every film, scan and series, merged over the jobs."""
    annotations_by_kind: dict[InputKind, list[Annotations]] = {kind: [] for kind in InputKind}
    for scene_input in list_scene_inputs(scene):
        annotations = Annotations()
        for adapter in scene_input.adapters.values():
            annotations |= adapter.read_annotations(scene_input.node, policy)
        if scene_input.kind is InputKind.SCAN:
            annotations = _convert_to_file_coordinates(annotations, scene_input.node)
        annotations_by_kind[scene_input.kind].append(annotations)
    return annotations_by_kind


def _convert_to_file_coordinates(annotations: Annotations, scan_node: Node) -> Annotations:
    """Undo the scan's display transform, since other sets are in the coordinates of its file."""
    world_to_file = np.linalg.inv(get_local_to_world(scan_node))
    points = {
        name: apply_affine(world_to_file, np.array(point)).tolist()
        for name, point in annotations.points.items()
    }
    masks = {
        number: Scan(mask.voxels, world_to_file @ mask.ijk_to_ras) if mask else None
        for number, mask in annotations.masks.items()
    }
    return replace(annotations, points=points, masks=masks)
