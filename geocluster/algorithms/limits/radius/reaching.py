"""List the places that each site reaches, as the sets of a set cover."""

import numpy as np
from scipy.sparse import csr_array, get_index_dtype

from geocluster.arrays import Floats, Ints
from geocluster.compiler import kernel
from geocluster.geometry.neighbours.kdtree import build_tree
from geocluster.threads import chunks, map_threads

_SITES_PER_TASK = 8192
_BUFFERED_PAIRS = 1 << 18


def places_reached(sites: Floats, places: Floats, chords: Floats) -> csr_array:
    """Mark, in a row for each site, the places that lie within their own one of `chords`.

    Both have a line for each point. The columns are the places in some other order.
    """
    tree, order = build_tree(places)
    sites, chords = np.ascontiguousarray(sites), chords[order]

    def collect(chunk: slice) -> tuple[Ints, Ints]:
        some, found = sites[chunk], np.empty(_BUFFERED_PAIRS + len(places), dtype=np.int32)
        counts, done, pieces = np.empty(len(some), dtype=np.int32), 0, []
        while done < len(some):
            done, size = _collect(*tree, chords, float(chords.max()), some, done, counts, found)
            pieces.append(found[:size].copy())
        return counts, np.concatenate(pieces)

    parts = map_threads(collect, chunks(len(sites), _SITES_PER_TASK))
    counts, found = map(np.concatenate, zip(*parts, strict=True))
    starts = np.append(0, counts.cumsum()).astype(get_index_dtype(maxval=len(found)))
    return csr_array((np.ones(len(found), dtype=bool), found, starts), shape=(len(sites), len(places)))


@kernel
def _collect(
    axes: Floats,
    lows: Floats,
    highs: Floats,
    starts: Ints,
    stops: Ints,
    skips: Ints,
    chords: Floats,
    longest: float,
    sites: Floats,
    site: int,
    counts: Ints,
    found: Ints,
) -> tuple[int, int]:
    """List each site's places while there is room. Return the next site and the number of pairs."""
    size = 0
    while site < len(sites) and size + len(axes) < len(found):
        at, before, node = sites[site], size, 0
        while node < len(skips):
            low, high, gap = lows[np.uint64(node)], highs[np.uint64(node)], 0.0
            for axis in range(len(at)):
                gap += max(low[axis] - at[axis], at[axis] - high[axis], 0.0) ** 2
            is_near = np.sqrt(gap) <= longest
            if is_near and skips[node] == node + 1:
                for place in range(np.uint64(starts[node]), np.uint64(stops[node])):
                    square = 0.0
                    for axis in range(len(at)):
                        square += (axes[place, axis] - at[axis]) ** 2
                    found[np.uint64(size)] = place
                    size += np.sqrt(square) <= chords[place]
            node = node + 1 if is_near else skips[node]
        counts[site] = size - before
        site += 1
    return site, size
