"""The base class of all four modules' Widget classes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from growth_assessment.core.exports import Export
from growth_assessment.datasets.cohort import Case
from growth_assessment.gui import forms, packages
from growth_assessment.gui.assessment_form import AssessmentForm
from growth_assessment.gui.batch_form import BatchForm
from growth_assessment.gui.dicom_export import export_dicom
from growth_assessment.gui.exports import finish_exports, write_in_background
from growth_assessment.gui.image_panel import ImagePanel
from growth_assessment.gui.labelling_form import LabellingForm
from growth_assessment.gui.logic import Logic
from growth_assessment.gui.patient_report import export_patient_report
from growth_assessment.gui.training_form import TrainingForm
from growth_assessment.mrml.image_node import ImageNode
from growth_assessment.workflows.batch.batches import validate_models


class Panel[Image: ImageNode](ImagePanel[Image]):
    """The common frame (Panel.ui) around a module's own form.

    A module calls `set_up_panel`, and implements `run_job`, `update_widgets`, `get_watched_nodes`
    and `accept_displayed_result`.
    """

    job: str
    main_button: tuple[str, str]  # its text and its tool tip

    def __init__(self, parent: Any = None) -> None:
        self._export_buttons: list[forms.Widget] = []
        ImagePanel.__init__(self, parent)

    def run_job(self, image: Image, /) -> None:
        """Start the module's job on `image`."""
        raise NotImplementedError

    def update_widgets(self, image: Image | None, /) -> None:
        """Update the module's own widgets. Never show a prediction for a blind image."""
        raise NotImplementedError

    def begin_case(self, image: Image, case: Case, /) -> None:
        """Display a case that is opened for labelling."""
        self.select_image(image)

    def list_flagged(self, image: Image, /) -> list[str]:
        """Return the names of the predictions that are flagged and not yet reviewed."""
        return []

    def accept_displayed_result(self, image: Image, /) -> None:
        """Turn the prediction into the rater's label, except for the items of `list_flagged`."""
        raise NotImplementedError

    def set_up_panel(self, logic: Logic) -> None:
        """Load the common forms and the module's own form, and connect them to `logic`."""
        ScriptedLoadableModuleWidget.setup(self)
        self.logic = logic
        self.ui = ui = forms.load_form("Panel.ui", self.layout)
        self.layout.addStretch(1)
        self.add_form(self.moduleName, ui.moduleFrame)
        self.observe_scene(ui.pickerFrame.layout())
        self.model = forms.load_form("Model.ui", ui.advancedSection.layout())
        self.batch_form = BatchForm(ui.folderSection.layout(), self.job, logic, self.kind.noun)
        self.assessment = AssessmentForm(ui.assessmentFrame.layout(), self)
        self.labelling = LabellingForm(self)
        self.training = TrainingForm(ui.trainingSection.layout(), self.job, logic)
        ui.applyButton.text, ui.applyButton.toolTip = self.main_button
        forms.connect_click(ui.applyButton, self._run_main_job)
        forms.connect_click(ui.cancelButton, self.runner.cancel_job)
        forms.connect_click(ui.reportButton, partial(self.run_on_image, export_patient_report))
        forms.connect_click(ui.dicomButton, partial(self.run_on_image, export_dicom))
        forms.connect_signal(self.model.path, "currentPathChanged(QString)", self._apply_model_path)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.StartCloseEvent, self._stop_labelling)

    def add_form(self, name: str, frame: forms.Widget) -> None:
        """Load the module's `UI/<name>.ui` into `frame`, and add its widgets to `ui`."""
        form = forms.load_form(self.resourcePath(f"UI/{name}.ui"), frame.layout())
        vars(self.ui).update(vars(form))

    def enter(self) -> None:
        """Warm up the worker when the user opens the module."""
        ImagePanel.enter(self)
        with forms.report_errors():
            if self.logic.has_packages():
                self.logic.worker.prepare(self.logic.create_warm_up_request())

    def exit(self) -> None:
        """Pause labelling when the user leaves the module."""
        ImagePanel.exit(self)
        with forms.report_errors():
            self.labelling.pause_labelling()

    def cleanup(self) -> None:
        """Stop labelling, batches and training, and wait for pending exports."""
        self._stop_labelling()
        self.batch_form.cancel_batch()
        self.assessment.cancel_assessment()
        self.training.cancel_training()
        finish_exports()
        ImagePanel.cleanup(self)

    @property
    def is_blind(self) -> bool:
        """Whether the selected image is being labelled blind."""
        return bool((image := self.image) and image.is_blind)

    def can_run(self) -> bool:
        """Validate the selected models, and return whether the required packages are available.

        The user is offered the installation of missing packages.
        """
        validate_models(self.job, [Path(directory) for directory in self.logic.models])
        return bool(self.logic.ensure_packages())

    def add_export(
        self, button: forms.Widget, suffix: str, write: Callable[[Image, Path], None], tag: str = ""
    ) -> None:
        """Make `button` ask for a path and call `write` on the GUI thread.

        The suggested file name is the image's name, `tag` and `suffix`.
        """

        def export_file(image: Image) -> None:
            if suffix == ".pdf" and not packages.ensure_report_packages():
                return
            if path := forms.ask_save_path(image.node.GetName() + tag, suffix):
                write(image, path)

        self._export_buttons.append(button)
        forms.connect_click(button, partial(self.run_on_image, export_file))

    def add_background_export(
        self,
        button: forms.Widget,
        suffix: str,
        create_export: Callable[[Image], Export],
        tag: str = "",
    ) -> None:
        """Make `button` export a PDF, image or mesh that a worker process renders."""
        self.add_export(
            button, suffix, lambda image, path: write_in_background(create_export(image), path), tag
        )

    def enable_exports(self, enabled: bool) -> None:
        """Enable or disable the export buttons. They are always disabled for a blind image."""
        for button in self._export_buttons:
            button.enabled = enabled and not self.is_blind

    def redraw_panel(self, image: Image | None) -> None:
        """Update the common widgets and the module's own."""
        ui = self.ui
        allows_prediction = image is not None and not image.is_blind
        model = self.logic.getParameterNode().GetParameter("Model")
        forms.set_without_signals(self.model.path, "currentPath", model)
        self.batch_form.update_widgets()
        ui.applyButton.enabled = allows_prediction and not self.runner.is_running
        ui.reportButton.enabled = ui.dicomButton.enabled = allows_prediction
        self.update_all_widgets(image)
        ui.progressFrame.visible = self.runner.is_running
        self.labelling.update_widgets()

    def update_all_widgets(self, image: Image | None, /) -> None:
        """Call `update_widgets`. Intermediate base classes extend this for their forms."""
        self.update_widgets(image)

    def _run_main_job(self) -> None:
        if self.can_run():
            self.stop_tools()
            self.run_on_image(self.run_job)

    def _stop_labelling(self, *_args: object) -> None:
        with forms.report_errors():
            self.labelling.stop_labelling()

    def _apply_model_path(self) -> None:
        self.logic.getParameterNode().SetParameter("Model", self.model.path.currentPath)
        self.schedule_refresh()
