"""Solve the transport problem on a sparse set of links, by successive shortest paths with potentials.

The nodes are the clusters. Every row starts at its cheapest, at the given prices. Excess then travels along
shortest paths, and prices rise behind it. The arc from one cluster to another is a heap of the rows that
could cross, so a path costs little however many rows there are. One more node, the hub, takes from each
cluster whatever its bounds allow.
"""

import numpy as np

from geocluster.algorithms.assignment.links import Links
from geocluster.arrays import Bools, Floats, Ints
from geocluster.kernels.decorators import as_index, kernel

# One pool holds pairing-heap entries and arcs. An arc's child is its heap, and its sibling the next arc.
_CHILD, _SIBLING, _FROM, _TO = range(4)
# These name the rows of the integer and the float table, which have a column for each node.
_FIRST_ARC, _SEEN, _PARENT, _LEAVING, _ENTERING, _SETTLED = range(6)
_PRICE, _EXCESS, _TAKEN, _LOW, _HIGH, _DISTANCE = range(6)
_ROUNDING = 1e-12


def cheapest_flow(
    links: Links, costs: Floats, amounts: Floats, low: Floats, high: Floats, prices: Floats
) -> tuple[Floats, Bools]:
    """Share out each row's amount so that every cluster gets from `low` to `high`, at the least of `costs`.

    `prices` is a guess at the dual solution, and becomes it. Return the share of its row that each link
    carries, and the clusters whose excess no link leads away from. Whole bounds split no row of 1.
    """
    k, total = len(prices), amounts.sum()
    state = np.zeros((6, k + 1))
    state[_PRICE, :k], state[_LOW, :k], state[_HIGH, :k] = prices, low, np.minimum(high, total)
    capacity = 2 * len(links) + 64 * k
    while True:
        shares, trapped = np.zeros(len(links)), np.zeros(k + 1, dtype=np.bool_)
        pool, nodes = np.empty((capacity, 4), dtype=np.int32), np.full((6, k + 1), -1, dtype=np.int32)
        state[_EXCESS], state[_EXCESS, k] = 0, -total
        arrays = (links.starts, links.rows, links.targets, costs, amounts, shares)
        finished = _solve(arrays, state, nodes, np.empty(capacity), pool, trapped, 10 * _ROUNDING * total)
        state[_PRICE] -= state[_PRICE, k]
        if finished:
            slack = (state[_LOW] < state[_TAKEN]) & (state[_TAKEN] < state[_HIGH])
            prices[:] = np.where(slack, 0, state[_PRICE])[:k]
            return shares, trapped[:k]
        capacity *= 2


@kernel
def _meld(keys: Floats, pool: Ints, first: int, second: int) -> int:
    if first < 0 or second < 0:
        return max(first, second)
    if keys[second] < keys[first]:
        first, second = second, first
    pool[second, _SIBLING], pool[first, _CHILD] = pool[first, _CHILD], second
    return first


@kernel
def _pop(keys: Floats, pool: Ints, root: int) -> int:
    child, pairs = as_index(pool[root, _CHILD]), as_index(-1)
    while child >= 0:
        partner = as_index(pool[child, _SIBLING])
        following = as_index(pool[partner, _SIBLING]) if partner >= 0 else partner
        pair = _meld(keys, pool, child, partner)
        pool[pair, _SIBLING], pairs, child = pairs, pair, following
    heap = child
    while pairs >= 0:
        following = as_index(pool[pairs, _SIBLING])
        heap, pairs = _meld(keys, pool, heap, pairs), following
    return heap


@kernel
def _add_arcs(links: tuple, link: int, nodes: Ints, keys: Floats, pool: Ints, used: int) -> int:
    """Enter the row that now uses `link` on the arcs to its other clusters. Give the pool's new size."""
    starts, rows, centers, costs, amounts, _ = links
    row, home = rows[link], centers[link]
    for other in range(starts[row], starts[row + 1]):
        if other == link or amounts[row] == 0:
            continue
        if used + 2 > len(keys):
            return len(keys)
        arc = as_index(nodes[_FIRST_ARC, home])
        while arc >= 0 and pool[arc, _TO] != centers[other]:
            arc = as_index(pool[arc, _SIBLING])
        if arc < 0:
            arc, used = used, used + 1
            pool[arc, _CHILD], pool[arc, _SIBLING] = -1, nodes[_FIRST_ARC, home]
            pool[arc, _TO], nodes[_FIRST_ARC, home] = centers[other], arc
        keys[used] = (costs[other] - costs[link]) / amounts[row]
        pool[used, _CHILD], pool[used, _FROM], pool[used, _TO] = -1, link, other
        pool[arc, _CHILD] = _meld(keys, pool, as_index(pool[arc, _CHILD]), used)
        used += 1
    return used


