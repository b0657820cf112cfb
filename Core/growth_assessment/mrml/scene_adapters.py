"""Base classes of the jobs' scene adapters. `core.scene_adapter` documents their methods."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from growth_assessment.core.annotations import Annotations
from growth_assessment.core.calibration import Calibration
from growth_assessment.core.errors import InputError
from growth_assessment.core.film import Film
from growth_assessment.core.geometry import Array
from growth_assessment.core.head_orientation import read_orientation, transform_scan
from growth_assessment.core.patient import Patient
from growth_assessment.core.pipeline import CaseResult
from growth_assessment.core.report import DeferredResult
from growth_assessment.core.scan import Scan
from growth_assessment.core.scene_adapter import LabelPolicy
from growth_assessment.core.scene_image import ToothSegment
from growth_assessment.core.tracing import round_point
from growth_assessment.io.film import MIN_SIDE_PIXELS
from growth_assessment.io.scene_images import read_scene_film, read_scene_volume
from growth_assessment.mrml.film_node import FilmNode, add_film, list_films
from growth_assessment.mrml.image_node import get_voxels, list_images
from growth_assessment.mrml.nodes import Node, Scene, add_referenced_node, get_json_attribute
from growth_assessment.mrml.point_list import style_markups
from growth_assessment.mrml.scan_node import ScanNode, add_scan, list_scans
from growth_assessment.mrml.view_nodes import add_slice_view

REFERENCE_COLOR = (255, 80, 255)


class BaseSceneAdapter(ABC):
    """The behavior that the adapters of all input kinds share."""

    report_packages: tuple[str, ...] = ()

    @abstractmethod
    def write_result(self, scene: Scene, result: Mapping[str, Any], case_directory: Path) -> None:
        """Add the nodes of `result` to `scene`."""

    @abstractmethod
    def has_result(self, node: Node) -> bool:
        """Return whether `node` holds a result of this job."""

    @abstractmethod
    def read_result(self, node: Node) -> Any:
        """Return the corrected result on `node`."""

    @abstractmethod
    def read_annotations(self, node: Node, policy: LabelPolicy) -> Annotations:
        """Return the job's annotations on `node` under `policy`."""

    @abstractmethod
    def list_input_nodes(self, scene: Scene) -> list[Node]:
        """Return the nodes that can hold a result of this job."""

    def write_series(self, name: str, films: Sequence[Node]) -> CaseResult[Any]:
        """Raise InputError, since only a job whose input is a series analyzes several films."""
        raise InputError("This job cannot analyze a series of traced films.")

    def serialize_result(self, node: Node) -> dict[str, Any]:
        """Return the `to_json` of the corrected result."""
        result = self.read_result(node)
        if isinstance(result, DeferredResult):
            result = result.compute_result()
        return dict(result.to_json())

    def read_tooth_segments(self, node: Node) -> list[ToothSegment]:
        """Return no teeth. A job that segments teeth overrides this."""
        return []

    def get_name(self, node: Node) -> str:
        """Return the node's name."""
        return str(node.GetName())

    def read_patient(self, node: Node) -> Patient:
        """Return the age and sex stored on `node`."""
        return Patient.from_json(get_json_attribute(node, "Patient") or {})

    def copy_pixels(self, node: Node) -> Array | None:
        """Return None, since only a film has pixels."""
        return None

    def list_content_keys(self, node: Node) -> list[bytes]:
        """Return a subsample of the image's voxels."""
        return [get_voxels(node)[..., ::4, ::4].tobytes()]

    def resample_mask(self, node: Node, mask: Scan) -> Scan | None:
        """Return `mask` unchanged. A job that has masks overrides this."""
        return mask

    def draw_reference(self, node: Node, reference: Annotations) -> None:
        """Display the points of `reference` as locked markups."""
        if not reference.points:
            return
        markups = add_referenced_node(
            node, "ReferencePoints", "vtkMRMLMarkupsFiducialNode", "reference"
        )
        style_markups(markups, REFERENCE_COLOR)
        markups.GetDisplayNode().SetGlyphTypeFromString("Circle2D")
        markups.GetDisplayNode().SetPointLabelsVisibility(False)  # they would cover the rater's
        markups.SetLocked(True)
        for name, point in reference.points.items():
            markups.AddControlPoint(self._convert_to_world(node, point), name)

    def _convert_to_world(self, node: Node, point: Sequence[float]) -> list[float]:
        return list(point)


