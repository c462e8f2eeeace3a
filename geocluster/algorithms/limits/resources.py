"""A resource is something that rows take and clusters hold: a count of rows, a weight, or a named column.

Counting alone shows much of what a limit on one resource rules out.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geocluster.algorithms.assignment.bounds import SUM_ROUNDING
from geocluster.arrays import Floats, Ints


def number(value: float) -> str:
    """Write an amount or a length for a message."""
    return f"{value:,.0f}" if 1e9 <= value < 1e18 else f"{value:,.10g}"


def clusters(k: int) -> str:
    """Write a number of clusters for a message."""
    return f"{k:,} cluster{'' if k == 1 else 's'}"


def even_load(weights: Floats, k: int) -> float:
    """Return the load of every cluster, once each row that is heavier than that has a cluster to itself."""
    rest = np.cumsum(np.sort(weights))[::-1][:k]
    return float((rest / (k - np.arange(len(rest)))).min())


@dataclass(frozen=True, eq=False)
class Resource:
    """Each row takes its entry of `amounts`, and a cluster must hold from `least` to `most` in all."""

    amounts: Floats
    least: float
    most: Floats  # This is one number for all clusters, with no axis, or it has a value for each.
    unit: float  # The amounts and limits here are the user's divided by this.
    words: tuple[str, str]  # In a message, these go before and after an amount.
    least_name: str
    most_name: str

    @cached_property
    def is_uniform(self) -> bool:
        """Whether all rows take the same, so that a limit on this resource is a limit on their number."""
        return bool(np.ptp(self.amounts) == 0)

    @property
    def floor(self) -> float:
        """This is `least`, with room for rounding in a sum."""
        return self.least * (1 - SUM_ROUNDING)

    @property
    def capacity(self) -> Floats:
        """This is `most`, with room for rounding in a sum."""
        return self.most * (1 + SUM_ROUNDING)

    def figure(self, amount: Floats | float) -> str:
        """Write an amount in the user's unit."""
        return number(float(amount) * self.unit)

    def phrase(self, amount: float) -> str:
        """Write an amount with its resource, as in "a weight of 12"."""
        return self.figure(amount).join(self.words)

    def totals(self, labels: Ints, k: int) -> Floats:
        """Return what each cluster holds."""
        if self.is_uniform:  # A long sum of equal terms rounds the same way each time, so its error grows.
            return np.bincount(labels, minlength=k) * self.amounts[0]
        return np.asarray(np.bincount(labels, self.amounts, k), dtype=np.float64)

    def broken(self, labels: Ints, k: int, title: Callable[[int], str]) -> str | None:
        """Say by how much these clusters miss the limits, if they do."""
        held, most = self.totals(labels, k), np.broadcast_to(self.most, k)
        if (excess := held - self.capacity).max() > 0:
            at = int(excess.argmax())
            return f"{title(at)} has {self.phrase(held[at])}, and {self.most_name} is {self.figure(most[at])}"
        if held[at := int(held.argmin())] < self.floor:
            return (
                f"{title(at)} has {self.phrase(held[at])}, and {self.least_name} is {self.figure(self.least)}"
            )
        return None

    def fewest_clusters(self) -> int:
        """Return a lower bound on the number of clusters that can hold the rows, each of which fits one."""
        capacity = self.capacity.max()
        if capacity >= self.amounts.sum():
            return 1
        # No cluster holds more of the i largest rows than of copies of the smallest of them.
        largest = np.sort(self.amounts[self.amounts > 1e-200 * capacity])[::-1]
        by_rows = np.arange(1, len(largest) + 1) / np.floor(capacity / largest)
        return max(math.ceil(self.amounts.sum() / capacity), math.ceil(by_rows.max()))

    def extremes(self, k: int) -> tuple[float, float]:
        """However whole rows are shared, some cluster has at most the first, and some at least the second."""
        largest = np.sort(self.amounts)[::-1]
        emptiest = min(even_load(self.amounts, k), largest[: np.count_nonzero(largest) // k].sum())
        # Of the i·k + 1 largest rows, some cluster has i + 1.
        fullest = (largest[::k] * np.arange(1, len(largest[::k]) + 1)).max()
        return float(emptiest), float(max(fullest, largest.sum() / k))

    def why_impossible(self, k: int, min_size: int) -> str | None:
        """Say why k clusters of at least `min_size` rows can't keep to the limits, if counting shows it."""
        total, most = self.amounts.sum(), np.sort(self.most, axis=None)[::-1][:k]
        if self.floor > most[-1] * (1 + SUM_ROUNDING):
            least = self.figure(self.least)
            return f"{self.least_name} is {least}, above {self.most_name}, {self.figure(most[-1])}."
        if len(most) > 1 and most.sum() * (1 + SUM_ROUNDING) < total:
            return (
                f"{clusters(k)} of at most {self.figure(most.sum())} in all can't hold {self.phrase(total)}. "
                f"Raise {self.most_name} by {self.figure(total - most.sum())} in all."
            )
        if k < (fewest := self.fewest_clusters()):
            whole = " in whole rows" if k * most[0] >= total else ""
            return (
                f"{clusters(k)} of at most {self.figure(most[0])} can't hold {self.phrase(total)}{whole}. "
                f"Raise {self.most_name} to at least {self.figure(self.extremes(k)[1])}, "
                f"or k to at least {fewest:,}."
            )
        if self.least and (emptiest := self.extremes(k)[0]) < self.floor:
            reason = f"would need {self.phrase(k * self.least)}, and there are {self.figure(total)}"
            if k * self.floor <= total:
                reason = f"can't be made of whole rows, as one would have {self.phrase(emptiest)} at best"
            return (
                f"{clusters(k)} of at least {self.figure(self.least)} {reason}. "
                f"Lower {self.least_name} to {self.figure(emptiest)} or less."
            )
        if min_size > 1 and most[0] < total:
            lightest = self.amounts.max() + np.sort(self.amounts)[: min_size - 1].sum()
            if lightest > self.capacity.max():
                return (
                    f"with {min_size:,} rows in each cluster, that of the largest row has "
                    f"{self.phrase(lightest)} or more, above {self.most_name}, {self.figure(most[0])}."
                )
        return None
