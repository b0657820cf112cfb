"""Reading a film's scale from the ruler in front of the forehead.

The ruler is found as a periodic pattern along a nearly vertical line. The size of the head then
decides whether its ticks are 1 or 2 mm apart. Unless every fifth or tenth tick is longer, they
might also be 2.5 mm apart, and the size of the head must rule that out.

The search runs on an upright patch, whose millimeters are those of a head of average size.
"""

import math
from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from growth_assessment.core.geometry import Array, Point, create_similarity, transform_points
from growth_assessment.core.image_pyramid import ImagePyramid, convert_to_uint8
from growth_assessment.core.ruler_reading import RulerReading
from growth_assessment.core.tracing import round_point
from growth_assessment.datasets.mean_head import MEAN_SN_MM, compute_upright_axes, detect_facing

_SEARCH_BOX_MM = np.array([(5, -100), (75, 10)])  # relative to N; x anterior, y inferior
_MAX_NASION_REST_MM = 35  # anterior to N
_TICK_SPACINGS_MM = (1, 2)
_AMBIGUOUS_SPACING_MM = 2.5
_LIFE_SIZE_SN_MM = (54, 80)  # narrower than a factor of 2, so only one tick spacing can fit
_MIN_LENGTH_MM = 14
_TILTS_DEGREES = np.arange(-12, 12.1, 0.5)

_SAMPLES_PER_MM = 6
_COLUMN_SAMPLES = 3  # averaged along a tick in the coarse search
_WINDOW_SAMPLES = 128
_LINE_OFFSETS = np.arange(-2, 3)  # averaged along a tick in the fit
_STRIP_OFFSETS = np.arange(-30, 30, 2)  # searched for long ticks

_MIN_PURITY = 0.55
_MIN_AMPLITUDE = 6  # in 8-bit levels; noise can be as pure as ticks, but is weaker
_MIN_FITTED_PERIOD_COUNT = 5
_MAX_PHASE_ERROR_CYCLES = 0.06  # long ticks disturb the phase
_MAX_EQUAL_TICKS_ERROR_CYCLES = 0.01
_MIN_MAJOR_INTERVAL_COUNT = 12
_MIN_MAJOR_CORRELATION = 0.35


def read_ruler(pixels: Array, points: Mapping[str, Point]) -> RulerReading | None:
    """Return the ruler's reading, or None if there is no ruler or its spacing is in doubt.

    `points` are the facial landmarks, which must include S and N and determine the facing.
    """
    sn_pixels = math.dist(points["S"], points["N"]) if points.keys() >= {"S", "N"} else 0
    if not sn_pixels or detect_facing(points) is None:
        return None
    mm_to_film = create_similarity(sn_pixels / MEAN_SN_MM, shift=points["N"])
    mm_to_film = mm_to_film @ compute_upright_axes(points)
    patch_to_mm = create_similarity(1 / _SAMPLES_PER_MM, shift=_SEARCH_BOX_MM[0])
    patch = _sample_search_box(pixels, mm_to_film @ patch_to_mm)
    if (window := _find_periodic_window(patch)) is None:
        return None
    center, period = window
    line = _find_ruler_line(patch, center, period)
    ticks = _fit_ticks(_sample_lines(patch, line, _LINE_OFFSETS).mean(axis=0), period)
    if ticks is None:
        return None
    first, last, interval_count, error_cycles = ticks
    has_major_ticks = _has_major_ticks(
        patch, line[max(0, round(first)) : round(last)], interval_count
    )
    if error_cycles > (
        _MAX_PHASE_ERROR_CYCLES if has_major_ticks else _MAX_EQUAL_TICKS_ERROR_CYCLES
    ):
        return None
    ends_mm = transform_points(patch_to_mm, line[0] + np.outer((first, last), line[1] - line[0]))
    start, end = map(round_point, transform_points(mm_to_film, ends_mm))
    tick_mm = _select_tick_spacing(
        sn_pixels * interval_count / math.dist(start, end), has_major_ticks
    )
    if tick_mm is None or tick_mm * interval_count < _MIN_LENGTH_MM:
        return None
    is_in_midline = bool(ends_mm[:, 0].min() < _MAX_NASION_REST_MM)
    return RulerReading((start, end), tick_mm * interval_count, tick_mm, is_in_midline)


