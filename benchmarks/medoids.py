"""KMedoids against FasterPAM on a haversine matrix, on samples of the GeoNames places.

Both losses are measured by pyproj. The peer's time and memory include its matrix.
"""

from functools import partial

import kmedoids
import numpy as np
from sklearn.metrics.pairwise import haversine_distances

import geocluster as geo
from benchmarks.measure import peak_bytes, print_header, print_row, timed
from benchmarks.workloads import WGS84, places

CASES = [(2_000, 10), (10_000, 5), (10_000, 50), (10_000, 200)]
LARGE = 200_000, 50


def ours(lonlat, k):
    return geo.KMedoids(k, order="lonlat").fit(lonlat).medoid_indices_


def fasterpam(lonlat, k):
    return kmedoids.fasterpam(haversine_distances(np.radians(lonlat[:, ::-1])), k, random_state=0).medoids


def loss_m(lonlat, medoids):
    lengths = [WGS84.inv(*lonlat.T, *np.tile(lonlat[row], (len(lonlat), 1)).T)[2] for row in medoids]
    return np.min(lengths, axis=0).sum()


def run(fit, lonlat, k):
    """Seconds, megabytes and medoids, from one fit."""
    outcome = []
    megabytes = peak_bytes(lambda: outcome.extend(timed(partial(fit, lonlat, k)))) / 1e6
    return outcome[0], megabytes, outcome[1]


def main():
    ours(places(3000), 10)
    print_header("Points", "k", "KMedoids", "FasterPAM", "Speed-up", "Loss against FasterPAM")
    for n, k in CASES:
        lonlat = places(n)
        seconds, megabytes, medoids = run(ours, lonlat, k)
        peer_seconds, peer_megabytes, peer_medoids = run(fasterpam, lonlat, k)
        print_row(
            f"{n:,}",
            k,
            f"{seconds:.2f} s, {megabytes:.0f} MB",
            f"{peer_seconds:.2f} s, {peer_megabytes:.0f} MB",
            f"{peer_seconds / seconds:.1f}x",
            f"{loss_m(lonlat, medoids) / loss_m(lonlat, peer_medoids) - 1:+.2%}",
        )
    n, k = LARGE
    seconds, megabytes, _ = run(ours, places(n), k)
    print_row(f"{n:,}", k, f"{seconds:.2f} s, {megabytes:.0f} MB", f"needs {8e-9 * n**2:.0f} GB", "", "")


if __name__ == "__main__":
    main()
