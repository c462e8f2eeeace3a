"""KMeans and KMedians beside scikit-learn, intelex and faiss: time, error, peak memory and their ratios.

Run ``python -m benchmarks.kmeans [headline|shapes|sizes ...]``. With no argument it runs all three,
which takes about half an hour on two cores.
"""

import os

for name in [name for name in os.environ if name.startswith("OPENBLAS_")]:
    del os.environ[name]  # Before NumPy loads, so that the peers get their full speed.

import argparse
import statistics
from importlib import import_module
from importlib.util import find_spec

import faiss
import numpy as np
import sklearn.cluster

import geocluster as geo
from benchmarks import workloads
from benchmarks.measure import peak_bytes, print_header, print_row, timed

SUITES = {
    "headline": [("places", 1_000_000, 100), ("places", 234_908, 100), ("places", 234_908, 10)],
    "shapes": [
        ("places", 234_908, 2),
        ("places", 234_908, 1000),
        ("places", 234_908, 5000),
        ("city", 200_000, 2),
        ("city", 200_000, 100),
        ("town_in_world", 200_000, 100),
        ("uniform", 200_000, 10),
        ("uniform", 200_000, 100),
    ],
    "sizes": [("places", n, 100) for n in (1000, 10_000, 100_000, 1_000_000, 10_000_000)],
}
MOST_PAIRS_FOR_RESTARTS = 3e8  # n·k. Beyond it, ten restarts take more than a few minutes.
MOST_PAIRS_FOR_REPEATS = 2e8  # Beyond it, scikit-learn is timed once.


def _tools(lonlat, k):
    """Each tool as a function from a seed to labels and centres. Peers get their unit vectors for free."""
    vectors = workloads.unit_vectors(lonlat)
    singles = vectors.astype(np.float32)

    def ours(estimator, **options):
        def fit(seed):
            model = estimator(k, order="lonlat", random_state=seed, **options).fit(lonlat)
            return model.labels_, model.cluster_centers_

        return fit

    def scikit_learn(n_init, library=sklearn.cluster):
        def fit(seed):
            model = library.KMeans(k, n_init=n_init, random_state=seed).fit(vectors)
            return model.labels_, workloads.lonlat_of(model.cluster_centers_)

        return fit

    def spherical_faiss(seed):
        model = faiss.Kmeans(3, k, spherical=True, seed=seed, min_points_per_centroid=1)
        model.train(singles)
        return model.assign(singles)[1], workloads.lonlat_of(model.centroids)

    intelex = {}
    if find_spec("sklearnex"):  # It installs only on x86 processors.
        intelex["scikit-learn-intelex"] = scikit_learn("auto", import_module("sklearnex.cluster"))
    return {
        "scikit-learn": scikit_learn("auto"),
        "scikit-learn, 10 restarts": scikit_learn(10),
        **intelex,
        "faiss": spherical_faiss,
        "KMeans": ours(geo.KMeans),
        'KMeans, effort="high"': ours(geo.KMeans, effort="high"),
        "KMedians": ours(geo.KMedians),
    }


def _error_km2(lonlat, labels, centers):
    return (workloads.WGS84.inv(*lonlat.T, *centers[labels].T)[2] ** 2).sum() / 1e6


def _measure(fit, lonlat, repeats):
    """Median seconds and error, and peak bytes."""
    runs = []

    def run(seed):
        runs.append(timed(lambda: fit(seed)))

    peak = peak_bytes(lambda: run(0))
    if repeats > 1:
        runs.clear()  # The memory watcher takes the GIL, which slows that run.
        for seed in range(repeats):
            run(seed)
    errors = [_error_km2(lonlat, *outcome) for _, outcome in runs]
    return statistics.median(seconds for seconds, _ in runs), statistics.median(errors), peak


def _run_case(shape, n, k, repeats):
    lonlat = getattr(workloads, shape)(n)
    baseline = None
    for tool, fit in _tools(lonlat, k).items():
        if "restarts" in tool and n * k > MOST_PAIRS_FOR_RESTARTS:
            continue
        once = "restarts" in tool or (n * k > MOST_PAIRS_FOR_REPEATS and tool not in ("KMeans", "KMedians"))
        time_s, error, peak = _measure(fit, lonlat, 1 if once else repeats)
        baseline = baseline or (time_s, error)
        print_row(
            f"{shape}, {n:,}, k = {k:,}",
            tool,
            f"{time_s:.3g} s",
            f"{baseline[0] / time_s:.3g}x",
            "" if tool == "KMedians" else f"{error:.5g}",
            "" if tool == "KMedians" else f"{error / baseline[1]:.4f}",
            f"{peak / 1e6:,.0f} MB",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}")
    parser.add_argument(
        "--repeats", type=int, default=5, help="runs to take the median of, each with its own seed"
    )
    arguments = parser.parse_args()
    for fit in _tools(workloads.places(20_000), 5).values():
        fit(0)
    for suite in arguments.suites or SUITES:
        print_header("Data", "Tool", "Time", "Speed", "Error, km²", "Error ratio", "Peak memory")
        for case in SUITES[suite]:
            _run_case(*case, arguments.repeats)


if __name__ == "__main__":
    main()
