"""Merging the directories that `assess` wrote for one patient, such as `P01` and `P01-2`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from growth_assessment.workflows.batch.case_directory import CaseDirectory
from growth_assessment.workflows.cohort_export.visits import AUTOMATIC, SAVED, UNREADABLE, JobRecord


def merge_revisions(cases: Iterable[tuple[str, Sequence[JobRecord]]]) -> list[JobRecord]:
    """Return each patient's latest records. Cases with one name and a common image are merged.

    Args:
        cases: The name and the records of each patient's directory, in the order of their runs.
    """
    patients: list[list[JobRecord]] = []
    indices_by_image: dict[tuple[str, str], int] = {}
    for name, records in cases:
        directories = {record.directory for record in records}
        images = [
            (name, key)
            for directory in directories
            for key in CaseDirectory(directory).record.get("row_digests", ())
        ]
        earlier_records = []
        for index in {indices_by_image[image] for image in images if image in indices_by_image}:
            earlier_records += patients[index]
            patients[index] = []
        indices_by_image |= dict.fromkeys(images, len(patients))
        patients.append(_apply_earlier_corrections(records, earlier_records))
    return [record for records in patients for record in records]


def _apply_earlier_corrections(
    records: Sequence[JobRecord], earlier_records: Sequence[JobRecord]
) -> list[JobRecord]:
    """Return `records`, with each automatic one replaced by a saved one of its job and image."""
    corrections = {
        (record.job, record.image_keys): record
        for record in earlier_records
        if record.status == SAVED and record.image_keys
    }
    merged_records = [
        corrections.get((record.job, record.image_keys), record)
        if record.status == AUTOMATIC
        else record
        for record in records
    ]
    merged_records += [record for record in earlier_records if record.status == UNREADABLE]
    person = min((record.person for record in (*records, *earlier_records)), default="")
    return [replace(record, person=person) for record in merged_records]
