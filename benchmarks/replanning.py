"""How little a new plan moves, against a fresh fit whose labels are matched to today's.

No Python package that re-plans was found, so the fresh fit is the peer. The counties' rows need their
polygons and their plans: `python -m benchmarks.replanning us_counties.zip us_counties_plans.csv`.
"""

import logging
import sys
from functools import partial

import geopandas
import numpy as np
import pandas as pd
import pyproj
import shapely
from scipy.optimize import linear_sum_assignment

import geocluster as geo
from benchmarks.measure import print_header, print_row, timed, usage
from benchmarks.workloads import cells


def border_meter(layer):
    """A function that gives the geodesic length in km of the borders between any labels' clusters."""
    shapes, geod = np.array(layer.geometry), pyproj.Geod(ellps="WGS84")
    pairs = shapely.STRtree(shapes).query(shapes, predicate="intersects")
    first, second = pairs[:, pairs[0] < pairs[1]]

    def measure(labels):
        cut = labels[first] != labels[second]
        lines = shapely.intersection(*shapely.boundary([shapes[first[cut]], shapes[second[cut]]]))
        return sum(geod.geometry_length(line) for line in lines) / 1000

    return measure


def moved_after_matching(labels, today, weights):
    kept = np.zeros((today.max() + 1,) * 2)
    np.add.at(kept, (labels, today), weights)
    return 1 - kept[linear_sum_assignment(kept, maximize=True)].sum() / weights.sum()


def counties(polygons, plans):
    layer = geopandas.read_file(polygons).to_crs(4326)
    table = pd.read_csv(plans, index_col="County code").loc[layer["FIPS"].astype(int)]
    people, border_km = layer["PO90"].to_numpy(float), border_meter(layer)
    even = partial(geo.cluster, layer, weight="PO90", balanced=0.02, contiguous=True)
    print_header("Counties, to ±2%", "Moved", "Borders", "Seconds", "A fresh fit moves", "Once more moves")
    for name in ("plan12", "plan20"):
        today = table[name].to_numpy()
        seconds, found = timed(partial(even, current=today))
        fresh = moved_after_matching(even(len({*today})).labels, today, people)
        print_row(
            name,
            f"{people[found.labels != today].sum() / people.sum():.2%}",
            f"{border_km(found.labels) / border_km(today) - 1:+.1%}",
            f"{seconds:.2f}",
            f"{fresh:.1%}",
            f"{(even(current=found).labels != found.labels).sum()} rows",
        )
    print_header("Counties, k = 8", "Inner borders", "Pieces", "Seconds")
    for balanced in ({"PO90": 0.05}, {"PO90": 0.05, "HC90": 0.25}):
        seconds, found = timed(partial(geo.cluster, layer, 8, weight="PO90", balanced=balanced))
        print_row(
            balanced, f"{border_km(found.labels):,.0f} km", found.centers.pieces.sum(), f"{seconds:.2f}"
        )


def drifted(n, k):
    """Polygons in a grid of equal clusters, whose weights then grow toward the east."""
    shapes, lonlat = cells(n)
    side = round(k**0.5)
    column, row = ((lonlat - (0, 40)) * side / 10).astype(int).T
    weights = np.random.default_rng(0).lognormal(0, 1, n) * np.exp(0.03 * lonlat[:, 0])
    return geopandas.GeoDataFrame({"plan": column * side + row, "people": weights}, geometry=shapes, crs=4326)


def main():
    logging.getLogger("geocluster").setLevel(logging.ERROR)
    even = partial(geo.cluster, current="plan", weight="people", balanced=0.02)
    even(drifted(1000, 4))
    if len(sys.argv) > 2:
        counties(*sys.argv[1:3])
    print_header("Polygons, to ±2%", "k", "Moved", "The surplus alone", "Seconds", "Peak MB")
    for n, k in ((6_250, 16), (25_000, 16), (100_000, 16), (100_000, 100)):
        layer = drifted(n, k)
        seconds, megabytes, found = usage(partial(even, layer))
        shares = layer.people / layer.people.sum()
        surplus = (shares.groupby(layer.plan).sum() - 1.02 / k).clip(0).sum()
        moved = shares[found.labels != layer.plan].sum()
        print_row(f"{n:,}", k, f"{moved:.1%}", f"{surplus:.1%}", f"{seconds:.2f}", f"{megabytes:.0f}")


if __name__ == "__main__":
    main()
