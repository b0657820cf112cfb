"""The rules of the patient report that span several jobs."""

from collections.abc import Sequence
from dataclasses import replace

from growth_assessment.core.report import ReportEntry, ReportSection
from growth_assessment.features.cvm.result import Maturity
from growth_assessment.features.cvm.stages import STAGES_BEFORE_PEAK
from growth_assessment.features.growth.result import Growth
from growth_assessment.features.landmarks.result import TracedFilm
from growth_assessment.features.landmarks.superimposition import convert_to_life_size
from growth_assessment.features.patient_report.changes import build_change_sections
from growth_assessment.features.patient_report.duplicates import deduplicate_films

_MAX_STAGE_AGE_YEARS = 1  # about the duration of one stage


class CrossJobRules:
    """The implementation of `core.report.PatientReportRules`."""

    job_order: tuple[str, ...] = ("landmarks", "cvm", "growth", "canine", "suture")

    def merge_duplicates(self, entries: Sequence[ReportEntry]) -> list[ReportEntry]:
        """Return one entry for each job and film, with its lengths at life size if possible."""
        return [
            replace(entry, result=convert_to_life_size(entry.result))
            if isinstance(entry.result, TracedFilm)
            else entry
            for entry in deduplicate_films(entries)
        ]

    def find_conflicts(self, entry: ReportEntry, entries: Sequence[ReportEntry]) -> list[str]:
        """Return warnings if a CVM stage is outdated, or contradicts the measured growth peak."""
        age_years = entry.patient.age_years
        if not isinstance(entry.result, Maturity) or not age_years:
            return []
        return [
            *_describe_outdated_stage(age_years, entries),
            *_describe_peak_conflict(entry.result, age_years, entries),
        ]

    def build_change_sections(self, entries: Sequence[ReportEntry]) -> list[ReportSection]:
        """Return the sections on the change between the tracings among `entries`."""
        return build_change_sections(entries)


def _describe_outdated_stage(age_years: float, entries: Sequence[ReportEntry]) -> list[str]:
    """Return a warning if the latest stage, at `age_years`, long predates the latest image."""
    later_entries = [entry for entry in entries if (entry.patient.age_years or 0) > age_years]
    if any(isinstance(entry.result, Maturity) for entry in later_entries):
        return []
    latest_age_years = max((entry.patient.age_years or 0 for entry in later_entries), default=0)
    if latest_age_years - age_years <= _MAX_STAGE_AGE_YEARS:
        return []
    return [
        f"This stage is from {latest_age_years - age_years:.1f} years before the latest image, "
        "so it may no longer apply."
    ]


def _describe_peak_conflict(
    maturity: Maturity, age_years: float, entries: Sequence[ReportEntry]
) -> list[str]:
    growths = [other.result for other in entries if isinstance(other.result, Growth)]
    peaks = [
        growth.peak.interval for growth in growths if growth.peak and not growth.series.ages_assumed
    ]
    if not peaks:
        return []
    peak = peaks[0]
    if maturity.stage in STAGES_BEFORE_PEAK:
        side = "before"
        has_conflict = age_years > peak.end.age_years
    else:
        side = "after"
        has_conflict = age_years < peak.start.age_years
    if not has_conflict:
        return []
    return [
        f"The stage puts this film {side} the peak, but the "
        f"fastest measured growth is from age {peak.format_age_range()}."
    ]


RULES = CrossJobRules()
