"""Read one layer of a GeoPackage, and open any SQLite database without changing it."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from geocluster.errors import InputError
from geocluster.layers.contents import Contents, ReadRequest
from geocluster.layers.readers.gdal_layers import gdal
from geocluster.layers.signatures import SQLITE, file_header

_APPLICATION_IDS = (b"GPKG", b"GP10", b"GP11")
_WRITE_AHEAD_LOG = 2  # Bytes 18 and 19 of the header have this value if the database keeps a log.
_OUTSIDE_SOURCES = re.compile(
    rb"virtualogr|ogr_geocode|ogr_datasource_load_layers|gdal_get_pixel_value"
    rb"|virtual(?<!\wvirtual)(shape|dbf|text|xl|geojson|postgres)\b"
)


def read(path: Path, request: ReadRequest) -> Contents:
    """Read the one layer that has features, or the one asked for."""
    if not is_geopackage(path):
        raise InputError(f"{path.name} isn't a GeoPackage, whatever its extension says.")
    with opened(path) as readable:
        return gdal.read_chosen_layer(readable, request)


@contextmanager
def opened(path: Path) -> Iterator[Path]:
    """Yield a name under which GDAL may read a database.

    SQLite changes a database that keeps a log even when it only reads it, so GDAL gets a copy of those.
    """
    gdal.require_signature(path, (SQLITE,), "an SQLite database")
    real = path.resolve()
    journals = tuple(filter(Path.exists, (Path(f"{real}-wal"), Path(f"{real}-journal"))))
    keeps_log = bool(journals) or _WRITE_AHEAD_LOG in file_header(path)[18:20]
    with gdal.session(path, journals, copy=keeps_log) as readable:
        refuse_virtual_tables(readable, path.name)
        yield readable


def is_geopackage(path: Path) -> bool:
    """Whether a file is an SQLite database that calls itself a GeoPackage."""
    header = file_header(path)
    return header.startswith(SQLITE) and header[68:72] in _APPLICATION_IDS


def refuse_virtual_tables(path: Path, file_name: str) -> None:
    """Refuse virtual tables and GDAL's SQL functions, which can name any data source, even a URL."""
    try:
        # SQLite refuses the file: URI of a Windows share, so the database is opened by its path.
        with closing(sqlite3.connect(path)) as database:
            database.text_factory = bytes
            definitions = database.execute(
                "SELECT lower(sql) FROM sqlite_master WHERE sql NOT NULL"
            ).fetchall()
    except sqlite3.Error as error:
        raise ValueError(error) from error
    if any(_OUTSIDE_SOURCES.search(sql) for (sql,) in definitions):
        raise InputError(
            f"{file_name} has a table or view that reads other data sources, so it isn't opened."
        )
