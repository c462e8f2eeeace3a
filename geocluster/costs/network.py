"""A network of roads, and the costs of travel along it between places."""

from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd
from pyproj import Geod
from scipy import sparse

from geocluster.arrays import Bools, Floats, Ints
from geocluster.costs.pairs import least_of_pairs
from geocluster.costs.roads.extract import is_extract
from geocluster.costs.roads.layer import read_layer
from geocluster.costs.roads.lines import WALKING_KMH, Roads
from geocluster.costs.roads.travel import MODES, read_ways
from geocluster.costs.routing.graph import Graph, build_graph
from geocluster.costs.routing.parts import find_parts
from geocluster.costs.routing.paths import Stops, fill_table, pairs_within
from geocluster.costs.routing.snapping import Joins, SegmentIndex
from geocluster.errors import InputError, concerning, name_rows, option
from geocluster.keywords import Reading
from geocluster.memory import require_memory
from geocluster.notices import notice
from geocluster.options import check_choice, check_number
from geocluster.sphere.longitudes import wrap_longitudes
from geocluster.sphere.parts import Geometries
from geocluster.sphere.seams import cut_at_seams

_FAR_M = 500.0
_MINUTES_PER_M_AT_1_KMH = 60 / 1000
_PARTS_NAMED = 5


class Neighbours(NamedTuple):
    """Each row's place, and a symmetric table of the costs between places, which has its diagonal's zeros.

    Places are numbered in the order of their first rows.
    """

    place_of_row: Ints
    costs: sparse.csr_array


class _Places(NamedTuple):
    """The distinct places among some rows, and where they join the network."""

    of_row: Ints
    numbers: Ints  # Rows and sites at one place share a number.
    joins: Joins


def open_network(
    source: Any,
    *,
    travel: str | None = None,
    oneway: str | None = None,
    speed: float | str | None = None,
    minutes: bool = False,
    geod: Geod | None = None,
    **reading: Unpack[Reading],
) -> "Network":
    """Open a layer of lines or an OpenStreetMap extract. Costs are minutes with `speed` or `minutes`."""
    column = speed if isinstance(speed, str) else None
    if speed is not None and column is None and (isinstance(speed, bool) or not check_number(speed, "speed")):
        raise InputError(f"{option('speed')} must be above 0 km/h; got {speed!r}.", keyword="speed")
    if is_extract(source):
        travel = check_choice("drive" if travel is None else travel, "travel", MODES)
        if oneway is not None or column not in (None, "maxspeed"):
            keyword = "speed" if oneway is None else "oneway"
            raise InputError(
                f"{option(keyword)} names a column, but an OpenStreetMap extract has tags, which "
                f"{option('travel')} reads. For minutes at its speeds, set {option('speed')} to maxspeed.",
                keyword=keyword,
            )
    elif travel is not None:
        raise InputError(
            f"{option('travel')} is for an OpenStreetMap extract. For a layer of lines, set "
            f"{option('oneway')} and {option('speed')}.",
            keyword="travel",
        )
    elif minutes and speed is None:
        raise InputError(f"Minutes along a layer of lines need {option('speed')}, in km/h.", keyword="speed")
    with concerning("network"):
        roads = read_layer(source, oneway, column, reading) if travel is None else read_ways(source, travel)
        walking_kmh = WALKING_KMH
        if speed is not None and column is None:
            roads = roads._replace(speed_kmh=np.full(len(roads.lines), float(speed)))
            walking_kmh = float(speed) if travel == "walk" else min(WALKING_KMH, float(speed))
        elif speed is None and not minutes:
            roads = roads._replace(speed_kmh=None)
        return Network(roads, walking_kmh, geod or Geod(ellps="WGS84"))


