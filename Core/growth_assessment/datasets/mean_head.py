"""The mean cephalogram and its tracing: the sample film, and the reference for pose and size."""

import math
from collections.abc import Mapping
from functools import cache
from operator import itemgetter
from pathlib import Path

import numpy as np

from growth_assessment.core.geometry import (
    MIRROR,
    Array,
    Point,
    fit_similarity,
    get_scale,
    transform_points,
)
from growth_assessment.core.point_names import LANDMARKS
from growth_assessment.core.tracing import Ellipse, Landmark, Proposal, Tracing, round_point
from growth_assessment.datasets.cohort import stack_points
from growth_assessment.io.files import read_json

_DATA_DIRECTORY = Path(__file__).parent / "data"
MEAN_FILM = _DATA_DIRECTORY / "mean-cephalogram.jpg"
MEAN_FILM_MM_PER_PIXEL = 0.2
MEAN_SN_MM = 68.0
# Nearly collinear points, such as N, A and B, fit the mirrored mean tracing almost equally well.
_MIN_RESIDUAL_DIFFERENCE = 0.35

# Landmarks that the templates and earlier networks lack, each with the weights of its neighbors.
ESTIMATED = {
    "Ba": {"Ar": 3.0, "S": 1.0, "Po": 0.5, "PNS": 0.5, "N": 0.3},
    "Ptm": {"PNS": 3.0, "S": 1.0, "Or": 1.0, "Ar": 1.0},
    "Pt": {"S": 2.0, "PNS": 2.0, "Or": 1.0, "Ar": 1.0},
    "Cm": {"Sn": 3.0, "Pn": 3.0, "Ls": 0.1},
}
# The per-axis SD of the labels about each estimate, on training films.
_ESTIMATE_SD_MM = {"Ba": 4.0, "Ptm": 1.8, "Pt": 2.3, "Cm": 0.8}


@cache
def load_mean_points() -> dict[str, Point]:
    """Return the mean tracing, in the pixels of `MEAN_FILM`."""
    return {name: (x, y) for name, (x, y) in read_json(MEAN_FILM.with_suffix(".json")).items()}


@cache
def load_definitions() -> dict[str, str]:
    """Return each landmark's anatomical definition by name."""
    return dict(read_json(_DATA_DIRECTORY / "definitions.json"))


def _fit_both_facings(
    points: Mapping[str, Point], weights: Mapping[str, float] | None = None
) -> list[tuple[float, Array]]:
    """Fit the mean tracing to `points`, unmirrored and mirrored.

    Returns (relative residual, transform) pairs, best first; none for fewer than three points.
    """
    mean_points = load_mean_points()
    names = [name for name in weights or mean_points if name in points and name in mean_points]
    if len({points[name] for name in names}) < 3:
        return []
    source, target = stack_points(mean_points, names), stack_points(points, names)
    point_weights = np.array([weights[name] for name in names]) if weights else None
    fits = []
    for flip in (np.eye(3), MIRROR):
        fit = fit_similarity(transform_points(flip, source), target, point_weights) @ flip
        residual = np.linalg.norm(transform_points(fit, source) - target)
        fits.append((float(residual / np.linalg.norm(target - target.mean(axis=0))), fit))
    return sorted(fits, key=itemgetter(0))


def fit_mean_to_film(
    points: Mapping[str, Point], weights: Mapping[str, float] | None = None
) -> Array | None:
    """Return the similarity transform, possibly mirrored, from the mean tracing to `points`.

    Returns None for fewer than three distinct points.
    """
    fits = _fit_both_facings(points, weights)
    return fits[0][1] if fits else None


def detect_facing(points: Mapping[str, Point]) -> int | None:
    """Return 1 if the upright head faces right, -1 if left, or None if that is ambiguous."""
    fits = _fit_both_facings(points)
    if not fits or fits[1][0] - fits[0][0] < _MIN_RESIDUAL_DIFFERENCE:
        return None
    return 1 if np.linalg.det(fits[0][1]) > 0 else -1


def estimate_pixels_per_mm(points: Mapping[str, Point]) -> float | None:
    """Estimate the film's scale by assuming a head of average size. None if points are too few."""
    if "S" in points and "N" in points and points["S"] != points["N"]:
        return math.dist(points["S"], points["N"]) / MEAN_SN_MM
    fit = fit_mean_to_film(points)
    return None if fit is None else get_scale(fit) / MEAN_FILM_MM_PER_PIXEL


def estimate_landmark(name: str, points: Mapping[str, Point]) -> Proposal:
    """Estimate a landmark of `ESTIMATED` from `points`. The proposal always needs review."""
    fit = fit_mean_to_film(points, ESTIMATED[name])
    if fit is None:
        return Proposal()
    sd_pixels = _ESTIMATE_SD_MM[name] * get_scale(fit) / MEAN_FILM_MM_PER_PIXEL
    pixel = round_point(transform_points(fit, np.array(load_mean_points()[name])))
    return Proposal((pixel,), Ellipse.from_covariance(np.eye(2) * sd_pixels**2))


def complete_tracing(proposals: Mapping[str, Proposal], model: str) -> Tracing:
    """Create a tracing from `proposals` in standard order, and add any missing estimate."""
    points = {name: proposal.pixel for name, proposal in proposals.items() if proposal.pixel}
    estimates = {name: estimate_landmark(name, points) for name in ESTIMATED}
    all_proposals = {name: estimate for name, estimate in estimates.items() if estimate.pixel}
    all_proposals |= proposals
    names = [name for name in dict.fromkeys([*LANDMARKS, *all_proposals]) if name in all_proposals]
    return Tracing({name: Landmark.from_proposal(all_proposals[name]) for name in names}, model)


def compute_upright_axes(points: Mapping[str, Point]) -> Array:
    """Return the 90° rotation and flip that display the head upright and facing right."""
    fit = fit_mean_to_film(points)
    axes = np.eye(3)
    if fit is not None:
        forward, down = fit[:2, 0], fit[:2, 1]
        forward_axis = int(abs(forward[1]) > abs(forward[0]))
        axes[:2, :2] = 0
        axes[forward_axis, 0] = np.sign(forward[forward_axis])
        axes[1 - forward_axis, 1] = np.sign(down[1 - forward_axis])
    return axes
