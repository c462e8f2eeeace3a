"""Spectral clustering of GeoNames places, against scikit-learn's on a graph of nearest neighbours."""

import argparse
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=50_000)
    parser.add_argument("-k", type=int, default=10)
    options = parser.parse_args()
    lonlat = places(options.points)

    model = geo.SpectralClustering(options.k, order="lonlat")
    peak = peak_bytes(lambda: model.fit(lonlat))
    seconds, _ = timed(lambda: model.fit(lonlat), repeats=3)
    peer = cluster.SpectralClustering(options.k, affinity="nearest_neighbors", random_state=0)
    with warnings.catch_warnings(action="ignore"):  # It warns that islands leave the graph in pieces.
        peer_seconds, _ = timed(lambda: peer.fit(unit_vectors(lonlat)))

    print_header(f"{len(lonlat):,} places, k = {options.k}", "Seconds", "Normalised cut", "Largest cluster")
    for name, taken, fitted in ("geocluster", seconds, model), ("scikit-learn", peer_seconds, peer):
        cut = normalised_cut(model.affinity_matrix_, fitted.labels_)
        print_row(name, f"{taken:.2f}", f"{cut:.2g}", f"{np.bincount(fitted.labels_).max():,}")
    print(f"\n{peer_seconds / seconds:.1f}x as fast (target: 10x). First fit's peak: {peak / 1e6:.0f} MB.")
    print("Both cuts are measured on geocluster's graph.")


if __name__ == "__main__":
    main()
