"""Plain, slow versions of the density methods, over a full table of distances."""

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform
from sklearn import cluster

from support.contract import WGS84


def geodesic(a, b):
    """A metric on (lon, lat) rows, for `vectorized`."""
    return WGS84.inv(*a.T.tolist(), *b.T.tolist())[2]


def same_partition(first, second):
    """Whether two labellings differ only in how they number their clusters."""
    n_pairs = len(set(zip(first, second, strict=True)))
    return np.array_equal(first < 0, second < 0) and n_pairs == len(set(first)) == len(set(second))


def brute_dbscan(table, eps, min_samples, weights=None):
    # scikit-learn takes a whole `min_samples` only, which scaling the weights gets around.
    weights = np.ones(len(table)) if weights is None else weights
    model = cluster.DBSCAN(eps, min_samples=1, metric="precomputed")
    return model.fit(table, sample_weight=weights / min_samples * (1 + 1e-12))


def brute_hdbscan(table, min_cluster_size, min_samples, leaves_only=False):
    """The paper's definition, from the top down: all the longest links go at once."""
    cores = np.sort(table, axis=1)[:, min_samples - 1]
    reach = np.maximum(np.maximum(table, np.maximum.outer(cores, cores)), 1e-150)

    # Nothing changes between the levels at which single linkage merges, or a row becomes a core.
    levels = np.unique([*linkage(squareform(reach, checks=False))[:, 2], *reach.diagonal()])[::-1]

    def best(rows, top):
        """The greatest stability within the cluster of `rows`, and the clusters that give it."""
        alive, stability, children = rows, 0.0, []
        for level in levels[levels < top]:
            near = reach[np.ix_(alive, alive)] < level
            parts = connected_components(near)[1]
            parts = [alive[(parts == part) & near.diagonal()] for part in range(parts.max() + 1)]
            parts = [part for part in parts if len(part) >= min_cluster_size]
            staying = parts[0] if len(parts) == 1 else []
            stability += (len(alive) - len(staying)) * (1 / level - 1 / top)
            if len(parts) != 1:
                children = [best(part, level) for part in parts]
                break
            alive = staying
        within = sum(child[0] for child in children)
        if top < np.inf and (not children or (stability >= within and not leaves_only)):
            return stability, [rows]
        return within, [each for child in children for each in child[1]]

    labels = np.full(len(table), -1)
    for number, rows in enumerate(best(np.arange(len(table)), np.inf)[1]):
        labels[rows] = number
    return labels
