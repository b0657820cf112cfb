"""Loading the images of a corrected scene into a new assessment. This module imports Slicer."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from growth_assessment.core.job_spec import InputKind
from growth_assessment.core.patient import Patient
from growth_assessment.mrml.bundles import open_scene
from growth_assessment.mrml.image_copies import remove_image
from growth_assessment.mrml.nodes import Node, Scene, get_json_attribute, set_json_attribute
from growth_assessment.mrml.patient_identity import get_image_key, get_linked_films
from growth_assessment.workflows.scene_inputs import list_scene_inputs

# The values that `assess` gave these attributes. Another value is a user's correction.
_ASSESSED_ATTRIBUTE = "AssessedValues"
_PATIENT, _CALIBRATION = "Patient", "Calibration"


def load_corrected_images(scene: Scene, path: Path, keys: Collection[str]) -> dict[Node, str]:
    """Add the bundle at `path` to `scene`, without its series and the images not in `keys`.

    Returns:
        The key of each added image. A film that a user derived from a scan has that scan's.
    """
    added_nodes = open_scene(scene, path)
    inputs = [item for item in list_scene_inputs(scene) if item.node in added_nodes]
    keys_by_node = {}
    for item in inputs:
        key = next(filter(None, map(get_image_key, [item.node, *get_linked_films(item.node)])), "")
        if item.kind is not InputKind.SERIES and key and key in keys:
            keys_by_node[item.node] = key
    for item in inputs:
        if item.node not in keys_by_node:
            remove_image(item.node)
    return keys_by_node


def record_assessed_values(node: Node) -> None:
    """Record the patient and the calibration of the new image `node` as uncorrected."""
    values = {key: get_json_attribute(node, key) for key in (_PATIENT, _CALIBRATION)}
    set_json_attribute(node, _ASSESSED_ATTRIBUTE, values)


def merge_patient(node: Node, patient: Patient) -> Patient:
    """Give `node` the age and the sex of `patient`, except one that a user has changed."""
    values = patient.to_json()
    previous_values = _replace_assessed_value(node, _PATIENT, values) or {}
    saved_values = get_json_attribute(node, _PATIENT) or {}
    corrections = {
        key: value for key, value in saved_values.items() if value != previous_values.get(key)
    }
    set_json_attribute(node, _PATIENT, values | corrections)
    return Patient.from_json(values | corrections)


def merge_calibration(node: Node, calibration: Mapping[str, Any]) -> None:
    """Give the film `node` the serialized `calibration`, unless a user has changed its own."""
    previous_calibration = _replace_assessed_value(node, _CALIBRATION, calibration)
    if get_json_attribute(node, _CALIBRATION) == previous_calibration:
        set_json_attribute(node, _CALIBRATION, calibration)


def _replace_assessed_value(node: Node, key: str, value: object) -> Any:
    """Record `value` under `key`, and return the previous one."""
    values = get_json_attribute(node, _ASSESSED_ATTRIBUTE) or {}
    set_json_attribute(node, _ASSESSED_ATTRIBUTE, values | {key: value})
    return values.get(key)
