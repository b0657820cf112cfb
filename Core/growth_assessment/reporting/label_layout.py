"""Positioning text labels beside points, so that they do not overlap."""

import numpy as np

from growth_assessment.core.geometry import Array

# Label centers in half label sizes, nearest first.
_OFFSETS = np.array([(x, y) for y in (-1, 1, 0, -2.6, 2.6, -4.6, 4.6, -6.6, 6.6) for x in (1, -1)])
_IS_DISTANT = abs(_OFFSETS[:, 1]) > 2


class LabelLayout:
    """The occupied areas of an image of `size`. A box is (min x, min y, max x, max y).

    `gap` is the horizontal distance between a point and its label.
    """

    def __init__(self, size: tuple[int, int], gap: float) -> None:
        self._size = size
        self._gap = gap
        self._boxes: list[Array] = []
        self._curve_vertices = np.empty((0, 2))

    def add_dot(self, center: Array, radius: float) -> None:
        """Reserve the area of a dot."""
        self._boxes.append(np.r_[center - radius, center + radius])

    def add_curve(self, vertices: Array) -> None:
        """Add a densely sampled curve, which labels avoid if they can."""
        self._curve_vertices = np.vstack([self._curve_vertices, vertices])

    def add_label(self, point: Array, half_size: Array) -> tuple[Array, bool]:
        """Reserve the best box beside `point`. Return it, and whether it is not adjacent."""
        centers = point + _OFFSETS * np.add(half_size, (self._gap, 0))
        boxes = np.hstack([centers - half_size, centers + half_size])
        occupied = np.reshape(self._boxes, (-1, 4))
        overlaps = np.minimum(boxes[:, None, 2:], occupied[:, 2:])
        overlaps -= np.maximum(boxes[:, None, :2], occupied[:, :2])
        overlap_areas = overlaps.clip(0).prod(axis=2).sum(axis=1)
        is_clipped = ((boxes[:, :2] < 0) | (boxes[:, 2:] > self._size)).any(axis=1)
        # One array for each axis: NumPy reduces a short last axis slowly.
        x_offsets, y_offsets = (
            abs(self._curve_vertices[:, axis] - centers[:, axis, None]) for axis in (0, 1)
        )
        covers_curve = ((x_offsets < half_size[0]) & (y_offsets < half_size[1])).any(axis=1)
        best = np.lexsort((covers_curve, _IS_DISTANT, overlap_areas, is_clipped))[0]
        self._boxes.append(boxes[best])
        return boxes[best], bool(_IS_DISTANT[best])
