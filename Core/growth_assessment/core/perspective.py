"""Detection of perspective distortion from the outline of a photographed film.

A film is rectangular. Straight edges that enclose the image center at other than right angles
show that the camera was tilted, which changes every cephalometric angle.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from PIL import Image

from growth_assessment.core.errors import WrongImageError
from growth_assessment.core.geometry import Array

MAX_SKEW_DEGREES = 3.0
_SQUARE_TOLERANCE_DEGREES = 0.7
_THUMBNAIL_PIXELS = 320
_MARGIN_PIXELS = 4  # edges this close to the image boundary are detector artifacts
_KERNEL_RADIUS_PIXELS = 4
_MIN_GRADIENT = 0.004  # fraction of the intensity range per thumbnail pixel
_DIRECTION_TOLERANCE_DEGREES = 8
_DISTANCE_TOLERANCE_PIXELS = 1.5
_MAX_LINE_COUNT = 12
_MIN_SIDE_FRACTION = 0.3  # of the thumbnail's shorter side
_MIN_SIDE_COVERAGE = 0.75
_CORNER_RANGE_DEGREES = (55, 125)


@dataclass(frozen=True, eq=False)
class _Line:
    """The points p with `normal @ p == distance`, relative to the image center."""

    normal: Array
    distance: float
    edge_points: Array | None = None  # None for a boundary of the image itself

    @property
    def angle_degrees(self) -> float:
        """The direction of the normal, from 0 to 360."""
        return math.degrees(math.atan2(self.normal[1], self.normal[0])) % 360

    @property
    def tangent(self) -> Array:
        """The unit vector along the line."""
        return np.array([-self.normal[1], self.normal[0]])


def check_perspective(pixels: Array) -> None:
    """Raise WrongImageError if the film's outline is skewed by more than `MAX_SKEW_DEGREES`."""
    skew_degrees = measure_outline_skew(pixels)
    if skew_degrees > MAX_SKEW_DEGREES:
        raise WrongImageError(
            f"The image is a photograph in perspective: the film's edges are {skew_degrees:.0f}° "
            "out of square, so its angles would be wrong. Scan the film, or photograph it with "
            "the camera parallel to it."
        )


def measure_outline_skew(pixels: Array) -> float:
    """Return the outline's departure from a rectangle in degrees, or 0 if none is visible."""
    thumbnail = _create_thumbnail(pixels)
    half_size = np.array(thumbnail.shape[::-1]) / 2
    lines = _detect_lines(thumbnail)
    rectangle_sides = {
        line for pair in combinations(lines, 2) if _is_rectangle_side_pair(*pair) for line in pair
    }
    # Sides of two nested rectangles, such as a rotated film in a border, also form an outline.
    skews = [
        _compute_skew(sides)
        for sides in _find_outlines(lines, half_size)
        if _has_three_orientations(sides) or len({*sides} - rectangle_sides) >= 2
    ]
    return max(skews, default=0.0)


