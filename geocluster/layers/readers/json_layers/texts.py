"""Parse JSON a batch of rows at a time, since Python's objects take ten times the room of their text."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any, Literal

import msgspec
import numpy as np

from geocluster.errors import InputError

_BYTES_PER_BATCH = 1 << 20
_BETWEEN_TEXTS = re.compile(r"\s*")


class _Collection(msgspec.Struct):
    type: Literal["FeatureCollection"]
    features: list[msgspec.Raw]
    crs: Any = None


def in_batches(data: bytes, file_name: str) -> Iterator[list[Any]]:
    """The JSON texts in UTF-8 `data`. A long list or FeatureCollection comes as several shorter ones."""
    outline = _outline(data) or _outline_with_nan(data)
    if outline is None:
        yield parse(data, file_name)
        return
    whole, members = outline
    ends = np.fromiter(map(len, members), np.int64, len(members)).cumsum() // _BYTES_PER_BATCH
    cuts = [0, *np.flatnonzero(np.diff(ends)) + 1, len(members)]
    for start, end in pairwise(cuts):
        text = b"\n".join(members[start:end])
        members[start:end] = [None] * (end - start)  # Free the views, since a million take 60 MB.
        rows = parse(text, file_name)
        if isinstance(whole, _Collection):
            yield [{"type": whole.type, "features": rows, "crs": whole.crs}]
        else:
            yield rows if whole is None else [rows]


def _outline(data: bytes | bytearray) -> tuple[Any, list[Any]] | None:
    """The one collection or list in `data`, if that is what it holds, and views of its members' text."""
    with suppress(msgspec.DecodeError):
        whole = msgspec.json.decode(data, type=_Collection | list[msgspec.Raw])
        return whole, whole.features if isinstance(whole, _Collection) else whole
    with suppress(msgspec.DecodeError):
        return None, msgspec.json.Decoder(msgspec.Raw).decode_lines(data)
    return None


def _outline_with_nan(data: bytes) -> tuple[Any, list[Any]] | None:
    """`_outline` for a file with Python's NaN, which JSON lacks. Each is masked while the views are made."""
    masked = bytearray(data.replace(b"NaN", b"[ ]"))
    outline = _outline(masked)
    masked[:] = data
    return outline


def parse(data: bytes, file_name: str) -> list[Any]:
    """The values of a sequence of JSON texts."""
    try:
        return msgspec.json.Decoder().decode_lines(data)
    except msgspec.DecodeError:
        return list(_parse_leniently(data.decode(), file_name))


def _parse_leniently(text: str, file_name: str) -> Iterator[Any]:
    """Python's own parser is slower, but it takes NaN and line breaks in text, and says where a fault is."""
    decoder = json.JSONDecoder(strict=False)
    position = 0
    while (gap := _BETWEEN_TEXTS.match(text, position)) and gap.end() < len(text):
        try:
            value, position = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            raise InputError(
                f"{file_name} is cut short or isn't valid JSON: at line {error.lineno:,}, column "
                f"{error.colno:,}, {error.msg[0].lower()}{error.msg[1:].removesuffix(' at')}."
            ) from None
        yield value
