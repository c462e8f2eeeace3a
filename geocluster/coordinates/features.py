"""A layer's geometry, in whichever form it arrived. The other forms are made only when asked for."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyproj import CRS

from geocluster.arrays import Bools, Floats, Ints
from geocluster.coordinates import wkb as binary
from geocluster.coordinates.crs import is_on_earth, is_wgs84, read_crs, to_lonlat, transform
from geocluster.coordinates.degrees import refuse_infinite, refuse_out_of_range
from geocluster.coordinates.locations import representative_lonlat
from geocluster.coordinates.paths import Paths
from geocluster.errors import ROWS, InputError


class Features:
    """One geometry per row, given as point coordinates, as WKB or as shapely objects.

    `unplaced` flags rows whose geometry is no place, such as a point at -9999. It stays as it came in `xy`,
    `wkb` and `shapes`, and is left out of whatever is converted to longitude and latitude.
    """

    def __init__(
        self,
        crs: CRS | None,
        *,
        xy: tuple[Floats, Floats] | None = None,
        wkb: pa.Array | None = None,
        shapes: np.ndarray | None = None,
        spherical_edges: bool = False,
        unplaced: Bools | None = None,
    ) -> None:
        self.crs, self.spherical_edges = crs, spherical_edges
        self._xy, self._wkb, self._shapes = xy, wkb, shapes
        self.unplaced = unplaced

    @classmethod
    def from_geo_object(cls, data: Any, crs: Any = None) -> "Features":
        """Take the geometry of a geopandas object or of shapely objects. `crs` overrides their own."""
        if hasattr(data, "to_crs"):
            crs = data.crs if crs is None else crs
            data = getattr(data, "geometry", data)
        shapes = np.atleast_1d(np.asarray(data, dtype=object))
        if not (valid := shapely.is_valid_input(shapes)).all():
            raise InputError(
                f"There is something other than geometry in {ROWS}.", rows=np.flatnonzero(~valid)
            )
        return cls(read_crs(crs), shapes=shapes)

    def with_crs(self, crs: CRS | None) -> "Features":
        """The same coordinates, declared to be in `crs`."""
        declared = copy(self)
        declared.crs = crs
        return declared

    def with_unplaced(self, unplaced: Bools) -> "Features":
        """The same features, with these rows flagged as no place."""
        flagged = copy(self)
        flagged.unplaced = unplaced if unplaced.any() else None
        return flagged

    def take(self, rows: Ints | slice) -> "Features":
        """Some of the features, in the form that they have."""
        return Features(
            self.crs,
            xy=None if self._xy is None else (self._xy[0][rows], self._xy[1][rows]),
            wkb=None
            if self._wkb is None
            else self._wkb[rows]
            if isinstance(rows, slice)
            else self._wkb.take(rows),
            shapes=None if self._shapes is None else self._shapes[rows],
            spherical_edges=self.spherical_edges,
            unplaced=None if self.unplaced is None else self.unplaced[rows],
        )

    def placed_only(self) -> "Features":
        """The same features, with no geometry in place of one that is unplaced."""
        return self if self.unplaced is None else self._without(self.unplaced)

    def restore_unplaced(self, converted: np.ndarray) -> np.ndarray:
        """Put the unplaced geometry back, as it came, among shapes that were converted for a file."""
        if self.unplaced is None:
            return converted
        return np.where(self.unplaced & ~has_nan(self.shapes), self.shapes, converted)

    def without_blanks(self) -> "Features":
        """The same features, with no geometry in place of one that is empty or isn't finite."""
        if self.xy is not None:
            blank = ~(np.isfinite(self.xy[0]) & np.isfinite(self.xy[1]))
        else:
            blank = np.isnan(self.paths.widths)
        return self._without(blank) if blank.any() else self

    def _without(self, rows: Bools) -> "Features":
        kept = Features(self.crs, spherical_edges=self.spherical_edges)
        if self._xy is not None:
            kept._xy = np.where(rows, np.nan, self._xy[0]), np.where(rows, np.nan, self._xy[1])
        kept._wkb = None if self._wkb is None else pc.if_else(rows, None, self._wkb)
        kept._shapes = None if self._shapes is None else np.where(rows, np.array(None), self._shapes)
        return kept if self.unplaced is None else kept.with_unplaced(self.unplaced & ~rows)

    @cached_property
    def xy(self) -> tuple[Floats, Floats] | None:
        """The coordinates in their own CRS (NaN where there are none), if every feature is a point."""
        if self._xy is not None:
            return self._xy
        if self._wkb is not None and (xy := binary.point_coordinates(self._wkb)) is not None:
            return xy
        if not shapely.is_empty(self.shapes[shapely.get_type_id(self.shapes) > 0]).all():
            return None
        x, y = shapely.bounds(self.shapes).T[:2].copy()  # This is quicker than `get_coordinates`.
        return x, y

    @cached_property
    def shapes(self) -> np.ndarray:
        """Shapely objects, with None for a row that has no geometry."""
        if self._shapes is not None:
            return self._shapes
        if self._xy is not None:
            x, y = self._xy
            with np.errstate(invalid="ignore"):
                return np.where(np.isnan(x) | np.isnan(y), np.array(None), shapely.points(x, y))
        shapes = binary.parse_wkb(self.wkb)
        damaged = shapely.is_missing(shapes) & np.asarray(self.wkb.is_valid())
        if damaged.any():
            raise InputError(f"The geometry is damaged in {ROWS}.", rows=np.flatnonzero(damaged))
        return shapes

    @cached_property
    def paths(self) -> Paths:
        """The vertices of the points, lines and rings."""
        return Paths.of_shapes(self.shapes)

    @cached_property
    def wkb(self) -> pa.Array:
        """ISO well-known binary, null for a row that has no geometry."""
        if self._wkb is not None:
            return self._wkb
        if self._xy is not None:
            return binary.from_points(*self._xy)
        return pa.array(shapely.to_wkb(self.shapes, flavor="iso"), pa.large_binary())

    @cached_property
    def type_codes(self) -> Ints:
        """The distinct ISO codes of the geometry types present."""
        return binary.type_codes(self.wkb)

    @property
    def on_earth(self) -> bool:
        """Whether the features have a CRS that says where on the Earth they are."""
        return is_on_earth(self.crs)

    @property
    def are_flat_points(self) -> bool:
        """Whether the features came as coordinates, or as WKB that holds only points with no height."""
        return self._xy is not None or (self._wkb is not None and set(self.type_codes) == {1})

    def lonlat(self) -> tuple[Floats, Floats]:
        """One location per row in WGS84 degrees, NaN where there is none. Points aren't range-checked."""
        if self.unplaced is not None:
            return self.placed_only().lonlat()
        if self.crs is not None and self.crs.is_geocentric and self._xy is None:
            return self.in_wgs84().lonlat()
        if self.xy is not None:
            return to_lonlat(*self.xy, self.crs)
        return representative_lonlat(self.paths, self.crs, spherical_edges=self.spherical_edges)

    def in_wgs84(self) -> "Features":
        """The same features with their vertices in WGS84 degrees. Heights are kept."""
        if self.unplaced is not None:
            return self.placed_only().in_wgs84()
        if self.are_flat_points and self.xy is not None:
            lon, lat = to_lonlat(*self.xy, self.crs)
            refuse_out_of_range(lon, lat)
            return Features(None, xy=(lon, lat))
        vertices, rows = shapely.get_coordinates(self.shapes, include_z=True, return_index=True)
        x, y, z = vertices.T
        if self.crs is None or is_wgs84(self.crs):
            refuse_infinite(x, y, rows)
            refuse_out_of_range(x, y, rows)
            return self
        if self.crs.is_geocentric:
            vertices = np.column_stack(transform(self.crs, x, y, z))
        else:
            vertices = np.column_stack([*to_lonlat(x, y, self.crs, rows), z])
        return Features(None, shapes=shapely.set_coordinates(self.shapes.copy(), vertices))


def has_nan(shapes: np.ndarray) -> Bools:
    """Which shapes have NaN or infinity for an x or a y, and so no location."""
    vertices, rows = shapely.get_coordinates(shapes, return_index=True)
    return np.bincount(rows, ~np.isfinite(vertices).all(axis=1), len(shapes)) > 0
