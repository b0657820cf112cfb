"""The job names, and lazy loaders of each job's parts. Shared code imports no feature."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from growth_assessment.core.errors import InputError
from growth_assessment.core.job_spec import JobSpec, TaskSpec

if TYPE_CHECKING:
    from collections.abc import Callable

    from growth_assessment.core.film import Film
    from growth_assessment.core.pipeline import Pipeline
    from growth_assessment.core.report import PatientReportRules
    from growth_assessment.core.scan import Scan
    from growth_assessment.core.scene_adapter import SceneAdapter
    from growth_assessment.core.study import StudyCommand
    from growth_assessment.datasets.annotation_reader import AnnotationReader
    from growth_assessment.datasets.batch_adapter import BatchAdapter
    from growth_assessment.reporting.study.evaluation import EvaluationTask
    from growth_assessment.training.task import TrainingTask

# Each name is a package in `growth_assessment.features`.
JOB_NAMES = ("landmarks", "cvm", "growth", "canine", "suture")


def get_job_spec(job: str) -> JobSpec:
    """Return the job's `spec.SPEC`."""
    spec: JobSpec = _import_part(job, "spec").SPEC
    return spec


def list_job_specs() -> list[JobSpec]:
    """Return the spec of every job, in the order of `JOB_NAMES`."""
    return [get_job_spec(job) for job in JOB_NAMES]


def load_pipeline(job: str) -> "Pipeline[Any, Any, Any]":
    """Return the job's `pipeline.PIPELINE`."""
    pipeline: Pipeline[Any, Any, Any] = _import_part(job, "pipeline").PIPELINE
    return pipeline


def load_batch_adapter(job: str) -> "BatchAdapter[Any]":
    """Return the job's `batch.BATCH_ADAPTER`."""
    adapter: BatchAdapter[Any] = _import_part(job, "batch").BATCH_ADAPTER
    return adapter


def load_scene_adapter(job: str) -> "SceneAdapter":
    """Return the job's `scene.adapter.ADAPTER`. This imports Slicer."""
    adapter: SceneAdapter = _import_part(job, "scene.adapter").ADAPTER
    return adapter


def load_annotation_reader(job: str) -> "AnnotationReader":
    """Return the job's `annotations.READER`."""
    reader: AnnotationReader = _import_part(job, "annotations").READER
    return reader


def load_patient_report_rules() -> "PatientReportRules":
    """Return the rules of the patient report that span several jobs."""
    module = import_module("growth_assessment.features.patient_report.rules")
    rules: PatientReportRules = module.RULES
    return rules


def load_film_deriver() -> "Callable[[Scan], Film]":
    """Return the function that derives a lateral cephalogram from a scan, for every film job."""
    module = import_module("growth_assessment.features.maxilla.projection.derivation")
    derive_film: Callable[[Scan], Film] = module.derive_film
    return derive_film


def list_task_specs() -> list[TaskSpec]:
    """Return the spec of every job's training tasks."""
    return [task for job in list_job_specs() for task in job.training_tasks]


def get_task_spec(task: str) -> TaskSpec:
    """Return the spec of a training task."""
    specs = get_job_spec(get_task_job(task)).training_tasks
    return next(spec for spec in specs if spec.name == task)


def get_task_job(task: str) -> str:
    """Return the name of the job whose package implements a training task."""
    jobs = {spec.name: job.name for job in list_job_specs() for spec in job.training_tasks}
    if task not in jobs:
        raise InputError(f"Unknown task '{task}'. The tasks are: {', '.join(jobs)}.")
    return jobs[task]


def load_training_task(task: str) -> "TrainingTask":
    """Return the task's entry in its job's `training.tasks.TASKS`."""
    training: TrainingTask = _import_part(get_task_job(task), "training.tasks").TASKS[task]
    return training


def load_evaluation_task(task: str) -> "EvaluationTask":
    """Return the task's entry in its job's `evaluation.TASKS`."""
    evaluation: EvaluationTask = _import_part(get_task_job(task), "evaluation").TASKS[task]
    return evaluation


def load_study_command(job: str, command_name: str) -> "StudyCommand":
    """Return `command.COMMAND` of the job's subpackage that is named after the command."""
    package = command_name.replace("-", "_")
    command: StudyCommand = _import_part(job, f"{package}.command").COMMAND
    return command


def _import_part(job: str, module_name: str) -> Any:
    """Import a module of the job's package."""
    if job not in JOB_NAMES:
        raise InputError(f"Unknown job '{job}'. The jobs are: {', '.join(JOB_NAMES)}.")
    return import_module(f"growth_assessment.features.{job}.{module_name}")
