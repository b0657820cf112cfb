"""The panels' DICOM export."""

import pydicom
import pypdfium2

from support.dicom_checks import create_study_tags
from support.files import write_dicom
from support.film_panels import apply_mean_tracing
from support.panel_actions import click_button, wait_for_exports


def test_the_report_is_filed_under_the_chosen_source_or_the_databases(desktop, sample, tmp_path):
    import slicer

    (tmp_path / "source").mkdir()
    tags = create_study_tags(PixelSpacing=[0.2, 0.2])
    path = write_dicom(tmp_path / "source" / "film.dcm", sample, **tags)
    panel = desktop.open_module("CephLandmarks")
    click_button(desktop, panel, panel.picker.loadButton, str(path))
    apply_mean_tracing(desktop, panel)

    (tmp_path / "empty").mkdir()
    click_button(
        desktop, panel, panel.ui.dicomButton, tmp_path / "empty", True, tmp_path / "chosen"
    )
    wait_for_exports(desktop)
    assert "holds no DICOM image" in desktop.errors.pop()
    click_button(desktop, panel, panel.ui.dicomButton, path.parent, True, tmp_path / "chosen")

    slicer.dicomDatabase._files["1.2"] = path
    panel.image.node.SetAttribute("DICOM.instanceUIDs", "1.2")
    click_button(desktop, panel, panel.ui.dicomButton, True, tmp_path / "database")
    wait_for_exports(desktop)
    for name in ("chosen", "database"):
        report = pydicom.dcmread(tmp_path / name / "patient-report.dcm")
        assert report.StudyInstanceUID == tags["StudyInstanceUID"]
        pages = pypdfium2.PdfDocument(report.EncapsulatedDocument)
        assert "ANB" in pages[0].get_textpage().get_text_range()
