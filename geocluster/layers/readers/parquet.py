"""Read GeoParquet and plain Parquet, whose columns keep their Arrow types exactly."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from geocluster.layers.arrow_tables import table_contents
from geocluster.layers.contents import Contents, ReadRequest
from geocluster.layers.geoarrow import DEFAULT_CRS, as_wkb_field
from geocluster.memory import require_memory

_NANOSECOND_REACH_US = 2**63 // 1000  # Nanoseconds since 1970 reach only from 1677 to 2262.


def read(path: Path, request: ReadRequest) -> Contents:
    """Read a whole file."""
    with pa.OSFile(str(path)) as file:
        parquet = open_parquet(file)
        n_cells = parquet.metadata.num_rows * parquet.metadata.num_columns
        require_memory(8 * n_cells, f"Reading {path.name}", "Keep only the rows and columns that you need.")
        if needs_nanoseconds(file, parquet):
            parquet = open_parquet(file, nanoseconds=True)
        try:
            table = pa.Table.from_arrays(parquet.read().columns, schema=arrow_schema(parquet))
        except pa.ArrowException as error:
            raise ValueError(error) from error
    table.validate(full=True)
    return table_contents(table, crs_is_given=request.crs_is_given).with_categories(category_names(parquet))


def category_names(parquet: Any) -> list[str]:
    """The columns that were categories when they were written. pyarrow restores only those of text."""
    if (stored := (parquet.metadata.metadata or {}).get(b"ARROW:schema")) is None:
        return []
    schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))
    return [field.name for field in schema if pa.types.is_dictionary(field.type)]


def open_parquet(file: pa.NativeFile, *, nanoseconds: bool = False, **options: Any) -> Any:
    """A `ParquetFile`. Its INT96 times come in microseconds, since nanoseconds wrap outside 1677 to 2262."""
    import pyarrow.parquet as pq

    unit = "ns" if nanoseconds else "us"
    return pq.ParquetFile(file, arrow_extensions_enabled=True, coerce_int96_timestamp_unit=unit, **options)


def needs_nanoseconds(file: pa.NativeFile, parquet: Any, groups: Sequence[int] | None = None) -> bool:
    """Whether some INT96 time in these row groups is finer than a microsecond, and none would wrap."""
    names = [each.path for each in parquet.schema if each.physical_type == "INT96"]
    if not names or not set(names) <= set(parquet.schema_arrow.names):
        return False
    readers = (parquet, open_parquet(file, nanoseconds=True, pre_buffer=False))
    is_finer = False
    for batches in zip(
        *(each.iter_batches(row_groups=groups, columns=names) for each in readers), strict=True
    ):
        for pair in zip(*(batch.columns for batch in batches), strict=True):
            us, ns = (each.cast(pa.int64()) for each in pair)
            if (pc.max(pc.abs(us)).as_py() or 0) >= _NANOSECOND_REACH_US:
                return False
            is_finer = is_finer or not pc.multiply(us, 1000).equals(ns)
    return is_finer


def arrow_schema(parquet: Any) -> pa.Schema:
    """The file's columns, with Parquet's own types for geometry spelled as GeoArrow's."""
    schema = parquet.schema_arrow
    for column in parquet.schema:
        position = schema.get_field_index(column.path)
        logical = json.loads(column.logical_type.to_json())  # Older pyarrow names these types only here.
        if logical["Type"] in ("Geometry", "Geography") and position >= 0:
            crs = logical.get("crs") or DEFAULT_CRS
            if isinstance(crs, str) and crs.startswith("projjson:"):
                key = crs.removeprefix("projjson:").encode()
                crs = (parquet.metadata.metadata or {}).get(key, crs.encode()).decode()
            edges = "spherical" if logical["Type"] == "Geography" else "planar"
            schema = schema.set(position, as_wkb_field(schema.field(position), crs, edges))
    return schema
