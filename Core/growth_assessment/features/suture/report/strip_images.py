"""The suture's narrow images and its profiles, side by side at one scale, for panel and overlay."""

from collections.abc import Sequence
from functools import cache
from itertools import groupby

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from growth_assessment.core.scan_sampling import window_to_uint8
from growth_assessment.features.suture.region import LENGTH_MM
from growth_assessment.features.suture.report.suture_text import IMAGE_TITLES
from growth_assessment.features.suture.result import WHITE_INTENSITIES, SutureAssessment
from growth_assessment.reporting.colors import Color

SUTURE_COLOR = (23, 96, 143)
BONE_COLOR = (165, 165, 165)
HEATMAP_COLOR = (255, 60, 20)
_GRID_COLOR = (225, 225, 225)
_FLATTENED_NAMES = ("flattened", "cortical")
# In pixels, at a zoom of 1.
_WIDTH = 59
_HEIGHT = 236
_GAP = 3
_MARGIN = 15
_SCALE_WIDTH = 20
HEIGHT_PIXELS = _HEIGHT + 2 * _MARGIN
_OVERSAMPLING = 3  # Pillow's lines have no antialiasing


def render_merged_images(assessment: SutureAssessment, zoom: int = 1) -> Image.Image:
    """Return the mean, weighted and sharpened images in a row."""
    names = ("mean", "weighted", "sharpened")
    return concatenate_images(_render_captioned_images(assessment, names, zoom))


def render_flattened_images(assessment: SutureAssessment, zoom: int = 1) -> Image.Image:
    """Return the flattened and cortical images in a row."""
    return concatenate_images(_render_captioned_images(assessment, _FLATTENED_NAMES, zoom))


def render_grad_cam(assessment: SutureAssessment, zoom: int = 1) -> Image.Image | None:
    """Return the sharpened image with the prediction's Grad-CAM, or None without a prediction."""
    if not assessment.prediction:
        return None
    image = _render_suture_image(assessment, "sharpened", zoom)
    opacity = assessment.prediction.render_heatmap() / 2
    image.paste(
        HEATMAP_COLOR, mask=Image.fromarray(window_to_uint8(opacity, 0, 1)).resize(image.size)
    )
    return _add_captions(image, "Heat map")


def render_flattened_view(assessment: SutureAssessment, zoom: int = 1) -> Image.Image:
    """Return the flattened images with the density and width profiles aligned beside them."""
    profiles = assessment.profiles
    front_mm = (LENGTH_MM - assessment.region.suture_mm) / 2

    def convert_to_rows(from_front_mm: Sequence[float]) -> list[float]:
        return [(front_mm + distance_mm) / LENGTH_MM * _HEIGHT for distance_mm in from_front_mm]

    ticks_mm = range(0, round(assessment.region.suture_mm), 10)
    density_plot = _ProfilePlot(-0.2, 1.5, convert_to_rows(ticks_mm), zoom)
    width_plot = _ProfilePlot(-0.2, 2.0, convert_to_rows(ticks_mm), zoom)
    profile_rows = convert_to_rows(profiles.from_front_mm)
    density_plot.draw_curve(profiles.bone_density, profile_rows, BONE_COLOR)
    density_plot.draw_curve(profiles.density, profile_rows, SUTURE_COLOR)
    width_plot.draw_curve(profiles.width_mm, profile_rows, SUTURE_COLOR)
    scale = Image.new("RGB", (_SCALE_WIDTH * zoom, _HEIGHT * zoom), "white")
    for tick_mm, row in zip(ticks_mm, convert_to_rows(ticks_mm), strict=True):
        _draw_text(scale, (_SCALE_WIDTH / 2, row), str(tick_mm), zoom)
    return concatenate_images(
        [
            *_render_captioned_images(assessment, _FLATTENED_NAMES, zoom),
            _add_captions(scale, "mm", ()),
            density_plot.render_image("Density", ("soft", "bone")),
            width_plot.render_image("Width", ("0", "1 mm")),
        ]
    )


