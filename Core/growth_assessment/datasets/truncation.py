"""Removal of the landmarks that the field of view of a derived film's scan cuts off."""

import numpy as np

from growth_assessment.core.film_derivation import FilmDerivation
from growth_assessment.core.geometry import transform_points
from growth_assessment.core.point_names import LANDMARKS, VERTEBRA_POINTS
from growth_assessment.core.tracing import Landmark, Proposal, Tracing, round_point
from growth_assessment.datasets.mean_head import fit_mean_to_film, load_mean_points

_VERTEBRA_MARGIN_MM = 3.0  # the network takes a nearby edge of the field for a lower border


def unset_truncated_landmarks(tracing: Tracing, derivation: FilmDerivation | None) -> Tracing:
    """Return `tracing` without the automatic points that are outside the scan's field of view.

    A network may place such a point on another structure, so a flagged point is also unset if the
    mean tracing has it outside the field. A real film has no `derivation`, and keeps its points.
    """
    if derivation is None:
        return tracing
    flagged_names = set(tracing.flagged_names)
    reliable_names = set(LANDMARKS) & tracing.points.keys() - flagged_names
    mean_to_film = fit_mean_to_film({name: tracing.points[name] for name in reliable_names})
    landmarks = dict(tracing.landmarks)
    for name, pixel in tracing.points.items():
        pixels = [pixel]
        if name in flagged_names and name in LANDMARKS and mean_to_film is not None:
            mean_pixel = np.array(load_mean_points()[name])
            pixels.append(round_point(transform_points(mean_to_film, mean_pixel)))
        margin_mm = _VERTEBRA_MARGIN_MM if name in VERTEBRA_POINTS else 0.0
        is_in_field = all(derivation.is_in_field(name, pixel, margin_mm) for pixel in pixels)
        if not is_in_field and not landmarks[name].is_user_edited:
            landmarks[name] = Landmark.from_proposal(Proposal())
    return Tracing(landmarks, tracing.model)