def _select_tick_spacing(sn_ticks: float, has_major_ticks: bool) -> int | None:
    """Return the only spacing in mm that makes an S-N of `sn_ticks` a probable length, if any."""
    min_mm, max_mm = np.divide(_LIFE_SIZE_SN_MM, sn_ticks)
    if not has_major_ticks and min_mm <= _AMBIGUOUS_SPACING_MM <= max_mm:
        return None
    return next((mm for mm in _TICK_SPACINGS_MM if min_mm <= mm <= max_mm), None)


def _sample_search_box(pixels: Array, patch_to_film: Array) -> Array:
    """Return the patch. Only its part of the film is converted, for speed and for contrast."""
    size = (_SEARCH_BOX_MM[1] - _SEARCH_BOX_MM[0]) * _SAMPLES_PER_MM
    corners = transform_points(patch_to_film, np.array([(0, 0), size]))
    corners = corners.clip(0, np.array(pixels.shape[::-1]) - 1).astype(int)
    (left, top), (right, bottom) = np.sort(corners, axis=0)
    crop = convert_to_uint8(pixels[top : bottom + 1, left : right + 1])
    pyramid = ImagePyramid.from_uint8(crop, create_similarity(shift=(left, top)))
    return pyramid.resample_patch(patch_to_film, *size.tolist()).astype(np.float32)


def _sample_lines(patch: Array, positions: Array, x_offsets: Array) -> Array:
    """Interpolate `patch` at `positions` (x, y), with one row for each of `x_offsets`."""
    x = (positions[:, 0].round().astype(int) + x_offsets[:, None]).clip(0, patch.shape[1] - 1)
    y = positions[:, 1].clip(0, len(patch) - 1.001)
    rows = y.astype(int)
    return np.asarray(patch[rows, x] + (y - rows) * (patch[rows + 1, x] - patch[rows, x]))


def _smooth_rows(values: Array, sd: float) -> Array:
    radius = round(3 * sd)
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sd) ** 2)
    padded = np.pad(values, ((0, 0), (radius, radius)), "edge")
    return np.array([np.convolve(row, kernel / kernel.sum(), "valid") for row in padded])


def _remove_trend(values: Array, period: float) -> Array:
    return np.asarray(values - _smooth_rows(values, period / 2))


def _demodulate_rows(values: Array, period: float) -> Array:
    """Return the local complex amplitude of `period` along each row of `values`."""
    wave = np.exp(-2j * np.pi * np.arange(values.shape[1]) / period)
    return _smooth_rows(_remove_trend(values, period) * wave, period)


def _find_periodic_window(patch: Array) -> tuple[Array, float] | None:
    """Return the center (x, y) and the period of the strongest vertical pattern of ticks."""
    min_period = _SAMPLES_PER_MM * MEAN_SN_MM * _TICK_SPACINGS_MM[0] / _LIFE_SIZE_SN_MM[1]
    max_period = _SAMPLES_PER_MM * MEAN_SN_MM * _TICK_SPACINGS_MM[-1] / _LIFE_SIZE_SN_MM[0]
    columns = patch.reshape(len(patch), -1, _COLUMN_SAMPLES).mean(axis=2).T
    columns = _remove_trend(columns, max_period).astype(np.float32)
    hop = _WINDOW_SAMPLES // 4
    windows = sliding_window_view(columns, _WINDOW_SAMPLES, axis=1)[:, ::hop]
    windows = windows * np.hanning(_WINDOW_SAMPLES).astype(np.float32)
    periods = np.geomspace(min_period, max_period, 80)
    waves = np.exp(-2j * np.pi * np.arange(_WINDOW_SAMPLES)[:, None] / periods)
    powers = abs(np.tensordot(windows, waves.astype(np.complex64), 1)) ** 2
    # The fraction of a window's energy at each period: 1 for a sine wave.
    purities = 3 * powers / (_WINDOW_SAMPLES * (windows**2).sum(axis=2, keepdims=True) + 1)
    amplitudes = 4 * np.sqrt(powers) / _WINDOW_SAMPLES
    is_ticked = (purities > _MIN_PURITY) & (amplitudes > _MIN_AMPLITUDE)
    scores = np.where(is_ticked, amplitudes * purities, 0)
    rest_count = (_MAX_NASION_REST_MM - _SEARCH_BOX_MM[0, 0]) * _SAMPLES_PER_MM // _COLUMN_SAMPLES
    if scores[:rest_count].any():  # a ruler on the nasion rest also gives the enlargement
        scores = scores[:rest_count]
    if not scores.any():
        return None
    column, window, index = np.unravel_index(scores.argmax(), scores.shape)
    center = (column + 0.5) * _COLUMN_SAMPLES - 0.5, window * hop + _WINDOW_SAMPLES / 2
    return np.array(center), float(periods[index])


