"""Count events in equal-area cells, within the area where they could have happened."""

from typing import Any, NamedTuple

import numpy as np
import shapely
from pyproj import Geod
from scipy.spatial import KDTree

from geocluster.algorithms.chance.untested import NothingToTestError
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Floats, Ints
from geocluster.coordinates.features import Features
from geocluster.coordinates.inputs import is_geo_object
from geocluster.coordinates.world_map import densified, shapes_on_world_map
from geocluster.errors import InputError, option
from geocluster.geometry.distance.ellipsoid import Ellipsoid
from geocluster.geometry.grid import Grid, area_m2
from geocluster.geometry.neighbours.places import merge_places
from geocluster.geometry.units import to_metres
from geocluster.methods.chance import HotSpotsMethod
from geocluster.notices import notice
from geocluster.sphere.curves import geodesics
from geocluster.sphere.parts import polygonal, repaired
from geocluster.sphere.seams import fill_ring
from geocluster.sphere.vectors import stereographic, to_vectors

_PLACES_PER_CELL = 2
_FEWEST_CELLS, _USUAL_CELLS, _FINEST_CELLS, _MOST_CELLS = 100, 20_000, 100_000, 2_000_000
_OUTLINED_PLACES = 10_000
_WIDEST_BAY = 8  # The outline follows any bay that is wider than this many of the gaps between events.
_LEAST_SIDE_M = 1.0
_LATTICE = (np.arange(89) * [[1], [55]] % 89 + 0.5) / 89  # Fibonacci's lattice samples a square evenly.


class EventCells(NamedTuple):
    """The cells that reach into the area, or that hold an event."""

    side_m: float
    bounds: Floats  # Its rows are west, south, east and north.
    shares: Floats  # So much of each cell lies in the area.
    of_rows: Ints  # This is each event's cell, or -1 if it is outside the area.


def count_events(method: HotSpotsMethod, sample: Sample) -> EventCells:
    """Lay the grid over the area, and find each event's cell."""
    if not isinstance(space := sample.space, Ellipsoid):
        raise InputError(f"Events are counted in cells on the globe. Leave out {option('metric')}.")
    lonlat, is_inside = space.coordinates(sample.points), np.full(len(sample.weights), True)
    if method.area is not None:
        area = _read_area(method.area)
        if not (is_inside := shapely.intersects_xy(area, lonlat)).any():
            raise NothingToTestError("no event lies within the area")
        if not is_inside.all():
            notice(f"Events outside {option('area')}, which aren't tested: {(~is_inside).sum():,}.")
    places = sample.points[:, merge_places(space, sample.points, 1.0 * is_inside)[0]]
    if method.area is None:
        area = _outline(space.coordinates(places), space.geod)
    size_m2 = area_m2(area, space.geod)
    side_m = _usual_side_m(space, places, size_m2) if method.cell is None else to_metres(method.cell, "cell")
    if side_m < (least_m := max(_LEAST_SIDE_M, np.sqrt(size_m2 / _MOST_CELLS))):
        raise InputError(
            f"{option('cell')} is too small for this area. Make it {np.ceil(least_m):.0f}m or more."
        )
    grid, of_rows = Grid(side_m, space.geod), np.full(len(lonlat), -1)
    own = grid.cells_at(*lonlat[is_inside].T)
    cells = np.union1d(grid.cells_over(area), own)
    of_rows[is_inside], bounds = cells.searchsorted(own), grid.bounds(cells)
    return EventCells(side_m, bounds, _shares_inside(area, bounds), of_rows)


def _read_area(given: Any) -> shapely.Geometry:
    if is_geo_object(given):
        shapes = shapes_on_world_map(densified(Features.from_geo_object(given)))
        if not (area := polygonal(shapely.union_all(repaired(shapes)))).is_empty:
            shapely.prepare(area := shapely.segmentize(shapely.force_2d(area), 1))
            return area
    raise InputError(f"{option('area')} must be a polygon, or a layer of them.", keyword="area")


def _outline(lonlat: Floats, geod: Geod) -> shapely.Geometry:
    """A concave hull. A convex one would take in bays with no events, and make all the rest seem hot."""
    plane = stereographic(to_vectors(*lonlat.T))
    is_used = np.arange(len(plane)) % (1 + len(plane) // _OUTLINED_PLACES) == 0
    convex = shapely.convex_hull(shapely.linestrings(np.vstack([plane, plane[:1]])))
    if convex.area <= 1e-6 * convex.length**2:
        raise NothingToTestError("the events lie along one line, and so outline no area")
    gap = np.sqrt(convex.area / is_used.sum())
    longest = np.hypot(*np.diff(shapely.get_coordinates(convex), axis=0).T).max()
    for _ in range(1 + (not is_used.all())):  # The places that a sample's hull misses settle its edge.
        hull = shapely.concave_hull(shapely.multipoints(plane[is_used]), min(1, _WIDEST_BAY * gap / longest))
        shapely.prepare(hull)
        is_used |= ~shapely.intersects_xy(hull, plane)
    ring = shapely.get_coordinates(shapely.orient_polygons(hull))
    corners = lonlat[is_used][KDTree(plane[is_used]).query(ring)[1]]
    vertices = geodesics(corners[:-1], corners[1:], geod, min(gap, 0.01))[0]
    shapely.prepare(area := fill_ring(vertices, left_side=np.hypot(*plane.T).max() > 0.98))
    return area


def _usual_side_m(space: Ellipsoid, places: Floats, size_m2: float) -> float:
    """A size for a few places to a cell, made smaller while any peak of events fits into a single cell.

    Shuffling cells can't show that one alone is unusual, since it stays as full wherever it goes.
    """
    n_places, (lon, lat), index = places.shape[1], space.coordinates(places).T, None
    n_cells = np.clip(n_places / _PLACES_PER_CELL, _FEWEST_CELLS, _USUAL_CELLS)
    while True:
        side_m = max(_LEAST_SIDE_M, float(f"{np.sqrt(size_m2 / n_cells):.2g}"))
        cells = Grid(side_m, space.geod).cells_at(lon, lat)
        _, firsts, counts = np.unique(cells, return_index=True, return_counts=True)
        is_peak = counts > 10 + 4 * n_places / n_cells
        if not is_peak.any() or (n_cells := 2 * n_cells) > _FINEST_CELLS:
            return side_m
        index = index or KDTree(places[:3].T, balanced_tree=False)
        around = index.query_ball_point(index.data[firsts[is_peak]], 2 * side_m, return_length=True)
        if (3 * counts[is_peak] <= around).all():
            return side_m


def _shares_inside(area: shapely.Geometry, bounds: Floats) -> Floats:
    """How much of each cell lies in the area. None has less than half a sample's worth."""
    shares, on_edge = np.ones(bounds.shape[1]), ~shapely.contains(area, shapely.box(*bounds))
    low, high = bounds[:, on_edge, np.newaxis].reshape(2, 2, -1, 1)
    lon, lat = low + (high - low) * _LATTICE[:, np.newaxis]
    shares[on_edge] = shapely.intersects_xy(area, lon, lat).mean(axis=1)
    return shares.clip(0.5 / _LATTICE.shape[1])
