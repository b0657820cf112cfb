"""Superimposition of two films of one patient, and the changes between them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from growth_assessment.core.errors import InputError
from growth_assessment.core.film_derivation import MIXED_FILMS_WARNING
from growth_assessment.core.geometry import Array, Point, get_scale, transform_points
from growth_assessment.datasets.mean_head import MEAN_SN_MM, detect_facing
from growth_assessment.features.landmarks.film_alignment import (
    RegionFit,
    ScaledFilm,
    fit_region,
    register_region,
)
from growth_assessment.features.landmarks.measuring import (
    SD_TO_95,
    Measurement,
    create_measurement,
    perturb_points,
)
from growth_assessment.features.landmarks.regions import CRANIAL_BASE, REGIONS
from growth_assessment.features.landmarks.repeat_error import (
    apply_repeat_error,
    list_repeatable_names,
)
from growth_assessment.features.landmarks.result import TracedFilm

# Limits of the cranial base's correlation. Two people's rarely reach the first. One child's real
# films have not been measured, so a user can overrule a refusal. See `Benchmarks/change.py`.
MIN_CORRELATION = 0.5
CERTAIN_CORRELATION = 0.6
_NONDECREASING_LENGTHS = ("S-N", "Co-Pog", "S-Go")
_GROSS_ERROR_FACTOR = 1.5  # times the 95% error, which 1 length in 40 exceeds by chance
_MAX_SCALE_DIFFERENCE = 0.05
_NOTABLE_SCALE_DIFFERENCE = 0.015
# Assumed for real films, and several times the error on warped copies.
_FIT_SD_MM = 0.3
_FIT_SD_DEGREES = 0.3


class CranialBaseMismatchError(InputError):
    """The two films' anterior cranial bases do not match."""


@dataclass(frozen=True)
class Change:
    """The difference in one quantity between the earlier and the later film."""

    earlier: float
    later: float
    unit: str
    uncertainty: float  # half the width of the 95% interval
    needs_review: bool

    @classmethod
    def from_measurements(cls, earlier: Measurement, later: Measurement) -> "Change | None":
        """Return the change, or None if a value is missing or the occlusal planes differ."""
        if earlier.value is None or later.value is None:
            return None
        if earlier.occlusal_plane != later.occlusal_plane:
            return None
        uncertainty = math.hypot(earlier.uncertainty or 0, later.uncertainty or 0)
        review = earlier.needs_review or later.needs_review
        return cls(earlier.value, later.value, later.unit, uncertainty, review)

    @property
    def difference(self) -> float:
        """The later value minus the earlier one."""
        return self.later - self.earlier

    @property
    def is_beyond_error(self) -> bool:
        """Whether the change exceeds its 95% uncertainty."""
        return abs(self.difference) > self.uncertainty


@dataclass(frozen=True)
class RegisteredTracing:
    """A tracing in millimetres in a region's frame, with x anterior and y inferior."""

    film: TracedFilm
    coordinates: Mapping[str, tuple[Measurement, Measurement]]

    @property
    def points(self) -> dict[str, Point]:
        """The registered coordinates, without their uncertainties."""
        return {name: (x.value or 0, y.value or 0) for name, (x, y) in self.coordinates.items()}


