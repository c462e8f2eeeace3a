"""Find the rows of one layer among those of another, whatever their order and their CRS."""

import numpy as np
from scipy.spatial import KDTree

from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError
from geocluster.inputs.layer_rows import LayerRows
from geocluster.sphere.vectors import to_vectors

_SAME_PLACE = 0.05  # A row may have shifted by this share of the way to the next place, as by rounding.


def match_rows(rows: LayerRows, earlier: LayerRows) -> Ints:
    """Each row's position among the `earlier` ones, or -1. Rows that share a place are paired in order."""
    on_earth = rows.places is not None and earlier.places is not None
    new, old = _axes(rows, on_earth), _axes(earlier, on_earth)
    if new.shape[1] != old.shape[1]:
        raise InputError("its rows have other coordinates than these, so they can't be matched.")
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


def _axes(rows: LayerRows, on_earth: bool) -> Floats:
    if on_earth and rows.places is not None:
        return to_vectors(*rows.places.T)
    return np.asarray(rows.layer.coordinates, dtype=np.float64)
