"""Silhouettes against scikit-learn's haversine ones, on a sample of the GeoNames places.

The error is the worst among some rows whose silhouettes are worked out from pyproj's distances.
"""

import numpy as np
from sklearn.metrics import silhouette_samples

import geocluster as geo
from benchmarks.measure import peak_bytes, print_header, print_row, timed
from benchmarks.workloads import WGS84, places

N_POINTS, K, N_CHECKED = 20_000, 20, 200


def pyproj_silhouette(lonlat, labels, row):
    lengths_m = WGS84.inv(*lonlat.T, *np.tile(lonlat[row], (len(lonlat), 1)).T)[2]
    own = np.arange(K) == labels[row]
    means_m = np.bincount(labels, lengths_m) / (np.bincount(labels) - own)
    within_m, beyond_m = means_m[labels[row]], means_m[~own].min()
    return (beyond_m - within_m) / max(within_m, beyond_m)


def run(job):
    """Seconds, megabytes and silhouettes, from one call."""
    outcome = []
    megabytes = peak_bytes(lambda: outcome.extend(timed(job))) / 1e6
    return outcome[0], megabytes, outcome[1]


def main():
    lonlat = places(N_POINTS)
    labels = geo.KMeans(K, order="lonlat").fit_predict(lonlat)
    exact = [pyproj_silhouette(lonlat, labels, row) for row in range(N_CHECKED)]
    geo.silhouette_samples(lonlat[:500], labels[:500], order="lonlat")
    results = {
        "geocluster": run(lambda: geo.silhouette_samples(lonlat, labels, order="lonlat")),
        "scikit-learn": run(
            lambda: silhouette_samples(np.radians(lonlat[:, ::-1]), labels, metric="haversine")
        ),
    }
    print_header(f"{N_POINTS:,} points", "Time", "Memory", "Speed-up", "Worst error")
    for name, (seconds, megabytes, values) in results.items():
        speed_up, error = results["scikit-learn"][0] / seconds, np.abs(values[:N_CHECKED] - exact).max()
        print_row(name, f"{seconds:.2f} s", f"{megabytes:.0f} MB", f"{speed_up:.1f}x", f"{error:.0e}")


if __name__ == "__main__":
    main()
