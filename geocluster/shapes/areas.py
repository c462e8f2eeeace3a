"""The table of polygons that users get, with areas on the ellipsoid."""

import geopandas
import numpy as np
import shapely
from pyproj import Geod

from geocluster.arrays import Floats, Ints
from geocluster.sphere.parts import Geometries


def polygon_table(cluster: Ints, polygons: Geometries, geod: Geod) -> geopandas.GeoDataFrame:
    """A row for each cluster, with exterior rings anticlockwise, as GeoJSON wants them."""
    polygons = shapely.orient_polygons(polygons)
    columns = {"cluster": cluster.astype(np.int64), "area_km2": _areas_m2(polygons, geod) / 1e6}
    return geopandas.GeoDataFrame(columns, geometry=geopandas.GeoSeries(polygons, crs=4326))


def _areas_m2(polygons: Geometries, geod: Geod) -> Floats:
    # Green's theorem along edges that are straight in degrees. Geod's own area reads edges as geodesics
    # and wraps round at half the globe, and neither suits a polygon that is closed along 180° or a pole.
    parts, polygon_of_part = shapely.get_parts(polygons, return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    lonlat, ring = shapely.get_coordinates(rings, return_index=True)
    edge = np.flatnonzero(np.diff(ring) == 0)
    start, step = np.radians(lonlat[edge]), np.radians(lonlat[edge + 1] - lonlat[edge])
    zone_m2 = sum(
        weight / 2 * _zone_m2(start[:, 1] + step[:, 1] * (node + 1) / 2, geod)
        for node, weight in zip(*np.polynomial.legendre.leggauss(6), strict=True)
    )
    owner = polygon_of_part[part_of_ring[ring[edge]]]
    return np.bincount(owner, -step[:, 0] * zone_m2, minlength=len(polygons)).astype(np.float64)


def _zone_m2(lat_rad: Floats, geod: Geod) -> Floats:
    """The area between the equator and a parallel, per radian of longitude."""
    sine, eccentricity = np.sin(lat_rad), np.sqrt(geod.es)
    stretched = np.arctanh(eccentricity * sine) / eccentricity if eccentricity else sine
    return geod.b**2 / 2 * (sine / (1 - geod.es * sine**2) + stretched)
