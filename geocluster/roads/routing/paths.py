"""Least costs between places that have joined a graph, by Dijkstra's algorithm (1959).

SciPy's holds the GIL and visits every node even when a limit ends a search early, so it suits one search.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from geocluster.arrays import Floats, Ints
from geocluster.kernels.decorators import kernel
from geocluster.memory import require_memory
from geocluster.notices import progress_bar
from geocluster.roads.routing.contraction import Arcs, contract
from geocluster.roads.routing.graph import Graph
from geocluster.threads import chunks, map_threads

_SOURCES_PER_TASK = 8  # Threads then write to separate cache lines of the table, which hold 8 numbers each.
_MOST_TASKS, _SAMPLED_SOURCES = 64, 32
_BUFFERED_PAIRS = 1 << 18
_BYTES_PER_PAIR = 64  # The pairs are copied a few times on the way to a table.


class Waypoints(NamedTuple):
    """Places on a graph: each one's vertex, the cost of the walk there, and a number for its position.

    Two with the same number are at the same place, so that the trip between them costs nothing.
    """

    vertices: Ints
    walks: Floats
    places: Ints

    def take(self, positions: Ints) -> "Waypoints":
        """The waypoints at `positions`, which may repeat."""
        return Waypoints(self.vertices[positions], self.walks[positions], self.places[positions])


def fill_table(graph: Graph, sources: Waypoints, targets: Waypoints, table: Floats) -> None:
    """Set `table[i, j]` to the least cost from source i to target j. The table may be a transposed view."""
    arcs, entries, entry_costs = contract(graph, sources.vertices)
    nodes = entries[0, sources.vertices]
    entries = entries.take(targets.vertices, axis=1).astype(np.intp)
    entry_costs = entry_costs.take(targets.vertices, axis=1) + targets.walks

    def fill(batch: slice) -> None:
        search = _new_search(arcs)
        block = np.empty((batch.stop - batch.start, len(targets.walks)))
        for costs, source in zip(block, range(batch.start, batch.stop), strict=True):
            search.best.fill(np.inf)
            _settle(arcs, nodes[source], sources.walks[source], np.inf, search)
            by_entry = search.best.take(entries) + entry_costs
            np.minimum(by_entry[0], by_entry[1], out=costs)
            costs[targets.places == sources.places[source]] = 0
        table[batch] = block
        bar.update(len(block))

    with progress_bar("Finding routes", len(nodes), "place") as bar:
        map_threads(fill, chunks(len(nodes), _SOURCES_PER_TASK))


def pairs_within(graph: Graph, sources: Waypoints, targets: Waypoints, limit: float) -> sparse.csr_array:
    """The least costs of at most `limit`, sources × targets. No two targets may be at the same place."""
    arcs, entries, _ = contract(graph, np.concatenate([sources.vertices, targets.vertices]))
    nodes, target_nodes = entries[0, sources.vertices], entries[0, targets.vertices]
    n_sources, n_targets = len(nodes), len(target_nodes)
    # Each node lists its targets by the length of their walks, so that a search stops at the first too far.
    order = np.lexsort((targets.walks, target_nodes))
    exits = Arcs(target_nodes[order].searchsorted(np.arange(len(arcs.starts))), order, targets.walks[order])
    target_at = np.full(max(sources.places.max(), targets.places.max()) + 1, -1)
    target_at[targets.places] = np.arange(n_targets)
    own_targets = target_at[sources.places]

    def collect(batch: slice) -> tuple[Ints, Ints, Floats]:
        starts = Waypoints(nodes, sources.walks, own_targets).take(np.arange(*batch.indices(n_sources)))
        counts, search = np.empty(len(starts[0]), dtype=np.intp), _new_search(arcs)
        room = n_targets + _BUFFERED_PAIRS
        found, costs = np.empty(room, dtype=np.int32), np.empty(room)
        done, pieces = 0, []
        while done < len(counts):
            done, size = _collect(arcs, exits, starts, done, limit, search, (counts, found, costs))
            pieces.append((found[:size].copy(), costs[:size].copy()))
        found, costs = map(np.concatenate, zip(*pieces, strict=True))
        return counts, found, costs

    if n_sources > 4 * _SAMPLED_SOURCES:
        n_pairs = collect(slice(None, None, n_sources // _SAMPLED_SOURCES))[0].mean() * n_sources
        what = f"A table of the {n_pairs:,.0f} or so pairs that are within {limit:g} along the network"
        require_memory(_BYTES_PER_PAIR * n_pairs, what, "Set a shorter reach, or use fewer rows.")
    batches = chunks(n_sources, max(_SOURCES_PER_TASK, n_sources // _MOST_TASKS))
    counts, found, costs = map(np.concatenate, zip(*map_threads(collect, batches), strict=True))
    starts = np.append(0, counts.cumsum()).astype(sparse.get_index_dtype(maxval=len(found)))
    return sparse.csr_array((costs, found, starts), shape=(n_sources, n_targets))


def searches_from(graph: Graph, sources: Ints, limit: float) -> Callable[[int], Floats]:
    """A function from one of the vertices `sources` to its costs to every vertex, exact up to `limit`."""
    arcs, entries, entry_costs = contract(graph, sources)

    def costs_from(source: int) -> Floats:
        _settle(arcs, entries[0, source], 0.0, limit, search := _new_search(arcs))
        return np.asarray((search.best.take(entries) + entry_costs).min(axis=0))

    return costs_from


def nearest_sources(graph: Graph, sources: Ints) -> Ints:
    """The vertex among `sources` that is the fewest metres from each, in either direction, or -1 for none."""
    lengths_m = sparse.csr_array((graph.length_m, graph.ends.astype(np.int32)), (len(graph.lonlat),) * 2)
    found = dijkstra(lengths_m, directed=False, indices=sources, min_only=True, return_predecessors=True)[2]
    return np.asarray(found.clip(-1))


class _Search(NamedTuple):
    """Room for one search."""

    best: Floats  # This is each node's cost so far.
    settled: Ints
    heap_costs: Floats
    heap_nodes: Ints


def _new_search(arcs: Arcs) -> _Search:
    n_nodes, room = len(arcs.starts) - 1, len(arcs.heads) + 2
    return _Search(
        np.full(n_nodes, np.inf), np.empty(n_nodes, np.int32), np.empty(room), np.empty(room, np.int32)
    )


@kernel
def _settle(arcs: Arcs, source: int, first_cost: float, limit: float, search: _Search) -> int:
    """Set `best` for the nodes within `limit`, list them in `settled`, and count them.

    The heap is binary, and counts from 1. A node whose cost falls is added again, and skipped when stale.
    Unsigned indices spare numba's test for negative ones.
    """
    (starts, heads, costs), (best, settled, heap_costs, heap_nodes), one = arcs, search, np.uint64(1)
    best[source] = heap_costs[1] = first_cost
    heap_nodes[1], size, n_settled = source, one, 0
    while size:
        cost, node = heap_costs[1], np.uint64(heap_nodes[1])
        last_cost, last_node = heap_costs[size], heap_nodes[size]
        size -= one
        slot, child = one, one + one
        while child <= size:
            child += np.uint64(heap_costs[child + one] < heap_costs[child])
            if heap_costs[child] >= last_cost:
                break
            heap_costs[slot], heap_nodes[slot] = heap_costs[child], heap_nodes[child]
            slot, child = child, child + child
        heap_costs[slot], heap_nodes[slot] = last_cost, last_node
        if cost > best[node]:
            continue
        settled[n_settled] = node
        n_settled += 1
        for arc in range(np.uint64(starts[node]), np.uint64(starts[node + one])):
            head, total = np.uint64(heads[arc]), cost + costs[arc]
            if total < best[head] and total <= limit:
                best[head] = total
                size += one
                slot = size
                while slot > one and heap_costs[slot >> one] > total:
                    heap_costs[slot], heap_nodes[slot] = heap_costs[slot >> one], heap_nodes[slot >> one]
                    slot >>= one
                heap_costs[slot], heap_nodes[slot] = total, head
    return n_settled


@kernel
def _collect(
    arcs: Arcs, exits: Arcs, sources: Waypoints, source: int, limit: float, search: _Search, pairs: tuple
) -> tuple[int, int]:
    """List each source's targets while there is room. Return the next source and the number of pairs."""
    (exit_starts, exit_targets, exit_walks), (nodes, walks, own_targets) = exits, sources
    (counts, found, found_costs), best, settled, size = pairs, search.best, search.settled, 0
    while source < len(nodes) and size + len(exit_targets) <= len(found):
        before, own = size, own_targets[source]
        if own >= 0:
            found[size], found_costs[size] = own, 0.0
            size += 1
        n_settled = _settle(arcs, nodes[source], walks[source], limit, search)
        for i in range(n_settled):
            node = settled[i]
            for arc in range(exit_starts[node], exit_starts[node + 1]):
                if best[node] + exit_walks[arc] > limit:
                    break
                if exit_targets[arc] != own:
                    found[size], found_costs[size] = exit_targets[arc], best[node] + exit_walks[arc]
                    size += 1
            best[node] = np.inf
        counts[source] = size - before
        source += 1
    return source, size
