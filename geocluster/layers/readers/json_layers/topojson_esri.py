"""Read TopoJSON and Esri JSON, whose geometry GDAL decodes."""

import json
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from geocluster.coordinates.features import Features
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents, ReadRequest, choose_layer
from geocluster.layers.readers.decoding import read_text
from geocluster.layers.readers.gdal_layers import other_formats
from geocluster.layers.readers.records import GrowingRecords, lists_by_name
from geocluster.notices import notice

SUFFIXES = (".topojson", ".esrijson")
_HINT = re.compile(rb'"(Topology|esriGeometry\w+|esriFieldType\w+|spatialReference|attributes)"')
_BYTES_SEARCHED = 1 << 16


def read(path: Path, request: ReadRequest) -> Contents | None:
    """Read TopoJSON or Esri JSON. None if the file is anything else."""
    if not _HINT.search(_both_ends(path).replace(b"\0", b"")):
        return None
    try:
        document = json.loads(read_text(path.read_bytes(), request.encoding, path.name), strict=False)
    except json.JSONDecodeError:
        return None
    if not isinstance(document, dict):
        return None
    if document.get("type") == "Topology":
        return _read_topology(document, path, request)
    return _read_feature_set(document, path, request) if _is_feature_set(document) else None


def _read_topology(document: dict[str, Any], path: Path, request: ReadRequest) -> Contents:
    """GDAL decodes the arcs. It would turn ids and values of mixed types into text, so we read those."""
    objects = document.get("objects")
    layers = {}
    for name, each in objects.items() if isinstance(objects, dict) else ():
        is_collection = isinstance(each, dict) and each.get("type") == "GeometryCollection"
        layers[name] = _objects(each.get("geometries") if is_collection else [each])
    name = choose_layer(list(layers), [name for name in layers if layers[name]], request.layer)
    members = layers[name]
    properties = _objects([each.get("properties") or {} for each in members])
    (attributes := GrowingRecords()).add(properties, [each.get("id") for each in members])
    columns, id_column = attributes.pop_columns()
    shapes = [
        {key: each[key] for key in ("type", "arcs", "coordinates") if key in each} | {"id": str(row)}
        for row, each in enumerate(members)
        if each.get("type") is not None
    ]
    if any(each["type"] == "GeometryCollection" for each in shapes):
        raise ValueError("GDAL doesn't read a geometry collection inside another")
    bare = {"type": "Topology", "arcs": []} | document
    bare["objects"] = {"shapes": {"type": "GeometryCollection", "geometries": shapes}}
    contents = _through_gdal(bare, path, ".topojson")
    if contents.features is None or len(contents) != len(shapes):
        raise ValueError("some of its geometry is malformed")
    found = {int(row): at for at, row in enumerate(contents.column("id").to_pylist())}
    geometry = contents.features.wkb.take(pa.array(map(found.get, range(len(members))), pa.int64()))
    features = Features(contents.features.crs, wkb=geometry)
    return Contents(columns, len(members), features, id_column=id_column, layer_name=name)


def _is_feature_set(document: dict[str, Any]) -> bool:
    features = document.get("features")
    first = features[0] if isinstance(features, list) and features else None
    if not isinstance(first, dict) or first.keys() & {"type", "properties"}:
        return False
    return "attributes" in first or str(document.get("geometryType")).startswith("esriGeometry")


def _read_feature_set(document: dict[str, Any], path: Path, request: ReadRequest) -> Contents:
    """GDAL types the attributes that `fields` declares, and would drop the others."""
    choose_layer([path.stem], [path.stem], request.layer)
    if document.get("exceededTransferLimit"):
        notice(f"{path.name} holds only part of its layer: the server stopped at its limit on rows.")
    features = _objects(document["features"])
    # Servers repeat an object id in the rows of a join, of which GDAL would keep one.
    fields = [
        each | {"type": "esriFieldTypeBigInteger"} if each.get("type") == "esriFieldTypeOID" else each
        for each in _objects(document.get("fields") or [])
    ]
    contents = _through_gdal({"fieldAliases": {}} | document | {"fields": fields}, path, ".esrijson")
    if len(contents) != len(features):
        raise ValueError("some of its features are malformed")
    attributes = lists_by_name(_objects([each.get("attributes") or {} for each in features]))
    others = {name: Column.from_objects(each) for name, each in attributes if name not in contents.columns}
    return replace(contents, columns=contents.columns | others, layer_name=None)


def _through_gdal(document: dict[str, Any], path: Path, suffix: str) -> Contents:
    """GDAL knows these formats by their first members, and reads only UTF-8, so it gets a tidy copy."""
    with tempfile.TemporaryDirectory() as folder:
        tidy = Path(folder) / f"{path.stem}{suffix}"
        tidy.write_text(json.dumps(document), encoding="utf-8")
        return other_formats.read(tidy, ReadRequest())


def _objects(values: Any) -> list[dict[str, Any]]:
    if not isinstance(values, list) or not all(isinstance(each, dict) for each in values):
        raise ValueError("a list of objects holds something else")
    return values


def _both_ends(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.read(_BYTES_SEARCHED)
        file.seek(max(file.tell(), path.stat().st_size - _BYTES_SEARCHED))
        return start + file.read()
