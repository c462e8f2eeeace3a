"""One pass over the partitions: summarise each, and merge the summaries in a tree."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Protocol, TypeVar

import dask

from geocluster.arrays import Floats

Summary = TypeVar("Summary")
Chunks = Iterator[tuple[Floats, Floats]]  # Points and their positive weights, which the reader may reorder.

_FAN_IN = 4


class Partitions(Protocol):
    """Weighted points that are read afresh for every pass."""

    def map(self, work: Callable[[Chunks], Any]) -> list[Any]:
        """A delayed outcome of `work` for each partition."""


def run_pass(
    partitions: Partitions,
    summarise: Callable[[Floats, Floats], Summary],
    merge: Callable[[Sequence[Summary]], Summary],
) -> Summary | None:
    """The merged summary, or None if no row has weight.

    The tree's shape is fixed, so neither the scheduler's choices nor a lost worker can change a sum.
    """
    level = partitions.map(partial(_summarise_chunks, summarise, merge))
    merge_later = dask.delayed(partial(_merge_present, merge), name="merge-summaries", traverse=False)
    while len(level) > 1:
        level = [merge_later(*level[start : start + _FAN_IN]) for start in range(0, len(level), _FAN_IN)]
    return level[0].compute()


def _summarise_chunks(
    summarise: Callable[[Floats, Floats], Summary],
    merge: Callable[[Sequence[Summary]], Summary],
    chunks: Chunks,
) -> Summary | None:
    summary = None
    for points, weights in chunks:
        summary = _merge_present(merge, summary, summarise(points, weights))
    return summary


def _merge_present(
    merge: Callable[[Sequence[Summary]], Summary], *summaries: Summary | None
) -> Summary | None:
    present = [summary for summary in summaries if summary is not None]
    return merge(present) if len(present) > 1 else next(iter(present), None)
