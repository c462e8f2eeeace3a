"""Write RFC 7946 GeoJSON: WGS84, exterior rings anticlockwise, and every digit."""

from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from geocluster.coordinates.features import Features
from geocluster.coordinates.tables.columns import list_names
from geocluster.layers.column import Column, Kind, to_json
from geocluster.layers.contents import Contents
from geocluster.layers.readers.json_layers.geojson import LINE_DELIMITED
from geocluster.layers.writers.geometry import lonlat_features
from geocluster.layers.writers.refusals import (
    is_source,
    refuse_replacing,
    refuse_values,
    require_geometry,
    require_lonlat,
)
from geocluster.layers.writers.text import as_bytes, enclosed, float_text, join, respelled
from geocluster.staging import staged
from geocluster.threads import chunks

_ROWS_PER_BLOCK = 20_000
_Members = dict[str, msgspec.Raw]
# These are written again, or only describe the features.
_KNOWN_MEMBERS = {"type", "features", "id", "properties", "geometry", "bbox", "crs", "name"}


def check(contents: Contents) -> None:
    """Refuse geometry and numbers that JSON has no way to spell."""
    require_lonlat(contents, "GeoJSON")
    for name, column in contents.columns.items():
        if pa.types.is_floating(column.values.type):
            refuse_values(pc.is_inf(column.values), name, "infinity", "GeoJSON")


def check_existing(path: Path, contents: Contents | None) -> None:
    """Refuse to replace TopoJSON with several layers, or the input if it has members that aren't read."""
    if not path.exists() or not (b'"Topology"' in (text := path.read_bytes()) or is_source(path, contents)):
        return
    try:
        members = msgspec.json.decode(text, type=_Members)
        features = msgspec.json.decode(members.get("features", b"[]"), type=list[_Members])
        layers = list(msgspec.json.decode(members.get("objects", b"{}"), type=_Members))
    except (msgspec.MsgspecError, ValueError, RecursionError):
        return
    if len(layers) > 1:
        refuse_replacing(path, f"several layers ({list_names(layers)})")
    if features and (foreign := sorted(set(members).union(*features) - _KNOWN_MEMBERS)):
        refuse_replacing(path, f"members beside the features' properties ({list_names(foreign)})")


def write(contents: Contents, path: Path) -> None:
    """Write a FeatureCollection, or one feature a line if the extension asks for that."""
    features = lonlat_features(require_geometry(contents, "GeoJSON"))
    columns = {name: column.scalars() for name, column in contents.beside_geometry().items()}
    suffix = path.suffix.lower()
    whole = suffix not in LINE_DELIMITED
    start, end = "\x1e" * (suffix == ".geojsons") + '{"type": "Feature", ', "},\n" if whole else "}\n"
    with staged(path) as draft, draft.open("wb") as file:
        file.write(b'{"type": "FeatureCollection", "features": [\n' * whole)
        for block in chunks(len(contents), _ROWS_PER_BLOCK):
            values = {name: _json(Column(each.values[block], each.kind)) for name, each in columns.items()}
            ids = (
                enclosed('"id": ', values.pop(contents.id_column), ", ")
                if contents.id_column in values
                else ""
            )
            members = [
                part
                for position, (name, each) in enumerate(values.items())
                for part in (f"{', ' * (position > 0)}{to_json(name)}: ", each.fill_null("null"))
            ]
            geometry = _geometry(features.take(np.arange(block.start, block.stop))).fill_null("null")
            text = as_bytes(join(start, ids, '"properties": {', *members, '}, "geometry": ', geometry, end))
            file.write(text[:-2] + b"\n" if whole and block.stop == len(contents) else text)
        file.write(b"]}\n" * whole)


def _geometry(features: Features) -> pa.Array:
    if features.are_flat_points and features.xy is not None:
        lon, lat = map(float_text, features.xy)
        return enclosed('{"type":"Point","coordinates":[', lon, ",", lat, "]}")
    return pa.array(shapely.to_geojson(features.shapes), pa.large_string())


def _json(column: Column) -> pa.Array:
    """Each value as JSON text, or null."""
    if column.kind is Kind.JSON:
        texts = [None if each is None else to_json(each) for each in map(_finite, column.objects())]
        return pa.array(texts, pa.large_string())
    if pa.types.is_floating(column.values.type):
        return float_text(column.values)
    if pa.types.is_integer(column.values.type) or pa.types.is_boolean(column.values.type):
        return column.text()
    return enclosed('"', respelled(column.text(), r'["\\\x00-\x1f]', lambda each: to_json(each)[1:-1]), '"')


def _finite(value: object) -> object:
    """Inside lists and objects, NaN becomes null and infinity text."""
    if isinstance(value, list):
        return [_finite(each) for each in value]
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, float) and not np.isfinite(value):
        return None if np.isnan(value) else str(value)
    return value
