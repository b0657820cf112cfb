"""The form that runs a job on a directory of films or scans."""

import platform
import shlex
import subprocess
from functools import partial
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from growth_assessment.core.errors import InputError
from growth_assessment.gui import forms, packages
from growth_assessment.gui.background import run_with_busy_dialog
from growth_assessment.gui.logic import Logic
from growth_assessment.workflows.batch.batches import BatchSettings
from growth_assessment.workflows.batch.runner import Batch

_BATCH_SCRIPT = Path(__file__).parents[2] / "Resources" / "GrowthAssessmentBatch.py"
_PROGRESS_FORMAT = _("%v of %m")  # QProgressBar's placeholders for the value and the maximum


class BatchForm:
    """Runs a batch from a timer, and shows its progress and the equivalent command line."""

    def __init__(self, layout: forms.Widget, job: str, logic: Logic, noun: str) -> None:
        self.ui = ui = forms.load_form("Folder.ui", layout)
        self._job = job
        self._logic = logic
        takes_films = noun == "film"
        ui.inputCaption.text = _("Films:") if takes_films else _("Scans:")
        ui.pixelSizeCaption.visible = ui.pixelSizeBox.visible = takes_films
        ui.includeScansBox.visible = takes_films
        self.batch: Batch | None = None
        self._timer = forms.create_timer(20, self._poll_batch)
        for path in (ui.inputPath, ui.outputPath):
            forms.connect_signal(path, "currentPathChanged(QString)", self.update_widgets)
        forms.connect_signal(ui.pixelSizeBox, "valueChanged(double)", self.update_widgets)
        forms.connect_signal(ui.jobsBox, "valueChanged(int)", self.update_widgets)
        forms.connect_signal(ui.includeScansBox, "toggled(bool)", self.update_widgets)
        forms.connect_click(ui.startButton, self._start_batch)
        forms.connect_click(ui.cancelButton, self.cancel_batch)
        self.update_widgets()

    def cancel_batch(self) -> None:
        """Stop the batch and log its summary. The results of finished cases are kept."""
        batch = self.batch
        self.batch = None
        self._timer.stop()
        self.update_widgets()
        if batch:
            batch.close()
            self.ui.log.appendPlainText(batch.summary)

    def _start_batch(self) -> None:
        ui, logic = self.ui, self._logic
        if not ui.inputPath.currentPath or not ui.outputPath.currentPath:
            raise InputError(_("Choose the folder of images, and a folder for the results."))
        if logic.ensure_packages() and packages.ensure_report_packages():
            models = [Path(model_directory) for model_directory in logic.models]
            output_directory = Path(ui.outputPath.currentPath)
            settings = BatchSettings(
                output_directory,
                models,
                ui.pixelSizeBox.value or None,
                worker_count=ui.jobsBox.value,
                options=logic.batch_options,
                include_scans=ui.includeScansBox.checked,
            )
            create_batch = partial(
                logic.create_batch, self._job, [Path(ui.inputPath.currentPath)], settings
            )
            self.batch = run_with_busy_dialog(_("Listing the images..."), create_batch)
            ui.log.plainText = self.batch.skipped_files_notice
            ui.progressBar.maximum = self.batch.case_count
            ui.progressBar.value = 0
            ui.progressBar.format = _PROGRESS_FORMAT
            self._timer.start()
            self.update_widgets()

    def _poll_batch(self) -> None:
        batch = self.batch
        assert batch
        try:
            outcomes = batch.run_step()
        except OSError:
            self.cancel_batch()
            raise
        for outcome in outcomes:
            if outcome.status in ("failed", "kept"):
                self.ui.log.appendPlainText(f"{outcome.name}: {outcome.message}")
        self.ui.progressBar.value = len(batch.outcomes)
        self.ui.progressBar.format = ", ".join(filter(None, [_PROGRESS_FORMAT, batch.time_left]))
        if batch.is_done:
            self.cancel_batch()

    def update_widgets(self) -> None:
        """Update the buttons and the displayed command line."""
        ui = self.ui
        is_running = self.batch is not None
        ui.startButton.enabled = not is_running
        ui.cancelButton.enabled = ui.progressBar.visible = is_running
        # Slicer has no launcher on macOS.
        executable = slicer.app.launcherExecutableFilePath or slicer.app.applicationFilePath()
        arguments = [executable, "--no-main-window"]
        arguments += ["--python-script", str(_BATCH_SCRIPT), "--", self._job]
        arguments += [ui.inputPath.currentPath or "INPUT", "-o", ui.outputPath.currentPath or "OUT"]
        if ui.pixelSizeBox.value:
            arguments += ["--pixel-size", f"{ui.pixelSizeBox.value:g}"]
        if ui.includeScansBox.checked:
            arguments.append("--include-scans")
        if ui.jobsBox.value > 1:
            arguments += ["--jobs", str(ui.jobsBox.value)]
        for model_directory in self._logic.models:
            arguments += ["--model", model_directory]
        for option, value in self._logic.batch_options.items():
            arguments += [f"--{option}", value]
        ui.commandEdit.text = format_command(arguments)


def format_command(arguments: list[str]) -> str:
    """Quote `arguments` for this platform's shell."""
    if platform.system() == "Windows":  # Slicer.exe is a GUI program: it prints only to a pipe
        return f"{subprocess.list2cmdline(arguments)} 2>&1 | more"
    return shlex.join(arguments)
