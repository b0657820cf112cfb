"""A film, and the resampling of non-square pixels that keeps its angles true."""

import hashlib
import math
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from growth_assessment.core.calibration import Calibration
from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Array

type PixelScale = tuple[float, float]  # square pixels per stored pixel, along x and y
UNIT_SCALE: PixelScale = (1.0, 1.0)
_SQUARE_TOLERANCE = 0.005  # changes an angle by at most 0.15 degrees
_MAX_ASPECT_RATIO = 4


def compute_pixel_scale(pixel_width: float, pixel_height: float) -> PixelScale:
    """Return the scale that keeps the finer axis. The sides may be in any one unit."""
    has_valid_sides = all(0 < side < math.inf for side in (pixel_width, pixel_height))
    if not has_valid_sides or math.isclose(pixel_width, pixel_height, rel_tol=_SQUARE_TOLERANCE):
        return UNIT_SCALE
    shorter_side = min(pixel_width, pixel_height)
    scale = pixel_width / shorter_side, pixel_height / shorter_side
    if max(scale) > _MAX_ASPECT_RATIO:
        raise InputError(
            f"The stated pixel aspect ratio, {scale[0]:.3g}:{scale[1]:.3g}, is beyond the limit "
            f"of {_MAX_ASPECT_RATIO}:1. Export the film again with square pixels."
        )
    return scale


def compute_square_size(width: int, height: int, scale: PixelScale) -> tuple[int, int]:
    """Return the (width, height) of an image after `resample_to_square`."""
    return int((width - 1) * scale[0]) + 1, int((height - 1) * scale[1]) + 1


def resample_to_square(pixels: Array, scale: PixelScale) -> Array:
    """Stretch `pixels` about the center of the top-left pixel, keeping the data type."""
    if scale == UNIT_SCALE:
        return pixels
    x_step, y_step = 1 / scale[0], 1 / scale[1]
    image = Image.fromarray(pixels.astype(np.float32)).transform(
        compute_square_size(pixels.shape[1], pixels.shape[0], scale),
        Image.Transform.AFFINE,
        (x_step, 0, (1 - x_step) / 2, 0, y_step, (1 - y_step) / 2),  # Pillow counts from a corner
        Image.Resampling.BILINEAR,
    )
    resampled = np.asarray(image)
    return resampled if pixels.dtype.kind == "f" else resampled.round().astype(pixels.dtype)


@dataclass(frozen=True)
class Film:
    """Intensities as (rows, columns), upright and in square pixels. It holds no patient detail.

    `pixel_scale` converts (x, y) in the file's own pixels to coordinates in `pixels`. A film that
    is derived from a scan has `slab`, the midsagittal slab on the same pixel grid.
    """

    pixels: Array
    calibration: Calibration = field(default_factory=Calibration)
    pixel_scale: PixelScale = UNIT_SCALE
    slab: Array | None = None


def compute_pixel_digest(pixels: Array) -> str:
    """Return a key that identifies a film in any scene."""
    return hashlib.sha256(pixels.astype(np.float32).tobytes()).hexdigest()[:16]
