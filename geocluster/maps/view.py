"""A map's projection and frame, which take places and shapes from degrees into projected units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cartopy.crs as ccrs
import numpy as np
import shapely
from pyproj import Geod, Transformer

from geocluster.arrays import Bools, Floats, Ints
from geocluster.coordinates.offline import proj_offline
from geocluster.shapes.natural_earth import Detail
from geocluster.sphere.curves import geod_inverse
from geocluster.sphere.longitudes import wrap_longitudes
from geocluster.sphere.parts import Geometries, simple_lines
from geocluster.sphere.seams import GLOBE, cut_at_seams

# Natural Earth's finest coast is off by a kilometre or two, which shows in any view smaller than this.
LEAST_COAST_SPAN_DEG = 0.8

_SEAM_GAP_DEG = 1e-7
_FAR = 1e30  # This marks a vertex that the projection can't show, since GEOS refuses NaN.
_WORST_SCALE_ERROR = 0.05


@dataclass(frozen=True)
class View:
    """`outline` is the frame in projected units. A "custom" view has a projection that the user chose."""

    projection: ccrs.Projection
    outline: shapely.Polygon
    kind: Literal["world", "polar", "local", "custom"]
    surroundings: "View | None" = None  # An interactive map draws this much, so that it can be panned.

    @cached_property
    def _transformer(self) -> Transformer:
        # A user's projection may be on another datum. Ours are on WGS84, and this is quicker to set up.
        source = "EPSG:4326" if self.kind == "custom" else self.projection.geodetic_crs
        return Transformer.from_crs(source, self.projection, always_xy=True)

    def _transform(self, rows: Floats, direction: str = "FORWARD") -> Floats:
        with proj_offline():
            return np.column_stack(self._transformer.transform(rows[:, 0], rows[:, 1], direction=direction))

    def to_xy(self, lonlat: Floats) -> Floats:
        """Project rows of (lon, lat). A place that the projection can't show is NaN."""
        xy = self._transform(lonlat)
        xy[~np.isfinite(xy)] = np.nan
        return xy

    def to_lonlat(self, xy: Floats) -> Floats:
        """The places at rows of (x, y); not finite where that is off the globe."""
        return self._transform(xy, "INVERSE")

    @property
    def extent(self) -> Floats:
        """The frame's width and height in projected units."""
        west, south, east, north = self.outline.bounds
        return np.array([east - west, north - south])

    @property
    def is_rectangle(self) -> bool:
        """Whether the frame is a rectangle."""
        return bool(self.outline.area > 0.9999 * self.extent.prod())

    def holds(self, xy: Floats) -> Bools:
        """Which rows of (x, y) are in the frame, or on it."""
        frame = self.outline.buffer(self.extent.max() * 1e-3)
        shapely.prepare(frame)
        return shapely.intersects_xy(frame, *xy.T)

    @cached_property
    def bounds_deg(self) -> tuple[float, float, float, float]:
        """West, south, east and north of what is on show. Across 180°, east is beyond 180."""
        inner = self.outline.buffer(-1e-6 * self.extent.min())
        rim = shapely.get_coordinates(inner.exterior.segmentize(inner.length / 400))
        lon, lat = self.to_lonlat(rim).T
        if self.kind == "world" or not np.isfinite(lon + lat).all() or self._reaches_edge():
            return -180, -90, 180, 90
        lon = np.unwrap(lon, period=360)
        if abs(lon[-1] - lon[0]) < 180:
            return float(lon.min()), float(lat.min()), float(lon.max()), float(lat.max())
        holds_north = self.holds(self.to_xy(np.array([[0.0, 90.0]])))[0]
        return (-180, float(lat.min()), 180, 90) if holds_north else (-180, -90, 180, float(lat.max()))

    def _reaches_edge(self) -> bool:
        domain = self.projection.domain
        # On a small part of Equal Earth, the frame gives true bounds even along the edge of the world.
        if isinstance(self.projection, ccrs.EqualEarth) and self.outline.area < domain.area / 4:
            return False
        return self.kind == "custom" and not shapely.contains_properly(domain, self.outline)

    @cached_property
    def span_deg(self) -> float:
        """About how far the view stretches along its longer side, in degrees of arc."""
        west, south, east, north = self.bounds_deg
        if east - west < 360:
            return max(north - south, (east - west) * float(np.cos(np.radians((north + south) / 2))))
        return 2 * (north - south)

    @property
    def detail(self) -> Detail:
        """The scale of Natural Earth that suits the view."""
        if self.span_deg < 20:
            return "fine"
        return "medium" if self.span_deg < 110 or self.surroundings else "coarse"

    @cached_property
    def window(self) -> shapely.Geometry:
        """A region in degrees that covers the view, and over which the projection has no break."""
        if self.surroundings:
            return self.surroundings.window
        west, south, east, north = self.bounds_deg
        pad_lon, pad_lat = min((east - west) / 30, 180 - (east - west) / 2), (north - south) / 30
        window = shapely.box(
            west - pad_lon, max(south - pad_lat, -90), east + pad_lon, min(north + pad_lat, 90)
        )
        parameters = self.projection.proj4_params
        far_lon = wrap_longitudes(float(parameters.get("lon_0", 0)) + 180)
        if self.kind == "world":
            gap = shapely.box(far_lon - _SEAM_GAP_DEG, -91, far_lon + _SEAM_GAP_DEG, 91)
        elif self.kind == "local":  # The centre's antipode is smeared round the rim, and would flood the map.
            gap = shapely.Point(far_lon, -float(parameters["lat_0"])).buffer(20)
        else:
            gap = shapely.Polygon()
        # Short edges keep a box that is nearly world-wide from being read as a narrow one across 180°.
        window, gap = cut_at_seams(shapely.segmentize(np.array([window, gap]), 90))
        window = GLOBE.intersection(window).difference(gap)
        shapely.prepare(window)
        return window

    def project(self, geometries: Geometries) -> Geometries:
        """Cut valid EPSG:4326 geometries to the window and project them. Those out of view become None."""
        geometries, crossing = geometries.copy(), np.flatnonzero(~shapely.covers(self.window, geometries))
        geometries[crossing[~shapely.intersects(self.window, geometries[crossing])]] = None
        geometries[crossing] = shapely.intersection(geometries[crossing], self.window)
        step_deg = min(1.0, self.span_deg / 40) if self.bounds_deg[2] - self.bounds_deg[0] < 90 else 1.0
        # Only a shape this long can have an edge longer than a step. A ring's are at most half its length.
        long = shapely.length(geometries) > step_deg * shapely.get_dimensions(geometries)
        geometries[long] = shapely.segmentize(geometries[long], step_deg)
        geometries = shapely.orient_polygons(geometries)
        projected = shapely.transform(geometries, lambda lonlat: np.nan_to_num(self.to_xy(lonlat), nan=_FAR))
        if self.kind == "custom":
            for index in self._torn(projected):
                projected[index] = self._project_in_pieces(geometries[index])
        return projected

    def _torn(self, projected: Geometries) -> Ints:
        """The geometries that leave the projection's domain, or jump across one of its cuts."""
        pieces, owner = simple_lines(projected)
        xy, piece = shapely.get_coordinates(pieces, return_index=True)
        jumps = (np.hypot(*np.diff(xy, axis=0).T) > self.extent.max() / 25) & (np.diff(piece) == 0)
        return np.unique(owner[np.concatenate([piece[1:][jumps], piece[xy[:, 0] == _FAR]])])

    def _project_in_pieces(self, geometry: shapely.Geometry) -> shapely.Geometry:
        """Project with cartopy, which knows each projection's cuts but may turn a polygon inside out."""
        pieces = []
        for part in shapely.get_parts(shapely.get_parts(geometry)):
            with proj_offline():
                piece = self.projection.project_geometry(part, ccrs.PlateCarree())
            if isinstance(part, shapely.Polygon) and not piece.is_empty:
                piece = shapely.make_valid(piece, method="structure")
                lonlat = self.to_lonlat(xy := self.grid(15))
                if (shapely.contains_xy(piece, *xy.T) != shapely.contains_xy(part, *lonlat.T)).mean() > 0.5:
                    piece = self.projection.domain.difference(piece)
            pieces.extend(shapely.get_parts(piece))
        return shapely.orient_polygons(shapely.GeometryCollection(pieces))

    def grid(self, n_across: int) -> Floats:
        """Rows of (x, y) spread evenly over the view."""
        steps = (np.arange(n_across) + 0.5) / n_across
        xy = (
            self.outline.bounds[:2]
            + np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) * self.extent
        )
        return xy[shapely.contains_xy(self.outline, *xy.T)]

    def metres_across(self, xy: Floats, geod: Geod) -> Floats:
        """Metres per projected unit from left to right, at each of these places. It is 0 off the map."""
        step = np.array([self.extent.max() / 1_000, 0])
        lengths_m = geod_inverse(geod, self.to_lonlat(xy - step / 2), self.to_lonlat(xy + step / 2))[2]
        return np.where(self.holds(xy), np.nan_to_num(lengths_m / step[0], posinf=0), 0)

    def true_scale(self, geod: Geod) -> float | None:
        """Metres per projected unit, if that is nearly the same all over and in all directions."""
        xy = self.grid(12)
        step = self.extent.max() / 1_000
        here = self.to_lonlat(xy)
        ways = step * np.exp(1j * np.radians([0, 45, 90, 135]))
        scales = np.array(
            [geod_inverse(geod, here, self.to_lonlat(xy + np.array([way.real, way.imag])))[2] for way in ways]
        )
        typical = np.median(scales)
        return float(typical / step) if np.abs(scales / typical - 1).max() <= _WORST_SCALE_ERROR else None
