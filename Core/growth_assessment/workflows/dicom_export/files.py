"""Writing the DICOM files of one patient. This module does not import Slicer."""

import os
from collections.abc import Sequence
from pathlib import Path

from pydicom import Dataset

from growth_assessment.core.errors import InputError
from growth_assessment.core.scene_image import SceneImage
from growth_assessment.io.dicom import derived_objects
from growth_assessment.io.dicom.header import read_header
from growth_assessment.io.dicom.segmentation import create_segmentation
from growth_assessment.io.dicom.series import Stack
from growth_assessment.io.dicom.source_search import DicomSource, find_sources, open_stacks
from growth_assessment.io.files import atomic_write
from growth_assessment.io.output_manifest import generate_numbered_names
from growth_assessment.io.patient_digest import (
    DICOM_KEYWORDS,
    PatientDigest,
    compute_patient_digest,
    has_different_patients,
)
from growth_assessment.workflows.dicom_export.requests import DicomFiles

_REPORT_FILE_NAME, _TEETH_FILE_NAME = "patient-report.dcm", "teeth.dcm"
_EXPORT_KEYWORDS = ("Manufacturer", "SOPClassUID", "StudyInstanceUID", "ReferencedSeriesSequence")


def write_dicom_files(
    report_path: Path,
    images: Sequence[SceneImage],
    source_paths: Sequence[Path],
    output_directory: Path,
) -> DicomFiles:
    """Write the report and the teeth of `images` as DICOM.

    The report belongs to the latest study among the sources, and the teeth to their scan's.

    Args:
        report_path: The patient report.
        images: The films and scans that the report covers.
        source_paths: The DICOM files, directories or zip archives to search for `images`.
        output_directory: The directory of the files. Only an earlier export of the same study is
            replaced.

    Raises:
        InputError: The source is missing, is not DICOM, is another patient's, or lacks `images`.
    """
    with derived_objects.suppress_value_warnings(), open_stacks(source_paths) as stacks:
        sources = _match_images(images, _select_patient_stacks(images, stacks))
        headers = [_read_first_header(source) for source in sources.values()]
        if has_different_patients([_compute_header_digest(header) for header in headers]):
            raise InputError("The images belong to different patients in the DICOM source.")
        document = derived_objects.create_pdf_object(
            report_path.read_bytes(), max(headers, key=_get_study_order), list(sources.values())
        )
        datasets = [(_REPORT_FILE_NAME, document)] + [
            (_TEETH_FILE_NAME, create_segmentation(image.teeth, source))
            for image, source in sources.items()
            if image.teeth
        ]
        paths = [_write_dataset(dataset, name, output_directory) for name, dataset in datasets]
    warnings = [
        f"'{image.name}' is not among the DICOM images, so "
        + ("its teeth are not exported." if image.teeth else "the report does not refer to it.")
        for image in images
        if image not in sources and image.sample is not None
    ]
    return DicomFiles(paths, warnings)


def _write_dataset(dataset: Dataset, name: str, output_directory: Path) -> Path:
    """Write `dataset` as `name`, or as a numbered variant rather than replace an unrelated file."""
    candidates = (output_directory / candidate for candidate in generate_numbered_names(name))
    path = next(path for path in candidates if _can_replace(path, dataset))
    with atomic_write(path) as temporary_path:
        dataset.save_as(temporary_path, enforce_file_format=True)
    return path


def _can_replace(path: Path, dataset: Dataset) -> bool:
    """Return whether `path` is free, or holds an earlier export for the same study and series."""
    if not os.path.lexists(path):
        return True
    try:
        existing = read_header(path)
        return all(existing.get(keyword) == dataset.get(keyword) for keyword in _EXPORT_KEYWORDS)
    except (InputError, OSError):
        return False


def _select_patient_stacks(images: Sequence[SceneImage], stacks: Sequence[Stack]) -> list[Stack]:
    digests = [digest for image in images for digest in image.patient_digests]
    patient_stacks = [
        stack
        for stack in stacks
        if not has_different_patients(
            [*digests, _compute_header_digest(read_header(stack.slices[0].path))]
        )
    ]
    if not patient_stacks:
        raise InputError(
            "The DICOM source is another patient's: its ID, name or birth date differs from that "
            "of the assessed images."
        )
    return patient_stacks


def _match_images(
    images: Sequence[SceneImage], stacks: Sequence[Stack]
) -> dict[SceneImage, DicomSource]:
    """Return the source of each image that has one among `stacks`."""
    sources = {}
    for image in images:
        candidates = find_sources(image, stacks)
        if len({_read_first_header(source).StudyInstanceUID for source in candidates}) > 1:
            raise InputError(
                f"The DICOM source holds '{image.name}' in several studies. Give only the copy "
                "that is in the PACS."
            )
        if candidates:
            sources[image] = candidates[0]
    if not sources:
        sources = _match_derived_film(images, stacks)
    if not sources:
        names = ", ".join(dict.fromkeys(f"'{image.name}'" for image in images))
        raise InputError(
            f"No image in the DICOM source has the pixels of {names or 'a film or scan'}, so the "
            "study is unknown. Give the DICOM images that were assessed."
        )
    return sources


def _match_derived_film(
    images: Sequence[SceneImage], stacks: Sequence[Stack]
) -> dict[SceneImage, DicomSource]:
    """Match a derived film, whose scan is not in the scene, with the patient's only scan."""
    volumes = [stack for stack in stacks if stack.is_volume]
    derived_films = [image for image in images if image.sample is None and image.patient_digests]
    if len(volumes) != 1 or len(derived_films) != 1:
        return {}
    source = DicomSource(volumes[0].slices)
    return {derived_films[0]: source} if _compute_header_digest(_read_first_header(source)) else {}


def _read_first_header(source: DicomSource) -> Dataset:
    return derived_objects.read_source_header(source.slices[0].path)


def _compute_header_digest(header: Dataset) -> PatientDigest:
    return compute_patient_digest(*(str(header.get(keyword) or "") for keyword in DICOM_KEYWORDS))


def _get_study_order(header: Dataset) -> tuple[str, ...]:
    """Return a key that sorts studies by date and time, ignoring any separators."""
    values = (str(header.get(keyword) or "") for keyword in ("StudyDate", "StudyTime"))
    return tuple("".join(filter(str.isdigit, value)) for value in values)
