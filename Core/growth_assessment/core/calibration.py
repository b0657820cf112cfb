"""The pixel size of a film, and the source of that value."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from growth_assessment.core.errors import InputError

if TYPE_CHECKING:
    from growth_assessment.core.film_derivation import FilmDerivation

type CalibrationSource = Literal[
    "none", "header", "detector", "typed", "ruler", "life size", "scan"
]
MAX_ENLARGEMENT = 1.3
PIXEL_SIZE_RANGE_MM = (0.005, 5)  # of a value that is passed as an option

# The defaults that converters write for an unknown pixel size: 1 mm, 72 dpi and 96 dpi.
_PLACEHOLDERS_MM = (1.0, 25.4 / 72, 25.4 / 96)
_SOURCE_DESCRIPTIONS = {
    "header": "from the DICOM header",
    "detector": "measured at the detector",
    "typed": "as given",
    "ruler": "from the film's ruler",
}


@dataclass(frozen=True)
class Calibration:
    """A film's pixel size and radiographic enlargement.

    A length in pixels times `mm_per_pixel` is `enlargement` times life size. A film that is
    derived from a scan has the source "scan" and a `derivation`.
    """

    mm_per_pixel: float | None = None
    source: CalibrationSource = "none"
    enlargement: float | None = None
    derivation: "FilmDerivation | None" = None

    def __post_init__(self) -> None:
        if self.mm_per_pixel is not None and not 0 < self.mm_per_pixel < 100:
            raise InputError(f"A pixel size of {self.mm_per_pixel:g} mm is not possible.")
        if self.enlargement is not None and not 1 <= self.enlargement <= MAX_ENLARGEMENT:
            raise InputError(
                f"An enlargement of {self.enlargement:g} is not possible. "
                f"Give a factor from 1 to {MAX_ENLARGEMENT}, such as 1.08 for 8%."
            )

    def format_description(self) -> str:
        """Return the pixel size, its source and the enlargement as display text."""
        if self.mm_per_pixel is None:
            return "Not calibrated: angles and ratios only"
        if self.source == "life size":
            return f"{self.mm_per_pixel:.4g} mm a pixel at life size, with the enlargement removed"
        if self.derivation:
            return f"Derived from a CBCT scan: {self.mm_per_pixel:.4g} mm a pixel, at life size"
        enlargement = "unknown" if self.enlargement is None else f"{self.enlargement - 1:.1%}"
        source = _SOURCE_DESCRIPTIONS[self.source]
        return f"{self.mm_per_pixel:.4g} mm a pixel, {source}; enlargement {enlargement}"

    def remove_enlargement(self) -> "Calibration":
        """Return the calibration that measures life size, if the enlargement is known."""
        if self.mm_per_pixel is None or self.enlargement is None or self.enlargement == 1:
            return self
        return Calibration(self.mm_per_pixel / self.enlargement, "life size", 1.0)

    def apply_overrides(
        self, mm_per_pixel: float | None, enlargement: float | None
    ) -> "Calibration":
        """Return a copy in which the user's values, where not None, replace the header's.

        The scale of a derived film is exact, so it is never replaced.
        """
        if self.derivation:
            return self
        if mm_per_pixel is None:
            return Calibration(self.mm_per_pixel, self.source, enlargement or self.enlargement)
        return Calibration(mm_per_pixel, "typed", enlargement)

    def has_same_scale(self, other: "Calibration") -> bool:
        """Return whether the enlargements are equal, and the pixel sizes are within 0.2%."""
        return self.enlargement == other.enlargement and math.isclose(
            self.mm_per_pixel or 0, other.mm_per_pixel or 0, rel_tol=0.002
        )

    def to_json(self) -> dict[str, Any]:
        """Serialize to the format stored in results and scenes."""
        stored: dict[str, Any] = {
            "mm_per_pixel": self.mm_per_pixel,
            "source": self.source,
            "enlargement": self.enlargement,
        }
        if self.derivation:
            stored["derivation"] = self.derivation.to_json()
        return stored

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Calibration":
        """Deserialize the output of `to_json`. A missing key gives the field's default."""
        # The command line imports this module before it needs NumPy.
        from growth_assessment.core.film_derivation import FilmDerivation

        derivation = stored.get("derivation")
        return cls(
            mm_per_pixel=stored.get("mm_per_pixel"),
            source=stored.get("source", "none"),
            enlargement=stored.get("enlargement"),
            derivation=FilmDerivation.from_json(derivation) if derivation else None,
        )


def get_stated_pixel_size(width_mm: float, height_mm: float) -> float | None:
    """Return the shorter side, which is the size after resampling, or None for a placeholder."""
    if not (0 < width_mm < 100 and 0 < height_mm < 100):
        return None
    size_mm = min(width_mm, height_mm)
    is_placeholder = any(math.isclose(size_mm, size, rel_tol=1e-3) for size in _PLACEHOLDERS_MM)
    return None if is_placeholder else size_mm
