"""Profiles of the suture's density and width along its length, from the flattened image."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import binary_opening, gaussian_filter1d

from growth_assessment.core.geometry import Array
from growth_assessment.features.suture.dips import find_dips
from growth_assessment.features.suture.flattening import FORWARD_MM, RIGHT_MM
from growth_assessment.features.suture.intensities import PIXEL_MM, compute_bone_fraction

_MAX_DEVIATION_MM = 1.2  # A scalloped suture deviates from the midline by up to this.
_SEARCH_RADIUS_MM = 2.6
_MAX_WIDTH_MM = 1.8  # A wider dark band is the incisive canal or marrow.
_SMOOTHING_MM = 0.6
_MIN_DIP_DEPTH = 0.08
_MIN_DIP_NOISE_SDS = 3.0
_MIN_LENGTH_MM = 2.1  # A shorter dark spot is marrow.


@dataclass(frozen=True)
class Profiles:
    """Values along the suture. A density is 0 for soft tissue and 1 for the scan's dense bone.

    Attributes:
        from_front_mm: The distance of each position from the anterior end.
        density: The suture's density; None outside the field of view.
        bone_density: The density 1.5 to 3 mm from the midline, on both sides.
        width_mm: The dark line's width at half its depth; None where there is no line.
    """

    from_front_mm: list[float]
    density: list[float | None]
    bone_density: list[float | None]
    width_mm: list[float | None]

    def to_json(self) -> dict[str, Any]:
        """Return the profiles as columns, in the form that result.json and scenes store."""
        return {
            "from_front_mm": list(self.from_front_mm),
            "density": list(self.density),
            "bone_density": list(self.bone_density),
            "width_mm": list(self.width_mm),
        }


def compute_suture_profiles(flattened: Array, suture_mm: float, in_field: Array) -> Profiles:
    """Measure each row of `flattened` between the ends. `in_field` has a flag for each row."""
    rows = np.flatnonzero(abs(FORWARD_MM) <= suture_mm / 2)
    bone = compute_bone_fraction(flattened)
    bone = gaussian_filter1d(bone, _SMOOTHING_MM / PIXEL_MM, axis=0)[rows]
    is_beside = (abs(RIGHT_MM) >= 1.5) & (abs(RIGHT_MM) <= 3)
    noise = (bone - gaussian_filter1d(bone, 2, axis=1))[:, is_beside]
    min_dip_depth = max(_MIN_DIP_DEPTH, _MIN_DIP_NOISE_SDS * 1.48 * float(np.median(abs(noise))))
    line_densities, widths_mm = np.transpose(
        [_measure_dark_line(row, min_dip_depth) for row in bone]
    )
    is_line = binary_opening(np.isfinite(widths_mm), np.ones(round(_MIN_LENGTH_MM / PIXEL_MM)))
    measurements = [
        np.where(is_line, line_densities, bone[:, abs(RIGHT_MM) < PIXEL_MM].mean(axis=1)),
        bone[:, is_beside].mean(axis=1),
        np.where(is_line, widths_mm, np.nan),
    ]
    density, bone_density, width_mm = (
        [None if np.isnan(value) else round(value, 3) for value in column]
        for column in np.where(in_field[rows], measurements, np.nan).tolist()
    )
    from_front_mm = (suture_mm / 2 - FORWARD_MM[rows]).round(2).tolist()
    return Profiles(from_front_mm, density, bone_density, width_mm)


def _measure_dark_line(row: Array, min_dip_depth: float) -> tuple[float, float]:
    """Return the density and width of the deepest dip near the midline; NaN if there is none."""
    is_near = abs(RIGHT_MM) <= _SEARCH_RADIUS_MM
    dips = [
        dip
        for dip in find_dips(row[is_near].tolist())
        if dip.depth >= min_dip_depth
        and dip.width_samples <= _MAX_WIDTH_MM / PIXEL_MM
        and abs(RIGHT_MM[is_near][dip.index]) <= _MAX_DEVIATION_MM
    ]
    if not dips:
        return np.nan, np.nan
    deepest = max(dips, key=lambda dip: dip.depth)
    return row[is_near][deepest.index], deepest.width_samples * PIXEL_MM
