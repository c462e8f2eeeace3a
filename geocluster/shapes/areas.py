"""The table of polygons that users get, and their areas, pieces and compactness on the ellipsoid."""

from typing import Any

import geopandas
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike
from pyproj import Geod

from geocluster.arrays import Floats, Ints
from geocluster.geometry.adjacency.pairs import components
from geocluster.sphere.edges import subdivided
from geocluster.sphere.parts import Geometries, single_parts

_SEAM_SLACK_DEG = 1e-6
_LONGEST_RISE_DEG = 0.5  # Along an edge that rises less, the area's series is exact to 1 part in 10¹¹.


class _Boundaries:
    """The edges of polygons in EPSG:4326, measured as straight lines in degrees."""

    def __init__(self, polygons: Geometries, geod: Geod) -> None:
        # Exterior rings run anticlockwise, as GeoJSON wants them.
        self.polygons, self._geod = shapely.orient_polygons(polygons), geod
        parts, self._part_owners = single_parts(self.polygons, 2, copy=False)
        rings, part = shapely.get_rings(parts, return_index=True)
        lonlat, ring = shapely.get_coordinates(rings, return_index=True)
        rises = np.abs(np.diff(lonlat[:, 1])) * (np.diff(ring) == 0)
        if (rises > _LONGEST_RISE_DEG).any():
            lonlat, ring = subdivided(lonlat, ring, rises / _LONGEST_RISE_DEG)
        # The step from one ring to the next counts as an edge of no length.
        self._lon, self._lat = lonlat.T
        self._parts, to_radians = part[ring[1:]], (np.diff(ring) == 0) * (np.pi / 180)
        self._run, self._rise = np.diff(self._lon) * to_radians, np.diff(self._lat) * to_radians
        self._sine = np.sin(np.radians(self._lat[1:]) - self._rise / 2)

    def measures(self) -> dict[str, Any]:
        """The columns of `measure_territories`."""
        geod, owners, square = self._geod, self._part_owners, self._sine**2
        flatness = 1 - geod.es * square
        across, along = self._run**2 * (1 - square), (self._rise * (1 - geod.es) / flatness) ** 2
        lengths_m = geod.a * np.sqrt((across + along) / flatness)
        east, west, shared = self._shared_cuts()
        np.subtract.at(lengths_m, east, 2 * lengths_m[east] * shared)
        with np.errstate(divide="ignore", invalid="ignore"):  # A region of most of the globe would pass 1.
            compactness = np.minimum(4 * np.pi * self.areas_m2() / self._totals(lengths_m) ** 2, 1)
        piece = components(self._parts[[east, west]], len(owners))
        pieces = np.bincount(owners[np.unique(piece, return_index=True)[1]], minlength=len(self.polygons))
        return {"pieces": pieces, "compactness": compactness}

    def areas_m2(self) -> Floats:
        """Each polygon's area, by Green's theorem."""
        # Geod's own area reads edges as geodesics, and wraps round at half the globe.
        sine, square, es = self._sine, self._sine**2, self._geod.es
        inverse = 1 / (1 - es * square)
        # `zone` is the area from the equator to a parallel, and `bend` is its second derivative by latitude.
        zone = (sine * inverse + (np.arctanh(np.sqrt(es) * sine) / np.sqrt(es) if es else sine)) / 2
        bend = sine * inverse * inverse * (4 * es * (1 - square) * inverse - 1)
        return -(self._geod.b**2) * self._totals(self._run * (zone + bend * self._rise**2 / 24))

    def _totals(self, values: Floats) -> Floats:
        """The sum of the values of each polygon's edges."""
        by_part = np.bincount(self._parts, values, len(self._part_owners))
        return np.bincount(self._part_owners, by_part, len(self.polygons)).astype(np.float64)

    def _shared_cuts(self) -> tuple[Ints, Ints, Floats]:
        """The edges of one polygon that face each other across 180°, and what share of the eastern does."""
        on_seam = np.abs(self._lon) > 180 - _SEAM_SLACK_DEG
        cuts = np.flatnonzero(on_seam[:-1] & on_seam[1:] & (self._rise != 0))
        low, high = np.sort([self._lat[cuts], self._lat[cuts + 1]], axis=0)
        owner = self._part_owners[self._parts[cuts]]
        spans = shapely.box(owner, low, owner + 0.5, high)
        east, west = (np.flatnonzero(side * self._lon[cuts] > 0) for side in (1, -1))
        first, second = shapely.STRtree(spans[west]).query(spans[east])
        east, west = east[first], west[second]
        shared = (np.minimum(high[east], high[west]) - np.maximum(low[east], low[west])) / (high - low)[east]
        return cuts[east[shared > 0]], cuts[west[shared > 0]], shared[shared > 0]


def polygon_table(cluster: Ints, polygons: Geometries, geod: Geod) -> geopandas.GeoDataFrame:
    """A row for each cluster, with `cluster`, `area_km2` and its polygon in EPSG:4326."""
    boundaries = _Boundaries(polygons, geod)
    columns = {"cluster": cluster.astype(np.int64), "area_km2": boundaries.areas_m2() / 1e6}
    return geopandas.GeoDataFrame(columns, geometry=boundaries.polygons, crs=4326)


def measure_territories(polygons: ArrayLike, *, geod: Geod) -> pd.DataFrame:
    """The number of `pieces` and the `compactness` of each polygon in EPSG:4326.

    Compactness is Polsby and Popper's 4π area / perimeter², on the ellipsoid: 1 for a disc, and NaN for an
    empty polygon. A cut along 180° or a pole is no border, and makes no extra piece.

    >>> halves = shapely.MultiPolygon([shapely.box(179, -1, 180, 1), shapely.box(-180, -1, -179, 1)])
    >>> measure_territories([halves], geod=Geod(ellps="WGS84")).round(2).to_dict("records")
    [{'pieces': 1, 'compactness': 0.79}]
    """
    return pd.DataFrame(_Boundaries(np.array(polygons, dtype=object), geod).measures())
