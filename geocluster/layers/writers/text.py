"""Put the text of a file together a column at a time, in Arrow's large strings."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geocluster.coordinates.tables.text import matches
from geocluster.coordinates.wkb import byte_bounds


def join(*parts: pa.Array | str, separator: str = "") -> pa.Array:
    """Each row's parts, run together. A null part is empty."""
    return pc.binary_join_element_wise(*map(_large, (*parts, separator)), null_handling="replace")


def enclosed(*parts: pa.Array | str) -> pa.Array:
    """Each row's parts, run together, or null where any is null."""
    return pc.binary_join_element_wise(*map(_large, (*parts, "")))


def as_bytes(text: pa.Array) -> bytes:
    """All the cells, run together."""
    (first, last), data = byte_bounds(text)[[0, -1]], text.buffers()[2]
    return data[first:last].to_pybytes() if data else b""


def float_text(values: pa.Array | np.ndarray) -> pa.Array:
    """The shortest text that gives each float back, and isn't taken for an integer. NaN is null."""
    numbers = pa.array(values, from_pandas=True).cast(pa.float64())
    text = pc.if_else(pc.is_nan(numbers), None, numbers).cast(pa.large_string())
    if not (is_whole := np.asarray(pc.equal(pc.trunc(numbers), numbers).fill_null(False))).any():
        return text
    return pc.if_else(is_whole & ~matches(text, "e|inf"), enclosed(text, ".0"), text)


def respelled(text: pa.Array, pattern: str, respell: Callable[[str], str]) -> pa.Array:
    """`text`, with the few cells that match `pattern` passed through `respell`."""
    if not (found := matches(text, pattern)).any():
        return text
    new = pa.array(map(respell, text.filter(found).to_pylist()), text.type)
    return pc.replace_with_mask(text, pa.array(found), new)


def xml_escaped(text: pa.Array) -> pa.Array:
    """`text` as the content of an XML element."""
    everything = as_bytes(text)
    for character, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\r", "&#13;")):
        if character.encode() in everything:
            text = pc.replace_substring(text, character, entity)
    return text


def _large(part: pa.Array | str) -> pa.Array | pa.Scalar:
    return pa.scalar(part, pa.large_string()) if isinstance(part, str) else part
