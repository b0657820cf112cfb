"""The repeat error, and the accuracy of superimposition: python Benchmarks/change.py DATA OUT

No serial films are available, so each later film is a warped copy with a changed exposure.
Tracings are cached in OUT; delete it after changing the model.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from growth_assessment.cli.console import print_table
from growth_assessment.core.calibration import Calibration
from growth_assessment.core.geometry import Array, create_similarity, transform_points
from growth_assessment.core.tracing import Tracing
from growth_assessment.datasets.cohort import Case, read_cohort
from growth_assessment.features.landmarks import superimposition
from growth_assessment.features.landmarks.inference.loaders import load_detector
from growth_assessment.features.landmarks.regions import REGIONS
from growth_assessment.features.landmarks.repeat_error import (
    apply_repeat_error,
    list_repeatable_names,
)
from growth_assessment.features.landmarks.result import TracedFilm
from growth_assessment.features.landmarks.superimposition import Change, superimpose_tracings
from growth_assessment.io.files import read_json, write_json
from growth_assessment.io.film import read_film

VALIDATION_SPLITS = {"aariz": "valid", "isbi2015": "test1"}
FILMS_PER_COHORT = 18  # every third film is for the estimate, and the others are for the check
GROWTH_MM = 3.7
POSTURES_MM = ((0.5, 1.0), (1.0, 2.0))  # the SD of a smooth distortion; a double image's offset


@dataclass(frozen=True)
class Sample:
    """A traced film, and the true motion of each region from the original film's pixels."""

    film: TracedFilm
    pixels: Array
    motions: dict[str, Array]


def trace_film(path: Path, get_pixels: Callable[[], Array], mm_per_pixel: float) -> TracedFilm:
    """Return the tracing that is cached at `path`, computing it first if necessary."""
    if not path.exists():
        write_json(path, load_detector([]).trace_film(get_pixels()).to_json())
    return TracedFilm(Tracing.from_json(read_json(path)), Calibration(mm_per_pixel, "typed", 1.0))


def trace_case(case: Case, cache_directory: Path) -> TracedFilm:
    """Return the tracing of the unchanged film of `case`."""
    mm_per_pixel = case.row.get_number("mm_per_pixel") or 0
    path = cache_directory / f"{case.name}.json"
    return trace_film(path, lambda: read_film(case.image).pixels, mm_per_pixel)


def simulate_film(original: Sample, path: Path, seed: int, growth_mm: float = 0) -> Sample:
    """Pose, resample and expose `original` anew, with the mandible `growth_mm` further from Co."""
    rng = np.random.default_rng(seed)
    points = {name: np.array(point) for name, point in original.film.tracing.points.items()}
    source_mm, target_mm = original.film.mm_per_pixel or 0, rng.uniform(0.14, 0.22)
    shape = np.round(np.array(original.pixels.shape) * source_mm / target_mm).astype(int)
    pose = create_similarity(
        source_mm / target_mm, rng.uniform(-5, 5), shape[::-1] / 2 + rng.uniform(-4, 4, 2) / 0.2
    ) @ create_similarity(shift=-np.array(original.pixels.shape[::-1]) / 2)
    grid = transform_points(np.linalg.inv(pose), np.indices(shape)[::-1].transpose(1, 2, 0))
    growth = points["Pog"] - points["Co"]
    growth *= growth_mm / source_mm / np.linalg.norm(growth)
    # Everything below the occlusal plane moves rigidly, with a transition of 10 mm.
    along = points["L1"] - points["L6"]
    normal = np.array([-along[1], along[0]]) * np.sign(along[0]) / np.linalg.norm(along)
    weights = np.clip((grid - points["L6"]) @ normal * source_mm / 10 + 0.5, 0, 1)
    grid -= weights[..., None] * growth
    pixels = ndimage.map_coordinates(
        original.pixels / original.pixels.max(), [grid[..., 1], grid[..., 0]], order=1
    )
    pixels = ndimage.gaussian_filter(pixels, rng.uniform(0, 0.2) / target_mm)
    gamma, left_gain, right_gain = rng.uniform(0.7, 1.4), rng.uniform(0.75, 1), rng.uniform(0.75, 1)
    pixels = pixels**gamma * np.linspace(left_gain, right_gain, shape[1])
    pixels = (255 * pixels + rng.normal(0, rng.uniform(1, 4), shape)).clip(0, 255).astype(np.uint8)
    motions = dict.fromkeys(REGIONS, pose) | {"mandible": pose @ create_similarity(shift=growth)}
    return Sample(trace_film(path, lambda: pixels, target_mm), pixels, motions)


