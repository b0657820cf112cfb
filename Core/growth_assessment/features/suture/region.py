"""The suture's region of interest, defined by points that the user can drag."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Array
from growth_assessment.core.scan import apply_affine, create_affine
from growth_assessment.features.suture.box import Box
from growth_assessment.io.tables import Row

WIDTH_MM = 15.0
LENGTH_MM = 60.0
ENDS = ("anterior", "posterior")
APICES = ("apex_11", "apex_21")  # These are the only optional points.
POINTS = {
    "anterior": "Where the middle of the palate's thickness leaves the bone in front, at about A.",
    "posterior": "The posterior nasal spine.",
    "midline": "Any point of the midline plane well above or below the palate. It sets the roll.",
    "vault_top": "The highest point of the hard palate's nasal surface, behind the incisive canal.",
    "oral_surface": "The lowest point of its oral surface, behind the incisive canal.",
    "apex_11": "The apex of the upper right central incisor.",
    "apex_21": "The apex of the upper left central incisor.",
}
SUTURE_LENGTH_RANGE_MM = (15.0, 80.0)
_HEIGHT_RANGE_MM = (1.0, 30.0)
_MIN_MIDLINE_DISTANCE_MM = 5.0
_TOLERANCE_MM = 0.01


def create_region_frame(anterior: Array, posterior: Array, on_midline: Array) -> Array:
    """Return the transform to RAS from right, forward and up about the ends' midpoint.

    Raises:
        InputError: If the points cannot belong to a palate.
    """
    forward = anterior - posterior
    center = (anterior + posterior) / 2
    length_mm = np.linalg.norm(forward)
    if not SUTURE_LENGTH_RANGE_MM[0] <= length_mm <= SUTURE_LENGTH_RANGE_MM[1]:
        raise InputError(
            f"The suture's ends are {length_mm:.0f} mm apart, and no palate is that size. "
            "Move them, or check the scan's spacing."
        )
    if forward[1] < 0:
        raise InputError("The suture's anterior end lies behind its posterior end. Swap them.")
    forward = forward / length_mm
    up = on_midline - center
    up -= forward * (up @ forward)
    if np.linalg.norm(up) < _MIN_MIDLINE_DISTANCE_MM:
        raise InputError("The midline point is too near the suture. Move it up the nasal septum.")
    up /= np.copysign(np.linalg.norm(up), up[2])
    return create_affine(np.column_stack([np.cross(forward, up), forward, up]), center)


@dataclass(frozen=True, eq=False)
class SutureRegion:
    """The region of a suture. Invalid points raise an InputError that says which to move.

    Attributes:
        points: The RAS position of each point, keyed as `POINTS` is.
        proposed: The positions that were detected automatically.
        review_reasons: Sentences on why the automatic detection needs review.
        model: The name of the localizer's model.
        rejected_center: The RAS midpoint of ends that the localizer found to be off the palate, if
            any. Storing it lets that result apply when a scene is reopened.
        molar_centers: The RAS centroid of each molar that the localizer numbered, by FDI number.
    """

    points: Mapping[str, Array]
    proposed: Mapping[str, Array] = field(default_factory=dict)
    review_reasons: tuple[str, ...] = ()
    model: str | None = None
    rejected_center: Array | None = None
    molar_centers: Mapping[str, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if missing := [name for name in POINTS if name not in (*self.points, *APICES)]:
            raise InputError(f"The region still needs these points: {', '.join(missing)}.")
        if not np.isfinite(list(self.points.values())).all():
            raise InputError("A point of the region has no position.")
        height_mm = self.top_mm - self.bottom_mm
        if height_mm < _HEIGHT_RANGE_MM[0]:
            raise InputError("The top of the vault must lie above the palate's oral surface.")
        if height_mm > _HEIGHT_RANGE_MM[1]:
            raise InputError(f"The region is {height_mm:.0f} mm high, far more than a palate.")

    @cached_property
    def to_ras(self) -> Array:
        """The transform to RAS from right, forward and up about the ends' midpoint."""
        return create_region_frame(*(self.points[name] for name in (*ENDS, "midline")))

    @property
    def suture_mm(self) -> float:
        """The distance between the ends."""
        return float(np.linalg.norm(self.points["anterior"] - self.points["posterior"]))

    def _get_height_mm(self, name: str) -> float:
        return float((self.points[name] - self.to_ras[:3, 3]) @ self.to_ras[:3, 2])

    @property
    def top_mm(self) -> float:
        """The height of the region's upper face, in the region's frame."""
        return self._get_height_mm("vault_top")

    @property
    def lower_bound_name(self) -> str:
        """The name of the lower bounding point: the higher apex, unless that cuts the palate."""
        apices = [name for name in APICES if name in self.points]
        higher = max(apices, key=self._get_height_mm, default="oral_surface")
        return min(higher, "oral_surface", key=self._get_height_mm)

    @property
    def bottom_mm(self) -> float:
        """The height of the region's lower face, in the region's frame."""
        return self._get_height_mm(self.lower_bound_name)

    @property
    def box(self) -> Box:
        """The box whose slices are fused."""
        center = apply_affine(self.to_ras, np.array([0, 0, (self.top_mm + self.bottom_mm) / 2]))
        size_mm = np.array([WIDTH_MM, LENGTH_MM, self.top_mm - self.bottom_mm])
        return Box(create_affine(self.to_ras[:3, :3], center), size_mm)

    @property
    def corrected(self) -> list[str]:
        """The names of the points that the user has placed or moved."""
        return [
            name for name in self.points if not _is_same_point(self.points, self.proposed, name)
        ]

    @property
    def changed(self) -> list[str]:
        """The names of the points that the user has placed, moved or deleted."""
        return [*self.corrected, *(name for name in self.proposed if name not in self.points)]

    def has_points(self, points: Mapping[str, Any]) -> bool:
        """Return whether `points` has the same names and positions as this region's points."""
        return all(_is_same_point(self.points, points, name) for name in {*self.points, *points})

    def replace_points(self, **points: Array) -> "SutureRegion":
        """Return a copy with the named points added or moved."""
        return replace(self, points={**self.points, **points})

    def fit_to_box(self, box: Box) -> "SutureRegion":
        """Return a copy whose points follow the position, rotation and height of `box`.

        The region's width and length are fixed.
        """
        current_box = self.box
        motion = box.to_ras @ np.linalg.inv(current_box.to_ras)
        face_shift = box.to_ras[:3, 2] * (box.size_mm[2] - current_box.size_mm[2]) / 2
        face_signs = {"vault_top": 1} | dict.fromkeys(("oral_surface", *APICES), -1)
        points = {
            name: apply_affine(motion, point) + face_signs.get(name, 0) * face_shift
            for name, point in self.points.items()
        }
        return self.replace_points(**points)

    def apply_box_drag(self, box: Box) -> "SutureRegion":
        """Return the region after its ROI was dragged to `box`.

        Dragging the upper or lower face shifts the box's center, but does not move the ends.
        """
        fitted = self.fit_to_box(box)
        if abs(box.size_mm[2] - self.box.size_mm[2]) < _TOLERANCE_MM / 2:
            return fitted
        return fitted.replace_points(**{name: self.points[name] for name in (*ENDS, "midline")})

    def to_json(self) -> dict[str, Any]:
        """Return the form that result.json stores."""
        stored = {
            "points": {name: point.tolist() for name, point in self.points.items()},
            "proposed": {name: point.tolist() for name, point in self.proposed.items()},
            "corrected": self.corrected,
            "doubts": list(self.review_reasons),
            "model": self.model,
            "molar_centers": {name: point.tolist() for name, point in self.molar_centers.items()},
        }
        if self.rejected_center is None:
            return stored
        return stored | {"rejected_center": self.rejected_center.tolist()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "SutureRegion":
        """Restore the output of `to_json`."""
        points, proposed, molar_centers = (
            {name: np.array(point, float) for name, point in by_name.items()}
            for by_name in (stored["points"], stored["proposed"], stored.get("molar_centers", {}))
        )
        rejected_center = None
        if "rejected_center" in stored:
            rejected_center = np.array(stored["rejected_center"], float)
        reasons = tuple(stored["doubts"])
        return cls(points, proposed, reasons, stored["model"], rejected_center, molar_centers)


def _is_same_point(first: Mapping[str, Any], second: Mapping[str, Any], name: str) -> bool:
    if name not in first or name not in second:
        return False
    return np.allclose(first[name], second[name], rtol=0, atol=_TOLERANCE_MM)


_AXES = ("r", "a", "s")


def build_point_columns(points: Mapping[str, Array]) -> dict[str, float]:
    """Return table columns such as `anterior_r`, `anterior_a` and `anterior_s`."""
    return {
        f"{name}_{axis}": value
        for name, point in points.items()
        for axis, value in zip(_AXES, point.tolist(), strict=True)
    }


def parse_region_points(row: Row, names: Iterable[str] = POINTS) -> dict[str, Array]:
    """Read those of the points `names` that `row` has in the columns of `build_point_columns`."""
    points = {}
    for name in names:
        values = [row.get_number(f"{name}_{axis}") for axis in _AXES]
        if None not in values:
            points[name] = np.array(values)
        elif any(value is not None for value in values):
            raise InputError(
                f"{row.source_location} gives only some of {name}_r, {name}_a and {name}_s."
            )
    return points
