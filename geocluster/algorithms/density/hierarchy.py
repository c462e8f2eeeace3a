"""The tree of dense regions over a spanning tree, and the choice of clusters from it.

A region is a connected set of places that weighs enough. As the level (a length) rises, regions form,
take in places and merge. SpanningLinks of equal length act at once, so no tie is broken by chance.
"""

from typing import NamedTuple

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.geometry.neighbours.spanning import SpanningLinks
from geocluster.kernels.decorators import kernel
from geocluster.kernels.union_find import find_root

_LEAST_LEVEL = 1e-150  # This stands for 0, where repeated rows are infinitely dense.


class Hierarchy(NamedTuple):
    """A region comes after those that merged to form it, so the last is the whole data."""

    parents: Ints  # Each region has one, but for the last, which has -1.
    bottoms: Floats  # Each region forms at this level.
    regions: Ints  # This is the first region that each place belongs to.
    levels: Floats  # The place joins that region at this level.

    @property
    def tops(self) -> Floats:
        """The level at which each region merges into its parent."""
        return np.where(self.parents < 0, np.inf, self.bottoms[self.parents])

    @property
    def lowest_levels(self) -> Floats:
        """The lowest level of each region; for one that forms at 0, the lowest above that, if any."""
        later = self.levels > _LEAST_LEVEL
        lowest_levels = np.where(self.bottoms > _LEAST_LEVEL, self.bottoms, np.inf)
        np.minimum.at(lowest_levels, self.regions[later], self.levels[later])
        return lowest_levels


def build_hierarchy(links: SpanningLinks, cores: Floats, weights: Floats, enough: float) -> Hierarchy:
    """Follow the regions that weigh `enough`, as the places together must."""
    # A place that is heavy enough forms a region alone, from its core distance up.
    heavy = np.flatnonzero(weights >= enough)
    levels = np.maximum(np.append(links.lengths, cores[heavy]), _LEAST_LEVEL)
    order = np.argsort(levels, kind="stable")
    ends = np.column_stack([np.append(links.first, heavy), np.append(links.second, heavy)])[order]
    n = len(weights)
    found = Hierarchy(np.full(2 * n, -1), np.empty(2 * n), np.full(n, -1), np.empty(n))
    state = np.arange(n), weights.copy(), np.full(n, -1), np.arange(n)
    n_regions = _merge(ends.ravel(), levels[order], enough, state, np.empty(ends.size, dtype=np.intp), found)
    return found._replace(parents=found.parents[:n_regions], bottoms=found.bottoms[:n_regions])


def choose_regions(hierarchy: Hierarchy, weights: Floats, leaves_only: bool, least_gap: float) -> Ints:
    """For each region, the chosen one that holds it, or -1. The whole data is never chosen.

    A region's stability sums, over its weight, the range of densities (1 / level) that it lasts for.
    It is chosen if that beats the best choice within it, or if its parts are nearer than `least_gap`.
    """
    parents, bottoms, regions, levels = hierarchy
    tops = hierarchy.tops
    sizes = np.bincount(regions, weights, len(parents))
    stabilities = np.bincount(regions, weights * (1 / levels - 1 / tops[regions]), len(parents))
    chosen = np.full(len(parents), -1)
    _choose(
        parents, bottoms, tops, sizes, stabilities, leaves_only, least_gap, np.zeros(len(parents)), chosen
    )
    return chosen


@kernel
def _merge(
    ends: Ints, link_levels: Floats, enough: float, state: tuple, earlier: Ints, found: Hierarchy
) -> int:
    """Fill in the hierarchy, and count its regions. Link `i` joins `ends[2i]` and `ends[2i + 1]`.

    `owners` is a union-find forest. Each root has its set's weight in `totals` and its region in
    `current`, and lies on a ring of the places that are yet to join one.
    """
    (owners, totals, current, rings), (parents, bottoms, regions, levels) = state, found
    n_regions, stop = 0, 0
    while stop < len(ends):
        start, level, first_new = stop, link_levels[stop // 2], n_regions
        while stop < len(ends) and link_levels[stop // 2] == level:
            earlier[stop] = current[find_root(owners, ends[stop])]
            stop += 1
        for end in range(start, stop, 2):
            kept, lost = find_root(owners, ends[end]), find_root(owners, ends[end + 1])
            if kept != lost:
                if totals[kept] < totals[lost]:
                    kept, lost = lost, kept
                owners[lost] = kept
                totals[kept] += totals[lost]
                rings[kept], rings[lost] = rings[lost], rings[kept]
        for end in range(start, stop):
            root, region = find_root(owners, ends[end]), earlier[end]
            if region >= 0 and current[root] < 0:
                current[root] = region
            elif region >= 0 and current[root] != region:
                if current[root] < first_new:
                    parents[current[root]] = n_regions
                    current[root], bottoms[n_regions] = n_regions, level
                    n_regions += 1
                parents[region] = current[root]
        for end in range(start, stop):
            root = find_root(owners, ends[end])
            if current[root] < 0 and totals[root] >= enough:
                current[root], bottoms[n_regions] = n_regions, level
                n_regions += 1
            if current[root] >= 0:
                place = root
                while True:
                    if regions[place] < 0:
                        regions[place], levels[place] = current[root], level
                    place = rings[place]
                    if place == root:
                        break
                rings[root] = root
    return n_regions


@kernel
def _choose(
    parents: Ints,
    bottoms: Floats,
    tops: Floats,
    sizes: Floats,
    stabilities: Floats,
    leaves_only: bool,
    least_gap: float,
    best_within: Floats,
    chosen: Ints,
) -> None:
    for region in range(len(parents) - 1):
        parent, own, within = parents[region], stabilities[region], best_within[region]
        if within == 0 or (own >= within and not leaves_only) or bottoms[region] < least_gap:
            chosen[region] = region
        best_within[parent] += max(own, within)
        sizes[parent] += sizes[region]
        stabilities[parent] += sizes[region] * (1 / bottoms[parent] - 1 / tops[parent])
    for region in range(len(parents) - 2, -1, -1):
        if chosen[parents[region]] >= 0:
            chosen[region] = chosen[parents[region]]
