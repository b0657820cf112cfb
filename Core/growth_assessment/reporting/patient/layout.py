"""Measuring and paginating flowables, and rows of a figure beside its text."""

from collections.abc import Sequence
from dataclasses import dataclass

from reportlab.lib.pagesizes import A4
from reportlab.platypus import Flowable, Table

from growth_assessment.core.report import ReportFigure
from growth_assessment.reporting import page

type Block = Sequence[Flowable]  # never split between pages

_TITLE_HEIGHT_POINTS = 50  # of a page's title and subject
_COLUMN_GAP_POINTS = 14
_ROW_PADDING_POINTS = 7
_FIGURE_WIDTH_STEP_POINTS = 12
_MIN_FIGURE_WIDTH_POINTS = 132


@dataclass(frozen=True)
class FigureRow:
    """Text with a figure on its left. Without a figure, the text has the page's width."""

    text: Block
    figure: ReportFigure | None


def measure_height(flowables: Block, width_points: float = page.WIDTH_POINTS) -> float:
    """Return the height of `flowables` in points, with their spacing."""
    return sum(
        flowable.wrap(width_points, A4[1])[1] + flowable.getSpaceBefore() + flowable.getSpaceAfter()
        for flowable in flowables
    )


def compute_free_height(other_content: Block) -> float:
    """Return the height in points that a page has besides its title and `other_content`."""
    body_height = A4[1] - 2 * page.MARGIN_POINTS - _TITLE_HEIGHT_POINTS
    return float(body_height - measure_height(other_content))


def paginate_blocks(
    title: str, subject: str, header: Block, blocks: Sequence[Block]
) -> list[page.Page]:
    """Distribute `blocks` over as many pages as they need; none for no block."""
    max_height = compute_free_height(header)
    contents: list[list[Flowable]] = []
    used_height = 0.0
    for block in blocks:
        height = measure_height(block)
        if not contents or used_height + height > max_height:
            contents.append([])
            used_height = 0
        contents[-1] += block
        used_height += height
    return [page.Page(title, subject, content, header=header) for content in contents]


def arrange_figure_rows(
    rows: Sequence[FigureRow], height_points: float, max_figure_width_points: int
) -> list[Flowable]:
    """Return a table for each of `rows`, with the widest figures that fit `height_points`."""
    figure_width = fit_figure_width(rows, height_points, max_figure_width_points)
    tables: list[Flowable] = []
    for row in rows:
        text_width = _compute_text_width(row, figure_width)
        cells = [_create_figure_cell(row.figure, figure_width), row.text]
        tables.append(create_row_table([cells], (page.WIDTH_POINTS - text_width, text_width)))
    return tables


def fit_figure_width(rows: Sequence[FigureRow], height_points: float, max_width_points: int) -> int:
    """Return the greatest figure width at which `rows` fit, or else the minimum width."""
    widths = range(max_width_points, _MIN_FIGURE_WIDTH_POINTS - 1, -_FIGURE_WIDTH_STEP_POINTS)
    return next(
        (width for width in widths if _can_fit_rows(rows, width, height_points)), widths[-1]
    )


def arrange_figure_columns(rows: Sequence[FigureRow], figure_height_points: float) -> Flowable:
    """Return `rows` side by side, each with its figure above its text."""
    width = (page.WIDTH_POINTS - _COLUMN_GAP_POINTS * (len(rows) - 1)) / len(rows)
    figure_cells: list[Block] = []
    text_cells: list[Block] = []
    for row in rows:
        assert row.figure
        figure_cells += [[row.figure.create_flowable(width, figure_height_points)], []]
        text_cells += [row.text, []]
    widths = [width, _COLUMN_GAP_POINTS] * len(rows)
    table = create_row_table([figure_cells[:-1], text_cells[:-1]], widths[:-1])
    table.setStyle([("BOTTOMPADDING", (0, 0), (-1, 0), 0), ("TOPPADDING", (0, 1), (-1, 1), 4)])
    return table


def create_row_table(rows: Sequence[Sequence[Block]], widths_points: Sequence[float]) -> Table:
    """Return a borderless table below a rule."""
    style = [
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ("LEFTPADDING", (0, 0), (-1, -1), 0),
        ("RIGHTPADDING", (0, 0), (-1, -1), 0),
        ("TOPPADDING", (0, 0), (-1, -1), _ROW_PADDING_POINTS),
        ("BOTTOMPADDING", (0, 0), (-1, -1), _ROW_PADDING_POINTS),
        ("LINEABOVE", (0, 0), (-1, 0), 0.8, page.RULE_COLOR),
    ]
    cells = [[list(cell) for cell in row] for row in rows]
    return Table(cells, widths_points, style=style, hAlign="LEFT")


def _create_figure_cell(figure: ReportFigure | None, width_points: float) -> Block:
    if figure is None:
        return []
    return [figure.create_flowable(width_points, width_points / figure.aspect_ratio)]


def _compute_text_width(row: FigureRow, figure_width: float) -> float:
    return float(page.WIDTH_POINTS - (figure_width + _COLUMN_GAP_POINTS if row.figure else 0))


def _can_fit_rows(rows: Sequence[FigureRow], figure_width: float, height_points: float) -> bool:
    content_height = height_points - 2 * _ROW_PADDING_POINTS * len(rows)
    figure_heights = [figure_width / row.figure.aspect_ratio if row.figure else 0 for row in rows]
    if sum(figure_heights) > content_height:  # avoids wrapping the text, which is slow
        return False
    text_heights = [
        measure_height(row.text, _compute_text_width(row, figure_width)) for row in rows
    ]
    return bool(sum(map(max, figure_heights, text_heights)) <= content_height)
