"""Teeth as the segments of a segmentation node, named and coded by their FDI numbers."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import slicer
from scipy import ndimage
from vtkmodules.util import numpy_support
from vtkmodules.vtkCommonCore import VTK_UNSIGNED_CHAR
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from growth_assessment.core.jaw_anatomy import CANINES, NAMED_TEETH
from growth_assessment.core.masks import resample_to_grid
from growth_assessment.core.scan import Scan, create_affine
from growth_assessment.features.canine.report.tooth_colors import get_tooth_color
from growth_assessment.features.canine.teeth import PRIMARY_CANINES
from growth_assessment.mrml.image_node import convert_matrix_to_array, create_vtk_matrix
from growth_assessment.mrml.nodes import Node, add_referenced_node, get_referenced_node
from growth_assessment.mrml.scan_node import ScanNode, get_local_to_world
from growth_assessment.reporting.colors import normalize_color

_ID_PREFIX = "FDI"
_LABEL_MAP = "Binary labelmap"
_TOOTH_NAMES = ("central incisor", "lateral incisor", "canine", "first premolar", "second premolar")
# SNOMED CT, as DICOM lists it in CID 4018.
_CODES = {
    **{11: 422653006, 12: 424877001, 13: 860767006, 14: 57826002, 15: 36492000},
    **{21: 424399000, 22: 423185002, 23: 860780009, 24: 61897005, 25: 23226009},
}


def get_segment_id(number: int) -> str:
    """Return the segment ID of the tooth with the FDI number `number`."""
    return f"{_ID_PREFIX}{number}"


def _create_segment(number: int) -> Node:
    name = f"{number}"
    code = "38199008^Tooth"
    if number in PRIMARY_CANINES:
        name = f"{number} {'right' if number < 60 else 'left'} primary canine"
    elif number in _CODES:
        tooth = f"{'right' if number < 20 else 'left'} {_TOOTH_NAMES[number % 10 - 1]}"
        name = f"{number} {tooth}"
        code = f"{_CODES[number]}^Permanent maxillary {tooth} tooth"
    segment = slicer.vtkSegment()
    segment.SetName(name)
    segment.SetColor(normalize_color(get_tooth_color(number)))
    segment.SetTerminology(
        f"Teeth - DICOM CID 4018~SCT^123037004^Anatomical Structure~SCT^{code}~^^~~^^~^^"
    )
    return segment


class ToothSegments:
    """The segmentation node of a scan's teeth.

    Every named tooth has a segment, which is empty if the tooth was not found, so that the user can
    paint it.
    """

    def __init__(self, scan: ScanNode, role: str = "Teeth") -> None:
        self.scan = scan
        self._role = role

    @property
    def node(self) -> Node | None:
        """The segmentation node, or None if it has not been created."""
        return get_referenced_node(self.scan.node, self._role)

    def read_masks(self) -> dict[int, Scan]:
        """Return the non-empty masks by FDI number, as displayed, resampled to the scan's grid."""
        if (node := self.node) is None:
            return {}
        grid = self.scan.get_scan()
        to_world = get_local_to_world(node)
        segments = node.GetSegmentation()
        split_label_map = cache(_split_label_map)  # Several segments may share one label map.
        masks = {}
        for segment_id in segments.GetSegmentIDs():
            number = segment_id.removeprefix(_ID_PREFIX)
            if number == segment_id or not number.isdigit():
                continue
            segment = segments.GetSegment(segment_id)
            label_masks = split_label_map(segment.GetRepresentation(_LABEL_MAP))
            if local_mask := label_masks.get(segment.GetLabelValue()):
                world_mask = Scan(local_mask.voxels, to_world @ local_mask.ijk_to_ras)
                masks[int(number)] = resample_to_grid(grid, world_mask)
        return {number: mask for number, mask in sorted(masks.items()) if mask}

    def write_masks(self, masks: Mapping[int, Scan | None]) -> None:
        """Replace these teeth's segments by crops of the scan's grid. None empties a segment."""
        node = self.node or self._add_node()
        segments = node.GetSegmentation()
        grid = self.scan.get_scan()
        missing_numbers = [n for n in NAMED_TEETH if not segments.GetSegment(get_segment_id(n))]
        for number, mask in {**dict.fromkeys(missing_numbers), **masks}.items():
            segment = _create_segment(number)
            segment.AddRepresentation(_LABEL_MAP, _create_label_map(mask, grid, node))
            if segments.GetSegment(get_segment_id(number)):
                segments.RemoveSegment(get_segment_id(number))
            segments.AddSegment(segment, get_segment_id(number))
            if number not in CANINES:  # Adjacent teeth must not hide a canine behind them.
                node.GetDisplayNode().SetSegmentOpacity3D(get_segment_id(number), 0.55)
        for index, number in enumerate(dict.fromkeys([*CANINES, *NAMED_TEETH])):
            segments.SetSegmentIndex(get_segment_id(number), index)
        node.CreateClosedSurfaceRepresentation()

    def show_outlines(self, color: tuple[float, float, float]) -> None:
        """Show only slice outlines in `color`, so that another segmentation stays visible."""
        assert self.node
        display = self.node.GetDisplayNode()
        display.SetVisibility2DFill(False)
        display.SetVisibility3D(False)
        for name in self.node.GetSegmentation().GetSegmentIDs():
            display.SetSegmentOverrideColor(name, *color)

    def _add_node(self) -> Node:
        _register_surface_conversion()
        node = add_referenced_node(self.scan.node, self._role, "vtkMRMLSegmentationNode", "teeth")
        node.SetReferenceImageGeometryParameterFromVolumeNode(self.scan.node)
        node.GetDisplayNode().SetOpacity2DFill(0.2)  # The tooth's boundary must stay visible.
        node.GetDisplayNode().SetSliceIntersectionThickness(2)
        node.AddDefaultStorageNode()
        node.GetStorageNode().SetCropToMinimumExtent(True)  # Otherwise it has the scan's size.
        return node


