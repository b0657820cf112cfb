"""The scale that a film's ruler gives."""

import math
from dataclasses import dataclass
from typing import Any

from growth_assessment.core.calibration import Calibration
from growth_assessment.core.geometry import Point


@dataclass(frozen=True)
class RulerReading:
    """A span of a film's ruler.

    Attributes:
        ends: The span's first and last tick, in film pixels.
        length_mm: The distance between `ends` on the ruler.
        tick_mm: The distance between adjacent ticks.
        is_in_midline: Whether the ruler is on the nasion rest, and so is enlarged as the head is.
            A scale at the film's edge may be drawn by software, for an unknown plane.
    """

    ends: tuple[Point, Point]
    length_mm: float
    tick_mm: float
    is_in_midline: bool

    @property
    def mm_per_pixel(self) -> float:
        """The pixel size in the ruler's plane."""
        return self.length_mm / math.dist(*self.ends)

    def to_calibration(self) -> Calibration:
        """Return the calibration. A ruler in the midline measures life size."""
        return Calibration(self.mm_per_pixel, "ruler", 1.0 if self.is_in_midline else None)

    def to_json(self) -> dict[str, Any]:
        """Serialize for `result.json`."""
        return {
            "mm_per_pixel": self.mm_per_pixel,
            "enlargement": self.to_calibration().enlargement,
            "tick_mm": self.tick_mm,
            "length_mm": self.length_mm,
            "ends": self.ends,
        }
