"""k="auto" against the usual loop: scikit-learn's KMeans for k = 2 to 20, with silhouettes on 5,000 rows."""

import logging
from functools import partial

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

import geocluster as geo
from benchmarks.measure import print_header, print_row, timed
from benchmarks.workloads import places


def towns(n, k):
    """`n` points around `k` nodes of a grid of whole degrees."""
    rng = np.random.default_rng(0)
    nodes = np.column_stack(np.divmod(rng.permutation(144)[:k], 12))
    return rng.normal(nodes[rng.integers(k, size=n)], 0.08)


def ours(lonlat):
    return geo.cluster(lonlat, k="auto", order="lonlat").n_clusters


def scikit_learn(lonlat):
    lon, lat = np.radians(lonlat.T)
    vectors = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])

    def score(k):
        labels = KMeans(k, random_state=0).fit_predict(vectors)
        return silhouette_score(vectors, labels, sample_size=5000, random_state=0)

    return max(range(2, 21), key=score)


def main():
    logging.getLogger("geocluster").setLevel(logging.ERROR)
    ours(places(6000))
    jobs = {
        "20,000 places": places(20_000),
        "20,000 in 12 towns": towns(20_000, 12),
        "20,000 in 60 towns": towns(20_000, 60),
        "1,000,000 in 60 towns": towns(1_000_000, 60),
    }
    print_header("Points", "geocluster", "k", "scikit-learn", "k", "Speed-up")
    for name, lonlat in jobs.items():
        (seconds, k), (peer_seconds, peer_k) = (timed(partial(job, lonlat)) for job in (ours, scikit_learn))
        print_row(
            name, f"{seconds:.2f} s", k, f"{peer_seconds:.2f} s", peer_k, f"{peer_seconds / seconds:.1f}x"
        )


if __name__ == "__main__":
    main()
