"""Write layers of a GeoPackage, and keep the file's others."""

import os
import shutil
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

import pyarrow as pa

from geocluster.coordinates.features import Features
from geocluster.errors import InputError
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents, distinct_names, free_name
from geocluster.layers.readers.gdal_layers.gdal import configured, session
from geocluster.layers.readers.gdal_layers.geopackage import is_geopackage, refuse_virtual_tables
from geocluster.layers.signatures import SQLITE, file_header
from geocluster.layers.writers.gdal_layers import gdal
from geocluster.layers.writers.refusals import is_source, refuse_nul
from geocluster.notices import notice
from geocluster.staging import locked, staged

STYLES = "layer_styles"  # QGIS keeps its symbols in this table.
_MAX_COLUMNS = 1990  # SQLite allows 2,000.


def check(contents: Contents) -> None:
    """Refuse what a GeoPackage can't hold."""
    if len(contents.columns) > _MAX_COLUMNS:
        raise InputError(f"A GeoPackage holds up to {_MAX_COLUMNS:,} columns. Write .parquet instead.")
    refuse_nul(contents, "a GeoPackage")


def check_existing(path: Path, _: Contents | None, name: str | None = None) -> None:
    """Refuse a reserved name, another kind of database, and one whose journal would apply to the new file."""
    if name is not None and _is_reserved(name):
        raise InputError(
            f"A GeoPackage's layer can't be called {name!r}. Start the name with a letter or a digit, and "
            f"not with gpkg, sqlite_, rtree_ or {STYLES}."
        )
    if path.exists() and file_header(path).startswith(SQLITE) and not is_geopackage(path):
        raise InputError(f"{path.name} is a database but no GeoPackage, so its tables would be lost.")
    for ending in ("-wal", "-journal"):
        if (journal := Path(f"{path.resolve()}{ending}")).exists():
            raise InputError(
                f"{path.name} is open in another program ({journal.name} exists). Close it first."
            )


def write(contents: Contents, path: Path, name: str | None = None) -> None:
    """Write the layer `name`. By default it is the layer that was read from this file, or the file's name."""
    usual = (is_source(path, contents) and contents.layer_name) or _layer_name(path)
    with drafted(path) as draft:
        written = draft.put(name or usual, contents).name
    if name is None and (others := len(set(draft.existing) - {written, STYLES})):
        notice(f"Layer {written!r} is written to {path.name}, beside {others} that it has already.")


class Written(NamedTuple):
    """What a layer and its column of geometry are called in the file."""

    name: str
    geometry_name: str


@dataclass
class Draft:
    """A staged copy of a GeoPackage, which had the layers `existing`."""

    path: Path
    existing: list[str]
    replaced: list[str] = field(default_factory=list)

    def put(self, name: str, contents: Contents) -> Written:
        """Add a layer, or replace the one of that name."""
        columns = distinct_names(contents.beside_geometry())
        keeps_ids = contents.id_column in columns and _can_be_fids(columns[contents.id_column])
        fid = contents.id_column if keeps_ids else free_name("fid", columns)
        geometry_name = free_name(contents.geometry_name or "geom", columns)
        features = contents.features
        if features is not None and contents.curves is not None:
            features = Features(features.crs, wkb=contents.curves)
        name = next((each for each in self.existing if each.casefold() == name.casefold()), name)
        if name in self.existing:
            self.replaced.append(name)
            _drop_stale_styles(self.path, name, columns)
        gdal.write(
            self.path,
            columns,
            features,
            geometry_name,
            is_whole=partial(_is_whole, layer=name, n_rows=len(contents), indexed=features is not None),
            driver="GPKG",
            layer=name,
            layer_options={"FID": fid, "GEOMETRY_NAME": geometry_name, "OVERWRITE": "YES"},
        )
        return Written(name, geometry_name)


@contextmanager
def drafted(path: Path) -> Iterator[Draft]:
    """Yield a copy of the GeoPackage at `path`, or a new one, which takes its place if the block succeeds."""
    import pyogrio

    existing = []
    with locked(path), staged(path) as draft:
        if path.exists() and is_geopackage(path):
            shutil.copyfile(path, draft)
            with session(draft) as readable:
                try:
                    refuse_virtual_tables(readable, path.name)
                    existing = list(pyogrio.list_layers(readable)[:, 0])
                except (RuntimeError, ValueError) as error:
                    raise InputError(f"Can't add a layer to {path.name}: {error}") from error
        # A draft that fails is thrown away, so it is flushed to the disk once, and not at every statement.
        with configured(OGR_SQLITE_SYNCHRONOUS="OFF", OGR_SQLITE_JOURNAL="MEMORY"):
            yield (changed := Draft(draft, existing))
        if changed.replaced:
            with edited(draft) as database:
                database.execute("VACUUM")  # SQLite leaves what was deleted in the file's free pages.
        with draft.open("r+b") as file:
            os.fsync(file.fileno())


@contextmanager
def edited(draft: Path) -> Iterator[sqlite3.Connection]:
    """Open a draft for changes that GDAL doesn't make."""
    try:
        with closing(sqlite3.connect(draft)) as database, database:
            database.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")
            yield database
    except sqlite3.Error as error:
        raise OSError(f"{error}. The disk may be full") from error


def _drop_stale_styles(draft: Path, layer: str, columns: Collection[str]) -> None:
    """Delete the layer's QGIS styles that classify by a column that is going. They list its values."""
    with edited(draft) as database:
        fields = "SELECT name FROM pragma_table_info(?)"
        if ("styleQML",) not in database.execute(fields, [STYLES]).fetchall():
            return
        stale = f"DELETE FROM {STYLES} WHERE f_table_name = ? AND (instr(styleQML, ?) OR instr(styleQML, ?))"
        for name in {name for (name,) in database.execute(f"{fields} WHERE NOT pk", [layer])} - set(columns):
            quoted = escape(name, {'"': "&quot;"})
            if database.execute(stale, [layer, f'attr="{quoted}"', f"&quot;{quoted}&quot;"]).rowcount:
                notice(f"A style of layer {layer!r} is removed, because it needs the column {name!r}.")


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
    return f"layer_{path.stem}" if _is_reserved(path.stem) else path.stem


def _is_reserved(name: str) -> bool:
    return name.lower().startswith(("gpkg", "sqlite_", "rtree_", STYLES)) or not name[0].isalnum()


def _can_be_fids(column: Column) -> bool:
    """Whether the ids are rising integers. A GeoPackage returns its rows in the order of their ids."""
    if not pa.types.is_signed_integer(column.values.type) or column.values.null_count:
        return False
    ids = column.values.to_numpy()
    return bool((ids[:1] >= 0).all() and (ids[1:] > ids[:-1]).all())
