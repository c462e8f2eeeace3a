"""What it costs a row to use a site: a distance that is measured when needed, or an entry of a table."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from geocluster.algorithms.assignment.links import Links
from geocluster.arrays import Floats, Ints
from geocluster.geometry.neighbours.cells import Cells
from geocluster.geometry.space import Space
from geocluster.threads import Outcome, chunks, map_threads, use_threads

_PAIRS_AT_ONCE = 2**18
_FEWEST_ROWS_AT_ONCE = 64
_FEW_PAIRS = 10_000  # Measuring this many is as quick as ruling out the distant sites.
_SAMPLE_ROWS = 1000
_GEODESIC_TABLE_ERROR = 1.1e-5
_ROUNDING = 1e-12


class SiteCosts(ABC):
    """The costs from numbered rows to numbered sites. No method holds more than a block of pairs at once."""

    error = 0.0  # A listed cost is within this share of the exact one.
    thread_safe = True

    @abstractmethod
    def exact(self, rows: Ints, sites: Ints) -> Floats:
        """Return the defining cost of each pair, which must have a route."""

    @abstractmethod
    def within(self, rows: Ints, sites: Ints, reach: Floats) -> Links:
        """List, by position in `sites`, just those whose exact cost is at most each row's `reach`."""

    def order(self, rows: Ints) -> Ints:
        """Sort rows so that the blocks of `scan` are quick to measure."""
        return rows

    def scan(
        self, rows: Ints, sites: Ints, reach: Floats, work: Callable[[slice, Links], Outcome]
    ) -> list[Outcome]:
        """Call `work` with each block of the rows, and its lists of sites within reach."""
        size = max(_FEWEST_ROWS_AT_ONCE, _PAIRS_AT_ONCE // max(self._width(sites), 1))
        with use_threads(None if self.thread_safe else 1):
            return map_threads(
                lambda block: work(block, self.within(rows[block], sites, reach[block])),
                chunks(len(rows), size) or [slice(0, 0)],
            )

    def ranked(self, rows: Ints, sites: Ints, reach: Floats, depth: int) -> tuple[Ints, Floats]:
        """Return the positions and listed costs of each row's `depth` cheapest sites within reach."""
        positions, costs = zip(
            *self.scan(rows, sites, reach, lambda _, lists: lists.cheapest(depth)), strict=True
        )
        return np.concatenate(positions), np.concatenate(costs)

    def nearest(self, rows: Ints, sites: Ints, reach: Floats) -> tuple[Ints, Floats]:
        """Return the position and exact cost of each row's cheapest site within reach, or -1 and infinity."""

        def find(block: slice, lists: Links) -> tuple[Ints, Floats]:
            if self.error:
                close = lists.cheapest(1)[1][:, 0] * (1 + 3 * self.error)
                lists = lists.keep(lists.costs <= close.repeat(lists.lengths))
                lists = replace(lists, costs=self.exact(rows[block][lists.rows], sites[lists.targets]))
            return lists.cheapest(1)

        positions, costs = zip(*self.scan(rows, sites, reach, find), strict=True)
        return np.concatenate(positions)[:, 0], np.concatenate(costs)[:, 0]

    def count_links(self, rows: Ints, sites: Ints, reach: Floats) -> Floats:
        """Estimate, from a sample of the rows, how many have each site within reach."""
        stride = 1 + len(rows) // _SAMPLE_ROWS
        counts = self.scan(
            rows[::stride],
            sites,
            reach[::stride],
            lambda _, lists: np.bincount(lists.targets, None, len(sites)),
        )
        return stride * np.array(counts, dtype=np.float64).sum(axis=0)

    def reaching_alike(self, rows: Ints, sites: Ints, reach: Floats) -> tuple[Ints, Ints]:
        """Group the rows that have the same sites within reach. Return each group's first, and each row's."""
        keys = np.random.default_rng(0).integers(2**64, size=len(sites), dtype=np.uint64)

        def hash_rows(_: slice, lists: Links) -> np.ndarray:
            sums = np.append(np.uint64(0), keys.take(lists.targets).cumsum())
            return np.diff(sums[lists.starts])

        hashes = np.concatenate(self.scan(rows, sites, reach, hash_rows))
        _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
        typical = np.sort(firsts)  # Rows keep their order, in which neighbours are quick to measure.
        return typical, typical.searchsorted(firsts)[groups]

    def groups(self, rows: Ints, weights: Floats, sites: Ints, size: int) -> tuple[Ints, Ints]:
        """Put similar rows in up to `size` groups. Return a typical member of each, and each row's group."""
        landmarks = sites[:: 1 + len(sites) // size]
        positions, costs = self.ranked(rows, landmarks, np.full(len(rows), np.inf), 2)
        keys = positions[:, 0] * (len(landmarks) + 1) + positions[:, 1]
        if len(np.unique(keys)) > size:
            keys = positions[:, 0]
        _, groups, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        return np.lexsort((costs[:, 0], groups))[sizes.cumsum() - (sizes + 1) // 2], groups

    def thinned(self, sites: Ints, spacing: float) -> Ints:
        """Keep about one of the sites in each `spacing`, if it is known where they are."""
        return sites

    def _width(self, sites: Ints) -> int:
        return len(sites)


class TableCosts(SiteCosts):
    """A dense table, with infinity where there is no route."""

    def __init__(self, table: np.ndarray) -> None:
        self.table = table

    def exact(self, rows: Ints, sites: Ints) -> Floats:
        return self.table[rows, sites].astype(np.float64)

    def within(self, rows: Ints, sites: Ints, reach: Floats) -> Links:
        if 4 * len(sites) > self.table.shape[1]:  # Whole rows copy several times faster.
            return Links.of_table(self.table[rows].take(sites, axis=1), reach)
        return Links.of_table(self.table[rows[:, None], sites], reach)


class SparseCosts(SiteCosts):
    """A sparse table, in which a missing entry is no route and a stored zero is a cost of zero."""

    def __init__(self, table: csr_array) -> None:
        self.table = table

    def exact(self, rows: Ints, sites: Ints) -> Floats:
        return np.asarray(self.table[rows, sites], dtype=np.float64) if len(rows) else np.zeros(0)

    def within(self, rows: Ints, sites: Ints, reach: Floats) -> Links:
        positions, part = np.full(self.table.shape[1], -1, dtype=np.int32), self.table[rows]
        positions[sites] = np.arange(len(sites))
        costs = part.data.astype(np.float64)
        lists = Links(part.indptr.astype(np.int64), positions[part.indices], costs, len(sites))
        return lists.keep((lists.targets >= 0) & (costs <= reach.repeat(lists.lengths)) & (costs < np.inf))

    def _width(self, sites: Ints) -> int:
        return int(self.table.nnz // self.table.shape[0])


class SpaceCosts(SiteCosts):
    """The distances in `space` from `points` to `sites`."""

    def __init__(self, space: Space, points: Floats, sites: Floats) -> None:
        self.space, self.points, self.sites, self.thread_safe = space, points, sites, space.thread_safe
        self.error = _GEODESIC_TABLE_ERROR if space.in_metres else 0.0 if space.tabulated else _ROUNDING

    def exact(self, rows: Ints, sites: Ints) -> Floats:
        return self.space.pair_lengths(self.points, rows, self.sites, sites) if len(rows) else np.zeros(0)

    def within(self, rows: Ints, sites: Ints, reach: Floats) -> Links:
        points, targets = self.points.take(rows, axis=1), self.sites.take(sites, axis=1)
        nearby = np.arange(len(sites), dtype=np.int32)
        if self.space.follows_chords and len(rows) * len(sites) > _FEW_PAIRS and reach.max() < np.inf:
            axes, site_axes = points[: self.space.n_axes], targets[: self.space.n_axes]
            middle = axes.mean(axis=1, keepdims=True)
            offsets = axes - middle
            farthest = (np.sqrt(np.einsum("ij,ij->j", offsets, offsets)) + reach).max() * (1 + self.error)
            nearby = nearby[np.linalg.norm(site_axes - middle, axis=0) <= farthest]
        shape = len(rows), len(nearby)
        table = self.space.table(points, targets.take(nearby, axis=1)) if min(shape) else np.zeros(shape)
        lists = Links.of_table(table, reach * (1 + self.error))
        lists = replace(lists, targets=nearby.take(lists.targets), n_targets=len(sites))
        doubtful = np.flatnonzero(lists.costs > (reach * (1 - self.error)).repeat(lists.lengths))
        if not len(doubtful):
            return lists
        their_rows = np.searchsorted(lists.starts, doubtful, side="right") - 1
        lists.costs[doubtful] = self.exact(rows[their_rows], sites[lists.targets[doubtful]])
        inside = np.ones(len(lists), dtype=np.bool_)
        inside[doubtful] = lists.costs[doubtful] <= reach[their_rows]
        return lists if inside.all() else lists.keep(inside)

    def order(self, rows: Ints) -> Ints:
        if not self.space.follows_chords or len(rows) <= _SAMPLE_ROWS:
            return rows
        return rows[self._cells(rows, np.ones(len(rows)), len(rows) // 16).order]

    def groups(self, rows: Ints, weights: Floats, sites: Ints, size: int) -> tuple[Ints, Ints]:
        if self.space.tabulated:  # Row numbers say nothing of which rows are alike.
            return super().groups(rows, weights, sites, size)
        means = self._cells(rows, weights, size).means
        offsets, keys = KDTree(means.T).query(self.points[: self.space.n_axes].take(rows, axis=1).T)
        _, groups, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        return np.lexsort((offsets, groups))[sizes.cumsum() - sizes], groups

    def thinned(self, sites: Ints, spacing: float) -> Ints:
        if not self.space.follows_chords or not 0 < spacing < np.inf:
            return sites
        cubes = np.floor(self.sites[: self.space.n_axes].take(sites, axis=1) / spacing)
        order = np.lexsort(cubes)
        return sites[np.sort(order[np.append(True, np.diff(cubes[:, order]).any(axis=0))])]

    def _cells(self, rows: Ints, weights: Floats, size: int) -> Cells:
        cells = Cells(self.points.take(rows, axis=1), weights.copy(), self.space.n_axes)
        cells.grow(size, power=1)
        return cells
