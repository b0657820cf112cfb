"""The scene adapter of the `cvm` job."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from growth_assessment.core.annotations import Annotations
from growth_assessment.core.errors import InputError
from growth_assessment.core.scene_adapter import LabelPolicy
from growth_assessment.features.cvm.annotations import annotate_stage, annotate_stage_text
from growth_assessment.features.cvm.result import Maturity, StagedNeck
from growth_assessment.features.cvm.scene.nodes import CvmNodes
from growth_assessment.features.cvm.spec import SPEC
from growth_assessment.features.cvm.stages import get_phase
from growth_assessment.features.cvm.stored_model import STORED_MODEL_FILE_NAME
from growth_assessment.features.landmarks.scene.adapter import add_traced_film, annotate_tracing
from growth_assessment.features.landmarks.scene.nodes import CephNodes
from growth_assessment.io.files import read_json
from growth_assessment.io.model_directory import open_model
from growth_assessment.mrml.film_node import FilmNode
from growth_assessment.mrml.nodes import Node, Scene
from growth_assessment.mrml.scene_adapters import (
    FilmSceneAdapter,
    add_placeholder_film,
    show_film_region,
)

_SETTINGS_TAG = "CVMStaging"  # of the panel's parameter node


class CvmSceneAdapter(FilmSceneAdapter):
    """Writes and reads the vertebra points and the stage of a film."""

    def write_result(self, scene: Scene, result: Mapping[str, Any], case_directory: Path) -> None:
        """Add the film with its face and neck. A result from a table of points has no film."""
        neck = StagedNeck.from_json(result)
        if "calibration" in result:
            face_tracing = neck.extract_face_tracing(result["landmarks_model"])
            film = add_traced_film(scene, result, case_directory, face_tracing)
            _write_neck(film, neck, case_directory)
            return
        film = add_placeholder_film(scene, result["case"])
        _write_neck(film, neck, case_directory)
        points = np.array(list(neck.tracing.points.values()))
        show_film_region(film, points.mean(axis=0), 2 * np.ptp(points, axis=0).max())

    def has_result(self, node: Node) -> bool:
        """Return whether a vertebra point is placed, or a model has searched for one."""
        landmarks = CvmNodes(FilmNode(node)).points.read_tracing().landmarks.values()
        return any(landmark.pixel or landmark.proposal for landmark in landmarks)

    def read_result(self, node: Node) -> Maturity:
        """Return the stage, computed with the model that is selected in the panel, or stored."""
        model = open_model("shape", _list_selected_models(node.GetScene()))
        return CvmNodes(FilmNode(node)).read_maturity(model)

    def read_annotations(self, node: Node, policy: LabelPolicy) -> Annotations:
        """Return the points and the stage that `policy` selects."""
        film = FilmNode(node)
        traced_film, neck = CephNodes(film).read_traced_film(), CvmNodes(film).read_neck()
        tracing = neck.tracing
        if policy in (LabelPolicy.DISPLAYED, LabelPolicy.USER_EDITED) and tracing.landmarks:
            # The scale and the facing are estimated from the face and the neck together.
            tracing = replace(
                tracing, landmarks={**traced_film.tracing.landmarks, **tracing.landmarks}
            )
        stage = _annotate_stage(CvmNodes(film), policy)
        return annotate_tracing(traced_film, tracing, policy) | stage


def _annotate_stage(nodes: CvmNodes, policy: LabelPolicy) -> Annotations:
    """Return the clinician's stage. Under DISPLAYED, the automatic stage is the fallback."""
    neck = nodes.read_neck()
    stage = neck.clinician_stage
    if policy is LabelPolicy.UNFLAGGED:
        return annotate_stage_text(stage)
    if stage:
        return annotate_stage(stage, get_phase(stage))
    if policy is not LabelPolicy.DISPLAYED or not neck.tracing.points:
        return Annotations()
    try:
        maturity = nodes.read_maturity(open_model("shape"))
    except InputError:  # too few points; the comparison lists the stage as missing
        return Annotations()
    annotations = Annotations.from_measurements(SPEC.measurements, maturity.to_json())
    return replace(annotations, models=(maturity.points_model,))


def _write_neck(film: FilmNode, neck: StagedNeck, case_directory: Path) -> None:
    nodes = CvmNodes(film)
    nodes.write_neck(neck)
    if (model_path := case_directory / STORED_MODEL_FILE_NAME).exists():
        nodes.write_model(read_json(model_path))
    nodes.update_nodes(neck.vertebrae, None)


def _list_selected_models(scene: Scene) -> list[str]:
    """Return the model directory that is selected under Advanced in the panel, if any."""
    settings = scene.GetSingletonNode(_SETTINGS_TAG, "vtkMRMLScriptedModuleNode")
    if settings and (model_directory := settings.GetParameter("Model")):
        return [model_directory]
    return []


ADAPTER = CvmSceneAdapter()
