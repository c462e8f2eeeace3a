"""The region nearest to each centre: a Voronoi diagram by the ellipsoid's distances."""

from typing import Any

import geopandas
import numpy as np
import shapely
from pyproj import Geod
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from geocluster.arrays import Bools, Floats, Ints
from geocluster.shapes.areas import polygon_table
from geocluster.shapes.bisectors import edge_tolerance_deg, likely_borders, whole_bisectors
from geocluster.shapes.clipping import clip_polygons, read_clip
from geocluster.shapes.hull import as_lonlat, convex_hull
from geocluster.sphere.curves import geod_inverse
from geocluster.sphere.parts import Geometries
from geocluster.sphere.seams import GLOBE
from geocluster.sphere.vectors import to_vectors
from geocluster.threads import chunks

_SAME_PLACE_RAD = 1e-10
_GRID_DEG = 2.0**-36  # Under two micrometres. Lines that all but coincide only cross reliably on a grid.
_PAIRS_AT_ONCE = 500_000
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
    polygons[distinct] = (
        _tile(centers[distinct], _region(mask, centers, geod), geod) if len(distinct) > 1 else _FRAME
    )
    return polygon_table(cluster, polygons if mask is None else clip_polygons(polygons, mask), geod)


def _region(mask: Geometries | None, centers: Floats, geod: Geod) -> shapely.Geometry:
    """A convex region around the mask and the centres. Tiling only that saves most of the work in a town."""
    if mask is None or not len(mask) or np.ptp(shapely.total_bounds(mask)[1::2]) > 60:
        return _FRAME
    places = np.vstack([shapely.get_coordinates(shapely.segmentize(mask, 1.0)), centers])
    region = convex_hull(places, geod, margin_share=0.05)
    return shapely.segmentize(region, 2.0) if shapely.covers(region, mask).all() else _FRAME


def _tile(centers: Floats, region: shapely.Geometry, geod: Geod) -> Geometries:
    """Cut the region along bisectors, and give each piece to its nearest centre.

    A needless cut does no harm. A missing one, where the ellipsoid has other neighbours than the sphere,
    shows as a vertex that is nearer to another centre, and that pair's bisector is added.
    """
    rim = to_vectors(*shapely.get_coordinates(region).T)
    reach = 2 * float(np.linalg.norm(rim - to_vectors(*centers[0]), axis=1).max())
    lines = [*shapely.get_parts(region.boundary), *likely_borders(centers, geod, reach)]
    added: set[tuple[int, int]] = set()
    while True:
        cuts = shapely.unary_union(shapely.multilinestrings(lines), grid_size=_GRID_DEG)
        faces = shapely.get_parts(shapely.polygonize([cuts]))
        inner = shapely.get_coordinates(shapely.point_on_surface(faces))
        inside = shapely.intersects_xy(region, *inner.T)
        faces, owner = faces[inside], _nearest(inner[inside], centers, geod)[0]
        # A long, thin piece can stray from its true course, but not at its own centre.
        center, face = shapely.STRtree(faces).query(shapely.points(centers), predicate="within")
        owner[face] = center
        cells = _dissolve(faces, owner, len(centers))
        missing = _misplaced_pairs(cells, centers, geod) - added
        if not missing:
            return _absorb_slivers(cells, centers)
        lines.extend(whole_bisectors(centers, np.array(sorted(missing)), geod, reach))
        added |= missing


