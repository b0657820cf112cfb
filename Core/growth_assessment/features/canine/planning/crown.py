"""The follicle and the bone over an unerupted crown, from density profiles along rays."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from growth_assessment.core.geometry import Array, normalize_vectors
from growth_assessment.core.scan import Scan
from growth_assessment.features.canine.planning.finding import Finding
from growth_assessment.features.canine.planning.tissues import (
    BONE_DENSITY,
    STEP_MM,
    Tissues,
    find_bone_edge,
    is_inside_mask,
)

CROWN_CENTER_MM = 5.0
_MAX_CROWN_RADIUS_MM = 9
_BLUR_MM = 1.0  # Enamel brightens the profile up to this distance from the crown.
_MAX_FOLLICLE_MM = 6
_FOLLICLE_PERCENTILE = 90
_MAX_WIDTH_RATIO = 1.7
_MAX_SOFT_DENSITY = 0.15
_CORTEX_DENSITY = 0.4  # Artifacts raise soft tissue above `BONE_DENSITY`, but rarely above this.
_COVER_RAY_MM = 18
_MIN_SOFT_TISSUE_MM = 5  # A shorter run may be marrow or the incisive canal.
_MAX_MARROW_MM = 3
_MAX_AMBIGUITY_MM = 1.0
_UNKNOWN_FOLLICLE_GAP_MM = 2.0
_OBLIQUE_GAP_RATIO = 1.5
_AZIMUTHS_DEGREES = (-25, 0, 25)
_ELEVATIONS_DEGREES = {"buccal": (-20, 0, 20), "palatal": (-15, -35, -55)}
_RAY_OFFSETS_MM = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]) * 1.2
_MIN_DIRECTION_COUNT = 3
_MOUTH_HEIGHT_MM = 6


@dataclass(frozen=True, eq=False)
class Crown:
    """A canine's crown in its surroundings.

    Attributes:
        center: The RAS point on its axis `CROWN_CENTER_MM` from the tip.
        mask: The canine's mask.
        other_masks: The masks of the other teeth.
        tissues: The scan's densities.
    """

    center: Array
    mask: Scan
    other_masks: Sequence[Scan]
    tissues: Tissues

    def cast_rays(self, origins: Array, directions: Array, length_mm: float) -> tuple[Array, Array]:
        """Return the points and the densities of rays that start at the crown's surface.

        The density is NaN in another tooth and outside the field of view.
        """
        steps_mm = np.arange(0, _MAX_CROWN_RADIUS_MM, STEP_MM)
        inside = is_inside_mask(
            self.mask, origins[:, None] + steps_mm[:, None] * directions[:, None]
        )
        surface_mm = (inside * steps_mm).max(axis=1) + STEP_MM / 2
        distances_mm = surface_mm[:, None] + np.arange(0, length_mm, STEP_MM)
        points = origins[:, None] + distances_mm[..., None] * directions[:, None]
        profiles = self.tissues.sample_density(points)
        profiles[inside[:, -1] | ~inside.any(axis=1)] = np.nan
        for mask in self.other_masks:
            profiles[is_inside_mask(mask, points)] = np.nan
        return points, profiles


def measure_follicle(crown: Crown, towards_tip: Array, surface: KDTree) -> Finding:
    """Measure the follicle where it is widest, as a high percentile of the crown-to-wall gaps."""
    heights = np.linspace(-1, 1, 200)
    angles = np.arange(len(heights)) * np.pi * (3 - np.sqrt(5))
    radii = np.sqrt(1 - heights**2)
    sphere = np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights])
    directions = sphere @ crown.tissues.jaw_to_ras[:3, :3].T
    directions = directions[directions @ towards_tip > -0.3]
    origins = np.broadcast_to(crown.center, directions.shape)
    widths_mm = []
    for points, profile in zip(
        *crown.cast_rays(origins, directions, _MAX_FOLLICLE_MM), strict=True
    ):
        profile = profile[np.isfinite(profile).cumprod(dtype=bool)]
        if len(profile) * STEP_MM > _BLUR_MM and (wall := _find_wall(profile)) is not None:
            is_resolved = profile[: wall + 1].min() < BONE_DENSITY
            widths_mm.append(surface.query(points[wall])[0] if is_resolved else 0)
    if len(widths_mm) < len(directions) / 2:
        return Finding(null_reason="Most of the crown has no visible bony wall around it.")
    if np.count_nonzero(widths_mm) < len(widths_mm) / 3:
        return Finding(null_reason="The follicle is too thin or too faint for this scan.")
    median_mm, width_mm = np.percentile(widths_mm, [50, _FOLLICLE_PERCENTILE])
    if width_mm > _MAX_WIDTH_RATIO * median_mm:
        return Finding(null_reason="The follicle is uneven, or merges with the marrow.")
    return Finding(float(width_mm))


def measure_bone_cover(crown: Crown, side: str, buccal: Array, follicle: Finding) -> Finding:
    """Measure the thinnest bone over the crown, in a fan of directions towards `side`.

    `buccal` is the horizontal outward direction of the arch. Each direction takes the median of
    seven parallel rays. A ray is skipped if its gap is too wide for `follicle`, since that gap may
    be marrow. The value is null if the bone's outer surface at `_CORTEX_DENSITY` lies much nearer
    than at `BONE_DENSITY`, since the difference may be soft tissue that an artifact brightens.
    """
    max_gap_mm = _UNKNOWN_FOLLICLE_GAP_MM
    if isinstance(follicle.value, float):
        max_gap_mm = _OBLIQUE_GAP_RATIO * follicle.value
    origins, directions = create_cover_rays(crown.center, side, buccal, crown.tissues.jaw_to_ras)
    points, profiles = crown.cast_rays(origins, directions, _COVER_RAY_MM)
    thicknesses_mm, to_cortex_mm = np.full((2, len(profiles)), np.nan)
    for index, profile in enumerate(profiles):
        if span := _find_bone_span(profile, max_gap_mm):
            beyond = points[index, span[1] + round(_MIN_SOFT_TISSUE_MM / STEP_MM) - 1]
            if side == "buccal" or _is_in_mouth(crown.tissues, beyond):
                thicknesses_mm[index] = (span[1] - span[0]) * STEP_MM
                dense_indices = np.flatnonzero(profile[slice(*span)] >= _CORTEX_DENSITY)
                to_cortex_mm[index] = (dense_indices.max(initial=-1) + 1) * STEP_MM
    covers_mm = compute_direction_medians(thicknesses_mm)
    if len(covers_mm) < _MIN_DIRECTION_COUNT:
        return Finding(null_reason=f"A tooth, a cavity or deep bone is on the crown's {side} side.")
    # A skipped direction with much less visible bone may be the thinnest, unless its ray meets a
    # tooth before it has left the bone.
    is_before_tooth = np.logical_and.accumulate(np.isfinite(profiles), axis=1)
    visible_mm = (is_before_tooth & (profiles >= BONE_DENSITY)).sum(axis=1) * STEP_MM
    soft_mm = is_before_tooth.sum(axis=1) * STEP_MM - visible_mm
    visible_mm[~is_before_tooth[:, -1] & (soft_mm < max_gap_mm + _MAX_AMBIGUITY_MM)] = np.inf
    least_visible_mm = np.median(visible_mm.reshape(-1, len(_RAY_OFFSETS_MM)), axis=1).min()
    if min(covers_mm) > least_visible_mm + _MAX_AMBIGUITY_MM:
        return Finding(null_reason=f"A tooth or marrow hides where the {side} bone is thinnest.")
    if min(covers_mm) > min(compute_direction_medians(to_cortex_mm)) + _MAX_AMBIGUITY_MM:
        return Finding(null_reason=f"The outer surface of the {side} bone is indistinct.")
    return Finding(min(covers_mm))


def create_cover_rays(
    center: Array, side: str, buccal: Array, jaw_to_ras: Array
) -> tuple[Array, Array]:
    """Return the origins and directions of the rays towards `side`, grouped by direction."""
    up = jaw_to_ras[:3, 2]
    forward = buccal if side == "buccal" else -buccal
    azimuths, elevations = np.radians(list(product(_AZIMUTHS_DEGREES, _ELEVATIONS_DEGREES[side]))).T
    weights = np.column_stack([np.cos(azimuths), np.sin(azimuths), np.tan(elevations)])
    directions = normalize_vectors(weights @ np.array([forward, np.cross(up, forward), up]))
    origins = center + _RAY_OFFSETS_MM @ jaw_to_ras[:3, :3].T
    return np.tile(origins, (len(directions), 1)), directions.repeat(len(origins), axis=0)


def compute_direction_medians(lengths_mm: Array) -> list[float]:
    """Return the median over the parallel rays of each direction in which most are not NaN."""
    return [
        float(np.nanmedian(bundle))
        for bundle in lengths_mm.reshape(-1, len(_RAY_OFFSETS_MM))
        if np.isfinite(bundle).mean() > 0.5
    ]


def _find_wall(profile: Array) -> int | None:
    """Return the index at which bone starts beyond the crown's blur; None if there is no bone."""
    is_soft = profile < BONE_DENSITY
    soft_start = int(is_soft.argmax()) if is_soft.any() else len(profile)
    if soft_start * STEP_MM <= 2 * _BLUR_MM and not is_soft[soft_start:].all():
        return find_bone_edge(profile, soft_start + int(is_soft[soft_start:].argmin()))
    if soft_start * STEP_MM <= _BLUR_MM:
        return None
    # The bone adjoins the tooth: it starts at the first local minimum, or else at the surface.
    is_rising = np.diff(profile[: round(_BLUR_MM / STEP_MM)]) > 0
    return int(is_rising.argmax())


