"""A job's output directory: one subdirectory for each case, and `results.csv`."""

import filecmp
import itertools
import os
import re
import secrets
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from growth_assessment.core.errors import InputError
from growth_assessment.datasets.batch_adapter import BatchAdapter
from growth_assessment.io.files import TEMPORARY_PREFIX
from growth_assessment.io.output_manifest import MANIFEST_NAME, OutputManifest, find_unused_path
from growth_assessment.io.scratch import ScratchDirectory, lock_file
from growth_assessment.io.tables import normalize_unicode, write_table
from growth_assessment.workflows.batch.case_directory import RECORD_FILE_NAME, CaseDirectory
from growth_assessment.workflows.batch.results_table import (
    rebuild_results_table,
    write_results_table,
)
from growth_assessment.workflows.discovery.films import SKIPPED_TABLE, SkippedFiles

# Names that Windows forbids, and those of the batch's tables and plots.
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|.*\.(csv|png)", re.IGNORECASE)
_MAX_NAME_BYTES = 150
RESULTS_TABLE = "results.csv"


def sanitize_directory_name(case: str) -> str:
    """Return the case name as a directory name that is valid on every platform."""
    name = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", case)
    name = name.encode(errors="replace")[:_MAX_NAME_BYTES].decode(errors="ignore").strip(" .")
    return f"_{name}" if not name or _RESERVED.fullmatch(name) else name


