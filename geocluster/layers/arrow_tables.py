"""A layer from an Arrow table: a Parquet file's, or one that polars, pyarrow or DuckDB hands over."""

from typing import Any

import pyarrow as pa

from geocluster.coordinates.inputs import is_arrow_table
from geocluster.errors import InputError
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents, free_name
from geocluster.layers.geoarrow import declared_geometry
from geocluster.layers.geometry_column import GeometryColumn
from geocluster.memory import require_memory


def rereadable(data: Any) -> Any:
    """`data`, or its rows as a `pyarrow.Table` if it is an Arrow stream, which may be read only once."""
    if isinstance(data, pa.Table) or not is_arrow_table(data):
        return data
    batches, n_bytes = [], 0
    try:
        with pa.RecordBatchReader.from_stream(data) as stream:
            for batch in stream:
                batches.append(batch)
                n_bytes += batch.get_total_buffer_size()
                require_memory(n_bytes, "Reading the table", "Keep only the rows and columns that you need.")
            return pa.Table.from_batches(batches, stream.schema)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Can't read the table: {' '.join(str(error).split())[:200]}") from error


def table_contents(table: pa.Table, *, crs_is_given: bool = False) -> Contents:
    """The columns with their own types, and the geometry that the table declares."""
    declared, names = declared_geometry(table.schema), table.column_names
    primary, features = next(iter(declared), None), None
    columns: dict[str, Column] = {}
    for name, values in zip(names, table.columns, strict=True):
        if name not in declared:
            column = Column.from_arrow(values)
            columns[free_name(name, [*names, *columns]) if name in columns else name] = column
        elif name == primary:
            features = declared[name].decode(
                name, values, None if crs_is_given else declared[name].read_crs()
            )
        else:
            other = declared[name].decode(name, values, declared[name].read_crs())
            columns[name] = GeometryColumn.from_features(other)
    return Contents(columns, len(table), features, geometry_name=primary)
