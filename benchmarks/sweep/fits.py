"""The methods without limits, and the functions that go with them."""

from functools import partial

import dask.dataframe
import dbscan as grid_dbscan
import faiss
import geopandas as gpd
import hdbscan_rs
import kmedoids
import numpy as np
import pandas as pd
import shapely
import skfuzzy
from scipy.sparse import coo_array
from scipy.spatial import KDTree
from sklearn import cluster, metrics
from sklearn.neighbors import kneighbors_graph

import geocluster as geo
from benchmarks.sweep.contest import Contest, Job, label_loss
from benchmarks.workloads import WGS84, airfields, lonlat_of, places, radians, uniform, unit_vectors

MEAN_RADIUS_M = 6_371_008.8
DAY_S = 86_400
LOOP = "A loop of scikit-learn"


def plain_kmeans(lonlat, k, weights=None):
    return cluster.KMeans(k, random_state=0).fit(unit_vectors(lonlat), sample_weight=weights)


def faiss_labels(vectors, k, weights, per_center):
    vectors = np.ascontiguousarray(vectors, dtype=np.float32)
    start = faiss.ClusteringInitMethod_KMEANS_PLUS_PLUS
    model = faiss.Kmeans(vectors.shape[1], k, init_method=start, max_points_per_centroid=per_center)
    model.cp.min_points_per_centroid = 1
    model.train(vectors, None if weights is None else weights.astype(np.float32))
    return model.assign(vectors)[1]


def kmeans_peers(vectors, k, weights=None):
    """Each gives labels. `vectors` is a function, since making them is part of a peer's job."""

    def scikit_learn(model, **options):
        return model(k, random_state=0, **options).fit_predict(vectors(), sample_weight=weights)

    return {
        "scikit-learn": partial(scikit_learn, cluster.KMeans),
        "scikit-learn's mini-batches": partial(scikit_learn, cluster.MiniBatchKMeans, batch_size=4096),
        "faiss": lambda: faiss_labels(vectors(), k, weights, 256),
        "faiss, on all rows": lambda: faiss_labels(vectors(), k, weights, 10**6),
    }


def kmeans(n, k, points=airfields):
    lonlat = points(n)
    ours = partial(geo.KMeans(k, order="lonlat").fit_predict, lonlat)
    return Contest(ours, kmeans_peers(partial(unit_vectors, lonlat), k), label_loss(lonlat))