class OutputDirectory:
    """Assigns case directories and writes the tables. It is locked until `close`."""

    def __init__(self, path: Path, job: str, adapter: BatchAdapter[Any]) -> None:
        self._adapter = adapter
        path.mkdir(parents=True, exist_ok=True)
        self.path = path
        self.job = job
        self.manifest = OutputManifest(path)
        self.renamed_files: dict[str, str] = {}  # protected name: name written instead
        self.staging_directory = path.absolute() / f"{TEMPORARY_PREFIX}{secrets.token_hex(4)}"
        self._lock = (path / ".lock").open("ab")
        try:
            self._acquire_lock()
            self._case_directories = self._read_case_directories()
        except InputError:
            self.close()
            raise
        self.rows: dict[str, Mapping[str, Any]] = {
            name: case_directory.record["row"]
            for name, case_directory in self._case_directories.items()
        }
        self._directories_by_input: dict[tuple[str, str], list[CaseDirectory]] = defaultdict(list)
        for name, case_directory in self._case_directories.items():
            base_names = {normalize_unicode(name), normalize_unicode(re.sub(r"-\d+$", "", name))}
            for key in itertools.product(base_names, case_directory.record["input"]):
                self._directories_by_input[key].append(case_directory)
        self._claimed_names: set[str] = set()
        self._suffix_counters: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
        self._unregistered_counts = Counter(row["case"] for row in self.rows.values())
        if self._case_directories and not (path / MANIFEST_NAME).exists():
            self._register_unedited_tables()

    def _acquire_lock(self) -> None:
        with suppress(OSError):  # some network drives have no locks
            try:
                lock_file(self._lock)
            except (BlockingIOError, PermissionError):
                raise InputError(f"Another batch is writing to '{self.path}'.") from None
        for abandoned in self.path.glob(f"{TEMPORARY_PREFIX}*"):
            if re.fullmatch(r"\w{8}", abandoned.name.removeprefix(TEMPORARY_PREFIX)):
                shutil.rmtree(abandoned, ignore_errors=True)

    def _read_case_directories(self) -> dict[str, CaseDirectory]:
        directories = {}
        for record_path in sorted(self.path.glob(f"[!.]*/{RECORD_FILE_NAME}")):
            directory = CaseDirectory(record_path.parent)
            if directory.record:
                directories[directory.path.name] = directory
        other_jobs = {directory.record["job"] for directory in directories.values()} - {self.job}
        if other_jobs:
            raise InputError(
                f"'{self.path}' holds {min(other_jobs)} results. Choose another folder."
            )
        return directories

    def _register_unedited_tables(self) -> None:
        """Add to a new manifest each table that the case records reproduce byte for byte."""
        with closing(ScratchDirectory()) as scratch:
            table = self.path / RESULTS_TABLE
            rows = rebuild_results_table(table, self.rows, scratch.path / RESULTS_TABLE)
            ok_names = [name for name, row in rows.items() if row.get("status") == "ok"]
            self._write_labels(scratch.path, ok_names)
            self._adapter.write_summary(scratch.path, list(rows.values()))
            for file in scratch.path.glob("[!.]*"):
                existing = self.path / file.name
                if existing.is_file() and filecmp.cmp(file, existing, shallow=False):
                    self.manifest.register_file(file.name)
        if RESULTS_TABLE in self.manifest.names and len(ok_names) < len(rows):
            # A note in the message of a case without a record cannot be detected.
            shutil.copyfile(table, find_unused_path(self.path / "results-previous.csv"))

    def close(self) -> None:
        """Release the lock."""
        self._lock.close()

    def claim_case_directory(
        self,
        case: str,
        location_digest: str | None,
        content_digests: Sequence[str],
        is_revision: Callable[[CaseDirectory], bool] = lambda case_directory: False,
    ) -> tuple[CaseDirectory, list[str]]:
        """Return a directory that holds no other input's results, and its corrected files.

        Args:
            case: The case name.
            location_digest: The digest of the input's path.
            content_digests: Digests, any of which identifies the input's content.
            is_revision: Whether an input with other content continues that of a case directory.
        """
        base_name = sanitize_directory_name(normalize_unicode(case))
        for case_directory in self._find_directories_by_input(
            base_name, location_digest, content_digests
        ):
            edited_files = case_directory.list_edited_files()
            # User edits are valid only for the exact image that they were made on.
            is_same_image = set(content_digests) & set(case_directory.record["input"])
            if is_same_image or (
                is_revision(case_directory)
                and not (edited_files or case_directory.list_other_scenes())
            ):
                self._claimed_names.add(case_directory.path.name.casefold())
                return case_directory, edited_files
        names = (
            base_name if number == 1 else f"{base_name}-{number}"
            for number in self._suffix_counters[base_name]
        )
        name = next(name for name in names if self._is_name_unused(name))
        self._claimed_names.add(name.casefold())
        case_directory = CaseDirectory(self.path / name)
        return case_directory, case_directory.list_edited_files()

    def claim_failure_directory(
        self, case: str, location_digest: str | None, case_directory: CaseDirectory
    ) -> CaseDirectory:
        """Return the directory whose result a failure supersedes: by default, `case_directory`."""
        if case_directory.record:
            return case_directory
        base_name = sanitize_directory_name(normalize_unicode(case))
        candidates = list(self._find_directories_by_input(base_name, location_digest, ()))
        if not candidates:
            return case_directory
        previous_directory = candidates[-1]
        if previous_directory.find_protected_files() or previous_directory.list_other_scenes():
            return case_directory
        self._claimed_names.add(previous_directory.path.name.casefold())
        self.register_case(previous_directory, self.rows.pop(case_directory.path.name))
        return previous_directory

    def _find_directories_by_input(
        self, base_name: str, location_digest: str | None, content_digests: Sequence[str]
    ) -> Iterator[CaseDirectory]:
        for key in (location_digest, *content_digests):
            for case_directory in self._directories_by_input.get((base_name, key or ""), ()):
                if case_directory.path.name.casefold() not in self._claimed_names:
                    yield case_directory

    def _is_name_unused(self, name: str) -> bool:
        path = self.path / name  # on Windows and macOS, names are case-insensitive
        return not (name.casefold() in self._claimed_names or os.path.lexists(path))

    def register_case(
        self, case_directory: CaseDirectory, cancelled_row: Mapping[str, Any]
    ) -> None:
        """Give the case the next row of the table, so that rows follow the order of the inputs."""
        name = case_directory.path.name
        if name in self.rows:
            self._unregistered_counts[self.rows[name]["case"]] -= 1
        self._case_directories[name] = case_directory
        self.rows[name] = self.rows.pop(name, cancelled_row)

    def write_tables(self, pending_rows: Iterable[Mapping[str, Any]]) -> None:
        """Write the label table, and `results.csv` with the unregistered `pending_rows` last."""
        rows = [{**row, "folder": name} for name, row in self.rows.items()]
        unmatched_counts = self._unregistered_counts.copy()
        for row in pending_rows:
            unmatched_counts[row["case"]] -= 1
            if unmatched_counts[row["case"]] < 0:  # otherwise its previous row remains
                rows.append({**row, "folder": None})
        ok_names = [name for name, row in self.rows.items() if row["status"] == "ok"]
        with closing(ScratchDirectory()) as scratch:
            write_results_table(scratch.path / RESULTS_TABLE, list(rows))
            self._write_labels(scratch.path, ok_names)
            self._publish_files(scratch.path)

    def write_skipped_files(self, skipped_files: SkippedFiles) -> str:
        """List the skipped files, and return the line to show, if any."""
        with closing(ScratchDirectory()) as scratch:
            skipped_files.write_listing(scratch.path)
            if self._publish_files(scratch.path):
                table = self.manifest.get_latest_path(SKIPPED_TABLE)
                return f"Passed over {skipped_files}; see {table}"
        self.manifest.remove_file(self.manifest.get_latest_path(SKIPPED_TABLE).name)
        return ""

    def write_summary(self) -> None:
        """Write the job's cohort summary, or remove a stale one."""
        with closing(ScratchDirectory()) as scratch:
            self._adapter.write_summary(scratch.path, list(self.rows.values()))
            if not self._publish_files(scratch.path):
                for name in self.manifest.names:
                    if name.startswith(self._adapter.summary_file_prefixes):
                        self.manifest.remove_file(name)

    def _write_labels(self, directory: Path, names: Iterable[str]) -> None:
        """Write the label table of the case directories `names`, using the last of each case."""
        records = (
            self._case_directories[name].record for name in names if name in self._case_directories
        )
        by_case = {record["row"]["case"]: record.get("labels", ()) for record in records}
        rows = [label for labels in by_case.values() for label in labels]
        if rows and self._adapter.label_table_name:
            write_table(directory / self._adapter.label_table_name, rows)

    def _publish_files(self, directory: Path) -> int:
        """Publish each file in `directory`, and return their count."""
        files = sorted(directory.glob("[!.]*"))
        for file in files:
            if (name := self.manifest.publish_numbered_file(file).name) != file.name:
                self.renamed_files[file.name] = name
        return len(files)
