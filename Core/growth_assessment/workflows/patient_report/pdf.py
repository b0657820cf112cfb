"""Writing one patient's results as one PDF: a summary, plain-language and detail pages.

This module imports neither Slicer nor, until a report is written, the drawing libraries.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from growth_assessment import registry
from growth_assessment.core.errors import InputError
from growth_assessment.core.job_spec import InputKind
from growth_assessment.core.letterhead import Letterhead
from growth_assessment.core.report import (
    DeferredResult,
    NoResult,
    ReportEntry,
    ReportSection,
    try_read_result,
)
from growth_assessment.io.patient_digest import has_different_patients

_MAX_UNDATED_SUMMARY_COUNT = 2  # of one job; more would make the first page illegible
_UNDATED_WARNING = "This image has no age, so it is not put in order or compared with another."


def write_patient_pdf(
    entries: Sequence[ReportEntry],
    path: Path,
    banner: str = "",
    letterhead: Letterhead | None = None,
) -> None:
    """Write the report of `entries` to `path`, with the warning `banner` on every page."""
    from growth_assessment.reporting import page
    from growth_assessment.reporting.patient.document import build_patient_pages

    check_one_patient(entries)
    entries = registry.load_patient_report_rules().merge_duplicates(_propagate_sex(entries))
    entries.sort(key=lambda entry: -(entry.patient.age_years or 0))
    sections = _build_sections(entries)
    letterhead = letterhead or Letterhead()
    subject = entries[0].patient.format_description()
    if not letterhead.patient_name:  # the latest image's name then identifies the patient
        subject = f"{entries[0].name} · {subject}"
    sources = list(dict.fromkeys(entry.format_source() for entry in entries))
    page.write_pages(path, build_patient_pages(subject, sections, sources, letterhead), banner)


def check_one_patient(entries: Sequence[ReportEntry]) -> None:
    """Raise InputError if any two of `entries` are evidently of different patients."""
    for index, entry in enumerate(entries):
        for other in entries[:index]:
            if mismatch := _describe_patient_mismatch(other, entry):
                raise InputError(
                    f"'{other.name}' and '{entry.name}' {mismatch}, so no report was made: "
                    "it would mix two patients."
                )


def _describe_patient_mismatch(first: ReportEntry, second: ReportEntry) -> str | None:
    if len({first.patient.sex, second.patient.sex} - {None}) > 1:
        return "are marked as female and male"
    if has_different_patients([*first.patient_digests, *second.patient_digests]):
        return "belong to different patients in DICOM"
    kinds = {registry.get_job_spec(entry.job).input_kind for entry in (first, second)}
    if kinds == {InputKind.SERIES} and first.name != second.name:
        return "are two people's growth series"
    return None


def _propagate_sex(entries: Sequence[ReportEntry]) -> list[ReportEntry]:
    """Give every entry the sex that any of them states, such as a growth series."""
    sex = next(filter(None, (entry.patient.sex for entry in entries)), None)
    return [replace(entry, patient=replace(entry.patient, sex=sex)) for entry in entries]


def _build_sections(entries: Sequence[ReportEntry]) -> list[ReportSection]:
    """Return the sections of `entries`, which are sorted latest first.

    A job's changes follow its results.
    """
    rules = registry.load_patient_report_rules()
    sections = []
    for job in dict.fromkeys([*rules.job_order, *registry.JOB_NAMES]):
        job_entries = [entry for entry in entries if entry.job == job]
        for index, entry in enumerate(job_entries):
            age_years = entry.patient.age_years
            reasons = [*entry.review_reasons, *rules.find_conflicts(entry, entries)]
            if age_years is None:
                is_earlier = index >= _MAX_UNDATED_SUMMARY_COUNT
                if len(job_entries) > 1:
                    reasons.append(_UNDATED_WARNING)
            else:
                is_earlier = age_years < (job_entries[0].patient.age_years or 0)
            section = _build_job_section(replace(entry, review_reasons=reasons))
            reasons = [*reasons, *section.review_reasons]
            sections.append(replace(section, review_reasons=reasons, is_earlier=is_earlier))
        sections += rules.build_change_sections(job_entries[::-1])
    return sections


def _build_job_section(entry: ReportEntry) -> ReportSection:
    result = entry.result
    if isinstance(result, DeferredResult):
        result = try_read_result(result.compute_result)
    if isinstance(result, NoResult):
        title = registry.get_job_spec(entry.job).title
        return ReportSection(
            title,
            entry.format_source(),
            ["No result"],
            review_reasons=[result.reason],
            has_result=False,
        )
    return registry.load_pipeline(entry.job).build_report_section(replace(entry, result=result))
