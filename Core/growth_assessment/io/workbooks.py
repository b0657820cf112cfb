"""Reading Excel workbooks as rows of text, and writing tables as workbooks."""

import warnings
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from pathlib import Path
from typing import Any

from growth_assessment.core.errors import InputError
from growth_assessment.io.files import atomic_write

MAX_UNCOMPRESSED_BYTES = 100 * 10**6
MAX_CELL_COUNT = 5 * 10**6


@dataclass(frozen=True)
class Sheet:
    """The text of one worksheet."""

    rows: list[list[str]]
    uncalculated_cells: list[str]  # coordinates of formulas that have no cached value


def read_sheets(path: Path) -> list[Sheet]:
    """Return the visible sheets, with ISO dates, decimal points and formulas' cached values."""
    try:
        from openpyxl import load_workbook
    except ImportError:
        raise InputError(
            f"Reading {path.name} needs the package openpyxl. Install it, or save the table as "
            "'CSV UTF-8'."
        ) from None
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_UNCOMPRESSED_BYTES:
                    raise _create_size_error(path)
            values, formulas = load_workbook(file, data_only=True), load_workbook(file)
        except (InputError, MemoryError):
            raise
        except Exception:  # openpyxl has no single exception type for a damaged file
            raise InputError(
                f"{path.name} is damaged, password-protected or not an .xlsx workbook. "
                "Save it as .xlsx without a password, or as 'CSV UTF-8'."
            ) from None
    sheets = [sheet for sheet in values.worksheets if sheet.sheet_state == "visible"]
    if sum(sheet.max_row * sheet.max_column for sheet in sheets) > MAX_CELL_COUNT:
        raise _create_size_error(path)
    return [_read_sheet(sheet, formulas[sheet.title]) for sheet in sheets]


def _create_size_error(path: Path) -> InputError:
    return InputError(
        f"{path.name} is over the limit of {MAX_UNCOMPRESSED_BYTES // 10**6} MB uncompressed or "
        f"{MAX_CELL_COUNT // 10**6} million cells. Save the table as 'CSV UTF-8'."
    )


def _read_sheet(values: Any, formulas: Any) -> Sheet:
    rows = [[_format_cell(cell) for cell in cells] for cells in values.iter_rows()]
    for merged in values.merged_cells.ranges:  # the value applies to every row that it spans
        column = merged.min_col - 1
        for row in rows[merged.min_row : merged.max_row]:
            row[column] = rows[merged.min_row - 1][column]
    uncalculated_cells = []
    for cells in formulas.iter_rows():
        for cell in cells:
            if cell.data_type == "f":
                cached = values[cell.coordinate]
                if cached.value is None and cached.data_type == "n":
                    uncalculated_cells.append(cell.coordinate)
    return Sheet(rows, uncalculated_cells)


def _format_cell(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, int) and set(cell.number_format) == {"0"}:  # an ID displayed as 007
        return str(value).zfill(len(cell.number_format))
    return f"{value:.15g}" if isinstance(value, float) else str(value).strip()


def write_workbook(path: Path, tables: Mapping[str, Sequence[Mapping[str, object]]]) -> None:
    """Write one sheet for each of `tables`, whose rows have the same keys in the same order.

    None is an empty cell. A string is stored as text, even if it resembles a formula or a number.
    """
    from openpyxl import Workbook

    workbook = Workbook(write_only=True)
    for title, rows in tables.items():
        sheet = workbook.create_sheet(title)
        sheet.freeze_panes = "A2"
        sheet.append([_create_cell(sheet, name) for name in rows[0]])
        for row in rows:
            sheet.append([_create_cell(sheet, value) for value in row.values()])
    with atomic_write(path) as temporary_path:
        workbook.save(temporary_path)


def _create_cell(sheet: Any, value: object) -> object:
    if not isinstance(value, str):
        return value
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value) or None)
    cell.data_type = "s"
    cell.number_format = "@"  # so that Excel keeps it as text after an edit
    return cell
