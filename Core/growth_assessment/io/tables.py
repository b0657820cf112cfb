"""CSV and Excel tables, read as people and spreadsheets save them, and written as safe CSV."""

import csv
import io
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from growth_assessment.core.errors import InputError
from growth_assessment.io.files import atomic_write
from growth_assessment.io.workbooks import read_sheets

# The last two are recognized so that the user is told how to convert them.
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
EMPTY_CELLS = {"", "na", "n/a", "nan", "null", "none", "-", "#n/a"}
# Digit groups have three digits, so that an age of 10 years 6 months, "10 6", is not 106.
_NUMBER = re.compile(r"[+-]?(?:\d{1,3}(?:[.,\s']\d{3})+|\d*)(?:[.,]\d*)?(?:[eE][+-]?\d+)?")
_AMBIGUOUS_SEPARATOR = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL = re.compile(r"[+-]?(?:\d{1,3}(?:[., ']\d{3})+|\d*)([.,])\d+")
_MAX_TITLE_LINES = 20
_SPREADSHEET_ERRORS = ("#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")
_PERSONAL_COLUMN = re.compile(r"person|name|birth|dob")
_IDENTIFIER_COLUMNS = ("case", "landmark", "mask")
# These match a date or a name that was typed into the wrong column.
_DATE_LIKE = re.compile(r"\d+\W+\w+\W+\d|\d{5}|(?:19|20)\d\d")
_NAME_LIKE = re.compile(r"[A-Z][^\W\d]{2}|[^\W\d]{2}\W+[^\W\d]{2}|[^\W\x00-\x7f]")
_PATH_COLUMNS = ("image", "mask", "scene")
_TO_ASCII = str.maketrans("０１２３４５６７８９．，－＋\N{MINUS SIGN}", "0123456789.,-+-")  # noqa: RUF001


