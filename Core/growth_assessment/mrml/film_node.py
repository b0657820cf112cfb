"""A film as a volume node, with its calibration and patient data in node attributes."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import slicer

from growth_assessment.core.calibration import Calibration, get_stated_pixel_size
from growth_assessment.core.errors import InputError
from growth_assessment.core.film import Film, PixelScale, compute_pixel_scale, compute_square_size
from growth_assessment.core.geometry import Array, Point
from growth_assessment.core.patient import Patient
from growth_assessment.io.film import create_film, read_film
from growth_assessment.mrml.image_node import (
    ImageNode,
    add_volume,
    count_slices,
    get_voxels,
    list_images,
)
from growth_assessment.mrml.nodes import (
    Node,
    Scene,
    get_json_attribute,
    get_referenced_node,
    set_json_attribute,
    set_referenced_node,
)

_SLAB_ROLE = "Slab"


def add_film(scene: Scene, film: Film, name: str, mm_per_pixel: float | None) -> "FilmNode":
    """Add `film` to `scene` as a single-slice volume. Without `mm_per_pixel`, the spacing is 1."""
    window = np.percentile(film.pixels[::8, ::8], (0.1, 99.9))
    node = add_volume(scene, name, film.pixels[None], window)
    node.SetIJKToRASDirections(-1, 0, 0, 0, -1, 0, 0, 0, 1)  # Slicer's convention for 2D images
    node.SetSpacing(mm_per_pixel or 1, mm_per_pixel or 1, 1)
    film_node = FilmNode(node)
    film_node.calibration = film.calibration
    if film.slab is not None:
        slab_node = add_volume(
            scene, f"{name} slab", film.slab[None], np.percentile(film.slab[::8, ::8], (0.1, 99.9))
        )
        slab_node.CopyOrientation(node)
        set_json_attribute(slab_node, "Role", _SLAB_ROLE)
        set_referenced_node(node, _SLAB_ROLE, slab_node)
    return film_node


def is_film(node: Node) -> bool:
    """Return whether the volume `node` is an input image with one slice."""
    return count_slices(node) == 1


def list_films(scene: Scene) -> list[Node]:
    """Return the volume nodes of `scene` that are films."""
    return list(filter(is_film, list_images(scene)))


class FilmNode(ImageNode):
    """A single-slice volume node. Its calibration is independent of the node's spacing."""

    noun = "film"
    accepts_node = staticmethod(is_film)

    def __init__(self, node: Node) -> None:
        if not is_film(node):
            raise InputError(f"'{node.GetName()}' is not a single film.")
        super().__init__(node)

    def get_pixels(self) -> Array:
        """Return the intensities in square pixels, which all point coordinates refer to."""
        calibration = self.calibration  # read first: it may correct the node's pixel aspect ratio
        voxels = get_voxels(self.node)[0]
        return create_film(voxels, self.pixel_scale, calibration).pixels

    @property
    def is_derived(self) -> bool:
        """Whether the film is derived from a scan."""
        return self.calibration.derivation is not None

    @property
    def slab_node(self) -> Node | None:
        """The volume node of a derived film's midsagittal slab."""
        return get_referenced_node(self.node, _SLAB_ROLE)

    def get_slab(self) -> Array | None:
        """Return a copy of the midsagittal slab, or None for a real film."""
        node = self.slab_node
        return np.array(get_voxels(node)[0]) if node else None

    def get_neck_pixels(self) -> Array:
        """Return the image that shows the vertebrae best: the slab, or else the film."""
        slab = self.get_slab()
        return self.get_pixels() if slab is None else slab

    @property
    def pixel_scale(self) -> PixelScale:
        """The factors along x and y that make the pixels square."""
        return compute_pixel_scale(*self.node.GetSpacing()[:2])

    def _get_pixel_to_local(self) -> Array:
        return np.asarray(self.get_ijk_to_local() / [*self.pixel_scale, 1, 1])

    @property
    def calibration(self) -> Calibration:
        """The stored calibration, or else the one from the DICOM source, if any."""
        if saved := get_json_attribute(self.node, "Calibration"):
            return Calibration.from_json(saved)
        # Only DICOM spacing is a calibration: other formats have a default or a DPI value.
        if instance_uid := self.node.GetAttribute("DICOM.instanceUIDs"):
            if calibration := self._read_source_calibration(instance_uid):
                self.calibration = calibration  # a saved scene may be opened without the database
                return calibration
            size = get_stated_pixel_size(*self.node.GetSpacing()[:2])
            return Calibration(size, "header" if size else "none")
        return Calibration()

    @calibration.setter
    def calibration(self, calibration: Calibration) -> None:
        set_json_attribute(self.node, "Calibration", calibration.to_json())

    def _read_source_calibration(self, instance_uid: str) -> Calibration | None:
        """Read the calibration from the file in Slicer's DICOM database, or None without one.

        Slicer's reader and `read_film` take the spacing from different DICOM tags.
        """
        database = getattr(slicer, "dicomDatabase", None)
        if database and (path := database.fileForInstance(instance_uid)):
            with suppress(InputError):
                film = read_film(Path(path))
                width, height, _ = self.node.GetImageData().GetDimensions()
                if film.pixels.shape[::-1] != compute_square_size(width, height, film.pixel_scale):
                    return Calibration()
                if film.pixel_scale != self.pixel_scale:  # such as from a PixelAspectRatio
                    *spacing_xy, thickness = self.node.GetSpacing()
                    self.node.SetSpacing(*np.multiply(film.pixel_scale, min(spacing_xy)), thickness)
                return film.calibration
        return None

    @property
    def patient(self) -> Patient:
        """The patient's age and sex, as stored on the node."""
        return Patient.from_json(get_json_attribute(self.node, "Patient") or {})

    @patient.setter
    def patient(self, patient: Patient) -> None:
        set_json_attribute(self.node, "Patient", patient.to_json())

    def to_local(self, pixels: Array | Point) -> Array:
        """Convert pixel coordinates to the node's RAS coordinates, before any parent transform."""
        matrix = self._get_pixel_to_local()
        return np.asarray(np.asarray(pixels) @ matrix[:3, :2].T + matrix[:3, 3])

    def to_world(self, pixel: Point) -> list[float]:
        """Convert a pixel position to world coordinates."""
        world = [0.0] * 3
        self.node.TransformPointToWorld(self.to_local(pixel).tolist(), world)
        return world

    def to_pixel(self, world: list[float]) -> Point:
        """Convert a world position to pixel coordinates, rounded to three decimals."""
        local = [0.0] * 3
        self.node.TransformPointFromWorld(world, local)
        x, y, _, _ = np.linalg.solve(self._get_pixel_to_local(), [*local, 1]).tolist()
        return round(x, 3), round(y, 3)

    def get_line_ends(self, line: Node) -> tuple[Point, Point] | None:
        """Return the endpoints of a markups line in pixels, or None unless both are placed."""
        count = line.GetNumberOfControlPoints()
        ends = [end for index in range(count) if (end := self.get_control_point(line, index))]
        return (ends[0], ends[1]) if len(ends) == 2 else None

    def get_control_point(self, markups: Node, index: int) -> Point | None:
        """Return the pixel position of control point `index`, or None if it is not placed."""
        if markups.GetNthControlPointPositionStatus(index) != markups.PositionDefined:
            return None
        return self.to_pixel(list(markups.GetNthControlPointPositionWorld(index)))
