"""Creation of the batch that assesses patients, for the command line, the API and the panels."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from secrets import token_hex
from typing import Any, cast

from growth_assessment.core.errors import InputError
from growth_assessment.core.patient import Patient
from growth_assessment.datasets.batch_adapter import BatchAdapter, BatchArguments
from growth_assessment.io.error_log import report_unexpected_error
from growth_assessment.io.tables import sanitize_file_name
from growth_assessment.registry import list_job_specs, load_batch_adapter
from growth_assessment.worker.process import Worker
from growth_assessment.workflows.assessment.inputs import (
    PatientImage,
    PatientInput,
    read_patient_input,
)
from growth_assessment.workflows.assessment.patient_case import RunningPatientCase
from growth_assessment.workflows.assessment.revisions import PatientRevisions
from growth_assessment.workflows.assessment.settings import ASSESSMENT_NAME, AssessmentSettings
from growth_assessment.workflows.batch.batches import resolve_models
from growth_assessment.workflows.batch.case_directory import CaseDirectory
from growth_assessment.workflows.batch.case_request import REPORT_RESULT
from growth_assessment.workflows.batch.job_case import JobConfiguration
from growth_assessment.workflows.batch.output_directory import (
    OutputDirectory,
)
from growth_assessment.workflows.batch.planning import (
    CasePlan,
    CaseTask,
    compute_digest,
    is_revision,
)
from growth_assessment.workflows.batch.runner import Batch
from growth_assessment.workflows.batch.source import InputSource
from growth_assessment.workflows.discovery.films import SkippedFiles


def create_assessment_batch(
    directories: Sequence[Path], settings: AssessmentSettings, worker: Worker | None = None
) -> Batch:
    """Create the batch whose cases are the patients in `directories`.

    `worker` is an already started worker, which the batch uses as its first, and closes.
    """
    directories = list(dict.fromkeys(map(_normalize_path, directories)))
    settings = replace(settings, output_directory=_normalize_path(settings.output_directory))
    if len(directories) > 1:  # the shell's `clinic/*` includes an earlier run's `clinic/out`
        directories = [path for path in directories if path != settings.output_directory]
    if len(directories) > 1 and settings.patient != Patient():
        raise InputError(
            f"A typed age or sex is one patient's, and {len(directories)} directories were given. "
            "Assess them one at a time, or put a cases.csv in each."
        )
    if len(directories) > 1 and settings.letterhead.has_patient_details:
        raise InputError(
            f"A typed name, ID, date or comment is one patient's, and {len(directories)} "
            "directories were given. Assess them one at a time, or use --details-from-dicom."
        )
    if settings.output_directory in directories:
        raise InputError("The output directory is the patient's own. Choose another, or one in it.")
    tasks = [
        CaseTask(
            sanitize_file_name(directory.name),
            InputSource(directory),
            partial(read_patient_input, directory, settings),
            images=[],
        )
        for directory in directories
    ]
    configuration = AssessmentConfiguration(settings, _configure_jobs(settings))
    return Batch(
        configuration,
        tasks,
        settings.output_directory,
        settings.worker_count,
        SkippedFiles(),
        worker,
    )


def _normalize_path(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100, since a link keeps its own name


def _configure_jobs(settings: AssessmentSettings) -> dict[str, JobConfiguration]:
    """Give each job the models and the options that it accepts."""
    jobs = {}
    for spec in list_job_specs():
        option_names = spec.options_type.get_option_specs().keys() & settings.options.keys()
        models, options = resolve_models(
            spec.name,
            [model for model in settings.models if spec.name in _list_accepting_jobs(model)],
            {name: settings.options[name] for name in option_names},
        )
        load_batch_adapter(spec.name).validate_batch(BatchArguments((), models, options), 1)
        jobs[spec.name] = JobConfiguration(spec.name, models, options, ["scene", REPORT_RESULT])
    return jobs


def _list_accepting_jobs(model_directory: Path) -> list[str]:
    jobs = []
    errors = []
    for spec in list_job_specs():
        try:
            resolve_models(spec.name, [model_directory], {})
            jobs.append(spec.name)
        except InputError as error:
            errors.append(error)
    if not jobs:
        raise errors[0]
    return jobs


@dataclass(frozen=True)
class AssessmentConfiguration:
    """The `BatchConfiguration` whose cases are patients."""

    settings: AssessmentSettings
    jobs: Mapping[str, JobConfiguration]
    job: str = ASSESSMENT_NAME
    adapter: BatchAdapter[Any] = field(default_factory=BatchAdapter)

    def create_planner(self, output_directory: OutputDirectory) -> Callable[[CaseTask], CasePlan]:
        """Return the function that finds and hashes each patient's images."""
        return partial(_plan_patient, output_directory, cache(self._compute_digest))

    def start_case(self, worker: Worker, plan: CasePlan, directory: Path) -> RunningPatientCase:
        """Return the assessment of the patient of `plan`."""
        return RunningPatientCase(worker, plan, directory, self.jobs, self.settings)

    def _compute_digest(self) -> str:
        job_digests = [job.compute_digest() for job in self.jobs.values()]
        letterhead = self.settings.letterhead
        clinic_values = [letterhead.clinic, letterhead.logo_png.hex(), letterhead.signer]
        clinic_values.append(str(letterhead.has_signature_line))
        return compute_digest(
            job_digests,
            self.settings.banner,
            self.settings.writes_dicom,
            self.settings.prints_dicom_details,
            clinic_values,
            # A digest of typed details could be used to test guesses of the patient's name, so a
            # report that has them is always written again.
            letterhead.has_patient_details and token_hex(),
        )


