"""Segmentation of one tooth with the fine network, from a click or from seed points."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.special import expit, logit

from growth_assessment.core.geometry import Array
from growth_assessment.core.scan import Scan, find_largest_component
from growth_assessment.core.scan_sampling import compute_grid_points, create_centered_grid
from growth_assessment.features.canine.inference.axis_prompt import (
    PATCH,
    VOXEL_MM,
    compute_patch_axes,
    encode_prompt,
    fit_axis_prompt,
)
from growth_assessment.features.maxilla.architectures import get_design
from growth_assessment.features.maxilla.normalization import NormalizedVolume, standardize_intensity
from growth_assessment.inference.session import open_session
from growth_assessment.io.model_directory import Model
from growth_assessment.statistics.overlap import compute_dice

_MIN_TOOTH_MM3 = 50
_CONVERGENCE_MM = 2.0
_MAX_ITERATIONS = 4
_MIN_MIRROR_DICE = 0.92
_MIN_CONFIDENCE = 0.75
_MIN_LARGE_MASK_CONFIDENCE = 0.88
_LARGE_MASK_MM3 = 550
_APEX_PROBABILITY = 0.2


@dataclass(frozen=True, eq=False)
class ToothMask:
    """The fine network's segmentation of one tooth.

    Attributes:
        probabilities: The foreground probabilities, on the patch's grid.
        points: The RAS centers of the foreground voxels.
        review_reasons: Sentences on why it needs review.
    """

    probabilities: Scan
    points: Array
    review_reasons: tuple[str, ...] = ()

    @property
    def confidence(self) -> float:
        """The probability-weighted mean probability, which is 1 for a sharp boundary."""
        probabilities = self.probabilities.voxels
        return float((probabilities**2).sum() / probabilities.sum())

    @property
    def volume_mm3(self) -> float:
        """The volume of the foreground."""
        return float(len(self.points) * self.probabilities.voxel_mm3)

    @property
    def may_span_two_teeth(self) -> bool:
        """Whether the boundary is diffuse. The limit is stricter for a large mask."""
        is_large = self.volume_mm3 > _LARGE_MASK_MM3
        return self.confidence < (_MIN_LARGE_MASK_CONFIDENCE if is_large else _MIN_CONFIDENCE)

    def contains_points(self, points: Array) -> Array:
        """Return whether each RAS point is in the foreground."""
        kji = self.probabilities.to_ijk(points).T[::-1]
        return np.asarray(ndimage.map_coordinates(self.probabilities.voxels, kji, order=0) > 0.5)

    def is_same_tooth(self, other: "ToothMask") -> bool:
        """Return whether more than half of either mask lies inside the other."""
        overlap_fractions = (
            self.contains_points(other.points[::8]).mean(),
            other.contains_points(self.points[::8]).mean(),
        )
        return bool(max(overlap_fractions) > 0.5)

    def extend_root(self) -> "ToothMask":
        """Return a copy whose apical quarter includes the voxels over `_APEX_PROBABILITY`.

        A thin apex is faint, and omitting it would hide a contact with a canine. The threshold
        falls from the middle of the tooth, whose apex must point up the patch's first axis.
        """
        voxels = self.probabilities.voxels
        slice_indices = self.probabilities.to_ijk(self.points)[:, 2]
        limits = slice_indices.min() + np.ptp(slice_indices) * np.array([0.5, 0.75])
        shifts = np.interp(np.arange(len(voxels)), limits, [0, -logit(_APEX_PROBABILITY)])
        odds = np.exp(shifts, dtype=np.float32)[:, None, None] * voxels
        probabilities = Scan(odds / (odds + 1 - voxels), self.probabilities.ijk_to_ras)
        extended = _extract_tooth_mask(probabilities) or self
        return replace(extended, review_reasons=self.review_reasons)

    def add_review_reasons(self, *review_reasons: str) -> "ToothMask":
        """Return a copy with `review_reasons` appended."""
        return replace(self, review_reasons=(*self.review_reasons, *review_reasons))


class ToothSegmenter:
    """Segments single teeth with the fine network of a canine model."""

    def __init__(self, model: Model) -> None:
        self._session = open_session(get_design(model).tooth, model.load_weights(), "tooth")

    def segment_tooth(self, intensities: NormalizedVolume, points: Array) -> ToothMask | None:
        """Segment the tooth at the RAS seed `points`; None if there is no tooth.

        If the mask may span two teeth, its most probable voxel is tried as the only seed.
        """
        tooth = self._segment_iteratively(intensities, points)
        if tooth and tooth.may_span_two_teeth and len(points) > 1:
            peak_ijk = np.unravel_index(tooth.probabilities.voxels.argmax(), PATCH)[::-1]
            other = self._segment_iteratively(
                intensities, tooth.probabilities.to_ras(np.array([peak_ijk]))
            )
            return other if other and other.confidence > tooth.confidence else tooth
        return tooth

    def _segment_iteratively(
        self, intensities: NormalizedVolume, points: Array
    ) -> ToothMask | None:
        """Segment repeatedly, realigning the patch with the tooth until its axis converges."""
        prompt, center = fit_axis_prompt(points)
        for _ in range(_MAX_ITERATIONS):
            grid, inputs = _build_inputs(intensities, prompt, center)
            if not (tooth := _extract_tooth_mask(Scan(self._predict_probabilities(inputs), grid))):
                return None
            previous_prompt = prompt
            prompt, center = fit_axis_prompt(tooth.points)
            if np.linalg.norm(prompt - previous_prompt, axis=1).max() < _CONVERGENCE_MM:
                break
        return tooth

    def refine_mask(self, intensities: NormalizedVolume, initial: ToothMask) -> ToothMask:
        """Segment an aligned patch and its mirror image, and average the probabilities.

        If the two disagree, a review reason is added.
        """
        grid, inputs = _build_inputs(intensities, *fit_axis_prompt(initial.points))
        unmirrored = self._predict_probabilities(inputs)
        mirrored = self._predict_probabilities(inputs[..., ::-1])[..., ::-1]
        averaged = _extract_tooth_mask(Scan((unmirrored + mirrored) / 2, grid))
        refined = replace(averaged or initial, review_reasons=initial.review_reasons)
        if averaged and compute_dice(unmirrored > 0.5, mirrored > 0.5) >= _MIN_MIRROR_DICE:
            return refined
        return refined.add_review_reasons("Its border is unclear.")

    def _predict_probabilities(self, inputs: Array) -> Array:
        return np.asarray(expit(self._session.run(inputs)[0][0, 0]))


def _build_inputs(
    intensities: NormalizedVolume, prompt: Array, center: Array
) -> tuple[Array, Array]:
    grid = create_centered_grid(compute_patch_axes(prompt) * VOXEL_MM, center, PATCH)
    patch = standardize_intensity(intensities.sample_on_grid(grid, PATCH))
    return grid, np.stack([patch, encode_prompt(prompt, compute_grid_points(grid, PATCH))])[None]


def _extract_tooth_mask(probabilities: Scan) -> ToothMask | None:
    foreground = find_largest_component(probabilities.voxels > 0.5)
    points = Scan(foreground, probabilities.ijk_to_ras).get_voxel_centers()
    if len(points) * probabilities.voxel_mm3 < _MIN_TOOTH_MM3:
        return None
    return ToothMask(probabilities, points)
