"""Shapefile: a .shp and the sidecars that must stay in step with it."""

import codecs
import re
import struct
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from geocluster.errors import InputError
from geocluster.geometry.text import is_text
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents, Request
from geocluster.layers.readers import dbf, gdal
from geocluster.layers.readers.decoding import choose_encoding, decode

SIDECARS = (".shx", ".dbf", ".prj", ".cpg")
_BYTE_FOR_BYTE = "ISO-8859-1"


def read(path: Path, request: Request) -> Contents:
    """Read a shapefile, refusing one with a part missing or cut short."""
    gdal.require_signature(path, (b"\0\0\x27\x0a",), "a shapefile")
    parts = {ending: sidecar(path, ending) for ending in SIDECARS}
    for ending, role in ((".shx", "index"), (".dbf", "attributes")):
        if not parts[ending].exists():
            raise InputError(f"{parts[ending].name} is missing. It holds the {role} of {path.name}.")
    for part in (path, parts[".shx"]):
        with part.open("rb") as file:
            if 2 * struct.unpack(">I", file.read(28).ljust(28, b"\xff")[24:])[0] > part.stat().st_size:
                raise InputError(f"{part.name} is cut short.")
    n_records, text = dbf.inspect(parts[".dbf"])
    if n_records != (n_shapes := (parts[".shx"].stat().st_size - 100) // 8):
        raise InputError(
            f"{path.name} has {n_shapes:,} shapes, but {parts['.dbf'].name} has {n_records:,} rows."
        )

    with gdal.session(path, tuple(parts.values())) as readable:
        declared = request.encoding or _declared_encoding(readable, parts[".cpg"])
        contents = gdal.read(readable, encoding=_BYTE_FOR_BYTE, ADJUST_TYPE="YES")
    encoding = choose_encoding(text, declared, parts[".dbf"].name)
    if text.isascii():
        return contents

    def recoded(value: str) -> str:
        return decode(value.encode(_BYTE_FOR_BYTE), encoding, parts[".dbf"].name)

    columns = {}
    for name, column in contents.columns.items():
        if is_text(column.values):
            coded = column.values.dictionary_encode()
            words = pa.array(map(recoded, coded.dictionary.to_pylist()), pa.large_string())
            column = Column(words.take(coded.indices), column.kind)
        # Other programs cut a name at 10 bytes, even inside a character.
        columns[name.encode(_BYTE_FOR_BYTE).decode(encoding, "ignore")] = column
    if len(columns) < len(contents.columns):
        raise InputError(f"The column names in {parts['.dbf'].name} aren't valid {encoding}.")
    return replace(contents, columns=columns)


def sidecar(path: Path, ending: str) -> Path:
    """The sidecar that exists, in either letter case, or else the one in the case of `path`."""
    spellings = (ending.upper(), ending) if path.suffix.isupper() else (ending, ending.upper())
    candidates = [path.with_suffix(spelling) for spelling in spellings]
    return next(filter(Path.exists, candidates), candidates[0])


def _declared_encoding(path: Path, cpg: Path) -> str | None:
    """What the .cpg or the .dbf's language byte says. Programs write Latin-1 in that byte regardless."""
    import pyogrio

    if cpg.exists():
        name = cpg.read_text("ascii", "ignore").strip()[:40]
    else:
        name = re.sub(f"{_BYTE_FOR_BYTE}|UTF-8", "", pyogrio.read_info(path)["encoding"])
    name = re.sub(r"^8859-?", "iso8859-", name)
    name = re.sub(r"(?i)^(?:ANSI|OEM)? ?(\d+)$", r"cp\1", name)
    try:
        return codecs.lookup(name).name.replace("shift_jis", "cp932")
    except (LookupError, ValueError):
        return None
