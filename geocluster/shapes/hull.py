"""The geodesic convex hull of each cluster, and a concave outline."""

from typing import NamedTuple

import geopandas
import numpy as np
import shapely
from pyproj import Geod
from scipy.spatial import KDTree

from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.shapes.areas import polygon_table
from geocluster.shapes.corners import hull_corners
from geocluster.sphere.curves import (
    EDGE_TOLERANCE_DEG,
    METRES_PER_DEGREE,
    geod_forward,
    geod_inverse,
    geodesics,
)
from geocluster.sphere.longitudes import wrap_longitudes
from geocluster.sphere.parts import Geometries, polygonal, with_edges_up_to
from geocluster.sphere.seams import GLOBE, fill_ring
from geocluster.sphere.vectors import stereographic, to_vectors

_DEFAULT_CONCAVE_RATIO = 0.3
_LEAST_MARGIN_M = 1.0
_MARGIN_PER_LENGTH = 1e-4
_NUDGE_DEG = 1e-7
_POLE_SLACK_DEG = 1e-6
_OUTLINE_STEP_DEG = 0.5  # A parallel strays under 0.0003° from a geodesic of this length.


class _Ring(NamedTuple):
    """Corners that geodesics join. It holds the smaller side of the globe or, with `left_side`, its left."""

    corners: Floats
    thin_m: float
    left_side: bool = False


def hulls(
    lon: Floats, lat: Floats, labels: Ints, *, geod: Geod, concave: bool | float = False
) -> geopandas.GeoDataFrame:
    """The polygon around each cluster's points, in EPSG:4326, with columns `cluster` and `area_km2`.

    A convex hull holds every geodesic between its points, so that of a cluster which fits in no
    hemisphere is the whole globe. `concave` is True, or a number from 0 (tightest) to 1 (loosest).
    Rows with a negative label or no location are left out.

    >>> lon, lat = [179, -179, -179, 179], [-1, -1, 1, 1]
    >>> hull = hulls(lon, lat, [0, 0, 0, 0], geod=Geod(ellps="WGS84")).iloc[0]
    >>> hull.geometry.geom_type, round(hull.area_km2)
    ('MultiPolygon', 49239)
    """
    ratio = _DEFAULT_CONCAVE_RATIO if concave is True else concave
    if not isinstance(ratio, int | float) or not 0 <= ratio <= 1:
        raise InputError(f"{option('concave')} must be True, False or a number from 0 to 1; got {concave!r}.")
    lonlat, labels = as_lonlat(lon, lat), np.asarray(labels)
    rows = np.flatnonzero((labels >= 0) & np.isfinite(lonlat).all(axis=1))
    rows = rows[np.argsort(labels[rows], kind="stable")]
    cluster, starts = np.unique(labels[rows], return_index=True)
    groups = [lonlat[members] for members in np.split(rows, starts)[1:]]
    if concave is False:
        polygons = _fill([_convex_ring(places, geod) for places in groups], geod)
    else:
        polygons = [_concave_hull(places, geod, ratio) for places in groups]
    return polygon_table(cluster, np.array(polygons, dtype=object), geod)


def as_lonlat(lon: Floats, lat: Floats) -> Floats:
    """Rows of (lon, lat), with longitudes in -180..180. What is no place on the globe becomes NaN."""
    lonlat = np.column_stack([lon, lat]).astype(np.float64)
    lonlat[~((np.abs(lonlat[:, 0]) <= 360) & (np.abs(lonlat[:, 1]) <= 90 + _POLE_SLACK_DEG))] = np.nan
    lonlat[:, 0] = wrap_longitudes(lonlat[:, 0])
    return lonlat


def outline_places(shapes: Geometries) -> tuple[Floats, Ints]:
    """Places along the edges of shapes on a flat map, and whose each is. Their hull holds the shapes."""
    return shapely.get_coordinates(with_edges_up_to(shapes, _OUTLINE_STEP_DEG), return_index=True)


def convex_hull(
    lonlat: Floats, geod: Geod, *, margin_share: float = 0.0, least_margin_m: float = 0.0
) -> shapely.Geometry:
    """The convex hull, widened by a share of its length or by `least_margin_m`, whichever is more."""
    return _fill([_convex_ring(lonlat, geod, margin_share, least_margin_m)], geod)[0]


