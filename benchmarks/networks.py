"""Costs along a network of 1,000,000 segments, against a plain script on scipy.sparse.csgraph.

Both start from the same GeoDataFrame. The script does less: it joins each place to its nearest vertex, and
doesn't look for fragments or traps. The places are at vertices, so that both give the same table.
Memory includes the table. Give a number of sites as an argument for a shorter run.
"""

import sys
from functools import partial

import geopandas as gpd
import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from benchmarks.measure import print_header, print_row, usage
from benchmarks.workloads import WGS84
from geocluster.roads.network import open_network

N_SEGMENTS, N_ROWS, N_SITES = 1_000_000, 20_000, 500
SITES_PER_SEARCH = 20


def town(n_segments, segments_per_street):
    """A bent grid of streets 100 m long, in which every fourth avenue is one-way."""
    rng = np.random.default_rng(0)
    side = round((n_segments / segments_per_street / 2) ** 0.5) + 1
    corners = (np.indices((side, side)).T + rng.uniform(-0.3, 0.3, (side, side, 2))) * [0.0013, 0.0009]
    corners += [10, 45]
    starts = np.vstack([corners[:, :-1].reshape(-1, 2), corners[:-1].reshape(-1, 2)])
    stops = np.vstack([corners[:, 1:].reshape(-1, 2), corners[1:].reshape(-1, 2)])
    bends = np.linspace(starts, stops, segments_per_street + 1, axis=1)
    bends[:, 1:-1] += rng.normal(0, 3e-5, bends[:, 1:-1].shape)
    oneway = np.append(np.repeat(np.arange(side) % 4 == 1, side - 1), np.zeros(side * (side - 1), bool))
    return gpd.GeoDataFrame({"oneway": oneway}, geometry=shapely.linestrings(bends), crs=4326)


def ours(streets, rows, sites):
    return open_network(streets, oneway="oneway").table(rows, sites)


def script(streets, rows, sites):
    lonlat, line = shapely.get_coordinates(streets.geometry, return_index=True)
    distinct, vertex = np.unique(lonlat[:, 0] + 1j * lonlat[:, 1], return_inverse=True)
    at = np.flatnonzero(np.diff(line) == 0)
    length_m = WGS84.inv(*lonlat[at].T, *lonlat[at + 1].T)[2]
    two_way = ~streets["oneway"].to_numpy()[line[at]]
    tails, heads = (
        np.append(vertex[at], vertex[at + 1][two_way]),
        np.append(vertex[at + 1], vertex[at][two_way]),
    )
    backward = sparse.csr_matrix(
        (np.append(length_m, length_m[two_way]), (heads, tails)), (len(distinct),) * 2
    )
    tree = KDTree(np.column_stack([distinct.real, distinct.imag]))
    row_vertices, site_vertices = tree.query(rows)[1], tree.query(sites)[1]
    table = np.empty((len(rows), len(sites)))
    for first in range(0, len(sites), SITES_PER_SEARCH):
        batch = slice(first, first + SITES_PER_SEARCH)
        table[:, batch] = dijkstra(backward, indices=site_vertices[batch])[:, row_vertices].T
    return table


def main(n_sites=N_SITES):
    ours(town(200, 2), np.array([[10.0, 45.0]]), np.array([[10.001, 45.001]]))
    print_header("Network", "Rows × sites", "geocluster", "SciPy script", "Speed-up", "Memory")
    for name, segments_per_street in (("Streets of 5 segments", 5), ("A junction at every vertex", 1)):
        streets = town(N_SEGMENTS, segments_per_street)
        vertices = shapely.get_coordinates(streets.geometry)
        rows, sites = np.split(np.random.default_rng(1).choice(vertices, N_ROWS + n_sites), [N_ROWS])
        (*own, table), (*peer, expected) = (
            usage(partial(job, streets, rows, sites)) for job in (ours, script)
        )
        np.testing.assert_allclose(table, expected, atol=1e-3)
        print_row(
            name,
            f"{N_ROWS:,} × {n_sites}",
            *(f"{seconds:.1f} s, {mb:.0f} MB" for seconds, mb in (own, peer)),
            f"{peer[0] / own[0]:.1f}x",
            f"{own[1] / peer[1]:.2f}x",
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
