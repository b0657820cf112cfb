"""Discovery of the film cases in files, directories and tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from growth_assessment.core.errors import InputError
from growth_assessment.datasets.cohort import Case, read_cases
from growth_assessment.io.file_formats import DICOM_SUFFIXES
from growth_assessment.io.tables import is_table, sanitize_file_name, write_table
from growth_assessment.workflows.discovery.directories import (
    FILM,
    FILM_SUFFIXES,
    SCAN,
    SLICE,
    classify_files,
)

SKIPPED_TABLE = "passed-over.csv"


class SkippedFiles:
    """The files in the input directories that are not cases of the job."""

    def __init__(self) -> None:
        self._rows: dict[Path, dict[str, str]] = {}

    def add_file(self, path: Path, root: Path, kind: str) -> None:
        """Record `path`, relative to `root`. A slice is recorded as its scan's directory."""
        if kind == SLICE:
            path = path.parent
            kind = SCAN
        self._rows[path] = {
            "path": sanitize_file_name(path.relative_to(root).as_posix()),
            "kind": kind,
        }

    def __str__(self) -> str:
        """Return the count of each kind. It is printed, so it omits file names."""
        counts = Counter(row["kind"] for row in self._rows.values())
        return ", ".join(
            f"{count} {kind}s" if count > 1 else f"1 {kind}"
            for kind, count in sorted(counts.items())
        )

    def format_suffix(self) -> str:
        """Return the end of the error message for a search that found no case."""
        return f", only {self}." if self._rows else "."

    def write_listing(self, directory: Path) -> None:
        """Write the table of skipped files to `directory`, if there are any."""
        if self._rows:
            write_table(directory / SKIPPED_TABLE, list(self._rows.values()))


def find_cases(inputs: Sequence[Path]) -> list[Case]:
    """Return the film cases in `inputs`. A missing path becomes a case, so that only it fails."""
    cases: list[Case] = []
    skipped_files = SkippedFiles()
    for path in dict.fromkeys(inputs):
        if path.is_dir():
            cases += map(create_film_case, _find_film_files(path, skipped_files))
        elif is_table(path):
            cases += read_cases(path)
        else:
            cases.append(create_film_case(path))
    if not cases:
        raise create_no_film_error(inputs, skipped_files)
    return cases


def create_no_film_error(inputs: Sequence[Path], skipped_files: SkippedFiles) -> InputError:
    """Return the error of a search of `inputs` that found no case."""
    input_names = ", ".join(map(str, inputs))
    return InputError(f"No film was found in {input_names}{skipped_files.format_suffix()}")


def create_film_case(path: Path) -> Case:
    """Return the case of the film at `path`, named after its file."""
    name = (
        path.stem if path.suffix.lower() in (*FILM_SUFFIXES, *DICOM_SUFFIXES, ".zip") else path.name
    )
    return Case(sanitize_file_name(name), path)


def _find_film_files(directory: Path, skipped_files: SkippedFiles) -> Iterator[Path]:
    for path, kind in classify_files(directory):
        if kind == FILM:
            yield path
        else:
            skipped_files.add_file(path, directory, kind)


def build_input_columns(cases: Sequence[Case]) -> list[dict[str, str]]:
    """Return each case's extra columns: `input`, its distinguishing path, if file names repeat."""
    counts = Counter(case.name for case in cases)
    parts_by_index = {
        index: case.image.absolute().parts
        for index, case in enumerate(cases)
        if counts[case.name] > 1 and not case.row.cells
    }
    levels = zip(*(path_parts[:-1] for path_parts in parts_by_index.values()), strict=False)
    common_depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    columns_by_index = {
        index: {"input": sanitize_file_name("/".join(path_parts[common_depth:]))}
        for index, path_parts in parts_by_index.items()
    }
    return [columns_by_index.get(index, {}) for index in range(len(cases))]
