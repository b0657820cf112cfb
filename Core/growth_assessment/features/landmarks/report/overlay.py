"""Images of a tracing on its film, and of a landmark on the mean cephalogram."""

from functools import cache

import numpy as np
from PIL import Image

from growth_assessment.core.geometry import Array
from growth_assessment.core.image_pyramid import ImagePyramid
from growth_assessment.datasets.mean_head import MEAN_FILM, compute_upright_axes, load_mean_points
from growth_assessment.features.landmarks.anatomy.curves import build_curve_lines, fit_curves
from growth_assessment.features.landmarks.measuring import (
    build_reference_lines,
    compute_bisecting_line,
)
from growth_assessment.features.landmarks.result import TracedFilm
from growth_assessment.io.film import read_film
from growth_assessment.reporting import colors
from growth_assessment.reporting.overlay_canvas import OverlayCanvas


def render_tracing_overlay(pixels: Array, traced: TracedFilm) -> Image.Image:
    """Render the film upright, with its anatomy, landmarks, reference lines and occlusal planes."""
    return render_landmark_layer(create_anatomy_canvas(pixels, traced), traced)


def create_anatomy_canvas(pixels: Array, traced: TracedFilm) -> OverlayCanvas:
    """Return a canvas of the upright film, with its reference lines and anatomy."""
    points = traced.tracing.points
    visible_points = np.array(list(points.values()))
    canvas = OverlayCanvas(
        ImagePyramid.from_film(pixels), visible_points, compute_upright_axes(points), 0.12, 1000
    )
    canvas.draw_lines(build_reference_lines(points), width=1.1)
    canvas.draw_curves(build_curve_lines(fit_curves(pixels, points, traced.curve_edits)))
    return canvas


def render_landmark_layer(canvas: OverlayCanvas, traced: TracedFilm) -> Image.Image:
    """Draw the occlusal planes and the labelled landmarks on `canvas`, and return its image."""
    planes = [
        ("bisecting plane", "dental", compute_bisecting_line(traced.tracing)),
        ("functional plane", "occlusal", traced.occlusal_line),
    ]
    for _, group, line in planes:
        if line:
            canvas.draw_outlined_line(np.array(line), colors.LINES[group])
    canvas.draw_tracing(traced.tracing)
    for label, group, line in planes:
        if line:
            canvas.draw_label(line[0], label, colors.LINES[group])
    return canvas.render_image()


@cache
def _load_mean_film() -> ImagePyramid:
    return ImagePyramid.from_uint8(read_film(MEAN_FILM).pixels, np.eye(3))


def render_definition_image(name: str) -> Image.Image | None:
    """Render landmark `name` on the mean cephalogram, or return None if it is user-defined."""
    if name not in load_mean_points():
        return None
    position = load_mean_points()[name]
    canvas = OverlayCanvas(_load_mean_film(), np.add(position, [[-125], [125]]), np.eye(3), 0, 190)
    canvas.draw_dot(position, colors.NEEDS_REVIEW)
    return canvas.render_image()
