"""Find the fewest sets that cover all elements, by a greedy cover and then a local search.

The search follows the row-weighting idea of Gao, Yao, Weise and Li (2015). It drops a set whenever the
cover is whole, then trades one set for another, while elements left out grow heavier.
"""

import numpy as np
from scipy.sparse import csr_array

from geocluster.arrays import Bools, Ints
from geocluster.kernels.decorators import as_index, inner_kernel, kernel
from geocluster.kernels.random_numbers import draw_below, random_state

# A set's worth is the weight that choosing it would gain, or dropping it lose. Slots index the two lists.
_WORTH, _CHANGED, _SET_SLOT, _CHOSEN = range(4)
# An element counts the chosen sets that hold it, and sums their numbers. With one, the sum is that set.
_WEIGHT, _COUNT, _HOLDERS, _ELEMENT_SLOT, _MISSED = range(5)
_N_CHOSEN, _N_MISSED, _WORK, _STEP = range(4)
_SAMPLE = 50  # The set to drop is the least useful of this many.


def fewest_sets(holds: csr_array, work: int, rng: np.random.Generator) -> Ints:
    """Choose rows of `holds` that cover all its columns. The search ends after about `work` operations."""
    n_sets, n_elements = holds.shape
    held_by = holds.tocsc()
    graph = tuple(
        np.asarray(array, dtype=np.int32).view(np.uint32)  # Unsigned indices need no test for wrapping.
        for array in (holds.indptr, holds.indices, held_by.indptr, held_by.indices)
    )
    sets, elements = np.zeros((4, n_sets), dtype=np.int64), np.zeros((5, n_elements), dtype=np.int64)
    sets[_WORTH], sets[_SET_SLOT] = np.diff(holds.indptr), -1
    elements[_WEIGHT] = 1
    elements[_ELEMENT_SLOT] = elements[_MISSED] = np.arange(n_elements)
    best = np.zeros(n_sets, dtype=np.bool_)
    _search(graph, sets, elements, np.array([0, n_elements, 0, 0]), work, random_state(rng), best)
    return np.flatnonzero(best)


@inner_kernel
def _flip(graph: tuple, sets: Ints, elements: Ints, counters: Ints, flipped: int) -> None:
    """Choose a set, or drop a chosen one."""
    set_starts, members, element_starts, holders = graph
    sign = 1 if sets[_SET_SLOT, flipped] < 0 else -1
    if sign > 0:
        sets[_SET_SLOT, flipped], sets[_CHOSEN, counters[_N_CHOSEN]] = counters[_N_CHOSEN], flipped
    else:
        last, slot = sets[_CHOSEN, counters[_N_CHOSEN] - 1], sets[_SET_SLOT, flipped]
        sets[_CHOSEN, slot], sets[_SET_SLOT, last] = last, slot
        sets[_SET_SLOT, flipped] = -1
    counters[_N_CHOSEN] += sign
    worth = sets[_WORTH, flipped]
    for element in members[set_starts[flipped] : set_starts[flipped + 1]]:
        if sign < 0:
            elements[_COUNT, element] -= 1
            elements[_HOLDERS, element] -= flipped
        n_others, change = elements[_COUNT, element], sign * elements[_WEIGHT, element]
        if n_others == 1:
            sets[_WORTH, elements[_HOLDERS, element]] -= change
        elif n_others == 0:
            for holder in holders[element_starts[element] : element_starts[element + 1]]:
                sets[_WORTH, holder] -= change
            counters[_WORK] += as_index(element_starts[element + 1] - element_starts[element])
            if sign > 0:
                last, slot = elements[_MISSED, counters[_N_MISSED] - 1], elements[_ELEMENT_SLOT, element]
                elements[_MISSED, slot], elements[_ELEMENT_SLOT, last] = last, slot
            else:
                elements[_ELEMENT_SLOT, element] = counters[_N_MISSED]
                elements[_MISSED, counters[_N_MISSED]] = element
            counters[_N_MISSED] -= sign
        if sign > 0:
            elements[_COUNT, element] += 1
            elements[_HOLDERS, element] += flipped
    counters[_WORK] += 2 * as_index(set_starts[flipped + 1] - set_starts[flipped]) + 200
    counters[_STEP] += 1
    sets[_WORTH, flipped], sets[_CHANGED, flipped] = worth, counters[_STEP]


@kernel
def _search(
    graph: tuple, sets: Ints, elements: Ints, counters: Ints, work: int, random: np.ndarray, best: Bools
) -> None:
    element_starts, holders = graph[2], graph[3]
    worth, changed = sets[_WORTH], sets[_CHANGED]
    level = elements.shape[1]  # The greedy cover takes, in each pass, the sets that gain this much.
    while counters[_N_MISSED] > 0:
        next_level = 0
        for candidate in range(len(worth)):
            if sets[_SET_SLOT, candidate] < 0:
                if worth[candidate] >= level:
                    _flip(graph, sets, elements, counters, as_index(candidate))
                else:
                    next_level = max(next_level, worth[candidate])
        level = next_level

    counters[_WORK], newest, least = 0, -1, len(worth) + 1
    while True:
        n_chosen = counters[_N_CHOSEN]
        if counters[_N_MISSED] == 0 and n_chosen < least:
            least = n_chosen
            for candidate in range(len(best)):
                best[candidate] = sets[_SET_SLOT, candidate] >= 0
        if least <= 1 or counters[_WORK] > work:
            return
        dropped, whole = as_index(-1), counters[_N_MISSED] == 0
        recency = 0.5 / counters[_STEP]  # Among sets of equal worth, the one longest unchanged goes first.
        first, lowest = draw_below(random, n_chosen), np.inf
        for slot in range(first, first + (n_chosen if whole else min(n_chosen, _SAMPLE))):
            chosen = np.uint32(sets[_CHOSEN, np.uint32(slot if slot < n_chosen else slot - n_chosen)])
            rank = worth[chosen] + changed[chosen] * recency if chosen != newest or n_chosen == 1 else np.inf
            dropped, lowest = as_index(chosen) if rank < lowest else dropped, min(rank, lowest)
        _flip(graph, sets, elements, counters, dropped)
        if whole or counters[_N_MISSED] == 0:
            continue
        while counters[_N_MISSED] > 0 and counters[_N_CHOSEN] < least - 1:
            element, newest = elements[_MISSED, draw_below(random, counters[_N_MISSED])], -1
            highest = -np.inf
            for candidate in holders[element_starts[element] : element_starts[element + 1]]:
                rank = worth[candidate] - changed[candidate] * recency if candidate != dropped else -np.inf
                newest, highest = as_index(candidate) if rank > highest else newest, max(rank, highest)
            newest = dropped if newest < 0 else newest
            _flip(graph, sets, elements, counters, newest)
        for element in elements[_MISSED, : counters[_N_MISSED]]:
            elements[_WEIGHT, element] += 1
            for holder in holders[element_starts[element] : element_starts[element + 1]]:
                worth[holder] += 1
            counters[_WORK] += as_index(element_starts[element + 1] - element_starts[element])
