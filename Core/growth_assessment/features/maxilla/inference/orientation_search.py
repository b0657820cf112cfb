"""Detection of the head's orientation from its anatomy: a dental arch with a palate above it."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from growth_assessment.core.geometry import Array
from growth_assessment.core.head_orientation import HeadOrientation, transform_scan
from growth_assessment.core.jaw_anatomy import PALATE_CLASS, JawPlanes, Maxilla
from growth_assessment.core.scan import AXES, SLICE_ORDER, Scan, apply_affine, create_affine
from growth_assessment.core.shared_results import share_result
from growth_assessment.features.maxilla.inference.localizer import (
    VOXEL_MM,
    MaxillaLocalizer,
    WindowPrediction,
    build_maxilla,
)
from growth_assessment.features.maxilla.normalization import NormalizedVolume

type Jaw = tuple[WindowPrediction, JawPlanes]

# The 24 rotations of a cube. Half turns about an axis are the commonest errors, so they are first.
_ROTATIONS = sorted(
    Rotation.create_group("O").as_matrix().round() + 0.0,
    key=lambda rotation: -abs(np.diag(rotation)).sum(),
)
_UP_DIRECTIONS = np.array([[0, 0, -1], [0, 0, 1], [0, 1, 0], [0, -1, 0], [1, 0, 0], [-1, 0, 0]])
_MIRROR = np.diag([-1.0, 1.0, 1.0])
# A palate has 5500 to 7500 mm3 in the scans measured; a mandible seen upside down gets up to 3500.
_MIN_PALATE_MM3 = 1500
_WHOLE_PALATE_MM3 = 5000
_MIN_TOOTHLESS_PALATE_MM3 = 4000
_MIN_TOOTH_COUNT = 6
_MIN_ARCH_DEPTH_MM = 10.0  # From the palate's center to the incisors; typically 15 to 19.
_SEARCH_CENTER_COUNT = 5
_SEARCH_CENTER_DISTANCE_MM = 40
_HALF_ROLL = np.diag([-1.0, 1.0, -1.0])


@dataclass(frozen=True, eq=False)
class UprightHead:
    """A scan and its upper jaw, both in the coordinates that `orientation.to_upright` gives."""

    orientation: HeadOrientation
    scan: Scan
    intensities: NormalizedVolume
    jaw: Jaw | None

    @property
    def maxilla(self) -> Maxilla | None:
        """The upper jaw's teeth and palate, or None if no jaw was found."""
        return build_maxilla(*self.jaw) if self.jaw else None


@share_result
def orient_head(localizer: MaxillaLocalizer, scan: Scan) -> UprightHead:
    """Locate the upper jaw. Other orientations are tried only if the header's shows no maxilla."""
    intensities = NormalizedVolume(scan)
    jaw = localizer.find_jaw_window(intensities)
    maxilla = jaw if jaw and is_maxilla(jaw) else _search_rotations(localizer, intensities, jaw)
    planes = _choose_upper_jaw(localizer, intensities, maxilla)[1] if maxilla else None
    to_upright = _compute_upright_transform(scan, planes) if planes else np.eye(4)
    orientation = HeadOrientation(to_upright, planes is not None, scan.assumptions)
    if orientation.is_reoriented:
        scan = transform_scan(scan, to_upright)
        intensities = NormalizedVolume(scan)
        jaw = localizer.find_jaw_window(intensities)
        is_confirmed = jaw is not None and is_maxilla(jaw)
        orientation = HeadOrientation(to_upright, is_confirmed, scan.assumptions)
    return UprightHead(orientation, scan, intensities, jaw)


def is_maxilla(jaw: Jaw) -> bool:
    """Return whether a palate lies above an arch whose incisors are anterior.

    The localizer labels teeth in an inverted mandible, and may label the chin as a palate. In a
    maxilla that faces backwards it finds a palate, but few teeth. A detailed localizer was
    trained on such heads, so a whole palate without teeth is sufficient for it.
    """
    maxilla = build_maxilla(*jaw)
    if jaw[0].is_detailed and len(maxilla.teeth) < _MIN_TOOTH_COUNT:
        return len(maxilla.palate) * VOXEL_MM**3 >= _MIN_TOOTHLESS_PALATE_MM3
    if len(maxilla.palate) * VOXEL_MM**3 < _MIN_PALATE_MM3 or len(maxilla.teeth) < _MIN_TOOTH_COUNT:
        return False
    to_jaw = np.linalg.inv(maxilla.planes.to_ras)
    palate = apply_affine(to_jaw, maxilla.palate.mean(axis=0))
    centers = {
        tooth_number: apply_affine(to_jaw, points.mean(axis=0))
        for tooth_number, points in maxilla.teeth.items()
    }
    incisors = [center for number, center in centers.items() if number % 10 <= 2]
    if not incisors:
        return False
    is_in_front = np.mean(incisors, axis=0)[1] - palate[1] > _MIN_ARCH_DEPTH_MM
    return bool(is_in_front and palate[2] > np.median([center[2] for center in centers.values()]))


