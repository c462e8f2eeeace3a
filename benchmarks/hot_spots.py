"""Gi* against pygeoda, and the scan against one in vectorised NumPy: `python -m benchmarks.hot_spots`.

With `--calibrate`, it counts how many layers of noise have a spot instead, and measures the power.
"""

import logging
import sys
from functools import partial

import geopandas
import numpy as np
import pandas as pd
import pygeoda
import shapely

import geocluster as geo
from benchmarks.measure import print_header, print_row, timed, usage
from benchmarks.workloads import WGS84


def scattered(n, seed=0, degrees=(3, 2)):
    lon, lat = (np.random.default_rng(seed).random((n, 2)) * degrees + (-95, 38)).T
    return pd.DataFrame({"lon": lon, "lat": lat})


def by_pygeoda(layer, values, k):
    """Its quickest setting: planar neighbours, and one table of 999 permutations for all rows."""
    weights = pygeoda.knn_weights(layer, k)
    return pygeoda.local_gstar(
        weights, values, permutation_method="lookup-table", cpu_threads=2
    ).lisa_pvalues()


def numpy_scan(rows, cases, people):
    """The greatest ratio and its p-value, with all the deals of each centre in one array."""
    total, shares = cases.sum(), people / people.sum()
    deals = np.vstack([cases, np.random.default_rng(0).multinomial(total, shares, 999)]).T.astype(float)
    best = np.zeros(1000)
    for lon, lat in rows.to_numpy():
        order = np.argsort(WGS84.inv(*np.broadcast_arrays(lon, lat, rows.lon, rows.lat))[2])
        order = order[shares[order].cumsum() <= 0.5]
        inside, expected = deals[order].cumsum(axis=0), total * shares[order].cumsum()[:, None]
        llr = inside * np.log(np.maximum(inside, 1) / expected)
        llr += (total - inside) * np.log((total - inside) / (total - expected))
        best = np.maximum(best, (llr * ((inside > expected) & (inside >= 2))).max(axis=0))
    return best[0], (best >= best[0]).mean()


def speed():
    print_header("Gi* on noise", "Seconds", "MB", "pygeoda's seconds", "Ratio")
    geo.HotSpots(np.arange(99)).fit(scattered(99))
    for n, k in ((100_000, 8), (100_000, 30), (1_000_000, 30)):
        rows, values = scattered(n), np.random.default_rng(0).normal(size=n)
        seconds, megabytes, _ = usage(partial(geo.HotSpots(values, n_neighbors=k).fit, rows))
        cells = ["", ""]
        if n <= 100_000:
            layer = pygeoda.open(
                geopandas.GeoDataFrame({"value": values}, geometry=shapely.points(rows), crs=4326)
            )
            theirs = timed(partial(by_pygeoda, layer, values.tolist(), k))[0]
            cells = [f"{theirs:.2f}", f"{theirs / seconds:.1f}"]
        print_row(f"{n:,} rows, {k} neighbours", f"{seconds:.2f}", f"{megabytes:.0f}", *cells)

    print_header("Poisson scan, 999 deals", "Seconds", "MB", "NumPy's seconds", "Ratio")
    geo.Scan(np.arange(9), population=np.ones(9)).fit(scattered(9))
    for n, degrees in ((1000, (3, 2)), (3085, (50, 20))):
        rows, people = scattered(n, degrees=degrees), np.random.default_rng(0).uniform(500, 9000, n)
        cases = np.random.default_rng(1).poisson(people / 1000 * np.where(rows.lon < -94.8, 1.5, 1))
        seconds, megabytes, model = usage(partial(geo.Scan(cases, population=people).fit, rows))
        cells = ["", ""]
        if n <= 1000:
            theirs, (llr, _) = timed(partial(numpy_scan, rows, cases, people))
            assert np.isclose(llr, model.llr_[0])
            cells = [f"{theirs:.1f}", f"{theirs / seconds:.0f}"]
        print_row(f"{n:,} areas", f"{seconds:.2f}", f"{megabytes:.0f}", *cells)


def noise(seed, n=3000):
    """Layers with no pattern, and their options."""
    rng, rows = np.random.default_rng([1, seed]), scattered(n, seed, (0.2, 0.15))
    people = np.where(rows.lat > 38.07, 30, 3000) * rng.lognormal(size=n)
    return {
        "Normal": (rows, {"value": rng.normal(size=n)}),
        "Log-normal": (rows, {"value": rng.lognormal(size=n)}),
        "Poisson(0.1)": (rows, {"value": rng.poisson(0.1, n)}),
        "Poisson(0.1), by Moran": (rows, {"value": rng.poisson(0.1, n), "statistic": "moran"}),
        "Rates of unequal populations": (rows, {"value": rng.poisson(people / 1000), "population": people}),
        "Even events": (rows, {}),
        "Even events in an L": (rows[(rows.lon < -94.9) | (rows.lat < 38.07)], {}),
        "Events repeated at addresses": (rows.loc[rows.index.repeat(rng.geometric(0.3, n))], {}),
        "Events rounded to 0.005°": ((rows * 200).round() / 200, {}),
    }


def calibration(n_layers=100):
    counts, shares = {}, []
    for seed in range(n_layers):
        for name, (rows, options) in noise(seed).items():
            model = geo.HotSpots(**options).fit(rows)
            is_hot = np.isin(model.spot_, ["hot", "high-high"]).any()
            counts[name] = counts.get(name, 0) + np.array([is_hot, len(model.peak_z_) > 0])
        rows = scattered(3000, seed, (0.2, 0.15))
        is_inside = np.hypot((rows.lon + 94.9) * 0.79, rows.lat - 38.07).rank() <= 150
        values = np.random.default_rng([2, seed]).gamma(4, size=3000) * (1 + 0.5 * is_inside)
        shares.append((geo.HotSpots(values).fit(rows).spot_[is_inside] == "hot").mean())
    print_header(f"Of {n_layers} layers of noise", "With a hot spot", "With any spot")
    for name, found in counts.items():
        print_row(name, *found)
    print(f"\nOf a faint disc, {np.mean(shares):.0%} is found on average.")


if __name__ == "__main__":
    logging.getLogger("geocluster").setLevel(logging.ERROR)
    calibration() if "--calibrate" in sys.argv else speed()