@dataclass(frozen=True)
class Superimposition:
    """Two films of one patient, registered on the cranial base and on each jaw.

    Attributes:
        films: The earlier and the later film, at life size if possible, with the repeat error.
        scaled_films: The same films with their images, at the scale of the frames.
        fits: The image registration by region name. Without images it is empty, and the
            tracings are superimposed on S-N at S.
        scale_problem: The reason why lengths are not compared, if any.
        match_warnings: Messages about the cranial bases' correlation and size.
        comparable_names: The measures that have a value on both films' own pages.
    """

    films: tuple[TracedFilm, TracedFilm]
    scaled_films: tuple[ScaledFilm, ScaledFilm]
    fits: Mapping[str, RegionFit]
    scale_problem: str | None
    match_warnings: list[str]
    comparable_names: list[str]

    @cached_property
    def earlier(self) -> RegisteredTracing:
        """The earlier tracing, in the frame of the cranial base."""
        return self.register_tracings(CRANIAL_BASE)[0]

    @cached_property
    def later(self) -> RegisteredTracing:
        """The later tracing, in the frame of the cranial base."""
        return self.register_tracings(CRANIAL_BASE)[1]

    @property
    def is_life_size(self) -> bool:
        """Whether lengths are calibrated and corrected for enlargement."""
        return not self.scale_problem and self.films[1].calibration.enlargement is not None

    @property
    def has_repeat_error(self) -> bool:
        """Whether any landmark has the repeat error instead of its error against raters."""
        return bool(_list_repeatable_names(*self.films))

    @cached_property
    def changes(self) -> dict[str, Change]:
        """The change in each measure that has a value on both films."""
        earlier, later = (film.measurements for film in self.films)
        changes = {}
        for name in self.comparable_names:
            change = Change.from_measurements(earlier[name], later[name])
            if change and not (self.scale_problem and change.unit == "mm"):
                changes[name] = change
        return changes

    @property
    def displacements(self) -> dict[str, tuple[Change, Change]]:
        """Each landmark's displacement relative to the cranial base."""
        return self.compute_displacements(CRANIAL_BASE)

    def is_matched(self, region_name: str) -> bool:
        """Return whether the region was registered well enough to measure movements within it."""
        if fit := self.fits.get(region_name):
            return fit.correlation is None or fit.correlation >= MIN_CORRELATION
        return False

    def register_tracings(self, region_name: str) -> list[RegisteredTracing]:
        """Return the earlier and the later tracing in the frame of the region."""
        fit = self.fits.get(region_name)
        transforms = (fit.earlier_to_frame, fit.later_to_frame) if fit else (None, None)
        return list(map(_register_tracing, self.films, self.scaled_films, transforms))

    def compute_displacements(self, region_name: str) -> dict[str, tuple[Change, Change]]:
        """Return each landmark's anterior and inferior displacement relative to the region.

        The result is empty without a scale, and for a jaw that was not matched.
        """
        if self.scale_problem or not (region_name == CRANIAL_BASE or self.is_matched(region_name)):
            return {}
        earlier, later = self.register_tracings(region_name)
        movements = {}
        for name, point in earlier.points.items():
            if name not in later.coordinates:
                continue
            forward, down = map(
                Change.from_measurements, earlier.coordinates[name], later.coordinates[name]
            )
            assert forward and down
            if self.fits:
                x_mm, y_mm = point - REGIONS[region_name].center_mm
                forward, down = _add_fit_error(forward, y_mm), _add_fit_error(down, x_mm)
            movements[name] = forward, down
        return movements

    @property
    def warnings(self) -> list[str]:
        """Messages about anything that could be mistaken for growth."""
        earlier, later = self.films
        warnings = list(self.match_warnings)
        if self.scale_problem:
            warnings.append(f"{self.scale_problem}, so only angles and ratios are compared.")
        elif not self.is_life_size:
            warnings.append(
                "The films' enlargement is unknown, and is taken to be the same. If they come "
                "from two machines, a difference in it would look like growth."
            )
        for name, change in self.changes.items():
            if (
                name in _NONDECREASING_LENGTHS
                and change.difference < -_GROSS_ERROR_FACTOR * change.uncertainty
            ):
                warnings.append(
                    f"{name} is {-change.difference:.1f} mm shorter on the later film. "
                    "Check the ages, "
                    "the scales and the points, and that both films are of one patient."
                )
        if earlier.tracing.model != later.tracing.model:
            warnings.append(
                "The films were not traced by the same model, and another way of placing a point "
                "would look like change."
            )
        if (earlier.occlusal_line is None) != (later.occlusal_line is None):
            warnings.append(
                "Wits is not compared: only one film has a confirmed functional occlusal plane."
            )
        flagged_names = {*earlier.tracing.flagged_names, *later.tracing.flagged_names}
        flagged_base_names = [name for name in ("S", "N") if name in flagged_names]
        if flagged_base_names and not self.fits:
            warnings.append(
                f"Check {' and '.join(flagged_base_names)}: the whole superimposition rests on S-N."
            )
        return warnings


