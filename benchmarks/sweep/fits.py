"""The methods without limits, and the functions that go with them."""

from functools import partial

import dask.dataframe
import geopandas as gpd
import kmedoids
import numpy as np
import pandas as pd
import shapely
import skfuzzy
from sklearn import cluster, metrics
from sklearn.neighbors import radius_neighbors_graph

import geocluster as geo
from benchmarks.sweep.contest import Contest, Job, agreement, label_loss, loss_ratio
from benchmarks.workloads import WGS84, airfields, lonlat_of, places, radians, uniform, unit_vectors

MEAN_RADIUS_M = 6_371_008.8
DAY_S = 86_400


def plain_kmeans(lonlat, k, weights=None):
    return cluster.KMeans(k, random_state=0).fit(unit_vectors(lonlat), sample_weight=weights)


def kmeans(n, k, points=airfields):
    lonlat = points(n)
    ours = partial(geo.KMeans(k, order="lonlat").fit_predict, lonlat)
    return Contest(ours, lambda: plain_kmeans(lonlat, k).labels_, label_loss(lonlat))


def partitioned(n):
    """The peer gathers the partitions, which it can only while they fit in memory."""
    lonlat = airfields(n)
    rows = dask.dataframe.from_pandas(pd.DataFrame(lonlat, columns=["lon", "lat"]), chunksize=500_000)
    return Contest(
        lambda: geo.KMeans(100).fit(rows).labels_.compute().to_numpy(),
        lambda: plain_kmeans(rows.compute().to_numpy(), 100).labels_,
        label_loss(lonlat),
    )


def frame(n):
    rng = np.random.default_rng(0)
    return pd.DataFrame(airfields(n), columns=["lon", "lat"]).assign(sales=rng.lognormal(8, 1, n))


def weighted(n):
    rows = frame(n)
    lonlat, sales = rows[["lon", "lat"]].to_numpy(), rows["sales"].to_numpy()
    return Contest(
        lambda: geo.cluster(rows, 20, weight="sales").labels,
        lambda: plain_kmeans(lonlat, 20, sales).labels_,
        label_loss(lonlat, sales),
    )


