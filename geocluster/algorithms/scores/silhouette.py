"""Silhouettes (Rousseeuw 1987): how much nearer each row is to its own cluster than to the next one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from geocluster.algorithms.seeding import make_rng
from geocluster.arrays import Floats, Ints
from geocluster.coordinates.inputs import read_lonlat, refuse_partitioned
from geocluster.errors import InputError, option
from geocluster.geometry.metrics import is_geographic, read_points
from geocluster.geometry.space import Space
from geocluster.geometry.weights import aligned
from geocluster.notices import notice, progress_bar
from geocluster.options import check_count
from geocluster.threads import chunks, use_threads

_PAIRS_AT_ONCE = 2**20


def silhouette_samples(
    X: Any,
    labels: Any,
    *,
    metric: Any = "geodesic",
    order: str | None = None,
    ellipsoid: Any = "WGS84",
    n_jobs: int | None = None,
) -> Floats:
    """Each row's silhouette, from -1 (misplaced) to 1 (well placed).

    A row whose label is -1 or missing is left out, and gets NaN. A row alone in its cluster gets 0.
    It measures every pair, in linear memory. `metric` is as for `KMedoids`.

    >>> places = [(0, 179), (0, -179), (0, 0), (0, 2), (40, 90)]
    >>> silhouette_samples(places, [0, 0, 1, 1, -1], order="latlon").round(2).tolist()
    [0.99, 0.99, 0.99, 0.99, nan]
    """
    with use_threads(n_jobs):
        space, points, codes = _read_labelled(X, labels, metric, order, ellipsoid)
        return silhouettes(space, points, np.ones(len(codes)), [codes])[0]


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: Any = "geodesic",
    order: str | None = None,
    ellipsoid: Any = "WGS84",
    sample_size: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> float:
    """The mean of `silhouette_samples` over the rows that are in a cluster.

    Above `sample_size` rows it is that of a random sample, and a notice says so. By default that is
    20,000 rows; for a function, 1,000, or 3,000 if it is `vectorized`.

    >>> round(silhouette_score([(0, 179), (0, -179), (0, 0), (0, 2)], list("aabb"), order="latlon"), 2)
    0.99
    """
    with use_threads(n_jobs):
        space, points, codes = _read_labelled(X, labels, metric, order, ellipsoid)
        most = space.all_pairs_rows if sample_size is None else check_count(sample_size, "sample_size", 2)
        rows, weights = draw_sample(np.where(codes >= 0, 1.0, 0.0), most, make_rng(random_state))
        if np.ptp(codes[rows]) == 0:
            raise InputError(
                f"A sample of {most:,} rows holds just one cluster. Raise {option('sample_size')}."
            )
        if len(rows) < np.count_nonzero(codes >= 0):
            notice(f"The silhouette is that of a sample of {len(rows):,} rows. sample_size= sets how many.")
        return float(silhouettes(space, points[:, rows], weights, [codes[rows]])[0].mean())


def draw_sample(weights: Floats, most: float, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """At most `most` rows that stand for all those with weight, and what each then weighs."""
    rows = np.flatnonzero(weights)
    if len(rows) <= most:
        return rows, weights[rows]
    # This is systematic sampling in proportion to size, which misses no heavy row and repeats no light one.
    rows = rng.permutation(rows)
    totals = np.cumsum(weights[rows])
    marks = (np.arange(most) + rng.random()) * (totals[-1] / most)
    rows, hits = np.unique(rows[np.searchsorted(totals[:-1], marks)], return_counts=True)
    return rows, hits.astype(np.float64)


def silhouettes(space: Space, points: Floats, weights: Floats, labelings: Sequence[Ints]) -> Floats:
    """A row of silhouettes for each labeling, all from one pass over the pairs. Weights must be positive.

    Mean distances are weighted, and leave out the row itself. Noise gets NaN, as does a sole cluster.
    """
    values = np.full((len(labelings), len(weights)), np.nan)
    kept = np.flatnonzero((np.array(labelings) >= 0).any(axis=0))
    points, weights = points[:, kept], weights[kept]
    # An atom is a set of rows that every labeling keeps together. Distances to it are summed only once.
    own_labels = np.array(labelings)[:, kept]
    atoms = np.zeros(len(kept), dtype=np.int64)
    for labels in own_labels:
        atoms = pd.factorize(atoms * (labels.max(initial=0) + 2) + labels)[0]
    firsts = np.unique(atoms, return_index=True)[1]
    by_atom = csc_array((weights, atoms, np.arange(len(kept) + 1)), shape=(len(firsts), len(kept)))
    clusterings = [_Clusters(labels[firsts], atoms, weights) for labels in own_labels]

    def measure(chunk: slice) -> None:
        some = points[:, chunk]
        if not space.symmetric:  # Distances run from the row that is judged.
            table = np.ascontiguousarray(space.table(some, points).T)
        else:
            table = space.table(points, some)
        np.fill_diagonal(table[chunk], 0)
        atom_sums = by_atom @ table
        for row, clusters in zip(values, clusterings, strict=True):
            if len(clusters.totals) > 1:
                row[kept[chunk]] = clusters.silhouettes(atom_sums, chunk)
        bar.update(some.shape[1])

    width = 16 * int(np.clip(_PAIRS_AT_ONCE // (16 * len(kept) + 1), 1, 32))
    with progress_bar("Silhouettes", len(kept), "row") as bar:
        space.map(measure, chunks(len(kept), width))
    return values


class _Clusters:
    """One labeling's clusters, ready to sum distances over. `labels` are those of the rows' `atoms`."""

    def __init__(self, labels: Ints, atoms: Ints, weights: Floats) -> None:
        is_member = labels >= 0
        numbers = (np.bincount(labels[is_member], minlength=1) > 0).cumsum() - 1
        codes, starts = np.where(is_member, numbers[labels], -1), np.append(0, is_member.cumsum())
        self.members = csc_array(
            (np.ones(starts[-1]), codes[is_member], starts), (numbers[-1] + 1, len(labels))
        )
        self.codes, self.weights = codes[atoms], weights
        self.totals = self.members @ np.bincount(atoms, weights)

    def silhouettes(self, atom_sums: Floats, chunk: slice) -> Floats:
        """The silhouettes of the rows in `chunk`, from a column each of weighted distances to the atoms."""
        codes = self.codes[chunk]
        own = codes, np.arange(len(codes))
        sums = self.members @ atom_sums
        others_weight = self.totals[codes] - self.weights[chunk]
        within = sums[own] / np.where(others_weight > 0, others_weight, 1)
        sums[own] = np.inf
        sums /= self.totals[:, None]
        beyond = sums.min(axis=0)
        larger = np.maximum(within, beyond)
        values = np.divide(
            beyond - within, larger, out=np.zeros(len(codes)), where=(others_weight > 0) & (larger > 0)
        )
        return np.where(codes >= 0, values, np.nan)


def _read_labelled(
    X: Any, labels: Any, metric: Any, order: str | None, ellipsoid: Any
) -> tuple[Space, Floats, Ints]:
    """The space, the points, and labels as codes, with -1 for the rows that are left out."""
    refuse_partitioned(X, "The silhouette")
    if np.ndim(labels) != 1:
        raise InputError(f"Expected a list of labels, one for each row; got shape {np.shape(labels)}.")
    codes, names = pd.factorize(pd.Series(aligned(labels, X, "labels")))
    codes[np.isin(codes, np.flatnonzero(names.isin([-1, "-1"])))] = -1
    if is_geographic(metric, X, order):  # A row that is left out needs no location.
        lon, lat = read_lonlat(X, order=order, allow_missing=True)
        order = order or "lonlat"
        X = np.column_stack([lat, lon] if order == "latlon" else [lon, lat])
        if len(X) == len(codes):
            X[codes < 0] = 0
    space, points = read_points(X, metric, order, ellipsoid, any_rows=True)
    if points.shape[1] != len(codes):
        raise InputError(f"Expected one label for each of {points.shape[1]:,} rows, got {len(codes):,}.")
    n_clusters = len(np.unique(codes[codes >= 0]))
    if n_clusters < 2:
        raise InputError(
            f"A silhouette compares clusters, so it needs two or more; the labels have {n_clusters}."
        )
    return space, points, codes
