"""The table of polygons that users get, and their areas, pieces and compactness on the ellipsoid."""

import geopandas
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike
from pyproj import Geod

from geocluster.arrays import Floats, Ints
from geocluster.geometry.adjacency.pairs import components
from geocluster.sphere.curves import geod_inverse
from geocluster.sphere.parts import Geometries, single_parts, straight_edges, with_edges_up_to

_SEAM_SLACK_DEG = 1e-6
_SHORT_EDGE_RAD = 0.001  # Along a shorter edge, two of Gauss's nodes are exact but for rounding.


def polygon_table(cluster: Ints, polygons: Geometries, geod: Geod) -> geopandas.GeoDataFrame:
    """A row for each cluster, with exterior rings anticlockwise, as GeoJSON wants them."""
    polygons = shapely.orient_polygons(polygons)
    columns = {"cluster": cluster.astype(np.int64), "area_km2": _areas_m2(polygons, geod) / 1e6}
    return geopandas.GeoDataFrame(columns, geometry=geopandas.GeoSeries(polygons, crs=4326))


def measure_territories(polygons: ArrayLike, *, geod: Geod) -> pd.DataFrame:
    """The number of `pieces` and the `compactness` of each polygon in EPSG:4326.

    Compactness is Polsby and Popper's 4π area / perimeter², on the ellipsoid: 1 for a disc, and NaN for an
    empty polygon. A cut along 180° or a pole is no border, and makes no extra piece.

    >>> halves = shapely.MultiPolygon([shapely.box(179, -1, 180, 1), shapely.box(-180, -1, -179, 1)])
    >>> measure_territories([halves], geod=Geod(ellps="WGS84")).round(2).to_dict("records")
    [{'pieces': 1, 'compactness': 0.79}]
    """
    shapes = shapely.orient_polygons(np.array(polygons, dtype=object))
    parts, owner = single_parts(shapes, 2)
    edges, part = straight_edges(with_edges_up_to(parts, 0.5))
    is_cut = (np.abs(edges[..., 0]) > 180 - _SEAM_SLACK_DEG).all(axis=1)
    lengths_m = geod_inverse(geod, edges[:, 0], edges[:, 1])[2]
    perimeters_m = np.bincount(owner[part], lengths_m, len(shapes)).astype(np.float64)
    # Where a polygon lies on both sides of 180°, the two edges along it are inside it.
    east, west = (np.flatnonzero(is_cut & (side * edges[:, 0, 0] > 0)) for side in (1, -1))
    low, high = np.sort(edges[..., 1], axis=1).T
    spans = [shapely.box(owner[part[on]], low[on], owner[part[on]] + 0.5, high[on]) for on in (east, west)]
    first, second = shapely.STRtree(spans[1]).query(spans[0])
    east, west = east[first], west[second]
    shared_deg = np.minimum(high[east], high[west]) - np.maximum(low[east], low[west])
    east, west, shared_deg = (column[shared_deg > 0] for column in (east, west, shared_deg))
    np.subtract.at(perimeters_m, owner[part[east]], 2 * lengths_m[east] * shared_deg / (high - low)[east])
    piece = components(part[[east, west]], len(parts))
    areas_m2 = _areas_m2(shapes, geod)
    with np.errstate(divide="ignore", invalid="ignore"):  # A region of most of the globe would pass 1.
        compactness = np.minimum(4 * np.pi * areas_m2 / perimeters_m**2, 1)
    pieces = np.bincount(owner[np.unique(piece, return_index=True)[1]], minlength=len(shapes))
    return pd.DataFrame({"pieces": pieces, "compactness": compactness})


def _areas_m2(polygons: Geometries, geod: Geod) -> Floats:
    # This is Green's theorem along edges that are straight in degrees. Geod's own area reads edges as
    # geodesics and wraps round at half the globe, which doesn't suit a polygon closed along 180° or a pole.
    edges, owner = straight_edges(polygons)
    start, step = np.radians(edges[:, 0]), np.radians(edges[:, 1] - edges[:, 0])
    zone_m2, is_short = np.empty(len(edges)), np.abs(step[:, 1]) < _SHORT_EDGE_RAD
    for some, n_nodes in ((is_short, 2), (~is_short, 6)):
        first, rise = start[some, 1], step[some, 1]
        zone_m2[some] = sum(
            weight / 2 * _zone_m2(first + rise * (node + 1) / 2, geod)
            for node, weight in zip(*np.polynomial.legendre.leggauss(n_nodes), strict=True)
        )
    return np.bincount(owner, -step[:, 0] * zone_m2, minlength=len(polygons)).astype(np.float64)


def _zone_m2(lat_rad: Floats, geod: Geod) -> Floats:
    """The area between the equator and a parallel, per radian of longitude."""
    sine, eccentricity = np.sin(lat_rad), np.sqrt(geod.es)
    stretched = np.arctanh(eccentricity * sine) / eccentricity if eccentricity else sine
    return geod.b**2 / 2 * (sine / (1 - geod.es * sine**2) + stretched)
