"""Limits, territories, regions and sites."""

from functools import partial

import geopandas as gpd
import kmedoids
import numpy as np
import pygeoda
import shapely
from k_means_constrained import KMeansConstrained
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import csr_array, eye, hstack, kron
from scipy.spatial.distance import cdist
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics.pairwise import haversine_distances

import geocluster as geo
from benchmarks import networks
from benchmarks.limits import greedy_cover_size
from benchmarks.regions import explained, synthetic
from benchmarks.sweep.contest import Contest, Job, label_loss
from benchmarks.sweep.fits import MEAN_RADIUS_M, frame, plain_kmeans
from benchmarks.workloads import airfields, radians, unit_vectors
from tests.support.textbook_sites import textbook_medians

CONSTRAINED = "k-means-constrained"
MOST_ROUNDS = 20


def balanced(n, **options):
    lonlat, k = airfields(n), 12
    peer = KMeansConstrained(k, size_min=n // k, size_max=-(-n // k), n_init=1, random_state=0)
    ours = partial(geo.KMeans(k, order="lonlat", balanced=True, **options).fit_predict, lonlat)
    return Contest(ours, {CONSTRAINED: lambda: peer.fit_predict(unit_vectors(lonlat))}, label_loss(lonlat))


def capped(n):
    rows, k = frame(n), 20
    lonlat, most = rows[["lon", "lat"]].to_numpy(), round(1.2 * n / k)
    peer = KMeansConstrained(k, size_max=most, n_init=1, random_state=0)
    return Contest(
        lambda: geo.cluster(rows, k, max_size=most).labels,
        {CONSTRAINED: lambda: peer.fit_predict(unit_vectors(lonlat))},
        label_loss(lonlat),
    )


def vans(n):
    rng, k, rows = np.random.default_rng(0), 10, frame(n)
    rows[["kg", "m3"]] = loads = rng.uniform(1, 10, (n, 2))
    lonlat, most = rows[["lon", "lat"]].to_numpy(), 1.1 * loads.sum(axis=0) / k

    def alternating():
        """Assign by a linear program and move the centres, until that gains little. Rounding may overfill."""
        vectors, centers, before = unit_vectors(lonlat), plain_kmeans(lonlat, k).cluster_centers_, np.inf
        limits = [
            LinearConstraint(kron(eye(n), np.ones((1, k))), 1, 1),
            LinearConstraint(kron(loads.T, eye(k)), ub=most.repeat(k)),
        ]
        for _ in range(MOST_ROUNDS):
            found = milp(cdist(vectors, centers, "sqeuclidean").ravel(), constraints=limits)
            shares = found.x.reshape(n, k)
            centers = shares.T @ vectors / shares.sum(axis=0)[:, None]
            if found.fun > 0.999 * before:
                break
            before = found.fun
        return shares.argmax(axis=1)

    ours = partial(geo.cluster, rows, k, capacities={"kg": most[0], "m3": most[1]})
    return Contest(
        lambda: ours().labels, {"Linear programs in turn with means": alternating}, label_loss(lonlat)
    )


def radius(n):
    lonlat, model = airfields(n), geo.KMeans(None, order="lonlat", max_radius="300km")
    return Contest(
        lambda: len(model.fit(lonlat).cluster_centers_),
        {"Greedy set cover": partial(greedy_cover_size, lonlat, 3e5)},
        float,
    )


def regions(n):
    (shapes, scores, _), names = synthetic(n), list("abcdef")
    layer = gpd.GeoDataFrame(scores, columns=names, geometry=shapes, crs=4326)
    return Contest(
        lambda: geo.cluster(layer, 20, method="regions", attributes=names, adjacency="queen").labels,
        {
            "pygeoda and Ward": partial(ward, layer, scores, 20),
            "pygeoda's REDCAP": partial(redcap, layer, scores, 20),
        },
        lambda labels: 1 - explained(scores, labels),
    )


def ward(layer, scores, k):
    weights = pygeoda.queen_weights(pygeoda.open(layer))
    lists = [weights.get_neighbors(row) for row in range(len(layer))]
    starts, neighbours = np.cumsum([0, *map(len, lists)]), np.concatenate(lists).astype(int)
    graph = csr_array((np.ones(len(neighbours)), neighbours, starts), (len(layer),) * 2)
    return AgglomerativeClustering(k, connectivity=graph).fit_predict(scores)


def redcap(layer, scores, k):
    graph = pygeoda.queen_weights(pygeoda.open(layer))
    return pygeoda.redcap(k, graph, scores.T.tolist(), "fullorder-wardlinkage")["Clusters"]


def floored(n):
    (shapes, scores, people), names = synthetic(n), list("abcdef")
    layer, floor = gpd.GeoDataFrame(scores, columns=names, geometry=shapes, crs=4326), 0.02 * people.sum()
    options = {"attributes": names, "adjacency": "queen", "weight": people, "min_weight": floor}

    def greedy():
        graph = pygeoda.queen_weights(pygeoda.open(layer))
        return pygeoda.maxp_greedy(graph, scores.T.tolist(), people.tolist(), floor)["Clusters"]

    return Contest(
        lambda: geo.cluster(layer, method="regions", **options).labels,
        {"pygeoda's max-p": greedy},
        lambda labels: 1 / len(set(labels)),
    )


def sites(n, peer, **options):
    rows = frame(n)
    candidates = rows.iloc[:: n // 100][:100]

    def with_costs():
        ends = (radians(each[["lon", "lat"]].to_numpy()) for each in (rows, candidates))
        return peer(MEAN_RADIUS_M * haversine_distances(*ends), rows["sales"].to_numpy(), 8)

    ours = partial(geo.cluster, rows, 8, method="sites", candidates=candidates, weight="sales", **options)
    return Contest(lambda: ours().summary()["objective"], {"SciPy's `milp`": with_costs}, float)


def least_travel(costs, weights, k):
    return textbook_medians(costs, weights, k)[0]


def coverage(n):
    contest = sites(n, most_covered, goal="coverage", radius=1e6)
    return Contest(contest.ours, contest.peers, lambda covered: 1 / covered)


def most_covered(costs, weights, k):
    """The weight within 1,000 km, by Church and ReVelle's model."""
    n, m = costs.shape
    is_site = np.arange(m + n) < m
    limits = [
        LinearConstraint(hstack([csr_array(costs <= 1e6, dtype=float), -eye(n)]), 0),
        LinearConstraint(is_site, k, k),
    ]
    return -milp(np.append(np.zeros(m), -weights), constraints=limits, integrality=is_site, bounds=(0, 1)).fun


def along_roads(n):
    streets = networks.town(20 * n, 5)
    streets["oneway"] = False  # FasterPAM takes the costs to be the same both ways.
    lonlat = np.random.default_rng(1).choice(shapely.get_coordinates(streets.geometry), n, replace=False)
    ours = partial(geo.cluster, lonlat, 10, order="lonlat", method="kmedoids", network=streets)
    return Contest(
        lambda: ours().summary()["objective"],
        {
            "SciPy and FasterPAM": lambda: (
                kmedoids.fasterpam(networks.script(streets, lonlat, lonlat), 10, random_state=0).loss
            )
        },
        float,
    )


JOBS = [
    Job("Balanced, in pieces", "Estimator", (1000, 20_000), partial(balanced, contiguous=False)),
    Job("Balanced, contiguous", "Estimator", (1000, 20_000), balanced),
    Job("`max_size`", "`cluster`", (1000, 20_000), capped),
    Job("Two capacities", "`cluster`", (300, 3000), vans, 300),
    Job("`max_radius`", "Estimator", (1000, 10_000), radius),
    Job("Regions", "`cluster`", (500, 5000), regions, 500),
    Job("Regions with a floor", "`cluster`", (500, 2000), floored, 500),
    Job("8 of 100 sites, by travel", "`cluster`", (300, 3000), partial(sites, peer=least_travel), 100),
    Job("8 of 100 sites, by coverage", "`cluster`", (500, 50_000), coverage, 100),
    Job("k-medoids along roads", "`cluster`", (1000,), along_roads, 100),
]
