"""The XML of a sheet's cells, a column at a time. XlsxWriter, which takes a cell at a time, is far slower."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geocluster.coordinates.tables.text import is_text
from geocluster.layers.column import Column, Kind, to_json
from geocluster.layers.writers.text import as_bytes, enclosed, join, respelled, xml_escaped
from geocluster.threads import chunks

_EXACT_INTEGERS = 10**15  # A spreadsheet keeps 15 digits.
_ROWS_PER_BLOCK = 10_000
_MICROSECONDS_PER_DAY = 86_400e6
# Excel's calendar starts in 1900, and has a false 29 February then. Old Macs count their days from 1904.
_DAY_ZERO = {False: date(1899, 12, 30), True: date(1904, 1, 1)}
_FIRST_DATE = {False: date(1900, 3, 1), True: date(1904, 1, 2)}
_DATE_FORMAT, _TIME_FORMAT = "yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"
_CONTROL = "[\x00-\x08\x0b-\x1f\ufffe\uffff]"
# A workbook spells a control character like `_x000D_`, and so also the `_` of text that looks like that.
_CODED = re.compile(f"{_CONTROL}|_(?=x[0-9a-fA-F]{{4}}(_|{_CONTROL}))")


class SheetCells:
    """A header and its rows. `formats` are the number formats of the styles, which are numbered from 1."""

    def __init__(self, columns: dict[str, Column], n_rows: int, counts_from_1904: bool) -> None:
        from xlsxwriter.utility import xl_col_to_name

        self._header, self._n_rows = pa.array(list(columns), pa.large_string()), n_rows
        self._letters = [xl_col_to_name(position) for position in range(len(columns))]
        self.last = f"{xl_col_to_name(max(len(columns) - 1, 0))}{n_rows + 1}"
        self._day_zero = _DAY_ZERO[counts_from_1904]
        self._columns = [_storable(each, _FIRST_DATE[counts_from_1904]) for each in columns.values()]
        self.formats = list(dict.fromkeys(filter(None, map(_number_format, self._columns))))

    def blocks(self) -> Iterator[bytes]:
        """The `row` elements."""
        header = join('<c r="', pa.array(self._letters, pa.large_string()), '1"', _texts(self._header))
        yield b'<row r="1">%s</row>' % as_bytes(header)
        for block in chunks(self._n_rows, _ROWS_PER_BLOCK):
            rows = pa.array(np.arange(block.start, block.stop) + 2).cast(pa.large_string())
            cells = (
                enclosed(f'<c r="{letter}', rows, '"', self._contents(Column(each.values[block], each.kind)))
                for letter, each in zip(self._letters, self._columns, strict=True)
            )
            yield as_bytes(join('<row r="', rows, '">', *cells, "</row>"))

    def _contents(self, column: Column) -> pa.Array:
        """What follows each cell's reference, up to its end. An empty cell is null."""
        if column.kind is Kind.JSON:
            return _mixed(column.objects())
        if (number_format := _number_format(column)) is None:
            return _plain(column.values)
        elapsed = pc.subtract(
            column.values.cast(pa.timestamp("us")), pa.scalar(np.datetime64(self._day_zero, "us"))
        )
        days = pc.divide(elapsed.cast(pa.int64()).cast(pa.float64(), safe=False), _MICROSECONDS_PER_DAY)
        return _values(f' s="{self.formats.index(number_format) + 1}"', days)


def _storable(column: Column, first_date: date) -> Column:
    """Dates that a sheet can't hold (offsets, fractions of a second, too early) become text."""
    column = column.scalars()
    if column.kind is Kind.DATETIME:
        dates = column.native()
        if not pa.types.is_timestamp(dates.type) or dates.type.tz or pc.max(pc.subsecond(dates)).as_py():
            return Column(column.values)
    elif not pa.types.is_date((dates := column.values).type):
        return column
    days = pc.min_max(dates.cast(pa.date32(), safe=False))
    fits = pc.and_(pc.greater_equal(days["min"], first_date), pc.less_equal(days["max"], date.max))
    return Column(column.text() if fits.as_py() is False else dates)


def _number_format(column: Column) -> str | None:
    if pa.types.is_timestamp(column.values.type):
        return _TIME_FORMAT
    return _DATE_FORMAT if pa.types.is_date(column.values.type) else None


def _plain(values: pa.Array) -> pa.Array:
    """Numbers that a sheet can't hold become text."""
    if is_text(values):
        return _texts(values.cast(pa.large_string()))
    if pa.types.is_boolean(values.type):
        return _values(' t="b"', values.cast(pa.int8()))
    numbers = values.cast(pa.float64(), safe=False)
    if pa.types.is_integer(values.type):
        fits, numbers = pc.less(pc.abs(numbers), _EXACT_INTEGERS), values
    else:
        fits = pc.is_finite(numbers)
    if pc.all(fits).as_py() is not False:
        return _values("", numbers)
    spelled = pa.array(map(to_json, pc.if_else(fits, None, numbers).to_pylist()), pa.large_string())
    return pc.if_else(fits, _values("", numbers), _texts(spelled))


def _mixed(objects: list[Any]) -> pa.Array:
    """Each value is a cell of its own type. Lists and objects are JSON text."""
    by_type: dict[type, list[Any]] = {each: [None] * len(objects) for each in (str, bool, int, float)}
    for row, value in enumerate(objects):
        if isinstance(value, list | dict) or (type(value) is int and abs(value) >= _EXACT_INTEGERS):
            by_type[str][row] = to_json(value)
        elif value is not None:
            by_type[type(value)][row] = value
    return pc.coalesce(*(_plain(Column.from_objects(each).values) for each in by_type.values()))


def _values(attributes: str, numbers: pa.Array) -> pa.Array:
    return enclosed(f"{attributes}><v>", numbers.cast(pa.large_string()), "</v></c>")


def _texts(text: pa.Array) -> pa.Array:
    text = respelled(text, f"{_CONTROL}|_x", lambda cell: _CODED.sub(lambda c: f"_x{ord(c[0]):04X}_", cell))
    return enclosed(' t="inlineStr"><is><t xml:space="preserve">', xml_escaped(text), "</t></is></c>")
