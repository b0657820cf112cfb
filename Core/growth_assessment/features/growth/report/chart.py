"""The vector charts of Co-Pog length and growth rate against age."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from reportlab.graphics.shapes import Circle, Drawing
from reportlab.lib.colors import Color, HexColor, white

from growth_assessment.core.geometry import Array, Point
from growth_assessment.features.growth.intervals import ERROR_BAR_SDS
from growth_assessment.features.growth.peak import PHASES
from growth_assessment.features.growth.result import Growth
from growth_assessment.reporting import page
from growth_assessment.reporting.vector_plot import Limits, PlotArea, add_text, compute_ticks

_ERROR_COLOR = HexColor("#777777")
_NORM_COLOR = HexColor("#5f8f76")
_NORM_BAND_COLOR = HexColor("#e2efe7")
_CERTAIN_PEAK_COLOR = HexColor("#fbdcc0")
_UNCERTAIN_PEAK_COLOR = HexColor("#ededed")
_PHASE_COLORS = dict(zip(PHASES, map(HexColor, ("#56b4e9", "#d55e00", "#3b2a78")), strict=True))
_LEFT_MARGIN_POINTS = 22
_RIGHT_MARGIN_POINTS = 6
_TITLE_POINTS = 11
_AGE_AXIS_POINTS = 19
_LEGEND_POINTS = 14
_LEGEND_STEP_POINTS = 62
_AGE_TICK_SPACING_POINTS = 16
_VALUE_TICK_COUNT = 6
_MIN_RATE_LIMITS_MM_PER_YEAR = (0, 5)


def draw_growth_chart(growth: Growth, width_points: float, height_points: float) -> Drawing:
    """Plot the lengths above the rates. The chart is legible from 360 by 240 points."""
    drawing = Drawing(width_points, height_points)
    middle = (height_points + _LEGEND_POINTS) / 2
    _plot_lengths(drawing, growth, middle, height_points)
    area = _plot_rates(drawing, growth, _LEGEND_POINTS, middle)
    if growth.norm:
        note = f"Michigan atlas mean; triangle: usual peak, {growth.norm.peak_age_years:g} years"
        add_text(drawing, (area.right, area.top + 4), note, "end", _NORM_COLOR)
    _add_legend(drawing, growth)
    return drawing


def draw_rate_chart(growth: Growth, width_points: float, height_points: float) -> Drawing:
    """Plot only the rates. The chart is legible from 96 by 55 points."""
    drawing = Drawing(width_points, height_points)
    area = _plot_rates(drawing, growth, 0, height_points)
    if growth.norm:
        add_text(drawing, (area.right, 2), "average", "end", _NORM_COLOR)
    return drawing


def _create_area(
    drawing: Drawing, growth: Growth, bottom: float, top: float, values: Sequence[float]
) -> PlotArea:
    """Return an area between the heights `bottom` and `top` whose limits include `values`."""
    corners = [
        (_LEFT_MARGIN_POINTS, bottom + _AGE_AXIS_POINTS),
        (drawing.width - _RIGHT_MARGIN_POINTS, top - _TITLE_POINTS),
    ]
    margin = max(0.05 * (max(values) - min(values)), 0.5)
    limits = min(values) - margin, max(values) + margin
    return PlotArea(drawing, corners, _compute_age_limits(growth), limits)


def _compute_age_limits(growth: Growth) -> Limits:
    """Return a range of whole years that includes all films and the norm's peak age."""
    ages = [film_growth.film.age_years for film_growth in growth.films]
    limits = [min(ages) - 0.3, max(ages) + 0.3]
    if growth.norm:
        limits += [growth.norm.peak_age_years - 1, growth.norm.peak_age_years + 1]
    return math.floor(min(limits)), math.ceil(max(limits))


def _add_axes(area: PlotArea, title: str) -> None:
    age_tick_count = int((area.right - area.left) / _AGE_TICK_SPACING_POINTS) + 1
    area.add_grid(
        compute_ticks(area.x_limits, age_tick_count),
        compute_ticks(area.y_limits, _VALUE_TICK_COUNT),
    )
    add_text(area.drawing, (0, area.top + 4), title)


def _select_visible_ages(growth: Growth, *columns: Any) -> Array:
    """Return `columns`, of which the first holds ages, within the chart's age limits."""
    table = np.array(columns)
    min_age, max_age = _compute_age_limits(growth)
    return np.asarray(table[:, (min_age <= table[0]) & (table[0] <= max_age)])


def _list_error_limits(value: float, sd: float) -> list[float]:
    return [value - ERROR_BAR_SDS * sd, value + ERROR_BAR_SDS * sd]


