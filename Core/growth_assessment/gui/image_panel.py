"""The base Widget class that tracks the selected image and refreshes on scene changes."""

import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import slicer
import vtk
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

from growth_assessment.gui import forms, views
from growth_assessment.gui.job_runner import JobRunner
from growth_assessment.mrml.bundles import open_scene, save_scene
from growth_assessment.mrml.image_node import ImageNode, list_images
from growth_assessment.mrml.nodes import Node

_Markups, _Segments = slicer.vtkMRMLMarkupsNode, slicer.vtkSegmentation
_EDIT_EVENTS = (
    vtk.vtkCommand.ModifiedEvent,
    *(_Markups.PointModifiedEvent, _Markups.PointAddedEvent, _Markups.PointRemovedEvent),
    *(_Segments.SourceRepresentationModified, _Segments.SegmentAdded, _Segments.SegmentRemoved),
    _Segments.SegmentModified,  # the only event that an undo emits
    slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
)


class ImagePanel[Image: ImageNode](ScriptedLoadableModuleWidget, VTKObservationMixin):
    """A panel whose only state is the scene: edits go to nodes, and `redraw_panel` shows them."""

    kind: type[Image]
    logic: Any
    debounce_ms = 0  # the delay after an edit, if `redraw_panel` is too slow to follow a drag

    def __init__(self, parent: Any = None) -> None:
        VTKObservationMixin.__init__(self)
        self.is_entered = self._is_refreshing = False
        self._selected_volume: Node | None = None
        self._displayed_volume: Node | None = None
        self._edit_observers = VTKObservationMixin()
        ScriptedLoadableModuleWidget.__init__(self, parent)

    def redraw_panel(self, image: Image | None, /) -> None:
        """Update all widgets from the nodes of `image`."""
        raise NotImplementedError

    def get_watched_nodes(self, image: Image, /) -> list[Node | None]:
        """Return the nodes whose edits change the result."""
        raise NotImplementedError

    def get_all_watched_nodes(self, image: Image, /) -> list[Node | None]:
        """Return the module's watched nodes and those of intermediate base classes."""
        return self.get_watched_nodes(image)

    def show_in_view(self, image: Image, /) -> None:
        """Display `image` and its annotations in the views."""
        raise NotImplementedError

    def get_volume_error(self, node: Node) -> str | None:
        """Return why this panel cannot process the volume `node`, or None if it can."""
        raise NotImplementedError

    def stop_tools(self) -> None:
        """Stop every tool that waits for mouse or keyboard input."""

    def observe_scene(self, picker_layout: forms.Widget) -> None:
        """Create the image picker and the job runner, and observe the scene's events."""
        self.picker = forms.load_form(f"{self.kind.noun.title()}Picker.ui", picker_layout)
        self.runner = JobRunner(self.logic.worker, self.schedule_refresh)
        self._refresh_timer = forms.create_timer(0, self.refresh_panel, single_shot=True)
        forms.connect_signal(
            self.picker.selector, "currentNodeChanged(vtkMRMLNode*)", self._handle_selection_change
        )
        forms.connect_click(self.picker.openButton, self._open_scene)
        forms.connect_click(self.picker.saveButton, self._save_scene)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self.interrupt_work)
        self.addObserver(scene, scene.EndImportEvent, self._handle_scene_import)
        self.addObserver(scene, scene.NodeAddedEvent, self.schedule_refresh)
        self.addObserver(scene, scene.NodeRemovedEvent, self.schedule_refresh)
        self._selected_volume = self.picker.selector.currentNode()
        self.schedule_refresh()

    def enter(self) -> None:
        """Select the displayed or last used image when the user opens the module."""
        self._restore_selection()
        self.is_entered = True
        if composite := views.get_composite_node():
            self.addObserver(composite, vtk.vtkCommand.ModifiedEvent, self._select_displayed_volume)
        self._displayed_volume = None
        self._select_displayed_volume()
        self.run_on_image(self.show_in_view)
        self.refresh_panel()

    def exit(self) -> None:
        """Stop the tools and view tracking when the user leaves the module."""
        self.is_entered = False
        self.removeObservers(self._select_displayed_volume)
        self.stop_tools()

    def cleanup(self) -> None:
        """Remove the observers and stop the worker before the widget is destroyed."""
        self.removeObservers()
        self._edit_observers.removeObservers()
        self.interrupt_work()
        self._refresh_timer.stop()
        self.logic.worker.close()

    def onReload(self) -> None:
        """Extend Slicer's Reload, which re-executes only the entry file and calls no `enter`."""
        was_entered = self.is_entered
        if was_entered:
            self.exit()
        for name in list(sys.modules):
            if name.partition(".")[0] == f"{self.moduleName}Lib":
                del sys.modules[name]
        ScriptedLoadableModuleWidget.onReload(self)
        if was_entered:
            slicer.util.getModuleWidget(self.moduleName).enter()

    @property
    def image(self) -> Image | None:
        """The selected image, or None if there is none or it is invalid."""
        node = self.picker.selector.currentNode()
        if node and node.GetScene() and not self.get_volume_error(node):
            return self.kind(node)
        return None

    @property
    def is_measuring(self) -> bool:
        """Whether a background measurement is running."""
        return False

    @property
    def is_idle(self) -> bool:
        """Whether no job, measurement or refresh is pending."""
        return not (self.runner.is_running or self.is_measuring or self._refresh_timer.active)

    def select_image(self, image: Image) -> None:
        """Select `image` in the picker and display it."""
        self.picker.selector.setCurrentNode(image.node)
        self.show_in_view(image)

    def run_on_image(self, action: Callable[[Image], object]) -> None:
        """Call `action` with the selected image, if any, and schedule a refresh."""
        if image := self.image:
            image.sync_child_transforms()
            action(image)
            self.schedule_refresh()

    def schedule_refresh(self, *_args: object) -> None:
        """Request a refresh. Requests within one event loop iteration are coalesced."""
        if not self._is_refreshing:
            self._refresh_timer.start(0)

    def _handle_node_edit(self, *_args: object) -> None:
        if not self._is_refreshing:
            self._refresh_timer.start(self.debounce_ms)

    def refresh_panel(self) -> None:
        """Redraw the panel and renew its observers. Deferred during batch processing."""
        if slicer.mrmlScene.IsBatchProcessing():
            self._refresh_timer.start()
            return
        node = self.picker.selector.currentNode()
        image = self.image
        self._is_refreshing = True
        try:
            if node in self._list_input_volumes():
                self.kind(node).sync_child_transforms()
            error_message = self.get_volume_error(node) if node else None
            forms.show_notes(self.picker.problemLabel, [error_message] if error_message else [])
            self.redraw_panel(image)
        finally:
            parameter_node = self.logic.getParameterNode()
            self._observe_edits(
                [node, parameter_node, *(self.get_all_watched_nodes(image) if image else [])]
            )
            self._is_refreshing = False

    def _list_input_volumes(self) -> list[Node]:
        return list(filter(self.kind.accepts_node, list_images(slicer.mrmlScene)))

    def _observe_edits(self, nodes: list[Node | None]) -> None:
        self._edit_observers.removeObservers()
        self._edit_observers = VTKObservationMixin()  # a used mixin retains its observed nodes
        for node in filter(None, nodes):
            for event in _EDIT_EVENTS:
                self._edit_observers.addObserver(node, event, self._handle_node_edit)

    def _select_displayed_volume(self, *_args: object) -> None:
        """Select the displayed volume, so that results never appear beside another image."""
        displayed = views.find_displayed_volume(self._list_input_volumes())
        previous = self._displayed_volume
        self._displayed_volume = displayed
        if displayed and displayed is not previous:
            self.picker.selector.setCurrentNode(displayed)

    def _handle_selection_change(self) -> None:
        node = self.picker.selector.currentNode()
        if node is not self._selected_volume:
            self._selected_volume = node
            self.interrupt_work()  # a running job belongs to the previous image
        if not slicer.mrmlScene.IsBatchProcessing():
            role = self.kind.noun.title()
            self.logic.getParameterNode().SetNodeReferenceID(role, node.GetID() if node else None)
            if self.is_entered:
                self.run_on_image(self.show_in_view)
        self.schedule_refresh()

    def interrupt_work(self, *_args: object) -> None:
        """Cancel the running job and stop the interactive tools."""
        self.runner.cancel_job()
        self.stop_tools()

    def _restore_selection(self) -> None:
        if node := self.logic.getParameterNode().GetNodeReference(self.kind.noun.title()):
            self.picker.selector.setCurrentNode(node)

    def _handle_scene_import(self, *_args: object) -> None:
        self._restore_selection()
        self._selected_volume = self.picker.selector.currentNode()
        self.schedule_refresh()

    def _open_scene(self) -> None:
        if path := forms.ask_open_path(_("Open a scene"), _("Slicer scenes") + " (*.mrb)"):
            self.import_scene(path)

    def import_scene(self, path: Path) -> None:
        """Add the saved scene at `path` to the open one, and select one of its images."""
        self.select_among(open_scene(slicer.mrmlScene, path))

    def select_among(self, nodes: Collection[Node]) -> None:
        """Select one of `nodes` that this panel can process, or else display the last selection."""
        if images := [node for node in self._list_input_volumes() if node in nodes]:
            node = self._selected_volume if self._selected_volume in images else images[0]
            self.select_image(self.kind(node))
        else:
            self.run_on_image(self.show_in_view)

    def _save_scene(self) -> None:
        self.refresh_panel()
        names = [node.GetName() for node in list_images(slicer.mrmlScene)]
        question = _("The file will hold all {count} open images: {names}. Continue?").format(
            count=len(names), names=", ".join(names)
        )
        if len(names) > 1 and not forms.ask_confirmation(question):
            return
        name = self.image.node.GetName() if self.image else "scene"
        if path := forms.ask_save_path(name, ".mrb"):
            save_scene(slicer.mrmlScene, path)
