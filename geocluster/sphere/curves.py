"""Follow curves on the ellipsoid with enough vertices that straight lines in degrees stay on them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyproj import Geod

from geocluster.arrays import Bools, Floats, Ints
from geocluster.sphere.longitudes import wrap_longitudes
from geocluster.threads import chunks, map_threads

METRES_PER_DEGREE = 111_320.0
EDGE_TOLERANCE_DEG = 2e-4

SPAN_DEG = 6.0  # Curves are sampled in spans of up to this length.

_WIDEST_STEP_DEG = 5.0
_WIDEST_SPAN_DEG = 30.0
_MOST_EDGES = 64  # A span that needs more is divided, since it may need them at one end only.
_MOST_DIVIDED_SPANS = 200
_ROUNDING_DEG = 1e-11  # This is about a micrometre.
_ROWS_AT_ONCE = 4096
_MAX_ROUNDS = 16  # Only a curve through a pole, where longitude jumps, gets this far.
_SAMPLES = np.linspace(0, 1, 6)
_TO_POWERS = np.linalg.inv(np.vander(_SAMPLES))[:-1, 1:]

Complexes = NDArray[np.complex128]
Locate = Callable[[Ints, Floats], Floats]
Slack = Callable[[Ints, Floats], tuple[Floats, Floats | float]]


def follow(locate: Locate, length_deg: Floats, slack: Slack, in_arc: bool = False) -> tuple[Floats, Ints]:
    """Return vertices (lon, lat), in order, and the curve that each belongs to.

    `locate(curve, share)` gives the places at shares 0..1 of the way along curves of about `length_deg`.
    `slack(curve, lonlat)` says how far a straight edge may stray near those places: on a flat map in degrees,
    or `in_arc` in degrees of arc, which near a pole takes far fewer vertices. It also says by how many
    degrees of arc rounding may have moved them, since no number of vertices can follow that.

    Locating is costly, so it is done for six samples a span, and the vertices lie on the polynomial through
    those. A span that no such polynomial fits is divided at its samples.
    """
    n_spans = np.ceil(length_deg / SPAN_DEG).astype(np.intp).clip(1)
    curve, rank = runs(n_spans)
    low, high = rank / n_spans[curve], (rank + 1) / n_spans[curve]
    settled = []
    for rounds_left in reversed(range(_MAX_ROUNDS)):
        shares = between(low, high, _SAMPLES[:, np.newaxis])
        curves = np.tile(curve, len(_SAMPLES))
        lonlat = locate(curves, shares.ravel())
        lon, lat = lonlat.T.reshape(2, *shares.shape)
        steps = wrap_longitudes(np.diff(lon, axis=0)) + 1j * np.diff(lat, axis=0)
        tolerance_deg, rounding_deg = np.reshape(np.broadcast_arrays(*slack(curves, lonlat)), (2, *lon.shape))
        n_edges, must_divide = _edges_needed(
            steps, np.abs(lat).min(axis=0), tolerance_deg.min(axis=0), rounding_deg.max(axis=0), in_arc
        )
        # A curve that rounding has made noisy never becomes smooth, so its division is stopped.
        is_noisy = np.bincount(curve, must_divide, len(n_spans)) > _MOST_DIVIDED_SPANS * n_spans
        is_done = ~must_divide | is_noisy[curve] | (rounds_left == 0)
        spans = (curve, low, high, n_edges, (lon + 1j * lat)[[0, -1]], steps)
        settled.append([column[..., is_done] for column in spans])
        if is_done.all():
            break
        curve, shares = np.tile(curve[must_divide], len(steps)), shares[:, must_divide]
        low, high = shares[:-1].ravel(), shares[1:].ravel()
    curve, low, high, n_edges, ends, steps = map(np.hstack, zip(*settled, strict=True))
    order = np.lexsort((low, curve))
    is_last = high[order] == 1
    span, rank = runs(n_edges[order] + is_last)
    span = order[span]
    places = _interpolated(ends, steps, span, rank / n_edges[span])
    return np.column_stack([wrap_longitudes(places.real), places.imag.clip(-90, 90)]), curve[span]


def between(low: Floats, high: Floats, share: Floats) -> Floats:
    """The values at shares of the way from `low` to `high`. Rounding keeps their order, and both ends."""
    return np.where(share == 1, high, low + (high - low) * share)


def runs(counts: Ints) -> tuple[Ints, Ints]:
    """For runs of these lengths, laid end to end: the run that each item is in, and its rank there.

    >>> [each.tolist() for each in runs(np.array([2, 0, 1]))]
    [[0, 0, 2], [0, 1, 0]]
    """
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) - (counts.cumsum() - counts)[run]


def _edges_needed(
    steps: Complexes, least_lat: Floats, tolerance_deg: Floats, rounding_deg: Floats, in_arc: bool
) -> tuple[Ints, Bools]:
    """How many equal edges keep each span within its tolerance, and which spans must be divided first.

    A chord strays from a curve by an eighth of its second difference, so the count goes as the square root.
    """
    cos_lat, rounding_deg = np.cos(np.radians(least_lat)), rounding_deg.clip(_ROUNDING_DEG)
    is_off_pole = cos_lat > np.radians(rounding_deg)
    # Beside a pole, rounding alone moves a longitude further than any tolerance.
    tolerance_deg = np.maximum(tolerance_deg, rounding_deg / (1 if in_arc else cos_lat))
    steps = steps * is_off_pole
    travel_deg = np.abs(steps).sum(axis=0)
    if in_arc:
        steps = steps.real * cos_lat + 1j * steps.imag
    heading = steps[1:] + steps[:-1]
    bends = (np.diff(steps, axis=0) * heading.conj()).imag / np.abs(heading).clip(1e-300)
    # The sharpest bend may be at an end of the span, a step beyond those that are measured.
    sharpest = np.abs(bends).max(axis=0) + np.abs(np.diff(bends, axis=0)).max(axis=0)
    n_edges = np.maximum(len(steps) * np.sqrt(sharpest / 8 / tolerance_deg), travel_deg / _WIDEST_STEP_DEG)
    must_divide = np.abs(np.diff(steps, 3, axis=0)).max(axis=0) > 2 * tolerance_deg
    must_divide |= (n_edges > _MOST_EDGES) | (travel_deg > _WIDEST_SPAN_DEG)
    return np.ceil(np.where(must_divide, 1, n_edges)).astype(np.intp).clip(1), must_divide


def _interpolated(ends: Complexes, steps: Complexes, span: Ints, share: Floats) -> Complexes:
    """The places, as lon + i·lat, at these shares of the way along spans. The ends keep every digit."""
    offsets = np.zeros(len(span), dtype=np.complex128)
    for coefficients in _TO_POWERS @ steps.cumsum(axis=0):
        offsets = (offsets + coefficients[span]) * share
    return np.where(share == 1, ends[1, span], ends[0, span] + offsets)


def geodesics(starts: Floats, ends: Floats, geod: Geod, tolerance_deg: Floats | float) -> tuple[Floats, Ints]:
    """Vertices along the geodesic from each start to its end, and the pair that each belongs to."""
    azimuth, _, length_m = geod_inverse(geod, starts, ends)

    def locate(pair: Ints, share: Floats) -> Floats:
        lonlat = np.where(share[:, np.newaxis] == 1, ends[pair], starts[pair])
        pair = pair[is_inner := (share > 0) & (share < 1)]
        lonlat[is_inner] = geod_forward(geod, starts[pair], azimuth[pair], length_m[pair] * share[is_inner])
        return lonlat

    tolerances_deg = np.broadcast_to(tolerance_deg, len(starts))
    return follow(locate, np.degrees(length_m / geod.a), lambda pair, _: (tolerances_deg[pair], 0))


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
