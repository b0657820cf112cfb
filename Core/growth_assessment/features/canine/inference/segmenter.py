"""Segmentation of both upper canines and their adjacent teeth with the built-in networks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Array
from growth_assessment.core.jaw_anatomy import CANINE, CANINES, CLASSES, JawPlanes
from growth_assessment.core.scan import Scan
from growth_assessment.features.canine.inference.enamel import include_enamel
from growth_assessment.features.canine.inference.implants import exclude_implants
from growth_assessment.features.canine.inference.numbering import (
    assign_tooth_numbers,
    compute_class_votes,
    find_primary_canines,
    find_seeds,
    find_unnumbered_canines,
    get_quadrant,
    select_uncovered_seed,
)
from growth_assessment.features.canine.inference.tooth_segmenter import (
    ToothMask,
    ToothSegmenter,
)
from growth_assessment.features.canine.mask_resampling import (
    TRUNCATION_REASON,
    extract_disjoint_masks,
    is_cut_by_field,
    resample_probabilities,
)
from growth_assessment.features.canine.teeth import (
    Teeth,
    Tooth,
    restore_input_coordinates,
    transform_points,
)
from growth_assessment.features.maxilla.inference.localizer import (
    MaxillaLocalizer,
    WindowPrediction,
    create_cached_localizer,
)
from growth_assessment.features.maxilla.inference.orientation_search import UprightHead, orient_head
from growth_assessment.features.maxilla.normalization import NormalizedVolume
from growth_assessment.io.model_directory import Model

_MAX_TEETH_PER_SEED = 2
_MIN_CANINE_VOTE = 0.7
_MIN_CONFIDENCE = 0.7
_MAX_RELIABLE_VOXEL_MM = 0.65
_MAX_CLICK_DISTANCE_MM = 3.0


class CanineSegmenter:
    """Localizes the upper jaw, then segments and numbers each anterior tooth."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._localizer = create_cached_localizer(model)
        self._tooth_segmenter = ToothSegmenter(model)

    def segment_teeth(self, scan: Scan, near: Sequence[Array] = ()) -> Teeth:
        """Segment the teeth. `near` holds RAS points in canines, which override the localizer."""
        head = orient_head(self._localizer, scan)
        teeth = self._segment_upright(head, transform_points(near, head.orientation.to_upright))
        return restore_input_coordinates(teeth, head.orientation)

    def _segment_upright(self, head: UprightHead, near: Sequence[Array]) -> Teeth:
        scan = head.scan
        intensities = head.intensities
        jaw = head.jaw
        tooth_masks: dict[int, ToothMask] = {}
        for click in near:
            number, tooth = self._segment_clicked_tooth(intensities, jaw, np.asarray(click, float))
            if tooth_masks.setdefault(number, tooth) is not tooth:
                raise InputError(f"Two of the points lie on the side of canine {number}.")
        if jaw:
            tooth_masks = (
                self._segment_anterior_teeth(intensities, *jaw, list(tooth_masks.values()))
                | tooth_masks
            )
        for number in set(CANINES) & set(tooth_masks):
            taken_types = [other % 10 for other in (number - 1, number + 1) if other in tooth_masks]
            tooth_masks[number] = self._refine_canine(
                intensities, jaw, tooth_masks[number], taken_types
            )
        if not set(CANINES) & set(tooth_masks):
            tooth_masks = {}  # Adjacent teeth are reported only with a canine.
        boxes = resample_probabilities(
            scan,
            {
                number: (tooth.probabilities, tooth.points)
                for number, tooth in sorted(tooth_masks.items())
            },
        )
        masks = extract_disjoint_masks(
            {number: include_enamel(box, scan, intensities) for number, box in boxes.items()}
        )
        teeth = {}
        for number, mask in masks.items():
            review_reasons = tooth_masks[number].review_reasons
            if is_cut_by_field(scan, mask, intensities):
                review_reasons += (TRUNCATION_REASON,)
            teeth[number] = Tooth(mask, review_reasons)
        return Teeth(teeth, jaw[1] if jaw else None, self._model.name, self._model.card["basis"])

    def _segment_anterior_teeth(
        self,
        intensities: NormalizedVolume,
        window: WindowPrediction,
        planes: JawPlanes,
        clicked: list[ToothMask],
    ) -> dict[int, ToothMask]:
        teeth = list(clicked)
        for seed in find_seeds(window, planes.midline):
            # A seed may span two adjacent teeth, so what one mask leaves is tried again.
            for _ in range(_MAX_TEETH_PER_SEED):
                if (points := select_uncovered_seed(seed, teeth)) is None:
                    break
                tooth = self._tooth_segmenter.segment_tooth(intensities, points)
                if not tooth or any(map(tooth.is_same_tooth, teeth)):
                    break
                teeth.append(tooth)
        candidates = exclude_implants(teeth[len(clicked) :], intensities)
        by_number = assign_tooth_numbers(window, planes, candidates)
        by_number |= find_unnumbered_canines(window, planes, candidates, by_number)
        by_number |= find_primary_canines(window, planes, candidates, by_number)
        # A diffuse mask would only give a wrong distance, unless it is clearly a canine's.
        return {
            number: tooth if number in CANINES else tooth.extend_root()
            for number, tooth in by_number.items()
            if tooth.confidence > _MIN_CONFIDENCE
            or compute_class_votes(window, tooth)[CANINE] >= _MIN_CANINE_VOTE
        }

    def _refine_canine(
        self,
        intensities: NormalizedVolume,
        jaw: tuple[WindowPrediction, JawPlanes] | None,
        tooth: ToothMask,
        taken_types: list[int],
    ) -> ToothMask:
        """Refine a canine. Its neighbours have `taken_types`, which halves the votes for those."""
        tooth = self._tooth_segmenter.refine_mask(intensities, tooth)
        if jaw:
            votes = compute_class_votes(jaw[0], tooth)
            votes[taken_types] /= 2
            if votes[CANINE] < _MIN_CANINE_VOTE * votes.sum():
                votes[CANINE] = 0
                other_class = CLASSES[votes[1:-1].argmax() + 1]
                tooth = tooth.add_review_reasons(
                    f"It may be another tooth than the canine ({other_class})."
                )
        if intensities.scan.spacing_mm.max() > _MAX_RELIABLE_VOXEL_MM:
            tooth = tooth.add_review_reasons(
                f"Voxels over {_MAX_RELIABLE_VOXEL_MM} mm are too coarse for a sure border."
            )
        return tooth

    def _segment_clicked_tooth(
        self,
        intensities: NormalizedVolume,
        jaw: tuple[WindowPrediction, JawPlanes] | None,
        click: Array,
    ) -> tuple[int, ToothMask]:
        if not intensities.scan.contains(click):
            raise InputError("The point lies outside the scan. Give it as R,A,S in mm.")
        tooth = self._tooth_segmenter.segment_tooth(intensities, click[None])
        if not tooth or KDTree(tooth.points).query(click)[0] > _MAX_CLICK_DISTANCE_MM:
            raise InputError("No tooth was found at the point. Choose one inside the canine.")
        if jaw:
            return get_quadrant(jaw[1].midline, tooth) + CANINE, tooth
        is_right = (
            tooth.points[:, 0].mean() > intensities.scan.to_ras((intensities.scan.size - 1) / 2)[0]
        )
        review_reason = "No midline was found, so its side is only that of the scan's field."
        return 13 if is_right else 23, tooth.add_review_reasons(review_reason)


@dataclass(frozen=True)
class OrientedSegmenter:
    """Makes a scan upright, segments it with `segment_upright`, and transforms the teeth back."""

    segment_upright: Callable[[Scan, Sequence[Array]], Teeth]
    localizer: MaxillaLocalizer

    def segment_teeth(self, scan: Scan, near: Sequence[Array] = ()) -> Teeth:
        """Segment the teeth. `near` and the result are in the input's coordinates."""
        head = orient_head(self.localizer, scan)
        teeth = self.segment_upright(head.scan, transform_points(near, head.orientation.to_upright))
        return restore_input_coordinates(teeth, head.orientation)
