"""Read one layer of a GeoPackage."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from geocluster.errors import InputError
from geocluster.layers.contents import Contents, Request, choose_layer
from geocluster.layers.readers import gdal

SQLITE = b"SQLite format 3\0"
_APPLICATION_IDS = (b"GPKG", b"GP10", b"GP11")


def read(path: Path, request: Request) -> Contents:
    """Read the one layer that has features, or the one asked for."""
    import pyogrio

    if not is_geopackage(path):
        raise InputError(f"{path.name} isn't a GeoPackage, whatever its extension says.")
    with gdal.session(path, (path.with_suffix(f"{path.suffix}-wal"),)) as readable:
        refuse_virtual_tables(readable, path.name)
        layers = dict(pyogrio.list_layers(readable))
        layers.pop("layer_styles", None)  # QGIS keeps its symbols there.
        filled = [name for name in layers if len(layers) == 1 or _has_rows(readable, name)]
        name = choose_layer(list(layers), [each for each in filled if layers[each]] or filled, request.layer)
        contents = replace(gdal.read(readable, layer=name, ids=True), layer_name=name)
    ids = contents.columns[contents.names[0]].values
    if contents.id_column in ("fid", "OGC_FID") and np.array_equal(ids, np.arange(1, len(ids) + 1)):
        return replace(contents, columns=dict(list(contents.columns.items())[1:]), id_column=None)
    return contents


def file_header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(100)


def is_geopackage(path: Path) -> bool:
    header = file_header(path)
    return header.startswith(SQLITE) and header[68:72] in _APPLICATION_IDS


def refuse_virtual_tables(path: Path, file_name: str) -> None:
    """GDAL's virtual tables and SQL functions can name any data source, a URL included."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable=1", uri=True)) as database:
            definitions = database.execute(
                "SELECT lower(sql) FROM sqlite_master WHERE sql NOT NULL"
            ).fetchall()
    except sqlite3.Error as error:
        raise ValueError(error) from error
    outside = ("virtualogr", "ogr_geocode", "ogr_datasource_load_layers", "gdal_get_pixel_value")
    if any(word in sql for (sql,) in definitions for word in outside):
        raise InputError(
            f"{file_name} has a table or view that reads other data sources, so it isn't opened."
        )


def _has_rows(path: Path, layer: str) -> bool:
    import pyogrio

    return bool(pyogrio.read_info(path, layer=layer, force_feature_count=True)["features"])
