"""The coarse network: it predicts each voxel's class and its distances from the jaw's planes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.special import softmax

from growth_assessment.core.geometry import Array
from growth_assessment.core.jaw_anatomy import (
    CLASS_OF_LABEL,
    CLASSES,
    LOWER,
    NAMED_TEETH,
    PALATE_CLASS,
    PARENT_CLASS,
    JawPlanes,
    Maxilla,
    Plane,
)
from growth_assessment.core.scan import Scan, apply_affine, find_largest_component
from growth_assessment.core.scan_sampling import create_centered_grid
from growth_assessment.features.maxilla.architectures import get_design
from growth_assessment.features.maxilla.normalization import (
    NormalizedVolume,
    get_grid_corners,
    resample_volume,
    standardize_intensity,
)
from growth_assessment.inference.session import open_session
from growth_assessment.io.model_directory import Model, open_model

VOXEL_MM = 1.2
WINDOW = (48, 64, 64)
DISTANCE_UNIT_MM = 10.0


_MOLARS = (16, 17, 18, 26, 27, 28, 36, 46)
_VOXEL_MM3 = VOXEL_MM**3
_MIN_TISSUE_INTENSITY = 0.6
_MIN_TISSUE_MM3 = 5000  # A window with less tissue is nearly all air.
_MIN_JAW_MM3 = 800
_MIN_TOOTH_MM3 = 70
_MIN_MOLAR_MM3 = 300
_MIN_PALATE_MM3 = 400
_WHOLE_JAW_MM3 = 5000
_MAX_CENTER_OFFSET_MM = 10


@dataclass(frozen=True)
class WindowPrediction:
    """The localizer's output for one window.

    Attributes:
        grid: The window's IJK-to-RAS matrix.
        logits: The logits of the model's classes, indexed [class, k, j, i].
        detailed_classes: The most probable of the model's classes in each voxel.
        distances_mm: The signed distances from the midline and from the occlusal plane.
    """

    grid: Array
    logits: Array
    detailed_classes: Array
    distances_mm: Array

    @cached_property
    def classes(self) -> Array:
        """Each voxel's index in `CLASSES`, which every model predicts."""
        return np.asarray(PARENT_CLASS[self.detailed_classes])

    @property
    def is_detailed(self) -> bool:
        """Whether the model predicts `DETAILED_CLASSES`, and was trained on every orientation."""
        return len(self.logits) > len(CLASSES)

    def compute_probabilities(self, points: Array) -> Array:
        """Return the probabilities [point, class] of `CLASSES` at the RAS `points`."""
        logits = Scan(np.moveaxis(self.logits, 0, -1), self.grid).sample_nearest_voxels(points)
        is_parent = np.eye(len(CLASSES))[PARENT_CLASS[: len(self.logits)]]
        return np.asarray(softmax(logits, axis=1) @ is_parent)

    @cached_property
    def jaw_mask(self) -> Array:
        """The mask of the upper teeth and the palate."""
        return np.asarray((self.classes > 0) & (self.classes != LOWER))

    @property
    def jaw_mm3(self) -> float:
        """The volume of the upper teeth and the palate."""
        return float(self.jaw_mask.sum() * _VOXEL_MM3)

    @property
    def center(self) -> Array:
        """The window's center in RAS."""
        return apply_affine(self.grid, (np.array(WINDOW[::-1]) - 1) / 2)

    @cached_property
    def jaw_centroid(self) -> Array:
        """The jaw's centroid, or the window's center if it contains no jaw."""
        return (
            self.get_mask_points(self.jaw_mask).mean(axis=0) if self.jaw_mask.any() else self.center
        )

    def get_mask_points(self, mask: Array) -> Array:
        """Return the RAS centers of the window's voxels in `mask`."""
        return Scan(mask, self.grid).get_voxel_centers()

    def is_right_of(self, midline: Plane) -> Array:
        """Return a mask of the voxels on the patient's right of `midline`."""
        return midline.compute_distance_mm(_get_voxel_centers(self.grid)) > 0

    def fit_planes(self) -> JawPlanes | None:
        """Fit the jaw's planes to the distances; None unless they are nearly perpendicular."""
        if self.jaw_mm3 < _MIN_JAW_MM3:
            return None
        points = self.get_mask_points(self.jaw_mask)
        midline, occlusal = (
            _fit_plane(points, distances_mm[self.jaw_mask]) for distances_mm in self.distances_mm
        )
        if not midline or not occlusal or abs(midline.normal @ occlusal.normal) > 0.35:
            return None
        return JawPlanes(midline, occlusal)


def _get_voxel_centers(grid: Array) -> Array:
    return apply_affine(grid, np.indices(WINDOW)[::-1].transpose(1, 2, 3, 0))


def _fit_plane(points: Array, distances_mm: Array) -> Plane | None:
    """Fit a plane to signed distances by reweighted least squares; None if it fits poorly."""
    center = points.mean(axis=0)
    weights = np.ones((len(points), 1))
    design_matrix = np.column_stack([points - center, weights])
    for _ in range(4):
        fitted = np.linalg.lstsq(design_matrix * weights, distances_mm * weights[:, 0])[0]
        errors_mm = design_matrix @ fitted - distances_mm
        weights = (1 + errors_mm[:, None] ** 2) ** -0.5
    slope = np.linalg.norm(fitted[:3])
    if not 0.6 < slope < 1.4 or np.median(abs(errors_mm)) > 2.5:
        return None
    return Plane(center - fitted[:3] * fitted[3] / slope**2, fitted[:3] / slope)


