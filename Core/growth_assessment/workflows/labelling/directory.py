"""One rater's labelling directory: a scene per accepted case, listed in `labels.csv`."""

import hashlib
import re
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from growth_assessment import registry
from growth_assessment.core.errors import InputError
from growth_assessment.core.job_spec import InputKind
from growth_assessment.datasets.cohort import Case
from growth_assessment.io.files import read_json, write_json
from growth_assessment.io.output_manifest import OutputManifest, find_unused_path
from growth_assessment.io.tables import Row, find_table, read_table, sanitize_file_name, write_table
from growth_assessment.mrml.scan_bundle import TaskRunner
from growth_assessment.workflows.batch.output_directory import sanitize_directory_name
from growth_assessment.workflows.discovery.films import find_cases
from growth_assessment.workflows.discovery.scans import find_scans
from growth_assessment.workflows.labelling.columns import select_copied_columns
from growth_assessment.workflows.labelling.sources import SourceIndex

LABELS_FILE = "labels.csv"
_SETTINGS_FILE = "labelling.json"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class LabellingSettings:
    """The settings of a labelling directory. They are stored in it, so that it can be resumed.

    Attributes:
        job: The name of the job that is labelled.
        rater: The rater's name.
        source: The path of the cases.
        is_blind: Whether the model's results and the case names are hidden.
        reference: The path of the reference labels; empty for none.
        own_landmarks: The definitions of the rater's custom landmarks, by name.
    """

    job: str
    rater: str
    source: str
    is_blind: bool = False
    reference: str = ""
    custom_landmarks: dict[str, str] = field(default_factory=dict)

    @property
    def is_film_job(self) -> bool:
        """Whether the cases are films rather than scans."""
        return registry.get_job_spec(self.job).input_kind is InputKind.FILM

    def to_json(self) -> dict[str, Any]:
        """Serialize to the format of `labelling.json`."""
        return {
            "format_version": _FORMAT_VERSION,
            "job": self.job,
            "rater": self.rater,
            "source": self.source,
            "is_blind": self.is_blind,
            "reference": self.reference,
            "own_landmarks": dict(self.custom_landmarks),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "LabellingSettings":
        """Deserialize the output of `to_json`."""
        return cls(
            stored["job"],
            stored["rater"],
            stored["source"],
            stored.get("is_blind", False),
            stored.get("reference", ""),
            stored.get("own_landmarks", {}),
        )


def read_labelling_settings(directory: Path) -> LabellingSettings | None:
    """Return the settings stored in `directory`, or None if it has none."""
    if not (directory / _SETTINGS_FILE).exists():
        return None
    try:
        stored = read_json(directory / _SETTINGS_FILE)
        if stored["format_version"] != _FORMAT_VERSION:
            raise InputError(f"'{directory.name}' needs a newer GrowthAssessment.")
        return LabellingSettings.from_json(stored)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{_SETTINGS_FILE} in '{directory.name}' is damaged.") from None


def read_labels(directory: Path) -> dict[str, Row]:
    """Return the rows of `labels.csv` by case name, except rows without a scene, such as totals."""
    table = directory / LABELS_FILE
    rows = read_table(table, ["case", "scene"]) if table.exists() else []
    labels: dict[str, Row] = {}
    for row in rows:
        if not row.get_text("scene"):
            continue
        # A name such as =1 is written after an apostrophe, which is not part of the name.
        name = re.sub(r"^'(?=[=+@-])", "", row.get_text("case"))
        if name in labels:
            raise row.create_error("case", "is listed twice, so its labels are ambiguous")
        labels[name] = row
    return labels


def resolve_source_table(source: Path) -> Path:
    """Return the `cases.csv` of the directory `source` if it has one, and else `source`."""
    table = find_table(source, "cases")
    return table if table.is_file() else source


class LabellingDirectory:
    """The cases of a source, and one rater's progress. Opening it writes nothing."""

    def __init__(self, path: Path, settings: LabellingSettings, run_task: TaskRunner) -> None:
        if not settings.rater:
            raise InputError("Give the rater's name.")
        self.path = path
        self.cases: Sequence[Case] = run_task(
            "Listing the cases...", partial(_list_cases, settings)
        )
        self.settings = _resume_settings(path, settings)
        self.labels = read_labels(path)
        self._unlisted_scene_paths: dict[str, Path] = {}  # by case name
        self._source_index = SourceIndex(path)
        self._check_images()

    def _check_images(self) -> None:
        """Raise InputError if a case has the name of one that was labelled on another image."""
        stored_settings = read_labelling_settings(self.path)
        is_moved = stored_settings is not None and stored_settings.source != self.settings.source
        for index, case in enumerate(self.cases):
            scene_path = self.get_scene_path(case) if case.name in self.labels else None
            if not scene_path and not self.get_draft_path(case).exists():
                self._source_index.remove_case(case)
            elif not self._source_index.is_same_image(case, scene_path, is_moved):
                name = f"Case {index + 1}" if self.settings.is_blind else f"'{case.name}'"
                raise InputError(
                    f"{name} in '{self.settings.source}' is not the image that was labelled under "
                    f"that name in '{self.path.name}'. Choose another folder for these."
                )

    def index_image(self, case: Case) -> None:
        """Record the image of `case`, before work on it is saved."""
        if not self._source_index.is_indexed(case):
            self._source_index.add_case(case)
            self._source_index.write_index()

    def save_settings(self, settings: LabellingSettings) -> None:
        """Write `settings` to `labelling.json`, and use them from now on."""
        write_json(self.path / _SETTINGS_FILE, settings.to_json())
        self._source_index.write_index()
        self.settings = settings

    def get_scene_path(self, case: Case) -> Path:
        """Return the path of the case's accepted scene, or an unused path for a new one."""
        if row := self.labels.get(case.name):
            return self.path / row.get_text("scene")
        name = sanitize_directory_name(case.name)
        used_names = {row.get_text("scene").casefold() for row in self.labels.values()}
        if name.startswith(("=", "+", "-", "@")) or f"{name}.mrb".casefold() in used_names:
            name = f"_{name}-{_hash_case_name(case)}"
        unused_path = find_unused_path(self.path / f"{name}.mrb")
        return self._unlisted_scene_paths.setdefault(case.name, unused_path)

    def get_draft_path(self, case: Case) -> Path:
        """Return the path of the case's unaccepted work, a scene without the image."""
        return self.path / f".draft-{_hash_case_name(case)}.mrb"

    def is_final(self, case: Case) -> bool:
        """Return whether the rater has seen the case's reference, and so may not change it."""
        return bool(self.settings.reference) and case.name in self.labels

    def has_draft(self, case: Case) -> bool:
        """Return whether the case has unaccepted work."""
        return not self.is_final(case) and self.get_draft_path(case).exists()

    def is_done(self, case: Case) -> bool:
        """Return whether the case is accepted, with no later changes."""
        return case.name in self.labels and not self.has_draft(case)

    def find_next_pending(self, start: int = 0) -> int | None:
        """Return the index of the first case from `start` that is not done, wrapping around."""
        indices = (*range(start, len(self.cases)), *range(start))
        return next((index for index in indices if not self.is_done(self.cases[index])), None)

    def record_case(self, case: Case, scene_path: Path, seconds: float) -> None:
        """List `case` in `labels.csv`, after its scene is written, and delete its draft.

        The table is read again first, since users add columns to it.
        """
        labelling_values: dict[str, object] = {
            "case": case.name,
            "scene": scene_path.name,
            "rater": self.settings.rater,
            "seconds": round(seconds, 1),
            "is_blind": self.settings.is_blind,
        }
        columns = select_copied_columns(self.cases, self.settings.is_blind)
        rows = {name: dict[str, object](row.cells) for name, row in read_labels(self.path).items()}
        for source_case in self.cases:
            if source_case.name in rows:
                # The source may have gained columns since the case was accepted.
                for column in columns:
                    rows[source_case.name].setdefault(column, source_case.row.get_text(column))
        source_values = _get_source_values(case, columns)
        # The labelling values set the first columns, and also override the other two.
        rows[case.name] = (
            labelling_values | source_values | rows.get(case.name, {}) | labelling_values
        )
        self.index_image(case)
        self._write_labels(list(rows.values()))
        self.labels = read_labels(self.path)
        self.get_draft_path(case).unlink(missing_ok=True)

    def _write_labels(self, rows: list[dict[str, object]]) -> None:
        """Write `labels.csv`. An edited one is copied first, since only its case rows are kept."""
        manifest = OutputManifest(self.path)
        table = self.path / LABELS_FILE
        if not manifest.can_replace(LABELS_FILE):
            shutil.copyfile(table, find_unused_path(self.path / "labels-edited.csv"))
        write_table(table, rows)
        manifest.register_file(LABELS_FILE)


def _get_source_values(case: Case, columns: Sequence[str]) -> dict[str, object]:
    """Return the case's values in `columns`, its age, and its scale if that is nominal."""
    cells = case.row.cells
    values: dict[str, object] = {column: cells[column] for column in columns if column in cells}
    numeric_columns = ["age", "mm_per_pixel"] if case.is_nominal else ["age"]
    for column in numeric_columns:
        if column in cells:
            values[column] = case.row.get_number(column)
    return values


def _hash_case_name(case: Case) -> str:
    return hashlib.sha256(case.name.encode()).hexdigest()[:16]


def _resume_settings(directory: Path, requested: LabellingSettings) -> LabellingSettings:
    """Merge `requested` with the settings stored in `directory`.

    Raises:
        InputError: The directory would mix jobs, raters, sources, or blind and pre-filled cases.
    """
    stored = read_labelling_settings(directory)
    if stored is None:
        if (directory / LABELS_FILE).exists() or any(directory.glob("*.mrb")):
            raise InputError(f"'{directory.name}' already holds scenes. Choose an empty folder.")
        return requested
    if contents := _describe_conflict(stored, requested):
        raise InputError(f"'{directory.name}' holds {contents}. Choose another folder for these.")
    # The reference cannot be removed, since the rater has already seen its labels.
    reference = requested.reference or stored.reference
    return replace(stored, source=requested.source, reference=reference)


def _describe_conflict(stored: LabellingSettings, requested: LabellingSettings) -> str | None:
    """Return a description of the stored labels if `requested` is incompatible with them."""
    if stored.job != requested.job:
        return f"{stored.job} labels"
    if stored.rater.casefold() != requested.rater.casefold():
        return f"the labels of {stored.rater}"
    if stored.is_blind != requested.is_blind:
        return "blind labels" if stored.is_blind else "pre-filled labels"
    if Path(stored.source).exists():
        stored_table = resolve_source_table(Path(stored.source))
        if not stored_table.samefile(resolve_source_table(Path(requested.source))):
            return f"labels of '{stored.source}'"
    return None


def _list_cases(settings: LabellingSettings) -> Sequence[Case]:
    """Return the source's cases. Images with the same name are named by their relative path."""
    source = Path(settings.source)
    if not source.exists():
        raise InputError(f"'{source}' does not exist.")
    source = resolve_source_table(source)
    cases = find_cases([source]) if settings.is_film_job else find_scans([source])
    name_counts = Counter(case.name for case in cases)
    named_cases = []
    for case in cases:
        name = case.name
        if source.is_dir() and name_counts[name] > 1:
            name = sanitize_file_name(case.image.relative_to(source).as_posix())
        named_cases.append(replace(case, name=name.strip()))
    name, count = Counter(case.name for case in named_cases).most_common(1)[0]
    if count > 1:
        raise InputError(f"The case '{name}' is listed twice, so its labels would be ambiguous.")
    return named_cases
