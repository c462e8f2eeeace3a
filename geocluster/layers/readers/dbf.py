"""The layout of a shapefile's attribute table, and its undecoded text."""

import re
import struct
from pathlib import Path

import numpy as np

from geocluster.errors import InputError

HEADER = struct.Struct("<4BIHH20x")
FIELD = struct.Struct("<11sc4xBB14x")


def inspect(path: Path) -> tuple[int, bytes]:
    """The number of records, and the undecoded names and text without their padding."""
    data = path.read_bytes()
    *_, n_records, header_bytes, record_bytes = HEADER.unpack(data[: HEADER.size].ljust(HEADER.size, b"\xff"))
    if len(data) < header_bytes + n_records * record_bytes:
        raise InputError(f"{path.name} is cut short.")
    records = np.frombuffer(data, np.uint8, n_records * record_bytes, header_bytes).reshape(
        n_records, record_bytes
    )
    names, holds_text = [], np.zeros(record_bytes, bool)
    start = 1
    for offset in range(HEADER.size, header_bytes - FIELD.size + 1, FIELD.size):
        if data[offset : offset + 1] == b"\r":
            break
        name, kind, width, _ = FIELD.unpack_from(data, offset)
        names.append(name.partition(b"\0")[0])
        holds_text[start : start + width] = kind == b"C"
        start += width
    return n_records, re.sub(rb"[\0 ]+", b" ", b" ".join([*names, records[:, holds_text].tobytes(), b""]))
