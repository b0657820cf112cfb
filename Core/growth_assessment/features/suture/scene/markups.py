"""The markups that the user drags to correct a suture: the region's points, and ROI boxes."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import slicer

from growth_assessment.core.geometry import Array
from growth_assessment.core.scan import create_affine
from growth_assessment.features.suture.box import Box
from growth_assessment.features.suture.region import POINTS, SutureRegion
from growth_assessment.features.suture.result import PLANNING_POINTS
from growth_assessment.mrml.image_node import convert_matrix_to_array, create_vtk_matrix
from growth_assessment.mrml.nodes import (
    Node,
    add_referenced_node,
    get_json_attribute,
    get_referenced_node,
    remove_referenced_node,
    set_json_attribute,
)
from growth_assessment.mrml.point_list import style_markups
from growth_assessment.mrml.scan_node import ScanNode, get_local_to_world
from growth_assessment.reporting import colors

_TOLERANCE_MM = 0.005
_GRID_PROBES = 100 * np.eye(4, 3)


def convert_points_to_grid(scan: ScanNode, points: Mapping[str, Any]) -> dict[str, list[float]]:
    """Convert named world points to the scan's grid coordinates, as JSON lists."""
    return {name: scan.to_grid(np.array(point)).tolist() for name, point in points.items()}


def convert_points_from_grid(scan: ScanNode, points: Mapping[str, Any]) -> dict[str, Array]:
    """Convert named points from the scan's grid coordinates to world coordinates."""
    return {name: scan.from_grid(np.array(point)) for name, point in points.items()}


class NamedPoints:
    """A scan's markups point list, whose points are matched by label."""

    _ROLE: str
    _TITLE: str
    _SELECTED_COLOR: colors.Color
    _DEFINITIONS: Mapping[str, str]

    def __init__(self, scan: ScanNode) -> None:
        self._scan = scan

    @property
    def node(self) -> Node | None:
        """The point list, or None if it has not been created."""
        return get_referenced_node(self._scan.node, self._ROLE)

    def get_placed_points(self) -> dict[str, Array]:
        """Return the world position of each point that has one."""
        node = self.node
        indices = self._get_indices()
        return {
            name: np.array(node.GetNthControlPointPositionWorld(indices[name]))
            for name in self._DEFINITIONS
            if node and name in indices
            if node.GetNthControlPointPositionStatus(indices[name]) == node.PositionDefined
        }

    def ensure_point_index(self, name: str) -> int:
        """Return the index of the point `name`, adding it without a position if it is missing."""
        node = self.node or self._add_node()
        if (index := self._get_indices().get(name)) is None:
            index = int(node.AddControlPoint([0, 0, 0], name))
            node.SetNthControlPointDescription(index, self._DEFINITIONS[name])
            node.UnsetNthControlPointPosition(index)
        return index

    def place_points(self, points: Mapping[str, Array]) -> None:
        """Set the world position of each of `points`."""
        for name, point in points.items():
            index = self.ensure_point_index(name)
            assert self.node
            self.node.SetNthControlPointPositionWorld(index, point.tolist())

    def unset_point(self, name: str) -> None:
        """Clear the position of the point `name`, which stays listed."""
        index = self.ensure_point_index(name)
        assert self.node
        self.node.UnsetNthControlPointPosition(index)

    def remove_node(self) -> None:
        """Remove the point list from the scene."""
        remove_referenced_node(self._scan.node, self._ROLE)

    def _get_indices(self) -> dict[str, int]:
        if (node := self.node) is None:
            return {}
        indices = reversed(range(node.GetNumberOfControlPoints()))
        return {node.GetNthControlPointLabel(index): index for index in indices}

    def _add_node(self) -> Node:
        node = add_referenced_node(
            self._scan.node, self._ROLE, "vtkMRMLMarkupsFiducialNode", self._TITLE
        )
        style_markups(node, self._SELECTED_COLOR)
        display = node.GetDisplayNode()
        display.SetColor(colors.normalize_color(colors.MANUAL))
        display.SetGlyphTypeFromString("Sphere3D")
        display.SetGlyphScale(2)
        display.SetTextScale(3)
        return node


class PlanningPoints(NamedPoints):
    """The first molars' points and the miniscrew sites, which only the user places."""

    _ROLE = "ExpansionPoints"
    _TITLE = "expansion points"
    _SELECTED_COLOR = colors.MANUAL
    _DEFINITIONS = PLANNING_POINTS


