"""Compiled loops over lines and rings. They are imported where used, so that points need no numba."""

import math

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.compiler import inline_kernel, inner_kernel, kernel
from geocluster.coordinates.wkb import COLLECTION, HOLE, LINE, POINT, SHELL

_LONGEST_STEP = math.radians(3)
_SMALL_ANGLE = 0.03  # Below this, four terms of the series give every digit of a sine or cosine.
_NODES, _WEIGHTS = np.array(np.polynomial.legendre.leggauss(3)) / 2
_EDGES_PER_RUN = 8
_MOST_RUNS, _PAIRS_PER_RUN = 500, 10  # Past these, GEOS's index is quicker at finding edges that cross.


@kernel
def walk_wkb(
    data: np.ndarray, words: np.ndarray, numbers: Floats, spans: Ints, trusted: bool, xy: Floats, paths: Ints
) -> int:
    """Copy out the vertices, and list each path's end, row and kind. Return how many paths there are.

    `words` and `numbers` hold the integer and the float that start at each byte of `data`. Return -1 at
    anything that GEOS must look at first: damage, another byte order, or a collection, which may be too deep.
    """
    n_paths = n_vertices = 0
    for row in range(len(spans)):
        at, end = spans[row, 0], spans[row, 1]
        waiting, part_kind = int(at >= 0), 0
        while waiting:
            waiting -= 1
            if at + 9 > end or data[at] != 1:
                return -1
            code = int(words[at + 1])
            kind, vertex_bytes = code % 1000, 16 + 8 * ((code // 1000 + 1) // 2)
            if code >= 4000 or not POINT <= kind <= COLLECTION:
                return -1
            if not trusted and (kind == COLLECTION or (part_kind and kind != part_kind)):
                return -1
            at += 5
            count = 1
            if kind > LINE:
                count = int(words[at])
                at += 4
            if kind > SHELL:
                waiting, part_kind = waiting + count, kind - SHELL
                continue
            for ring in range(count):
                length = 1
                if kind != POINT:
                    if at + 4 > end:
                        return -1
                    length = int(words[at])
                    at += 4
                first, at = at, at + length * vertex_bytes
                if at > end:
                    return -1
                if not trusted and kind != POINT and (length == 1 or (kind == SHELL and length < 4)):
                    return -1
                if not length or (
                    kind == POINT and np.isnan(numbers[first]) and np.isnan(numbers[first + 8])
                ):
                    continue
                last = at - vertex_bytes
                is_open = numbers[first] != numbers[last] or numbers[first + 8] != numbers[last + 8]
                if not trusted and kind == SHELL and is_open:
                    return -1
                for start in range(first, at, vertex_bytes):
                    xy[n_vertices, 0], xy[n_vertices, 1] = numbers[start], numbers[start + 8]
                    n_vertices += 1
                paths[n_paths, 0], paths[n_paths, 1] = n_vertices, row
                paths[n_paths, 2] = HOLE if ring else kind
                n_paths += 1
    return n_paths


def flag_simple_rings(xy: Floats, starts: Ints, flags: Bools) -> None:
    """Clear the flag of each ring that has no area, has edges that cross or touch, or is slow to check."""
    _flag_simple_rings(xy, starts, flags, np.empty((_MOST_RUNS, 4)))


@kernel
def _flag_simple_rings(xy: Floats, starts: Ints, flags: Bools, boxes: Floats) -> None:
    for ring in range(len(flags)):
        flags[ring] = flags[ring] and _is_simple(xy, starts[ring], starts[ring + 1] - 1, boxes)


@inner_kernel
def _is_simple(xy: Floats, first: int, last: int, boxes: Floats) -> bool:
    """Edges are compared only between runs whose boxes meet."""
    n_runs = (last - first + _EDGES_PER_RUN - 1) // _EDGES_PER_RUN
    if n_runs > len(boxes):
        return False
    pairs_left = _PAIRS_PER_RUN * n_runs
    for run in range(n_runs):
        start = first + run * _EDGES_PER_RUN
        west, south, east, north = xy[start, 0], xy[start, 1], xy[start, 0], xy[start, 1]
        for at in range(start + 1, min(start + _EDGES_PER_RUN, last) + 1):
            west, east = min(west, xy[at, 0]), max(east, xy[at, 0])
            south, north = min(south, xy[at, 1]), max(north, xy[at, 1])
        boxes[run, 0], boxes[run, 1], boxes[run, 2], boxes[run, 3] = west, south, east, north
        for other in range(run + 1):
            box = boxes[other]
            if (box[0] <= east) & (box[1] <= north) & (box[2] >= west) & (box[3] >= south):
                pairs_left -= 1
                if pairs_left < 0 or _runs_meet(xy, first, last, first + other * _EDGES_PER_RUN, start):
                    return False
    for a in range(first, last - 2):
        x, y = xy[a, 0], xy[a, 1]
        if (xy[a + 1, 0] - x) * (xy[a + 2, 1] - y) != (xy[a + 1, 1] - y) * (xy[a + 2, 0] - x):
            return True
    return False


@inner_kernel
def _runs_meet(xy: Floats, first: int, last: int, earlier: int, later: int) -> bool:
    """Whether an edge of the run from `earlier` meets any but its neighbours in the other run."""
    for a in range(earlier, min(earlier + _EDGES_PER_RUN, last - 2)):
        x, y = xy[a, 0], xy[a, 1]
        d_x, d_y = xy[a + 1, 0] - x, xy[a + 1, 1] - y
        nearest = max(a + 2, later)
        side = d_x * (xy[nearest, 1] - y) - d_y * (xy[nearest, 0] - x)
        for b in range(nearest, min(later + _EDGES_PER_RUN, last - (a == first))):
            before, side = side, d_x * (xy[b + 1, 1] - y) - d_y * (xy[b + 1, 0] - x)
            if before * side <= 0:  # Edge b meets the line through edge a.
                e_x, e_y = xy[b + 1, 0] - xy[b, 0], xy[b + 1, 1] - xy[b, 1]
                start = e_x * (y - xy[b, 1]) - e_y * (x - xy[b, 0])
                if start * (start + e_x * d_y - e_y * d_x) <= 0:
                    return True
    return False


@inner_kernel
def _sine_and_cosine(angle: float) -> tuple[float, float]:
    if abs(angle) > _SMALL_ANGLE:
        return math.sin(angle), math.cos(angle)
    square = angle * angle
    return (
        angle * (1 - square * (1 / 6 - square * (1 / 120 - square * (1 / 5040)))),
        1 - square * (1 / 2 - square * (1 / 24 - square * (1 / 720))),
    )


@inline_kernel
def _short_way(d_lon_deg: float) -> float:
    return math.radians(d_lon_deg - 360 * np.rint(d_lon_deg / 360) if abs(d_lon_deg) > 180 else d_lon_deg)


@inner_kernel
def _base_latitude(lonlat: Floats, first: int, last: int) -> float:
    """A ring's first latitude, which keeps tiny rings exact, or the pole that it winds around."""
    turn = northing = 0.0
    for at in range(first, last):
        turn += _short_way(lonlat[at + 1, 0] - lonlat[at, 0])
    if abs(turn) <= math.pi:
        return math.radians(lonlat[first, 1])
    for at in range(first, last):
        half = math.radians(lonlat[at + 1, 1] - lonlat[at, 1]) / 2
        mean_sine = math.sin(math.radians(lonlat[at, 1]) + half) * (math.sin(half) / half if half else 1.0)
        northing += mean_sine * _short_way(lonlat[at + 1, 0] - lonlat[at, 0])
    return math.copysign(math.pi / 2, northing * turn)


@kernel
def sum_moments(lonlat: Floats, starts: Ints, over_area: bool, moments: Floats) -> None:
    """Integrate the unit vector along each path, or over what it encloses, anticlockwise or not.

    `moments` gets the vector, and a size beside which a much shorter vector is only rounding. For an area,
    each edge sweeps the strip between itself and a base latitude.
    """
    for path in range(len(starts) - 1):
        first, last = starts[path], starts[path + 1] - 1
        base = _base_latitude(lonlat, first, last) if over_area else math.radians(lonlat[first, 1])
        sin_base, cos_base = math.sin(base), math.cos(base)
        lon = x = y = z = area = size = 0.0  # Longitude runs from the first vertex, and on past 180°.
        for at in range(first, last):
            d_lon = _short_way(lonlat[at + 1, 0] - lonlat[at, 0])
            d_lat = math.radians(lonlat[at + 1, 1] - lonlat[at, 1])
            above = math.radians(lonlat[at, 1]) - base
            n_steps = 1 + int(max(abs(d_lon), abs(d_lat)) * (1 / _LONGEST_STEP))
            d_lon, d_lat = d_lon / n_steps, d_lat / n_steps
            for _ in range(n_steps):
                for node in range(len(_NODES)):
                    height = above + (0.5 + _NODES[node]) * d_lat
                    sin_lon, cos_lon = _sine_and_cosine(lon + (0.5 + _NODES[node]) * d_lon)
                    sin_half, cos_half = _sine_and_cosine(height / 2)
                    sin_mid = sin_base * cos_half + cos_base * sin_half
                    cos_mid = cos_base * cos_half - sin_base * sin_half
                    if over_area:
                        weight, sin_height = _WEIGHTS[node] * d_lon, 2 * sin_half * cos_half
                        outward = (height + (cos_mid - sin_mid) * (cos_mid + sin_mid) * sin_height) / 2
                        upward = sin_mid * cos_mid * sin_height
                        area += weight * cos_mid * sin_half
                        size += abs(weight) * (abs(height) + abs(d_lat)) * cos_mid
                    else:
                        outward = cos_mid * cos_half - sin_mid * sin_half
                        upward = sin_mid * cos_half + cos_mid * sin_half
                        weight = _WEIGHTS[node] * math.sqrt((d_lon * outward) ** 2 + d_lat**2)
                        size += weight
                    x += weight * outward * cos_lon
                    y += weight * outward * sin_lon
                    z += weight * upward
                lon, above = lon + d_lon, above + d_lat
        sign = np.sign(area) if over_area else 1.0
        sin_lon, cos_lon = _sine_and_cosine(math.radians(lonlat[first, 0]))
        moments[path, 0] = sign * (x * cos_lon - y * sin_lon)
        moments[path, 1] = sign * (x * sin_lon + y * cos_lon)
        moments[path, 2], moments[path, 3] = sign * z, size
