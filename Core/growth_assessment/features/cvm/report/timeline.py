"""The vector drawing of a CVM stage on a schematic curve of growth rate."""

import numpy as np
from reportlab.graphics.shapes import Drawing
from reportlab.lib.colors import HexColor, linearlyInterpolatedColor, white

from growth_assessment.core.geometry import Array, Point
from growth_assessment.core.probabilities import format_probability
from growth_assessment.features.cvm.result import Maturity
from growth_assessment.features.cvm.stages import STAGES, STAGES_BEFORE_PEAK
from growth_assessment.reporting import page
from growth_assessment.reporting.vector_plot import PlotArea, add_text

ASPECT_RATIO = 1.75
# The horizontal coordinate is the stage, so the peak lies between CS3 and CS4.
_PEAK_POSITION = STAGES_BEFORE_PEAK[-1] + 0.5
_POSITION_LIMITS = (STAGES[0] - 0.5, STAGES[-1] + 0.5)
_SAMPLES_PER_STAGE = 9
_MIN_PROBABILITY_COLOR = HexColor("#eaf2f7")
_MAX_PROBABILITY_COLOR = HexColor("#3f93c6")
_MIN_LABELLED_PROBABILITY = 0.05
_MIN_LABEL_RATE = 0.72
_LINE_POINTS = 8.5


def draw_stage_timeline(maturity: Maturity, width_points: float, height_points: float) -> Drawing:
    """Draw the stage on the curve, over the six stages shaded and labelled by probability."""
    probabilities = _get_probabilities(maturity)
    area = _draw_curve(probabilities, "Growth peak", (width_points, height_points), 2)
    for stage, probability in zip(STAGES, probabilities, strict=True):
        x, _ = area.to_points(stage, 0)
        is_selected = stage == maturity.stage
        add_text(area.drawing, (x, _LINE_POINTS + 1), f"CS{stage}", "middle", is_bold=is_selected)
        if probability >= _MIN_LABELLED_PROBABILITY and not maturity.neck.clinician_stage:
            text = format_probability(probability)
            add_text(area.drawing, (x, 1), text, "middle", page.MUTED_COLOR)
    _add_marker(area, maturity.stage, "This film")
    return area.drawing


def draw_plain_timeline(
    maturity: Maturity | None, width_points: float, height_points: float
) -> Drawing:
    """Draw the curve without stage names or percentages, and unmarked if `maturity` is None."""
    probabilities = _get_probabilities(maturity) if maturity else np.zeros(len(STAGES))
    area = _draw_curve(probabilities, "Growth spurt", (width_points, height_points), 1)
    add_text(area.drawing, (area.left, 1), "Child")
    add_text(area.drawing, (area.right, 1), "Adult", "end")
    if maturity:
        _add_marker(area, maturity.stage, "Estimate")
    return area.drawing


def _get_probabilities(maturity: Maturity) -> Array:
    if maturity.neck.clinician_stage:
        return np.array([float(stage == maturity.stage) for stage in STAGES])
    return maturity.probabilities


def _compute_relative_rate(positions: Array) -> Array:
    """Return a schematic growth rate from 0 to 1: a pubertal spurt on a falling baseline."""
    offsets = positions - _PEAK_POSITION
    baseline = 0.05 + 0.32 / (1 + np.exp(1.6 * (offsets - 1.6)))
    return np.asarray(baseline + 0.62 * np.exp(-(offsets**2) / 1.2))


def _draw_curve(
    probabilities: Array, peak_label: str, size_points: Point, label_line_count: int
) -> PlotArea:
    drawing = Drawing(*size_points)
    corners = [(0, label_line_count * _LINE_POINTS + 1), (drawing.width, drawing.height - 10)]
    area = PlotArea(drawing, corners, _POSITION_LIMITS, (0, 1))
    for stage, probability in zip(STAGES, probabilities.clip(0, 1), strict=True):
        positions = np.linspace(stage - 0.48, stage + 0.48, _SAMPLES_PER_STAGE)
        color = linearlyInterpolatedColor(
            _MIN_PROBABILITY_COLOR, _MAX_PROBABILITY_COLOR, 0, 1, float(probability)
        )
        area.add_band(positions, 0, _compute_relative_rate(positions), color)
    positions = np.linspace(*_POSITION_LIMITS, _SAMPLES_PER_STAGE * len(STAGES))
    area.add_line(positions, _compute_relative_rate(positions), page.ACCENT_COLOR, 1.2)
    area.add_line(_POSITION_LIMITS, (0, 0), page.MUTED_COLOR, 0.5)
    peak_x, _ = area.to_points(_PEAK_POSITION, 0)
    add_text(drawing, (peak_x, area.top + 2), peak_label, "middle", page.ACCENT_COLOR)
    return area


def _add_marker(area: PlotArea, stage: int, label: str) -> None:
    """Mark `stage` on the curve, with a leader to `label` above it and away from the peak."""
    rate = float(_compute_relative_rate(np.array(stage)))
    label_rate = max(rate, _MIN_LABEL_RATE)
    area.add_line((stage, stage), (rate, label_rate), page.TEXT_COLOR, 0.5)
    area.add_marker((stage, rate), white, page.TEXT_COLOR, 3.8)
    x, y = area.to_points(stage, label_rate)
    side = -1 if stage in STAGES_BEFORE_PEAK else 1
    if stage in (STAGES[0], STAGES[-1]):
        position, anchor = (area.left, "start") if side < 0 else (area.right, "end")
    elif label_rate > rate:
        position, anchor = x, "middle"
    else:
        position, anchor = x + 5 * side, "end" if side < 0 else "start"
    add_text(area.drawing, (position, y + 2), label, anchor, is_bold=True)
