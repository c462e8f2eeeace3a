"""A network of roads, and the costs of travel along it between places."""

from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from pyproj import Geod
from scipy import sparse

from geocluster.arrays import Bools, Floats, Ints
from geocluster.errors import InputError, concerning, name_rows, option
from geocluster.geometry.adjacency.pairs import to_graph, to_pairs
from geocluster.geometry.adjacency.points import with_duplicates
from geocluster.geometry.neighbours.tables import least_of_pairs
from geocluster.geometry.units import to_metres
from geocluster.memory import require_memory
from geocluster.notices import notice
from geocluster.options import check_choice, check_number
from geocluster.roads.reading.extract import is_extract
from geocluster.roads.reading.layer import open_lines, read_layer
from geocluster.roads.reading.osm_tags import PROFILES, read_extract
from geocluster.roads.routing.components import find_main_components
from geocluster.roads.routing.graph import WALKING_KMH, Graph, Roads, number_distinct
from geocluster.roads.routing.paths import Waypoints, fill_table, nearest_sources, pairs_within
from geocluster.sphere.curves import geod_inverse
from geocluster.sphere.longitudes import wrap_longitudes
from geocluster.sphere.parts import Geometries
from geocluster.sphere.seams import cut_at_seams

_SNAP_M = 0.5
# A place prefers the main network if that is within twice the distance to the nearest line, plus this much.
_DETOUR_M = 500.0
_FAR_M = 500.0
_M_PER_MINUTE_AT_1_KMH = 1000 / 60
_PARTS_NAMED = 5


class NetworkNeighbours(NamedTuple):
    """Each row's place, and a symmetric table of the costs between places, which has its diagonal's zeros.

    Places are numbered in the order of their first rows.
    """

    place_of_row: Ints
    costs: sparse.csr_array


class JoinedPlaces(NamedTuple):
    """The distinct places among some rows, and where each joins the network."""

    of_row: Ints
    numbers: Ints  # Rows and sites at one place share a number.
    segments: Ints
    shares: Floats
    walk_m: Floats


def open_network(
    source: Any,
    *,
    travel: str | None = None,
    oneway: str | bool | None = None,
    speed: float | str | None = None,
    snap: float | str | None = None,
    network_crs: Any = None,
    input_crs: Any = None,
    minutes: bool = False,
    geod: Geod | None = None,
) -> "Network":
    """Open a layer of lines or an OpenStreetMap extract. Costs are minutes with `speed` or `minutes`."""
    geod, kmh = geod or Geod(ellps="WGS84"), None if isinstance(speed, str) else speed
    if kmh is not None and (isinstance(kmh, bool) or not check_number(kmh, "speed")):
        raise InputError(f"{option('speed')} must be above 0 km/h; got {speed!r}.", keyword="speed")
    if is_extract(source):
        travel = check_choice("drive" if travel is None else travel, "travel", PROFILES)
        refused = {"oneway": isinstance(oneway, str), "speed": speed not in (kmh, "maxspeed")}
        refused |= {"snap": snap is not None, "network_crs": network_crs is not None}
        if keyword := next(filter(refused.get, refused), None):
            raise InputError(
                f"{option(keyword)} is for a layer of lines, but an OpenStreetMap extract has tags, which "
                f"{option('travel')} reads. For minutes at its speeds, set {option('speed')} to maxspeed.",
                keyword=keyword,
            )
        with concerning("network"):
            roads = read_extract(source, travel, kmh, oneway is False, geod)
    elif travel is not None:
        raise InputError(
            f"{option('travel')} is for an OpenStreetMap extract. For a layer of lines, set "
            f"{option('oneway')} and {option('speed')}.",
            keyword="travel",
        )
    else:
        snap_m = _SNAP_M if snap is None else _read_snap_m(snap)
        with concerning("network"):
            roads = read_layer(open_lines(source, network_crs, input_crs), oneway, speed, snap_m, geod)
    walking_kmh = WALKING_KMH if kmh is None else kmh if travel == "walk" else min(WALKING_KMH, kmh)
    network = Network(roads, walking_kmh if is_extract(source) or speed is not None else None)
    return network.measured_in("min" if minutes or speed is not None else "m")