class Network:
    """Roads, ready for routing. Places are (n, 2) arrays of longitude and latitude, with no NaN.

    Travel goes from a row to a site. Its cost includes the walks to and from the roads, and is 0 if both are
    at the same place. `row_numbers` are the rows' positions in the user's input, for notices to name.
    """

    def __init__(self, roads: Roads, walking_kmh: float, geod: Geod) -> None:
        self.unit = "m" if roads.speed_kmh is None else "min"
        self.credit: str | None = roads.credit  # Whatever draws the network must show this.
        self._lines = roads.lines
        if roads.speed_kmh is None:
            cost_per_m, self._walk_cost_per_m = np.ones(len(roads.lines)), 1.0
        else:
            cost_per_m = _MINUTES_PER_M_AT_1_KMH / roads.speed_kmh
            self._walk_cost_per_m = _MINUTES_PER_M_AT_1_KMH / walking_kmh
        self._graph, lonlat, length_m, has_frontage = build_graph(roads, cost_per_m, geod)
        self._has_frontage = has_frontage if has_frontage.any() else ~has_frontage
        self._index = SegmentIndex(lonlat, self._graph.ends, geod)
        self._parts = find_parts(self._graph, length_m)
        if len(lengths_m := self._parts.lengths_m) > 1:
            listed = ", ".join(f"{each / 1000:,.1f} km" for each in lengths_m[:_PARTS_NAMED])
            notice(
                f"The network is in {len(lengths_m):,} parts, with no route there and back between them "
                f"({listed}{', ...' * (len(lengths_m) > _PARTS_NAMED)}). "
                "Lines meet only where they share a vertex."
            )

    def lines(self) -> Geometries:
        """The lines that are open to travel, in WGS84 degrees and cut at 180°."""
        return cut_at_seams(self._lines, spherical_edges=True)

    def table(self, rows: Floats, sites: Floats, *, row_numbers: Ints | None = None) -> Floats:
        """The costs, rows × sites, with infinity where there is no route."""
        return self._table(rows, sites, row_numbers, "Use fewer candidates, or limit how far a site reaches.")

    def square_table(self, rows: Floats, *, row_numbers: Ints | None = None) -> Floats:
        """The costs from each row to each other row, with infinity where there is no route."""
        advice = "Use fewer rows, or choose among candidates with method='sites'."
        return self._table(rows, None, row_numbers, advice)

    def table_within(
        self, rows: Floats, sites: Floats, limit: float, *, row_numbers: Ints | None = None
    ) -> sparse.csr_array:
        """The costs of at most `limit`, rows × sites. A cost of 0 is stored, and other pairs aren't."""
        origins, destinations = self._join_both(rows, sites, row_numbers)
        graph, (starts, ends) = self._place_on_graph(origins, destinations)
        costs = pairs_within(graph.reversed(), ends, starts, float(limit))
        return costs[destinations.of_row].T.tocsr()[origins.of_row]

    def neighbours(self, rows: Floats, limit: float, *, row_numbers: Ints | None = None) -> Neighbours:
        """The pairs of places of which either can reach the other within `limit`, with the lesser cost."""
        # A longer walk to the main network would part a row from those right beside it.
        longest_walk_m = limit / 2 / self._walk_cost_per_m
        anywhere = np.ones_like(self._has_frontage)  # A crash or a crime may be on a motorway or a bridge.
        places = self._join(rows, _number_places(rows), anywhere, self._parts.attached, longest_walk_m)
        self._report(places, self._parts.attached, "the input", row_numbers)
        graph, (stops,) = self._place_on_graph(places)
        pairs = pairs_within(graph, stops, stops, float(limit))
        return Neighbours(places.of_row, least_of_pairs(pairs))

    def _table(self, rows: Floats, sites: Floats | None, row_numbers: Ints | None, advice: str) -> Floats:
        shape = len(rows), len(rows if sites is None else sites)
        require_memory(8 * shape[0] * shape[1], f"A table of {shape[0]:,} × {shape[1]:,} costs", advice)
        both = self._join_both(rows, sites, row_numbers)
        graph, stops = self._place_on_graph(*both)
        starts, ends = (each.take(places.of_row) for each, places in zip(stops, both, strict=True))
        table = np.empty(shape)
        # Each search starts from one place and reaches all, so the smaller side does the searching.
        if shape[0] <= shape[1]:
            fill_table(graph, starts, ends, table)
        else:
            fill_table(graph.reversed(), ends, starts, table.T)
        return table

    def _join_both(
        self, rows: Floats, sites: Floats | None, row_numbers: Ints | None
    ) -> tuple[_Places, _Places]:
        """Join rows where they can set out, and sites where they can be reached. By default both are rows."""
        ends = rows if sites is None else sites
        numbers = _number_places(np.vstack([rows, ends]))
        origins = self._join(rows, numbers[: len(rows)], self._has_frontage, self._parts.leading_in)
        destinations = self._join(ends, numbers[len(rows) :], self._has_frontage, self._parts.leading_out)
        self._report(origins, self._parts.leading_in, "the input", row_numbers)
        if sites is not None:
            self._report(destinations, self._parts.leading_out, "the sites", None)
        return origins, destinations

    def _join(
        self, lonlat: Floats, numbers: Ints, usable: Bools, preferred: Bools, longest_m: float = np.inf
    ) -> _Places:
        numbers, first_rows, of_row = np.unique(numbers, return_index=True, return_inverse=True)
        distinct = np.asarray(lonlat, dtype=np.float64)[first_rows]
        return _Places(of_row, numbers, self._index.join(distinct, usable, preferred, longest_m))

    def _place_on_graph(self, *groups: _Places) -> tuple[Graph, list[Stops]]:
        """The graph with a vertex wherever a place joins it, and the stops of each group."""
        graph, vertices = self._graph.split(
            np.concatenate([each.joins.segments for each in groups]),
            np.concatenate([each.joins.shares for each in groups]),
        )
        pieces = np.split(vertices, np.cumsum([len(each.numbers) for each in groups[:-1]], dtype=np.intp))
        return graph, [
            Stops(piece, each.joins.walk_m * self._walk_cost_per_m, each.numbers)
            for piece, each in zip(pieces, groups, strict=True)
        ]

    def _report(self, places: _Places, preferred: Bools, whose: str, row_numbers: Ints | None) -> None:
        """Name the rows that join the network in some unusual way."""

        def named(flags: Bools) -> str:
            rows = np.flatnonzero(flags[places.of_row])
            return f"{name_rows(rows if row_numbers is None else row_numbers[rows])} of {whose}"

        joins = places.joins
        if (is_far := joins.walk_m > _FAR_M).any():
            notice(
                f"The network is more than {_FAR_M:g} m from {named(is_far)}, and up to "
                f"{joins.walk_m.max():,.0f} m. The walk to it counts in the cost. Check that it covers them."
            )
        if joins.is_diverted.any():
            notice(
                f"The nearest line to {named(joins.is_diverted)} is a stray fragment or a one-way trap, so "
                f"the main network is joined, up to {joins.walk_m[joins.is_diverted].max():,.0f} m away."
            )
        if (is_cut_off := ~preferred[joins.segments]).any():
            notice(f"The lines near {named(is_cut_off)} are cut off from the main network.")


def _number_places(lonlat: Floats) -> Ints:
    """Number the distinct places in the order of their first rows."""
    lon, lat = np.asarray(lonlat, dtype=np.float64).T
    lon = np.where(np.abs(lat) == 90, 0, wrap_longitudes(lon))
    return pd.factorize(np.where(lon == -180, 180, lon) + 1j * lat)[0]
