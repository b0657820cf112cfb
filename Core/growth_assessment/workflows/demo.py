"""Assesses the built-in samples as one patient."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from growth_assessment.core.patient import Patient
from growth_assessment.datasets.mean_head import MEAN_FILM, MEAN_FILM_MM_PER_PIXEL
from growth_assessment.io.output_manifest import OutputManifest
from growth_assessment.registry import list_job_specs
from growth_assessment.simulation.requests import WriteSampleScanRequest
from growth_assessment.worker.process import Worker
from growth_assessment.workflows.assessment.batches import create_assessment_batch
from growth_assessment.workflows.assessment.settings import ASSESSMENT_NAME, AssessmentSettings
from growth_assessment.workflows.batch.batches import BatchSettings, create_batch
from growth_assessment.workflows.batch.runner import Batch

_BANNER = "SAMPLES, NOT A PATIENT: an averaged film, a simulated growth series and a simulated scan"
_SAMPLE_PATIENT = Patient(12.0, "female")
_SCAN_NAME = "simulated-scan.nrrd"


def create_demo_batches(output_directory: Path) -> Iterator[Batch]:
    """Yield the assessment of the sample film and scan, then a batch for each job's own sample."""
    settings = AssessmentSettings(
        output_directory / ASSESSMENT_NAME,
        patient=_SAMPLE_PATIENT,
        mm_per_pixel=MEAN_FILM_MM_PER_PIXEL,
        enlargement=1.0,
        banner=_BANNER,
    )
    yield create_assessment_batch([_write_samples(output_directory)], settings)
    for spec in list_job_specs():
        if spec.demo_input:
            job_settings = BatchSettings(output_directory / spec.name)
            yield create_batch(spec.name, [spec.demo_input], job_settings)


def write_demo_report(output_directory: Path, scenes: Sequence[Path]) -> Path:
    """Write one patient report of the samples' `scenes`, and return its path."""
    from growth_assessment.workflows.patient_report.scenes import report_scenes

    return report_scenes(scenes, output_directory, banner=_BANNER)


def _write_samples(output_directory: Path) -> Path:
    """Write the sample film and scan to a patient's directory, and return it."""
    manifest = OutputManifest(output_directory.absolute() / "sample-patient")
    manifest.publish_numbered_file(MEAN_FILM)
    with closing(Worker()) as worker:
        worker.run(WriteSampleScanRequest(path := worker.directory / _SCAN_NAME))
        manifest.publish_numbered_file(path)
    return manifest.directory
