"""Write an xlsx workbook in which text is never a formula and numbers keep every digit."""

import re
import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from geocluster.arrays import Bools
from geocluster.coordinates.tables.columns import list_names
from geocluster.coordinates.tables.geometry_cells import geometry_encoding
from geocluster.coordinates.tables.text import is_text
from geocluster.errors import InputError, name_rows
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents
from geocluster.layers.signatures import COMPOUND_FILE, file_header
from geocluster.layers.writers import archives
from geocluster.layers.writers.refusals import refuse_replacing, refuse_values
from geocluster.layers.writers.tables import sheets
from geocluster.layers.writers.tables.cells import SheetCells
from geocluster.layers.writers.tables.tabular import table_columns
from geocluster.notices import notice
from geocluster.staging import staged

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1_048_575, 16_384, 32_767
_FIRST_SHEET = "xl/worksheets/sheet1.xml"


def check(contents: Contents) -> None:
    """Refuse a table or a text too large for a sheet."""
    if len(contents) > _MAX_ROWS or len(contents.columns) > _MAX_COLUMNS - 4:
        raise InputError(
            f"A workbook holds {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns, and the layer has "
            f"{len(contents):,} and {len(contents.columns):,}. Write .csv or .gpkg instead."
        )
    for name, column in contents.columns.items():
        if (too_long := _too_long(column)).any() and not _holds_shapes(column):
            refuse_values(too_long, name, f"text over {_MAX_CHARACTERS:,} characters", "a workbook")


def _too_long(column: Column) -> Bools:
    if not is_text(values := column.scalars().values):
        return np.zeros(len(values), bool)
    return np.asarray(pc.utf8_length(values).fill_null(0)) > _MAX_CHARACTERS


def _holds_shapes(column: Column) -> bool:
    return geometry_encoding(column.text()) is not None


def _fitting_columns(contents: Contents) -> dict[str, Column]:
    """The table, without the shapes that are too detailed for a cell. A column with none left is dropped."""
    columns = dict(table_columns(contents))
    for name, column in list(columns.items()):
        if (too_long := _too_long(column)).any():
            notice(
                f"The workbook has no shape in {name_rows(np.flatnonzero(too_long))}, because a cell holds "
                f"only {_MAX_CHARACTERS:,} characters. To keep every shape, write .gpkg or .csv too."
            )
            columns[name] = Column(pc.if_else(too_long, None, column.text()))
            if columns[name].values.null_count == len(contents) and len(columns) > 1:
                del columns[name]
    return columns


def check_existing(path: Path, _: Contents | None, name: str | None = None) -> None:
    """Refuse a workbook that can't take the sheet `name` or, with no name, that has more than one table."""
    if name is not None:
        sheets.check_name(name)
    if not path.exists():
        return
    if name is not None:
        with archives.opened_to_change(path) as archive:
            sheets.Slot(archive, name, path)
    elif file_header(path).startswith(COMPOUND_FILE):
        refuse_replacing(path, "sheets that are protected by a password or in an older format")
    elif zipfile.is_zipfile(path):  # Any other file has no sheets to lose.
        with archives.opened_to_change(path) as archive:
            book = sheets.WorkbookParts(archive)
            in_use = list(book.sheet_links)
            in_use = list(filter(book.is_in_use, in_use)) if len(in_use) > 1 else in_use
            if len(in_use) > 1:
                refuse_replacing(path, f"several sheets ({list_names(in_use)})", has_layers=True)
            # With no formula to refer to it, an Excel table is only formatting.
            if in_use and (held := book.more_than_values(in_use[0]) - {"table"}):
                refuse_replacing(path, f"more than values ({', '.join(sorted(held))})", has_layers=True)


def write(contents: Contents, path: Path, name: str | None = None) -> None:
    """Write one sheet with a header row. With a `name`, the workbook's other sheets are kept."""
    with staged(path) as draft:
        if name is None or not path.exists():
            draft.write_bytes(_packed(contents, name).getbuffer())
            return
        with archives.opened_to_change(path) as archive:
            slot = sheets.Slot(archive, name, path)
            with zipfile.ZipFile(_packed(contents, name, slot.counts_from_1904)) as alone:
                changes = slot.changes(alone)
        archives.rewrite(path, draft, changes)


def _packed(contents: Contents, name: str | None, counts_from_1904: bool = False) -> BytesIO:
    """A workbook of one sheet, which holds its own text. XlsxWriter writes everything but the cells."""
    import xlsxwriter

    columns = _fitting_columns(contents)
    cells = SheetCells(columns, len(contents), counts_from_1904)
    blank, packed = BytesIO(), BytesIO()  # A zip left open on a full disk would fail again as it closes.
    with xlsxwriter.Workbook(blank, {"in_memory": True, "date_1904": counts_from_1904}) as book:
        sheet = book.add_worksheet(name)
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(columns) - 1, 18)
        for row, number_format in enumerate(cells.formats):  # A style is kept only if a cell has it.
            sheet.write_blank(row, 0, None, book.add_format({"num_format": number_format}))
    with (
        zipfile.ZipFile(blank) as old,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=archives.COMPRESSION) as new,
    ):
        for part in old.namelist():
            blocks = _with_cells(old.read(part), cells) if part == _FIRST_SHEET else [old.read(part)]
            with new.open(part, "w", force_zip64=sum(map(len, blocks)) > 2e9) as file:
                file.writelines(blocks)
    return packed


def _with_cells(sheet: bytes, cells: SheetCells) -> list[bytes]:
    head, tail = re.split(rb"<sheetData/>|<sheetData>.*</sheetData>", sheet)
    head = re.sub(rb"<dimension [^>]*>", f'<dimension ref="A1:{cells.last}"/>'.encode(), head)
    return [head, b"<sheetData>", *cells.blocks(), b"</sheetData>", tail]
