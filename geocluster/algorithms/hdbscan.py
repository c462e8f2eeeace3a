"""The estimator `HDBSCAN`."""

from typing import Any, Self

import numpy as np

from geocluster.algorithms.estimator import check_choice, check_number
from geocluster.algorithms.graphs.estimator import GraphClusterer, to_rows
from geocluster.algorithms.graphs.hierarchy import Hierarchy, build_hierarchy, choose_regions
from geocluster.algorithms.graphs.noise import notice_all_noise
from geocluster.arrays import Floats, Ints
from geocluster.errors import option
from geocluster.geometry.neighbours import ROUNDED_DOWN, chord_to_length, core_chords, nearest_places
from geocluster.geometry.places import Places
from geocluster.geometry.spanning import spanning_links
from geocluster.geometry.weights import rescaled
from geocluster.threads import use_threads

_TINY = 1e-300


class HDBSCAN(GraphClusterer):
    """Hot spots of differing density, and noise (Campello, Moulavi and Sander, 2013).

    It follows DBSCAN's clusters through every radius, and keeps those that last. On the ellipsoid,
    pairs are ranked by their straight chords.

    >>> rows = [(0, 179.9), (0, 180), (0, -179.9), (5, 178), (5, 179), (6, 178), (-60, 90)]
    >>> HDBSCAN(3, order="latlon").fit_predict(rows, sample_weight=[2, 1, 1, 1, 1, 1, 1]).tolist()
    [0, 0, 0, 1, 1, 1, -1]

    Parameters
    ----------
    min_cluster_size : float
        The least number of rows, or total weight, in a cluster.
    min_samples : float, optional
        Density at a row is judged by the radius that holds this many rows, or this much weight, itself
        included. By default it is `min_cluster_size`. More gives more noise.
    cluster_selection_method : {"eom", "leaf"}
        Keep the clusters that last longest (excess of mass), or the smallest.
    cluster_selection_epsilon : float or str, optional
        Don't separate clusters that are nearer than this length.
    metric, order, ellipsoid, n_jobs
        As for `KMeans`.

    Attributes
    ----------
    labels_ : each row's cluster, numbered from 0 by falling weight; -1 for noise.
    cluster_centers_ : each cluster's weighted mean.
    probabilities_ : how firmly each row is in its cluster, from 1 at the heart to 0 for noise.
    """

    def __init__(
        self,
        min_cluster_size: float = 5,
        min_samples: float | None = None,
        *,
        cluster_selection_method: str = "eom",
        cluster_selection_epsilon: float | str | None = None,
        metric: Any = "geodesic",
        order: str | None = None,
        ellipsoid: Any = "WGS84",
        n_jobs: int | None = None,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_method = cluster_selection_method
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.metric = metric
        self.order = order
        self.ellipsoid = ellipsoid
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`. An integer weight acts as that many copies of its row."""
        # A weight may be in any unit, but a cluster of rows needs two.
        counts_rows = sample_weight is None
        size = samples = check_number(self.min_cluster_size, "min_cluster_size", 2 if counts_rows else _TINY)
        if self.min_samples is not None:
            samples = check_number(self.min_samples, "min_samples", 1 if counts_rows else _TINY)
        method = check_choice(self.cluster_selection_method, "cluster_selection_method", ["eom", "leaf"])
        with use_threads(self.n_jobs):
            places, weightless = self._read_places(X, sample_weight)
            gap = self.cluster_selection_epsilon
            gap = self._read_length(gap, "cluster_selection_epsilon") if gap else 0.0
            n = len(places)
            labels, strengths = np.full(n + weightless.shape[1], -1), np.zeros(n + weightless.shape[1])
            if places.weights.sum() >= max(2 * size, samples) * ROUNDED_DOWN:
                hierarchy = _hierarchy(places, samples, size)
                chosen = choose_regions(hierarchy, rescaled(places.weights), method == "leaf", gap)
                labels, strengths = _memberships(places, weightless, samples, hierarchy, chosen)
            self._set_clusters(places, labels[:n], labels[n:])
            if labels.max() < 0:
                cause = f"the data has no two dense parts that each reach {option('min_cluster_size')}"
                notice_all_noise(
                    places, samples, cause, f"With method 'dbscan' and min_samples={samples:g}, clusters"
                )
        self.probabilities_ = to_rows(places, strengths[:n], strengths[n:])
        return self


def _hierarchy(places: Places, samples: float, size: float) -> Hierarchy:
    cores = core_chords(places, places.points, samples)
    links = spanning_links(places, np.arange(len(places)), cores)
    links = links._replace(lengths=chord_to_length(places.space, links.lengths))
    return build_hierarchy(links, chord_to_length(places.space, cores), places.weights, size * ROUNDED_DOWN)


def _memberships(
    places: Places, weightless: Floats, samples: float, hierarchy: Hierarchy, chosen: Ints
) -> tuple[Ints, Floats]:
    """The label and strength of each place, and then of each `weightless` point."""
    # A point with no weight changes nothing, and joins its nearest place once it is dense enough itself.
    nearest = nearest_places(places, weightless, 1)[0][:, 0]
    own_levels = chord_to_length(places.space, core_chords(places, weightless, samples))
    levels = np.append(hierarchy.levels, np.maximum(hierarchy.levels[nearest], own_levels))
    regions = chosen[np.append(hierarchy.regions, hierarchy.regions[nearest])]
    regions[levels >= hierarchy.tops[regions]] = -1
    numbers = np.append(np.cumsum(chosen == np.arange(len(chosen))) - 1, -1)
    return numbers[regions], np.where(regions < 0, 0, np.minimum(hierarchy.hearts[regions] / levels, 1))
