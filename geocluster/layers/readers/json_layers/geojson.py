"""Read GeoJSON or a list of records, whole or one row a line.

GDAL isn't used: it fetches a linked CRS, rewrites values of mixed types and renumbers or drops ids.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyproj import CRS

from geocluster.coordinates.crs import WGS84, read_crs
from geocluster.coordinates.features import Features
from geocluster.errors import InputError, name_rows, option
from geocluster.layers.contents import Contents, ReadRequest, choose_layer
from geocluster.layers.readers.decoding import as_utf8
from geocluster.layers.readers.json_layers.record_lists import list_in_envelope, record_columns
from geocluster.layers.readers.json_layers.texts import in_batches
from geocluster.layers.readers.nested_geometry import GrowingGeometry, is_geometry
from geocluster.layers.readers.records import GrowingRecords
from geocluster.notices import notice

LINE_DELIMITED = (".geojsonl", ".geojsons", ".geojsonseq", ".ndjson", ".jsonl")
_RECORD_SEPARATOR = b"\x1e"  # RFC 8142 puts one before each feature.
_CRS_CODE = re.compile(r"(?i)\b(EPSG|ESRI|OGC|IGNF)[:/]+(?:[\d.]*[:/])?(\w+(?:\+\d+)?)(?=$|[,&+])")
_GEOMETRY_MEMBERS = {"type", "coordinates", "geometries", "bbox", "crs"}


class _RowBatch(NamedTuple):
    """Some of the file's rows, and for each the `crs` member of the collection that holds it."""

    rows: list[Any]
    inherited: list[Any]


def read(path: Path, request: ReadRequest) -> Contents:
    """Read a FeatureCollection, bare geometry, or features or records in a sequence, list or envelope."""
    batches, so_far = _batches(path, request), _RowBatch([], [])
    for batch in batches:
        if any(map(_is_geojson, batch.rows)):
            return _from_features(chain([so_far, batch], batches), request, path.name)
        so_far.rows.extend(batch.rows)
        so_far.inherited.extend(batch.inherited)
    if strays := [row for row, each in enumerate(so_far.rows) if not isinstance(each, dict | None)]:
        raise InputError(
            f"{path.name} isn't GeoJSON or a list of records: there is no object in {name_rows(strays)}."
        )
    records = [each or {} for each in so_far.rows]
    if any(is_geometry(each.get("geometry")) for each in records):
        features = [{"geometry": each.pop("geometry", None), "properties": each} for each in records]
        return _from_features([_RowBatch(features, so_far.inherited)], request, path.name)
    return Contents(record_columns(records, request.columns), len(records))


def _batches(path: Path, request: ReadRequest) -> Iterator[_RowBatch]:
    data = path.read_bytes()
    if data.startswith(_RECORD_SEPARATOR):
        data = data.replace(_RECORD_SEPARATOR, b" ")
    texts = in_batches(data := as_utf8(data, request.encoding, path.name), path.name)
    first = list(islice(texts, 2))
    is_alone = len(first) == 1 and len(first[0]) == 1 and isinstance(first[0][0], dict)
    if is_alone and not _is_geojson(first[0][0]) and (found := list_in_envelope(first[0][0], request)):
        yield _RowBatch(found.records, [found.holder.get("crs")] * len(found.records))
        return
    choose_layer([path.stem], [path.stem], request.layer)
    yield from map(_rows_in, chain(first, texts))


def _rows_in(values: list[Any]) -> _RowBatch:
    rows, inherited = batch = _RowBatch([], [])
    for value in values:
        members, crs = value, None
        if isinstance(value, dict) and "features" in value and _is_geojson(value):
            members, crs = value["features"], value.get("crs")
        if isinstance(members, list):
            rows += members
            inherited += [crs] * len(members)
        else:
            rows.append(members)
            inherited.append(crs)
    return batch


def _from_features(batches: Iterable[_RowBatch], request: ReadRequest, file_name: str) -> Contents:
    attributes, shapes = GrowingRecords(), GrowingGeometry()
    strays: list[int] = []
    crs_names, n_rows = [], 0
    for rows, inherited in batches:
        if not rows:
            continue
        rows[:] = map(_as_feature, rows)
        strays += [row for row, each in enumerate(rows, n_rows) if each is None]
        n_rows += len(rows)
        if not strays:
            attributes.add([each.get("properties") or {} for each in rows], [each.get("id") for each in rows])
            geometries = [each.get("geometry") for each in rows]
            shapes.add(geometries)
            own = [isinstance(each, dict) and each.get("crs") for each in geometries]
            crs_names.append(_crs_names(own, [each.get("crs") for each in rows], inherited))
            geometries.clear()
        rows.clear()  # The next batch then reuses this one's memory, while it is in the CPU's cache.
    if strays:
        raise InputError(f"{file_name} isn't GeoJSON: there is no feature in {name_rows(strays)}.")
    columns, id_column = attributes.pop_columns()
    geometry = shapes.features(None)
    if not request.crs_is_given:
        geometry = _in_one_crs(geometry, pa.concat_arrays(crs_names), file_name)
    return Contents(columns, n_rows, geometry, id_column=id_column)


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


def _as_feature(value: Any) -> dict[str, Any] | None:
    """A feature however it is spelled. Its geometry stays as it was parsed, well formed or not."""
    if not isinstance(value, dict) or not isinstance(value.get("properties") or {}, dict):
        return None
    if "geometry" in value or "properties" in value:
        return value
    if "type" not in value or not value.keys() & {"coordinates", "geometries"}:
        return None
    properties = {key: value[key] for key in value if key not in _GEOMETRY_MEMBERS}
    return {"geometry": value, "properties": properties}


def _crs_names(of_geometry: list[Any], of_feature: list[Any], inherited: list[Any]) -> pa.Array:
    """For each row, the name in its innermost `crs` member. PostGIS puts one on each geometry."""
    members = inherited
    if any(of_geometry) or any(of_feature):
        members = [a or b or c for a, b, c in zip(of_geometry, of_feature, inherited, strict=True)]
    if members and members.count(members[0]) == len(members):
        return pa.DictionaryArray.from_arrays(np.zeros(len(members), np.int32), [_crs_name(members[0])])
    return pa.array(map(_crs_name, members), pa.string()).dictionary_encode()


def _in_one_crs(geometry: Features, names: pa.Array, file_name: str) -> Features:
    """`geometry` in the CRS that its rows' `names` give, or converted to WGS84 if they give several."""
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
    if not member:
        return "OGC:CRS84"
    details = member.get("properties") if isinstance(member, dict) else {"name": member}
    details = details if isinstance(details, dict) else {}
    name = str(details.get("name") or f"EPSG:{details.get('code', '')}")
    return name.strip()[-200:].encode(errors="replace").decode() or "blank"


def _named_crs(name: str, file_name: str) -> CRS | None:
    """The CRS that the 2008 specification let a file name, with every part of a compound one.

    A link to one is never followed.
    """
    codes = [f"{authority.upper()}:{code}" for authority, code in _CRS_CODE.findall(name)]
    if not codes:
        raise InputError(f"{file_name} gives its CRS as a link or an unknown name. Set {option('crs')}.")
    return WGS84 if len(codes) == 1 and codes[0].upper().endswith(":CRS84") else read_crs("+".join(codes))