def _register_surface_conversion() -> None:
    """Register the label-map-to-surface conversion, if Slicer's Segmentations module has not.

    The command line runs without that module.
    """
    paths = slicer.vtkSegmentationConversionPaths()
    slicer.vtkSegmentationConverter().GetPossibleConversions(_LABEL_MAP, "Closed surface", paths)
    if not paths.GetNumberOfPaths():
        rule = slicer.vtkBinaryLabelmapToClosedSurfaceConversionRule()
        slicer.vtkSegmentationConverterFactory.GetInstance().RegisterConverterRule(rule)


def _create_label_map(mask: Scan | None, grid: Scan, node: Node) -> Node:
    image = slicer.vtkOrientedImageData()
    to_node = np.linalg.inv(get_local_to_world(node)) @ grid.ijk_to_ras
    image.SetImageToWorldMatrix(create_vtk_matrix(to_node))
    image.AllocateScalars(VTK_UNSIGNED_CHAR, 1)
    if mask:
        image.SetExtent(
            [
                end
                for axis_slice in grid.get_crop_slices(mask)[::-1]
                for end in (axis_slice.start, axis_slice.stop - 1)
            ]
        )
        values = numpy_support.numpy_to_vtk(mask.voxels.astype(np.uint8).ravel(), deep=True)
        image.GetPointData().SetScalars(values)
    return image


def _split_label_map(image: Node | None) -> dict[int, Scan]:
    """Return a label map's masks by label value, in the node's local coordinates."""
    if image is None or image.IsEmpty():
        return {}
    matrix = vtkMatrix4x4()
    image.GetImageToWorldMatrix(matrix)
    values = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars())
    labels = values.reshape(image.GetDimensions()[::-1])
    masks = {}
    for value, box in enumerate(ndimage.find_objects(labels), start=1):
        if box:
            start = np.add(image.GetExtent()[::2], [axis_slice.start for axis_slice in box[::-1]])
            to_node = convert_matrix_to_array(matrix) @ create_affine(np.eye(3), start)
            masks[value] = Scan(labels[box] == value, to_node)
    return masks
