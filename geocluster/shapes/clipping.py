"""What territories can be clipped to, and users' own layers in EPSG:4326."""

from typing import Any

import geopandas
import numpy as np
import shapely
from pyproj import CRS, Geod

from geocluster.arrays import Floats
from geocluster.coordinates.features import Features, has_nan
from geocluster.coordinates.world_map import densified, shapes_on_world_map
from geocluster.errors import InputError, option
from geocluster.shapes.countries import countries_holding, countries_meeting
from geocluster.shapes.hull import convex_hull
from geocluster.shapes.lookup import holding, nearest_edges
from geocluster.shapes.natural_earth import natural_earth
from geocluster.sphere.curves import geod_forward
from geocluster.sphere.edges import notice_ambiguous_boxes
from geocluster.sphere.parts import Geometries, polygonal, repaired, single_parts, with_edges_up_to
from geocluster.sphere.seams import cut_at_seams
from geocluster.sphere.vectors import to_vectors
from geocluster.threads import map_threads

CLIP_NAMES = ("land", "data", "countries")

_SURROUNDINGS_SHARE = 0.05
_LEAST_SURROUNDINGS_M = 50.0
_COAST_ERROR_M = 5_000.0
_ISLET_M = 500.0


def layer_in_degrees(layer: Any, keyword: str) -> Geometries:
    """The geometries of the layer given for the option `keyword`, valid and in EPSG:4326."""
    if isinstance(layer, shapely.Geometry):
        layer = geopandas.GeoSeries([layer])
    if not isinstance(layer, geopandas.GeoDataFrame | geopandas.GeoSeries):
        raise InputError(
            f"{option(keyword)} must be a GeoDataFrame, a GeoSeries or a geometry; got {layer!r:.60}."
        )
    features = Features.from_geo_object(layer)
    if features.crs is None or features.crs.is_geographic:
        notice_ambiguous_boxes(features.shapes, f"the layer for {option(keyword)}")
    shapes = features.shapes[~(shapely.is_missing(features.shapes) | shapely.is_empty(features.shapes))]
    shapes = _within_poles(shapely.force_2d(shapes), features.crs)
    try:
        geometries = shapes_on_world_map(densified(Features(features.crs, shapes=shapes)))
    except InputError:
        geometries = None
    if geometries is None or has_nan(geometries).any():
        raise InputError(f"The layer for {option(keyword)} has coordinates off the globe. Set its true CRS.")
    # Long edges are divided now. Once a wide box is clipped, they would be read the short way round.
    return repaired(with_edges_up_to(geometries, 90))


def _within_poles(shapes: Geometries, crs: CRS | None) -> Geometries:
    """The shapes, with latitudes just past a pole moved onto it. Layers traced from rasters have those."""
    if crs is not None and not crs.is_geographic:
        return shapes
    xy = shapely.get_coordinates(shapes)
    xy[:, 1] = np.where(np.abs(xy[:, 1]) <= 90.001, xy[:, 1].clip(-90, 90), xy[:, 1])
    return shapely.set_coordinates(shapes, xy)


def read_clip(
    clip: Any, data: Floats, rows: Floats, geod: Geod, areas: Geometries | None = None
) -> Geometries | None:
    """Polygons that don't overlap, or None for the whole globe.

    `data` are the (lon, lat) that "data" surrounds, and `rows` those that "land" and "countries" must hold.
    If the rows cover `areas`, the countries are all those that these reach into.
    """
    if clip is None:
        return None
    if not isinstance(clip, str):
        geometries = layer_in_degrees(clip, "clip")
        if not shapely.area(geometries).any():
            raise InputError(f"The layer for {option('clip')} has no polygons.")
        return shapely.get_parts(polygonal(shapely.union_all(geometries)))
    data, rows = (places[np.isfinite(places[:, 0])] for places in (data, rows))
    if clip.lower() == "land":
        return land_with_rows(natural_earth("land"), rows, geod)
    if clip.lower() == "countries":
        if areas is None:
            countries = countries_holding(rows if len(rows) else data, geod)
        else:
            countries = countries_meeting(areas)
        return land_with_rows(
            shapely.get_parts(polygonal(shapely.disjoint_subset_union_all(countries))), rows, geod
        )
    if clip.lower() != "data":
        raise InputError(
            f"{option('clip')} must be 'land', 'data', 'countries' or a polygon layer; got {clip!r}."
        )
    if not len(data):
        return None
    return shapely.get_parts(
        convex_hull(data, geod, margin_share=_SURROUNDINGS_SHARE, least_margin_m=_LEAST_SURROUNDINGS_M)
    )


def land_with_rows(land: Geometries, rows: Floats, geod: Geod) -> Geometries:
    """The land, with a disc added for each row that its coast leaves at sea. A near disc joins the coast."""
    rows = rows[holding(rows, land) < 0]
    if not len(rows):
        return land
    # Rows are thinned to one in each cell of a 3D grid, which is small enough for one disc to cover.
    cubes = np.floor(to_vectors(*rows.T) * geod.a / (_ISLET_M / 2)).astype(np.int64) @ [2**40, 2**20, 1]
    rows = rows[np.unique(cubes, return_index=True)[1]]
    gap_m = np.nan_to_num(nearest_edges(rows, land, geod, _COAST_ERROR_M)[1], posinf=0)
    azimuths, corners = np.linspace(0, 360, 12, endpoint=False), np.repeat(np.arange(len(rows)), 12)
    rims = geod_forward(geod, rows[corners], np.tile(azimuths, len(rows)), 1.05 * gap_m[corners] + _ISLET_M)
    discs = single_parts(cut_at_seams(shapely.polygons(rims.reshape(-1, 12, 2))), 2)[0]
    touched = np.isin(np.arange(len(land)), shapely.STRtree(land).query(discs)[1])
    discs = single_parts(np.array([shapely.disjoint_subset_union_all(discs)]), 2)[0]
    joined = shapely.union(shapely.multipolygons(land[touched]), shapely.multipolygons(discs))
    return np.append(land[~touched], shapely.get_parts(joined))


def clip_polygons(polygons: Geometries, mask: Geometries | None) -> Geometries:
    """The part of each polygon that lies in the mask, if there is one."""
    if mask is None:
        return polygons
    parts, owner = single_parts(polygons, 2)
    part, piece = shapely.STRtree(mask).query(parts)
    parts, pieces = parts[part], mask[piece]
    shapely.prepare(parts)
    shapely.prepare(mask)
    is_large = shapely.get_num_coordinates(pieces) > shapely.get_num_coordinates(parts)
    # GEOS uses the prepared index of the first argument, so the one with more vertices goes there.
    meet = shapely.intersects(np.where(is_large, pieces, parts), np.where(is_large, parts, pieces))
    parts, pieces, owner = parts[meet], pieces[meet], owner[part[meet]]
    covered, within = shapely.covers(parts, pieces), shapely.covers(pieces, parts)
    pieces[within] = parts[within]
    crossing = np.flatnonzero(~covered & ~within).tolist()
    pieces[crossing] = map_threads(lambda at: shapely.intersection(pieces[at], parts[at]), crossing)
    pieces, piece = single_parts(pieces, 2)
    groups = np.split(pieces, np.searchsorted(owner[piece], np.arange(1, len(polygons))))
    clipped = [polygonal(shapely.multipolygons(group)) for group in groups[: len(polygons)]]
    return repaired(np.array(clipped, dtype=object))  # Simplified islands can touch or overlap.
