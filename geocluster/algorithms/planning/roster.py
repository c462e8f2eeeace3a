"""Which clusters a plan has, and which rows are tied to them. From here on, a cluster is its position."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from geocluster.algorithms.current_plan import Pins, known_names
from geocluster.algorithms.limits.resources import clusters
from geocluster.algorithms.limits.rules import Impossible
from geocluster.algorithms.planning.homes import home_rows
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Ints
from geocluster.errors import ROWS, InputError, option
from geocluster.geometry.adjacency.pairs import components
from geocluster.geometry.measures import cluster_means
from geocluster.notices import notice


@dataclass(frozen=True, eq=False)
class Roster:
    """The fixed centres' clusters come first. In each array, -1 stands for none."""

    numbers: Ints  # Users know each cluster by this. A new cluster has none yet.
    titles: tuple[str, ...]  # A message calls each cluster this.
    origins: Ints  # This is each row's cluster today, unless that is retired.
    locked: Ints  # Rows that stay together have the same lock.
    groups: Ints | None  # If any rows stay together, they share a code here. Codes count up from 0.

    @classmethod
    def read(cls, sample: Sample, k: int | None) -> Self:
        """With no k, there are the clusters that remain, or else as few as the locks need."""
        current, pins, none = (
            sample.rows.current,
            sample.rows.pins or Pins(),
            np.full(len(sample.weights), -1),
        )
        names, retired = known_names(current, pins), current.retired if current else ()
        today = none if current is None else np.where(np.isin(current.numbers, retired), -1, current.numbers)
        locked = none if pins.locked is None else pins.locked

        def title(number: int) -> str:
            return f"cluster {names.get(number, int(number))!r}"

        if len(stuck := np.flatnonzero(np.isin(locked, retired))):
            raise Impossible.because(
                f"{option('locked')} holds {ROWS} in {title(locked[stuck[0]])}, which is retired.",
                stuck[locked[stuck] == locked[stuck[0]]],
            )
        homes = np.full(sample.fixed.shape[1], -1) if pins.homes is None else pins.homes
        if pins.homes is None and not (current or names):
            homes = np.arange(len(homes))
        remaining = np.setdiff1d([*np.unique(today), *homes], -1).astype(np.int64)
        known = np.union1d(remaining, locked[locked >= 0])
        if (k := k or max(len(remaining if current else known), len(homes))) < len(remaining):
            raise InputError(
                f"{option('current')} has {clusters(len(remaining))}, but k is {k}. "
                f"Name those to share out with {option('retire')}, or set no k."
            )
        if current and not k:
            raise InputError(f"No cluster of {option('current')} remains, so give k (-k).")
        if k < len(known):
            unknown = np.setdiff1d(known, remaining)[-1]
            raise Impossible.because(
                f"{option('locked')} puts {ROWS} in {title(unknown)}, for which k = {k} leaves no room. "
                "Correct that, or raise k.",
                np.flatnonzero(locked == unknown),
            )
        numbers = np.full(k, -1)
        numbers[: len(homes)] = _matched(sample, homes, known, np.where(locked < 0, today, locked), k)
        others = np.setdiff1d(known, numbers)
        if current is None:  # A lock's number is then the cluster's position, as an estimator's labels are.
            own = others[(others >= len(homes)) & (others < k)]
            numbers[own], others = own, np.setdiff1d(others, own)
        numbers[len(homes) + np.flatnonzero(numbers[len(homes) :] < 0)[: len(others)]] = others
        titles = tuple(title(each) if each >= 0 else "a new cluster" for each in numbers)
        groups, locked = _join_groups(pins.together), _positions(locked, numbers)
        if groups is not None:
            locked = _spread_locks(locked, groups, titles)
        return cls(numbers, titles, _positions(today, numbers), locked, groups)

    def with_homes(self, sample: Sample) -> Ints:
        """The locks, with each fixed centre's home locked to it wherever that can be."""
        rows = home_rows(sample.rows.footprints, sample.space, sample.points, sample.fixed)
        lengths = sample.space.distances(sample.points.take(rows, axis=1), sample.fixed)
        groups = np.arange(len(self.locked)) if self.groups is None else self.groups
        locks, homeless = np.full(len(groups), -1), []
        locks[groups] = self.locked
        for cluster in np.argsort(lengths, kind="stable"):
            if locks[groups[rows[cluster]]] in (-1, cluster):
                locks[groups[rows[cluster]]] = cluster
            else:
                homeless.append(cluster)
        if homeless:
            notice(
                "These fixed centres lie outside their own territories, since the row that each is in goes "
                f"to another: {', '.join(self.titles[cluster] for cluster in sorted(homeless))}."
            )
        return locks[groups]


def _positions(of: Ints, numbers: Ints) -> Ints:
    """Where each of the numbers `of` stands among `numbers`."""
    if of.max() < 0:
        return of.astype(np.int32)
    order = np.argsort(numbers)
    return np.where(of < 0, -1, order[np.searchsorted(numbers[order], of)]).astype(np.int32)


def _matched(sample: Sample, homes: Ints, known: Ints, members: Ints, k: int) -> Ints:
    """Give each fixed centre that has no cluster a new one, while any is left, or else one that is near."""
    unsettled, unclaimed, space = np.flatnonzero(homes < 0), np.setdiff1d(known, homes), sample.space.builtin
    if (n_new := k - len(known)) >= len(unsettled):
        return homes
    labels = _positions(np.where(np.isin(members, unclaimed), members, -1), unclaimed)
    means = cluster_means(space, sample.points, np.ones(len(labels)), labels, len(unclaimed))
    costs = cdist(sample.fixed[: space.n_axes, unsettled].T, means[: space.n_axes].T)
    # A cluster that holds a centre's home already is its own, wherever its middle lies.
    holders = labels[home_rows(sample.rows.footprints, sample.space, sample.points, sample.fixed)[unsettled]]
    costs = 1 + costs / (costs.sum() or 1) + (holders[:, None] != np.arange(len(unclaimed)))
    chosen = linear_sum_assignment(np.hstack([costs, np.zeros((len(unsettled), n_new))]))[1]
    found = homes.copy()
    found[unsettled] = np.append(unclaimed, np.full(n_new, -1))[chosen]
    return found


def _join_groups(together: tuple[Ints, ...]) -> Ints | None:
    """A code for each set of rows that are tied to one another, or None if no two are."""
    if not together:
        return None
    pairs = []
    for codes in together:
        _, firsts, inverse = np.unique(codes, return_index=True, return_inverse=True)
        pairs.append(np.array([np.arange(len(codes)), firsts[inverse]])[:, codes >= 0])
    groups = components(np.hstack(pairs), len(together[0]))
    return groups if groups.max() + 1 < len(groups) else None


def _spread_locks(locked: Ints, groups: Ints, titles: tuple[str, ...]) -> Ints:
    """Lock all the rows of a group that has a locked one."""
    locks = np.full(groups.max() + 1, -1, dtype=np.int32)
    np.maximum.at(locks, groups, locked)
    if len(torn := np.flatnonzero((locked >= 0) & (locked != locks[groups]))):
        group = groups[torn[0]]
        raise Impossible.because(
            f"{ROWS} must stay together, but {option('locked')} puts one in {titles[locked[torn[0]]]} and "
            f"another in {titles[locks[group]]}.",
            np.flatnonzero((groups == group) & (locked >= 0)),
        )
    return locks[groups]
