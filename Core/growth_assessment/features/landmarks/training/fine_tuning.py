"""Fine-tunes the landmark detector on a few films, for another convention or new landmarks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import dist

import numpy as np

from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Point, get_scale
from growth_assessment.datasets.cohort import Case, Cohort
from growth_assessment.features.landmarks.inference.detector import LandmarkDetector
from growth_assessment.features.landmarks.inference.head_localizer import Head
from growth_assessment.features.landmarks.models import HEAD_LOCALIZER, LANDMARK_NETWORK, REFINER
from growth_assessment.features.landmarks.training.network_training import (
    Outputs,
    create_example,
    list_outputs,
    save_calibrated_model,
    split_calibration_cases,
)
from growth_assessment.features.landmarks.training.samples import (
    create_landmark_sample,
    create_refiner_sample,
)
from growth_assessment.features.landmarks.validation import has_frame
from growth_assessment.io.film import read_film
from growth_assessment.io.model_directory import Model
from growth_assessment.training.disk_cache import DiskBackedCache
from growth_assessment.training.point_network import PointNetwork
from growth_assessment.training.point_training import Example, train_point_network
from growth_assessment.training.provenance import TrainingRun
from growth_assessment.training.schedule import Schedule
from growth_assessment.training.weights import export_weights

_CALIBRATION_FOLDS = 5
_LANDMARK_SCHEDULE = Schedule(steps=150, batch=4, learning_rate=1e-3, weight_decay=0.0)
_REFINER_SCHEDULE = Schedule(steps=150, batch=32, learning_rate=1e-3, weight_decay=0.0)
_STAGE_COSTS = {"reading": 0, LANDMARK_NETWORK.name: 5, REFINER.name: 3, "calibrating": 0}


def fine_tune_detector(cohorts: Sequence[Cohort], run: TrainingRun, initial_model: Model) -> Model:
    """Fine-tune the landmark network and the refiner, with one convention for each cohort.

    The conventions replace those of `initial_model`, and the head localizer is unchanged. A
    landmark that a cohort has no labels for is trained on the predictions of `initial_model`, to
    prevent drift.
    """
    run.plan_stages(_STAGE_COSTS)
    teacher = _Teacher(initial_model)
    labelled_outputs = list_outputs(cohorts)
    inherited = [
        (cohort.name, name)
        for cohort in cohorts
        for name in teacher.names
        if (cohort.name, name) not in labelled_outputs
    ]
    outputs = [*labelled_outputs, *inherited]
    training_cases, calibration_cases = split_calibration_cases(
        cohorts, _CALIBRATION_FOLDS, run.seed
    )
    examples = _read_examples(training_cases, outputs, inherited, teacher, run)
    weights = initial_model.load_weights()
    networks = {}
    for config, create_sample, schedule in (
        (LANDMARK_NETWORK, partial(create_landmark_sample, examples=examples), _LANDMARK_SCHEDULE),
        (REFINER, partial(create_refiner_sample, examples=examples), _REFINER_SCHEDULE),
    ):
        network = PointNetwork(config.size_pixels, config.blocks, len(teacher.outputs))
        network.prepare_fine_tuning(weights, config.name)
        network.select_heatmaps([teacher.find_nearest_heatmap(output) for output in outputs])
        schedule = run.scale_schedule(schedule.scale_to_case_count(len(examples)))
        train_point_network(
            network, create_sample, schedule, run.work_directory / f"{config.name}.pt"
        )
        networks[config.name] = network
    localizer_weights = {
        name: values for name, values in weights.items() if name.startswith(HEAD_LOCALIZER.name)
    }
    card = {
        "labels": outputs,
        "mean_tracing": teacher.mean,
        "unrefined": initial_model.card.get("unrefined", []),
        "label_sd_mm": initial_model.card.get("label_sd_mm", {}),
        **run.build_card_entries(cohorts),
    }
    return save_calibrated_model(
        run, card, localizer_weights | export_weights(networks), calibration_cases, inherited
    )


class _Teacher:
    """The initial model, with the distances from its predictions to the new labels."""

    def __init__(self, initial_model: Model) -> None:
        self.outputs: Outputs = [
            (output_convention, name) for output_convention, name in initial_model.card["labels"]
        ]
        self.mean: Mapping[str, Point] = initial_model.card["mean_tracing"]
        self._detectors = [
            LandmarkDetector(initial_model, convention)
            for convention in initial_model.card["confidence"]
        ]
        self.locate_head = self._detectors[0].locate_head
        self.names = self._detectors[0].names
        self._distances_mm: dict[tuple[tuple[str, str], int], list[float]] = defaultdict(list)

    def predict_points(self, head: Head, convention: str, case: Case) -> dict[str, Point]:
        """Record the distances, and return the default convention's points, if it finds any."""
        predicted: dict[str, dict[str, Point]] = defaultdict(dict)
        with suppress(InputError):
            for detector in self._detectors:
                predicted[detector.convention] = detector.trace_head(head).points
        scale = get_scale(head.frame)
        for index, (output_convention, landmark) in enumerate(self.outputs):
            if landmark not in predicted[output_convention]:
                continue
            for name, label in case.points.items():
                distance_mm = dist(label, predicted[output_convention][landmark]) / scale
                self._distances_mm[(convention, name), index].append(distance_mm)
        return predicted[self._detectors[0].convention]

    def find_nearest_heatmap(self, output: tuple[str, str]) -> int:
        """Return the index of the closest heatmap of the same landmark, or of any for a new one."""
        all_indices = range(len(self.outputs))
        matching_indices = [
            index for index in all_indices if self.outputs[index][1] == output[1]
        ] or all_indices
        return min(
            matching_indices,
            key=lambda index: np.median(self._distances_mm[output, index] or np.inf),
        )


def _read_examples(
    training_cases: Sequence[tuple[str, Case]],
    outputs: Outputs,
    inherited: Outputs,
    teacher: _Teacher,
    run: TrainingRun,
) -> list[Example]:
    examples = []
    cache = DiskBackedCache(run.work_directory)
    for convention, case in run.track_progress("reading", training_cases):
        head = teacher.locate_head(read_film(case.image).pixels)
        predicted = teacher.predict_points(head, convention, case)
        points = {
            name: point for name, point in predicted.items() if (convention, name) in inherited
        }
        points.update(case.points)
        if has_frame(replace(case, points=points)):
            examples.append(
                create_example(head, convention, points, outputs, teacher.mean, cache.store_item)
            )
        else:
            run.exclude_case(case, "The model finds no head on it, and its labels define none.")
    if not examples:
        raise InputError("The model finds a head on none of the films.")
    return examples
