"""Well-known binary, read and written straight in Arrow's buffers: a million points need no objects."""

import struct

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from geocluster.arrays import Floats, Ints
from geocluster.coordinates.nesting import check_wkb_nesting

TYPE_NAMES = {
    1: "Point",
    2: "LineString",
    3: "Polygon",
    4: "MultiPoint",
    5: "MultiLineString",
    6: "MultiPolygon",
    7: "GeometryCollection",
}
POINT, POLYGON, COLLECTION = 1, 3, 7
_POINT = np.dtype([("little_endian", "u1"), ("code", "<u4"), ("x", "<f8"), ("y", "<f8")])
_HEADER = np.dtype([("little_endian", "u1"), ("code", "<u4")])


def parse_wkb(wkb: pa.Array) -> np.ndarray:
    """Shapely objects, with None for a null and for a value that is damaged."""
    check_wkb_nesting(wkb)
    with np.errstate(invalid="ignore"):
        return shapely.from_wkb(wkb.to_numpy(zero_copy_only=False), on_invalid="fix")


def point_coordinates(wkb: pa.Array) -> tuple[Floats, Floats] | None:
    """x and y with NaN for nulls, or None unless all values are little-endian points."""
    points = _leading(wkb, _POINT)
    if points is None or not (points["little_endian"].all() and _are_whole_points(wkb, points["code"])):
        return None
    filled = np.asarray(wkb.is_valid())
    x, y = np.full((2, len(wkb)), np.nan)
    x[filled], y[filled] = points["x"], points["y"]
    return x, y


def from_points(x: Floats, y: Floats) -> pa.Array:
    """Encode points, with null where a coordinate is NaN."""
    points = np.empty(len(x), _POINT)
    points["little_endian"], points["code"], points["x"], points["y"] = 1, 1, x, y
    packed = pa.Array.from_buffers(pa.binary(_POINT.itemsize), len(x), [None, pa.py_buffer(points)])
    return pc.if_else(np.isnan(x) | np.isnan(y), None, packed.cast(pa.large_binary()))


def from_levels(code: int, vertices: Floats, counts: list[Ints]) -> pa.Array:
    """Encode geometries of one type. `counts` has the number of items in each list, outermost first."""
    is_multi = code % 1000 > 3
    encoded = _as_binary(vertices.astype("<f8", copy=False))
    levels, header = counts[is_multi:], struct.pack("<BI", 1, code - 3 * is_multi)
    for each in reversed(levels[1:]):
        encoded = _counted(encoded, each)
    encoded = _counted(encoded, levels[0], header) if levels else _joined(header, encoded)
    return _counted(encoded, counts[0], struct.pack("<BI", 1, code)) if is_multi else encoded


def collections(parts: pa.Array, counts: Ints) -> pa.Array:
    """Encode geometry collections, which take `counts` of the `parts` each, and the most of their axes."""
    headers = np.zeros(len(counts), _HEADER)
    if (own := _leading(parts, _HEADER)) is not None:
        np.maximum.at(headers["code"], np.repeat(np.arange(len(counts)), counts), own["code"] // 1000 * 1000)
    headers["little_endian"] = 1
    headers["code"] += COLLECTION
    return _counted(parts, counts, _as_binary(headers))


def _counted(items: pa.Array, counts: Ints, header: bytes | pa.Array = b"") -> pa.Array:
    """Runs of `counts` items, each after a `header` and its count."""
    return _joined(header, _as_binary(counts.astype("<u4")), run_together(items, counts))


def byte_bounds(items: pa.Array) -> Ints:
    """Where each item of large binary or text starts in the array's data, and then where the last ends."""
    return np.frombuffer(items.buffers()[1], np.int64)[items.offset : items.offset + len(items) + 1]


def run_together(items: pa.Array, counts: Ints) -> pa.Array:
    """Join each run of `counts` neighbours in an array of large binary or text, without a copy."""
    ends = byte_bounds(items)[np.concatenate([[0], counts.cumsum()])]
    return pa.Array.from_buffers(items.type, len(counts), [None, pa.py_buffer(ends), items.buffers()[2]])


def _as_binary(rows: np.ndarray) -> pa.Array:
    ends = np.arange(len(rows) + 1, dtype=np.int64) * rows[:1].nbytes
    return pa.Array.from_buffers(pa.large_binary(), len(rows), [None, *map(pa.py_buffer, (ends, rows))])


def _joined(*parts: bytes | pa.Array) -> pa.Array:
    arrays = (
        pa.scalar(each, pa.large_binary()) if isinstance(each, bytes) else each for each in (*parts, b"")
    )
    return pc.binary_join_element_wise(*arrays)


def type_codes(wkb: pa.Array) -> Ints:
    """The distinct ISO type codes: 1 to 7, plus 1000 for Z, 2000 for M or 3000 for both."""
    headers = _leading(wkb, _HEADER)
    if headers is None:
        return np.empty(0, np.int64)
    codes = np.where(headers["little_endian"], headers["code"], headers["code"].byteswap())
    codes = np.asarray(pc.unique(codes), np.int64)
    # PostGIS marks Z and M with the two highest bits instead.
    return np.unique((codes & 0xFFFF) + 1000 * (codes >> 31) + 2000 * (codes >> 30 & 1))


def _are_whole_points(wkb: pa.Array, codes: np.ndarray) -> bool:
    if (codes == 1).all():
        return True
    lengths = pc.binary_length(wkb).drop_null().to_numpy()
    needed = np.select([codes == 1, (codes == 1001) | (codes == 2001), codes == 3001], [21, 29, 37], np.inf)
    return bool((lengths >= needed).all())


def _leading(wkb: pa.Array, layout: np.dtype) -> np.ndarray | None:
    """The first bytes of each non-null value, or None if there is none or one is too short."""
    filled = wkb.drop_null()
    if len(filled) == 0 or pc.min(pc.binary_length(filled)).as_py() < layout.itemsize:
        return None
    return np.frombuffer(pc.binary_slice(filled, 0, layout.itemsize).buffers()[2], layout, len(filled))
