"""A grid of equal-area cells over the whole ellipsoid.

It is an igloo grid: bands of latitude, each cut into as many cells as makes them nearly square. A cell is a
box in degrees, so none crosses 180° or a pole, and every layer gets the same cells for one size.
"""

import numpy as np
import shapely
from pyproj import Geod, Proj

from geocluster.arrays import Floats, Ints
from geocluster.sphere.curves import runs
from geocluster.sphere.parts import single_parts


class Grid:
    """Cells are numbered eastward along each band, and bands from the South Pole.

    >>> grid = Grid(1_000_000, Geod(ellps="WGS84"))
    >>> grid.bounds(grid.cells_at(np.array([179.0]), np.array([90.0]))).round().tolist()
    [[60.0], [81.0], [180.0], [90.0]]
    """

    def __init__(self, side_m: float, geod: Geod) -> None:
        self._cylinder = _equal_area(geod)
        self._pole_m = self._cylinder(0, 90)[1]
        self._n_cells = max(2, round(4 * np.pi * geod.a * self._pole_m / side_m**2))
        self._n_bands = round(np.sqrt(np.pi * self._n_cells) / 2)

    def cells_at(self, lon: Floats, lat: Floats) -> Ints:
        """The cell that holds each place."""
        first, count = self._extents(self._bands_at(lat))
        return first + ((lon + 180) / 360 % 1 * count).astype(np.int64).clip(max=count - 1)

    def cells_over(self, area: shapely.Geometry) -> Ints:
        """The cells that a polygon in degrees reaches into."""
        lowest, highest = self._bands_at(np.array(area.bounds[1::2]))
        first, count = self._extents(np.arange(lowest, highest + 1))
        strips = shapely.box(-180, self._latitudes(first), 180, self._latitudes(first + count))
        pieces, band = single_parts(shapely.intersection(strips, area), 2)
        west, east = (shapely.bounds(pieces).T[::2] + 180) / 360 * count[band]
        piece, rank = runs((np.ceil(east) - np.floor(west)).astype(np.int64))
        return np.unique((first[band] + west.astype(np.int64))[piece] + rank)

    def bounds(self, cells: Ints) -> Floats:
        """The cells' west, south, east and north, a row each."""
        first, count = self._extents(self._bands(cells.astype(np.float64) + 0.5))
        west, east = (360 * (cells - first + side) / count - 180 for side in (0, 1))
        return np.array([west, self._latitudes(first), east, self._latitudes(first + count)])

    def _extents(self, bands: Ints) -> tuple[Ints, Ints]:
        """Each band's first cell, and how many it has."""
        angles = np.pi / 2 * np.array([bands, bands + 1]) / self._n_bands
        first, following = np.round(self._n_cells * np.sin(angles) ** 2).astype(np.int64)
        return first, following - first

    def _bands_at(self, lat: Floats) -> Ints:
        return self._bands(self._n_cells * (1 + self._cylinder(0 * lat, lat)[1] / self._pole_m) / 2)

    def _bands(self, ranks: Floats) -> Ints:
        """The band of each parallel that has so many cells' worth of area to its south."""
        ranks = np.clip(ranks, 0, self._n_cells - 0.5)
        bands = (np.arcsin(np.sqrt(ranks / self._n_cells)) * 2 / np.pi * self._n_bands).astype(np.int64)
        first, count = self._extents(bands)
        return bands - (ranks < first) + (ranks >= first + count)

    def _latitudes(self, ranks: Ints) -> Floats:
        sines = 2 * ranks / self._n_cells - 1
        lat = self._cylinder(0 * sines, self._pole_m * sines * (np.abs(sines) < 1), inverse=True)[1]
        return np.where(np.abs(sines) < 1, lat, 90 * sines)


def area_m2(area: shapely.Geometry, geod: Geod) -> float:
    """The area of a polygon in degrees whose edges are short."""
    return shapely.transform(area, _equal_area(geod), interleaved=False).area


def _equal_area(geod: Geod) -> Proj:
    return Proj(proj="cea", a=geod.a, b=geod.b)
