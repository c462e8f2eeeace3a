"""Read the sheet that holds the locations, from an Excel or OpenDocument workbook of any file name."""

from dataclasses import replace
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

from geocluster.errors import InputError
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents, ReadRequest, choose_layer
from geocluster.layers.readers.tables.header import (
    ROWS_SEARCHED,
    Header,
    HeaderEvidence,
    find_header,
    first_data_row,
    tidy_table,
)
from geocluster.layers.readers.tables.workbook_limits import CellRange, check_limits
from geocluster.notices import notice

_DAY_ZERO = {1900: datetime(1899, 12, 31), 1904: datetime(1904, 1, 1)}


def read(path: Path, request: ReadRequest) -> Contents:
    """Read one sheet. Formulas come as the values that they last had."""
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    merged_by_sheet = check_limits(path)
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            name = _choose_sheet(book, request)
            sheet = book.get_sheet_by_name(name, load_merged_cells=merged_by_sheet is None)
            rows: list[list[Any]] = sheet.to_python(preserve_errors=True, empty_as_none=True)
    except PasswordError:
        raise InputError(f"{path.name} is protected by a password. Save it without one.") from None
    except BaseException as error:
        # calamine panics on some damaged files, and the class of that exception can't be imported.
        if isinstance(error, CalamineError | OverflowError) or type(error).__name__ == "PanicException":
            raise ValueError(error) from error
        raise
    if merged_by_sheet is None:
        merged = sheet.merged_cell_ranges
    else:
        merged, rows = merged_by_sheet.get(name, []), [list(map(_unindented, row)) for row in rows]
    filled_rows = _fill_merged(rows, merged, sheet.start or (0, 0))
    head = _texts(rows[:ROWS_SEARCHED])
    if (header := find_header(head, request.columns)) is None:
        raise InputError(f"Sheet {name!r} is empty.")
    start, unread = first_data_row(head, header, path.name)
    if max(filled_rows, default=0) > start:
        notice(f"In {path.name}, a merged cell gives its value to each row that it spans.")
    columns = [
        _column(list(map(_angle, cells[1:]) if position in header.coordinate_positions else cells[1:]))
        for position, cells in enumerate(zip(rows[0], *rows[start:], strict=True))
    ]
    return replace(tidy_table(header.names, columns), layer_name=name, unread=unread)


def _choose_sheet(book: Any, request: ReadRequest) -> str:
    """The sheet that was asked for, or else the visible one with locations."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    likely = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    if request.layer is None and len(likely) > 1:
        headers: dict[str, Header] = {}
        for name in likely:
            head = book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=ROWS_SEARCHED)
            if found := find_header(_texts(head), request.columns):
                headers[name] = found
        located = [
            name for name, header in headers.items() if header.evidence <= HeaderEvidence.LOCATION_NAME
        ]
        named = [name for name in located if headers[name].evidence == HeaderEvidence.COORDINATE_NAMES]
        likely = named or located or list(headers)
    return choose_layer([each.name for each in sheets], likely, request.layer, "sheet")


def _fill_merged(rows: list[list[Any]], merged: list[CellRange], origin: tuple[int, int]) -> set[int]:
    """Copy each merged cell's value down the rows that it spans, and return those rows.

    Nothing is copied sideways, where a title or the label of a section would pass for a row of values.
    """
    filled: set[int] = set()
    last_row_done: dict[int, int] = {}  # Only a damaged file has ranges that overlap.
    for (top, left), (bottom, _) in sorted(merged):
        top, bottom, column = top - origin[0], min(bottom - origin[0], len(rows) - 1), left - origin[1]
        if last_row_done.get(column, -1) < top < bottom and 0 <= column < len(rows[top]):
            last_row_done[column] = bottom
            for at in range(top + 1, bottom + 1):
                if rows[at][column] is None and rows[top][column] is not None:
                    rows[at][column] = rows[top][column]
                    filled.add(at)
    return filled


def _unindented(cell: Any) -> Any:
    """Strip the line breaks that GDAL writes around the text of an .ods, and that calamine keeps."""
    return cell.strip() if isinstance(cell, str) and cell.startswith("\n") else cell


def _angle(cell: Any) -> Any:
    """An angle as it was typed. A spreadsheet takes `35:36:00` for a time, a duration or an early date."""
    if isinstance(cell, time):
        cell = datetime.combine(date.min, cell) - datetime.min
    elif isinstance(cell, date) and cell.year in _DAY_ZERO and cell.month == 1:
        moment = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
        cell = moment - _DAY_ZERO[cell.year]
    if not isinstance(cell, timedelta):
        return cell
    degrees, rest = divmod(abs(cell), timedelta(hours=1))
    minutes, rest = divmod(rest, timedelta(minutes=1))
    seconds = f"{rest.total_seconds():09.6f}".rstrip("0").rstrip(".")
    return f"{'-' if cell.days < 0 else ''}{degrees}:{minutes:02}:{seconds}"


def _texts(rows: list[list[Any]]) -> list[list[str]]:
    return [["" if (value := _value(cell)) is None else str(value) for cell in row] for row in rows]


def _value(cell: Any) -> Any:
    """A cell's value. Whole floats become integers, and errors such as #N/A become text."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    return None if cell == "" else getattr(cell, "value", cell)


def _column(cells: list[Any]) -> Column:
    values = [_value(cell) for cell in cells]
    if {date, datetime} <= set(map(type, values)):  # Midnight comes as a bare date.
        values = [datetime.combine(each, time()) if type(each) is date else each for each in values]
    return Column.from_objects(values)
