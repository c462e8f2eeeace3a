"""Geometry from nested lists, as GeoJSON spells it. KML and GPX are read into the same form."""

from collections.abc import Callable, Hashable
from functools import partial, reduce
from operator import iadd
from typing import Any

import numpy as np
import pyarrow as pa
from pyproj import CRS

from geocluster.arrays import Floats, Ints
from geocluster.coordinates import wkb
from geocluster.coordinates.features import Features
from geocluster.coordinates.nesting import MAX_NESTING
from geocluster.errors import InputError, name_rows
from geocluster.layers.column import nested_too_deeply

_CODES = {name.lower(): code for code, name in wkb.TYPE_NAMES.items()}
_TO_MULTI = 3  # A multi-part type's code is this much above that of its parts.
_DIMENSION_CODES = {2: 0, 3: 1000, 4: 3000}
_NO_GEOMETRY = object()
_MOST_MALFORMED = 1000  # Each is found by halving its batch, which is too slow for a whole large file.
_ToLists = Callable[[list[Any], int], pa.Array]


def is_geometry(value: Any) -> bool:
    """Whether `value` is meant as a GeoJSON geometry, well formed or not."""
    if not isinstance(value, dict) or not ("coordinates" in value or "geometries" in value):
        return False
    return isinstance(name := value.get("type"), str) and name.strip().lower() in _CODES


def from_number_lists(items: list[Any], depth: int) -> pa.Array:
    """Positions (`depth` 1) or paths (2) that are Python's lists, as Arrow's. A number may be in quotes."""
    try:
        return pa.array(items, nested_type(pa.float64(), depth))
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return pa.array(_as_floats(items, depth + 1), nested_type(pa.float64(), depth))


def nested_type(leaf: pa.DataType, depth: int) -> pa.DataType:
    """Lists of `leaf`, `depth` levels deep."""
    return pa.large_list(nested_type(leaf, depth - 1)) if depth else leaf


def _as_floats(item: Any, depth: int) -> Any:
    if item is None or not depth:
        return None if item is None else float(item)
    return [_as_floats(each, depth - 1) for each in _only_lists([item])[0]]


class GrowingGeometry:
    """Geometries, encoded a batch at a time.

    `to_lists` turns positions and paths, as the format spells them, into Arrow's lists of numbers or texts.
    """

    def __init__(self, to_lists: _ToLists = from_number_lists) -> None:
        self._to_lists = to_lists
        self._pieces = [pa.array([], pa.large_binary())]
        self._malformed: list[int] = []
        self._n_rows = 0

    def add(self, geometries: list[Any]) -> None:
        """Append a row for each geometry, or None."""
        if len(self._malformed) >= _MOST_MALFORMED:
            return
        try:
            self._pieces += [_encode(geometries, self._to_lists, 0)] if geometries else []
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, IndexError, AttributeError, OverflowError):
            if half := len(geometries) // 2:
                self.add(geometries[:half])
                self.add(geometries[half:])
                return
            self._malformed.append(self._n_rows)
        self._n_rows += len(geometries)

    def features(self, crs: CRS | None) -> Features:
        """All the rows, or an error that names those that are malformed."""
        if self._malformed:
            rows = name_rows(self._malformed)
            rest = " Later rows weren't checked." * (len(self._malformed) >= _MOST_MALFORMED)
            raise InputError(f"The geometry has an unknown type or malformed coordinates in {rows}.{rest}")
        self._pieces = [pa.concat_arrays(self._pieces)]
        return Features(crs, wkb=self._pieces[0])


def _encode(geometries: list[Any], to_lists: _ToLists, depth: int) -> pa.Array:
    names = [each["type"] if each else _NO_GEOMETRY for each in geometries]
    return _in_groups(names, geometries, partial(_encode_alike, to_lists=to_lists, depth=depth))


def _in_groups(keys: list[Any], items: list[Any], encode: Callable[[Any, list[Any]], pa.Array]) -> pa.Array:
    """Encode the items that share a key together, and put them back in order."""
    if len(set(keys)) == 1:
        return encode(keys[0], items)
    groups: dict[Hashable, list[int]] = {}
    for row, key in enumerate(keys):
        groups.setdefault(key, []).append(row)
    encoded = [encode(key, [items[row] for row in rows]) for key, rows in groups.items()]
    return pa.concat_arrays(encoded).take(np.argsort(_flattened(list(groups.values()))))


