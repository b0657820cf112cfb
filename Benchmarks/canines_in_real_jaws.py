"""Scores canine models on heads simulated from the held-out real jaws.

Usage: python Benchmarks/canines_in_real_jaws.py DATA/cbct/toothfairy3 OUT [--models MODEL ...]

No network was trained on these jaws' teeth or bones, but the images are the simulator's.
"""

import argparse
import multiprocessing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from growth_assessment.core.jaw_anatomy import CANINES, IMPLANTS, NAMED_TEETH
from growth_assessment.core.masks import crop_to_mask
from growth_assessment.core.scan import Scan, create_affine
from growth_assessment.core.scan_sampling import create_centered_grid
from growth_assessment.features.canine.inference.segmenter import CanineSegmenter
from growth_assessment.features.canine.neighbours import CONTACT_MM
from growth_assessment.features.canine.result import NEAR_ROOT_MM, Canine, assess_canines
from growth_assessment.features.canine.teeth import Teeth, Tooth, make_teeth_upright
from growth_assessment.io.model_directory import SHIPPED_MODELS, read_model
from growth_assessment.io.scan_files import read_scan
from growth_assessment.io.tables import write_table
from growth_assessment.simulation.anomalies import create_implant
from growth_assessment.simulation.population import sample_real_anatomy
from growth_assessment.simulation.real_jaws import RealJaw, extract_real_jaw, split_label_maps
from growth_assessment.simulation.scanner import simulate_acquisition
from growth_assessment.simulation.tissues import Anatomy, rasterize_head
from growth_assessment.simulation.tooth_placement import IMPACTIONS, create_primary_tooth
from growth_assessment.statistics.segmentation import compute_segmentation_metrics

type Row = dict[str, object]

FIRST_SEED = 700_000
# For each jaw. "absent" has an implant in place of 13, and a primary canine in place of 23.
SCENARIOS = ("impacted",) * 5 + ("rotated",) + ("absent",) * 2
FIELD_MM = np.array([64, 72, 72])  # along k, j and i
FIELD_CENTER_MM = np.array([0.0, -20.0, 14.0])
ENAMEL_RATIO = 1.15  # of a voxel's intensity to the tooth's median
CUBE_ROTATIONS = Rotation.create_group("O").as_matrix().round()

_jaws: list[RealJaw] = []


def sample_scenario(rng: np.random.Generator, jaw: RealJaw, scenario: str) -> Anatomy:
    if scenario != "absent":
        return sample_real_anatomy(rng, jaw, _jaws, list(rng.choice(IMPACTIONS, 2)))
    anatomy = sample_real_anatomy(rng, jaw, _jaws, ["erupted"] * 2)
    mouth = anatomy.mouth
    teeth = {number: tooth for number, tooth in mouth.teeth.items() if number not in CANINES}
    teeth[IMPLANTS[0]] = create_implant(rng, mouth.sockets[13])
    teeth[63] = create_primary_tooth(rng, mouth.sockets[23])
    return replace(anatomy, mouth=replace(mouth, teeth=teeth))


