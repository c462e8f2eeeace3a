"""The textbook integer program for the p-median problem, and graphs like those of OR-Library."""

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse.csgraph import shortest_path


def textbook_medians(costs, weights, k, demands=None, capacity=None, seconds=np.inf):
    """Return the least Σ w·cost that HiGHS finds with a variable for every pair, and whether it is proven."""
    n, m = costs.shape
    sites, each_site = sparse.eye(m), np.ones((1, m))
    blocks = [
        ([sparse.kron(sparse.eye(n), each_site), sparse.coo_array((n, m))], 1, 1),
        ([sparse.eye(n * m), -sparse.kron(np.ones((n, 1)), sites)], -np.inf, 0),
        ([sparse.coo_array((1, n * m)), sparse.coo_array(each_site)], k, k),
    ]
    if demands is not None:
        blocks.append(([sparse.kron(demands[None], sites), -capacity * sites], -np.inf, 0))
    prices = np.append(weights[:, None] * costs, np.zeros(m))
    found = milp(
        prices / prices.mean(),
        constraints=[LinearConstraint(sparse.hstack(parts), low, high) for parts, low, high in blocks],
        integrality=np.append(np.full(n * m, demands is not None), np.ones(m)),
        bounds=Bounds(0, 1),
        options={"mip_rel_gap": 0, "time_limit": seconds},
    )
    return np.inf if found.x is None else prices @ found.x, found.status == 0


def graph_distances(n, seed):
    """Return the shortest paths of a connected graph with about n²/50 edges that cost 1 to 100."""
    rng, edges = np.random.default_rng(seed), np.zeros((n, n))
    ends = np.hstack([[np.arange(n - 1), np.arange(1, n)], rng.integers(n, size=(2, n * n // 50 - n))])
    edges[ends.min(axis=0), ends.max(axis=0)] = rng.integers(1, 101, ends.shape[1])
    return shortest_path(edges, directed=False)
