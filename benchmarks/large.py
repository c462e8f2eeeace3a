"""Large jobs that once took too long, or got worse with size: `python -m benchmarks.large [JOB ...]`."""

import logging
import sys
import tempfile
from functools import partial
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely
from sklearn.cluster import KMeans

import geocluster as geo
from benchmarks.measure import print_header, print_row, timed, usage
from benchmarks.workloads import places, unit_vectors


def table(n):
    return pd.DataFrame(places(n), columns=["lon", "lat"])


def parcels(n):
    """A clean coverage: Voronoi cells, with two attributes that vary smoothly."""
    rng = np.random.default_rng(0)
    xy, frame = rng.random((n, 2)) * (12, 8) + (-100, 34), shapely.box(-100, 34, -88, 42)
    cells = shapely.get_parts(
        shapely.voronoi_polygons(shapely.multipoints(xy), extend_to=frame, ordered=True)
    )
    on_edge = ~shapely.contains_properly(frame, cells)
    cells[on_edge] = shapely.intersection(cells[on_edge], frame)
    columns = dict(zip("ab", np.sin(xy.T) + rng.normal(0, 0.3, (2, n)), strict=True))
    return geopandas.GeoDataFrame(columns, geometry=cells, crs=4326)


def sites():
    """Every row is a candidate, against 3,000 of them."""
    rows = table(100_000)
    for name, k, options in (
        ("farthest", 20, {"goal": "farthest"}),
        ("fewest", None, {"max_radius": "300km"}),
    ):
        fit = partial(geo.cluster, rows, k, method="sites", **options)
        seconds, found = timed(lambda fit=fit: fit().summary())
        some = rows.sample(3_000, random_state=0)
        if k is None:  # Each row needs a candidate in reach.
            some = pd.concat([some, rows.groupby([rows.lon // 1.8, rows.lat // 1.8]).head(1)])
        ratio = found["objective"] / fit(candidates=some).summary()["objective"]
        print_row(
            f"Sites, {name}, 100,000", f"{seconds:.1f}", f"{ratio:.3f} of a subset's; gap {found['gap']:.1%}"
        )


def capacity():
    rows = table(200_000)
    fit = partial(geo.cluster, rows, 20, method="sites", candidates=rows[::100], max_size=11_000)
    seconds, found = timed(lambda: fit().summary())
    print_row("Sites with `max_size`, 200,000 × 2,000", f"{seconds:.1f}", f"gap {found['gap']:.1%}")


def max_p():
    for n in (33_000, 330_000):
        fit = partial(geo.cluster, parcels(n), method="regions", attributes=["a", "b"], min_size=20)
        seconds, found = timed(fit)
        print_row(
            f"Max-p, {n:,}", f"{seconds:.1f}", f"{20 * found.n_clusters / n:.1%} of the most regions possible"
        )


def dissolve():
    result = geo.cluster(layer := parcels(100_000), 20)
    seconds = timed(partial(result.territories, "data"))[0]
    peer = timed(partial(layer.assign(cluster=result.labels).dissolve, "cluster", method="coverage"))[0]
    print_row(
        "Territories of 100,000 polygons", f"{seconds:.2f}", f"{peer / seconds:.1f}x a coverage dissolve"
    )


def pareto():
    fit = partial(geo.cluster, table(50_000), 20, balanced=True)
    plain = timed(fit, 2)[0]
    times = [
        timed(partial(fit, weight=1 + np.random.default_rng(seed).pareto(1.1, 50_000)))[0]
        for seed in range(3)
    ]
    print_row(
        "Balanced, Pareto weights, 50,000",
        f"{np.median(times):.1f}",
        f"{np.median(times) / plain:.1f} times no weights",
    )


def groups():
    rows = table(100_000).sort_values("lon").assign(group=np.arange(100_000) // 500)
    seconds = timed(partial(geo.cluster, rows, 5, by="group"), 3)[0]
    parts = np.split(unit_vectors(rows[["lon", "lat"]].to_numpy()), 200)
    peer = timed(lambda: [KMeans(5, random_state=0).fit(each) for each in parts], 3)[0]
    print_row("200 groups of 500", f"{seconds:.2f}", f"{peer / seconds:.1f}x a loop of scikit-learn")


def outputs():
    result = geo.cluster(parcels(330_000), 20)
    with tempfile.TemporaryDirectory() as folder:
        for name, save in (
            ("a.pdf", result.save_report),
            ("a.html", result.save_map),
            ("a.gpkg", result.save_bundle),
        ):
            seconds, megabytes, _ = usage(partial(save, Path(folder, name)))
            print_row(f"`{save.__name__}`, 330,000 polygons", f"{seconds:.1f}", f"{megabytes:,.0f} MB")


if __name__ == "__main__":
    logging.getLogger("geocluster").setLevel(logging.ERROR)
    print_header("Job", "Seconds", "Result")
    for job in (sites, capacity, max_p, dissolve, pareto, groups, outputs):
        if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
            job()
