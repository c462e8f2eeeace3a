"""What lies under the data on the interactive page, and geometries in the forms that Bokeh draws."""

from dataclasses import replace
from html import escape
from typing import Any

import cartopy.crs as ccrs
import numpy as np
import shapely
import shapely.affinity
from bokeh import models
from bokeh.models.annotations.dimensional import MetricLength
from bokeh.models.annotations.labels import Title
from bokeh.models.annotations.legends import ScaleBar

from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.maps import style
from geocluster.maps.basemap import choose_basemap, place_towns
from geocluster.maps.framing import FARTHEST_CORNER_M, custom_view
from geocluster.maps.graticule import graticule
from geocluster.maps.labels import LabelPlacer, text_size_pt
from geocluster.maps.options import is_set
from geocluster.maps.sheet import Sheet
from geocluster.maps.tiles import read_tiles
from geocluster.maps.view import View
from geocluster.notices import notice
from geocluster.sphere.parts import Geometries, simple_lines, single_parts

PIXELS_PER_POINT = 4 / 3

_HALF_MERCATOR_M = 20_037_508.342789244
_SURROUNDINGS = 3.0
_SMALL_WINDOW_PT = np.array([560, 400])
_TOWN_PT = 8


def page_view(sheet: Sheet) -> View:
    """The static map's view, with a margin to pan over."""
    view = _tile_view(sheet) if is_set(sheet.options.tiles) else sheet.view
    limit = (
        shapely.Point(0, 0).buffer(FARTHEST_CORNER_M, 90)
        if view.kind in ("local", "polar")
        else view.projection.domain
    )
    outline = shapely.affinity.scale(view.outline, _SURROUNDINGS, _SURROUNDINGS).intersection(limit)
    return replace(view, surroundings=replace(view, outline=outline))


def _tile_view(sheet: Sheet) -> View:
    """Web Mercator, which tiles need, but centred like the usual view so that the data stays in one piece."""
    if sheet.options.projection is not None:
        raise InputError(
            f"An interactive map with tiles is in Web Mercator. Leave out {option('projection')}."
        )
    lon = float(sheet.view.projection.proj4_params["lon_0"])
    mercator = ccrs.Projection(f"+proj=webmerc +lon_0={lon} +datum=WGS84 +type=crs")
    mercator.bounds = (-_HALF_MERCATOR_M, _HALF_MERCATOR_M) * 2
    return custom_view(mercator, sheet.scene, sheet.places, is_centred=True)


def add_basemap(plot: Any, sheet: Sheet) -> list[Any]:
    """Frame the view and draw its basemap. Return the renderers that the basemap's entry toggles."""
    view = sheet.view
    plot.axis.visible = plot.grid.visible = False
    west, south, east, north = view.outline.bounds
    frame = plot.scatter([west, east], [south, north], size=0, color=None)
    for axis_range in (plot.x_range, plot.y_range):
        axis_range.update(renderers=[frame], range_padding=0.02)
    renderers = []
    if is_set(sheet.options.tiles):
        tiles = read_tiles(sheet.options.tiles)
        if sheet.options.tiles is True:
            notice(
                "OpenStreetMap may refuse tiles to a page opened as a file, which sends no Referer. "
                "Put the page on a web server, or show it in a notebook."
            )
        shift_m = view.to_lonlat(np.zeros((1, 2)))[0, 0] / 180 * _HALF_MERCATOR_M
        source = models.WMTSTileSource(
            url=tiles.url, attribution=escape(tiles.credit), max_zoom=tiles.max_zoom
        )
        source.x_origin_offset = _HALF_MERCATOR_M + shift_m
        # Only glyphs can have a legend entry, so an empty one stands in for the tiles.
        renderers.append(plot.scatter([], [], marker="square", color=style.COAST))
        renderers[0].js_link("visible", plot.add_tile(source), "visible")
    wide = view.surroundings or view
    basemap = choose_basemap(sheet)
    if not is_set(sheet.options.tiles):
        plot.patch(*shapely.get_coordinates(wide.outline).T.copy(), color=basemap.color, level="image")
    for layer in basemap.layers:
        settings = {"level": "underlay", "name": layer.name}
        if layer.dimension == 2:
            columns, _ = polygon_columns(layer.geometries, as_one=True)
            renderers.append(
                plot.multi_polygons(**columns, fill_color=layer.color, line_color=None, **settings)
            )
        elif layer.dimension == 1:
            renderers.append(
                plot.multi_line(
                    *broken_line(layer.geometries),
                    color=layer.color,
                    line_width=1.6 * layer.width_pt,
                    **settings,
                )
            )
        else:
            xy = shapely.get_coordinates(layer.geometries).T.copy()
            renderers.append(plot.scatter(*xy, marker="square", color=layer.color, **settings))
    if basemap.layers:
        lines, _ = graticule(wide, 8 * wide.extent.max() / view.extent.max())
        renderers.append(
            plot.multi_line(
                *broken_line(lines), color=style.GRID, alpha=0.3, line_width=0.6, level="underlay"
            )
        )
    add_caption(plot, basemap.credit and f"Basemap: {basemap.credit}", "below", 10)
    if view.kind != "custom" and view.true_scale(sheet.scene.geod) and sheet.scene.on_earth:
        units = MetricLength(include=["m", "km"])
        plot.add_layout(
            ScaleBar(range=plot.x_range, unit="m", dimensional=units, location="bottom_left", bar_length=0.15)
        )
    return renderers


