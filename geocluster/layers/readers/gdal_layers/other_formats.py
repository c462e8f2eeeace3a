"""Formats with no reader of our own. GDAL reads them in a separate process that can open nothing else."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from geocluster.coordinates.tables.text import is_text
from geocluster.errors import InputError
from geocluster.layers.column import Column, Kind
from geocluster.layers.contents import Contents, ReadRequest
from geocluster.layers.readers.gdal_layers import gdal, geopackage
from geocluster.layers.readers.gdal_layers.process import confined
from geocluster.layers.signatures import file_header

_DATABASES = (".sqlite", ".sqlite3", ".spatialite", ".db")
# These drivers never open another data source that a file names, except in cases that `read` refuses.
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
_MAPINFO_LINKS = re.compile(rb'(?i)[\r\n][ \t]*(create\s+view|open\s+table)\s|\\IsSeamless"\s*=\s*"TRUE')


def read(path: Path, request: ReadRequest) -> Contents:
    """Read the one layer that has features, or the one asked for."""
    suffix = path.suffix.lower()
    if suffix in _DATABASES:
        with geopackage.opened(path) as readable:
            return _read(readable, request)
    if "OSM" in DRIVERS[suffix]:
        with tempfile.TemporaryDirectory() as folder:
            return _read(_sorted_extract(path, Path(folder)), request)
    if suffix == ".tab" and _MAPINFO_LINKS.search(path.read_bytes()):
        raise InputError(f"{path.name} is a view of other MapInfo tables. Open one of those, or save a copy.")
    endings = [spelling for each in SIDECARS.get(suffix, ()) for spelling in (each, each.upper())]
    sidecars = tuple(filter(Path.exists, map(path.with_suffix, endings)))
    is_gml = "GML" in DRIVERS[suffix]
    # GDAL leaves a .gfs beside a GML file when it lists the layers, which pyogrio has no option to stop.
    with gdal.session(path, sidecars, copy=is_gml) as readable:
        contents = _read(readable, request, sidecars)
    if suffix in (".gdb", ".esrijson"):
        return gdal.with_esri_winding(contents)
    if not is_gml or sidecars:
        return contents
    # With no schema, GML has no types, so its text gets them by the same rules as a CSV's.
    columns = {
        name: Column(column.values, Kind.UNTYPED) if column.kind is Kind.PLAIN else column
        for name, column in contents.columns.items()
        if is_text(column.values)
    }
    return replace(contents, columns=contents.columns | columns)


def is_mapinfo(path: Path) -> bool:
    """Whether a .tab file is a MapInfo table rather than tab-separated text."""
    return file_header(path).removeprefix(b"\xef\xbb\xbf").lstrip().lower().startswith(b"!table")


def _sorted_extract(path: Path, folder: Path) -> Path:
    """A sorted copy of an OpenStreetMap extract. GDAL drops ways that come before their nodes."""
    import osmium

    copy, objects = folder / "extract.pbf", osmium.MergeInputReader()
    try:
        objects.add_buffer(path.read_bytes(), path.suffix[1:].lower())
    except osmium.InvalidLocationError as error:
        raise ValueError(error) from error
    with osmium.SimpleWriter(osmium.io.File(str(copy), "pbf,pbf_compression=none")) as writer:
        objects.apply(writer)
    return copy


def _read(path: Path, request: ReadRequest, sidecars: tuple[Path, ...] = ()) -> Contents:
    parts = [*(path.iterdir() if path.is_dir() else [path]), *sidecars]
    with confined(DRIVERS[path.suffix.lower()], _SETTINGS, sum(each.stat().st_size for each in parts)) as run:
        return gdal.read_chosen_layer(path, request, run, stores_ids=path.suffix.lower() in _DATABASES)
