"""The fields of a report's letterhead, in a dialog."""

import re
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from growth_assessment.core.letterhead import Letterhead, parse_date
from growth_assessment.gui import forms
from growth_assessment.io.letterhead import read_logo

_CLINIC_KEY = "GrowthAssessment/Clinic"
_LOGO_KEY = "GrowthAssessment/ClinicLogoPath"


class LetterheadForm:
    """Starts with the clinic and logo in the user's settings. No other field is ever stored."""

    def __init__(self, layout: forms.Widget) -> None:
        self.ui = forms.load_form("Letterhead.ui", layout)
        settings = slicer.app.userSettings()
        self.ui.clinicEdit.plainText = settings.value(_CLINIC_KEY) or ""
        self.ui.logoPath.currentPath = settings.value(_LOGO_KEY) or ""

    @property
    def prints_dicom_details(self) -> bool:
        """Whether the user asked for the patient's details from DICOM."""
        return bool(self.ui.dicomBox.checked)

    def submit_letterhead(self) -> Letterhead:
        """Return the typed values and store the clinic's, or raise InputError if one is invalid."""
        ui = self.ui
        logo_path = ui.logoPath.currentPath.strip()
        birth_text = ui.birthDateEdit.text.strip()
        image_date_texts = re.findall(r"[^\s,;]+", ui.imageDatesEdit.text)
        letterhead = Letterhead(
            clinic=ui.clinicEdit.plainText,
            logo_png=read_logo(Path(logo_path)) if logo_path else b"",
            patient_name=ui.patientNameEdit.text,
            patient_id=ui.patientIdEdit.text,
            birth_date=parse_date(birth_text, _("date of birth")) if birth_text else None,
            image_dates=[parse_date(text, _("date of an image")) for text in image_date_texts],
            comments=ui.commentsEdit.plainText,
            has_signature_line=bool(ui.signatureBox.checked),
            signer=ui.signerEdit.text,
        )
        settings = slicer.app.userSettings()
        settings.setValue(_CLINIC_KEY, letterhead.clinic)
        settings.setValue(_LOGO_KEY, logo_path)
        return letterhead
