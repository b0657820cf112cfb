"""The scene adapter of the `canine` job."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from growth_assessment.core.annotations import Annotations
from growth_assessment.core.jaw_anatomy import CANINES
from growth_assessment.core.masks import resample_to_grid
from growth_assessment.core.scan import Scan
from growth_assessment.core.scene_adapter import LabelPolicy
from growth_assessment.core.scene_image import ToothSegment
from growth_assessment.features.canine.annotations import annotate_canines
from growth_assessment.features.canine.report_input import CanineReportInput
from growth_assessment.features.canine.scene.nodes import AUTOMATIC, JAW_VIEW_MM, CanineNodes
from growth_assessment.features.canine.scene.segments import ToothSegments
from growth_assessment.features.canine.scene.tooth_export import read_tooth_segments
from growth_assessment.features.canine.teeth import make_teeth_upright, read_teeth
from growth_assessment.mrml.nodes import Node, Scene
from growth_assessment.mrml.scan_node import ScanNode
from growth_assessment.mrml.scene_adapters import REFERENCE_COLOR, ScanSceneAdapter, add_result_scan
from growth_assessment.mrml.view_nodes import add_four_views, set_anterior_camera
from growth_assessment.reporting import colors

_OVERLAY_MARGIN_MM = 45


class CanineSceneAdapter(ScanSceneAdapter):
    """Writes and reads the segmented teeth of a scan."""

    def write_result(self, scene: Scene, result: Mapping[str, Any], case_directory: Path) -> None:
        """Add the scan, its teeth and their measurements, and center the views on the canines."""
        scan_node, _ = add_result_scan(scene, result, case_directory)
        teeth = make_teeth_upright(read_teeth(case_directory, result))
        measured_canines = CanineNodes(scan_node).apply_teeth(teeth)
        if teeth.by_number:
            focus_point = measured_canines.get_focus_point()
            center = measured_canines.get_center()
        else:
            scan = scan_node.get_scan()
            focus_point = center = scan.to_ras((scan.size - 1) / 2)
        add_four_views(scene, scan_node.node, focus_point, JAW_VIEW_MM)
        set_anterior_camera(scene, center, JAW_VIEW_MM)

    def has_result(self, node: Node) -> bool:
        """Return whether the scan has a segmentation of teeth."""
        return bool(CanineNodes(ScanNode(node)).segments.node)

    def read_result(self, node: Node) -> CanineReportInput:
        """Return the measured canines, with the region of the scan that their overlay shows."""
        scan_node = ScanNode(node)
        measured_canines = CanineNodes(scan_node).read_canines()
        scan = scan_node.get_scan()
        if masks := [tooth.mask for tooth in measured_canines.teeth.by_number.values()]:
            tooth_points = np.vstack([mask.get_voxel_centers() for mask in masks])
            scan = scan.crop_around(tooth_points, _OVERLAY_MARGIN_MM)
        scan_copy = replace(scan, voxels=scan.voxels.copy())
        return CanineReportInput(scan_copy, measured_canines.teeth, measured_canines.assessment)

    def serialize_result(self, node: Node) -> dict[str, Any]:
        """Return the measurements, with each canine's `outline_origin`."""
        measured_canines = CanineNodes(ScanNode(node)).read_canines()
        content = measured_canines.assessment.to_json()
        for number, canine in content["canines"].items():
            if canine:
                canine["outline_origin"] = measured_canines.origins[int(number)]
        return content

    def read_tooth_segments(self, node: Node) -> list[ToothSegment]:
        """Return every tooth that has a mask."""
        return read_tooth_segments(CanineNodes(ScanNode(node)))

    def read_annotations(self, node: Node, policy: LabelPolicy) -> Annotations:
        """Return the canines that `policy` selects."""
        nodes = CanineNodes(ScanNode(node))
        match policy:
            case LabelPolicy.UNFLAGGED:
                masks = nodes.segments.read_masks()
                return Annotations(
                    masks={number: masks[number] for number in CANINES if number in masks}
                )
            case LabelPolicy.TRAINING:
                return Annotations(masks=nodes.get_label_masks())
            case LabelPolicy.DISPLAYED | LabelPolicy.USER_EDITED:
                return _read_measured_canines(nodes, policy)

    def resample_mask(self, node: Node, mask: Scan) -> Scan | None:
        """Return `mask` on the grid of the scan."""
        return resample_to_grid(ScanNode(node).get_scan(), mask)

    def draw_reference(self, node: Node, reference: Annotations) -> None:
        """Display the masks of `reference` as outlines."""
        if reference.found_masks:
            segments = ToothSegments(ScanNode(node), "ReferenceTeeth")
            segments.write_masks(reference.found_masks)
            segments.show_outlines(colors.normalize_color(REFERENCE_COLOR))


def _read_measured_canines(nodes: CanineNodes, policy: LabelPolicy) -> Annotations:
    measured_canines = nodes.read_canines()
    canines: dict[int, Mapping[str, Any] | None] = {}
    for number, canine in measured_canines.assessment.canines.items():
        if canine is None:
            canines[number] = None
        elif policy is LabelPolicy.DISPLAYED or measured_canines.origins[number] != AUTOMATIC:
            canines[number] = canine.to_json()
    return annotate_canines(canines, measured_canines.teeth)


ADAPTER = CanineSceneAdapter()
