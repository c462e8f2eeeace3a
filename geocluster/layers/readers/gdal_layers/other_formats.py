"""The formats that take the general route, and what each needs so that GDAL reads that file alone."""

import re
from dataclasses import replace
from pathlib import Path

from geocluster.coordinates.tables.text import is_text
from geocluster.errors import InputError
from geocluster.layers.column import Column, Kind
from geocluster.layers.contents import Contents, Request
from geocluster.layers.readers.gdal_layers import gdal, geopackage
from geocluster.layers.readers.gdal_layers.process import confined

_DATABASES = (".sqlite", ".sqlite3", ".spatialite", ".db")
# No driver here opens a source that a file names, but for the cases that `read` refuses.
DRIVERS = {
    ".gdb": ("OpenFileGDB",),
    **dict.fromkeys((".tab", ".mif"), ("MapInfo File",)),
    ".gml": ("GML",),
    ".xml": ("GML", "GeoRSS"),
    **dict.fromkeys(_DATABASES, ("SQLite", "GPKG")),
    ".topojson": ("TopoJSON",),
    ".esrijson": ("ESRIJSON",),
    ".dxf": ("DXF",),
    ".dgn": ("DGN",),
    ".gmt": ("OGR_GMT",),
    **dict.fromkeys((".georss", ".rss", ".atom"), ("GeoRSS",)),
    ".jml": ("JML",),
    ".mapml": ("MapML",),
    ".e00": ("AVCE00",),
    ".sxf": ("SXF",),
    ".000": ("S57",),
    **dict.fromkeys((".osm", ".pbf"), ("OSM",)),
}
SIDECARS = {
    ".tab": (".dat", ".map", ".id", ".ind", ".dbf"),
    ".mif": (".mid",),
    **dict.fromkeys((".gml", ".xml"), (".xsd", ".gfs")),
}
_SETTINGS = {
    "GML_DOWNLOAD_SCHEMA": "NO",
    "GML_DOWNLOAD_WFS_SCHEMA": "NO",
    "GML_SKIP_RESOLVE_ELEMS": "ALL",
    "GML_ATTRIBUTES_TO_OGR_FIELDS": "YES",
    "GML_FIELDTYPES": "ALWAYS_STRING",  # With no schema, GDAL would take the code 1.10 for the number 1.1.
}
_MAPINFO_LINKS = re.compile(rb'(?im)^\s*(create\s+view|open\s+table)\s|\\IsSeamless"\s*=\s*"TRUE')


def read(path: Path, request: Request) -> Contents:
    """Read the one layer that has features, or the one asked for."""
    suffix = path.suffix.lower()
    if suffix in _DATABASES:
        with geopackage.opened(path) as readable:
            return _read(readable, request)
    if suffix == ".tab" and _MAPINFO_LINKS.search(path.read_bytes()):
        raise InputError(f"{path.name} is a view of other MapInfo tables. Open one of those, or save a copy.")
    endings = [spelling for each in SIDECARS.get(suffix, ()) for spelling in (each, each.upper())]
    sidecars = tuple(filter(Path.exists, map(path.with_suffix, endings)))
    is_gml = "GML" in DRIVERS[suffix]
    # GDAL leaves a .gfs beside a GML file when it lists the layers, which pyogrio has no option to stop.
    with gdal.session(path, sidecars, copy=is_gml) as readable:
        contents = _read(readable, request, sidecars)
    if not is_gml or sidecars:
        return contents
    columns = {
        name: Column(column.values, Kind.UNTYPED) if column.kind is Kind.PLAIN else column
        for name, column in contents.columns.items()
        if is_text(column.values)
    }
    return replace(contents, columns=contents.columns | columns)


def is_mapinfo(path: Path) -> bool:
    """Whether a .tab file is MapInfo's, and no text table."""
    with path.open("rb") as file:
        return file.read(100).removeprefix(b"\xef\xbb\xbf").lstrip().lower().startswith(b"!table")


def _read(path: Path, request: Request, sidecars: tuple[Path, ...] = ()) -> Contents:
    parts = [*(path.iterdir() if path.is_dir() else [path]), *sidecars]
    with confined(DRIVERS[path.suffix.lower()], _SETTINGS, sum(each.stat().st_size for each in parts)) as run:
        return gdal.read_chosen_layer(path, request, run, stores_ids=path.suffix.lower() in _DATABASES)