class MaxillaLocalizer:
    """Finds the upper jaw in a scan, with the coarse network of a canine model."""

    def __init__(self, model: Model) -> None:
        self._session = open_session(get_design(model).localizer, model.load_weights(), "locator")

    def locate_maxilla(self, scan: Scan) -> Maxilla | None:
        """Return the upper jaw of an upright scan, or None if there is none."""
        jaw = self.find_jaw_window(NormalizedVolume(scan))
        return build_maxilla(*jaw) if jaw else None

    def find_jaw_window(
        self, intensities: NormalizedVolume
    ) -> tuple[WindowPrediction, JawPlanes] | None:
        """Search for the first whole jaw; if there is none, return the largest partial jaw."""
        overview = intensities.downsample_volume(VOXEL_MM)
        jaws: list[tuple[WindowPrediction, JawPlanes]] = []
        for center in list_search_centers(overview):
            window = self.predict_window(overview, np.eye(3), center)
            is_duplicate = any(
                np.linalg.norm(window.jaw_centroid - other.jaw_centroid) < 30 for other, _ in jaws
            )
            if window.jaw_mm3 < _MIN_JAW_MM3 / 2 or is_duplicate:
                continue
            if jaw := self.align_window(overview, window):
                jaws.append(jaw)
                if jaw[0].jaw_mm3 > _WHOLE_JAW_MM3:
                    break
        return max(jaws, key=lambda jaw: jaw[0].jaw_mm3, default=None)

    def align_window(
        self, overview: Scan, window: WindowPrediction
    ) -> tuple[WindowPrediction, JawPlanes] | None:
        """Center the window on the jaw and align it with the jaw's planes, in up to three steps."""
        for is_last in (False, False, True):
            planes = window.fit_planes()
            axes = planes.to_ras[:3, :3] if planes else window.grid[:3, :3] / VOXEL_MM
            is_centered = (
                np.linalg.norm(window.jaw_centroid - window.center) < _MAX_CENTER_OFFSET_MM
            )
            is_last |= bool(planes and is_centered)
            window = self.predict_window(overview, axes, window.jaw_centroid, with_mirror=is_last)
            if is_last or not window.jaw_mask.any():
                break
        planes = window.fit_planes()
        return (window, planes) if planes else None

    def predict_window(
        self, overview: Scan, axes: Array, center: Array, with_mirror: bool = False
    ) -> WindowPrediction:
        """Run the network on the window with `axes` at `center`.

        `with_mirror` averages the output with that for the window's left-right mirror image.
        """
        grid = create_centered_grid(axes * VOXEL_MM, center, WINDOW)
        window = standardize_intensity(resample_volume(overview, grid, WINDOW))[None, None]
        outputs = self._session.run(window)[0][0]
        if with_mirror:
            mirrored = self._session.run(window[..., ::-1])[0][0, ..., ::-1]
            mirrored[-2] *= -1
            outputs = (outputs + mirrored) / 2
        logits, distances = np.split(outputs, [-2])
        classes = logits.argmax(axis=0) * overview.contains(_get_voxel_centers(grid))
        return WindowPrediction(grid, logits, classes, distances * DISTANCE_UNIT_MM)


def list_search_centers(overview: Scan) -> list[Array]:
    """Return the centers of windows that tile the field, those with most enamel first.

    They omit the field's border, where no whole jaw can lie.
    """
    corners = get_grid_corners(overview.ijk_to_ras, overview.voxels.shape)
    sides_mm = np.array(WINDOW[::-1]) * VOXEL_MM
    field_center = corners.mean(axis=0)
    counts = [max(1, math.ceil(ratio)) for ratio in (np.ptp(corners, axis=0) - 20) / sides_mm]
    steps = product(*(np.arange(count) - (count - 1) / 2 for count in counts))
    enamel_intensity = np.quantile(overview.voxels[::2, ::2, ::2], 0.999)
    windows = []
    for center in (field_center + sides_mm * step for step in steps):
        cropped = overview.crop_around(center + np.outer([-0.5, 0.5], sides_mm))
        if (cropped.voxels > _MIN_TISSUE_INTENSITY).sum() * cropped.voxel_mm3 > _MIN_TISSUE_MM3:
            # Dense bone may pass the threshold too, but by less than enamel and restorations.
            windows.append(((cropped.voxels - enamel_intensity).clip(min=0).sum(), center))
    return [center for _, center in sorted(windows, key=lambda window: -window[0])]


def build_maxilla(window: WindowPrediction, planes: JawPlanes) -> Maxilla:
    """Extract the numbered teeth and the palate from the prediction `window`."""
    is_right = window.is_right_of(planes.midline)

    def extract_teeth(numbers: Sequence[int], min_mm3: float) -> dict[int, Array]:
        teeth = {}
        for number in numbers:
            is_on_side = is_right == (number // 10 in (1, 4))
            is_in_class = window.detailed_classes == CLASS_OF_LABEL[number]
            mask = find_largest_component(is_in_class & is_on_side)
            if mask.sum() * _VOXEL_MM3 >= min_mm3:
                teeth[number] = window.get_mask_points(mask)
        return teeth

    teeth = extract_teeth(NAMED_TEETH, _MIN_TOOTH_MM3)
    molars = extract_teeth(_MOLARS, _MIN_MOLAR_MM3) if window.is_detailed else {}
    palate = window.classes == PALATE_CLASS
    palate &= find_largest_component(ndimage.binary_dilation(palate, iterations=2))
    if palate.sum() * _VOXEL_MM3 < _MIN_PALATE_MM3:
        palate[:] = False
    return Maxilla(planes, teeth, window.get_mask_points(palate), molars)


create_cached_localizer = lru_cache(maxsize=1)(MaxillaLocalizer)


def load_localizer(models: Sequence[str]) -> MaxillaLocalizer:
    """Return the cached localizer of the canine model in `models`, or of the built-in one."""
    return create_cached_localizer(open_model("canine", models))
