"""Slow file I/O leaves the event loop running."""

import threading

import numpy as np
import pytest

from growth_assessment.core.errors import InputError
from growth_assessment.core.scan import Scan
from growth_assessment.io.scan_files import write_scan

SCAN = Scan(
    np.arange(120, dtype=np.int16).reshape(4, 5, 6),
    np.array([[0.3, 0, 0, 1], [0, 0.4, 0.1, 2], [0, 0, -0.5, 3], [0, 0, 0, 1]]),  # left-handed
)


@pytest.fixture
def require_event_loop(desktop, monkeypatch):
    """Patch a function so that it runs only after a timer has fired under a modal dialog."""
    import qt

    from growth_assessment.gui import forms

    has_fired, patched_names, called_names = threading.Event(), set(), set()
    timer = forms.create_timer(5, lambda: qt.QApplication.activeModalWidget() and has_fired.set())
    timer.start()

    def patch_function(module, name):
        original = getattr(module, name)

        def call_after_timer(*arguments, **keywords):
            has_fired.clear()
            assert has_fired.wait(timeout=30), f"{name} blocks the event loop"
            called_names.add(name)
            return original(*arguments, **keywords)

        patched_names.add(name)
        monkeypatch.setattr(module, name, call_after_timer)

    yield patch_function
    timer.stop()
    assert called_names == patched_names
    assert qt.QApplication.activeModalWidget() is None


@pytest.fixture
def panel(desktop):
    desktop.missing_packages.add("onnxruntime")  # no worker is started
    return desktop.open_module("MidpalatalFusion")


def test_timers_fire_while_a_scan_loads_or_fails_to(panel, require_event_loop, tmp_path):
    from growth_assessment.gui import scan_logic

    write_scan(tmp_path / "scan.nrrd", SCAN)
    require_event_loop(scan_logic, "read_scan")
    assert np.array_equal(
        panel.logic.load_scan(tmp_path / "scan.nrrd").get_scan().voxels, SCAN.voxels
    )
    with pytest.raises(InputError, match="cannot be read"):
        panel.logic.load_scan(tmp_path / "missing.nrrd")


def test_timers_fire_while_a_directory_is_listed(desktop, panel, require_event_loop, tmp_path):
    from growth_assessment.workflows.batch import batches

    desktop.missing_packages.clear()
    require_event_loop(batches, "find_scans")
    form = panel.batch_form.ui
    form.inputPath.currentPath, form.outputPath.currentPath = str(tmp_path), str(tmp_path / "out")
    form.startButton.click()
    assert "No 3D scan was found" in desktop.errors.pop()


def test_a_scan_bundle_reopens_like_one_that_mrml_wrote(require_event_loop, tmp_path):
    from growth_assessment.gui.background import run_with_busy_dialog
    from growth_assessment.mrml import scan_bundle
    from growth_assessment.mrml.bundles import create_private_scene, open_scene, save_scene
    from growth_assessment.mrml.scan_node import ScanNode, add_scan, list_scans

    require_event_loop(scan_bundle, "write_scan")
    with create_private_scene() as scene:
        node = add_scan(scene, SCAN, "A & B").node
        save_scene(scene, tmp_path / "expected.mrb")
        scan_bundle.save_scan_bundle([node], tmp_path / "actual.mrb", run_with_busy_dialog)
    with create_private_scene() as scene:
        for name in ("expected.mrb", "actual.mrb"):
            open_scene(scene, tmp_path / name)
        expected, actual = list_scans(scene)
        assert actual.GetName() == "A & B"
        assert np.array_equal(
            ScanNode(actual).get_scan().voxels, ScanNode(expected).get_scan().voxels
        )
        assert ScanNode(actual).get_ijk_to_local() == pytest.approx(
            ScanNode(expected).get_ijk_to_local()
        )
