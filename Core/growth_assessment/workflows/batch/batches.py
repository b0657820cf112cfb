"""Creation of any job's batch, for the command line and the panels."""

from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from growth_assessment.core.errors import InputError
from growth_assessment.core.job_options import OUTPUTS, JobOptions, format_flag
from growth_assessment.core.job_spec import InputKind
from growth_assessment.datasets.batch_adapter import BatchAdapter, BatchArguments, TableCase
from growth_assessment.datasets.case_inputs import FilmInput, ScanInput, parse_patient
from growth_assessment.datasets.cohort import Case
from growth_assessment.io.model_directory import read_model
from growth_assessment.registry import JOB_NAMES, get_job_spec, load_batch_adapter
from growth_assessment.worker.process import Worker
from growth_assessment.workflows.batch.job_case import JobConfiguration
from growth_assessment.workflows.batch.planning import CaseTask
from growth_assessment.workflows.batch.runner import Batch
from growth_assessment.workflows.batch.source import InputSource
from growth_assessment.workflows.discovery.film_inputs import find_films_and_scans, is_scan_path
from growth_assessment.workflows.discovery.films import SkippedFiles, build_input_columns
from growth_assessment.workflows.discovery.scans import find_scans


@dataclass(frozen=True)
class BatchSettings:
    """The settings of a batch.

    Attributes:
        mm_per_pixel: The pixel size of films whose row gives none.
        enlargement: The enlargement of films whose row gives none.
        options: Values for the job's `JobSpec.options_type`, by field name.
        series: The DICOM series of scans whose row gives none.
        include_scans: Whether a film job also takes the scans in a directory of films.
    """

    output_directory: Path
    models: Sequence[Path] = ()
    mm_per_pixel: float | None = None
    enlargement: float | None = None
    outputs: Sequence[str] = OUTPUTS
    worker_count: int = 1
    options: Mapping[str, Any] = field(default_factory=dict)
    series: str | None = None
    include_scans: bool = False


def create_batch(
    job: str, inputs: Sequence[Path], settings: BatchSettings, worker: Worker | None = None
) -> Batch:
    """Find the cases in `inputs`, and create the batch that runs `job` on them.

    `worker` is an already started worker, which the batch uses as its first, and closes.
    """
    adapter = load_batch_adapter(job)
    models, options = resolve_models(job, settings.models, settings.options)
    arguments = BatchArguments(inputs, models, options, settings.mm_per_pixel, settings.enlargement)
    skipped_files = SkippedFiles()
    input_kind = get_job_spec(job).input_kind
    if (table_cases := adapter.read_table_cases(arguments)) is not None:
        tasks = _create_table_tasks(table_cases)
    elif input_kind is InputKind.FILM:
        cases, scan_paths = find_films_and_scans(inputs, skipped_files, settings.include_scans)
        tasks = _create_film_tasks(cases, scan_paths, settings)
    elif input_kind is InputKind.SCAN:
        tasks = _create_scan_tasks(find_scans(inputs, skipped_files), settings, adapter)
    else:
        raise NotImplementedError(f"The batch adapter of '{job}' must implement read_table_cases.")
    adapter.validate_batch(arguments, len(tasks))
    configuration = JobConfiguration(job, models, options, settings.outputs)
    return Batch(
        configuration,
        tasks,
        settings.output_directory,
        settings.worker_count,
        skipped_files,
        worker,
    )


def resolve_models(
    job: str, directories: Sequence[Path], option_values: Mapping[str, Any]
) -> tuple[list[Path], JobOptions]:
    """Return the validated model directories and options of `job`. A None value is the default."""
    options_type = get_job_spec(job).options_type
    provided = {name: value for name, value in option_values.items() if value is not None}
    if unknown := provided.keys() - options_type.get_option_specs().keys():
        raise InputError(f"{format_flag(min(unknown))} is not an option of {job}.")
    for name, value in provided.items():
        choices = options_type.get_option_specs()[name].choices
        if choices and value not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
    models, options = load_batch_adapter(job).resolve_options(directories, options_type(**provided))
    return validate_models(job, models), options


def validate_models(
    job: str, directories: Sequence[Path], tasks: Sequence[str] | None = None
) -> list[Path]:
    """Return `directories` as absolute paths, or raise InputError if `job` would ignore one.

    Args:
        job: The job's name, or with `tasks` any name to show in the error.
        directories: The model directories.
        tasks: The accepted model tasks; by default, those of the job's spec.
    """
    if tasks is None:
        tasks = get_job_spec(job).model_tasks
    for directory in directories:
        task = _read_model_task(directory)
        if task not in tasks:
            raise InputError(f"The model '{directory.name}' is for {task}, not for {job}.")
    return [directory.absolute() for directory in directories]


def _read_model_task(directory: Path) -> str:
    try:
        return str(read_model(directory).card["task"])
    except InputError:
        for job in JOB_NAMES:
            if message := load_batch_adapter(job).describe_external_model(directory):
                raise InputError(message) from None
        raise


def _create_film_tasks(
    cases: Sequence[Case], scan_paths: Container[Path], settings: BatchSettings
) -> list[CaseTask]:
    def parse_input(case: Case, series: str | None) -> FilmInput:
        if case.image in scan_paths or (case.row.cells and is_scan_path(case.image)):
            scan = ScanInput(case.image.absolute(), series)
            return FilmInput(scan, patient=parse_patient(case.row))
        film = FilmInput.from_case(case, settings.mm_per_pixel, settings.enlargement)
        return replace(film, patient=parse_patient(case.row))

    tasks = []
    for case, input_columns in zip(cases, build_input_columns(cases), strict=True):
        source = InputSource(case.file, case.series or settings.series)
        parse_case = partial(parse_input, case, source.series)
        row_values = input_columns | _build_patient_columns(case)
        tasks.append(CaseTask(case.name, source, parse_case, [source], row_values))
    return tasks


def _create_scan_tasks(
    cases: Sequence[Case], settings: BatchSettings, adapter: BatchAdapter[Any]
) -> list[CaseTask]:
    def parse_input(case: Case, series: str | None) -> object:
        return adapter.parse_scan_input(ScanInput(case.image.absolute(), series), case.row)

    tasks = []
    for case in cases:
        source = InputSource(case.file, case.series or settings.series)
        parse_case = partial(parse_input, case, source.series)
        row_values = _build_patient_columns(case)
        tasks.append(CaseTask(case.name, source, parse_case, [source], row_values))
    return tasks


def _build_patient_columns(case: Case) -> dict[str, object]:
    """Return the `person`, `age` and `sex` that the row of `case` gives, for `results.csv`."""
    columns: dict[str, object] = {"person": case.row.get_text("person")}
    with suppress(InputError):  # a job that uses the age and sex reports the error
        patient = parse_patient(case.row)
        columns |= {"age": patient.age_years, "sex": patient.sex}
    return {column: value for column, value in columns.items() if value}


def _create_table_tasks(cases: Sequence[TableCase]) -> list[CaseTask]:
    get_table_source = cache(InputSource)  # so that each table is hashed once
    return [
        CaseTask(
            case.name,
            get_table_source(case.table),
            case.parse_input,
            [InputSource(image) for image in case.images],
        )
        for case in cases
    ]
