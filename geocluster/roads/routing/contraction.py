"""Shrink a graph to its junctions, by making one arc of each chain of segments between two of them."""

from typing import NamedTuple

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.kernels.decorators import kernel
from geocluster.roads.routing.graph import Graph


class Arcs(NamedTuple):
    """The arcs that leave node i are those from `starts[i]` up to `starts[i + 1]`."""

    starts: Ints
    heads: Ints
    costs: Floats


class Contraction(NamedTuple):
    """The arcs between nodes, and how each vertex of the full graph is reached from them.

    A path enters the chain of vertex v at the node `entries[0, v]` or `entries[1, v]`, and costs
    `entry_costs[:, v]` from there. A vertex that is a node is its own entry.
    """

    arcs: Arcs
    entries: Ints
    entry_costs: Floats


def contract(graph: Graph, kept: Ints) -> Contraction:
    """Keep as nodes the junctions and the vertices `kept`. An arc costs its length over its speed."""
    tails, heads = graph.ends.ravel(), graph.ends[::-1].ravel()
    degrees = np.bincount(tails, minlength=len(graph.lonlat))
    order = np.argsort(tails, kind="stable")
    costs = np.divide(
        graph.length_m, graph.speeds, out=np.full(graph.ends.shape, np.inf), where=graph.speeds > 0
    )
    whole = Arcs(np.append(0, degrees.cumsum()), heads[order], costs.ravel()[order])
    is_node = degrees > 2
    is_node[kept] = True
    nodes = np.flatnonzero(is_node)
    entries, entry_costs = np.zeros((2, len(degrees)), dtype=np.intp), np.full((2, len(degrees)), np.inf)
    entries[:, nodes], entry_costs[:, nodes] = np.arange(len(nodes)), 0
    room = degrees[nodes].sum()
    arcs = Arcs(np.zeros(len(nodes) + 1, dtype=np.intp), np.empty(room, dtype=np.int32), np.empty(room))
    _follow_chains(whole, nodes, is_node, contracted := Contraction(arcs, entries, entry_costs))
    return contracted


@kernel
def _follow_chains(whole: Arcs, nodes: Ints, is_node: Bools, contracted: Contraction) -> None:
    """Follow each chain from each node, until another node, a dead end or a one-way street stops it."""
    (starts, heads, costs), ((new_starts, new_heads, new_costs), entries, entry_costs) = whole, contracted
    n_arcs = 0
    for node in range(len(nodes)):
        for first in range(starts[nodes[node]], starts[nodes[node] + 1]):
            behind, vertex, cost = nodes[node], heads[first], costs[first]
            while cost < np.inf:
                if is_node[vertex]:
                    new_heads[n_arcs], new_costs[n_arcs] = entries[0, vertex], cost
                    n_arcs += 1
                    break
                side = 1 if entry_costs[0, vertex] < np.inf else 0
                entries[side, vertex], entry_costs[side, vertex] = node, cost
                arc = starts[vertex] + (heads[starts[vertex]] == behind)
                if arc == starts[vertex + 1]:
                    break
                behind, vertex, cost = vertex, heads[arc], cost + costs[arc]
        new_starts[node + 1] = n_arcs
