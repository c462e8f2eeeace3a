"""Read the sheet of an xlsx workbook that holds the locations."""

import re
import zipfile
from dataclasses import replace
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

from geocluster.errors import InputError
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents, Request, choose_layer
from geocluster.layers.readers import archives
from geocluster.layers.readers.header import (
    ROWS_SEARCHED,
    Evidence,
    find_header,
    rows_around_header,
    tidy_table,
)

MAX_CELLS = 50_000_000
_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]+)(\d+)["'][^>/]*>""")


def read(path: Path, request: Request) -> Contents:
    """Read one sheet. Formulas come as the values that they last had."""
    from python_calamine import CalamineError, CalamineWorkbook

    with archives.opened(path, xml=True) as archive:
        _check_extent(archive, path.name)
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            heads = {
                name: _texts(
                    book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=ROWS_SEARCHED)
                )
                for name in book.sheet_names
            }
            headers = {name: found for name in heads if (found := find_header(heads[name], request.columns))}
            located = [name for name, header in headers.items() if header.evidence <= Evidence.LOCATION_NAME]
            named = [name for name in located if headers[name].evidence == Evidence.COORDINATE_NAMES]
            name = choose_layer(list(heads), named or located or list(headers), request.layer, "sheet")
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                preserve_errors=True, empty_as_none=True
            )
    except CalamineError as error:
        raise ValueError(error) from error
    if name not in headers:
        raise InputError(f"Sheet {name!r} is empty.")
    body = rows[rows_around_header(heads[name], headers[name], path.name) :]
    columns = [_column(list(cells[1:])) for cells in zip(rows[0], *body, strict=True)]
    return replace(tidy_table(headers[name].names, columns), layer_name=name)


def _check_extent(archive: zipfile.ZipFile, file_name: str) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell could take all the memory there is."""
    for name in archive.namelist():
        n_rows = n_columns = 0
        with archive.open(name) as member:
            tail = b""
            while block := member.read(1 << 24):
                if cells := _FILLED_CELL.findall(tail + block):
                    letters, numbers = map(set, zip(*cells, strict=True))
                    n_columns = max(n_columns, *map(_column_number, letters))
                    n_rows = max(n_rows, *map(int, numbers))
                tail = block[-200:]
                if n_rows * n_columns > MAX_CELLS:
                    raise InputError(
                        f"A sheet of {file_name} spans {n_rows:,} rows and {n_columns:,} columns. "
                        f"The limit is {MAX_CELLS:,} cells: delete stray cells, or save it as CSV."
                    )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters.upper()[:8])))


def _texts(rows: list[list[Any]]) -> list[list[str]]:
    return [[str(_value(cell)) if cell != "" else "" for cell in row] for row in rows]


def _value(cell: Any) -> Any:
    """A workbook has one type of number, and error cells such as #N/A."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    return None if cell == "" else getattr(cell, "value", cell)


def _column(cells: list[Any]) -> Column:
    values = [_value(cell) for cell in cells]
    if {date, datetime} <= set(map(type, values)):  # Midnight comes as a bare date.
        values = [datetime.combine(each, time()) if type(each) is date else each for each in values]
    return Column.from_objects(values)