def _convex_ring(
    lonlat: Floats, geod: Geod, margin_share: float = 0, least_margin_m: float = 0
) -> _Ring | None:
    """The convex hull's outline, or None if it is the whole globe."""
    corners = hull_corners(_around_seams(lonlat), geod)
    if corners is None:
        return None
    area_m2, perimeter_m = geod.polygon_area_perimeter(*corners.T)
    thin_m = _thin_m(perimeter_m)
    margin_m = max(least_margin_m, margin_share * perimeter_m / 2)
    if abs(area_m2) <= thin_m * perimeter_m / 4:
        margin_m = max(margin_m, thin_m)
    if margin_m:
        azimuths = np.linspace(0, 360, 48 if margin_share else 12, endpoint=False)
        around = np.repeat(corners, len(azimuths), axis=0)
        corners = hull_corners(
            geod_forward(geod, around, np.resize(azimuths, len(around)), np.array(margin_m)), geod
        )
    return None if corners is None else _Ring(corners, thin_m)


def _thin_m(perimeter_m: float) -> float:
    """The width below which a hull is a line, to be given this much on each side."""
    return max(_LEAST_MARGIN_M, _MARGIN_PER_LENGTH * perimeter_m / 2)


def _around_seams(lonlat: Floats) -> Floats:
    """A pole, or a place on 180°, has several spellings. Step around it, so that the hull holds them all."""
    at_pole = np.abs(lonlat[:, 1]) > 90 - _NUDGE_DEG
    on_seam = lonlat[(np.abs(lonlat[:, 0]) == 180) & ~at_pole, 1]
    beside = [
        np.column_stack([np.full(len(on_seam), side * (180 - _NUDGE_DEG)), on_seam]) for side in (-1, 1)
    ]
    for side in np.unique(np.sign(lonlat[at_pole, 1])):
        beside.append(np.column_stack([[-135, -45, 45, 135], np.full(4, side * (90 - 2 * _NUDGE_DEG))]))
    return np.vstack([lonlat[~at_pole], *beside])


def _fill(rings: list[_Ring | None], geod: Geod) -> list[shapely.Geometry]:
    """The polygon within each ring. Following all their edges at once is much quicker than one by one."""
    if not (drawn := [ring for ring in rings if ring]):
        return [GLOBE] * len(rings)
    owner = np.repeat(np.arange(len(drawn)), [len(ring.corners) for ring in drawn])
    tolerance_deg = np.minimum(EDGE_TOLERANCE_DEG, [ring.thin_m / 50 / METRES_PER_DEGREE for ring in drawn])
    starts, ends = (np.vstack([np.roll(ring.corners, by, axis=0) for ring in drawn]) for by in (0, -1))
    vertices, edge = geodesics(starts, ends, geod, tolerance_deg[owner])
    # An edge ends where the next begins, so only a ring's last edge keeps its end.
    kept = (np.diff(edge, append=-1) == 0) | (np.diff(owner[edge], append=-1) != 0)
    outlines = iter(np.split(vertices[kept], np.flatnonzero(np.diff(owner[edge[kept]])) + 1))
    return [fill_ring(next(outlines), left_side=ring.left_side) if ring else GLOBE for ring in rings]


def _concave_hull(lonlat: Floats, geod: Geod, ratio: float) -> shapely.Geometry:
    places = _around_seams(lonlat)
    plane = stereographic(to_vectors(*places.T))
    outline = shapely.concave_hull(shapely.multipoints(plane), ratio)
    length_m = outline.length * geod.a  # This is half the perimeter, since the plane is at half scale.
    if outline.area * 4 * geod.a**2 <= _thin_m(2 * length_m) * length_m:
        return convex_hull(lonlat, geod)
    ring = shapely.get_coordinates(shapely.orient_polygons(outline).exterior)
    corners = places[KDTree(plane).query(ring[:-1])[1]]
    perimeter_m = geod_inverse(geod, corners, np.roll(corners, -1, axis=0))[2].sum()
    polygon = _fill([_Ring(corners, _thin_m(perimeter_m), left_side=np.hypot(*plane.T).max() > 0.98)], geod)[
        0
    ]
    # An edge is straight in the plane but a geodesic on the ground, so it can pass inside a point.
    shapely.prepare(polygon)
    strays = np.flatnonzero(~shapely.intersects_xy(polygon, *places.T))
    if not len(strays):
        return polygon
    edges = shapely.STRtree(shapely.linestrings(np.stack([ring[:-1], ring[1:]], axis=1)))
    nearest = edges.nearest(shapely.points(plane[strays]))
    patches = [
        convex_hull(
            np.vstack([corners[[edge, (edge + 1) % len(corners)]], places[strays[nearest == edge]]]), geod
        )
        for edge in np.unique(nearest)
    ]
    return polygonal(shapely.union_all([polygon, *patches]))
