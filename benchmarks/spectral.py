"""Spectral clustering of GeoNames places, against scikit-learn's on a graph of nearest neighbours."""

import argparse
import multiprocessing
import warnings

import numpy as np
from sklearn import cluster

import geocluster as geo
from benchmarks.measure import peak_bytes, print_header, print_row, timed
from benchmarks.workloads import places, unit_vectors


def normalised_cut(graph, labels):
    """Σ cut / volume over the clusters, which both methods try to make small."""
    links = graph.tocoo()
    own, other = labels[links.row], labels[links.col]
    return (np.bincount(own, links.data * (own != other)) / np.bincount(own, links.data)).sum()


def fit_peer(lonlat, k):
    peer = cluster.SpectralClustering(k, affinity="nearest_neighbors", random_state=0)
    with warnings.catch_warnings(action="ignore"):  # It warns that islands leave the graph in pieces.
        return timed(lambda: peer.fit_predict(unit_vectors(lonlat)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=50_000)
    parser.add_argument("-k", type=int, default=10)
    parser.add_argument("--patience", type=float, default=60, help="seconds after which the peer is stopped")
    options = parser.parse_args()
    lonlat = places(options.points)

    model = geo.SpectralClustering(options.k, order="lonlat")
    peak = peak_bytes(lambda: model.fit(lonlat))
    seconds, _ = timed(lambda: model.fit(lonlat), repeats=3)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(fit_peer, (lonlat[:500], options.k))  # Its imports aren't timed.
        try:
            peer_seconds, peer_labels = pool.apply_async(fit_peer, (lonlat, options.k)).get(options.patience)
        except multiprocessing.TimeoutError:
            peer_seconds, peer_labels = options.patience, None

    print_header(f"{len(lonlat):,} places, k = {options.k}", "Seconds", "Normalised cut", "Largest cluster")
    for name, taken, labels in (
        ("geocluster", seconds, model.labels_),
        ("scikit-learn", peer_seconds, peer_labels),
    ):
        if labels is None:
            print_row(name, f"stopped at {taken:.0f}", "", "")
        else:
            cut = normalised_cut(model.affinity_matrix_, labels)
            print_row(name, f"{taken:.2f}", f"{cut:.2g}", f"{np.bincount(labels).max():,}")
    ratio = f"{'Over ' if peer_labels is None else ''}{peer_seconds / seconds:.1f}x"
    print(f"\n{ratio} as fast (target: 10x). First fit's peak: {peak / 1e6:.0f} MB.")
    print("Both cuts are measured on geocluster's graph.")


if __name__ == "__main__":
    main()