def _measure_palate_mm3(window: WindowPrediction) -> float:
    return float((window.classes == PALATE_CLASS).sum() * VOXEL_MM**3)


def _choose_upper_jaw(localizer: MaxillaLocalizer, intensities: NormalizedVolume, jaw: Jaw) -> Jaw:
    """Return the jaw across the occlusal plane instead, if that one has the larger palate."""
    palate_mm3 = _measure_palate_mm3(jaw[0])
    if palate_mm3 >= _WHOLE_PALATE_MM3:
        return jaw
    overview, frame = intensities.downsample_volume(VOXEL_MM), jaw[1].to_ras
    center = apply_affine(frame, np.array([0, 0, -12]))
    window = localizer.predict_window(overview, frame[:3, :3] @ _HALF_ROLL, center)
    if _measure_palate_mm3(window) <= palate_mm3:
        return jaw
    return localizer.align_window(overview, window) or jaw


def _search_rotations(
    localizer: MaxillaLocalizer, intensities: NormalizedVolume, hint: Jaw | None
) -> Jaw | None:
    """Return the first maxilla found in a rotated window. `hint` is searched first.

    The localizer detects a palate at any yaw, so the up direction is found before the forward one.
    """
    overview = intensities.downsample_volume(VOXEL_MM)
    hint_centers = [hint[1].to_ras[:3, 3]] if hint else []
    for center, up in product(hint_centers + _find_enamel_centers(overview), _UP_DIRECTIONS):
        for axes in (rotation for rotation in _ROTATIONS if rotation[:, 2] @ up == 1):
            window = localizer.predict_window(overview, axes, center + 10 * up)
            if _measure_palate_mm3(window) < _MIN_PALATE_MM3 / 2:
                break
            if (jaw := localizer.align_window(overview, window)) and is_maxilla(jaw):
                return jaw
    return None


def _find_enamel_centers(overview: Scan) -> list[Array]:
    """Return the centres of the jaw-sized regions that hold most of the brightest voxels."""
    subsampled = Scan(overview.voxels[::2, ::2, ::2], overview.ijk_to_ras * [2, 2, 2, 1])
    # Shading brightens the ends of a cone beam's field, so the local mean is subtracted.
    local_mean = ndimage.gaussian_filter(subsampled.voxels, 8 / subsampled.spacing_mm[::-1])
    contrast = subsampled.voxels - local_mean
    is_bright = contrast > np.quantile(contrast, 0.998)
    sigma_voxels = 15 / subsampled.spacing_mm[::-1]
    density = ndimage.gaussian_filter(is_bright.astype(np.float32), sigma_voxels, mode="constant")
    points = Scan(is_bright, subsampled.ijk_to_ras).get_voxel_centers()
    densities = density[is_bright]
    centers: list[Array] = []
    while len(points) and len(centers) < _SEARCH_CENTER_COUNT:
        distances_mm = np.linalg.norm(points - points[densities.argmax()], axis=1)
        is_near = distances_mm < _SEARCH_CENTER_DISTANCE_MM
        centers.append(points[is_near].mean(axis=0))
        points, densities = points[~is_near], densities[~is_near]
    return centers


def _compute_upright_transform(scan: Scan, planes: JawPlanes) -> Array:
    """Return the nearest cube rotation about the scan's centre, or the reversal of its slices.

    Anatomy cannot tell a head from its mirror image. If the slice order was assumed, and reversing
    it makes the head upright, then that explains the scan, and the in-plane axes hold as stated.
    """
    axes = max(_ROTATIONS, key=lambda rotation: np.trace(rotation @ planes.to_ras[:3, :3]))
    if {SLICE_ORDER, AXES} & set(scan.assumptions):
        reversal = np.eye(3)
        slice_axis = abs(scan.ijk_to_ras[:3, 2]).argmax()
        reversal[slice_axis, slice_axis] = -1
        if slice_axis != 0 and np.array_equal(_MIRROR @ axes, reversal):
            axes = reversal
    center = scan.to_ras((scan.size - 1) / 2)
    return create_affine(axes, center - axes @ center)
