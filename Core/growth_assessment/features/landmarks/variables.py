"""The variables of a tracing in the cohort table."""

from collections.abc import Mapping
from typing import Any

from growth_assessment.core.variables import Variable
from growth_assessment.features.landmarks.diagnosis import RULES
from growth_assessment.features.landmarks.measures import MEASURES

_USER_ORIGINS = ("accepted", "corrected", "manual")


def read_tracing_values(result: Mapping[str, Any]) -> dict[Variable, object]:
    """Return the review status, scale, diagnosis and measurements of `result`."""
    return {
        **read_point_status(result["landmarks"]),
        **_read_scale(result),
        **_read_diagnosis(result.get("diagnosis") or {}),
        **_read_measurements(result),
    }


def read_point_status(landmarks: Mapping[str, Mapping[str, Any]]) -> dict[Variable, object]:
    """Return the counts of the flagged and of the user-edited among serialized `landmarks`."""
    points = landmarks.values()
    return {
        Variable("points_to_review", "number of points that are flagged for review"): sum(
            point["review"] for point in points
        ),
        Variable("points_edited", "number of points that a user placed, moved or accepted"): sum(
            point["origin"] in _USER_ORIGINS for point in points
        ),
    }


def _read_scale(result: Mapping[str, Any]) -> dict[Variable, object]:
    calibration = result["calibration"]
    return {
        Variable("mm_per_pixel", "pixel size", "mm"): calibration["mm_per_pixel"],
        Variable("enlargement", "enlargement; divide a length by it for life size"): (
            calibration["enlargement"]
        ),
        Variable.create_flag("derived", "the film is derived from a CBCT scan"): (
            "derivation" in calibration
        ),
        Variable("wits_plane", "occlusal plane of Wits", classes=("bisecting", "functional")): (
            result["measurements"]["Wits"].get("occlusal_plane")
        ),
    }


def _read_diagnosis(diagnosis: Mapping[str, Any]) -> dict[Variable, object]:
    values: dict[Variable, object] = {}
    for key, rule in RULES.items():
        entry = diagnosis.get("classes", {}).get(key)
        label = f"{key.replace('_', ' ')}, from {rule.measure}"
        values[Variable(f"dx_{key}", label, classes=rule.classes)] = entry and entry["class"]
        borderline = Variable.create_flag(f"dx_{key}_borderline", f"{label}: borderline")
        values[borderline] = entry and entry["borderline_with"] is not None
    return values


def _read_measurements(result: Mapping[str, Any]) -> dict[Variable, object]:
    """Return every value, followed by every review flag."""
    custom_labels = {
        measure["name"]: f"{measure['name']} ({measure['type']}: {', '.join(measure['points'])})"
        for measure in result.get("analyses", {}).get("custom_measures", ())
    }
    values: dict[Variable, object] = {}
    flags: dict[Variable, object] = {}
    for name, entry in result["measurements"].items():
        variable_name = name if name in MEASURES else f"custom {name}"
        label = custom_labels.get(name, name)
        values[Variable(variable_name, label, entry["unit"])] = entry["value"]
        flag = Variable.create_flag(f"review {variable_name}", f"{label}: uses a flagged point")
        flags[flag] = None if entry["value"] is None else entry["review"]
    return values | flags
