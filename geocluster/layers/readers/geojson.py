"""Read GeoJSON, whole or one feature a line.

GDAL isn't used: it fetches a linked CRS, rewrites values of mixed types and renumbers or drops ids.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyproj import CRS

from geocluster.errors import InputError, name_rows, option
from geocluster.geometry.crs import WGS84, read_crs
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents, Request, free_name
from geocluster.layers.readers.decoding import read_text
from geocluster.layers.readers.nested_geometry import features_from_nested
from geocluster.layers.readers.records import lists_by_name

LINE_DELIMITED = (".geojsonl", ".geojsons", ".geojsonseq", ".ndjson", ".jsonl")
_RECORD_SEPARATOR = b"\x1e"  # RFC 8142 puts one before each feature.
_BETWEEN_TEXTS = re.compile(r"\s*")
_CRS_CODE = re.compile(r"(?i)\b(EPSG|ESRI|OGC|IGNF)[:/]+(?:[\d.]*[:/])?(\w+)$")


def read(path: Path, request: Request) -> Contents:
    """Read a FeatureCollection, a sequence or list of features, or bare geometry."""
    features, declared = [], []
    data = path.read_bytes()
    if data.startswith(_RECORD_SEPARATOR):
        data = data.replace(_RECORD_SEPARATOR, b" ")
    for value in _json_values(read_text(data, request.encoding, path.name), path.name):
        if isinstance(value, dict) and value.get("crs") and value["crs"] not in declared:
            declared.append(value["crs"])
        members = value.get("features", [value]) if isinstance(value, dict) else value
        features.extend(members if isinstance(members, list) else [members])
    features = [_as_feature(each) for each in features]
    if strays := [row for row, feature in enumerate(features) if feature is None]:
        raise InputError(f"{path.name} isn't GeoJSON: there is no feature in {name_rows(strays)}.")

    records = [feature.get("properties") or {} for feature in features]
    columns = {name: Column.from_objects(values) for name, values in lists_by_name(records)}
    ids, id_column = [feature.get("id") for feature in features], None
    if any(each is not None for each in ids):
        id_column = free_name("id", columns)
        columns = {id_column: Column.from_objects(ids)} | columns
    crs = None if request.crs_is_given else _declared_crs(declared, path.name)
    geometry = features_from_nested([feature.get("geometry") for feature in features], crs)
    return Contents(columns, len(features), geometry, id_column=id_column)


def _json_values(text: str, file_name: str) -> Iterator[Any]:
    decoder = json.JSONDecoder(strict=False)
    position = 0
    while (gap := _BETWEEN_TEXTS.match(text, position)) and gap.end() < len(text):
        try:
            value, position = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            raise InputError(
                f"{file_name} is cut short or isn't valid JSON: at line {error.lineno:,}, column "
                f"{error.colno:,}, {error.msg[0].lower()}{error.msg[1:].removesuffix(' at')}."
            ) from None
        yield value


def _as_feature(value: Any) -> Any:
    if not isinstance(value, dict) or not isinstance(value.get("properties") or {}, dict):
        return None
    if "geometry" in value or "properties" in value:
        return value
    return {"geometry": value} if "type" in value and value.keys() & {"coordinates", "geometries"} else None


def _declared_crs(declared: list[Any], file_name: str) -> CRS | None:
    """The CRS that the 2008 specification let a file name. A link to one is never followed."""
    if not declared:
        return WGS84
    details = declared[0].get("properties") if isinstance(declared[0], dict) else {"name": declared[0]}
    details = details if isinstance(details, dict) else {}
    code = _CRS_CODE.search(str(details.get("name") or f"EPSG:{details.get('code', '')}").strip()[-200:])
    if code is None or len(declared) > 1:
        raise InputError(
            f"{file_name} gives its CRS as a link, an unknown name or several names. Set {option('crs')}."
        )
    return WGS84 if code[2].upper() == "CRS84" else read_crs(f"{code[1]}:{code[2]}")
