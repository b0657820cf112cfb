"""Labels the columella point, Cm, on the training films: python Tools/label_columella.py DATA

CL-Detection's Cm often lies 2 to 3 mm inside the nose, so it gives no tangent to the columella.
Here, Cm is where the profile's edge crosses the perpendicular bisector of the raters' Sn and Pn.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

from growth_assessment.core.geometry import Array, Point
from growth_assessment.datasets.cohort import read_cohort, read_points
from growth_assessment.io.film import read_film
from growth_assessment.io.tables import write_table

COLUMELLA_LABELS = Path(__file__).parent.parent / "Labels" / "columella.model-labelled.csv"
# Coordinates in chord lengths: along Sn->Pn, and outward from it.
_ALONG = np.linspace(0.15, 0.95, 81)
_OUTWARD = np.linspace(-0.1, 0.35, 46)
_MIDDLE_INDEX = 35
_JUMP_COST = 0.12
_MIN_EDGE_STRENGTH = 0.45


def find_columella(pixels: Array, subnasale: Point, pronasale: Point) -> Point | None:
    """Return Cm on a film that faces right, or None if the edge is too weak there."""
    chord = complex(*pronasale) - complex(*subnasale)
    grid = complex(*subnasale) + chord * (_ALONG[:, None] + 1j * _OUTWARD)
    strip = map_coordinates(pixels, [grid.imag, grid.real], float, order=1, mode="nearest")
    strengths = -gaussian_filter(strip, (2.5, 1.5), order=(0, 1), mode="nearest")
    strengths /= np.median(strengths.max(axis=1)) + 1e-9
    # Viterbi: the continuous path of the strongest outward fall in intensity, which ends near Pn.
    indices = np.arange(len(_OUTWARD))
    jump_costs = _JUMP_COST * (indices[:, None] - indices) ** 2
    totals = np.zeros(len(_OUTWARD))
    predecessors = []
    for row in strengths.clip(max=1.5):
        candidates = totals + jump_costs
        predecessors.append(candidates.argmin(axis=1))
        totals = candidates.min(axis=1) - row
    index = int(np.argmin(totals + 1000 * (_OUTWARD - 0.04) ** 2))
    for row in predecessors[:_MIDDLE_INDEX:-1]:
        index = row[index]
    if strengths[_MIDDLE_INDEX, index] < _MIN_EDGE_STRENGTH or not 0 < _OUTWARD[index] < 0.3:
        return None
    point = grid[_MIDDLE_INDEX, index]
    return round(point.real, 1), round(point.imag, 1)


def main(data: Path) -> None:
    cldetection = read_points(data / "isbi2015" / "cldetection2023.csv")
    rows = []
    for cohort in ("aariz", "isbi2015"):
        for case in read_cohort(data / cohort / "cases.csv").select_training_cases().cases:
            points = {**cldetection.get(case.name, {}), **case.points}
            if "Pn" not in points:
                continue
            if point := find_columella(read_film(case.image).pixels, points["Sn"], points["Pn"]):
                rows.append({"case": case.name, "landmark": "Cm", "x": point[0], "y": point[1]})
    write_table(COLUMELLA_LABELS, rows)
    print(f"Labelled {len(rows)} films")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