def simulate_posture(sample: Sample, distortion_mm: float, offset_mm: float, seed: int) -> Array:
    """Return the pixels of `sample` with a distortion on a 20 mm grid, and a double image."""
    rng = np.random.default_rng(seed)
    mm_per_pixel, shape = sample.film.mm_per_pixel or 0, sample.pixels.shape
    grid = np.indices(shape, dtype=np.float32)
    for coordinates in grid:
        nodes = rng.normal(0, distortion_mm, [round(side * mm_per_pixel / 20) for side in shape])
        field = Image.fromarray(nodes.astype(np.float32)).resize(shape[::-1])
        coordinates += np.asarray(field) / mm_per_pixel
    pixels = ndimage.map_coordinates(sample.pixels, grid, order=1).astype(np.float32)
    angle = rng.uniform(0, 2 * np.pi)
    offset = np.round(offset_mm / mm_per_pixel * np.array([np.cos(angle), np.sin(angle)]))
    return np.asarray((pixels + np.roll(pixels, offset.astype(int), (0, 1))) / 2)


def compute_error_ratios(earlier: TracedFilm, later: TracedFilm) -> Iterator[float]:
    """Yield each measure's change, as a fraction of its error against raters."""
    names = list_repeatable_names(earlier.tracing, later.tracing)
    films = [apply_repeat_error(film, names, 1, 0) for film in (earlier, later)]
    for name, measurement in films[0].measurements.items():
        change = Change.from_measurements(measurement, films[1].measurements[name])
        if change:
            yield abs(change.difference) / change.uncertainty


def summarize_repeats(title: str, pairs: Sequence[Sequence[TracedFilm]]) -> dict[str, object]:
    """Return the repeat error of unchanged `pairs`, and how often no change is claimed."""
    ratios = [ratio for pair in pairs for ratio in compute_error_ratios(*pair)]
    changes = [superimpose_tracings(earlier, later).changes for earlier, later in pairs]
    row: dict[str, object] = {
        "films": title,
        "pairs": len(pairs),
        "fraction_95": float(np.quantile(ratios, 0.95)),
        "no_change": float(np.mean([not c.is_beyond_error for p in changes for c in p.values()])),
    }
    for name in ("ANB", "Co-Pog"):
        named_changes = [pair[name] for pair in changes if name in pair]
        row[f"{name}_rms"] = float(np.sqrt(np.mean([c.difference**2 for c in named_changes])))
        row[f"{name}_limit"] = float(np.median([c.uncertainty for c in named_changes]))
    return row


def measure_fit_errors(original: Sample, grown: Sample) -> Iterator[tuple[str, float, float]]:
    """Yield each region's error at its center in mm, and its rotation error in degrees."""
    result = superimpose_tracings(original.film, grown.film, (original.pixels, grown.pixels))
    for name, fit in result.fits.items():
        error = fit.later_to_frame @ grown.motions[name] @ np.linalg.inv(fit.earlier_to_frame)
        center = REGIONS[name].center_mm
        distance_mm = float(np.linalg.norm(transform_points(error, center) - center))
        yield name, distance_mm, abs(float(np.degrees(np.arctan2(error[1, 0], error[0, 0]))))


