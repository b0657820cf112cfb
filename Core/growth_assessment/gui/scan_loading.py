"""The buttons and dialogs that load a scan, in the film and the scan panels."""

from collections.abc import Callable
from pathlib import Path

from slicer.i18n import tr as _

from growth_assessment.core.errors import InputError
from growth_assessment.gui import forms
from growth_assessment.gui.scan_logic import load_scan
from growth_assessment.mrml.scan_node import ScanNode

_SCAN_FILTERS = _("Scans ({patterns});;All files (*)").format(
    patterns="*.nii *.nii.gz *.nrrd *.nhdr *.mha *.mhd *.dcm *.zip"
)


def connect_scan_buttons(
    file_button: forms.Widget, directory_button: forms.Widget, on_load: Callable[[ScanNode], None]
) -> None:
    """Make each button ask for a path, load its scan, and pass that to `on_load`."""

    def load_path(path: Path | None) -> None:
        if path and (scan := load_chosen_series(path)):
            on_load(scan)

    forms.connect_click(
        file_button, lambda: load_path(forms.ask_open_path(_("Load a scan"), _SCAN_FILTERS))
    )
    forms.connect_click(
        directory_button, lambda: load_path(forms.ask_directory(_("Load a DICOM folder")))
    )


def load_chosen_series(path: Path) -> ScanNode | None:
    """Load the scan at `path`, and ask which if it has several. Return None on cancellation."""
    try:
        return load_scan(path)
    except InputError as error:
        series_list = str(error).partition("series column of a cases.csv: ")[2]
        if not series_list:
            raise
        lines = series_list.replace("; ", "\n")
        question = _("Which series? Type its number:")
        series = forms.ask_text(f"{lines}\n\n{question}")
        return load_scan(path, series) if series else None
