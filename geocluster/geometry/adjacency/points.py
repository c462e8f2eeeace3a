"""Which points are neighbours: those whose Voronoi cells meet within the outline of the data.

The outline leaves out gaps that are wide for the spacing of the places beside them, such as bays.
"""

from typing import NamedTuple

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.geometry.adjacency.delaunay import Triangulation, to_axes, triangulate
from geocluster.geometry.adjacency.pairs import components, to_graph, to_pairs
from geocluster.kernels.decorators import inner_kernel, kernel

# Distances here are in units of the local spacing of places. Where the nearest place is over `_GAP` away
# is outside the outline, and so is any inlet of that space in which it is over `_INLET` away.
_GAP, _INLET = 3.0, 1.2
_LEAST_SPACING = 0.015  # This is a share of the data's radius. With less, each village is an island.
_CORNER = 0.02  # Cells only meet at a corner if their border is under this share of their places' distance.
_STRAIT = 2.0  # An island is linked to each place that is up to this many times as far as the nearest.


class Meetings(NamedTuple):
    """The pairs of places whose cells meet. A place goes by the row that stands in for it."""

    pairs: Ints  # It has a column for each pair.
    reaches: Floats  # The chord from either place to the nearest point of their border.
    islands: Ints  # Rows have the same number here if they are connected without crossing a gap.


def touching_points(places: Floats, on_earth: bool, labels: Ints | None = None) -> tuple[Ints, Ints]:
    """Pairs of rows that connect them all, a column each, and the number of each row's island."""
    axes = to_axes(places, on_earth)
    mesh = triangulate(axes, on_earth)
    found = meetings(axes, mesh)
    return with_duplicates(found.pairs, mesh.stand_ins, labels), found.islands


