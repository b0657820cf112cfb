"""Writing one patient's saved scenes as one PDF."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from growth_assessment.core.errors import InputError
from growth_assessment.core.job_spec import InputKind
from growth_assessment.core.letterhead import Letterhead
from growth_assessment.core.report import ReportEntry
from growth_assessment.io.letterhead import create_dicom_letterhead, read_required_dicom_fields
from growth_assessment.io.output_manifest import OutputManifest, create_protected_file_error
from growth_assessment.io.scratch import ScratchDirectory
from growth_assessment.mrml.bundles import create_private_scene, open_scene
from growth_assessment.workflows.batch.case_directory import CaseDirectory
from growth_assessment.workflows.patient_report.notices import append_notices, read_notice_entries
from growth_assessment.workflows.patient_report.pdf import write_patient_pdf
from growth_assessment.workflows.patient_report.sources import ResultSource, list_sources

_UNLINKED_BANNER = (
    "Check that all the images are of one patient: they were only saved in one scene."
)


def report_scenes(
    scene_paths: Sequence[Path],
    output_path: Path,
    selected_names: Sequence[str] = (),
    banner: str = "",
    letterhead: Letterhead | None = None,
    dicom_paths: Sequence[Path] = (),
) -> Path:
    """Write the report, and return its path.

    Args:
        scene_paths: The patient's `.mrb` files.
        output_path: A directory, or the path of the PDF.
        selected_names: The images and series to include; empty for all.
        banner: A warning to print on every page.
        letterhead: The clinic's and the patient's details to print.
        dicom_paths: DICOM images whose headers fill the empty fields of `letterhead`.
    """
    headers = [read_required_dicom_fields(path) for path in dicom_paths]
    entries: list[ReportEntry] = []
    notices: list[ReportEntry] = []
    available_names: list[str] = []
    image_digests: set[str] = set()
    for path in dict.fromkeys(scene_path.resolve() for scene_path in scene_paths):
        with create_private_scene() as scene:
            open_scene(scene, path)
            if not (sources := list_sources(scene)):
                raise InputError(f"'{path.name}' holds no result of any GrowthAssessment module.")
            available_names += [source.name for source in sources]
            if selected_names:
                sources = [source for source in sources if source.name in selected_names]
            elif not all(source.is_linked_to(sources[0].node) for source in sources):
                _check_distinct_ages(path, sources)
                banner = banner or _UNLINKED_BANNER
            for source in sources:
                entries += source.read_entries()
                notices += read_notice_entries(source.node)
                image_digests |= source.compute_content_digests()
    for name in selected_names:
        if name not in available_names:
            raise InputError(
                f"No result is named '{name}'. There are: {_format_names(available_names)}."
            )
    digests = [digest for entry in entries for digest in entry.patient_digests]
    letterhead = letterhead or Letterhead()
    if headers:
        letterhead = letterhead.fill_empty_fields(create_dicom_letterhead(headers, digests))
    with closing(ScratchDirectory()) as scratch:
        temporary_path = scratch.path / "patient-report.pdf"
        write_patient_pdf(append_notices(entries, notices), temporary_path, banner, letterhead)
        _release_assessment_report(scene_paths, output_path, temporary_path.name)
        return _publish_report(temporary_path, output_path, image_digests)


def _release_assessment_report(scene_paths: Sequence[Path], output_path: Path, name: str) -> None:
    """Let the report of a corrected scene replace the one that `assess` wrote beside it."""
    directory = output_path.parent if output_path.name == name else output_path
    is_beside_scene = directory.resolve() in (path.resolve().parent for path in scene_paths)
    if is_beside_scene and CaseDirectory(directory).has_unedited_file(name):
        OutputManifest(directory).register_file(name)


def _publish_report(temporary_path: Path, output_path: Path, image_digests: set[str]) -> Path:
    if output_path.suffix.lower() != ".pdf":
        return OutputManifest(output_path).publish_numbered_file(temporary_path, image_digests)
    manifest = OutputManifest(output_path.parent)
    if not manifest.can_replace(output_path.name, image_digests):
        raise create_protected_file_error(output_path)
    return manifest.publish_file(temporary_path, output_path.name, image_digests)


def _check_distinct_ages(path: Path, sources: Sequence[ResultSource]) -> None:
    """Raise InputError if several films, or several scans, do not all have distinct ages.

    A scene that was saved after a day's work can hold the images of many patients.
    """
    for kind in (InputKind.FILM, InputKind.SCAN):
        images = [source for source in sources if source.kind is kind]
        ages = {image.patient.age_years for image in images} - {None}
        if len(images) > max(len(ages), 1):
            raise InputError(
                f"'{path.name}' holds {len(images)} {kind}s that are not each dated, and they may "
                "be several people's. Name one patient's with --only, once for each of: "
                f"{_format_names([source.name for source in sources])}."
            )


def _format_names(names: Sequence[str]) -> str:
    return ", ".join(f"'{name}'" for name in dict.fromkeys(names))
