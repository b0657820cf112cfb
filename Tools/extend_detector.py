"""Trains the landmark network further, and adds Ba, Ptm, Pt and Cm to it.

python Tools/extend_detector.py DATA INITIAL_MODEL -o MODEL [--steps N]

CL-Detection labels Ba, Ptm and Pt on ISBI's films, and `label_columella.py` labels Cm. The films
that calibrated INITIAL_MODEL stay held out. The other two networks do not change.
"""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from label_columella import COLUMELLA_LABELS
from numpy.random import Generator
from torch import nn

from growth_assessment.core.geometry import Point
from growth_assessment.core.image_pyramid import ImagePyramid
from growth_assessment.datasets.cohort import Case, Cohort, read_cohort, read_points
from growth_assessment.datasets.mean_head import estimate_landmark
from growth_assessment.features.landmarks.inference.detector import LandmarkDetector
from growth_assessment.features.landmarks.inference.head_localizer import Head
from growth_assessment.features.landmarks.models import LANDMARK_NETWORK, REFINER
from growth_assessment.features.landmarks.training.network_training import (
    Outputs,
    create_example,
    save_calibrated_model,
    split_calibration_cases,
)
from growth_assessment.features.landmarks.training.samples import create_landmark_sample
from growth_assessment.io.film import read_film
from growth_assessment.io.model_directory import Model, read_model
from growth_assessment.training.augmentation import stack_patches
from growth_assessment.training.point_network import PointNetwork, compute_heatmap_loss
from growth_assessment.training.point_training import Example, Sample, train_point_network
from growth_assessment.training.provenance import TrainingRun
from growth_assessment.training.resnet import load_pretrained_weights
from growth_assessment.training.schedule import Schedule
from growth_assessment.training.weights import export_weights

# Each new landmark, with the one whose heatmap initializes it.
NEW_LANDMARKS = {"Ba": "Ar", "Ptm": "PNS", "Pt": "Co", "Cm": "Pn"}
_CLDETECTION_LANDMARKS = ("Ba", "Ptm", "Pt")
# Added to the ellipse, per axis. Pt's labels drift with the film's number; no heatmap shows that.
_LABEL_SD_MM = {"Pt": 1.5}
_REFIT_STRIDES = {"aariz": 6, "isbi2015": 3}  # The features of about 100 films fit in memory.
_REFIT_PENALTY = 0.02
_CLDETECTION_FRACTION = 0.22  # of the samples, in addition to those films' share of the rest
# Without any label on Aariz's films, the new heatmaps peak centimetres away on them.
_ESTIMATED_LABEL_FRACTION = 0.6


def read_cohorts(data: Path) -> list[Cohort]:
    """Return both cohorts, with the labels of the new landmarks."""
    cldetection = read_points(data / "isbi2015" / "cldetection2023.csv")
    columella = read_points(COLUMELLA_LABELS)

    def add_labels(case: Case) -> Case:
        labels = cldetection.get(case.name, {})
        points = {name: labels[name] for name in _CLDETECTION_LANDMARKS if name in labels}
        return replace(case, points={**case.points, **points, **columella.get(case.name, {})})

    cohorts = [read_cohort(data / name / "cases.csv") for name in ("aariz", "isbi2015")]
    return [replace(cohort, cases=list(map(add_labels, cohort.cases))) for cohort in cohorts]


def load_example(
    convention: str, case: Case, outputs: Outputs, mean: Mapping[str, Point]
) -> Example:
    """Return an example. The new landmarks' heatmaps take labels from either convention."""
    head = Head(ImagePyramid.from_film(read_film(case.image).pixels), np.eye(3))
    shared = [(convention if name in NEW_LANDMARKS else owner, name) for owner, name in outputs]
    return create_example(head, convention, case.points, shared, mean, lambda film: lambda: film)


def build_network(initial_model: Model) -> PointNetwork:
    """Load the landmark network with four more heatmaps, and freeze its costliest layers."""
    names = [name for _, name in initial_model.card["labels"]]
    network = PointNetwork(LANDMARK_NETWORK.size_pixels, LANDMARK_NETWORK.blocks, len(names))
    load_pretrained_weights(network, initial_model.load_weights(), LANDMARK_NETWORK.name)
    network.select_heatmaps([*range(len(names)), *map(names.index, NEW_LANDMARKS.values())])
    network.head.weight.data[len(names) :] *= 0.2
    trunk = network.trunk
    for frozen in (trunk.conv1, trunk.bn1, trunk.layers[0], trunk.layers[-1]):
        frozen.requires_grad_(False)
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 0.04  # The statistics of a few small batches are noisy.
    return network


def train_network(
    initial_model: Model, cases: Sequence[tuple[str, Case]], schedule: Schedule, run: TrainingRun
) -> PointNetwork:
    """Train on `cases`. A film that CL-Detection lacks has Ba, Ptm and Pt estimated, or unset."""
    outputs = [*initial_model.card["labels"], *(("", name) for name in NEW_LANDMARKS)]
    mean = initial_model.card["mean_tracing"]
    examples, estimated_examples, cldetection_examples = [], [], []
    for convention, case in cases:
        example = load_example(convention, case, outputs, mean)
        points = example.points.copy()
        for index, (_, name) in enumerate(outputs):
            if name in _CLDETECTION_LANDMARKS and name not in case.points:
                points[index] = estimate_landmark(name, case.points).pixel
        examples.append(example)
        estimated_examples.append(replace(example, points=points))
        if "Ba" in case.points:
            cldetection_examples.append(example)

    def create_sample(rng: Generator) -> Sample:
        if rng.random() < _CLDETECTION_FRACTION:
            return create_landmark_sample(rng, cldetection_examples)
        is_estimated = rng.random() < _ESTIMATED_LABEL_FRACTION
        return create_landmark_sample(rng, estimated_examples if is_estimated else examples)

    network = build_network(initial_model)
    run.work_directory.mkdir(parents=True, exist_ok=True)
    checkpoint = run.work_directory / f"{LANDMARK_NETWORK.name}.pt"
    train_point_network(network, create_sample, schedule, checkpoint)
    return network


