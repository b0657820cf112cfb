"""Plots as ReportLab vector drawings, for pages that cannot afford to import matplotlib."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from reportlab.graphics.shapes import Circle, Drawing, Polygon, PolyLine, String
from reportlab.lib.colors import Color

from growth_assessment.core.geometry import Point
from growth_assessment.reporting import page

type Limits = tuple[float, float]

FONT_SIZE_POINTS = 6.5


def compute_ticks(limits: Limits, max_count: int) -> list[int]:
    """Return at most `max_count` whole numbers within `limits`, at a step of 1, 2 or 5 x 10^n."""
    low, high = limits
    min_step = max((high - low) / (max_count - 1), 1)
    magnitude = 10 ** math.floor(math.log10(min_step))
    step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= min_step)
    return list(range(math.ceil(low / step) * step, math.floor(high) + 1, step))


def add_text(
    drawing: Drawing,
    position: Point,
    text: str,
    anchor: str = "start",
    color: Color = page.TEXT_COLOR,
    is_bold: bool = False,
) -> None:
    """Add one line of the program's own text, with its baseline at `position` in points."""
    page.register_fonts()
    font_name = page.BOLD_FONT_NAME if is_bold else page.FONT_NAME
    style = {"fontName": font_name, "fontSize": FONT_SIZE_POINTS, "fillColor": color}
    drawing.add(String(*position, text, textAnchor=anchor, **style))


class PlotArea:
    """A rectangle of a drawing, on which shapes are added in data coordinates.

    Values outside the limits are clamped to them.
    """

    def __init__(
        self, drawing: Drawing, corners_points: Sequence[Point], x_limits: Limits, y_limits: Limits
    ) -> None:
        """Take the lower left and the upper right corner in `corners_points`."""
        self.drawing = drawing
        (self.left, self.bottom), (self.right, self.top) = corners_points
        self.x_limits = x_limits
        self.y_limits = y_limits

    def to_points(self, x: float, y: float) -> Point:
        """Convert data coordinates to the drawing's."""
        return (
            float(np.interp(x, self.x_limits, (self.left, self.right))),
            float(np.interp(y, self.y_limits, (self.bottom, self.top))),
        )

    def add_line(self, xs: Any, ys: Any, color: Color, width_points: float = 0.8) -> None:
        """Add a polyline, unless it has fewer than two vertices."""
        if len(xs) > 1:
            vertices = self._flatten_vertices(xs, ys)
            self.drawing.add(PolyLine(vertices, strokeColor=color, strokeWidth=width_points))

    def add_band(self, xs: Any, lower_ys: Any, upper_ys: Any, color: Color) -> None:
        """Fill the area between two curves, either of which may be a constant."""
        if len(xs) > 1:
            lower_ys, upper_ys = (np.broadcast_to(ys, len(xs)) for ys in (lower_ys, upper_ys))
            vertices = self._flatten_vertices([*xs, *xs[::-1]], [*lower_ys, *upper_ys[::-1]])
            self.drawing.add(Polygon(vertices, fillColor=color, strokeColor=None))

    def add_marker(
        self, point: Point, color: Color, fill_color: Color, radius_points: float = 2.4
    ) -> None:
        """Add a circle."""
        style = {"strokeColor": color, "fillColor": fill_color, "strokeWidth": 1.1}
        self.drawing.add(Circle(*self.to_points(*point), radius_points, **style))

    def add_grid(self, x_ticks: Sequence[int], y_ticks: Sequence[int]) -> None:
        """Add grid lines, with their values below and to the left of the area."""
        for x in x_ticks:
            self.add_line((x, x), self.y_limits, page.RULE_COLOR, 0.5)
            position = self.to_points(x, 0)[0], self.bottom - FONT_SIZE_POINTS - 1
            add_text(self.drawing, position, str(x), "middle", page.MUTED_COLOR)
        for y in y_ticks:
            self.add_line(self.x_limits, (y, y), page.RULE_COLOR, 0.5)
            position = self.left - 3, self.to_points(0, y)[1] - FONT_SIZE_POINTS / 3
            add_text(self.drawing, position, str(y), "end", page.MUTED_COLOR)

    def _flatten_vertices(self, xs: Any, ys: Any) -> list[float]:
        return [value for x, y in zip(xs, ys, strict=True) for value in self.to_points(x, y)]
