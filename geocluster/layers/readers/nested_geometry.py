"""Geometry from nested lists, as GeoJSON spells it. KML and GPX are read into the same form."""

import struct
from typing import Any

import numpy as np
import pyarrow as pa
from pyproj import CRS

from geocluster.coordinates.features import Features
from geocluster.coordinates.nesting import MAX_NESTING
from geocluster.coordinates.wkb import TYPE_NAMES
from geocluster.errors import InputError, name_rows
from geocluster.layers.column import nested_too_deeply

_CODES = {name.lower(): code for code, name in TYPE_NAMES.items()}
_DIMENSION_CODES = {2: 0, 3: 1000, 4: 3000}


def is_geometry(value: Any) -> bool:
    """Whether `value` is meant as a GeoJSON geometry, well formed or not."""
    if not isinstance(value, dict) or not ("coordinates" in value or "geometries" in value):
        return False
    return isinstance(name := value.get("type"), str) and name.strip().lower() in _CODES


def features_from_nested(geometries: list[Any], crs: CRS | None) -> Features:
    """Encode each geometry, naming the rows of those that are malformed."""
    encoded: list[bytes | None] = []
    malformed = []
    for row, geometry in enumerate(geometries):
        try:
            encoded.append(_encode(geometry, 0) if geometry else None)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, IndexError, AttributeError, OverflowError):
            malformed.append(row)
    if malformed:
        raise InputError(
            f"The geometry has an unknown type or malformed coordinates in {name_rows(malformed)}."
        )
    return Features(crs, wkb=pa.array(encoded, pa.large_binary()))


def _encode(geometry: dict[str, Any], depth: int) -> bytes:
    code = _CODES[geometry["type"].strip().lower()]
    if code == _CODES["geometrycollection"]:
        if depth >= MAX_NESTING:
            raise nested_too_deeply()
        parts = [_encode(part, depth + 1) for part in geometry["geometries"] if part]
        dimensions = max((struct.unpack_from("<I", part, 1)[0] // 1000 for part in parts), default=0)
        return struct.pack("<BII", 1, code + 1000 * dimensions, len(parts)) + b"".join(parts)
    coordinates = geometry["coordinates"] or []
    return _encode_simple(code, coordinates, _width(coordinates))


def _encode_simple(code: int, coordinates: list[Any], width: int) -> bytes:
    header = struct.pack("<BI", 1, code + _DIMENSION_CODES[width])
    if code == _CODES["point"]:
        return header + _vertices([coordinates or [None, None]], width)
    if code == _CODES["linestring"]:
        return header + _path(coordinates * 2 if len(coordinates) == 1 else coordinates, width)
    if code == _CODES["polygon"]:
        rings = [ring if ring[0] == ring[-1] else [*ring, ring[0]] for ring in coordinates if ring]
        parts = [_path(ring + ring[-1:] * (4 - len(ring)), width) for ring in rings]
    else:
        parts = [_encode_simple(code - 3, part, width) for part in coordinates]
    return header + struct.pack("<I", len(parts)) + b"".join(parts)


def _width(coordinates: list[Any], depth: int = 0) -> int:
    """The most numbers in any position. Positions with fewer get a height of 0."""
    if not coordinates or not isinstance(coordinates[0], list):
        return max(len(coordinates), 2)
    if depth > 2:
        raise ValueError("nested too deeply")
    if coordinates[0] and not isinstance(coordinates[0][0], list):
        return max(map(len, coordinates))
    return max(_width(part, depth + 1) for part in coordinates)


def _path(positions: list[Any], width: int) -> bytes:
    return struct.pack("<I", len(positions)) + (_vertices(positions, width) if positions else b"")


def _vertices(positions: list[Any], width: int) -> bytes:
    if (narrowest := min(map(len, positions))) < 2:
        raise ValueError("a position needs two numbers")
    if narrowest < width:
        positions = [[*position, 0, 0][:width] for position in positions]
    return np.array(positions, "<f8").reshape(len(positions), width).tobytes()
