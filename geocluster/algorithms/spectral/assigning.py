"""Cluster a spectral embedding."""

import numpy as np
from scipy.linalg import polar, qr
from scipy.sparse import csr_array

from geocluster.algorithms.estimator import Fit, estimate
from geocluster.algorithms.sample import Sample
from geocluster.algorithms.spectral.laplacian import thread_pools
from geocluster.arrays import Floats, Ints
from geocluster.geometry.neighbours.cells import Cells
from geocluster.methods import METHODS, SpectralMethod

_LEAST_CELLS, _CELLS_PER_CLUSTER = 300, 12
# With more clusters, one search from good seeds does as well as several from random ones.
_MOST_UNSEEDED = 32
_MOST_SUMMARISED = 50  # With more clusters, a summary saves little time and makes dearer cuts.
_MOST_SEARCHED = 100  # With more, a search doubles the time for a third of a percent of the cut.


def assign_labels(method: SpectralMethod, embedding: Floats, weights: Floats) -> Ints:
    """Make as many clusters of the rows of `embedding` as it has columns."""
    n, k = embedding.shape
    inner = METHODS[method.assign](metric="euclidean")

    def fit(rows: Floats, weights: Floats, **options: object) -> Fit:
        chosen = inner.with_options(n_clusters=k, random_state=method.random_state, **options)
        return estimate(chosen, Sample.read(chosen, rows, weights))

    if method.assign != "kmeans":
        return fit(embedding, weights).labels
    seeded = {"init": _pivot_seeds(embedding, weights), "n_init": 1} if k > _MOST_UNSEEDED else {}
    if k > _MOST_SEARCHED:
        return fit(embedding, weights, effort="none", **seeded).labels
    n_cells = max(_LEAST_CELLS, _CELLS_PER_CLUSTER * k)
    if n <= n_cells or k > _MOST_SUMMARISED:
        return fit(embedding, weights, **seeded).labels
    # An embedding has many axes, but lies along a few lines or sheets, so a few cells describe it well.
    cells = Cells(embedding.T.copy(), weights.copy(), k)
    cells.grow(n_cells, power=2)
    centers = fit(cells.means.T, cells.weights, **seeded).centers
    assert centers is not None
    return fit(embedding, weights, init=centers.T, n_init=1, effort="none").labels


def _pivot_seeds(embedding: Floats, weights: Floats) -> Floats:
    """Centres from a pivoted QR (Damle, Minden and Ying 2019), which gives each cluster its own axis."""
    k = embedding.shape[1]
    with thread_pools().limit(limits=1, user_api="blas"):
        pivots = qr(embedding.T * np.sqrt(weights), mode="r", pivoting=True)[1][:k]
        labels = np.abs(embedding @ polar(embedding[pivots].T)[0]).argmax(axis=1)
    labels[pivots] = np.arange(k)
    members = csr_array((weights, (labels, np.arange(len(labels)))))
    return members @ embedding / members.sum(axis=1)[:, None]
