"""Simulated annealing of the borders between clusters, for territories and regions alike."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geocluster.algorithms.assignment.border_moves import (
    AnnealingStage,
    BorderScratch,
    Holdings,
    MoveCosts,
    sweep,
)
from geocluster.algorithms.assignment.bounds import Bounds
from geocluster.arrays import Floats, Ints
from geocluster.kernels.random_numbers import random_state

_N_STAGES = 24
# These run from the first stage to the last, in units of `step_cost`.
_STIFFNESS, _STRICTNESS = (0.1, 30.0), (0.01, 10.0)
_STRICT = 30.0  # A strict schedule has this stiffness and strictness throughout.
_LEARNING = 0.1
_DRAINING = 0.97  # The first stage is repeated while it shrinks the violation by this factor.
_REHEATING = 1.3  # While the bounds aren't met, each extra stage is this much hotter and stricter.
_MOST_SWEEPS, _LAST_SWEEPS = 200, 16  # A stage has no more sweeps than this, nor has the final descent.


class Schedule(NamedTuple):
    """How to anneal. Temperatures and the tension are in units of the cost of a step."""

    hot: float
    cold: float
    tension: float
    n_moves: int  # About this many moves are weighed, or fewer if the borders are short.
    strict: bool = False  # The bounds are firm from the start, for labels that only just meet them.
    n_stages: int = _N_STAGES
    softness: float = 1.0  # The bounds start at this share of their usual stiffness and strictness.


class BorderSearch:
    """Moves rows between clusters, in `labels`. No cluster is emptied, and none gains a piece."""

    def __init__(
        self, graph: csr_array, labels: Ints, costs: MoveCosts, bounds: Bounds, rng: np.random.Generator
    ) -> None:
        n, k = len(labels), len(costs.centers)
        self.graph, self.labels, self.costs = graph, labels.astype(np.int32), costs
        self._sizes, self._stiffness = np.bincount(labels, minlength=k), 0.0
        # In units of the mean row, one stiffness suits every kind of amount.
        bounds = bounds.binding()
        held, means = bounds.loads(labels).reshape(-1, k), bounds.amounts.sum(axis=1) / n
        amounts, low, high, held = (
            (each.T / np.where(means, means, 1)).copy() for each in (*bounds[:3], held)
        )
        self._holdings = Holdings(amounts, held, low - 1e-9, high + 1e-9, np.zeros_like(held))
        border, by_cluster, queue, parents, pending = np.empty((5, n), dtype=np.int32)
        listing = border, np.ones(n, dtype=np.bool_), by_cluster, np.empty(k + 1, dtype=np.int64)
        moved, next_mark = np.empty(2 * n, dtype=np.int32), np.zeros(1, dtype=np.int64)
        searching = np.full(n, -1), queue, parents, pending, moved, next_mark
        self._scratch = BorderScratch(*listing, *searching, random_state(rng))

    def anneal(self, schedule: Schedule, step_cost: float) -> Iterator[None]:
        """Cool down while the bounds grow stricter, and pause after each stage.

        If the bounds aren't met by then, go on for a while at a temperature that lets rows move.
        """
        hot, cold, tension, n_moves, strict, n_stages, softness = schedule
        first, last = np.array([(hot, cold), _STIFFNESS, _STRICTNESS]).T
        first[1:] *= softness
        ramps = first * (last / first) ** (np.arange(n_stages)[:, None] / (n_stages - 1))
        if strict:
            ramps[:, 1:] = _STRICT
        work = min(_MOST_SWEEPS, 4 * len(self.labels)), n_moves // n_stages

        def run(settings: Floats) -> None:
            temperature, stiffness, strictness = (step_cost * settings).tolist()
            self._run(
                AnnealingStage(temperature, tension * step_cost, stiffness, strictness, _LEARNING, *work)
            )

        # A border advances by about one row in a sweep, so a large surplus needs time to drain away.
        earlier = np.inf
        while len(self._sizes) < (violation := self.violation()) < _DRAINING * earlier:
            run(ramps[0])
            earlier = violation
            yield
        for settings in ramps:
            run(settings)
            yield
        for extra in range(_N_STAGES):
            if not self.violation():
                return
            run(ramps[-1] * _REHEATING**extra)
            yield

    def descend(self, schedule: Schedule, step_cost: float) -> None:
        """Make only moves that lower the objective, or that come nearer to meeting the bounds."""
        tension, strictness = schedule.tension * step_cost, 1e6 * step_cost
        work = _LAST_SWEEPS, schedule.n_moves // 2
        self._run(AnnealingStage(-1e-9 * step_cost, tension, 0.0, strictness, 0.0, *work))

    def _run(self, stage: AnnealingStage) -> None:
        """Sweep the borders with these settings. The multipliers carry over from the last stage."""
        if stage.stiffness and self._holdings.shifts.size:
            self._holdings.shifts[:] *= self._stiffness / stage.stiffness
        self._stiffness = stage.stiffness
        graph = self.graph.indptr, self.graph.indices
        sweep(*graph, self.labels, self._sizes, self.costs, self._holdings, stage, self._scratch)

    def violation(self) -> float:
        """By how many mean rows, in all, the clusters break their bounds."""
        _, held, low, high, _ = self._holdings
        return float(np.maximum(np.maximum(low - held, held - high), 0).sum()) if held.size else 0.0

    def cut_links(self) -> Ints:
        """The edges of the graph that the borders cut, a column each."""
        rows = self._scratch.is_listed.nonzero()[0]
        edges = self.graph[rows]
        ends = np.array([rows.repeat(np.diff(edges.indptr)), edges.indices])
        return ends[:, self.labels[ends[0]] < self.labels[ends[1]]]

    def step_cost(self) -> float:
        """The typical cost of shifting a border by one row, which is the scale for a stage's settings."""
        ends, costs = self.cut_links(), self.costs
        ends = ends[:, :: 1 + ends.shape[1] // 5000]
        if len(costs.table):
            table = costs.table[ends[:, None], self.labels[ends]]
            table = table[..., (table < np.inf).all(axis=(0, 1))]
        else:
            offsets = costs.axes.take(ends, axis=0)[:, None] - costs.centers.take(self.labels[ends], axis=0)
            table = np.einsum("...i,...i", offsets, offsets) ** (costs.power / 2)
        steps = np.abs(table[0, 1] + table[1, 0] - table[0, 0] - table[1, 1])
        steps = steps[steps > 1e-9 * table.mean()] if len(steps) else steps
        return float(costs.weights.mean() * (np.median(steps) if len(steps) else table.sum() or 1))
