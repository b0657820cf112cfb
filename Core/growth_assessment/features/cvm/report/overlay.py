"""Images that explain a stage: the ratios on the film, and the classifier's Grad-CAM map."""

import numpy as np
from PIL import Image, ImageOps

from growth_assessment.core.geometry import Array, create_similarity
from growth_assessment.core.image_pyramid import ImagePyramid
from growth_assessment.datasets.mean_head import compute_upright_axes
from growth_assessment.features.cvm.image_prediction import ImagePrediction
from growth_assessment.features.cvm.morphometry import (
    VERTEBRAE,
    build_vertebra_lines,
    get_lower_corner_name,
)
from growth_assessment.features.cvm.neck_crop import CROP_PIXELS
from growth_assessment.features.cvm.result import Maturity
from growth_assessment.reporting import colors
from growth_assessment.reporting.overlay_canvas import OverlayCanvas

_HEIGHT_PIXELS = 768


def render_neck_images(
    pixels: Array | None, maturity: Maturity, grad_cam_height_pixels: int
) -> tuple[Image.Image, Image.Image | None]:
    """Render the ratios, and the Grad-CAM map if any. If `pixels` is None, the film is black."""
    film = ImagePyramid.from_film(np.zeros((8, 8), np.uint8) if pixels is None else pixels)
    prediction = maturity.image
    grad_cam = render_grad_cam(film, prediction, grad_cam_height_pixels) if prediction else None
    return _render_ratios(film, maturity), grad_cam


def render_neck_overlay(pixels: Array | None, maturity: Maturity) -> Image.Image:
    """Render the images of `render_neck_images` side by side."""
    images = [image for image in render_neck_images(pixels, maturity, _HEIGHT_PIXELS) if image]
    montage = Image.new(
        "RGB", (sum(image.width + 8 for image in images) - 8, _HEIGHT_PIXELS), "white"
    )
    montage.paste(images[0])
    montage.paste(images[-1], (montage.width - images[-1].width, 0))
    return montage


def _render_ratios(film: ImagePyramid, maturity: Maturity) -> Image.Image:
    tracing = maturity.neck.vertebrae
    points = tracing.points
    visible_points = np.array(list(points.values()))
    axes = compute_upright_axes(maturity.neck.tracing.points)
    canvas = OverlayCanvas(film, visible_points, axes, 0.45, _HEIGHT_PIXELS)
    canvas.draw_lines(build_vertebra_lines(points))
    canvas.draw_tracing(tracing, show_labels=False)
    for vertebra in VERTEBRAE:
        ratios = maturity.ratios.items()
        lines = [
            f"{name} {value:z.2f}"
            for name, value in ratios
            if name.startswith(vertebra) and value is not None
        ]
        if lines and (corner := points.get(get_lower_corner_name(vertebra, "a"))):
            canvas.draw_note(corner, "\n".join(lines), colors.LINES["concavity"])
    return canvas.render_image()


def render_grad_cam(
    film: ImagePyramid, prediction: ImagePrediction, height_pixels: int
) -> Image.Image:
    """Render the neck crop, tinted red by the Grad-CAM map."""
    scale = CROP_PIXELS[1] / height_pixels
    patch = film.resample_patch(
        prediction.crop.get_view_to_film() @ create_similarity(scale),
        round(CROP_PIXELS[0] / scale),
        height_pixels,
    )
    crop = ImageOps.autocontrast(Image.fromarray(patch), 0.5).convert("RGB")
    mask = Image.fromarray((np.array(prediction.grad_cam) * 130).astype(np.uint8))
    crop.paste((255, 60, 20), mask=mask.resize(crop.size, Image.Resampling.BICUBIC))
    return crop
