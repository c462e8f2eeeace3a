"""The shapes that a result's map has over its rows: moves, the borders of groups and service areas."""

from typing import TYPE_CHECKING

import numpy as np
import shapely
from matplotlib import colormaps
from matplotlib.colors import to_hex

from geocluster.arrays import Bools
from geocluster.inputs.layer_rows import LayerRows
from geocluster.maps.labels import readable_length
from geocluster.maps.themes import Overlay, Shading
from geocluster.results.clustered import Clustered
from geocluster.sphere.parts import repaired

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


def moved_rows(rows: LayerRows, moved: Bools) -> list[Overlay]:
    """Polygons that moved are hatched, and other rows are ringed."""
    if rows.places is None or not moved.any():
        return []
    shapes = shapely.points(rows.places[moved])
    if rows.shapes is not None:
        shapes = np.where(shapely.area(rows.shapes[moved]) > 0, rows.shapes[moved], shapes)
    return [Overlay("Moved", shapes, hatch="//////", line_pt=0)]


def group_borders(clusters: Clustered, territories: "GeoDataFrame", name: str) -> list[Overlay]:
    """The lines along which the territories of different groups meet."""
    outcome = clusters.outcome
    group_of = dict(zip(outcome.cluster_numbers.tolist(), outcome.groups, strict=True))
    groups, polygons = (
        territories["cluster"].map(group_of).to_numpy(),
        repaired(territories.geometry.to_numpy()),
    )
    first, second = shapely.STRtree(polygons).query(polygons, "touches")
    between = groups[first] < groups[second]
    lines = shapely.line_merge(shapely.intersection(polygons[first[between]], polygons[second[between]]))
    return [Overlay(f"Border of {name}", lines, line_pt=1.7)] * bool(shapely.length(lines).any())


def service_bands(areas: "GeoDataFrame") -> Overlay:
    """All the centres' areas as one for each limit, with the nearest darkest and on top."""
    bands = areas.dissolve(["unit", "limit"]).iloc[::-1]
    names = [
        f"Within {readable_length(limit) if unit == 'm' else f'{limit:g} min'}" for unit, limit in bands.index
    ]
    colors = [*map(to_hex, colormaps["Greys"](np.linspace(0.75, 0.25, len(bands))))]
    shading = Shading("Service areas", np.arange(len(bands))[::-1], names[::-1], colors, is_ramp=True)
    return Overlay("", bands.geometry.to_numpy(), shading, opacity=0.4, line_pt=0.5, is_above=False)
