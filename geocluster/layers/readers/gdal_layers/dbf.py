"""The layout of a shapefile's attribute table, and its undecoded text."""

import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geocluster.errors import InputError

HEADER = struct.Struct("<4BIHH20x")
FIELD = struct.Struct("<11sc4xBB14x")
_LANGUAGE_BYTE = 29
_NAME_BYTES = 10
_CONTROLS_TO_SPACES = bytes.maketrans(bytes(range(32)), b" " * 32)
# Language 87 is left out. It means "the system's code page", and programs write it for any text.
_LANGUAGES = {
    "cp437": (1, 9, 11, 13, 15, 17, 21, 24, 25, 27),
    "cp737": (106,),
    "cp850": (2, 10, 14, 16, 18, 20, 22, 26, 29, 37, 55),
    "cp852": (31, 34, 35, 64, 100, 135),
    "cp857": (107, 136),
    "cp860": (36,),
    "cp861": (103,),
    "cp863": (28, 108),
    "cp865": (8, 23, 102),
    "cp866": (38, 101),
    "cp874": (80, 124),
    "cp932": (19, 123),
    "gb18030": (77, 122),
    "cp949": (78, 121),
    "cp950": (79, 120),
    "cp1250": (200,),
    "cp1251": (201,),
    "cp1252": (3, 88, 89),
    "cp1253": (203,),
    "cp1254": (202,),
    "cp1255": (125,),
    "cp1256": (126,),
    "cp1257": (204,),
}
_CODE_PAGES = {language: code_page for code_page, languages in _LANGUAGES.items() for language in languages}


class DbfLayout(NamedTuple):
    """A .dbf's header. `text` holds its undecoded names and values, from which the encoding is detected."""

    n_records: int
    field_bytes: list[int]
    code_page: str | None
    text: bytes


def read_layout(path: Path) -> DbfLayout:
    """Read the layout of a .dbf, refusing one that is cut short."""
    data = path.read_bytes()
    *_, n_records, header_bytes, record_bytes = HEADER.unpack(data[: HEADER.size].ljust(HEADER.size, b"\xff"))
    if len(data) < header_bytes + n_records * record_bytes:
        raise InputError(f"{path.name} is cut short.")
    records = np.frombuffer(data, np.uint8, n_records * record_bytes, header_bytes).reshape(
        n_records, record_bytes
    )
    widths, texts, uncut_texts = [], [], []
    start = 1
    for offset in range(HEADER.size, header_bytes - FIELD.size + 1, FIELD.size):
        if data[offset : offset + 1] == b"\r":
            break
        name, kind, width, _ = FIELD.unpack_from(data, offset)
        name = name.partition(b"\0")[0]
        texts.append(name)
        uncut_texts.append(name if len(name) < _NAME_BYTES else b"")
        if start + width > record_bytes:
            raise InputError(f"{path.name} is damaged: its fields are wider than its records.")
        if kind == b"C" and width and (values := records[:, start : start + width]).max(initial=0) > 127:
            padded = np.pad(values, ((0, 0), (0, 1)))
            texts.append(padded.tobytes())
            uncut_texts.append(padded[values[:, -1] < 128].tobytes())
        widths.append(width)
        start += width
    # Text that fills its field may end in half a character, which would rule out the right encoding.
    text = b" ".join(texts if all(map(bytes.isascii, uncut_texts)) else uncut_texts)
    text = b" ".join(text.translate(_CONTROLS_TO_SPACES).split())
    return DbfLayout(n_records, widths, _CODE_PAGES.get(data[_LANGUAGE_BYTE]), text)
