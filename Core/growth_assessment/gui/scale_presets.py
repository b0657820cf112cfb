"""The named scales of a clinic's machines, stored in Slicer's user settings, and their form."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import slicer
from slicer.i18n import tr as _

from growth_assessment.core.calibration import Calibration
from growth_assessment.gui import forms
from growth_assessment.mrml.film_node import FilmNode

_SETTINGS_KEY = "GrowthAssessment/ScalePresets"


@dataclass(frozen=True)
class ScalePreset:
    """A machine's pixel size and enlargement, and the (width, height) of the film they are from."""

    calibration: Calibration
    size_pixels: tuple[int, int]


class PresetForm:
    """The controls that apply, save and delete presets.

    Args:
        ui: The widgets of the calibration form.
        edit_film: Calls its argument with the selected film, if there is one.
        apply_calibration: Gives a film a calibration.
        on_change: Schedules a refresh of the panel.
    """

    def __init__(
        self,
        ui: Any,
        edit_film: Callable[[Callable[[FilmNode], None]], None],
        apply_calibration: Callable[[FilmNode, Calibration], None],
        on_change: Callable[[], None],
    ) -> None:
        self._ui = ui
        self._apply_calibration = apply_calibration
        self._on_change = on_change
        self._preset_names: list[str] = []
        forms.connect_signal(
            ui.presetBox, "currentIndexChanged(int)", partial(edit_film, self._apply_preset)
        )
        forms.connect_click(ui.savePresetButton, partial(edit_film, self._save_preset))
        forms.connect_click(ui.deletePresetButton, partial(edit_film, self._delete_preset))

    def update_widgets(self, calibration: Calibration) -> None:
        """List the presets, and select the one that equals `calibration`, if any."""
        ui, presets = self._ui, read_presets()
        names = sorted(presets)
        was_blocked = ui.presetBox.blockSignals(True)
        if names != self._preset_names:
            self._preset_names = names
            ui.presetBox.clear()
            ui.presetBox.addItems([_("none"), *names])
        matches = [
            index
            for index, name in enumerate(names, 1)
            if calibration.has_same_scale(presets[name].calibration)
        ]
        if ui.presetBox.currentIndex not in matches:
            ui.presetBox.currentIndex = next(iter(matches), 0)
        ui.presetBox.blockSignals(was_blocked)
        ui.presetBox.enabled = calibration.derivation is None
        ui.savePresetButton.enabled = calibration.source not in ("none", "scan")
        ui.deletePresetButton.enabled = bool(matches)

    def _apply_preset(self, film: FilmNode) -> None:
        if self._ui.presetBox.currentIndex == 0:
            return
        preset = read_presets()[self._ui.presetBox.currentText]
        size_pixels = _get_size_pixels(film)
        question = _(
            "This film's size in pixels is {size}, but the preset's film had {preset_size}. "
            "If either was resized, the scale is wrong. Apply it anyway?"
        ).format(size=size_pixels, preset_size=preset.size_pixels)
        if size_pixels == preset.size_pixels or forms.ask_confirmation(question):
            self._apply_calibration(film, preset.calibration)
        self._on_change()

    def _save_preset(self, film: FilmNode) -> None:
        name = forms.ask_text(_("The name of the machine:")).strip()
        presets = read_presets()
        question = _("Replace '{name}'?").format(name=name)
        if name and (name not in presets or forms.ask_confirmation(question)):
            calibration = replace(film.calibration, source="typed")
            write_presets(presets | {name: ScalePreset(calibration, _get_size_pixels(film))})
        self._on_change()

    def _delete_preset(self, _film: FilmNode) -> None:
        presets = read_presets()
        presets.pop(self._ui.presetBox.currentText, None)
        write_presets(presets)


def read_presets() -> dict[str, ScalePreset]:
    """Return the presets by name."""
    stored = json.loads(slicer.app.userSettings().value(_SETTINGS_KEY) or "{}")
    return {
        name: ScalePreset(Calibration.from_json(entry), (entry["width"], entry["height"]))
        for name, entry in stored.items()
    }


def write_presets(presets: dict[str, ScalePreset]) -> None:
    """Replace all presets."""
    stored = {
        name: preset.calibration.to_json()
        | {"width": preset.size_pixels[0], "height": preset.size_pixels[1]}
        for name, preset in presets.items()
    }
    slicer.app.userSettings().setValue(_SETTINGS_KEY, json.dumps(stored))


def _get_size_pixels(film: FilmNode) -> tuple[int, int]:
    width, height, _depth = film.node.GetImageData().GetDimensions()
    return width, height
