"""The checked options of a fit that moves centres."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from geocluster.algorithms.budget import SearchSize
from geocluster.algorithms.loop import Descent, alternate
from geocluster.algorithms.partition import Partition
from geocluster.algorithms.sample import Sample
from geocluster.algorithms.seeding import draw_seeds, make_rng
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.space import Space
from geocluster.methods.centers import Iterative
from geocluster.options import check_choice, check_count, check_number

_MOST_STARTS = 10_000
_FRUITLESS_SWAPS = 4  # A random search gives up after this many swaps for each centre.
_LEAST_GAIN = 1e-4  # A smaller gain may be the same minimum, approached more closely.


@dataclass(frozen=True)
class Job:
    """What to fit. Centres are points of `space`."""

    space: Space
    k: int
    power: int
    fixed: Floats  # The first centres never move. There may be none.
    init: Floats | str
    effort: SearchSize
    max_iter: int
    tol: float
    rng: np.random.Generator
    tick: Callable[[], object]
    n_init: int | None = None  # The user asked for this many starts.

    @classmethod
    def read(cls, method: Iterative, sample: Sample) -> "Job":
        """Check the options. Where the limits or today's plan decide k, the job has the least possible."""
        options, n_fixed = method.options(), sample.fixed.shape[1]
        if method.n_clusters is None and (method.limits_decide_k() or method.current is not None):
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
        effort = SearchSize.of(method.effort)
        if (n_init := options.get("n_init")) is not None:
            n_init = check_count(n_init, "n_init", most=_MOST_STARTS)
            effort = effort._replace(n_starts=n_init)
        max_iter, tol = check_count(method.max_iter, "max_iter"), check_number(options.get("tol", 0), "tol")
        rng = make_rng(method.random_state)
        return cls(
            sample.space, k, method.power, sample.fixed, init, effort, max_iter, tol, rng, sample.tick, n_init
        )

    @property
    def n_fixed(self) -> int:
        return int(self.fixed.shape[1])

    @property
    def n_cells(self) -> int:
        """How many cells sum the points up well enough for any search of this effort."""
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

        return self.space.map(start, self.rng.spawn(n_starts or self.effort.n_starts))

    def descend(self, points: Floats, weights: Floats, centers: Floats) -> tuple[Descent, Ints]:
        """Run the alternating loop to the accuracy contract, and give its labels too."""
        steps = Partition(self.space, points, weights, self.power, self.n_fixed)
        return alternate(steps, centers, max_iter=self.max_iter, tol=self.tol, tick=self.tick), steps.labels

    def swap_at_random(
        self, best: Descent, descend: Callable[[Floats], Descent], places: Floats, n_iterations: float
    ) -> Descent:
        """Random swap (Fränti 2018): move a centre to one of `places`, descend, and keep that if it helps.

        It ends once the descents have taken `n_iterations` in all, or have long been fruitless.
        """
        n_fruitless = 0
        while n_iterations > 0 and n_fruitless < _FRUITLESS_SWAPS * self.k * self.effort.budgets:
            centers = best.centers.copy()
            centers[:, self.rng.integers(self.n_fixed, self.k)] = self.rng.choice(places, axis=1)
            trial = descend(centers)
            n_iterations -= len(trial.history)
            n_fruitless += 1
            if trial.objective < best.objective * (1 - _LEAST_GAIN):
                best, n_fruitless = trial, 0
        return best
