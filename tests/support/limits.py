"""Checks on fits with limits, by plain pyproj and by linear programming."""

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import eye, kron

from support.contract import distance_table


def assert_limits_hold(model, lonlat, weights=None):
    """`model` was fitted to `lonlat` with order="lonlat", and any radius is in metres."""
    weights = np.ones(len(lonlat)) if weights is None else weights
    labels, centers = model.labels_, model.cluster_centers_
    k, n_fixed = len(centers), 0 if model.fixed_centers is None else len(model.fixed_centers)
    own = distance_table(lonlat, centers)[np.arange(len(lonlat)), labels]
    sizes, loads = np.bincount(labels, minlength=k), np.bincount(labels, weights, k)

    assert model.n_clusters in (None, k)
    assert sizes[n_fixed:].all()
    assert (np.diff(loads[n_fixed:]) <= 0).all()
    assert (model.min_size or 0) <= sizes.min() <= sizes.max() <= (model.max_size or np.inf)
    assert loads.max() <= (model.max_weight or np.inf) * (1 + 1e-12)
    assert own.max() <= (model.max_radius or np.inf)
    if model.balanced:
        assert np.ptp(loads) <= weights.max() * (1 + 1e-9)
    if n_fixed:
        assert np.diag(distance_table(model.fixed_centers, centers[:n_fixed])).max() < 1e-8
    assert np.isclose(model.inertia_, weights @ own**model.power, rtol=1e-9, atol=1e-9)
    assert (np.diff(model.history_) <= 0).all()


def least_cost(costs, low, high, amounts=None):
    """The linear program's optimum for a table of costs, where infinity forbids. None if infeasible."""
    n, k = costs.shape
    allowed = np.isfinite(costs).ravel()
    scale = costs.ravel()[allowed].mean() / 1000 or 1
    held = kron(np.ones((1, n)) if amounts is None else amounts[None], eye(k)).toarray()
    found = linprog(
        np.where(allowed, costs.ravel() / scale, 0),
        A_ub=np.vstack([held, -held]),
        b_ub=np.repeat([high, -low], k),
        A_eq=kron(eye(n), np.ones((1, k))),
        b_eq=np.ones(n),
        bounds=np.column_stack([np.zeros(n * k), allowed]),
    )
    return found.fun * scale if found.success else None
