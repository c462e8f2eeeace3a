"""Floors on how good each search's answer is, so that no stage can be lost unnoticed.

Each `best` is the least objective that any run has found, long searches with `effort="high"` included.
Each floor is the mean excess over it that is allowed for three random states. It is above the worst
mean of several such sets.
"""

from functools import cache, partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import geocluster as geo
from geocluster.algorithms.budget import share_budget
from geocluster.algorithms.kmeans.search import LocalSearch

DATA = Path(__file__).parents[2] / "data"
CENSUS = ["rural", "graduates", "elderly", "poverty"]


@cache
def layer(name):
    return gpd.read_file(DATA / name)


def airports():
    return layer("pacific_polar_airports.geojson")


def cities():
    return layer("world_cities.shp")


def georgia():
    return layer("georgia_counties.geojson")


def even(n, n_axes=2):
    """Points with no clusters, which have many local minima."""
    return np.random.default_rng(n).random((n, n_axes))


def blobs(n, n_axes=2):
    """Twenty-five overlapping blobs of unequal spread."""
    rng = np.random.default_rng(n)
    blob = rng.integers(25, size=n)
    return 3 * rng.normal(size=(25, n_axes))[blob] + rng.uniform(0.2, 1, (25, 1))[blob] * rng.normal(
        size=(n, n_axes)
    )


def field(n):
    """Places across 180° with three attributes that vary smoothly, under noise."""
    rng = np.random.default_rng(n)
    places = rng.uniform(0, 10, (n, 2))
    values = np.sin(places @ rng.normal(0, 0.7, (2, 3))) + rng.normal(0, 0.5, (n, 3))
    return pd.DataFrame(np.hstack([places + np.array([175, 0]), values]), columns=["lon", "lat", *"abc"])


@geo.vectorized
def slow_northward(a, b):
    """A distance that is far from the plane's own."""
    return np.abs(a[:, 0] - b[:, 0]) + 6 * np.abs(a[:, 1] - b[:, 1])


@geo.vectorized
def nearly_straight(a, b):
    return np.hypot(a[:, 0] - b[:, 0], 1.1 * (a[:, 1] - b[:, 1]))


def of_layer(read, k, **options):
    return lambda **run: geo.cluster(read(), k, **options, **run).summary()["objective"]


def of_array(estimator, rows, k, metric="euclidean", **options):
    return lambda **run: estimator(k, metric=metric, **options, **run).fit(rows).inertia_


def regions(read, k, attributes, **options):
    return of_layer(read, k, method="regions", attributes=list(attributes), **options)


def spectral(rows, k):
    """The sum of squares in the embedding, which is what the assignment minimises."""

    def fit(effort=None, **run):
        model = geo.SpectralClustering(k, metric="euclidean", **run).fit(rows)
        if effort:
            return geo.KMeans(k, metric="euclidean", effort=effort, **run).fit(model.embedding_).inertia_
        embedding = pd.DataFrame(model.embedding_)
        return ((embedding - embedding.groupby(model.labels_).transform("mean")) ** 2).to_numpy().sum()

    return fit


def in_group(fit, share):
    """The fit of one group among many, which has only a share of the budget."""
    return share_budget(share)(fit)


def summed(fits):
    """Several small jobs as one, each of which a search misses only now and then."""
    return lambda **run: sum(fit(**run) for fit in fits)


