"""The estimator `DBSCAN`."""

from typing import Any, Self

import numpy as np

from geocluster.algorithms.estimator import check_number
from geocluster.algorithms.graphs.estimator import GraphClusterer, to_rows
from geocluster.algorithms.graphs.noise import notice_all_noise
from geocluster.arrays import Bools, Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.balls import Balls
from geocluster.geometry.kdtree import build_tree
from geocluster.geometry.neighbours import ROUNDED_DOWN
from geocluster.geometry.places import Places
from geocluster.threads import use_threads


class DBSCAN(GraphClusterer):
    """Hot spots of one stated density, and noise (Ester, Kriegel, Sander and Xu, 1996).

    A row is a *core* if the rows within `eps` of it, itself included, weigh at least `min_samples`.
    Cores within `eps` of each other share a cluster. Any other row within `eps` of a core joins that
    core's cluster; given a choice, the cluster whose first core comes first in the input.

    >>> rows = [(0, 179.999), (0, 180), (0, -179.999), (0, 170)]
    >>> DBSCAN("150m", min_samples=3, order="latlon").fit_predict(rows).tolist()
    [0, 0, 0, -1]

    Parameters
    ----------
    eps : float or str
        The radius of a neighbourhood: metres, or text such as "500m". With a metric other than
        "geodesic" or "haversine", a plain number in that metric's units.
    min_samples : float
        The least number of rows, or total weight, around a core.
    metric, order, ellipsoid, n_jobs
        As for `KMeans`.

    Attributes
    ----------
    labels_ : each row's cluster, numbered from 0 by falling weight; -1 for noise.
    cluster_centers_ : each cluster's weighted mean.
    core_sample_indices_ : the rows that are cores. A row of weight 0 is never one.
    """

    def __init__(
        self,
        eps: float | str | None = None,
        min_samples: float = 5,
        *,
        metric: Any = "geodesic",
        order: str | None = None,
        ellipsoid: Any = "WGS84",
        n_jobs: int | None = None,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.order = order
        self.ellipsoid = ellipsoid
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`. An integer weight acts as that many copies of its row."""
        if self.eps is None:
            raise InputError(f"DBSCAN needs {option('eps')}, the radius of a neighbourhood, such as '500m'.")
        enough = check_number(self.min_samples, "min_samples") * ROUNDED_DOWN
        with use_threads(self.n_jobs):
            places, weightless = self._read_places(X, sample_weight)
            eps = self._read_length(self.eps, "eps")
            is_core = Balls(self.space_, places.points, places.tree, eps).hold(
                places.points, places.weights, enough
            )
            self._set_clusters(places, *_grow_clusters(places, weightless, is_core, eps))
            if not is_core.any():
                cause = f"no neighbourhood of radius {option('eps')} reaches {option('min_samples')}"
                notice_all_noise(places, self.min_samples, cause, "Clusters")
        self.core_sample_indices_ = np.flatnonzero(to_rows(places, is_core, False))
        return self


def _grow_clusters(places: Places, weightless: Floats, is_core: Bools, eps: float) -> tuple[Ints, Ints]:
    """Label the places, and the `weightless` points."""
    labels = np.full(len(places), -1)
    if not is_core.any():
        return labels, np.full(weightless.shape[1], -1)
    tree, order = build_tree(places.tree.axes.compress(is_core, axis=0))
    cores = np.flatnonzero(is_core)[order]
    balls = Balls(places.space, places.points.take(cores, axis=1), tree, eps)
    roots = balls.components()
    first_rows = np.full(len(cores), len(places.of_rows))
    np.minimum.at(first_rows, roots, places.first_rows[cores])
    heads = np.flatnonzero(roots == np.arange(len(cores)))
    # The cluster that starts first gets the highest number, and so wins the borders that it shares.
    numbers = np.empty(len(cores), dtype=np.intp)
    numbers[heads[np.argsort(-first_rows[heads])]] = np.arange(len(heads))
    labels[cores] = numbers[roots]
    others = np.hstack([places.points.compress(~is_core, axis=1), weightless])
    borders = balls.greatest(others, labels[cores] + 1.0).astype(np.intp) - 1
    labels[~is_core], weightless_labels = np.split(borders, [len(places) - len(cores)])
    # Numbering from the first row instead settles ties in weight as a reader would expect.
    renumber = np.append(np.arange(len(heads))[::-1], -1)
    return renumber[labels], renumber[weightless_labels]
