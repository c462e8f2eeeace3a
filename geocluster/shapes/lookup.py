"""Which of many polygons holds each of many places, or else is nearest to it."""

import numpy as np
import shapely
from numpy.typing import ArrayLike
from pyproj import Geod
from scipy.spatial import KDTree

from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError
from geocluster.geometry.distance.ellipsoid import Ellipsoid
from geocluster.shapes.hull import as_lonlat
from geocluster.sphere.edges import subdivided
from geocluster.sphere.parts import Geometries, simple_lines, single_parts
from geocluster.threads import chunks, map_threads

_LONGEST_EDGE_DEG = 0.05  # A chord of this length is within a metre of its edge.
_CANDIDATES = 3


def find_territory(lon: Floats, lat: Floats, polygons: ArrayLike, *, geod: Geod) -> Ints:
    """The position of the polygon that holds each place, or else of the nearest; -1 if it has no location.

    The polygons are in EPSG:4326 and cut at 180°, as territories are. Of several that hold a place, the
    first wins.

    >>> boxes = [shapely.box(170, 0, 180, 10), shapely.box(-160, 0, -150, 10)]
    >>> find_territory([-155, -179, np.nan], [5, 5, 5], boxes, geod=Geod(ellps="WGS84")).tolist()
    [1, 0, -1]
    """
    places, shapes = as_lonlat(lon, lat), np.array(polygons, dtype=object)
    if not (shapely.area(shapes) > 0).any():
        raise InputError("There are no polygons to assign the rows to.")
    found = holding(places, shapes)
    outside = np.flatnonzero((found < 0) & np.isfinite(places[:, 0]))
    found[outside] = nearest_edges(places[outside], shapes, geod)[0]
    return found


def holding(places: Floats, polygons: Geometries) -> Ints:
    """The first polygon that holds each row of (lon, lat), or -1."""
    parts, owner = single_parts(polygons, 2)
    shapely.prepare(parts)
    found = np.full(len(places), -1)
    order = np.argsort(places[:, 0])
    lon, lat = places[order].T.copy()
    west, south, east, north = shapely.bounds(parts).T
    starts, stops = lon.searchsorted(west), lon.searchsorted(east, "right")
    for part in np.flatnonzero(starts < stops):
        strip = slice(starts[part], stops[part])
        rows = starts[part] + np.flatnonzero((lat[strip] >= south[part]) & (lat[strip] <= north[part]))
        if len(rows := rows[found[order[rows]] < 0]):
            found[order[rows[shapely.intersects_xy(parts[part], lon[rows], lat[rows])]]] = owner[part]
    return found


def nearest_edges(
    places: Floats, polygons: Geometries, geod: Geod, reach_m: float = np.inf
) -> tuple[Ints, Floats]:
    """The polygon whose boundary is nearest to each row of (lon, lat), and the metres to it.

    A place with none within `reach_m` gets -1 and infinity.
    """
    found, metres = np.full(len(places), -1), np.full(len(places), np.inf)
    if not len(places):
        return found, metres
    reach_deg = 1.02 * np.degrees(reach_m / geod.a)
    bounds, (west, south), (east, north) = shapely.bounds(polygons), places.min(axis=0), places.max(axis=0)
    is_near = (bounds[:, 3] >= south - reach_deg) & (bounds[:, 1] <= north + reach_deg)
    reach_lon = reach_deg / max(np.cos(np.radians(min(max(north, -south) + reach_deg, 90))), 1e-9)
    if max(east, -west) + reach_lon < 180:
        is_near &= (bounds[:, 2] >= west - reach_lon) & (bounds[:, 0] <= east + reach_lon)
    if not is_near.any():
        return found, metres
    earth = Ellipsoid(geod)
    rings, owner = simple_lines(polygons[is_near])
    lonlat, ring = shapely.get_coordinates(rings, return_index=True)
    lonlat, ring = subdivided(lonlat, ring, np.hypot(*np.diff(lonlat, axis=0).T) / _LONGEST_EDGE_DEG)
    axes, located = earth.embed(*lonlat.T)[:3], earth.embed(*places.T)
    # A coast has far more edges than lie within reach of the places.
    bound_m = reach_m + 1.02 * np.radians(_LONGEST_EDGE_DEG) * geod.a
    low, high = located[:3].min(axis=1) - bound_m, located[:3].max(axis=1) + bound_m
    edges = np.flatnonzero((np.diff(ring) == 0) & ((axes.T[1:] >= low) & (axes.T[1:] <= high)).all(axis=1))
    if not len(edges):
        return found, metres
    starts, steps = axes.T[edges], axes.T[edges + 1] - axes.T[edges]
    owner = np.flatnonzero(is_near)[owner[ring[edges]]]
    squares = (steps**2).sum(axis=1) + 1e-30
    # The trees hold the edges' midpoints, one for each class of length. In a single tree, the midpoints of
    # short edges would crowd out that of a long edge which passes nearer.
    sizes = np.log2(squares / squares.max()).clip(-16, -1) // 4
    groups = [np.flatnonzero(sizes == size) for size in np.unique(sizes)]
    trees = [KDTree(starts[each] + steps[each] / 2, 32, False, balanced_tree=False) for each in groups]

    def measure(chunk: slice) -> None:
        points = located[:, chunk]
        at, rows = points[:3].T, np.arange(points.shape[1])
        hits = [tree.query(at, _CANDIDATES, distance_upper_bound=bound_m)[1] for tree in trees]
        near = np.hstack([group.take(hit, mode="clip") for group, hit in zip(groups, hits, strict=True)])
        shares = (((at[:, None] - starts[near]) * steps[near]).sum(axis=2) / squares[near]).clip(0, 1)
        feet = starts[near] + shares[..., None] * steps[near]
        best = ((feet - at[:, None]) ** 2).sum(axis=2).argmin(axis=1)
        found[chunk] = owner[near[rows, best]]
        metres[chunk] = earth.distances(points, earth.from_axes(feet[rows, best].T))

    map_threads(measure, chunks(len(places)))
    return np.where(metres > reach_m, -1, found), np.where(metres > reach_m, np.inf, metres)
