"""Write GeoParquet, whose columns keep their Arrow types exactly."""

import json
from pathlib import Path

import pyarrow as pa

from geocluster.layers.column import Column, Kind
from geocluster.layers.contents import Contents
from geocluster.layers.geoarrow import geoparquet_column, geoparquet_metadata
from geocluster.layers.geometry_column import GeometryColumn
from geocluster.staging import staged


def write(contents: Contents, path: Path) -> None:
    """Write GeoParquet 1.1, or plain Parquet for rows with no geometry."""
    import pyarrow.parquet as pq

    kept = {name: column for name, column in contents.columns.items() if name != contents.wkt_column}
    columns = {name: _values(column) for name, column in kept.items()}
    geometry = {name: column.features for name, column in kept.items() if isinstance(column, GeometryColumn)}
    if contents.features is not None:
        name = contents.name_for_geometry(kept)
        columns[name] = contents.features.wkb
        geometry = {name: contents.features} | geometry
    described = {name: geoparquet_column(features) for name, features in geometry.items()}
    metadata = {"geo": json.dumps(geoparquet_metadata(described))} if described else {}
    with staged(path) as draft, draft.open("wb") as file:
        pq.write_table(pa.table(columns, metadata=metadata), file)


def _values(column: Column) -> pa.Array:
    if column.kind is Kind.JSON:
        return pa.ExtensionArray.from_storage(pa.json_(column.values.type), column.values)
    return column.native() if _has_parquet_type(column.values.type) else column.text()


def _has_parquet_type(arrow_type: pa.DataType) -> bool:
    """Arrow's unions, intervals and structs with no fields have none."""
    inner = [arrow_type.field(position).type for position in range(arrow_type.num_fields)]
    lacking = pa.types.is_union(arrow_type) or pa.types.is_interval(arrow_type) or arrow_type == pa.struct([])
    return not lacking and all(map(_has_parquet_type, inner))
