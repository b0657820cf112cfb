"""The variables of the canines in the cohort table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from growth_assessment.core.jaw_anatomy import CANINES
from growth_assessment.core.variables import Variable, read_measurement_values
from growth_assessment.features.canine.neighbours import CROWN_MM
from growth_assessment.features.canine.spec import MEASUREMENTS, RESORPTION_GRADES

_ORIGINS = ("automatic", "accepted", "corrected", "by hand")
_FLAG_LABELS = {
    "review": "needs review",
    "checked": "a user has checked the outline",
    "bone_cover_review": "the bone cover needs review",
}


def read_canine_values(result: Mapping[str, Any]) -> dict[Variable, object]:
    """Return the values of both canines. Those of one that was not found are missing."""
    return {
        replace(
            variable, name=f"{number} {variable.name}", label=f"tooth {number}: {variable.label}"
        ): value
        for number in CANINES
        for variable, value in _read_tooth(number, result["canines"][str(number)] or {}).items()
    }


def _read_tooth(number: int, canine: Mapping[str, Any]) -> dict[Variable, object]:
    values: dict[Variable, object] = {Variable.create_flag("found", "found"): bool(canine)}
    for key, label in _FLAG_LABELS.items():
        values[Variable.create_flag(key, label)] = canine.get(key)
    values[Variable("outline", "origin of the outline", classes=_ORIGINS)] = (
        canine.get("outline_origin", "automatic") if canine else None
    )
    values |= read_measurement_values(MEASUREMENTS, canine)
    gaps, grades = canine.get("roots", {}), canine.get("resorption", {})
    same_side_roots = [str(number - 3 + tooth_type) for tooth_type in CROWN_MM]
    for root in dict.fromkeys([*same_side_roots, *gaps]):
        distance = Variable(f"root_{root}_mm", f"distance to the root of {root}", "mm")
        values[distance] = (gaps.get(root) or {}).get("distance_mm")
        grade = Variable(f"resorption_{root}", f"resorption of {root}", classes=RESORPTION_GRADES)
        values[grade] = grades.get(root)
    return values
