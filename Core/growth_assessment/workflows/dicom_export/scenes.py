"""Exporting one patient's saved scenes, and their report, as DICOM."""

from collections.abc import Sequence
from pathlib import Path

from growth_assessment.mrml.bundles import create_private_scene, open_scene
from growth_assessment.workflows.dicom_export.files import write_dicom_files
from growth_assessment.workflows.dicom_export.requests import DICOM_DIRECTORY_NAME, DicomFiles
from growth_assessment.workflows.dicom_export.scene_images import read_scene_images
from growth_assessment.workflows.patient_report.sources import list_sources


def export_scenes_as_dicom(
    scene_paths: Sequence[Path],
    report_path: Path,
    source_paths: Sequence[Path],
    selected_names: Sequence[str] = (),
) -> DicomFiles:
    """Write the DICOM files to a subdirectory beside `report_path`.

    Args:
        scene_paths: The patient's `.mrb` files.
        report_path: The patient report that was written from them.
        source_paths: The DICOM files, directories or zip archives that hold the scenes' images.
        selected_names: The images that the report covers; empty for all.
    """
    images = []
    for path in dict.fromkeys(scene_path.resolve() for scene_path in scene_paths):
        with create_private_scene() as scene:
            open_scene(scene, path)
            sources = list_sources(scene)
            if selected_names:
                sources = [source for source in sources if source.name in selected_names]
            images += read_scene_images(sources)
    output_directory = report_path.parent / DICOM_DIRECTORY_NAME
    return write_dicom_files(report_path, images, source_paths, output_directory)