def add_caption(plot: Any, text: str | None, side: str, size_px: int) -> None:
    """Put a line of small text, if there is any, "above" or "below" the map."""
    if text:
        caption = Title(text=models.PlainText(text=str(text)), align="left" if side == "above" else "right")
        caption.update(text_font_size=f"{size_px}px", text_font_style="normal", text_color=style.MUTED)
        plot.add_layout(caption, side)


def add_towns(plot: Any, sheet: Sheet) -> list[Any]:
    """Label the towns that have room in the first frame, in a small window. Return their renderers."""
    points_per_unit = (_SMALL_WINDOW_PT / sheet.view.extent).min()

    def to_points(xy: Floats) -> Floats:
        return xy * points_per_unit

    placer = LabelPlacer(shapely.transform(sheet.view.outline, to_points))
    for cluster, at in zip(sheet.scene.centered, to_points(sheet.centers), strict=True):
        width_pt = text_size_pt(sheet.scene.name(cluster), 9, "bold")[0]
        placer.reserve(at + np.array([[width_pt / 2, 5]]), np.array([width_pt + 14, 22]))
    towns = place_towns(sheet, placer, to_points, _TOWN_PT)
    if not towns:
        return []
    names, xy, offsets = zip(*towns, strict=True)
    (x, y), (right, up) = np.transpose(xy).copy(), PIXELS_PER_POINT * np.transpose(offsets)
    source = models.ColumnDataSource({"x": x, "y": y, "name": names, "right": right, "down": -up})
    settings = {"text_font_size": f"{_TOWN_PT}pt", "text_color": style.TOWN, "anchor": "center"}
    settings.update(background_fill_color="#ffffffd0", x_offset="right", y_offset="down")
    return [
        plot.scatter("x", "y", source=source, size=4.5, fill_color="white", line_color=style.TOWN),
        plot.text("x", "y", text="name", source=source, **settings),
    ]


def broken_line(geometries: Geometries) -> tuple[list[Floats], list[Floats]]:
    """All the lines as one row of a multi-line, with a NaN between one and the next.

    A plain line would lose vertices, and so its breaks, while the map moves.
    """
    xy, line = shapely.get_coordinates(simple_lines(geometries)[0], return_index=True)
    x, y = np.insert(xy, np.flatnonzero(np.diff(line)) + 1, np.nan, axis=0).T.astype(np.float32, order="C")
    return [x], [y]


def polygon_columns(geometries: Geometries, *, as_one: bool = False) -> tuple[dict[str, Any], Ints]:
    """The `xs` and `ys` of Bokeh's multi-polygons, and the geometry that each came from."""
    polygons, owner = single_parts(geometries, 2)
    rings, polygon = shapely.get_rings(polygons, return_index=True)
    xy = shapely.get_coordinates(rings).T.astype(np.float32, order="C")
    ring_ends = shapely.get_num_coordinates(rings).cumsum()
    polygon_ends = np.bincount(polygon).cumsum()
    columns = {}
    for name, values in zip(("xs", "ys"), xy, strict=True):
        by_ring = np.split(values, ring_ends)
        nested = [by_ring[start:end] for start, end in zip([0, *polygon_ends], polygon_ends, strict=False)]
        columns[name] = [nested] if as_one else [[rings_of_one] for rings_of_one in nested]
    return columns, owner
