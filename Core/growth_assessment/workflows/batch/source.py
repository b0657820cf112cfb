"""Digests that identify a case's input across runs."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from growth_assessment.io.declared_sizes import list_data_files
from growth_assessment.io.file_formats import is_zip
from growth_assessment.io.files import compute_file_digest
from growth_assessment.io.film import is_dicomdir
from growth_assessment.workflows.batch.case_directory import RECORD_FILE_NAME


@dataclass(frozen=True)
class InputSource:
    """An input file or directory, identified by its location and by its content."""

    path: Path | None  # None for a row that names no image
    series: str | None = None

    @cached_property
    def location_digest(self) -> str | None:
        """The digest of the resolved path and the series, or None without a path."""
        # Path.resolve raises on links that form a loop.
        return (
            self._hash_with_series(os.fsencode(os.path.realpath(self.path))) if self.path else None
        )

    @cached_property
    def content_digest(self) -> str | None:
        """The digest of the content, or None if it cannot be read."""
        if self.path is None:
            return None
        try:
            if files := _list_component_files(self.path):
                return self._hash_with_series(
                    "".join(sorted(map(compute_file_digest, files))).encode()
                )
            return compute_file_digest(self.path)
        except OSError:
            return None

    def _hash_with_series(self, content: bytes) -> str:
        return hashlib.sha256(content + (self.series or "").encode(errors="replace")).hexdigest()


def _list_component_files(path: Path) -> list[Path]:
    """Return the files of a multi-file image, or an empty list for a single file."""
    if path.is_dir():
        from growth_assessment.io.dicom.series import list_dicom_files

        # The output directory may lie inside the input, and hold a DICOM export.
        result_directories = {record.parent for record in path.glob(f"*/**/{RECORD_FILE_NAME}")}
        files = list_dicom_files(path, include_subdirectories=True)
        return [file for file in files if result_directories.isdisjoint(file.parents)]
    if is_zip(path):  # it may hold several series
        return [path]
    if is_dicomdir(path):
        return _list_component_files(path.parent)
    if voxel_files := list_data_files(path):
        return [path, *voxel_files]
    return []
