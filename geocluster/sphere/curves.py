"""Follow curves on the ellipsoid with enough vertices that straight lines in degrees stay on them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pyproj import Geod

from geocluster.arrays import Floats, Ints
from geocluster.sphere.longitudes import wrap_longitudes
from geocluster.threads import chunks, map_threads

METRES_PER_DEGREE = 111_320.0
EDGE_TOLERANCE_DEG = 2e-4

_FIRST_STEP_DEG = 3.0
_WIDEST_STEP_DEG = 5.0
_ROUNDING_DEG = 1e-11  # This is about a micrometre.
_ROWS_AT_ONCE = 4096
_MAX_ROUNDS = 22  # Only a curve through a pole, where longitude jumps, gets this far.

Locate = Callable[[Ints, Floats], Floats]


def follow(
    locate: Locate,
    length_deg: Floats,
    tolerance_deg: Callable[[Ints, Floats], Floats],
    on_ground: bool = False,
) -> tuple[Floats, Ints]:
    """Return vertices (lon, lat), in order, and the curve that each belongs to.

    `locate(curve, share)` gives the places at shares 0..1 of the way along curves of about `length_deg`.
    `tolerance_deg(curve, lonlat)` says how far a straight edge may stray near those places: on a flat map
    in degrees, or `on_ground` in degrees of arc, which near a pole takes far fewer vertices.
    """
    counts = np.ceil(length_deg / _FIRST_STEP_DEG).astype(int).clip(1) + 1
    curve = np.repeat(np.arange(len(counts)), counts)
    share = (np.arange(len(curve)) - (counts.cumsum() - counts)[curve]) / (counts - 1)[curve]
    lonlat = locate(curve, share)
    unsettled = share < 1
    for _ in range(_MAX_ROUNDS):
        start = np.flatnonzero(unsettled)
        if not len(start):
            break
        # Each edge is tested at two places, since one in the middle would miss an S-bend.
        probe_share = share[start, None] + (share[start + 1] - share[start])[:, None] * [1 / 3, 2 / 3]
        probes = locate(np.repeat(curve[start], 2), probe_share.ravel()).reshape(-1, 2, 2)
        edge, offsets = lonlat[start + 1] - lonlat[start], probes - lonlat[start, None]
        edge[:, 0], offsets[..., 0] = wrap_longitudes(edge[:, 0]), wrap_longitudes(offsets[..., 0])
        nearest_equator_deg = np.minimum(np.abs(lonlat[start, 1]), np.abs(lonlat[start + 1, 1]))
        scale = np.column_stack([np.cos(np.radians(nearest_equator_deg)), np.ones(len(start))])
        stray = arc_stray = _stray(edge * scale, offsets * scale[:, None])
        if not on_ground:
            stray = _stray(edge, offsets)
        # Beside a pole, rounding alone moves a longitude further than any tolerance.
        split = (stray > tolerance_deg(curve[start], probes[:, 0])) & (arc_stray > _ROUNDING_DEG)
        split |= (np.abs(edge[:, 0]) > _WIDEST_STEP_DEG) & (scale[:, 0] > np.radians(_ROUNDING_DEG))
        unsettled[start[~split]] = False
        at = np.repeat(start[split] + 1, 2)
        lonlat = np.insert(lonlat, at, probes[split].reshape(-1, 2), axis=0)
        share = np.insert(share, at, probe_share[split].ravel())
        curve, unsettled = np.insert(curve, at, curve[at]), np.insert(unsettled, at, True)
    return lonlat, curve


def _stray(edges: Floats, offsets: Floats) -> Floats:
    """How far from each edge the farther of its two probes is. All are measured from the edge's start."""
    along = np.einsum("epc,ec->ep", offsets, edges) / (edges**2).sum(axis=1).clip(1e-300)[:, None]
    return np.linalg.norm(offsets - along.clip(0, 1)[..., None] * edges[:, None], axis=2).max(axis=1)


def geodesics(starts: Floats, ends: Floats, geod: Geod, tolerance_deg: Floats | float) -> tuple[Floats, Ints]:
    """Vertices along the geodesic from each start to its end, and the pair that each belongs to."""
    azimuth, _, length_m = geod_inverse(geod, starts, ends)

    def locate(pair: Ints, share: Floats) -> Floats:
        lonlat = geod_forward(geod, starts[pair], azimuth[pair], length_m[pair] * share)
        lonlat[share == 0], lonlat[share == 1] = starts[pair[share == 0]], ends[pair[share == 1]]
        return lonlat

    tolerances_deg = np.broadcast_to(tolerance_deg, len(starts))
    return follow(locate, np.degrees(length_m / geod.a), lambda pair, _: tolerances_deg[pair])


def geod_inverse(geod: Geod, starts: Floats, ends: Floats) -> tuple[Floats, Floats, Floats]:
    """Azimuth, back azimuth and length in metres, between rows of (lon, lat)."""
    return _solve(geod.inv, starts[:, 0], starts[:, 1], ends[:, 0], ends[:, 1])


def geod_forward(geod: Geod, starts: Floats, azimuth: Floats, length_m: Floats) -> Floats:
    """The rows of (lon, lat) that geodesics from `starts` reach."""
    return np.column_stack(_solve(geod.fwd, starts[:, 0], starts[:, 1], azimuth, length_m)[:2])


def _solve(problem: Callable[..., Any], *columns: Floats) -> tuple[Floats, Floats, Floats]:
    """Run one of pyproj's geodesic problems, on several threads if there are many rows."""
    table = np.array(np.broadcast_arrays(*columns), dtype=np.float64)

    def solve(chunk: slice) -> None:
        table[0, chunk], table[1, chunk], table[2, chunk] = problem(*table[:, chunk])

    map_threads(solve, chunks(table.shape[1], _ROWS_AT_ONCE))
    return table[0], table[1], table[2]
