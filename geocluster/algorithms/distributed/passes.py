"""One pass over the partitions: summarise each, and merge the summaries in a tree."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Protocol, TypeVar

import dask
import numpy as np

from geocluster.algorithms.distributed.sums import label_and_sort
from geocluster.arrays import Floats, Ints
from geocluster.geometry.space import SmoothSpace
from geocluster.geometry.weights import in_unit
from geocluster.threads import chunks

Summary = TypeVar("Summary")
Chunks = Iterator[tuple[Floats, Floats]]  # It yields points and positive weights, free to be reordered.

_FAN_IN = 4
_CHUNK_ROWS = 2**19  # A task needs about 200 bytes of working memory for each.


class Partitions(Protocol):
    """Weighted points that are read afresh for every pass."""

    def map(self, work: Callable[[Chunks], Any]) -> list[Any]:
        """A delayed outcome of `work` for each partition."""


def run_pass(
    partitions: Partitions,
    summarise: Callable[[Floats, Floats], Summary],
    merge: Callable[[Sequence[Summary]], Summary],
    weight_unit: float = 1,
) -> Summary | None:
    """The merged summary, or None if no row has weight.

    The tree's shape is fixed, so neither the scheduler's choices nor a lost worker can change a sum.
    """
    level = partitions.map(partial(_summarise_chunks, summarise, merge, weight_unit))
    merge_later = dask.delayed(partial(_merge_present, merge), name="merge-summaries", traverse=False)
    while len(level) > 1:
        level = [merge_later(*level[start : start + _FAN_IN]) for start in range(0, len(level), _FAN_IN)]
    return level[0].compute()


def weighted_chunks(space: SmoothSpace, columns: Sequence[Floats], weights: Floats) -> Chunks:
    """The rows that have weight, as points of `space`, a bounded number at a time."""
    for chunk in chunks(len(weights), _CHUNK_ROWS):
        rows = chunk if weights[chunk].all() else chunk.start + np.flatnonzero(weights[chunk])
        if len(weights[rows]):
            yield space.embed(*(column[rows] for column in columns)), weights[rows]


def label_columns(space: SmoothSpace, centers: Floats, columns: Sequence[Floats]) -> tuple[Ints, Floats]:
    """Each row's nearest centre, and how far that is."""
    labels, lengths = np.empty(len(columns[0]), dtype=np.intp), np.empty(len(columns[0]))
    for chunk in chunks(len(labels), _CHUNK_ROWS):
        points = space.embed(*(column[chunk] for column in columns))
        found, rows = label_and_sort(space, centers, points, np.ones(points.shape[1]))
        labels[chunk][rows], lengths[chunk][rows] = found, space.lengths(points, centers, found)
    return labels, lengths


def _summarise_chunks(
    summarise: Callable[[Floats, Floats], Summary],
    merge: Callable[[Sequence[Summary]], Summary],
    weight_unit: float,
    weighted: Chunks,
) -> Summary | None:
    summary = None
    for points, weights in weighted:
        summary = _merge_present(merge, summary, summarise(points, in_unit(weights, weight_unit)))
    return summary


def _merge_present(
    merge: Callable[[Sequence[Summary]], Summary], *summaries: Summary | None
) -> Summary | None:
    present = [summary for summary in summaries if summary is not None]
    return merge(present) if len(present) > 1 else next(iter(present), None)
