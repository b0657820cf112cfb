"""Scores the bone cover of simulated impacted canines: python Benchmarks/canine_planning.py OUT

The tooth masks are the simulator's, so segmentation errors are excluded. The seeds are held out:
choose no threshold on them.
"""

import sys
from itertools import cycle, product
from pathlib import Path
from typing import Any

import numpy as np

from growth_assessment.core.geometry import normalize_vectors
from growth_assessment.core.masks import crop_to_mask
from growth_assessment.core.scan import Scan
from growth_assessment.features.canine.planning import crown
from growth_assessment.features.canine.planning.tissues import STEP_MM, is_inside_mask
from growth_assessment.features.canine.result import Canine, assess_canines
from growth_assessment.features.canine.teeth import PRIMARY_CANINES, Teeth, Tooth
from growth_assessment.io.tables import write_table
from growth_assessment.simulation.scans import SimulatedScan, simulate_scan
from growth_assessment.simulation.tooth_placement import IMPACTIONS

HEAD_COUNT, FIRST_SEED = 54, 600_000
TOOTH_NUMBERS = (*range(11, 16), *range(21, 26), *PRIMARY_CANINES)
SIDES = ("buccal", "palatal")
RAY_MM = 27
GROSS_ERROR_MM = 2


def compute_reference_cover(head: SimulatedScan, canine: Canine, side: str) -> float:
    """Return the least thickness of the true bone over all nine directions, skipping none."""
    axis = canine.axis
    center = axis.tip + crown.CROWN_CENTER_MM * normalize_vectors(axis.apex - axis.tip)
    origins, directions = crown.create_cover_rays(
        center, side, np.array(canine.position.buccal_direction), head.planes.to_ras
    )
    steps_mm = np.arange(0, RAY_MM, STEP_MM)
    is_bone = is_inside_mask(head.bone, origins[:, None] + steps_mm[:, None] * directions[:, None])
    return min(crown.compute_direction_medians(is_bone.sum(axis=1) * STEP_MM))


def measure_head(head: SimulatedScan) -> list[dict[str, Any]]:
    """Return a row for each canine and side, with the error or the reason for a null."""
    masks = {number: head.teeth.voxels == number for number in TOOTH_NUMBERS}
    by_number = {
        number: Tooth(crop_to_mask(Scan(mask, head.teeth.ijk_to_ras)))
        for number, mask in masks.items()
        if mask.any()
    }
    assessment = assess_canines(Teeth(by_number, head.planes, "truth", ""), scan=head.scan)
    rows = []
    for canine, side in product(assessment.detected_canines, SIDES):
        finding = canine.findings[f"{side}_bone_mm"]
        row = {"canine": canine.number, "side": side, "null_reason": finding.null_reason}
        if isinstance(finding.value, float):
            error_mm = finding.value - compute_reference_cover(head, canine, side)
            row |= {"cover_mm": round(finding.value, 2), "error_mm": round(error_mm, 2)}
        rows.append(row)
    return rows


def print_summary(rows: list[dict[str, Any]]) -> None:
    """Print the count of values and their errors, for each side."""
    for side in SIDES:
        side_rows = [row for row in rows if row["side"] == side]
        errors_mm = np.array([row["error_mm"] for row in side_rows if "error_mm" in row])
        print(
            f"{side}: {len(errors_mm)} of {len(side_rows)} measured, "
            f"median absolute error {np.median(abs(errors_mm)):.2f} mm, "
            f"range {errors_mm.min():+.1f} to {errors_mm.max():+.1f} mm, "
            f"{(abs(errors_mm) > GROSS_ERROR_MM).sum()} over {GROSS_ERROR_MM} mm"
        )


def main(output_directory: Path) -> None:
    rows = []
    for index, poses in zip(range(HEAD_COUNT), cycle(product(IMPACTIONS, repeat=2))):
        seed = FIRST_SEED + index
        head = simulate_scan(
            seed,
            field_mm=(64, 56, 60),
            tilt_degrees=index % 4 * 5,
            canines=poses,
            is_clean=index % 2 == 0,
        )
        rows += [{"seed": seed} | row for row in measure_head(head)]
    output_directory.mkdir(parents=True, exist_ok=True)
    write_table(output_directory / "bone-cover.csv", rows)
    print_summary(rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
