"""Pick the reader for a file by its extension, and turn a reader's failure into one plain line."""

import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath

from geocluster.errors import InputError
from geocluster.layers.column import nested_too_deeply
from geocluster.layers.contents import Contents, Request, choose_layer
from geocluster.layers.readers import (
    archives,
    delimited,
    flatgeobuf,
    geojson,
    geopackage,
    gpx,
    kml,
    parquet,
    shapefile,
    workbook,
)

_TEXT = (".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".data", ".xy", ".xyz", "")
_JSON = (".geojson", ".json", *geojson.LINE_DELIMITED)
_HAS_LAYERS = (".zip", ".gpkg", ".kml", ".kmz", ".gpx", ".xlsx", ".xlsm")


def read_file(name: str, request: Request) -> Contents:
    """Read the local file `name`."""
    if re.match(r"[A-Za-z][\w+]+://|/vsi[a-z0-9_]+[/?]", name):
        raise InputError(f"{name} isn't a local file. Download it first: geocluster opens no URLs.")
    path = Path(name).expanduser()
    suffix = path.suffix.lower()
    try:
        if not path.is_file():
            problem = "is a folder or a device, not a file" if path.exists() else "doesn't exist"
            raise InputError(f"{path} {problem}.")
        if suffix not in _READERS:
            known = ", ".join(filter(None, _READERS))
            raise InputError(f"{path.name} has no extension that geocluster reads: {known}.")
        if path.stat().st_size == 0:
            raise InputError(f"{path.name} is empty.")
        if suffix not in _HAS_LAYERS:
            choose_layer([path.stem], [path.stem], request.layer)
        return replace(_READERS[suffix](path, request), source=path.resolve())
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
    ) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Can't read {path}: {error.strerror}.") from error
        cause = " ".join(str(error).split())[:200].rstrip(".")
        raise InputError(f"{path.name} is damaged, cut short or not a {suffix} file: {cause}.") from error


def _read_zip(path: Path, request: Request) -> Contents:
    """Unpack one layer of a zip, from whichever folder, and read it."""
    with archives.opened(path) as archive, tempfile.TemporaryDirectory() as folder:
        members = [PurePosixPath(name) for name in archives.file_names(archive)]
        readable = [each for each in members if each.suffix.lower() in _READERS.keys() - {".zip", ""}]
        if not readable:
            raise InputError(f"{path.name} holds no shapefile or other layer.")
        stems = [each.stem for each in readable]
        layers = {each.stem if stems.count(each.stem) == 1 else str(each): each for each in readable}
        ranks = {name: _rank(each.suffix.lower()) for name, each in layers.items()}
        likely = [name for name, rank in ranks.items() if rank == min(ranks.values())]
        if (
            len(likely) == 1
            and layers[likely[0]].suffix.lower() in _HAS_LAYERS
            and request.layer not in layers
        ):
            member = layers[likely[0]]
        else:
            member, request = (
                layers[choose_layer(list(layers), likely, request.layer)],
                replace(request, layer=None),
            )
        for each in members:
            if each.with_suffix("") == member.with_suffix(""):
                archives.extract(archive, str(each), Path(folder) / each.name)
        return read_file(str(Path(folder) / member.name), request)


def _rank(suffix: str) -> int:
    """Beside a layer with geometry, a zip's tables and notes are its documentation."""
    return 2 if suffix in (".txt", ".json") else 1 if suffix in (*_TEXT, ".xlsx", ".xlsm") else 0


_READERS: dict[str, Callable[[Path, Request], Contents]] = {
    ".shp": shapefile.read,
    ".zip": _read_zip,
    **dict.fromkeys(_JSON, geojson.read),
    ".gpkg": geopackage.read,
    ".fgb": flatgeobuf.read,
    **dict.fromkeys((".parquet", ".geoparquet"), parquet.read),
    **dict.fromkeys((".kml", ".kmz"), kml.read),
    ".gpx": gpx.read,
    **dict.fromkeys((".xlsx", ".xlsm"), workbook.read),
    **dict.fromkeys(_TEXT, delimited.read),
}
