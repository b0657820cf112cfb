"""Random patients for training and validation, from real jaws and procedural bone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from growth_assessment.simulation.anomalies import add_anomalies
from growth_assessment.simulation.dentitions import generate_dentition
from growth_assessment.simulation.real_jaws import RealJaw, complete_dentition
from growth_assessment.simulation.scans import sample_anatomy
from growth_assessment.simulation.skull import Palate
from growth_assessment.simulation.tissues import Anatomy
from growth_assessment.simulation.tooth_placement import IMPACTIONS, PlacedTooth, sample_mouth

_REAL_BONE_FRACTION = 0.5


def sample_real_anatomy(
    rng: Generator,
    jaw: RealJaw,
    donors: Sequence[RealJaw],
    canines: Sequence[str],
    has_teeth: bool = True,
) -> Anatomy:
    """Sample a patient with the bones and tooth poses of `jaw`, and the poses `canines`."""
    dentition = complete_dentition(rng, jaw, donors)
    arches = {
        number: PlacedTooth(*tooth).perturb_pose(rng, 0.99, jitter=0.3)
        for number, tooth in dentition.items()
    }
    mouth = sample_mouth(rng, [dentition], canines, has_teeth, arches)
    palate = jaw.fit_palate(rng, Palate.from_random(rng, mouth))
    return Anatomy(mouth, palate, rng.random(), int(rng.integers(2**31)), jaw)


def sample_canine_poses(rng: Generator) -> list[str]:
    """Sample the poses of 13 and 23. Over half of the patients have an anomaly of eruption."""
    draw = rng.random()
    if draw < 0.4:
        return ["erupted" if draw < 0.27 else "erupting"] * 2
    probabilities = [0.25, 0.05, 0.14, 0.25, 0.16, 0.15]
    return list(rng.choice(["erupted", "erupting", "missing", *IMPACTIONS], 2, p=probabilities))


def sample_patient(rng: Generator, jaws: Sequence[RealJaw], has_teeth: bool) -> Anatomy:
    """Sample a patient with any canine poses and anomalies. Without `jaws` it is procedural."""
    canines = sample_canine_poses(rng)
    chosen_jaws = [jaws[index] for index in rng.permutation(np.arange(len(jaws)))[:3]]
    if jaws and rng.random() < _REAL_BONE_FRACTION:
        anatomy = sample_real_anatomy(rng, chosen_jaws[0], jaws, canines, has_teeth)
    else:
        dentitions = [complete_dentition(rng, jaw, jaws) for jaw in chosen_jaws]
        if not jaws or rng.random() < 0.3:
            dentitions.append(generate_dentition(0))
        anatomy = sample_anatomy(rng, dentitions, canines, has_teeth)
    return replace(anatomy, mouth=add_anomalies(rng, anatomy.mouth))
