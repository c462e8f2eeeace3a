"""Roads from a layer of lines, with their directions, speeds and levels from its columns."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import shapely
from pyproj import Geod

from geocluster.arrays import Ints
from geocluster.coordinates.crs import read_crs
from geocluster.coordinates.features import Features
from geocluster.errors import InputError, name_rows, option, rows_from
from geocluster.layers.contents import SeveralLayersError
from geocluster.layers.layer import Layer
from geocluster.layers.opening import open_table
from geocluster.notices import notice
from geocluster.roads.reading.columns import with_tags_unpacked
from geocluster.roads.reading.directions import read_directions
from geocluster.roads.reading.levels import read_levels, vertex_keys
from geocluster.roads.reading.loose_ends import Linework, join_loose_ends
from geocluster.roads.reading.speeds import column_speeds_kmh
from geocluster.roads.routing.graph import Roads, build_graph
from geocluster.sphere.parts import Geometries, single_parts


class LineLayer(NamedTuple):
    """A layer and its single lines, both as they were drawn and in WGS84 degrees, with the row of each."""

    layer: Layer
    drawn: Features
    lines: Geometries
    rows: Ints


def open_lines(source: Any, crs: Any, input_crs: Any) -> LineLayer:
    """Open the layer. If it doesn't say its CRS, that of the input serves where the coordinates suit it."""
    try:
        opened = _open_lines(source, crs)
    except InputError as error:
        if crs is None and input_crs is not None:
            with suppress(InputError):
                opened = _open_lines(source, input_crs)
                notice(f"The network isn't in degrees, so it is read in the input's {option('crs')}.")
                return opened
        error.args = (error.args[0].replace(option("crs"), option("network_crs")),)
        raise
    if opened.drawn.crs is None:
        if (datum := read_crs(input_crs)) is not None and datum.is_geographic:
            return _open_lines(source, datum)
        notice(f"The network has no CRS, so it is read as WGS84. If it isn't, set {option('network_crs')}.")
    return opened


def read_layer(
    opened: LineLayer, oneway: str | bool | None, speed: float | str | None, snap_m: float, geod: Geod
) -> Roads:
    """Join the lines into a graph. Rows with no line are left out, with a notice."""
    layer, drawn, lines, rows = opened
    layer = with_tags_unpacked(layer)
    has_line = np.bincount(rows, minlength=len(layer)) > 0
    if not has_line.all():
        notice(f"The network has no line in {name_rows(np.flatnonzero(~has_line))}.")
    is_open = read_directions(layer, oneway, has_line)
    kept = (is_open[0] | is_open[1])[rows]
    lines, rows = lines[kept], rows[kept]
    speeds_kmh = column_speeds_kmh(layer, speed, rows) if isinstance(speed, str) else speed or 1.0
    points, line = shapely.get_coordinates(lines, include_z=True, return_index=True)
    lonlat, levels = points[:, :2], read_levels(layer, rows, line, points[:, 2])
    # OSMnx's edges share only junctions, and each is flagged as a bridge if any stretch of it is one.
    keys = vertex_keys(lonlat, line, None if "osmid" in layer.column_names else levels)
    graph, vertices = build_graph(lonlat, keys, line, np.where(is_open[:, rows], speeds_kmh, 0.0), geod)
    crs = drawn.crs if drawn.crs is not None and drawn.crs.is_projected else None
    xy = lonlat if crs is None else shapely.get_coordinates(drawn.shapes[kept])
    graph = join_loose_ends(graph, Linework(xy, crs, line, rows[line], vertices, levels), snap_m)
    return Roads(graph, lines, np.ones(len(graph.starts), dtype=bool))


def _open_lines(source: Any, crs: Any) -> LineLayer:
    try:
        layer = open_table(source, crs=crs)
    except SeveralLayersError as error:  # If just one of the layers holds lines, that one is meant.
        layers = (open_table(source, locate=False, crs=crs, layer=name) for name in error.names)
        with_lines = [
            one for one in layers if one.features and shapely.get_dimensions(one.features.shapes).max() == 1
        ]
        if len(with_lines) != 1:
            raise
        (layer,) = with_lines
    shapes = np.empty(0) if layer.features is None else layer.features.placed_only().without_blanks().shapes
    lines, rows = single_parts(shapes, 1, copy=False)
    if layer.features is None or not len(lines):
        raise InputError(
            "There are no lines. A network is a layer of lines, or an OpenStreetMap extract. A table "
            f"whose WKT isn't in degrees needs {option('network_crs')}."
        )
    features = Features(layer.features.crs, shapes=lines)
    with rows_from(rows):
        return LineLayer(layer, features, features.in_wgs84().shapes, rows)
