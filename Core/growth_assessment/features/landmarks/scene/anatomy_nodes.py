"""The MRML nodes that display a tracing's anatomical curves and let a user edit them."""

import math
from collections.abc import Mapping
from contextlib import suppress

import slicer

from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Point
from growth_assessment.features.landmarks.anatomy.curves import Curve, build_curve_lines, fit_curves
from growth_assessment.mrml.film_node import FilmNode
from growth_assessment.mrml.line_drawing import draw_lines
from growth_assessment.mrml.nodes import (
    Node,
    add_referenced_node,
    get_json_attribute,
    get_referenced_node,
    remove_referenced_node,
    set_json_attribute,
)
from growth_assessment.mrml.point_list import style_markups
from growth_assessment.reporting import colors

_EDITS_ATTRIBUTE = "CurveEdits"
_LINES_ROLE = "AnatomyLines"
_HANDLES_ROLE = "CurveHandles"
_MOVE_TOLERANCE_PIXELS = 0.05


class AnatomyNodes:
    """The curve nodes of one film.

    Only the edits are stored data. The handles exist while the user is editing the curves.
    """

    def __init__(self, film: FilmNode) -> None:
        self.film = film

    @property
    def lines_node(self) -> Node | None:
        """The line model of the curves, if any curve is drawn."""
        return get_referenced_node(self.film.node, _LINES_ROLE)

    @property
    def handles_node(self) -> Node | None:
        """The point list of the handles, each labelled with the key of its edit, if it exists."""
        return get_referenced_node(self.film.node, _HANDLES_ROLE)

    @property
    def edits(self) -> dict[str, Point]:
        """The user's edits, as `fit_curves` takes them."""
        stored = get_json_attribute(self.film.node, _EDITS_ATTRIBUTE) or {}
        return {key: (x, y) for key, (x, y) in stored.items()}

    def reset_edits(self) -> None:
        """Discard the user's edits."""
        set_json_attribute(self.film.node, _EDITS_ATTRIBUTE, None)

    def set_handles_enabled(self, enabled: bool) -> None:
        """Add or remove the handles' point list. `update_nodes` fills it."""
        remove_referenced_node(self.film.node, _HANDLES_ROLE)
        if enabled:
            node = add_referenced_node(
                self.film.node, _HANDLES_ROLE, "vtkMRMLMarkupsFiducialNode", "curve handles"
            )
            style_markups(node, colors.LINES["bone"])
            node.GetDisplayNode().SetGlyphTypeFromString("Square2D")
            node.GetDisplayNode().SetGlyphScale(0.9)
            node.GetDisplayNode().SetPointLabelsVisibility(False)
            node.SetHideFromEditors(True)

    def update_nodes(self, points: Mapping[str, Point]) -> None:
        """Store each dragged handle as an edit, and fit the curves and handles to `points`."""
        curves = self._fit_curves(points)
        if node := self.handles_node:
            if new_edits := self._read_dragged_handles(node, curves):
                set_json_attribute(self.film.node, _EDITS_ATTRIBUTE, self.edits | new_edits)
                curves = self._fit_curves(points)
            self._write_handles(node, curves)
        draw_lines(self.film, _LINES_ROLE, build_curve_lines(curves))
        if lines_node := self.lines_node:
            lines_node.GetDisplayNode().SetSliceIntersectionThickness(2)

    def _fit_curves(self, points: Mapping[str, Point]) -> dict[str, Curve]:
        # The templates would suggest positions to a blind rater.
        if points and not self.film.is_blind:
            with suppress(InputError):  # the size of a film from Add Data may be unsupported
                return fit_curves(self.film.get_pixels(), points, self.edits)
        return {}

    def _read_dragged_handles(self, node: Node, curves: Mapping[str, Curve]) -> dict[str, Point]:
        """Return an edit for each handle that is not where `_write_handles` put it."""
        written = get_json_attribute(node, "Written") or {}
        curves_by_key = {key: curve for curve in curves.values() for key in curve.handles}
        edits = {}
        for index, key in enumerate(_list_labels(node)):
            pixel = self.film.get_control_point(node, index)
            is_current_handle = key in written and key in curves_by_key
            if (
                pixel
                and is_current_handle
                and math.dist(pixel, written[key]) > _MOVE_TOLERANCE_PIXELS
            ):
                edits[key] = curves_by_key[key].compute_edit(key, pixel)
        return edits

    def _write_handles(self, node: Node, curves: Mapping[str, Curve]) -> None:
        positions = {
            key: curve.knots[index].tolist()
            for curve in curves.values()
            for key, index in curve.handles.items()
        }
        with slicer.util.NodeModify(node):
            set_json_attribute(node, "Written", positions)
            if _list_labels(node) != list(positions):
                node.RemoveAllControlPoints()
                for key in positions:
                    node.AddControlPoint([0, 0, 0], key)
            for index, pixel in enumerate(positions.values()):
                node.SetNthControlPointPositionWorld(index, self.film.to_world(pixel))


def _list_labels(node: Node) -> list[str]:
    return list(map(node.GetNthControlPointLabel, range(node.GetNumberOfControlPoints())))
