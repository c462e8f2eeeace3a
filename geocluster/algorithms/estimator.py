"""Run any method on a sample, and number the clusters that it finds."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from geocluster.algorithms.loop import Descent
from geocluster.algorithms.profiles import Profiles, Scores
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Floats, Ints
from geocluster.errors import option
from geocluster.geometry.space import Space
from geocluster.methods.base import Method
from geocluster.notices import progress_bar
from geocluster.threads import chunks, use_threads

Columns = Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Fit:
    """What a method found. It may number its clusters in any order, with fixed ones first and noise at -1.

    `row_columns` reach the layer, and `cluster_columns` the table of clusters. A row column may be a table
    with a value for each cluster, and the layer then gets the value for the row's own cluster.
    An estimator shows each column, and each of the `details`, as an attribute `name_`.
    """

    space: Space
    labels: Ints
    centers: Floats | None  # They are points of `space`. A fit to similarities has none.
    descent: Descent | None = None
    center_rows: Ints | None = None  # If centres are rows, this says which; -1 for one that is on none.
    numbers: Ints | None = None  # Users know each cluster by this already; -1 for a new one.
    row_columns: Columns = field(default_factory=dict)
    cluster_columns: Columns = field(default_factory=dict)
    objective: float | None = None  # It is in the user's units. By default it is that of the descent.
    bound: float | None = None  # It is proven that no fit has a better objective than this.
    gap: float | None = None  # This is the share by which the objective may miss the best possible.
    additions: Columns | None = None  # These are the best sites to add, one after another, with their gains.
    may_have_islands: bool = True  # It is False if the rows that the fit took for neighbours all touch.
    details: Mapping[str, Any] = field(default_factory=dict)
    test: Mapping[str, Any] = field(default_factory=dict)  # These are the facts of a test against chance.
    profiles: Profiles | None = None  # These describe any attributes. `space` is that of place alone.

    @property
    def n_clusters(self) -> int:
        """How many clusters there are. A fixed centre may have no members."""
        return int(self.labels.max()) + 1 if self.centers is None else self.centers.shape[1]

    def reordered(self, order: Ints) -> "Fit":
        """The same clusters in another `order`. Tables among the row columns are changed in place."""
        for table in (values for values in self.row_columns.values() if values.ndim == 2):
            for chunk in chunks(len(table)):  # A second copy of the table might not fit in memory.
                table[chunk] = table[chunk, order]
        return replace(
            self,
            labels=np.append(np.argsort(order), -1)[self.labels],
            centers=None if self.centers is None else self.centers.take(order, axis=1),
            descent=self.descent and self.descent.renumbered(order),
            center_rows=None if self.center_rows is None else self.center_rows[order],
            numbers=None if self.numbers is None else self.numbers[order],
            cluster_columns={name: values[order] for name, values in self.cluster_columns.items()},
            profiles=self.profiles and self.profiles.reordered(order),
        )


def estimate(method: Method, sample: Sample) -> Fit:
    """Fit `method`. Clusters are numbered by falling weight, and objectives are in the user's unit."""
    method.check()
    with use_threads(method.n_jobs), progress_bar(method.name) as bar:
        fit: Fit = _module(method).fit(method, replace(sample, tick=bar.update))
    n_kept = fit.n_clusters if method.keeps_order() else sample.fixed.shape[1]
    if fit.numbers is not None:  # Only the new clusters at the end are left to sort.
        n_kept = max(n_kept, np.flatnonzero(fit.numbers >= 0).max(initial=-1) + 1)
    fit = fit.reordered(by_falling_weight(fit.labels, sample.weights, fit.n_clusters, n_kept))
    if descent := fit.descent:
        warn_unless_converged(descent)
        descent = descent.scaled(sample.weight_unit if method.weighs_rows else 1)
        objective = descent.objective if fit.objective is None else fit.objective
        fit = replace(fit, descent=descent, objective=objective)
    return fit if sample.scores is None else with_profiles(fit, sample.scores, sample.weights)


def columns_beside(method: Method, space: Space, points: Floats, centers: Floats) -> Columns:
    """Those of a method's row columns that follow from the centres alone, for new or edited rows."""
    work_out = getattr(_module(method), "row_columns", None) if hasattr(method, "module") else None
    return {} if work_out is None else work_out(method, space, points, centers)


def _module(method: Method) -> ModuleType:
    return import_module(f"geocluster.algorithms.{method.module}")


def with_profiles(fit: Fit, scores: Scores, weights: Floats) -> Fit:
    """Separate each centre's place from its attributes, and give each cluster its weighted means."""
    assert fit.centers is not None
    profiles = scores.profile(fit.labels, fit.centers, member_weights(weights, fit.labels))
    split = scores.space.split
    descent = fit.descent and replace(fit.descent, path=[split(each)[0] for each in fit.descent.path])
    return replace(
        fit, space=scores.space.place, centers=split(fit.centers)[0], descent=descent, profiles=profiles
    )


def member_weights(weights: Floats, labels: Ints) -> Floats:
    """What each row counts for in its cluster's mean. In a cluster with no weight, all count the same."""
    return np.where(np.bincount(labels + 1, weights)[labels + 1] > 0, weights, 1)


def by_falling_weight(labels: Ints, weights: Floats | None, k: int, n_fixed: int = 0) -> Ints:
    """Order the clusters, fixed ones first. Return the old number of each new cluster."""
    # Rounding must not choose between equal totals, or the unit of weight would change the numbers.
    mantissas, exponents = np.frexp(np.bincount(labels + 1, weights, k + 1)[1 + n_fixed :])
    totals = np.ldexp(np.round(mantissas * 2**36), exponents - 36)
    return np.concatenate([np.arange(n_fixed), n_fixed + np.argsort(-totals, kind="stable")])


def warn_unless_converged(descent: Descent) -> None:
    """Give scikit-learn's own warning, so that the filters that users have for it apply."""
    if not descent.converged:
        from sklearn.exceptions import ConvergenceWarning

        n_done = len(descent.history)
        message = f"The centres were still moving after {n_done} iterations. Raise {option('max_iter')}."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
