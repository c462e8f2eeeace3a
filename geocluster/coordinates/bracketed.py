"""Coordinates in nested brackets, as WKT and GeoJSON spell them, read with no object for each vertex.

Only well-formed geometry is read here. The rest is left to a parser that can mend it or name its fault.
"""

import numpy as np
import pyarrow as pa

from geocluster.arrays import Floats, Ints
from geocluster.compiler import kernel
from geocluster.coordinates import wkb

_OTHER, _DIGIT, _SPACE, _COMMA, _OPEN, _CLOSE = range(6)
_LEVELS = {1: 0, 2: 1, 3: 2, 4: 1, 5: 2, 6: 3}  # Each type's positions stand in this many levels of lists.


def _byte_roles(brackets: bytes) -> np.ndarray:
    roles = np.full(256, _OTHER, np.uint8)
    for role, characters in enumerate((b"0123456789+-.eE", b" \t\r\n", b",", brackets[:1], brackets[1:]), 1):
        roles[list(characters)] = role
    return roles


_JSON_ROLES, _WKT_ROLES = _byte_roles(b"[]"), _byte_roles(b"()")


def from_json(code: int, texts: list[bytes]) -> pa.Array | None:
    """WKB of the type `code`, from the valid JSON of each geometry's `coordinates`."""
    ends = np.fromiter(map(len, texts), np.int64, len(texts)).cumsum()
    spans = np.column_stack([np.append(0, ends[:-1]), ends])
    if (found := _numbers(b"".join(texts), spans, _JSON_ROLES, _LEVELS[code] + 1)) is None:
        return None
    numbers, breaks = found
    return _encoded(code, numbers, breaks - 1, widths=(2, 3))


def from_wkt(code: int, text: pa.Array) -> pa.Array | None:
    """WKB from large strings, each of which starts with the name of the type `code`."""
    ends, data = wkb.byte_bounds(text), text.buffers()[2]
    spans = np.column_stack([ends[:-1] + len(wkb.TYPE_NAMES[code]), ends[1:]])
    if (found := _numbers(data, spans, _WKT_ROLES, max(_LEVELS[code], 1))) is None:
        return None
    encoded = _encoded(code, *found, widths=(2,))
    return encoded if encoded is not None and len(encoded) == len(text) else None  # A point has no comma.


def _numbers(
    data: bytes | pa.Buffer, spans: Ints, roles: np.ndarray, depth: int
) -> tuple[Floats, np.ndarray] | None:
    """All the numbers, and the break before each one, if they all lie `depth` brackets deep."""
    n_bytes = int(spans[-1, 1] - spans[0, 0])
    digits, breaks = np.empty(n_bytes, np.uint8), np.empty(n_bytes // 2, np.int8)
    starts = np.empty(n_bytes // 2 + 1, np.int64)  # Memory that is never written to costs nothing.
    text = np.frombuffer(memoryview(data).toreadonly(), np.uint8)
    if (count := _split(text, spans, roles, depth, digits, starts, breaks)) < 0:
        return None
    cells = pa.Array.from_buffers(pa.large_string(), count, [None, *map(pa.py_buffer, (starts, digits))])
    try:
        return cells.cast(pa.float64()).to_numpy(), breaks[:count]
    except pa.ArrowInvalid:
        return None


def _encoded(code: int, numbers: Floats, breaks: np.ndarray, widths: tuple[int, ...]) -> pa.Array | None:
    """A break of 1 starts a position, one of 2 a list of positions too, and so on outwards."""
    counts: list[Ints] = []
    for level in range(_LEVELS[code] + 1):
        firsts = np.flatnonzero(breaks > level)
        counts, breaks = [np.diff(firsts, append=len(breaks)), *counts], breaks[firsts]
    *counts, own_widths = counts
    if (width := int(own_widths[0])) not in widths or (own_widths != width).any():
        return None
    vertices, kind = numbers.reshape(-1, width), (code - 1) % 3 + 1
    if kind != wkb.POINT and counts[-1].min() < (4 if kind == wkb.SHELL else 2):
        return None
    if kind == wkb.SHELL:
        ends = counts[-1].cumsum()
        if (vertices[ends - 1] != vertices[ends - counts[-1]]).any():
            return None
    return wkb.from_levels(code + 1000 * (width - 2), vertices, counts)


@kernel
def _split(
    text: np.ndarray,
    spans: Ints,
    roles: np.ndarray,
    depth: int,
    digits: np.ndarray,
    starts: Ints,
    breaks: np.ndarray,
) -> int:
    """Copy out each number's characters. Return how many numbers there are, or -1 if the text is irregular.

    The break before a number is 0 for a space, and for a comma 1 more than the brackets that then open.
    """
    count = n_digits = 0
    for row in range(len(spans)):
        at, end = spans[row, 0], spans[row, 1]
        opened, closed, commas, first = 0, depth, 1, count  # A row starts as if it followed another.
        while at < end:
            role = roles[text[np.uint64(at)]]
            if role == _DIGIT:
                if opened != closed or commas > 1 or (opened and not commas):
                    return -1
                if opened >= depth and count > first:
                    return -1
                starts[count], breaks[count] = n_digits, opened + commas
                # An unsigned index spares numba its test for a negative one.
                while at < end and roles[text[np.uint64(at)]] == _DIGIT:
                    digits[np.uint64(n_digits)] = text[np.uint64(at)]
                    n_digits, at = n_digits + 1, at + 1
                count, opened, closed, commas = count + 1, 0, 0, 0
                continue
            if role == _OTHER or (role == _COMMA and opened) or (role == _CLOSE and opened + commas):
                return -1
            opened += role == _OPEN
            closed += role == _CLOSE
            commas += role == _COMMA
            at += 1
        if closed != depth or opened + commas:
            return -1
    starts[count] = n_digits
    return count
