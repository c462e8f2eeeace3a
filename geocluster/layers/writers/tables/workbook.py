"""Write an xlsx workbook in which text is never a formula and numbers keep every digit."""

import math
import re
import traceback
import zipfile
import zlib
from datetime import date, datetime
from io import BytesIO
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from geocluster.coordinates.tables.columns import list_names
from geocluster.coordinates.tables.text import is_text
from geocluster.errors import InputError
from geocluster.layers.column import Column, Kind, to_json
from geocluster.layers.contents import Contents
from geocluster.layers.writers import archives
from geocluster.layers.writers.refusals import refuse_replacing, refuse_values
from geocluster.layers.writers.tables import sheets
from geocluster.layers.writers.tables.tabular import table_columns
from geocluster.staging import staged

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1_048_575, 16_384, 32_767
_EXACT_INTEGERS = 10**15  # A spreadsheet keeps 15 digits.
_FIRST_TRUE_DATE = date(1900, 3, 1)  # Excel's calendar starts in 1900, and has a false 29 February then.
_FIRST_DATE_OF_1904 = date(1904, 1, 2)  # Workbooks from old Macs count their days from 1904.
_SHEET_PART = re.compile(r"xl/worksheets/[^/]+\.xml")
_SHEET_CONTENT = re.compile(rb"<(?:\w+:)?(?:v|is|f|drawing|legacyDrawing)[\s/>]")
_MAX_BLANK_SHEET_BYTES = 1_000_000
_ENCRYPTED = b"\xd0\xcf\x11\xe0"


class _AllDigits(float):
    """XlsxWriter formats a float to 16 digits, and some need 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self))


def check(contents: Contents) -> None:
    """Refuse a table or a text too large for a sheet."""
    if len(contents) > _MAX_ROWS or len(contents.columns) > _MAX_COLUMNS - 4:
        raise InputError(
            f"A workbook holds {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns, and the layer has "
            f"{len(contents):,} and {len(contents.columns):,}. Write .csv or .gpkg instead."
        )
    for name, column in table_columns(contents).items():
        if is_text(values := column.scalars().values):
            too_long = pc.greater(pc.utf8_length(values), _MAX_CHARACTERS)
            refuse_values(too_long, name, f"text over {_MAX_CHARACTERS:,} characters", "a workbook")


def check_existing(path: Path, _: Contents | None, name: str | None = None) -> None:
    """Refuse a workbook that can't take the sheet `name` or, with no name, that has several sheets in use."""
    if name is not None:
        sheets.check_name(name)
    if not path.exists():
        return
    if name is not None:
        with archives.opened_to_change(path) as archive:
            sheets.Slot(archive, name, path)
        return
    from python_calamine import CalamineError, CalamineWorkbook

    with path.open("rb") as file:
        if file.read(len(_ENCRYPTED)) == _ENCRYPTED:
            refuse_replacing(path, "sheets that are protected by a password or in an older format")
    try:
        with zipfile.ZipFile(path) as archive:
            n_blank = sum(
                not _SHEET_CONTENT.search(archive.read(part))
                for part in archive.infolist()
                if _SHEET_PART.fullmatch(part.filename) and part.file_size < _MAX_BLANK_SHEET_BYTES
            )
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = book.sheet_names
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, CalamineError):
        return  # A file that isn't a readable workbook has no sheets to lose.
    if len(names) - n_blank > 1:
        refuse_replacing(path, f"several sheets ({list_names(names)})", has_layers=True)


def write(contents: Contents, path: Path, name: str | None = None) -> None:
    """Write one sheet with a header row. With a `name`, the workbook's other sheets are kept."""
    with staged(path) as draft:
        if name is None or not path.exists():
            draft.write_bytes(_packed(contents, draft.parent, name).getbuffer())
            return
        with archives.opened_to_change(path) as archive:
            slot = sheets.Slot(archive, name, path)
            with zipfile.ZipFile(_packed(contents, draft.parent, name, slot.counts_from_1904)) as alone:
                changes = slot.changes(alone)
        archives.rewrite(path, draft, changes)


def _packed(contents: Contents, scratch: Path, name: str | None, counts_from_1904: bool = False) -> BytesIO:
    """A workbook of one sheet. In its mode of constant memory, XlsxWriter keeps the text in the sheet."""
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    columns = table_columns(contents)
    packed = BytesIO()  # A zip that is left open on a full disk would fail a second time as it closes.
    options = {"constant_memory": True, "tmpdir": str(scratch), "use_zip64": True}
    book = xlsxwriter.Workbook(packed, options | {"date_1904": counts_from_1904})
    first_date = _FIRST_DATE_OF_1904 if counts_from_1904 else _FIRST_TRUE_DATE
    sheet = book.add_worksheet(name)
    sheet.freeze_panes(1, 0)
    styles = {
        date: book.add_format({"num_format": "yyyy-mm-dd"}),
        datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
    }
    sheet.set_column(0, len(columns) - 1, 18)
    cells = [[header, *_cells(column, first_date)] for header, column in columns.items()]
    for row, values in enumerate(zip(*cells, strict=True)):
        for position, value in enumerate(values):
            if isinstance(value, bool):
                sheet.write_boolean(row, position, value)
            elif isinstance(value, int) and abs(value) < _EXACT_INTEGERS:
                sheet.write_number(row, position, value)
            elif isinstance(value, float) and math.isfinite(value):
                sheet.write_number(row, position, _AllDigits(value))
            elif isinstance(value, date):
                sheet.write_datetime(row, position, value, styles[type(value)])
            elif value is not None:
                sheet.write_string(row, position, value if isinstance(value, str) else to_json(value))
    try:
        book.close()
    except FileCreateError as error:
        cause = error.args[0]
        traceback.clear_frames(cause.__traceback__)  # This closes the zip that XlsxWriter left open.
        raise cause from None
    return packed


def _cells(column: Column, first_date: date) -> list[Any]:
    """Python values. Dates that a sheet can't hold (offsets, fractions of a second, too early) are text."""
    column = column.scalars()
    if column.kind is Kind.DATETIME:
        stamps = column.native()
        if not pa.types.is_timestamp(stamps.type) or stamps.type.tz or pc.max(pc.subsecond(stamps)).as_py():
            return column.objects()
        dates = stamps
    elif pa.types.is_date(column.values.type):
        dates = column.values
    else:
        return column.objects()
    earliest = pc.min(dates.cast(pa.date32(), safe=False)).as_py() or first_date
    return (dates if earliest >= first_date else column.text()).to_pylist()
