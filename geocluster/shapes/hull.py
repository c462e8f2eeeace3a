"""The geodesic convex hull of each cluster, and a concave outline."""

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
from geocluster.sphere.seams import GLOBE, fill_ring, fill_rings
from geocluster.sphere.vectors import stereographic, to_vectors

_DEFAULT_CONCAVE_RATIO = 0.3
_LEAST_MARGIN_M = 1.0
_MARGIN_PER_LENGTH = 1e-4
_NUDGE_DEG = 1e-7
_POLE_SLACK_DEG = 1e-6
_OUTLINE_STEP_DEG = 0.5  # A parallel strays under 0.0003° from a geodesic of this length.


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
    rows = np.flatnonzero((labels >= 0) & np.isfinite(lonlat[:, 0]))
    labels = labels[rows].astype(np.intp)
    order = np.argsort(labels, kind="stable")
    lonlat, labels = lonlat[rows[order]], labels[order]
    is_first = np.diff(labels, prepend=-1) > 0
    if concave is False and len(rows):
        polygons = _convex_hulls(lonlat, is_first.cumsum() - 1, geod)
    else:
        groups = np.split(lonlat, np.flatnonzero(is_first))[1:]
        polygons = np.array([_concave_hull(places, geod, ratio) for places in groups], dtype=object)
    return polygon_table(labels[is_first], polygons, geod)


def as_lonlat(lon: Floats, lat: Floats) -> Floats:
    """Rows of (lon, lat), with longitudes in -180..180. What is no place on the globe becomes NaN."""
    lon, lat = (np.asarray(each, dtype=np.float64).ravel() for each in (lon, lat))
    lonlat = np.column_stack([wrap_longitudes(lon.clip(-360, 360)), lat])
    lonlat[~((np.abs(lon) <= 360) & (np.abs(lat) <= 90 + _POLE_SLACK_DEG))] = np.nan
    return lonlat


def outline_places(shapes: Geometries) -> tuple[Floats, Ints]:
    """Places along the shapes' edges, and the shape of each. They are dense enough for a hull to hold all."""
    return shapely.get_coordinates(with_edges_up_to(shapes, _OUTLINE_STEP_DEG), return_index=True)


def convex_hull(
    lonlat: Floats, geod: Geod, *, margin_share: float = 0.0, least_margin_m: float = 0.0
) -> shapely.Geometry:
    """The convex hull, widened by a share of its length or by `least_margin_m`, whichever is more."""
    return _convex_hulls(lonlat, np.zeros(len(lonlat), dtype=np.intp), geod, margin_share, least_margin_m)[0]


def _convex_hulls(
    lonlat: Floats, owner: Ints, geod: Geod, margin_share: float = 0, least_margin_m: float = 0
) -> Geometries:
    """The convex hull of the rows of each `owner`, which counts up from 0."""
    polygons = np.full(owner[-1] + 1, GLOBE)
    lonlat, owner = _around_seams(lonlat, owner)
    corners = hull_corners(lonlat, owner, geod)
    lonlat, owner = lonlat[corners], owner[corners]
    rings = np.split(lonlat, owner.searchsorted(np.arange(1, len(polygons))))
    area_m2, perimeter_m = np.transpose([geod.polygon_area_perimeter(*ring.T) for ring in rings])
    thin_m = _thin_m(perimeter_m)
    margin_m = np.maximum(least_margin_m, margin_share * perimeter_m / 2)
    margin_m = np.maximum(margin_m, thin_m * (np.abs(area_m2) <= thin_m * perimeter_m / 4))
    if (is_widened := margin_m[owner] > 0).any():
        azimuths = np.linspace(0, 360, 48 if margin_share else 12, endpoint=False)
        rows = np.flatnonzero(is_widened).repeat(len(azimuths))
        around = geod_forward(geod, lonlat[rows], np.resize(azimuths, len(rows)), margin_m[owner[rows]])
        corners = hull_corners(around, owner[rows], geod)
        lonlat, owner = _joined(
            (lonlat[~is_widened], owner[~is_widened]), (around[corners], owner[rows[corners]])
        )
    if len(owner):
        drawn, ring = np.unique(owner, return_inverse=True)
        polygons[drawn] = fill_rings(*_outlines(lonlat, ring, thin_m[drawn], geod))
    return polygons