SEARCHES = {
    "k-means, airports, 5": of_layer(airports, 5),
    "k-means, airports, 30": of_layer(airports, 30),
    "k-means, cities by population, 30": of_layer(cities, 30, weight="population"),
    "k-means, even, 30 of 100": of_array(geo.KMeans, even(100), 30),
    "k-means, even, 30 of 1,500": of_array(geo.KMeans, even(1500), 30),
    "k-means, even, 100 of 300 in a group": in_group(of_array(geo.KMeans, even(300), 100), 0.02),
    "k-means, blobs, 800": of_array(geo.KMeans, blobs(8000), 800),
    "k-means, Georgia, 40": of_layer(georgia, 40),
    "k-means, few rows in many axes, in groups": in_group(
        summed([of_array(geo.KMeans, even(n, 40), 4) for n in range(50, 70)]), 0
    ),
    "k-medians, airports, 20": of_layer(airports, 20, method="kmedians"),
    "k-medians, even, 25": of_array(geo.KMedians, even(1500), 25),
    "attributes, Georgia, 30": of_layer(georgia, 30, attributes=CENSUS),
    "attributes, field, 25": of_layer(lambda: field(4000), 25, attributes=list("abc")),
    "eight axes, even, 20": of_array(geo.KMeans, even(5000, 8), 20),
    "a function, far from the plane's": of_array(geo.KMedians, blobs(200), 10, slow_northward),
    "a function, near the plane's": of_array(geo.KMeans, blobs(3000), 40, nearly_straight),
    "a function, nine rows": of_array(
        geo.KMeans, np.random.default_rng(11).random((9, 2)), 3, slow_northward
    ),
    "k-medoids, airports, 40": of_layer(airports, 40, method="kmedoids"),
    "k-medoids, even, 30": of_array(geo.KMedoids, even(900), 30),
    "k-medoids, many rows, 25": of_array(geo.KMedoids, even(2500), 25),
    "k-medoids, a table, 30": of_array(geo.KMedoids, cdist(even(400, 5), even(400, 5)), 30, "precomputed"),
    "fuzzy, airports, 12": of_layer(airports, 12, method="fuzzy"),
    "fuzzy, even, in groups": in_group(
        summed([of_array(geo.FuzzyCMeans, even(n), 22) for n in range(700, 704)]), 0
    ),
    "fuzzy, cities, 60": of_layer(lambda: cities()[:1500], 60, method="fuzzy", fuzziness=1.5),
    "spectral, 12": spectral(even(1500), 12),
    "spectral, 40": spectral(even(1500), 40),
    "spectral, 110": spectral(even(1500), 110),
    "regions, Georgia, 6": regions(georgia, 6, CENSUS),
    "regions, Georgia, 15": regions(georgia, 15, CENSUS),
    "regions, field, 5": summed([regions(partial(field, n), 5, "abc") for n in range(300, 304)]),
    "regions, field, 100": regions(lambda: field(2000), 100, "abc"),
    "regions with a floor, Georgia, 8": regions(georgia, 8, CENSUS, weight="population", min_weight=600_000),
    "regions with a floor, pairs": in_group(
        summed([regions(partial(field, n), n // 2, "abc", min_size=2) for n in (500, 502)]), 0.2
    ),
}

# Each search has its best known objective, and the mean excess over that which is allowed, in percent.
FLOORS = {
    "k-means, airports, 5": (2.113443e15, 0.04),
    "k-means, airports, 30": (9.368068e13, 0.04),
    "k-means, cities by population, 30": (1.312102e21, 0.04),
    "k-means, even, 30 of 100": (0.2281071, 0.04),
    "k-means, even, 30 of 1,500": (7.743708, 0.05),
    "k-means, even, 100 of 300 in a group": (0.1958586, 0.53),
    "k-means, blobs, 800": (71.03259, 0.31),
    "k-means, Georgia, 40": (7.957456e10, 0.32),
    "k-means, few rows in many axes, in groups": (3345.327, 1.4),
    "k-medians, airports, 20": (2.393454e08, 0.04),
    "k-medians, even, 25": (110.4285, 0.05),
    "attributes, Georgia, 30": (5.051503e11, 0.39),
    "attributes, field, 25": (1.526265e14, 0.09),
    "eight axes, even, 20": (1743.31, 0.35),
    "a function, far from the plane's": (729.4862, 0.05),
    "a function, near the plane's": (906.595, 0.26),
    "a function, nine rows": (3.238907, 0.04),
    "k-medoids, airports, 40": (1.434544e08, 0.03),
    "k-medoids, even, 30": (58.00828, 0.06),
    "k-medoids, many rows, 25": (184.8054, 0.05),
    "k-medoids, a table, 30": (121.8117, 0.03),
    "fuzzy, airports, 12": (2.269737e14, 0.18),
    "fuzzy, even, in groups": (8.046808, 0.3),
    "fuzzy, cities, 60": (2.375764e14, 0.76),
    "spectral, 12": (0.9521838, 0.04),
    "spectral, 40": (2.713726, 0.15),
    "spectral, 110": (5.346809, 1.65),
    "regions, Georgia, 6": (2.092181e12, 2.0),
    "regions, Georgia, 15": (1.376879e12, 5.0),
    "regions, field, 5": (1.384773e14, 2.15),
    "regions, field, 100": (9.851543e13, 2.74),
    "regions with a floor, Georgia, 8": (2.131835e12, 3.5),
    "regions with a floor, pairs": (2.421591e13, 16.64),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_comes_close_to_the_best_known(name):
    best, most_excess_percent = FLOORS[name]
    objectives = [SEARCHES[name](random_state=state) for state in range(3)]
    assert 100 * (np.mean(objectives) / best - 1) <= most_excess_percent


@pytest.mark.parametrize(
    ("read", "floor", "least_regions"),
    [
        (georgia, {"weight": "population", "min_weight": 150_000}, 32),
        (lambda: field(600), {"min_size": 12}, 50),
    ],
)
def test_max_p_finds_nearly_as_many_regions_as_could_fit(read, floor, least_regions):
    rows = read()
    attributes = [name for name in [*CENSUS, *"abc"] if name in rows]
    found = geo.cluster(rows, method="regions", attributes=attributes, **floor)
    assert found.n_clusters >= least_regions


@pytest.mark.parametrize(
    ("estimator", "n_rows", "n_axes", "most_passes"),
    [
        (geo.KMeans, 8000, 2, 3),
        (geo.KMeans, 100_000, 2, 3),
        (geo.KMeans, 70_000, 6, 3),
        (geo.FuzzyCMeans, 5000, 2, 3),
    ],
)
def test_summaries_leave_few_passes_over_all_the_rows(estimator, n_rows, n_axes, most_passes):
    assert estimator(12, metric="euclidean").fit(even(n_rows, n_axes)).n_iter_ <= most_passes


@pytest.mark.parametrize(
    "job",
    [
        lambda rows: geo.cluster(rows, 8, by=np.arange(len(rows)) % 20),
        lambda rows: geo.choose_k(rows),
        lambda rows: geo.cluster(rows, "auto"),
    ],
    ids=["groups", "choose_k", "auto"],
)
def test_many_fits_share_one_budget(job, monkeypatch):
    advance, work = LocalSearch.advance, []

    def counted(search, n_trials, heat):
        work.append(n_trials * len(search.summary.weights) * min(12 / len(search.centers), 1))
        advance(search, n_trials, heat)

    monkeypatch.setattr(LocalSearch, "advance", counted)
    geo.cluster(field(3000), 20)
    alone, work[:] = sum(work), []
    job(field(3000))
    assert 0 < sum(work) < 1.5 * alone
