"""Whether the anatomical curves follow a real film's edges: python Benchmarks/anatomy.py DATA

No data set has traced curves. So each film is warped locally, between the landmarks, and the
curve's displacement is compared with the warp's. This cannot show that the edge is the right one.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from machines import group_films_by_machine
from scipy import ndimage

from growth_assessment.cli.console import print_table
from growth_assessment.core.geometry import Array, normalize_vectors, transform_points
from growth_assessment.core.image_pyramid import ImagePyramid
from growth_assessment.core.tracing import round_point
from growth_assessment.datasets.cohort import Case
from growth_assessment.datasets.mean_head import MEAN_FILM_MM_PER_PIXEL, fit_mean_to_film
from growth_assessment.features.landmarks.anatomy.curves import fit_curves
from growth_assessment.features.landmarks.anatomy.spline import sample_spline
from growth_assessment.features.landmarks.inference.loaders import load_detector
from growth_assessment.io.film import read_film

# The curve, the index of the knot at the warp's center, and the warp's radius in mm.
SITES = {
    "nasal dorsum": ("upper profile", 6, 18),
    "below the chin": ("lower profile", 11, 16),
    "mandibular border": ("mandibular border", 4, 28),
}
SHIFTS_MM = (-2.4, 2.4)
FILM_RANGE = slice(10, 16)  # of each machine; the search was tuned on earlier ones


def warp_locally(pixels: Array, center: Array, shift: Array, radius_pixels: float) -> Array:
    """Move `center` by `shift`, with a displacement that falls to 0 at `radius_pixels`."""
    grid = np.indices(pixels.shape, dtype=np.float32)
    distances = np.linalg.norm(grid - (center + shift)[::-1, None, None], axis=0)
    weights = (1 - (distances / radius_pixels) ** 2).clip(0) ** 2
    grid -= weights * shift[::-1, None, None]
    return np.asarray(ndimage.map_coordinates(pixels, grid, order=1))


def measure_errors(case: Case) -> Iterator[tuple[str, float]]:
    """Yield each site's distance in mm from the warped knot to the curve of the warped film."""
    film_pixels = read_film(case.image).pixels
    film_points = load_detector([]).trace_film(film_pixels).points
    if (to_film := fit_mean_to_film(film_points)) is None:
        return
    pixels = ImagePyramid.from_film(film_pixels).resample_patch(to_film, 1000, 900)
    points = {
        name: round_point(transform_points(np.linalg.inv(to_film), np.array(point)))
        for name, point in film_points.items()
    }
    curves = fit_curves(pixels, points, {})
    for site, (name, index, radius_mm) in SITES.items():
        if name not in curves:
            continue
        before, knot, after = curves[name].knots[index - 1 : index + 2]
        normal = normalize_vectors((after - before)[::-1] * (1, -1))
        for shift_mm in SHIFTS_MM:
            shift = normal * shift_mm / MEAN_FILM_MM_PER_PIXEL
            warped = warp_locally(pixels, knot, shift, radius_mm / MEAN_FILM_MM_PER_PIXEL)
            line = sample_spline(fit_curves(warped, points, {})[name].knots, 100)
            yield site, np.linalg.norm(line - knot - shift, axis=1).min() * MEAN_FILM_MM_PER_PIXEL


def main(data_directory: Path) -> None:
    """Print one row for each site."""
    errors = defaultdict(list)
    for cases in group_films_by_machine(data_directory).values():
        for case in cases[FILM_RANGE]:
            for site, error_mm in measure_errors(case):
                errors[site].append(error_mm)
    print_table(
        [
            {
                "site": site,
                "warps": len(errors_mm),
                "median_mm": float(np.median(errors_mm)),
                "within_0.5_mm": float(np.mean(np.less(errors_mm, 0.5))),
            }
            for site, errors_mm in errors.items()
        ]
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
