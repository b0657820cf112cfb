"""Grouping the results of all jobs into patients and visits."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from growth_assessment.core.variables import Observation
from growth_assessment.io.tables import unify_spellings

STATUSES = AUTOMATIC, SAVED, FAILED, UNREADABLE = "automatic", "saved", "failed", "unreadable"
MAX_VISIT_SPAN_YEARS = 0.1


@dataclass(frozen=True)
class JobRecord:
    """One job's outcome on one image, or on one film of a series.

    Attributes:
        job: The job's name; None for a patient on whom no job gave a result.
        case: The name that identifies the image in the results of every job.
        person: The name that identifies the patient; empty if the result states none.
        directory: The directory of the result.
        status: One of `STATUSES`.
        observation: The values; none unless the result was read.
        message: Why it failed or is unreadable.
        image_keys: Digests, any of which identifies the image in another job's results.
    """

    job: str | None
    case: str
    person: str
    directory: Path
    status: str
    observation: Observation = field(default_factory=lambda: Observation({}))
    message: str = ""
    image_keys: frozenset[str] = frozenset()


@dataclass
class Visit:
    """The records of one row, at most one for each job."""

    records: list[JobRecord] = field(default_factory=list)

    @property
    def age_years(self) -> float | None:
        """The first age that a record states."""
        ages = (record.observation.age_years for record in self.records)
        return next((age_years for age_years in ages if age_years is not None), None)

    def has_image(self, record: JobRecord) -> bool:
        """Return whether the visit has another job's result for the file of `record`."""
        return any(existing.image_keys & record.image_keys for existing in self.records)

    def has_case(self, record: JobRecord) -> bool:
        """Return whether the visit has a record with the case name of `record`."""
        return any(existing.case == record.case for existing in self.records)

    def accepts_record(self, record: JobRecord) -> bool:
        """Return whether the visit lacks the job of `record`, and their ages do not differ."""
        if any(existing.job == record.job for existing in self.records):
            return False
        first, second = self.age_years, record.observation.age_years
        return (
            first is None or second is None or round(abs(first - second), 6) <= MAX_VISIT_SPAN_YEARS
        )


def group_by_person(records: Sequence[JobRecord]) -> dict[str, list[JobRecord]]:
    """Return each person's records. Without a stated person, each case name is one person."""
    people = unify_spellings(record.person for record in records)
    records = [
        replace(record, person=person) for record, person in zip(records, people, strict=True)
    ]
    people_by_case = defaultdict(set)
    for record in records:
        if record.person:
            people_by_case[record.case].add(record.person)
    records_by_person = defaultdict(list)
    for record in records:
        case_people = people_by_case[record.case]
        person = record.person or (
            next(iter(case_people)) if len(case_people) == 1 else record.case
        )
        records_by_person[person].append(record)
    return dict(records_by_person)


def group_into_visits(records: Iterable[JobRecord]) -> list[Visit]:
    """Return one person's visits, by age and then those without one.

    A record joins the visit that has its file, or else its case name, or else the only visit that
    it could belong to.
    """
    visits: list[Visit] = []
    for record in sorted(records, key=lambda record: record.observation.age_years is None):
        candidates = [visit for visit in visits if visit.accepts_record(record)]
        matches = (
            [visit for visit in candidates if visit.has_image(record)]
            or [visit for visit in candidates if visit.has_case(record)]
            or candidates
        )
        if len(matches) == 1:
            matches[0].records.append(record)
        else:
            visits.append(Visit([record]))
    return sorted(visits, key=lambda visit: (visit.age_years is None, visit.age_years or 0))
