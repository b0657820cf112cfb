"""The PDF page of two superimposed films."""

from collections.abc import Sequence

import numpy as np
from reportlab.graphics.shapes import Circle, Drawing, Line, PolyLine, String
from reportlab.lib.colors import Color, HexColor
from reportlab.platypus import Flowable, Spacer

from growth_assessment.core.geometry import Array, create_similarity, transform_points
from growth_assessment.features.landmarks.regions import CRANIAL_BASE, REGIONS
from growth_assessment.features.landmarks.report.blend import render_blend
from growth_assessment.features.landmarks.report.finding_text import UNITS
from growth_assessment.features.landmarks.superimposition import (
    Change,
    RegisteredTracing,
    Superimposition,
)
from growth_assessment.reporting import page

_OUTLINES: Sequence[str] = (
    *("N S Ar Go Me Gn Pog B", "PNS ANS A", "Po Or", "Ar Co"),
    *("U1 U1A", "L1 L1A", "Ns Pn Sn Ls Li Pogs"),
)
_JAW_OUTLINES: dict[str, Sequence[str]] = {
    "maxilla": ("PNS ANS A", "U1 U1A", "U6"),
    "mandible": ("Me Gn Pog B", "L1 L1A", "L6"),
}
_MOVEMENT_LANDMARKS = {
    CRANIAL_BASE: ("N", "A", "B", "Pog", "Me", "Go"),
    "maxilla": ("U1", "U1A", "U6"),
    "mandible": ("L1", "L1A", "L6", "Co"),
}
# The minimum and the maximum corner of each jaw's view, in its frame.
_JAW_VIEWS_MM = {"maxilla": ((-68, -24), (22, 44)), "mandible": ((-64, -60), (26, 8))}
_VIEW_MARGIN_MM = 10
_TRACING_COLORS = HexColor("#8a2a00"), HexColor("#004fc4")
_SCALE_BAR_MM = 20
_TABLE_COUNT = 3
_CELL_FONT_POINTS = 6.4
_LEGEND_TEXT = (
    "± is the 95% error. A change in bold is larger than that; one in grey is within error. "
    "Of the measures that have not changed, up to one in twenty is bold by chance. "
    "Orange values and rings rest on something that still needs a check. "
)
_REPEAT_ERROR_TEXT = (
    "A point that one model placed on both films carries only its repeat error, so a change can "
    "be more precise than either value. That error was measured on warped copies of films, with "
    "an allowance for a new exposure; it has not been measured on real serial films. "
)
_BLEND_TEXT = (
    "The earlier film is orange and the later is blue, so structures that coincide are grey. "
    "Forward is along the earlier film's S-N, palatal plane or mandibular plane."
)
_LANDMARK_FIT_TEXT = (
    "N itself moves with growth, so this shows change relative to S-N, not growth in one bone."
)


