"""Slice and 3D view nodes for scenes that are saved without a main window."""

import numpy as np
import slicer

from growth_assessment.core.geometry import Array
from growth_assessment.mrml.nodes import Node, Scene

_ORIENTATIONS = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}


def add_slice_view(scene: Scene, name: str, volume: Node, center: Array, side_mm: float) -> None:
    """Add the slice view `name` (Red, Green or Yellow), with a field of view of `side_mm`.

    A view that the scene already has is left as it is.
    """
    if scene.GetSingletonNode(name, "vtkMRMLSliceNode"):
        return
    composite = slicer.vtkMRMLSliceCompositeNode()
    view = slicer.vtkMRMLSliceNode()
    view.Copy(scene.GetDefaultNodeByClass("vtkMRMLSliceNode"))  # copies the orientation presets
    for node in (composite, view):
        node.SetLayoutName(name)
        scene.AddNode(node)
    composite.SetBackgroundVolumeID(volume.GetID())
    view.SetName(name)
    view.SetLayoutLabel(name[0])
    view.SetLayoutColor(getattr(view, f"Get{name}Color")())
    view.SetDefaultOrientation(_ORIENTATIONS[name])
    view.SetOrientationToDefault()
    view.SetFieldOfView(side_mm, side_mm, 1)
    view.JumpSliceByCentering(*center)


def add_four_views(scene: Scene, volume: Node, center: Array, side_mm: float) -> None:
    """Add three slice views of `volume` and one 3D view."""
    for name in _ORIENTATIONS:
        add_slice_view(scene, name, volume, center, side_mm)
    if scene.GetSingletonNode("1", "vtkMRMLViewNode"):
        return
    view = slicer.vtkMRMLViewNode()
    camera = slicer.vtkMRMLCameraNode()
    view.SetName("View1")
    view.SetLayoutLabel("1")
    for node in (view, camera):
        node.SetLayoutName("1")
        scene.AddNode(node)


def set_anterior_camera(scene: Scene, center: Array, side_mm: float) -> None:
    """Point the first 3D view's camera at `center` from the anterior side.

    An orientation cube replaces Slicer's bounding box, which is fixed at the origin.
    """
    camera = scene.GetSingletonNode("1", "vtkMRMLCameraNode")
    view = scene.GetSingletonNode("1", "vtkMRMLViewNode")
    if camera and view:
        distance_mm = side_mm / 2 / np.tan(np.radians(camera.GetViewAngle() / 2))
        camera.SetFocalPoint(center.tolist())
        camera.SetPosition((center + np.array([0, distance_mm, 0])).tolist())
        camera.SetViewUp([0, 0, 1])
        camera.ResetClippingRange()
        view.SetBoxVisible(False)
        view.SetAxisLabelsVisible(False)
        view.SetOrientationMarkerType(view.OrientationMarkerTypeCube)