def _find_ruler_line(patch: Array, center: Array, period: float) -> Array:
    """Return positions one sample apart, on the line through `center` that crosses most ticks."""
    distances = np.arange(len(patch)) - center[1]
    angles = np.radians(_TILTS_DEGREES)
    directions = np.column_stack([np.sin(angles), np.cos(angles)])
    lines = center + distances[:, None] * directions[:, None]
    profiles = _sample_lines(patch, lines.reshape(-1, 2), _LINE_OFFSETS).mean(axis=0)
    amplitudes = abs(_demodulate_rows(profiles.reshape(len(lines), -1), period))
    # Clipping keeps one strong edge, such as the film's border, from deciding the tilt.
    max_amplitude = amplitudes[:, round(center[1])].max()
    return np.asarray(lines[amplitudes.clip(max=max_amplitude).sum(axis=1).argmax()])


def _fit_ticks(profile: Array, period: float) -> tuple[float, float, int, float] | None:
    """Fit evenly spaced ticks to their strongest run in `profile`, unless it is too short.

    Returns the first and the last tick, the count of intervals, and the RMS error in cycles.
    """
    signal = _demodulate_rows(profile[None], period)[0]
    sustained_amplitudes = sliding_window_view(abs(signal), round(8 * period)).min(axis=1)
    run_numbers = np.cumsum(abs(signal) < 0.55 * sustained_amplitudes.max())
    indices = np.flatnonzero(run_numbers == run_numbers[sustained_amplitudes.argmax()])
    margin = round(1.5 * period)  # the ruler's ends disturb the phase
    indices = indices[margin:-margin]
    if len(indices) < _MIN_FITTED_PERIOD_COUNT * period:
        return None
    cycles = indices / period + np.unwrap(np.angle(signal[indices])) / (2 * np.pi)
    frequency, phase = np.polyfit(indices, cycles, 1)
    error_cycles = float(np.std(cycles - frequency * indices))
    # The ticks are taken to be the dark half of each period; the other half has the same spacing.
    first_cycle = math.floor(cycles[0]) + 0.5
    interval_count = math.floor(cycles[-1] + 0.5 - first_cycle)
    first = (first_cycle - phase) / frequency
    return float(first), float(first + interval_count / frequency), interval_count, error_cycles


def _has_major_ticks(patch: Array, positions: Array, interval_count: int) -> bool:
    """Return whether a line beside `positions` repeats after 5 or 10 ticks, and not after fewer."""
    if interval_count < _MIN_MAJOR_INTERVAL_COUNT:
        return False
    period = len(positions) / interval_count
    rows = _remove_trend(_sample_lines(patch, positions, _STRIP_OFFSETS), 2 * period)
    variances = (rows**2).mean(axis=1)
    lags = np.round(np.arange(1, 11) * period).astype(int)
    covariances = np.array([(rows[:, lag:] * rows[:, :-lag]).mean(axis=1) for lag in lags])
    is_major_lag = np.arange(1, 11) % 5 == 0
    excess = covariances[is_major_lag].max(axis=0) - covariances[~is_major_lag].max(axis=0)
    return bool((excess > _MIN_MAJOR_CORRELATION * (variances + 0.05 * variances.max())).any())
