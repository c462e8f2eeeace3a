"""Write an xlsx workbook in which text is never a formula and numbers keep every digit."""

import re
import zipfile
import zlib
from io import BytesIO
from pathlib import Path

import pyarrow.compute as pc

from geocluster.coordinates.tables.columns import list_names
from geocluster.coordinates.tables.text import is_text
from geocluster.errors import InputError
from geocluster.layers.contents import Contents
from geocluster.layers.writers import archives
from geocluster.layers.writers.refusals import refuse_replacing, refuse_values
from geocluster.layers.writers.tables import sheets
from geocluster.layers.writers.tables.cells import Cells
from geocluster.layers.writers.tables.tabular import table_columns
from geocluster.staging import staged

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1_048_575, 16_384, 32_767
_FIRST_SHEET = "xl/worksheets/sheet1.xml"
_COMPRESSION = 3  # The usual level of 6 takes three times as long, to save a tenth.
_SHEET_PART = re.compile(r"xl/worksheets/[^/]+\.xml")
_SHEET_CONTENT = re.compile(rb"<(?:\w+:)?(?:v|is|f|drawing|legacyDrawing)[\s/>]")
_MAX_BLANK_SHEET_BYTES = 1_000_000
_ENCRYPTED = b"\xd0\xcf\x11\xe0"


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

    columns = table_columns(contents)
    cells = Cells(columns, len(contents), counts_from_1904)
    blank, packed = BytesIO(), BytesIO()  # A zip left open on a full disk would fail again as it closes.
    with xlsxwriter.Workbook(blank, {"in_memory": True, "date_1904": counts_from_1904}) as book:
        sheet = book.add_worksheet(name)
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(columns) - 1, 18)
        for row, number_format in enumerate(cells.formats):  # A style is kept only if a cell has it.
            sheet.write_blank(row, 0, None, book.add_format({"num_format": number_format}))
    with (
        zipfile.ZipFile(blank) as old,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=_COMPRESSION) as new,
    ):
        for part in old.namelist():
            blocks = _with_cells(old.read(part), cells) if part == _FIRST_SHEET else [old.read(part)]
            with new.open(part, "w", force_zip64=sum(map(len, blocks)) > 2e9) as file:
                file.writelines(blocks)
    return packed


def _with_cells(sheet: bytes, cells: Cells) -> list[bytes]:
    head, tail = re.split(rb"<sheetData/>|<sheetData>.*</sheetData>", sheet)
    head = re.sub(rb"<dimension [^>]*>", f'<dimension ref="A1:{cells.last}"/>'.encode(), head)
    return [head, b"<sheetData>", *cells.blocks(), b"</sheetData>", tail]
