"""The scales that are read from real films' rulers: python Benchmarks/ruler.py DATA

S and N are the raters'. Each film is read again with its ruler erased: a reading then is of a
second ruler if it agrees within 2%, and is otherwise false.
"""

import math
import sys
from pathlib import Path

import numpy as np
from machines import group_films_by_machine

from growth_assessment.cli.console import print_table
from growth_assessment.core.geometry import Array
from growth_assessment.core.ruler_reading import RulerReading
from growth_assessment.datasets.cohort import Case
from growth_assessment.inference.ruler import read_ruler
from growth_assessment.io.film import read_film


def erase_ruler(pixels: Array, reading: RulerReading) -> Array:
    """Return `pixels` with the columns within 8 mm of the ruler set to a constant."""
    columns = [x for x, _ in reading.ends]
    margin = 8 / reading.mm_per_pixel
    erased = pixels.copy()
    erased[:, max(0, round(min(columns) - margin)) : round(max(columns) + margin)] = 0
    return erased


def summarize_machine(machine: str, cases: list[Case]) -> dict[str, object]:
    """Return the rate and the range of the proposals for the films of one machine."""
    sizes_mm, sn_lengths_mm, stated_ratios = [], [], []
    second_ratios = []
    midline_count = 0
    for case in cases:
        pixels = read_film(case.image).pixels
        if (reading := read_ruler(pixels, case.points)) is None:
            continue
        sizes_mm.append(reading.mm_per_pixel)
        sn_lengths_mm.append(reading.mm_per_pixel * math.dist(case.points["S"], case.points["N"]))
        midline_count += reading.is_in_midline
        if second := read_ruler(erase_ruler(pixels, reading), case.points):
            second_ratios.append(second.mm_per_pixel / reading.mm_per_pixel)
        if not case.is_nominal:
            stated_ratios.append((case.row.get_number("mm_per_pixel") or 0) / reading.mm_per_pixel)
    return {
        "machine": machine,
        "films": len(cases),
        "proposed": len(sizes_mm),
        "in_midline": midline_count,
        "second": len(second_ratios),
        "false": sum(abs(ratio - 1) > 0.02 for ratio in second_ratios),
        "second_over_first": format_range(second_ratios, 3),
        "mm_per_pixel": format_range(sizes_mm, 4),
        "stated_over_ruler": format_range(stated_ratios, 3),
        "sn_mm": format_range(sn_lengths_mm, 0),
    }


def format_range(values: list[float], decimals: int) -> str:
    """Format the minimum, the median and the maximum of `values`."""
    quantiles = np.quantile(values, (0, 0.5, 1)) if values else ()
    return " ".join(f"{value:.{decimals}f}" for value in quantiles)


def main(data_directory: Path) -> None:
    """Print one row for each machine."""
    machines = group_films_by_machine(data_directory)
    print_table([summarize_machine(machine, cases) for machine, cases in machines.items()])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
