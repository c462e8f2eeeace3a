"""Cluster a spectral embedding."""

import numpy as np
from scipy.linalg import polar, qr
from scipy.sparse import csr_array

from geocluster.algorithms.budget import share_budget
from geocluster.algorithms.estimator import estimate
from geocluster.algorithms.sample import Sample
from geocluster.algorithms.spectral.laplacian import thread_pools
from geocluster.arrays import Floats, Ints
from geocluster.methods import METHODS
from geocluster.methods.spectral import SpectralMethod

_MOST_SEARCHED = 100  # With an axis for each of more clusters, a search takes seconds and gains nothing.


@share_budget(1 / 2)  # The eigenvectors take the other half.
def assign_labels(method: SpectralMethod, embedding: Floats, weights: Floats) -> Ints:
    """Make as many clusters of the rows of `embedding` as it has columns."""
    k = embedding.shape[1]
    inner = METHODS[method.assign](metric="euclidean").with_options(
        n_clusters=k, random_state=method.random_state
    )
    if method.assign == "kmeans":
        effort = "normal" if k <= _MOST_SEARCHED else "none"
        inner = inner.with_options(init=_pivot_seeds(embedding, weights), effort=effort)
    return estimate(inner, Sample.read(inner, embedding, weights)).labels


def _pivot_seeds(embedding: Floats, weights: Floats) -> Floats:
    """Centres from a pivoted QR (Damle, Minden and Ying 2019), which gives each cluster its own axis."""
    k = embedding.shape[1]
    with thread_pools().limit(limits=1, user_api="blas"):
        pivots = qr(embedding.T * np.sqrt(weights), mode="r", pivoting=True)[1][:k]
        labels = np.abs(embedding @ polar(embedding[pivots].T)[0]).argmax(axis=1)
    labels[pivots] = np.arange(k)
    members = csr_array((weights, (labels, np.arange(len(labels)))))
    return members @ embedding / members.sum(axis=1)[:, None]
