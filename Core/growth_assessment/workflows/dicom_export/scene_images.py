"""Copying from a scene what the DICOM export needs of each film and scan."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from growth_assessment.core.job_spec import InputKind
from growth_assessment.core.scan import Scan
from growth_assessment.core.scene_image import SceneImage
from growth_assessment.mrml.film_node import FilmNode
from growth_assessment.mrml.patient_identity import get_patient_digests
from growth_assessment.mrml.scan_node import ScanNode
from growth_assessment.workflows.patient_report.sources import ResultSource

_SAMPLES_PER_AXIS = 24


def read_scene_images(sources: Sequence[ResultSource]) -> list[SceneImage]:
    """Return the films and scans of `sources`. A series, or points without a film, give none."""
    images = (
        _read_scan_image(source) if source.kind is InputKind.SCAN else _read_film_image(source)
        for source in sources
    )
    return [image for image in images if image]


def is_derived_film(source: ResultSource) -> bool:
    """Return whether `source` is a film that was derived from a scan, and so has no file."""
    return source.kind is InputKind.FILM and FilmNode(source.node).is_derived


def _read_film_image(source: ResultSource) -> SceneImage | None:
    adapter = next(iter(source.adapters.values()))
    if (pixels := adapter.copy_pixels(source.node)) is None:
        return None
    digests = get_patient_digests(source.node)
    return SceneImage(
        source.name, digests, pixels.shape, None if is_derived_film(source) else pixels
    )


def _read_scan_image(source: ResultSource) -> SceneImage:
    scan_node = ScanNode(source.node)
    scan = scan_node.get_scan()
    i_step, j_step, k_step = (scan.size // _SAMPLES_PER_AXIS).clip(1)
    sample = Scan(
        scan.voxels[::k_step, ::j_step, ::i_step].copy(), np.diag([i_step, j_step, k_step, 1.0])
    )
    world_to_ijk = np.linalg.inv(scan.ijk_to_ras)
    teeth = [
        replace(tooth, mask=Scan(tooth.mask.voxels, world_to_ijk @ tooth.mask.ijk_to_ras))
        for adapter in source.adapters.values()
        for tooth in adapter.read_tooth_segments(source.node)
    ]
    digests = get_patient_digests(source.node)
    return SceneImage(
        source.name, digests, scan.voxels.shape, sample, scan_node.list_file_matrices(), teeth
    )
