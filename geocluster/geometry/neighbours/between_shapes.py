"""The least geodesic distance between lines and polygons.

Their edges become short chords in Earth-centred coordinates, so 180° and the poles are no special places.
A tree of boxes around runs of those chords finds the ones that may be nearest.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import shapely
from scipy import sparse

from geocluster.arrays import Floats, Ints
from geocluster.coordinates.crs import from_lonlat
from geocluster.coordinates.features import Features
from geocluster.coordinates.outlines import enclosed_pairs, in_one_plane, outline_vertices
from geocluster.geometry.distance.ellipsoid import Ellipsoid
from geocluster.geometry.distance.lambert import lambert_length
from geocluster.geometry.neighbours.kdtree import KdTree, build_tree
from geocluster.geometry.neighbours.listed import require_pairs
from geocluster.geometry.space import Space
from geocluster.kernels.chords import squares_between_boxes
from geocluster.kernels.decorators import exact_inner_kernel, kernel
from geocluster.sphere.curves import runs
from geocluster.threads import chunks, map_threads

_TOLERANCE_M, _TOLERANCE_SHARE = 0.002, 1e-5  # Chords follow edges to this, or to this share of the radius.
_CHORDS_PER_RUN = 8
_BATCH_PAIRS = 65_536
_TASKS = 16


class _Runs(NamedTuple):
    """Runs of chords, in the order of their tree."""

    vertices: Floats
    ends: Ints  # These are each run's first and last vertex. They are the same for a point.
    owners: Ints
    lows: Floats
    highs: Floats


def shapes_within(
    space: Space, layers: list[Features], radius: float, settled: float = 0
) -> sparse.csr_array:
    """The least distance from each shape of the `layers` to each later one, where it is at most `radius`.

    A pair that is found within `settled` is measured no further. Shapes that meet have a stored 0.
    """
    if isinstance(space, Ellipsoid):
        flat = in_one_plane(*layers)
        pairs, lengths = _between_edges(space, flat, radius, settled)
        enclosed, n = np.sort(enclosed_pairs(flat), axis=0), len(flat.shapes)
        pairs, lengths = np.hstack([enclosed, pairs]), np.append(np.zeros(enclosed.shape[1]), lengths)
    else:
        n = len(shapes := np.concatenate([_in_crs_of(layers[0], each) for each in layers]))
        pairs = shapely.STRtree(shapes).query(shapes, "dwithin", radius)
        lengths = shapely.distance(*shapes[pairs])
    kept = np.unique(pairs[0] * n + pairs[1], return_index=True)[1]
    kept = kept[pairs[0, kept] < pairs[1, kept]]
    return sparse.csr_array((lengths[kept], tuple(pairs[:, kept])), (n, n))


def _in_crs_of(first: Features, other: Features) -> np.ndarray:
    if first.crs is None or other.crs in (None, first.crs):
        return other.shapes
    return shapely.transform(other.in_wgs84().shapes, partial(from_lonlat, crs=first.crs), interleaved=False)


def _between_edges(
    earth: Ellipsoid, flat: Features, radius_m: float, settled_m: float
) -> tuple[Ints, Floats]:
    radius_m, n = min(radius_m, 4 * earth.geod.a), len(flat.shapes)
    lon, lat, path = outline_vertices(flat, max(_TOLERANCE_M, _TOLERANCE_SHARE * radius_m))
    vertices, lasts = earth.embed(lon, lat)[:3].T.copy(), np.bincount(path).cumsum() - 1
    n_chords = np.diff(lasts, prepend=-1) - 1
    path, rank = runs(-(-n_chords.clip(1) // _CHORDS_PER_RUN))
    firsts = (lasts - n_chords)[path] + _CHORDS_PER_RUN * rank
    ends, owners = (
        np.column_stack([firsts, np.minimum(firsts + _CHORDS_PER_RUN, lasts[path])]),
        flat.paths.rows[path],
    )
    lows, highs = (
        each(each.reduceat(vertices, firsts), vertices[ends[:, 1]]) for each in (np.minimum, np.maximum)
    )
    tree, order = build_tree((lows + highs) / 2, by_z_order=True)
    chords = _Runs(vertices, ends[order], owners[order], lows[order], highs[order])
    tree = tree._replace(lows=tree.fold(np.minimum, chords.lows), highs=tree.fold(np.maximum, chords.highs))
    by_owner, bounds = np.empty_like(order), owners.searchsorted(np.arange(n + 1))
    by_owner[order] = np.arange(len(order))
    # Chords that cross may pass one above the other, so those that are this near are taken to meet.
    figures = earth.geod.a, earth.geod.f, 2 * _TOLERANCE_M, float(settled_m), float(radius_m)

    def search(part: slice) -> list[tuple[Ints, Floats]]:
        found, slots, room, owner = [], np.full(n, -1), _BATCH_PAIRS + n, part.start
        pairs, lengths = np.zeros((2, room), dtype=np.intp), np.empty((2, room))
        while owner < part.stop:
            owner, count = _search(
                tree, chords, by_owner, bounds[: part.stop + 1], owner, figures, slots, pairs, lengths
            )
            found.append((pairs[:, :count].copy(), lengths[0, :count].copy()))
            require_pairs(n * sum(len(each) for _, each in found) / max(owner - part.start, n / 1000))
        return found

    batches = [each for found in map_threads(search, chunks(n, 1 + n // _TASKS)) for each in found]
    return np.hstack([pairs for pairs, _ in batches]), np.concatenate([lengths for _, lengths in batches])


@exact_inner_kernel
def _nearest_shares(
    vertices: Floats, start: int, end: int, tail: int, head: int
) -> tuple[float, float, float]:
    """How far along two chords they come nearest, and the square of that gap (Lumelsky, 1985)."""
    own = other = both = own_lead = other_lead = 0.0
    for axis in range(3):
        lead = vertices[start, axis] - vertices[tail, axis]
        step, other_step = (
            vertices[end, axis] - vertices[start, axis],
            vertices[head, axis] - vertices[tail, axis],
        )
        own, other, both = own + step * step, other + other_step * other_step, both + step * other_step
        own_lead, other_lead = own_lead + step * lead, other_lead + other_step * lead
    skew, square = own * other - both * both, 0.0
    share = min(max((both * other_lead - own_lead * other) / skew, 0.0), 1.0) if skew > 0 else 0.0
    other_share = min(max((both * share + other_lead) / other, 0.0), 1.0) if other > 0 else 0.0
    share = min(max((both * other_share - own_lead) / own, 0.0), 1.0) if own > 0 else 0.0
    for axis in range(3):
        square += (
            _along(vertices, start, end, share, axis) - _along(vertices, tail, head, other_share, axis)
        ) ** 2
    return share, other_share, square


@exact_inner_kernel
def _along(vertices: Floats, start: int, end: int, share: float, axis: int) -> float:
    return vertices[start, axis] + share * (vertices[end, axis] - vertices[start, axis])


@exact_inner_kernel
def _on_unit_sphere(vertices: Floats, start: int, end: int, share: float, a_m: float, f: float) -> tuple:
    x, y = _along(vertices, start, end, share, 0), _along(vertices, start, end, share, 1)
    return x / a_m, y / a_m, _along(vertices, start, end, share, 2) / (a_m * (1 - f))


@exact_inner_kernel
def _longest_square(length_m: float, a_m: float, f: float) -> float:
    """The square of the longest chord that a geodesic of this length can have."""
    diameter_m = 2 * a_m / (1 - abs(f))
    return (diameter_m * np.sin(min(length_m / diameter_m, np.pi / 2))) ** 2


@exact_inner_kernel
def _shorten(chords: _Runs, run: int, other: int, figures: tuple, least_m: float, bound: float) -> tuple:
    """The least length so far, and the squared chord past which none is less, after two more runs."""
    vertices, ends, (a_m, f, meeting_m, settled_m, _) = chords.vertices, chords.ends, figures
    for start in range(ends[run, 0], max(ends[run, 1], ends[run, 0] + 1)):
        for tail in range(ends[other, 0], max(ends[other, 1], ends[other, 0] + 1)):
            end, head = min(start + 1, ends[run, 1]), min(tail + 1, ends[other, 1])
            share, other_share, square = _nearest_shares(vertices, start, end, tail, head)
            if square <= meeting_m**2:
                return 0.0, -1.0
            if square <= bound:
                here = _on_unit_sphere(vertices, start, end, share, a_m, f)
                there = _on_unit_sphere(vertices, tail, head, other_share, a_m, f)
                least_m = min(least_m, max(lambert_length(here, there, a_m, f)[0], np.sqrt(square)))
                if least_m <= settled_m:
                    return least_m, -1.0
                bound = min(bound, _longest_square(least_m, a_m, f))
    return least_m, bound


@kernel
def _search(
    tree: KdTree,
    chords: _Runs,
    by_owner: Ints,
    bounds: Ints,
    owner: int,
    figures: tuple,
    slots: Ints,
    pairs: Ints,
    lengths: Floats,
) -> tuple[int, int]:
    """List the later shapes near each `owner`, until a batch is full. Return the next owner, and the count.

    `slots` says where each shape was last listed. `lengths` has each pair's two figures from `_shorten`.
    """
    _, _, owners, lows, highs = chords
    a_m, f, meeting_m, _, radius_m = figures
    possible, count = _longest_square(max(radius_m, meeting_m), a_m, f), 0
    while owner < len(bounds) - 1 and count < _BATCH_PAIRS:
        for run in by_owner[bounds[owner] : bounds[owner + 1]]:
            node = 0
            while node < len(tree.skips):
                is_near = squares_between_boxes(lows, highs, run, tree.lows, tree.highs, node)[0] <= possible
                is_leaf = is_near and tree.skips[node] == node + 1
                for other in range(tree.starts[node], tree.stops[node] if is_leaf else 0):
                    gap, shape = squares_between_boxes(lows, highs, run, lows, highs, other)[0], owners[other]
                    if gap > possible or shape <= owner:
                        continue
                    slot = slots[shape]
                    if not (0 <= slot < count and pairs[0, slot] == owner and pairs[1, slot] == shape):
                        slot = slots[shape] = count
                        pairs[0, slot], pairs[1, slot], lengths[0, slot], lengths[1, slot] = (
                            owner,
                            shape,
                            np.inf,
                            possible,
                        )
                    if gap <= lengths[1, slot]:
                        found = _shorten(chords, run, other, figures, lengths[0, slot], lengths[1, slot])
                        lengths[0, slot], lengths[1, slot] = found
                        count += slot == count and found[0] <= radius_m
                node = node + 1 if is_near else tree.skips[node]
        owner += 1
    return owner, count
