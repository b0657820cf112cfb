"""Copying one image and its annotations between scenes, without changing other nodes.

Annotations are the image's attributes, markups and segmentations. Line models and tables are
derived from them, and are not copied.
"""

import slicer

from growth_assessment.mrml.nodes import (
    ATTRIBUTE_PREFIX,
    Node,
    Scene,
    get_json_attribute,
    list_referenced_nodes,
    set_referenced_node,
)
from growth_assessment.mrml.scan_node import ScanNode

_ANNOTATION_CLASSES = ("vtkMRMLMarkupsNode", "vtkMRMLSegmentationNode")


def copy_image(volume: Node, scene: Scene) -> Node:
    """Copy `volume` and its annotations to `scene`. The copy shares the voxel buffer."""
    copy = _copy_node(volume, scene, is_deep=False)
    copy.GetStorageNode().SetUseCompression(False)  # compression slows saving
    copy_annotations(volume, copy)
    return copy


def copy_annotations(source: Node, target: Node) -> None:
    """Replace the annotations of `target` by copies of those of `source`.

    Either node may be of any class, so annotations can be stored without their image.
    """
    _remove_referenced_nodes(target)
    for key in _get_attributes(target) | _get_attributes(source):
        target.SetAttribute(key, source.GetAttribute(key))
    for node in _list_annotation_nodes(source):
        copy = _copy_node(node, target.GetScene(), is_deep=True)
        if copy.IsA("vtkMRMLSegmentationNode"):
            copy.GetStorageNode().SetCropToMinimumExtent(True)  # the default is the scan's extent
        set_referenced_node(target, get_json_attribute(node, "Role"), copy)
    if get_json_attribute(target, "Upright") and target.IsA("vtkMRMLVolumeNode"):
        for node in _list_annotation_nodes(target):
            node.SetAndObserveTransformNodeID(target.GetTransformNodeID())
        ScanNode(target).restore_orientation()


def compute_edit_fingerprint(volume: Node) -> object:
    """Return a value that changes when annotations are edited, but not when they are displayed."""
    return _get_attributes(volume), [
        (_get_attributes(node), _get_content_state(node))
        for node in _list_annotation_nodes(volume)
        if not get_json_attribute(node, "IsDerived")
    ]


def remove_image(volume: Node) -> None:
    """Remove `volume` and all nodes that it references from their scene."""
    _remove_referenced_nodes(volume)
    _remove_node(volume)


def _list_annotation_nodes(owner: Node) -> list[Node]:
    return [
        node for node in list_referenced_nodes(owner) if any(map(node.IsA, _ANNOTATION_CLASSES))
    ]


def _get_attributes(node: Node) -> dict[str, str]:
    return {
        key: node.GetAttribute(key)
        for key in node.GetAttributeNames()
        if key.startswith(ATTRIBUTE_PREFIX)
    }


def _get_content_state(node: Node) -> object:
    if node.IsA("vtkMRMLMarkupsNode"):
        positions = slicer.util.arrayFromMarkupsControlPoints(node).round(3).tolist()
        statuses = [
            node.GetNthControlPointPositionStatus(index)
            for index in range(node.GetNumberOfControlPoints())
        ]
        return positions, statuses
    segments = node.GetSegmentation()
    images = (
        segments.GetSegment(name).GetRepresentation(segments.GetSourceRepresentationName())
        for name in segments.GetSegmentIDs()
    )
    return [image.GetMTime() if image else None for image in images]


def _copy_node(node: Node, scene: Scene, is_deep: bool) -> Node:
    copy = scene.AddNewNodeByClass(node.GetClassName(), node.GetName())
    copy.CreateDefaultDisplayNodes()
    if copy.GetDisplayNode().IsA("vtkMRMLScalarVolumeDisplayNode"):
        copy.GetDisplayNode().SetAutoWindowLevel(False)  # avoids a histogram of all the voxels
    copy.CopyContent(node, is_deep)
    copy.GetDisplayNode().CopyContent(node.GetDisplayNode())
    copy.AddDefaultStorageNode()
    return copy


def _remove_referenced_nodes(owner: Node) -> None:
    for node in list_referenced_nodes(owner):
        remove_image(node)


def _remove_node(node: Node) -> None:
    auxiliary_nodes = [node.GetNodeReference(role) for role in ("display", "storage")]
    for removed_node in (node, *auxiliary_nodes):
        if removed_node and removed_node.GetScene():
            removed_node.GetScene().RemoveNode(removed_node)
