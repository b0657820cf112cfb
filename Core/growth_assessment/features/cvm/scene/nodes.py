"""The MRML nodes that store and display the CVM staging of a film."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import slicer

from growth_assessment.core.point_names import VERTEBRA_POINTS
from growth_assessment.core.tracing import Tracing, round_point
from growth_assessment.features.cvm.image_prediction import ImagePrediction
from growth_assessment.features.cvm.morphometry import build_vertebra_lines
from growth_assessment.features.cvm.neck_crop import CROP_PIXELS, NeckCrop
from growth_assessment.features.cvm.point_classifiers import DEFAULT_METHOD
from growth_assessment.features.cvm.report.maturity_text import get_source_probabilities
from growth_assessment.features.cvm.result import Maturity, StagedNeck, assess_maturity
from growth_assessment.features.cvm.stages import STAGES
from growth_assessment.features.cvm.stored_model import resolve_shape_model
from growth_assessment.io.model_directory import Model
from growth_assessment.mrml.film_node import FilmNode
from growth_assessment.mrml.image_node import convert_matrix_to_array, create_vtk_matrix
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
from growth_assessment.mrml.point_list import PointList, style_markups
from growth_assessment.reporting import colors
from growth_assessment.reporting.overlay_canvas import build_review_ellipses

_CROP_ROLE = "NeckCrop"


class CvmNodes:
    """The vertebra points, neck crop and staging attributes of one film."""

    def __init__(self, film: FilmNode) -> None:
        self.film = film
        self.points = PointList(film, "Vertebrae", VERTEBRA_POINTS)

    @property
    def crop_node(self) -> Node | None:
        """The markups ROI of the neck crop, if it exists."""
        return get_referenced_node(self.film.node, _CROP_ROLE)

    def read_neck(self) -> StagedNeck:
        """Read the staging inputs. The image prediction is omitted if its crop was moved."""
        node = self.film.node
        stored = get_json_attribute(node, "ImageOpinion")
        image = ImagePrediction.from_json(stored) if stored else None
        if image and not self.is_crop_at(image.crop):
            image = None
        method = get_json_attribute(node, "PointMethod") or DEFAULT_METHOD
        return StagedNeck(
            self.points.read_tracing(),
            image,
            method,
            get_json_attribute(node, "ClinicianStage"),
            derivation=self.film.calibration.derivation,
        )

    def write_neck(self, neck: StagedNeck) -> None:
        """Write the vertebra points, the image prediction and the user's choices."""
        self.points.write_tracing(neck.vertebrae)
        self.write_image(neck.image)
        self.write_choices(neck.method, neck.clinician_stage)

    def write_choices(self, method: str, clinician_stage: int | None) -> None:
        """Store the point method and the stage that the clinician recorded."""
        set_json_attribute(self.film.node, "PointMethod", method)
        set_json_attribute(self.film.node, "ClinicianStage", clinician_stage)

    def write_model(self, card: Mapping[str, Any] | None) -> None:
        """Store the `card` from `serialize_custom_model`, so that the stage outlives the run."""
        set_json_attribute(self.film.node, "ShapeModel", card)

    def read_maturity(self, selected_model: Model) -> Maturity:
        """Stage the current points, with the stored model unless `selected_model` is custom."""
        stored_card = get_json_attribute(self.film.node, "ShapeModel")
        model = resolve_shape_model(selected_model, stored_card)
        return assess_maturity(self.read_neck(), model, self.film.patient.age_years)

    @property
    def is_crop_edited(self) -> bool:
        """Whether the user has moved or resized the crop."""
        node = self.crop_node
        return bool(node and (get_json_attribute(node, "Edited") or self.read_neck().image is None))

    def write_image(self, image: ImagePrediction | None, is_crop_edited: bool = False) -> None:
        """Store the image prediction and position its crop; None removes both."""
        set_json_attribute(self.film.node, "ImageOpinion", image.to_json() if image else None)
        if image:
            self._write_crop(image.crop)
            set_json_attribute(self.crop_node, "Edited", is_crop_edited)
        else:
            remove_referenced_node(self.film.node, _CROP_ROLE)

    def update_nodes(self, tracing: Tracing, maturity: Maturity | None) -> None:
        """Update the point colors, the vertebra lines and the table of stage probabilities."""
        self.points.update_colors(tracing)
        lines = build_vertebra_lines(tracing.points) | {"ellipses": build_review_ellipses(tracing)}
        draw_lines(self.film, "VertebraLines", lines)
        if maturity is None:
            remove_referenced_node(self.film.node, "Stages")
            return
        sources = get_source_probabilities(maturity).items()
        rows = [
            {"stage": stage}
            | {name: float(probabilities[index]) for name, probabilities in sources}
            for index, stage in enumerate(STAGES)
        ]
        fill_table(self.film.node, "Stages", rows)

    def read_crop(self) -> NeckCrop | None:
        """Convert the ROI to a crop of equal area and the fixed aspect ratio."""
        node = self.crop_node
        if node is None or min(node.GetSize()[:2]) <= 0:
            return None
        to_world = convert_matrix_to_array(node.GetObjectToWorldMatrix())
        width, height, _ = node.GetSize()
        height = math.sqrt(width * height * CROP_PIXELS[1] / CROP_PIXELS[0])
        center, anterior_edge, inferior_edge = (
            np.array(self.film.to_pixel((to_world @ (*offset, 0, 1))[:3].tolist()))
            for offset in ((0, 0), (width / 2, 0), (0, height / 2))
        )
        crop = NeckCrop(round_point(center), round_point(inferior_edge - center), True)
        return replace(crop, faces_right=bool(crop.anterior_vector @ (anterior_edge - center) > 0))

    def is_crop_at(self, expected: NeckCrop) -> bool:
        """Return whether the ROI matches `expected`, within rounding error."""
        if (crop := self.read_crop()) is None:
            return False
        distance_pixels = math.dist(crop.center, expected.center) + math.dist(
            crop.inferior_vector, expected.inferior_vector
        )
        return (
            distance_pixels < 0.002 * math.hypot(*crop.inferior_vector)
            and crop.faces_right == expected.faces_right
        )

    def _write_crop(self, crop: NeckCrop) -> None:
        node = self.crop_node or self._add_crop_node()
        center = np.array(self.film.to_world(crop.center))
        forward, down = (
            self.film.to_world(round_point(np.add(crop.center, step))) - center
            for step in (crop.anterior_vector, crop.inferior_vector)
        )
        forward -= down * (forward @ down) / (down @ down)  # rounding must not skew the box
        axes = np.array([forward, down, np.cross(forward, down)])
        lengths = np.linalg.norm(axes, axis=1)
        to_world = np.vstack([np.column_stack([*(axes / lengths[:, None]), center]), (0, 0, 0, 1)])
        with slicer.util.NodeModify(node):
            node.SetAndObserveTransformNodeID(None)
            node.SetAndObserveObjectToNodeMatrix(create_vtk_matrix(to_world))
            node.SetSize(2 * lengths[0], 2 * lengths[1], lengths[0] / 4)

    def _add_crop_node(self) -> Node:
        node = add_referenced_node(self.film.node, _CROP_ROLE, "vtkMRMLMarkupsROINode", "neck crop")
        style_markups(node, colors.LINES["occlusal"])
        display = node.GetDisplayNode()
        display.SetFillVisibility(False)
        display.SetHandlesInteractive(True)
        display.SetRotationHandleVisibility(False)  # its ring would lie on the points of C2
        display.SetInteractionHandleScale(1.5)
        return node
