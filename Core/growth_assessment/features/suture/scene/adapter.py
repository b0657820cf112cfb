"""The scene adapter of the `suture` job."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from growth_assessment.core.annotations import Annotations
from growth_assessment.core.errors import InputError
from growth_assessment.core.head_orientation import read_orientation
from growth_assessment.core.patient import Patient
from growth_assessment.core.report import DeferredResult
from growth_assessment.core.requirements import TEXTURE_PACKAGES
from growth_assessment.core.scene_adapter import LabelPolicy
from growth_assessment.features.suture.annotations import (
    annotate_stage,
    annotate_suture,
    annotate_training_labels,
    select_end_points,
)
from growth_assessment.features.suture.result import (
    SutureAssessment,
    assess_suture,
    transform_result,
)
from growth_assessment.features.suture.scene.nodes import SUTURE_VIEW_MM, SutureNodes
from growth_assessment.mrml.nodes import Node, Scene
from growth_assessment.mrml.scan_node import ScanNode
from growth_assessment.mrml.scene_adapters import ScanSceneAdapter, add_result_scan
from growth_assessment.mrml.view_nodes import add_four_views, set_anterior_camera


class SutureSceneAdapter(ScanSceneAdapter):
    """Writes and reads the suture region, stage and measurements of a scan."""

    report_packages = TEXTURE_PACKAGES

    def write_result(self, scene: Scene, result: Mapping[str, Any], case_directory: Path) -> None:
        """Add the scan and its assessment, and center the views on the suture."""
        scan_node, upright_scan = add_result_scan(scene, result, case_directory)
        orientation = read_orientation(result)
        upright_result = transform_result(result, orientation.to_upright)
        assessment = SutureAssessment.from_json(upright_result, upright_scan)
        nodes = SutureNodes(scan_node)
        nodes.write_assessment(assessment)
        nodes.patient = Patient.from_json(result["patient"])
        center = assessment.region.box.center
        add_four_views(scene, scan_node.node, center, SUTURE_VIEW_MM)
        set_anterior_camera(scene, center, SUTURE_VIEW_MM)

    def has_result(self, node: Node) -> bool:
        """Return whether the scan has the markups of a suture region."""
        return bool(SutureNodes(ScanNode(node)).points.node)

    def read_result(self, node: Node) -> DeferredResult:
        """Return the deferred assessment of the corrected region."""
        nodes = SutureNodes(ScanNode(node))
        compute_result = partial(
            assess_suture,
            nodes.scan.get_scan(),
            nodes.resolve_region(),
            nodes.get_manual_samples(),
            nodes.stage,
            nodes.prediction,
            nodes.planning.get_placed_points(),
        )
        return DeferredResult(compute_result)

    def read_annotations(self, node: Node, policy: LabelPolicy) -> Annotations:
        """Return the stage, the points and the measurements that `policy` selects."""
        nodes = SutureNodes(ScanNode(node))
        match policy:
            case LabelPolicy.UNFLAGGED:
                end_points = select_end_points(nodes.points.get_placed_points())
                return Annotations(points=end_points) | Annotations.from_stage_text(nodes.stage)
            case LabelPolicy.TRAINING:
                return _read_training_labels(nodes)
            case LabelPolicy.DISPLAYED | LabelPolicy.USER_EDITED:
                return _read_measurements(nodes)


def _read_training_labels(nodes: SutureNodes) -> Annotations:
    if not (nodes.stage or nodes.patient.age_years or nodes.list_user_edited_points()):
        return Annotations()
    return annotate_training_labels(nodes.points.get_placed_points(), nodes.stage, nodes.patient)


def _read_measurements(nodes: SutureNodes) -> Annotations:
    try:
        return annotate_stage(nodes.stage) | annotate_suture(nodes.read_assessment().to_json())
    except InputError:  # the scan has no suture region
        return annotate_stage(nodes.stage)


ADAPTER = SutureSceneAdapter()
