"""Find whether data has natural clusters, and how many, on a summary of it.

Only distances are used, so this works in any space and gives the same answer for every method.
"""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from geocluster.algorithms.assignment.links import Links
from geocluster.algorithms.kmedoids.search import summarise
from geocluster.algorithms.scores.silhouette import draw_sample, silhouettes
from geocluster.algorithms.solvers.interchange import Interchange
from geocluster.arrays import Floats, Ints
from geocluster.geometry.distance.matrix_space import MatrixSpace
from geocluster.geometry.neighbours.places import merge_places
from geocluster.geometry.space import Space
from geocluster.threads import map_threads

USUAL_MOST_K = 20  # A larger k is considered only on evidence.
MOST_K = 150
_MOST_ROWS = 100_000
_SUMMARY_ROWS = 1000
_LEAST_BEND = (
    3.0  # The slope for noise changes by a factor of about 1.5, or 2 if it fills a square or a cube.
)
_CHANCE_BEND = 6  # With m places to a cluster, chance adds up to this divided by m.
_STEPS_AHEAD = 3
_SAME_LEVEL = 1.5  # Bends whose k differ by no more than this factor describe the same clusters.
_LEAST_GAP = 2.0  # A gap is this many times as wide as the links that hold a group together.
_CHANCE_GAP = 30  # Beside a group of n places, a gap must be wider still, by this divided by n.
_NEIGHBOURS = 5
_LEAST_SHARE = 0.05  # A group with a smaller share of the places counts as outliers.
_LEAST_STACK = 3  # A place with this many rows is a stack.
_MOST_RIVALS, _CLOSE_SILHOUETTE = 4, 0.03  # Up to this many k are fitted if they are this close to the best.
_EVEN_SHARE = 0.9  # Weights count as even if they leave this share of the effective sample size.


class Sign(Enum):
    """What shows that there are natural clusters."""

    BEND = auto()  # The objective falls steeply up to some k, and slowly after it.
    GAPS = auto()  # Empty space parts some groups, of any shape.
    SILHOUETTE = auto()  # Some k has a silhouette that noise doesn't reach.
    STACKS = auto()  # There are few places, with many rows at each.


@dataclass(frozen=True)
class Structure:
    """What the scan found."""

    evidence: Sign | None
    levels: list[int]  # These are the natural k, the plainest first. Nested clusters have several.
    ranking: list[int]  # If no k is natural, these are the usual k, by falling silhouette.
    most_k: int  # The scan looked this far.


def find_structure(space: Space, points: Floats, weights: Floats, rng: np.random.Generator) -> Structure:
    """Look for natural clusters of the weight and, failing that, of the places alone."""
    rows, drawn = draw_sample(weights, _MOST_ROWS, rng)
    firsts, totals = merge_places(space, points.take(rows, axis=1), drawn)
    places, n_places = points.take(rows[firsts], axis=1), len(firsts)
    found = Structure(None, [], [], 1)
    if n_places >= 4:
        scan = _Scan(space, places, totals, rng)
        found = scan.judge()
        # A few heavy rows can hide clusters that the places show plainly.
        if found.evidence is None and not scan.is_even:
            plain = _Scan(space, places, np.ones(n_places), rng).judge()
            found = plain if plain.evidence else Structure(None, [], found.ranking, plain.most_k)
    if found.evidence is None and 1 < n_places <= USUAL_MOST_K:
        _, n_rows = merge_places(space, points, np.sign(weights))
        if len(n_rows) == n_places and n_rows.min() >= _LEAST_STACK:
            return Structure(Sign.STACKS, [n_places], [], n_places)
    return found


def noise_silhouette(k: int, n_rows: float) -> float:
    """A mean silhouette that noise doesn't reach.

    Noise scores most along a line: 0.63 for two clusters and 0.53 for many, and more if rows are few.
    """
    return min(0.54 + 0.3 / k + 0.45 * float(np.sqrt(k / n_rows)), 0.86)


def find_bends(ks: Ints, objectives: Floats) -> dict[int, float]:
    """The k where log objective against log k flattens sharply, and how many times less steep it gets.

    >>> list(find_bends(np.arange(1, 7), np.array([90, 40, 4, 3.6, 3.2, 2.8])))
    [3]
    >>> find_bends(np.arange(1, 7), 90 / np.arange(1, 7))
    {}
    """
    usable = (objectives > 0) & (objectives < np.inf)
    ks, x, y = ks[usable], np.log(ks[usable]), np.log(objectives[usable])
    bends = {}
    for i in range(1, len(ks) - 1):
        # The steepest of the next few slopes counts, since a single step may gain little by chance.
        ahead = slice(i + 1, i + 1 + _STEPS_AHEAD)
        before, after = (y[i - 1] - y[i]) / (x[i] - x[i - 1]), ((y[i] - y[ahead]) / (x[ahead] - x[i])).max()
        if (bend := before / max(after, 0.05)) >= _LEAST_BEND:
            bends[int(ks[i])] = float(bend)
    return bends


def sharpest_first(bends: dict[int, float]) -> list[int]:
    """One k for each level of clusters."""
    levels: list[int] = []
    for k in sorted(bends, key=lambda k: -bends[k]):
        if all(max(k, other) > _SAME_LEVEL * min(k, other) for other in levels):
            levels.append(k)
    return levels


