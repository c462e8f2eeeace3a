"""Today's plan, and what ties rows to clusters. Both go by the numbers that users know clusters by."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from geocluster.arrays import Ints
from geocluster.errors import InputError, option


@dataclass(frozen=True, eq=False)
class CurrentPlan:
    """The clusters that a fit starts from. `names` and `colors` are empty if the plan has none."""

    numbers: Ints  # This is each row's cluster, or -1 for a row that has none.
    names: Mapping[int, str] = field(default_factory=dict)
    colors: Mapping[int, str] = field(default_factory=dict)
    retired: tuple[int, ...] = ()

    def take(self, members: Ints | slice) -> Self:
        """The plan for some of the rows."""
        return replace(self, numbers=self.numbers[members])


@dataclass(frozen=True, eq=False)
class Pins:
    """What ties rows to clusters and to one another. In each array, -1 stands for no tie."""

    locked: Ints | None = None  # Each row must be in this cluster.
    together: tuple[Ints, ...] = ()  # Rows that share a code in any of these must share a cluster.
    homes: Ints | None = None  # Each fixed centre is that of this cluster.
    names: Mapping[int, str] = field(default_factory=dict)  # These clusters aren't in today's plan.

    def take(self, members: Ints | slice) -> Self:
        """The ties of some of the rows."""
        locked = None if self.locked is None else self.locked[members]
        return replace(self, locked=locked, together=tuple(codes[members] for codes in self.together))

    def with_together(self, codes: Ints) -> Self:
        """These ties, and one more between the rows of each code."""
        return replace(self, together=(*self.together, codes))


def known_names(current: CurrentPlan | None, pins: Pins | None) -> dict[int, str]:
    """The name of each cluster that has one, by number."""
    return {**(current.names if current else {}), **(pins.names if pins else {})}


def number_new_clusters(numbers: Ints, current: CurrentPlan | None) -> Ints:
    """Number the clusters that have -1. No number of today's plan is used again.

    >>> number_new_clusters(np.array([1, -1, 4, -1]), CurrentPlan(np.array([1, 4, 7]))).tolist()
    [1, 8, 4, 9]
    """
    if current is None and numbers.max() >= len(numbers):
        raise InputError(
            f"{option('locked')} names cluster {numbers.max()}, but the clusters are numbered from 0 to "
            f"{len(numbers) - 1}.",
            keyword="locked",
        )
    first, found = 0 if current is None else current.numbers.max() + 1, numbers.copy()
    found[numbers < 0] = np.setdiff1d(first + np.arange(len(numbers)), numbers)[: (numbers < 0).sum()]
    return found
