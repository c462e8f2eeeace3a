"""Tell the main components of a network from its stray fragments and one-way traps."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from geocluster.arrays import Bools, Floats, Ints
from geocluster.roads.routing.graph import Graph

# A main component has this share of the length of the largest, or else this length.
_MAIN_SHARE, _MAIN_LENGTH_M = 0.1, 10_000.0


class MainComponents(NamedTuple):
    """The lengths of the main components, longest first, and how each segment is connected to them."""

    lengths_m: Floats
    leading_in: Bools  # A route leads from the segment to a main component.
    leading_out: Bools  # A route leads from a main component to the segment.
    attached: Bools  # The segment is connected to one if directions are ignored.


def find_main_components(graph: Graph) -> MainComponents:
    """The strongly connected components that are long enough.

    If a long weakly connected component has none, as a network of rivers wouldn't, it counts as one itself.
    """
    is_open = graph.speeds > 0
    arcs = _adjacency(graph.ends[is_open], graph.ends[::-1][is_open], len(graph.lonlat))
    strong, strong_m = _components(arcs, "strong", graph)
    weak, weak_m = (strong, strong_m) if is_open.all() else _components(arcs, "weak", graph)
    enough_m = min(_MAIN_SHARE * weak_m.max(), _MAIN_LENGTH_M)
    in_strong = strong_m[strong] >= enough_m
    is_only_weak = (weak_m >= enough_m) & (np.bincount(weak, in_strong) == 0)
    is_main = in_strong | is_only_weak[weak]
    return MainComponents(
        np.sort(np.concatenate([strong_m[strong_m >= enough_m], weak_m[is_only_weak]]))[::-1],
        np.logical_or(*is_open & _reached(arcs.T, is_main)[graph.ends[::-1]]),
        np.logical_or(*is_open & _reached(arcs, is_main)[graph.ends]),
        weak_m[weak[graph.ends[0]]] >= enough_m,
    )


def _adjacency(tails: Ints, heads: Ints, n_vertices: int) -> sparse.csr_array:
    ends = tails.astype(np.int32), heads.astype(np.int32)
    return sparse.csr_array((np.ones(len(tails)), ends), shape=(n_vertices, n_vertices))


def _components(arcs: sparse.csr_array, connection: str, graph: Graph) -> tuple[Ints, Floats]:
    """Each vertex's component, and the length of the segments within each component."""
    count, component = csgraph.connected_components(arcs, connection=connection)
    first, second = component[graph.ends]
    return component, np.bincount(first, graph.length_m * (first == second), count).astype(np.float64)


def _reached(arcs: sparse.sparray, is_start: Bools) -> Bools:
    """The vertices that some path leads to from those that are flagged."""
    if is_start.all():
        return is_start
    arcs = arcs.tocoo()
    # One more vertex stands for all the starts, so that one breadth-first search serves them all.
    root, onward = len(is_start), ~is_start[arcs.col]
    tails = np.where(is_start[arcs.row[onward]], root, arcs.row[onward])
    reached = np.append(is_start, True)
    rest = _adjacency(tails, arcs.col[onward], root + 1)
    reached[csgraph.breadth_first_order(rest, root, return_predecessors=False)] = True
    return reached[:-1]
