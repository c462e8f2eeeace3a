"""The limits that the user asked for: reading them, what they rule out, and checking a result."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.errors import ROWS, InputError, option
from geocluster.geometry.space import Space
from geocluster.geometry.units import read_length
from geocluster.methods import Limited
from geocluster.options import check_count, check_number

SIZE, LOAD = 0, 1  # The two things that a cluster holds: rows, and weight.
_SUM_ROUNDING = 1e-12  # Ten weights of 0.1 fit a limit of 1, in whatever order they are added.


class Impossible(InputError):
    """No clustering can meet the limits."""

    @classmethod
    def because(cls, reason: str, rows: Collection[int] = ()) -> Self:
        return cls(f"The limits are impossible: {reason}", rows=rows)


class NotFound(InputError):
    """The search ended without meeting the limits, which proves nothing."""

    @classmethod
    def because(cls, shortfall: str) -> Self:
        return cls(
            f"No clustering within the limits was found, though one may exist: {shortfall}. "
            f"Loosen a limit, change k, or set {option('effort')} to 'high'."
        )


class Bounds(NamedTuple):
    """Rows take `amounts` (kinds, n), and clusters hold from `low` to `high` (kinds, k). `kinds` can bind."""

    amounts: Floats
    low: Floats
    high: Floats
    kinds: tuple[int, ...]


def amount(value: float) -> str:
    """A weight or a length, for a message."""
    return f"{value:,.0f}" if 1e9 <= value < 1e18 else f"{value:,.10g}"


def clusters(k: int) -> str:
    """A number of clusters, for a message."""
    return f"{k:,} cluster{'' if k == 1 else 's'}"


def even_load(weights: Floats, k: int) -> float:
    """The load of every cluster, once each row that is heavier than that has a cluster to itself."""
    heaviest = np.sort(weights)[::-1]
    rest = np.cumsum(heaviest[::-1])[::-1][:k]
    levels = rest / (k - np.arange(len(rest)))
    return float(max(levels.min(), weights[weights > 0].min() if levels.min() == 0 else 0))


@dataclass(frozen=True)
class Limits:
    """What every cluster must keep to. `radius` is in the space's lengths, which `unit` names."""

    balanced: bool
    min_size: int
    max_size: float
    max_weight: float
    radius: float
    unit: str
    weight_unit: float  # Weights here, `max_weight` too, are the user's divided by this.

    @classmethod
    def read(cls, method: Limited, space: Space, weight_unit: float) -> Self:
        """Check the options."""
        balanced, min_size, max_size = method.balanced, method.min_size, method.max_size
        if not isinstance(balanced, bool | np.bool_):
            raise InputError(f"{option('balanced')} must be True or False; got {balanced!r}.")
        least = 0 if min_size is None else check_count(min_size, "min_size", least=0)
        most = math.inf if max_size is None else check_count(max_size, "max_size")
        if least > most:
            raise Impossible.because(
                f"{option('min_size')} is {least:,}, above {option('max_size')}, {most:,}."
            )
        heaviest = math.inf if method.max_weight is None else check_number(method.max_weight, "max_weight")
        radius = math.inf
        if method.max_radius is not None:
            radius = read_length(method.max_radius, "max_radius", space.in_metres)
        unit = " m" if space.geographic else ""
        return cls(bool(balanced), least, most, heaviest / weight_unit, radius, unit, weight_unit)

    @property
    def caps_contents(self) -> bool:
        """Whether a cluster can be too full. Rows at one place may then have to part."""
        return self.balanced or min(self.max_size, self.max_weight) < math.inf

    @property
    def limits_contents(self) -> bool:
        return self.caps_contents or self.min_size > 0

    @property
    def capacity(self) -> float:
        return self.max_weight * (1 + _SUM_ROUNDING)

    @property
    def radius_option(self) -> str:
        """The radius, for a message."""
        return f"{option('max_radius')} of {self.length(self.radius)}"

    def length(self, length: float) -> str:
        """A length, for a message."""
        return amount(float(f"{length:.7g}")) + self.unit

    def weight(self, weight: float) -> str:
        """A weight in the user's own unit, for a message."""
        return amount(float(weight) * self.weight_unit)

    def too_far(self, length: float) -> str:
        return f"a row lies {self.length(length)} from its centre, beyond the {self.radius_option}"

    def fewest_clusters(self, weights: Floats) -> int:
        """A lower bound on k, from sizes and weights alone."""
        if len(too_heavy := np.flatnonzero(weights > self.capacity)):
            raise Impossible.because(
                f"{option('max_weight')} is {self.weight(self.max_weight)}, but the weight is up to "
                f"{self.weight(weights.max())} in {ROWS}, and a row can't be split.",
                too_heavy,
            )
        fewest = max(1, math.ceil(len(weights) / self.max_size))
        if self.max_weight < math.inf:
            # No cluster holds more of the i heaviest rows than of copies of the lightest of them.
            heaviest = np.sort(weights[weights > 0])[::-1]
            by_rows = np.arange(1, len(heaviest) + 1) / np.floor(self.capacity / heaviest)
            fewest = max(fewest, math.ceil(weights.sum() / self.capacity), math.ceil(by_rows.max()))
        return fewest

    def check_possible(self, k: int, weights: Floats, n_fixed: int) -> None:
        """Refuse a k that counting rules out."""
        n, fewest = len(weights), self.fewest_clusters(weights)
        if k * self.max_size < n:
            raise Impossible.because(
                f"{clusters(k)} of at most {self.max_size:,} can't hold {n:,} rows. "
                f"Raise {option('max_size')} to {math.ceil(n / k):,}, or k to {fewest:,}."
            )
        if k < fewest:
            raise Impossible.because(
                f"{clusters(k)} of weight at most {self.weight(self.max_weight)} can't hold whole rows that "
                f"weigh {self.weight(weights.sum())} in all. Raise {option('max_weight')}, or k to at least "
                f"{fewest:,}."
            )
        if k * self.min_size > n:
            raise Impossible.because(
                f"{clusters(k)} of at least {self.min_size:,} would need {k * self.min_size:,} rows, "
                f"and there are {n:,}. Lower {option('min_size')} to {n // k:,}."
            )
        if k - n_fixed > n:
            raise Impossible.because(
                f"{clusters(k - n_fixed)} can't be made from {n:,} rows. Choose a smaller k."
            )
        lightest = weights.max() + np.sort(weights)[: max(self.min_size - 1, 0)].sum()
        if lightest > self.capacity:
            raise Impossible.because(
                f"with {option('min_size')} at {self.min_size:,}, the cluster of the heaviest row weighs at "
                f"least {self.weight(lightest)}, above {option('max_weight')}, "
                f"{self.weight(self.max_weight)}."
            )

    def evens_loads(self, weights: Floats) -> bool:
        """Whether `balanced` is about weight. With equal weights it is about rows."""
        return self.balanced and bool(np.ptp(weights) > 0)

    def bounds(self, k: int, weights: Floats, n_fixed: int) -> Bounds:
        """The limits as bounds on each cluster. Even loads are not among them: they are an aim."""
        n = len(weights)
        low, high = np.zeros((2, k)), np.full((2, k), np.inf)
        low[SIZE], high[SIZE] = self.min_size, self.max_size
        low[SIZE, n_fixed:] = max(self.min_size, 1)
        if np.ptp(weights) == 0:
            high[SIZE] = min(self.max_size, np.floor(self.capacity / weights[0]))
            if self.balanced:
                low[SIZE], high[SIZE] = np.maximum(low[SIZE], n // k), math.ceil(n / k)
        else:
            high[LOAD] = self.max_weight * (1 + _SUM_ROUNDING / 2)
        by_load = self.evens_loads(weights) or high[LOAD, 0] < weights.sum()
        by_size = not by_load or self.min_size > 1 or self.max_size < n
        return Bounds(np.array([np.ones(n), weights]), low, high, (SIZE,) * by_size + (LOAD,) * bool(by_load))

    def broken(self, labels: Ints, k: int, weights: Floats, lengths: Floats | None = None) -> str | None:
        """Say which limit these clusters break, and by how much. `lengths` lead to each row's centre."""
        sizes, loads = np.bincount(labels, minlength=k), np.bincount(labels, weights, k)
        if lengths is not None and lengths.max() > self.radius:
            return self.too_far(lengths.max())
        if sizes.max() > self.max_size:
            return f"a cluster has {sizes.max():,} rows, and {option('max_size')} is {self.max_size:,}"
        if sizes.min() < self.min_size:
            return f"a cluster has {sizes.min():,} rows, and {option('min_size')} is {self.min_size:,}"
        if loads.max() > self.capacity:
            limit = f"{option('max_weight')} is {self.weight(self.max_weight)}"
            return f"a cluster weighs {self.weight(loads.max())}, and {limit}"
        if self.evens_loads(weights):
            if np.ptp(loads) > weights.max() * (1 + 1e-9):
                spread = f"{self.weight(loads.min())} to {self.weight(loads.max())}"
                return f"loads run from {spread}, despite {option('balanced')}"
        elif self.balanced and np.ptp(sizes) > 1:
            return f"sizes run from {sizes.min():,} to {sizes.max():,}, despite {option('balanced')}"
        return None
