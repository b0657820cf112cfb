"""Discovery of a film job's cases: films, and the scans from which films are to be derived."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from growth_assessment.core.errors import InputError
from growth_assessment.datasets.cohort import Case
from growth_assessment.io.file_formats import is_zip
from growth_assessment.io.film import is_dicomdir
from growth_assessment.io.tables import is_table
from growth_assessment.workflows.discovery.directories import (
    FILM,
    SCAN,
    SLICE,
    classify_archive,
    classify_files,
    is_dicom_candidate,
    is_volume_file,
)
from growth_assessment.workflows.discovery.films import (
    SkippedFiles,
    create_film_case,
    create_no_film_error,
    find_cases,
)
from growth_assessment.workflows.discovery.scans import find_scans


def is_scan_path(path: Path) -> bool:
    """Return whether `path`, which names one image, is a scan. A zip with a film is a film."""
    if path.is_dir() or is_dicomdir(path) or is_volume_file(path):
        return True
    if is_zip(path):
        return classify_archive(path) == {SCAN}
    if not is_dicom_candidate(path):
        return False
    from growth_assessment.io.dicom.inventory import FileKind, summarize_file

    return summarize_file(path).kind is FileKind.VOLUME


def find_films_and_scans(
    inputs: Sequence[Path], skipped_files: SkippedFiles, include_scans: bool = False
) -> tuple[list[Case], set[Path]]:
    """Return the cases in `inputs`, and the paths of those that were found to be scans.

    A scan is a case if it is named, or if its input directory holds no film. `include_scans` adds
    the scans that lie among films. The rows of a table are not classified.
    """
    cases: list[Case] = []
    scan_paths: set[Path] = set()
    for path in dict.fromkeys(inputs):
        film_cases: list[Case] = []
        scan_cases: list[Case] = []
        if path.is_dir():
            film_cases, scan_cases = _search_directory(path, skipped_files, include_scans)
        elif not is_table(path) and is_scan_path(path):
            scan_cases = find_scans([path])
        else:
            film_cases = find_cases([path])
        cases += film_cases + scan_cases
        scan_paths.update(case.image for case in scan_cases)
    if not cases:
        raise create_no_film_error(inputs, skipped_files)
    return cases, scan_paths


def _search_directory(
    directory: Path, skipped_files: SkippedFiles, include_scans: bool
) -> tuple[list[Case], list[Case]]:
    kinds = dict(classify_files(directory))
    film_cases = [create_film_case(path) for path, kind in kinds.items() if kind == FILM]
    scan_cases = []
    if (include_scans or not film_cases) and {SCAN, SLICE} & set(kinds.values()):
        with suppress(InputError):  # no scan was found
            scan_cases = find_scans([directory])
    for path, kind in kinds.items():
        if kind != FILM and not (scan_cases and kind in (SCAN, SLICE)):
            skipped_files.add_file(path, directory, kind)
    return film_cases, scan_cases
