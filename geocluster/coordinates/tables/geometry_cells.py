"""Geometry in the cells of a table, as databases export it: WKT, WKB as bytes or hex, or GeoJSON."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyproj import CRS

from geocluster.coordinates.crs import WGS84, read_crs
from geocluster.coordinates.features import Features
from geocluster.coordinates.nesting import check_json_nesting, check_wkt_nesting
from geocluster.coordinates.tables.text import (
    WKT_START,
    Unreadable,
    blank_missing,
    is_text,
    matches,
    mostly_match,
    report_unreadable,
    sample_filled,
)
from geocluster.coordinates.wkb import parse_wkb
from geocluster.errors import InputError, option

WKT, WKB, GEOJSON = "WKT", "WKB", "GeoJSON"
_HEX = r"(?i)^\s*(\\x|0x)?(0[01]([0-9a-f]{2}){8,})\s*$"
_GEOJSON = r'(?s)^\s*\{.*"(coordinates|geometries)"\s*:\s*\['
_GEOJSON_TYPE = r'"type"\s*:\s*"((Multi)?(Point|LineString|Polygon)|GeometryCollection)"'


def geometry_encoding(values: pa.Array) -> str | None:
    """How most of a column's cells spell geometry, if they do."""
    if is_text(values):
        if mostly_match(values, WKT_START):
            return WKT
        if mostly_match(values, _GEOJSON) and mostly_match(values, _GEOJSON_TYPE):
            return GEOJSON
        if not mostly_match(values, _HEX):
            return None
    elif not (pa.types.is_binary(values.type) or pa.types.is_large_binary(values.type)):
        return None
    # Long codes and other bytes can start as WKB does, so a sample is parsed to be sure.
    try:
        shapes = parse_wkb(_as_bytes(sample_filled(values)))
    except InputError:
        return WKB  # It is nested too deeply. Reading the whole column will name the row.
    return WKB if 2 * (~shapely.is_missing(shapes)).sum() > len(shapes) else None


def read_geometry_cells(
    values: pa.Array, column: str, crs: CRS | None, unreadable: list[Unreadable] | None = None
) -> Features:
    """Read a column for which `geometry_encoding` has an answer. `crs` overrides any that the cells name."""
    encoding = geometry_encoding(values)
    cells = blank_missing(values) if is_text(values) else pc.if_else(matches(values, "^$"), None, values)
    with np.errstate(invalid="ignore", over="ignore"):
        found, crs_names = {WKT: _from_wkt, WKB: _from_wkb, GEOJSON: _from_geojson}[str(encoding)](cells)
    failed = shapely.is_missing(found) & np.asarray(cells.is_valid())
    report_unreadable(values, failed, f"Column {column!r} isn't valid {encoding}", unreadable)
    return Features(crs or _one_crs(crs_names, column), shapes=found)


def holds_more_than_geometry(values: pa.Array, encoding: str) -> bool:
    """Whether any cell is a whole GeoJSON feature, which may have properties."""
    return encoding == GEOJSON and bool(matches(values, '"Feature').any())


def _from_wkt(text: pa.Array) -> tuple[np.ndarray, list[str]]:
    """The shapes, and the names of the CRSs that their cells declare."""
    names = []
    if matches(text, "(?i)^SRID=").any():
        names = [f"EPSG:{code}" for code in _distinct(text, r"(?i)^SRID=0*(?P<code>[1-9]\d*);")]
        text = pc.replace_substring_regex(text, r"(?i)^SRID=\d+;", "")
    check_wkt_nesting(text)
    # Curves can't be clustered, and GEOS would take a NUL for the end of the text.
    text = pc.if_else(matches(text, r"(?i)CURVE|CIRCULAR|SURFACE|\x00"), None, text)
    return shapely.from_wkt(text.to_numpy(zero_copy_only=False), on_invalid="ignore"), names


def _from_wkb(cells: pa.Array) -> tuple[np.ndarray, list[str]]:
    shapes = parse_wkb(_as_bytes(cells))
    return shapes, [f"EPSG:{code}" for code in np.unique(shapely.get_srid(shapes)) if code > 0]


def _from_geojson(text: pa.Array) -> tuple[np.ndarray, list[str]]:
    check_json_nesting(text)
    shapes = shapely.from_geojson(text.to_numpy(zero_copy_only=False), on_invalid="ignore")
    declaring = text.filter(matches(text, r'"crs"\s*:\s*[{"]'))
    named = pc.extract_regex(declaring, r'(?s)"crs"\s*:\s*(?:\{.*?"name"\s*:\s*)?"(?P<name>[\w:.,/]+)"')
    return shapes, pc.struct_field(named, 0).fill_null("").unique().to_pylist()


def _as_bytes(cells: pa.Array) -> pa.Array:
    if not is_text(cells):
        return cells
    digits = pc.replace_substring_regex(pc.if_else(matches(cells, _HEX), cells, None), r"(?i)\s|\\x|0x", "")
    return pa.array([each and bytes.fromhex(each) for each in digits.to_pylist()], pa.large_binary())


def _distinct(text: pa.Array, pattern: str) -> list[str]:
    return pc.struct_field(pc.extract_regex(text, pattern), 0).drop_null().unique().to_pylist()


def _one_crs(names: list[str], column: str) -> CRS | None:
    if len(names) > 1:
        raise InputError(f"Column {column!r} mixes several SRIDs. Convert it to one CRS.")
    if names == [""]:
        raise InputError(
            f"Column {column!r} gives its CRS as a link or an unknown name. Set {option('crs')}."
        )
    return next((WGS84 if name.upper().endswith("CRS84") else read_crs(name) for name in names), None)
