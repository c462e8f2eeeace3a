"""Pick the reader for a file, unpacking it if need be, and turn a reader's failure into one plain line."""

import lzma
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from shapely.errors import ShapelyError

from geocluster.errors import InputError
from geocluster.keywords import LAYER_MARK
from geocluster.layers.column import nested_too_deeply
from geocluster.layers.contents import Contents, ReadRequest, choose_layer
from geocluster.layers.readers import archives, parquet, zipped
from geocluster.layers.readers.gdal_layers import flatgeobuf, geopackage, lone_dbf, other_formats, shapefile
from geocluster.layers.readers.json_layers import geojson, topojson_esri
from geocluster.layers.readers.tables import delimited, workbook
from geocluster.layers.readers.xml_layers import gpx, kml
from geocluster.layers.signatures import COMPOUND_FILE, GZIP, ZIP, file_header
from geocluster.memory import collector_paused

_Reader = Callable[[Path, ReadRequest], Contents]
_TEXT = (".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".data", ".xy", ".xyz", "")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_COMPRESSED = (".gz", ".bz2")
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"}


def read_file(name: str, request: ReadRequest) -> Contents:
    """Read the local file `name`, or the File Geodatabase in that folder."""
    if re.match(r"[A-Za-z][\w+]+://|/vsi[a-z0-9_]+[/?]", name):
        raise InputError(f"{name} isn't a local file. Download it first: geocluster opens no URLs.")
    name, _, layer = name.partition(LAYER_MARK)
    return _read(Path(name).expanduser(), replace(request, layer=layer or request.layer))


def _read(path: Path, request: ReadRequest, *, unpacked: bool = False) -> Contents:
    suffix = path.suffix.lower()
    try:
        reader = _reader_for(path)
        if unpacked and reader in (_read_zip, _read_compressed):
            raise InputError(f"{path.name} is an archive inside an archive. Unpack it first.")
        with collector_paused():
            return replace(reader(path, request), source=path.resolve())
    except InputError:
        raise
    except RecursionError:
        raise nested_too_deeply() from None
    except (
        OSError,
        ValueError,
        RuntimeError,
        SyntaxError,
        EOFError,
        IndexError,
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        ShapelyError,
    ) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Can't read {path}: {error.strerror}.") from error
        cause = " ".join(str(error).split())[:200].rstrip(".")
        raise InputError(f"{path.name} is damaged, cut short or not a {suffix} file: {cause}.") from error


def _reader_for(path: Path) -> _Reader:
    """The extension picks the reader, except where downloads and exports are known to get it wrong."""
    suffix = path.suffix.lower()
    if suffix == ".gdb" and path.is_dir():
        return other_formats.read
    if not path.is_file():
        problem = "is a folder or a device, not a file" if path.exists() else "doesn't exist"
        raise InputError(f"{path} {problem}.")
    if suffix not in _READERS:
        known = ", ".join(filter(None, _READERS))
        raise InputError(f"{path.name} has no extension that geocluster reads: {known}.")
    if not (start := file_header(path)[:4]):
        raise InputError(f"{path.name} is empty.")
    if start.startswith(GZIP):
        return _read_compressed
    if suffix in (*_TEXT, ".zip") and start == ZIP:
        with zipfile.ZipFile(path) as archive:
            return workbook.read if _WORKBOOK_PARTS & set(archive.namelist()) else _read_zip
    if suffix in _TEXT and start == COMPOUND_FILE:
        return workbook.read
    if suffix == ".xls" and start not in (ZIP, COMPOUND_FILE) and b"<" not in start:
        return _READERS[".txt"]
    if suffix == ".tab" and other_formats.is_mapinfo(path):
        return _one_layer(other_formats.read)
    return _READERS[suffix]


def _one_layer(reader: _Reader) -> _Reader:
    """The reader for a format whose only layer is named after the file."""

    def read(path: Path, request: ReadRequest) -> Contents:
        choose_layer([path.stem], [path.stem], request.layer)
        return reader(path, replace(request, layer=None))

    return read


def _read_json(path: Path, request: ReadRequest) -> Contents:
    contents = topojson_esri.read(path, request)
    return geojson.read(path, request) if contents is None else contents


def _read_compressed(path: Path, request: ReadRequest) -> Contents:
    with tempfile.TemporaryDirectory() as folder:
        unpacked = Path(folder) / (path.stem if path.suffix.lower() in _COMPRESSED else path.name)
        archives.decompress(path, unpacked)
        return _read(unpacked, request, unpacked=True)


def _read_zip(path: Path, request: ReadRequest) -> Contents:
    kinds = zipped.Extensions(_READERS.keys() - {".zip", *_COMPRESSED, ".gdb", ""}, _TEXT, _WORKBOOKS)
    return zipped.read(path, request, kinds, partial(_read, unpacked=True))


_READERS: dict[str, _Reader] = {
    ".shp": _one_layer(shapefile.read),
    ".zip": _read_zip,
    **dict.fromkeys(_COMPRESSED, _read_compressed),
    **dict.fromkeys((".geojson", ".json", *topojson_esri.SUFFIXES), _read_json),
    **dict.fromkeys(geojson.LINE_DELIMITED, geojson.read),
    ".gpkg": geopackage.read,
    ".fgb": _one_layer(flatgeobuf.read),
    **dict.fromkeys((".parquet", ".geoparquet"), _one_layer(parquet.read)),
    **dict.fromkeys((".kml", ".kmz"), kml.read),
    ".gpx": gpx.read,
    **dict.fromkeys(_WORKBOOKS, workbook.read),
    **dict.fromkeys(_TEXT, _one_layer(delimited.read)),
    ".dbf": _one_layer(lone_dbf.read),
    **dict.fromkeys((".mif", ".gmt"), _one_layer(other_formats.read)),
}
_READERS |= {suffix: other_formats.read for suffix in other_formats.DRIVERS if suffix not in _READERS}
