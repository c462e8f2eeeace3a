"""Make the clusters' loads as even as whole rows allow, by repairs within ever narrower bounds."""

from typing import NamedTuple

import numpy as np

from geocluster.algorithms.assignment.bounds import LOAD, Bounds
from geocluster.algorithms.assignment.costs import LinkCosts, Tariff
from geocluster.algorithms.assignment.exchanges import Exchanges
from geocluster.algorithms.assignment.rounding import widths
from geocluster.arrays import Floats, Ints

_FAIR = 0.005  # Loads are brought within this share of the even load at any cost, as far as rows allow.
# The last digits are had only by scattering clusters, so they are sought only at a small extra cost.
_FINEST, _MOST_EXTRA_COST = 5e-5, 0.05
# A repair asks for these shares of the present gaps below and above the even load, until it fails.
_NARROWINGS = ((0, 0), (0.5, 0.5), (1, 0.8), (0.8, 1))


class EvenLoads(NamedTuple):
    """The aim that each cluster holds a load of `level`, within `bounds`."""

    bounds: Bounds
    level: float

    def span(self, labels: Ints) -> tuple[float, float]:
        """Return the least and the greatest load. A cluster with only one row can't be made lighter."""
        weights, k = self.bounds.amounts[LOAD], self.bounds.low.shape[1]
        loads, shared = np.bincount(labels, weights, k), np.bincount(labels[weights > 0], minlength=k) > 1
        return min(loads.min(), self.level), loads.max(where=shared, initial=self.level)

    def unfairness(self, labels: Ints, fair: float = _FAIR) -> float:
        """Return the share by which the worst load misses the level, beyond what is fair."""
        return max(float(np.abs(np.array(self.span(labels)) / self.level - 1).max()) - fair, 0.0)

    def within(self, bottom: float, top: float) -> Bounds:
        """Narrow the bounds on loads to a range."""
        amounts, low, high, _ = bounds = self.bounds.of()
        # A heavier row just fills a cluster, unless capacities differ and it needs one that can hold it.
        if (high[LOAD] == high[LOAD, 0]).all():
            amounts[LOAD] = np.minimum(amounts[LOAD], top)
        high[LOAD] = np.minimum(high[LOAD], top * (1 + 1e-13))
        low[LOAD] = np.maximum(low[LOAD], np.minimum(bottom * (1 - 1e-13), high[LOAD]))
        return bounds

    def seek(self, costs: LinkCosts, tariff: Tariff, labels: Ints, n_attempts: int, work: float) -> Ints:
        """Even out `labels`, which are within the bounds: all at once if that is cheap, else by degrees."""
        weights, level = self.bounds.amounts[LOAD], self.level
        finest = min(_FINEST * level, np.quantile(weights[weights > 0], 0.1) / 2)
        fair, divisor = min(_FAIR * level, weights.max() / 2), _common_divisor(weights)

        def narrower(floor: float, below: float = 0, above: float = 0) -> Bounds | None:
            """Shrink the gaps to these shares, but not under `floor`. Return None if that changes nothing."""
            least, most = self.span(labels)
            bottom, top = (
                level - max(floor, below * (level - least)),
                level + max(floor, above * (most - level)),
            )
            if divisor:
                low, middle, high = np.round(np.array([bottom, level, top]) / divisor, 6)
                bottom = divisor * min(np.ceil(low), np.floor(middle))
                top = divisor * max(np.floor(high), np.ceil(middle))
            bottom, top = max(bottom, least), min(top, most)
            return self.within(bottom, top) if bottom - least + most - top > 1e-12 * level else None

        def narrow(floor: float, shares: tuple[float, float], extra_cost: float) -> None:
            nonlocal labels
            most_cost = (1 + extra_cost) * search.cost(labels)
            while bounds := narrower(floor, *shares):
                found, met = search.repair(labels, bounds, work)
                if not met or search.cost(found) > most_cost:
                    return
                labels = found

        for attempt, width in enumerate(widths(self.bounds, n_attempts)):
            search = Exchanges(costs.links_around(labels, tariff, width), tariff, labels)
            if attempt == 0:
                narrow(finest, (0, 0), _MOST_EXTRA_COST)
            for shares in _NARROWINGS:
                narrow(fair, shares, np.inf)
            if not narrower(fair) or width >= self.bounds.low.shape[1]:
                break
        narrow(finest, (0.4, 0.4), _MOST_EXTRA_COST)
        return labels


def _common_divisor(weights: Floats) -> float:
    """Return a weight of which all weights, and so all loads, are multiples. It is 0 if none is coarse."""
    distinct = np.unique(weights[weights > 0])
    steps = np.diff(distinct, prepend=0).min() / np.arange(1, 13)
    fitting = (step for step in steps if np.abs(distinct / step - np.round(distinct / step)).max() < 1e-6)
    return float(next(fitting, 0)) if distinct[-1] < 1e6 * steps[0] else 0.0
