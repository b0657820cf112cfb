"""Saving a scene with the voxels of its volumes written outside MRML and the main thread."""

import zipfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from growth_assessment.core.scan import Scan
from growth_assessment.io.files import atomic_write
from growth_assessment.io.output_manifest import generate_numbered_names
from growth_assessment.io.scan_files import write_scan
from growth_assessment.mrml.bundles import save_scene
from growth_assessment.mrml.image_node import ImageNode, create_image_data, get_voxels
from growth_assessment.mrml.nodes import Node

# Takes a status message and a function, which it may call on another thread. Returns its result.
type TaskRunner = Callable[[str, Callable[[], Any]], Any]


def save_scan_bundle(volumes: Sequence[Node], path: Path, run_task: TaskRunner) -> None:
    """Save the private scene of `volumes` to `path`. Those nodes are left without their voxels.

    MRML writes the bundle with placeholder volumes, which `run_task` then replaces uncompressed.
    """
    scans = {}
    for file_name, volume in zip(generate_numbered_names("scan.nrrd"), volumes, strict=False):
        voxels = get_voxels(volume)  # the view keeps its VTK array alive
        scans[file_name] = Scan(voxels, ImageNode(volume).get_ijk_to_local())
        volume.SetAndObserveImageData(create_image_data(np.zeros((2, 2, 2), voxels.dtype)))
        volume.GetStorageNode().SetFileName(file_name)
    with atomic_write(path) as temporary_path:
        template = temporary_path.parent / "parts" / "template.mrb"
        save_scene(volumes[0].GetScene(), template)
        run_task("Saving the case...", partial(_replace_volumes, template, scans, temporary_path))


def _replace_volumes(template: Path, scans: Mapping[str, Scan], output_path: Path) -> None:
    with zipfile.ZipFile(template) as source, zipfile.ZipFile(output_path, "w") as target:
        member_names = source.namelist()
        for file_name, scan in scans.items():
            (placeholder,) = (name for name in member_names if name.endswith(f"/{file_name}"))
            member_names.remove(placeholder)
            write_scan(volume_path := template.with_name(file_name), scan, compress=False)
            target.write(volume_path, placeholder)
        for name in member_names:
            target.writestr(source.getinfo(name), source.read(name))