def build_superimposition_page(subject: str, superimposition: Superimposition) -> page.Page:
    """Build the page with the changes, the superimposed films and the landmark displacements."""
    page.register_fonts()
    changes = sorted(superimposition.changes.items(), key=lambda item: not item[1].is_beyond_error)
    row_count = -(-len(changes) // _TABLE_COUNT)
    tables = [
        [_build_changes_table(changes[index * row_count : (index + 1) * row_count])]
        for index in range(_TABLE_COUNT)
    ]
    legend_text = _LEGEND_TEXT + (_REPEAT_ERROR_TEXT if superimposition.has_repeat_error else "")
    content = [
        *(page.create_paragraph(warning, page.WARNING) for warning in superimposition.warnings),
        page.create_paragraph(f"Changes ({_describe_scale(superimposition)})", page.HEADING),
        page.arrange_columns(tables, [page.WIDTH_POINTS / _TABLE_COUNT] * _TABLE_COUNT),
        page.arrange_columns(
            [_build_region_column(superimposition, CRANIAL_BASE, 230)]
            + [
                _build_region_column(superimposition, name, 135)
                for name in _JAW_VIEWS_MM
                if name in superimposition.fits
            ],
            (239, 142, 142)[: len(superimposition.fits) or 1],
        ),
        page.create_paragraph(
            legend_text + (_BLEND_TEXT if superimposition.fits else _LANDMARK_FIT_TEXT), page.SMALL
        ),
    ]
    return page.Page("Superimposition", subject, content)


def format_change(change: Change) -> str:
    """Format a change with its sign and unit."""
    return f"{change.difference:+z.1f}{UNITS[change.unit]}"


def _build_cell_style(change: Change, column: int, row: int) -> list[object]:
    cell = column, row
    if change.needs_review:
        color = page.WARNING_COLOR
    elif change.is_beyond_error:
        color = page.TEXT_COLOR
    else:
        color = page.MUTED_COLOR
    font = page.BOLD_FONT_NAME if change.is_beyond_error else page.FONT_NAME
    return [("TEXTCOLOR", cell, cell, color), ("FONT", cell, cell, font, _CELL_FONT_POINTS, 8)]


def _build_changes_table(changes: Sequence[tuple[str, Change]]) -> Flowable:
    rows = [["", "Earlier", "Later", "Change", "±"]]
    style: list[object] = [
        ("FONT", (0, 1), (-1, -1), page.FONT_NAME, _CELL_FONT_POINTS, 8),
        ("TEXTCOLOR", (4, 0), (4, -1), page.MUTED_COLOR),
    ]
    for name, change in changes:
        style += _build_cell_style(change, 3, len(rows))
        values = f"{change.earlier:z.1f}", f"{change.later:z.1f}", format_change(change)
        rows.append([name, *values, f"{change.uncertainty:.1f}"])
    return page.create_table(rows, (62, 23, 23, 41, 18), style)


def _describe_scale(superimposition: Superimposition) -> str:
    if superimposition.scale_problem:
        return "the films are drawn at one size, so they show shape only"
    return "lengths at life size" if superimposition.is_life_size else "lengths as on the films"


def _build_region_column(
    superimposition: Superimposition, region_name: str, width: float
) -> list[Flowable]:
    """Return the heading, the drawing, the fit's quality and the displacements of one region."""
    fit = superimposition.fits.get(region_name)
    title = f"On the {REGIONS[region_name].title}" if fit else "On S-N at S"
    column = [
        page.create_paragraph(title, page.HEADING),
        *_draw_superimposition(superimposition, region_name, width),
    ]
    if fit and fit.correlation is None:
        column.append(page.create_paragraph("Fitted by hand.", page.NOTE))
    elif fit and superimposition.is_matched(region_name):
        text = f"Fitted automatically; correlation {fit.correlation:.2f}."
        column.append(page.create_paragraph(text, page.NOTE))
    elif fit:
        text = f"Poor fit (correlation {fit.correlation:.2f}): adjust it in CephLandmarks."
        column.append(page.create_paragraph(text, page.WARNING))
    movements = superimposition.compute_displacements(region_name)
    rows = [["mm", "Forward", "Down"]]
    style: list[object] = []
    for name in _MOVEMENT_LANDMARKS[region_name]:
        if name not in movements:
            continue
        for column_index, change in enumerate(movements[name], 1):
            style += _build_cell_style(change, column_index, len(rows))
        rows.append(
            [name, *(f"{c.difference:+z.1f} ±{c.uncertainty:.1f}" for c in movements[name])]
        )
    if len(rows) > 1:
        column.append(page.create_table(rows, (27, 54, 54), style))
    return column


def _draw_superimposition(
    superimposition: Superimposition, region_name: str, max_side: float
) -> list[Flowable]:
    """Return the blended films, if there are images, and the tracings to draw over them."""
    tracings = superimposition.register_tracings(region_name)
    if region_name in _JAW_VIEWS_MM:
        box_mm = np.array(_JAW_VIEWS_MM[region_name])
        outlines = _JAW_OUTLINES[region_name]
    else:
        points = np.array([point for tracing in tracings for point in tracing.points.values()])
        box_mm = np.array([points.min(axis=0), points.max(axis=0)])
        box_mm += [[-_VIEW_MARGIN_MM, -2 * _VIEW_MARGIN_MM], [_VIEW_MARGIN_MM, _VIEW_MARGIN_MM]]
        outlines = _OUTLINES
    scale = max_side / float(max(box_mm[1] - box_mm[0]))
    width, height = (scale * (box_mm[1] - box_mm[0])).tolist()
    to_page = create_similarity(scale, shift=(0, height)) @ np.diag([1, -1, 1])
    to_page = to_page @ create_similarity(shift=-box_mm[0])
    drawing = Drawing(width, height)
    for index, (tracing, color) in enumerate(zip(tracings, _TRACING_COLORS, strict=True)):
        _draw_tracing(drawing, tracing, outlines, to_page, color, is_labelled=index == 0)
        if region_name == CRANIAL_BASE:
            text = f"{('Earlier', 'Later')[index]}: {tracing.film.patient.age_years:.1f} years"
            style = {"fontName": page.BOLD_FONT_NAME, "fontSize": 7, "fillColor": color}
            drawing.add(String(4, height - 10 - 9 * index, text, **style))
    if not superimposition.scale_problem:
        drawing.add(Line(4, 5, 4 + _SCALE_BAR_MM * scale, 5, strokeColor=page.TEXT_COLOR))
        drawing.add(String(4, 8, f"{_SCALE_BAR_MM} mm", fontName=page.FONT_NAME, fontSize=6))
    if region_name not in superimposition.fits:
        return [drawing]
    blend = page.create_image(render_blend(superimposition, region_name, box_mm), width, height)
    return [blend, Spacer(0, -height - blend.getSpaceAfter()), drawing]


def _draw_tracing(
    drawing: Drawing,
    tracing: RegisteredTracing,
    outlines: Sequence[str],
    to_page: Array,
    color: Color,
    is_labelled: bool,
) -> None:
    page_points = {
        name: transform_points(to_page, np.array(point)).tolist()
        for name, point in tracing.points.items()
    }
    for outline in outlines:
        corners = [value for name in outline.split() for value in page_points.get(name, [])]
        if len(corners) > 2:
            drawing.add(PolyLine(corners, strokeColor=color, strokeWidth=0.7))
    for name in dict.fromkeys(" ".join(outlines).split()):
        if name not in page_points:
            continue
        x, y = page_points[name]
        drawing.add(Circle(x, y, 1.3, fillColor=color, strokeColor=None))
        if name in tracing.film.tracing.flagged_names:
            drawing.add(Circle(x, y, 3.5, fillColor=None, strokeColor=page.WARNING_COLOR))
        if is_labelled:
            style = {"fontName": page.FONT_NAME, "fontSize": 6, "fillColor": page.TEXT_COLOR}
            drawing.add(String(x - 4, y + 2.5, name, textAnchor="end", **style))
