"""A folder of Parquet or GeoParquet files, cut into pieces that can each be read and rewritten alone."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyproj import CRS

from geocluster.coordinates.features import Features
from geocluster.coordinates.screening import Screening, screen
from geocluster.coordinates.tables.columns import companions, find_column, list_names
from geocluster.coordinates.tables.locating import Located, locate_in_table
from geocluster.errors import InputError, option
from geocluster.layers.arrow_tables import table_contents
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents
from geocluster.layers.geoarrow import declared_geometry, geoparquet_column, geoparquet_metadata
from geocluster.layers.readers.parquet import arrow_schema, needs_nanoseconds, open_parquet
from geocluster.notices import notice

PIECE_ROWS = 2**21
_BATCH_ROWS, _BATCH_BYTES = 2**19, 2**25
_SUFFIXES = (".parquet", ".geoparquet", ".parq", ".pq", "")  # Hive and Athena give their files none.
# These keep old and unfinished files beside the current ones, and only their logs tell them apart.
_TABLE_LOGS = {
    "_delta_log": "a Delta table",
    ".hoodie": "a Hudi table",
    "metadata/*.metadata.json*": "an Iceberg table",
    "snapshot/snapshot-*": "a Paimon table",
    "ducklake-*.parquet": "a DuckLake table",
}


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of one file. `name` is the path of their copy, within a folder of pieces."""

    file: Path
    rows: range
    name: Path
    nanoseconds: bool = False

    @contextmanager
    def opened(self) -> Iterator[pq.ParquetFile]:
        """The file, which is read a little at a time."""
        with self._bytes() as file:
            yield open_parquet(file, nanoseconds=self.nanoseconds, buffer_size=2**20, pre_buffer=False)

    def with_exact_times(self) -> "Piece":
        """This piece, set to read its times in nanoseconds if they need them. That takes a pass."""
        with self._bytes() as file, self.opened() as parquet:
            return replace(self, nanoseconds=needs_nanoseconds(file, parquet, self._groups(parquet)))

    def schema(self) -> pa.Schema:
        """The file's columns and metadata."""
        with self.opened() as parquet:
            return arrow_schema(parquet)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[tuple[range, pa.Table]]:
        """The rows in batches of bounded size, each with its positions in the file."""
        with self.opened() as parquet:
            metadata, bounds, groups = parquet.metadata, _group_bounds(parquet), self._groups(parquet)
            if not groups:
                return
            first = metadata.row_group(groups[0])
            row_bytes = max(8 * metadata.num_columns, first.total_byte_size // max(first.num_rows, 1))
            size = min(_BATCH_ROWS, 1 + _BATCH_BYTES // row_bytes)
            position, schema = int(bounds[groups[0]]), arrow_schema(parquet)
            if columns is not None:
                schema = pa.schema([schema.field(name) for name in columns], schema.metadata)
            for batch in parquet.iter_batches(size, groups, columns, use_threads=False):
                rows = range(max(position, self.rows.start), min(position + len(batch), self.rows.stop))
                if rows:
                    part = batch.slice(rows.start - position, len(rows))
                    yield rows, pa.Table.from_arrays(part.columns, schema=schema)
                position += len(batch)
                if position >= self.rows.stop:
                    return

    def _groups(self, parquet: pq.ParquetFile) -> list[int]:
        bounds = _group_bounds(parquet)
        return np.flatnonzero((bounds[1:] > self.rows.start) & (bounds[:-1] < self.rows.stop)).tolist()

    @contextmanager
    def _bytes(self) -> Iterator[pa.NativeFile]:
        """The open file. Damage to it is an `InputError`."""
        try:
            with pa.OSFile(str(self.file)) as file:
                yield file
        except (OSError, UnicodeError, json.JSONDecodeError, pa.ArrowException) as error:
            raise InputError(f"Can't read {self.file} as Parquet: {' '.join(str(error).split())}") from None


@dataclass(frozen=True)
class Locator:
    """Where a batch's locations are: in the columns `lat` and `lon`, or else in its geometry."""

    lat: str | None = None
    lon: str | None = None
    order: str | None = None
    crs: CRS | None = None

    def settled(self, sample: pa.Table) -> "Locator":
        """With the coordinate columns named, so that they are chosen once for the whole folder."""
        primary = next(iter(declared_geometry(sample.schema).values()), None)
        if primary is None or self.lat is not None or self.lon is not None:
            names = self._in_columns(sample).columns
            return replace(self, lon=names[0], lat=names[-1])
        if self.crs is None and primary.read_crs() is None:
            notice(f"The layer has no CRS, so it is read as WGS84 degrees. If it isn't, set {option('crs')}.")
        return self

    def columns(self, schema: pa.Schema) -> list[str]:
        """The columns that `screen` needs."""
        if self.lat is not None:
            lon, lat = (find_column(schema.names, name) for name in (self.lon, self.lat))
            beside = [
                *companions(schema.names, lon, "lon").values(),
                *companions(schema.names, lat, "lat").values(),
            ]
            return [name for name in schema.names if name in (lon, lat, *beside)]
        if not (declared := declared_geometry(schema)):
            raise InputError("This file has no geometry, unlike the first in its folder.")
        return list(declared)[:1]

    def screen(self, batch: pa.Table) -> Screening:
        """The rows' locations, and which of them are no place."""
        if self.lat is None:
            return screen(self._geometry(batch))
        found = self._in_columns(batch)
        return screen(found.features, found.unreadable)

    def _in_columns(self, batch: pa.Table) -> Located:
        names = self.columns(batch.schema) if self.lat and self.lon else batch.column_names
        table = Contents({name: Column.from_arrow(batch[name]) for name in names}, len(batch))
        return locate_in_table(table, **vars(self))

    def _geometry(self, batch: pa.Table) -> Features:
        own = table_contents(batch.select(self.columns(batch.schema)), crs_is_given=self.crs is not None)
        assert own.features is not None
        return own.features.with_crs(self.crs or own.features.crs)


def list_pieces(source: Path) -> list[Piece]:
    """The pieces of a folder and its subfolders, or of one file. Names that start with _ or . are hidden."""
    if not source.exists():
        raise InputError(f"{source} doesn't exist.")
    root, files = (source, sorted(_visible_files(source))) if source.is_dir() else (source.parent, [source])
    others = [file.name for file in files if file.suffix.lower() not in _SUFFIXES]
    if len(others) == len(files):
        raise InputError(f"{option('scheduler')} reads Parquet and GeoParquet files, and {source} has none.")
    if others:
        notice(f"Files that aren't Parquet are left out: {list_names(others)}.")
    pieces = [
        piece
        for file in files
        if file.suffix.lower() in _SUFFIXES
        for piece in _cut(Piece(file, range(0), file.relative_to(root)))
    ]
    if len({piece.name for piece in pieces}) < len(pieces):
        raise InputError(f"{source} holds files whose pieces would get the same name. Rename them.")
    return pieces


def schema_for_copy(schema: pa.Schema, crs: CRS | None) -> pa.Schema:
    """`schema`, with all its WKB described in GeoParquet's metadata. `crs` replaces the primary column's."""
    declared, metadata = declared_geometry(schema), schema.metadata or {}
    geo = json.loads(metadata.get(b"geo", "{}"))
    primary, listed = next(iter(declared), None), geo.get("columns", {})
    columns = {name: listed[name] for name in declared if name in listed}
    for name, declaration in declared.items():
        if name not in listed and declaration.encoding == "wkb":
            own_crs = crs if crs is not None and name == primary else declaration.read_crs()
            no_rows = pa.array([], pa.large_binary())
            features = Features(own_crs, wkb=no_rows, spherical_edges=declaration.spherical_edges)
            columns[name] = geoparquet_column(features)
    if primary not in columns or (crs is None and columns == listed):
        return schema
    if crs is not None:
        columns[primary] |= {"crs": crs.to_json_dict()}
        position = schema.get_field_index(primary)
        schema = schema.set(position, schema.field(position).remove_metadata())
    geo = geoparquet_metadata(columns) | geo | {"primary_column": primary, "columns": columns}
    return schema.with_metadata(metadata | {b"geo": json.dumps(geo)})


def write_batches(path: Path, schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
    """Write one Parquet file."""
    with pa.OSFile(str(path), "wb") as file, pq.ParquetWriter(file, schema) as writer:
        for batch in batches:
            writer.write_table(batch)


def _refuse_logged_table(folder: Path) -> None:
    for pattern, kind in _TABLE_LOGS.items():
        if any(folder.glob(pattern)):
            raise InputError(
                f"{folder} is {kind}, whose files can hold rows that were deleted or replaced. "
                "Export its current rows to a folder of plain Parquet, and cluster that."
            )


def _visible_files(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"Can't read {error.filename}: {error.strerror}.")

    # The user may name a table's partition, or Iceberg's `data`, and then the log is in a folder above.
    above = folder
    while "=" in above.name or above.name == "data":
        _refuse_logged_table(above := above.parent)
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        _refuse_logged_table(Path(parent))
        folders[:] = [name for name in folders if not name.startswith(("_", "."))]
        yield from (Path(parent, name) for name in files if not name.startswith(("_", ".")))


def _group_bounds(parquet: pq.ParquetFile) -> np.ndarray:
    metadata = parquet.metadata
    return np.cumsum([0, *(metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))])


def _cut(whole: Piece) -> list[Piece]:
    """Cut a file into pieces. Cuts fall between row groups if they can, so that none is decoded twice."""
    with whole.opened() as parquet:
        bounds = _group_bounds(parquet)
    cuts = [0]
    while len(cuts) == 1 or cuts[-1] < bounds[-1]:
        within_reach = int(bounds[bounds <= cuts[-1] + PIECE_ROWS][-1])
        cuts.append(within_reach if within_reach > cuts[-1] else min(cuts[-1] + PIECE_ROWS, int(bounds[-1])))
    stem = whole.name.stem
    return [
        Piece(
            whole.file,
            range(*ends),
            whole.name.with_name(f"{stem}{f'-{number:05}' * (len(cuts) > 2)}.parquet"),
        )
        for number, ends in enumerate(pairwise(cuts))
    ]
