"""Swap medoids for other rows while that lowers Σ w·d, with no table of distances.

As in FasterPAM (Schubert and Rousseeuw 2021), each row remembers its two nearest medoids. One pass over
the rows then prices a candidate against all k medoids, and a gain is taken at once. Distances are
measured as they are needed and, where straight lines bound them, only to the rows within reach.
"""

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.geometry.space import Space
from geocluster.kernels.chords import squares_to_box
from geocluster.kernels.decorators import kernel
from geocluster.threads import chunks

BATCH = 64  # This many candidates are priced together.
_PAIRS_AT_ONCE = 2**18
_LEAST_GAIN = 1e-12  # A smaller share of the loss may be rounding.


class Medoids:
    """The medoids are `rows` of `points`. The first `n_fixed` points are fixed centres, not candidates."""

    def __init__(self, space: Space, points: Floats, weights: Floats, rows: Ints, n_fixed: int) -> None:
        self.space, self.points, self.weights = space, np.ascontiguousarray(points), weights
        self.rows, self.n_fixed = np.array(rows, dtype=np.int64), n_fixed
        self._all_rows = np.arange(len(weights))
        # Each point has a nearest medoid and a second. With one medoid, the second is infinitely far.
        self.owners, self.lengths = self._two_nearest(self._all_rows, self.rows)
        self._removal_cost = self._removal_costs(self._all_rows)
        self._searched = np.zeros(len(rows), dtype=bool)

    @property
    def loss(self) -> float:
        return float((self.weights * self.lengths[0]).sum())

    def try_neighbours(self) -> bool:
        """Try the rows nearest each medoid whose cluster has changed. Return whether any was swapped in."""
        size = BATCH // 4 if self.space.costly else BATCH
        swapped = False
        for slot in range(self.n_fixed, len(self.rows)):
            if not self._searched[slot]:
                self._searched[slot] = True
                members = self.n_fixed + np.flatnonzero(self.owners[0, self.n_fixed :] == slot)
                nearest = members[np.argsort(self.lengths[0, members], kind="stable")[:size]]
                swapped |= len(nearest) > 0 and self._try(nearest)
        return swapped

    def try_all(self, rng: np.random.Generator) -> bool:
        """Try every row, in runs of neighbours. Return whether any was swapped in."""
        candidates = self._all_rows[self.n_fixed :]
        batches = chunks(len(candidates), BATCH)
        return sum(self._try(candidates[batches[batch]]) for batch in rng.permutation(len(batches))) > 0

    def _swap(self, slot: int, row: int) -> bool:
        """Make `row` the medoid in `slot` if that lowers the loss. Return whether it did."""
        reached = self._within_reach(np.array([row]))
        to_row = self.space.table(self.points[:, reached], self.points[:, [row]])[:, 0]
        touched = (self.owners[0] == slot) | (self.owners[1] == slot)
        touched[reached[to_row < self.lengths[1, reached]]] = True
        changed = np.flatnonzero(touched)
        rows = self.rows.copy()
        rows[slot] = row
        owners, lengths = self._two_nearest(changed, rows)
        before, after = ((self.weights[changed] * d).sum() for d in (self.lengths[0, changed], lengths[0]))
        if not after < before * (1 - _LEAST_GAIN):
            return False
        moved = lengths[0] != self.lengths[0, changed]
        self._searched[owners[0, moved]] = self._searched[self.owners[0, changed[moved]]] = False
        self._removal_cost -= self._removal_costs(changed)
        self.rows, self.owners[:, changed], self.lengths[:, changed] = rows, owners, lengths
        self._removal_cost += self._removal_costs(changed)
        return True

    def _try(self, candidates: Ints) -> bool:
        """Make the best swap that `candidates` offer, again and again."""
        swapped = False
        while len(candidates):
            changes = self._price(candidates)[self.n_fixed :]
            changes[:, (candidates == self.rows[:, None]).any(axis=0)] = np.inf
            slot, best = divmod(int(changes.argmin()), len(candidates))
            if changes[slot, best] >= 0 or not self._swap(self.n_fixed + slot, candidates[best]):
                break
            swapped = True
            # Only the candidates that could replace another medoid are still worth pricing.
            changes[slot] = np.inf
            candidates = candidates[changes.min(axis=0) < 0]
        return swapped

    def _price(self, candidates: Ints) -> Floats:
        """Tabulate the change in the loss if each medoid, a row each, were swapped for each candidate."""
        reached, targets = self._within_reach(candidates), self.points[:, candidates]

        def price(chunk: slice) -> Floats:
            rows, sums = reached[chunk], np.zeros((len(self.rows) + 1, len(candidates)))
            table = self.space.table(self.points.take(rows, axis=1), targets)
            _add_changes(table, rows, self.weights, self.owners[0], self.lengths, sums)
            return sums

        sums = np.zeros((len(self.rows) + 1, len(candidates)))
        for part in self.space.map(price, chunks(len(reached), _PAIRS_AT_ONCE // BATCH)):
            sums += part
        return sums[:-1] + sums[-1] + self._removal_cost[:, None]

    def _within_reach(self, candidates: Ints) -> Ints:
        """List all the points that might be nearer to a candidate than to their second medoid."""
        if not self.space.follows_chords:
            return self._all_rows
        axes = self.points[: self.space.n_axes, candidates]
        rows = np.empty_like(self._all_rows)
        low, high = axes.min(axis=1)[None], axes.max(axis=1)[None]
        return rows[: _list_near_box(self.points[: len(axes)].T, low, high, self.lengths[1], rows)]

    def _two_nearest(self, rows: Ints, medoids: Ints) -> tuple[Ints, Floats]:
        owners, lengths = np.empty((2, len(rows)), dtype=np.int64), np.empty((2, len(rows)))
        centers = self.points[:, medoids]

        def rank(chunk: slice) -> None:
            table = self.space.table(self.points.take(rows[chunk], axis=1), centers)
            each = np.arange(len(table))
            for place in range(2):
                owners[place, chunk] = nearest = table.argmin(axis=1)
                lengths[place, chunk], table[each, nearest] = table[each, nearest], np.inf

        self.space.map(rank, chunks(len(rows), 1 + _PAIRS_AT_ONCE // len(medoids)))
        return owners, lengths

    def _removal_costs(self, rows: Ints) -> Floats:
        """Sum what `rows` would add to the loss if each medoid were dropped."""
        if len(self.rows) == 1:
            return np.zeros(1)
        detours = self.weights[rows] * (self.lengths[1, rows] - self.lengths[0, rows])
        return np.bincount(self.owners[0, rows], detours, len(self.rows)).astype(np.float64)


@kernel
def _add_changes(
    table: Floats, rows: Ints, weights: Floats, owners: Ints, lengths: Floats, sums: Floats
) -> None:
    """Add each candidate's gain to the last row of `sums`, and corrections to removal costs to the rest."""
    shared = sums[len(sums) - 1]
    for i in range(len(rows)):
        row = rows[i]
        weight, first, second = weights[row], lengths[0, row], lengths[1, row]
        charged = second if second < np.inf else first
        own, found = sums[owners[row]], table[i]
        for j in range(len(found)):
            if_kept = found[j] if found[j] < first else first
            if_removed = found[j] if found[j] < second else second
            shared[j] += weight * (if_kept - first)
            own[j] += weight * ((if_removed - charged) - (if_kept - first))


@kernel
def _list_near_box(points: Floats, low: Floats, high: Floats, reach: Floats, rows: Ints) -> int:
    n_rows = 0
    for i in range(len(reach)):
        rows[n_rows] = i
        n_rows += squares_to_box(points, i, low, high, 0)[0] <= reach[i] * reach[i]
    return n_rows
