"""Checks on fits with limits, by plain pyproj and by linear programming."""

from dataclasses import replace

import numpy as np
from scipy.optimize import LinearConstraint, linprog, milp
from scipy.sparse import eye, kron

from geocluster.algorithms.rows import Footprints, Rows
from geocluster.algorithms.sample import Sample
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


def least_whole_cost(costs, amounts, highs):
    """The integer program's optimum, where each of `amounts` has its own limit, or one for each centre."""
    n, k = costs.shape
    rules = [LinearConstraint(kron(eye(n), np.ones((1, k))), 1, 1)]
    rules += [
        LinearConstraint(kron(row[None], eye(k)), ub=high) for row, high in zip(amounts, highs, strict=True)
    ]
    return costs.mean() * milp(costs.ravel() / costs.mean(), constraints=rules, integrality=1).fun


def make_sample(method, rows, weights=None, amounts=None, **footprints):
    loads = None if amounts is None else dict(enumerate(amounts))
    return replace(
        Sample.read(method, rows, weights), rows=Rows(loads=loads, footprints=Footprints(**footprints))
    )


def limits_met(options, labels, k, weights, amounts=None):
    """Whether the clusters meet every limit in `options` on what they hold, by plain sums."""
    sizes, loads = np.bincount(labels, minlength=k), np.bincount(labels, weights, k)
    balanced, rounding = options.get("balanced"), 1 + 2e-12
    capacities = enumerate(options.get("capacities", {}).values())
    return bool(
        options.get("min_size", 0) <= sizes.min() <= sizes.max() <= options.get("max_size", np.inf)
        and loads.min() * rounding >= options.get("min_weight", 0)
        and (loads <= np.multiply(options.get("max_weight", np.inf), rounding)).all()
        and all(np.bincount(labels, amounts[row]).max() <= most * rounding for row, most in capacities)
        and (balanced is not True or np.ptp(loads) <= weights.max() * (1 + 1e-9))
        and (balanced in (None, True) or np.abs(loads / loads.mean() - 1).max() <= balanced + 2e-12)
    )
