"""The places from which a site is within a limit, along a network.

Trips are worked out for the rows near the site and for thousands of probes around it, all by the same rule.
Each area is a contour of those trips, so a row lies inside it just if the row's trip is within the limit.
"""

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.notices import progress_bar
from geocluster.roads.network import JoinedPlaces, Network
from geocluster.roads.routing.paths import searches_from
from geocluster.roads.routing.segment_index import earth_centred
from geocluster.shapes.contours import contours_around
from geocluster.sphere.curves import geod_forward, geod_inverse
from geocluster.sphere.parts import Geometries
from geocluster.threads import map_threads

_N_PROBES, _MOST_PROBES_ON_ROADS = 10_000, 5_000
_GOLDEN_ANGLE_DEG = 137.50776405  # Probes that each turn by this much spread evenly (Vogel's spiral).
# An area spreads from its roads by this much, or by this share of its radius, or as far as most rows lie.
_MARGIN_M, _MARGIN_SHARE, _MOST_ROWS = 100.0, 0.05, 0.99
_BEYOND = 1.25  # Trips are followed this many times as far as the limit, to place the contour between probes.
_ROUNDING = 1e-9


def isochrones(network: Network, rows: Floats, sites: Floats, limits: Floats) -> Geometries:
    """A polygon in EPSG:4326 for each site and limit, sites × limits. Limits are in the network's unit."""
    graph, geod, most = network.graph, network.graph.geod, float(limits.max())
    origins, ends = network.join(rows), network.join(sites, are_sites=True)
    with_sites, site_vertices = graph.split(ends.segments, ends.shares)
    costs_from = searches_from(with_sites.reversed(), site_vertices, _BEYOND * most)
    row_axes, vertex_axes, site_axes = (earth_centred(each, geod).T for each in (rows, graph.lonlat, sites))
    least_margin_m = max(_MARGIN_M, float(np.quantile(origins.walk_m, _MOST_ROWS)))
    longest_walk_m = min(origins.walk_m.max(), most * network.walking_speed)

    def areas_of(site: int) -> Geometries:
        center, costs = sites[[site]], costs_from(site_vertices[site])
        is_used = np.logical_or(*(costs <= most)[graph.ends])
        is_used[ends.segments[site]] = True
        vertices = np.unique(graph.ends[:, is_used])
        farthest = vertices[np.linalg.norm(vertex_axes[vertices] - site_axes[site], axis=1).argmax()]
        radius_m = geod_inverse(geod, center, graph.lonlat[[farthest]])[2][0]
        radius_m = min(radius_m, most * max(graph.speeds.max(), network.walking_speed))
        margin_m = max(least_margin_m, _MARGIN_SHARE * radius_m)
        radius_m = 1.1 * (radius_m + max(margin_m, longest_walk_m))

        turns = np.arange(1, _N_PROBES + 1, dtype=np.float64)
        spiral = geod_forward(geod, center, turns * _GOLDEN_ANGLE_DEG, turns * (radius_m / _N_PROBES))
        probes = np.vstack([spiral, graph.lonlat[vertices[:: 1 + len(vertices) // _MOST_PROBES_ON_ROADS]]])
        near = np.flatnonzero(np.linalg.norm(row_axes - site_axes[site], axis=1) < radius_m)
        joined = network.join(probes)
        joined = JoinedPlaces(*(np.append(a, b[near]) for a, b in zip(joined, origins, strict=True)))
        trips = _trips(network, costs, joined, ends, site)
        trips[len(probes) :][(rows[near] == center).all(axis=1)] = 0
        # Only a row counts however far it is from a road. Other places may lie in a lake, or off the map.
        remoteness = np.append(joined.walk_m[: len(probes)] / margin_m, np.zeros(len(near)))
        levels = np.maximum(trips / limits[:, np.newaxis] * (1 - _ROUNDING), remoteness).clip(max=_BEYOND)
        bar.update()
        return contours_around(center, np.vstack([probes, rows[near]]), levels, geod)

    with progress_bar("Service areas", len(sites), "site") as bar:
        return np.array(map_threads(areas_of, range(len(sites))))


def _trips(network: Network, costs: Floats, places: JoinedPlaces, sites: JoinedPlaces, site: int) -> Floats:
    """The trips from `places` to one of the `sites`, given the `costs` from each vertex to where it joins."""
    graph, segments, shares = network.graph, places.segments, places.shares

    def along(to_share: float, chosen: Ints | slice = slice(None)) -> Floats:
        """The cost of going along each place's own segment, to a share of the way."""
        length_m = (to_share - shares[chosen]) * graph.length_m[segments[chosen]]
        with np.errstate(divide="ignore", invalid="ignore"):
            found = np.abs(length_m) / graph.speeds[(length_m < 0).astype(np.intp), segments[chosen]]
        return np.where(length_m == 0, 0, found)

    by_road = np.minimum(*(along(side) + costs[graph.ends[side, segments]] for side in (0, 1)))
    beside = np.flatnonzero(segments == sites.segments[site])
    by_road[beside] = np.minimum(by_road[beside], along(sites.shares[site], beside))
    return np.asarray(by_road + (places.walk_m + sites.walk_m[site]) / network.walking_speed)
