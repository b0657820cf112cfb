"""Drawing on slice images of a scan: mask outlines, orientation labels and montages."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from growth_assessment.core.geometry import Array
from growth_assessment.core.scan import Scan, get_direction_letter
from growth_assessment.core.scan_sampling import SlicePlane, sample_mask
from growth_assessment.reporting.colors import Color

WHITE: Color = (255, 255, 255)
_GAP_PIXELS = 6
_SCALE_BAR_MM = 10


def draw_outline(
    image: Image.Image, view: SlicePlane, mask: Scan, color: Color, width: int
) -> Array:
    """Draw the outline of `mask` in the plane `view`, and return the (x, y) pixels inside it."""
    corners = view.to_pixels(mask.to_ras(np.indices((2, 2, 2)).reshape(3, -1).T * mask.size - 0.5))
    start = np.floor(corners.min(axis=0)[:2] - 1).astype(int).clip(0, image.size)
    stop = np.ceil(corners.max(axis=0)[:2] + 2).astype(int).clip(0, image.size)
    if (start == stop).any() or not corners[:, 2].min() < 0 < corners[:, 2].max():
        return np.empty((0, 2))
    inside = sample_mask(mask, view.crop_pixels(start, stop).get_pixel_centers())
    edge = inside & ~ndimage.binary_erosion(inside, iterations=width, border_value=1)
    image.paste(color, start.tolist(), Image.fromarray(edge))
    return np.asarray(np.argwhere(inside)[:, ::-1] + start)


def draw_text(
    image: Image.Image,
    position: Sequence[float],
    text: str,
    color: Color = WHITE,
    anchor: str = "mm",
    size: int = 17,
) -> None:
    """Draw `text` with a black outline at the pixel `position`."""
    label, (left, top) = _render_label(text, tuple(color), anchor, size)
    image.paste(label, (round(position[0]) + left, round(position[1]) + top), label)


@lru_cache(maxsize=256)
def _render_label(
    text: str, color: tuple[int, ...], anchor: str, size: int
) -> tuple[Image.Image, tuple[int, int]]:
    """Return an RGBA image of `text` and its offset from the anchor. Outlining is slow."""
    font = ImageFont.load_default(size)
    left, top, right, bottom = map(int, font.getbbox(text, stroke_width=2, anchor=anchor))
    label = Image.new("RGBA", (right - left, bottom - top))
    ImageDraw.Draw(label).text(
        (-left, -top), text, color, font, anchor, stroke_width=2, stroke_fill="black"
    )
    return label, (left, top)


def draw_frame(image: Image.Image, view: SlicePlane, caption: str) -> None:
    """Draw the anatomical direction labels at the four edges, `caption` and a scale bar."""
    width, height = image.size
    for position, direction in (
        ((12, height / 2), -view.rightwards),
        ((width - 12, height / 2), view.rightwards),
        ((width / 2, 38), -view.downwards),
        ((width / 2, height - 14), view.downwards),
    ):
        draw_text(image, position, get_direction_letter(direction), size=20)
    draw_text(image, (6, 4), caption, anchor="la")
    bar_pixels = _SCALE_BAR_MM / view.pixel_mm * width / view.width_pixels
    ImageDraw.Draw(image).line([8, height - 8, 8 + bar_pixels, height - 8], WHITE, 2)
    draw_text(image, (8, height - 12), f"{_SCALE_BAR_MM} mm", anchor="ld", size=14)


def create_montage(rows: Sequence[Sequence[Image.Image]]) -> Image.Image:
    """Arrange images of equal size in a grid."""
    step = np.add(rows[0][0].size, _GAP_PIXELS)
    size = step * (max(map(len, rows)), len(rows)) - _GAP_PIXELS
    image = Image.new("RGB", size.tolist(), "white")
    for y, row in enumerate(rows):
        for x, tile in enumerate(row):
            image.paste(tile, (step * (x, y)).tolist())
    return image
