"""Derivation of a film from a scan: the head's frame, the images and the field of view."""

import numpy as np
from scipy.spatial.transform import Rotation

from growth_assessment.core.calibration import Calibration
from growth_assessment.core.errors import InputError
from growth_assessment.core.film import Film
from growth_assessment.core.film_derivation import LATERAL_OFFSET_MM, FilmDerivation, Outline
from growth_assessment.core.geometry import Array
from growth_assessment.core.jaw_anatomy import JawPlanes, Plane
from growth_assessment.core.scan import Scan, create_affine
from growth_assessment.features.maxilla.inference.localizer import load_localizer
from growth_assessment.features.maxilla.inference.orientation_search import UprightHead, orient_head
from growth_assessment.features.maxilla.projection import midline
from growth_assessment.features.maxilla.projection.field_of_view import FieldOfView
from growth_assessment.features.maxilla.projection.rendering import (
    PIXEL_MM,
    render_projection,
    render_slab,
)

_OCCLUSAL_CANT_DEGREES = 9.0  # the mean angle of the occlusal plane to the Frankfort horizontal
# The film's limits as (anterior, superior), from the occlusal plane below the palate's center.
_FILM_MIN_MM, _FILM_MAX_MM = (-135.0, -100.0), (75.0, 140.0)
MIN_FIELD_MM = (110, 100)  # the depth and the height of the field in the midline plane
# Regions in the jaw's coordinates. The neck and the mandible move against the skull, and dental
# restorations are not symmetric.
_SKULL_BOX_MM = np.array([[-80, -110, 10], [80, 40, 110]])
_NECK_BOX_MM = np.array([[-40, -110, -70], [40, -50, -10]])
_ASYMMETRY_REASON = (
    "The skull's symmetry does not confirm the midline plane, so the film may be oblique: "
    "check that paired structures overlap."
)


def derive_film(scan: Scan) -> Film:
    """Return the lateral projection of `scan`, with its midsagittal slab.

    Raises:
        InputError: The scan shows no upper jaw, or its field of view is too small.
    """
    _, shorter_mm, longer_mm = sorted(scan.size * scan.spacing_mm)
    _check_field_size(longer_mm, shorter_mm)  # before the localizer, which is slow without a jaw
    return derive_head_film(orient_head(load_localizer(()), scan))


def derive_head_film(head: UprightHead) -> Film:
    """Return the film of a localized head. It faces right, at `PIXEL_MM` and life size."""
    volume = head.intensities
    field = FieldOfView.from_scan(volume.scan, volume.min_intensity)
    if head.jaw is None or field is None:
        raise InputError("No upper jaw was found in the scan, so no cephalogram can be derived.")
    planes = head.jaw[1]
    section = field.compute_section(planes.to_ras, 0)
    _check_field_size(*(np.ptp(section, axis=0) if len(section) else (0, 0)))
    review_reasons = head.orientation.review_reasons
    fitter = midline.SymmetryFitter(volume.downsample_volume(midline.VOXEL_MM), field.mask)
    if skull_midline := fitter.refine_plane(planes.midline, planes.to_ras, _SKULL_BOX_MM):
        planes = JawPlanes(skull_midline, planes.occlusal)
    else:
        review_reasons = (*review_reasons, _ASYMMETRY_REASON)
    neck_midline = fitter.refine_plane(planes.midline, planes.to_ras, _NECK_BOX_MM)
    pitch = Rotation.from_euler("x", _OCCLUSAL_CANT_DEGREES, degrees=True).as_matrix()
    head_to_ras = planes.to_ras @ create_affine(pitch, np.zeros(3))

    sections = [
        field.compute_section(head_to_ras, offset_mm)
        for offset_mm in (0, -LATERAL_OFFSET_MM, LATERAL_OFFSET_MM)
    ]
    back, bottom = np.floor(np.vstack(sections).min(axis=0)).clip(_FILM_MIN_MM)
    front, top = np.ceil(np.vstack(sections).max(axis=0) + 5).clip(None, _FILM_MAX_MM)
    shape = round((top - bottom) / PIXEL_MM), round((front - back) / PIXEL_MM)
    axes = np.array([[0, 0, 1], [PIXEL_MM, 0, 0], [0, -PIXEL_MM, 0]])
    pixel_to_ras = head_to_ras @ create_affine(axes, np.array([0, back, top]))
    midline_outline, *lateral_outlines = (
        _convert_to_outline((section - (back, top)) / (PIXEL_MM, -PIXEL_MM)) for section in sections
    )
    derivation = FilmDerivation(
        tuple(map(tuple, (head.orientation.to_input @ pixel_to_ras).round(6).tolist())),
        midline_outline,
        tuple(lateral_outlines),
        review_reasons,
    )
    return Film(
        render_projection(volume, pixel_to_ras, shape),
        Calibration(PIXEL_MM, "scan", 1.0, derivation),
        slab=render_slab(
            volume, _project_grid(pixel_to_ras, neck_midline or planes.midline), shape
        ),
    )


def _project_grid(pixel_to_ras: Array, plane: Plane) -> Array:
    """Move each pixel along its ray onto `plane`."""
    equation = np.append(plane.normal, -plane.normal @ plane.point) @ pixel_to_ras
    shear = np.eye(4)
    shear[2, [0, 1, 3]] = -equation[[0, 1, 3]] / equation[2]
    return np.asarray(pixel_to_ras @ shear)


def _check_field_size(depth_mm: float, height_mm: float) -> None:
    if depth_mm < MIN_FIELD_MM[0] or height_mm < MIN_FIELD_MM[1]:
        raise InputError(
            f"The scan's field of view is too small for a cephalogram: {depth_mm:.0f} by "
            f"{height_mm:.0f} mm. It must be {MIN_FIELD_MM[0]} mm deep and "
            f"{MIN_FIELD_MM[1]} mm high. Use a whole-face scan or a lateral film."
        )


def _convert_to_outline(pixels: Array) -> Outline:
    return tuple((x, y) for x, y in pixels[::-1].round(1).tolist())
