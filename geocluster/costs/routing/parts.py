"""Tell the real parts of a network from its stray fragments and one-way traps."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from geocluster.arrays import Bools, Floats, Ints
from geocluster.costs.routing.graph import Graph

# A part is real if it has this share of the length of the largest, or this length.
_REAL_SHARE, _REAL_LENGTH_M = 0.1, 10_000.0


class Parts(NamedTuple):
    """The lengths of the real parts, longest first, and flags for the segments that serve them."""

    lengths_m: Floats
    leading_in: Bools  # One can get from the segment to a real part.
    leading_out: Bools  # One can get from a real part to the segment.
    attached: Bools  # The segment hangs together with a real part, whatever the directions.


def find_parts(graph: Graph, length_m: Floats) -> Parts:
    """A real part is a long enough set of roads that all lead to each other.

    Where one-way streets leave a large piece of the network with no such set, the whole piece is one.
    """
    is_open = np.isfinite(graph.costs)
    arcs = _adjacency(graph.ends[is_open], graph.ends[::-1][is_open], graph.n_vertices)
    core, core_m = _components(arcs, "strong", graph.ends, length_m)
    piece, piece_m = (core, core_m) if is_open.all() else _components(arcs, "weak", graph.ends, length_m)
    enough_m = min(_REAL_SHARE * piece_m.max(), _REAL_LENGTH_M)
    in_core = core_m[core] >= enough_m
    is_coreless = (piece_m >= enough_m) & (np.bincount(piece, in_core) == 0)
    is_real = in_core | is_coreless[piece]
    return Parts(
        np.sort(np.concatenate([core_m[core_m >= enough_m], piece_m[is_coreless]]))[::-1],
        np.logical_or(*is_open & _reached(arcs.T, is_real)[graph.ends[::-1]]),
        np.logical_or(*is_open & _reached(arcs, is_real)[graph.ends]),
        piece_m[piece[graph.ends[0]]] >= enough_m,
    )


def _adjacency(tails: Ints, heads: Ints, n_vertices: int) -> sparse.csr_array:
    ends = tails.astype(np.int32), heads.astype(np.int32)
    return sparse.csr_array((np.ones(len(tails)), ends), shape=(n_vertices, n_vertices))


def _components(arcs: sparse.csr_array, connection: str, ends: Ints, length_m: Floats) -> tuple[Ints, Floats]:
    """Each vertex's component, and the length of the segments within each component."""
    count, component = csgraph.connected_components(arcs, connection=connection)
    first, second = component[ends]
    return component, np.bincount(first, length_m * (first == second), count).astype(np.float64)


def _reached(arcs: sparse.sparray, is_start: Bools) -> Bools:
    """The vertices that some path leads to from those that are flagged."""
    if is_start.all():
        return is_start
    arcs = arcs.tocoo()
    # One more vertex stands for all the starts.
    root, onward = len(is_start), ~is_start[arcs.col]
    tails = np.where(is_start[arcs.row[onward]], root, arcs.row[onward])
    reached = np.append(is_start, True)
    rest = _adjacency(tails, arcs.col[onward], root + 1)
    reached[csgraph.breadth_first_order(rest, root, return_predecessors=False)] = True
    return reached[:-1]
