"""Scores the localizer's tooth numbers, bones and orientation, and the 24 rotations of a scan.

Usage: python Benchmarks/localizer.py DATA/cbct [--model MODEL] [--only simulated|real]

The simulated heads have the held-out real jaws. The real scan is the CBCT, which no network saw.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from canines import REAL_TEETH
from canines_in_real_jaws import CUBE_ROTATIONS, read_jaw
from scipy.spatial.transform import Rotation

from growth_assessment.core.head_orientation import transform_scan
from growth_assessment.core.jaw_anatomy import (
    CANINES,
    CLASS_OF_LABEL,
    MANDIBLE,
    MAXILLA,
    NAMED_TEETH,
    PALATE,
    Maxilla,
)
from growth_assessment.core.scan import Scan, create_affine
from growth_assessment.core.scan_sampling import compute_grid_points, create_centered_grid
from growth_assessment.features.canine.inference.segmenter import CanineSegmenter
from growth_assessment.features.maxilla.inference.localizer import WINDOW, MaxillaLocalizer
from growth_assessment.features.maxilla.inference.orientation_search import orient_head
from growth_assessment.io.model_directory import SHIPPED_MODELS, Model, read_model
from growth_assessment.io.scan_files import read_scan
from growth_assessment.simulation.anomalies import add_anomalies
from growth_assessment.simulation.population import sample_canine_poses, sample_real_anatomy
from growth_assessment.simulation.real_jaws import RealJaw, split_label_maps
from growth_assessment.simulation.scanner import simulate_acquisition
from growth_assessment.simulation.tissues import rasterize_head
from growth_assessment.statistics.overlap import compute_dice

FIRST_SEED = 800_000
VOXEL_MM = 0.8
SHAPE = (150, 160, 150)
FIELD_CENTER_MM = np.array([0.0, -35.0, 18.0])
HEADS_PER_JAW = 4  # The last is toothless.
BONES = {"palate": PALATE, "maxilla": MAXILLA, "mandible": MANDIBLE}
TOOTH_GROUPS = {
    "incisors to premolars": NAMED_TEETH,
    "upper first molars": (16, 26),
    "upper second molars": (17, 27),
    "upper third molars": (18, 28),
    "lower first molars": (36, 46),
}


def simulate_head(index: int, jaws: list[RealJaw], has_teeth: bool) -> tuple[Scan, Scan]:
    """Return an upright scan of head `index`, and its label map."""
    rng = np.random.default_rng(FIRST_SEED + index)
    jaw = jaws[index // HEADS_PER_JAW]
    anatomy = sample_real_anatomy(rng, jaw, jaws, sample_canine_poses(rng), has_teeth)
    anatomy = replace(anatomy, mouth=add_anomalies(rng, anatomy.mouth))
    tilt = Rotation.from_rotvec(rng.normal(0, 6, 3), degrees=True).as_matrix()
    head = rasterize_head(
        rng, anatomy, create_centered_grid(tilt * VOXEL_MM, FIELD_CENTER_MM, SHAPE), SHAPE
    )
    grid = create_affine(np.eye(3) * VOXEL_MM, np.zeros(3))
    return Scan(simulate_acquisition(rng, head, VOXEL_MM, False), grid), Scan(head.labels, grid)


def score_numbers(maxilla: Maxilla | None, labels: Scan, scores: dict[str, list[float]]) -> None:
    """Add to `scores`. A number is right if most of its tooth's voxels lie in the labelled one."""
    teeth = {**maxilla.teeth, **maxilla.molars} if maxilla else {}
    for group, numbers in TOOTH_GROUPS.items():
        for number in numbers:
            points = teeth.get(number, np.empty((0, 3)))
            matches = (labels.sample_nearest_voxels(points) == number) & labels.contains(points)
            is_right = matches.sum() > len(points) / 2
            if (labels.voxels == number).any():
                scores[f"{group}: found with the right number"].append(is_right)
            if len(points):
                scores[f"{group}: a given number is right"].append(is_right)


