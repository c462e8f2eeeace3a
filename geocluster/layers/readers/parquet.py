"""GeoParquet and plain Parquet, whose columns keep their Arrow types exactly."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa

from geocluster.geometry.columns import is_wkt_name
from geocluster.geometry.crs import WGS84, read_crs
from geocluster.geometry.features import Features
from geocluster.geometry.wkb import TYPE_NAMES
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents, Request, free_name
from geocluster.memory import require_memory


def read(path: Path, _: Request) -> Contents:
    """Read a file. A column of WKB with a usual name is geometry even without GeoParquet's metadata."""
    import pyarrow.parquet as pq

    with pa.OSFile(str(path)) as file:
        parquet = pq.ParquetFile(file, arrow_extensions_enabled=True)
        n_cells = parquet.metadata.num_rows * parquet.metadata.num_columns
        require_memory(8 * n_cells, f"Reading {path.name}", "Keep only the rows and columns that you need.")
        table = parquet.read()
    table.validate(full=True)
    columns: dict[str, Column] = {}
    for name, values in zip(table.column_names, table.columns, strict=True):
        columns[free_name(name, table.column_names) if name in columns else name] = Column.from_arrow(values)
    try:
        name, details = find_geometry_column(table)
        if name is None:
            return Contents(columns, len(table))
        values, crs = columns.pop(name).values, details.get("crs", WGS84)
        crs = WGS84 if crs == "OGC:CRS84" else read_crs(crs)
        if details.get("encoding", "WKB").upper() == "WKB":
            features = Features(crs, wkb=getattr(values, "storage", values).cast(pa.large_binary()))
        else:
            features = Features(crs, shapes=from_geoarrow(values, details["encoding"]))
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"its geometry metadata is malformed ({error})") from error
    if (features.type_codes % 1000 > max(TYPE_NAMES)).any():
        raise ValueError(f"column {name!r} doesn't hold well-known binary")
    return Contents(columns, len(table), features, geometry_name=name)


def find_geometry_column(table: pa.Table) -> tuple[str | None, dict[str, Any]]:
    if b"geo" in (table.schema.metadata or {}):
        geo = json.loads(table.schema.metadata[b"geo"])
        return geo["primary_column"], geo["columns"][geo["primary_column"]]
    for field in table.schema:
        metadata = field.metadata or {}
        if metadata.get(b"ARROW:extension:name") == b"geoarrow.wkb":
            return field.name, json.loads(metadata.get(b"ARROW:extension:metadata") or "{}")
        if field.type in (pa.binary(), pa.large_binary()) and is_wkt_name(field.name):
            return field.name, {"crs": None}
    return None, {}


def from_geoarrow(values: pa.Array, encoding: str) -> Any:
    import geopandas

    field = pa.field("geometry", values.type, metadata={"ARROW:extension:name": f"geoarrow.{encoding}"})
    return geopandas.GeoDataFrame.from_arrow(pa.table([values], pa.schema([field]))).geometry.to_numpy()
