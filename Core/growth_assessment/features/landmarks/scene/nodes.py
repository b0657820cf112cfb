"""The MRML nodes that store and display a cephalometric tracing."""

import math

import slicer
from vtkmodules.util.vtkConstants import (
    VTK_TEXT_BOTTOM,
    VTK_TEXT_LEFT,
    VTK_TEXT_RIGHT,
    VTK_TEXT_TOP,
)

from growth_assessment.core.point_names import LANDMARKS
from growth_assessment.core.tracing import Tracing
from growth_assessment.features.landmarks.measuring import (
    Line,
    build_reference_lines,
    compute_bisecting_line,
    propose_occlusal_line,
)
from growth_assessment.features.landmarks.report.finding_text import build_finding_rows
from growth_assessment.features.landmarks.result import TracedFilm
from growth_assessment.features.landmarks.scene.anatomy_nodes import AnatomyNodes
from growth_assessment.features.landmarks.selection import AnalysisSelection
from growth_assessment.mrml.film_node import FilmNode, list_films
from growth_assessment.mrml.line_drawing import draw_lines
from growth_assessment.mrml.nodes import (
    Node,
    add_referenced_node,
    fill_table,
    get_json_attribute,
    get_referenced_node,
    remove_referenced_node,
    set_json_attribute,
)
from growth_assessment.mrml.point_labels import PointLabels
from growth_assessment.mrml.point_list import PointList, style_markups
from growth_assessment.reporting import colors
from growth_assessment.reporting.overlay_canvas import build_review_ellipses

_SELECTION_ATTRIBUTE = "Analyses"
_OCCLUSAL_ROLE = "OcclusalPlane"
_BISECTING_ROLE = "BisectingPlane"
_LINES_ROLE = "TracingLines"
_UNCONFIRMED_OPACITY = 0.45
_MOVE_TOLERANCE_PIXELS = 0.05


