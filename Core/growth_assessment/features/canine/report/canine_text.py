"""The text and table rows of a canine assessment, shared by the panel, the PDF and CSV."""

from collections.abc import Callable
from functools import partial
from typing import Any

from growth_assessment.core.job_spec import MeasurementSpec
from growth_assessment.features.canine.neighbours import CONTACT_MM
from growth_assessment.features.canine.planning.root import OPEN_CANAL_MM
from growth_assessment.features.canine.position import ERUPTED_D_MM, MID_ALVEOLAR_MM, UNERUPTED_D_MM
from growth_assessment.features.canine.result import NAMES, NOT_FOUND, Canine, CanineAssessment
from growth_assessment.features.canine.spec import (
    BONE_COVER_KEYS,
    MEASUREMENTS,
    PLANNING_MEASUREMENTS,
    POSITION_MEASUREMENTS,
)

HEADER = ["", *NAMES.values()]
IMAGE_CAPTION = "Letters give the patient's directions. A red dot is a contact."
DEFINITIONS = (
    "Length runs straight from tip to apex. Alpha is that line's angle to the midline, seen from "
    "the front, positive with the crown inwards; tilt is its angle to the vertical in space. d is "
    "the tip's height above the occlusal plane. The sector is the tip's place along the arch, seen "
    "from the arch's centre: 1 distal to the lateral incisor, 2 and 3 its distal and mesial half, "
    "4 and 5 those of the central incisor. These projections are not a panoramic film's. A crown "
    f"within {MID_ALVEOLAR_MM:g} mm of the arch is mid-alveolar. Eruption is judged from d: up to "
    f"{ERUPTED_D_MM:g} mm is erupted unless palatal, from {UNERUPTED_D_MM:g} mm unerupted. "
    f"Distances run to each root's surface, and contact is under {CONTACT_MM:g} mm unless the "
    "canine has erupted normally. They can be 2 mm or more off: judge contact on the sections. "
    "A dash means that a value could not be measured."
)
PLANNING_DEFINITIONS = (
    "Bone cover is the thinnest bone between the follicle and the jaw's outer surface, in nine "
    "directions from the crown's centre; the follicle and the mucosa add to the depth, and a plate "
    "thinner than about two voxels may not be seen. Check every bone cover in the slices: an "
    "adjacent tooth can make it several mm too thick. Follicle width is the 90th percentile of the "
    "gap between the crown and the bone around it. An apex is open if its canal is at least "
    f"{OPEN_CANAL_MM:g} mm wide, 2 mm from the root's end. Root curvature is the angle between the "
    "apical 6 mm and the body of the tooth. The distances run from the tooth to the bone's "
    "surface in the nose or the sinus, without the mucosa. The nose's lateral wall may be nearer "
    "than its floor. None has been validated on a real impacted canine."
)
RESORPTION_DEFINITION = (
    "Resorption is graded by the clinician, never by the program: none, an intact surface; slight, "
    "up to half of the dentine's thickness; moderate, half or more, with the pulp covered; severe, "
    "the pulp exposed."
)
_ERUPTION_LABELS = {True: "erupted", False: "unerupted", None: "eruption unclear"}
_TOOTH_NAMES = {
    1: "central incisor",
    2: "lateral incisor",
    4: "first premolar",
    5: "second premolar",
}
_MISSING_VALUE = "-"


def format_headlines(assessment: CanineAssessment) -> list[str]:
    """Return one summary line for each canine, with an impacted or missing one first."""
    canines = sorted(assessment.canines.items(), key=lambda item: _rank_canine(item[1]))
    return [f"{NAMES[number]}: {format_summary(canine)}" for number, canine in canines]


def _rank_canine(canine: Canine | None) -> int:
    if canine is None:
        return 2
    if canine.position.is_erupted is False:
        return 0 if canine.contacts else 1
    return 4 if canine.position.is_normally_erupted else 3


def format_summary(canine: Canine | None) -> str:
    """Summarize a canine's eruption, buccopalatal position, root contacts and resorption."""
    if canine is None:
        return NOT_FOUND
    phrases = [_ERUPTION_LABELS[canine.position.is_erupted]]
    if canine.position.side:
        phrases.append(canine.position.side)
    if contacts := [str(number) for number in canine.contacts]:
        noun = "roots" if len(contacts) > 1 else "root"
        phrases.append(f"touches the {noun} of {' and '.join(contacts)}")
    phrases += [
        f"{grade} resorption of {number}"
        for number, grade in canine.resorption.items()
        if grade != "none"
    ]
    summary = ", ".join(phrases)
    return f"{summary} (check this)" if canine.needs_review else summary


