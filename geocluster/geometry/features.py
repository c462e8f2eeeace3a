"""A layer's geometry, in whichever form it arrived. The other forms are made only when asked for."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyproj import CRS

from geocluster.arrays import Bools, Floats, Ints
from geocluster.errors import InputError, name_rows
from geocluster.geometry import wkb as binary
from geocluster.geometry.crs import is_wgs84, read_crs, to_lonlat, transformer_to_wgs84
from geocluster.geometry.degrees import refuse_infinite, refuse_out_of_range
from geocluster.geometry.locations import representative_lonlat


class Features:
    """One geometry per row, given as point coordinates, as WKB or as shapely objects."""

    def __init__(
        self,
        crs: CRS | None,
        *,
        xy: tuple[Floats, Floats] | None = None,
        wkb: pa.Array | None = None,
        shapes: np.ndarray | None = None,
        spherical_edges: bool = False,
    ) -> None:
        self.crs, self.spherical_edges = crs, spherical_edges
        self._xy, self._wkb, self._shapes = xy, wkb, shapes

    @classmethod
    def from_geo_object(cls, data: Any, crs: Any = None) -> "Features":
        """Take the geometry of a geopandas object or of shapely objects. `crs` overrides their own."""
        if hasattr(data, "to_crs"):
            crs = data.crs if crs is None else crs
            data = getattr(data, "geometry", data)
        shapes = np.atleast_1d(np.asarray(data, dtype=object))
        if not (valid := shapely.is_valid_input(shapes)).all():
            raise InputError(
                f"There is something other than geometry in {name_rows(np.flatnonzero(~valid))}."
            )
        return cls(read_crs(crs), shapes=shapes)

    def with_crs(self, crs: CRS | None) -> "Features":
        """The same coordinates, declared to be in `crs`."""
        return Features(
            crs, xy=self._xy, wkb=self._wkb, shapes=self._shapes, spherical_edges=self.spherical_edges
        )

    def without_blanks(self) -> "Features":
        """The same features, with no geometry in place of one that is empty or has a NaN coordinate."""
        if self.xy is not None:
            blank = np.isnan(self.xy[0]) | np.isnan(self.xy[1])
        else:
            blank = shapely.is_empty(self.shapes) | has_nan(self.shapes)
        return Features(self.crs, wkb=pc.if_else(blank, None, self.wkb)) if blank.any() else self

    @cached_property
    def xy(self) -> tuple[Floats, Floats] | None:
        """The coordinates in their own CRS (NaN where there are none), if every feature is a point."""
        if self._xy is not None:
            return self._xy
        if self._wkb is not None and (xy := binary.point_coordinates(self._wkb)) is not None:
            return xy
        filled = ~(shapely.is_missing(self.shapes) | shapely.is_empty(self.shapes))
        if (shapely.get_type_id(self.shapes[filled]) != shapely.GeometryType.POINT).any():
            return None
        x, y = np.full((2, len(filled)), np.nan)
        x[filled], y[filled] = shapely.get_coordinates(self.shapes[filled]).T
        return x, y

    @cached_property
    def shapes(self) -> np.ndarray:
        """Shapely objects, with None for a row that has no geometry."""
        if self._shapes is not None:
            return self._shapes
        with np.errstate(invalid="ignore"):
            if self._xy is not None:
                x, y = self._xy
                return np.where(np.isnan(x) | np.isnan(y), np.array(None), shapely.points(x, y))
            shapes = shapely.from_wkb(self.wkb.to_numpy(zero_copy_only=False), on_invalid="fix")
        damaged = shapely.is_missing(shapes) & np.asarray(self.wkb.is_valid())
        if damaged.any():
            raise InputError(f"The geometry is damaged in {name_rows(np.flatnonzero(damaged))}.")
        return shapes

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

    def lonlat(self) -> tuple[Floats, Floats]:
        """One location per row in WGS84 degrees, NaN where there is none. Points aren't range-checked."""
        if self.crs is not None and self.crs.is_geocentric and self._xy is None:
            return self.in_wgs84().lonlat()
        if self.xy is not None:
            return to_lonlat(*self.xy, self.crs)
        return representative_lonlat(self.shapes, self.crs, spherical_edges=self.spherical_edges)

    def in_wgs84(self) -> "Features":
        """The same features with their vertices in WGS84 degrees. Heights are kept."""
        flat_points = self._xy is not None or (self._wkb is not None and set(self.type_codes) == {1})
        if flat_points and self.xy is not None:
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
            vertices = np.column_stack(transformer_to_wgs84(self.crs).transform(*vertices.T.tolist()))
        else:
            vertices = np.column_stack([*to_lonlat(x, y, self.crs, rows), z])
        return Features(None, shapes=shapely.set_coordinates(self.shapes.copy(), vertices))


def has_nan(shapes: np.ndarray) -> Bools:
    """Which shapes have a NaN for an x or a y, and so no location."""
    vertices, rows = shapely.get_coordinates(shapes, return_index=True)
    return np.bincount(rows, np.isnan(vertices).any(axis=1), len(shapes)) > 0
