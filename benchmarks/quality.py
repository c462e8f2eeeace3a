"""How close default k-means fits come to the best known, and how long they take.

    python -m benchmarks.quality [FOLDER] [--method kmedians] [--states 5]

FOLDER may hold more layers. Those that can't be read, or that have too few places, are skipped, and a large
one is sampled. The best known is the least objective of all the default fits and of two with `effort="high"`.
The search was tuned on the example data and on other draws of such made-up layers, but not on these.
"""

import argparse
import logging
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from pyproj import Geod

import geocluster as geo
from benchmarks.measure import print_header, print_row

DATA = Path(__file__).parents[1] / "data"
KS = 3, 7, 13, 21, 30
LEAST_PLACES, MOST_ROWS = 2 * max(KS), 10_000


def around(center, flat_km):
    """Wrap flat coordinates onto the ellipsoid, as rows of (lon, lat)."""
    lon, lat = np.full((len(flat_km), 2), center, dtype=float).T
    azimuth, length_m = np.degrees(np.arctan2(*flat_km.T)), 1000 * np.hypot(*flat_km.T)
    return np.column_stack(Geod(ellps="WGS84").fwd(lon, lat, azimuth, length_m)[:2])


def made_up_layers():
    """Each layer's name, places and weights."""
    rng = np.random.default_rng(1)

    def mixture(n, n_blobs):
        blob = rng.choice(n_blobs, n, p=rng.dirichlet(np.ones(n_blobs)))
        spread = rng.lognormal(3, 0.6, (n_blobs, 2))[blob]
        return rng.normal(0, 200, (n_blobs, 2))[blob] + spread * rng.normal(size=(n, 2))

    globe = np.column_stack([rng.uniform(-180, 180, 5000), np.degrees(np.arcsin(rng.uniform(-1, 1, 5000)))])
    yield "Even, the globe", globe, None
    yield "Even, across 180°", around((180, -17), rng.uniform(-300, 300, (10_000, 2))), None
    yield "Even, a town", around((2, 48), rng.uniform(-3, 3, (400, 2))), None
    yield "Even, weighted", around((-60, 10), rng.uniform(-90, 90, (1200, 2))), rng.pareto(1.5, 1200)
    yield "One blob, North Pole", around((0, 90), rng.normal(0, 400, (3000, 2))), None
    yield "12 blobs, South Pole", around((0, -90), mixture(800, 12)), None
    yield "80 blobs, across 180°", around((180, 55), mixture(10_000, 80)), None
    yield "30 blobs, weighted", around((100, 30), mixture(4000, 30)), rng.lognormal(0, 2, 4000)


def layers_in(folder):
    for path in sorted(folder.rglob("*")):
        if path.suffix not in (".csv", ".geojson", ".gpkg", ".gz", ".parquet", ".shp", ".zip"):
            continue
        try:
            layer = geo.cluster(path, 1).layer
        except geo.InputError:
            continue
        shapes = layer.geometry[layer.cluster.notna() & (layer.cluster >= 0)].to_crs(4326)
        places = shapes.representative_point().get_coordinates()
        if len(places.drop_duplicates()) >= LEAST_PLACES:
            yield path.name, places.sample(min(len(places), MOST_ROWS), random_state=0).to_numpy(), None


def measure(fit, n_states):
    """The excess of each default fit over the best known, and its wall and CPU seconds."""
    least = min(fit(effort="high", random_state=n_states + state) for state in range(2))
    runs = []
    for state in range(n_states):
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        runs.append((fit(random_state=state), time.perf_counter() - wall_s, time.process_time() - cpu_s))
    table = pd.DataFrame(runs, columns=["objective", "wall_s", "cpu_s"])
    return table.assign(excess=table.objective / min(least, table.objective.min()) - 1)


def print_figures(name, n_rows, table):
    excess = f"{table.excess.mean():.3%}", f"{table.excess.max():.3%}"
    print_row(
        name,
        n_rows,
        *excess,
        *(f"{value:.3f}" for value in (table.wall_s.mean(), table.wall_s.max(), table.cpu_s.max())),
    )


def main():
    estimators = {
        "kmeans": geo.KMeans,
        "kmedians": geo.KMedians,
        "kmedoids": geo.KMedoids,
        "fuzzy": geo.FuzzyCMeans,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--method", choices=estimators, default="kmeans")
    parser.add_argument("--states", type=int, default=5, help="How many random states each k gets.")
    parser.add_argument("--n-jobs", type=int)
    arguments = parser.parse_args()
    logging.getLogger("geocluster").setLevel(logging.ERROR)

    def fit(places, weights, k, **options):
        model = estimators[arguments.method](k, order="lonlat", n_jobs=arguments.n_jobs, **options)
        return model.fit(places, sample_weight=weights).inertia_

    layers = [*made_up_layers(), *layers_in(DATA), *(layers_in(arguments.folder) if arguments.folder else [])]
    print_header("Layer", "Rows", "Mean excess", "Worst", "Mean seconds", "Most", "Most CPU seconds")
    tables = []
    for name, places, weights in layers:
        tables.append(pd.concat(measure(partial(fit, places, weights, k), arguments.states) for k in KS))
        print_figures(name, f"{len(places):,}", tables[-1])
    print_figures("All", "", pd.concat(tables))


if __name__ == "__main__":
    main()
