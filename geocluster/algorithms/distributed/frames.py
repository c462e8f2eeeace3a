"""A Dask frame's partitions, read into a space where they are stored."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from geocluster.algorithms.distributed.passes import Chunks, label_columns, weighted_chunks
from geocluster.arrays import Floats
from geocluster.coordinates.inputs import is_geo_object, read_lonlat, screen_rows
from geocluster.coordinates.survey import Survey
from geocluster.coordinates.tables.columns import coordinate_pairs, find_column, is_wkt_name
from geocluster.errors import InputError, prefixed
from geocluster.geometry.metrics import earth_space
from geocluster.geometry.numbers import read_numbers
from geocluster.geometry.plane import Plane
from geocluster.geometry.space import SmoothSpace, Space
from geocluster.geometry.weights import read_weights
from geocluster.methods.base import Method
from geocluster.threads import use_threads


@dataclass(frozen=True)
class Reader:
    """How a task turns its partition into points."""

    space: SmoothSpace
    order: str | None
    n_jobs: int | None

    @contextmanager
    def task(self, partition_info: dict[str, Any]) -> Iterator[None]:
        """Dask runs a task on each core already, so by default each gets one thread."""
        with prefixed(f"In partition {partition_info['number']}"), use_threads(self.n_jobs or 1):
            yield

    def columns(self, partition: Any) -> tuple[Floats, ...]:
        """The checked coordinates, for `space.embed`."""
        if self.space.geographic:
            return read_lonlat(partition, order=self.order, keep_zeros=True)
        return tuple(read_numbers(partition).T)


@dataclass(frozen=True)
class FramePartitions:
    """The coordinate columns of a Dask frame, and a series of weights that is partitioned alike."""

    frame: Any
    weights: Any
    reader: Reader
    n_columns: int

    @classmethod
    def read(
        cls, method: Method, X: Any, weights: Any = None, space: Space | None = None
    ) -> "FramePartitions":
        """The partitions of `X`, for a fit or, given the `space` of one, for a prediction."""
        method.check_distributable(fitting=space is None)
        geographic = method.metric != "euclidean"
        frame, weights = _split_weights(_as_frame(X), weights)
        frame = _location_columns(frame, geographic)
        n_columns = 2 if geographic or is_geo_object(frame._meta) else len(frame.columns)
        if space and not geographic and n_columns != space.n_axes:
            raise InputError(f"The frame has {n_columns} columns, but the fitted data had {space.n_axes}.")
        space = space or (earth_space(method.metric, method.ellipsoid) if geographic else Plane(n_columns))
        return cls(frame, weights, Reader(space.builtin, method.order, method.n_jobs), n_columns)

    def refuse_placeholders(self) -> None:
        """Take a pass to refuse placeholders. Only all the partitions together tell if they are meant."""
        # A frame that was made from an array has numbered columns, and is taken as it is, as an array is.
        if self.reader.space.geographic and pd.Index(getattr(self.frame, "columns", [])).dtype.kind != "i":
            survey = sum(dask.compute(*self._map_partitions(_survey, self.reader)), Survey())
            if survey.placeholders():
                raise InputError(
                    " ".join(survey.causes(False, "give the frame numbered columns, and set order="))
                )

    def lazy_labels(self, centers: Floats) -> Any:
        """Each row's nearest centre, as a Dask series that lines up with the frame."""
        meta = pd.Series(index=self.frame._meta.index, dtype=np.intp, name="cluster")
        return self.frame.map_partitions(_label, self.reader, centers, meta=meta)

    def map(self, work: Callable[[Chunks], Any]) -> list[Any]:
        return self._map_partitions(_work_on, self.weights, work, self.reader)

    def _map_partitions(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        # Tuning would join small files into one partition, and so renumber those that the user sees.
        with dask.config.set({"optimization.tune.active": False}):
            outcomes = self.frame.map_partitions(
                function, *arguments, meta=(None, object), enforce_metadata=False
            )
            return outcomes.to_delayed()


def _as_frame(X: Any) -> Any:
    """`X` as a Dask frame, or a series of geometry."""
    if isinstance(X, dd.DataFrame) or (isinstance(X, dd.Series) and is_geo_object(X._meta)):
        return X
    raise InputError(
        f"Expected a Dask or dask-geopandas frame; got a {type(X).__name__}. "
        "An array becomes one with dask.dataframe.from_dask_array."
    )


def _split_weights(frame: Any, sample_weight: Any) -> tuple[Any, Any]:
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


def _location_columns(frame: Any, geographic: bool) -> Any:
    """Just the columns that hold the location, if names tell which. Dask then reads no others."""
    if is_geo_object(frame._meta):
        return frame[frame._meta.geometry.name] if isinstance(frame, dd.DataFrame) else frame
    names = [str(name) for name in frame.columns]
    used = {name for pair in coordinate_pairs(names) for name in (pair.x, pair.y)}
    if not geographic or not used:
        return frame
    return frame[[label for label in frame.columns if str(label) in used or is_wkt_name(str(label))]]


def _label(partition: Any, reader: Reader, centers: Floats, partition_info: Any = None) -> Any:
    labels = np.empty(0, dtype=np.intp)
    if len(partition):
        with reader.task(partition_info):
            labels, _ = label_columns(reader.space, centers, reader.columns(partition))
    return pd.Series(labels, partition.index, np.intp, "cluster")


def _survey(partition: Any, reader: Reader, partition_info: Any = None) -> Survey:
    with reader.task(partition_info):
        return screen_rows(partition, reader.order).survey if len(partition) else Survey()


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
    yield from weighted_chunks(reader.space, columns, read_weights(given, len(partition)))
