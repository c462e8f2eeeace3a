"""Seeded jobs for the searches under limits and for sites. Each gives a figure, of which less is better."""

from functools import cache
from pathlib import Path

import geopandas as gpd
import numpy as np
from scipy.spatial.distance import cdist

from geocluster.algorithms.estimator import estimate
from geocluster.methods.centers import KMeansMethod
from support.limits import make_sample
from support.sites import Case

DATA = Path(__file__).parents[2] / "data"


@cache
def cities(n):
    """The places and populations of the n largest cities of the world."""
    layer = gpd.read_file(DATA / "world_cities.shp").sort_values("population", kind="stable").tail(n)
    return layer.get_coordinates().to_numpy(), layer["population"].to_numpy(float)


def towns(n, seed=0):
    """Rows in twelve towns of unequal size and spread, with skewed weights."""
    rng = np.random.default_rng(seed)
    town = rng.choice(12, n, p=rng.dirichlet(np.ones(12)))
    rows = rng.random((12, 2))[town] + rng.uniform(0.01, 0.08, (12, 1))[town] * rng.normal(size=(n, 2))
    return rows, rng.lognormal(0, 1, n)


def square(n, seed=0):
    return np.random.default_rng(seed).random((n, 2))


def plan(rows, k, weights=None, amounts=None, seed=0, **options):
    """Fit k-means in the plane, or on the Earth if `order` is given."""
    options = options if "order" in options else {"metric": "euclidean"} | options
    method = KMeansMethod(k, random_state=seed, **{"contiguous": False} | options)
    return estimate(
        method, make_sample(method, rows, weights, amounts, places=rows, on_earth="order" in options)
    )


def unevenness(fit, weights):
    """The share of the mean load by which the worst one differs from it."""
    loads = np.bincount(fit.labels, weights)
    return np.abs(loads / loads.mean() - 1).max()


def border_links(fit):
    first, second = fit.details["adjacency"].nonzero()
    return (fit.labels[first] != fit.labels[second]).sum() / 2


def two_loads(mix, n, seed=0):
    """Each stop's kilograms and cubic metres."""
    draws, west = np.random.default_rng(seed + 50).random(n), towns(n, seed)[0][:, 0]
    west = west < np.median(west)
    return np.array(
        {
            "opposed": [draws, 1 - draws],
            "apart": [draws + 2 * west, draws + 2 * ~west],
            "lumpy": [draws + 30 * (draws < 0.1), draws + 30 * (draws > 0.9)],
        }[mix]
    )


def vans(mix, n, n_full, seed=0, k=None, **options):
    amounts = two_loads(mix, n, seed)
    capacities = dict(zip(("kg", "m3"), amounts.sum(axis=1) / n_full, strict=True))
    return plan(towns(n, seed)[0], k, amounts=amounts, capacities=capacities, **options)


def depots(n, k, seed):
    """Rows, weights, fixed centres, and a capacity that leaves 1% to spare."""
    rows, weights = square(n, seed), np.random.default_rng(seed).uniform(1, 20, n)
    return rows, weights, square(k, seed + 100), 1.01 * weights.sum() / k


def warehouses(n, k, seed):
    """A table of costs, demands, and a capacity that leaves 5% to spare, as in OR-Library's problems."""
    rows, demands = 100 * square(n, seed), np.random.default_rng(seed).integers(1, 21, n).astype(float)
    return np.floor(cdist(rows, rows)), demands, np.ceil(1.05 * demands.sum() / k)


def capacitated_sites(n, k, seed, **options):
    costs, demands, capacity = warehouses(n, k, seed)
    return Case(costs, k, amounts=demands[None], options={"capacities": {"d": capacity}}).fit(**options)


@cache
def georgia():
    return gpd.read_file(DATA / "georgia_counties.geojson")