def score_simulated_heads(model: Model, jaws: list[RealJaw]) -> dict[str, list[float]]:
    localizer = MaxillaLocalizer(model)
    scores: dict[str, list[float]] = defaultdict(list)
    for index in range(len(jaws) * HEADS_PER_JAW):
        has_teeth = (index + 1) % HEADS_PER_JAW > 0
        kind = "with teeth" if has_teeth else "toothless"
        scan, labels = simulate_head(index, jaws, has_teeth)
        head = orient_head(localizer, scan)
        is_upright = not head.orientation.is_reoriented
        scores[f"{kind}: stays upright"].append(is_upright)
        scores[f"{kind}: and is confirmed"].append(is_upright and head.orientation.is_confirmed)
        score_numbers(head.maxilla, labels, scores)
        for name, label in BONES.items():
            dice = 0.0
            if head.jaw and is_upright:
                window = head.jaw[0]
                points = compute_grid_points(window.grid, WINDOW).reshape(3, -1).T
                is_predicted = window.detailed_classes.ravel() == CLASS_OF_LABEL[label]
                dice = compute_dice(is_predicted, labels.sample_nearest_voxels(points) == label)
            scores[f"{kind}: Dice of the {name}"].append(dice)
        rotation = CUBE_ROTATIONS[index % len(CUBE_ROTATIONS)]
        rotated = transform_scan(scan, create_affine(rotation, np.zeros(3)))
        orientation = orient_head(localizer, rotated).orientation
        is_restored = np.allclose(orientation.to_upright[:3, :3] @ rotation, np.eye(3))
        scores[f"{kind}, rotated: made upright"].append(is_restored)
        is_silent = orientation.is_confirmed and not is_restored
        scores[f"{kind}, rotated: confirmed in a wrong orientation"].append(is_silent)
    return scores


def score_real_scan(model: Model, scan: Scan) -> dict[str, list[float]]:
    scores: dict[str, list[float]] = defaultdict(list)
    maxilla = orient_head(MaxillaLocalizer(model), scan).maxilla
    if maxilla:  # The labels have no lower teeth.
        upper_molars = {number: molar for number, molar in maxilla.molars.items() if number < 30}
        maxilla = replace(maxilla, molars=upper_molars)
    score_numbers(maxilla, read_scan(REAL_TEETH), scores)
    segmenter = CanineSegmenter(model)

    def segment_voxels(rotation: np.ndarray) -> dict[int, set[tuple[int, ...]]]:
        rotated = transform_scan(scan, create_affine(rotation, np.zeros(3)))
        return {
            number: set(map(tuple, rotated.to_ijk(tooth.mask.get_voxel_centers()).round()))
            for number, tooth in segmenter.segment_teeth(rotated).by_number.items()
        }

    expected = segment_voxels(np.eye(3))
    for voxels in map(segment_voxels, CUBE_ROTATIONS):
        scores["rotated: the same tooth numbers"].append(voxels.keys() == expected.keys())
        for number in CANINES:
            first, second = voxels.get(number, set()), expected[number]
            dice = 2 * len(first & second) / (len(first) + len(second))
            scores["rotated: a canine's Dice with the upright scan's"].append(dice)
    return scores


def print_scores(title: str, scores: dict[str, list[float]]) -> None:
    print(title)
    for name, values in sorted(scores.items()):
        if "Dice" in name:
            print(f"  {name}: mean {np.mean(values):.3f}, least {min(values):.3f} of {len(values)}")
        else:
            print(f"  {name}: {sum(values)} of {len(values)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, default=SHIPPED_MODELS / "canine")
    parser.add_argument("--only", choices=["simulated", "real"])
    arguments = parser.parse_args()
    model = read_model(arguments.model)
    if arguments.only != "real":
        paths = split_label_maps(arguments.data / "toothfairy3")[1]
        jaws = [jaw for jaw in map(read_jaw, paths) if jaw]
        print_scores("Simulated", score_simulated_heads(model, jaws))
    if arguments.only != "simulated":
        print_scores("Real", score_real_scan(model, read_scan(arguments.data / "head-cbct.nii.gz")))


if __name__ == "__main__":
    main()
