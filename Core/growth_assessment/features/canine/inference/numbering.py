"""Assignment of FDI numbers to segmented teeth.

Class votes are summed over each whole tooth, because the localizer may split one between classes.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from growth_assessment.core.geometry import Array
from growth_assessment.core.jaw_anatomy import (
    CANINE,
    CANINES,
    CLASSES,
    MOLAR,
    OTHER_UPPER,
    PALATE_CLASS,
    JawPlanes,
    Plane,
)
from growth_assessment.core.scan import Scan
from growth_assessment.features.canine.inference.tooth_segmenter import ToothMask
from growth_assessment.features.maxilla.inference.localizer import WindowPrediction

_TOOTH_TYPES = range(1, MOLAR)  # central incisor to second premolar
_MIN_SEED_VOXELS = 12
_MAX_SEED_COUNT = 24
_MIN_UNCOVERED_FRACTION = 0.2
_COVER_MARGIN_MM = 1.5  # The localizer's teeth are about one of its voxels too large.
_MIN_VOTE = 0.2
_MIN_PRIMARY_VOTE = 0.6
_MAX_PRIMARY_VOLUME_RATIO = 0.7
_MAX_PRIMARY_MM3 = 300
_MIN_CANINE_MM3 = 250
_MIN_ECTOPIC_VOTE = 0.1
_MIN_ECTOPIC_CONFIDENCE = 0.8
_MAX_TIP_HEIGHT_MM = 4.0
_CROWN_MM = 5.0
_MAX_CROWN_DISTANCE_MM = 10.0  # The next primary molar is about 13 mm from the lateral incisor.
_MAX_CROWN_HEIGHT_MM = 7.0


def find_seeds(window: WindowPrediction, midline: Plane) -> list[Array]:
    """Return the RAS points of components that may belong to anterior teeth, largest first."""

    def find_components(mask: Array) -> Iterator[Array]:
        labels, count = ndimage.label(mask)
        for label in np.flatnonzero(np.bincount(labels[mask], minlength=count) >= _MIN_SEED_VOXELS):
            yield window.get_mask_points(labels == label)

    masks = [window.classes == tooth_class for tooth_class in (*_TOOTH_TYPES, OTHER_UPPER)]
    is_right = window.is_right_of(midline)
    masks[:1] = masks[0] & is_right, masks[0] & ~is_right  # The central incisors touch.
    seeds = [component for mask in masks for component in find_components(mask)]
    return sorted(seeds, key=len, reverse=True)[:_MAX_SEED_COUNT]


def select_uncovered_seed(seed: Array, teeth: Sequence[ToothMask]) -> Array | None:
    """Return the points of `seed` that lie clear of `teeth`; None if they are few."""
    points = seed
    for tooth in teeth:
        if tooth.contains_points(seed).any():
            tree = KDTree(tooth.points[::4])
            points = points[np.isinf(tree.query(points, distance_upper_bound=_COVER_MARGIN_MM)[0])]
    min_count = max(_MIN_UNCOVERED_FRACTION * len(seed), _MIN_SEED_VOXELS)
    return points if len(points) >= min_count else None


def compute_class_votes(window: WindowPrediction, tooth: ToothMask) -> Array:
    """Return the localizer's probability of each class, averaged over the tooth's voxels."""
    sums = window.compute_probabilities(tooth.points[::8]).sum(axis=0)
    # The localizer misses thin apices, so these are down-weighted. Keeping some weight stops bone
    # from being numbered as a tooth.
    sums[[0, PALATE_CLASS]] *= 0.1
    votes = sums / sums.sum()
    if votes[OTHER_UPPER] > _MIN_VOTE and _may_be_primary(window, tooth, _MAX_PRIMARY_MM3):
        votes[[CANINE, OTHER_UPPER]] = 0, votes[CANINE] + votes[OTHER_UPPER]
    return np.asarray(votes)


def _may_be_primary(window: WindowPrediction, tooth: ToothMask, max_mm3: float) -> bool:
    """Return whether `tooth` is erupted and under `max_mm3`, a size that the localizer misses."""
    if tooth.volume_mm3 >= max_mm3:
        return False
    heights_mm = Scan(window.distances_mm[1], window.grid).sample_nearest_voxels(tooth.points[::8])
    return bool(heights_mm.min() < _MAX_TIP_HEIGHT_MM)


def get_quadrant(midline: Plane, tooth: ToothMask) -> int:
    """Return 10 for a tooth on the patient's right, and 20 for one on the left."""
    return 10 if midline.compute_distance_mm(tooth.points.mean(axis=0)) > 0 else 20


