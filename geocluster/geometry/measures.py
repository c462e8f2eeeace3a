"""Distances and centres on the ellipsoid, with no clustering."""

from typing import Any

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError
from geocluster.geometry.groups import Groups
from geocluster.geometry.metrics import globe_space
from geocluster.geometry.space import Space
from geocluster.geometry.weights import read_weights, rescaled

_MAX_STEPS = 30


def distance(a: Any, b: Any, *, order: str | None = None, ellipsoid: Any = "WGS84") -> Floats | float:
    """Geodesic distance in metres between matching rows of `a` and `b`, or from one place to many.

    Each is a pair, an array of pairs, a table with named columns or a geo object. Two single places
    give a float.

    >>> round(distance((0, 179.5), (0, -179.5), order="latlon"))
    111319
    """
    space = globe_space("geodesic", ellipsoid)
    first, second = space.read(a, order), space.read(b, order)
    n_first, n_second = first.shape[1], second.shape[1]
    if n_first != n_second and min(n_first, n_second) > 1:
        raise InputError(f"Can't pair {n_first:,} places with {n_second:,}. Give as many of each, or one.")
    lengths_m = space.distances(first, second)
    return float(lengths_m[0]) if max(np.ndim(a), np.ndim(b)) < 2 and len(lengths_m) == 1 else lengths_m


def mean_center(
    data: Any, weight: Any = None, *, order: str | None = None, ellipsoid: Any = "WGS84"
) -> Floats:
    """The place with the least weighted sum of squared geodesic distances, in `order` or as (lon, lat).

    >>> mean_center([(179.649556, 0), (-176.131694, 0)], order="lonlat").round(2).tolist()
    [-178.24, 0.0]
    """
    return _center(data, weight, order, ellipsoid, power=2)


def median_center(
    data: Any, weight: Any = None, *, order: str | None = None, ellipsoid: Any = "WGS84"
) -> Floats:
    """The place with the least weighted sum of geodesic distances, in `order` or as (lon, lat).

    >>> median_center([(10, 170), (0, 180), (10, -170)], weight=[1, 5, 1], order="latlon").tolist()
    [0.0, 180.0]
    """
    return _center(data, weight, order, ellipsoid, power=1)


def _center(data: Any, weight: Any, order: str | None, ellipsoid: Any, power: int) -> Floats:
    space = globe_space("geodesic", ellipsoid)
    points = space.read(data, order)
    weights = read_weights(weight, points.shape[1], data)
    rows = np.flatnonzero(weights).astype(np.int32)
    group = Groups(rows, np.array([0, len(rows)]))
    return space.rows(group_centers(space, points, weights, group, power), order)[0]


def cluster_means(space: Space, points: Floats, weights: Floats, labels: Ints, k: int) -> Floats:
    """The weighted mean of each cluster, as points. Noise is left out, and an empty cluster gets NaN."""
    shifted = np.where(weights > 0, labels + 1, 0).astype(np.int32)
    sizes, means = np.bincount(shifted, minlength=k + 1), np.full((len(points), k), np.nan)
    if len(filled := np.flatnonzero(sizes[1:])):
        means[:, filled] = group_centers(
            space, points, weights, Groups.of_clusters(shifted, sizes, filled + 1), 2
        )
    return means


def group_centers(space: Space, points: Floats, weights: Floats, groups: Groups, power: int) -> Floats:
    """The centre with the least Σ w·d^power for each group. No group may be empty."""
    centers, weights = points.take(groups.rows[groups.bounds[:-1]], axis=1), rescaled(weights)
    for step in range(_MAX_STEPS):
        proposal = space.recenter(points, weights, groups, centers, power, thorough=step > 0)
        moving = proposal.shift > space.negligible_shift(proposal)
        if step > 0 and not moving.any():
            break
        centers = np.where(moving, proposal.centers, centers)
    return centers
