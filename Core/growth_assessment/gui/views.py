"""Displaying films and scans in Slicer's views, and controlling markups placement."""

from collections.abc import Collection

import numpy as np
import slicer

from growth_assessment.core.geometry import Array, Point
from growth_assessment.core.scan import create_affine
from growth_assessment.mrml.film_node import FilmNode
from growth_assessment.mrml.nodes import Node
from growth_assessment.mrml.scan_node import ScanNode


def _get_red_slice_widget() -> Node | None:
    manager = slicer.app.layoutManager()
    return manager.sliceWidget("Red") if manager else None


def get_composite_node() -> Node | None:
    """Return the Red view's slice composite node, or None without a main window."""
    slice_widget = _get_red_slice_widget()
    return slice_widget.mrmlSliceCompositeNode() if slice_widget else None


def get_slice_node() -> Node | None:
    """Return the Red view's slice node, or None without a main window."""
    slice_widget = _get_red_slice_widget()
    return slice_widget.mrmlSliceNode() if slice_widget else None


def find_displayed_volume(volumes: Collection[Node]) -> Node | None:
    """Return the item of `volumes` that is the Red view's background, if any."""
    composite = get_composite_node()
    displayed_id = composite.GetBackgroundVolumeID() if composite else None
    return next((node for node in volumes if node.GetID() == displayed_id), None)


def show_scan(scan: ScanNode, hidden: Collection[Node | None] = ()) -> None:
    """Display `scan` in the four-up layout, with its annotations except `hidden`."""
    scan.show_only_annotations(hidden)
    if manager := slicer.app.layoutManager():
        manager.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
        for view in _list_slice_nodes():
            view.SetOrientationToDefault()
        # A foreground may be another patient's fused image.
        slicer.util.setSliceViewerLayers(background=scan.node, foreground=None, fit=True)


def _list_slice_nodes() -> list[Node]:
    manager = slicer.app.layoutManager()
    return [manager.sliceWidget(name).mrmlSliceNode() for name in manager.sliceViewNames()]


def center_slices(center: Array, side_mm: float) -> None:
    """Center every slice view on `center`, with a field of view of at least `side_mm`."""
    if slicer.app.layoutManager():
        for view in _list_slice_nodes():
            _zoom_view(view, center.tolist(), side_mm)


def _zoom_view(view: Node, center: list[float], side_mm: float) -> None:
    width, height, depth = view.GetFieldOfView()
    zoom = side_mm / min(width, height)
    view.SetFieldOfView(width * zoom, height * zoom, depth)
    view.SetXYZOrigin(0, 0, 0)
    view.JumpSliceByCentering(*center)


def show_film(
    film: FilmNode, hidden: Collection[Node | None] = (), background: Node | None = None
) -> None:
    """Display `film` alone in the Red view, with its annotations except `hidden`.

    `background` is a volume on the film's grid to display in its place.
    """
    film.show_only_annotations(hidden)
    if slice_widget := _get_red_slice_widget():
        slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpRedSliceView)
        slice_widget.mrmlSliceCompositeNode().SetBackgroundVolumeID(
            (background or film.node).GetID()
        )
        slice_widget.mrmlSliceCompositeNode().SetForegroundVolumeID(None)
        _align_view_with_film(slice_widget.mrmlSliceNode(), film)
        slice_widget.fitSliceToBackground()
        slice_widget.mrmlSliceNode().Modified()  # renders a reopened scene's lines


def _align_view_with_film(view: Node, film: FilmNode) -> None:
    """Make the film's columns run right and its rows down, whatever the view's orientation was."""
    origin, *neighbors = np.array([film.to_world(pixel) for pixel in ((0, 0), (1, 0), (0, -1))])
    right, up = neighbors - origin
    normal = np.cross(right, up)
    axes = np.array([right, np.cross(normal, right), normal])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    view.GetSliceToRAS().DeepCopy(slicer.util.vtkMatrixFromArray(create_affine(axes.T, origin)))
    view.UpdateMatrices()


def zoom_to_point(film: FilmNode, center: Point, side_pixels: float) -> None:
    """Center the Red view on a film pixel, with a field of view of `side_pixels`."""
    if slice_widget := _get_red_slice_widget():
        _zoom_view(
            slice_widget.mrmlSliceNode(),
            film.to_world(center),
            side_pixels * film.node.GetSpacing()[0],
        )


def start_place_mode(markups: Node) -> None:
    """Enter place mode for one control point of `markups`."""
    logic = slicer.app.applicationLogic()
    logic.GetSelectionNode().SetReferenceActivePlaceNodeClassName(markups.GetClassName())
    logic.GetSelectionNode().SetActivePlaceNodeID(markups.GetID())
    logic.GetInteractionNode().SetPlaceModePersistence(False)
    logic.GetInteractionNode().SetCurrentInteractionMode(slicer.vtkMRMLInteractionNode.Place)


def stop_place_mode() -> None:
    """Leave place mode."""
    slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