def superimpose_tracings(
    earlier: TracedFilm,
    later: TracedFilm,
    pixels: tuple[Array, Array] | None = None,
    manual_fits: Mapping[str, Array] | None = None,
    is_confirmed: bool = False,
) -> Superimposition:
    """Register two films on each region, or on S-N at S if `pixels` is None.

    Args:
        earlier: The earlier tracing.
        later: The later tracing.
        pixels: The earlier and the later image.
        manual_fits: A user's transforms from earlier to later pixels, by region name.
        is_confirmed: Whether a user has confirmed that the films are of one patient.

    Raises:
        CranialBaseMismatchError: The images appear to be of two people.
        InputError: A tracing lacks S or N, or has too few points to determine its facing.
    """
    manual_fits = manual_fits or {}
    scale_problem = find_scale_problem(earlier, later)
    comparable_names = [
        name
        for name, measurement in earlier.measurements.items()
        if measurement.value is not None
        and name in later.measurements
        and later.measurements[name].value is not None
    ]
    names = _list_repeatable_names(earlier, later)
    earlier, later = (
        apply_repeat_error(convert_to_life_size(film), names) for film in (earlier, later)
    )
    first, second = map(_scale_to_mean_head, (earlier, later), pixels or (None, None))
    warnings = [MIXED_FILMS_WARNING] if earlier.is_derived != later.is_derived else []
    pixel_ratio = None
    if pixels:
        correlation, matched_ratio = match_cranial_bases(earlier, later, pixels)
        warnings += _check_correlation(correlation, is_confirmed)
        pixel_ratio = matched_ratio if correlation >= MIN_CORRELATION else None
    if pixel_ratio and not scale_problem and earlier.mm_per_pixel and later.mm_per_pixel:
        difference = pixel_ratio * later.mm_per_pixel / earlier.mm_per_pixel - 1
        description = f"The cranial base differs in size by {difference:+.1%} between the films"
        if abs(difference) > _MAX_SCALE_DIFFERENCE:
            scale_problem = f"{description}: one of the scales is probably wrong"
        elif abs(difference) > _NOTABLE_SCALE_DIFFERENCE:
            warnings.append(
                f"{description}. It grows little after age 7, so check both scales: a "
                "difference in them would look like growth."
            )
    if not scale_problem and earlier.mm_per_pixel and later.mm_per_pixel:
        first = replace(first, mm_per_pixel=earlier.mm_per_pixel)
        second = replace(second, mm_per_pixel=later.mm_per_pixel)
    elif pixel_ratio:
        second = replace(second, mm_per_pixel=first.mm_per_pixel / pixel_ratio)
    fits = {}
    for name, region in REGIONS.items():
        if pixels and (fit := fit_region(first, second, region, manual_fits.get(name))):
            fits[name] = fit
    return Superimposition(
        (earlier, later), (first, second), fits, scale_problem, warnings, comparable_names
    )


def list_compared_pairs[Item](films: Sequence[Item]) -> list[tuple[Item, Item]]:
    """Return the first and last of `films`, and then each consecutive pair if there are more."""
    pairs = list(pairwise(films))
    return [(films[0], films[-1]), *pairs] if len(pairs) > 1 else pairs


def match_cranial_bases(
    earlier: TracedFilm, later: TracedFilm, pixels: tuple[Array, Array]
) -> tuple[float, float]:
    """Return the cranial bases' correlation, and the later film's pixels per earlier pixel.

    Neither depends on the calibration, so a wrong scale cannot look like another person.
    """
    first, second = map(_scale_to_mean_head, (earlier, later), pixels)
    match = register_region(first, second, REGIONS[CRANIAL_BASE], fits_scale=True)
    return match.correlation, get_scale(match.transform) * first.mm_per_pixel / second.mm_per_pixel


