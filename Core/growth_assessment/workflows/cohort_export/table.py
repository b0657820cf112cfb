"""Building and writing the cohort table, its codebook and its key."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from itertools import count
from pathlib import Path

from growth_assessment import registry
from growth_assessment.core.errors import InputError
from growth_assessment.core.variables import BOOLEAN_CLASSES, Variable
from growth_assessment.io.files import read_json, write_json
from growth_assessment.io.output_manifest import OutputManifest
from growth_assessment.io.scratch import ScratchDirectory
from growth_assessment.io.tables import write_table
from growth_assessment.io.workbooks import write_workbook
from growth_assessment.workflows.cohort_export.column_names import create_column_names
from growth_assessment.workflows.cohort_export.records import read_records
from growth_assessment.workflows.cohort_export.visits import (
    STATUSES,
    UNREADABLE,
    JobRecord,
    Visit,
    group_by_person,
    group_into_visits,
)

type Row = dict[str, object]
type Column = tuple[str, Variable]  # the job, and its variable

_PATIENT = Variable("patient", "the patient's number; cohort-key.csv gives the result directories")
_VISIT = Variable("visit", "the visit's number, by age; visits without an age come last")
_AGE = Variable("age_years", "the age that was given", "years")
_SEX = Variable("sex", "the sex that was given", classes=("female", "male"))
_STATUS = Variable(
    "status",
    "automatic: as the job wrote it; saved: read from a scene that a user saved; failed: the job "
    "gave no valid result; unreadable: see cohort-key.csv; empty: not run",
    classes=STATUSES,
)
_STATE_DIRECTORY_NAME = ".cohort"  # the patients' numbers, and the cache of corrected results


@dataclass(frozen=True)
class CohortTable:
    """A cohort table that has been written.

    Attributes:
        rows: One row for each visit, by column name. A missing value is None.
        codebook: One row for each column: `name`, `label`, `unit`, `type`, `values` and `job`.
        paths: The table as CSV and as a workbook, the codebook, and the key.
        warnings: One message for each unreadable result.
    """

    rows: list[Row]
    codebook: list[Row]
    paths: list[Path]
    warnings: list[str]


def export_cohort_table(result_directories: Sequence[Path], output_directory: Path) -> CohortTable:
    """Write the table of the results in `result_directories` to `output_directory`.

    Raises:
        InputError: One of `result_directories` holds no results.
    """
    records = read_records(result_directories, output_directory / _STATE_DIRECTORY_NAME)
    records_by_person = group_by_person(records)
    numbers = _assign_patient_numbers(list(records_by_person), output_directory)
    column_names = _name_columns(records)
    rows, key_rows = [], []
    warnings = [
        f"{record.directory}: {record.message}" for record in records if record.status == UNREADABLE
    ]
    for person in sorted(records_by_person, key=numbers.__getitem__):
        person_records = records_by_person[person]
        sexes = {record.observation.sex for record in person_records} - {None}
        if len(sexes) > 1:
            raise InputError(
                f"The results of '{person}' are marked both female and male, so they may be two "
                "people's. Correct the sex, or give the cases different names."
            )
        for visit_number, visit in enumerate(group_into_visits(person_records), 1):
            identifiers: Row = {_PATIENT.name: numbers[person], _VISIT.name: visit_number}
            demographics = {_AGE.name: visit.age_years, _SEX.name: next(iter(sexes), None)}
            rows.append(identifiers | demographics | _build_values(visit, column_names))
            key_rows += [identifiers | _build_key_row(record) for record in visit.records]
    codebook = [
        *(
            _build_codebook_row(variable.name, "", variable)
            for variable in (_PATIENT, _VISIT, _AGE, _SEX)
        ),
        *(_build_codebook_row(name, *column) for column, name in column_names.items()),
    ]
    paths = _write_files(
        rows, codebook, list({str(row): row for row in key_rows}.values()), output_directory
    )
    return CohortTable(rows, codebook, paths, list(dict.fromkeys(warnings)))


def _assign_patient_numbers(people: Sequence[str], output_directory: Path) -> dict[str, int]:
    """Return each person's number, which stays the same in later tables in `output_directory`."""
    path = output_directory / _STATE_DIRECTORY_NAME / "numbers.json"
    numbers: dict[str, int] = read_json(path) if path.exists() else {}
    new_people = sorted(set(people) - numbers.keys())
    numbers |= zip(new_people, count(max(numbers.values(), default=0) + 1), strict=False)
    write_json(path, numbers)
    return numbers


def _name_columns(records: Sequence[JobRecord]) -> dict[Column, str]:
    columns = dict.fromkeys(
        (job, variable)
        for job in registry.JOB_NAMES
        for record in records
        if record.job == job
        for variable in (_STATUS, *record.observation.values)
    )
    names = create_column_names(f"{job} {variable.name}" for job, variable in columns)
    return dict(zip(columns, names, strict=True))


def _build_values(visit: Visit, column_names: Mapping[Column, str]) -> Row:
    row: Row = dict.fromkeys(column_names.values())
    for record in visit.records:
        if record.job:
            for variable, value in {_STATUS: record.status, **record.observation.values}.items():
                row[column_names[record.job, variable]] = _convert_value(value)
    return row


def _convert_value(value: object) -> object:
    """Return a flag as 0 or 1, and a float with six significant digits."""
    if isinstance(value, float):
        return float(f"{value:z.6g}")
    return int(value) if isinstance(value, bool) else value


def _build_key_row(record: JobRecord) -> Row:
    return {
        "job": record.job,
        "status": record.status,
        "directory": record.directory.as_posix(),
        "message": record.message,
    }


def _build_codebook_row(name: str, job: str, variable: Variable) -> Row:
    values = "; ".join(map(str, variable.classes))
    return {
        "name": name,
        "label": variable.label,
        "unit": variable.unit.replace("°", "deg"),
        "type": variable.value_type,
        "values": "0 = no; 1 = yes" if variable.classes == BOOLEAN_CLASSES else values,
        "job": job,
    }


def _write_files(
    rows: Sequence[Row], codebook: Sequence[Row], key_rows: Sequence[Row], output_directory: Path
) -> list[Path]:
    # `write_table` rounds a float to four decimals, which is too few for a texture feature.
    exact_rows = [
        {
            name: Decimal(repr(value)) if isinstance(value, float) else value
            for name, value in row.items()
        }
        for row in rows
    ]
    with closing(ScratchDirectory()) as scratch:
        names = ("cohort.csv", "cohort.xlsx", "cohort-codebook.csv", "cohort-key.csv")
        table, workbook, codebook_table, key_table = paths = [scratch.path / name for name in names]
        write_table(table, exact_rows)
        write_workbook(workbook, {"cohort": rows, "codebook": codebook})
        write_table(codebook_table, codebook)
        write_table(key_table, key_rows)
        manifest = OutputManifest(output_directory)
        return [manifest.publish_numbered_file(path) for path in paths]
