"""Discovery of the films and scans in one patient's directory."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from growth_assessment.core.errors import InputError
from growth_assessment.core.job_spec import InputKind
from growth_assessment.datasets.cohort import Case, read_cases
from growth_assessment.io.declared_sizes import list_data_files
from growth_assessment.io.file_formats import UNSUPPORTED_FILM_SUFFIXES, is_zip
from growth_assessment.io.film import describe_unsupported_format
from growth_assessment.io.image_screening import PHOTOGRAPH_REASON, describe_non_radiograph
from growth_assessment.io.patient_digest import read_header_fields, remove_case_and_accents
from growth_assessment.io.tables import (
    find_table,
    normalize_name,
    normalize_unicode,
    sanitize_file_name,
)
from growth_assessment.workflows.discovery.directories import (
    FILM,
    RESULT,
    SCAN,
    SLICE,
    classify_files,
    is_dicom_candidate,
)
from growth_assessment.workflows.discovery.films import create_film_case
from growth_assessment.workflows.discovery.scans import find_scans_in_directory

MAX_IMAGE_COUNTS = {InputKind.FILM: 60, InputKind.SCAN: 10}
_REASONS_BY_MODALITY = {"XC": PHOTOGRAPH_REASON, "IO": "The image is an intraoral radiograph."}
_OTHER_REASON = "The file is neither a film nor a scan."
_HIDDEN_DETAIL = "x"


@dataclass
class PatientFiles:
    """The contents of one patient's directory.

    Attributes:
        cases: The candidate films and the scans. Only a job can tell whether a film is lateral.
        skipped: The reason that each other file or directory is passed over.
        detail_patterns: Regular expressions for the patient's name, ID and birth date in DICOM.
    """

    directory: Path
    cases: dict[InputKind, list[Case]] = field(default_factory=lambda: defaultdict(list))
    skipped: dict[Path, str] = field(default_factory=dict)
    detail_patterns: set[str] = field(default_factory=set, repr=False)

    def hide_details(self, text: str) -> str:
        """Return `text` without the patient's details, after which exports name their files."""
        redacted_text = folded_text = remove_case_and_accents(text)
        for pattern in sorted(self.detail_patterns, key=lambda pattern: (-len(pattern), pattern)):
            redacted_text = re.sub(pattern, _HIDDEN_DETAIL, redacted_text)
        return text if redacted_text == folded_text else normalize_unicode(redacted_text)

    def format_path(self, path: Path) -> str:
        """Return `path` relative to the directory, without the patient's details."""
        return self.hide_details(sanitize_file_name(path.relative_to(self.directory).as_posix()))


def find_patient_files(directory: Path, output_directory: Path) -> PatientFiles:
    """Classify everything under `directory`, except `output_directory` if it lies inside.

    Raises:
        InputError: `directory` is missing, mixes patients or exceeds `MAX_IMAGE_COUNTS`.
    """
    if not directory.is_dir():
        raise InputError("The path is not a directory. Give the directory of the patient's images.")
    files = PatientFiles(directory)
    kinds = dict(classify_files(directory))
    if output_directory != directory and output_directory.is_relative_to(directory):
        kinds = {path: kinds[path] for path in kinds if not path.is_relative_to(output_directory)}
    if dicom_paths := [path for path in kinds if is_zip(path) or is_dicom_candidate(path)]:
        from growth_assessment.io.dicom import patients

        dicom_patients = patients.read_patients(dicom_paths)
        patients.check_one_dicom_patient(dicom_patients)
        files.detail_patterns = patients.list_patient_details(dicom_patients)
    table = find_table(directory, "cases")
    listed_cases = (
        {case.image: case for case in read_cases(table, ["image"])} if table.exists() else {}
    )
    people = {normalize_name(case.row.get_text("person")) for case in listed_cases.values()}
    if len(people - {""}) > 1:
        raise InputError(
            f"The person column of {table.name} names different patients. Give each patient a "
            "directory of their own."
        )
    kinds.pop(table, None)
    _add_scans(files, kinds, listed_cases)
    _add_films(files, kinds)
    for kind, cases in files.cases.items():
        if len(cases) > MAX_IMAGE_COUNTS[kind]:
            raise InputError(
                f"The directory holds {len(cases)} {kind}s, and one patient may have at most "
                f"{MAX_IMAGE_COUNTS[kind]}. Give each patient a directory of their own."
            )
    _apply_table_rows(files, listed_cases)
    return files


def _add_films(files: PatientFiles, kinds: Mapping[Path, str]) -> None:
    for path, kind in kinds.items():
        if kind == FILM:
            if reason := _describe_non_film(path):
                files.skipped[path] = reason
            else:
                files.cases[InputKind.FILM].append(create_film_case(path))
        elif kind == RESULT:
            files.skipped[path] = "The directory holds earlier results."
        elif kind not in (SCAN, SLICE):
            files.skipped[path] = _OTHER_REASON
    for case in files.cases[InputKind.SCAN]:
        with suppress(OSError):  # an unreadable scan fails when it is read
            for data_file in list_data_files(case.image):
                files.skipped.pop(data_file, None)


