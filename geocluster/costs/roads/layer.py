"""Roads from a layer of lines, with their directions and speeds from its columns."""

from typing import Any

import numpy as np
import shapely

from geocluster.arrays import Floats, Ints
from geocluster.coordinates.features import Features
from geocluster.costs.roads.directions import read_directions
from geocluster.costs.roads.lines import Roads
from geocluster.errors import ROWS, InputError, name_rows, option
from geocluster.keywords import Reading
from geocluster.layers.contents import SeveralLayersError
from geocluster.layers.layer import Layer
from geocluster.layers.opening import open_table
from geocluster.notices import notice
from geocluster.sphere.parts import Geometries, single_parts


def read_layer(source: Any, oneway: str | None, speed_column: str | None, reading: Reading) -> Roads:
    """Read the lines of anything that opens as a layer. Rows with no line are left out, with a notice."""
    layer = _open_lines(source, reading)
    lines, owners = _single_lines(layer.features)
    has_line = np.bincount(owners, minlength=len(layer)) > 0
    if not has_line.all():
        notice(f"The network has no line in {name_rows(np.flatnonzero(~has_line))}.")
    forward = backward = has_line
    if oneway is not None:
        forward, backward = read_directions(layer.values(oneway), oneway, has_line)
    is_open = (forward | backward)[owners]
    lines, owners = lines[is_open], owners[is_open]
    speed_kmh = None if speed_column is None else _speeds_kmh(layer, speed_column, owners)
    return Roads(lines, forward[owners], backward[owners], speed_kmh)


def _open_lines(source: Any, reading: Reading) -> Layer:
    """Open the layer. If a file has several, and just one of them holds lines, that one is meant."""
    try:
        return open_table(source, **reading)
    except SeveralLayersError as error:
        layers = (open_table(source, locate=False, **(reading | Reading(layer=name))) for name in error.names)
        lines = [
            each
            for each in layers
            if each.features and shapely.get_dimensions(each.features.shapes).max() == 1
        ]
        if len(lines) != 1:
            raise
        return lines[0]


def _single_lines(features: Features | None) -> tuple[Geometries, Ints]:
    """The lines in WGS84 degrees, and the row of each."""
    problem = "There are no lines. A network is a layer of lines, or an OpenStreetMap extract."
    if features is None or features.xy is not None:
        raise InputError(problem)
    shapes = features.without_blanks().in_wgs84().shapes
    # Taking shapes apart copies them, which most layers don't need.
    is_single = shapely.get_type_id(shapes) == shapely.GeometryType.LINESTRING
    parts, owners = single_parts(shapes[~is_single], 1)
    if not (is_single.any() or len(parts)):
        raise InputError(problem)
    if features.crs is None:
        notice("The network has no CRS, so it is read as WGS84 degrees.")
    owners = np.concatenate([np.flatnonzero(is_single), np.flatnonzero(~is_single)[owners]])
    return np.concatenate([shapes[is_single], parts]), owners


def _speeds_kmh(layer: Layer, column: str, rows: Ints) -> Floats:
    speed_kmh = layer.numbers(column)[rows]
    if (faulty := ~((speed_kmh > 0) & (speed_kmh < np.inf))).any():
        raise InputError(
            f"The speed in column {column!r} is missing, zero, negative or infinite in {ROWS}. "
            f"Give every line a speed in km/h, or give {option('speed')} one number for all.",
            rows=np.unique(rows[faulty]),
        )
    return speed_kmh
