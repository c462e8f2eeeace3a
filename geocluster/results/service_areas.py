"""The places from which each centre is within a limit, by air or along the fit's network."""

from typing import Any

import numpy as np
import shapely
from geopandas import GeoDataFrame

from geocluster.errors import InputError, option
from geocluster.geometry.units import is_duration, read_duration, to_metres
from geocluster.inputs.costing import Costs
from geocluster.inputs.layer_rows import LayerRows
from geocluster.methods.base import Method
from geocluster.options import check_number, number_or_text
from geocluster.results.clustered import Clustered
from geocluster.roads.isochrones import isochrones
from geocluster.roads.network import Network
from geocluster.shapes.areas import polygon_table
from geocluster.shapes.contours import disc

_MICROSECONDS_PER_MINUTE = 60e6


def read_limits(given: Any, rows: LayerRows, method: Method, costs: Costs | None) -> list[tuple[float, str]]:
    """Each distinct limit, with its unit: "m" or "min". Refuse those that can't be drawn for such a fit."""
    network = None if costs is None else costs.network
    if costs is not None and network is None:
        raise InputError(
            f"Service areas can't be drawn from a table of costs, or from a saved result, which holds no "
            f"network. Cluster the rows with {option('network')}, or with neither for areas by air."
        )
    if network is None and not (rows.compares_places and method.metric in ("geodesic", "haversine")):
        raise InputError("Service areas need places on the Earth, measured by geodesic or along a network.")
    limits = [_read_limit(each, network) for each in (given if np.ndim(given) else [given])]
    if not limits:
        raise InputError(f"{option('limits')} is empty. Give some, such as ['5min', '10min'] or ['800m'].")
    return [*dict.fromkeys(limits)]


def _read_limit(limit: Any, network: Network | None) -> tuple[float, str]:
    if is_duration(limit):
        if network is None:
            raise InputError(f"A limit of {limit!r} needs a {option('network')}. By air, give a length.")
        network.measured_in("min")  # This refuses lines that have no speeds.
        minutes = read_duration(limit, "limits") / _MICROSECONDS_PER_MINUTE
    elif network and network.unit == "min" and isinstance(number := number_or_text(str(limit)), float):
        minutes = check_number(number, "limits")
    else:
        return to_metres(limit, "limits"), "m"
    if not minutes:
        raise InputError(f"{option('limits')} must be above 0; got {limit!r}.", keyword="limits")
    return minutes, "min"


def service_polygons(clusters: Clustered, given: Any) -> GeoDataFrame:
    """A row for each centre and limit, with how many of the centre's own rows lie within it."""
    rows, outcome, centers = clusters.rows, clusters.outcome, clusters.center_places
    costs = outcome.costs or (Costs() if outcome.keeps_costs else None)
    limits, units = map(np.array, zip(*read_limits(given, rows, outcome.method, costs), strict=True))
    assert centers is not None and rows.places is not None
    placed, geod = np.flatnonzero(np.isfinite(centers[:, 0])), outcome.earth.geod
    polygons = np.empty((len(placed), len(limits)), dtype=object)
    for unit in dict.fromkeys(units) if len(placed) else ():
        chosen = units == unit
        if costs and costs.network:
            network = costs.network.measured_in(unit)
            polygons[:, chosen] = isochrones(
                network, rows.places[rows.located], centers[placed], limits[chosen]
            )
        else:
            polygons[:] = [[disc(center, limit, geod) for limit in limits] for center in centers[placed]]
    frame = polygon_table(placed.repeat(len(limits)), polygons.ravel(), geod)
    frame.insert(1, "limit", np.tile(limits, len(placed)))
    frame.insert(2, "unit", np.tile(units, len(placed)))
    shapely.prepare(polygons)
    served = [
        members[shapely.intersects_xy(polygon, *rows.places[members].T)]
        for members, own in zip(
            (np.flatnonzero(outcome.labels == at) for at in placed), polygons, strict=True
        )
        for polygon in own
    ]
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    return frame.assign(n=[len(each) for each in served], weight=[weights[each].sum() for each in served])