def _describe_non_film(path: Path) -> str | None:
    """Return why `path` is not a film, if that is evident without a network."""
    with suppress(InputError, OSError):  # an unreadable film fails when it is read
        if path.suffix.lower() in UNSUPPORTED_FILM_SUFFIXES:
            return describe_unsupported_format(path)
        if fields := read_header_fields(path, ["Modality", "ImageType"], is_film=True):
            if "LOCALIZER" in fields["ImageType"]:
                return "The image is a scan's scout view."
            return _REASONS_BY_MODALITY.get(fields["Modality"])
        return describe_non_radiograph(path)
    return None


def _add_scans(
    files: PatientFiles, kinds: Mapping[Path, str], listed_cases: Mapping[Path, Case]
) -> None:
    scan_paths = [path for path, kind in kinds.items() if kind in (SCAN, SLICE) or is_zip(path)]
    if not scan_paths:
        return
    cases = {case.image: case for case in find_scans_in_directory(files.directory)}
    paths_by_image = defaultdict(list)
    for path in scan_paths:
        image = next((image for image in (path, *path.parents) if image in cases), None)
        paths_by_image[image].append(path)
    for image, case in cases.items():
        if not paths_by_image[image]:  # such as a DICOMDIR that indexes only films
            continue
        if image in listed_cases and listed_cases[image].series:
            files.cases[InputKind.SCAN].append(case)
        elif image.is_dir():
            files.cases[InputKind.SCAN] += _split_studies(files, case, paths_by_image[image])
        else:
            files.cases[InputKind.SCAN] += _split_archive(files, case) if is_zip(image) else [case]


def _split_archive(files: PatientFiles, case: Case) -> list[Case]:
    """Apply `_split_studies` to a zip archive, which is extracted only if it has several series."""
    from growth_assessment.io.dicom.archive import extract_dicom, summarize_archive
    from growth_assessment.io.dicom.inventory import FileKind

    with suppress(InputError, OSError):  # an unreadable scan fails when it is read
        scan_kinds = FileKind.SLICE, FileKind.VOLUME, FileKind.CAPTURE
        summaries = [file for file in summarize_archive(case.image) if file.kind in scan_kinds]
        if len({summary.series_uid for summary in summaries}) > 1:
            with extract_dicom(case.image) as directory:
                return list(_split_studies(files, case, sorted(directory.glob("*.dcm"))))
    return [case]


def _split_studies(files: PatientFiles, case: Case, paths: Sequence[Path]) -> Iterator[Case]:
    """Yield a case for the largest field of view of each study in a DICOM directory."""
    from growth_assessment.io.dicom.series import name_stacks, read_stacks

    stacks = [stack for stack in read_stacks(filter(is_dicom_candidate, paths)) if stack.is_volume]
    if not stacks:
        files.skipped[case.image] = "The DICOM slices are too few to be a scan."
        return
    stacks = [stack for stack in stacks if stack.is_tomogram] or stacks  # as the reader selects
    if len(stacks) == 1:
        yield case
        return
    series_by_date = defaultdict(list)
    for series, stack in name_stacks(stacks).items():
        first_slice = stack.slices[0]
        area_mm2 = np.prod(stack.shape) * np.prod(first_slice.spacing_mm)
        positions = [part.position for part in stack.slices if part.position.size]
        volume_mm3 = area_mm2 * np.linalg.norm(np.ptp(positions, axis=0)) if positions else 0
        study_date = read_header_fields(first_slice.path, ["StudyDate"])["StudyDate"]
        series_by_date[study_date].append((volume_mm3, len(stack.slices), series))
    unused_series = []
    for candidates in series_by_date.values():
        *smaller, (_, _, series) = sorted(candidates)
        unused_series += [name for _, _, name in smaller]
        yield replace(case, row=replace(case.row, cells={"series": series}))
    if unused_series:
        files.skipped[case.image] = (
            f"Series {', '.join(unused_series)}: a scan of the same day has a larger field of view."
        )


def _apply_table_rows(files: PatientFiles, listed_cases: Mapping[Path, Case]) -> None:
    """Give each image its row of `cases.csv`, and refuse a row that names no image."""
    known_paths = set(files.skipped)
    for cases in files.cases.values():
        for index, case in enumerate(cases):
            known_paths.add(case.image)
            if listed := listed_cases.get(case.image):
                cells = {**listed.row.cells, "series": listed.series or case.series or ""}
                cases[index] = replace(case, row=replace(listed.row, cells=cells))
    for path, listed in listed_cases.items():
        if path not in known_paths:
            raise InputError(
                f"{listed.row.source_location}: image is not a film or scan of this directory."
            )
