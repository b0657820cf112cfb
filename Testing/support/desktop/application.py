"""`slicer.app`. It has no main window until the fixture opens one."""

import os
import shlex
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import slicer

from . import qt
from .layout import qSlicerLayoutManager


class ctkDICOMDatabase:
    """The stand-in for `slicer.dicomDatabase`. Tests register paths in `_files` by UID."""

    def __init__(self):
        self._files = {}

    def fileForInstance(self, instance_uid, /):
        return str(self._files.get(instance_uid, ""))


class qSlicerApplication(qt.QObject):
    _SIGNALS = ("startupCompleted()", "aboutToQuit()")

    applicationName = property(lambda self: "Slicer")
    applicationVersion = property(lambda self: "5.12.4")
    launcherExecutableFilePath = property(lambda self: "Slicer")
    majorVersion = property(lambda self: 5)
    minorVersion = property(lambda self: 12)
    temporaryPath = property(lambda self: self._temporary.name)
    cachePath = property(lambda self: f"{self.temporaryPath}/cache")

    clipboard = staticmethod(qt.QApplication.clipboard)
    topLevelWidgets = staticmethod(qt.QApplication.topLevelWidgets)
    setOverrideCursor = staticmethod(qt.QApplication.setOverrideCursor)
    restoreOverrideCursor = staticmethod(qt.QApplication.restoreOverrideCursor)
    processEvents = staticmethod(qt.QApplication.processEvents)

    def __init__(self):
        qt_application = qt.QApplication.instance() or qt.QApplication(["Slicer"])
        super().__init__()
        self._qt_application = qt_application
        self._temporary = tempfile.TemporaryDirectory(prefix="Slicer-")
        self._logic = slicer.vtkSlicerApplicationLogic()
        self._options = SimpleNamespace(
            noMainWindow=True, runPythonAndExit=False, testingEnabled=False
        )
        self._layout_manager = None
        self._exit_status = None
        settings_path = f"{self.temporaryPath}/Slicer.ini"
        self._settings = qt.QSettings(settings_path, qt.QSettings.Format.IniFormat)
        self._install_python_launcher()

    def applicationFilePath(self):
        return "/Applications/Slicer.app/Contents/MacOS/Slicer"

    def _install_python_launcher(self):
        """Put `PythonSlicer` on PATH, as Slicer's launcher does."""
        launcher = Path(self.temporaryPath, "bin", "PythonSlicer")
        launcher.parent.mkdir()
        launcher.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
        launcher.chmod(0o755)
        os.environ["PATH"] += f"{os.pathsep}{launcher.parent}"

    def mrmlScene(self):
        return slicer.mrmlScene

    def applicationLogic(self):
        return self._logic

    def userSettings(self):
        return self._settings

    def commandOptions(self):
        return self._options

    def layoutManager(self):
        return self._layout_manager

    def testingEnabled(self):
        """Return False, since Slicer's testing mode skips the dialogs under test."""
        return False

    def pauseRender(self):
        """Do nothing, since views render only on demand."""

    def resumeRender(self):
        """Do nothing, since views render only on demand."""

    def exit(self, status=0, /):
        """Record `status` and return. Slicer quits only when control reaches its event loop."""
        self._exit_status = status

    def _open_main_window(self):
        self._options.noMainWindow = False
        # The views stay for the whole run, as the scene does.
        self._layout_manager = self._layout_manager or qSlicerLayoutManager()
        window = qt.QMainWindow()
        window.objectName = "qSlicerMainWindow"
        window.setCentralWidget(qt.QWidget())
        qt.QVBoxLayout(window.centralWidget()).setContentsMargins(0, 0, 0, 0)
        window.show()
        return window
