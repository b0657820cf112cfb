"""Synthetic cephalostat rulers on the mean cephalogram."""

import numpy as np

from growth_assessment.core.geometry import create_similarity, transform_points


def draw_ruler(pixels, tick_pixels, major_interval=5, tilt_degrees=0, x=880, length_pixels=190):
    """Return `pixels` with a bright ruler whose dark ticks are `tick_pixels` apart."""
    to_ruler = np.linalg.inv(create_similarity(1, tilt_degrees, (x, 10)))
    grid = np.indices(pixels.shape)[::-1].transpose(1, 2, 0)
    across, along = transform_points(to_ruler, grid).transpose(2, 0, 1)
    tick_numbers = np.round(along / tick_pixels)
    darkness = (0.2 * tick_pixels + 0.5 - abs(along - tick_numbers * tick_pixels)).clip(0, 1)
    is_major = tick_numbers % major_interval == 0
    darkness *= across < np.where(is_major, 14, 7)
    is_inside = (across > 0) & (across < 20) & (along > 0) & (along < length_pixels)
    return np.where(is_inside, 220 - 150 * darkness, pixels).astype(np.uint8)
