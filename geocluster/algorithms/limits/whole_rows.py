"""From an assignment that splits rows to one of whole rows, under limits on weight."""

import numpy as np

from geocluster.algorithms.limits.exchange import Exchange
from geocluster.algorithms.limits.links import Links, Market
from geocluster.algorithms.limits.problem import Problem
from geocluster.algorithms.limits.rules import LOAD, NotFound
from geocluster.arrays import Floats, Ints

_WIDTH = 4
_FEW_LINKS = 20_000  # A problem may always have this many.
_SWEEPS = 300
_EVEN_SHARE = 1e-4


class WholeRows:
    """Rounds once, and from then on keeps loads within the range that rounding reached."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._bottom, self._top = 0.0, float(problem.quotas.high[LOAD, 0])

    def round(self, market: Market, prices: Floats, labels: Ints) -> Ints:
        """Bring `labels`, which nearly meet the limits, within them."""
        problem = self._problem
        width = max(_WIDTH, _FEW_LINKS // len(labels))
        for attempt in range(2 + problem.job.effort.n_starts):
            links = _links_around(market, prices, labels, width * (1 if attempt == 0 else 3))
            # At these prices the split optimum costs nothing, so the least costly repairs stay close to it.
            exchange = self._exchange(links, links.priced(problem.demand, prices), labels)
            found, met = exchange.repair(
                labels, *self._bounds(self._bottom, self._top), _SWEEPS * (1 + attempt)
            )
            if met:
                found = self._even_out(exchange, found) if problem.even_load else found
                if not problem.limits.broken(found, problem.job.k, problem.weights):
                    return self.improve(market, prices, found)
            labels = found
        raise NotFound(problem.limits.broken(labels, problem.job.k, problem.weights) or "a cluster is empty")

    def improve(self, market: Market, prices: Floats, labels: Ints) -> Ints:
        """Make the moves and swaps that lower the cost and keep to the limits."""
        links = _links_around(market, np.zeros_like(prices), labels, _WIDTH)
        exchange = self._exchange(links, links.costs, labels)
        found = exchange.improve(labels, *self._bounds(self._bottom, self._top))
        problem = self._problem
        return labels if problem.limits.broken(found, problem.job.k, problem.weights) else found

    def _exchange(self, links: Links, costs: Floats, labels: Ints) -> Exchange:
        return Exchange(links, costs, self._problem.demand.weights, labels, self._problem.job.k)

    def _bounds(self, bottom: float, top: float) -> tuple[Floats, Floats, Floats]:
        """Amounts and quotas for loads in a range. A row that is heavier just fills a cluster."""
        weights, (low, high, _) = self._problem.weights, self._problem.quotas
        low, high = low.copy(), high.copy()
        low[LOAD], high[LOAD] = bottom * (1 - 1e-13), min(top * (1 + 1e-13), high[LOAD, 0])
        return np.array([np.ones(len(weights)), np.minimum(weights, top)]), low, high

    def _even_out(self, exchange: Exchange, labels: Ints) -> Ints:
        """Narrow the range of loads: at once if that works, else from both ends, then from each."""
        weights, level = self._problem.weights, self._problem.even_load or 0.0
        close_enough = min(_EVEN_SHARE * level, np.quantile(weights[weights > 0], 0.1))
        whole_numbers = (weights == np.round(weights)).all()

        def narrow(below: float, above: float) -> bool:
            nonlocal labels
            bottom, top = level - max(below, close_enough / 2), level + max(above, close_enough / 2)
            if whole_numbers:
                bottom, top = min(np.ceil(bottom), np.floor(level)), max(np.floor(top), np.ceil(level))
            bottom, top = max(bottom, self._bottom), min(top, self._top)
            if (bottom, top) == (self._bottom, self._top):
                return False
            found, met = exchange.repair(labels, *self._bounds(bottom, top), _SWEEPS)
            if met:
                labels = found
                self._note_range(labels, level)
            return met

        self._note_range(labels, level)
        if not narrow(0, 0):
            for below, above in ((0.5, 0.5), (1, 0.9), (0.9, 1)):
                for _ in range(60):
                    if not narrow(below * (level - self._bottom), above * (self._top - level)):
                        break
        return labels

    def _note_range(self, labels: Ints, level: float) -> None:
        weights, k = self._problem.weights, self._problem.job.k
        loads = np.bincount(labels, weights, k)
        shared = np.bincount(labels[weights > 0], minlength=k) > 1
        self._bottom, self._top = min(loads.min(), level), loads.max(where=shared, initial=level)


def _links_around(market: Market, prices: Floats, labels: Ints, width: int) -> Links:
    """Each row's link to its own centre, and to the `width` others that are cheapest."""
    own = market.links(np.arange(len(labels)), labels)
    others = market.offers(market.no_links(), prices, min(width + 1, prices.shape[1]))
    return own.joined(others.take(others.centers != labels[others.rows]))
