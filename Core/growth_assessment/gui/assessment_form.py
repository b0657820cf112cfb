"""The button that assesses a patient's directory in the background, and opens the results."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer
from slicer.i18n import tr as _

from growth_assessment.core.errors import InputError
from growth_assessment.core.patient import Patient
from growth_assessment.gui import forms, packages
from growth_assessment.gui.background import run_with_busy_dialog
from growth_assessment.gui.letterhead_form import LetterheadForm
from growth_assessment.mrml.image_node import list_images
from growth_assessment.mrml.patient_identity import get_patient_key
from growth_assessment.workflows.assessment.batches import create_assessment_batch
from growth_assessment.workflows.assessment.settings import REPORT_FILE_NAME, AssessmentSettings
from growth_assessment.workflows.batch.case_directory import SCENE_FILE_NAME, CaseDirectory
from growth_assessment.workflows.batch.runner import Batch, Outcome

if TYPE_CHECKING:
    from growth_assessment.gui.panel import Panel

_DEFAULT_OUTPUT_NAME = "assessment"  # inside the patient's directory


class AssessmentForm:
    """Runs one patient's assessment from a timer, and adds its scene to the open one."""

    def __init__(self, layout: forms.Widget, panel: "Panel[Any]") -> None:
        self.ui = forms.load_form("Assessment.ui", layout)
        self.settings_ui: Any = None  # the widgets of the dialog, while it is open
        self._panel = panel
        self._batch: Batch | None = None
        self._unopened_directory: Path | None = None
        self._timer = forms.create_timer(20, self._poll_assessment)
        forms.connect_click(self.ui.startButton, self._start_assessment)
        forms.connect_click(self.ui.cancelButton, self.cancel_assessment)
        forms.show_notes(self.ui.notesLabel, [])
        self._update_widgets()

    @property
    def is_running(self) -> bool:
        """Whether an assessment is running, or its scene has yet to be opened."""
        return bool(self._timer.active)

    def cancel_assessment(self) -> None:
        """Stop the assessment. The patient's earlier results are kept."""
        batch = self._batch
        self._batch = self._unopened_directory = None
        self._timer.stop()
        self._update_widgets()
        if batch:
            batch.close()

    def _start_assessment(self) -> None:
        directory = forms.ask_directory(_("Choose the folder of one patient's films and scans"))
        if directory is None or (settings := self._ask_settings(directory)) is None:
            return
        if not packages.ensure_installed(f"{packages.ALL_JOBS} {packages.REPORTS}"):
            return
        logic = self._panel.logic
        models = [Path(model_directory) for model_directory in logic.models]
        settings = replace(settings, models=models, options=logic.batch_options)
        create_batch = partial(create_assessment_batch, [directory], settings)
        self._batch = run_with_busy_dialog(_("Starting the assessment..."), create_batch)
        forms.show_notes(self.ui.notesLabel, [])
        self._timer.start()
        self._update_widgets()

    def _ask_settings(self, directory: Path) -> AssessmentSettings | None:
        """Return the settings, or None on cancel. No value carries over from another patient."""
        dialog, layout = forms.create_dialog(_("Assess a patient"))
        self.settings_ui = ui = forms.load_form("AssessmentSettings.ui", layout)
        ui.outputPath.currentPath = str(directory / _DEFAULT_OUTPUT_NAME)
        letterhead_form = LetterheadForm(layout)

        def read_settings() -> AssessmentSettings:
            return AssessmentSettings(
                Path(ui.outputPath.currentPath or directory / _DEFAULT_OUTPUT_NAME),
                Patient(ui.ageBox.value or None, forms.SEX_BOX_VALUES[ui.sexBox.currentIndex]),
                mm_per_pixel=ui.pixelSizeBox.value or None,
                letterhead=letterhead_form.submit_letterhead(),
                prints_dicom_details=letterhead_form.prints_dicom_details,
            )

        settings = forms.run_dialog(dialog, read_settings)
        self.settings_ui = None
        return settings

    def _poll_assessment(self) -> None:
        if batch := self._batch:
            try:
                outcomes = batch.run_step()
            except OSError:
                self.cancel_assessment()
                raise
            self._update_widgets()
            if outcomes:
                self._finish_assessment(outcomes[0])
        elif self._unopened_directory and self._can_open_scene():
            directory = self._unopened_directory
            self.cancel_assessment()
            self._open_scene(directory)

    def _finish_assessment(self, outcome: Outcome) -> None:
        self.cancel_assessment()
        if not (outcome.directory / SCENE_FILE_NAME).exists():
            raise InputError(outcome.message)
        notes = [outcome.message] if outcome.message else []
        if (report_path := outcome.directory / REPORT_FILE_NAME).exists():
            notes.append(_("The report is {path}").format(path=report_path))
        forms.show_notes(self.ui.notesLabel, notes)
        self._unopened_directory = outcome.directory
        self._timer.start()
        self._update_widgets()

    def _can_open_scene(self) -> bool:
        """Return whether another image can be selected without interrupting the user."""
        panel = self._panel
        return panel.is_entered and panel.is_idle and panel.labelling.directory is None

    def _open_scene(self, directory: Path) -> None:
        """Add the patient's scene, unless it is open: the open one may hold unsaved corrections."""
        key = CaseDirectory(directory).record.get("recipe")
        nodes = [node for node in list_images(slicer.mrmlScene) if get_patient_key(node) == key]
        if key and nodes:
            self._panel.select_among(nodes)
        else:
            self._panel.import_scene(directory / SCENE_FILE_NAME)

    def _update_widgets(self) -> None:
        ui = self.ui
        ui.startButton.enabled = not self.is_running
        ui.progressBar.visible = ui.cancelButton.visible = self.is_running
        ui.progressBar.value = round(100 * self._batch.progress) if self._batch else 100