@dataclass(frozen=True)
class Row:
    """One table row: its text by normalized column name, and its location for error messages."""

    cells: Mapping[str, str]
    source_location: str = "the input"
    decimal_mark: str | None = "."  # None when the table does not show which one it uses
    directory: Path = Path()  # the base of the row's relative paths

    def get_text(self, column: str) -> str:
        """Return the text in `column`, or "" if the row has no such column."""
        return self.cells.get(column, "")

    def create_error(self, column: str, problem: str) -> InputError:
        """Create an error that quotes the cell, unless it may hold a name or a birth date."""
        text = self.get_text(column)
        personal_cells = [
            cell for name, cell in self.cells.items() if _PERSONAL_COLUMN.search(name)
        ]
        is_personal = text in personal_cells or _DATE_LIKE.search(text) or _NAME_LIKE.search(text)
        is_spreadsheet_error = text in _SPREADSHEET_ERRORS
        if is_personal and not is_spreadsheet_error and column not in _IDENTIFIER_COLUMNS:
            return InputError(f"{self.source_location}: {column} {problem}.")
        return InputError(f"{self.source_location}: {column} '{text}' {problem}.")

    def get_number(self, column: str) -> float | None:
        """Parse `column` with the table's decimal mark, or return None if the cell is empty.

        Raises:
            InputError: The text is not a finite number, or its separator is ambiguous.
        """
        text = self.get_text(column).strip().lstrip("'").translate(_TO_ASCII)
        if text.lower() in EMPTY_CELLS:
            return None
        if column.endswith("_mm"):
            text = text.removesuffix("mm").rstrip()
        if not _NUMBER.fullmatch(text):
            raise self.create_error(column, "is not a number")
        text = re.sub(r"[\s']", "", text)
        decimal_mark = "," if text.rfind(",") > text.rfind(".") else "."
        if _AMBIGUOUS_SEPARATOR.fullmatch(text):
            if self.decimal_mark is None:
                raise self.create_error(
                    column, "may be a decimal or thousands; add or drop a digit group"
                )
            decimal_mark = self.decimal_mark
        try:
            value = float(text.replace("." if decimal_mark == "," else ",", "").replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.create_error(column, "is not a number")
        return value


def is_workbook(path: Path) -> bool:
    """Return whether `path` has the suffix of a spreadsheet workbook."""
    return path.suffix.lower() in _WORKBOOK_SUFFIXES


def is_table(path: Path) -> bool:
    """Return whether `path` has the suffix of a CSV file or a workbook."""
    return path.suffix.lower() == ".csv" or is_workbook(path)


def find_table(directory: Path, stem: str, preferred_suffix: str = ".csv") -> Path:
    """Return the path of the table named `stem`, or that of its CSV file if there is none."""
    paths = (directory / f"{stem}{suffix}" for suffix in (preferred_suffix, ".csv", ".xlsx"))
    return next((path for path in paths if path.is_file()), directory / f"{stem}.csv")


def find_sibling_table(table: Path, stem: str) -> Path:
    """Return the path of the table named `stem` beside `table`, preferably in its format."""
    return find_table(table.parent, stem, table.suffix)


def read_table(path: Path, required: Sequence[str]) -> list[Row]:
    """Return the rows under the first line that names every required column, in any case."""
    try:
        rows = _read_workbook(path, required) if is_workbook(path) else _read_csv(path, required)
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from None
    people = unify_spellings(row.get_text("person") for row in rows)
    return [
        replace(row, cells={**row.cells, "person": person}) if person else row
        for row, person in zip(rows, people, strict=True)
    ]


def unify_spellings(names: Iterable[str]) -> list[str]:
    """Replace each name by the first one that differs from it only in case or whitespace."""
    first_spellings: dict[str, str] = {}
    return [first_spellings.setdefault(normalize_name(name), name) for name in names]


def normalize_name(name: str) -> str:
    """Return a comparison key for `name` that ignores case, whitespace and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _read_csv(path: Path, required: Sequence[str]) -> list[Row]:
    try:
        text = path.read_bytes().decode("utf-8-sig").replace("\0", "")
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    lines = io.StringIO(text, newline="").readlines()
    try:
        start, delimiter, header = _find_header(path, lines, required)
        reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
        records = [
            (start + 1 + reader.line_num, [cell.strip() for cell in cells]) for cells in reader
        ]
    except csv.Error as error:
        raise InputError(f"{path.name} is not a CSV table: {error}.") from None
    decimal_mark = _detect_decimal_mark((cell for _, cells in records for cell in cells), delimiter)
    return _create_rows(path, header, records, decimal_mark)


def _read_workbook(path: Path, required: Sequence[str]) -> list[Row]:
    tables = []
    for sheet in read_sheets(path):
        for start, cells in enumerate(sheet.rows[:_MAX_TITLE_LINES]):
            if header := _match_header(path, cells, required):
                if sheet.uncalculated_cells:
                    raise InputError(
                        f"{path.name}: the formula in cell {sheet.uncalculated_cells[0]} has no "
                        "saved value. Open the workbook in a spreadsheet program and save it."
                    )
                records = list(enumerate(sheet.rows, 1))[start + 1 :]
                tables.append(_create_rows(path, header, records, "."))
                break
    if not tables:
        raise _create_header_error(path, required)
    if sum(map(bool, tables)) > 1:
        raise InputError(
            f"{path.name} has several sheets with the columns {', '.join(required)}. "
            "Hide all but one, or save that sheet as a file of its own."
        )
    # Numeric cells have a decimal point, so a text cell such as 112,500 is ambiguous.
    return [
        replace(row, decimal_mark=None) if _has_ambiguous_comma(row) else row
        for rows in tables
        for row in rows
    ]


def _has_ambiguous_comma(row: Row) -> bool:
    return any("," in cell and _AMBIGUOUS_SEPARATOR.match(cell) for cell in row.cells.values())


def _create_rows(
    path: Path,
    header: list[str],
    records: Iterable[tuple[int, list[str]]],
    decimal_mark: str | None,
) -> list[Row]:
    rows = []
    for line, cells in records:
        location = f"{path.name}, line {line}"
        if any(cells[len(header) :]):
            raise InputError(f"{location} has more values than the header has columns.")
        if any(cells) and [normalize_column_name(cell) for cell in cells] != header:
            rows.append(
                Row(_map_cells_to_columns(header, cells), location, decimal_mark, path.parent)
            )
    return rows


def normalize_unicode(text: str) -> str:
    """Return `text` in NFC. macOS decomposes accents, which would split one person into two."""
    return unicodedata.normalize("NFC", text)


def sanitize_file_name(file_name: str) -> str:
    """Return `file_name` as normalized Unicode, with undecodable bytes replaced."""
    return normalize_unicode(os.fsencode(file_name).decode(errors="replace"))


def _map_cells_to_columns(header: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    pairs = zip(header, cells, strict=False)
    return {
        column: cell if column in _PATH_COLUMNS else normalize_unicode(cell)
        for column, cell in pairs
    }


def normalize_column_name(text: str) -> str:
    """Convert a header such as "Pixel size (mm)" to "pixel_size_mm"."""
    return re.sub(r"[\s_()\[\]-]+", "_", text.lower()).strip("_")


def _find_header(
    path: Path, lines: list[str], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    for start, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for delimiter in ",;\t":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if header := _match_header(path, cells, required):
                return start, delimiter, header
    raise _create_header_error(path, required)


def _match_header(path: Path, cells: Sequence[str], required: Sequence[str]) -> list[str] | None:
    """Return `cells` as column names if they include every required column."""
    header = [normalize_column_name(cell) for cell in cells]
    if not set(required) <= set(header):
        return None
    for name in header:
        if name and header.count(name) > 1:
            raise InputError(f"{path.name} has two columns called '{name}'.")
    return header


def _create_header_error(path: Path, required: Sequence[str]) -> InputError:
    return InputError(f"{path.name} needs a header line with the columns {', '.join(required)}.")


def _detect_decimal_mark(cells: Iterable[str], delimiter: str) -> str | None:
    """Return the decimal mark that the unambiguous numbers use, or None if undetermined."""
    marks = {
        match[1]
        for cell in cells
        if (match := _DECIMAL.fullmatch(cell)) and not _AMBIGUOUS_SEPARATOR.fullmatch(cell)
    }
    if not marks and delimiter == ",":
        return "."
    return marks.pop() if len(marks) == 1 else None


def write_table(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Write rows under the union of their columns; None is an empty cell."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    with (
        atomic_write(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow([_format_cell(column) for column in columns])
        writer.writerows([_format_cell(row.get(column)) for column in columns] for row in rows)


def _format_cell(value: object) -> object:
    """Round a float, and escape text that a spreadsheet would evaluate as a formula."""
    if isinstance(value, float):
        return round(value, 4) if math.isfinite(value) else None
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value
    return value