def _thin_m(perimeter_m: Floats | float) -> Floats:
    """The width below which a hull is a line, to be given this much on each side."""
    return np.maximum(_LEAST_MARGIN_M, _MARGIN_PER_LENGTH * perimeter_m / 2)


def _joined(*lists: tuple[Floats, Ints]) -> tuple[Floats, Ints]:
    """Several lists of places and their owners as one, sorted by owner."""
    lonlat, owner = map(np.concatenate, zip(*lists, strict=True))
    order = np.argsort(owner, kind="stable")
    return lonlat[order], owner[order]


def _around_seams(lonlat: Floats, owner: Ints) -> tuple[Floats, Ints]:
    """Surround each place on a pole or on 180°, so that the hull holds it at any of its longitudes."""
    lon, lat = lonlat.T
    at_pole = np.abs(lat) > 90 - _NUDGE_DEG
    on_seam = (np.abs(lon) == 180) & ~at_pole
    if not (at_pole | on_seam).any():
        return lonlat, owner
    steps = [(on_seam, side * (180 - _NUDGE_DEG), lat[on_seam]) for side in (-1, 1)]
    steps += [
        (at_pole, turn, np.copysign(90 - 2 * _NUDGE_DEG, lat[at_pole])) for turn in (-135, -45, 45, 135)
    ]
    beside = [(np.column_stack(np.broadcast_arrays(*place)), owner[rows]) for rows, *place in steps]
    return _joined((lonlat[~at_pole], owner[~at_pole]), *beside)


def _outlines(corners: Floats, ring: Ints, thin_m: Floats, geod: Geod) -> tuple[Floats, Ints]:
    """Closed rings that follow the geodesics between the corners of each `ring`, and each vertex's ring."""
    is_last = np.diff(ring, append=-1) != 0
    following = np.where(is_last, ring.searchsorted(ring), np.arange(len(ring)) + 1)
    tolerance_deg = np.minimum(EDGE_TOLERANCE_DEG, thin_m / 50 / METRES_PER_DEGREE)
    vertices, edge = geodesics(corners, corners[following], geod, tolerance_deg[ring])
    # An edge ends where the next begins, so only a ring's last edge keeps its end.
    kept = (np.diff(edge, append=-1) == 0) | is_last[edge]
    return vertices.compress(kept, axis=0), ring[edge[kept]]


def _concave_hull(lonlat: Floats, geod: Geod, ratio: float) -> shapely.Geometry:
    """GEOS's concave hull (Duckham's chi-shape), found in a stereographic plane."""
    places = _around_seams(lonlat, np.zeros(len(lonlat), dtype=np.intp))[0]
    plane = stereographic(to_vectors(*places.T))
    outline = shapely.concave_hull(shapely.multipoints(plane), ratio)
    length_m = outline.length * geod.a  # This is half the perimeter, since the plane is at half scale.
    if outline.area * 4 * geod.a**2 <= _thin_m(2 * length_m) * length_m:
        return convex_hull(lonlat, geod)
    ring = shapely.get_coordinates(shapely.orient_polygons(outline).exterior)
    corners = places[KDTree(plane).query(ring[:-1])[1]]
    perimeter_m = geod_inverse(geod, corners, np.roll(corners, -1, axis=0))[2].sum()
    vertices = _outlines(corners, np.zeros(len(corners), dtype=np.intp), _thin_m(perimeter_m[None]), geod)[0]
    polygon = fill_ring(vertices, left_side=np.hypot(*plane.T).max() > 0.98)
    # An edge was chosen as a straight line but is drawn as a geodesic, which can leave a point outside.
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
