"""Regions against scikit-learn's Ward with connectivity and the best of pygeoda's methods.

The figure is the share of the z-scores' sum of squares that the regions explain, with queen adjacency. To
measure a layer of your own, give its path, its attributes and a column for a floor of 2%:
`python -m benchmarks.regions counties.zip HR90,RD90,PS90,UE90,DV90,MA90 PO90`.
"""

import logging
import sys
from dataclasses import replace
from functools import partial

import geopandas
import numpy as np
import pygeoda
import shapely
from sklearn.cluster import AgglomerativeClustering

from benchmarks.measure import print_header, print_row, timed, usage
from benchmarks.workloads import cells
from geocluster.algorithms.estimator import estimate
from geocluster.algorithms.rows import Footprints, Rows
from geocluster.algorithms.sample import Sample
from geocluster.methods.regions import RegionsMethod


def regions(shapes, scores, k, weights=None, **options):
    method = RegionsMethod(k, metric="euclidean", adjacency="queen", **options)
    centroids = shapely.get_coordinates(shapely.centroid(shapes))
    return estimate(
        method,
        replace(
            Sample.read(method, scores, weights), rows=Rows(footprints=Footprints(centroids, shapes=shapes))
        ),
    )


def explained(scores, labels):
    labels = np.unique(labels, return_inverse=True)[1]
    between = sum((np.bincount(labels, column) ** 2 / np.bincount(labels)).sum() for column in scores.T)
    return between / (scores**2).sum()


def z_scores(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def synthetic(n):
    """Polygons with six attributes that vary smoothly, under as much noise."""
    (shapes, lonlat), rng = cells(n), np.random.default_rng(0)
    waves = np.sin(lonlat @ rng.normal(0, 0.8, (2, 24)) + rng.uniform(0, 7, 24)).reshape(n, 6, 4).sum(axis=2)
    return shapes, z_scores(waves + rng.normal(0, waves.std(), waves.shape)), rng.lognormal(0, 1, n)


def best_of_pygeoda(graph, scores, k):
    """The share that its best method explains, and that method's seconds."""
    columns = scores.T.tolist()
    seconds, ward = timed(lambda: pygeoda.redcap(k, graph, columns, "fullorder-wardlinkage")["Clusters"])
    more, moved = timed(lambda: pygeoda.azp_greedy(k, graph, columns, init_regions=list(ward))["Clusters"])
    skater_seconds, skater = timed(lambda: pygeoda.skater(k, graph, columns)["Clusters"])
    runs = (ward, seconds), (moved, seconds + more), (skater, skater_seconds)
    return max((explained(scores, labels), seconds) for labels, seconds in runs)


def compare(shapes, scores, weights):
    graph = pygeoda.queen_weights(pygeoda.open(geopandas.GeoDataFrame({"row": weights}, geometry=shapes)))
    print_header("Polygons", "k", "Default", "High effort", "scikit-learn", "pygeoda")
    for k in (10, min(50, len(shapes) // 4)):
        runs = [timed(partial(regions, shapes, scores, k, effort=effort)) for effort in ("normal", "high")]
        ward = AgglomerativeClustering(k, connectivity=runs[0][1].details["adjacency"]).fit_predict(scores)
        ours = (f"{explained(scores, found.labels):.4f} in {seconds:.1f} s" for seconds, found in runs)
        peer = "{:.4f} in {:.1f} s".format(*best_of_pygeoda(graph, scores, k))
        print_row(f"{len(shapes):,}", k, *ours, f"{explained(scores, ward):.4f}", peer)
    floor = 0.02 * weights.sum()
    seconds, found = timed(partial(regions, shapes, scores, None, weights, min_weight=floor))
    peer_seconds, peer = timed(lambda: pygeoda.maxp_greedy(graph, scores.T.tolist(), weights.tolist(), floor))
    ours, peer = (
        f"{len(set(labels))} regions, {explained(scores, labels):.4f} in {seconds:.1f} s"
        for labels, seconds in ((found.labels, seconds), (peer["Clusters"], peer_seconds))
    )
    print_row(f"{len(shapes):,}", "A floor of 2%", ours, "", "", peer)


def main():
    logging.getLogger("geocluster").setLevel(logging.ERROR)
    regions(*synthetic(300)[:2], None, min_size=50)
    if len(sys.argv) > 3:
        layer = geopandas.read_file(sys.argv[1])
        scores = z_scores(layer[sys.argv[2].split(",")].to_numpy(dtype=float))
        compare(np.array(layer.geometry), scores, layer[sys.argv[3]].to_numpy(dtype=float))
        return
    compare(*synthetic(3000))
    print_header("Polygons", "k", "Default", "Memory", "scikit-learn")
    for n in (25_000, 100_000):
        shapes, scores, _ = synthetic(n)
        seconds, megabytes, found = usage(partial(regions, shapes, scores, 50))
        ward = AgglomerativeClustering(50, connectivity=found.details["adjacency"])
        peer_seconds, labels = timed(partial(ward.fit_predict, scores))
        ours = f"{explained(scores, found.labels):.4f} in {seconds:.1f} s"
        print_row(
            f"{n:,}",
            50,
            ours,
            f"{megabytes:.0f} MB",
            f"{explained(scores, labels):.4f} in {peer_seconds:.1f} s",
        )


if __name__ == "__main__":
    main()
