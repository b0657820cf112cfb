"""The ruler's proposal and the scale presets, in both film panels."""

import pytest

from growth_assessment.core.calibration import Calibration
from growth_assessment.core.film import Film
from support.film_panels import apply_mean_tracing
from support.panel_actions import wait_until_idle
from support.rulers import draw_ruler


def select_new_film(desktop, panel, film):
    import slicer

    from growth_assessment.mrml.film_node import add_film

    panel.select_image(add_film(slicer.mrmlScene, film, "film", None))
    wait_until_idle(desktop, panel)


@pytest.mark.parametrize("module", ["CephLandmarks", "CVMStaging"])
def test_ruler_is_proposed_and_applied_only_on_a_click(desktop, sample, module):
    panel = desktop.open_module(module)
    form, header = panel.calibration.ui, Calibration(0.209, "detector", 1.1)
    select_new_film(desktop, panel, Film(draw_ruler(sample, 1 / 0.19), header))
    assert form.proposalLabel.text == ""
    apply_mean_tracing(desktop, panel)
    wait_until_idle(desktop, panel)
    assert "S-N of 65 mm" in form.proposalLabel.text
    assert panel.film.calibration == header

    form.acceptRulerButton.click()
    wait_until_idle(desktop, panel)
    calibration = panel.film.calibration
    assert calibration.mm_per_pixel == pytest.approx(0.19, rel=0.005)
    assert (calibration.source, calibration.enlargement) == ("ruler", 1)
    assert form.proposalLabel.text == ""

    select_new_film(desktop, panel, Film(sample))
    apply_mean_tracing(desktop, panel)
    wait_until_idle(desktop, panel)
    assert form.proposalLabel.text == ""


def test_preset_outlives_the_scene_and_asks_about_another_film_size(desktop, sample):
    import slicer

    panel, expected = desktop.open_module("CephLandmarks"), Calibration(0.139, "typed", 1.09)
    select_new_film(desktop, panel, Film(sample, expected))
    desktop.answers.append("Room 2, Müller")
    panel.calibration.ui.savePresetButton.click()
    slicer.mrmlScene.Clear()

    panel = desktop.open_module("CVMStaging")
    box = panel.calibration.ui.presetBox
    for pixels, answers, is_applied in ((sample[::2, ::2], [False], False), (sample, [], True)):
        select_new_film(desktop, panel, Film(pixels))
        assert (panel.film.calibration, box.currentIndex) == (Calibration(), 0)
        desktop.answers.extend(answers)
        box.currentIndex = 1
        wait_until_idle(desktop, panel)
        assert (panel.film.calibration == expected) == is_applied
        assert box.currentText == ("Room 2, Müller" if is_applied else "none")

    panel.calibration.ui.deletePresetButton.click()
    wait_until_idle(desktop, panel)
    assert (box.count, panel.film.calibration) == (1, expected)
