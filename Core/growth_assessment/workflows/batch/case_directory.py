"""One case's output directory, with a record of its files that protects user edits."""

import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from growth_assessment.core.errors import InputError
from growth_assessment.io.files import compute_file_digest, read_json, write_json
from growth_assessment.io.output_manifest import find_unused_path, is_protected
from growth_assessment.registry import list_job_specs

RECORD_FILE_NAME = ".written.json"
SCENE_FILE_NAME = "scene.mrb"
_RESULT = "result.json"
_EDITABLE = dict.fromkeys(
    [SCENE_FILE_NAME, *(name for spec in list_job_specs() for name in spec.editable_files)]
)
_INTERRUPTED = {"status": "cancelled", "message": "Stopped while its files were replaced."}


def list_case_files(directory: Path) -> list[str]:
    """Return the relative path of each file under `directory`, except hidden ones."""
    paths = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    return [path.as_posix() for path in paths if not _has_hidden_part(path)]


def _has_hidden_part(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


class CaseDirectory:
    """A case's directory and its record, `.written.json`.

    The record has the keys `job`, `input`, `recipe` (the cache key), `row_digests`, `labels`, `row`
    and `files` (the digests of each file).
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.record: Mapping[str, Any] = {}
        with suppress(FileNotFoundError, NotADirectoryError, ValueError):
            self.record = read_json(path / RECORD_FILE_NAME)

    @property
    def _file_digests(self) -> dict[str, list[str]]:
        """The recorded digests, except those of paths that could lie outside the directory."""
        return {
            name: digests
            for name, digests in self.record.get("files", {}).items()
            if not (Path(name).anchor or _has_hidden_part(Path(name)))
        }

    def list_edited_files(self) -> list[str]:
        """Return the files that hold a user's correction of the result."""
        return [
            name
            for name in _EDITABLE
            if is_protected(self.path / name, self._file_digests.get(name, ()))
        ]

    def find_protected_files(self, new_names: Iterable[str] = ()) -> list[str]:
        """Return the edited or foreign files that publishing `new_names` would replace."""
        files = self._file_digests
        names = dict.fromkeys([*_EDITABLE, *files, *new_names])
        return [name for name in names if is_protected(self.path / name, files.get(name, ()))]

    def list_other_scenes(self) -> list[Path]:
        """Return the scenes besides `scene.mrb`, under whose names Slicer may have saved edits."""
        return [path for path in self.path.glob("[!.]*.mrb") if path.name != SCENE_FILE_NAME]

    def list_saved_scenes(self) -> list[Path]:
        """Return the scenes that a user has saved, over `scene.mrb` or beside it."""
        is_edited = SCENE_FILE_NAME in self.list_edited_files()
        return self.list_other_scenes() + ([self.path / SCENE_FILE_NAME] if is_edited else [])

    def find_corrected_scene(self) -> Path | None:
        """Return the scene that a user has saved, or None if nothing was edited.

        Raises:
            InputError: There are several such scenes, or only another file was edited.
        """
        scenes = self.list_saved_scenes()
        if len(scenes) > 1:
            raise InputError(f"Its folder holds {len(scenes)} corrected scenes. Keep one.")
        if not scenes and (edited_files := self.list_edited_files()):
            raise InputError(
                f"{edited_files[0]} was edited, and only a correction in a scene can be read."
            )
        return scenes[0] if scenes else None

    def has_unedited_file(self, name: str) -> bool:
        """Return whether the file `name` exists as the batch wrote it."""
        path = self.path / name
        return path.exists() and not is_protected(path, self._file_digests.get(name, ()))

    def has_result(self, cache_key: str) -> bool:
        """Return whether the directory holds every file of a result with this `cache_key`."""
        is_current = self.record.get("recipe") == cache_key
        return is_current and all((self.path / file).exists() for file in self._file_digests)

    def publish_result(
        self, temporary_directory: Path, staging_directory: Path, record: Mapping[str, Any]
    ) -> None:
        """Copy a finished case from `temporary_directory` into this directory.

        `staging` is an unused path on the same file system.
        """
        names = list_case_files(temporary_directory)
        record = {
            **record,
            "files": {name: [compute_file_digest(temporary_directory / name)] for name in names},
        }
        try:
            write_json(staging_directory / RECORD_FILE_NAME, record)
            for name in names:
                (staging_directory / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(temporary_directory / name, staging_directory / name)
            if self.path.exists():
                self._replace_files(staging_directory, record)
            else:
                staging_directory.rename(self.path)
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)
        self.record = record

    def _replace_files(self, staging: Path, record: Mapping[str, Any]) -> None:
        """Replace the files, with `result.json` absent until the case is complete."""
        old_files, new_files = self._file_digests, record["files"]
        # The interim record lists both versions, so that neither is mistaken for a user edit.
        merged_files = {
            name: old_files.get(name, []) + new_files.get(name, [])
            for name in old_files | new_files
        }
        row = {"case": record["row"]["case"], **_INTERRUPTED}
        self._write_record(staging, {**record, "files": merged_files, "row": row, "recipe": None})
        for stale_name in (_RESULT, *(old_files.keys() - new_files.keys())):
            (self.path / stale_name).unlink(missing_ok=True)
            self._remove_empty_parents(stale_name)
        for name in (*(new_files.keys() - {_RESULT}), _RESULT, RECORD_FILE_NAME):
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(self.path / name)

    def _remove_empty_parents(self, name: str) -> None:
        with suppress(OSError):  # a directory that is not empty
            for parent in Path(name).parents[:-1]:
                (self.path / parent).rmdir()

    def archive_previous_result(self, staging_directory: Path, row: Mapping[str, Any]) -> None:
        """Move the previous result to a subdirectory after a failed rerun, and record `row`."""
        if not self.record:
            return
        self._write_record(staging_directory, {**self.record, "row": row, "recipe": None})
        shutil.rmtree(staging_directory)
        archive_directory = find_unused_path(self.path / "previous")
        for name in sorted(self._file_digests, key=lambda name: name != _RESULT):
            if (self.path / name).exists():
                (archive_directory / name).parent.mkdir(parents=True, exist_ok=True)
                with suppress(PermissionError):  # Windows cannot move a PDF that is being read
                    (self.path / name).replace(archive_directory / name)
                self._remove_empty_parents(name)

    def _write_record(self, staging: Path, record: Mapping[str, Any]) -> None:
        write_json(temporary_path := staging / ".record", record)
        temporary_path.replace(self.path / RECORD_FILE_NAME)
        self.record = record
