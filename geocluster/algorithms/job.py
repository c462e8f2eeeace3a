"""The checked options of a fit that moves centres."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geocluster.algorithms.loop import Descent, alternate
from geocluster.algorithms.partition import Partition
from geocluster.algorithms.sample import Sample
from geocluster.algorithms.seeding import draw_seeds, make_rng
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.space import Space
from geocluster.methods import Iterative
from geocluster.options import check_choice, check_count, check_number


class Effort(NamedTuple):
    """How hard to search."""

    n_starts: int
    cells_per_cluster: int
    least_cells: int
    n_rounds: int
    least_swaps: int  # A round tries this many swaps, or one for each cluster if that is more.
    is_thrifty: bool = False  # For a small job, k-means then takes only a share of all this.
    least_starts: int = 1  # Even then, it takes this many starts.


_MOST_STARTS = 10_000
EFFORTS = {
    "none": Effort(n_starts=1, cells_per_cluster=16, least_cells=4096, n_rounds=0, least_swaps=0),
    "normal": Effort(
        n_starts=2, cells_per_cluster=30, least_cells=2048, n_rounds=12, least_swaps=20, is_thrifty=True
    ),
    "high": Effort(n_starts=16, cells_per_cluster=60, least_cells=6144, n_rounds=24, least_swaps=30),
}


@dataclass(frozen=True)
class Job:
    """What to fit. Centres are points of `space`."""

    space: Space
    k: int
    power: int
    fixed: Floats  # The first centres never move. There may be none.
    init: Floats | str
    effort: Effort
    max_iter: int
    tol: float
    rng: np.random.Generator
    tick: Callable[[], object]

    @classmethod
    def read(cls, method: Iterative, sample: Sample) -> "Job":
        """Check the options. Where the limits are to decide k, the job has the least possible."""
        options, n_fixed = method.options(), sample.fixed.shape[1]
        if method.n_clusters is None and method.limits_decide_k():
            if sample.start is not None:
                raise InputError(f"Starting centres in {option('init')} need the number of clusters, k.")
            k = max(1, n_fixed)
        elif method.n_clusters is None and "max_radius" in options:
            raise InputError(
                f"Give the number of clusters, k, or a limit that decides it: {option('max_radius')}, "
                f"{option('max_size')}, {option('max_weight')} or {option('capacities')}."
            )
        elif (k := check_count(method.n_clusters, "n_clusters")) < n_fixed:
            raise InputError(
                f"{option('fixed_centers')} has {n_fixed} sites, but k is {k}. "
                "k counts the fixed centres too."
            )
        if sample.start is not None and sample.start.shape[1] != k - n_fixed:
            raise InputError(
                f"init= has {sample.start.shape[1]} centres, but {k - n_fixed} are to be placed."
            )
        init: Floats | str | None = sample.start
        if init is None:
            init = check_choice(method.init, "init", ["k-means++", "random"])
        effort = EFFORTS[check_choice(method.effort, "effort", EFFORTS)]
        if options.get("n_init") is not None:
            n_starts = check_count(options["n_init"], "n_init", most=_MOST_STARTS)
            effort = effort._replace(n_starts=n_starts, least_starts=n_starts)
        max_iter, tol = check_count(method.max_iter, "max_iter"), check_number(options.get("tol", 0), "tol")
        rng = make_rng(method.random_state)
        return cls(sample.space, k, method.power, sample.fixed, init, effort, max_iter, tol, rng, sample.tick)

    @property
    def n_fixed(self) -> int:
        return int(self.fixed.shape[1])

    @property
    def n_cells(self) -> int:
        return max(self.effort.least_cells, self.effort.cells_per_cluster * self.k)

    def starts(
        self, points: Floats, weights: Floats, n_starts: int | None = None
    ) -> list[tuple[Floats, np.random.Generator]]:
        """Each start's centres, and the random numbers for its search. The effort gives their usual count."""

        def start(rng: np.random.Generator) -> tuple[Floats, np.random.Generator]:
            if not isinstance(self.init, str):
                return np.hstack([self.fixed, self.init]), rng
            power = 0 if self.init == "random" else self.power
            return draw_seeds(self.space, points, weights, self.fixed, self.k, power, rng), rng

        if n_starts == 1:  # A lone start has no need of its own stream, which is slow to make.
            return [start(self.rng)]
        return self.space.map(start, self.rng.spawn(n_starts or self.effort.n_starts))

    def descend(self, points: Floats, weights: Floats, centers: Floats) -> tuple[Descent, Ints]:
        """Run the alternating loop to the accuracy contract, and give its labels too."""
        steps = Partition(self.space, points, weights, self.power, self.n_fixed)
        return alternate(steps, centers, max_iter=self.max_iter, tol=self.tol, tick=self.tick), steps.labels
