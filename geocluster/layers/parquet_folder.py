"""A folder of Parquet or GeoParquet files, cut into pieces that can each be read and rewritten alone."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyproj import CRS

from geocluster.arrays import Floats
from geocluster.errors import InputError, option
from geocluster.geometry.columns import find_column, list_names
from geocluster.geometry.crs import WGS84, read_crs
from geocluster.geometry.degrees import check_degrees
from geocluster.geometry.features import Features
from geocluster.geometry.tables import Located, locate_in_table
from geocluster.geometry.text import parse_numbers
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents
from geocluster.layers.readers.parquet import find_geometry_column, from_geoarrow
from geocluster.notices import notice

PIECE_ROWS = 2**21
_BATCH_ROWS, _BATCH_BYTES = 2**19, 2**25
_SUFFIXES = (".parquet", ".geoparquet", ".parq", ".pq", "")  # Hive and Athena give their files none.


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of one file. `name` is the path of their copy, within a folder of pieces."""

    file: Path
    rows: range
    name: Path

    @contextmanager
    def opened(self) -> Iterator[pq.ParquetFile]:
        """The file, which is read a little at a time. Damage to it is an `InputError`."""
        try:
            with pa.OSFile(str(self.file)) as file:
                yield pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False, arrow_extensions_enabled=True)
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(f"Can't read {self.file} as Parquet: {' '.join(str(error).split())}") from None

    def schema(self) -> pa.Schema:
        """The file's columns and metadata."""
        with self.opened() as parquet:
            return parquet.schema_arrow

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[tuple[range, pa.Table]]:
        """The rows in batches of bounded size, each with its positions in the file."""
        with self.opened() as parquet:
            metadata, bounds = parquet.metadata, _group_bounds(parquet)
            groups = np.flatnonzero((bounds[1:] > self.rows.start) & (bounds[:-1] < self.rows.stop)).tolist()
            if not groups:
                return
            first = metadata.row_group(groups[0])
            row_bytes = max(8 * metadata.num_columns, first.total_byte_size // max(first.num_rows, 1))
            size = min(_BATCH_ROWS, 1 + _BATCH_BYTES // row_bytes)
            position = int(bounds[groups[0]])
            for batch in parquet.iter_batches(size, groups, columns, use_threads=False):
                rows = range(max(position, self.rows.start), min(position + len(batch), self.rows.stop))
                if rows:
                    yield rows, pa.Table.from_batches([batch.slice(rows.start - position, len(rows))])
                position += len(batch)
                if position >= self.rows.stop:
                    return


@dataclass(frozen=True)
class Locator:
    """Where a batch's locations are: in the columns `lat` and `lon`, or else in its geometry."""

    lat: str | None = None
    lon: str | None = None
    order: str | None = None
    crs: CRS | None = None

    def settled(self, sample: pa.Table) -> "Locator":
        """With the coordinate columns named, so that they are chosen once for the whole folder."""
        name, details = _declared_geometry(sample)
        if name is None or self.lat is not None or self.lon is not None:
            names = self._in_columns(sample).columns
            return replace(self, lon=names[0], lat=names[-1])
        if self.crs is None and details.get("crs", WGS84) is None:
            notice(f"The layer has no CRS, so it is read as WGS84 degrees. If it isn't, set {option('crs')}.")
        return self

    def columns(self, schema: pa.Schema) -> list[str]:
        """The columns that `lonlat` needs."""
        if self.lat is not None:
            return list({find_column(schema.names, name): None for name in (self.lon, self.lat)})
        if (name := _declared_geometry(schema.empty_table())[0]) is None:
            raise InputError("This file has no geometry, unlike the first in its folder.")
        return [name]

    def lonlat(self, batch: pa.Table) -> tuple[Floats, Floats]:
        """Checked degrees, with NaN where a row has no location."""
        features = self._geometry(batch) if self.lat is None else self._in_columns(batch).features
        lon, lat = features.lonlat()
        if np.isnan(lon + lat).all():
            return lon + lat, lon + lat
        return check_degrees(lon, lat, allow_missing=True)

    def _in_columns(self, batch: pa.Table) -> Located:
        names = self.columns(batch.schema) if self.lat and self.lon else batch.column_names
        table = Contents({name: Column.from_arrow(batch[name]) for name in names}, len(batch))
        return locate_in_table(table, order=self.order, lat=self.lat, lon=self.lon, crs=self.crs)

    def _geometry(self, batch: pa.Table) -> Features:
        name, details = _declared_geometry(batch)
        values, crs = batch[name].combine_chunks(), self.crs or read_crs(details.get("crs", WGS84))
        if details.get("encoding", "WKB").upper() == "WKB":
            return Features(crs, wkb=getattr(values, "storage", values).cast(pa.large_binary()))
        return Features(crs, shapes=from_geoarrow(values, details["encoding"]))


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


def read_numbers(batch: pa.Table, column: str) -> Floats:
    """A column as floats, NaN where it is empty."""
    name = find_column(batch.column_names, column)
    return np.array(parse_numbers(Column.from_arrow(batch[name]).values, name))


def with_crs(schema: pa.Schema, crs: CRS | None) -> pa.Schema:
    """`schema`, with `crs` in place of the one that its GeoParquet metadata declares."""
    if crs is None or b"geo" not in (schema.metadata or {}):
        return schema
    geo = json.loads(schema.metadata[b"geo"])
    geo["columns"][geo["primary_column"]]["crs"] = crs.to_json_dict()
    return schema.with_metadata(schema.metadata | {b"geo": json.dumps(geo)})


def write_batches(path: Path, schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
    """Write one Parquet file."""
    with pa.OSFile(str(path), "wb") as file, pq.ParquetWriter(file, schema) as writer:
        for batch in batches:
            writer.write_table(batch)


def _declared_geometry(table: pa.Table) -> tuple[str | None, dict[str, Any]]:
    try:
        name, details = find_geometry_column(table)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"The geometry metadata is malformed ({error}).") from None
    return name and find_column(table.column_names, name), details


def _visible_files(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"Can't read {error.filename}: {error.strerror}.")

    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(("_", "."))]
        yield from (Path(parent, name) for name in files if not name.startswith(("_", ".")))


def _group_bounds(parquet: pq.ParquetFile) -> np.ndarray:
    metadata = parquet.metadata
    return np.cumsum([0, *(metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))])


def _cut(whole: Piece) -> list[Piece]:
    """Cut between row groups if they are small enough, since a piece decodes all of its first one."""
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
