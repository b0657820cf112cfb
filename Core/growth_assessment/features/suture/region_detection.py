"""Automatic detection of the region, by iterative refinement of the localizer's palate."""

import numpy as np

from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Array
from growth_assessment.core.jaw_anatomy import Maxilla
from growth_assessment.core.scan import Scan, apply_affine
from growth_assessment.features.suture.intensities import normalize_tissue_intensities
from growth_assessment.features.suture.keypoints import (
    find_anterior_end,
    find_incisor_apex,
    find_posterior_end,
)
from growth_assessment.features.suture.midline import (
    COARSE_JAW_WINDOW,
    JAW_WINDOW,
    SUTURE_WINDOW,
    SearchWindow,
    compute_symmetry,
    fit_symmetry_frame,
)
from growth_assessment.features.suture.region import (
    APICES,
    SUTURE_LENGTH_RANGE_MM,
    SutureRegion,
    create_region_frame,
)
from growth_assessment.features.suture.region_checks import find_cut_ends
from growth_assessment.features.suture.region_completion import (
    MIDLINE_POINT_MM,
    find_bounding_points,
)
from growth_assessment.features.suture.surfaces import get_plate_positions_mm, trace_surfaces

_NO_PALATE_MESSAGE = "No hard palate was found in this scan, so there is no suture to show."
_MIDLINE_BAND_MM = 5.0
_MIN_POINT_COUNT = 40
_TYPICAL_LENGTH_RANGE_MM = (32.0, 62.0)
_MIN_SYMMETRY = 0.5
_CONVERGENCE_MM = 1.0
_ITERATION_COUNT = 3


def find_region(scan: Scan, maxilla: Maxilla | None) -> SutureRegion:
    """Detect the suture's region in an upright scan.

    Raises:
        InputError: If the scan shows no whole hard palate.
    """
    if maxilla is None:
        raise InputError(_NO_PALATE_MESSAGE)
    ends = _estimate_ends(maxilla)
    frame = _create_frame(ends, maxilla.planes.to_ras)
    intensities = normalize_tissue_intensities(scan, frame)
    frame = fit_symmetry_frame(intensities, frame, [COARSE_JAW_WINDOW], 6)
    ends, frame, _ = _refine_ends(intensities, frame, _compute_length_mm(ends), [JAW_WINDOW])
    # Normalizing again makes the result independent of the localizer's initial estimate.
    intensities = normalize_tissue_intensities(scan, frame)
    ends, frame, last_shift_mm = _refine_ends(
        intensities, frame, _compute_length_mm(ends), [JAW_WINDOW, SUTURE_WINDOW]
    )
    if (
        trace_surfaces(
            intensities, frame, get_plate_positions_mm(_compute_length_mm(ends))
        ).bony_fraction
        < 0.4
    ):
        raise InputError(_NO_PALATE_MESSAGE)
    points = {"anterior": ends[0], "posterior": ends[1]}
    points |= find_bounding_points(intensities, frame, _compute_length_mm(ends))
    for name, number in zip(APICES, (11, 21), strict=True):
        tooth = maxilla.teeth.get(number, np.empty((0, 3)))
        if (apex := find_incisor_apex(intensities, tooth, frame[:3, 2])) is not None:
            points[name] = apex
    region = SutureRegion(points)
    review_reasons = []
    is_typical_length = _TYPICAL_LENGTH_RANGE_MM[0] < region.suture_mm < _TYPICAL_LENGTH_RANGE_MM[1]
    if not is_typical_length and not find_cut_ends(scan, region):
        review_reasons.append(f"A suture of {region.suture_mm:.0f} mm is unusual. Check its ends.")
    if last_shift_mm > _CONVERGENCE_MM:
        review_reasons.append("The image does not show the suture's ends clearly. Check them.")
    if compute_symmetry(intensities, frame) < _MIN_SYMMETRY:
        review_reasons.append("The palate's two sides differ. Check the midline.")
    centers = {str(number): molar.mean(axis=0) for number, molar in maxilla.molars.items()}
    return SutureRegion(points, points, tuple(review_reasons), molar_centers=centers)


def _refine_ends(
    intensities: Scan, frame: Array, suture_mm: float, windows: list[SearchWindow]
) -> tuple[Array, Array, float]:
    """Return the refined ends, their frame, and the largest shift in the last iteration."""
    for _ in range(_ITERATION_COUNT):
        frame = fit_symmetry_frame(intensities, frame, windows, 2)
        front_mm = suture_mm / 2
        local_ends = np.array(
            [
                find_anterior_end(intensities, frame, front_mm),
                find_posterior_end(intensities, frame, -front_mm),
            ]
        )
        shift_mm = abs(local_ends - [[0, front_mm, 0], [0, -front_mm, 0]]).max()
        ends = apply_affine(frame, local_ends)
        frame = _create_frame(ends, frame)
        suture_mm = _compute_length_mm(ends)
    return ends, frame, shift_mm


def _compute_length_mm(ends: Array) -> float:
    return float(np.linalg.norm(ends[0] - ends[1]))


def _create_frame(ends: Array, reference_frame: Array) -> Array:
    """Return the frame through `ends` that has the roll of `reference_frame`."""
    if not SUTURE_LENGTH_RANGE_MM[0] <= _compute_length_mm(ends) <= SUTURE_LENGTH_RANGE_MM[1]:
        raise InputError("No whole hard palate was found: the scan's field may cut most of it off.")
    return create_region_frame(
        ends[0], ends[1], ends.mean(axis=0) + reference_frame[:3, :3] @ MIDLINE_POINT_MM
    )


def _estimate_ends(maxilla: Maxilla) -> Array:
    jaw_to_ras = maxilla.planes.to_ras
    palate = apply_affine(np.linalg.inv(jaw_to_ras), maxilla.palate)
    _, y, z = palate[abs(palate[:, 0]) < _MIDLINE_BAND_MM].T
    if len(y) < _MIN_POINT_COUNT:
        raise InputError(_NO_PALATE_MESSAGE)
    back_mm, front_mm = np.percentile(y, (0.5, 99))
    ends = np.array(
        [
            [0, front_mm, np.percentile(z[y > front_mm - 10], 95) - 5],
            [0, back_mm, np.median(z[y < back_mm + 5])],
        ]
    )
    # The localized palate may end behind the sockets, but the labial bone is anterior to the roots.
    for number in {11, 21} & maxilla.teeth.keys():
        _, y, z = apply_affine(np.linalg.inv(jaw_to_ras), maxilla.teeth[number]).T
        ends[0, 1] = max(ends[0, 1], y[z > z.max() - 3].mean() + 3)
    return apply_affine(jaw_to_ras, ends)
