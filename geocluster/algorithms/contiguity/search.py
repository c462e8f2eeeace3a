"""The border search, which anneals territories and regions alike."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geocluster.algorithms.contiguity.moves import Costs, Ledger, Scratch, Stage, list_cut_links, sweep
from geocluster.algorithms.limits.rules import Bounds
from geocluster.arrays import Floats, Ints

_N_STAGES = 24
# These run from the first stage to the last, in units of the cost of a step.
_STIFFNESS, _STRICTNESS = (0.1, 30.0), (0.01, 10.0)
_STRICT = 30.0
_LEARNING = 0.1
_DRAINING = 0.97  # The first stage is repeated while it shrinks the breach by this factor.
_REHEATING = 1.3
_MOST_SWEEPS, _LAST_SWEEPS = 200, 16  # A stage has no more sweeps than this, nor has the final descent.


class Schedule(NamedTuple):
    """How to anneal. Temperatures and the tension are in units of the cost of a step."""

    hot: float
    cold: float
    tension: float
    n_moves: int  # About this many moves are weighed, or fewer if the borders are short.
    strict: bool = False  # The bounds are firm from the start, for labels that only just meet them.
    n_stages: int = _N_STAGES


class BorderSearch:
    """Moves rows between clusters, in `labels`. No cluster is emptied, and none gains a piece."""

    def __init__(
        self, graph: csr_array, labels: Ints, costs: Costs, bounds: Bounds, rng: np.random.Generator
    ) -> None:
        n, k = len(labels), len(costs.centers)
        self.graph, self.labels, self.costs = graph, labels.astype(np.int32), costs
        self._sizes, self._stiffness = np.bincount(labels, minlength=k), 0.0
        # In units of the mean row, one stiffness suits every kind of amount.
        amounts, low, high = (table[list(bounds.kinds)] for table in bounds[:3])
        held = np.array([np.bincount(labels, kind, k) for kind in amounts], dtype=np.float64).reshape(-1, k)
        sums = amounts.sum(axis=1)
        units = np.where(sums, sums / n, 1)
        amounts, held, low, high = (
            np.ascontiguousarray(table.T / units) for table in (amounts, held, low, high)
        )
        self._ledger = Ledger(amounts, held, low - 1e-9, high + 1e-9, np.zeros_like(held))
        border, by_cluster, queue, parents, pending = np.empty((5, n), dtype=np.int32)
        self._scratch = Scratch(
            border,
            np.ones(n, dtype=np.bool_),
            by_cluster,
            np.empty(k + 1, dtype=np.int64),
            np.full(n, -1),
            queue,
            parents,
            pending,
            np.empty(2 * n, dtype=np.int32),
            np.zeros(1, dtype=np.int64),
            rng.integers(2**63, size=1, dtype=np.uint64),
        )

    def anneal(self, schedule: Schedule, step_cost: float) -> Iterator[None]:
        """Cool down while the bounds grow stricter, and pause after each stage.

        If the bounds aren't met by then, go on for a while at a temperature that lets rows move.
        """
        hot, cold, tension, n_moves, strict, n_stages = schedule
        first, last = np.array([(hot, cold), _STIFFNESS, _STRICTNESS]).T
        ramps = first * (last / first) ** (np.arange(n_stages)[:, None] / (n_stages - 1))
        if strict:
            ramps[:, 1:] = _STRICT
        work = min(_MOST_SWEEPS, 4 * len(self.labels)), n_moves // n_stages

        def run(settings: Floats) -> None:
            temperature, stiffness, strictness = (step_cost * settings).tolist()
            self._run(Stage(temperature, tension * step_cost, stiffness, strictness, _LEARNING, *work))

        # A border advances by about one row in a sweep, so a large surplus needs time to drain away.
        earlier = np.inf
        while len(self._sizes) < (breach := self.breach()) < _DRAINING * earlier:
            run(ramps[0])
            earlier = breach
            yield
        for settings in ramps:
            run(settings)
            yield
        for extra in range(_N_STAGES):
            if not self.breach():
                return
            run(ramps[-1] * _REHEATING**extra)
            yield

    def descend(self, schedule: Schedule, step_cost: float) -> None:
        """Make only moves that lower the objective, or that come nearer to meeting the bounds."""
        tension, strictness = schedule.tension * step_cost, 1e6 * step_cost
        work = _LAST_SWEEPS, schedule.n_moves // 2
        self._run(Stage(-1e-9 * step_cost, tension, 0.0, strictness, 0.0, *work))

    def _run(self, stage: Stage) -> None:
        """Sweep the borders with these settings. The multipliers carry over from the last stage."""
        if stage.stiffness and self._ledger.shifts.size:
            self._ledger.shifts[:] *= self._stiffness / stage.stiffness
        self._stiffness = stage.stiffness
        sweep(
            self.graph.indptr,
            self.graph.indices,
            self.labels,
            self._sizes,
            self.costs,
            self._ledger,
            stage,
            self._scratch,
        )

    def breach(self) -> float:
        """By how many mean rows, in all, the clusters break their bounds."""
        _, held, low, high, _ = self._ledger
        return float(np.maximum(np.maximum(low - held, held - high), 0).sum()) if held.size else 0.0

    def cut_links(self) -> Ints:
        """The links that the borders cut, a column each."""
        graph, is_listed = self.graph, self._scratch.is_listed
        ends = np.empty((2, len(graph.indices) + 1), dtype=np.int32)
        return ends[:, : list_cut_links(graph.indptr, graph.indices, self.labels, is_listed, ends)]

    def step_cost(self) -> float:
        """The typical cost of shifting a border by one row, which is the scale for a stage's settings."""
        ends, costs = self.cut_links(), self.costs
        ends = ends[:, :: 1 + ends.shape[1] // 5000]
        offsets = costs.axes.take(ends, axis=0)[:, None] - costs.centers.take(self.labels[ends], axis=0)
        table = np.einsum("...i,...i", offsets, offsets) ** (costs.power / 2)
        steps = np.abs(table[0, 1] + table[1, 0] - table[0, 0] - table[1, 1])
        steps = steps[steps > 1e-9 * table.mean()] if len(steps) else steps
        return float(costs.weights.mean() * (np.median(steps) if len(steps) else table.sum() or 1))