def _create_thumbnail(pixels: Array) -> Array:
    stride = max(1, max(pixels.shape) // (3 * _THUMBNAIL_PIXELS))
    image = Image.fromarray(pixels[::stride, ::stride].astype(np.float32))
    image.thumbnail((_THUMBNAIL_PIXELS, _THUMBNAIL_PIXELS), Image.Resampling.BILINEAR, None)
    low, high = np.percentile(np.asarray(image), (0.5, 99.5))
    return np.asarray(np.asarray(image) / (high - low or 1))


def _compute_gradient(image: Array) -> Array:
    """Return the derivatives along both axes of `image`, smoothed with a sigma of one pixel.

    This module avoids `scipy.ndimage`, whose import takes as long as tracing a film.
    """
    offsets = np.arange(-_KERNEL_RADIUS_PIXELS, _KERNEL_RADIUS_PIXELS + 1, dtype=np.float32)
    gaussian = np.exp(-0.5 * offsets**2)
    gaussian /= gaussian.sum()
    derivative = offsets * gaussian
    padded = np.pad(image.astype(np.float32), _KERNEL_RADIUS_PIXELS, "symmetric")

    def correlate_rows(values: Array, kernel: Array) -> Array:
        row_count = len(values) - len(kernel) + 1
        terms = (weight * values[row : row + row_count] for row, weight in enumerate(kernel))
        return np.asarray(sum(terms))

    return np.array(
        [
            correlate_rows(correlate_rows(padded, row_kernel).T, column_kernel).T
            for row_kernel, column_kernel in ((derivative, gaussian), (gaussian, derivative))
        ]
    )


def _interpolate_bilinear(image: Array, positions: Array) -> Array:
    """Sample `image` at the interior (row, column) `positions`, of shape (2, count)."""
    rows, columns = indices = positions.astype(int)
    row_weights, column_weights = positions - indices
    upper, lower = (
        image[row, columns] * (1 - column_weights) + image[row, columns + 1] * column_weights
        for row in (rows, rows + 1)
    )
    return np.asarray(upper * (1 - row_weights) + lower * row_weights)


def _detect_edges(thumbnail: Array) -> tuple[Array, Array]:
    """Return the edge points relative to the image center, and their gradient directions."""
    gradient = _compute_gradient(thumbnail)
    magnitude = np.hypot(*gradient)
    interior = np.s_[_MARGIN_PIXELS:-_MARGIN_PIXELS, _MARGIN_PIXELS:-_MARGIN_PIXELS]
    is_strong = np.zeros(thumbnail.shape, bool)
    is_strong[interior] = magnitude[interior] > _MIN_GRADIENT
    indices, strength = np.array(np.nonzero(is_strong)), magnitude[is_strong]
    step = gradient[:, is_strong] / strength
    is_maximum = np.ones(len(strength), bool)
    for neighbors in (indices - step, indices + step):
        is_maximum &= strength >= _interpolate_bilinear(magnitude, neighbors)
    points = indices.T[is_maximum] - (np.array(thumbnail.shape) - 1) / 2
    return points[:, ::-1], np.degrees(np.arctan2(*step[:, is_maximum]))


def _detect_lines(thumbnail: Array) -> list[_Line]:
    """Return the longest straight edges, by a Hough transform gated on gradient direction."""
    points, directions = _detect_edges(thumbnail)
    offsets = np.arange(-_DIRECTION_TOLERANCE_DEGREES, _DIRECTION_TOLERANCE_DEGREES + 1)
    angles = (np.rint(directions).astype(int)[:, None] + offsets) % 180
    radians = np.radians(np.arange(180))
    distances = points[:, :1] * np.cos(radians)[angles] + points[:, 1:] * np.sin(radians)[angles]
    bins = np.rint((distances + _THUMBNAIL_PIXELS) / 2).astype(int) * 180 + angles
    min_point_count = _MIN_SIDE_FRACTION * min(thumbnail.shape) / 2
    is_unused, lines = np.ones(len(points), bool), list[_Line]()
    votes = np.bincount(bins.ravel(), minlength=1)
    for _ in range(_MAX_LINE_COUNT):
        if votes.max() < max(min_point_count, 2):
            break
        is_inlier = np.zeros(len(points), bool)
        is_inlier[np.flatnonzero(bins == votes.argmax()) // len(offsets)] = True
        is_inlier &= is_unused
        for _ in range(2):
            line = _fit_line(points[is_inlier])
            is_near = abs(points @ line.normal - line.distance) <= _DISTANCE_TOLERANCE_PIXELS
            deviation = abs((directions[is_near] - line.angle_degrees + 90) % 180 - 90)
            is_inlier[is_near] |= deviation <= _DIRECTION_TOLERANCE_DEGREES
        lines.append(_fit_line(points[is_inlier]))
        np.subtract.at(votes, bins[is_inlier & is_unused].ravel(), 1)
        is_unused &= ~is_inlier
    return lines


def _fit_line(points: Array) -> _Line:
    normal = np.linalg.eigh(np.cov(points.T))[1][:, 0]
    distance = float(points.mean(axis=0) @ normal)
    return _Line(normal * math.copysign(1, distance), abs(distance), points)


def _find_outlines(lines: Sequence[_Line], half_size: Array) -> Iterator[list[_Line]]:
    """Yield the visible sides of each quadrilateral around the image center.

    The image boundary stands in for a side that is cropped off. One other side may be faint.
    """
    normals = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
    boundaries = [_Line(normal, float(abs(normal) @ half_size)) for normal in normals]
    angles = {line: line.angle_degrees for line in (*lines, *boundaries)}
    coverages = {line: _measure_coverage(line, half_size) for line in lines}

    @cache  # many quadrilaterals share each corner
    def compute_corner_position(side: _Line, neighbor: _Line) -> int:
        return round(float(_intersect_lines(side, neighbor) @ side.tangent))

    def is_side_visible(previous: _Line, side: _Line, following: _Line) -> bool:
        """Return whether edge points cover the part of `side` that is inside the image."""
        if side not in coverages:
            return False
        positions, is_covered = coverages[side]
        start, end = (compute_corner_position(side, line) for line in (previous, following))
        is_sampled = (positions >= start) & (positions < end) & (positions % 2 == start % 2)
        sample_count = np.count_nonzero(is_sampled)
        return bool(
            sample_count >= min_sample_count
            and np.count_nonzero(is_covered & is_sampled) / sample_count >= _MIN_SIDE_COVERAGE
        )

    min_sample_count = _MIN_SIDE_FRACTION * half_size.min()
    low, high = _CORNER_RANGE_DEGREES
    for sides in combinations(sorted(angles, key=angles.__getitem__), 4):
        if not all(low < (angles[sides[i]] - angles[sides[i - 1]]) % 360 < high for i in range(4)):
            continue
        visible_sides = [
            side
            for i, side in enumerate(sides)
            if is_side_visible(sides[i - 1], side, sides[(i + 1) % 4])
        ]
        detected_count = sum(side.edge_points is not None for side in sides)
        if len(visible_sides) >= 3 or len(visible_sides) == detected_count == 2:
            yield visible_sides


def _intersect_lines(first: _Line, second: _Line) -> Array:
    return np.linalg.solve([first.normal, second.normal], [first.distance, second.distance])


def _measure_coverage(line: _Line, half_size: Array) -> tuple[Array, Array]:
    """Return the integer positions along `line` inside the image, and which have an edge point."""
    assert line.edge_points is not None
    positions = np.arange(-_THUMBNAIL_PIXELS, _THUMBNAIL_PIXELS)
    samples = line.normal * line.distance + positions[:, None] * line.tangent
    positions = positions[(abs(samples) < half_size).all(axis=1)]
    return positions, np.isin(positions // 2, line.edge_points @ line.tangent // 2)


def _is_rectangle_side_pair(first: _Line, second: _Line) -> bool:
    is_different_side = first.normal @ second.normal < 0.5
    return bool(is_different_side and _compute_skew([first, second]) < _SQUARE_TOLERANCE_DEGREES)


def _has_three_orientations(sides: Sequence[_Line]) -> bool:
    """Return whether three sides are pairwise neither parallel nor perpendicular."""
    return any(
        all(_compute_skew(pair) > MAX_SKEW_DEGREES / 2 for pair in combinations(triple, 2))
        for triple in combinations(sides, 3)
    )


def _compute_skew(sides: Sequence[_Line]) -> float:
    return max(
        abs((first.angle_degrees - second.angle_degrees + 45) % 90 - 45)
        for first, second in combinations(sides, 2)
    )