def convert_to_life_size(film: TracedFilm) -> TracedFilm:
    """Return `film` calibrated at life size, or unchanged if its enlargement is unknown."""
    if film.mm_per_pixel is None:
        return film
    return replace(film, calibration=film.calibration.remove_enlargement())


def _list_repeatable_names(earlier: TracedFilm, later: TracedFilm) -> set[str]:
    """Return the landmarks whose bias cancels. None does between a derived and a real film."""
    if earlier.is_derived != later.is_derived:
        return set()
    return list_repeatable_names(earlier.tracing, later.tracing)


def _check_correlation(correlation: float, is_confirmed: bool) -> list[str]:
    if correlation >= CERTAIN_CORRELATION:
        return []
    if correlation >= MIN_CORRELATION or is_confirmed:
        return [
            f"The cranial bases match poorly (correlation {correlation:.2f}). Check that both "
            "films are of one patient, and check the fit, before you rely on any change."
        ]
    raise CranialBaseMismatchError(
        f"The cranial bases do not match (correlation {correlation:.2f}), so one film appears to "
        "be of another person. If both are this patient's, check S and N, and confirm the fit "
        "under Superimposition in CephLandmarks."
    )


def find_scale_problem(*films: TracedFilm) -> str | None:
    """Return why the lengths of `films` are not comparable, or None if they are."""
    if not all(film.mm_per_pixel for film in films):
        return "Not both films are calibrated"
    has_enlargement = {film.calibration.enlargement is not None for film in films}
    if len(has_enlargement) > 1:
        return "Only one film's enlargement is known"
    if (
        not any(has_enlargement)
        and len({film.calibration.source == "detector" for film in films}) > 1
    ):
        return "Only one film is measured at the detector, and its enlargement is unknown"
    return None


def _scale_to_mean_head(film: TracedFilm, pixels: Array | None) -> ScaledFilm:
    """Return `film` with the pixel size that gives its S-N the mean length."""
    points = film.tracing.points
    if not {"S", "N"} <= set(points) or points["S"] == points["N"]:
        raise InputError("Both tracings need S and N to be superimposed.")
    if (facing_sign := detect_facing(points)) is None:
        raise InputError("A tracing has too few points to show which way it faces.")
    mm_per_pixel = MEAN_SN_MM / math.dist(points["S"], points["N"])
    return ScaledFilm(film.tracing, pixels, mm_per_pixel, facing_sign)


def _register_tracing(
    film: TracedFilm, scaled: ScaledFilm, to_frame: Array | None
) -> RegisteredTracing:
    """Transform the tracing by `to_frame`, or register it on S-N at S if that is None."""
    points = perturb_points(film.tracing, None, scaled.facing_sign)
    flagged_names = set(film.tracing.flagged_names)
    sn_vector = points["N"] - points["S"]
    coordinates = {}
    for name in film.tracing.points:
        if to_frame is None:
            offsets = (points[name] - points["S"]) / sn_vector * abs(sn_vector)
            positions = np.column_stack([offsets.real, -offsets.imag]) * scaled.mm_per_pixel
            needs_review = bool(flagged_names & {name, "S", "N"})
        else:
            pixels = np.column_stack([scaled.facing_sign * points[name].real, -points[name].imag])
            positions = transform_points(to_frame, pixels)
            needs_review = name in flagged_names
        x, y = (create_measurement(values, "mm", needs_review) for values in positions.T)
        coordinates[name] = x, y
    return RegisteredTracing(film, coordinates)


def _add_fit_error(change: Change, lever_mm: float) -> Change:
    """Add the registration's error, at `lever_mm` from the center of its rotation."""
    fit_sd_mm = math.hypot(_FIT_SD_MM, lever_mm * math.radians(_FIT_SD_DEGREES))
    return replace(change, uncertainty=math.hypot(change.uncertainty, SD_TO_95 * fit_sd_mm))
