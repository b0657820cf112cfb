"""What links nodes to one patient: the patient digests, and the films of a growth series."""

from collections.abc import Sequence

import slicer

from growth_assessment.io.patient_digest import (
    DICOM_KEYWORDS,
    PatientDigest,
    compute_patient_digest,
)
from growth_assessment.mrml.nodes import Node, get_json_attribute, set_json_attribute

_DIGESTS_ATTRIBUTE = "PatientDigests"
_KEY_ATTRIBUTE = "PatientKey"
_IMAGE_KEY_ATTRIBUTE = "ImageKey"
_FILMS_ROLE = "GrowthAssessmentFilms"


def get_linked_films(node: Node) -> list[Node]:
    """Return the films that a series was measured on, or the scan of a derived film."""
    film_count = node.GetNumberOfNodeReferences(_FILMS_ROLE)
    films = [node.GetNthNodeReference(_FILMS_ROLE, index) for index in range(film_count)]
    return [film for film in films if film]


def link_films(node: Node, films: Sequence[Node]) -> None:
    """Record that the series on `node` was measured on `films`."""
    node.RemoveNodeReferenceIDs(_FILMS_ROLE)
    for film in films:
        node.AddNodeReferenceID(_FILMS_ROLE, film.GetID())


def get_patient_key(node: Node) -> str | None:
    """Return the key that the images of one assessed directory share, if `node` has one."""
    key: str | None = get_json_attribute(node, _KEY_ATTRIBUTE)
    return key


def set_patient_key(node: Node, key: str) -> None:
    """Record that `node` is of the same patient as every other node with `key`."""
    set_json_attribute(node, _KEY_ATTRIBUTE, key)


def get_image_key(node: Node) -> str | None:
    """Return the key of the input that `assess` made `node` from. It survives a renaming."""
    key: str | None = get_json_attribute(node, _IMAGE_KEY_ATTRIBUTE)
    return key


def set_image_key(node: Node, key: str) -> None:
    """Record that `node` is made from the input with `key`."""
    set_json_attribute(node, _IMAGE_KEY_ATTRIBUTE, key)


def link_source_scan(film: Node, scan: Node) -> None:
    """Record that `film` is derived from `scan`. Its digests remain if the scan is removed."""
    set_patient_digests(film, get_patient_digests(scan))
    link_films(film, [scan])


def set_patient_digests(node: Node, digests: Sequence[PatientDigest]) -> None:
    """Store `digests` on `node`. An empty sequence removes the attribute."""
    set_json_attribute(node, _DIGESTS_ATTRIBUTE, list(digests) or None)


def get_patient_digests(node: Node) -> list[PatientDigest]:
    """Return the digests stored on `node`, on its linked films, or by Slicer's DICOM module."""
    if films := get_linked_films(node):
        return [digest for film in films for digest in get_patient_digests(film)]
    if digests := get_json_attribute(node, _DIGESTS_ATTRIBUTE):
        return list(digests)
    hierarchy = slicer.vtkMRMLSubjectHierarchyNode.ResolveSubjectHierarchy(node.GetScene())
    item = hierarchy.GetItemByDataNode(node)
    patient_item = hierarchy.GetItemAncestorAtLevel(item, "Patient") if item else None
    if not patient_item:
        return []
    digest = compute_patient_digest(
        *(hierarchy.GetItemAttribute(patient_item, f"DICOM.{name}") for name in DICOM_KEYWORDS)
    )
    return [digest] if digest else []
