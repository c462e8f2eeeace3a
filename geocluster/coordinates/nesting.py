"""The limit on nested geometry. GEOS reads by recursion, so a deep enough nest would crash the process."""

import re
import struct

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geocluster.errors import ROWS, InputError

MAX_NESTING = 64
_WKT_BRACKETS = re.compile(r"(?i)(COLLECTION[\sZM]*+)?\(|\)")
_JSON_BRACKETS = re.compile(r'"(?:[^"\\]|\\.)*+"?|([\[{])|([\]}])', re.DOTALL)
_SHORTEST_WKB_LEVEL_BYTES = 9
# This is the header of a point, line or polygon, alone or as the only part of a multi-part geometry.
_ONE_PART_WKB = r"^(\x01[\x04-\x06]\x00{3}\x01\x00{3})?\x01[\x01-\x03]\x00{3}"
_POINT, _LINE, _POLYGON, _COLLECTION, _ARC = 1, 2, 3, 7, 8


def check_wkt_nesting(text: pa.Array) -> None:
    """Refuse collections that lie within each other past the limit."""
    for row in _rows_over(pc.count_substring(text, "COLLECTION", ignore_case=True), MAX_NESTING):
        depths = [0]
        for bracket in _WKT_BRACKETS.finditer(text[row].as_py()):
            if bracket[0] != ")":
                depths.append(depths[-1] + bool(bracket[1]))
            elif len(depths) > 1:
                depths.pop()
            _check(depths[-1], row)


def check_json_nesting(text: pa.Array) -> None:
    """Refuse lists and objects that lie within each other past the limit."""
    # Lists of plain numbers, which are most of a geometry, add one level at most.
    outer = pc.replace_substring_regex(text, r"\[[-+.,\deE\s]*\]", "")
    for row in _rows_over(pc.count_substring_regex(outer, r"[\[{]"), MAX_NESTING - 1):
        depth = 0
        for bracket in _JSON_BRACKETS.finditer(text[row].as_py()):
            depth += bool(bracket[1]) - bool(bracket[2])
            _check(depth, row)


def check_wkb_nesting(wkb: pa.Array) -> None:
    """Refuse collections that lie within each other past the limit."""
    lengths = pc.if_else(pc.match_substring_regex(wkb, _ONE_PART_WKB), 0, pc.binary_length(wkb))
    for row in _rows_over(lengths, MAX_NESTING * _SHORTEST_WKB_LEVEL_BYTES):
        try:
            _walk_wkb(wkb[row].as_buffer(), row)
        except (struct.error, IndexError):
            continue  # The value is cut short, which GEOS reports when it gets that far.


def _walk_wkb(data: pa.Buffer, row: int) -> None:
    """Step over the coordinates from header to header, reading each header as GEOS does."""
    position, integer, parts_left = 0, "<I", [1]
    while parts_left:
        if parts_left[-1] == 0:
            parts_left.pop()
            continue
        parts_left[-1] -= 1
        integer = {0: ">I", 1: "<I"}.get(data[position], integer)
        (code,) = struct.unpack_from(integer, data, position + 1)
        dimensions, kind = divmod(code & 0xFFFF, 1000)
        has_z, has_m = dimensions in (1, 3) or bool(code >> 31), dimensions in (2, 3) or bool(code >> 30 & 1)
        vertex_bytes = 8 * (2 + has_z + has_m)
        position += 5 + 4 * (code >> 29 & 1)  # PostGIS may put an SRID after the code.
        if kind == _POINT:
            position += vertex_bytes
            continue
        (count,) = struct.unpack_from(integer, data, position)
        position += 4
        if kind in (_LINE, _ARC):
            position += count * vertex_bytes
        elif kind == _POLYGON:
            for _ in range(count):
                position += 4 + struct.unpack_from(integer, data, position)[0] * vertex_bytes
        else:
            # A multi-part geometry may stand inside the deepest collection.
            _check(len(parts_left) - (kind != _COLLECTION), row)
            parts_left.append(count)


def _rows_over(counts: pa.Array, most: int) -> list[int]:
    return np.flatnonzero(counts.fill_null(0).to_numpy() > most).tolist()


def _check(depth: int, row: int) -> None:
    if depth > MAX_NESTING:
        raise InputError(
            f"The geometry in {ROWS} is nested more than {MAX_NESTING} levels deep, which is the limit.",
            rows=[row],
        )
