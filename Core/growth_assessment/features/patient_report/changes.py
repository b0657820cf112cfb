"""The patient report's sections on the change between two tracings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from growth_assessment.core.errors import InputError
from growth_assessment.core.film import compute_pixel_digest
from growth_assessment.core.report import PlainSummary, ReportEntry, ReportSection
from growth_assessment.features.landmarks.regions import CRANIAL_BASE
from growth_assessment.features.landmarks.report.superimposition_page import (
    build_superimposition_page,
    format_change,
)
from growth_assessment.features.landmarks.result import TracedFilm
from growth_assessment.features.landmarks.superimposition import (
    Change,
    CranialBaseMismatchError,
    Superimposition,
    list_compared_pairs,
    superimpose_tracings,
)

_MAIN_MEASURES = ("ANB", "SNA", "SNB", "Co-Pog", "Overjet", "Overbite", "Wits", "FMA", "IMPA")
_HEADLINE_COUNT = 4
_LIMITATION = "The superimposition was not checked on any real series of films."


def build_change_sections(entries: Sequence[ReportEntry]) -> list[ReportSection]:
    """Return the change from the first dated tracing to the last, and then for each interval.

    `entries` are sorted oldest first.
    """
    tracings = [
        entry
        for entry in entries
        if isinstance(entry.result, TracedFilm) and entry.patient.age_years
    ]
    return [
        replace(_build_change_section(earlier, later), is_earlier=index > 0)
        for index, (earlier, later) in enumerate(list_compared_pairs(tracings))
        if earlier.patient.age_years != later.patient.age_years
    ]


def _build_change_section(earlier: ReportEntry, later: ReportEntry) -> ReportSection:
    ages = f"{earlier.patient.age_years:.1f} to {later.patient.age_years:.1f} years"
    pixels, fits = None, {}
    if earlier.pixels is not None and later.pixels is not None:
        pixels = earlier.pixels, later.pixels
        digest = compute_pixel_digest(earlier.pixels)
        fits = {region: fit for (key, region), fit in later.manual_fits.items() if key == digest}
    try:
        superimposition = superimpose_tracings(
            earlier.result, later.result, pixels, fits, is_confirmed=CRANIAL_BASE in fits
        )
    except CranialBaseMismatchError as error:
        headline = "The films appear to be of two people, so no change is given"
        if earlier.result.is_derived != later.result.is_derived:
            headline = "The film from the scan does not match the real film, so no change is given"
        return ReportSection(
            "Change", ages, [headline], review_reasons=[str(error)], has_result=False
        )
    except InputError as error:
        return ReportSection(
            "Change", ages, ["Not superimposed"], review_reasons=[str(error)], has_result=False
        )
    headline, details = _summarize_changes(superimposition.changes)
    subject = f"{earlier.format_source()} → {later.format_source()}"
    detail_page = build_superimposition_page(subject, superimposition)
    return ReportSection(
        "Change",
        ages,
        [headline],
        details,
        superimposition.warnings,
        detail_page,
        plain_summary=PlainSummary(
            "Changes between visits",
            f"The side X-rays from {ages} of age were laid over each other.",
            [_describe_jaw_change(superimposition)],
            "Small changes cannot be told from errors in measuring, and this method has not been "
            "tested on real patients over time.",
        ),
        limitations=[_LIMITATION],
    )


def _describe_jaw_change(superimposition: Superimposition) -> str:
    """Describe the change in ANB and in the mandible's length in plain language."""
    changes = superimposition.changes
    relation, length = changes.get("ANB"), changes.get("Co-Pog")
    if superimposition.match_warnings or relation is None or relation.needs_review:
        return "No answer until your clinician has checked the comparison."
    if relation.is_beyond_error:
        direction = "forward" if relation.difference < 0 else "back"
        text = f"Compared with the upper jaw, the lower jaw appears to have moved {direction}."
    else:
        text = "No clear change was measured in how the jaws line up."
    if length and length.is_beyond_error and length.difference > 0 and not length.needs_review:
        text += " The lower jaw appears to have grown longer."
    return text


def _summarize_changes(changes: Mapping[str, Change]) -> tuple[str, list[str]]:
    """Return a headline of the clearest changes, main measures first, and the detail lines."""
    changed_names = sorted(
        (name for name, change in changes.items() if change.is_beyond_error),
        key=lambda name: (
            name not in _MAIN_MEASURES,
            changes[name].uncertainty / abs(changes[name].difference),
        ),
    )
    main_count = len(set(changed_names) & set(_MAIN_MEASURES))
    headline_count = max(main_count, _HEADLINE_COUNT)
    texts = [_format_named_change(name, changes[name]) for name in changed_names[:headline_count]]
    details = []
    if other_names := changed_names[headline_count:]:
        details.append(f"Also changed: {', '.join(other_names)}.")
    unchanged_names = [
        name for name in _MAIN_MEASURES if name in changes and name not in changed_names
    ]
    if unchanged_names:
        details.append(f"Within tracing error: {', '.join(unchanged_names)}.")
    details.append(
        f"In all, {len(changed_names)} of {len(changes)} measures changed beyond their error."
    )
    return ", ".join(texts) or "No measure changed by more than its error", details


def _format_named_change(name: str, change: Change) -> str:
    text = f"{name} {format_change(change)} ±{change.uncertainty:.1f}"
    return f"{text} (check)" if change.needs_review else text