def _read_snap_m(snap: float | str) -> float:
    """Unlike other lengths, this one may be 0, and a bare fraction is metres."""
    with suppress(TypeError, ValueError):
        if 0 <= float(snap) < 1:
            return float(snap)
    return to_metres(snap, "snap")


class Network:
    """Roads, ready for routing. Places are (n, 2) arrays of longitude and latitude, with no NaN.

    Travel goes from a row to a site. Its cost includes the walks to and from the roads, and is 0 if both are
    at the same place. Costs are in `unit`, which can be minutes only if there is a `walking_kmh`.
    `row_numbers` are the rows' positions in the user's input, for notices to name.
    """

    def __init__(self, roads: Roads, walking_kmh: float | None) -> None:
        self.credit: str | None = roads.credit  # The data's licence asks whatever draws it to show this.
        self._lines, self._index = roads.lines, roads.graph.index
        self._kmh, self._walking_kmh = roads.graph.speeds, walking_kmh
        # From here on, a speed is the metres that one unit of cost covers.
        self.unit, self.walking_speed, self.graph = "m", 1.0, replace(roads.graph, speeds=np.sign(self._kmh))
        self._has_frontage = roads.has_frontage if roads.has_frontage.any() else ~roads.has_frontage
        self._main = find_main_components(self.graph)
        if len(lengths_m := self._main.lengths_m) > 1:
            listed = ", ".join(f"{each / 1000:,.1f} km" for each in lengths_m[:_PARTS_NAMED])
            notice(
                f"The network is in {len(lengths_m):,} parts, with no route there and back between them "
                f"({listed}{', ...' * (len(lengths_m) > _PARTS_NAMED)}). "
                "Lines that cross meet only if they share a vertex."
            )

    def measured_in(self, unit: str) -> Self:
        """The same roads, with costs in "m" or "min"."""
        other = copy(self)
        other.unit, other.walking_speed, speeds = unit, 1.0, np.sign(self._kmh)
        if unit == "min":
            if self._walking_kmh is None:
                message = f"Minutes along a layer of lines need {option('speed')}, in km/h."
                raise InputError(message, keyword="speed")
            other.walking_speed = self._walking_kmh * _M_PER_MINUTE_AT_1_KMH
            speeds = self._kmh * _M_PER_MINUTE_AT_1_KMH
        other.graph = replace(self.graph, speeds=speeds)
        return other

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

    def neighbours(self, rows: Floats, limit: float, *, row_numbers: Ints | None = None) -> NetworkNeighbours:
        """The pairs of places of which either can reach the other within `limit`, with the lesser cost."""
        # A longer walk to the main network would part a row from those right beside it.
        longest_walk_m = limit / 2 * self.walking_speed
        anywhere = np.ones_like(self._has_frontage)  # A crash or a crime may be on a motorway or a bridge.
        named = "the input", row_numbers
        places = self._join(rows, _number_places(rows), anywhere, self._main.attached, *named, longest_walk_m)
        graph, (stops,) = self._place_on_graph(places)
        pairs = pairs_within(graph, stops, stops, float(limit))
        return NetworkNeighbours(places.of_row, least_of_pairs(pairs))

    def adjacency(self, rows: Floats) -> sparse.csr_array:
        """Which rows touch: those whose cells meet, in the network's own Voronoi diagram (Okabe 2008)."""
        places = self.join(rows)
        graph, vertices = self.graph.split(places.segments, places.shares)
        sources, first_rows, of_row = np.unique(vertices, return_index=True, return_inverse=True)
        owners = nearest_sources(graph, sources)[graph.ends]
        pairs = first_rows[sources.searchsorted(owners[:, owners[0] > -1])]
        pairs = with_duplicates(to_pairs(to_graph(pairs, len(rows))), first_rows[of_row], None)
        return to_graph(pairs, len(rows))

    def on_scraps(self, rows: Floats, sites: Floats) -> Bools:
        """Which sites can't be reached from the main network, if that is where most of the rows are."""
        is_cut_off = ~self._main.leading_out[self.join(sites, are_sites=True).segments]
        return is_cut_off & (
            is_cut_off.any() and self._main.leading_in[self.join(rows).segments].mean() > 0.5
        )

    def join(self, places: Floats, *, are_sites: bool = False) -> JoinedPlaces:
        """Where trips from each of `places` begin, or where those to it end. This gives no notice."""
        preferred = self._main.leading_out if are_sites else self._main.leading_in
        return self._join(places, np.arange(len(places)), self._has_frontage, preferred, None, None)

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
    ) -> tuple[JoinedPlaces, JoinedPlaces]:
        """Join rows where they can set out, and sites where they can be reached. By default both are rows."""
        ends, whose = (rows, None) if sites is None else (sites, "the sites")
        numbers, ends_numbers = np.split(_number_places(np.vstack([rows, ends])), [len(rows)])
        return (
            self._join(rows, numbers, self._has_frontage, self._main.leading_in, "the input", row_numbers),
            self._join(ends, ends_numbers, self._has_frontage, self._main.leading_out, whose, None),
        )

    def _join(
        self,
        lonlat: Floats,
        numbers: Ints,
        usable: Bools,
        preferred: Bools,
        whose: str | None,
        row_numbers: Ints | None,
        longest_m: float = np.inf,
    ) -> JoinedPlaces:
        """Join each place to its nearest `usable` segment, or to a `preferred` one within `longest_m`.

        Notices name the rows of `whose`, if given, that join in some unusual way.
        """
        numbers, first_rows, of_row = np.unique(numbers, return_index=True, return_inverse=True)
        lonlat = np.asarray(lonlat, dtype=np.float64)[first_rows]
        _, segments, shares, nearest_m = self._index.find(lonlat, np.full(len(lonlat), np.inf), usable)
        reach_m = np.where(preferred[segments], 0, np.minimum(2 * nearest_m + _DETOUR_M, longest_m))
        other = self._index.find(lonlat, reach_m, usable & preferred)
        segments[other.places], shares[other.places] = other.segments, other.shares
        walk_m = geod_inverse(self.graph.geod, lonlat, self.graph.points_along(segments, shares))[2]
        diverted = other.places[other.distance_m > nearest_m[other.places] + 0.01]

        def report(places: Ints, message: str) -> None:
            if whose and len(places):
                rows = np.flatnonzero(np.isin(of_row, places))
                named = name_rows(rows if row_numbers is None else row_numbers[rows])
                notice(message.format(rows=f"{named} of {whose}", walk=f"{walk_m[places].max():,.0f} m"))

        report(
            np.flatnonzero(walk_m > _FAR_M),
            f"The network is more than {_FAR_M:g} m from {{rows}}, and up to {{walk}}. The walk to it "
            "counts in the cost. Check that it covers them.",
        )
        report(
            diverted,
            "The nearest line to {rows} is a stray fragment or a one-way trap, so the main network is "
            "joined, up to {walk} away.",
        )
        report(
            np.flatnonzero(~preferred[segments]), "The lines near {rows} are cut off from the main network."
        )
        return JoinedPlaces(of_row, numbers, segments, shares, walk_m)

    def _place_on_graph(self, *groups: JoinedPlaces) -> tuple[Graph, list[Waypoints]]:
        """The graph with a vertex wherever a place joins it, and the waypoints of each group."""
        graph, vertices = self.graph.split(
            np.concatenate([each.segments for each in groups]),
            np.concatenate([each.shares for each in groups]),
        )
        pieces = np.split(vertices, np.cumsum([len(each.numbers) for each in groups[:-1]], dtype=np.intp))
        return graph, [
            Waypoints(piece, each.walk_m / self.walking_speed, each.numbers)
            for piece, each in zip(pieces, groups, strict=True)
        ]


def _number_places(lonlat: Floats) -> Ints:
    """Number the distinct places in the order of their first rows."""
    lon, lat = np.asarray(lonlat, dtype=np.float64).T
    lon = np.where(np.abs(lat) == 90, 0, wrap_longitudes(lon))
    return number_distinct(np.where(lon == -180, 180, lon) + 1j * lat)[0]
