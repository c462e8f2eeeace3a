"""DBSCAN where the neighbours are known already, as they are along a network."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.sample import Sample
from geocluster.errors import option
from geocluster.geometry.measures import cluster_means
from geocluster.notices import notice


def fit_neighbours(sample: Sample, enough: float) -> Fit:
    """Link the places whose neighbours weigh `enough`, and attach those on their borders.

    A place on the border of two clusters joins the one with the earliest row, as it does by geodesic.
    """
    assert sample.neighbours is not None
    (place_of_row, costs), weights = sample.neighbours, sample.weights
    links = csr_array((np.ones(len(costs.data)), costs.indices, costs.indptr), costs.shape)
    place_weights = np.bincount(place_of_row, weights, links.shape[0])
    is_core = (links @ place_weights >= enough) & (place_weights > 0)
    labels, to_cores = np.full(len(is_core), -1), links[:, is_core]
    if is_core.any():
        clusters = connected_components(to_cores[is_core], directed=False)[1]
        reached = np.diff(to_cores.indptr) > 0
        labels[reached] = np.minimum.reduceat(clusters[to_cores.indices], to_cores.indptr[:-1][reached])
    else:
        notice(f"Every row is noise: along the network, no {option('eps')} holds {option('min_samples')}.")
    centers = cluster_means(sample.space, sample.points, weights, labels[place_of_row], int(labels.max()) + 1)
    cores = np.flatnonzero(is_core[place_of_row] & (weights > 0))
    return Fit(sample.space, labels[place_of_row], centers, details={"core_sample_indices": cores})
