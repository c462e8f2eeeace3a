"""Join the nearest components of a graph that has more of them than there are to be clusters."""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import csr_array

from geocluster.algorithms.spectral.similarity import usual_neighbours
from geocluster.arrays import Ints
from geocluster.errors import InputError
from geocluster.geometry.neighbours.places import Places
from geocluster.geometry.neighbours.spanning import spanning_links


def join_nearest(places: Places, parts: Ints, k: int) -> Ints:
    """Make `k` groups of the `parts`, closing the shortest gaps between places."""
    first, second, _ = spanning_links(places, parts, np.zeros(len(places)))
    order = np.argsort(places.lengths(places.points, first, second), kind="stable")
    return _close_gaps(parts, parts[first[order]], parts[second[order]], k)


def join_most_similar(similarities: csr_array, parts: Ints, k: int) -> Ints:
    """Make `k` groups of the `parts`, by the similarities between them, however faint."""
    links = similarities.tocoo()
    first, second = parts[links.coords[0]], parts[links.coords[1]]
    across = np.flatnonzero((first < second) & (links.data > 0))
    across = across[np.argsort(-links.data[across], kind="stable")]
    pairs = first[across].astype(np.int64) * len(parts) + second[across]
    strongest = across[np.sort(np.unique(pairs, return_index=True)[1])]
    groups = _close_gaps(parts, first[strongest], second[strongest], k)
    if groups.max() >= k:
        raise InputError(
            f"The similarity matrix falls into {groups.max() + 1:,} groups with no similarity between them, "
            f"so nothing says which to join for k = {k:,}. Raise k, keep more of the weak similarities, or "
            "pass the places themselves."
        )
    return groups


def _close_gaps(parts: Ints, first: Ints, second: Ints, k: int) -> Ints:
    """Join the pairs of parts in turn. Tiny ones go first, so that an outlier doesn't use up a cluster."""
    sizes = np.bincount(parts).tolist()
    groups = DisjointSet(range(len(sizes)))
    for fewer_than in (usual_neighbours(len(parts)), np.inf):
        for one, other in zip(first.tolist(), second.tolist(), strict=True):
            one, other = groups[one], groups[other]
            if groups.n_subsets > k and one != other and min(sizes[one], sizes[other]) < fewer_than:
                groups.merge(one, other)
                sizes[groups[one]] = sizes[one] + sizes[other]
    return np.unique([groups[part] for part in range(len(sizes))], return_inverse=True)[1][parts]
