"""The form for a film's calibration and the patient's age and sex."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from slicer.i18n import tr as _

from growth_assessment.core.calibration import Calibration
from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Point
from growth_assessment.core.patient import Patient
from growth_assessment.core.ruler_reading import RulerReading
from growth_assessment.gui import forms, views
from growth_assessment.gui.scale_presets import PresetForm
from growth_assessment.inference.ruler import read_ruler
from growth_assessment.mrml.film_node import FilmNode
from growth_assessment.mrml.nodes import (
    Node,
    add_referenced_node,
    get_json_attribute,
    get_referenced_node,
    remove_referenced_node,
    set_json_attribute,
)
from growth_assessment.mrml.point_list import style_markups
from growth_assessment.reporting import colors

_MIN_RULER_LENGTH_PIXELS = 10
_REREAD_GRID_PIXELS = 32  # the ruler is read again when S or N enters another cell


class CalibrationForm:
    """Edits the calibration and patient data that are stored on the selected film."""

    def __init__(self, layout: forms.Widget, on_change: Callable[[], None]) -> None:
        self.ui = ui = forms.load_form("Calibration.ui", layout)
        self._film: FilmNode | None = None
        self._on_change = on_change
        self._reading: RulerReading | None = None
        self._reading_key: object = None
        self._presets = PresetForm(ui, self._edit_film, _replace_calibration, on_change)
        for widget, signal, edit in (
            (ui.pixelSizeBox, "valueChanged(double)", self._apply_pixel_size),
            (ui.enlargementBox, "valueChanged(double)", self._apply_enlargement),
            (ui.rulerLengthBox, "valueChanged(double)", self._apply_ruler_length),
            (ui.rulerButton, "clicked()", self._draw_ruler),
            (ui.acceptRulerButton, "clicked()", self._accept_reading),
            (ui.ageBox, "valueChanged(double)", self._apply_patient),
            (ui.sexBox, "currentIndexChanged(int)", self._apply_patient),
        ):
            forms.connect_signal(widget, signal, partial(self._edit_film, edit))

    @property
    def ruler(self) -> Node | None:
        """The film's ruler line node, if one was drawn."""
        return get_referenced_node(self._film.node, "Ruler") if self._film else None

    def update_widgets(self, film: FilmNode | None, face_points: Mapping[str, Point]) -> None:
        """Recalibrate `film` from its ruler line, if any, and display its stored values.

        `face_points` locate the cephalostat's ruler, whose scale is proposed.
        """
        self._film = film
        ui = self.ui
        ui.fields.enabled = film is not None
        if film:
            self._calibrate_from_ruler(film)
        calibration = film.calibration if film else Calibration()
        patient = film.patient if film else Patient()
        enlargement = calibration.enlargement
        percent = ui.enlargementBox.minimum if enlargement is None else 100 * (enlargement - 1)
        forms.set_without_signals(ui.pixelSizeBox, "value", round(calibration.mm_per_pixel or 0, 5))
        forms.set_without_signals(ui.enlargementBox, "value", round(percent, 1))
        forms.set_without_signals(ui.ageBox, "value", round(patient.age_years or 0, 2))
        forms.set_without_signals(
            ui.sexBox, "currentIndex", forms.SEX_BOX_VALUES.index(patient.sex)
        )
        ui.scaleLabel.text = calibration.format_description()
        for field in (ui.pixelSizeBox, ui.rulerLengthBox, ui.rulerButton, ui.enlargementBox):
            field.enabled = calibration.derivation is None  # a scan's scale is exact
        self._show_reading(film, face_points)
        self._presets.update_widgets(calibration)

    def _show_reading(self, film: FilmNode | None, points: Mapping[str, Point]) -> None:
        reading = self._read_ruler(film, points) if film else None
        notes = []
        if film and reading and not film.calibration.has_same_scale(reading.to_calibration()):
            template = _("The ruler gives {size:.4g} mm a pixel, and an S-N of {length:.0f} mm.")
            length_mm = reading.mm_per_pixel * math.dist(points["S"], points["N"])
            notes.append(template.format(size=reading.mm_per_pixel, length=length_mm))
        forms.show_notes(self.ui.proposalLabel, notes)
        self.ui.acceptRulerButton.visible = bool(notes)

    def _read_ruler(self, film: FilmNode, points: Mapping[str, Point]) -> RulerReading | None:
        """Return the reading of the ruler. It is cached, since every drag refreshes the form."""
        if film.is_derived or not points.keys() >= {"S", "N"}:
            return None
        grid_indices = [value // _REREAD_GRID_PIXELS for value in (*points["S"], *points["N"])]
        key = film.node.GetImageData().GetMTime(), film.pixel_scale, len(points), grid_indices
        if key != self._reading_key:
            self._reading_key = key
            self._reading = None
            with suppress(InputError):  # the size of a film from Add Data may be unsupported
                self._reading = read_ruler(film.get_pixels(), points)
        return self._reading

    def _edit_film(self, edit: Callable[[FilmNode], None]) -> None:
        if self._film:
            self._on_change()
            edit(self._film)

    def _apply_pixel_size(self, film: FilmNode) -> None:
        mm_per_pixel = self.ui.pixelSizeBox.value or None
        # An enlargement from a header or a ruler is valid only for that pixel size.
        is_typed = film.calibration.source in ("typed", "none")
        enlargement = film.calibration.enlargement if is_typed else None
        _replace_calibration(
            film, Calibration(mm_per_pixel, "typed" if mm_per_pixel else "none", enlargement)
        )

    def _apply_enlargement(self, film: FilmNode) -> None:
        percent = self.ui.enlargementBox.value
        enlargement = None if percent < 0 else round(1 + percent / 100, 4)
        film.calibration = replace(film.calibration, enlargement=enlargement)

    def _apply_patient(self, film: FilmNode) -> None:
        film.patient = Patient(
            self.ui.ageBox.value or None, forms.SEX_BOX_VALUES[self.ui.sexBox.currentIndex]
        )

    def _apply_ruler_length(self, film: FilmNode) -> None:
        if ruler := self.ruler:
            set_json_attribute(ruler, "LengthMm", self.ui.rulerLengthBox.value)

    def _draw_ruler(self, film: FilmNode) -> None:
        views.start_place_mode(_replace_ruler(film, self.ui.rulerLengthBox.value))

    def _accept_reading(self, film: FilmNode) -> None:
        """Draw the reading as a ruler line, which the user can check and drag."""
        if reading := self._reading:
            ruler = _replace_ruler(film, reading.length_mm)
            for pixel in reading.ends:
                ruler.AddControlPointWorld(film.to_world(pixel), "")
            film.calibration = reading.to_calibration()

    def _calibrate_from_ruler(self, film: FilmNode) -> None:
        ruler = self.ruler
        if ruler is None:
            return
        length_mm = get_json_attribute(ruler, "LengthMm")
        forms.set_without_signals(self.ui.rulerLengthBox, "value", length_mm)
        ends = film.get_line_ends(ruler)
        if ends and math.dist(*ends) >= _MIN_RULER_LENGTH_PIXELS:
            # A cephalostat's ruler is in the midsagittal plane, so the enlargement is 1.
            previous = film.calibration
            enlargement = previous.enlargement if previous.source == "ruler" else 1.0
            film.calibration = Calibration(length_mm / math.dist(*ends), "ruler", enlargement)


def _replace_calibration(film: FilmNode, calibration: Calibration) -> None:
    remove_referenced_node(film.node, "Ruler")  # which would recalibrate the film
    film.calibration = calibration


def _replace_ruler(film: FilmNode, length_mm: float) -> Node:
    remove_referenced_node(film.node, "Ruler")
    ruler = add_referenced_node(film.node, "Ruler", "vtkMRMLMarkupsLineNode", "ruler")
    style_markups(ruler, colors.MANUAL)
    set_json_attribute(ruler, "LengthMm", length_mm)
    return ruler
