"""The user actions that a test performs, and the checks that end every test."""

import sys
import time

import numpy as np
import slicer
from PIL import Image
from PySide6 import QtCore

from . import mrml_widgets, packages, qt, sample_data, scene, user
from .ctk_widgets import ctkCollapsibleButton
from .module_manager import modules
from .segment_editor import qMRMLSegmentEditorWidget
from .slice_view import SIZE

_PANEL_WIDTH = 480


class Desktop:
    """One run of Slicer with an empty scene.

    widget = desktop.open_module("CephLandmarks")
    desktop.answers.append(True)  # Yes to the next question
    widget.ui.applyButton.click()
    desktop.wait_until(lambda: desktop.errors)
    assert "no film" in desktop.errors.pop()  # an error left in the list fails the test
    """

    answers = user.answers
    questions = user.questions
    errors = user.errors
    warnings = user.warnings
    infos = user.infos
    opened_urls = user.opened_urls
    missing_packages = packages.missing
    installed_packages = packages.installed
    samples = sample_data.sources

    def __init__(self):
        user.reset_state()
        packages.reset_state()
        self.samples.clear()
        self._window = slicer.app._open_main_window()
        self._window.resize(_PANEL_WIDTH, SIZE[1])
        scene.clear_scene()
        slicer.app.clipboard().clear()
        slicer.app.userSettings().clear()
        slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
        self._red = slicer.app.layoutManager().sliceWidget("Red")
        self._red.setSliceOrientation("Axial")
        # Qt and VTK pass a callback's exception to this hook, and then continue.
        self._excepthook = sys.excepthook
        sys.excepthook = lambda kind, error, traceback: user.failures.append(error)

    def open_module(self, name, directory=None):
        """Leave the current module, enter the module `name`, and return its Widget."""
        modules.load_module(name, directory)
        modules.select_module(name)
        self._process_events()
        return modules.get_widget(name)

    def leave_module(self):
        """Leave the current module, as when the user switches to a built-in one."""
        modules.leave_module()
        self._process_events()

    def wait_until(self, condition, timeout=120):
        """Process events until `condition()` is truthy, and return its value."""
        deadline = time.monotonic() + timeout
        self._process_events()
        while not (result := condition()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"Still waiting after {timeout} s. Errors shown: {self.errors}")
            time.sleep(0.01)
            self._process_events()
        return result

    def press_key(self, key):
        """Activate the only enabled shortcut for `key`, such as "Ctrl+Z". Qt ignores duplicates."""
        sections = self._window.findChildren(ctkCollapsibleButton)
        collapsed_shortcuts = [
            shortcut
            for section in sections
            if section.collapsed
            for shortcut in section.findChildren(qt.QShortcut)
        ]
        active_shortcuts = [
            shortcut
            for shortcut in self._window.findChildren(qt.QShortcut)
            if shortcut.key == qt.QKeySequence(key)
            and shortcut.enabled
            and shortcut.parent().visible
            and shortcut.parent().enabled
            and shortcut not in collapsed_shortcuts
        ]
        if len(active_shortcuts) != 1:
            raise LookupError(f"{len(active_shortcuts)} enabled shortcuts answer to {key}")
        QtCore.QMetaObject.invokeMethod(active_shortcuts[0], "activated")
        self._process_events()

    def click_in_view(self, ras):
        """Click the Red view at the world position `ras`."""
        self._send_mouse_stroke([self._red._view.to_view_position(ras)])

    def drag_in_view(self, from_ras, to_ras):
        """Drag the mouse between two world positions in the Red view."""
        ends = [self._red._view.to_view_position(ras) for ras in (from_ras, to_ras)]
        self._send_mouse_stroke(np.linspace(*ends, 4).round().astype(int).tolist())

    def paint_sphere(self, ras, radius_mm):
        """Apply the Segment Editor's active effect to a sphere at the world position `ras`."""
        (editor,) = modules.current_panel.findChildren(qMRMLSegmentEditorWidget)
        editor._paint_sphere(ras, radius_mm)
        self._process_events()

    def capture_red_view(self):
        """Return the Red view as a (rows, columns, RGB) array, top row first."""
        self._process_events()
        return self._red._view.capture_pixels()

    def capture_3d_view(self):
        self._process_events()
        return slicer.app.layoutManager()._three_d_view.capture_pixels()

    def _capture_four_up_view(self):
        manager = slicer.app.layoutManager()
        red, green, yellow = (
            manager.sliceWidget(name)._view.capture_pixels() for name in manager.sliceViewNames()
        )
        mosaic = np.vstack([np.hstack([red, self.capture_3d_view()]), np.hstack([green, yellow])])
        return np.array(Image.fromarray(mosaic).reduce(2))

    def save_screenshot(self, path):
        """Save the module's panel beside the Red view, or beside all four in that layout."""
        pixels = self.capture_red_view()
        if slicer.app.layoutManager().layout == slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView:
            pixels = self._capture_four_up_view()
        view = qt.QImage(pixels.data, *SIZE, 3 * SIZE[0], qt.QImage.Format_RGB888)
        # Slicer scrolls a long panel, where this window would compress it.
        self._window.resize(_PANEL_WIDTH, 4 * SIZE[1])
        self._process_events()
        panel = self._window.grab()
        image = qt.QImage(panel.width() + view.width(), view.height(), qt.QImage.Format_RGB888)
        image.fill(qt.Qt.black)
        with qt.QPainter(image) as painter:
            painter.drawPixmap(0, 0, panel)
            painter.drawImage(panel.width(), 0, view)
        if not image.save(str(path)):
            raise OSError(f"Could not write {path}")

    def check_errors(self):
        """Raise once for callback failures, unexpected error dialogs and unused answers."""
        self._process_events()
        for record, problem in (
            (self.errors, "The test did not take these errors"),
            (self.answers, "No dialog asked for these answers"),
        ):
            remaining = list(record)
            record.clear()
            if remaining:
                raise AssertionError(f"{problem}: {remaining}")

    def close(self):
        try:
            modules.shut_down_modules()
            mrml_widgets.release_scene()
            scene.clear_scene()
            self.check_errors()
        finally:
            self._window.objectName = ""
            self._window.deleteLater()
            qt.QApplication.sendPostedEvents(None, QtCore.QEvent.Type.DeferredDelete)
            sys.excepthook = self._excepthook

    def _send_mouse_stroke(self, positions):
        view = self._red._view
        view.render_frame()  # markups are picked by where they were last drawn
        events = [
            ("MouseMoveEvent", positions[0]),
            ("LeftButtonPressEvent", positions[0]),
            *(("MouseMoveEvent", position) for position in positions[1:]),
            ("LeftButtonReleaseEvent", positions[-1]),
        ]
        for event, position in events:
            view.send_event(event, position)
            self._process_events()

    def _process_events(self):
        slicer.app.processEvents()
        if user.failures:
            first = user.failures[0]
            user.failures.clear()
            raise AssertionError(f"A callback or dialog failed: {first!r}") from first
