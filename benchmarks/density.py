"""DBSCAN and HDBSCAN on the GeoNames places, against scikit-learn's haversine and fast_hdbscan.

fast_hdbscan compiles for a minute or two on first use, which is not timed.
"""

import argparse
import tracemalloc
from functools import partial

import numpy as np
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score

import geocluster as geo
from benchmarks.measure import print_header, print_row, timed
from benchmarks.workloads import places, unit_vectors

MEAN_RADIUS_M = 6_371_008.8
MIN_CLUSTER_SIZE = 25


def compare(job, model, lonlat, peer_name, peer, peer_rows, target):
    model.fit(lonlat[::50])
    peer.fit(peer_rows[::50])
    seconds, labels = timed(lambda: model.fit_predict(lonlat), repeats=5)
    peer_seconds, peer_labels = timed(lambda: peer.fit_predict(peer_rows))
    ratio, agreement = peer_seconds / seconds, adjusted_rand_score(labels, peer_labels)
    print_row(
        job, f"{seconds:.2f}", peer_name, f"{peer_seconds:.2f}", f"{ratio:.1f}x", target, f"{agreement:.3f}"
    )


def radians(lonlat):
    return np.radians(lonlat[:, ::-1])


def dbscan():
    model = geo.DBSCAN("25km", 10, order="lonlat")
    peer = cluster.DBSCAN(25_000 / MEAN_RADIUS_M, min_samples=10, metric="haversine")
    compare("DBSCAN, all places, 25 km", model, places(), "scikit-learn", peer, radians(places()), "10x")


def hdbscan():
    model, lonlat = geo.HDBSCAN(MIN_CLUSTER_SIZE, order="lonlat"), places(20_000)
    peer = cluster.HDBSCAN(MIN_CLUSTER_SIZE, metric="haversine", copy=True)
    compare("HDBSCAN, 20,000 places", model, lonlat, "scikit-learn", peer, radians(lonlat), "10x")


def hdbscan_all():
    import fast_hdbscan

    model = geo.HDBSCAN(MIN_CLUSTER_SIZE, order="lonlat")
    # Its min_samples leaves out the point itself.
    peer = fast_hdbscan.HDBSCAN(min_cluster_size=MIN_CLUSTER_SIZE, min_samples=MIN_CLUSTER_SIZE - 1)
    compare("HDBSCAN, all places", model, places(), "fast_hdbscan", peer, unit_vectors(places()), "0.5x")


def memory():
    print_header("DBSCAN, 10 samples", "eps", "Seconds", "Peak MB")
    repeated = places(100)[np.arange(len(places())) % 100]
    jobs = [("All places", places(), eps) for eps in ("1km", "25km", "100km", "1000km", "10000km")]
    for name, lonlat, eps in [*jobs, ("As many rows at 100 places", repeated, "100km")]:
        fit = partial(geo.DBSCAN(eps, 10, order="lonlat").fit, lonlat)
        seconds = timed(fit, repeats=3)[0]
        # Resident memory would hide what the allocator kept from earlier fits.
        tracemalloc.start()
        fit()
        print_row(name, eps, f"{seconds:.2f}", f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}")
        tracemalloc.stop()


def main():
    parts = {part.__name__: part for part in (dbscan, hdbscan, hdbscan_all, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    chosen = parser.parse_args().only
    print_header("Job", "Seconds", "Peer", "Its seconds", "Speed ratio", "Target", "Adjusted Rand index")
    for name, part in parts.items():
        if name in chosen:
            part()


if __name__ == "__main__":
    main()
