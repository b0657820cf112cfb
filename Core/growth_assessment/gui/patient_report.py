"""The button that writes one patient's results to a PDF in the background."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import qt
from slicer.i18n import tr as _

from growth_assessment.core.errors import InputError
from growth_assessment.core.exports import Export
from growth_assessment.core.letterhead import Letterhead
from growth_assessment.gui import forms, packages
from growth_assessment.gui.dicom_database import list_database_files
from growth_assessment.gui.exports import write_in_background
from growth_assessment.gui.letterhead_form import LetterheadForm
from growth_assessment.io.letterhead import create_dicom_letterhead, read_required_dicom_fields
from growth_assessment.mrml.image_node import ImageNode
from growth_assessment.workflows.patient_report.notices import append_notices, read_notice_entries
from growth_assessment.workflows.patient_report.pdf import check_one_patient, write_patient_pdf
from growth_assessment.workflows.patient_report.sources import ResultSource, list_sources


def export_patient_report(image: ImageNode) -> None:
    """Ask which results in the scene belong to the patient of `image`, and export their report."""
    if not (sources := select_report_sources(image)):
        return
    if not (export := ask_report_export(sources)):
        return
    if path := forms.ask_save_path(f"{image.node.GetName()} report", ".pdf"):
        write_in_background(export, path)


def ask_report_export(sources: Sequence[ResultSource]) -> Export | None:
    """Ask for the letterhead, and return the export of `sources` as they are; None on cancel."""
    entries = [entry for source in sources for entry in source.read_entries()]
    notices = [entry for source in sources for entry in read_notice_entries(source.node)]
    entries = append_notices(entries, notices)
    check_one_patient(entries)
    digests = [digest for entry in entries for digest in entry.patient_digests]
    dialog, layout = forms.create_dialog(_("Report details"))
    form = LetterheadForm(layout)

    def read_letterhead() -> Letterhead:
        letterhead = form.submit_letterhead()
        if not form.prints_dicom_details:
            return letterhead
        headers = map(read_required_dicom_fields, _find_dicom_files(sources))
        return letterhead.fill_empty_fields(create_dicom_letterhead(headers, digests))

    letterhead = forms.run_dialog(dialog, read_letterhead)
    return partial(write_patient_pdf, entries, letterhead=letterhead) if letterhead else None


def _find_dicom_files(sources: Sequence[ResultSource]) -> list[Path]:
    """Return one file of each image in Slicer's DICOM database, or else ask for a file."""
    if paths := [path for source in sources for path in list_database_files(source.node)[:1]]:
        return paths
    if path := forms.ask_open_path(_("Choose one of the patient's original DICOM files"), ""):
        return [path]
    raise InputError(_("The patient's details cannot be read without a DICOM file."))


def select_report_sources(image: ImageNode) -> list[ResultSource]:
    """Return the results of the patient of `image`; none if the user cancels or lacks packages."""
    sources = [
        source
        for source in list_sources(image.node.GetScene())
        if not ImageNode(source.node).is_blind
    ]
    if not sources:
        raise InputError(_("There is nothing to report yet: no image in the scene has a result."))
    if [source.node for source in sources] != [image.node]:
        sources = _ask_patient_sources(sources, image)
    if not sources or not packages.ensure_report_packages():
        return []
    requirements = {package for source in sources for package in source.list_report_packages()}
    if requirements and not packages.ensure_installed(" ".join(sorted(requirements))):
        return []
    return sources


def _ask_patient_sources(sources: Sequence[ResultSource], image: ImageNode) -> list[ResultSource]:
    """Return the sources that the user checks; none if the dialog is cancelled.

    A scene may hold several patients, so only the sources linked to `image` start checked.
    """
    dialog, layout = forms.create_dialog(_("Patient report"))
    source_list = qt.QListWidget()
    for row, source in enumerate(sources):
        source_list.addItem(_format_source(source))
        state = qt.Qt.Checked if source.is_linked_to(image.node) else qt.Qt.Unchecked
        source_list.item(row).setCheckState(state)
    layout.addWidget(qt.QLabel(_("Tick all that is of this one patient:")))
    layout.addWidget(source_list)

    def list_checked_sources() -> list[ResultSource]:
        return [
            source
            for row, source in enumerate(sources)
            if source_list.item(row).checkState() == qt.Qt.Checked
        ]

    return forms.run_dialog(dialog, list_checked_sources) or []


def _format_source(source: ResultSource) -> str:
    details = [source.kind.value]
    if source.patient.sex:
        details.append(source.patient.sex)
    if source.patient.age_years:
        details.append(f"{source.patient.age_years:.1f} years")
    return f"{source.name} ({', '.join(details)})"
