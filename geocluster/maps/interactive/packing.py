"""Write what a page shows as JSON, with its long columns compressed. `browser/unpack.js` reads it."""

import json
import zlib
from base64 import b64encode
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LONGEST_PLAIN = 1_000


def to_json(contents: Any) -> str:
    """JSON that is safe inside a script element. Its arrays must hold either text or 32-bit integers."""
    text = json.dumps(contents, default=_column, separators=(",", ":"), allow_nan=False)
    return text.replace("<", "\\u003c")


def _column(values: NDArray[Any]) -> Any:
    if len(values) <= _LONGEST_PLAIN:
        return values.tolist()
    if values.dtype == object:
        return {"packed": "texts", "bytes": _deflated(json.dumps(values.tolist()).encode())}
    # Neighbouring vertices differ little. With the sign in the lowest bit, the high bytes are runs of zeros.
    steps = np.ediff1d(values, to_begin=values[0]).astype(np.int32)
    by_byte = ((steps << 1) ^ (steps >> 31)).astype("<i4").view(np.uint8).reshape(-1, 4).T
    return {"packed": "integers", "bytes": _deflated(by_byte.tobytes())}


def _deflated(data: bytes) -> str:
    return b64encode(zlib.compress(data, level=1)).decode()
