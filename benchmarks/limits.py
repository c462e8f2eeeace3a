"""Balanced clusters against k-means-constrained, and a service radius against greedy set cover.

k-means-constrained pins its own dependencies. Install it in another environment, and name that one's
interpreter: python -m benchmarks.limits --peer-python other-env/bin/python
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from benchmarks.measure import peak_bytes, print_header, print_row, timed
from benchmarks.workloads import WGS84, places, unit_vectors
from geocluster import KMeans


def fit(lonlat, k, **options):
    return KMeans(k, order="lonlat", **options).fit(lonlat)


def peer_balanced(python, lonlat, k, seed):
    """The peer's seconds, and the geodesic error of its clusters about their true centres."""
    with tempfile.TemporaryDirectory() as folder:
        rows, found = Path(folder, "rows.npy"), Path(folder, "found.npz")
        np.save(rows, unit_vectors(lonlat))
        script = Path(__file__).with_name("limits_peer.py")
        subprocess.run([python, script, rows, str(k), found, str(seed)], check=True)
        with np.load(found) as saved:
            labels, seconds = saved["labels"], float(saved["seconds"])
    return seconds, sum(fit(lonlat[labels == cluster], 1).inertia_ for cluster in range(k))


def balanced(python, n_seeds):
    print_header("Balanced, 20,000 places, k = 20", "Seconds", "Peer", "Speed-up", "Error ÷ peer's")
    lonlat, rows = places(20_000), []
    for seed in range(n_seeds):
        seconds, model = timed(partial(fit, lonlat, 20, balanced=True, random_state=seed))
        peer_seconds, peer_error = peer_balanced(python, lonlat, 20, seed)
        rows.append((seconds, peer_seconds, peer_seconds / seconds, model.inertia_ / peer_error))
        print_row(f"Seed {seed}", *(f"{value:.3f}" for value in rows[-1]))
    print_row("Median", *(f"{statistics.median(column):.3f}" for column in zip(*rows, strict=True)))


def all_places():
    print_header("Balanced, k = 50", "Seconds", "Added memory, MB", "Sizes")
    lonlat, model = places(), KMeans(50, order="lonlat", balanced=True)
    seconds, n_bytes = timed(partial(peak_bytes, partial(model.fit, lonlat)))
    sizes = np.bincount(model.labels_)
    print_row(
        f"{len(lonlat):,} places", f"{seconds:.1f}", f"{n_bytes / 1e6:.0f}", f"{sizes.min()} to {sizes.max()}"
    )


def greedy_cover_size(lonlat, radius_m):
    """How many input points it takes, choosing each time the one that reaches most of the rest."""
    vectors, n = unit_vectors(lonlat), len(lonlat)
    first, second = KDTree(vectors).query_pairs(1.01 * radius_m / WGS84.b, output_type="ndarray").T
    close = WGS84.inv(*lonlat[first].T, *lonlat[second].T)[2] <= radius_m
    first, second, each = first[close], second[close], np.arange(n)
    pairs = np.concatenate([first, second, each]), np.concatenate([second, first, each])
    reaches = csr_array((np.ones(len(pairs[0])), pairs), shape=(n, n))
    left, size = np.ones(n), 0
    while left.any():
        left[reaches[[(reaches @ left).argmax()]].indices] = 0
        size += 1
    return size


def radius(n_samples):
    print_header(
        "Radius, 5,000 places", "Sample", "Clusters", "Greedy", "Ratio", "Farthest ÷ radius", "Seconds"
    )
    for sample in range(n_samples):
        lonlat = np.random.default_rng(sample).choice(places(), 5000, replace=False)
        for radius_km in (5, 25, 100, 500, 2000):
            seconds, model = timed(partial(fit, lonlat, None, max_radius=1000 * radius_km))
            k, greedy = len(model.cluster_centers_), greedy_cover_size(lonlat, 1000 * radius_km)
            farthest_km = WGS84.inv(*lonlat.T, *model.cluster_centers_[model.labels_].T)[2].max() / 1000
            figures = f"{k / greedy:.3f}", f"{farthest_km / radius_km:.10f}", f"{seconds:.2f}"
            print_row(f"{radius_km:,} km", sample, k, greedy, *figures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python with k-means-constrained")
    parser.add_argument("--repeats", type=int, default=3, help="how many seeds and samples")
    parser.add_argument("--only", choices=["balanced", "all-places", "radius"])
    options = parser.parse_args()
    fit(places(500), 5, balanced=True)  # Compile first.
    fit(places(500), None, max_radius="2000km")
    parts = {
        "balanced": partial(balanced, options.peer_python, options.repeats),
        "all-places": all_places,
        "radius": partial(radius, options.repeats),
    }
    for name, part in parts.items():
        if options.only in (None, name):
            part()


if __name__ == "__main__":
    main()
