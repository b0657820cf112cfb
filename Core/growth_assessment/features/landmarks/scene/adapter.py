"""The scene adapter of the `landmarks` job."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from growth_assessment.core.annotations import Annotations
from growth_assessment.core.calibration import Calibration
from growth_assessment.core.scene_adapter import LabelPolicy
from growth_assessment.core.tracing import Landmark, Tracing
from growth_assessment.datasets.cohort import CERTAINTY_LOW
from growth_assessment.features.landmarks.annotations import annotate_film
from growth_assessment.features.landmarks.result import TracedFilm
from growth_assessment.features.landmarks.scene.face_region import compute_face_region
from growth_assessment.features.landmarks.scene.nodes import CephNodes
from growth_assessment.features.landmarks.selection import AnalysisSelection
from growth_assessment.mrml.film_node import FilmNode
from growth_assessment.mrml.nodes import Node, Scene
from growth_assessment.mrml.scene_adapters import (
    FilmSceneAdapter,
    add_result_film,
    show_film,
    show_film_region,
)


class LandmarksSceneAdapter(FilmSceneAdapter):
    """Writes and reads the tracing of a film."""

    def write_result(self, scene: Scene, result: Mapping[str, Any], case_directory: Path) -> None:
        """Add the film and its tracing."""
        add_traced_film(scene, result, case_directory, Tracing.from_json(result))

    def has_result(self, node: Node) -> bool:
        """Return whether the film has a placed landmark."""
        return bool(CephNodes(FilmNode(node)).points.read_tracing().points)

    def read_result(self, node: Node) -> TracedFilm:
        """Return the film's tracing, calibration and patient."""
        return CephNodes(FilmNode(node)).read_traced_film()

    def read_annotations(self, node: Node, policy: LabelPolicy) -> Annotations:
        """Return the landmarks that `policy` selects."""
        traced_film = self.read_result(node)
        return annotate_tracing(traced_film, traced_film.tracing, policy)


def add_traced_film(
    scene: Scene, result: Mapping[str, Any], case_directory: Path, tracing: Tracing
) -> FilmNode:
    """Add the film of `result` with `tracing`, and show it. An existing tracing is kept."""
    traced_film = TracedFilm(tracing, Calibration.from_json(result["calibration"]))
    film = add_result_film(scene, result, case_directory, traced_film.mm_per_pixel)
    if CephNodes(film).points.read_tracing().points:
        return film
    selection = AnalysisSelection.from_json(result.get("analyses", {}))
    if selection != AnalysisSelection():
        CephNodes(film).selection = selection
    CephNodes(film).apply_tracing(tracing)
    if region := compute_face_region(tracing.points):
        center, side_pixels = region
        show_film_region(film, np.array(center), side_pixels)
    else:
        show_film(film)
    return film


def annotate_tracing(traced_film: TracedFilm, tracing: Tracing, policy: LabelPolicy) -> Annotations:
    """Return the points of `tracing` that `policy` selects, at the scale of `traced_film`.

    The policies that are used for comparisons also give the measurements of those points.
    """
    selected = Tracing(_select_landmarks(tracing, policy))
    if policy in (LabelPolicy.UNFLAGGED, LabelPolicy.TRAINING):
        certainties = {name: landmark.certainty for name, landmark in selected.landmarks.items()}
        return Annotations(
            points=selected.points,
            point_certainties=certainties,
            mm_per_pixel=traced_film.mm_per_pixel,
        )
    if not selected.points:
        # Without points the scale cannot be validated, so it is omitted.
        return Annotations(models=(tracing.model,))
    return replace(annotate_film(replace(traced_film, tracing=selected)), models=(tracing.model,))


def _select_landmarks(tracing: Tracing, policy: LabelPolicy) -> dict[str, Landmark]:
    landmarks = tracing.landmarks.items()
    match policy:
        case LabelPolicy.DISPLAYED:
            return dict(landmarks)
        case LabelPolicy.USER_EDITED:
            # CVM staging also traces the face, without displaying it. Two raters would agree
            # perfectly on those points.
            return {name: landmark for name, landmark in landmarks if landmark.is_user_edited}
        case LabelPolicy.UNFLAGGED:
            return {name: landmark for name, landmark in landmarks if not landmark.review}
        case LabelPolicy.TRAINING:
            # An unedited tracing is the model's output, and would only confirm the model.
            if not any(landmark.is_user_edited for _, landmark in landmarks):
                return {}
            return {
                name: landmark
                for name, landmark in landmarks
                if not landmark.review and landmark.certainty != CERTAINTY_LOW
            }


ADAPTER = LandmarksSceneAdapter()
