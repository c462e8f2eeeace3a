"""DBSCAN, distances between shapes and stops, each against its fastest peer.

    python -m benchmarks.density [dbscan] [edges] [stops]

trackintel is timed on fewer fixes, and its time is scaled up, since it takes about a minute on a million.
"""

import sys
import warnings
from functools import partial

import geopandas
import numpy as np
import pandas as pd
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score

import geocluster as geo
from benchmarks.measure import print_header, print_row, timed, usage
from benchmarks.workloads import WGS84, city, places, unit_vectors

EARTH_RADIUS_M = 6_371_008.8
PEER_FIXES = 20_000


def dbscan():
    """The peer is given its Earth-centred coordinates ready made, and finds no centres."""
    from dbscan import DBSCAN

    print_header("DBSCAN", "eps", "Seconds", "`dbscan`", "Ratio", "Rand index")
    jobs = {
        "1,000,000 places": (places(1_000_000), 2000, 10_000, 50_000),
        "100,000 in a city": (city(100_000), 50, 200),
    }
    for name, (lonlat, *lengths_m) in jobs.items():
        for eps_m in lengths_m:
            ours = partial(geo.DBSCAN(eps_m, 10, order="lonlat").fit_predict, lonlat)
            peer = partial(DBSCAN, EARTH_RADIUS_M * unit_vectors(lonlat), eps_m, 10)
            ours(), peer()
            (seconds, labels), (peer_seconds, (theirs, _)) = timed(ours, 3), timed(peer, 3)
            ratio, agreement = peer_seconds / seconds, adjusted_rand_score(labels, theirs)
            print_row(
                name,
                f"{eps_m:,} m",
                f"{seconds:.3f}",
                f"{peer_seconds:.3f}",
                f"{ratio:.1f}x",
                f"{agreement:.3f}",
            )


def buildings(n):
    """Rectangles at all angles, 6 to 30 m a side, in a town that grows with their number."""
    rng = np.random.default_rng(0)
    middles = rng.uniform(0, 45 * np.sqrt(n), (n, 2)) @ [1, 1j] + (385_000 + 6_672_000j)
    corners = rng.uniform(3, 15, (n, 1)) * [1, -1, -1, 1] + rng.uniform(3, 15, (n, 1)) * [1j, 1j, -1j, -1j]
    corners = middles[:, None] + corners * np.exp(1j * rng.uniform(0, np.pi, (n, 1)))
    return geopandas.GeoDataFrame(
        geometry=shapely.polygons(np.dstack([corners.real, corners.imag])), crs=3067
    )


def blocks_by_shapely(shapes):
    pairs = shapely.STRtree(shapes).query(shapes, "dwithin", 8)
    return connected_components(coo_array((np.ones(pairs.shape[1], bool), tuple(pairs))), directed=False)[1]


def edges():
    """The peer works on the plane of the layer's projection, and finds no centres."""
    print_header("Buildings at 8 m", "Seconds", "MB", "shapely and SciPy", "MB", "Ratio", "Rand index")
    ours = partial(geo.cluster, method="dbscan", eps="8m", min_samples=1, between="edges")
    ours(buildings(1000))
    for n in (100_000, 1_000_000):
        layer = buildings(n)
        seconds, megabytes, result = usage(partial(ours, layer))
        peer_seconds, peer_megabytes, theirs = usage(partial(blocks_by_shapely, layer.geometry.to_numpy()))
        figures = f"{seconds:.2f}", f"{megabytes:.0f}", f"{peer_seconds:.2f}", f"{peer_megabytes:.0f}"
        print_row(
            f"{n:,}",
            *figures,
            f"{peer_seconds / seconds:.1f}x",
            f"{adjusted_rand_score(result.labels, theirs):.3f}",
        )


def fixes(n):
    """Vans that each send 10,000 fixes, ten seconds apart. They drive and stand by turns."""
    rng, shape = np.random.default_rng(0), (max(n // 10_000, 1), min(n, 10_000))
    is_driving = (rng.random(shape) < 1 / 60).cumsum(axis=1) % 2
    way = (80 * is_driving * np.exp(1j * rng.normal(0, 0.3, shape).cumsum(axis=1))).cumsum(axis=1).ravel()
    way += rng.normal(0, 8, (n, 2)) @ [1, 1j]
    lon, lat, _ = WGS84.fwd(np.full(n, 8.5), np.full(n, 47.4), np.angle(way, deg=True), np.abs(way))
    van, tick = np.indices(shape).reshape(2, -1)
    columns = {"user_id": van, "tracked_at": pd.to_datetime(1.7e9 + 10 * tick, unit="s", utc=True)}
    return geopandas.GeoDataFrame(columns, geometry=shapely.points(lon, lat), crs=4326).rename_axis("id")


def stops():
    """The peer measures on a sphere, and shares no places."""
    import trackintel

    def peer(layer):
        with warnings.catch_warnings(action="ignore"):
            track = trackintel.Positionfixes(layer)
            return track.generate_staypoints(
                gap_threshold=1e9, include_last=True, exclude_duplicate_pfs=False, n_jobs=-1
            )[1]

    def ours(layer):
        return geo.cluster(layer, method="stops", time="tracked_at", by="user_id").centers

    print_header("Fixes", "Seconds", "Stops", "trackintel", "Stops", "Ratio")
    few, many = fixes(5 * PEER_FIXES), fixes(1_000_000)
    ours(few), peer(fixes(PEER_FIXES))
    peer_seconds, theirs = timed(partial(peer, few))
    for layer in (few, many):
        (seconds, found), scale = timed(partial(ours, layer)), len(layer) / len(few)
        figures = (
            (f"{peer_seconds:.2f}", f"{len(theirs):,}")
            if scale == 1
            else (f"about {scale * peer_seconds:.0f}", "")
        )
        print_row(
            f"{len(layer):,}",
            f"{seconds:.2f}",
            f"{len(found):,}",
            *figures,
            f"{scale * peer_seconds / seconds:.0f}x",
        )


if __name__ == "__main__":
    for job in (dbscan, edges, stops):
        if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
            job()
