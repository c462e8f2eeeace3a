"""The shortest links that join separate groups of places into one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from geocluster.arrays import Floats, Ints
from geocluster.geometry.neighbours.kdtree import KdTree
from geocluster.geometry.neighbours.places import Places
from geocluster.kernels.chords import square_to_point, squares_to_box
from geocluster.kernels.decorators import kernel


class SpanningLinks(NamedTuple):
    """Pairs of places, and a figure for each pair."""

    first: Ints
    second: Ints
    lengths: Floats


def spanning_links(places: Places, groups: Ints, cores: Floats) -> SpanningLinks:
    """A minimum spanning tree over `groups`, which are numbered from 0. Ties may add a few spare links.

    A link is as long as its chord, or the greater of its ends' `cores`. Where the space doesn't follow
    chords, its own distance stands for the chord.
    """
    grow = _by_boruvka if places.space.follows_chords else _by_prim
    nothing = SpanningLinks(np.empty(0, dtype=np.intp), np.empty(0, dtype=np.intp), np.empty(0))
    batches = [nothing, *grow(places, groups.astype(np.intp), cores)]
    return SpanningLinks(*(np.concatenate(column) for column in zip(*batches, strict=True)))


def _by_prim(places: Places, groups: Ints, cores: Floats) -> Iterator[SpanningLinks]:
    """Follow Prim's algorithm, which adds the nearest place each time and measures each pair once."""
    outside = np.arange(len(places))
    gaps, partners = np.full(len(places), np.inf), np.zeros(len(places), dtype=np.intp)
    is_reached = np.arange(groups.max() + 1) == groups[0]
    while len(outside) and not is_reached.all():
        at = np.where(is_reached[groups[outside]], -1, gaps[outside]).argmin()
        newest, outside = outside[at : at + 1], np.delete(outside, at)
        if not is_reached[groups[newest[0]]]:
            is_reached[groups[newest]] = True
            yield SpanningLinks(partners[newest], newest, gaps[newest])
        others = outside[~is_reached[groups[outside]]]
        lengths = places.lengths(places.points, newest.repeat(len(others)), others)
        lengths = np.maximum(lengths, np.maximum(cores[others], cores[newest]))
        nearer = lengths < gaps[others]
        gaps[others[nearer]], partners[others[nearer]] = lengths[nearer], newest


def _by_boruvka(places: Places, groups: Ints, cores: Floats) -> Iterator[SpanningLinks]:
    """Follow Borůvka's algorithm: link each group to its nearest, which at least halves their number."""
    tree, n_groups = places.tree, groups.max() + 1
    node_cores = tree.fold(np.minimum, cores)
    lower_bounds, partners = cores.copy(), np.arange(len(places))
    stacks = np.empty(len(tree.starts) + 1, dtype=np.intp), np.empty(len(tree.starts) + 1)
    while n_groups > 1:
        changes = np.append(0, np.cumsum(groups[1:] != groups[:-1]))
        node_groups = np.where(changes[tree.starts] == changes[tree.stops - 1], groups[tree.starts], -1)
        gaps, ends = np.full(n_groups, np.inf), np.empty(n_groups, dtype=np.intp)
        figures = cores, node_cores, groups, node_groups
        _find_shortest_links(tree, figures, lower_bounds, partners, gaps, ends, stacks)
        own, reached = np.arange(n_groups), groups[partners[ends]]
        once = (reached[reached] != own) | (own < reached)
        yield SpanningLinks(ends[once], partners[ends[once]], gaps[once])
        n_groups, merged = connected_components(
            coo_array((np.ones(n_groups), (own, reached)), (n_groups,) * 2)
        )
        groups = merged[groups].astype(np.intp)


@kernel
def _find_shortest_links(
    tree: KdTree,
    figures: tuple,
    lower_bounds: Floats,
    partners: Ints,
    gaps: Floats,
    ends: Ints,
    stacks: tuple,
) -> None:
    """Find each group's shortest link to another. It is `gaps` long, from the point `ends` to its partner.

    No such link from a point is shorter than its lower bound, which is exact while its partner is in
    another group. Both carry over from round to round, as groups only grow.
    """
    axes, lows, highs, starts, stops, skips = tree
    (cores, node_cores, groups, node_groups), (stack, stack_gaps) = figures, stacks
    for point in range(len(axes)):
        group = groups[point]
        if groups[partners[point]] != group and lower_bounds[point] < gaps[group]:
            gaps[group], ends[group] = lower_bounds[point], point
    for point in range(len(axes)):
        group, lower_bound = groups[point], lower_bounds[point]
        best = gaps[group]
        if lower_bound >= best:
            continue
        depth, stack[0], stack_gaps[0] = 1, 0, 0.0
        while depth > 0 and best > lower_bound:
            depth -= 1
            node = stack[depth]
            if max(stack_gaps[depth], node_cores[node]) >= best or node_groups[node] == group:
                continue
            if skips[node] == node + 1:
                for other in range(starts[node], stops[node]):
                    if groups[other] != group and cores[other] < best:
                        chord = np.sqrt(square_to_point(axes, point, axes, other))
                        length = max(chord, cores[other], cores[point])
                        if length < best:
                            best, partners[point], ends[group] = length, other, point
                continue
            left, right = node + 1, skips[node + 1]
            to_left = np.sqrt(squares_to_box(axes, point, lows, highs, left)[0])
            to_right = np.sqrt(squares_to_box(axes, point, lows, highs, right)[0])
            stack[depth], stack[depth + 1] = (right, left) if to_left < to_right else (left, right)
            stack_gaps[depth], stack_gaps[depth + 1] = max(to_left, to_right), min(to_left, to_right)
            depth += 2
        gaps[group] = lower_bounds[point] = best