def _plan_patient(
    output_directory: OutputDirectory, get_configuration_digest: Callable[[], str], task: CaseTask
) -> CasePlan:
    """Plan one patient, whose images identify their directory in the output."""
    patient_input: PatientInput | InputError
    image_digests, row_digests = [], []
    input_digest = None
    try:
        patient_input = cast(PatientInput, task.parse_input())
        images = patient_input.images
        image_digests = sorted(filter(None, (image.source.content_digest for image in images)))
        row_digests = [image.key[:12] for image in images if image.key]
        input_digest = compute_digest(patient_input.skipped, *map(_list_image_values, images))
    except (InputError, OSError) as error:
        patient_input = InputError(str(error))
    except Exception as error:  # one patient's failure must not stop the batch
        patient_input = InputError(report_unexpected_error(error, "Finding a patient's images"))
    content_digests = [compute_digest(image_digests)] if image_digests else []
    location_digest = task.source.location_digest
    case_directory, edited_files = output_directory.claim_case_directory(
        task.name, location_digest, content_digests, partial(_can_replace, task, row_digests)
    )
    revisions = PatientRevisions(task.name, case_directory, row_digests)
    if isinstance(patient_input, PatientInput):
        patient_input = replace(
            patient_input, notes=revisions.list_notes(), corrected_scenes=revisions.list_scenes()
        )
    cache_key = compute_digest(
        get_configuration_digest(), task.name, input_digest, revisions.compute_scene_digests()
    )
    is_unchanged = case_directory.has_result(cache_key)
    if not is_unchanged:
        edited_files = case_directory.find_protected_files()
    identity = list(filter(None, [location_digest, *content_digests]))
    return CasePlan(
        task,
        case_directory,
        patient_input,
        identity,
        cache_key,
        edited_files,
        is_unchanged,
        row_digests,
        patient_digests=[],
    )


def _can_replace(task: CaseTask, row_digests: Sequence[str], directory: CaseDirectory) -> bool:
    """Return whether changed images may be assessed into `directory`: not past a signed report."""
    return is_revision(task, row_digests, directory) and not directory.find_protected_files()


def _list_image_values(image: PatientImage) -> list[object]:
    """Return everything about `image` that its results depend on."""
    return [
        *(image.name, image.relative_path, image.source.content_digest),
        *(image.film_input, image.age, image.sex, dict(image.row.cells)),
    ]
