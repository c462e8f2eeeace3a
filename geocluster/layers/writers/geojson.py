"""Write RFC 7946 GeoJSON: WGS84, shells anticlockwise, and every digit."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from geocluster.coordinates.tables.columns import list_names
from geocluster.layers.column import Column, Kind, to_json
from geocluster.layers.contents import Contents
from geocluster.layers.readers.json_layers.geojson import LINE_DELIMITED
from geocluster.layers.writers.geometry import lonlat_shapes
from geocluster.layers.writers.refusals import (
    refuse_replacing,
    refuse_values,
    require_geometry,
    require_lonlat,
)
from geocluster.staging import staged

_ROWS_PER_BLOCK = 50_000


def check(contents: Contents) -> None:
    """Refuse geometry and numbers that JSON has no way to spell."""
    require_lonlat(contents, "GeoJSON")
    for name, column in contents.columns.items():
        if pa.types.is_floating(column.values.type):
            refuse_values(pc.is_inf(column.values), name, "infinity", "GeoJSON")


def check_existing(path: Path, _: Contents | None) -> None:
    """Refuse to replace TopoJSON with several layers, which has the same extension."""
    if not path.exists() or b'"Topology"' not in (text := path.read_bytes()):
        return
    try:
        layers = list(json.loads(text)["objects"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return
    if len(layers) > 1:
        refuse_replacing(path, f"several layers ({list_names(layers)})")


def write(contents: Contents, path: Path) -> None:
    """Write a FeatureCollection, or one feature a line if the extension asks for that."""
    shapes = lonlat_shapes(require_geometry(contents, "GeoJSON"))
    columns = {name: column.scalars() for name, column in contents.beside_geometry().items()}
    suffix = path.suffix.lower()
    whole = suffix not in LINE_DELIMITED
    start_of_feature = "\x1e" if suffix == ".geojsons" else ""
    with staged(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        file.write('{"type": "FeatureCollection", "features": [\n' * whole)
        for start in range(0, len(shapes), _ROWS_PER_BLOCK):
            block = slice(start, start + _ROWS_PER_BLOCK)
            values = {name: _objects(Column(each.values[block], each.kind)) for name, each in columns.items()}
            ids = values.pop(contents.id_column) if contents.id_column in values else None
            for row, geometry in enumerate(shapely.to_geojson(shapes[block])):
                own_id = "" if ids is None or ids[row] is None else f'"id": {to_json(ids[row])}, '
                properties = to_json({name: each[row] for name, each in values.items()})
                comma = "," * (whole and start + row + 1 < len(shapes))
                file.write(
                    f'{start_of_feature}{{"type": "Feature", {own_id}"properties": {properties}, '
                    f'"geometry": {geometry or "null"}}}{comma}\n'
                )
        file.write("]}\n" * whole)


def _objects(column: Column) -> list[object]:
    if pa.types.is_floating(column.values.type):
        return pc.if_else(pc.is_nan(column.values), None, column.values).to_pylist()
    return [_finite(each) for each in column.objects()] if column.kind is Kind.JSON else column.objects()


def _finite(value: object) -> object:
    """Inside lists and objects, NaN becomes null and infinity text."""
    if isinstance(value, list):
        return [_finite(each) for each in value]
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, float) and not np.isfinite(value):
        return None if np.isnan(value) else str(value)
    return value
