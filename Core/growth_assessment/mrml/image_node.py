"""The base class of film and scan volume nodes, and conversions between VTK and NumPy.

The conversions avoid `slicer.util`'s array helpers, which import all of VTK (half a second).
"""

from collections.abc import Collection
from typing import ClassVar

import numpy as np
from vtkmodules.util.numpy_support import get_vtk_array_type, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Array
from growth_assessment.core.scan import create_affine
from growth_assessment.mrml.bundles import list_nodes
from growth_assessment.mrml.nodes import (
    Node,
    Scene,
    add_node,
    get_json_attribute,
    list_referenced_nodes,
    set_json_attribute,
)


def create_image_data(voxels: Array) -> vtkImageData:
    """Return a copy of `voxels`, whose axes are (slices, rows, columns)."""
    slice_count, row_count, column_count = voxels.shape
    image = vtkImageData()
    image.SetDimensions(column_count, row_count, slice_count)
    image.AllocateScalars(get_vtk_array_type(voxels.dtype), 1)
    vtk_to_numpy(image.GetPointData().GetScalars()).reshape(voxels.shape)[:] = voxels
    return image


def get_voxels(node: Node) -> Array:
    """Return a view of a volume's voxels: (slices, rows, columns), and channels if several."""
    image = node.GetImageData()
    values = vtk_to_numpy(image.GetPointData().GetScalars())
    return np.asarray(values.reshape(*image.GetDimensions()[::-1], *values.shape[1:]))


def create_vtk_matrix(array: Array) -> vtkMatrix4x4:
    """Convert a 4x4 array to a VTK matrix."""
    matrix = vtkMatrix4x4()
    matrix.DeepCopy(array.ravel().tolist())
    return matrix


def convert_matrix_to_array(matrix: vtkMatrix4x4) -> Array:
    """Convert a VTK matrix to a 4x4 array."""
    return np.array([[matrix.GetElement(row, column) for column in range(4)] for row in range(4)])


def add_volume(scene: Scene, name: str, voxels: Array, window: Array) -> Node:
    """Add a scalar volume node that displays the intensity range `window` (min, max)."""
    node = add_node(scene, "vtkMRMLScalarVolumeNode", name)
    display = node.GetDisplayNode()
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(*window.tolist())
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeGrey")
    node.SetAndObserveImageData(create_image_data(voxels))
    node.AddDefaultStorageNode()
    node.GetStorageNode().SetUseCompression(False)  # compression slows saving
    return node


def count_slices(node: Node) -> int:
    """Return the slice count, or 0 for an empty volume, a label map or a result volume."""
    image = node.GetImageData()
    if not image or node.IsA("vtkMRMLLabelMapVolumeNode") or get_json_attribute(node, "Role"):
        return 0
    return int(image.GetDimensions()[2])


def list_images(scene: Scene) -> list[Node]:
    """Return the volume nodes of `scene` that are films or scans."""
    volumes = (node for node in list_nodes(scene) if node.IsA("vtkMRMLVolumeNode"))
    return [volume for volume in volumes if count_slices(volume)]


class ImageNode:
    """A wrapper of the volume node of a film or scan."""

    noun: ClassVar[str]

    def __init__(self, node: Node) -> None:
        self.node = node

    @staticmethod
    def accepts_node(node: Node) -> bool:
        """Return whether this class can wrap the volume `node`."""
        raise NotImplementedError

    @property
    def is_blind(self) -> bool:
        """Whether blind labelling is in progress, during which no prediction is made or shown."""
        return bool(get_json_attribute(self.node, "Blind"))

    def check_not_blind(self) -> None:
        """Raise InputError if the image is being labelled blind."""
        if self.is_blind:
            raise InputError(
                f"'{self.node.GetName()}' is being labelled blind, so no model reads it."
            )

    def show_only_annotations(self, hidden: Collection[Node | None] = ()) -> None:
        """Show this image's annotations except `hidden`, and no other's: all images overlap."""
        annotations = list_referenced_nodes(self.node)
        for node in list_nodes(self.node.GetScene()):
            is_annotation = node.IsA("vtkMRMLDisplayableNode") and get_json_attribute(node, "Role")
            if is_annotation and not node.IsA("vtkMRMLVolumeNode"):
                node.SetDisplayVisibility(node in annotations and node not in hidden)

    def get_ijk_to_local(self) -> Array:
        """Return the 4x4 matrix from voxel indices to RAS, before any parent transform."""
        matrix = vtkMatrix4x4()
        self.node.GetIJKToRASMatrix(matrix)
        return convert_matrix_to_array(matrix)

    def get_grid_to_local(self) -> Array:
        """Return the right-handed form of `get_ijk_to_local`, which Slicer restores on loading."""
        matrix = self.get_ijk_to_local()
        if np.linalg.det(matrix) > 0:
            return matrix
        slice_count = self.node.GetImageData().GetDimensions()[2]
        reverse_slices = create_affine(np.diag([1, 1, -1]), np.array([0, 0, slice_count - 1]))
        return np.asarray(matrix @ reverse_slices)

    def sync_child_transforms(self) -> None:
        """Realign the referenced nodes after the image's transform or spacing has changed."""
        matrix = self.get_grid_to_local()
        transform_id = self.node.GetTransformNodeID()
        placement = [matrix.tolist(), transform_id]
        old_matrix, old_transform_id = get_json_attribute(self.node, "Placement") or placement
        has_moved = not np.allclose(old_matrix, matrix, atol=1e-4)
        for node in list_referenced_nodes(self.node):
            if (
                not node.IsA("vtkMRMLDisplayableNode")
                or node.GetTransformNodeID() != old_transform_id
            ):
                continue
            if has_moved and transform_id != old_transform_id:
                node.HardenTransform()  # the image's transform was hardened
            elif has_moved:
                change = matrix @ np.linalg.inv(old_matrix)
                node.ApplyTransformMatrix(create_vtk_matrix(change))
            if transform_id != old_transform_id:
                node.SetAndObserveTransformNodeID(transform_id)
        set_json_attribute(self.node, "Placement", placement)
