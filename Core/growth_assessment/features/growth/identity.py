"""The check that the films of a series are of one person, by their cranial bases."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from growth_assessment.core.errors import InputError
from growth_assessment.core.film import compute_pixel_digest
from growth_assessment.core.geometry import Array
from growth_assessment.core.report import ManualFits
from growth_assessment.features.landmarks.regions import CRANIAL_BASE
from growth_assessment.features.landmarks.result import TracedFilm

# A registration takes half a second, and a panel rebuilds its series after every edit.
_correlation_cache: dict[tuple[object, object], float] = {}


@dataclass(frozen=True, eq=False)
class SeriesImage:
    """A traced film of a series, with its pixels and the fits that a user has confirmed on it."""

    age_years: float
    traced_film: TracedFilm
    pixels: Array
    manual_fits: ManualFits = field(default_factory=dict)

    @cached_property
    def pixel_digest(self) -> str:
        """The digest by which a later film's `manual_fits` refer to this film."""
        return compute_pixel_digest(self.pixels)

    @property
    def cache_key(self) -> object:
        """The values that the registration of its cranial base depends on."""
        points = self.traced_film.tracing.points
        return self.pixel_digest, points.get("S"), points.get("N")


def check_one_person(images: Sequence[SeriesImage]) -> None:
    """Raise InputError if the patient report would refuse to superimpose any two `images`."""
    # Deferred, because SciPy is slow to import.
    from growth_assessment.features.landmarks import superimposition

    images = sorted(images, key=lambda image: image.age_years)
    for earlier, later in superimposition.list_compared_pairs(images):
        if (earlier.pixel_digest, CRANIAL_BASE) in later.manual_fits:
            continue
        key = earlier.cache_key, later.cache_key
        if key not in _correlation_cache:
            try:
                _correlation_cache[key], _ = superimposition.match_cranial_bases(
                    earlier.traced_film, later.traced_film, (earlier.pixels, later.pixels)
                )
            except InputError:  # a tracing lacks S or N, so its cranial base cannot be located
                continue
        if _correlation_cache[key] < superimposition.MIN_CORRELATION:
            raise InputError(
                f"The films at {earlier.age_years:.1f} and {later.age_years:.1f} years appear to "
                "be of two people, so no growth is given: their cranial bases do not match. "
                "Remove the other person's film, or confirm the fit under Superimposition in "
                "CephLandmarks and make the series in CVMStaging."
            )
