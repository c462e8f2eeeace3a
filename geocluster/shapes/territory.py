"""The region nearest to each centre: a Voronoi diagram by the ellipsoid's distances."""

from itertools import chain
from typing import Any

import geopandas
import numpy as np
import shapely
from pyproj import Geod
from scipy.spatial import KDTree

from geocluster.arrays import Floats, Ints
from geocluster.shapes.areas import polygon_table
from geocluster.shapes.bisectors import edge_tolerance_deg, likely_borders, whole_bisectors
from geocluster.shapes.clipping import clip_polygons, read_clip
from geocluster.shapes.curves import geod_inverse
from geocluster.shapes.hull import as_lonlat
from geocluster.shapes.seams import GLOBE, Geometries
from geocluster.shapes.sphere import to_vectors

_SAME_PLACE_RAD = 1e-10
_FRAME = shapely.segmentize(GLOBE, 2.0)


def territories(
    center_lon: Floats,
    center_lat: Floats,
    *,
    geod: Geod,
    clip: Any = None,
    around: tuple[Floats, Floats] | None = None,
) -> geopandas.GeoDataFrame:
    """The region nearest to each centre, in EPSG:4326, with columns `cluster` and `area_km2`.

    Together the regions tile the globe, or `clip`: "land", "data" (the surroundings of the points
    `around`, as (lon, lat)), or polygons as a GeoDataFrame, GeoSeries or geometry. A centre that is left
    with no ground, or repeats an earlier one, has an empty polygon. A NaN centre has no row.

    >>> halves = territories([0, 0], [90, -90], geod=Geod(ellps="WGS84"))
    >>> [round(area) for area in halves.area_km2]
    [255032811, 255032811]
    """
    centers = as_lonlat(center_lon, center_lat)
    cluster = np.flatnonzero(np.isfinite(centers).all(axis=1))
    centers = centers[cluster]
    mask = read_clip(clip, centers if around is None else np.vstack([centers, as_lonlat(*around)]), geod)
    repeats = KDTree(to_vectors(*centers.T)).query_pairs(_SAME_PLACE_RAD, output_type="ndarray")[:, 1]
    distinct = np.setdiff1d(np.arange(len(centers)), repeats)
    polygons = np.full(len(centers), shapely.Polygon())
    polygons[distinct] = _tile(centers[distinct], geod) if len(distinct) > 1 else _FRAME
    return polygon_table(cluster, polygons if mask is None else clip_polygons(polygons, mask), geod)


def _tile(centers: Floats, geod: Geod) -> Geometries:
    """Cut the globe along bisectors, and give each piece to its nearest centre.

    A needless cut does no harm. A missing one, where the ellipsoid has other neighbours than the sphere,
    shows as a vertex that is nearer to another centre, and that pair's bisector is added.
    """
    lines = [_FRAME.exterior, *likely_borders(centers, geod)]
    added: set[tuple[int, int]] = set()
    while True:
        faces = shapely.get_parts(shapely.polygonize([shapely.union_all(lines)]))
        owner, _ = _nearest(shapely.get_coordinates(shapely.point_on_surface(faces)), centers, geod)
        cells = _dissolve(faces, owner, len(centers))
        missing = _misplaced_pairs(cells, centers, geod) - added
        if not missing:
            return _absorb_crumbs(cells, centers)
        lines.extend(whole_bisectors(centers, np.array(sorted(missing)), geod))
        added |= missing


def _nearest(lonlat: Floats, centers: Floats, geod: Geod) -> tuple[Ints, Floats]:
    """Each place's nearest centre, and the metres to it."""
    tree, vectors = KDTree(to_vectors(*centers.T)), to_vectors(*lonlat.T)
    # A geodesic is between b²/a and a²/b times the angle between its ends' normals.
    angle = 2 * np.arcsin((tree.query(vectors)[0] / 2).clip(max=1)) * (geod.a / geod.b) ** 3
    rivals = tree.query_ball_point(vectors, 2 * np.sin(angle.clip(max=np.pi) / 2) + 1e-12)
    counts = np.fromiter(map(len, rivals), int)
    place, center = np.repeat(np.arange(len(lonlat)), counts), np.fromiter(chain.from_iterable(rivals), int)
    distance_m = geod_inverse(geod, centers[center], lonlat[place])[2]
    best = np.lexsort((distance_m, place))[counts.cumsum() - counts]
    return center[best], distance_m[best]


def _dissolve(faces: Geometries, owner: Ints, n_centers: int) -> Geometries:
    groups = np.split(faces[np.argsort(owner)], np.bincount(owner, minlength=n_centers).cumsum()[:-1])
    return np.array([shapely.union_all(group) if len(group) else shapely.Polygon() for group in groups])


def _misplaced_pairs(cells: Geometries, centers: Floats, geod: Geod) -> set[tuple[int, int]]:
    """The pairs of centres of which one holds a vertex, or a centre, that belongs to the other."""
    vertices, holder = shapely.get_coordinates(cells, return_index=True)
    covered, cover = shapely.STRtree(cells).query(shapely.points(centers), predicate="intersects")
    lonlat, holder = np.vstack([vertices, centers[covered]]), np.concatenate([holder, cover])
    rightful, least_m = _nearest(lonlat, centers, geod)
    rows = np.flatnonzero(rightful != holder)
    lonlat, holder, rightful, least_m = lonlat[rows], holder[rows], rightful[rows], least_m[rows]
    _, to_holder, held_m = geod_inverse(geod, centers[holder], lonlat)
    _, to_rightful, _ = geod_inverse(geod, centers[rightful], lonlat)
    # Seen from far away, two centres lie in one direction, and their distances part slowly.
    slope = 2 * np.abs(np.sin(np.radians(to_holder - to_rightful) / 2))
    allowed_m = 2 * np.radians(edge_tolerance_deg(least_m / geod.a)) * geod.a * slope + 1e-7
    pairs = np.sort(np.column_stack([holder, rightful])[held_m - least_m > allowed_m], axis=1)
    return set(map(tuple, pairs.tolist()))


def _absorb_crumbs(cells: Geometries, centers: Floats) -> Geometries:
    """Where three borders just miss each other they leave a speck. Give it to a cell that it adjoins."""
    parts, owner = shapely.get_parts(cells, return_index=True)
    inner = shapely.get_coordinates(shapely.point_on_surface(parts[~shapely.is_empty(parts)]))
    parts, owner = parts[~shapely.is_empty(parts)], owner[~shapely.is_empty(parts)]
    distance_rad = np.linalg.norm(to_vectors(*inner.T) - to_vectors(*centers[owner].T), axis=1)
    is_crumb = shapely.area(parts) < edge_tolerance_deg(distance_rad) * shapely.length(parts)
    is_crumb &= np.bincount(owner)[owner] > 1
    solid = np.flatnonzero(~is_crumb)
    tree = shapely.STRtree(parts[solid])
    for crumb in np.flatnonzero(is_crumb):
        near = solid[tree.query(parts[crumb])]
        shared = shapely.length(shapely.intersection(parts[near], parts[crumb]))
        if shared.any():
            owner[crumb] = owner[near[shared.argmax()]]
    return _dissolve(parts, owner, len(centers))
