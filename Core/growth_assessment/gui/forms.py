"""Loading .ui files, connecting signals with error reporting, and common dialogs."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import qt
import slicer
from PIL.Image import Image
from slicer.i18n import tr as _

from growth_assessment.core.errors import InputError, WorkerError
from growth_assessment.io.error_log import report_unexpected_error
from growth_assessment.workflows.batch.output_directory import sanitize_directory_name

Widget = Any  # Qt's wrapped classes have no type information
APPLICATION_NAME = "GrowthAssessment"
WARNING_COLOR = "#c86400"
SEX_BOX_VALUES = (None, "female", "male")  # by the index of a `sexBox` item
_DIALOG_WIDTH_PIXELS = 480


def load_form(path: Path | str, layout: Widget) -> Any:
    """Load a .ui file into `layout`, and return its child widgets as attributes.

    A relative `path` refers to the shared forms in `layouts/`.
    """
    form = slicer.util.loadUI(str(Path(__file__).parent / "layouts" / path))
    form.setMRMLScene(slicer.mrmlScene)
    layout.addWidget(form)
    return slicer.util.childWidgetVariables(form)


@contextlib.contextmanager
def report_errors() -> Iterator[None]:
    """Show any error in a dialog instead of propagating it, and log an unexpected one."""
    try:
        yield
    except (InputError, WorkerError, OSError) as error:
        show_error(str(error))
    except Exception as error:  # Slicer would log its message, which may name a patient
        show_error(report_unexpected_error(error, "A panel action"))


def show_error(text: str) -> None:
    """Show `text` in a modal error dialog."""
    _show_message_box(text, qt.QMessageBox.Critical, qt.QMessageBox.Ok)


def show_warning(text: str) -> None:
    """Show `text` in a modal warning dialog."""
    _show_message_box(text, qt.QMessageBox.Warning, qt.QMessageBox.Ok)


def ask_confirmation(question: str) -> bool:
    """Show a Yes/No dialog, and return whether the user chose Yes."""
    buttons = qt.QMessageBox.Yes | qt.QMessageBox.No
    return bool(_show_message_box(question, qt.QMessageBox.Question, buttons) == qt.QMessageBox.Yes)


def _show_message_box(text: str, icon: object, buttons: object) -> object:
    """Show a dialog without logging `text`, which may name a patient.

    Slicer's `errorDisplay` and related functions write their text to the log.
    """
    return slicer.util.messageBox(
        text,
        windowTitle=APPLICATION_NAME,
        icon=icon,
        standardButtons=buttons,
        textFormat=qt.Qt.PlainText,
    )


def connect_signal(widget: Widget, signal: str, action: Callable[[], object]) -> None:
    """Connect `signal` to `action`, which takes no arguments, and report its errors."""

    def invoke_action() -> None:
        with report_errors():
            action()

    widget.connect(signal, invoke_action)


def connect_click(button: Widget, action: Callable[[], object]) -> None:
    """Connect the `clicked()` signal of `button` to `action`."""
    connect_signal(button, "clicked()", action)


def create_timer(interval_ms: int, action: Callable[[], object], single_shot: bool = False) -> Any:
    """Return a stopped QTimer that calls `action` on timeout."""
    timer = qt.QTimer()
    timer.interval = interval_ms
    timer.setSingleShot(single_shot)
    connect_signal(timer, "timeout()", action)
    return timer


def set_without_signals(widget: Widget, name: str, value: object) -> None:
    """Set the property `name` of `widget` with its signals blocked."""
    if getattr(widget, name) != value:
        was_blocked = widget.blockSignals(True)
        setattr(widget, name, value)
        widget.blockSignals(was_blocked)


def show_notes(label: Widget, notes: Sequence[str]) -> None:
    """Show `notes` in `label`, one per line. Hide the label if there are none."""
    label.text = "\n".join(notes)
    label.visible = bool(notes)


def show_rows(table: Widget, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Fill `table` and fit its height to `rows`, since the panel scrolls. Hide it if empty."""
    table.rowCount, table.columnCount = len(rows), len(header)
    table.setHorizontalHeaderLabels(list(header))
    for row, row_values in enumerate(rows):
        for column, text in enumerate(row_values):
            if table.item(row, column) is None:
                table.setItem(row, column, qt.QTableWidgetItem())
            table.item(row, column).setText(text)
    row_pixels = table.fontMetrics().height() + 6
    table.verticalHeader().minimumSectionSize = row_pixels
    table.verticalHeader().defaultSectionSize = row_pixels
    table.horizontalHeader().setFixedHeight(row_pixels + 2)
    table.horizontalHeader().stretchLastSection = True
    table.horizontalHeader().defaultAlignment = qt.Qt.AlignLeft | qt.Qt.AlignVCenter
    for column in range(len(header) - 1):
        table.resizeColumnToContents(column)
    table.setFixedHeight((len(rows) + 1) * row_pixels + 6)
    table.visible = bool(rows)


