"""What one piece costs a balanced fit, and adjacency against libpysal.

The polygons are the Voronoi cells of random points. To add a layer of your
own, give its path and a column of weights: `python -m benchmarks.territories counties.zip PO90`.
"""

import logging
import sys
from dataclasses import replace
from functools import partial

import geopandas
import numpy as np
import shapely
from libpysal.weights import Rook
from scipy.sparse.csgraph import connected_components

from benchmarks.measure import peak_bytes, print_header, print_row, timed
from benchmarks.workloads import cells, places, us_places
from geocluster.algorithms.estimator import estimate
from geocluster.algorithms.rows import Footprints, Rows
from geocluster.algorithms.sample import Sample
from geocluster.geometry.adjacency.graph import find_adjacency
from geocluster.methods.centers import KMeansMethod


def balanced(lonlat, weights, shapes, k, contiguous):
    method = KMeansMethod(k, order="lonlat", balanced=True, contiguous=contiguous)
    sample = replace(
        Sample.read(method, lonlat, weights), rows=Rows(footprints=Footprints(lonlat, True, shapes))
    )
    return estimate(method, sample)


def count_pieces(graph, labels):
    return sum(connected_components(graph[labels == each][:, labels == each])[0] for each in set(labels))


def compare(name, lonlat, weights, shapes, k):
    free_seconds, free = timed(partial(balanced, lonlat, weights, shapes, k, False))
    seconds, found = timed(partial(balanced, lonlat, weights, shapes, k, None))
    graph, loads = found.details["adjacency"], np.bincount(found.labels, weights)
    print_row(
        f"{len(lonlat):,} {name}",
        k,
        f"{count_pieces(graph, free.labels)} to {count_pieces(graph, found.labels)}",
        f"±{np.abs(loads / loads.mean() - 1).max():.2%}",
        f"{found.descent.objective / free.descent.objective - 1:+.1%}",
        f"{seconds:.2f} s, {seconds / free_seconds:.1f}x",
    )


def main():
    logging.getLogger("geocluster").setLevel(logging.ERROR)
    lonlat, people = us_places()
    balanced(lonlat[::9], people[::9], None, 12, None)
    find_adjacency(cells(300)[1], True, cells(300)[0][::-1])
    print_header("Rows", "k", "Pieces", "Loads", "Objective", "Time against contiguous=False")
    compare("US places, by population", lonlat, people, None, 12)
    if len(sys.argv) > 2:
        layer = geopandas.read_file(sys.argv[1]).to_crs(4326)
        shapes = np.array(layer.geometry)
        centroids = shapely.get_coordinates(shapely.centroid(shapes))
        compare(f"features, by {sys.argv[2]}", centroids, layer[sys.argv[2]].to_numpy(), shapes, 12)
    for n in (25_000, 100_000):
        shapes, lonlat = cells(n)
        compare("polygons, weighted", lonlat, np.random.default_rng(0).lognormal(0, 1, n), shapes, 20)
    compare("places of the world", places(200_000), None, None, 50)

    print_header("Polygons", "Rook adjacency", "libpysal", "Speed-up")
    for n in (25_000, 100_000):
        shapes, lonlat = cells(n)
        ours = partial(find_adjacency, lonlat, True, shapes)
        seconds, peer_seconds = timed(ours)[0], timed(partial(Rook.from_iterable, shapes))[0]
        ours_cell = f"{seconds:.2f} s, {peak_bytes(ours) / 1e6:.0f} MB"
        print_row(f"{n:,}", ours_cell, f"{peer_seconds:.2f} s", f"{peer_seconds / seconds:.0f}x")


if __name__ == "__main__":
    main()
