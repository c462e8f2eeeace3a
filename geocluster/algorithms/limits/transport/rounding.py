"""Round an assignment that splits rows to one of whole rows, within the bounds."""

import numpy as np

from geocluster.algorithms.limits.problem import Problem
from geocluster.algorithms.limits.rules import LOAD, Bounds, Impossible, NotFound
from geocluster.algorithms.limits.transport.links import CostMatrix, Links
from geocluster.algorithms.limits.transport.local_search import CHEAP_FIRST, FIT_FIRST, LocalSearch
from geocluster.algorithms.limits.transport.packing import pack_bulky_first
from geocluster.arrays import Floats, Ints

_WIDTHS = (3, 9, 15, 40)  # Each attempt at rounding lets a row try more centres.
_FEW_ASSIGNMENTS = 70_000  # Up to this many, all are tried.
# Loads are brought within _FAIR of the even load at any cost, as far as rows allow. The last digits are
# only had by scattering territories, so they are sought, down to _EVEN, for at most _MOST_EXTRA_COST.
_FAIR, _EVEN, _MOST_EXTRA_COST = 0.005, 5e-5, 0.05
_MANY_ROWS = 10_000  # With more, the widest attempt and the last tiny gains take too long.


class Rounding:
    """This rounds once, and from then on keeps even loads within the range that rounding reached."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._k = problem, problem.job.k
        self._bottom, self._top = 0.0, np.inf
        self._is_settled = False

    def round(self, matrix: CostMatrix, prices: Floats, labels: Ints) -> Ints:
        """Bring `labels`, which nearly meet the limits, within them."""
        problem = self._problem
        if len(labels) * np.log(self._k) <= np.log(_FEW_ASSIGNMENTS) and self._k > 1:
            labels = self._try_all(matrix, labels)
            if shortfall := self._shortfall(labels):
                if problem.has_radius:
                    raise NotFound.because(shortfall)
                raise Impossible.because(
                    f"no way to share these whole rows among {self._k} clusters meets them. "
                    f"In a near miss, {shortfall}."
                )
            self._note_range(labels)
            return labels
        for attempt in range(2 + problem.job.effort.n_starts):
            links = _links_around(
                matrix, prices, labels, _WIDTHS[min(attempt, 2 if len(labels) > _MANY_ROWS else 3)]
            )
            # At these prices the split optimum costs nothing, so the least costly repairs stay close to it.
            search = self._local_search(links, links.reduced_costs(problem.demand, prices), labels)
            self._bottom, self._top = 0.0, np.inf
            schedule = CHEAP_FIRST if attempt < 2 else FIT_FIRST
            labels, met = search.repair(labels, self._bounds(self._bottom, self._top), schedule)
            if met and problem.even_load:
                labels = self._even_out(search, labels, problem.even_load)
            if not (shortfall := self._shortfall(labels)):
                return self.improve(matrix, labels)
        if not problem.even_load and (packed := self._pack(matrix)) is not None:
            return self.improve(matrix, packed)
        raise NotFound.because(str(shortfall))

    def improve(self, matrix: CostMatrix, labels: Ints) -> Ints:
        """Make the moves and swaps that lower the cost and keep to the limits."""
        if self._is_settled:
            return labels
        problem = self._problem
        links = _links_around(matrix, np.zeros_like(problem.bounds.low), labels, _WIDTHS[0])
        search = self._local_search(links, links.costs, labels)
        found = search.improve(labels, self._bounds(self._bottom, self._top))
        # Rows of no weight gain nothing by moving, but must end at their nearest centre.
        if len(labels) > _MANY_ROWS and problem.weights.all():
            self._is_settled = search.cost(found) > (1 - problem.job.tol) * search.cost(labels)
        return labels if self._shortfall(found) else found

    def _pack(self, matrix: CostMatrix) -> Ints | None:
        """Place the bulky rows first, and repair the rest around them. Return None if that fails."""
        problem = self._problem
        if (packing := pack_bulky_first(matrix, problem.bounds)) is None:
            return None
        labels, bulky, prices = packing
        links = _links_around(matrix, prices, labels, _WIDTHS[2])
        links = links.take(~bulky[links.rows] | (links.centers == labels[links.rows]))
        search = self._local_search(links, links.reduced_costs(problem.demand, prices), labels)
        for schedule in (CHEAP_FIRST, FIT_FIRST):
            if not self._shortfall(found := search.repair(labels, problem.bounds, schedule)[0]):
                return found
        return None

    def _shortfall(self, labels: Ints) -> str | None:
        problem = self._problem
        filled = np.bincount(labels, minlength=self._k)[problem.job.n_fixed :].all()
        return problem.limits.broken(labels, self._k) or (None if filled else "a cluster is empty")

    def _local_search(self, links: Links, costs: Floats, labels: Ints) -> LocalSearch:
        return LocalSearch(links, costs, self._problem.demand.weights, labels, self._k)

    def _bounds(self, bottom: float, top: float) -> Bounds:
        """Narrow the bounds on loads to a range. A row that is heavier just fills a cluster."""
        amounts, low, high = (table.copy() for table in self._problem.bounds[:3])
        high[LOAD] = np.minimum(high[LOAD], top * (1 + 1e-13))
        low[LOAD] = np.maximum(low[LOAD], np.minimum(bottom * (1 - 1e-13), high[LOAD]))
        # Such a row still needs a cluster whose own capacity can hold it.
        if self._problem.limits.n_listed is None:
            amounts[LOAD] = np.minimum(amounts[LOAD], top)
        return Bounds(amounts, low, high, self._problem.bounds.kinds)

    def _even_out(self, search: LocalSearch, labels: Ints, level: float) -> Ints:
        """Narrow the range of loads: at once if that is cheap, else from both ends, then from each."""
        weights = self._problem.weights
        finest = min(_EVEN * level, np.quantile(weights[weights > 0], 0.1) / 2)
        fair = min(_FAIR * level, weights.max() / 2)
        divisor, affordable = _common_divisor(weights), (1 + _MOST_EXTRA_COST) * search.cost(labels)

        def narrow(below: float, above: float, most_cost: float) -> bool:
            nonlocal labels
            bottom, top = level - below, level + above
            if divisor:
                low, middle, high = np.round(np.array([bottom, level, top]) / divisor, 6)
                bottom = divisor * min(np.ceil(low), np.floor(middle))
                top = divisor * max(np.floor(high), np.ceil(middle))
            bottom, top = max(bottom, self._bottom), min(top, self._top)
            if bottom - self._bottom + self._top - top <= 1e-12 * level:
                return False
            found, met = search.repair(labels, self._bounds(bottom, top))
            if not met or search.cost(found) > most_cost:
                return False
            labels = found
            self._note_range(labels)
            return True

        def close_in(floor: float, most_cost: float, shares: list[tuple[float, float]]) -> None:
            for below, above in shares:
                while narrow(
                    max(floor, below * (level - self._bottom)),
                    max(floor, above * (self._top - level)),
                    most_cost,
                ):
                    pass

        self._note_range(labels)
        if not narrow(finest, finest, affordable):
            close_in(fair, np.inf, [(0, 0), (0.5, 0.5), (1, 0.8), (0.8, 1)])
            close_in(finest, (1 + _MOST_EXTRA_COST) * search.cost(labels), [(0.4, 0.4)])
        return labels

    def _note_range(self, labels: Ints) -> None:
        weights, level = self._problem.weights, self._problem.even_load
        if level:
            loads = np.bincount(labels, weights, self._k)
            shared = np.bincount(labels[weights > 0], minlength=self._k) > 1
            self._bottom, self._top = min(loads.min(), level), loads.max(where=shared, initial=level)

    def _try_all(self, matrix: CostMatrix, fallback: Ints) -> Ints:
        """Find the cheapest assignment within the limits, among the most even if loads are to be even."""
        problem, n, k = self._problem, len(fallback), self._k
        table = matrix.links(*np.divmod(np.arange(n * k), k)).costs.reshape(n, k)
        choices = np.array(np.unravel_index(np.arange(k**n), (k,) * n), dtype=np.int32).T
        amounts, low, high, _ = problem.bounds
        held = np.stack([amounts @ (choices == cluster).T for cluster in range(k)], axis=-1)
        costs = table[np.arange(n), choices].sum(axis=1)
        allowed = (costs < np.inf) & ((low[:, None] <= held) & (held <= high[:, None])).all(axis=(0, 2))
        if not allowed.any():
            return fallback
        if problem.even_load:
            for unevenness in (np.ptp(held[LOAD], axis=1), held[LOAD].std(axis=1)):
                allowed &= unevenness <= unevenness[allowed].min() + 1e-12 * problem.even_load
        return choices[np.where(allowed, costs, np.inf).argmin()].copy()


def _common_divisor(weights: Floats) -> float:
    """Return a weight of which all weights, and so all loads, are multiples. It is 0 if none is coarse."""
    distinct = np.unique(weights[weights > 0])
    steps = np.diff(distinct, prepend=0).min() / np.arange(1, 13)
    fitting = (step for step in steps if np.abs(distinct / step - np.round(distinct / step)).max() < 1e-6)
    return float(next(fitting, 0)) if distinct[-1] < 1e6 * steps[0] else 0.0


def _links_around(matrix: CostMatrix, prices: Floats, labels: Ints, width: int) -> Links:
    """Link each row to its own centre, and to the `width` others that are cheapest."""
    own = matrix.links(np.arange(len(labels)), labels)
    others = matrix.cheapest_links(matrix.no_links(), prices, min(width + 1, prices.shape[1]))
    return own.joined(others.take(others.centers != labels[others.rows]))
