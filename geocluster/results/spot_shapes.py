"""The shapes that a test was made in: cells of events, and the scan's circles. New rows go by them too."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import shapely

from geocluster.arrays import Ints
from geocluster.errors import InputError, option
from geocluster.inputs.grouping import Grouping
from geocluster.inputs.layer_rows import LayerRows
from geocluster.layers.contents import free_name
from geocluster.results.outcome import Outcome
from geocluster.sphere.curves import geod_forward, geod_inverse
from geocluster.sphere.longitudes import wrap_longitudes
from geocluster.sphere.parts import Geometries
from geocluster.sphere.seams import fill_ring

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_AZIMUTHS = np.arange(360.0, -1, -1) % 360  # The ring runs anticlockwise.
_MARGIN, _MARGIN_M = 1.001, 1.0  # With these, a polygon holds the rows on its circle.


def gathered_cells(outcome: Outcome) -> "GeoDataFrame | None":
    """The cells of all the groups that were fitted, if they have any."""
    tables = []
    for part, first in zip(outcome.parts, np.cumsum([0, *outcome.counts]), strict=False):
        if (cells := part.fit.details.get("cells")) is not None:
            group = {} if outcome.by is None else {free_name(outcome.by, cells.columns): part.key}
            tables.append(
                cells.assign(cluster=np.where(cells.cluster < 0, -1, cells.cluster + first), **group)
            )
    if not tables:
        return None
    import pandas as pd

    cells = pd.concat(tables, ignore_index=True)
    return cells[[*cells.columns.drop("geometry"), "geometry"]]


def with_cells(outcome: Outcome, cells: "GeoDataFrame") -> Outcome:
    """The outcome with the cells that `numbered_cells` gave, unless an edit has outdated them."""
    positions = {number: at for at, number in enumerate([-1, *outcome.cluster_numbers.tolist()], -1)}
    if outcome.edited or not cells["cluster"].isin(positions).all():
        return outcome
    return replace(outcome, cells=cells.assign(cluster=cells["cluster"].map(positions)))


def has_cells(outcome: Outcome) -> bool:
    """Whether events were counted in cells, whose results still hold."""
    return outcome.cells is not None and not outcome.edited


def has_circles(outcome: Outcome) -> bool:
    """Whether the clusters are those of a scan of places, and still hold."""
    return outcome.method.tests_chance and "radius_m" in outcome.cluster_columns and not outcome.edited


def numbered_cells(outcome: Outcome) -> "GeoDataFrame":
    """The cells, with their clusters' numbers."""
    if outcome.cells is None or outcome.edited:
        raise InputError(
            f"There are cells only where method 'hotspots' tested events, with no {option('value')}, and the "
            "rows weren't edited since."
        )
    return outcome.cells.assign(cluster=np.append(outcome.cluster_numbers, -1)[outcome.cells["cluster"]])


def circle_shapes(outcome: Outcome) -> Geometries:
    """Each cluster's circle, as a polygon in degrees."""
    if not has_circles(outcome):
        raise InputError("There are circles only after method 'scan' on places, if the rows weren't edited.")
    rings = (
        geod_forward(outcome.earth.geod, center[np.newaxis], _AZIMUTHS, radius_m * _MARGIN + _MARGIN_M)
        for center, radius_m in zip(outcome.centers, outcome.cluster_columns["radius_m"], strict=True)
    )
    return np.array([fill_ring(ring, left_side=True) for ring in rings], dtype=object)


def label_by_shapes(rows: LayerRows, outcome: Outcome, grouping: Grouping | None) -> Ints:
    """For each row, the first cluster of its group whose cell or cylinder holds it, or else -1."""
    if outcome.cells is None:
        shapes, owners = circle_shapes(outcome), np.arange(outcome.n_clusters)
    else:
        cells = outcome.cells[outcome.cells["cluster"] >= 0]
        shapes, owners = cells.geometry.to_numpy(), cells["cluster"].to_numpy()
    members = np.flatnonzero(rows.complete)
    lon, lat = rows.compared(members).T
    at, shape = shapely.STRtree(shapes).query(shapely.points(wrap_longitudes(lon), lat), "intersects")
    found, clusters, columns = members[at], owners[shape], outcome.cluster_columns
    is_held = np.full(len(found), True)
    if outcome.cells is None and len(found):
        lengths_m = geod_inverse(outcome.earth.geod, outcome.centers[clusters], rows.compared(found))[2]
        is_held &= lengths_m <= columns["radius_m"][clusters] + 1e-3
        if (times := rows.times) is not None:
            import pandas as pd

            start, end = (columns[name][clusters] for name in ("start", "end"))
            if times.steps_per_unit is None:
                start, end = (pd.to_datetime(each, utc=True).tz_localize(None) for each in (start, end))
            is_held &= (start <= (own := times.decode(times.values[found]))) & (own <= end)
    if grouping is not None:
        groups = np.full(len(rows), -1)
        for position, part in enumerate(outcome.parts):
            groups[grouping.members_of(part.key)] = position
        is_held &= groups[found] == outcome.groups[clusters]
    labels = np.full(len(rows), outcome.n_clusters)
    np.minimum.at(labels, found[is_held], clusters[is_held])
    return np.where(labels < outcome.n_clusters, labels, -1)