class FilmSceneAdapter(BaseSceneAdapter):
    """The base class for a job whose input is a film."""

    def list_input_nodes(self, scene: Scene) -> list[Node]:
        """Return the films."""
        return list_films(scene)

    def list_content_keys(self, node: Node) -> list[bytes]:
        """Return a subsample of the pixels, or the name of a placeholder film."""
        if _is_placeholder(node):
            return [self.get_name(node).encode()]
        return super().list_content_keys(node)

    def _convert_to_world(self, node: Node, point: Sequence[float]) -> list[float]:
        return FilmNode(node).to_world(round_point(np.array(point)))

    def copy_pixels(self, node: Node) -> Array | None:
        """Return a copy of the pixels, which outlives the scene."""
        return None if _is_placeholder(node) else np.array(FilmNode(node).get_pixels())


class ScanSceneAdapter(BaseSceneAdapter):
    """The base class for a job whose input is a scan."""

    def list_input_nodes(self, scene: Scene) -> list[Node]:
        """Return the scans."""
        return list_scans(scene)


def add_result_film(
    scene: Scene, result: Mapping[str, Any], case_directory: Path, mm_per_pixel: float | None
) -> FilmNode:
    """Add the film that the worker wrote for `result`, with its calibration and patient.

    If another job has added the same film, its node is returned.
    """
    stored_film = read_scene_film(case_directory)
    if node := _find_image(scene, result["case"], stored_film.pixels[None]):
        return FilmNode(node)
    film = add_film(scene, stored_film, result["case"], mm_per_pixel)
    film.calibration = Calibration.from_json(result.get("calibration", {}))
    film.patient = Patient.from_json(result.get("patient", {}))
    return film


def add_placeholder_film(scene: Scene, name: str) -> FilmNode:
    """Add a blank 2x2 film, as the parent node of points that have no image."""
    return add_film(scene, Film(np.zeros((2, 2), np.uint8)), name, None)


def show_film(film: FilmNode) -> None:
    """Show the whole film in the red slice view."""
    size_pixels = np.array(film.node.GetImageData().GetDimensions()[:2])
    show_film_region(film, size_pixels / 2, size_pixels.max())


def show_film_region(film: FilmNode, center_pixels: Array, side_pixels: float) -> None:
    """Show a square region of the film in the red slice view."""
    side_mm = float(side_pixels * film.node.GetSpacing()[0])
    add_slice_view(film.node.GetScene(), "Red", film.node, film.to_local(center_pixels), side_mm)


def add_result_scan(
    scene: Scene, result: Mapping[str, Any], case_directory: Path
) -> tuple[ScanNode, Scan]:
    """Add the scan that the worker wrote for `result`, in the coordinates of the input file.

    A transform displays it upright. If another job has added the same scan, its node is returned.

    Returns:
        The node, and the same scan in upright coordinates.
    """
    upright_scan, name_suffix = read_scene_volume(case_directory)
    orientation = read_orientation(result)
    upright_scan = replace(upright_scan, assumptions=orientation.assumptions)
    name = result["case"] + name_suffix
    if node := _find_image(scene, name, upright_scan.voxels):
        return ScanNode(node), upright_scan
    scan_node = add_scan(scene, transform_scan(upright_scan, orientation.to_input), name)
    scan_node.apply_orientation(orientation)
    return scan_node, upright_scan


def _find_image(scene: Scene, name: str, voxels: Array) -> Node | None:
    for node in list_images(scene):
        if node.GetName() == name and np.array_equal(get_voxels(node), voxels):
            return node
    return None


def _is_placeholder(node: Node) -> bool:
    return bool(node.GetImageData().GetDimensions()[0] < MIN_SIDE_PIXELS)
