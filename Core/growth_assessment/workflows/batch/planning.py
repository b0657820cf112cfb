"""The plan for each case of a batch: run it, skip it, or preserve a user's edits."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from growth_assessment.core.errors import InputError
from growth_assessment.datasets.batch_adapter import TableInput
from growth_assessment.io.files import compute_file_digest
from growth_assessment.io.patient_digest import (
    PatientDigest,
    check_series_patient,
    read_patient_digests,
)
from growth_assessment.workflows.batch.case_directory import CaseDirectory
from growth_assessment.workflows.batch.output_directory import OutputDirectory
from growth_assessment.workflows.batch.source import InputSource

_PACKAGE = Path(__file__).parents[2]


@dataclass(frozen=True)
class CaseTask:
    """One case, before its input is read.

    Attributes:
        source: The image or table that defines the case.
        parse_input: Returns the pipeline's input, or a `TableInput` that wraps it. It is called
            during planning, so that an invalid row fails only its case.
        images: Every image that the pipeline reads.
        row_values: Extra columns of the case's row in `results.csv`.
    """

    name: str
    source: InputSource
    parse_input: Callable[[], object]
    images: Sequence[InputSource]
    row_values: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class CasePlan:
    """A task with its directory, its digests, and the state of any earlier result.

    Attributes:
        input: The pipeline's input, or the error that fails the case.
        identity: Digests, any of which identifies the same input in a later run.
        cache_key: The digest of everything that the result depends on.
    """

    task: CaseTask
    case_directory: CaseDirectory
    input: object
    identity: list[str]
    cache_key: str
    edited_files: list[str]
    is_unchanged: bool
    row_digests: list[str]
    patient_digests: list[PatientDigest]


class CasePlanner:
    """Plans the cases of a batch. It hashes every input, so a batch calls it in a thread."""

    def __init__(
        self, output_directory: OutputDirectory, compute_configuration_digest: Callable[[], str]
    ) -> None:
        self._output_directory = output_directory
        self._get_configuration_digest = cache(compute_configuration_digest)

    def plan_case(self, task: CaseTask) -> CasePlan:
        """Return the plan for `task`. Call it in the order of the cases."""
        try:
            case_input = task.parse_input()
        except InputError as error:
            case_input = error
        input_digest = self._compute_input_digest(task, case_input)
        content_digests = list(filter(None, [task.source.content_digest, input_digest]))
        location_digest = task.source.location_digest
        identity = list(filter(None, [location_digest, *content_digests]))
        row_digests = []
        if isinstance(case_input, TableInput):
            row_digests = _compute_row_digests(task, case_input)
            # An unchanged table may name images whose content has changed.
            content_digests = content_digests[-1:]
            case_input = case_input.value
        case_directory, edited_files = self._output_directory.claim_case_directory(
            task.name, location_digest, content_digests, partial(is_revision, task, row_digests)
        )
        cache_key = compute_digest(self._get_configuration_digest(), task.name, input_digest)
        is_unchanged = case_directory.has_result(cache_key)
        patient_digests = []
        if not is_unchanged:
            edited_files = case_directory.find_protected_files()
            patient_digests = _read_patient_digests(task.images)
            try:
                check_series_patient(patient_digests)
            except InputError as error:
                case_input = error
        return CasePlan(
            task,
            case_directory,
            case_input,
            identity,
            cache_key,
            edited_files,
            is_unchanged,
            row_digests,
            patient_digests,
        )

    @staticmethod
    def _compute_input_digest(task: CaseTask, case_input: object) -> str | None:
        if isinstance(case_input, InputError):
            return None
        # One case's rows keep their digest when other cases are added to the table.
        identity = case_input.identity if isinstance(case_input, TableInput) else case_input
        return compute_digest(identity, [image.content_digest for image in task.images])


def compute_configuration_digest(settings: Sequence[object], models: Sequence[Path]) -> str:
    """Return the digest of the program, the `settings` of a batch and its model directories."""
    model_stamps = [list(_read_model_stamps(directory)) for directory in models]
    return compute_digest(compute_program_digest(), *settings, model_stamps)


def _compute_row_digests(task: CaseTask, table_input: TableInput) -> list[str]:
    """Return a digest for each readable image, or without images for each table row."""
    image_digests = [image.content_digest for image in task.images if image.content_digest]
    return [compute_digest(row)[:12] for row in image_digests or table_input.rows]


def is_revision(task: CaseTask, row_digests: Sequence[str], directory: CaseDirectory) -> bool:
    """Return whether at least half of the table rows in a case's record are still present."""
    record = directory.record
    if not row_digests:
        return False
    if "row_digests" not in record:
        return task.source.content_digest in record["input"]
    recorded = set(record["row_digests"])
    return 2 * len(recorded & set(row_digests)) >= len(recorded) > 0


def _read_patient_digests(images: Sequence[InputSource]) -> list[PatientDigest]:
    digests: list[PatientDigest] = []
    for image in images:
        if image.path:
            digests += read_patient_digests(image.path, image.series)
    return digests


def compute_digest(*values: object) -> str:
    """Return the SHA-256 of JSON values and dataclasses, without their paths."""
    return hashlib.sha256(json.dumps(values, default=_encode_for_digest).encode()).hexdigest()


def _encode_for_digest(value: object) -> object:
    """Encode a dataclass as its values, and a Path as None so that files can be moved."""
    if isinstance(value, Path):
        return None
    if is_dataclass(value):
        return list(vars(value).values())
    raise TypeError(f"A value of type {type(value).__name__} cannot be part of a cache key.")


@cache
def compute_program_digest() -> str:
    """Hash the code, data and model cards, since one version number covers many changes."""
    files = (path for path in _PACKAGE.rglob("*") if path.suffix in (".py", ".json"))
    return compute_digest(sorted(map(compute_file_digest, files)))


def _read_model_stamps(directory: Path) -> Iterator[object]:
    """Yield the digests of JSON files, and the size and time of checkpoints.

    A card holds its weights' digest. An nnU-Net checkpoint has none, and is too large to hash.
    """
    yield from map(compute_file_digest, sorted(directory.glob("*.json")))
    for checkpoint in sorted(directory.rglob("*.pth")):
        yield checkpoint.stat().st_size, checkpoint.stat().st_mtime_ns