def simulate_case(index: int, scenario: str) -> tuple[Scan, Scan]:
    """Return the scan and the label map of case `index`."""
    rng = np.random.default_rng(FIRST_SEED + index)
    anatomy = sample_scenario(rng, _jaws[index // len(SCENARIOS)], scenario)
    voxel_mm = (0.3, 0.4)[index % 2]
    shape = (FIELD_MM / voxel_mm).astype(int).tolist()
    tilt = Rotation.from_rotvec(rng.normal(0, 6, 3), degrees=True).as_matrix()
    grid_to_jaw = create_centered_grid(tilt * voxel_mm, FIELD_CENTER_MM, shape)
    head = rasterize_head(rng, anatomy, grid_to_jaw, shape)
    axes = rng.choice(CUBE_ROTATIONS) if scenario == "rotated" else np.eye(3)
    grid = create_affine(axes * voxel_mm, np.zeros(3))
    return Scan(simulate_acquisition(rng, head, voxel_mm, False), grid), Scan(head.labels, grid)


def score_canine(teeth: Teeth, canine: Canine | None, number: int, scan: Scan, labels: Scan) -> Row:
    """Return the metrics of one canine. A canine that is not reported has a Dice of 0."""
    tooth = teeth.by_number.get(number)
    row: Row = {"reported": bool(tooth), "flagged": bool(canine and canine.needs_review)}
    row |= {"dice": 0.0, "hd95_mm": None, "missed_enamel_mm3": None}
    reference = labels.voxels == number
    if tooth and reference.any():
        mask = np.zeros_like(reference)
        mask[tuple(scan.to_ijk(tooth.mask.get_voxel_centers()).round().astype(int).T[::-1])] = True
        metrics = compute_segmentation_metrics(
            Scan(mask, scan.ijk_to_ras), Scan(reference, scan.ijk_to_ras)
        )
        is_enamel = scan.voxels > np.median(scan.voxels[reference]) * ENAMEL_RATIO
        missed_mm3 = (reference & is_enamel & ~mask).sum() * scan.voxel_mm3
        row |= {"dice": metrics.dice, "hd95_mm": metrics.hd95_mm, "missed_enamel_mm3": missed_mm3}
    return row


def score_root_gaps(canine: Canine | None, reference: Canine | None) -> list[Row]:
    """Return the measured and the true distance of each root within `NEAR_ROOT_MM` of a canine."""
    if not canine or not reference:
        return []
    rows: list[Row] = []
    for number in sorted(canine.roots.keys() | reference.roots.keys()):
        gaps = canine.roots.get(number), reference.roots.get(number)
        measured_mm, true_mm = (gap.distance_mm if gap else np.nan for gap in gaps)
        if true_mm < NEAR_ROOT_MM or measured_mm < NEAR_ROOT_MM:
            rows.append({"root": number, "measured_mm": measured_mm, "true_mm": true_mm})
    return rows


def score_teeth(teeth: Teeth, scan: Scan, labels: Scan, case: Row) -> tuple[list[Row], list[Row]]:
    """Return a row for each canine, and one for each root that is near a correctly found one."""
    true_teeth = {
        number: Tooth(crop_to_mask(Scan(mask, labels.ijk_to_ras)))
        for number in NAMED_TEETH
        if (mask := labels.voxels == number).any()
    }
    canines, references = (
        assess_canines(make_teeth_upright(source)).canines
        for source in (teeth, replace(teeth, by_number=true_teeth))
    )
    rows, gap_rows = [], []
    for number in CANINES:
        scores = score_canine(teeth, canines[number], number, scan, labels)
        rows.append(case | {"tooth": number} | scores)
        if np.greater(np.array(scores["dice"]), 0.5):
            gaps = score_root_gaps(canines[number], references[number])
            gap_rows += [case | {"tooth": number} | gap for gap in gaps]
    return rows, gap_rows


def print_gap_summary(rows: list[Row]) -> None:
    for model in sorted({str(row["model"]) for row in rows}):
        measured_mm, true_mm = np.array(
            [(row["measured_mm"], row["true_mm"]) for row in rows if row["model"] == model], float
        ).T
        errors_mm = (measured_mm - true_mm)[true_mm < NEAR_ROOT_MM]
        is_contact, is_reported = true_mm < CONTACT_MM, measured_mm < CONTACT_MM
        print(
            f"{model}: {len(errors_mm)} true gaps under {NEAR_ROOT_MM} mm, "
            f"{np.isnan(errors_mm).sum()} null, median error {np.nanmedian(abs(errors_mm)):.2f}, "
            f"{(errors_mm > 1.5).sum()} over 1.5 mm too long; of {is_contact.sum()} contacts, "
            f"{(is_contact & is_reported).sum()} reported and "
            f"{(is_contact & (measured_mm > 1.5)).sum()} given over 1.5 mm; "
            f"{(is_reported & ~(true_mm < 1.5)).sum()} contacts reported at over 1.5 mm"
        )


def score_case(model_directories: list[Path], index: int) -> list[tuple[list[Row], list[Row]]]:
    scenario = SCENARIOS[index % len(SCENARIOS)]
    scan, labels = simulate_case(index, scenario)
    tables = []
    for model in map(read_model, model_directories):
        case: Row = {"model": model.name, "scenario": scenario, "case": index}
        tables.append(score_teeth(CanineSegmenter(model).segment_teeth(scan), scan, labels, case))
    return tables


def print_summary(rows: list[Row]) -> None:
    for model, scenario in sorted({(str(row["model"]), str(row["scenario"])) for row in rows}):
        group = [row for row in rows if (row["model"], row["scenario"]) == (model, scenario)]
        columns = {key: np.array([row[key] for row in group], float) for key in list(rows[0])[3:]}
        is_found = columns["dice"] > 0.5
        is_wrong = (columns["reported"] > 0) & ~is_found
        summary = f"{model}, {scenario}: {len(group)} sides, {is_found.sum()} found, "
        summary += f"{is_wrong.sum()} wrong ({(is_wrong > columns['flagged']).sum()} unflagged)"
        if is_found.any():
            summary += f", Dice {columns['dice'].mean():.3f}; of those found:"
            for key in ("dice", "hd95_mm", "missed_enamel_mm3", "flagged"):
                summary += f" {key} {columns[key][is_found].mean():.3f}"
        print(summary)


def read_jaw(path: Path) -> RealJaw | None:
    return extract_real_jaw(read_scan(path))


def set_jaws(jaws: list[RealJaw]) -> None:
    _jaws[:] = jaws


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jaws", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--models", type=Path, nargs="+", default=[SHIPPED_MODELS / "canine"])
    arguments = parser.parse_args()
    with multiprocessing.Pool() as pool:
        jaws = [jaw for jaw in pool.map(read_jaw, split_label_maps(arguments.jaws)[1]) if jaw]
    with multiprocessing.Pool(initializer=set_jaws, initargs=(jaws,)) as pool:
        indices = range(len(jaws) * len(SCENARIOS))
        cases = pool.map(partial(score_case, arguments.models), indices, chunksize=1)
    rows, gap_rows = (
        [row for case in cases for tables in case for row in tables[index]] for index in (0, 1)
    )
    write_table(arguments.output_directory / "root-gaps.csv", gap_rows)
    write_table(arguments.output_directory / "canines-in-real-jaws.csv", rows)
    print(f"{len(jaws)} held-out jaws")
    print_summary(rows)
    print_gap_summary(gap_rows)


if __name__ == "__main__":
    main()
