"""Write one layer of a GeoPackage, and keep the file's others."""

import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import pyarrow as pa

from geocluster.coordinates.features import Features
from geocluster.errors import InputError
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents, distinct_names, free_name
from geocluster.layers.readers.gdal_layers.gdal import session
from geocluster.layers.readers.gdal_layers.geopackage import (
    SQLITE,
    file_header,
    is_geopackage,
    refuse_virtual_tables,
)
from geocluster.layers.writers import gdal
from geocluster.layers.writers.refusals import is_source, refuse_nul
from geocluster.notices import notice
from geocluster.staging import staged

_MAX_COLUMNS = 1990  # SQLite allows 2,000.


def check(contents: Contents) -> None:
    """Refuse what a GeoPackage can't hold."""
    if len(contents.columns) > _MAX_COLUMNS:
        raise InputError(f"A GeoPackage holds up to {_MAX_COLUMNS:,} columns. Write .parquet instead.")
    refuse_nul(contents, "a GeoPackage")


def check_existing(path: Path, _: Contents | None) -> None:
    """Refuse to replace another kind of database, or one whose journal would be applied to the new file."""
    if path.exists() and file_header(path).startswith(SQLITE) and not is_geopackage(path):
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
    name = contents.layer_name if contents.layer_name and is_source(path, contents) else _layer_name(path)
    features = contents.features
    if features is not None and contents.curves is not None:
        features = Features(features.crs, wkb=contents.curves)
    existing = []
    with staged(path) as draft:
        if path.exists() and is_geopackage(path):
            shutil.copyfile(path, draft)
            with session(draft) as readable:
                try:
                    refuse_virtual_tables(readable, path.name)
                    existing = list(pyogrio.list_layers(readable)[:, 0])
                except (RuntimeError, ValueError) as error:
                    raise InputError(f"Can't add a layer to {path.name}: {error}") from error
            name = next((each for each in existing if each.casefold() == name.casefold()), name)
        gdal.write(
            draft,
            columns,
            features,
            geometry_name,
            is_whole=partial(_is_whole, layer=name, n_rows=len(contents), indexed=features is not None),
            driver="GPKG",
            layer=name,
            layer_options={"FID": fid, "GEOMETRY_NAME": geometry_name, "OVERWRITE": "YES"},
        )
    if others := len(set(existing) - {name}):
        notice(f"Layer {name!r} is written to {path.name}, beside {others} that it has already.")


def _is_whole(path: Path, layer: str, n_rows: int, indexed: bool) -> bool:
    """Whether the rows are there, and the spatial index, which GDAL adds as it closes the file."""
    table = '"' + layer.replace('"', '""') + '"'
    index = "SELECT 1 FROM gpkg_extensions WHERE table_name = ? AND extension_name = 'gpkg_rtree_index'"
    try:
        with closing(sqlite3.connect(path)) as database:
            if database.execute(f"SELECT count(*) FROM {table}").fetchone() != (n_rows,):
                return False
            return not indexed or database.execute(index, [layer]).fetchone() is not None
    except sqlite3.Error:
        return False


def _layer_name(path: Path) -> str:
    reserved = path.stem.lower().startswith(("gpkg", "sqlite_", "rtree_")) or not path.stem[0].isalnum()
    return f"layer_{path.stem}" if reserved else path.stem


def _can_be_fids(column: Column) -> bool:
    """Whether the ids are rising integers. A GeoPackage returns its rows in the order of their ids."""
    if not pa.types.is_signed_integer(column.values.type) or column.values.null_count:
        return False
    ids = column.values.to_numpy()
    return bool(ids[0] >= 0 and (ids[1:] > ids[:-1]).all())