def partitioned(n):
    """A peer gathers the partitions, which it can only while they fit in memory."""
    lonlat = airfields(n)
    rows = dask.dataframe.from_pandas(pd.DataFrame(lonlat, columns=["lon", "lat"]), chunksize=500_000)
    return Contest(
        lambda: geo.KMeans(100).fit(rows).labels_.compute().to_numpy(),
        kmeans_peers(lambda: unit_vectors(rows.compute().to_numpy()), 100),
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
        kmeans_peers(partial(unit_vectors, lonlat), 20, sales),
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

    return Contest(lambda: geo.cluster(rows, 5, by="district").labels, {LOOP: loop}, label_loss(lonlat))


def automatic(n, ours):
    rows = frame(n)
    vectors = unit_vectors(rows[["lon", "lat"]].to_numpy())

    def score(k):
        labels = cluster.KMeans(k, random_state=0).fit_predict(vectors)
        return metrics.silhouette_score(vectors, labels, sample_size=5000, random_state=0)

    return Contest(partial(ours, rows), {LOOP: lambda: max(range(2, 21), key=score)})


def travel(lonlat):
    """A judge of centres, by the sum of each row's distance to its nearest."""

    def loss(centers):
        nearest = metrics.pairwise_distances_argmin(unit_vectors(lonlat), unit_vectors(centers))
        return WGS84.inv(*lonlat.T, *centers[nearest].T)[2].sum()

    return loss


def kmedians(n):
    lonlat = airfields(n)
    return Contest(
        lambda: geo.KMedians(40, order="lonlat").fit(lonlat).cluster_centers_,
        {"scikit-learn's k-means": lambda: lonlat_of(plain_kmeans(lonlat, 40).cluster_centers_)},
        travel(lonlat),
    )


def medoids(n):
    lonlat = airfields(n)

    def fasterpam():
        chords = metrics.pairwise.euclidean_distances(unit_vectors(lonlat).astype(np.float32))
        return lonlat[kmedoids.fasterpam(chords, 30, random_state=0).medoids]

    model = geo.KMedoids(30, order="lonlat")
    return Contest(lambda: model.fit(lonlat).cluster_centers_, {"FasterPAM": fasterpam}, travel(lonlat))


def fuzzy(n):
    lonlat = airfields(n)

    def objective(centers):
        angles = metrics.pairwise.haversine_distances(radians(lonlat), radians(centers))
        return (1 / (angles**-2.0).sum(axis=1)).sum()

    return Contest(
        lambda: geo.FuzzyCMeans(10, order="lonlat").fit(lonlat).cluster_centers_,
        {
            "scikit-fuzzy": lambda: lonlat_of(
                skfuzzy.cmeans(unit_vectors(lonlat).T, 10, 2, 1e-3, 300, seed=0)[0]
            )
        },
        objective,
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
        kmeans_peers(stacked, 30),
        loss,
    )


def grid(n):
    side = round(n**0.5)
    return np.indices((side, side)).reshape(2, -1).T / side + (10, 0)


def spectral(n, k, points=airfields):
    lonlat = points(n)

    def peer(solver):
        model = cluster.SpectralClustering(
            k, affinity="nearest_neighbors", eigen_solver=solver, random_state=0
        )
        return model.fit_predict(unit_vectors(lonlat))

    def normalised_cut(labels):
        """It is judged on plain links to 20 neighbours, which is nobody's own graph."""
        links = kneighbors_graph(unit_vectors(lonlat), 20).tocoo()
        own, other = labels[np.append(links.row, links.col)], labels[np.append(links.col, links.row)]
        return np.nansum(np.bincount(own, own != other) / np.bincount(own))

    peers = {f"scikit-learn's {solver}": partial(peer, solver) for solver in ("arpack", "amg")}
    return Contest(
        partial(geo.SpectralClustering(k, order="lonlat").fit_predict, lonlat), peers, normalised_cut
    )


def chord(length_m):
    return 2 * np.sin(length_m / MEAN_RADIUS_M / 2)


def dbscan(n, eps_m):
    lonlat = places(n)
    peers = {"`dbscan`": lambda: grid_dbscan.DBSCAN(unit_vectors(lonlat), chord(eps_m), 10)[0]}
    return Contest(
        partial(geo.DBSCAN(eps_m, 10, order="lonlat").fit_predict, lonlat), peers, gives_labels=True
    )


def cityblock(n):
    xy, options = airfields(n), {"eps": 0.5, "min_samples": 10, "metric": "cityblock"}
    peers = {
        "scikit-learn": partial(cluster.DBSCAN(**options, algorithm="kd_tree", n_jobs=-1).fit_predict, xy)
    }
    return Contest(partial(geo.DBSCAN(**options).fit_predict, xy), peers, gives_labels=True)


def events(n):
    seconds = np.random.default_rng(0).integers(0, 365 * DAY_S, n)
    rows = frame(n).assign(when=pd.to_datetime(seconds, unit="s"))

    def filtered_graph():
        tree = KDTree(unit_vectors(rows[["lon", "lat"]].to_numpy()))
        pairs = tree.query_pairs(chord(50_000), output_type="ndarray")
        pairs = pairs[np.abs(seconds[pairs[:, 0]] - seconds[pairs[:, 1]]) <= 30 * DAY_S]
        graph = coo_array((np.ones(2 * len(pairs)), (pairs.ravel(), pairs[:, ::-1].ravel())), (n, n))
        return cluster.DBSCAN(1.5, metric="precomputed").fit_predict(graph.tocsr())

    ours = partial(geo.cluster, rows, method="dbscan", eps="50km", time="when", eps_time="30d")
    return Contest(lambda: ours().labels, {"SciPy and scikit-learn": filtered_graph}, gives_labels=True)


def hdbscan(n, least):
    lonlat, least = airfields(n), min(least, n // 10)

    def fast():
        import fast_hdbscan  # Importing it starts OpenMP, after which a process can't fork.

        # Its min_samples leaves out the point itself.
        return fast_hdbscan.HDBSCAN(min_cluster_size=least, min_samples=least - 1).fit_predict(
            unit_vectors(lonlat)
        )

    peers = {
        "fast_hdbscan": fast,
        "hdbscan-rs": lambda: hdbscan_rs.HDBSCAN(least).fit_predict(unit_vectors(lonlat)),
    }
    return Contest(partial(geo.HDBSCAN(least, order="lonlat").fit_predict, lonlat), peers, gives_labels=True)


def silhouettes(n):
    lonlat = airfields(n)
    labels = plain_kmeans(lonlat, 20).labels_
    peers = {"scikit-learn, by chords": lambda: metrics.silhouette_score(unit_vectors(lonlat), labels)}
    return Contest(partial(geo.silhouette_score, lonlat, labels, order="lonlat"), peers)


def assign(n):
    rows = gpd.GeoDataFrame(geometry=shapely.points(airfields(n)), crs=4326)
    result = geo.cluster(frame(5000), 50)
    centers = result.centers.get_coordinates().to_numpy()

    def nearest():
        lonlat = shapely.get_coordinates(rows.geometry)
        labels = KDTree(unit_vectors(centers)).query(unit_vectors(lonlat), workers=-1)[1]
        return rows.assign(cluster=labels, dist_m=WGS84.inv(*lonlat.T, *centers[labels].T)[2])["cluster"]

    return Contest(lambda: result.assign(rows)["cluster"], {"SciPy and pyproj": nearest}, gives_labels=True)


JOBS = [
    Job("k-means, k = 10", "Estimator", (2000, 2_000_000), partial(kmeans, k=10)),
    Job("k-means, k = 100", "Estimator", (5000, 500_000), partial(kmeans, k=100)),
    Job("k-means of noise, k = 10", "Estimator", (1_000_000,), partial(kmeans, k=10, points=uniform)),
    Job("k-means on Dask, k = 100", "Estimator", (1_000_000,), partitioned),
    Job("Weighted k-means, k = 20", "`cluster`", (1_000_000,), weighted),
    Job("Groups of 500, k = 5", "`cluster`", (100_000,), groups),
    Job('`k="auto"`', "`cluster`", (2000, 20_000), partial(automatic, ours=partial(geo.cluster, k="auto"))),
    Job("`choose_k`", "Function", (2000, 20_000), partial(automatic, ours=geo.choose_k)),
    Job("Six attributes, k = 30", "`cluster`", (3000, 100_000), attributes),
    Job("k-medians, k = 40", "Estimator", (3000, 300_000), kmedians),
    Job("k-medoids, k = 30", "Estimator", (1000, 10_000), medoids),
    Job("Fuzzy, k = 10", "Estimator", (2000, 20_000), fuzzy),
    Job("Spectral, k = 10", "Estimator", (2000, 20_000), partial(spectral, k=10)),
    Job("Spectral on a grid, k = 200", "Estimator", (10_000,), partial(spectral, k=200, points=grid)),
    Job("DBSCAN at 2 km", "Estimator", (1_000_000,), partial(dbscan, eps_m=2000)),
    Job("DBSCAN at 50 km", "Estimator", (100_000, 1_000_000), partial(dbscan, eps_m=50_000)),
    Job("DBSCAN by cityblock", "Estimator", (100_000,), cityblock),
    Job("DBSCAN with time", "`cluster`", (100_000,), events),
    Job("HDBSCAN, 25 rows", "Estimator", (100_000,), partial(hdbscan, least=25)),
    Job("HDBSCAN, 2,000 rows", "Estimator", (20_000,), partial(hdbscan, least=2000)),
    Job("Silhouette", "Function", (10_000,), silhouettes),
    Job("`assign`", "`cluster`", (1_000_000,), assign),
]
