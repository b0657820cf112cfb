"""Discovery of the scan cases in files, directories and tables. A DICOM directory is one case."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from growth_assessment.core.errors import InputError
from growth_assessment.datasets.cohort import Case, read_cases
from growth_assessment.io.declared_sizes import list_data_files
from growth_assessment.io.file_formats import DICOM_SUFFIXES, is_zip
from growth_assessment.io.film import is_dicomdir
from growth_assessment.io.scan_files import SCAN_SUFFIXES
from growth_assessment.io.tables import is_table, sanitize_file_name
from growth_assessment.workflows.discovery.directories import (
    FILM,
    OTHER,
    RESULT,
    SCAN,
    classify_archive,
    classify_files,
    is_dicom_candidate,
    is_volume_file,
    list_entries,
)
from growth_assessment.workflows.discovery.films import SkippedFiles

_SUFFIXES = (*SCAN_SUFFIXES, *DICOM_SUFFIXES, ".zip")


def find_scans(inputs: Sequence[Path], skipped_files: SkippedFiles | None = None) -> list[Case]:
    """Return the scan cases in `inputs`. A missing path becomes a case, so that only it fails."""
    cases: list[Case] = []
    skipped_files = skipped_files or SkippedFiles()
    for path in dict.fromkeys(inputs):
        if path.is_dir():
            directory_cases = list(find_scans_in_directory(path))
            _record_skipped_files(path, directory_cases, skipped_files)
            if (
                len(directory_cases) == 1
                and directory_cases[0].image.parent == path
                and directory_cases[0].image.is_file()
            ):
                directory_cases = _name_after_directory(path, directory_cases)
            cases += _disambiguate_names(directory_cases, path)
        elif is_table(path):
            cases += map(_apply_default_name, read_cases(path))
        else:
            cases.append(Case(_derive_case_name(path), path))
    if not cases:
        input_names = ", ".join(map(str, inputs))
        raise InputError(f"No 3D scan was found in {input_names}{skipped_files.format_suffix()}")
    return cases


def _apply_default_name(case: Case) -> Case:
    is_unnamed = case.file is not None and not case.row.get_text("case")
    return replace(case, name=_derive_case_name(case.image)) if is_unnamed else case


def _derive_case_name(path: Path) -> str:
    path = Path(os.path.abspath(path))  # noqa: PTH100, since a link keeps its own name
    name = path.parent.name if is_dicomdir(path) else path.name
    suffix = next((suffix for suffix in _SUFFIXES if name.lower().endswith(suffix)), "")
    return sanitize_file_name(name[: len(name) - len(suffix)])


def find_scans_in_directory(directory: Path) -> Iterator[Case]:
    """Yield a case for each scan under `directory`. Their names may repeat."""
    try:
        paths = list_entries(directory)
    except OSError:  # it becomes a case, and gets an error row
        yield Case(_derive_case_name(directory), directory)
        return
    if any(map(is_dicomdir, paths)):
        yield Case(_derive_case_name(directory), directory)
    else:
        yield from _find_dicom_scans(directory, paths)
        yield from _find_scans_in_subdirectories(directory, paths)
    yield from (Case(_derive_case_name(path), path) for path in paths if _is_scan_file(path))


def _is_scan_file(path: Path) -> bool:
    return is_volume_file(path) or (is_zip(path) and SCAN in classify_archive(path))


def _find_scans_in_subdirectories(directory: Path, paths: Sequence[Path]) -> list[Case]:
    if not (subdirectories := [path for path in paths if path.is_dir()]):
        return []
    from growth_assessment.io.dicom.inventory import MIN_SLICES

    cases = [
        case
        for path in subdirectories
        for case in _name_after_directory(path, list(find_scans_in_directory(path)))
    ]
    # An archive that sorts by series gives each slice a directory if each has its own series UID.
    if len(cases) >= MIN_SLICES and all(_has_one_slice(case.image) for case in cases):
        return [Case(_derive_case_name(directory), directory)]
    return cases


def _has_one_slice(path: Path) -> bool:
    with suppress(OSError):
        return sum(map(is_dicom_candidate, list_entries(path))) == 1 and not any(
            map(is_dicomdir, path.iterdir())
        )
    return False


def _name_after_directory(directory: Path, cases: list[Case]) -> list[Case]:
    """Name a single DICOM scan after `directory`: exports nest it under names like ST0/SE0."""
    if len(cases) != 1 or is_volume_file(cases[0].image) or is_zip(cases[0].image):
        return cases
    return [replace(cases[0], name=_derive_case_name(directory))]


def _record_skipped_files(
    directory: Path, cases: Sequence[Case], skipped_files: SkippedFiles
) -> None:
    case_paths = {case.image for case in cases}
    with suppress(OSError):  # an unreadable case gets an error row
        case_paths.update(file for case in cases for file in list_data_files(case.image))
    for path, kind in classify_files(directory, excluded=case_paths):
        skipped_files.add_file(path, directory, kind if kind in (FILM, RESULT) else OTHER)


def _find_dicom_scans(directory: Path, paths: Sequence[Path]) -> list[Case]:
    """Return `directory` as a case if it holds slices, or else each multi-frame file in it."""
    if not any(map(is_dicom_candidate, paths)):  # pydicom is slow to import
        return []
    from growth_assessment.io.dicom.inventory import (
        MIN_SLICES,
        FileKind,
        has_slices,
        summarize_file,
    )

    summaries = []
    volume_cases = []
    slice_count = 0
    for path in filter(is_dicom_candidate, paths):
        summaries.append(summary := summarize_file(path))
        if summary.kind is FileKind.VOLUME:
            volume_cases.append(Case(_derive_case_name(path), path))
        if summary.kind is FileKind.SLICE:
            slice_count += 1
        if slice_count == MIN_SLICES:
            break
    if has_slices(summaries):
        return [Case(_derive_case_name(directory), directory)]
    return volume_cases


def _disambiguate_names(cases: Sequence[Case], root: Path) -> list[Case]:
    """Prefix each repeated case name with its directory, relative to `root`."""
    counts = Counter(case.name for case in cases)
    unique_cases = []
    for case in cases:
        if counts[case.name] > 1 and case.image != root:
            relative_path = (case.image.parent / case.name).relative_to(root)
            case = replace(case, name=sanitize_file_name(relative_path.as_posix()))
        unique_cases.append(case)
    return unique_cases
