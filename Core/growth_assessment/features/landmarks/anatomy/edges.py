"""Moving a curve's knots onto the nearest continuous edge of the film."""

import numpy as np

from growth_assessment.core.geometry import Array, normalize_vectors, transform_points
from growth_assessment.datasets.mean_head import MEAN_FILM_MM_PER_PIXEL
from growth_assessment.features.landmarks.anatomy.spline import sample_spline

_SAMPLES_PER_SEGMENT = 4
_STEP_MM = 0.25
_REFINEMENT_MM = 1.5
_EDGE_HALF_WIDTH_STEPS = 3
_TANGENT_OFFSETS_MM = np.linspace(-1.3, 1.3, 7)  # averaged, to reduce noise
# Costs per sample, relative to a reward of at most 1 for the strongest edge on its normal.
_OFFSET_COST_PER_MM2 = 0.002
_SLOPE_COST = 0.8
# Positions on the mean cephalogram: teeth and their bone, and air in front of the lips.
_DENSE_POSITIONS = np.array([(634, 540), (634, 600), (735, 620), (765, 525), (680, 590)])
_AIR_POSITIONS = np.array([(875, 590), (840, 690), (885, 510), (860, 650), (830, 750)])


def sample_intensities(pixels: Array, positions: Array) -> Array:
    """Return the nearest pixel of each (x, y) in `positions`, clamped to the film."""
    indices = positions.round().clip(0, np.array(pixels.shape[::-1]) - 1).astype(int)
    return np.asarray(pixels[indices[..., 1], indices[..., 0]], dtype=float)


def detect_polarity(pixels: Array, mean_to_film: Array) -> float:
    """Return 1 if bone is brighter than air, -1 if it is darker, and 0 for a uniform film."""
    dense, air = (
        np.median(sample_intensities(pixels, transform_points(mean_to_film, positions)))
        for positions in (_DENSE_POSITIONS, _AIR_POSITIONS)
    )
    return float(np.sign(dense - air))


def snap_knots(
    pixels: Array,
    knots: Array,
    is_fixed: Array,
    search_mm: float,
    mean_to_film: Array,
    is_skin: bool,
) -> Array:
    """Move each knot that is not fixed along its normal onto an edge within about `search_mm`.

    `knots` run clockwise around the tissue, as displayed on the mean cephalogram. Millimeters
    are those of a head of average size, so the film needs no calibration.
    """
    knots = _search_edge(pixels, knots, is_fixed, search_mm, mean_to_film, is_skin)
    # The slope cost keeps the first pass near the template's shape, and short of a distant edge.
    return _search_edge(pixels, knots, is_fixed, _REFINEMENT_MM, mean_to_film, is_skin)


def _search_edge(
    pixels: Array,
    knots: Array,
    is_fixed: Array,
    search_mm: float,
    mean_to_film: Array,
    is_skin: bool,
) -> Array:
    determinant = np.linalg.det(mean_to_film)
    pixels_per_mm = np.sqrt(abs(determinant)) / MEAN_FILM_MM_PER_PIXEL
    samples = sample_spline(knots, _SAMPLES_PER_SEGMENT)
    tangents = normalize_vectors(np.gradient(samples, axis=0)) * pixels_per_mm
    normals = tangents[:, ::-1] * (1, -1) * np.sign(determinant)  # outward, 1 mm long
    step_count = round(search_mm / _STEP_MM)
    offsets_mm = np.arange(-step_count, step_count + 1) * _STEP_MM

    strengths = _compute_edge_strengths(pixels, samples, tangents, normals, step_count)
    strengths = (strengths * detect_polarity(pixels, mean_to_film)).clip(0)
    costs = _OFFSET_COST_PER_MM2 * offsets_mm**2 - _compute_edge_rewards(strengths, is_skin)
    costs[np.flatnonzero(is_fixed) * _SAMPLES_PER_SEGMENT] = np.where(offsets_mm == 0, 0, np.inf)

    spacings_mm = np.linalg.norm(np.diff(samples, axis=0), axis=1) / pixels_per_mm
    path = _find_cheapest_path(costs, offsets_mm, spacings_mm.clip(_STEP_MM))
    return np.asarray((samples + offsets_mm[path, None] * normals)[::_SAMPLES_PER_SEGMENT])


def _compute_edge_strengths(
    pixels: Array, samples: Array, tangents: Array, normals: Array, step_count: int
) -> Array:
    """Return the outward fall in intensity, as an array of (samples, 2 * step_count + 1)."""
    extent = step_count + _EDGE_HALF_WIDTH_STEPS
    across = np.arange(-extent, extent + 1)[:, None, None] * _STEP_MM * normals
    along = _TANGENT_OFFSETS_MM[:, None, None, None] * tangents
    profiles = sample_intensities(pixels, samples + across + along).mean(axis=0).T
    kernel = -np.sign(np.arange(-_EDGE_HALF_WIDTH_STEPS, _EDGE_HALF_WIDTH_STEPS + 1))
    windows = np.lib.stride_tricks.sliding_window_view(profiles, len(kernel), axis=1)
    return np.asarray(windows @ kernel)


def _compute_edge_rewards(strengths: Array, is_skin: bool) -> Array:
    """Return a reward of at most 1 for each of `strengths`.

    The frontal bone and the nostril are stronger edges than the skin in front of them. So rewards
    saturate at about the curve's median edge, and for skin they favor the outermost edge.
    """
    rewards = np.tanh(strengths / (np.median(strengths.max(axis=1)) + 1e-9))
    rewards /= rewards.max(axis=1, keepdims=True) + 0.25
    if is_skin:
        outer_rewards = np.maximum.accumulate(rewards[:, ::-1], axis=1)[:, ::-1]
        gap = 2 * _EDGE_HALF_WIDTH_STEPS
        rewards[:, :-gap] *= 1 - outer_rewards[:, gap:]
    return np.asarray(rewards)


def _find_cheapest_path(costs: Array, offsets_mm: Array, spacings_mm: Array) -> list[int]:
    """Return the offset index of each sample that minimizes `costs` plus a slope cost (Viterbi)."""
    jump_costs = _SLOPE_COST * (offsets_mm[:, None] - offsets_mm) ** 2
    totals = costs[0]
    predecessors = []
    for sample_costs, spacing_mm in zip(costs[1:], spacings_mm, strict=True):
        candidates = totals + jump_costs / spacing_mm
        predecessors.append(candidates.argmin(axis=1))
        totals = candidates.min(axis=1) + sample_costs
    path = [int(totals.argmin())]
    for indices in reversed(predecessors):
        path.append(int(indices[path[-1]]))
    return path[::-1]
