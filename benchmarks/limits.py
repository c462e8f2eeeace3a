"""Limits at scale: vans against their bound, covers against simple ones, and what skewed weights cost."""

import argparse
import math
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from benchmarks.measure import peak_bytes, print_header, print_row, timed
from benchmarks.workloads import WGS84, city, places, unit_vectors
from geocluster import KMeans
from geocluster.algorithms.estimator import estimate
from geocluster.algorithms.rows import Rows
from geocluster.algorithms.sample import Sample
from geocluster.methods.centers import KMeansMethod


def fit(lonlat, k, **options):
    return KMeans(k, order="lonlat", **options).fit(lonlat)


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


def dense_patch():
    print_header("Radius of 10 km, dense patch", "Clusters", "Hexagonal lattice", "Seconds")
    lonlat = np.random.default_rng(0).uniform((10, 45), (12, 47), (100_000, 2))
    seconds, model = timed(partial(fit, lonlat, None, max_radius="10km"))
    print_row("100,000 points", len(model.cluster_centers_), lattice_size(lonlat, 10_000), f"{seconds:.1f}")


def lattice_size(lonlat, radius_m):
    """How many sites of a hexagonal lattice the points need, at the best of 20 offsets."""
    azimuths, _, lengths_m = WGS84.inv(*np.broadcast_to(lonlat.mean(axis=0), lonlat.shape).T, *lonlat.T)
    flat = (lengths_m / radius_m * [np.sin(np.radians(azimuths)), np.cos(np.radians(azimuths))]).T
    reach = int(np.abs(flat).max()) + 3
    lattice = (np.indices((2 * reach,) * 2).reshape(2, -1).T - reach) @ [[3**0.5, 0], [3**0.5 / 2, 1.5]]
    shifts = np.random.default_rng(0).uniform(0, 3**0.5, (20, 2))
    return min(len(np.unique(KDTree(lattice + shift).query(flat)[1])) for shift in shifts)


def vans():
    print_header("Two capacities, 2,000 stops", "Vans", "Bound", "Seconds")
    rng, lonlat = np.random.default_rng(0), city(2000)
    draws, west = rng.random(2000), lonlat[:, 0] < np.median(lonlat[:, 0])
    mixes = {
        "Correlated": [draws, draws * rng.uniform(0.8, 1.2, 2000)],
        "Anti-correlated": [draws, 1 - draws],
        "Heavy in the west, bulky in the east": [draws + 2 * west, draws + 2 * ~west],
        "Lumpy": [draws + 30 * (draws < 0.05), draws + 30 * (draws > 0.95)],
    }
    for (name, amounts), n_full in product(mixes.items(), (9.5, 40.9)):
        capacities = dict(zip(("kg", "m3"), np.sum(amounts, axis=1) / n_full, strict=True))
        method = KMeansMethod(None, order="lonlat", capacities=capacities)
        sample = replace(Sample.read(method, lonlat), rows=Rows(loads=dict(enumerate(amounts))))
        seconds, found = timed(partial(estimate, method, sample))
        print_row(name, found.n_clusters, math.ceil(n_full), f"{seconds:.1f}")


def skewed_weights():
    print_header("Balanced, 50,000 places, k = 20", "Seconds", "÷ unweighted")
    rng, lonlat, model = np.random.default_rng(0), places(50_000), KMeans(20, order="lonlat", balanced=True)
    plain_seconds = timed(partial(model.fit, lonlat))[0]
    for name, weights in (
        ("Log-normal", rng.lognormal(0, 2, 50_000)),
        ("Pareto", 1 + rng.pareto(1.1, 50_000)),
    ):
        seconds = timed(partial(model.fit, lonlat, sample_weight=weights))[0]
        print_row(f"{name} weights", f"{seconds:.1f}", f"{seconds / plain_seconds:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="how many samples")
    parser.add_argument("--only", choices=["all-places", "skewed", "vans", "radius", "dense"])
    options = parser.parse_args()
    fit(places(500), 5, balanced=True)  # Compile first.
    KMeans(5, order="lonlat", balanced=True).fit(places(500), sample_weight=np.arange(500))
    fit(places(500), None, max_radius="2000km")
    parts = {
        "all-places": all_places,
        "skewed": skewed_weights,
        "vans": vans,
        "radius": partial(radius, options.repeats),
        "dense": dense_patch,
    }
    for name, part in parts.items():
        if options.only in (None, name):
            part()


if __name__ == "__main__":
    main()
