"""The record of how a film was derived from a scan, and of the scan's field of view on it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from growth_assessment.core.geometry import Point

type Outline = tuple[Point, ...]  # a convex polygon of positive area, in film pixels; may be empty

DERIVED_NOTICE = (
    "This film is derived from a CBCT scan. Derived films have not been validated against real "
    "films of the same patients."
)
MIXED_FILMS_WARNING = (
    "A film derived from a CBCT scan is compared with a real film. Points are placed differently "
    "on the two, and an error in the real film's enlargement would look like growth."
)
# These landmarks lie about `LATERAL_OFFSET_MM` from the midline, where a cylindrical field is
# shorter.
LATERAL_LANDMARKS = ("Po", "Co", "Ar", "R", "Go")
LATERAL_OFFSET_MM = 45.0


@dataclass(frozen=True)
class FilmDerivation:
    """The geometry of a derived film.

    Attributes:
        pixel_to_ras: The 4x4 matrix from (x, y, mm to the patient's right) to the scan's RAS.
        midline_outline: The field of view in the midline plane.
        lateral_outlines: The same at `LATERAL_OFFSET_MM` to the left and to the right.
        review_reasons: Messages about the scan's geometry and its midline.
    """

    pixel_to_ras: tuple[tuple[float, ...], ...]
    midline_outline: Outline
    lateral_outlines: tuple[Outline, ...]
    review_reasons: tuple[str, ...] = ()

    def is_in_field(self, name: str, pixel: Point, margin_mm: float = 0.0) -> bool:
        """Return whether the landmark `name` is `margin_mm` inside the scan, on either side."""
        outlines = self.lateral_outlines if name in LATERAL_LANDMARKS else (self.midline_outline,)
        margin_pixels = margin_mm / math.hypot(*(row[0] for row in self.pixel_to_ras))
        return any(_contains_point(outline, pixel, margin_pixels) for outline in outlines)

    def to_json(self) -> dict[str, Any]:
        """Serialize to the format stored under `derivation` in a calibration."""
        return {
            "pixel_to_ras": self.pixel_to_ras,
            "midline_outline": self.midline_outline,
            "lateral_outlines": self.lateral_outlines,
            "review_reasons": self.review_reasons,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "FilmDerivation":
        """Deserialize the output of `to_json`."""
        return cls(
            tuple(map(tuple, stored["pixel_to_ras"])),
            tuple((x, y) for x, y in stored["midline_outline"]),
            tuple(tuple((x, y) for x, y in outline) for outline in stored["lateral_outlines"]),
            tuple(stored["review_reasons"]),
        )


def _contains_point(outline: Outline, pixel: Point, margin_pixels: float) -> bool:
    if not outline:
        return False
    x, y = (np.array(outline) - pixel).T
    next_x, next_y = np.roll(x, -1), np.roll(y, -1)
    edge_lengths = np.hypot(next_x - x, next_y - y)
    return bool((x * next_y - y * next_x >= margin_pixels * edge_lengths).all())