def _nearest(lonlat: Floats, centers: Floats, geod: Geod) -> tuple[Ints, Floats]:
    """Each place's nearest centre, and the metres to it."""
    targets = to_vectors(*centers.T)
    nearest, least_m = np.empty(len(lonlat), dtype=np.intp), np.empty(len(lonlat))
    for rows in chunks(len(lonlat), 1 + _PAIRS_AT_ONCE // len(centers)):
        place, center = _rivals(to_vectors(*lonlat[rows].T), targets, geod)
        distance_m = geod_inverse(geod, centers[center], lonlat[rows][place])[2]
        best = np.lexsort((distance_m, place))[np.diff(place, prepend=-1) > 0]
        nearest[rows], least_m[rows] = center[best], distance_m[best]
    return nearest, least_m


def _rivals(places: Floats, targets: Floats, geod: Geod) -> tuple[Ints, ...]:
    """Pairs of a place and a centre that may be its nearest on the ellipsoid, in order of place."""
    squares = cdist(places, targets, "sqeuclidean")
    first, least = squares.argmin(axis=1), squares.min(axis=1, keepdims=True)
    # A geodesic is between b²/a and a²/b times the angle between its ends' normals.
    possible = squares <= least * (geod.a / geod.b) ** 6 + 1e-15
    # From afar, all of a town's centres are within that. But the sphere errs nearly alike for centres close
    # together: by their separation times the angle between its own bearing and the ellipsoid's.
    return np.nonzero(possible & (squares - least <= 30 * geod.f * cdist(targets[first], targets) + 1e-15))


def _dissolve(faces: Geometries, owner: Ints, n_centers: int) -> Geometries:
    groups = np.split(faces[np.argsort(owner)], np.bincount(owner, minlength=n_centers).cumsum()[:-1])
    return np.array(
        [shapely.coverage_union_all(group) if len(group) else shapely.Polygon() for group in groups]
    )


def _misplaced_pairs(cells: Geometries, centers: Floats, geod: Geod) -> set[tuple[int, int]]:
    """The pairs of centres of which one holds a vertex, or a centre, that belongs to the other."""
    vectors = to_vectors(*centers.T)
    tree = KDTree(vectors)
    shapely.prepare(cells)
    pairs = set()
    for holder, cell in enumerate(cells):
        vertices = shapely.get_coordinates(cell)
        # Only a centre within twice the cell's reach can be nearer to any of it.
        reach = np.linalg.norm(to_vectors(*vertices.T) - vectors[holder], axis=1).max(initial=0)
        near = np.array(tree.query_ball_point(vectors[holder], 2.1 * reach + 1e-12))
        lonlat = np.vstack([vertices, centers[near[shapely.contains_xy(cell, *centers[near].T)]]])
        rightful, least_m = _nearest(lonlat, centers[near], geod)
        wronged = near[rightful][_too_far(lonlat, centers[[holder]], centers[near[rightful]], least_m, geod)]
        pairs |= {(min(holder, other), max(holder, other)) for other in set(wronged.tolist())}
    return pairs


def _too_far(lonlat: Floats, holder: Floats, rightful: Floats, least_m: Floats, geod: Geod) -> Bools:
    """Which places are further over the border with their rightful centre than its drawing allows."""
    _, to_holder, held_m = geod_inverse(geod, holder, lonlat)
    _, to_rightful, _ = geod_inverse(geod, rightful, lonlat)
    # Seen from far away, two centres lie in one direction, and their distances part slowly.
    slope = 2 * np.abs(np.sin(np.radians(to_holder - to_rightful) / 2))
    allowed_m = 2 * np.radians(edge_tolerance_deg(least_m / geod.a)) * geod.a * slope + 1e-7
    return held_m - least_m > allowed_m


def _absorb_slivers(cells: Geometries, centers: Floats) -> Geometries:
    """Where three borders just miss each other they leave a speck. Give it to a cell that it adjoins."""
    parts, owner = shapely.get_parts(cells, return_index=True)
    parts, owner = parts[~shapely.is_empty(parts)], owner[~shapely.is_empty(parts)]
    inner = shapely.get_coordinates(shapely.point_on_surface(parts))
    distance_rad = np.linalg.norm(to_vectors(*inner.T) - to_vectors(*centers[owner].T), axis=1)
    tolerance_deg, length_deg = edge_tolerance_deg(distance_rad), shapely.length(parts)
    is_sliver = (shapely.area(parts) < tolerance_deg * length_deg) & (length_deg < 3_000 * tolerance_deg)
    is_sliver &= np.bincount(owner)[owner] > 1
    tree = shapely.STRtree(parts)
    for sliver in np.tile(np.flatnonzero(is_sliver), 3):  # A sliver among slivers waits for their turn.
        near = tree.query(parts[sliver])
        near = near[~is_sliver[near]]
        shared = shapely.length(shapely.intersection(parts[near], parts[sliver]))
        if is_sliver[sliver] and shared.any():
            owner[sliver], is_sliver[sliver] = owner[near[shared.argmax()]], False
    return _dissolve(parts, owner, len(centers))
