"""Find the rows and the clusters of one result among those of another, whatever their order and CRS."""

import numpy as np
from scipy.sparse import coo_array, eye_array, hstack
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from geocluster.arrays import Floats, Ints, sums_by
from geocluster.errors import InputError
from geocluster.inputs.grouping import spelling
from geocluster.inputs.layer_rows import LayerRows
from geocluster.results.clustered import Clustered
from geocluster.results.outcome import Outcome
from geocluster.sphere.vectors import to_vectors

_SAME_PLACE = 0.05  # A row may have shifted by this share of the way to the next place, as by rounding.


def match_rows(rows: LayerRows, earlier: LayerRows) -> Ints:
    """Each row's position among the `earlier` ones, or -1. Rows that share a place are paired in order."""
    new, old = _axes(rows, earlier)
    here, there = (np.flatnonzero(~np.isnan(axes[:, 0])) for axes in (new, old))
    places, old_places, counts = np.unique(old[there], axis=0, return_inverse=True, return_counts=True)
    tree = KDTree(places)
    gaps, nearest = tree.query(new[here])
    is_same = gaps <= _SAME_PLACE * np.nan_to_num(tree.query(places, [2])[0][nearest, 0], posinf=0)
    order = np.argsort(nearest[is_same], kind="stable")
    here, nearest = here[is_same][order], nearest[is_same][order]
    turns = np.minimum(np.arange(len(here)) - np.searchsorted(nearest, nearest), counts[nearest] - 1)
    found = np.full(len(rows), -1)
    found[here] = there[np.argsort(old_places.ravel(), kind="stable")][
        (counts.cumsum() - counts)[nearest] + turns
    ]
    return found


def labels_nearby(rows: LayerRows, outcome: Outcome, earlier: Clustered) -> Ints:
    """For each row, the `earlier` cluster of the nearest row in its group, if that is close by, or else -1.

    Close by is within the root mean square radius of that cluster.
    """
    (new, old), labels, found = _axes(rows, earlier.rows), earlier.outcome.labels, np.full(len(rows), -1)
    is_member, k = labels >= 0, earlier.outcome.n_clusters
    sizes = np.bincount(labels[is_member], minlength=k).clip(1)
    means = np.column_stack([sums_by(labels[is_member], axis[is_member], k) / sizes for axis in old.T])
    squares = ((old[is_member] - means[labels[is_member]]) ** 2).sum(axis=1)
    radii = np.append(np.sqrt(sums_by(labels[is_member], squares, k) / sizes), 0)
    groups = {spelling(part.key): part.members for part in earlier.outcome.parts}
    for part in outcome.parts:
        here, there = np.arange(len(rows))[part.members], np.flatnonzero(earlier.rows.located)
        if outcome.by is not None and earlier.outcome.by is not None:
            there = np.arange(len(old))[groups.get(spelling(part.key), slice(0))]
        if len(there):
            gaps, nearest = KDTree(old[there]).query(new[here])
            found[here] = np.where(gaps <= radii[labels[there[nearest]]] + 1e-12, labels[there[nearest]], -1)
    return found


def match_clusters(labels: Ints, earlier: Ints, weights: Floats | None, k: int) -> Ints:
    """For each of k clusters, a different `earlier` one, so that they share most weight; or else -1."""
    both, found = (labels >= 0) & (earlier >= 0), np.full(k, -1)
    if not both.any():
        return found
    shares = np.ones(both.sum()) if weights is None else weights[both] / (weights.mean() or 1) + 1e-9
    n_earlier = earlier.max() + 1
    overlaps = coo_array((shares, (labels[both], earlier[both])), (k, n_earlier)).tocsr()
    overlaps.data += 1
    # Each cluster may also go to a column of its own, which stands for no match.
    chosen = min_weight_full_bipartite_matching(hstack([overlaps, eye_array(k)], "csr"), maximize=True)[1]
    return np.where(chosen < n_earlier, chosen, found)


def _axes(rows: LayerRows, earlier: LayerRows) -> tuple[Floats, Floats]:
    if rows.places is not None and earlier.places is not None:
        return to_vectors(*rows.places.T), to_vectors(*earlier.places.T)
    if rows.layer.coordinates.shape[1] != earlier.layer.coordinates.shape[1]:
        raise InputError("its rows have other coordinates than these, so they can't be matched.")
    return rows.layer.coordinates, earlier.layer.coordinates
