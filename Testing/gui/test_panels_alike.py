"""Behavior common to all four panels."""

import subprocess
import sys

import pypdfium2
import pytest

from growth_assessment.core.probabilities import format_probability
from support.files import read_pdf_text
from support.film_panels import apply_mean_tracing, read_traced_film
from support.panel_actions import click_button, wait_for_exports, wait_until_idle
from support.paths import TESTING
from support.workers import ScriptedWorker

MODULES = ("CephLandmarks", "CVMStaging", "CanineSegmentation", "MidpalatalFusion")
_IMPORTED = f"""
import sys
from support import desktop
desktop.install()
from support.desktop.driver import Desktop
from support.desktop.module_manager import modules
running = Desktop()
running.missing_packages.add("onnxruntime")
for step in (modules.load_module, running.open_module):
    for name in {MODULES}:
        step(name)
    print(*sys.modules)
running.close()
"""


def test_loading_imports_no_large_library_and_an_open_panel_no_torch():
    output = subprocess.check_output([sys.executable, "-c", _IMPORTED], cwd=TESTING)
    loaded, opened = (set(line.split()) for line in output.decode().splitlines())
    assert not loaded & {"torch", "scipy", "pydicom", "SimpleITK", "growth_assessment.gui.panel"}
    assert "growth_assessment.gui.panel" in opened
    assert not opened & {"torch", "monai", "reportlab", "matplotlib", "sklearn", "skimage"}


def test_main_button_is_first_and_other_sections_are_collapsed(desktop):
    import qt

    desktop.missing_packages.add("onnxruntime")
    for module in MODULES:
        panel = desktop.open_module(module)
        ui = panel.ui
        wait_until_idle(desktop, panel)
        assert ui.applyButton.mapTo(panel.parent, qt.QPoint(0, ui.applyButton.height)).y() < 200
        assert all(s.collapsed for s in (ui.folderSection, ui.researchSection, ui.advancedSection))
        assert ui.researchSection.isAncestorOf(panel.training.ui.trainButton)


def test_exports_complete_after_scene_close_and_application_exit(desktop, tmp_path):
    import slicer

    from support.desktop.module_manager import modules

    desktop.missing_packages.add("onnxruntime")
    panel = desktop.open_module("CephLandmarks")
    click_button(desktop, panel, panel.picker.sampleButton)
    apply_mean_tracing(desktop, panel)
    anb = f"{read_traced_film(panel).measurements['ANB'].value:.1f}°"
    (tmp_path / "a file").touch()
    click_button(desktop, panel, panel.ui.pictureButton, str(tmp_path / "a file" / "a.png"))
    wait_for_exports(desktop)
    assert "a file" in desktop.errors.pop()
    click_button(desktop, panel, panel.ui.pdfButton, str(tmp_path / "a.pdf"))
    click_button(desktop, panel, panel.ui.reportButton, True, str(tmp_path / "b.pdf"))
    slicer.mrmlScene.Clear()
    modules.shut_down_modules()
    assert anb in read_pdf_text(tmp_path / "a.pdf")
    assert anb in pypdfium2.PdfDocument(tmp_path / "b.pdf")[0].get_textpage().get_text_range()


def test_templates_trace_without_asking_for_torch(desktop):
    desktop.missing_packages.add("onnxruntime")
    panel = desktop.open_module("CephLandmarks")
    click_button(desktop, panel, panel.picker.sampleButton)
    panel.ui.detectorBox.currentIndex = 1
    click_button(desktop, panel, panel.ui.applyButton)
    assert read_traced_film(panel).tracing.model.startswith("templates")
    assert not desktop.questions
    assert panel.batch_form.ui.commandEdit.text.endswith("--detector templates")


def test_model_setting_changed_elsewhere_is_shown_immediately(desktop, monkeypatch, tmp_path):
    monkeypatch.setattr("growth_assessment.gui.logic.Worker", lambda: ScriptedWorker(tmp_path))
    panel = desktop.open_module("CanineSegmentation")
    panel.logic.getParameterNode().SetParameter("Model", "mine")
    desktop.wait_until(lambda: panel.model.path.currentPath == "mine", timeout=5)


@pytest.mark.parametrize(
    ("probability", "text"), [(0.004, "<1%"), (0.006, "1%"), (0.994, "99%"), (0.996, ">99%")]
)
def test_probability_is_never_rounded_to_0_or_100_percent(probability, text):
    assert format_probability(probability) == text