def build_measure_rows(assessment: CanineAssessment) -> list[list[str]]:
    """Return the rows of the measurement table, whose columns are `HEADER`."""
    formatters: dict[str, Callable[[Canine], str]] = {"Eruption": _format_eruption}
    for spec in POSITION_MEASUREMENTS:
        if spec.table_label:
            formatters[spec.table_label] = partial(format_measurement, spec)
    formatters["Crown"] = _format_crown_position
    formatters["Tip and apex"] = _format_axis_origin
    canines = assessment.canines.values()
    rows = [
        [label, *(formatter(canine) if canine else _MISSING_VALUE for canine in canines)]
        for label, formatter in formatters.items()
    ]
    return rows + _build_root_gap_rows(assessment)


def build_planning_rows(assessment: CanineAssessment) -> list[list[str]]:
    """Return the rows of the planning measurements and resorption grades, under `HEADER`."""
    canines = assessment.canines.values()
    rows = [
        [
            spec.table_label,
            *(format_measurement(spec, canine) if canine else _MISSING_VALUE for canine in canines),
        ]
        for spec in PLANNING_MEASUREMENTS
    ]
    for number, nearest in sorted(assessment.roots_to_grade.items()):
        grade = format_grade(nearest, number)
        grades = [grade if canine is nearest else _MISSING_VALUE for canine in canines]
        rows.append([f"Resorption of {number}", *grades])
    return rows


def format_grade(canine: Canine, root_number: int) -> str:
    """Return the recorded resorption grade of a root, or a phrase that says there is none yet."""
    return canine.resorption.get(root_number, "not graded")


def format_null_reasons(assessment: CanineAssessment) -> list[str]:
    """Return one line for each reason why a canine's planning measurements are missing."""
    labels: dict[tuple[int, str], list[str]] = {}
    for canine in assessment.detected_canines:
        for spec in PLANNING_MEASUREMENTS:
            if reason := canine.findings[spec.key].null_reason:
                labels.setdefault((canine.number, reason), []).append(spec.label)
    return [f"{number}, {', '.join(names)}: {reason}" for (number, reason), names in labels.items()]


def build_summary_row(assessment: CanineAssessment) -> dict[str, Any]:
    """Return the case's columns of results.csv."""
    row: dict[str, Any] = {}
    for number, canine in assessment.canines.items():
        row[f"found_{number}"] = canine is not None
        if canine is None:
            continue
        row[f"review_{number}"] = canine.needs_review
        measures = canine.measures
        for spec in MEASUREMENTS:
            if spec.is_column:
                row[f"{spec.key}_{number}"] = measures[spec.key]
        row[f"bone_cover_review_{number}"] = canine.needs_bone_cover_review
        for root_number, gap in canine.roots.items():
            row[f"root_{root_number}_mm_{number}"] = round(gap.distance_mm, 2) if gap else None
            row[f"resorption_{root_number}_{number}"] = canine.resorption.get(root_number)
    return row


def _build_root_gap_rows(assessment: CanineAssessment) -> list[list[str]]:
    """Return the distances to adjacent roots.

    Rows for the second premolar and the opposite side appear only if they have a value.
    """
    right, left = assessment.canines.values()
    same_side_rows, opposite_side_rows = [], []
    for tooth_type, name in _TOOTH_NAMES.items():
        gaps = [format_root_gap(right, 10 + tooth_type), format_root_gap(left, 20 + tooth_type)]
        if tooth_type != 5 or set(gaps) != {_MISSING_VALUE}:
            same_side_rows.append([f"To {name}'s root", *gaps])
        gaps = [format_root_gap(right, 20 + tooth_type), format_root_gap(left, 10 + tooth_type)]
        if set(gaps) != {_MISSING_VALUE}:
            opposite_side_rows.append([f"To opposite {name}'s root", *gaps])
    return same_side_rows + opposite_side_rows


def format_measurement(spec: MeasurementSpec, canine: Canine) -> str:
    """Format one measurement of `canine` as a table cell."""
    value = canine.unrounded_measures[spec.key]
    if value is None:
        return _MISSING_VALUE
    text = spec.table_format.format(value)
    if spec.key in BONE_COVER_KEYS:
        return f"{text if value else 'none seen'} (check)"
    return text


def _format_eruption(canine: Canine) -> str:
    return _ERUPTION_LABELS[canine.position.is_erupted].removeprefix("eruption ")


def _format_crown_position(canine: Canine) -> str:
    position = canine.position
    if position.side is None:
        return _MISSING_VALUE
    return f"{position.side} ({position.buccal_offset_mm:+z.1f} mm)"


def _format_axis_origin(canine: Canine) -> str:
    return "corrected" if canine.is_axis_manual else "automatic"


def format_root_gap(canine: Canine | None, number: int) -> str:
    """Format the distance from `canine` to the root `number` as a table cell."""
    gap = canine.roots.get(number) if canine else None
    if canine is None or gap is None:
        return _MISSING_VALUE
    distance = f"{gap.distance_mm:.1f} mm"
    return f"contact, {distance}" if number in canine.contacts else distance
