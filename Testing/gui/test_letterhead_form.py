"""The letterhead dialog of a panel's patient report."""

from pathlib import Path

from growth_assessment.datasets.mean_head import MEAN_FILM
from support.files import read_page_texts, write_dicom
from support.film_panels import apply_mean_tracing
from support.panel_actions import click_button, wait_for_exports


def get_dialog_widgets():
    import qt
    import slicer

    dialogs = slicer.util.mainWindow().findChildren(qt.QDialog)
    return slicer.util.childWidgetVariables(dialogs[-1])


def test_clinic_is_remembered_and_the_patient_is_not(desktop, sample, tmp_path):
    import slicer

    panel = desktop.open_module("CephLandmarks")
    click_button(desktop, panel, panel.picker.sampleButton)
    apply_mean_tracing(desktop, panel)

    def enter_details_with_missing_logo():
        ui = get_dialog_widgets()
        ui.clinicEdit.plainText = "The clinic"
        ui.logoPath.currentPath = str(tmp_path / "missing.png")
        ui.patientNameEdit.text = "Secret name"
        ui.birthDateEdit.text = "2015-03-04"
        ui.commentsEdit.plainText = "Secret comment"
        ui.signatureBox.checked = True
        return True

    def correct_logo():
        assert "not an existing file" in desktop.errors.pop()
        get_dialog_widgets().logoPath.currentPath = str(MEAN_FILM)
        return True

    def request_dicom_details():
        ui = get_dialog_widgets()
        assert (ui.clinicEdit.plainText, Path(ui.logoPath.currentPath)) == ("The clinic", MEAN_FILM)
        ui.dicomBox.checked = True
        return True

    button = panel.ui.reportButton
    first_path, second_path = tmp_path / "first.pdf", tmp_path / "second.pdf"
    click_button(desktop, panel, button, enter_details_with_missing_logo, correct_logo, first_path)
    dicom_path = write_dicom(tmp_path / "film.dcm", sample, PatientName="Second^Patient")
    click_button(desktop, panel, button, request_dicom_details, dicom_path, second_path)
    wait_for_exports(desktop)
    for text in ("The clinic", "Secret name", "Born 2015-03-04", "Secret comment", "Signature"):
        assert text in read_page_texts(first_path)[0]
    second_text = " ".join(read_page_texts(second_path))
    assert "The clinic" in second_text
    assert "Second, Patient" in second_text
    assert not any(text in second_text for text in ("Secret", "2015-03-04", "Signature"))
    settings = slicer.app.userSettings()
    assert not any("Secret" in str(settings.value(key)) for key in settings.allKeys())
