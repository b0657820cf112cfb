"""Reading the output directories of `assess` and of the jobs, with the users' corrections."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from growth_assessment import registry
from growth_assessment.core.errors import InputError
from growth_assessment.core.job_spec import InputKind
from growth_assessment.core.variables import Observation
from growth_assessment.datasets.case_inputs import parse_patient
from growth_assessment.io.files import read_json
from growth_assessment.io.output_manifest import OutputManifest
from growth_assessment.io.tables import Row, normalize_unicode, read_table
from growth_assessment.workflows.batch.case_directory import CaseDirectory
from growth_assessment.workflows.batch.output_directory import RESULTS_TABLE
from growth_assessment.workflows.cohort_export.corrections import read_corrected_results
from growth_assessment.workflows.cohort_export.revisions import merge_revisions
from growth_assessment.workflows.cohort_export.visits import (
    AUTOMATIC,
    FAILED,
    SAVED,
    UNREADABLE,
    JobRecord,
)

_RESULT_FILE_NAME = "result.json"
_COLUMNS = ("case", "status", "folder")
_DAMAGE_ERRORS = (OSError, ValueError, KeyError, TypeError, AttributeError)


def read_records(result_directories: Sequence[Path], cache_directory: Path) -> list[JobRecord]:
    """Return the records of every case in `result_directories`.

    Raises:
        InputError: A directory has no `results.csv`, or that table is unreadable or empty.
    """
    records = []
    for directory in {path.resolve(): path for path in result_directories}.values():
        table = OutputManifest(directory).get_latest_path(RESULTS_TABLE)
        if not table.is_file():
            raise InputError(
                f"'{directory}' has no {RESULTS_TABLE}. Give the output directory of assess or of "
                "a job."
            )
        # A row without a status is a user's addition, such as a total.
        rows = [row for row in read_table(table, _COLUMNS) if row.get_text("status")]
        patients = []
        for row, case in zip(rows, _create_case_records(rows, directory), strict=True):
            case_records = _read_case(case, row.get_text("status"), cache_directory)
            if case.job:
                records += case_records
            else:
                patients.append((_get_name(row, "case"), case_records))
        records += merge_revisions(patients)
    if not records:
        raise InputError(f"{RESULTS_TABLE} lists no case.")
    return records


def _create_case_records(rows: Sequence[Row], directory: Path) -> Iterator[JobRecord]:
    """Yield what each row of `results.csv` states, as the record of a failed case."""
    job = _find_directory_job(directory)
    is_case_a_person = job is None or registry.get_job_spec(job).input_kind is InputKind.SERIES
    name_counts = Counter(_get_name(row, "case") for row in rows)
    for row in rows:
        path = directory / _get_text(row, "folder")
        image_keys = CaseDirectory(path).record.get("input", []) if job else []
        case = name = _get_name(row, "case")
        if name_counts[name] > 1:  # such as each patient's ceph.jpg
            case = f"{name} {image_keys[0]}" if image_keys else path.name
        person = _get_name(row, "person")
        if person in ("", name):
            person = case if is_case_a_person else ""
        patient = parse_patient(row)
        observation = Observation({}, patient.age_years, patient.sex)
        message = row.get_text("message")
        yield JobRecord(
            job, case, person, path, FAILED, observation, message, frozenset(image_keys)
        )


def _get_text(row: Row, column: str) -> str:
    """Return the text in `column`, without the apostrophe that keeps it from being a formula."""
    return re.sub(r"^'(?=\s*[=+@-])", "", row.get_text(column))


def _get_name(row: Row, column: str) -> str:
    return normalize_unicode(_get_text(row, column))


def _find_directory_job(directory: Path) -> str | None:
    """Return the one job that wrote `directory`; None for `assess`, or if every case failed."""
    for path in directory.glob(f"*/{_RESULT_FILE_NAME}"):
        with suppress(*_DAMAGE_ERRORS):
            job = read_json(path)["job"]
            return job if job in registry.JOB_NAMES else None
    return None


def _read_case(case: JobRecord, row_status: str, cache_directory: Path) -> list[JobRecord]:
    is_failed = row_status.lower() in ("failed", "cancelled")
    try:
        if not (case.directory / _RESULT_FILE_NAME).is_file():
            if is_failed:
                return [case]
            raise InputError(f"Its directory or its {_RESULT_FILE_NAME} is missing.")
        result = read_json(case.directory / _RESULT_FILE_NAME)
        corrected_results = read_corrected_results(
            case.directory, case.job, cache_directory, result.get("corrected_keys", ())
        )
        if case.job is None:
            return list(_read_patient(case, result, corrected_results))
        if corrected_results:
            return _read_result(replace(case, status=SAVED, message=""), corrected_results[0][1])
        return _read_result(replace(case, status=FAILED if is_failed else AUTOMATIC), result)
    except InputError as error:
        return [replace(case, status=UNREADABLE, message=str(error))]
    except _DAMAGE_ERRORS:
        return [replace(case, status=UNREADABLE, message=f"Its {_RESULT_FILE_NAME} is damaged.")]


def _read_patient(
    case: JobRecord,
    assessment: Mapping[str, Any],
    corrected_results: Iterable[tuple[str, Mapping[str, Any]]],
) -> Iterator[JobRecord]:
    """Yield the records of a patient of `assess`, whose `result.json` is `assessment`."""
    images = {image["name"]: image for image in assessment["images"]}
    saved_jobs, carried_results = set(), set()
    for job, result in corrected_results:
        if result.get("is_carried"):
            carried_results.add((job, result["key"]))
        else:
            saved_jobs.add(job)
        observation = Observation.from_result({}, result)
        record = replace(case, job=job, status=SAVED, observation=observation, message="")
        record = replace(record, image_keys=_get_image_keys(result))
        yield from _read_result(replace(record, case=f"{case.case}/{result['case']}"), result)
    for entry in assessment["results"]:
        is_failed = entry["status"] == "failed"
        image = images.get(entry["name"], {})
        if (entry["job"], image.get("key")) in carried_results:
            continue
        record = replace(
            case,
            job=entry["job"],
            case=f"{case.case}/{entry['name']}",
            status=FAILED if is_failed else AUTOMATIC,
            observation=Observation.from_result({}, image),
            message=entry["message"],
            image_keys=_get_image_keys(image),
        )
        if entry["directory"] and not saved_jobs:
            result = read_json(case.directory / entry["directory"] / _RESULT_FILE_NAME)
            yield from _read_result(record, result)
        elif is_failed and entry["job"] not in saved_jobs:
            yield record


def _get_image_keys(image: Mapping[str, Any]) -> frozenset[str]:
    return frozenset(filter(None, [image.get("key")]))


def _read_result(record: JobRecord, result: Mapping[str, Any]) -> list[JobRecord]:
    """Return `record` once for each observation of `result`, whose age and sex take precedence."""
    assert record.job
    if error := result.get("error"):
        return [replace(record, status=FAILED, message=error)]
    return [
        replace(
            record,
            case=observation.case or record.case,
            observation=replace(
                observation,
                age_years=observation.age_years or record.observation.age_years,
                sex=observation.sex or record.observation.sex,
            ),
        )
        for observation in registry.load_annotation_reader(record.job).read_observations(result)
    ]
