"""Shrink a graph to its junctions, by making one arc of each chain of segments between two of them."""

from typing import NamedTuple

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.compiler import kernel
from geocluster.costs.routing.graph import Graph


class Arcs(NamedTuple):
    """The arcs that leave node i are those from `starts[i]` up to `starts[i + 1]`."""

    starts: Ints
    heads: Ints
    costs: Floats


class Contraction(NamedTuple):
    """The arcs between nodes, and how each vertex of the full graph is reached from them.

    A path to vertex v passes the node `gates[0, v]` or `gates[1, v]`, and costs `gate_costs[:, v]` from
    there. A vertex that is a node is its own gate.
    """

    arcs: Arcs
    gates: Ints
    gate_costs: Floats


def contract(graph: Graph, kept: Ints) -> Contraction:
    """Keep as nodes the junctions and the vertices `kept`."""
    tails, heads = graph.ends.ravel(), graph.ends[::-1].ravel()
    degrees = np.bincount(tails, minlength=graph.n_vertices)
    order = np.argsort(tails, kind="stable")
    whole = Arcs(np.append(0, degrees.cumsum()), heads[order], graph.costs.ravel()[order])
    is_node = degrees > 2
    is_node[kept] = True
    nodes = np.flatnonzero(is_node)
    gates, gate_costs = np.zeros((2, len(degrees)), dtype=np.intp), np.full((2, len(degrees)), np.inf)
    gates[:, nodes], gate_costs[:, nodes] = np.arange(len(nodes)), 0
    room = degrees[nodes].sum()
    arcs = Arcs(np.zeros(len(nodes) + 1, dtype=np.intp), np.empty(room, dtype=np.int32), np.empty(room))
    _follow_chains(*whole, nodes, is_node, *arcs, gates, gate_costs)
    return Contraction(arcs, gates, gate_costs)


@kernel
def _follow_chains(
    starts: Ints,
    heads: Ints,
    costs: Floats,
    nodes: Ints,
    is_node: Bools,
    new_starts: Ints,
    new_heads: Ints,
    new_costs: Floats,
    gates: Ints,
    gate_costs: Floats,
) -> None:
    """Follow each chain from each node, until another node, a dead end or a one-way street stops it."""
    n_arcs = 0
    for node in range(len(nodes)):
        for first in range(starts[nodes[node]], starts[nodes[node] + 1]):
            behind, vertex, cost = nodes[node], heads[first], costs[first]
            while cost < np.inf:
                if is_node[vertex]:
                    new_heads[n_arcs], new_costs[n_arcs] = gates[0, vertex], cost
                    n_arcs += 1
                    break
                side = 1 if gate_costs[0, vertex] < np.inf else 0
                gates[side, vertex], gate_costs[side, vertex] = node, cost
                arc = starts[vertex] + (heads[starts[vertex]] == behind)
                if arc == starts[vertex + 1]:
                    break
                behind, vertex, cost = vertex, heads[arc], cost + costs[arc]
        new_starts[node + 1] = n_arcs