def summarize_identity(title: str, correlations: Sequence[float]) -> dict[str, object]:
    """Return how the cranial base `correlations` of one kind of pair are classified."""
    limits = (-1, superimposition.MIN_CORRELATION, superimposition.CERTAIN_CORRELATION, 2)
    counts = np.histogram(correlations, limits)[0].tolist()
    row = dict(zip(("refused", "uncertain", "matched"), counts, strict=True))
    quantiles = np.quantile(correlations, (0, 0.05, 0.5, 0.95, 1)).round(2)
    return {"films": title, **row, "min_5_50_95_max": str(quantiles)}


def compute_correlation(earlier: Sample, later: Sample) -> float:
    """Return the cranial base correlation that decides whether two films are of one person."""
    pixels = earlier.pixels, later.pixels
    return superimposition.match_cranial_bases(earlier.film, later.film, pixels)[0]


def main(data_directory: Path, cache_directory: Path) -> None:
    """Print the tables of repeat error, growth detection, registration and identity."""
    cache_directory.mkdir(parents=True, exist_ok=True)
    repeats: dict[str, list[Sequence[TracedFilm]]] = defaultdict(list)
    correlations: dict[str, list[float]] = defaultdict(list)
    fit_errors: dict[str, list[tuple[float, float]]] = defaultdict(list)
    growths = []
    for cohort_name, split in VALIDATION_SPLITS.items():
        people = defaultdict(list)
        for case in read_cohort(data_directory / cohort_name / "cases.csv").cases:
            if case.file:
                people[case.person].append(case)
        for cases in people.values():
            if len(cases) > 1:
                films = [trace_case(case, cache_directory) for case in cases[:2]]
                repeats[f"{cohort_name} copies"].append(films)
        unseen = [cases[0] for cases in people.values() if {c.split for c in cases} == {split}]
        originals = []
        for index, case in enumerate(unseen[::3][:FILMS_PER_COHORT]):
            original = Sample(trace_case(case, cache_directory), read_film(case.image).pixels, {})
            repeat = simulate_film(original, cache_directory / f"{case.name}-repeat.json", index)
            if not {"S", "N"} <= repeat.film.tracing.points.keys():
                print(f"{case.name} is left out: S or N is unset on its simulated film.")
                continue
            originals.append(original)
            purpose = "check" if index % 3 else "estimate"
            repeats[f"warped, {purpose}"].append((original.film, repeat.film))
            correlations["warped"].append(compute_correlation(original, repeat))
            for posture_mm in POSTURES_MM:
                distorted = replace(repeat, pixels=simulate_posture(repeat, *posture_mm, index))
                title = "distorted {} mm, doubled {} mm".format(*posture_mm)
                correlations[title].append(compute_correlation(original, distorted))
            if purpose == "check":
                path = cache_directory / f"{case.name}-grown.json"
                grown = simulate_film(original, path, 100 + index, GROWTH_MM)
                growths.append(superimpose_tracings(original.film, grown.film).changes["Co-Pog"])
                for name, *errors in measure_fit_errors(original, grown):
                    fit_errors[name].append((errors[0], errors[1]))
        for step in (1, 5, 7):
            for index, original in enumerate(originals):
                other = originals[(index + step) % len(originals)]
                correlations["two people"].append(compute_correlation(original, other))
    print_table([summarize_repeats(title, pairs) for title, pairs in repeats.items()])
    differences = [change.difference for change in growths]
    print(
        f"{GROWTH_MM} mm of growth: reported on {sum(c.is_beyond_error for c in growths)} of "
        f"{len(growths)} films, as {np.mean(differences):.2f} mm (SD {np.std(differences):.2f})"
    )
    for name, region_errors in fit_errors.items():
        print(
            f"{name}: {len(region_errors)} films, median (mm, degrees) "
            f"{np.median(region_errors, 0).round(3)}, largest {np.max(region_errors, 0).round(3)}"
        )
    print_table([summarize_identity(title, values) for title, values in correlations.items()])


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
