"""The region nearest to each centre: a Voronoi diagram by the ellipsoid's distances."""

import numpy as np
import shapely
from pyproj import Geod
from scipy.spatial import KDTree

from geocluster.arrays import Bools, Floats, Ints
from geocluster.geometry.distance.ellipsoid import Ellipsoid
from geocluster.shapes.cells.bisectors import likely_borders, whole_bisectors
from geocluster.shapes.cells.faces import (
    WORLD,
    absorb_slivers,
    cut_into_faces,
    edge_tolerance_deg,
    merge_faces,
)
from geocluster.shapes.hull import convex_hull
from geocluster.sphere.curves import geod_inverse
from geocluster.sphere.parts import Geometries
from geocluster.sphere.vectors import to_vectors

_SAME_PLACE_RAD = 1e-10
_VERTEX_STRIDE = 16


def center_cells(centers: Floats, mask: Geometries | None, geod: Geod) -> Geometries:
    """A polygon for each centre, empty if it repeats an earlier one. Together they cover at least `mask`."""
    repeats = KDTree(to_vectors(*centers.T)).query_pairs(_SAME_PLACE_RAD, output_type="ndarray")[:, 1]
    distinct = np.setdiff1d(np.arange(len(centers)), repeats)
    polygons = np.full(len(centers), shapely.Polygon())
    polygons[distinct] = (
        _tile(centers[distinct], _region(mask, centers, geod), geod) if len(distinct) > 1 else WORLD
    )
    return polygons


def nearest_centers(lonlat: Floats, centers: Floats, geod: Geod) -> Ints:
    """Each place's nearest centre."""
    earth = Ellipsoid(geod)
    return earth.nearest(earth.embed(*lonlat.T), earth.embed(*centers.T))


def _region(mask: Geometries | None, centers: Floats, geod: Geod) -> shapely.Geometry:
    """A convex region around the mask and the centres. Tiling only that saves most of the work in a town."""
    if mask is None or not len(mask) or np.ptp(shapely.total_bounds(mask)[1::2]) > 60:
        return WORLD
    places = np.vstack([shapely.get_coordinates(shapely.segmentize(mask, 1.0)), centers])
    region = convex_hull(places, geod, margin_share=0.05)
    return shapely.segmentize(region, 2.0) if shapely.covers(region, mask).all() else WORLD


def _tile(centers: Floats, region: shapely.Geometry, geod: Geod) -> Geometries:
    """Cut the region along bisectors, and give each piece to its nearest centre.

    A needless cut does no harm. A missing one, where the ellipsoid has other neighbours than the sphere,
    shows as a vertex that is nearer to another centre, and that pair's bisector is added.
    """
    rim = to_vectors(*shapely.get_coordinates(region).T)
    reach = 2 * float(np.linalg.norm(rim - to_vectors(*centers[0]), axis=1).max())
    lines = likely_borders(centers, geod, reach)
    added: set[tuple[int, int]] = set()
    while True:
        faces = cut_into_faces(region, lines)
        inner = shapely.get_coordinates(shapely.point_on_surface(faces))
        inside = shapely.intersects_xy(region, *inner.T)
        faces, owner = faces[inside], nearest_centers(inner[inside], centers, geod)
        # A thin face's inner point may be over the true border, so a face that holds a centre goes to it.
        face, center = shapely.STRtree(shapely.points(centers)).query(faces, predicate="contains")
        owner[face] = center
        cells = merge_faces(faces, owner, len(centers))
        missing = _misplaced_pairs(cells, centers, owner[face], center, geod) - added
        if not missing:
            return absorb_slivers(cells, centers)
        lines = np.append(lines, whole_bisectors(centers, np.array(sorted(missing)), geod, reach))
        added |= missing


def _misplaced_pairs(
    cells: Geometries, centers: Floats, holders: Ints, held: Ints, geod: Geod
) -> set[tuple[int, int]]:
    """The pairs of centres whose border is missing, so that one's cell holds a place nearer to the other.

    The places tested are the cells' vertices, and the centres `held`, which lie in the cells `holders`.
    """
    vertices, holder = shapely.get_coordinates(cells, return_index=True)
    # A missing border cuts off a corner or a long stretch, so the junctions and a sample are enough.
    places, place, n_cells = np.unique(vertices @ [1, 1j], return_inverse=True, return_counts=True)
    is_tested = (n_cells != 2) | (np.arange(len(places)) % _VERTEX_STRIDE == 0)
    nearest = np.zeros(len(places), dtype=np.intp)
    sample = places[is_tested]
    nearest[is_tested] = nearest_centers(np.column_stack([sample.real, sample.imag]), centers, geod)
    tested = is_tested[place]
    lonlat, holder = np.vstack([vertices[tested], centers[held]]), np.append(holder[tested], holders)
    rightful = np.append(nearest[place[tested]], held)
    lonlat, pairs = lonlat[holder != rightful], np.column_stack([holder, rightful])[holder != rightful]
    wrong = _too_far(lonlat, centers[pairs[:, 0]], centers[pairs[:, 1]], geod)
    return {(first, second) for first, second in np.sort(pairs[wrong]).tolist()}


def _too_far(lonlat: Floats, holder: Floats, rightful: Floats, geod: Geod) -> Bools:
    """Which places are further over the border with their rightful centre than its drawing allows."""
    _, to_holder, held_m = geod_inverse(geod, holder, lonlat)
    _, to_rightful, least_m = geod_inverse(geod, rightful, lonlat)
    # Seen from far away, two centres lie in one direction, and their distances part slowly.
    slope = 2 * np.abs(np.sin(np.radians(to_holder - to_rightful) / 2))
    allowed_m = 2 * np.radians(edge_tolerance_deg(least_m / geod.a)) * geod.a * slope + 1e-7
    return held_m - least_m > allowed_m