def meetings(axes: Floats, mesh: Triangulation) -> Meetings:
    """Find the Voronoi cells that meet within the outline, which is a locally scaled alpha shape."""
    n, room = len(axes), len(mesh.twins) // 2
    axes = axes - np.median(axes[:: 1 + n // 10_000], axis=0)
    axes /= (scale := np.abs(axes).max() or 1)
    table, (lengths, reaches) = np.empty((4, room), dtype=np.int32), np.empty((2, room))
    is_border, nearest = np.empty(room, dtype=np.bool_), np.full((3, n), np.inf)
    used = _measure(axes, mesh.corners.ravel(), mesh.twins, table, lengths, reaches, is_border, nearest)
    pairs, sides, reaches, is_border = table[:2, :used], table[2:, :used], reaches[:used], is_border[:used]

    least = _LEAST_SPACING * np.median(np.linalg.norm(axes[:: 1 + n // 10_000], axis=1))
    spacings = np.maximum(_spacings(pairs, lengths[:used], nearest), least)
    # The wider spacing counts, so that a town meets the country around it.
    widths = reaches / np.maximum(spacings[pairs[0]], spacings[pairs[1]])
    wide = np.flatnonzero(widths > _INLET)
    spaces = components(sides[:, wide], len(mesh.corners))
    is_open = np.zeros(len(spaces), dtype=bool)
    is_open[spaces[sides[0, wide[widths[wide] > _GAP]]]] = True
    is_open[spaces[np.flatnonzero(mesh.corners.ravel() >= n) // 3]] = True
    kept = is_border.copy()
    kept[wide[is_open[spaces[sides[0, wide]]]]] = False

    groups = components(pairs.compress(kept, axis=1), n)
    islands = (np.cumsum(np.bincount(groups[mesh.stand_ins]) > 0) - 1)[groups[mesh.stand_ins]]
    for usable in (is_border, np.ones(used, dtype=bool)):
        groups = _cross_straits(pairs, reaches, np.flatnonzero(usable & ~kept), groups, kept)
    return Meetings(pairs.compress(kept, axis=1), reaches[kept] * scale, islands)


def _spacings(pairs: Ints, lengths: Floats, nearest: Floats) -> Floats:
    """The local spacing: the distance to each place's second nearest neighbour, or half that to its third.

    The third matters along a road or a transect, where it is the distance to the next line of places.
    """
    first, second, third = nearest
    spacings = np.where(second < np.inf, second, np.where(first < np.inf, first, 0))
    # A place on a headland also lacks a near third neighbour, so it takes that of the places beside it.
    close = np.hstack([ends.compress(lengths <= spacings[ends[0]], axis=1) for ends in (pairs, pairs[::-1])])
    for _ in range(2):
        np.minimum.at(third, close[0], third[close[1]])
    return np.maximum(spacings, np.where(third < np.inf, third / 2, 0))


def _cross_straits(pairs: Ints, reaches: Floats, links: Ints, groups: Ints, kept: Bools) -> Ints:
    """Mark as `kept` the shortest `links` out of each group, until none is left. Return the new groups.

    With one link alone, every cluster that spans a strait would have to reach for the same two rows.
    """
    while len(links := links[groups[pairs[0, links]] != groups[pairs[1, links]]]):
        ends, shortest = groups[pairs[:, links]], np.full(groups.max() + 1, np.inf)
        np.minimum.at(shortest, ends.ravel(), np.tile(reaches[links], 2))
        chosen = reaches[links] <= _STRAIT * shortest[ends].max(axis=0)
        kept[links[chosen]] = True
        groups = components(ends[:, chosen], len(shortest))[groups]
    return groups


def with_duplicates(pairs: Ints, stand_ins: Ints, labels: Ints | None) -> Ints:
    """Link each row to the next at its place, and to a row at each neighbouring place.

    Linking it to all of them would take memory that grows as the square of the rows. The links are
    chosen so that each cluster in `labels` has no more pieces than it would have with all of them.
    """
    counts = np.bincount(stand_ins, minlength=len(stand_ins))
    if counts.max() == 1:
        return pairs
    keys = stand_ins if labels is None else stand_ins * (np.int64(labels.max()) + 1) + labels
    rows, starts = np.argsort(keys, kind="stable").astype(np.int32), np.cumsum(counts) - counts
    chains = np.array([rows[:-1], rows[1:]])[:, np.diff(stand_ins[rows]) == 0]
    copies = np.maximum(counts[pairs[0]], counts[pairs[1]])
    turns = np.arange(copies.sum()) - np.repeat(np.cumsum(copies) - copies, copies)
    across = [
        rows[starts[end].repeat(copies) + turns * counts[end].repeat(copies) // copies.repeat(copies)]
        for end in pairs
    ]
    # The first row of each cluster at a place is linked to the first of each at the neighbouring places.
    firsts = rows[np.diff(keys[rows], prepend=-1) > 0]
    shared = to_graph(pairs.compress(copies > 1, axis=1), len(rows))[stand_ins[firsts]][:, stand_ins[firsts]]
    return np.hstack([chains, across, firsts[to_pairs(shared)]])


@inner_kernel
def _angle(axes: Floats, a: int, b: int, apex: int) -> tuple[float, float]:
    """The cotangent of the angle at `apex`, and the shorter of the sides that meet there."""
    if apex >= len(axes):
        return 1e30, 1e30
    dot = cross = to_a = to_b = 0.0
    for i in range(3):
        j = (i + 1) % 3
        ai, bi = axes[a, i] - axes[apex, i], axes[b, i] - axes[apex, i]
        cross += (ai * (axes[b, j] - axes[apex, j]) - bi * (axes[a, j] - axes[apex, j])) ** 2
        dot, to_a, to_b = dot + ai * bi, to_a + ai * ai, to_b + bi * bi
    return dot / np.sqrt(cross + 1e-200), np.sqrt(min(to_a, to_b))


@kernel
def _measure(
    axes: Floats,
    corners: Ints,
    twins: Ints,
    table: Ints,
    lengths: Floats,
    reaches: Floats,
    is_border: Bools,
    nearest: Floats,
) -> int:
    """List each edge between places: its ends and its triangles. Note each place's three shortest edges."""
    used = 0
    for edge in range(len(twins)):
        twin = twins[edge]
        if twin < edge or max(corners[edge], corners[twin]) >= len(axes):
            continue
        a, b = corners[edge], corners[twin]
        left, left_side = _angle(axes, a, b, corners[edge // 3 * 3 + (edge + 2) % 3])
        right, right_side = _angle(axes, a, b, corners[twin // 3 * 3 + (twin + 2) % 3])
        length = np.sqrt(
            (axes[a, 0] - axes[b, 0]) ** 2 + (axes[a, 1] - axes[b, 1]) ** 2 + (axes[a, 2] - axes[b, 2]) ** 2
        )
        table[0, used], table[1, used], table[2, used], table[3, used] = a, b, edge // 3, twin // 3
        # The border joins the two circumcentres, each a cotangent times half the length from the edge.
        reaches[used] = 0.5 * length * np.sqrt(1 + min(left, right, 0.0) ** 2)
        is_border[used] = 0.5 * length * (left + right) > _CORNER * min(length, left_side, right_side)
        lengths[used] = length
        for end in (a, b):
            if reaches[used] < 0.75 * length:  # This skips the long edges of thin triangles.
                nearest[2, end] = min(nearest[2, end], max(nearest[1, end], length))
                nearest[1, end] = min(nearest[1, end], max(nearest[0, end], length))
                nearest[0, end] = min(nearest[0, end], length)
        used += 1
    return used
