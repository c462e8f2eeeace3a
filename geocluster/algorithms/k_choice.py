"""Fit an estimator for several k, and recommend one."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from sklearn.base import clone

from geocluster.algorithms.any_rows import AnyRowsClusterer, read_rows
from geocluster.algorithms.estimator import check_count, make_rng
from geocluster.algorithms.partition import too_few_places
from geocluster.algorithms.silhouette import draw_sample, silhouettes
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError
from geocluster.geometry.coordinates import refuse_partitioned
from geocluster.geometry.pairwise import all_pairs_rows
from geocluster.geometry.places import merge_places
from geocluster.geometry.weights import read_weights, rescaled
from geocluster.notices import notice, progress_bar
from geocluster.threads import use_threads

_MOST_KS = 1000
_WEAK_SILHOUETTE = 0.5  # Points spread evenly over a surface score about 0.4.


@dataclass(frozen=True, eq=False)
class KChoice:
    """How well each k does."""

    ks: Ints  # Those that could be fitted, rising.
    objectives: Floats  # Each fit's `inertia_`; NaN for a method that has none.
    silhouettes: Floats  # The weighted mean for each k; NaN for one cluster.
    elbow: int | None  # Where the objective bends most, if it does.
    best: int
    reason: str
    sample_size: int | None  # How many rows the silhouettes are from, if not all.
    silhouette_values: Floats  # For the best k: one for each of those rows that has weight and a cluster.
    silhouette_labels: Ints  # The cluster of each of those values.


def compare_k(estimator: Any, X: Any, ks: Iterable[int], sample_weight: Any = None) -> KChoice:
    """Fit a clone of `estimator` for each of `ks`, and recommend the k with the highest mean silhouette.

    A k that the data or the estimator's limits rule out is skipped, with a notice. Silhouettes are sampled
    as in `silhouette_score`, from the same rows for every k.

    >>> from geocluster import KMeans
    >>> places = [(0, 179), (1, -179), (50, 8), (51, 9), (-30, 20), (-31, 21)]
    >>> compare_k(KMeans(order="latlon"), places, range(2, 6)).best
    3
    """
    refuse_partitioned(X, "choose_k")
    options = estimator.get_params()
    if "n_clusters" not in options:
        raise InputError(
            f"{type(estimator).__name__} finds the number of clusters itself: it has no k to choose."
        )
    if estimator.metric == "precomputed" and not isinstance(estimator, AnyRowsClusterer):
        raise InputError("Silhouettes need distances, and only KMedoids takes a matrix of those.")
    if isinstance(ks, str) or not isinstance(ks, Iterable):
        raise InputError(f"Give the values of k to compare, such as range(2, 21); got {ks!r}.")
    if len(listed := list(islice(ks, _MOST_KS + 1))) > _MOST_KS:
        raise InputError(
            f"At most {_MOST_KS:,} values of k can be compared. Take steps, as in --range 10:5000:10."
        )
    wanted = sorted({check_count(k, "n_clusters") for k in listed})
    if max(wanted, default=0) < 2:
        raise InputError("The values of k to compare must include one of 2 or more.")

    with use_threads(options.get("n_jobs")):
        space, points = read_rows(X, estimator.metric, estimator.order, estimator.ellipsoid)
        weights = rescaled(read_weights(sample_weight, points.shape[1], X))
        n_places = len(merge_places(space, points, weights)[0])
        if (least := next(k for k in wanted if k > 1)) > n_places:
            raise too_few_places(least, n_places)
        if wanted[-1] > n_places:
            notice(f"Skipped k above {n_places:,}: the data has only that many distinct places with weight.")
        rows, row_weights = draw_sample(weights, all_pairs_rows(space), make_rng(options.get("random_state")))
        fits = _fit_each(estimator, X, [k for k in wanted if k <= n_places], sample_weight, rows)
        fitted, objectives, labelings = (np.array(column) for column in zip(*fits, strict=True))
        values = silhouettes(space, points[:, rows], row_weights, list(labelings))

    judged_weights = np.where(np.isnan(values), 0, row_weights).sum(axis=1)
    if not judged_weights.any():
        raise InputError("No k gave two clusters among the rows compared, so there are no silhouettes.")
    means = np.nansum(values * row_weights, axis=1) / np.where(judged_weights > 0, judged_weights, np.nan)
    best, elbow = int(np.nanargmax(means)), _find_elbow(fitted, objectives)
    sample_size = len(rows) if len(rows) < np.count_nonzero(weights) else None
    reason = _explain(int(fitted[best]), means[best], elbow, sample_size, fitted[best] == wanted[-1] > least)
    judged = ~np.isnan(values[best])
    return KChoice(
        ks=fitted,
        objectives=objectives,
        silhouettes=means,
        elbow=elbow,
        best=int(fitted[best]),
        reason=reason,
        sample_size=sample_size,
        silhouette_values=values[best, judged],
        silhouette_labels=labelings[best, judged],
    )


def _fit_each(
    estimator: Any, X: Any, ks: list[int], sample_weight: Any, rows: Ints
) -> list[tuple[int, float, Ints]]:
    """Each k that can be fitted, its objective, and the labels of `rows`."""
    fits, refusals = [], {}
    weighting = {} if sample_weight is None else {"sample_weight": sample_weight}
    with progress_bar("Choosing k", len(ks), "fit") as bar:
        for k in ks:
            try:
                model = clone(estimator).set_params(n_clusters=k).fit(X, **weighting)
            except InputError as error:
                refusals[k] = error
            else:
                fits.append((k, float(getattr(model, "inertia_", np.nan)), model.labels_[rows]))
            bar.update()
    if refusals:
        k, refusal = next(iter(refusals.items()))
        if not any(fit[0] > 1 for fit in fits):
            raise refusal
        notice(f"Skipped k = {', '.join(map(str, refusals))}. For k = {k}: {refusal}")
    return fits


def _find_elbow(ks: Ints, objectives: Floats) -> int | None:
    """The k whose objective lies farthest below the straight line from the first to the last."""
    if len(ks) < 3 or not objectives[0] > objectives[-1]:
        return None
    sag = np.interp(ks, ks[[0, -1]], objectives[[0, -1]]) - objectives
    return int(ks[sag.argmax()]) if sag.max() > 1e-9 * objectives[0] else None


def _explain(best: int, silhouette: float, elbow: int | None, sample_size: int | None, at_end: bool) -> str:
    sampled = "" if sample_size is None else f", on a sample of {sample_size:,} rows"
    sentences = [f"k = {best} has the highest mean silhouette ({silhouette:.2f}{sampled})."]
    if elbow is not None:
        sentences.append("The elbow agrees." if elbow == best else f"The elbow is at k = {elbow}.")
    if silhouette < _WEAK_SILHOUETTE:
        sentences.append("The clusters are not well separated, so another k may serve as well.")
    if at_end:
        sentences.append("It is the largest k tried; a larger one may do better.")
    return " ".join(sentences)
