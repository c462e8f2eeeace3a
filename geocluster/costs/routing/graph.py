"""Roads as a graph of straight segments, which meet where they share a vertex."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from pyproj import Geod

from geocluster.arrays import Bools, Floats, Ints
from geocluster.costs.roads.lines import Roads
from geocluster.errors import InputError
from geocluster.geometry.distance.earth_centred import LON, to_points
from geocluster.sphere.curves import geod_forward, geod_inverse

# Vertices are the same if they agree to OpenStreetMap's precision, which is about a centimetre.
_STEPS_PER_DEGREE = 10**7
# This rounds at no decimal fraction, so that the noise of a conversion doesn't part two copies of a vertex.
_ROUNDING = 0.5 + np.pi / 300
# Up to this length, a segment's chord stays within 2 cm of its geodesic.
_LONGEST_SEGMENT_M, _MOST_ADDED_VERTICES = 1000.0, 1_000_000


class Graph(NamedTuple):
    """Segment i joins the vertices `ends[:, i]`. `costs[side, i]` is the cost of setting out along it from
    `ends[side, i]`, which is infinite against a one-way street.
    """

    ends: Ints
    costs: Floats
    n_vertices: int

    def reversed(self) -> "Graph":
        """The graph with every direction turned round."""
        return self._replace(costs=self.costs[::-1])

    def split(self, segments: Ints, shares: Floats) -> tuple["Graph", Ints]:
        """Make a vertex at each share (0 to 1) of the way along a segment, and return those vertices too."""
        vertices = self.ends[(shares == 1).astype(np.intp), segments]
        inside = (shares > 0) & (shares < 1)
        # Complex numbers sort by their real part first, so the cuts come in order along each segment.
        cuts, cut_of = np.unique(segments[inside] + 1j * shares[inside], return_inverse=True)
        vertices[inside] = self.n_vertices + cut_of
        cut, share, added = cuts.real.astype(np.intp), cuts.imag, self.n_vertices + np.arange(len(cuts))
        is_first, is_last = np.diff(cut, prepend=-1) != 0, np.diff(cut, append=-1) != 0
        # A segment keeps the stretch up to its first cut, and each cut starts a new segment.
        ends = np.hstack([self.ends, [added, np.where(is_last, self.ends[1, cut], added + 1)]])
        onward = np.where(is_last, 1, np.roll(share, -1)) - share
        costs = np.hstack([self.costs, self.costs[:, cut] * onward])
        ends[1, cut[is_first]] = added[is_first]
        costs[:, cut[is_first]] *= share[is_first]
        return Graph(ends, costs, self.n_vertices + len(cuts)), vertices


def build_graph(roads: Roads, cost_per_m: Floats, geod: Geod) -> tuple[Graph, Floats, Floats, Bools]:
    """The graph of `roads`, each vertex's (lon, lat), and each segment's length in metres and frontage."""
    lonlat, line = shapely.get_coordinates(roads.lines, return_index=True)
    vertex, distinct = pd.factorize(_vertex_keys(lonlat))
    places = np.empty((len(distinct), 2))
    places[vertex[::-1]] = lonlat[::-1]
    starts = np.flatnonzero((np.diff(line) == 0) & (np.diff(vertex) != 0))
    if not len(starts):
        raise InputError("No line has any length and is open to travel.")
    ends = np.array([vertex[starts], vertex[starts + 1]])
    rates = np.where([roads.forward, roads.backward], cost_per_m, np.inf)[:, line[starts]]
    ends, rates, merged = _merge_twins(ends, rates, len(places))
    fronts = None if roads.has_frontage is None else roads.has_frontage[line[starts]]
    has_frontage = np.bincount(merged, fronts) > 0
    azimuth, length_m = _measure(places, ends, geod)

    longest_m = max(_LONGEST_SEGMENT_M, length_m.sum() / _MOST_ADDED_VERTICES)
    n_pieces = np.ceil(length_m / longest_m).astype(np.intp).clip(1)
    cut = np.repeat(np.arange(len(n_pieces)), n_pieces - 1)
    shares = (np.arange(len(cut)) - cut.searchsorted(cut) + 1) / n_pieces[cut]
    graph, _ = Graph(ends, rates * length_m.clip(np.finfo(float).tiny), len(places)).split(cut, shares)
    added = geod_forward(geod, places[ends[0, cut]], azimuth[cut], length_m[cut] * shares)
    whole = np.append(np.arange(len(n_pieces)), cut)
    return graph, np.vstack([places, added]), (length_m / n_pieces)[whole], has_frontage[whole]


def _measure(places: Floats, ends: Ints, geod: Geod) -> tuple[Floats, Floats]:
    """Each segment's azimuth, if it is long enough to be cut, and its length in metres."""
    axes = to_points(places[:, 0], places[:, 1], geod)[:LON]
    squares = sum((axis.take(ends[0]) - axis.take(ends[1])) ** 2 for axis in axes)
    # A short geodesic is an arc of a circle, and so nearly straight that the exact radius doesn't matter.
    length_m, azimuth = np.sqrt(squares) * (1 + squares / (24 * geod.a * geod.b)), np.zeros(ends.shape[1])
    long = np.flatnonzero(length_m > _LONGEST_SEGMENT_M)
    azimuth[long], _, length_m[long] = geod_inverse(geod, places[ends[0, long]], places[ends[1, long]])
    return azimuth, length_m


def _vertex_keys(lonlat: Floats) -> Ints:
    """One integer for each place, whichever longitude a pole or 180° is given with."""
    lon, lat = np.floor(lonlat * _STEPS_PER_DEGREE + _ROUNDING).astype(np.int64).T
    lon = np.where(np.abs(lat) == 90 * _STEPS_PER_DEGREE, 0, lon % (360 * _STEPS_PER_DEGREE))
    return lat * (360 * _STEPS_PER_DEGREE) + lon


def _merge_twins(ends: Ints, rates: Floats, n_vertices: int) -> tuple[Ints, Floats, Ints]:
    """Make one segment of those between the same vertices, as when a street is drawn once for each way."""
    is_turned = ends[0] > ends[1]
    ends, rates = np.where(is_turned, ends[::-1], ends), np.where(is_turned, rates[::-1], rates)
    twin, pairs = pd.factorize(ends[0] * n_vertices + ends[1])
    least = np.full((2, len(pairs)), np.inf)
    for side in (0, 1):
        np.minimum.at(least[side], twin, rates[side])
    return np.array(np.divmod(pairs, n_vertices)), least, twin