def _find_bone_span(profile: Array, max_gap_mm: float) -> tuple[int, int] | None:
    """Return the start and stop indices of the bone on a ray; None if they are ambiguous."""
    if np.isnan(profile).any():
        return None
    start = _find_wall(profile)
    if start is None:
        return 0, 0
    bone_indices = start + np.flatnonzero(profile[start:] >= BONE_DENSITY)
    outside_count = len(profile) - 1 - int(bone_indices[-1])
    if (
        start * STEP_MM > max_gap_mm
        or outside_count * STEP_MM < _MIN_SOFT_TISSUE_MM
        or np.median(profile[bone_indices[-1] :]) > _MAX_SOFT_DENSITY
        or np.diff(bone_indices).max(initial=0) * STEP_MM > _MAX_MARROW_MM
    ):
        return None
    return start, len(profile) - find_bone_edge(profile[start:][::-1], outside_count)


def _is_in_mouth(tissues: Tissues, point: Array) -> bool:
    """Return whether no bone lies below `point`, which excludes the nasal cavity and the sinus."""
    up, origin = tissues.jaw_to_ras[:3, 2:].T
    depths_mm = np.arange(0, (point - origin) @ up - _MOUTH_HEIGHT_MM, 0.4)
    return not (tissues.sample_density(point - np.outer(depths_mm, up)) >= BONE_DENSITY).any()
