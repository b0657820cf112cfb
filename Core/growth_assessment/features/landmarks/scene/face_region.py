"""The region of a film that a view shows once the film is traced."""

from collections.abc import Mapping

import numpy as np

from growth_assessment.core.geometry import Point, transform_points
from growth_assessment.datasets.mean_head import detect_facing, fit_mean_to_film

_MEAN_FACE_CORNERS = np.array([(290, 150), (900, 150), (900, 790), (290, 790)])  # mean film pixels
_MARGIN_FACTOR = 1.12


def compute_face_region(points: Mapping[str, Point]) -> tuple[Point, float] | None:
    """Return the center and side in pixels of a square that holds the face and all `points`.

    Returns None if too few points are placed to locate the face.
    """
    mean_to_film = fit_mean_to_film(points)
    if mean_to_film is None or detect_facing(points) is None:
        return None
    positions = np.vstack([transform_points(mean_to_film, _MEAN_FACE_CORNERS), *points.values()])
    low, high = positions.min(axis=0), positions.max(axis=0)
    x, y = ((low + high) / 2).tolist()
    return (x, y), float(_MARGIN_FACTOR * max(high - low))