def _encode_alike(name: Any, geometries: list[Any], to_lists: _ToLists, depth: int) -> pa.Array:
    if name is _NO_GEOMETRY:
        return pa.nulls(len(geometries), pa.large_binary())
    if (code := _CODES[name.strip().lower()]) != wkb.COLLECTION:
        return _encode_simple(code, [each["coordinates"] for each in geometries], to_lists)
    if depth >= MAX_NESTING:
        raise nested_too_deeply()
    members = [[part for part in each["geometries"] if part] for each in geometries]
    parts = _flattened(members)
    encoded = _encode(parts, to_lists, depth + 1) if parts else pa.array([], pa.large_binary())
    return wkb.collections(encoded, _lengths(members))


def _encode_simple(code: int, coordinates: list[Any], to_lists: _ToLists) -> pa.Array:
    """Geometries of one type. In each, a position with fewer numbers than another gets a height of 0."""
    kind, items = (code - 1) % _TO_MULTI + 1, coordinates
    counts = []  # These say how many items each list has, from the outermost lists in.
    if code > _TO_MULTI:
        items = _only_lists([each or [] for each in items])
        counts, items = [_lengths(items)], _flattened(items)
    if kind == wkb.POLYGON:
        items = _only_lists([each or [] for each in items])
        items = [rings if all(rings) else [*filter(None, rings)] for rings in items]
        counts, items = [*counts, _lengths(items)], _flattened(items)
    lists = to_lists(items if all(items) else [each or None for each in items], 1 + (kind != wkb.POINT))
    if kind != wkb.POINT:
        counts, lists = [*counts, _list_lengths(lists)], lists.flatten()
    widths, numbers = _list_lengths(lists), _numbers(lists.flatten())
    if (widths[widths > 0] if kind == wkb.POINT else widths).min(initial=2) < 2:
        raise ValueError("a position needs two numbers")
    if (widths == (width := int(widths.max(initial=2)))).all():
        vertices = numbers.reshape(-1, width)
    else:
        own_widths = np.full(len(coordinates), 2)
        np.maximum.at(own_widths, reduce(np.repeat, counts, np.arange(len(coordinates))), widths)
        if own_widths.min() < width:
            keys = own_widths.tolist()
            return _in_groups(keys, coordinates, lambda _, alike: _encode_simple(code, alike, to_lists))
        vertices = np.zeros((len(widths), width))
        vertices[widths == 0, :2] = np.nan
        vertices[np.arange(width) < widths[:, np.newaxis]] = numbers
    if kind != wkb.POINT:
        vertices, counts[-1] = _completed(vertices, counts[-1], are_rings=kind == wkb.POLYGON)
    return wkb.from_levels(code + _DIMENSION_CODES[width], vertices, counts)


def _completed(vertices: Floats, lengths: Ints, *, are_rings: bool) -> tuple[Floats, Ints]:
    """The paths, with rings closed, and the last vertex repeated in any that GEOS would find too short."""
    ends = lengths.cumsum()
    last = ends - 1
    if are_rings:
        first, final = vertices[ends - lengths], vertices[last]
        is_open = ((first != final) & ~(np.isnan(first) & np.isnan(final))).any(axis=1)
        added, last = np.maximum(is_open, 4 - lengths), ends - lengths
    else:
        added = (lengths == 1).astype(np.int64)
    if not added.any():
        return vertices, lengths
    return np.insert(vertices, ends.repeat(added), vertices[last.repeat(added)], axis=0), lengths + added


def _numbers(values: pa.Array) -> Floats:
    try:
        return values.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return np.array(values.to_pylist(), np.float64)  # Python also takes spaces around a number.


def _list_lengths(lists: pa.Array) -> Ints:
    return np.diff(lists.offsets.to_numpy()).astype(np.int64, copy=False)


def _only_lists(items: list[Any]) -> list[list[Any]]:
    if not set(map(type, items)) <= {list}:
        raise TypeError("coordinates must be in lists")
    return items


def _lengths(lists: list[list[Any]]) -> Ints:
    return np.fromiter(map(len, lists), np.int64, len(lists))


def _flattened(lists: list[list[Any]]) -> list[Any]:
    return reduce(iadd, lists, [])
