"""Bytes to text."""

import codecs

import chardet

from geocluster.errors import InputError, option
from geocluster.notices import notice

# More candidates, such as cp1250, would be mistaken for cp1252 in short files.
_LIKELY = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "cp1252",
    "cp932",
    "gb18030",
    "cp949",
)


def choose_encoding(data: bytes, given: str | None, file_name: str) -> str:
    """The codec for `data`: the one given, or else chardet's choice, which a notice names."""
    if given is not None:
        try:
            "".encode(given)
        except LookupError:
            raise InputError(f"{option('encoding')} names no known encoding: {given!r}.") from None
        return codecs.lookup(given).name
    chosen = chardet.detect(data, max_bytes=len(data), include_encodings=_LIKELY, compat_names=False)[
        "encoding"
    ]
    if chosen is None:
        raise InputError(f"{file_name} doesn't look like text. If it is, name its {option('encoding')}.")
    if chosen not in ("ascii", "utf-8", "utf-8-sig"):
        notice(f"{file_name} is read as {chosen}. If its text looks wrong, set {option('encoding')}.")
    return chosen


def decode(data: bytes, encoding: str, file_name: str) -> str:
    """Decode all of `data`, without its byte-order mark."""
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(f"{file_name} isn't valid {encoding}. Name its {option('encoding')}.") from None


def read_text(data: bytes, given: str | None, file_name: str) -> str:
    """The text of a whole file."""
    return decode(data, choose_encoding(data, given, file_name), file_name)
