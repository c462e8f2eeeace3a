"""Options into a job, and a descent into fitted attributes, for estimators that run the alternating loop."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from geocluster.algorithms.center_based import CenterClusterer
from geocluster.algorithms.estimator import check_choice, check_count, check_number, make_rng
from geocluster.algorithms.job import EFFORTS, Job
from geocluster.algorithms.loop import Descent
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.weights import in_unit, read_weights, weight_unit

_MOST_STARTS = 10_000


class IterativeClusterer(CenterClusterer):
    """A clusterer that runs the alternating loop from `init`."""

    n_clusters: int | None
    init: Any
    effort: str
    max_iter: int
    random_state: Any

    def _job(self, tick: Callable[[], object]) -> Job:
        """Check the options. Not every estimator has `fixed_centers`, `n_init` and `tol`."""
        k, fixed = self._read_k_and_fixed_centers()
        init = self._read_init(k - fixed.shape[1])
        effort = EFFORTS[check_choice(self.effort, "effort", EFFORTS)]
        if (n_init := getattr(self, "n_init", None)) is not None:
            effort = effort._replace(n_starts=check_count(n_init, "n_init", most=_MOST_STARTS))
        max_iter, tol = check_count(self.max_iter, "max_iter"), check_number(getattr(self, "tol", 0), "tol")
        return Job(
            self.space_, k, self.power, fixed, init, effort, max_iter, tol, make_rng(self.random_state), tick
        )

    def _read_k_and_fixed_centers(self) -> tuple[int, Floats]:
        k = check_count(self.n_clusters, "n_clusters")
        return k, self._read_fixed_centers(getattr(self, "fixed_centers", None), k)

    def _read_init(self, n_free: int) -> Floats | str:
        if isinstance(self.init, str):
            return check_choice(self.init, "init", ["k-means++", "random"])
        centers = self._read_centers(self.init, "init")
        if centers.shape[1] != n_free:
            raise InputError(f"init= has {centers.shape[1]} centres, but {n_free} are to be placed.")
        return centers

    def _read_weights(self, sample_weight: Any, n_rows: int, X: Any) -> Floats:
        """The weights, in a unit that keeps their sums in range. `_record` converts the objective back."""
        weights = read_weights(sample_weight, n_rows, X)
        self._weight_unit = weight_unit(weights)
        return in_unit(weights, self._weight_unit)

    def _record(self, descent: Descent, old_numbers: Ints) -> None:
        self.center_path_ = np.array([self._in_order(centers[:, old_numbers]) for centers in descent.path])
        self.cluster_centers_ = self.center_path_[-1].copy()
        with np.errstate(over="ignore"):
            self.history_ = descent.history * getattr(self, "_weight_unit", 1.0)
        self.inertia_, self.n_iter_ = float(self.history_[-1]), len(descent.history)
        if not descent.converged:
            message = (
                f"The centres were still moving after {self.max_iter} iterations. Raise {option('max_iter')}."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