class CephNodes:
    """The tracing nodes of one film.

    The point list, the functional occlusal plane and the curve edits are the stored data. All
    other nodes are derived from them.
    """

    def __init__(self, film: FilmNode) -> None:
        self.film = film
        self.points = PointList(film, "Landmarks", LANDMARKS)
        self.labels = PointLabels(self.points)
        self.anatomy = AnatomyNodes(film)

    @property
    def occlusal_node(self) -> Node | None:
        """The markups line of the functional occlusal plane, if it exists."""
        return get_referenced_node(self.film.node, _OCCLUSAL_ROLE)

    @property
    def drawn_nodes(self) -> list[Node | None]:
        """The nodes displayed over the film, with None for each that does not exist."""
        roles = (_OCCLUSAL_ROLE, _BISECTING_ROLE, _LINES_ROLE)
        return [
            self.points.node,
            self.labels.node,
            self.anatomy.lines_node,
            self.anatomy.handles_node,
            *(get_referenced_node(self.film.node, role) for role in roles),
        ]

    @property
    def selection(self) -> AnalysisSelection:
        """The selected analyses. They are set on all films, and a new film inherits them."""
        nodes = (self.film.node, *list_films(self.film.node.GetScene()))
        stored_values = (get_json_attribute(node, _SELECTION_ATTRIBUTE) for node in nodes)
        return AnalysisSelection.from_json(next(filter(None, stored_values), {}))

    @selection.setter
    def selection(self, selection: AnalysisSelection) -> None:
        for node in list_films(self.film.node.GetScene()):
            set_json_attribute(node, _SELECTION_ATTRIBUTE, selection.to_json())

    def read_traced_film(self) -> TracedFilm:
        """Read the tracing, calibration, patient and confirmed occlusal plane."""
        film = self.film
        return TracedFilm(
            self.points.read_tracing(),
            film.calibration,
            film.patient,
            self._read_confirmed_line(),
            self.selection,
            curve_edits=self.anatomy.edits,
        )

    def apply_tracing(self, proposed: Tracing) -> None:
        """Write a model's tracing, and preserve the landmarks that the user edited or accepted."""
        self.points.write_tracing(proposed.merge_user_edits(self.points.read_tracing()))
        self.update_nodes(self.read_traced_film())

    def update_nodes(self, traced: TracedFilm) -> None:
        """Update the point colors, lines, curves, occlusal planes and table from `traced`."""
        tracing = traced.tracing
        self.points.update_colors(tracing)
        lines = build_reference_lines(tracing.points) | {"ellipses": build_review_ellipses(tracing)}
        draw_lines(self.film, _LINES_ROLE, lines)
        self.anatomy.update_nodes(tracing.points)
        if traced.occlusal_line is None and (proposed := propose_occlusal_line(tracing)):
            self._write_proposed_line(proposed)
        self._label_functional_plane(is_confirmed=traced.occlusal_line is not None)
        self._draw_bisecting_plane(compute_bisecting_line(tracing))
        self._separate_plane_labels()
        if not traced.shown_findings:
            remove_referenced_node(self.film.node, "Analysis")
        elif tracing.points:
            fill_table(self.film.node, "Analysis", build_finding_rows(traced))

    def confirm_occlusal_plane(self, confirmed: bool) -> None:
        """Set whether the functional plane is confirmed; if not, it follows the cusp points."""
        if node := self.occlusal_node:
            set_json_attribute(node, "Proposed", None if confirmed else self._read_occlusal_line())

    def add_occlusal_node(self) -> Node:
        """Add an empty markups line for the functional occlusal plane."""
        node = add_referenced_node(
            self.film.node, _OCCLUSAL_ROLE, "vtkMRMLMarkupsLineNode", "functional plane"
        )
        style_markups(node, colors.LINES["occlusal"])
        node.GetDisplayNode().SetLineThickness(0.12)
        return node

    def _read_occlusal_line(self) -> Line | None:
        node = self.occlusal_node
        return self.film.get_line_ends(node) if node else None

    def _read_confirmed_line(self) -> Line | None:
        """Return the functional plane if the user has confirmed or moved it, and otherwise None."""
        line = self._read_occlusal_line()
        if line is None:
            return None
        proposed_line = get_json_attribute(self.occlusal_node, "Proposed")
        if proposed_line and max(map(math.dist, line, proposed_line)) < _MOVE_TOLERANCE_PIXELS:
            return None
        return line

    def _write_proposed_line(self, line: Line) -> None:
        node = self.occlusal_node or self.add_occlusal_node()
        with slicer.util.NodeModify(node):
            set_json_attribute(node, "Proposed", line)
            self._set_line_ends(node, line)

    def _label_functional_plane(self, is_confirmed: bool) -> None:
        """Name the line in the views, and dim it while Wits does not use it."""
        node = self.occlusal_node
        if node is None or node.GetNumberOfControlPoints() < 2:
            return
        label = "functional plane" if is_confirmed else "functional plane (unconfirmed)"
        if node.GetNthControlPointLabel(0) != label:
            node.SetNthControlPointLabel(0, label)
            node.SetNthControlPointLabel(1, "")
        node.GetDisplayNode().SetPointLabelsVisibility(True)
        node.GetDisplayNode().SetOpacity(1.0 if is_confirmed else _UNCONFIRMED_OPACITY)

    def _draw_bisecting_plane(self, line: Line | None) -> None:
        """Show `line` as a locked, labelled markups line, or remove the node if it is None."""
        if line is None:
            remove_referenced_node(self.film.node, _BISECTING_ROLE)
            return
        node = get_referenced_node(self.film.node, _BISECTING_ROLE)
        if node is None:
            node = add_referenced_node(
                self.film.node, _BISECTING_ROLE, "vtkMRMLMarkupsLineNode", "bisecting plane"
            )
            style_markups(node, colors.LINES["dental"])
            node.GetDisplayNode().SetLineThickness(0.12)
            node.GetDisplayNode().SetPointLabelsVisibility(True)
            node.SetLocked(True)
        with slicer.util.NodeModify(node):
            self._set_line_ends(node, line)
            node.SetNthControlPointLabel(0, "bisecting plane")
            node.SetNthControlPointLabel(1, "")

    def _separate_plane_labels(self) -> None:
        """Put the planes' names behind the teeth: the upper plane's above, and the other below."""
        nodes = (self.occlusal_node, get_referenced_node(self.film.node, _BISECTING_ROLE))
        planes = [
            (line, node) for node in nodes if node and (line := self.film.get_line_ends(node))
        ]
        planes.sort(key=lambda plane: plane[0][0][1])
        for index, ((back, front), node) in enumerate(planes):
            text = node.GetDisplayNode().GetTextProperty()
            text.SetJustification(VTK_TEXT_RIGHT if back[0] < front[0] else VTK_TEXT_LEFT)
            text.SetVerticalJustification(VTK_TEXT_TOP if index else VTK_TEXT_BOTTOM)

    def _set_line_ends(self, node: Node, line: Line) -> None:
        for index, pixel in enumerate(line):
            if index == node.GetNumberOfControlPoints():
                node.AddControlPoint([0, 0, 0], "")
            node.SetNthControlPointPositionWorld(index, self.film.to_world(pixel))
