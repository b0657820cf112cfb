"""The planning measurements of the canines, and the conditions under which each is made."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from growth_assessment.core.geometry import Array, normalize_vectors
from growth_assessment.core.scan import SLICE_STEP, SPACING, describe_assumptions
from growth_assessment.features.canine.axis import Axis
from growth_assessment.features.canine.mask_resampling import TRUNCATION_REASON
from growth_assessment.features.canine.planning import crown, root
from growth_assessment.features.canine.planning.finding import Finding
from growth_assessment.features.canine.planning.nasal_floor import measure_nasal_distance
from growth_assessment.features.canine.planning.sinus import measure_sinus_distance
from growth_assessment.features.canine.planning.tissues import (
    NO_TISSUES_REASON,
    Tissues,
)
from growth_assessment.features.canine.plausibility import LENGTH_MM
from growth_assessment.features.canine.position import Position
from growth_assessment.features.canine.spec import PLANNING_MEASUREMENTS
from growth_assessment.features.canine.teeth import Teeth

MAX_VOXEL_MM = 0.65
_MAX_DISTANCE_VOXEL_MM = 1.0
_METAL_DENSITY = 3.2
_MAX_NOISE_DENSITY = 0.09  # Above this, noise in soft tissue often reaches the density of bone.
_KEYS = tuple(spec.key for spec in PLANNING_MEASUREMENTS)
_CROWN_KEYS = ("buccal_bone_mm", "palatal_bone_mm", "follicle_width_mm")


@dataclass(frozen=True, eq=False)
class Planner:
    """Makes the planning measurements of one scan's canines.

    Attributes:
        teeth: The masks.
        tissues: The scan's densities; None if they could not be estimated.
    """

    teeth: Teeth
    tissues: Tissues | None

    def measure_canine(
        self, number: int, points: Array, surface: KDTree, axis: Axis, position: Position
    ) -> dict[str, Finding]:
        """Return a finding for each of `PLANNING_MEASUREMENTS`, by key.

        `points` are the voxel centers of the canine, and `surface` holds its face centers.
        """
        tooth = self.teeth.by_number[number]
        if reason := _find_tooth_problem(tooth.review_reasons, axis):
            return _create_nulls(_KEYS, reason)
        voxel_mm = round(tooth.mask.spacing_mm.max(), 2)
        is_fine = voxel_mm <= MAX_VOXEL_MM
        coarse_reason = f"Voxels of {voxel_mm:g} mm are too coarse."
        findings = _create_nulls(_KEYS, NO_TISSUES_REASON if is_fine else coarse_reason)
        if is_fine:
            findings["root_curvature_degrees"] = root.measure_curvature(points, axis)
        if (tissues := self.tissues) and voxel_mm <= _MAX_DISTANCE_VOXEL_MM:
            findings["nasal_distance_mm"] = measure_nasal_distance(tissues, number, surface)
            findings["sinus_distance_mm"] = measure_sinus_distance(tissues, number, surface)
        if tissues and is_fine:
            findings["apex_state"] = root.classify_apex(tissues, tooth.mask, points, axis)
            findings |= self._measure_crown(tissues, number, surface, axis, position)
        return findings

    def _measure_crown(
        self, tissues: Tissues, number: int, surface: KDTree, axis: Axis, position: Position
    ) -> dict[str, Finding]:
        if position.is_erupted:
            return _create_nulls(_CROWN_KEYS, "The crown has erupted.")
        if tissues.noise_density > _MAX_NOISE_DENSITY:
            return _create_nulls(_CROWN_KEYS, "The scan is too noisy to show thin bone.")
        towards_tip = normalize_vectors(axis.tip - axis.apex)
        center = axis.tip - crown.CROWN_CENTER_MM * towards_tip
        intensities = tissues.scan.crop_around(center[None], 7).voxels
        if tissues.to_density(intensities.max(initial=0).astype(float)) > _METAL_DENSITY:
            return _create_nulls(_CROWN_KEYS, "Metal near the crown distorts the intensities.")
        masks = {other: tooth.mask for other, tooth in self.teeth.by_number.items()}
        unerupted_crown = crown.Crown(center, masks.pop(number), list(masks.values()), tissues)
        findings = _create_nulls(_CROWN_KEYS, "Too few adjacent teeth were found to orient it.")
        follicle = crown.measure_follicle(unerupted_crown, towards_tip, surface)
        findings["follicle_width_mm"] = follicle
        if position.buccal_direction:
            for side in ("buccal", "palatal"):
                findings[f"{side}_bone_mm"] = crown.measure_bone_cover(
                    unerupted_crown, side, np.array(position.buccal_direction), follicle
                )
        return findings


def _find_tooth_problem(review_reasons: tuple[str, ...], axis: Axis) -> str:
    """Return why no planning measurement can be made on a tooth, or an empty string."""
    if TRUNCATION_REASON in review_reasons:
        return "The field of view cuts the tooth."
    if set(describe_assumptions((SLICE_STEP, SPACING))) & set(review_reasons):
        return "The file does not state its voxel size."
    if axis.length_mm < LENGTH_MM[0]:
        return "The outline is too short for a canine."
    if not axis.is_confident:
        return "Which end is the crown is uncertain: check the tip and the apex."
    return ""


def _create_nulls(keys: tuple[str, ...], reason: str) -> dict[str, Finding]:
    return dict.fromkeys(keys, Finding(null_reason=reason))
