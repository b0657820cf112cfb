"""The image that the worker caches for a case's scene, so that the input is decoded once."""

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np

from growth_assessment.core.film import Film
from growth_assessment.core.geometry import Array
from growth_assessment.core.jaw_anatomy import JawPlanes
from growth_assessment.core.scan import Scan, apply_affine

_CACHE_NAME = ".scene-image.npz"  # hidden files are not published
_MAX_VOXEL_COUNT = 30_000_000
_MARGIN_MM = 5
# The corners, in jaw coordinates, of the region that may contain an undetected canine.
_UPPER_JAW_MM = np.array(list(product((-35, 35), (-30, 30), (-5, 45))))
# It reaches down to the lower first molars, whose width the user measures in the scene.
_AROUND_SUTURE_MM = np.array(list(product((-32, 32), (-48, 48), (-48, 30))))


def write_scene_film(directory: Path, pixels: Array, slab: Array | None = None) -> None:
    """Cache a film's `pixels`, and a derived film's `slab`, in the case `directory`."""
    if slab is None:
        np.savez(directory / _CACHE_NAME, pixels=pixels)
    else:
        np.savez(directory / _CACHE_NAME, pixels=pixels, slab=slab)


def write_scene_jaws(
    directory: Path, scan: Scan, masks: Sequence[Scan], planes: JawPlanes | None
) -> None:
    """Cache `scan` in the case `directory`. A large one is cropped to `masks` and the jaw."""
    points = [mask.get_voxel_centers() for mask in masks]
    if planes:
        points.append(apply_affine(planes.to_ras, _UPPER_JAW_MM))
    _write_scene_scan(directory, scan, points)


def write_scene_palate(directory: Path, scan: Scan, box_to_ras: Array) -> None:
    """Cache `scan` in the case `directory`. A large one is cropped around the suture."""
    _write_scene_scan(directory, scan, [apply_affine(box_to_ras, _AROUND_SUTURE_MM)])


def _write_scene_scan(directory: Path, scan: Scan, points: Sequence[Array]) -> None:
    """Cache `scan`. A large one is cropped around `points`, or else downsampled.

    Saving it whole in a scene would take minutes.
    """
    reduced_scan = scan
    name_suffix = " (cropped to the jaws)"
    if scan.voxels.size > _MAX_VOXEL_COUNT and points:
        reduced_scan = scan.crop_around(np.vstack(points), _MARGIN_MM)
    elif scan.voxels.size > _MAX_VOXEL_COUNT:
        step = math.ceil((scan.voxels.size / _MAX_VOXEL_COUNT) ** (1 / 3))
        reduced_scan = Scan(
            scan.voxels[::step, ::step, ::step], scan.ijk_to_ras * [step, step, step, 1]
        )
        name_suffix = " (coarse preview)"
    if reduced_scan.voxels.size == scan.voxels.size:
        name_suffix = ""
    region_ijk = np.empty((0, 3))
    if points:
        ijk = scan.to_ijk(np.vstack(points))
        region_ijk = np.array([ijk.min(axis=0), ijk.max(axis=0)])
    np.savez(
        directory / _CACHE_NAME,
        region_ijk=region_ijk,
        full_ijk_to_ras=scan.ijk_to_ras,
        voxels=reduced_scan.voxels,
        ijk_to_ras=reduced_scan.ijk_to_ras,
        note=name_suffix,
    )


def unify_scene_scans(directories: Sequence[Path], voxels: Array) -> None:
    """Give the cases in `directories` one crop of their scan's `voxels`, for a common scene."""
    if voxels.size <= _MAX_VOXEL_COUNT:
        return
    scans = {}
    corners_ijk = []
    for directory in directories:
        with np.load(directory / _CACHE_NAME) as stored:
            scans[directory] = Scan(voxels, stored["full_ijk_to_ras"])
            corners_ijk += list(stored["region_ijk"])
    for directory, scan in scans.items():
        _write_scene_scan(directory, scan, [scan.to_ras(corner) for corner in corners_ijk])


def read_scene_film(directory: Path) -> Film:
    """Return the images that `write_scene_film` cached in `directory`."""
    with np.load(directory / _CACHE_NAME) as stored:
        return Film(stored["pixels"], slab=stored.get("slab"))


def read_scene_volume(directory: Path) -> tuple[Scan, str]:
    """Return the cached scan, and a name suffix if it is cropped or downsampled."""
    with np.load(directory / _CACHE_NAME) as stored:
        return Scan(stored["voxels"], stored["ijk_to_ras"]), str(stored["note"])