@kernel
def _search(
    source: int, stamp: int, shares: Floats, state: Floats, nodes: Ints, keys: Floats, pool: Ints, used: int
) -> tuple[int, int]:
    """Run Dijkstra's search for a node with a deficit, keeping its queue in the pool's free end.

    Return that node (-1 if there is none, -2 if the pool is full) and how many nodes were settled.
    """
    hub, n_settled = nodes.shape[1] - 1, 0
    if used == len(keys):
        return -2, 0
    nodes[_SEEN, source], state[_DISTANCE, source] = stamp, 0.0
    queue, keys[used], pool[used, _CHILD], pool[used, _TO] = used, 0.0, -1, source
    while queue >= 0:
        node, distance = as_index(pool[queue, _TO]), keys[queue]
        queue = _pop(keys, pool, queue)
        if distance > state[_DISTANCE, node]:
            continue
        nodes[_SETTLED, n_settled] = node
        n_settled += 1
        if state[_EXCESS, node] < 0:
            return node, n_settled
        arc, spoke = as_index(nodes[_FIRST_ARC, node]), 0
        while arc >= 0 or spoke < (hub if node == hub else 1):
            leaving, entering, step = -1, -1, 0.0
            if arc >= 0:
                top = as_index(pool[arc, _CHILD])
                while top >= 0 and shares[pool[top, _FROM]] <= 0:
                    top = _pop(keys, pool, top)
                pool[arc, _CHILD] = top
                target, arc = as_index(pool[arc, _TO]), as_index(pool[arc, _SIBLING])
                if top < 0:
                    continue
                leaving, entering, step = pool[top, _FROM], pool[top, _TO], keys[top]
            else:
                target = spoke if node == hub else hub
                spoke += 1
                cluster = min(node, target)
                if state[_TAKEN, cluster] == state[_LOW if node == hub else _HIGH, cluster]:
                    continue
            reached = distance + max(step + (state[_PRICE, target] - state[_PRICE, node]), 0.0)
            if nodes[_SEEN, target] == stamp and reached >= state[_DISTANCE, target]:
                continue
            used += 1
            if used == len(keys):
                return -2, 0
            nodes[_SEEN, target], state[_DISTANCE, target] = stamp, reached
            nodes[_PARENT, target] = node
            nodes[_LEAVING, target], nodes[_ENTERING, target] = leaving, entering
            keys[used], pool[used, _CHILD], pool[used, _TO] = reached, -1, target
            queue = _meld(keys, pool, used, queue)
    return -1, n_settled


@kernel
def _solve(
    links: tuple, state: Floats, nodes: Ints, keys: Floats, pool: Ints, trapped: Bools, negligible: float
) -> bool:
    """Send all excess along shortest paths. Return False if the pool ran out."""
    starts, rows, centers, costs, amounts, shares = links
    price, excess, taken, low, high = state[_PRICE], state[_EXCESS], state[_TAKEN], state[_LOW], state[_HIGH]
    hub, used, stamp = len(price) - 1, as_index(0), as_index(0)
    for row in range(len(amounts)):
        best, least = starts[row], np.inf
        for link in range(starts[row], starts[row + 1]):
            if costs[link] + price[centers[link]] * amounts[row] < least:
                best, least = link, costs[link] + price[centers[link]] * amounts[row]
        shares[best] = 1.0
        excess[centers[best]] += amounts[row]
        used = _add_arcs(links, best, nodes, keys, pool, used)
    for node in range(hub):
        wanted = excess[node] if price[node] == 0 else price[node] * np.inf
        taken[node] = min(max(wanted, low[node]), high[node])
        excess[node] -= taken[node]
        excess[hub] += taken[node]

    for source in range(hub + 1):
        while excess[source] > negligible and not trapped[source]:
            stamp += 1
            end, n_settled = _search(source, stamp, shares, state, nodes, keys, pool, used)
            if end == -2:
                return False
            for node in nodes[_SETTLED, :n_settled]:
                if end < 0:
                    trapped[node] = True
                else:
                    price[node] += state[_DISTANCE, end] - state[_DISTANCE, node]
            if end < 0:
                break
            amount, node = min(excess[source], -excess[end]), end
            while node != source:
                parent, link = as_index(nodes[_PARENT, node]), nodes[_LEAVING, node]
                if link < 0:
                    amount = min(
                        amount, high[parent] - taken[parent] if node == hub else taken[node] - low[node]
                    )
                # A row that enters and leaves by one link only passes through, and so sets no limit.
                elif parent == source or nodes[_ENTERING, parent] != link:
                    amount = min(amount, shares[link] * amounts[rows[link]])
                node = parent
            excess[source] -= amount
            excess[end] += amount
            node = end
            while node != source:
                parent, link = as_index(nodes[_PARENT, node]), nodes[_LEAVING, node]
                if node == hub:
                    taken[parent] = min(taken[parent] + amount, high[parent])
                elif parent == hub:
                    taken[node] = max(taken[node] - amount, low[node])
                else:
                    share, entering = amount / amounts[rows[link]], as_index(nodes[_ENTERING, node])
                    if shares[entering] <= 0:
                        used = _add_arcs(links, entering, nodes, keys, pool, used)
                    shares[entering] += share
                    shares[link] = 0.0 if abs(shares[link] - share) < _ROUNDING else shares[link] - share
                node = parent
    return True
