"""Trains the landmark detector, and calibrates its confidence on held-out films."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Array, Point, get_scale
from growth_assessment.datasets.cohort import Case, Cohort, split_fold, stack_points
from growth_assessment.features.landmarks.inference.detector import LandmarkDetector
from growth_assessment.features.landmarks.inference.head_localizer import Head
from growth_assessment.features.landmarks.models import (
    HEAD_LOCALIZER,
    LANDMARK_NETWORK,
    LOCALIZER_POINTS,
    REFINER,
)
from growth_assessment.features.landmarks.registration import compute_mean_tracing, fit_head_frame
from growth_assessment.features.landmarks.training.samples import (
    create_landmark_sample,
    create_localizer_sample,
    create_refiner_sample,
)
from growth_assessment.inference.confidence import ConfidenceCalibration
from growth_assessment.io.film import read_film
from growth_assessment.io.model_directory import Model, open_model, save_model
from growth_assessment.training.disk_cache import DiskBackedCache
from growth_assessment.training.point_network import PointNetwork
from growth_assessment.training.point_training import Example, train_point_network
from growth_assessment.training.provenance import TrainingRun
from growth_assessment.training.schedule import Schedule
from growth_assessment.training.weights import export_weights

type Outputs = Sequence[tuple[str, str]]  # each heat map's convention and landmark

_CALIBRATION_FOLDS = 16  # One fold is held out for calibration.
_FLAGGED_FRACTION = 0.13
_MAX_UNFLAGGED_STD_MM = 2.35  # The shipped model's review threshold.
_LOCALIZER_SCHEDULE = Schedule(steps=1200, batch=24, learning_rate=3e-3)
_LANDMARK_SCHEDULE = Schedule(steps=4400, batch=6, learning_rate=3e-3, weight_decay=0.1)
_REFINER_SCHEDULE = Schedule(steps=2400, batch=48, learning_rate=3e-3, weight_decay=0.1)
_STAGE_COSTS = {
    "reading": 0,
    HEAD_LOCALIZER.name: 1,
    LANDMARK_NETWORK.name: 12,
    REFINER.name: 3,
    "calibrating": 0,
}


def train_detector(cohorts: Sequence[Cohort], run: TrainingRun) -> Model:
    """Train the three networks. Each cohort is a convention; the first is the default."""
    run.plan_stages(_STAGE_COSTS)
    mean = compute_mean_tracing(cohorts[0].cases)
    outputs = list_outputs(cohorts)
    training_cases, calibration_cases = split_calibration_cases(
        cohorts, _CALIBRATION_FOLDS, run.seed
    )
    examples, localizer_examples = _read_examples(training_cases, outputs, mean, run)
    networks = {}
    all_names = [name for _, name in outputs]
    for config, names, create_sample, schedule in (
        (
            HEAD_LOCALIZER,
            [*LOCALIZER_POINTS],
            partial(create_localizer_sample, examples=localizer_examples),
            _LOCALIZER_SCHEDULE,
        ),
        (
            LANDMARK_NETWORK,
            all_names,
            partial(create_landmark_sample, examples=examples),
            _LANDMARK_SCHEDULE,
        ),
        (REFINER, all_names, partial(create_refiner_sample, examples=examples), _REFINER_SCHEDULE),
    ):
        torch.manual_seed(run.seed)
        network = PointNetwork(config.size_pixels, config.blocks, len(names))
        network.trunk.load_imagenet_weights()
        # Equal initial heatmaps make the conventions share features, and so training data.
        network.select_heatmaps([names.index(name) for name in names])
        train_point_network(
            network,
            create_sample,
            run.scale_schedule(schedule),
            run.work_directory / f"{config.name}.pt",
        )
        networks[config.name] = network
    card = {"labels": outputs, "mean_tracing": mean, **run.build_card_entries(cohorts)}
    return save_calibrated_model(run, card, export_weights(networks), calibration_cases)


def list_outputs(cohorts: Sequence[Cohort]) -> Outputs:
    """Return the convention and the landmark of every heatmap."""
    return [
        (cohort.name, name)
        for cohort in cohorts
        for name in dict.fromkeys(name for case in cohort.cases for name in case.points)
    ]


def split_calibration_cases(
    cohorts: Sequence[Cohort], folds: int, seed: int
) -> tuple[list[tuple[str, Case]], dict[str, list[Case]]]:
    """Return the training cases with their conventions, and the calibration cases by convention."""
    splits = {cohort.name: split_fold(cohort.cases, folds, seed) for cohort in cohorts}
    training_cases = [
        (convention, case) for convention, (cases, _) in splits.items() for case in cases
    ]
    return training_cases, {
        convention: calibration_cases for convention, (_, calibration_cases) in splits.items()
    }


def create_example(
    head: Head,
    convention: str,
    points: Mapping[str, Point],
    outputs: Outputs,
    mean: Mapping[str, Point],
    store_item: Callable[[Any], Any],
) -> Example:
    """Return an example. `head` gives only the polarity; the frame is fitted to `points`."""
    frame = fit_head_frame(points, mean)
    film = head.film.drop_fine_levels(0.85 * REFINER.mm_per_pixel * get_scale(frame))
    names = [name if output_convention == convention else "" for output_convention, name in outputs]
    return Example(store_item(film), stack_points(points, names), frame)


def _read_examples(
    training_cases: Sequence[tuple[str, Case]],
    outputs: Outputs,
    mean: Mapping[str, Point],
    run: TrainingRun,
) -> tuple[list[Example], list[Example]]:
    """Return the examples for the landmark network and the refiner, and those for the localizer."""
    shipped_detector = LandmarkDetector(open_model("landmarks"))
    cache = DiskBackedCache(run.work_directory)
    examples = []
    localizer_examples = []
    for convention, case in run.track_progress("reading", training_cases):
        head = shipped_detector.locate_head(read_film(case.image).pixels)
        examples.append(
            create_example(head, convention, case.points, outputs, mean, cache.store_item)
        )
        points = stack_points(case.points, LOCALIZER_POINTS)
        localizer_examples.append(replace(examples[-1], points=points))
    return examples, localizer_examples


def save_calibrated_model(
    run: TrainingRun,
    card_entries: Mapping[str, Any],
    weights: Mapping[str, Array],
    calibration_cases: Mapping[str, Sequence[Case]],
    inherited: Outputs = (),
) -> Model:
    """Calibrate the confidence of every convention, and save the model.

    The heatmaps in `inherited` have no labels, and were trained to stay unchanged.
    """
    card = {
        "task": "landmarks",
        "architecture": {
            config.name: config.to_json() for config in (HEAD_LOCALIZER, LANDMARK_NETWORK, REFINER)
        },
        "preprocessing": "Border cut, greys stretched to 8 bits, head set upright facing right.",
        "confidence": dict.fromkeys(calibration_cases),
        **card_entries,
    }
    # Calibrate the weights as they are stored, in 8 bits.
    uncalibrated = save_model(run.work_directory / "uncalibrated", card, weights)
    card["confidence"] = {
        convention: _calibrate_confidence(
            LandmarkDetector(uncalibrated, convention), cases, inherited, run
        ).to_json()
        for convention, cases in calibration_cases.items()
    }
    return save_model(run.model_directory, card, weights)


def _calibrate_confidence(
    detector: LandmarkDetector, cases: Sequence[Case], inherited: Outputs, run: TrainingRun
) -> ConfidenceCalibration:
    detections = []
    labels = []
    for case in run.track_progress("calibrating", cases):
        with suppress(InputError):  # A rejected film has no ellipses to calibrate.
            detections.append(
                detector.detect_keypoints(detector.locate_head(read_film(case.image).pixels))
            )
            labels.append(stack_points(case.points, detector.names))
    if len(detections) <= len(cases) / 2:
        raise InputError("The networks have not learnt to find a head. Train for longer.")
    trusted = [(detector.convention, name) in inherited for name in detector.names]
    calibration = ConfidenceCalibration.fit(
        detections, labels, _FLAGGED_FRACTION, _MAX_UNFLAGGED_STD_MM, trusted
    )
    stds_mm = np.median([detection.estimates.radial_stds for detection in detections], axis=0)
    return replace(calibration, usual_stds_mm=np.where(trusted, stds_mm, 0).round(2).tolist())
