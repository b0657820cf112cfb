"""Tilts and crops real scans, and compares their derived films: derived_film.py DATA

Each tilted scan is resampled on a new upright grid that holds the whole field of view.
"""

import math
import sys
import time
from pathlib import Path

import numpy as np
import SimpleITK
from scipy.spatial.transform import Rotation

from growth_assessment.cli.console import print_table
from growth_assessment.core.errors import InputError
from growth_assessment.core.film import Film
from growth_assessment.core.geometry import Array
from growth_assessment.core.scan import Scan, apply_affine, create_affine
from growth_assessment.core.tracing import Tracing
from growth_assessment.datasets.truncation import unset_truncated_landmarks
from growth_assessment.features.cvm.inference.film_analysis import analyze_film_neck
from growth_assessment.features.cvm.inference.loaders import load_neck_analyzer
from growth_assessment.features.cvm.result import assess_maturity
from growth_assessment.features.landmarks.result import TracedFilm
from growth_assessment.features.maxilla.inference.localizer import load_localizer
from growth_assessment.features.maxilla.inference.orientation_search import orient_head
from growth_assessment.features.maxilla.normalization import get_grid_corners
from growth_assessment.features.maxilla.projection.derivation import derive_film, derive_head_film
from growth_assessment.io.model_directory import open_model
from growth_assessment.io.scan_files import read_scan

SCAN_NAMES = ("head-cbct.nii.gz", "head-ct.nrrd")
MEASURE_NAMES = ("SNA", "SNB", "ANB", "SN-GoGn", "FMA", "Co-Pog")
# Pitch, roll and yaw in degrees.
TILTS = [
    *(
        (angle * np.eye(3, dtype=int)[axis]).tolist()
        for axis in range(3)
        for angle in (-20, 10, 20)
    ),
    [-10, -10, -10],
    [20, -20, 20],
]


# The part of the CBCT that is kept, as (k, j) slices.
CROPS = {
    "above N": np.s_[:262, :],
    "through N": np.s_[:240, :],
    "below S": np.s_[:220, :],
    "through the chin": np.s_[50:, :],
    "above B": np.s_[70:, :],
    "through the nose": np.s_[:, 42:],
    "in front of Po": np.s_[:, :260],
    "12 by 12 cm": np.s_[10:250, 20:260],
}


def tilt_scan(scan: Scan, rotation: Array) -> Scan:
    """Return `scan` rotated about the origin, on an upright grid with the same voxel size."""
    tilted_grid = create_affine(rotation, np.zeros(3)) @ scan.ijk_to_ras
    corners = get_grid_corners(tilted_grid, scan.voxels.shape)
    grid = create_affine(np.diag(scan.spacing_mm), corners.min(axis=0))
    size = np.ceil(np.ptp(corners, axis=0) / scan.spacing_mm).astype(int) + 1
    to_source = np.linalg.inv(tilted_grid) @ grid
    resampled = SimpleITK.Resample(
        SimpleITK.GetImageFromArray(scan.voxels),
        size.tolist(),
        SimpleITK.AffineTransform(to_source[:3, :3].ravel().tolist(), to_source[:3, 3].tolist()),
        defaultPixelValue=float(scan.voxels.min()),
    )
    return Scan(SimpleITK.GetArrayFromImage(resampled), grid)


def trace_film(film: Film) -> Tracing:
    """Return the landmarks that the `landmarks` job gives."""
    tracing = load_neck_analyzer([]).landmarks.trace_film(film.pixels)
    return unset_truncated_landmarks(tracing, film.calibration.derivation)


def measure_film(film: Film) -> dict[str, float | None]:
    """Return the measures of MEASURE_NAMES, and the stage."""
    analyzer = load_neck_analyzer([])
    tracing = trace_film(film)
    measurements = TracedFilm(tracing, film.calibration).measurements
    try:
        stage = assess_maturity(
            analyze_film_neck(analyzer, film, tracing), open_model("shape")
        ).stage
    except InputError:
        stage = None
    return {name: measurements[name].value for name in MEASURE_NAMES} | {"stage": stage}


def get_pixel_to_ras(film: Film) -> Array:
    """Return the 4x4 matrix from a derived film to its scan."""
    assert film.calibration.derivation
    return np.array(film.calibration.derivation.pixel_to_ras)


def get_film_axes(film: Film) -> Array:
    """Return the film's anterior, inferior and right directions in the scan, as columns."""
    axes = get_pixel_to_ras(film)[:3, :3]
    return np.asarray(axes / np.linalg.norm(axes, axis=0))


def measure_tilts(scan: Scan) -> list[dict[str, object]]:
    """Return the untilted scan's values, and then each tilt's differences from them."""
    rows: list[dict[str, object]] = []
    for tilt in [[0, 0, 0], *TILTS]:
        rotation = Rotation.from_euler("xyz", tilt, degrees=True).as_matrix()
        head = orient_head(load_localizer([]), tilt_scan(scan, rotation) if rows else scan)
        start = time.process_time()
        film = derive_head_film(head)
        cpu_seconds = time.process_time() - start
        values = measure_film(film)
        axes = rotation.T @ get_film_axes(film)
        if not rows:
            reference_values, reference_axes = values, axes
        else:
            for name in MEASURE_NAMES:
                value, reference = values[name], reference_values[name]
                values[name] = None if value is None or reference is None else value - reference
        cosines = reference_axes.T @ axes
        values["midline_degrees"] = np.degrees(np.arccos(min(cosines[2, 2], 1)))
        values["pitch_degrees"] = np.degrees(np.arcsin(cosines[0, 1]))
        values["cpu_seconds"] = cpu_seconds
        rounded = {
            name: "-" if value is None else round(value, 2) for name, value in values.items()
        }
        rows.append({"pitch, roll, yaw": str(tilt), **rounded})
    return rows


def locate_landmarks(scan: Scan) -> tuple[dict[str, Array], list[str]]:
    """Return the RAS positions of the derived film's landmarks, and the flagged names."""
    film = derive_film(scan)
    tracing = trace_film(film)
    pixel_to_ras = get_pixel_to_ras(film)
    points = {
        name: apply_affine(pixel_to_ras, np.array([*pixel, 0]))
        for name, pixel in tracing.points.items()
    }
    return points, tracing.flagged_names


def measure_crops(scan: Scan) -> list[dict[str, object]]:
    """Return the landmarks that each crop unsets, and how far it moves the others."""
    reference_points, _ = locate_landmarks(scan)
    rows: list[dict[str, object]] = []
    for crop_name, (k, j) in CROPS.items():
        origin = scan.to_ras(np.array([0, j.start or 0, k.start or 0]))
        cropped = Scan(scan.voxels[k, j], create_affine(scan.ijk_to_ras[:3, :3], origin))
        points, flagged_names = locate_landmarks(cropped)
        shifts_mm = {name: math.dist(points[name], reference_points[name]) for name in points}
        rows.append(
            {
                "crop": crop_name,
                "unset": " ".join(name for name in reference_points if name not in points),
                "cut off but set": " ".join(
                    name for name in points if not cropped.contains(reference_points[name])
                ),
                "max_shift_mm": max(shifts_mm.values()),
                "max_unflagged_shift_mm": max(
                    shifts_mm[name] for name in points if name not in flagged_names
                ),
            }
        )
    return rows


if __name__ == "__main__":
    for scan_name in SCAN_NAMES:
        print(scan_name)
        print_table(measure_tilts(read_scan(Path(sys.argv[1]) / "cbct" / scan_name)))
    print_table(measure_crops(read_scan(Path(sys.argv[1]) / "cbct" / SCAN_NAMES[0])))
