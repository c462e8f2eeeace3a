"""Read GeoJSON or a list of records, whole or one row a line.

GDAL isn't used: it fetches a linked CRS, rewrites values of mixed types and renumbers or drops ids.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyproj import CRS

from geocluster.coordinates.crs import WGS84, read_crs
from geocluster.coordinates.features import Features
from geocluster.errors import InputError, name_rows, option
from geocluster.layers.contents import Contents, Request, choose_layer
from geocluster.layers.readers.decoding import read_text
from geocluster.layers.readers.json_layers.record_lists import list_in_envelope, record_columns
from geocluster.layers.readers.nested_geometry import features_from_nested, is_geometry
from geocluster.layers.readers.records import columns_with_ids
from geocluster.notices import notice

LINE_DELIMITED = (".geojsonl", ".geojsons", ".geojsonseq", ".ndjson", ".jsonl")
_RECORD_SEPARATOR = b"\x1e"  # RFC 8142 puts one before each feature.
_BETWEEN_TEXTS = re.compile(r"\s*")
_CRS_CODE = re.compile(r"(?i)\b(EPSG|ESRI|OGC|IGNF)[:/]+(?:[\d.]*[:/])?(\w+(?:\+\d+)?)(?=$|[,&+])")
_GEOMETRY_MEMBERS = {"type", "coordinates", "geometries", "bbox", "crs"}


def read(path: Path, request: Request) -> Contents:
    """Read a FeatureCollection, bare geometry, or features or records in a sequence, list or envelope."""
    data = path.read_bytes()
    if data.startswith(_RECORD_SEPARATOR):
        data = data.replace(_RECORD_SEPARATOR, b" ")
    values = list(_json_values(read_text(data, request.encoding, path.name), path.name))
    found = None
    if len(values) == 1 and isinstance(values[0], dict) and not _is_geojson(values[0]):
        found = list_in_envelope(values[0], request)
    if found is None:
        choose_layer([path.stem], [path.stem], request.layer)
    rows, inherited = [], []
    for members, holder in map(_rows_in, values) if found is None else [found]:
        rows.extend(members)
        inherited.extend([holder.get("crs")] * len(members))

    if any(map(_is_geojson, rows)):
        return _from_features(rows, inherited, request, path.name)
    if strays := [row for row, each in enumerate(rows) if not isinstance(each, dict | None)]:
        raise InputError(
            f"{path.name} isn't GeoJSON or a list of records: there is no object in {name_rows(strays)}."
        )
    records = [each or {} for each in rows]
    if any(is_geometry(each.get("geometry")) for each in records):
        features = [{"geometry": each.pop("geometry", None), "properties": each} for each in records]
        return _from_features(features, inherited, request, path.name)
    return Contents(record_columns(records, request.columns), len(records))


def _from_features(rows: list[Any], inherited: list[Any], request: Request, file_name: str) -> Contents:
    features = [_as_feature(each) for each in rows]
    if strays := [row for row, feature in enumerate(features) if feature is None]:
        raise InputError(f"{file_name} isn't GeoJSON: there is no feature in {name_rows(strays)}.")
    records = [feature.get("properties") or {} for feature in features]
    columns, id_column = columns_with_ids(records, [feature.get("id") for feature in features])
    geometry = features_from_nested([feature.get("geometry") for feature in features], None)
    if not request.crs_is_given:
        geometry = _in_one_crs(geometry, list(map(_crs_member, features, inherited)), file_name)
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


def _is_geojson(value: Any) -> bool:
    """Whether `value` is a collection, a feature or a geometry. Hand-made ones often have no `type`."""
    if not isinstance(value, dict):
        return False
    if value.get("type") in ("Feature", "FeatureCollection") or is_geometry(value):
        return True
    if isinstance(members := value.get("features"), list):
        return any(map(_is_geojson, members))
    if isinstance(geometry := value.get("geometry"), dict) and "type" in geometry:
        return "properties" in value or value.keys() <= {"id", "geometry"}
    return value.keys() - {"id"} == {"geometry", "properties"}


def _rows_in(value: Any) -> tuple[list[Any], dict[str, Any]]:
    """The rows in one of the file's JSON texts, and the collection that holds them."""
    if _is_geojson(value) and "features" in value:
        return value["features"] if isinstance(value["features"], list) else [value["features"]], value
    return value if isinstance(value, list) else [value], {}


def _as_feature(value: Any) -> Any:
    if not isinstance(value, dict) or not isinstance(value.get("properties") or {}, dict):
        return None
    if "geometry" in value or "properties" in value:
        return value
    if "type" not in value or not value.keys() & {"coordinates", "geometries"}:
        return None
    return {
        "geometry": value,
        "properties": {key: value[key] for key in value if key not in _GEOMETRY_MEMBERS},
    }


def _crs_member(feature: dict[str, Any], inherited: Any) -> Any:
    """The innermost `crs` member. PostGIS puts one on each geometry."""
    geometry = feature.get("geometry") or {}
    return geometry.get("crs") or feature.get("crs") or inherited


def _in_one_crs(geometry: Features, members: list[Any], file_name: str) -> Features:
    """`geometry` in the CRS that its rows' `members` name, or converted to WGS84 if they name several."""
    names = pa.array([_crs_name(member) if member else "OGC:CRS84" for member in members], pa.string())
    distinct = (names.filter(geometry.wkb.is_valid()) or names).unique().to_pylist()
    systems = {name: _named_crs(name, file_name) for name in distinct}
    first = next(iter(systems.values()))
    if all(crs == first for crs in systems.values()):
        return geometry.with_crs(first)
    converted = geometry.wkb
    for name, crs in systems.items():
        own = pc.equal(names, name)
        part = Features(crs, wkb=pc.if_else(own, geometry.wkb, None)).in_wgs84()
        converted = pc.if_else(own, part.wkb, converted)
    notice(f"The features of {file_name} are in several CRSs, so they are all converted to WGS84.")
    return Features(WGS84, wkb=converted)


def _crs_name(member: Any) -> str:
    details = member.get("properties") if isinstance(member, dict) else {"name": member}
    details = details if isinstance(details, dict) else {}
    return str(details.get("name") or f"EPSG:{details.get('code', '')}").strip()[-200:] or "blank"


def _named_crs(name: str, file_name: str) -> CRS | None:
    """The CRS that the 2008 specification let a file name, with every part of a compound one.

    A link to one is never followed.
    """
    codes = [f"{authority.upper()}:{code}" for authority, code in _CRS_CODE.findall(name)]
    if not codes:
        raise InputError(f"{file_name} gives its CRS as a link or an unknown name. Set {option('crs')}.")
    return WGS84 if len(codes) == 1 and codes[0].upper().endswith(":CRS84") else read_crs("+".join(codes))
