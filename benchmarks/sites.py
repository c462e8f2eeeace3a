"""Site selection against the textbook integer program in SciPy, and at sizes that it can't take.

The customers are the bundled world cities, graphs like those of OR-Library, and the GeoNames places.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import geopandas
import numpy as np

from benchmarks import measure
from benchmarks.measure import print_header, print_row
from benchmarks.workloads import WGS84, places
from geocluster.algorithms.estimator import estimate
from geocluster.algorithms.sample import Sample
from geocluster.methods.sites import SitesMethod
from tests.support.textbook_sites import graph_distances, textbook_medians

PEER_SECONDS = 30
CITIES = [(1_000, 10, 100, 10), (5_000, 16, 300, 30)]  # Customers, every how many a candidate, candidates, k.
GRAPHS = [(200, 5), (400, 133), (900, 10), (900, 90)]
LARGE = [
    (200_000, 2_000, 20, {}),
    (200_000, 2_000, 20, {"goal": "coverage", "radius": "700km"}),
    (200_000, 2_000, 20, {"goal": "farthest"}),
    (200_000, 2_000, None, {"max_radius": "5000km"}),
    (200_000, 2_000, 20, {"max_size": 11_000}),
    (30_000, None, 20, {}),
]


def ours(rows, candidates, k, weights=None, **options):
    method = SitesMethod(k, **options or {"order": "lonlat"})
    sample = Sample.read(method, rows, weights)
    if candidates is not None:
        sample = replace(sample, candidates=sample.space.read(candidates, "lonlat"))
    return estimate(method, sample)


def run(job):
    """Return a job's seconds, its time and memory as text, and its result."""
    seconds, megabytes, result = measure.usage(job)
    return seconds, f"{seconds:.2f} s, {megabytes:.0f} MB", result


def proof(fit):
    return f"{fit.gap:.3%}" if fit.gap else "optimal"


def compare(name, job, costs, weights, k):
    """The peer is given its table of costs, and is stopped after `PEER_SECONDS`."""
    seconds, usage, fit = run(job)
    peer_seconds, peer_usage, (least, is_proven) = run(
        partial(textbook_medians, costs, weights, k, seconds=PEER_SECONDS)
    )
    print_row(
        name,
        k,
        usage,
        proof(fit),
        peer_usage + ("" if is_proven else ", unfinished"),
        f"{'' if is_proven else 'over '}{peer_seconds / seconds:.0f}x",
        f"{fit.objective / least - 1:+.3%}" if least < np.inf else "",
    )


def against_the_textbook():
    cities = geopandas.read_file(Path(__file__).parents[1] / "data" / "world_cities.shp")
    cities = cities.sort_values("population", ascending=False, kind="stable")
    lonlat, people = cities.get_coordinates().to_numpy(), cities["population"].to_numpy(float)
    print_header("Problem", "k", "Sites", "Gap", "Textbook model", "Speed-up", "Objective against it")
    for n, stride, m, k in CITIES:
        rows, candidates = lonlat[:n], lonlat[:n:stride][:m]
        costs = WGS84.inv(*rows.repeat(m, axis=0).T, *np.tile(candidates, (n, 1)).T)[2].reshape(n, m)
        job = partial(ours, rows, candidates, k, people[:n])
        compare(f"{n:,} cities, {m} candidates", job, costs, people[:n], k)
    for n, k in GRAPHS:
        costs = graph_distances(n, seed=k)
        compare(f"Graph of {n}", partial(ours, costs, None, k, metric="precomputed"), costs, np.ones(n), k)


def at_scale():
    print_header("Customers", "Candidates", "k", "Options", "Sites", "Gap", "A table of all pairs")
    for n, m, k, options in LARGE:
        lonlat = places(n + (m or 0))
        job = partial(ours, lonlat[:n], lonlat[n:] if m else None, k, order="lonlat", **options)
        _, usage, fit = run(job)
        listed = ", ".join(f"{name}={value}" for name, value in options.items())
        print_row(
            f"{n:,}", f"{m or n:,}", k or "", listed, usage, proof(fit), f"{8e-6 * n * (m or n):,.0f} MB"
        )


def main():
    for _, _, k, options in LARGE:  # This compiles the kernels.
        ours(
            places(300),
            None,
            k,
            order="lonlat",
            **options | {"max_size": 20} if "max_size" in options else options,
        )
    against_the_textbook()
    at_scale()


if __name__ == "__main__":
    main()
