"""Bytes to text."""

import codecs
import re
from contextlib import suppress
from itertools import islice

import chardet
import pyarrow as pa

from geocluster.errors import InputError, option
from geocluster.notices import notice

_UTF8 = ("ascii", "utf-8", "utf-8-sig")
_CANDIDATES = (
    *_UTF8,
    *("utf-16", "utf-16-le", "utf-16-be"),
    *(f"cp{number}" for number in range(1250, 1258)),
    *("cp874", "cp932", "gb18030", "cp949", "big5hkscs"),
)
_SAMPLE_PASSAGES = 1000
# A passage runs on to a space or punctuation mark, so that no character of several bytes is cut.
_PASSAGE = re.compile(rb"(?s).{1,256}[^\t\n\r -/]*")
# In GB18030, a digit after a high byte is part of a character.
_BETWEEN_WORDS = re.compile(rb"[\t\n\r -9](?<![\x80-\xff][0-9])[\t\n\r -9]*")


def choose_encoding(data: bytes, given: str | None, file_name: str, code_page: str | None = None) -> str:
    """The codec for `data`: the one given, or else chardet's choice, which a notice names.

    `code_page` is the one that the file declares. Valid UTF-8 overrides it, because programs that write
    UTF-8 often leave the declaration as it was.
    """
    if given is not None:
        try:
            "".encode(given)
        except (LookupError, ValueError):
            raise InputError(f"{option('encoding')} names no known encoding: {given!r}.") from None
        return codecs.lookup(given).name
    chosen = chardet.detect(
        _words(data),
        include_encodings=_UTF8 if code_page else _CANDIDATES,
        no_match_encoding=None if code_page else "cp1252",
        compat_names=False,
    )["encoding"]
    if chosen is None and code_page:
        return code_page
    if chosen is None:
        raise InputError(f"{file_name} doesn't look like text. If it is, name its {option('encoding')}.")
    if chosen not in _UTF8:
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


def as_utf8(data: bytes, given: str | None, file_name: str) -> bytes:
    """A whole file in UTF-8, without its byte-order mark."""
    encoding = choose_encoding(data, given, file_name)
    if encoding in _UTF8:
        with suppress(pa.ArrowInvalid):
            # Arrow checks the bytes without making a string, which could be four times their size.
            pa.array([data], pa.large_binary()).cast(pa.large_string())
            return data.removeprefix(codecs.BOM_UTF8)
    return decode(data, encoding, file_name).encode()


def _words(data: bytes) -> bytes:
    """The words of the passages that aren't plain ASCII.

    chardet judges by the start of what it is shown, and expects prose. Shown a table's numbers as well, it
    takes French for Lithuanian and German for Chinese.
    """
    if data.isascii() or b"\0" in data[:1000]:  # UTF-16 can't be cut at single bytes.
        return data
    passages = (found[0] for found in _PASSAGE.finditer(data) if not found[0].isascii())
    return _BETWEEN_WORDS.sub(b" ", b"".join(islice(passages, _SAMPLE_PASSAGES)))
