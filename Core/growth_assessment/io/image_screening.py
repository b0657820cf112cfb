"""Recognition of image files that are evidently not radiographs: photographs and icons."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from growth_assessment.core.errors import InputError
from growth_assessment.io.film import MIN_SIDE_PIXELS, check_film_size, seek_main_page

PHOTOGRAPH_REASON = "The image is a photograph."
_PREVIEW_SIZE_PIXELS = (96, 96)
_LUMINANCE_BIN_WIDTH = 16
_CHROMA_PERCENTILE = 75  # so that colored annotations on a film are ignored
_MAX_FILM_CHROMA_DEVIATION = 8  # of 255


def describe_non_radiograph(path: Path) -> str | None:
    """Return why the image at `path` is no radiograph. None if it may be one, or is unreadable."""
    with (
        suppress(InputError, OSError, SyntaxError, ValueError, Image.DecompressionBombError),
        path.open("rb") as file,
        Image.open(file) as image,
    ):
        seek_main_page(image)
        if min(image.size) < MIN_SIDE_PIXELS:
            return f"The image is too small to be a film: {image.width}x{image.height} pixels."
        check_film_size(*image.size)
        if image.mode in ("RGB", "RGBA", "CMYK") and _has_color(image):
            return PHOTOGRAPH_REASON
    return None


def _has_color(image: Image.Image) -> bool:
    """Return whether the chroma varies at equal luminance, which a film's tint does not."""
    image.thumbnail(_PREVIEW_SIZE_PIXELS)
    pixels = np.asarray(image.convert("RGB").convert("YCbCr"), float).reshape(-1, 3)
    bins = pixels[:, 0] // _LUMINANCE_BIN_WIDTH
    chroma = pixels[:, 1:]
    for luminance_bin in set(bins):
        chroma[bins == luminance_bin] -= np.median(chroma[bins == luminance_bin], axis=0)
    deviation = np.percentile(np.linalg.norm(chroma, axis=1), _CHROMA_PERCENTILE)
    return bool(deviation > _MAX_FILM_CHROMA_DEVIATION)
