"""Image registration of two films of one patient on a region of stable bone."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # its `optimize` and `signal` take a second to import, so they load on first use
from scipy import ndimage

from growth_assessment.core.geometry import Array, create_similarity, transform_points
from growth_assessment.core.image_pyramid import ImagePyramid
from growth_assessment.core.tracing import Tracing
from growth_assessment.features.landmarks.regions import Region

_SAMPLE_MM = 0.4
_BAND_PASS_SD_MM = (0.5, 2.0)
_CONTRAST_SD_MM = 4.0
_CONTRAST_FLOOR = 0.3  # in 8-bit levels; it keeps a uniform area from being amplified
_OUTLIER_RESIDUAL = 0.3  # in SDs of the filtered image
_MAX_SHIFT_MM = 8
_MARGIN_MM = 20
_SEARCH_ROTATIONS_DEGREES = (-8, -6, -4, -2, 0, 2, 4, 6, 8)
_SEARCH_SCALES = (0.87, 0.92, 0.96, 1.0, 1.05)  # N moves forward with growth


@dataclass(frozen=True)
class ScaledFilm:
    """A film's tracing and image, with the scale and facing that define its regions' frames."""

    tracing: Tracing
    pixels: Array | None
    mm_per_pixel: float
    facing_sign: int

    @cached_property
    def pyramid(self) -> ImagePyramid:
        """The image at several resolutions."""
        assert self.pixels is not None
        return ImagePyramid.from_film(self.pixels)

    def compute_frame(self, region: Region) -> Array | None:
        """Return the transform from the frame of `region` to pixels; None if a point is unset."""
        points = self.tracing.points
        back, front = (points.get(name) for name in region.axis)
        if back is None or front is None or back == front:
            return None
        rotation_degrees = math.degrees(math.atan2(front[1] - back[1], front[0] - back[0]))
        frame = create_similarity(1 / self.mm_per_pixel, rotation_degrees, points[region.origin])
        return np.asarray(frame @ np.diag([1, self.facing_sign, 1]))


@dataclass(frozen=True)
class ImageMatch:
    """The best similarity transform between two films' frames of one region.

    Attributes:
        transform: From the earlier film's frame to the later film's.
        correlation: Of the band-pass filtered images within the region, from 0 to 1.
    """

    transform: Array
    correlation: float


@dataclass(frozen=True)
class RegionFit:
    """The transforms from both films' pixels to the earlier film's frame of one region."""

    earlier_to_frame: Array
    later_to_frame: Array
    correlation: float | None  # None if a user set the fit

    @property
    def earlier_to_later(self) -> Array:
        """The transform from the earlier film's pixels to the later film's."""
        return np.asarray(np.linalg.inv(self.later_to_frame) @ self.earlier_to_frame)


def fit_region(
    earlier: ScaledFilm, later: ScaledFilm, region: Region, manual_fit: Array | None = None
) -> RegionFit | None:
    """Register `region` rigidly, or return None if a film lacks one of its landmarks.

    `manual_fit`, from earlier to later pixels, replaces the registration. Any scaling in it is
    dropped, because it would look like growth.
    """
    earlier_frame, later_frame = earlier.compute_frame(region), later.compute_frame(region)
    if earlier_frame is None or later_frame is None:
        return None
    if manual_fit is None:
        match = register_region(earlier, later, region, fits_scale=False)
        transform, correlation = match.transform, match.correlation
    else:
        transform, correlation = np.linalg.inv(later_frame) @ manual_fit @ earlier_frame, None
        rotation_degrees = math.degrees(math.atan2(transform[1, 0], transform[0, 0]))
        center = region.center_mm
        transform = create_similarity(1, rotation_degrees, transform_points(transform, center))
        transform = transform @ create_similarity(shift=-center)
    return RegionFit(
        np.linalg.inv(earlier_frame), np.linalg.inv(later_frame @ transform), correlation
    )


def register_region(
    earlier: ScaledFilm, later: ScaledFilm, region: Region, fits_scale: bool
) -> ImageMatch:
    """Maximize the correlation of `region`, by an exhaustive search and then least squares.

    The landmarks only center the search, and both films must have those of `region`. The
    correlation's sign is ignored, so either film may be a negative. A rigid fit discounts
    what differs within the region, such as a tooth that has moved.
    """
    margin = round(_MARGIN_MM / _SAMPLE_MM)
    template = _sample_edges(earlier, region)[margin:-margin, margin:-margin]
    image = _sample_edges(later, region)
    template = _normalize_vector(template)
    parameters, polarity = _search_parameters(template, image, fits_scale)

    def compute_residuals(values: Array) -> Array:
        warped = _warp_image(image, template.shape, *values)
        return np.asarray(polarity * _normalize_vector(warped) - template).ravel()

    parameter_count = 4 if fits_scale else 3
    solution = scipy.optimize.least_squares(
        compute_residuals,
        parameters[:parameter_count],
        x_scale=[1, 1, 1, 0.02][:parameter_count],
        loss="linear" if fits_scale else "cauchy",
        f_scale=_OUTLIER_RESIDUAL / math.sqrt(template.size),
        ftol=1e-5,
        max_nfev=25,
    ).x
    correlation = polarity * np.vdot(
        template, _normalize_vector(_warp_image(image, template.shape, *solution))
    )
    x, y, rotation_degrees, scale = (*solution, 1.0)[:4]
    center = region.center_mm
    transform = create_similarity(scale, rotation_degrees, center + _SAMPLE_MM * np.array([x, y]))
    return ImageMatch(transform @ create_similarity(shift=-center), float(correlation))


def _sample_edges(film: ScaledFilm, region: Region) -> Array:
    """Return the band-pass filtered region and its margin, with uniform local contrast."""
    frame = film.compute_frame(region)
    assert frame is not None
    size_mm = np.diff(np.reshape(region.box_mm, (2, 2)), axis=0)[0] + 2 * _MARGIN_MM
    size = np.round(size_mm / _SAMPLE_MM).astype(int)
    to_frame = create_similarity(_SAMPLE_MM, shift=region.center_mm - _SAMPLE_MM * (size - 1) / 2)
    patch = film.pyramid.resample_patch(frame @ to_frame, *size.tolist()).astype(float)
    fine, coarse = (ndimage.gaussian_filter(patch, sd / _SAMPLE_MM) for sd in _BAND_PASS_SD_MM)
    edges = fine - coarse
    variance = ndimage.gaussian_filter(edges**2, _CONTRAST_SD_MM / _SAMPLE_MM)
    return np.asarray(edges / np.sqrt(variance + _CONTRAST_FLOOR**2))


def _normalize_vector(values: Array) -> Array:
    """Return `values` with zero mean and unit norm, or zeros if they are constant."""
    centered = values - values.mean()
    return np.asarray(centered / max(float(np.linalg.norm(centered)), 1e-6))


def _warp_image(
    image: Array,
    shape: tuple[int, ...],
    x: float,
    y: float,
    rotation_degrees: float,
    scale: float = 1.0,
) -> Array:
    """Sample an array of `shape` from `image`, through a similarity about both centers."""
    image_center = (np.array(image.shape[::-1]) - 1) / 2
    transform = create_similarity(scale, rotation_degrees, image_center + np.array([x, y]))
    transform = transform @ create_similarity(shift=(1 - np.array(shape[::-1])) / 2)
    row_major = transform[np.ix_([1, 0, 2], [1, 0, 2])]
    return np.asarray(ndimage.affine_transform(image, row_major, output_shape=shape, order=1))


def _search_parameters(template: Array, image: Array, fits_scale: bool) -> tuple[Array, float]:
    """Return the best (x, y, rotation, scale) on a grid, and the sign of its correlation."""
    template, radius = template[::2, ::2], round(_MAX_SHIFT_MM / _SAMPLE_MM / 2)
    shape = tuple(length + 2 * radius for length in template.shape)
    best_score, best_parameters = 0.0, np.array([0.0, 0.0, 0.0, 1.0])
    for scale in _SEARCH_SCALES if fits_scale else (1.0,):
        for rotation_degrees in _SEARCH_ROTATIONS_DEGREES:
            warped = _warp_image(image, shape, 0, 0, rotation_degrees, 2 * scale)
            scores = scipy.signal.correlate(warped, template, mode="valid", method="fft")
            row, column = np.unravel_index(abs(scores).argmax(), scores.shape)
            if abs(scores[row, column]) > abs(best_score):
                best_score = scores[row, column]
                shift = transform_points(
                    create_similarity(2 * scale, rotation_degrees), np.array([column, row]) - radius
                )
                best_parameters = np.array([*shift, rotation_degrees, scale])
    return best_parameters, math.copysign(1, best_score)