def assign_tooth_numbers(
    window: WindowPrediction, planes: JawPlanes, teeth: Sequence[ToothMask]
) -> dict[int, ToothMask]:
    """Assign unique FDI numbers. A tooth that is more probably primary, or a molar, is omitted."""
    by_number = {}
    midline = planes.midline
    forward = planes.to_ras[:3, 1]
    for quadrant in (10, 20):
        quadrant_teeth = [tooth for tooth in teeth if get_quadrant(midline, tooth) == quadrant]
        votes = np.array([compute_class_votes(window, tooth) for tooth in quadrant_teeth]).reshape(
            -1, len(CLASSES)
        )
        is_canine_like = votes.argmax(axis=1) == CANINE
        unassigned_votes = np.maximum(
            1 - votes[:, _TOOTH_TYPES].sum(axis=1, keepdims=True), _MIN_VOTE
        )
        scores = np.hstack([votes[:, _TOOTH_TYPES], np.tile(unassigned_votes, len(quadrant_teeth))])
        # A retained primary canine can get as many votes as its successor, but is much smaller.
        volumes_mm3 = np.array([tooth.volume_mm3 for tooth in quadrant_teeth])
        max_primary_mm3 = volumes_mm3[is_canine_like].max(initial=0) * _MAX_PRIMARY_VOLUME_RATIO
        is_primary = [_may_be_primary(window, tooth, max_primary_mm3) for tooth in quadrant_teeth]
        scores[is_primary, CANINE - 1] /= 2
        # The premolars are similar, so their votes are pooled, and the anterior one is the first.
        forward_mm = np.array([tooth.points.mean(axis=0) @ forward for tooth in quadrant_teeth])
        scores[:, 3:5] = scores[:, 3:5].sum(axis=1, keepdims=True)
        scores[:, 3] *= 1.1 + (forward_mm - max(forward_mm, default=0)) / 1000
        for row, column in zip(*linear_sum_assignment(-np.log(scores + 1e-6)), strict=True):
            if column < len(_TOOTH_TYPES):
                tooth = quadrant_teeth[row]
                if _TOOTH_TYPES[column] == CANINE and is_canine_like.sum() > is_canine_like[row]:
                    tooth = tooth.add_review_reasons(
                        "Another tooth on its side also looks like a canine."
                    )
                by_number[quadrant + _TOOTH_TYPES[column]] = tooth
    return by_number


def find_unnumbered_canines(
    window: WindowPrediction,
    planes: JawPlanes,
    teeth: Sequence[ToothMask],
    numbered_teeth: Mapping[int, ToothMask],
) -> dict[int, ToothMask]:
    """Return, for each side without a canine, its most canine-like unerupted and unnumbered tooth.

    The localizer may take an ectopic canine for a premolar or a supernumerary tooth.
    """
    canines = {}
    best_votes = dict.fromkeys(set(CANINES) - set(numbered_teeth), _MIN_ECTOPIC_VOTE)
    for tooth in teeth:
        number = get_quadrant(planes.midline, tooth) + CANINE
        is_numbered = any(tooth.points is other.points for other in numbered_teeth.values())
        if is_numbered or number not in best_votes:
            continue
        is_unerupted = planes.occlusal.compute_distance_mm(tooth.points).min() > _MAX_TIP_HEIGHT_MM
        is_sound = tooth.volume_mm3 > _MIN_CANINE_MM3 and tooth.confidence > _MIN_ECTOPIC_CONFIDENCE
        vote = compute_class_votes(window, tooth)[CANINE]
        if is_unerupted and is_sound and vote > best_votes[number]:
            canines[number] = tooth
            best_votes[number] = vote
    return canines


def find_primary_canines(
    window: WindowPrediction,
    planes: JawPlanes,
    teeth: Sequence[ToothMask],
    permanent_teeth: Mapping[int, ToothMask],
) -> dict[int, ToothMask]:
    """Return 53 and 63: the erupted non-permanent `teeth` directly distal to a lateral incisor."""

    def compute_crown_center(tooth: ToothMask) -> Array:
        heights_mm = planes.occlusal.compute_distance_mm(tooth.points)
        return np.asarray(tooth.points[heights_mm < heights_mm.min() + _CROWN_MM].mean(axis=0))

    primary_canines = {}
    for tooth in teeth:
        quadrant = get_quadrant(planes.midline, tooth)
        incisor = permanent_teeth.get(quadrant + 2)
        canine = permanent_teeth.get(quadrant + CANINE)
        votes = compute_class_votes(window, tooth)
        # The localizer may take a primary canine for a permanent one, which is much larger.
        is_smaller = canine and len(tooth.points) < len(canine.points) * _MAX_PRIMARY_VOLUME_RATIO
        vote = votes[OTHER_UPPER] + (votes[CANINE] if is_smaller else 0)
        if not incisor or vote < _MIN_PRIMARY_VOTE:
            continue
        crowns = np.array([compute_crown_center(incisor), compute_crown_center(tooth)])
        incisor_lateral_mm, lateral_mm = abs(planes.midline.compute_distance_mm(crowns))
        is_adjacent = np.linalg.norm(crowns[1] - crowns[0]) < _MAX_CROWN_DISTANCE_MM
        is_erupted = planes.occlusal.compute_distance_mm(crowns[1]) < _MAX_CROWN_HEIGHT_MM
        if is_adjacent and is_erupted and lateral_mm > incisor_lateral_mm:
            primary_canines[quadrant + 40 + CANINE] = tooth
    return primary_canines
