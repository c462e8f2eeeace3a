"""What lies under the data on the interactive page: its view, basemap and tiles."""

from dataclasses import replace
from typing import Any

import cartopy.crs as ccrs
import numpy as np
import shapely
import shapely.affinity

from geocluster.errors import InputError, option
from geocluster.maps import style
from geocluster.maps.basemap import Basemap, BasemapLayer
from geocluster.maps.content import MapContent
from geocluster.maps.framing import FARTHEST_CORNER_M, custom_view
from geocluster.maps.graticule import graticule
from geocluster.maps.interactive.layers import PIXELS_PER_POINT, SQUARE, PageLayer, Symbol, markers, paths
from geocluster.maps.options import is_set
from geocluster.maps.streets import Streets
from geocluster.maps.tiles import read_tiles
from geocluster.maps.view import View
from geocluster.notices import notice
from geocluster.sphere.curves import METRES_PER_DEGREE

BASEMAP = "Basemap"

_HALF_MERCATOR_M = 20_037_508.342789244
_NATURAL_EARTH_ACCURACY_M = {"fine": 1_000, "medium": 4_000}


def page_view(content: MapContent) -> View:
    """The static map's view, with a margin that fills a window of any shape and can be panned over."""
    view = _tile_view(content) if is_set(content.options.tiles) else content.view
    if content.options.extent is not None:  # A margin with no rows in it would say that there are none.
        return replace(view, surroundings=view)
    is_azimuthal = view.kind in ("local", "polar")
    limit = shapely.Point(0, 0).buffer(FARTHEST_CORNER_M, 90) if is_azimuthal else view.projection.domain
    factors = np.maximum(3, 2 * view.extent.max() / view.extent)
    outline = shapely.affinity.scale(view.outline, *factors).intersection(limit)
    return replace(view, surroundings=replace(view, outline=outline))


def _tile_view(content: MapContent) -> View:
    """Web Mercator, which tiles need, but centred like the usual view so that the data stays in one piece."""
    if content.options.projection is not None:
        raise InputError(
            f"An interactive map with tiles is in Web Mercator. Leave out {option('projection')}."
        )
    lon = float(content.view.projection.proj4_params["lon_0"])
    mercator = ccrs.Projection(f"+proj=webmerc +lon_0={lon} +datum=WGS84 +type=crs")
    mercator.bounds = (-_HALF_MERCATOR_M, _HALF_MERCATOR_M) * 2
    places = (
        content.places if content.options.extent is None else content.view.to_lonlat(content.view.grid(20))
    )
    return custom_view(mercator, content.scene, places, is_centred=True)


def first_outline(content: MapContent) -> shapely.Polygon:
    """What the page shows when it opens, in projected units."""
    if not content.scene.planar:
        return content.view.outline
    xy = np.vstack([content.points, content.centers, content.rejected])
    middle, spread = (xy.min(axis=0) + xy.max(axis=0)) / 2, np.ptp(xy, axis=0)
    spread[spread == 0] = spread.max() or 1
    return shapely.box(*(middle - 0.58 * spread), *(middle + 0.58 * spread))


def units_per_metre(view: View) -> float:
    """Roughly how many projected units make a metre, since a user's projection may be in feet or degrees."""
    return float(view.extent.max() / (view.span_deg * METRES_PER_DEGREE))


def tile_source(content: MapContent) -> dict[str, Any]:
    """Where the browser gets tiles, and the square that the one tile of zoom 0 covers."""
    tiles = read_tiles(content.options.tiles)
    if content.options.tiles is True:
        notice(
            "OpenStreetMap may refuse tiles to a page opened as a file, which sends no Referer. "
            "Put the page on a web server, or show it in a notebook."
        )
    shift_m = content.view.to_lonlat(np.zeros((1, 2)))[0, 0] / 180 * _HALF_MERCATOR_M
    corner = [-_HALF_MERCATOR_M - shift_m, _HALF_MERCATOR_M]
    return {**vars(tiles), "entry": BASEMAP, "corner": corner, "width": 2 * _HALF_MERCATOR_M}


def basemap_layers(content: MapContent, basemap: Basemap) -> list[PageLayer]:
    """The basemap from the bottom up, with its graticule."""
    if not basemap.layers:
        return []
    view, wide = content.view, content.view.surroundings or content.view
    layers = [_basemap_layer(layer) for layer in basemap.layers]
    if isinstance(content.options.basemap, Streets):
        layers = [replace(layer, grows_to_px=3 * layer.symbol.size_px) for layer in layers]
    if not is_set(content.options.tiles):
        outline = shapely.orient_polygons(np.array([wide.outline]))
        layers.insert(0, paths("areas", BASEMAP, Symbol(basemap.color), outline))
        if content.options.basemap is True:
            accuracy = _NATURAL_EARTH_ACCURACY_M[view.detail] * units_per_metre(view)
            layers = [replace(layer, accuracy=accuracy) for layer in layers]
            layers.insert(0, paths("areas", BASEMAP, Symbol(style.LAND), outline))
            lines, _ = graticule(wide, 6 * wide.extent.max() / view.extent.max())
            grid = paths("lines", BASEMAP, Symbol(style.GRID, opacity=0.3, size_px=0.6), lines)
            layers.append(replace(grid, accuracy=accuracy))
    return layers


def margin(view: View) -> PageLayer:
    """A white mask around the map. Shapes are cut along meridians and parallels, so they overrun its edge."""
    wide = view.surroundings or view
    beyond = wide.outline.buffer(3 * wide.extent.max(), 1).envelope.difference(wide.outline)
    return paths("areas", BASEMAP, Symbol("white"), shapely.orient_polygons(np.array([beyond])))


def _basemap_layer(layer: BasemapLayer) -> PageLayer:
    size_px = 1.2 * PIXELS_PER_POINT * layer.width_pt
    symbol = Symbol(layer.color, size_px=size_px)
    if not layer.dimension:
        return markers(BASEMAP, replace(symbol, shape=SQUARE), shapely.get_coordinates(layer.geometries))
    return paths("areas" if layer.dimension == 2 else "lines", BASEMAP, symbol, layer.geometries)
