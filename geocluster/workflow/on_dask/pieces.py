"""The tasks that Dask runs on each piece of a Parquet folder: survey it, summarise it, and copy it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import dask
import numpy as np
import pyarrow as pa

from geocluster.algorithms.distributed.passes import Chunks, label_columns, weighted_chunks
from geocluster.arrays import Bools, Floats
from geocluster.columns.no_data import Extremes
from geocluster.columns.values import read_figures
from geocluster.coordinates.placeholders import Spot
from geocluster.coordinates.survey import Survey
from geocluster.coordinates.tables.columns import find_column
from geocluster.errors import prefixed, rows_from
from geocluster.geometry.space import SmoothSpace
from geocluster.geometry.weights import read_weights
from geocluster.layers.column import Column
from geocluster.layers.parquet_folder import Locator, Piece, schema_for_copy, write_batches
from geocluster.results.totals import METRES, Totals
from geocluster.threads import use_threads

_FIRST_ROWS = 10_000


@dataclass(frozen=True)
class PieceReader:
    """How to find each row's place and weight. Places come as an array with those three rows."""

    locator: Locator
    weight: str | None
    space: SmoothSpace
    n_jobs: int | None
    placeholders: Sequence[Spot] = ()
    no_data: Sequence[float] = ()  # These weights are codes, which count as 0.

    def survey(self, piece: Piece) -> Survey:
        """What the piece's coordinates are like."""
        with prefixed(f"In {piece.file}"):
            batches = piece.batches(self._columns(piece))
            return sum((self.locator.screen(batch).survey for _, batch in batches), Survey())

    def survey_weights(self, piece: Piece) -> tuple[Extremes, int]:
        """The ends of the piece's weights, which tell the codes for no data, and how many are missing."""
        extremes, n_missing = Extremes(), 0
        with prefixed(f"In {piece.file}"):
            for rows, batch in piece.batches(self._columns(piece)):
                with rows_from(rows):
                    weights = self._weights(batch)
                extremes, n_missing = extremes + Extremes.of(weights), n_missing + np.isnan(weights).sum()
        return extremes, n_missing

    def places(self, piece: Piece) -> Floats:
        """The longitude, latitude and weight of the rows that have a location."""
        places, n_filled = np.empty((3, len(piece.rows))), 0
        with prefixed(f"In {piece.file}"):
            for rows, batch in piece.batches(self._columns(piece)):
                found = self._read_batch(rows, batch)[1]
                places[:, n_filled : n_filled + found.shape[1]] = found
                n_filled += found.shape[1]
        return places[:, :n_filled]

    def summarise(self, work: Callable[[Chunks], Any], piece: Piece) -> Any:
        """Do one pass's `work` on the piece. Dask runs a task on each core, so each gets one thread."""
        lon, lat, weights = self.places(piece)
        with use_threads(self.n_jobs or 1):
            return work(weighted_chunks(self.space, (lon, lat), weights))

    def copy(
        self, centers: Floats, names: Sequence[str], folder: Path, sampled_share: float, piece: Piece
    ) -> tuple[Totals, Floats]:
        """Write the piece under `folder`, with its clusters and distances as the columns `names`.

        Return its totals and a sample of its places. Dask may do this twice if it loses a worker.
        """
        piece, k = piece.with_exact_times(), centers.shape[1]
        schema = schema_for_copy(piece.schema(), self.locator.crs)
        schema = schema.append(pa.field(names[0], pa.int64())).append(pa.field(names[1], pa.float64()))
        rng = np.random.default_rng([piece.rows.start, *piece.name.as_posix().encode()])
        totals, samples = [Totals.of(k, np.empty(0, int), None, {METRES: np.empty(0)}, 0)], [np.empty((3, 0))]

        def clustered() -> Iterator[pa.Table]:
            for rows, batch in piece.batches():
                located, places = self._read_batch(rows, batch)
                labels, lengths_m = label_columns(self.space, centers, list(places[:2]))
                found = Totals.of(k, labels, places[2], {METRES: lengths_m}, len(rows) - len(labels))
                totals[0] += replace(found, n_rows=len(rows))
                n_sampled = int(np.ceil(sampled_share * len(labels)))
                samples.append(places[:, rng.choice(len(labels), n_sampled, replace=False)])
                added = [_spread(values, located) for values in (labels.astype(np.int64), lengths_m)]
                yield pa.Table.from_arrays([*batch.columns, *added], schema=schema)

        draft = folder.with_name(uuid4().hex)
        with use_threads(self.n_jobs or 1):
            write_batches(draft, schema, clustered())
        draft.replace(folder / piece.name)
        return totals[0], np.hstack(samples)

    def _weights(self, batch: pa.Table) -> Floats:
        name = find_column(batch.column_names, self.weight)
        weights = read_figures(Column.from_arrow(batch[name]).values, name)
        return np.where(np.isin(weights, self.no_data), np.nan, weights)

    def _columns(self, piece: Piece) -> list[str]:
        schema = piece.schema()
        weight = [] if self.weight is None else [find_column(schema.names, self.weight)]
        return list(dict.fromkeys([*self.locator.columns(schema), *weight]))

    def _read_batch(self, rows: range, batch: pa.Table) -> tuple[Bools, Floats]:
        """Which rows have a location, and their places."""
        with rows_from(rows):
            lon, lat = self.locator.screen(batch).lonlat(self.placeholders)
            located = ~np.isnan(lon)
            weights = np.ones(len(lon)) if self.weight is None else self._weights(batch)
            weights = np.where(~located | np.isnan(weights), 0, weights)
            places = np.array([lon, lat, read_weights(weights, len(weights)) if weights.any() else weights])
        return located, places if located.all() else places[:, located]


@dataclass(frozen=True)
class PiecePartitions:
    """The pieces, as the partitions of a fit."""

    pieces: Sequence[Piece]
    reader: PieceReader

    def map(self, work: Callable[[Chunks], Any]) -> list[Any]:
        return for_each_piece(partial(self.reader.summarise, work), self.pieces)


def for_each_piece(work: Callable[[Piece], Any], pieces: Sequence[Piece]) -> list[Any]:
    """A Dask task for each piece."""
    return [dask.delayed(partial(work, piece), f"piece-{uuid4().hex}")() for piece in pieces]


def first_rows(pieces: Sequence[Piece]) -> Piece:
    """A few rows from the start of the folder."""
    first = next(piece for piece in pieces if piece.rows)
    return replace(first, rows=first.rows[:_FIRST_ROWS])


def _spread(values: np.ndarray, located: Bools) -> pa.Array:
    """One value for each located row, and null for the others."""
    everywhere = np.zeros(len(located), values.dtype)
    everywhere[located] = values
    return pa.array(everywhere, mask=~located)
