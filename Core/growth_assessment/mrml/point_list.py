"""A tracing as a markups node: control points hold positions, and an attribute holds proposals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import slicer

from growth_assessment.core.errors import InputError
from growth_assessment.core.point_names import normalize_point_name
from growth_assessment.core.tracing import Landmark, Tracing
from growth_assessment.datasets.mean_head import load_definitions
from growth_assessment.io.files import atomic_write
from growth_assessment.mrml.film_node import FilmNode
from growth_assessment.mrml.nodes import (
    Node,
    add_referenced_node,
    get_json_attribute,
    get_referenced_node,
    set_json_attribute,
)
from growth_assessment.reporting import colors


def style_markups(node: Node, color: colors.Color) -> None:
    """Set the glyphs and colors of a markups node. Selected points are drawn in `color`."""
    display = node.GetDisplayNode()
    display.SetSelectedColor(colors.normalize_color(color))
    display.SetColor(colors.normalize_color(colors.NEEDS_REVIEW))
    display.SetActiveColor(colors.normalize_color(colors.MANUAL))
    display.SetGlyphTypeFromString("CrossDot2D")
    display.SetGlyphScale(1.6)
    display.SetTextScale(2.2)
    display.SetPropertiesLabelVisibility(False)


class PointList:
    """The markups node that a film references under `role`. Points are matched by name."""

    def __init__(self, film: FilmNode, role: str, names: Sequence[str]) -> None:
        self.film = film
        self.role = role
        self.names = names

    @property
    def node(self) -> Node | None:
        """The markups node, or None before the first tracing is written."""
        return get_referenced_node(self.film.node, self.role)

    def get_indices(self) -> dict[str, int]:
        """Return the control point index by name. Of duplicates, the first placed one is used."""
        if (node := self.node) is None:
            return {}
        indices: dict[str, int] = {}
        for index in range(node.GetNumberOfControlPoints()):
            name = normalize_point_name(node.GetNthControlPointLabel(index))
            if name not in indices or (
                node.GetNthControlPointPositionStatus(indices[name]) != node.PositionDefined
            ):
                indices[name] = index
        return indices

    def read_tracing(self) -> Tracing:
        """Return the stored tracing with the current positions of the control points."""
        node = self.node
        saved = get_json_attribute(node, "Tracing") if node else None
        tracing = Tracing.from_json(saved) if saved else Tracing()
        positions = {
            name: self.film.get_control_point(node, index)
            for name, index in self.get_indices().items()
        }
        landmarks = {
            name: replace(tracing.landmarks.get(name, Landmark()), pixel=positions.get(name))
            for name in dict.fromkeys([*self.names, *positions])
        }
        return Tracing(landmarks, tracing.model)

    def write_tracing(self, tracing: Tracing) -> None:
        """Store `tracing` and update the control points, creating the node if needed."""
        node = self.node or self._add_node()
        indices = self.get_indices()
        with slicer.util.NodeModify(node):
            set_json_attribute(node, "Tracing", tracing.to_json())
            for name in dict.fromkeys([*self.names, *tracing.landmarks]):
                if name not in indices:
                    indices[name] = node.AddControlPoint([0, 0, 0], name)
                    node.SetNthControlPointDescription(
                        indices[name], load_definitions().get(name, "")
                    )
                if pixel := tracing.landmarks.get(name, Landmark()).pixel:
                    node.SetNthControlPointPositionWorld(indices[name], self.film.to_world(pixel))
                else:
                    node.UnsetNthControlPointPosition(indices[name])
            self.update_colors(tracing)

    def define_landmarks(self, definitions: Mapping[str, str]) -> None:
        """Add unplaced custom landmarks, with their `definitions` as point descriptions."""
        tracing = self.read_tracing()
        landmarks = dict.fromkeys(definitions, Landmark()) | dict(tracing.landmarks)
        self.write_tracing(replace(tracing, landmarks=landmarks))
        node = self.node
        indices = self.get_indices()
        assert node
        for name, definition in definitions.items():
            node.SetNthControlPointDescription(indices[name], definition)

    def get_definition(self, name: str) -> str:
        """Return the standard definition of landmark `name`, or else its point description."""
        node = self.node
        index = self.get_indices().get(name)
        description = (
            node.GetNthControlPointDescription(index) if node and index is not None else ""
        )
        return load_definitions().get(name, description)

    def accept_unflagged(self) -> None:
        """Mark as accepted all placed landmarks that are not flagged for review."""
        tracing = self.read_tracing()
        accepted = {
            name: replace(landmark, accepted=True)
            for name, landmark in tracing.landmarks.items()
            if landmark.pixel and not landmark.review
        }
        if accepted:
            self.write_tracing(replace(tracing, landmarks={**tracing.landmarks, **accepted}))

    def import_points(self, source: Node) -> None:
        """Copy the positions of matching names from the markups node `source`, as manual edits."""
        tracing = self.read_tracing()
        has_match = False
        for index in range(source.GetNumberOfControlPoints()):
            name = normalize_point_name(source.GetNthControlPointLabel(index))
            if name in tracing.landmarks and (pixel := self.film.get_control_point(source, index)):
                tracing = tracing.replace_landmark(
                    name, replace(tracing.landmarks[name], pixel=pixel)
                )
                has_match = True
        if not has_match:
            raise InputError(
                f"No point of '{source.GetName()}' has a name such as {self.names[0]}."
            )
        self.write_tracing(tracing)
        if source is not self.node:
            source.SetDisplayVisibility(False)  # prevents dragging a duplicate point

    def save_markups(self, path: Path) -> None:
        """Write the point list atomically to a .mrk.json file."""
        storage = slicer.vtkMRMLMarkupsJsonStorageNode()
        assert self.node
        display = self.node.GetDisplayNode()
        has_labels = display.GetPointLabelsVisibility()  # `PointLabels` hides them
        with atomic_write(path) as temporary_path:
            storage.SetFileName(str(temporary_path))
            display.SetPointLabelsVisibility(True)
            is_written = storage.WriteData(self.node)
            display.SetPointLabelsVisibility(has_labels)
            if not is_written:
                raise InputError(f"The points could not be written to '{path.name}'.")

    def update_colors(self, tracing: Tracing) -> None:
        """Color the points by review state.

        A markups node has two colors: selected points are confident, and unselected ones are
        flagged.
        """
        node = self.node
        flagged_names = tracing.flagged_names
        for name, index in self.get_indices().items():
            if node and node.GetNthControlPointSelected(index) == (name in flagged_names):
                node.SetNthControlPointSelected(index, name not in flagged_names)

    def _add_node(self) -> Node:
        node = add_referenced_node(
            self.film.node, self.role, "vtkMRMLMarkupsFiducialNode", self.role.lower()
        )
        style_markups(node, colors.CONFIDENT)
        return node
