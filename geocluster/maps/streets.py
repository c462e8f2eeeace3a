"""A basemap of streets, buildings, parks and water: which of them a scale shows, and how each looks."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import shapely

from geocluster.maps.view import LEAST_COAST_SPAN_DEG, View
from geocluster.sphere.curves import METRES_PER_DEGREE
from geocluster.sphere.parts import Geometries

CREDIT = "© OpenStreetMap contributors"
BACKGROUND = "#f2f0ea"

_WATER = "#cddfea"


class Theme(NamedTuple):
    """A kind of feature. A line is drawn `width_m` wide to scale, within the limits `widths_pt`."""

    name: str
    widest_km: float  # A wider view leaves the theme out.
    color: str
    width_m: float = 0.0  # Polygons have none.
    widths_pt: tuple[float, float] = (0.0, 0.0)

    def width_pt(self, metres_per_pt: float) -> float:
        """How wide a line is at this scale."""
        return float(np.clip(self.width_m / metres_per_pt, *self.widths_pt))


# The themes are listed from the bottom up.
THEMES = (
    Theme("sea", LEAST_COAST_SPAN_DEG * METRES_PER_DEGREE / 1000, _WATER),
    Theme("green", 60, "#dfe8d5"),
    Theme("water", 200, _WATER),
    Theme("streams", 12, _WATER, 3, (0.4, 1.5)),
    Theme("rivers", 200, _WATER, 12, (0.7, 3.0)),
    Theme("buildings", 5, "#e2ded5"),
    Theme("paths", 4, "#fbfaf8", 2.5, (0.35, 1.5)),
    Theme("streets", 30, "#ffffff", 9, (0.45, 6.0)),
    Theme("railways", 100, "#c6c3bd", 1.5, (0.35, 0.8)),
    Theme("side roads", 60, "#ffffff", 12, (0.8, 7.0)),
    Theme("main roads", 200, "#ead9b8", 11, (0.8, 7.0)),
    Theme("highways", np.inf, "#e0c59c", 14, (1.1, 8.0)),
)


@dataclass(eq=False)
class Streets:
    """A value for the option `basemap`: an extract, of which only the part in view is read.

    `read(region, names)` gives the lines or polygons of each named theme in a region, in EPSG:4326.
    """

    read: Callable[[shapely.Geometry, Collection[str]], Mapping[str, Geometries]]
    _region: shapely.Geometry = field(default_factory=shapely.Polygon, init=False)
    _found: Mapping[str, Geometries] = field(default_factory=dict, init=False)

    def shown_in(self, view: View) -> list[tuple[Theme, Geometries]]:
        """The themes that suit the view's scale, each with its features there."""
        themes = [theme for theme in THEMES if view.span_deg * METRES_PER_DEGREE < 1000 * theme.widest_km]
        names = {theme.name for theme in themes}
        if not (self._region.covers(view.window) and names <= self._found.keys()):
            self._region = _around(view.window)
            self._found = self.read(self._region, names)
        found = [(theme, self._found[theme.name]) for theme in themes if theme.name in self._found]
        return [(theme, features[shapely.intersects(view.window, features)]) for theme, features in found]

    def as_read(self) -> "Streets":
        """What has been read so far, for many small maps that mustn't each read a large file again."""
        return Streets(lambda *_: self._found)


def _around(window: shapely.Geometry) -> shapely.Geometry:
    """The window with a margin. One that crosses 180° is in two parts."""
    west, south, east, north = shapely.bounds(shapely.get_parts(window)).T
    pad_lon, pad_lat = (east - west) / 3, (north - south) / 3
    boxes = shapely.box(west - pad_lon, south - pad_lat, east + pad_lon, north + pad_lat)
    region = shapely.union_all(boxes).intersection(shapely.box(-180, -90, 180, 90))
    shapely.prepare(region)
    return region
