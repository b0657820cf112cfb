"""Trains the maxilla localizer and the tooth network on scans with labelled canines."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from numpy.random import Generator
from torch import nn

from growth_assessment.core.errors import InputError
from growth_assessment.datasets.cohort import Cohort
from growth_assessment.features.canine.inference import axis_prompt as fine
from growth_assessment.features.canine.training.examples import create_examples
from growth_assessment.features.canine.training.tooth_training import (
    train_tooth_network,
)
from growth_assessment.features.maxilla.architectures import (
    GROUP_NORM_DESIGN,
    NetworkDesign,
    get_design,
)
from growth_assessment.features.maxilla.inference import localizer as coarse
from growth_assessment.features.maxilla.inference.localizer import MaxillaLocalizer
from growth_assessment.features.maxilla.training.examples import Example, ExampleSampler
from growth_assessment.features.maxilla.training.localizer_training import (
    PLANE_COUNT,
    train_localizer,
)
from growth_assessment.features.maxilla.training.simulated_examples import (
    HeadSources,
    create_example_sampler,
)
from growth_assessment.io.model_directory import Model, save_model
from growth_assessment.training.disk_cache import DiskBackedCache
from growth_assessment.training.provenance import TrainingRun
from growth_assessment.training.schedule import Schedule
from growth_assessment.training.strided_unet import StridedUNet
from growth_assessment.training.torch_session import build_network
from growth_assessment.training.weights import export_weights, load_network

_FINE_TUNING = Schedule(steps=400, batch=2, learning_rate=3e-4)
_FROM_SCRATCH = Schedule(steps=6000, batch=2, learning_rate=4e-3)
# Simulated heads supply what a small cohort lacks: neighbours, children and rare poses.
_SIMULATED_FRACTION = 0.3
_MAX_SIMULATED_HEADS = 60
_STATISTICS_STEP_COUNT = 3000  # A network with initial weights keeps their statistics.

# By the prefix of the network's tensors.
TRAINERS = {"locator": train_localizer, "tooth": train_tooth_network}

type Fetch = Callable[[], Example]


def create_network(
    design: NetworkDesign, name: str, initial_model: Model | None, seed: int
) -> nn.Module:
    """Return the trainable network `name`.

    It has the weights of `initial_model` if their architectures are equal, or else random ones.
    """
    torch.manual_seed(seed)
    architecture = design.architectures[name]
    output_count = len(design.classes) + PLANE_COUNT if name == "locator" else 1
    build = partial(build_network, architecture, output_count)
    if initial_model and get_design(initial_model).architectures.get(name) == architecture:
        return load_network(build, initial_model.load_weights(), name).requires_grad_(True)
    network = build().requires_grad_(True)
    if isinstance(network, StridedUNet):
        network.statistics_step_count = _STATISTICS_STEP_COUNT
    return network


def train_canine(cohorts: Sequence[Cohort], run: TrainingRun, labelling_model: Model) -> Model:
    """Train every network. `labelling_model` predicts the labels of everything but the canines."""
    design = get_design(run.initial_model) if run.initial_model else GROUP_NORM_DESIGN
    run.plan_stages({"reading": 0} | dict.fromkeys(TRAINERS, 1.0))
    cohorts = [cohort.select_training_cases() for cohort in cohorts]
    jaw_examples, tooth_examples = _read_examples(cohorts, MaxillaLocalizer(labelling_model), run)
    schedule = run.scale_schedule(_FINE_TUNING if run.initial_model else _FROM_SCRATCH)
    networks = {}
    for name in design.architectures:
        examples = jaw_examples if name == "locator" else tooth_examples
        network = networks[name] = create_network(design, name, run.initial_model, run.seed)
        sample_example = _create_mixed_sampler(examples, schedule, is_whole_head=name == "locator")
        TRAINERS[name](network, sample_example, schedule, run.work_directory / f"{name}.pt")
    scan_count = sum(len(cohort.cases) for cohort in cohorts)
    basis = (
        f"The model was trained on simulated scans and {scan_count} of its trainer's own. "
        "Its card records no check on other scans."
    )
    return save_canine_model(
        run.model_directory, design, run.build_card_entries(cohorts) | {"basis": basis}, networks
    )


def _read_examples(
    cohorts: Sequence[Cohort], localizer: MaxillaLocalizer, run: TrainingRun
) -> tuple[list[Fetch], list[Fetch]]:
    jaw_examples: list[Fetch] = []
    tooth_examples: list[Fetch] = []
    cache = DiskBackedCache(run.work_directory)
    for case in run.track_progress(
        "reading", [case for cohort in cohorts for case in cohort.cases]
    ):
        try:
            case_jaws, case_teeth = create_examples(case, localizer)
        except InputError as error:
            raise InputError(f"{case.name}: {error}") from None
        jaw_examples += map(cache.store_item, case_jaws)
        tooth_examples += map(cache.store_item, case_teeth)
    return jaw_examples, tooth_examples


def _create_mixed_sampler(
    examples: Sequence[Fetch], schedule: Schedule, is_whole_head: bool
) -> ExampleSampler:
    """Return a sampler that mixes `examples` with simulated heads."""
    head_count = min(schedule.steps // 20 + 1, _MAX_SIMULATED_HEADS)
    sample_simulated = create_example_sampler(HeadSources(), is_whole_head, head_count)

    def sample_example(rng: Generator) -> Example:
        if not examples or rng.random() < _SIMULATED_FRACTION:
            return sample_simulated(rng)
        return examples[int(rng.integers(len(examples)))]()

    return sample_example


def save_canine_model(
    directory: Path,
    design: NetworkDesign,
    card: Mapping[str, Any],
    networks: Mapping[str, nn.Module],
) -> Model:
    """Save the networks, with `card` added to the description of their architecture."""
    description = {
        "task": "canine",
        "design": design.name,
        "architecture": design.description,
        "preprocessing": {
            "locator": {"voxel_mm": coarse.VOXEL_MM, "window": coarse.WINDOW},
            "tooth": {"voxel_mm": fine.VOXEL_MM, "patch": fine.PATCH},
        },
        "labels": design.classes,
    }
    return save_model(directory, {**description, **card}, export_weights(networks))