def concatenate_images(images: Sequence[Image.Image]) -> Image.Image:
    """Return `images`, which have equal heights, in a row with a white gap after each."""
    margins = ((0, 0), (0, _GAP), (0, 0))
    spaced = [np.pad(np.asarray(image), margins, constant_values=255) for image in images]
    return Image.fromarray(np.hstack(spaced))


class _ProfilePlot:
    """A plot with values on the horizontal axis, and grid lines at 0 and 1."""

    def __init__(self, low: float, high: float, grid_rows: Sequence[float], zoom: int) -> None:
        self._low = low
        self._high = high
        self._scale = zoom * _OVERSAMPLING
        self._canvas = Image.new("RGB", (_WIDTH * self._scale, _HEIGHT * self._scale), "white")
        for value in (0, 1):
            self.draw_curve((value, value), (0, _HEIGHT), _GRID_COLOR)
        for row in grid_rows:
            self.draw_curve((low, high), (row, row), _GRID_COLOR)

    def draw_curve(
        self, values: Sequence[float | None], rows: Sequence[float], color: Color
    ) -> None:
        """Draw `values` against pixel `rows`. A missing value leaves a gap."""
        draw = ImageDraw.Draw(self._canvas)
        points = np.column_stack([self._convert_to_columns(values), rows]) * self._scale
        for is_gap, group in groupby(points.tolist(), lambda point: np.isnan(point[0])):
            if not is_gap:
                run = list(group)
                draw.line(np.ravel(run).tolist(), color, self._scale + 1)
                draw.circle(run[0], self._scale / 2, color)

    def render_image(self, title: str, ticks: tuple[str, str]) -> Image.Image:
        """Return the plot with its title and two axis labels."""
        labels = list(zip(self._convert_to_columns((0.1, 1)), ticks, strict=True))
        return _add_captions(self._canvas.reduce(_OVERSAMPLING), title, labels)

    def _convert_to_columns(self, values: Sequence[float | None]) -> list[float]:
        return list(np.interp(np.array(values, float), (self._low, self._high), (0, _WIDTH)))


def _render_captioned_images(
    assessment: SutureAssessment, names: Sequence[str], zoom: int
) -> list[Image.Image]:
    return [
        _add_captions(_render_suture_image(assessment, name, zoom), IMAGE_TITLES[name])
        for name in names
    ]


def _render_suture_image(assessment: SutureAssessment, name: str, zoom: int) -> Image.Image:
    intensities = window_to_uint8(assessment.images[name].voxels[0], 0, WHITE_INTENSITIES[name])
    return Image.fromarray(intensities).resize((_WIDTH * zoom, _HEIGHT * zoom)).convert("RGB")


def _add_captions(
    image: Image.Image,
    title: str,
    labels: Sequence[tuple[float, str]] = ((6, "R"), (_WIDTH - 6, "L")),
) -> Image.Image:
    """Return `image` with `title` above it and (column, text) `labels` below it."""
    zoom = image.height // _HEIGHT
    captioned = _render_captions(image.width // zoom, title, tuple(labels), zoom).copy()
    captioned.paste(image, (0, _MARGIN * zoom))
    return captioned


@cache
def _render_captions(
    width: int, title: str, labels: Sequence[tuple[float, str]], zoom: int
) -> Image.Image:
    background = Image.new("RGB", (width * zoom, HEIGHT_PIXELS * zoom), "white")
    _draw_text(background, (width / 2, _MARGIN / 2), title, zoom)
    for column, text in labels:
        _draw_text(background, (column, HEIGHT_PIXELS - _MARGIN / 2), text, zoom)
    return background


def _draw_text(image: Image.Image, center: tuple[float, float], text: str, zoom: int) -> None:
    position = center[0] * zoom, center[1] * zoom
    ImageDraw.Draw(image).text(position, text, "black", _load_font(4 + 7 * zoom), "mm")


_load_font = cache(ImageFont.load_default)
