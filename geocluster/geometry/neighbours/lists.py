"""Each place's neighbours as a sparse matrix. Chords settle most pairs, and the true distance the rest."""

import numpy as np
from scipy.sparse import csr_array

from geocluster.arrays import Bools, Floats, Ints
from geocluster.errors import option
from geocluster.geometry.neighbours.kdtree import KdTree
from geocluster.geometry.neighbours.places import Places
from geocluster.geometry.neighbours.queries import core_chords
from geocluster.kernels.chords import square_to_point, squares_to_box
from geocluster.kernels.decorators import kernel
from geocluster.memory import require_memory
from geocluster.threads import chunks, map_threads

SAME_LENGTH = 1e-9  # Distances that differ by less than this share are equal, but for rounding.

_BYTES_PER_LINK = 30  # This is the peak, while sums and components are worked out.


def within_radius(places: Places, radius: float) -> csr_array:
    """Row i has the places within `radius` of place i, itself included."""
    sure, possible = (np.full(len(places), chord) for chord in places.space.chord_bracket(radius))
    links, doubtful, owners = _shortlists(places, sure, possible, "radius")
    links.data[doubtful] = places.lengths(places.points, owners, links.indices[doubtful]) <= radius
    links.eliminate_zeros()
    return links


def nearest_up_to(places: Places, weight: float) -> csr_array:
    """Row i has the places nearest to place i that add up to `weight`, and any that tie with the last."""
    chords = core_chords(places, places.points, weight)
    low, high = places.space.chord_bracket(places.space.chord_to_length(chords))
    slack = 2 * (high - np.minimum(low, chords) + SAME_LENGTH * chords)
    links, doubtful, owners = _shortlists(places, (chords - slack).clip(0), chords + slack, "n_neighbors")
    others, lengths = links.indices[doubtful], np.zeros(len(doubtful))
    has_rivals = np.bincount(owners)[owners] > 1
    lengths[has_rivals] = places.lengths(places.points, owners[has_rivals], others[has_rivals])
    order = np.lexsort((lengths, owners))
    totals = np.append(0, places.weights[others[order]].cumsum())
    wanted = totals[owners.searchsorted(np.arange(len(places)))] + weight - links @ places.weights
    limits = lengths[order[totals.searchsorted(wanted) - 1]]
    links.data[doubtful] = lengths <= limits[owners] * (1 + SAME_LENGTH)
    links.eliminate_zeros()
    return links


def _shortlists(places: Places, sure: Floats, possible: Floats, keyword: str) -> tuple[csr_array, Ints, Ints]:
    """The pairs within the `possible` chords; and where those not within the `sure` stand, and their rows."""
    n = len(places)
    counts, sure, possible = np.empty(n, dtype=np.intp), sure**2, possible**2

    def search(starts: Ints, n_links: int) -> tuple[Bools, Ints]:
        found = np.empty(n_links, dtype=bool), np.empty(n_links, dtype=np.int32)
        map_threads(
            lambda part: _search(places.tree, part.start, part.stop, sure, possible, starts, *found, counts),
            chunks(n),
        )
        return found

    search(np.zeros(n + 1, dtype=np.intp), 0)
    starts = np.append(0, counts.cumsum())
    what = f"Linking each of {n:,} places to about {counts.mean():,.0f} others"
    require_memory(_BYTES_PER_LINK * starts[-1], what, f"Lower {option(keyword)}.")
    is_sure, others = search(starts, starts[-1])
    doubtful = np.flatnonzero(~is_sure)
    links = csr_array((is_sure, others, starts.astype(np.int32) if starts[-1] < 2**31 else starts), (n, n))
    return links, doubtful, starts.searchsorted(doubtful, "right") - 1


@kernel
def _search(
    tree: KdTree,
    first: int,
    stop: int,
    sure: Floats,
    possible: Floats,
    slots: Ints,
    is_sure: Bools,
    others: Ints,
    counts: Ints,
) -> None:
    """Count the points within each one's squared chord and, if `others` has room, list them."""
    axes, lows, highs, starts, stops, skips = tree
    for query in range(first, stop):
        slot, node = slots[query], 0
        while node < len(skips):
            nearest, farthest = squares_to_box(axes, query, lows, highs, node)
            if nearest > possible[query]:
                node = skips[node]
            elif farthest <= possible[query] and not len(others):
                slot += stops[node] - starts[node]
                node = skips[node]
            else:
                for point in range(starts[node], stops[node] if skips[node] == node + 1 else 0):
                    square = square_to_point(axes, query, axes, point)
                    # Writing before the test spares a branch that can't be predicted.
                    if slot < slots[query + 1]:
                        is_sure[slot], others[slot] = square < sure[query], point
                    slot += square <= possible[query]
                node += 1
        counts[query] = slot - slots[query]
