"""Write a shapefile's attributes. GDAL isn't used, because it rounds floats to 15 decimal places."""

from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geocluster.coordinates.tables.text import is_text, matches
from geocluster.errors import InputError
from geocluster.layers.column import Column
from geocluster.layers.readers.gdal_layers.dbf import FIELD, HEADER
from geocluster.layers.writers.refusals import refuse_values
from geocluster.notices import notice

_MAX_FIELDS, _MAX_TEXT_BYTES = 255, 254
_MAX_FILE_BYTES = 2**31 - 1


def check(columns: dict[str, Column], n_rows: int) -> None:
    """Refuse what the table would cut."""
    if len(columns) > _MAX_FIELDS:
        raise InputError(f"A shapefile holds {_MAX_FIELDS} columns, not {len(columns)}. Write .gpkg instead.")
    record_bytes = 1
    for name, column in columns.items():
        values = column.scalars().values
        if pa.types.is_floating(values.type):
            refuse_values(pc.is_inf(values), name, "infinity", "a shapefile")
        if is_text(values):
            lengths = pc.binary_length(column.text())
            too_long = pc.greater(lengths, _MAX_TEXT_BYTES)
            refuse_values(too_long, name, f"text over {_MAX_TEXT_BYTES} bytes", "a shapefile")
            record_bytes += pc.max(lengths).as_py() or 1
        else:
            record_bytes += 24
    if record_bytes * n_rows > _MAX_FILE_BYTES:
        raise InputError("A shapefile's attributes can't pass 2 GB. Write .gpkg instead.")


def write(columns: dict[str, Column], n_rows: int, path: Path) -> None:
    """Write the columns in UTF-8. Their names must already fit in 10 bytes."""
    fields, cells = [], [np.full((n_rows, 1), ord(" "), np.uint8)]
    for name, column in columns.items():
        kind, least_width, decimals, text = _field(column.scalars())
        text = text.fill_null("")
        if kind == b"C" and matches(text, "^ | $").any():
            notice(f"A shapefile doesn't keep the spaces around the text in column {name!r}.")
        width = max(least_width, pc.max(pc.binary_length(text)).as_py() or 0)
        pad = pc.ascii_lpad if kind == b"N" else pc.ascii_rpad  # These count bytes, and not characters.
        padded = pad(text, width)
        cells.append(np.frombuffer(padded.buffers()[2], np.uint8, n_rows * width).reshape(n_rows, width))
        fields.append(FIELD.pack(name.encode(), kind, width, decimals))
    records = np.hstack(cells)
    today = date.today()
    header_bytes = HEADER.size + FIELD.size * len(fields) + 1
    with path.open("wb") as file:
        file.write(
            HEADER.pack(3, today.year - 1900, today.month, today.day, n_rows, header_bytes, records.shape[1])
        )
        file.writelines([*fields, b"\r", records.data, b"\x1a"])


def _field(column: Column) -> tuple[bytes, int, int, pa.Array]:
    """A column's dBASE type, least width, decimal places and text."""
    values = column.values
    if pa.types.is_boolean(values.type):
        return b"L", 1, 0, pc.if_else(values, "T", "F").fill_null("?")
    if pa.types.is_integer(values.type):
        return b"N", 9, 0, column.text()
    if pa.types.is_floating(values.type):
        return b"N", 24, 15, Column(pc.if_else(pc.is_nan(values), None, values).cast(pa.float64())).text()
    if pa.types.is_date(values.type):
        return b"D", 8, 0, pc.replace_substring(column.text(), "-", "").fill_null("00000000")
    return b"C", 1, 0, column.text()
