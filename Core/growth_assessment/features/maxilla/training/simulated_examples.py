"""Simulated heads as training examples."""

import multiprocessing
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import count

import numpy as np
import torch
from numpy.random import Generator

from growth_assessment.core.geometry import Array
from growth_assessment.core.jaw_anatomy import NAMED_TEETH, JawPlanes, Plane
from growth_assessment.core.scan import create_affine
from growth_assessment.core.scan_sampling import create_centered_grid
from growth_assessment.features.maxilla.training.examples import (
    Example,
    ExampleSampler,
    sample_rotation,
)
from growth_assessment.simulation.population import sample_patient
from growth_assessment.simulation.real_head import RealHead
from growth_assessment.simulation.real_jaws import RealJaw
from growth_assessment.simulation.scanner import simulate_acquisition
from growth_assessment.simulation.tissues import rasterize_head
from growth_assessment.training.device import select_device

# The voxel in mm, the shape, and the center in the jaw.
_WHOLE_HEAD = 1.1, (140, 140, 128), np.array([0.0, -42.0, 22.0])
_FRONT_TEETH = 0.36, (152, 140, 176), np.array([0.0, -13.0, 15.0])

_REAL_HEAD_FRACTION = 0.08

type _SimulatedHead = tuple[Array, Array, Array, JawPlanes, bool]  # `Example`'s fields, in NumPy


@dataclass(frozen=True)
class HeadSources:
    """The real anatomy that heads are made from. Without any, they are procedural."""

    jaws: Sequence[RealJaw] = ()
    head: RealHead | None = None


_worker_sources: list[HeadSources] = []


def simulate_head(seed: int, sources: HeadSources, is_whole_head: bool) -> _SimulatedHead:
    """Simulate a whole head at a coarse resolution, or the front teeth at a fine one."""
    rng = np.random.default_rng([seed, is_whole_head, 1])  # apart from `simulate_scan`'s seeds
    anatomy = sample_patient(rng, sources.jaws, not is_whole_head or rng.random() > 0.08)
    voxel_mm, shape, center = _WHOLE_HEAD if is_whole_head else _FRONT_TEETH
    rotation = sample_rotation(rng, [8, 3, 3])
    grid = create_centered_grid(np.eye(3) * voxel_mm, rotation @ center, shape)
    grid_to_jaw = create_affine(rotation.T, np.zeros(3)) @ grid
    planes = JawPlanes(Plane(np.zeros(3), rotation[:, 0]), Plane(np.zeros(3), rotation[:, 2]))
    if sources.head and rng.random() < _REAL_HEAD_FRACTION:
        intensities, labels = sources.head.sample_volumes(rng, grid_to_jaw, shape)
        if not is_whole_head:  # The other teeth have only the localizer's coarse borders.
            labels *= np.isin(labels, NAMED_TEETH)
        return intensities.astype(np.float16), labels, grid, planes, False
    head = rasterize_head(rng, anatomy, grid_to_jaw, shape)
    intensities = simulate_acquisition(rng, head, voxel_mm, False).astype(np.float16)
    return intensities, head.labels, grid, planes, True


def _simulate_head_in_worker(seed: int, is_whole_head: bool) -> _SimulatedHead:
    return simulate_head(seed, _worker_sources[0], is_whole_head)


def _set_worker_sources(sources: HeadSources) -> None:
    _worker_sources[:] = [sources]


def _create_example(head: _SimulatedHead) -> Example:
    intensities, labels = (torch.from_numpy(array).to(select_device()) for array in head[:2])
    return Example(intensities, labels, *head[2:])


def create_example_sampler(
    sources: HeadSources,
    is_whole_head: bool,
    head_count: int,
    simulate: Callable[[int, HeadSources, bool], _SimulatedHead] = simulate_head,
) -> ExampleSampler:
    """Return a sampler of `head_count` heads. Each is simulated on first use, and takes 11 MB.

    `simulate` may be a version of `simulate_head` that caches on disk.
    """
    get_example = cache(lambda seed: _create_example(simulate(seed, sources, is_whole_head)))
    return lambda rng: get_example(int(rng.integers(head_count)))


@contextmanager
def open_example_stream(
    sources: HeadSources, is_whole_head: bool, first_seed: int, worker_count: int, capacity: int
) -> Iterator[ExampleSampler]:
    """Yield a sampler of the latest `capacity` heads that `worker_count` processes simulate.

    Training never waits for more than the first heads, so its batches depend on the timing.
    """
    examples: deque[Example] = deque(maxlen=capacity)
    seeds = count(first_seed)
    with multiprocessing.Pool(worker_count, _set_worker_sources, (sources,)) as pool:
        tasks = (
            pool.apply_async(_simulate_head_in_worker, (seed, is_whole_head)) for seed in seeds
        )
        pending = deque(next(tasks) for _ in range(3 * worker_count))

        def sample_example(rng: Generator) -> Example:
            while len(examples) < worker_count or pending[0].ready():
                examples.append(_create_example(pending.popleft().get()))
                pending.append(next(tasks))
            return examples[int(rng.integers(len(examples)))]

        yield sample_example