def refit_source_heatmaps(
    network: PointNetwork, initial_model: Model, cases: Sequence[tuple[str, Case]]
) -> None:
    """Refit the output layer's rows that initialized the new heatmaps.

    ISBI's films have no labels for those rows, which therefore gain a second peak at the new
    landmark. The predictions of `initial_model` serve as labels there.
    """
    teacher = LandmarkDetector(initial_model)
    indices = [teacher.names.index(name) for name in NEW_LANDMARKS.values()]
    outputs = [(teacher.convention, name) for name in NEW_LANDMARKS.values()]
    rng = np.random.default_rng(0)
    features, samples = [], []
    hook = network.head.register_forward_pre_hook(lambda _, inputs: features.append(inputs[0]))
    for convention, stride in _REFIT_STRIDES.items():
        for case in [case for owner, case in cases if owner == convention][::stride]:
            if convention != teacher.convention:
                case = replace(case, points=teacher.trace_film(read_film(case.image).pixels).points)
            example = load_example(
                teacher.convention, case, outputs, initial_model.card["mean_tracing"]
            )
            samples.append(create_landmark_sample(rng, [example]))
            with torch.no_grad():
                network(stack_patches([samples[-1].patch]))
    hook.remove()
    inputs = torch.cat(features)
    points = torch.from_numpy(np.concatenate([sample.points for sample in samples])).float()
    present = torch.from_numpy(np.concatenate([sample.present for sample in samples]))
    initial_rows = [parameter.data[indices] for parameter in network.head.parameters()]
    weight, bias = (row.clone().requires_grad_() for row in initial_rows)
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=30, line_search_fn="strong_wolfe")

    def compute_loss() -> torch.Tensor:
        optimizer.zero_grad()
        logits = nn.functional.conv2d(inputs, weight, bias).flatten(0, 1)
        loss = compute_heatmap_loss(logits, points, present)
        loss = loss + _REFIT_PENALTY * (weight - initial_rows[0]).square().sum()
        torch.autograd.backward(loss)
        return loss.detach()

    optimizer.step(compute_loss)  # type: ignore[no-untyped-call]
    for parameter, rows in zip(network.head.parameters(), (weight, bias), strict=True):
        parameter.data[indices] = rows.data


def save_extended_model(
    network: PointNetwork,
    cohorts: Sequence[Cohort],
    calibration_cases: Mapping[str, Sequence[Case]],
    initial_model: Model,
    run: TrainingRun,
) -> None:
    """Calibrate and save the model, with the new landmarks in every convention."""
    initial_card = initial_model.card
    names = [name for _, name in initial_card["labels"]]
    outputs = [(convention, name) for convention, name in initial_card["labels"]]
    outputs += [(cohort.name, name) for cohort in cohorts for name in NEW_LANDMARKS]
    new_indices = list(range(len(names), len(names) + len(NEW_LANDMARKS)))
    network.select_heatmaps([*range(len(names)), *new_indices * len(cohorts)])
    weights = initial_model.load_weights() | export_weights({LANDMARK_NETWORK.name: network})
    # The refiner's new heatmaps are copies, which inference does not read.
    source_indices = [names.index(name) for name in NEW_LANDMARKS.values()] * len(cohorts)
    for parameter_name in REFINER.architecture.output_parameter_names:
        key = f"{REFINER.name}.{parameter_name}"
        weights[key] = np.concatenate([weights[key], weights[key][source_indices]])
    cases = [case for cohort in cohorts for case in cohort.cases]
    label_sets = [
        Cohort(source, [case for case in cases if name in case.points])
        for source, name in (("cldetection2023", "Ba"), ("columella", "Cm"))
    ]
    card = {
        "labels": outputs,
        "mean_tracing": initial_card["mean_tracing"],
        "unrefined": list(NEW_LANDMARKS),
        "label_sd_mm": _LABEL_SD_MM,
        **run.build_card_entries([*cohorts, *label_sets]),
        "started_from": initial_model.name,
        "initial_command": initial_card["command"],
        "fingerprints": initial_card["fingerprints"],
    }
    save_calibrated_model(run, card, weights, calibration_cases, inherited=outputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("initial_model", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=350)
    arguments = parser.parse_args()
    initial_model = read_model(arguments.initial_model)
    command = f"python Tools/extend_detector.py DATA INITIAL -o MODEL --steps {arguments.steps}"
    run = TrainingRun(arguments.output, command, seed=1)
    cohorts = [cohort.select_training_cases() for cohort in read_cohorts(arguments.data)]
    cases, calibration_cases = split_calibration_cases(cohorts, 16, initial_model.card["seed"])
    schedule = Schedule(arguments.steps, batch=6, learning_rate=1.2e-3, seed=run.seed)
    network = train_network(initial_model, cases, schedule, run)
    refit_source_heatmaps(network, initial_model, cases)
    save_extended_model(network, cohorts, calibration_cases, initial_model, run)


if __name__ == "__main__":
    main()
