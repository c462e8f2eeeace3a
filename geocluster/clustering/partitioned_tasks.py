"""The work that Dask does on a Parquet folder: read each piece's places, and write it with its clusters."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa

from geocluster.algorithms.distributed.frames import label_columns
from geocluster.arrays import Floats
from geocluster.clustering.fitting import input_row_numbers
from geocluster.errors import InputError
from geocluster.geometry.columns import find_column
from geocluster.geometry.space import SmoothSpace
from geocluster.geometry.weights import read_weights
from geocluster.layers.parquet_folder import Locator, Piece, read_numbers, schema_for_copy, write_batches
from geocluster.threads import use_threads

_PLACE_COLUMNS = ["lon", "lat", "weight"]


@dataclass(frozen=True)
class PieceReader:
    """How to find each row's place and weight."""

    locator: Locator
    weight: str | None

    @classmethod
    def like_first(cls, pieces: Sequence[Piece], locator: Locator, weight: str | None) -> "PieceReader":
        """A reader that looks for every piece's locations where the first has them."""
        first = _first_rows(pieces)
        _, batch = next(first.batches())
        with _naming_file(first):
            return cls(locator.settled(batch), weight)

    def first_places(self, pieces: Sequence[Piece]) -> Floats:
        """The `_PLACE_COLUMNS` of a few rows, one column each."""
        return self.places(_first_rows(pieces)).to_numpy().T

    def places(self, piece: Piece) -> pd.DataFrame:
        """The rows that have a location, with `_PLACE_COLUMNS`."""
        schema = piece.schema()
        with _naming_file(piece):
            columns = self.locator.columns(schema)
            if self.weight is not None:
                columns = list(dict.fromkeys([*columns, find_column(schema.names, self.weight)]))
        table, n_filled = np.empty((len(_PLACE_COLUMNS), len(piece.rows))), 0
        for rows, batch in piece.batches(columns):
            found = self.read_batch(piece, rows, batch)[1]
            table[:, n_filled : n_filled + found.shape[1]] = found
            n_filled += found.shape[1]
        return pd.DataFrame(table[:, :n_filled].T, columns=_PLACE_COLUMNS, copy=False)

    def read_batch(self, piece: Piece, rows: range, batch: pa.Table) -> tuple[np.ndarray, Floats]:
        """Which rows have a location, and an array of their `_PLACE_COLUMNS`."""
        with _naming_file(piece), input_row_numbers(np.arange(rows.start, rows.stop)):
            lon, lat = self.locator.lonlat(batch)
            located = ~np.isnan(lon)
            weights = np.where(located, 1.0 if self.weight is None else read_numbers(batch, self.weight), 0)
            if weights.any():
                weights = read_weights(weights, len(weights))
        places = np.array([lon, lat, weights])
        return located, places if located.all() else places[:, located]


class Written(NamedTuple):
    """What the centres table and the map need to know of some written rows."""

    sums: Floats  # A column per cluster: its rows, Σ w and Σ w·d.
    longest_m: Floats
    sample: Floats  # A column per sampled row: `_PLACE_COLUMNS`, then its cluster.


@dataclass(frozen=True)
class _PieceWriter:
    """Writes pieces under `folder`, with two more columns. Half-written files stay beside it."""

    reader: PieceReader
    space: SmoothSpace
    centers: Floats
    names: tuple[str, str]
    folder: Path
    sampled_share: float
    n_jobs: int | None

    def write(self, piece: Piece, seed: int) -> Written:
        """Write the piece. It is safe to do twice, as Dask may when it loses a worker."""
        piece = piece.with_exact_times()
        schema = schema_for_copy(piece.schema(), self.reader.locator.crs)
        schema = schema.append(pa.field(self.names[0], pa.int64())).append(
            pa.field(self.names[1], pa.float64())
        )
        k, rng = self.centers.shape[1], np.random.default_rng(seed)
        sums, longest_m, samples = np.zeros((3, k)), np.zeros(k), [np.empty((4, 0))]

        def clustered() -> Iterator[pa.Table]:
            for rows, batch in piece.batches():
                located, places = self.reader.read_batch(piece, rows, batch)
                lon, lat, weights = places
                labels, lengths_m = label_columns(self.space, self.centers, (lon, lat))
                sums[:] += [np.bincount(labels, values, k) for values in (None, weights, weights * lengths_m)]
                np.maximum.at(longest_m, labels, lengths_m)
                n_sampled = int(np.ceil(self.sampled_share * len(labels)))
                sampled = rng.choice(len(labels), n_sampled, replace=False)
                samples.append(np.vstack([places[:, sampled], labels[sampled]]))
                added = [_spread(values, located) for values in (labels.astype(np.int64), lengths_m)]
                yield pa.Table.from_arrays([*batch.columns, *added], schema=schema)

        draft = self.folder.with_name(uuid4().hex)
        with use_threads(self.n_jobs or 1):
            write_batches(draft, schema, clustered())
        draft.replace(self.folder / piece.name)
        return Written(sums, longest_m, np.hstack(samples))


def fit_pieces(model: Any, pieces: Sequence[Piece], reader: PieceReader) -> None:
    """Fit `model` to the rows that have a location."""
    frame = dd.from_map(reader.places, pieces, meta=dict.fromkeys(_PLACE_COLUMNS, float))
    model.fit(frame, sample_weight=None if reader.weight is None else "weight")


def write_pieces(
    model: Any,
    pieces: Sequence[Piece],
    reader: PieceReader,
    names: tuple[str, str],
    draft: Path,
    sampled_share: float,
) -> Written:
    """Copy the pieces into `draft`, with each row's cluster and distance as the columns `names`."""
    for parent in {piece.name.parent for piece in pieces}:
        (draft / parent).mkdir(parents=True, exist_ok=True)
    centers = model.space_.embed(*model.cluster_centers_.T)
    writer = _PieceWriter(reader, model.space_, centers, names, draft, sampled_share, model.n_jobs)
    tasks = [
        dask.delayed(partial(writer.write, piece, seed), f"write-piece-{uuid4().hex}")()
        for seed, piece in enumerate(pieces)
    ]
    sums, longest_m, samples = zip(*dask.compute(*tasks), strict=True)
    return Written(np.sum(sums, axis=0), np.max(longest_m, axis=0), np.hstack(samples))


def _first_rows(pieces: Sequence[Piece]) -> Piece:
    first = next(piece for piece in pieces if piece.rows)
    return replace(first, rows=first.rows[:10_000])


@contextmanager
def _naming_file(piece: Piece) -> Iterator[None]:
    """Say which file bad input is in."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In {piece.file}: {error}") from None


def _spread(values: np.ndarray, located: np.ndarray) -> pa.Array:
    """One value for each located row, and null for the others."""
    everywhere = np.zeros(len(located), values.dtype)
    everywhere[located] = values
    return pa.array(everywhere, mask=~located)