def set_bold(item: Widget, bold: bool = True) -> None:
    """Set the font weight of a table item."""
    font = item.font()
    if font.bold() != bold:
        font.setBold(bold)
        item.setFont(font)


def set_warning_color(item: Widget, needs_review: bool) -> None:
    """Give a table item the warning color, or restore its default color."""
    item.setData(
        qt.Qt.ForegroundRole, qt.QBrush(qt.QColor(WARNING_COLOR)) if needs_review else None
    )


def create_dialog(title: str) -> tuple[Widget, Widget]:
    """Return an empty dialog for `run_dialog`, and its layout."""
    dialog = qt.QDialog(slicer.util.mainWindow())
    dialog.windowTitle = title
    dialog.minimumWidth = _DIALOG_WIDTH_PIXELS
    return dialog, qt.QVBoxLayout(dialog)


def run_dialog[Value](dialog: Widget, read_value: Callable[[], Value]) -> Value | None:
    """Show `dialog` with OK and Cancel, delete it, and return `read_value()`; None on cancel.

    After an InputError from `read_value`, the dialog opens again with what the user typed.
    """
    buttons = qt.QDialogButtonBox()
    buttons.standardButtons = qt.QDialogButtonBox.Ok | qt.QDialogButtonBox.Cancel
    connect_signal(buttons, "accepted()", dialog.accept)
    connect_signal(buttons, "rejected()", dialog.reject)
    dialog.layout().addWidget(buttons)
    try:
        while dialog.exec_():
            try:
                return read_value()
            except InputError as error:
                show_error(str(error))
        return None
    finally:
        dialog.deleteLater()


def ask_choice(title: str, choices: Sequence[str]) -> str | None:
    """Return the item of `choices` that the user selects, or None on cancel."""
    dialog = qt.QInputDialog(slicer.util.mainWindow())
    dialog.setLabelText(title)
    dialog.setComboBoxItems(list(choices))
    return str(dialog.textValue()) if dialog.exec_() else None


def ask_text(question: str) -> str:
    """Return the text that the user enters, or an empty string on cancel."""
    return str(qt.QInputDialog.getText(slicer.util.mainWindow(), APPLICATION_NAME, question))


def ask_save_path(name: str, suffix: str) -> Path | None:
    """Return a path that ends in `suffix` from a save dialog, or None on cancel."""
    default_name = sanitize_directory_name(name) + suffix
    selection = qt.QFileDialog.getSaveFileName(
        slicer.util.mainWindow(), _("Save"), default_name, f"*{suffix}"
    )
    if not selection:
        return None
    if selection.lower().endswith(suffix):
        return Path(selection)
    path = Path(selection + suffix)  # the dialog did not confirm overwriting this path
    if path.exists() and not ask_confirmation(_("Replace '{name}'?").format(name=path.name)):
        return None
    return path


def ask_directory(title: str) -> Path | None:
    """Return the directory that the user selects, or None on cancel."""
    selection = qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), title)
    return Path(selection) if selection else None


def ask_open_path(title: str, filters: str) -> Path | None:
    """Return the existing file that the user selects, or None on cancel."""
    selection = qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), title, "", filters)
    return Path(selection) if selection else None


def show_image(label: Widget, image: Image | None) -> None:
    """Show `image` in `label`. Hide the label if it is None."""
    label.visible = image is not None
    if image is not None:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "image.bmp"
            image.save(path)
            label.pixmap = qt.QPixmap(str(path))
        label.setFixedHeight(image.height)  # or a crowded layout clips the image
