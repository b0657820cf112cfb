"""The directories of a patient's earlier assessments, such as `P01`, and their corrected scenes."""

import glob
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from growth_assessment.io.files import compute_file_digest, read_json
from growth_assessment.workflows.batch.case_directory import SCENE_FILE_NAME, CaseDirectory
from growth_assessment.workflows.batch.output_directory import sanitize_directory_name


@dataclass(frozen=True)
class CorrectedScene:
    """A scene that holds a user's corrections.

    Attributes:
        image_keys: The images that `assess` carried into it. None if the user saved it.
    """

    path: Path
    image_keys: Sequence[str] | None = None

    def is_image_corrected(self, key: str) -> bool:
        """Return whether the image with `key` counts as corrected, if the scene has it."""
        return self.image_keys is None or key in self.image_keys

    def describe_use(self, image_names: Sequence[str]) -> str:
        """Return the note that names the images which are taken from the scene."""
        scene = f"the corrected scene in '{self.path.parent.name}'"
        if not image_names:
            return f"No assessed image is in {scene}, so these results lack its corrections."
        return f"Taken from {scene}: {', '.join(image_names)}. Any other image is uncorrected."


class PatientRevisions:
    """The directories beside `case_directory` that have the patient's name and one of the images.

    Args:
        case_name: The name of the patient's directory.
        case_directory: The directory of the new results.
        row_digests: The digests of the patient's images.
    """

    def __init__(
        self, case_name: str, case_directory: CaseDirectory, row_digests: Sequence[str]
    ) -> None:
        self._name = name = sanitize_directory_name(case_name)
        self._current = case_directory
        paths = case_directory.path.parent.glob(f"{glob.escape(name)}*")
        directories = [  # the highest number first
            CaseDirectory(path)
            for path in sorted(paths, key=lambda path: (len(path.name), path.name), reverse=True)
            if re.fullmatch(r"(-\d+)?", path.name[len(name) :])
        ]
        self._directories = [
            directory
            for directory in directories
            if set(row_digests) & set(directory.record.get("row_digests", ()))
        ]
        self._saved_paths = [
            path
            for directory in self._directories
            for path in sorted(directory.list_saved_scenes(), key=os.path.getmtime, reverse=True)
        ]

    def list_scenes(self) -> list[CorrectedScene]:
        """Return the scenes that a user saved, the latest first, and then those built from them.

        The latter keep the corrections if a saved scene is deleted.
        """
        scenes = [CorrectedScene(path) for path in self._saved_paths]
        for directory in self._directories:
            path = directory.path / SCENE_FILE_NAME
            with suppress(OSError, ValueError):
                keys = read_json(directory.path / "result.json").get("corrected_keys")
                if keys and path.exists() and path not in self._saved_paths:
                    scenes.append(CorrectedScene(path, keys))
        return scenes

    def compute_scene_digests(self) -> list[str]:
        """Return the digests of the scenes that a user saved in the other directories."""
        paths = [path for path in self._saved_paths if path.parent != self._current.path]
        return sorted(map(compute_file_digest, paths))

    def list_notes(self) -> list[str]:
        """Return why the results are in a numbered directory."""
        current_name = self._current.path.name
        notes = [
            f"{edited_files[0]} in '{directory.path.name}' was edited and is kept. The new results "
            f"are in '{current_name}'."
            for directory in self._directories
            if directory.path != self._current.path
            and (edited_files := directory.find_protected_files())
        ]
        if not notes and current_name != self._name:
            notes.append(
                f"The results are in '{current_name}', since the name '{self._name}' was in use "
                "for other images."
            )
        return notes
