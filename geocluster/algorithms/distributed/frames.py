"""A Dask frame's partitions, read into a space where they are stored."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from geocluster.algorithms.distributed.passes import Chunks
from geocluster.algorithms.distributed.tally import label_and_sort
from geocluster.algorithms.estimator import planar_rows
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError
from geocluster.geometry.columns import coordinate_pairs, find_column, is_wkt_name
from geocluster.geometry.coordinates import as_rows, is_geo_object, read_lonlat
from geocluster.geometry.metrics import flat_points
from geocluster.geometry.space import SmoothSpace
from geocluster.geometry.weights import in_unit, read_weights
from geocluster.threads import chunks, use_threads

_CHUNK_ROWS = 2**19  # A task's working memory is about 200 bytes for each.


@dataclass(frozen=True)
class Reader:
    """How a task turns its partition into points."""

    space: SmoothSpace
    order: str | None
    n_jobs: int | None
    weight_unit: float = 1.0

    @contextmanager
    def task(self, partition_info: dict[str, Any]) -> Iterator[None]:
        """Dask runs a task on each core already, so by default each gets one thread."""
        try:
            with use_threads(self.n_jobs or 1):
                yield
        except InputError as error:
            raise InputError(f"In partition {partition_info['number']}: {error}") from None

    def columns(self, partition: Any) -> tuple[Floats, ...]:
        """The checked coordinates, for `space.embed`."""
        if self.space.geographic:
            return read_lonlat(partition, order=self.order)
        return tuple(flat_points(self.space, as_rows(planar_rows(partition))))


@dataclass(frozen=True)
class FramePartitions:
    """The coordinate columns of a Dask frame, and a series of weights that is partitioned alike."""

    frame: Any
    weights: Any
    reader: Reader

    def map(self, work: Callable[[Chunks], Any]) -> list[Any]:
        # Tuning would join small files into one partition, and so renumber those that the user sees.
        with dask.config.set({"optimization.tune.active": False}):
            outcomes = self.frame.map_partitions(
                _work_on, self.weights, work, self.reader, meta=(None, object), enforce_metadata=False
            )
            return outcomes.to_delayed()


def as_frame(X: Any) -> Any:
    """`X` as a Dask frame, or a series of geometry."""
    if isinstance(X, dd.DataFrame) or (isinstance(X, dd.Series) and is_geo_object(X._meta)):
        return X
    raise InputError(
        f"Expected a Dask or dask-geopandas frame; got a {type(X).__name__}. "
        "An array becomes one with dask.dataframe.from_dask_array."
    )


def split_weights(frame: Any, sample_weight: Any) -> tuple[Any, Any]:
    """The frame without its column of weights, and the weights as a Dask series or None."""
    if isinstance(sample_weight, str):
        names = list(getattr(frame, "columns", ()))
        spelled = [str(name) for name in names]
        name = names[spelled.index(find_column(spelled, sample_weight))]
        return frame.drop(columns=[name]), frame[name]
    if sample_weight is None:
        return frame, None
    if not isinstance(sample_weight, dd.Series) or sample_weight.npartitions != frame.npartitions:
        raise InputError(
            "With a Dask frame, sample_weight must be a column's name, or a Dask series that is partitioned "
            f"as the frame is, into {frame.npartitions:,}."
        )
    return frame, sample_weight


def location_columns(frame: Any, geographic: bool) -> Any:
    """Just the columns that hold the location, if names tell which. Dask then reads no others."""
    if is_geo_object(frame._meta):
        return frame[frame._meta.geometry.name] if isinstance(frame, dd.DataFrame) else frame
    names = [str(name) for name in frame.columns]
    used = {name for pair in coordinate_pairs(names) for name in (pair.x, pair.y)}
    if not geographic or not used:
        return frame
    return frame[[label for label in frame.columns if str(label) in used or is_wkt_name(str(label))]]


def lazy_labels(frame: Any, reader: Reader, centers: Floats) -> Any:
    """Each row's nearest centre, as a Dask series that lines up with `frame`."""
    meta = pd.Series(index=frame._meta.index, dtype=np.intp, name="cluster")
    return frame.map_partitions(_label, reader, centers, meta=meta)


def label_columns(space: SmoothSpace, centers: Floats, columns: tuple[Floats, ...]) -> tuple[Ints, Floats]:
    """Each row's nearest centre, and how far that is."""
    labels, lengths = np.empty(len(columns[0]), dtype=np.intp), np.empty(len(columns[0]))
    for chunk in chunks(len(labels), _CHUNK_ROWS):
        points = space.embed(*(column[chunk] for column in columns))
        found, rows = label_and_sort(space, centers, points, np.ones(points.shape[1]))
        labels[chunk][rows], lengths[chunk][rows] = found, space.lengths(points, centers, found)
    return labels, lengths


def _label(partition: Any, reader: Reader, centers: Floats, partition_info: Any = None) -> Any:
    labels = np.empty(0, dtype=np.intp)
    if len(partition):
        with reader.task(partition_info):
            labels, _ = label_columns(reader.space, centers, reader.columns(partition))
    return pd.Series(labels, partition.index, np.intp, "cluster")


def _work_on(
    partition: Any, weights: Any, work: Callable[[Chunks], Any], reader: Reader, partition_info: Any = None
) -> Any:
    with reader.task(partition_info):
        return work(_weighted_chunks(partition, weights, reader))


def _weighted_chunks(partition: Any, given: Any, reader: Reader) -> Chunks:
    if given is not None and not given.index.equals(partition.index):
        raise InputError("The weights have other rows than the frame. Make them a column of it.")
    if not len(partition):
        return
    columns = reader.columns(partition)
    if given is not None and given.eq(0).sum() == len(given):
        return
    weights = in_unit(read_weights(given, len(partition)), reader.weight_unit)
    for chunk in chunks(len(weights), _CHUNK_ROWS):
        rows = chunk if weights[chunk].all() else chunk.start + np.flatnonzero(weights[chunk])
        if len(weights[rows]):
            yield reader.space.embed(*(column[rows] for column in columns)), weights[rows]
