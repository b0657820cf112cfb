"""Fitting the curve templates of `data/anatomy.json` to a film's landmarks and edges."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from growth_assessment.core.geometry import (
    MIRROR,
    Array,
    Point,
    fit_similarity,
    transform_points,
)
from growth_assessment.datasets.cohort import stack_points
from growth_assessment.datasets.mean_head import detect_facing, fit_mean_to_film, load_mean_points
from growth_assessment.features.landmarks.anatomy.edges import snap_knots
from growth_assessment.features.landmarks.anatomy.spline import sample_spline
from growth_assessment.io.files import read_json

_SAMPLES_PER_SEGMENT = 6


@dataclass(frozen=True)
class CurveTemplate:
    """A curve on the mean cephalogram.

    Attributes:
        group: The key of its color in `colors.LINES`.
        anchors: The landmarks that position it. It is omitted unless all are placed.
        knots: Each a landmark's name, or a position in the mean cephalogram's pixels. Stored
            edits refer to a knot by its index.
        search_mm: How far a knot may move to reach an edge of the film.
        is_rigid: Whether it keeps its shape, and is attached to its first anchor.
    """

    group: str
    anchors: list[str]
    knots: list[str | Point]
    search_mm: float = 0
    is_rigid: bool = False


@dataclass(frozen=True)
class Curve:
    """A template fitted to a film.

    Attributes:
        group: The key of its color in `colors.LINES`.
        knots: The positions that the curve passes through, in film pixels.
        handles: The index of each knot that a user may move, by the key of its edit.
        knot_transforms: For each knot, the transform from the mean cephalogram to the film.
    """

    group: str
    knots: Array
    handles: dict[str, int]
    knot_transforms: list[Array]

    def compute_edit(self, key: str, pixel: Point) -> Point:
        """Return the position on the mean cephalogram that puts the handle `key` at `pixel`."""
        to_mean = np.linalg.pinv(self.knot_transforms[self.handles[key]])
        x, y = transform_points(to_mean, np.array(pixel)).tolist()
        return x, y


@cache
def load_templates() -> dict[str, CurveTemplate]:
    """Return the curve templates by name."""
    stored = read_json(Path(__file__).parents[1] / "data" / "anatomy.json")
    return {name: CurveTemplate(**fields) for name, fields in stored.items()}


def fit_curves(
    pixels: Array, points: Mapping[str, Point], edits: Mapping[str, Point]
) -> dict[str, Curve]:
    """Return the curves whose anchors are placed, by name; none while the facing is unknown.

    `edits` holds the results of `Curve.compute_edit` by key. They override the film's edges.
    """
    mean_to_film = fit_mean_to_film(points)
    if mean_to_film is None or detect_facing(points) is None:
        return {}
    flip = MIRROR if np.linalg.det(mean_to_film) < 0 else np.eye(3)
    curves = {}
    for name, template in load_templates().items():
        if not points.keys() >= set(template.anchors):
            continue
        is_fixed = np.array([isinstance(knot, str) for knot in template.knots])
        knots, transforms = _warp_template(template, points, flip)
        if template.search_mm:
            is_skin = template.group == "profile"
            knots = snap_knots(pixels, knots, is_fixed, template.search_mm, mean_to_film, is_skin)
        handles = {f"{name} {index}": index for index in np.flatnonzero(~is_fixed).tolist()}
        for key in handles.keys() & edits.keys():
            knots[handles[key]] = transform_points(transforms[handles[key]], np.array(edits[key]))
        curves[name] = Curve(template.group, knots, handles, transforms)
    return curves


def build_curve_lines(curves: Mapping[str, Curve]) -> dict[str, list[Array]]:
    """Return `curves` as polylines in film pixels, by color group."""
    lines: dict[str, list[Array]] = {}
    for curve in curves.values():
        lines.setdefault(curve.group, []).append(sample_spline(curve.knots, _SAMPLES_PER_SEGMENT))
    return lines


def _warp_template(
    template: CurveTemplate, points: Mapping[str, Point], flip: Array
) -> tuple[Array, list[Array]]:
    """Return the knots on the film and their transforms, by moving least squares."""
    mean_points = load_mean_points()
    knots = np.array(
        [mean_points[knot] if isinstance(knot, str) else knot for knot in template.knots]
    )
    anchors = stack_points(mean_points, template.anchors)
    source = transform_points(flip, anchors)
    target = stack_points(points, template.anchors)
    if template.is_rigid:
        transform = fit_similarity(source, target) @ flip
        transform[:2, 2] += target[0] - transform_points(transform, anchors[0])
        return transform_points(transform, knots), [transform] * len(knots)
    weights = 1 / (((knots[:, None] - anchors) ** 2).sum(axis=2) + 1e-6)
    transforms = [fit_similarity(source, target, knot_weights) @ flip for knot_weights in weights]
    return np.array(list(map(transform_points, transforms, knots))), transforms
