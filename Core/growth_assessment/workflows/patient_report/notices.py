"""The notices that `assess` stores on a scene's images: age warnings, and jobs without a result."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from growth_assessment import registry
from growth_assessment.core.job_spec import InputKind
from growth_assessment.core.patient import Patient
from growth_assessment.core.report import NoResult, ReportEntry
from growth_assessment.mrml.nodes import Node, get_json_attribute, set_json_attribute

_AGE_WARNINGS_ATTRIBUTE = "AgeWarnings"
_JOB_NOTICES_ATTRIBUTE = "JobNotices"


@dataclass(frozen=True)
class JobNotice:
    """The reason that `job` has no result.

    Attributes:
        name: The name of an input that has no node. None for the node that stores the notice.
        age_years: The age at the input that `name` identifies.
    """

    job: str
    reason: str
    name: str | None = None
    age_years: float | None = None


def set_age_warnings(node: Node, age_years: float | None, warnings: Sequence[str]) -> None:
    """Store the `warnings` about `age_years`, the age at the image `node`."""
    stored = {"age_years": age_years, "warnings": list(warnings)}
    set_json_attribute(node, _AGE_WARNINGS_ATTRIBUTE, stored if warnings else None)


def get_age_warnings(node: Node, age_years: float | None) -> list[str]:
    """Return the stored warnings, unless a user has since changed the age to `age_years`."""
    stored = get_json_attribute(node, _AGE_WARNINGS_ATTRIBUTE)
    return list(stored["warnings"]) if stored and stored["age_years"] == age_years else []


def set_job_notices(node: Node, notices: Sequence[JobNotice]) -> None:
    """Replace the notices on the image `node`."""
    set_json_attribute(node, _JOB_NOTICES_ATTRIBUTE, list(map(asdict, notices)) or None)


def read_notice_entries(node: Node) -> list[ReportEntry]:
    """Return a report entry for each notice on `node`."""
    entries = []
    for stored in get_json_attribute(node, _JOB_NOTICES_ATTRIBUTE) or ():
        notice = JobNotice(**stored)
        name, patient = notice.name, Patient(notice.age_years)
        if name is None:
            name = node.GetName()
            patient = Patient.from_json(get_json_attribute(node, "Patient") or {})
        entries.append(ReportEntry(notice.job, name, patient, NoResult(notice.reason)))
    return entries


def append_notices(
    entries: Sequence[ReportEntry], notices: Sequence[ReportEntry]
) -> list[ReportEntry]:
    """Return `entries`, followed by each of `notices` whose job and input have no entry."""
    merged_entries = list(entries)
    for notice in notices:
        is_series = registry.get_job_spec(notice.job).input_kind is InputKind.SERIES
        job_names = [entry.name for entry in merged_entries if entry.job == notice.job]
        if not (notice.name in job_names or (is_series and job_names)):
            merged_entries.append(notice)
    return merged_entries
