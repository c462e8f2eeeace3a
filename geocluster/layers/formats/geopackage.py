"""GeoPackage. Writing replaces one layer, and keeps the file's others."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from geocluster.errors import InputError
from geocluster.geometry.features import Features
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents, Request, choose_layer, distinct_names, free_name
from geocluster.layers.formats import gdal
from geocluster.layers.formats.refusals import refuse_nul
from geocluster.notices import notice
from geocluster.staging import staged

_SQLITE = b"SQLite format 3\0"
_APPLICATION_IDS = (b"GPKG", b"GP10", b"GP11")
_MAX_COLUMNS = 1990  # SQLite allows 2,000.


def read(path: Path, request: Request) -> Contents:
    """Read the one layer that has features, or the one asked for."""
    import pyogrio

    if not _is_geopackage(path):
        raise InputError(f"{path.name} isn't a GeoPackage, whatever its extension says.")
    with gdal.session(path, (path.with_suffix(f"{path.suffix}-wal"),)) as readable:
        _refuse_virtual_tables(readable, path.name)
        layers = dict(pyogrio.list_layers(readable))
        layers.pop("layer_styles", None)  # QGIS keeps its symbols there.
        filled = [name for name in layers if len(layers) == 1 or _has_rows(readable, name)]
        name = choose_layer(list(layers), [each for each in filled if layers[each]] or filled, request.layer)
        contents = replace(gdal.read(readable, layer=name, ids=True), layer_name=name)
    ids = contents.columns[contents.names[0]].values
    if contents.id_column in ("fid", "OGC_FID") and np.array_equal(ids, np.arange(1, len(ids) + 1)):
        return replace(contents, columns=dict(list(contents.columns.items())[1:]), id_column=None)
    return contents


def check(contents: Contents) -> None:
    """Refuse what a GeoPackage can't hold."""
    if len(contents.columns) > _MAX_COLUMNS:
        raise InputError(f"A GeoPackage holds up to {_MAX_COLUMNS:,} columns. Write .parquet instead.")
    refuse_nul(contents, "a GeoPackage")


def check_existing(path: Path) -> None:
    """Refuse to replace another kind of database, or one whose journal would be applied to the new file."""
    if path.exists() and _header(path).startswith(_SQLITE) and not _is_geopackage(path):
        raise InputError(f"{path.name} is a database but no GeoPackage, so its tables would be lost.")
    for ending in ("-wal", "-journal"):
        if (journal := Path(f"{path.resolve()}{ending}")).exists():
            raise InputError(
                f"{path.name} is open in another program ({journal.name} exists). Close it first."
            )


def write(contents: Contents, path: Path) -> None:
    """Write the layer named after the file, or the layer that was read if this is the same file."""
    import pyogrio

    columns = distinct_names(contents.beside_geometry())
    keeps_ids = contents.id_column in columns and _can_be_fids(columns[contents.id_column])
    fid = contents.id_column if keeps_ids else free_name("fid", columns)
    geometry_name = free_name(contents.geometry_name or "geom", columns)
    name = (
        contents.layer_name
        if contents.source == path.resolve() and contents.layer_name
        else _layer_name(path)
    )
    features = contents.features
    if features is not None and contents.curves is not None:
        features = Features(features.crs, wkb=contents.curves)
    with staged(path) as draft:
        if path.exists() and _is_geopackage(path):
            shutil.copyfile(path, draft)
            with gdal.session(draft) as readable:
                try:
                    _refuse_virtual_tables(readable, path.name)
                    existing = list(pyogrio.list_layers(readable)[:, 0])
                except (RuntimeError, ValueError) as error:
                    raise InputError(f"Can't add a layer to {path.name}: {error}") from error
            name = next((each for each in existing if each.casefold() == name.casefold()), name)
            if others := len(set(existing) - {name}):
                notice(f"Layer {name!r} is written to {path.name}, beside {others} that it has already.")
        options = {"FID": fid, "GEOMETRY_NAME": geometry_name, "OVERWRITE": "YES"}
        gdal.write(draft, columns, features, geometry_name, driver="GPKG", layer=name, layer_options=options)


def _layer_name(path: Path) -> str:
    reserved = path.stem.lower().startswith(("gpkg", "sqlite_", "rtree_")) or not path.stem[0].isalnum()
    return f"layer_{path.stem}" if reserved else path.stem


def _can_be_fids(column: Column) -> bool:
    """A GeoPackage's rows come back in the order of their ids, so these must rise."""
    if not pa.types.is_signed_integer(column.values.type) or column.values.null_count:
        return False
    ids = column.values.to_numpy()
    return bool(ids[0] >= 0 and (ids[1:] > ids[:-1]).all())


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(100)


def _is_geopackage(path: Path) -> bool:
    header = _header(path)
    return header.startswith(_SQLITE) and header[68:72] in _APPLICATION_IDS


def _refuse_virtual_tables(path: Path, file_name: str) -> None:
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
