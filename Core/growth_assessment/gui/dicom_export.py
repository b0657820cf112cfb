"""The button that writes one patient's report and teeth as DICOM files, in the background."""

from collections.abc import Sequence
from pathlib import Path

from slicer.i18n import tr as _

from growth_assessment.core.job_spec import InputKind
from growth_assessment.gui import forms
from growth_assessment.gui.dicom_database import list_database_files
from growth_assessment.gui.exports import run_in_background
from growth_assessment.gui.patient_report import ask_report_export, select_report_sources
from growth_assessment.mrml.image_node import ImageNode
from growth_assessment.workflows.dicom_export.requests import DicomExportRequest, DicomFiles
from growth_assessment.workflows.dicom_export.scene_images import is_derived_film, read_scene_images
from growth_assessment.workflows.patient_report.sources import ResultSource


def export_dicom(image: ImageNode) -> None:
    """Ask for the patient's results, their DICOM source and a directory, and write the files."""
    if not (sources := select_report_sources(image)):
        return
    if not (source_paths := _find_source_paths(sources)):
        return
    if not (report_export := ask_report_export(sources)):
        return
    if output_directory := forms.ask_directory(_("Save the DICOM files in")):
        request = DicomExportRequest(
            report_export,
            read_scene_images(sources),
            source_paths,
            output_directory.absolute(),
        )
        run_in_background(request, "DICOM", _show_warnings)


def _find_source_paths(sources: Sequence[ResultSource]) -> list[Path]:
    """Return the images' files in Slicer's DICOM database, and ask for the others' directory.

    The list is empty if the user cancels.
    """
    images = [source for source in sources if source.kind is not InputKind.SERIES]
    file_lists = [
        list_database_files(source.node) for source in images if not is_derived_film(source)
    ]
    paths = [path for files in file_lists for path in files]
    if paths and all(file_lists):
        return paths
    directory = forms.ask_directory(_("Choose the directory of the original DICOM images"))
    return [*paths, directory.absolute()] if directory else []


def _show_warnings(files: DicomFiles) -> None:
    if files.warnings:
        forms.show_warning("\n".join(files.warnings))
