"""Exact neighbours. Straight chords shortlist them, and the space's own distance decides.

In a space whose distances don't follow its chords, every pair is on the shortlist.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.errors import option
from geocluster.geometry.neighbours.core_distances import chords_to_weight
from geocluster.geometry.neighbours.places import Places
from geocluster.memory import require_memory
from geocluster.threads import chunks, map_threads

BYTES_PER_LINK = 90  # This is the peak, while a graph and its Laplacian are built.
ROUNDED_DOWN = 1 - 1e-12  # Ten weights of 0.1 must count as 1.

_PAIRS_PER_TASK = 65_536
_SAMPLED_PLACES = 256
_LONG_SHORTLIST = 100  # Beyond this many places, weighing whole nodes is quicker than listing neighbours.
_FEW_AXES = 3


def nearest_places(places: Places, queries: Floats, k: int) -> tuple[Ints, Floats]:
    """The `k` places nearest to each column of `queries`, nearest first, and their distances."""
    found, lengths = np.empty((queries.shape[1], k), dtype=np.intp), np.empty((queries.shape[1], k))

    def settle(width: int, asking: Ints) -> Ints:
        chords, listed = _shortlist(places, queries, asking, width)
        measured = places.lengths(queries, asking.repeat(width), listed.ravel()).reshape(listed.shape)
        best = np.argsort(measured, axis=1, kind="stable")[:, :k]
        found[asking], lengths[asking] = (np.take_along_axis(each, best, 1) for each in (listed, measured))
        farthest = lengths[asking, -1]
        return asking[(chords[:, -1] <= places.space.chord_bracket(farthest)[1]) & (farthest > 0)]

    _widen(places, queries.shape[1], k + 1, settle)
    return found, lengths


def core_chords(places: Places, queries: Floats, weight: float) -> Floats:
    """How far from each column of `queries` the places first add up to `weight`; infinity if never.

    It is a chord where the space follows chords, and otherwise a distance.
    """
    reach = np.empty(queries.shape[1])

    def settle(width: int, asking: Ints) -> Ints:
        chords, listed = _shortlist(places, queries, asking, width)
        if not places.space.follows_chords:
            chords = places.lengths(queries, asking.repeat(width), listed.ravel()).reshape(listed.shape)
            listed, chords = np.argsort(chords, axis=1), np.sort(chords, axis=1)
        enough = np.cumsum(places.weights[listed], axis=1) >= weight * ROUNDED_DOWN
        reach[asking] = np.where(enough[:, -1], chords[np.arange(len(asking)), enough.argmax(axis=1)], np.inf)
        return asking[~enough[:, -1]]

    if places.weights.sum() < weight * ROUNDED_DOWN:
        return np.full(len(reach), np.inf)
    width = int(np.ceil(weight / places.weights.mean()))
    # That search is quick where one query is close to the next, as the places themselves are.
    has_close_queries = queries is places.points and places.space.n_axes <= _FEW_AXES
    if places.space.follows_chords and (has_close_queries or width > _LONG_SHORTLIST) and len(reach):
        return chords_to_weight(places.tree, places.weights, queries, weight * ROUNDED_DOWN)
    _widen(places, len(reach), width, settle)
    return reach


def pairs_within(places: Places, radius: float) -> tuple[Ints, Ints, Floats]:
    """Each pair of places no more than `radius` apart, once, and their distances."""
    everyone = np.arange(len(places))
    limit = float(places.space.chord_bracket(radius)[1])

    def measure(first: Ints, second: Ints) -> tuple[Ints, Ints, Floats]:
        lengths = places.lengths(places.points, first, second)
        near = lengths <= radius
        return first[near], second[near], lengths[near]

    sample = everyone[:: 1 + len(places) // _SAMPLED_PLACES]
    if places.space.follows_chords:
        degree = places.index.query_ball_point(places.tree.axes[sample], limit, return_length=True).mean()
    else:
        degree = np.mean([len(measure(np.full(len(places), one), everyone)[0]) for one in sample[::16]])
    require_memory(
        BYTES_PER_LINK * degree * len(places),
        f"A graph that links each of {len(places):,} places to about {degree:,.0f} others",
        f"Lower {option('radius')}, or use a graph of nearest neighbours.",
    )
    if places.space.follows_chords:
        pairs = places.index.query_pairs(limit, output_type="ndarray")
        parts = map_threads(lambda part: measure(*pairs[part].T), chunks(len(pairs) + 1, _PAIRS_PER_TASK))
    else:

        def measure_earlier(part: slice) -> tuple[Ints, Ints, Floats]:
            later, earlier = np.nonzero(everyone[part, None] > everyone)
            return measure(later + part.start, earlier)

        parts = places.space.map(measure_earlier, chunks(len(places), 1 + _PAIRS_PER_TASK // len(places)))
    first, second, lengths = (np.concatenate(column) for column in zip(*parts, strict=True))
    return first, second, lengths


def _shortlist(places: Places, queries: Floats, asking: Ints, width: int) -> tuple[Floats, Ints]:
    """The `width` shortest chords from each query and their places; or all places, with chords of 0."""
    shape = len(asking), width
    if not places.space.follows_chords:
        return np.zeros(shape), np.broadcast_to(np.arange(width), shape)
    chords, listed = places.index.query(queries[: places.space.n_axes, asking].T, width)
    return chords.reshape(shape), listed.reshape(shape)


def _widen(places: Places, n_queries: int, width: int, settle: Callable[[int, Ints], Ints]) -> None:
    """Call `settle` with a shortlist's length, and double that for the queries that it can't yet answer."""
    asking = np.arange(n_queries)
    while len(asking):
        width = min(width, len(places)) if places.space.follows_chords else len(places)
        tasks = [asking[part] for part in chunks(len(asking), 1 + _PAIRS_PER_TASK // width)]
        asking = np.concatenate(places.space.map(partial(settle, width), tasks))
        if width == len(places):
            return
        width *= 2
