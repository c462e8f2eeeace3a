"""Read a shapefile: the .shp and its sidecar files."""

import codecs
import re
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from geocluster.coordinates.tables.text import is_text
from geocluster.errors import InputError
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents, ReadRequest
from geocluster.layers.readers.decoding import choose_encoding, decode
from geocluster.layers.readers.gdal_layers import dbf, gdal
from geocluster.layers.signatures import file_header
from geocluster.notices import notice

SIDECARS = (".shx", ".dbf", ".prj", ".cpg")
_BYTE_FOR_BYTE = "ISO-8859-1"


def read(path: Path, request: ReadRequest) -> Contents:
    """Read a shapefile, refusing one with a part missing or cut short."""
    gdal.require_signature(path, (b"\0\0\x27\x0a",), "a shapefile")
    parts = {ending: sidecar(path, ending) for ending in SIDECARS}
    for ending, role in ((".shx", "index"), (".dbf", "attributes")):
        if not parts[ending].exists():
            raise InputError(f"{parts[ending].name} is missing. It holds the {role} of {path.name}.")
    for part in (path, parts[".shx"]):
        n_words = int.from_bytes(file_header(part)[24:28].ljust(4, b"\xff"))  # A word is two bytes.
        if 2 * n_words > part.stat().st_size:
            raise InputError(f"{part.name} is cut short.")
    table = dbf.read_layout(parts[".dbf"])
    if table.n_records != (n_shapes := (parts[".shx"].stat().st_size - 100) // 8):
        raise InputError(
            f"{path.name} has {n_shapes:,} shapes, but {parts['.dbf'].name} has {table.n_records:,} rows."
        )

    with gdal.session(path, tuple(parts.values())) as readable:
        contents = gdal.read(readable, encoding=_BYTE_FOR_BYTE, ADJUST_TYPE="YES")
    contents = gdal.with_esri_winding(contents)
    declared = request.encoding or _declared_encoding(parts[".cpg"])
    encoding = choose_encoding(table.text, declared, parts[".dbf"].name, table.code_page)
    return contents if table.text.isascii() else _recoded(contents, table, encoding, parts[".dbf"].name)


def sidecar(path: Path, ending: str) -> Path:
    """The sidecar that exists, in either letter case, or else the one in the case of `path`."""
    spellings = (ending.upper(), ending) if path.suffix.isupper() else (ending, ending.upper())
    candidates = [path.with_suffix(spelling) for spelling in spellings]
    return next(filter(Path.exists, candidates), candidates[0])


def _recoded(contents: Contents, table: dbf.DbfLayout, encoding: str, file_name: str) -> Contents:
    """Decode the names and text, which GDAL passed on byte for byte."""
    columns = {}
    for (name, column), width in zip(contents.columns.items(), table.field_bytes, strict=True):
        # Other programs cut a name at 10 bytes, even inside a character.
        name = name.encode(_BYTE_FOR_BYTE).decode(encoding, "ignore")
        if is_text(column.values):
            coded = column.values.dictionary_encode()
            # One call decodes all the values, since GDAL leaves no NUL inside any of them.
            stored = "\0".join(coded.dictionary.to_pylist()).encode(_BYTE_FOR_BYTE)
            try:
                text = stored.decode(encoding)
            except UnicodeError:
                whole = (_whole_characters(each, width, encoding) for each in stored.split(b"\0"))
                text = decode(b"\0".join(whole), encoding, file_name)
                notice(f"In {file_name}, column {name!r} cuts text inside a character. That half is dropped.")
            column = Column(pa.array(text.split("\0"), pa.large_string()).take(coded.indices), column.kind)
        columns[name] = column
    if len(columns) < len(contents.columns):
        raise InputError(f"The column names in {file_name} aren't valid {encoding}.")
    return replace(contents, columns=columns)


def _whole_characters(value: bytes, width: int, encoding: str) -> bytes:
    """`value` without an unfinished last character, if the `width` of its field cut it off."""
    if len(value) < width:
        return value
    decoder = codecs.getincrementaldecoder(encoding)("ignore")
    decoder.decode(value)
    return value.removesuffix(decoder.getstate()[0])


def _declared_encoding(cpg: Path) -> str | None:
    """The encoding that the .cpg names, if there is one."""
    name = cpg.read_text("ascii", "ignore").strip()[:40] if cpg.exists() else ""
    name = re.sub(r"^8859-?", "iso8859-", name)
    name = re.sub(r"(?i)^(?:ANSI|OEM)? ?(\d+)$", r"cp\1", name)
    try:
        return codecs.lookup(name).name.replace("shift_jis", "cp932")
    except (LookupError, ValueError):
        return None
