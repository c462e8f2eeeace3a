"""Measure a workbook's sheets before they are loaded.

calamine loads a sheet as a full rectangle, so one far-off cell could take all the memory there is, and it
ends the whole process when an allocation fails.
"""

import re
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import IO
from xml.parsers import expat

from geocluster.errors import InputError
from geocluster.layers.readers import archives
from geocluster.layers.signatures import COMPOUND_FILE, file_header

CellRange = tuple[tuple[int, int], tuple[int, int]]  # Each corner is a row and a column, counted from 0.

MAX_CELLS = 50_000_000
_FILLED_CELL = re.compile(rb"""r=(?<=\sr=)["']([A-Za-z]+)(\d+)["'][^>/]*>""")
_TRIAL_BYTES = 80 * MAX_CELLS
_TRIAL_SECONDS = 600
_TRIAL_LOAD = """
import sys
sys.path.insert(0, sys.argv[1])
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum
if sys.platform == "linux":
    import resource
    if resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[2]),) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
try:
    book = CalamineWorkbook.from_filelike(sys.stdin.buffer)
except CalamineError:
    sys.exit()
for sheet in book.sheets_metadata:
    if sheet.typ == SheetTypeEnum.WorkSheet:
        print(*book.get_sheet_by_name(sheet.name, load_merged_cells=True).end or (0, 0))
"""


def check_limits(path: Path) -> dict[str, list[CellRange]] | None:
    """Refuse a workbook past the limits. Returns the merged cells of an .ods, which calamine can't give."""
    if file_header(path).startswith(COMPOUND_FILE):
        _try_loading(path)
        return None
    with archives.opened(path, xml=True) as archive:
        names = {name.lower(): name for name in archive.namelist()}
        if "content.xml" in names and not any(name.startswith("xl") for name in names):
            with archive.open(names["content.xml"]) as content:
                return _OpenDocument(content, path.name).merged
        if any(name.endswith("workbook.bin") for name in names):
            _try_loading(path)
        else:
            _check_xlsx(archive, path.name)
    return None


def _check_size(n_rows: int, n_columns: int, file_name: str) -> None:
    if n_rows * n_columns > MAX_CELLS:
        raise InputError(
            f"A sheet of {file_name} spans {n_rows:,} rows and {n_columns:,} columns. "
            f"The limit is {MAX_CELLS:,} cells: delete stray cells, or save it as CSV."
        )


def _check_xlsx(archive: zipfile.ZipFile, file_name: str) -> None:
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
                _check_size(n_rows, n_columns, file_name)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters.upper()[:8])))


def _try_loading(path: Path) -> None:
    """Load a binary workbook (.xls or .xlsb) in a process of its own, where a failure does no harm."""
    import python_calamine

    packages = Path(python_calamine.__file__).parent.parent
    command = [sys.executable, "-I", "-c", _TRIAL_LOAD, str(packages), str(_TRIAL_BYTES)]
    try:
        with path.open("rb") as file:
            trial = subprocess.run(
                command, stdin=file, capture_output=True, check=True, timeout=_TRIAL_SECONDS
            )
    except subprocess.SubprocessError:
        raise InputError(
            f"{path.name} is damaged, or has a sheet that is too large. The limit is {MAX_CELLS:,} cells."
        ) from None
    for line in trial.stdout.splitlines():
        last_row, last_column = map(int, line.split())
        _check_size(last_row + 1, last_column + 1, path.name)


class _OpenDocument:
    """A walk over the cells of an .ods, in which one element can stand for many rows or columns."""

    def __init__(self, content: IO[bytes], file_name: str) -> None:
        self.merged: dict[str, list[CellRange]] = {}
        self._file_name = file_name
        self._ranges: list[CellRange] = []
        self._row = self._next_row = self._column = self._n_columns = 0
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._visit
        try:
            parser.ParseFile(content)
        except (expat.ExpatError, LookupError) as error:
            raise ValueError(error) from error

    def _visit(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in ("table:table-cell", "table:covered-table-cell"):
            first = self._column
            self._column += abs(int(attributes.get("table:number-columns-repeated", 1)))
            if any(name.startswith(("office:", "table:formula")) for name in attributes):
                self._n_columns = max(self._n_columns, self._column)
                _check_size(self._next_row, self._n_columns, self._file_name)
            if (n_rows := int(attributes.get("table:number-rows-spanned", 1))) > 1:
                self._ranges.append(((self._row, first), (self._row + n_rows - 1, first)))
        elif tag == "table:table-row":
            self._row, self._column = self._next_row, 0
            self._next_row += abs(int(attributes.get("table:number-rows-repeated", 1)))
        elif tag == "table:table":
            self._ranges = self.merged.setdefault(attributes.get("table:name", ""), [])
            self._next_row = self._n_columns = 0