class RegionPoints(NamedPoints):
    """The markups point list of a region.

    The automatic positions are stored in an attribute, in the scan's grid coordinates, so that they
    follow the scan's transform.
    """

    _ROLE = "SuturePoints"
    _TITLE = "suture points"
    _SELECTED_COLOR = colors.CONFIDENT
    _DEFINITIONS = POINTS

    def get_proposed_points(self) -> dict[str, Array]:
        """Return the world position of each automatically detected point."""
        return convert_points_from_grid(self._scan, self._read_proposal().get("points", {}))

    def read_region(self) -> SutureRegion:
        """Return the region of the current points. Raise InputError if they are invalid."""
        proposal = self._read_proposal()
        rejected_center = None
        if "rejected_center" in proposal:
            rejected_center = self._scan.from_grid(np.array(proposal["rejected_center"]))
        return SutureRegion(
            self.get_placed_points(),
            self.get_proposed_points(),
            tuple(proposal.get("doubts", ())),
            proposal.get("model"),
            rejected_center,
            convert_points_from_grid(self._scan, proposal.get("molar_centers", {})),
        )

    def write_region(self, region: SutureRegion) -> None:
        """Replace the points and the stored detection result by those of `region`."""
        proposal: dict[str, Any] = {"doubts": list(region.review_reasons), "model": region.model}
        proposal["molar_centers"] = convert_points_to_grid(self._scan, region.molar_centers)
        if region.rejected_center is not None:
            proposal["rejected_center"] = self._scan.to_grid(region.rejected_center).tolist()
        self._write_points(region.points, region.proposed, proposal)

    def set_points(self, points: Mapping[str, Array], proposed: Mapping[str, Array]) -> None:
        """Replace the positions. A point that `points` lacks stays listed, without a position."""
        self._write_points(points, proposed, self._read_proposal())

    def _write_points(
        self, points: Mapping[str, Array], proposed: Mapping[str, Array], proposal: dict[str, Any]
    ) -> None:
        node = self.node or self._add_node()
        with slicer.util.NodeModify(node):
            set_json_attribute(
                node,
                "Proposal",
                proposal | {"points": convert_points_to_grid(self._scan, proposed)},
            )
            for name in POINTS:
                if name in points:
                    self.place_points({name: points[name]})
                else:
                    self.unset_point(name)

    def update_colors(self, corrected: Collection[str]) -> None:
        """Color each point by whether it is in `corrected`.

        Slicer has two colors for a list, so automatic points are marked as "selected".
        """
        node = self.node
        for name, index in self._get_indices().items():
            if node and node.GetNthControlPointSelected(index) == (name in corrected):
                node.SetNthControlPointSelected(index, name not in corrected)

    def _read_proposal(self) -> dict[str, Any]:
        if self.node is None:
            return {}
        return get_json_attribute(self.node, "Proposal") or {}


class BoxMarkup:
    """An ROI node that displays a box, and detects when the user has dragged it."""

    def __init__(self, scan: ScanNode, role: str, title: str, color: colors.Color) -> None:
        self._scan = scan
        self._role = role
        self._title = title
        self._color = color

    @property
    def node(self) -> Node | None:
        """The ROI node, or None if it has not been created."""
        return get_referenced_node(self._scan.node, self._role)

    def read_box(self) -> Box | None:
        """Return the ROI's box in world coordinates, or None without a node."""
        if (node := self.node) is None:
            return None
        matrix = get_local_to_world(node) @ convert_matrix_to_array(node.GetObjectToNodeMatrix())
        scales = np.linalg.norm(matrix[:3, :3], axis=0)
        return Box(create_affine(matrix[:3, :3] / scales, matrix[:3, 3]), scales * node.GetSize())

    def get_dragged_box(self) -> Box | None:
        """Return the ROI's box if the user has dragged it since `draw_box`, or else None.

        A box that only followed its scan's transform was not dragged.
        """
        if (box := self.read_box()) is None:
            return None
        corners, probes = get_json_attribute(self.node, "Drawn")
        is_scan_unmoved = _is_close(probes, self._scan.from_grid(_GRID_PROBES))
        return box if is_scan_unmoved and not _is_close(corners, box.get_corners()) else None

    def draw_box(self, box: Box) -> None:
        """Move the ROI to `box`, and record that position for `get_dragged_box`."""
        current_box = self.read_box()
        node = self.node or self._add_node()
        if current_box is None or not _is_close(current_box.get_corners(), box.get_corners()):
            matrix = np.linalg.inv(get_local_to_world(node)) @ box.to_ras
            with slicer.util.NodeModify(node):
                node.SetSize(box.size_mm.tolist())
                node.GetObjectToNodeMatrix().DeepCopy(create_vtk_matrix(matrix))
        set_json_attribute(
            node, "Drawn", [box.get_corners().tolist(), self._scan.from_grid(_GRID_PROBES).tolist()]
        )

    def set_handles_visible(self, is_visible: bool) -> None:
        """Show or hide the ROI's interaction handles."""
        if node := self.node:
            node.SetLocked(not is_visible)  # An unlocked ROI would intercept drags of the points.
            node.GetDisplayNode().SetHandlesInteractive(is_visible)

    def remove_node(self) -> None:
        """Remove the ROI from the scene."""
        remove_referenced_node(self._scan.node, self._role)

    def _add_node(self) -> Node:
        node = add_referenced_node(
            self._scan.node, self._role, "vtkMRMLMarkupsROINode", self._title
        )
        style_markups(node, self._color)
        display = node.GetDisplayNode()
        display.SetFillVisibility(False)
        display.SetGlyphScale(0)  # The center's glyph would hide the suture.
        display.SetRotationHandleVisibility(True)
        display.SetInteractionHandleScale(2)
        self.set_handles_visible(False)
        return node


def _is_close(first: Any, second: Array) -> bool:
    return np.allclose(first, second, rtol=0, atol=_TOLERANCE_MM)