def groups(n):
    rows = frame(n).sort_values("lon").assign(district=np.arange(n) // 500)
    lonlat = rows[["lon", "lat"]].to_numpy()

    def loop():
        parts = rows.groupby("district")
        return np.concatenate(
            [5 * at + plain_kmeans(part[["lon", "lat"]].to_numpy(), 5).labels_ for at, part in parts]
        )

    return Contest(lambda: geo.cluster(rows, 5, by="district").labels, loop, label_loss(lonlat))


def automatic(n, ours):
    rows = frame(n)
    vectors = unit_vectors(rows[["lon", "lat"]].to_numpy())

    def score(k):
        labels = cluster.KMeans(k, random_state=0).fit_predict(vectors)
        return metrics.silhouette_score(vectors, labels, sample_size=5000, random_state=0)

    return Contest(partial(ours, rows), lambda: max(range(2, 21), key=score))


def travel(lonlat):
    """A judge of centres, by the sum of each row's distance to its nearest."""

    def loss(centers):
        nearest = metrics.pairwise_distances_argmin(unit_vectors(lonlat), unit_vectors(centers))
        return WGS84.inv(*lonlat.T, *centers[nearest].T)[2].sum()

    return loss_ratio(loss)


def kmedians(n):
    lonlat = airfields(n)
    return Contest(
        lambda: geo.KMedians(40, order="lonlat").fit(lonlat).cluster_centers_,
        lambda: lonlat_of(plain_kmeans(lonlat, 40).cluster_centers_),
        travel(lonlat),
    )


def medoids(n):
    lonlat = airfields(n)
    return Contest(
        lambda: geo.KMedoids(30, order="lonlat").fit(lonlat).cluster_centers_,
        lambda: lonlat[
            kmedoids.fasterpam(
                metrics.pairwise.haversine_distances(radians(lonlat)), 30, random_state=0
            ).medoids
        ],
        travel(lonlat),
    )


def fuzzy(n):
    lonlat = airfields(n)

    def objective(centers):
        angles = metrics.pairwise.haversine_distances(radians(lonlat), radians(centers))
        return (1 / (angles**-2.0).sum(axis=1)).sum()

    return Contest(
        lambda: geo.FuzzyCMeans(10, order="lonlat").fit(lonlat).cluster_centers_,
        lambda: lonlat_of(skfuzzy.cmeans(unit_vectors(lonlat).T, 10, 2, 1e-3, 300, seed=0)[0]),
        loss_ratio(objective),
    )


def attributes(n):
    rng, rows, names = np.random.default_rng(0), frame(n), list("abcdef")
    rows[names] = 1.5 * rng.normal(size=(20, 6))[rng.integers(20, size=n)] + rng.normal(size=(n, 6))

    def stacked():
        place = unit_vectors(rows[["lon", "lat"]].to_numpy())
        scores = (rows[names] - rows[names].mean()) / rows[names].std(ddof=0)
        return np.column_stack([place / place.var(axis=0).sum() ** 0.5, scores / 6**0.5])

    def loss(labels):
        table = pd.DataFrame(stacked())
        return ((table - table.groupby(labels).transform("mean")) ** 2).to_numpy().sum()

    return Contest(
        lambda: geo.cluster(rows, 30, attributes=names, attribute_share=0.5).labels,
        lambda: cluster.KMeans(30, random_state=0).fit_predict(stacked()),
        loss_ratio(loss),
    )


def grid(n):
    side = round(n**0.5)
    return np.indices((side, side)).reshape(2, -1).T / side + (10, 0)


def spectral(n, k, points=airfields):
    lonlat, model = points(n), geo.SpectralClustering(k, order="lonlat")
    peer = cluster.SpectralClustering(k, affinity="nearest_neighbors", random_state=0)

    def normalised_cut(labels):
        links = model.affinity_matrix_.tocoo()
        own, other = labels[links.row], labels[links.col]
        return np.nansum(np.bincount(own, links.data * (own != other)) / np.bincount(own, links.data)) + 1e-6

    ours = partial(model.fit_predict, lonlat)
    return Contest(ours, lambda: peer.fit_predict(unit_vectors(lonlat)), loss_ratio(normalised_cut))


def dbscan(n):
    lonlat, peer = airfields(n), cluster.DBSCAN(50_000 / MEAN_RADIUS_M, min_samples=10, metric="haversine")
    ours = partial(geo.DBSCAN("50km", 10, order="lonlat").fit_predict, lonlat)
    return Contest(ours, lambda: peer.fit_predict(radians(lonlat)), agreement)


def cityblock(n):
    xy, options = airfields(n), {"eps": 0.5, "min_samples": 10, "metric": "cityblock"}
    return Contest(
        *(partial(model(**options).fit_predict, xy) for model in (geo.DBSCAN, cluster.DBSCAN)), agreement
    )


def events(n):
    seconds = np.random.default_rng(0).integers(0, 365 * DAY_S, n)
    rows = frame(n).assign(when=pd.to_datetime(seconds, unit="s"))

    def filtered_graph():
        angles = radians(rows[["lon", "lat"]].to_numpy())
        graph = radius_neighbors_graph(angles, 50_000 / MEAN_RADIUS_M, metric="haversine").tocoo()
        graph.data = 1.0 + (np.abs(seconds[graph.row] - seconds[graph.col]) > 30 * DAY_S)
        return cluster.DBSCAN(1.5, metric="precomputed").fit_predict(graph.tocsr())

    ours = partial(geo.cluster, rows, method="dbscan", eps="50km", time="when", eps_time="30d")
    return Contest(lambda: ours().labels, filtered_graph, agreement)


def hdbscan(n, least):
    import fast_hdbscan  # Importing it starts OpenMP, after which a process can't fork.

    lonlat = airfields(n)
    # Its min_samples leaves out the point itself.
    peer = fast_hdbscan.HDBSCAN(min_cluster_size=least, min_samples=least - 1)
    ours = partial(geo.HDBSCAN(least, order="lonlat").fit_predict, lonlat)
    return Contest(ours, lambda: peer.fit_predict(unit_vectors(lonlat)), agreement)


def silhouettes(n):
    lonlat = airfields(n)
    labels = plain_kmeans(lonlat, 20).labels_
    return Contest(
        partial(geo.silhouette_score, lonlat, labels, order="lonlat"),
        lambda: metrics.silhouette_score(radians(lonlat), labels, metric="haversine"),
        lambda ours, peer: f"Within {abs(ours - peer):.0e}",
    )


def assign(n):
    rows, result = (
        gpd.GeoDataFrame(geometry=shapely.points(airfields(n)), crs=4326),
        geo.cluster(frame(5000), 50),
    )
    centers = result.centers.get_coordinates().to_numpy()

    def nearest():
        lonlat = shapely.get_coordinates(rows.geometry)
        labels = metrics.pairwise_distances_argmin(unit_vectors(lonlat), unit_vectors(centers))
        return rows.assign(cluster=labels, dist_m=WGS84.inv(*lonlat.T, *centers[labels].T)[2])

    return Contest(
        partial(result.assign, rows), nearest, lambda *both: agreement(*(each["cluster"] for each in both))
    )


SKLEARN = "scikit-learn"
JOBS = [
    Job("k-means, k = 10", "Estimator", SKLEARN, (2000, 200_000), partial(kmeans, k=10)),
    Job("k-means, k = 100", "Estimator", SKLEARN, (5000, 500_000), partial(kmeans, k=100)),
    Job("k-means of places, k = 2", "Estimator", SKLEARN, (234_908,), partial(kmeans, k=2, points=places)),
    Job("k-means of noise, k = 10", "Estimator", SKLEARN, (200_000,), partial(kmeans, k=10, points=uniform)),
    Job("k-means on Dask, k = 100", "Estimator", SKLEARN, (1_000_000,), partitioned),
    Job("Weighted k-means, k = 20", "`cluster`", SKLEARN, (3000, 300_000), weighted),
    Job("Groups of 500, k = 5", "`cluster`", f"A loop of {SKLEARN}", (100_000,), groups),
    Job(
        '`k="auto"`',
        "`cluster`",
        f"A loop of {SKLEARN}",
        (2000, 20_000),
        partial(automatic, ours=partial(geo.cluster, k="auto")),
    ),
    Job(
        "`choose_k`",
        "Function",
        f"A loop of {SKLEARN}",
        (2000, 20_000),
        partial(automatic, ours=geo.choose_k),
    ),
    Job("Six attributes, k = 30", "`cluster`", SKLEARN, (3000, 100_000), attributes),
    Job("k-medians, k = 40", "Estimator", f"{SKLEARN}'s k-means", (3000, 300_000), kmedians),
    Job("k-medoids, k = 30", "Estimator", "FasterPAM", (1000, 10_000), medoids),
    Job("Fuzzy, k = 10", "Estimator", "scikit-fuzzy", (2000, 20_000), fuzzy),
    Job("Spectral, k = 10", "Estimator", SKLEARN, (2000, 20_000), partial(spectral, k=10)),
    Job(
        "Spectral on a grid, k = 200", "Estimator", SKLEARN, (10_000,), partial(spectral, k=200, points=grid)
    ),
    Job("DBSCAN", "Estimator", SKLEARN, (2000, 100_000), dbscan),
    Job("DBSCAN by cityblock", "Estimator", SKLEARN, (20_000,), cityblock),
    Job("DBSCAN with time", "`cluster`", SKLEARN, (5000, 100_000), events),
    Job("HDBSCAN, 25 rows", "Estimator", "fast_hdbscan", (2000, 100_000), partial(hdbscan, least=25)),
    Job("HDBSCAN, 2,000 rows", "Estimator", "fast_hdbscan", (20_000,), partial(hdbscan, least=2000)),
    Job("Silhouette", "Function", SKLEARN, (2000, 10_000), silhouettes),
    Job("`assign`", "`cluster`", f"{SKLEARN} and pyproj", (2000, 200_000), assign),
]
