"""Run any method on a sample, and number the clusters that it finds."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

import numpy as np

from geocluster.algorithms.loop import Descent
from geocluster.algorithms.profiles import Profiles, Scores
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Floats, Ints
from geocluster.errors import option
from geocluster.geometry.space import Space
from geocluster.methods import Method
from geocluster.notices import progress_bar
from geocluster.threads import chunks, use_threads


@dataclass(frozen=True, eq=False)
class Fit:
    """What a method found. It may number its clusters in any order, with fixed ones first and noise at -1."""

    space: Space
    labels: Ints
    centers: Floats | None  # They are points of `space`. A fit to similarities has none.
    descent: Descent | None = None
    center_rows: Ints | None = None  # If centres are rows, this says which; -1 for one that is on none.
    membership: Floats | None = None  # Each row's share in each cluster.
    details: Mapping[str, Any] = field(default_factory=dict)  # An estimator shows `name` as `name_`.
    profiles: Profiles | None = None  # These describe any attributes. `space` is that of place alone.

    @property
    def n_clusters(self) -> int:
        """How many clusters there are. A fixed centre may have no members."""
        return int(self.labels.max()) + 1 if self.centers is None else self.centers.shape[1]


def estimate(method: Method, sample: Sample) -> Fit:
    """Fit `method`. Clusters are numbered by falling weight, and objectives are in the user's unit."""
    method.check()
    with use_threads(method.n_jobs), progress_bar(method.name) as bar:
        module = import_module(f"geocluster.algorithms.{method.module}")
        fit: Fit = module.fit(method, replace(sample, tick=bar.update))
    n_kept = fit.n_clusters if method.keeps_order() else sample.fixed.shape[1]
    labels, order = by_falling_weight(fit.labels, sample.weights, fit.n_clusters, n_kept)
    if fit.membership is not None:
        for chunk in chunks(len(labels)):  # A second copy of this table might not fit in memory.
            fit.membership[chunk] = fit.membership[chunk, order]
    if fit.descent is not None:
        warn_unless_converged(fit.descent)
    details = {name: value[order] if name == "pieces" else value for name, value in fit.details.items()}
    fit = replace(
        fit,
        labels=labels,
        centers=None if fit.centers is None else fit.centers.take(order, axis=1),
        descent=fit.descent
        and fit.descent.renumbered(order).scaled(sample.weight_unit if method.weighs_rows else 1),
        center_rows=None if fit.center_rows is None else fit.center_rows[order],
        details=details,
    )
    return fit if sample.scores is None else _with_profiles(fit, sample.scores)


def _with_profiles(fit: Fit, scores: Scores) -> Fit:
    """Part each centre's place from its attributes."""
    assert fit.centers is not None
    path = [
        scores.space.split(centers)[0] for centers in (fit.descent.path if fit.descent else [fit.centers])
    ]
    descent, profiles = (
        fit.descent and replace(fit.descent, path=path),
        scores.profile(fit.labels, fit.centers),
    )
    return replace(fit, space=scores.space.place, centers=path[-1], descent=descent, profiles=profiles)


def by_falling_weight(labels: Ints, weights: Floats | None, k: int, n_fixed: int = 0) -> tuple[Ints, Ints]:
    """Renumber clusters, fixed ones first. Return the new labels, and the old number of each new cluster."""
    # Rounding must not choose between equal totals, or the unit of weight would change the numbers.
    mantissas, exponents = np.frexp(np.bincount(labels + 1, weights, k + 1)[1 + n_fixed :])
    totals = np.ldexp(np.round(mantissas * 2**36), exponents - 36)
    old_numbers = np.concatenate([np.arange(n_fixed), n_fixed + np.argsort(-totals, kind="stable")])
    return np.append(np.argsort(old_numbers), -1)[labels], old_numbers


def warn_unless_converged(descent: Descent) -> None:
    """Give scikit-learn's own warning, so that the filters that users have for it apply."""
    if not descent.converged:
        from sklearn.exceptions import ConvergenceWarning

        n_done = len(descent.history)
        message = f"The centres were still moving after {n_done} iterations. Raise {option('max_iter')}."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
