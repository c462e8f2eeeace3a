"""Fit a method for several k, and recommend one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from geocluster.algorithms.estimator import estimate
from geocluster.algorithms.partition import too_few_places
from geocluster.algorithms.sample import Sample
from geocluster.algorithms.scores.silhouette import draw_sample, silhouettes
from geocluster.algorithms.seeding import make_rng
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError
from geocluster.geometry.neighbours.places import merge_places
from geocluster.methods import Method
from geocluster.notices import notice, progress_bar
from geocluster.options import check_count
from geocluster.threads import use_threads

_MOST_KS = 1000
_WEAK_SILHOUETTE = 0.5  # Points spread evenly over a surface score about 0.4.


@dataclass(frozen=True, eq=False)
class KChoice:
    """How well each k does."""

    ks: Ints  # These could be fitted, and are in rising order.
    objectives: Floats  # Each is a fit's `inertia_`, or NaN for a method that has none.
    silhouettes: Floats  # Each is the weighted mean for one k, or NaN for one cluster.
    elbow: int | None  # The objective bends most here, if it bends at all.
    best: int
    reason: str
    sample_size: int | None  # The silhouettes are from this many rows, if not from all.
    silhouette_values: Floats  # At the best k, each of those rows with weight and a cluster has one.
    silhouette_labels: Ints  # This is the cluster of each of those values.


def compare_k(method: Method, sample: Sample, ks: Iterable[int]) -> KChoice:
    """Fit `method` for each of `ks`, and recommend the k with the highest mean silhouette.

    A k that the data or the limits rule out is skipped, with a notice. Silhouettes are sampled as in
    `silhouette_score`, from the same rows for every k.
    """
    if sample.similarities is not None:
        raise InputError("Silhouettes need distances, and this matrix holds similarities.")
    if isinstance(ks, str) or not isinstance(ks, Iterable):
        raise InputError(f"Give the values of k to compare, such as range(2, 21); got {ks!r}.")
    if len(listed := list(islice(ks, _MOST_KS + 1))) > _MOST_KS:
        raise InputError(
            f"At most {_MOST_KS:,} values of k can be compared. Take steps, as in --range 10:5000:10."
        )
    wanted = sorted({check_count(k, "n_clusters") for k in listed})
    if max(wanted, default=0) < 2:
        raise InputError("The values of k to compare must include one of 2 or more.")

    space, points, weights = sample.space, sample.points, sample.weights
    with use_threads(method.n_jobs):
        n_places = len(merge_places(space, points, weights)[0])
        if (least := next(k for k in wanted if k > 1)) > n_places:
            raise too_few_places(least, n_places)
        if wanted[-1] > n_places:
            notice(f"Skipped k above {n_places:,}: the data has only that many distinct places with weight.")
        rows, row_weights = draw_sample(
            weights, space.all_pairs_rows, make_rng(method.options().get("random_state", 0))
        )
        fits = _fit_each(method, sample, [k for k in wanted if k <= n_places], rows)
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


def _fit_each(method: Method, sample: Sample, ks: list[int], rows: Ints) -> list[tuple[int, float, Ints]]:
    """Each k that can be fitted, its objective, and the labels of `rows`."""
    fits, refusals = [], {}
    with progress_bar("Choosing k", len(ks), "fit") as bar:
        for k in ks:
            try:
                fit = estimate(
                    method.with_options(n_clusters=k), replace(sample, points=sample.points.copy())
                )
            except InputError as error:
                refusals[k] = error
            else:
                fits.append((k, fit.descent.objective if fit.descent else np.nan, fit.labels[rows]))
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
