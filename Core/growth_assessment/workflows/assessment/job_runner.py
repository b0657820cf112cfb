"""Running the jobs on one patient's images in the worker, and recording how each ended."""

import shutil
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

from growth_assessment import registry
from growth_assessment.core.errors import InputError, WorkerError, WrongImageError
from growth_assessment.core.job_spec import InputKind
from growth_assessment.core.requests import Request
from growth_assessment.datasets.case_inputs import FilmInput, ScanInput
from growth_assessment.worker.process import Worker
from growth_assessment.workflows.assessment.film_copies import (
    ComputeFingerprintsRequest,
    remove_copies,
)
from growth_assessment.workflows.assessment.inputs import (
    PatientImage,
    assign_ages,
    needs_derived_film,
)
from growth_assessment.workflows.assessment.outcomes import (
    FAILED,
    NOT_APPLICABLE,
    OK,
    JobOutcome,
    PatientOutcome,
)
from growth_assessment.workflows.assessment.requests import (
    JobResponse,
    RunImageJobsRequest,
)
from growth_assessment.workflows.batch.case_request import (
    CaseResponse,
)
from growth_assessment.workflows.batch.job_case import JobConfiguration

type Steps[Result] = Generator[None, None, Result]


class PatientJobRunner:
    """Submits one patient's requests, and records the jobs' responses in `outcome`.

    A method that takes `idle_steps` advances them while the worker is busy.

    Attributes:
        directory: The temporary directory of the patient's files.
        response_count: The number of requests that have ended.
    """

    def __init__(
        self,
        worker: Worker,
        directory: Path,
        jobs: Mapping[str, JobConfiguration],
        outcome: PatientOutcome,
    ) -> None:
        self.worker = worker
        self.directory = directory
        self.jobs = jobs
        self.outcome = outcome
        self.response_count = 0

    def assess_films(
        self,
        images: Sequence[PatientImage],
        typed_age_years: float | None,
        idle_steps: Iterator[None],
    ) -> Steps[list[PatientImage]]:
        """Run the jobs on each film of `images`, and return the scans with their final ages."""
        scans = [image for image in images if image.kind is InputKind.SCAN]
        films = []
        for image in (yield from self._select_distinct_films(images, idle_steps)):
            responses = yield from self._run_jobs(image, True, idle_steps)
            if isinstance(error := next(iter(responses.values())), WrongImageError):
                self.outcome.skipped.append((image.relative_path, str(error)))
                self._remove_files(image.name)
            else:
                films.append((image, responses))
        # An image that is passed over must not decide which image has the typed age.
        dated_images = assign_ages([*(film for film, _ in films), *scans], typed_age_years)
        for (film, responses), dated_film in zip(films, dated_images, strict=False):
            if dated_film.patient != film.patient:
                responses = yield from self._run_jobs(dated_film, True, idle_steps)
            self._record_responses(dated_film, responses)
        return dated_images[len(films) :]

    def assess_scan(self, scan: PatientImage, idle_steps: Iterator[None]) -> Steps[None]:
        """Run the jobs on `scan`, and on its derived film if no film is of the same visit."""
        films = [
            image for image in self.outcome.list_assessed_images() if image.kind is InputKind.FILM
        ]
        responses = yield from self._run_jobs(scan, needs_derived_film(scan, films), idle_steps)
        self._record_responses(scan, responses)

    def _select_distinct_films(
        self, images: Sequence[PatientImage], idle_steps: Iterator[None]
    ) -> Steps[list[PatientImage]]:
        """Return the films without their copies, which would count as visits."""
        films = [image for image in images if image.kind is InputKind.FILM]
        if len(films) > 1:
            request = ComputeFingerprintsRequest([film.film_input for film in films])
            with suppress(InputError, WorkerError):  # the jobs report a film that kills the worker
                fingerprints = yield from self.run_request(request, idle_steps)
                films, skipped = remove_copies(films, fingerprints)
                self.outcome.skipped += skipped
        return films

    def _run_jobs(
        self, image: PatientImage, has_film_jobs: bool, idle_steps: Iterator[None]
    ) -> Steps[dict[str, JobResponse]]:
        """Return the response of each job on `image`. For a scan, a film job derives its film."""
        assert image.source.path
        scan_input = ScanInput(image.source.path, image.source.series)
        scan = scan_input if image.kind is InputKind.SCAN else None
        film = replace(image.film_input or FilmInput(scan_input), patient=image.patient)
        cells = {"age": str(image.age.years or ""), "sex": image.sex or ""}
        row = replace(image.row, cells={**image.row.cells, **cells}, decimal_mark=".")
        self._remove_files(image.name)
        inputs: dict[str, object] = {}
        if scan:
            for job in self.select_jobs(InputKind.SCAN):
                inputs[job] = self.jobs[job].adapter.parse_scan_input(scan, row)
        if has_film_jobs:
            inputs |= dict.fromkeys(self.select_jobs(InputKind.FILM), film)
        requests = []
        for job, job_input in inputs.items():
            (directory := self.directory / job / image.name).mkdir(parents=True)
            requests.append(self.jobs[job].create_request(image.name, job_input, directory))
        responses: list[JobResponse]
        try:
            responses = yield from self.run_request(RunImageJobsRequest(requests, scan), idle_steps)
        except (InputError, WorkerError) as error:  # the worker died
            responses = [error] * len(requests)
        return dict(zip(inputs, responses, strict=True))

    def run_request[Response](
        self, request: Request[Response], idle_steps: Iterator[None]
    ) -> Steps[Response]:
        """Return the response to `request`, and advance `idle_steps` while the worker has it."""
        self.worker.submit(request)
        while True:
            response = self.worker.poll(request)
            if not self.worker.is_busy:
                self.response_count += 1
                return cast(Response, response)
            yield
            if not self.worker.is_sending:
                next(idle_steps, None)

    def _record_responses(self, image: PatientImage, responses: Mapping[str, JobResponse]) -> None:
        self.outcome.images.append(image)
        has_result = any(isinstance(response, CaseResponse) for response in responses.values())
        for job, response in responses.items():
            outcome = JobOutcome(job, image.name, image, OK, has_result=True)
            if isinstance(response, Exception):
                # The image is readable, so it lacks the anatomy, as a film without the neck does.
                is_film_job = job in self.select_jobs(InputKind.FILM)
                lacks_anatomy = has_result and is_film_job and isinstance(response, InputError)
                status = NOT_APPLICABLE if lacks_anatomy else FAILED
                outcome = JobOutcome(job, image.name, image, status, str(response))
                shutil.rmtree(self.directory / outcome.directory_name)
            elif response.row.get("status") == FAILED:
                outcome = replace(outcome, status=FAILED, message=response.row["message"])
            self.outcome.jobs.append(outcome)

    def select_jobs(self, kind: InputKind) -> list[str]:
        """Return the names of the jobs whose input is of `kind`."""
        return [job for job in self.jobs if registry.get_job_spec(job).input_kind is kind]

    def _remove_files(self, image_name: str) -> None:
        for job in self.jobs:
            shutil.rmtree(self.directory / job / image_name, ignore_errors=True)
