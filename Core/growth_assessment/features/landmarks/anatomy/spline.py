"""The interpolating spline through a curve's knots."""

import numpy as np

from growth_assessment.core.geometry import Array, normalize_vectors


def sample_spline(knots: Array, samples_per_segment: int) -> Array:
    """Sample a cubic Hermite spline. Knot `i` is row `i * samples_per_segment` of the result.

    A tangent is the mean of the adjacent unit chords, so a reversal, as at ANS, stays sharp.
    """
    chords = np.diff(knots, axis=0)
    directions = np.pad(normalize_vectors(chords), ((1, 1), (0, 0)), "edge")
    tangents = (directions[:-1] + directions[1:]) / 2
    lengths = np.linalg.norm(chords, axis=1, keepdims=True)
    t = np.linspace(0, 1, samples_per_segment, endpoint=False)[:, None, None]
    samples = knots[:-1] + (3 - 2 * t) * t**2 * chords
    samples += lengths * t * (1 - t) * ((1 - t) * tangents[:-1] - t * tangents[1:])
    return np.vstack([*samples.swapaxes(0, 1), knots[-1]])
