"""The source files of an image that Slicer loaded from its DICOM database."""

from pathlib import Path

import slicer

from growth_assessment.mrml.nodes import Node


def list_database_files(node: Node) -> list[Path]:
    """Return the image's files, or none unless the database has them all."""
    database = getattr(slicer, "dicomDatabase", None)
    instance_uids = (node.GetAttribute("DICOM.instanceUIDs") or "").split()
    paths = [Path(database.fileForInstance(uid)) for uid in instance_uids] if database else []
    return paths if all(path.is_file() for path in paths) else []
