"""A scan as a volume node, whose voxels and IJK-to-RAS matrix are never modified."""

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Array
from growth_assessment.core.head_orientation import HeadOrientation
from growth_assessment.core.scan import Scan, apply_affine
from growth_assessment.mrml.image_node import (
    ImageNode,
    add_volume,
    convert_matrix_to_array,
    count_slices,
    create_vtk_matrix,
    get_voxels,
    list_images,
)
from growth_assessment.mrml.nodes import Node, Scene, get_json_attribute, set_json_attribute

# The DICOM browser adds a grid transform for slice positions that are rounded by over 0.001 mm.
_NEGLIGIBLE_DISPLACEMENT_MM = 0.02  # a tenth of a typical CBCT voxel


def add_scan(scene: Scene, scan: Scan, name: str) -> "ScanNode":
    """Add `scan` to `scene` as a scalar volume node."""
    voxels = scan.voxels
    if voxels.dtype.kind in "iu" and voxels.itemsize == 8:  # Slicer cannot render 64-bit integers
        voxels = voxels.astype(np.float32)
    node = add_volume(scene, name, voxels, _compute_display_window(voxels))
    node.SetIJKToRASMatrix(create_vtk_matrix(scan.ijk_to_ras))
    set_json_attribute(node, "Assumptions", scan.assumptions or None)
    scan_node = ScanNode(node)
    scan_node.sync_child_transforms()
    return scan_node


def _compute_display_window(voxels: Array) -> Array:
    """Return the intensity range from air to teeth, excluding metal.

    The minimum intensity is ignored, since padding may be far below air.
    """
    intensities = voxels[::4, ::4, ::4]
    intensities = intensities[intensities > np.nanmin(intensities)]
    return np.percentile(intensities, (1, 99.5)) if intensities.size else np.array([0, 1])


def is_scan(node: Node) -> bool:
    """Return whether the volume `node` is a single-channel input image with several slices."""
    return count_slices(node) > 1 and node.GetImageData().GetNumberOfScalarComponents() == 1


def list_scans(scene: Scene) -> list[Node]:
    """Return the volume nodes of `scene` that are scans."""
    return list(filter(is_scan, list_images(scene)))


def get_local_to_world(node: Node) -> Array:
    """Return the 4x4 product of the parent transforms of `node`.

    A nonlinear transform raises InputError, unless its displacement is negligible.
    """
    to_world = np.eye(4)
    to_parent = vtkMatrix4x4()
    transform = node.GetParentTransformNode()
    while transform:
        if transform.IsLinear():
            transform.GetMatrixTransformToParent(to_parent)
            to_world = convert_matrix_to_array(to_parent) @ to_world
        elif not _is_negligible_grid_transform(transform):
            raise InputError(
                f"'{node.GetName()}' lies under a warping transform, which would distort every "
                "measurement. Remove the transform, or harden it if it is intended."
            )
        transform = transform.GetParentTransformNode()
    return to_world


def _is_negligible_grid_transform(transform: Node) -> bool:
    grid = transform.GetTransformToParentAs("vtkGridTransform", False)
    if grid is None:
        return False
    grid.Update()  # a computed inverse gets its displacement grid only now
    if (field := grid.GetDisplacementGrid()) is None:
        return False
    vectors = vtk_to_numpy(field.GetPointData().GetScalars())
    displacements_mm = vectors * grid.GetDisplacementScale() + grid.GetDisplacementShift()
    return bool(np.linalg.norm(displacements_mm, axis=1).max() <= _NEGLIGIBLE_DISPLACEMENT_MM)


class ScanNode(ImageNode):
    """A single-channel volume node with several slices.

    World coordinates are those in which it is displayed, after its parent transforms.
    """

    noun = "scan"
    accepts_node = staticmethod(is_scan)

    def __init__(self, node: Node) -> None:
        if not is_scan(node):
            raise InputError(f"'{node.GetName()}' is not a 3D scan.")
        super().__init__(node)

    def get_scan(self) -> Scan:
        """Return the scan in world coordinates. Its voxels are a view of the node's buffer."""
        ijk_to_world = get_local_to_world(self.node) @ self.get_ijk_to_local()
        assumptions = tuple(get_json_attribute(self.node, "Assumptions") or ())
        return Scan(get_voxels(self.node), ijk_to_world, assumptions)

    def apply_orientation(self, orientation: HeadOrientation) -> None:
        """Add a transform that displays the scan and its annotations upright."""
        if not orientation.is_reoriented:
            return
        to_world = get_local_to_world(self.node)
        matrix = np.linalg.inv(to_world) @ orientation.to_upright @ to_world
        self._add_upright_transform(matrix)
        set_json_attribute(
            self.node, "Upright", [matrix.tolist(), self.get_grid_to_local().tolist()]
        )

    def restore_orientation(self) -> None:
        """Apply the recorded orientation to a copy of the scan, which lacks the transform."""
        recorded = get_json_attribute(self.node, "Upright")
        if self.node.GetParentTransformNode() or not recorded:
            return
        matrix, grid = map(np.array, recorded)
        # A different grid means that the transform has been hardened.
        if np.allclose(grid, self.get_grid_to_local(), atol=1e-3):
            self._add_upright_transform(matrix)

    def list_file_matrices(self) -> list[Array]:
        """Return the matrices that may lead from IJK to the RAS of the scan's file.

        The second, if any, applies after the upright transform has been hardened.
        """
        ijk_to_local = self.get_ijk_to_local()
        if not (recorded := get_json_attribute(self.node, "Upright")):
            return [ijk_to_local]
        local_to_file = np.array(recorded[1]) @ np.linalg.inv(self.get_grid_to_local())
        return [ijk_to_local, local_to_file @ ijk_to_local]

    def _add_upright_transform(self, matrix: Array) -> None:
        """Insert the 4x4 `matrix` between the scan and its parent transform."""
        self.sync_child_transforms()
        scene = self.node.GetScene()
        name = scene.GenerateUniqueName(f"{self.node.GetName()} upright")
        transform = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode", name)
        transform.SetMatrixTransformToParent(create_vtk_matrix(matrix))
        transform.SetAndObserveTransformNodeID(self.node.GetTransformNodeID())
        self.node.SetAndObserveTransformNodeID(transform.GetID())
        self.sync_child_transforms()

    def to_grid(self, world: Array) -> Array:
        """Convert world points to grid coordinates, for storage.

        Grid coordinates stay valid when the scan is transformed, hardened or reloaded.
        """
        return apply_affine(
            np.linalg.inv(get_local_to_world(self.node) @ self.get_grid_to_local()), world
        )

    def from_grid(self, grid_points: Array) -> Array:
        """Convert grid coordinates to world points."""
        return apply_affine(get_local_to_world(self.node) @ self.get_grid_to_local(), grid_points)
