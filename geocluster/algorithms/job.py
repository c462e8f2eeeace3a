"""The checked options of a k-means or k-medians fit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geocluster.algorithms.loop import Descent, alternate
from geocluster.algorithms.partition import Partition
from geocluster.algorithms.seeding import draw_seeds
from geocluster.arrays import Floats, Ints
from geocluster.geometry.space import SmoothSpace, Space
from geocluster.threads import map_threads, use_threads


class Effort(NamedTuple):
    """How hard to search."""

    n_starts: int
    cells_per_cluster: int
    least_cells: int
    n_rounds: int
    least_swaps: int  # In a round; it tries at least one for each cluster too.


EFFORTS = {
    "none": Effort(n_starts=1, cells_per_cluster=16, least_cells=4096, n_rounds=0, least_swaps=0),
    "normal": Effort(n_starts=2, cells_per_cluster=30, least_cells=2048, n_rounds=12, least_swaps=20),
    "high": Effort(n_starts=16, cells_per_cluster=60, least_cells=6144, n_rounds=24, least_swaps=30),
}


@dataclass(frozen=True)
class Job:
    """What to fit. Centres are points of `space`."""

    space: Space
    k: int
    power: int
    fixed: Floats  # The first centres, which never move. It may have no columns.
    init: Floats | str
    effort: Effort
    max_iter: int
    tol: float
    rng: np.random.Generator
    tick: Callable[[], object]

    @property
    def n_fixed(self) -> int:
        return int(self.fixed.shape[1])

    @property
    def n_cells(self) -> int:
        return max(self.effort.least_cells, self.effort.cells_per_cluster * self.k)

    def starts(self, points: Floats, weights: Floats) -> list[tuple[Floats, np.random.Generator]]:
        """Each start's centres, and the random numbers for its search."""

        def start(rng: np.random.Generator) -> tuple[Floats, np.random.Generator]:
            if not isinstance(self.init, str):
                return np.hstack([self.fixed, self.init]), rng
            power = 0 if self.init == "random" else self.power
            return draw_seeds(self.space, points, weights, self.fixed, self.k, power, rng), rng

        # A user's distance function may not be safe to call from several threads.
        with use_threads(None if isinstance(self.space, SmoothSpace) else 1):
            return map_threads(start, self.rng.spawn(self.effort.n_starts))

    def descend(self, points: Floats, weights: Floats, centers: Floats) -> tuple[Descent, Ints]:
        """Run the alternating loop to the accuracy contract, and give its labels too."""
        steps = Partition(self.space, points, weights, self.power, self.n_fixed)
        return alternate(steps, centers, max_iter=self.max_iter, tol=self.tol, tick=self.tick), steps.labels
