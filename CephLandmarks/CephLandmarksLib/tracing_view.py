"""The controls that edit the anatomical curves, and the labels that follow the view's zoom."""

from collections.abc import Callable
from functools import partial
from typing import Any

import vtk
from slicer.util import VTKObservationMixin

from growth_assessment.features.landmarks.scene.nodes import CephNodes
from growth_assessment.gui import forms, views
from growth_assessment.mrml.film_node import FilmNode


class TracingView:
    """Keeps the curve controls and the point labels consistent with the selected film."""

    def __init__(self, ui: Any, run_on_image: Callable[[Callable[[FilmNode], None]], None]) -> None:
        self._ui = ui
        self._film: FilmNode | None = None
        self._observers = VTKObservationMixin()
        self._label_timer = forms.create_timer(0, self._update_labels, single_shot=True)
        forms.connect_click(ui.editCurvesButton, partial(run_on_image, self._toggle_handles))
        forms.connect_click(ui.resetCurvesButton, partial(run_on_image, self._reset_curves))

    def update_widgets(self, film: FilmNode | None) -> None:
        """Show the state of the curves of `film`, and lay out its labels."""
        self._film = film
        anatomy = CephNodes(film).anatomy if film else None
        is_editing = bool(anatomy and anatomy.handles_node)
        self._ui.editCurvesButton.enabled = is_editing or bool(anatomy and anatomy.lines_node)
        self._ui.editCurvesButton.checked = is_editing
        self._ui.resetCurvesButton.enabled = bool(anatomy and anatomy.edits)
        self._update_labels()

    def cleanup(self) -> None:
        """Stop observing the view."""
        self._observers.removeObservers()
        self._label_timer.stop()

    def _schedule_label_update(self, *_args: object) -> None:
        self._label_timer.start()

    def _update_labels(self) -> None:
        self._observers.removeObservers()
        view = views.get_slice_node()
        if view and self._film and self._film.node.GetScene():
            CephNodes(self._film).labels.update_node(view)
            self._observers.addObserver(
                view, vtk.vtkCommand.ModifiedEvent, self._schedule_label_update
            )

    def _toggle_handles(self, film: FilmNode) -> None:
        CephNodes(film).anatomy.set_handles_enabled(self._ui.editCurvesButton.checked)

    def _reset_curves(self, film: FilmNode) -> None:
        CephNodes(film).anatomy.reset_edits()
