"""Builds the mean cephalogram and its tracing: python Tools/mean_cephalogram.py DATA

Each Aariz training film is warped to the mean tracing, and the films are averaged.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter, ImageOps
from scipy.interpolate import RBFInterpolator
from scipy.ndimage import map_coordinates

from growth_assessment.core.geometry import (
    Array,
    Point,
    create_similarity,
    fit_similarity,
    get_scale,
    is_set,
    transform_points,
)
from growth_assessment.core.image_pyramid import ImagePyramid
from growth_assessment.core.point_names import VERTEBRA_POINTS, normalize_point_name
from growth_assessment.core.tracing import round_point
from growth_assessment.datasets.cohort import Case, read_cohort, read_points, stack_points
from growth_assessment.datasets.mean_head import ESTIMATED, MEAN_FILM, MEAN_FILM_MM_PER_PIXEL
from growth_assessment.features.landmarks.registration import compute_mean_tracing, fit_head_frame
from growth_assessment.io.files import write_json
from growth_assessment.io.film import read_film

SIZE_PIXELS = 1000
TO_HEAD = create_similarity(MEAN_FILM_MM_PER_PIXEL, shift=(-122, -96))
PTM_MM = (-19.4, -15.0)  # model-labelled on the mean film itself
# CL-Detection's mean offset from the midpoint of S and PNS, on the training films.
PT_MM = (-21.0, -31.2)
CM_MM = (55.5, -5.1)  # the mean of `label_columella.py`, relative to Sn and Pn
VERTEBRAE = Path(__file__).parent.parent / "Labels" / "aariz-vertebrae.model-labelled.csv"


def estimate_basion(aaof: Path, mean: dict[str, Point]) -> Point:
    """Estimate Basion from its neighbouring landmarks in the AAOF tracings."""
    films: dict[tuple[str, str], dict[str, Point]] = defaultdict(dict)
    for row in csv.DictReader((aaof / "tracings.csv").read_text().splitlines()):
        name = normalize_point_name(row["landmark"])
        films[row["subject"], row["film"]][name] = float(row["x_mm"]), -float(row["y_mm"])
    anchors = ESTIMATED["Ba"]
    names, weights = list(anchors), np.array(list(anchors.values()))
    positions = np.array(
        [
            transform_points(
                fit_similarity(stack_points(film, names), stack_points(mean, names), weights),
                np.array(film["Ba"]),
            )
            for film in films.values()
            if {"Ba", *names} <= set(film)
        ]
    )
    centre = np.median(positions, axis=0)
    radius_mm = np.quantile(np.linalg.norm(positions - centre, axis=1), 0.95)
    print(f"Ba: 95% of {len(positions)} tracings lie within {radius_mm:.1f} mm of the estimate")
    return round_point(centre)


def warp_to_mean(case: Case, points: dict[str, Point], mean: dict[str, Point]) -> Array:
    """Return the film warped to the mean film, and a weight that decreases towards its edges."""
    film = ImagePyramid.from_film(read_film(case.image).pixels)
    to_film = fit_head_frame(case.points, mean) @ TO_HEAD
    film_points = transform_points(np.linalg.inv(to_film), stack_points(points, list(mean)))
    expected = transform_points(np.linalg.inv(TO_HEAD), stack_points(mean, list(mean)))
    valid_mask = is_set(film_points)
    # Fixed points far behind the head bound the warp there.
    fixed_points = np.array([[0, 0], [0, 400], [400, -200], [900, -200]])
    warp = RBFInterpolator(
        np.vstack([expected[valid_mask], fixed_points]),
        np.vstack([(film_points - expected)[valid_mask], 0 * fixed_points]),
        smoothing=300,
    )
    knots = np.mgrid[:50, :50][::-1].reshape(2, -1).T * 20 + 9.5
    shifts = [
        np.array(Image.fromarray(shift).resize((SIZE_PIXELS,) * 2, Image.Resampling.BICUBIC))
        for shift in warp(knots).T.reshape(2, 50, 50).astype(np.float32)
    ]
    rows, columns = np.mgrid[:SIZE_PIXELS, :SIZE_PIXELS] + shifts[::-1]
    intensities = film.resample_patch(to_film, SIZE_PIXELS).astype(np.float32)
    intensities = map_coordinates(intensities, [rows, columns], order=1, mode="nearest")
    outside = film.compute_distance_outside(transform_points(to_film, np.dstack([columns, rows])))
    return np.array([intensities, (-outside / get_scale(to_film) / 80).clip(0, 1) ** 2])


def main(data: Path) -> None:
    cases = read_cohort(data / "aariz" / "cases.csv").select_training_cases().cases
    mean = compute_mean_tracing(cases)
    vertebrae = read_points(VERTEBRAE) if VERTEBRAE.exists() else {}
    if vertebrae:
        cases = [case for case in cases if case.name in vertebrae]
        necks = [
            transform_points(
                np.linalg.inv(fit_head_frame(case.points, mean)),
                stack_points(vertebrae[case.name], VERTEBRA_POINTS),
            )
            for case in cases
        ]
        whole = [neck for neck in necks if is_set(neck).all()]
        mean |= dict(zip(VERTEBRA_POINTS, map(round_point, np.mean(whole, axis=0)), strict=True))
    total, count = np.zeros((2, SIZE_PIXELS, SIZE_PIXELS))
    for case in cases:
        intensities, weight = warp_to_mean(
            case, {**case.points, **vertebrae.get(case.name, {})}, mean
        )
        total += intensities * weight
        count += weight
    # Regions that few films cover fade to black, so that no single film is visible.
    image = Image.fromarray((total / (count + len(cases) / 15)).astype(np.uint8))
    for radius in (30, 5):  # averaging blurs away the edges that a reader looks for
        image = image.filter(ImageFilter.UnsharpMask(radius, 90, 0))
    ImageOps.autocontrast(image).save(MEAN_FILM, quality=90)
    mean |= {"Ba": estimate_basion(data / "aaof", mean), "Ptm": PTM_MM, "Pt": PT_MM, "Cm": CM_MM}
    pixels = transform_points(np.linalg.inv(TO_HEAD), stack_points(mean, list(mean)))
    write_json(
        MEAN_FILM.with_suffix(".json"), dict(zip(mean, map(round_point, pixels), strict=True))
    )
    print(f"Averaged {len(cases)} films")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
