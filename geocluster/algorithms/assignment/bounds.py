"""What rows take up, and how much of it each cluster may hold."""

from typing import NamedTuple

import numpy as np

from geocluster.arrays import Floats, Ints

SIZE, LOAD = 0, 1  # The kinds of amount are the number of rows, their weight, and then any other columns.
SUM_ROUNDING = 1e-12  # Ten weights of 0.1 fit a limit of 1, in whatever order they are added.


class Bounds(NamedTuple):
    """Each cluster must hold from `low` to `high` of each kind of amount."""

    amounts: Floats  # The shape is (kinds, rows).
    low: Floats  # This and `high` have the shape (kinds, clusters).
    high: Floats
    kinds: tuple[int, ...]  # Only these kinds can bind, apart from a floor of one row.

    @property
    def counts_only(self) -> bool:
        """Whether only numbers of rows are limited. The transport problem then splits no row."""
        return self.kinds == (SIZE,)

    def of(self, rows: Ints | slice = slice(None), clusters: Ints | slice = slice(None)) -> "Bounds":
        """Keep some of the rows and clusters."""
        amounts, low, high = self.amounts[:, rows], self.low[:, clusters], self.high[:, clusters]
        return Bounds(amounts.copy(), low.copy(), high.copy(), self.kinds)

    def binding(self) -> "Bounds":
        """Keep only the kinds that can bind."""
        kept = list(self.kinds)
        return Bounds(self.amounts[kept], self.low[kept], self.high[kept], tuple(range(len(kept))))

    def loads(self, labels: Ints, k: int | None = None) -> Floats:
        """Sum what each of k clusters holds of each kind. A label of -1 counts for none."""
        n_bins = 1 + (k or self.low.shape[1])
        return np.array([np.bincount(labels + 1, each, n_bins)[1:] for each in self.amounts], dtype=float)

    def allow(self, labels: Ints) -> bool:
        loads = self.loads(labels)
        return bool(((self.low <= loads) & (loads <= self.high)).all())
