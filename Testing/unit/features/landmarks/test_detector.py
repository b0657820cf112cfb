"""The shipped landmark detector on real held-out films."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image

from growth_assessment.core.errors import InputError
from growth_assessment.core.point_names import LANDMARKS
from growth_assessment.datasets.cohort import read_cohort, read_points
from growth_assessment.datasets.mean_head import ESTIMATED, estimate_landmark
from growth_assessment.features.landmarks.inference.detector import LandmarkDetector
from growth_assessment.io.film import read_film
from growth_assessment.io.model_directory import open_model
from growth_assessment.statistics.point_errors import compute_point_errors, summarize_errors
from support.paths import REPOSITORY


@pytest.fixture(scope="module")
def cases(shared_data):
    return read_cohort(shared_data / "aariz" / "cases.csv").select_split("valid").cases


@pytest.fixture(scope="module")
def film(cases, detector):
    case = next(case for case in cases if not case.is_nominal)
    pixels = read_film(case.image).pixels
    return pixels, detector.trace_film(pixels), case.row.get_number("mm_per_pixel")


def compute_shifts_mm(film, tracing, map_point=lambda x, y: (x, y)):
    _, original, mm_per_pixel = film
    unflagged_names = [name for name in original.points if name not in original.flagged_names]
    return [
        math.dist(map_point(*original.points[name]), tracing.points[name]) * mm_per_pixel
        for name in unflagged_names
    ]


def test_held_out_films_meet_accuracy_and_calibration_limits(cases, detector):
    errors = []
    for case in cases[::3]:
        errors += compute_point_errors(
            case, detector.trace_film(read_film(case.image).pixels), detector.names
        )
    metrics = summarize_errors(errors)
    assert metrics["unplaced"] == 0
    assert metrics["mean_mm"] < 1.2
    assert metrics["flagged"] < 0.2
    assert metrics["over_4mm_flagged"] > 0.55
    assert 0.9 < metrics["in_95_ellipse"] < 0.99


def test_estimated_landmarks_lie_in_their_ellipses(shared_data):
    cohort = read_cohort(shared_data / "isbi2015" / "cases.csv", "cldetection2023.csv")
    references = [case.points for case in cohort.select_split("test1").cases if case.points]
    for name in ("Ba", "Ptm", "Pt"):
        proposals = [estimate_landmark(name, points) for points in references]
        is_inside = [
            proposal.ellipse.contains(np.subtract(points[name], proposal.pixel))
            for points, proposal in zip(references, proposals, strict=True)
        ]
        assert np.mean(is_inside) > 0.85, name


def test_estimated_columella_lies_in_its_ellipse(shared_data):
    labels = read_points(REPOSITORY / "Labels" / "columella.model-labelled.csv")
    is_inside = []
    for case in read_cohort(shared_data / "aariz" / "cases.csv").cases:
        if case.name in labels:
            proposal = estimate_landmark("Cm", case.points)
            offset = np.subtract(labels[case.name]["Cm"], proposal.pixel)
            is_inside.append(proposal.ellipse.contains(offset))
    assert np.mean(is_inside) > 0.95


def test_cranial_base_and_condyle_are_detected_on_isbi_films(shared_data, detector):
    cohort = read_cohort(shared_data / "isbi2015" / "cases.csv", "cldetection2023.csv")
    cases = [case for case in cohort.select_split("test1").cases if case.points][::12]
    cases += [case for case in cohort.cases if case.name == "253"]  # Co resembles Pt on this film.
    tracings = [detector.trace_film(read_film(case.image).pixels) for case in cases]
    # CL-Detection defines Co about 3 mm above the default convention's.
    for name, max_mean_mm in {"Ba": 5, "Ptm": 2.5, "Pt": 4, "Co": 5}.items():
        errors_mm = [
            math.dist(case.points[name], tracing.points[name]) * 0.1
            for case, tracing in zip(cases, tracings, strict=True)
        ]
        assert np.mean(errors_mm) < max_mean_mm, name
        assert max(errors_mm) < 12, name


def test_model_without_the_newer_landmarks_gets_flagged_estimates(film):
    model = open_model("landmarks")
    earlier_labels = [label for label in model.card["labels"] if label[1] not in ESTIMATED]
    card = {key: model.card[key] for key in ("task", "sha256", "mean_tracing")}
    card["labels"] = earlier_labels
    card["confidence"] = {"aariz": {"covariance_factor": 1.605, "review_spread_mm": 1.83}}
    tracing = LandmarkDetector(replace(model, card=card)).trace_film(film[0])
    assert tuple(tracing.points) == LANDMARKS
    assert set(ESTIMATED) <= set(tracing.flagged_names)


def test_all_landmarks_are_set(film):
    tracing = film[1]
    assert tuple(tracing.points) == LANDMARKS
    assert "Cm" not in tracing.flagged_names
    assert all(
        1 <= len(landmark.proposal.candidates) <= 3 for landmark in tracing.landmarks.values()
    )


def rotate_film(pixels, degrees=15):
    image = Image.fromarray(pixels).rotate(degrees, Image.Resampling.BICUBIC, expand=True)
    rotation = np.exp(-1j * math.radians(degrees))
    height, width = pixels.shape

    def map_point(x, y):
        position = complex(x - (width - 1) / 2, y - (height - 1) / 2) * rotation
        return position.real + (image.width - 1) / 2, position.imag + (image.height - 1) / 2

    return np.array(image), map_point


VARIANTS = {
    "facing left": lambda pixels: (pixels[:, ::-1], lambda x, y: (pixels.shape[1] - 1 - x, y)),
    "on its side": lambda pixels: (np.rot90(pixels), lambda x, y: (y, pixels.shape[1] - 1 - x)),
    "upside down": lambda pixels: (pixels[::-1], lambda x, y: (x, pixels.shape[0] - 1 - y)),
    "black on white": lambda pixels: (255 - pixels, lambda x, y: (x, y)),
    "a white border": lambda pixels: (
        np.pad(pixels, 900, constant_values=255),
        lambda x, y: (x + 900, y + 900),
    ),
    "half the size": lambda pixels: (
        np.array(Image.fromarray(pixels).reduce(2)),
        lambda x, y: (x / 2 - 0.25, y / 2 - 0.25),
    ),
    "tilted": rotate_film,
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_detection_is_equivariant_to_image_transforms(film, detector, variant):
    pixels, map_point = VARIANTS[variant](film[0])
    shifts = compute_shifts_mm(film, detector.trace_film(np.ascontiguousarray(pixels)), map_point)
    assert np.mean(shifts) < (0.45 if variant == "tilted" else 0.2)
    assert max(shifts) < 1.5


def test_points_outside_film_are_unset_or_flagged(film, detector):
    pixels, original, mm_per_pixel = film
    crop_row = round(original.points["Pog"][1] - 6 / mm_per_pixel)
    tracing = detector.trace_film(pixels[:crop_row])
    assert {"Me", "Gn", "Pog"} <= set(tracing.flagged_names)
    assert "Me" not in tracing.points
    assert math.dist(tracing.points["S"], original.points["S"]) * mm_per_pixel < 0.5


@pytest.mark.parametrize("name", ["B1893F12.jpg", "RG3_J2KR.dcm"])
def test_frontal_film_and_limb_are_rejected(shared_data, detector, name):
    with pytest.raises(InputError, match="not a lateral cephalogram"):
        detector.trace_film(read_film(shared_data / "formats" / name).pixels)


@pytest.mark.parametrize("kind", ["blank", "noise", "photograph"])
def test_non_radiograph_is_rejected(detector, kind):
    pixels = {
        "blank": np.full((900, 800), 7, np.uint8),
        "noise": np.random.default_rng(0).integers(0, 256, (900, 800), dtype=np.uint8),
        "photograph": read_film(Path(get_sample_data("grace_hopper.jpg", asfileobj=False))).pixels,
    }[kind]
    with pytest.raises(InputError, match="not a lateral cephalogram"):
        detector.trace_film(pixels)