class _Scan:
    """The medoids of a summary of distinct places, for every k up to a limit."""

    def __init__(self, space: Space, places: Floats, weights: Floats, rng: np.random.Generator) -> None:
        shares = weights / weights.max()
        self.n_effective = shares.sum() ** 2 / (shares**2).sum()  # This is Kish's effective sample size.
        self.is_even = self.n_effective > _EVEN_SHARE * len(weights)
        size = int(min(_SUMMARY_ROWS, space.all_pairs_rows // 4))
        if len(weights) <= size:
            rows = np.arange(len(weights))
        elif space.tabulated:
            rows, shares = draw_sample(shares, size, rng)
        else:
            rows, shares = summarise(space, places, shares, size, power=1)
        self.weights = shares / shares.sum()
        self.table = space.table(places[:, rows], places[:, rows])
        np.fill_diagonal(self.table, 0)
        self.table /= self.table.max() or 1
        # Each heavy place would pass for a cluster, so uneven weights need more places to a cluster.
        enough = self.n_effective / (2 if self.is_even else 5) + 1e-6
        self.most_k = int(min(MOST_K, enough, len(rows) // 2))
        last = min(max(self.most_k + _STEPS_AHEAD, USUAL_MOST_K), len(rows) - 1)
        self.ks = np.arange(1, last + 1)
        lists = Links.of_table(self.table, np.full(len(rows), np.inf)).sorted()
        # Sums of distances are robust to noise, while sums of squares show small clusters that lie far off.
        squares = Links(lists.starts, lists.targets, lists.costs**2, lists.n_targets)
        self.runs = map_threads(self._grow, [lists, squares])

    def judge(self) -> Structure:
        """Try each kind of evidence, the most exact first."""
        bends: dict[int, float] = {}
        for objectives, medoids in self.runs:
            for k, bend in find_bends(self.ks, objectives).items():
                by_chance = _CHANCE_BEND * (k - 2) / self.n_effective
                if bend >= _LEAST_BEND + by_chance and self._is_plausible(self._labels(medoids[k - 1])):
                    bends[k] = max(bend, bends.get(k, 0))
        if bends:
            return Structure(Sign.BEND, sharpest_first(bends), [], self.most_k)

        _, medoids = self.runs[1]
        labelings, space = [self._labels(rows) for rows in medoids[1:]], MatrixSpace(self.table)
        if not labelings:
            return Structure(None, [], [], self.most_k)
        means = np.nan_to_num(silhouettes(space, space.all_points(), self.weights, labelings) @ self.weights)
        ranked = [int(k) for k in self.ks[1:][np.argsort(-means, kind="stable")]]
        high = [k for k in ranked if means[k - 2] > noise_silhouette(k, self.n_effective)]
        if high := [k for k in high if self._is_plausible(labelings[k - 2])]:
            # A summary can't rank close rivals, so the full fits choose among them.
            rivals = [k for k in high[:_MOST_RIVALS] if means[k - 2] > means[high[0] - 2] - _CLOSE_SILHOUETTE]
            return Structure(Sign.SILHOUETTE, rivals, [], self.most_k)
        if self.is_even and (n_groups := self._count_parted_groups()) > 1:
            return Structure(Sign.GAPS, [n_groups], [], self.most_k)
        return Structure(None, [], [k for k in ranked if k <= USUAL_MOST_K], self.most_k)

    def _grow(self, lists: Links) -> tuple[Floats, list[Ints]]:
        """The objective and the medoids for each k. Each search starts from the last, plus the worst row."""
        lists = lists.scaled(self.weights)
        search = Interchange(lists, lists.dearest(), 0, np.random.default_rng(0))
        found = [search.descend(np.array([(self.weights @ self.table).argmin()]))]
        for _ in self.ks[1:]:
            costs = self.weights * self.table[found[-1].sites].min(axis=0)
            costs[found[-1].sites] = -1
            found.append(search.descend(np.append(found[-1].sites, costs.argmax())))
        return np.array([choice.cost for choice in found]), [choice.sites for choice in found]

    def _labels(self, medoids: Ints) -> Ints:
        labels = self.table.take(medoids, axis=1).argmin(axis=1)
        labels[medoids] = np.arange(len(medoids))
        return labels

    def _is_plausible(self, labels: Ints) -> bool:
        """Whether there are enough places for these clusters, and more than one is not an outlier."""
        totals = np.sort(np.bincount(labels, self.weights))
        return bool(len(totals) <= self.most_k and totals[-2] * self.n_effective > 1.5)

    def _count_parted_groups(self) -> int:
        """How many large groups stay apart for long in a robust single linkage, as HDBSCAN builds it."""
        if (n := len(self.table)) < 4 * _NEIGHBOURS:
            return 1
        reach = np.partition(self.table, _NEIGHBOURS, axis=1)[:, [_NEIGHBOURS]]
        table = np.maximum(self.table, reach)
        merges = linkage(squareform(np.maximum(table, table.T), checks=False), "single")
        least = max(_LEAST_SHARE, (2 * _NEIGHBOURS - 0.5) / self.n_effective)
        shares, formed = np.append(self.weights, np.zeros(n - 1)), np.zeros(2 * n - 1)
        gaps = []
        for node, (left, right, height, _) in enumerate(merges, n):
            parts = [int(left), int(right)]
            shares[node], formed[node] = shares[parts].sum(), formed[parts].max()
            if shares[parts].min() >= least:
                by_chance = _CHANCE_GAP / (shares[parts].min() * self.n_effective)
                gaps.append(height > (_LEAST_GAP + by_chance) * formed[node] > 0)
            # A group is formed once only outliers are left to join it.
            if shares[parts].min() >= least or shares[parts].max() < least:
                formed[node] = height
        return 1 + int(sum(gaps)) if gaps and gaps[-1] else 1
