"""Merging the entries of a film that is in several scenes, as after `landmarks` and `cvm`."""

from collections.abc import Sequence
from dataclasses import replace

from growth_assessment.core.errors import InputError
from growth_assessment.core.patient import Patient
from growth_assessment.core.report import ReportEntry
from growth_assessment.features.cvm.result import Maturity
from growth_assessment.features.landmarks.result import TracedFilm

_AGE_TOLERANCE_YEARS = 0.05
_CONFLICT_WARNING = "Two scenes correct this film differently. The one with more work is shown."


def deduplicate_films(entries: Sequence[ReportEntry]) -> list[ReportEntry]:
    """Return one entry for each job and film: the one with the most user edits."""
    unique_entries: list[ReportEntry] = []
    for entry in sorted(entries, key=lambda entry: -len(_list_user_edits(entry.result))):
        entry = _merge_film_details(entry, list(filter(entry.has_same_film, entries)))
        for index, retained in enumerate(unique_entries):
            if retained.job == entry.job and retained.has_same_film(entry):
                if _list_user_edits(entry.result) - _list_user_edits(retained.result):
                    reasons = list(dict.fromkeys([*retained.review_reasons, _CONFLICT_WARNING]))
                    unique_entries[index] = replace(retained, review_reasons=reasons)
                break
        else:
            unique_entries.append(entry)
    return unique_entries


def _merge_film_details(entry: ReportEntry, duplicates: Sequence[ReportEntry]) -> ReportEntry:
    """Return `entry` with the age, sex, scale and fits that any of its `duplicates` records."""
    patients = [other.patient for other in (entry, *duplicates)]
    ages = [patient.age_years for patient in patients if patient.age_years]
    if ages and max(ages) - min(ages) > _AGE_TOLERANCE_YEARS:
        raise InputError(
            f"The film '{entry.name}' is given twice, at ages {min(ages):.1f} and {max(ages):.1f}."
        )
    sexes = [patient.sex for patient in patients if patient.sex]
    patient = Patient(ages[0] if ages else None, sexes[0] if sexes else None)
    result = entry.result
    review_reasons = list(entry.review_reasons)
    if isinstance(result, TracedFilm):
        films = [
            other.result for other in (entry, *duplicates) if isinstance(other.result, TracedFilm)
        ]
        best = max(
            films, key=lambda film: (bool(film.mm_per_pixel), bool(film.calibration.enlargement))
        )
        result = replace(result, patient=patient, calibration=best.calibration)
        if any(film.mm_per_pixel not in (None, best.mm_per_pixel) for film in films):
            review_reasons.append(
                f"Two scenes scale this film differently. Used: {best.format_scale()}."
            )
    fits = {key: fit for other in (*duplicates, entry) for key, fit in other.manual_fits.items()}
    return replace(
        entry, patient=patient, result=result, review_reasons=review_reasons, manual_fits=fits
    )


def _list_user_edits(result: object) -> set[tuple[str, object]]:
    """Return the edited points, the confirmed occlusal plane and the clinician's stage."""
    edits: set[tuple[str, object]] = set()
    if isinstance(result, TracedFilm):
        landmarks = result.tracing.landmarks
        if result.occlusal_line:
            edits.add(("plane", result.occlusal_line))
    elif isinstance(result, Maturity):
        landmarks = result.neck.vertebrae.landmarks
        if result.neck.clinician_stage:
            edits.add(("stage", result.neck.clinician_stage))
    else:
        return edits
    return edits | {
        (name, landmark.pixel) for name, landmark in landmarks.items() if landmark.is_user_edited
    }