def _plot_lengths(drawing: Drawing, growth: Growth, bottom: float, top: float) -> None:
    lengths = [
        (
            film_growth.film.age_years,
            film_growth.co_pog_mm,
            film_growth.sd_mm or 0,
            film_growth.phase,
        )
        for film_growth in growth.films
        if film_growth.co_pog_mm
    ]
    norm = growth.norm if growth.is_life_size else None
    norm_columns = (norm.age_years, norm.mean_mm, norm.sd_mm) if norm else ((), (), ())
    norm_ages, means_mm, sds_mm = _select_visible_ages(growth, *norm_columns)
    values_mm = [limit for _, mm, sd_mm, _ in lengths for limit in _list_error_limits(mm, sd_mm)]
    values_mm += [*(means_mm - sds_mm), *(means_mm + sds_mm)]
    area = _create_area(drawing, growth, bottom, top, values_mm or [0])
    area.add_band(norm_ages, means_mm - sds_mm, means_mm + sds_mm, _NORM_BAND_COLOR)
    scale_text = "life size" if growth.is_life_size else "enlargement unknown"
    _add_axes(area, f"Co-Pog (mm, {scale_text})")
    if len(norm_ages):
        area.add_line(norm_ages, means_mm, _NORM_COLOR)
        note = "Michigan atlas mean; band: 1 SD"
        add_text(drawing, (area.right, area.top + 4), note, "end", _NORM_COLOR)
    area.add_line([age for age, *_ in lengths], [mm for _, mm, *_ in lengths], page.TEXT_COLOR)
    for age_years, length_mm, sd_mm, phase in lengths:
        _plot_measurement(area, growth, (age_years, length_mm), sd_mm, phase)


def _plot_rates(drawing: Drawing, growth: Growth, bottom: float, top: float) -> PlotArea:
    intervals = [(film.interval, film.phase) for film in growth.films if film.interval]
    rates = [
        limit
        for interval, _ in intervals
        for limit in _list_error_limits(interval.rate_mm_per_year, interval.rate_sd_mm_per_year)
    ]
    area = _create_area(drawing, growth, bottom, top, [*rates, *_MIN_RATE_LIMITS_MM_PER_YEAR])
    if peak := growth.peak:
        color = _CERTAIN_PEAK_COLOR if peak.is_certain else _UNCERTAIN_PEAK_COLOR
        ages = peak.interval.start.age_years, peak.interval.end.age_years
        area.add_band(ages, *area.y_limits, color)
    _add_axes(area, "Growth rate (mm a year)")
    age_label = "Assumed age" if growth.series.ages_assumed else "Age (years)"
    add_text(drawing, (area.left, bottom + 2), age_label)
    area.add_line(area.x_limits, (0, 0), _ERROR_COLOR, 0.4)
    if norm := growth.norm:
        norm_ages, norm_rates = _select_visible_ages(growth, *norm.build_rate_columns().values())
        area.add_line(norm_ages, norm_rates, _NORM_COLOR)
        peak_x, _ = area.to_points(norm.peak_age_years, 0)
        add_text(drawing, (peak_x, area.bottom), "▲", "middle", _NORM_COLOR)
    for interval, phase in intervals:
        rate = interval.rate_mm_per_year
        ages = interval.start.age_years, interval.end.age_years
        area.add_line(ages, (rate, rate), page.TEXT_COLOR)
        point = interval.midpoint_years, rate
        _plot_measurement(area, growth, point, interval.rate_sd_mm_per_year, phase)
    return area


def _plot_measurement(
    area: PlotArea, growth: Growth, point: Point, sd: float, phase: str | None
) -> None:
    """Plot one value with its 95% error bar, in the color of its phase."""
    age_years, value = point
    area.add_line((age_years, age_years), _list_error_limits(value, sd), _ERROR_COLOR)
    color = _PHASE_COLORS[phase] if phase else page.TEXT_COLOR
    area.add_marker(point, color, _get_marker_fill(growth, color))


def _get_marker_fill(growth: Growth, color: Color) -> Color:
    """Return white, for a hollow marker, if the peak is uncertain, and otherwise `color`."""
    return white if growth.peak and not growth.peak.is_certain else color


def _add_legend(drawing: Drawing, growth: Growth) -> None:
    if growth.peak:
        for index, (phase, color) in enumerate(_PHASE_COLORS.items()):
            x = _LEFT_MARGIN_POINTS + 3 + index * _LEGEND_STEP_POINTS
            fill_color = _get_marker_fill(growth, color)
            drawing.add(Circle(x, 5, 2.4, strokeColor=color, fillColor=fill_color))
            add_text(drawing, (x + 5, 3), phase)
    add_text(drawing, (drawing.width - _RIGHT_MARGIN_POINTS, 3), "Bars: tracing error, 95%", "end")
