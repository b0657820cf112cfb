"""The names of a point list, drawn so that they do not overlap in a slice view.

Slicer draws each name at a fixed offset from its point. Its labels are therefore hidden, and a
second markups node with invisible glyphs holds the names at free positions.
"""

import numpy as np
import slicer

from growth_assessment.core.scan import create_affine
from growth_assessment.mrml.image_node import convert_matrix_to_array
from growth_assessment.mrml.nodes import (
    Node,
    add_referenced_node,
    get_referenced_node,
    remove_referenced_node,
    set_json_attribute,
)
from growth_assessment.mrml.point_list import PointList, style_markups
from growth_assessment.reporting import colors
from growth_assessment.reporting.label_layout import LabelLayout

# In view pixels, for the text and glyph scales of `style_markups` and a screen scale factor of 1.
_CHARACTER_WIDTH = 8.0
_LINE_HEIGHT = 14.0
_GLYPH_RADIUS = 4.0


class PointLabels:
    """The label node of a point list. It is derived from the points and the view's zoom."""

    def __init__(self, points: PointList) -> None:
        self._points = points
        self._role = f"{points.role}Labels"

    @property
    def node(self) -> Node | None:
        """The markups node of the labels, or None before they are first drawn."""
        return get_referenced_node(self._points.film.node, self._role)

    def update_node(self, view: Node) -> None:
        """Lay out the labels for the slice node `view`, in the colors of their points."""
        source = self._points.node
        if source is None:
            remove_referenced_node(self._points.film.node, self._role)
            return
        source.GetDisplayNode().SetPointLabelsVisibility(False)
        indices = [
            index
            for index in range(source.GetNumberOfControlPoints())
            if source.GetNthControlPointPositionStatus(index) == source.PositionDefined
            and source.GetNthControlPointVisibility(index)
        ]
        names = list(map(source.GetNthControlPointLabel, indices))
        positions = list(map(source.GetNthControlPointPositionWorld, indices))
        node = self.node or self._add_node()
        node.SetDisplayVisibility(source.GetDisplayVisibility())
        with slicer.util.NodeModify(node):
            node.RemoveAllControlPoints()
            corners = _lay_out_labels(view, names, positions)
            for index, name, corner in zip(indices, names, corners, strict=True):
                label_index = node.AddControlPointWorld(corner, name)
                node.SetNthControlPointSelected(
                    label_index, source.GetNthControlPointSelected(index)
                )

    def _add_node(self) -> Node:
        selection = self._points.film.node.GetScene().GetNodeByID("vtkMRMLSelectionNodeSingleton")
        active_class = selection.GetActivePlaceNodeClassName()
        active_id = selection.GetActivePlaceNodeID()
        node = add_referenced_node(
            self._points.film.node, self._role, "vtkMRMLMarkupsFiducialNode", "labels"
        )
        # Slicer sends the next click to the newest markups node.
        selection.SetReferenceActivePlaceNodeClassName(active_class)
        selection.SetActivePlaceNodeID(active_id)
        set_json_attribute(node, "IsDerived", True)
        style_markups(node, colors.CONFIDENT)
        node.GetDisplayNode().SetGlyphScale(0)
        node.SetHideFromEditors(True)
        node.SetLocked(True)
        return node


def _lay_out_labels(view: Node, names: list[str], positions: list[Node]) -> list[list[float]]:
    """Return the world position of the bottom left corner of each name's text."""
    width, height, _ = view.GetDimensions()
    flip_rows = create_affine(np.diag([1, -1, 1]), np.array([0, height, 0]))  # VTK's y runs up
    view_to_world = convert_matrix_to_array(view.GetXYToRAS()) @ flip_rows
    world_to_view = np.linalg.inv(view_to_world)
    points = [world_to_view @ [*position, 1] for position in positions]
    layout = LabelLayout((width, height), _GLYPH_RADIUS + 2)
    for point in points:
        layout.add_dot(point[:2], _GLYPH_RADIUS)
    corners = []
    for name, point in zip(names, points, strict=True):
        half_size = np.array([_CHARACTER_WIDTH * len(name), _LINE_HEIGHT]) / 2
        box, _ = layout.add_label(point[:2], half_size)
        corners.append((view_to_world @ [box[0], box[3], *point[2:]])[:3].tolist())
    return corners
