"""The scan statistic (Kulldorff, 1997), with cylinders in time (Kulldorff and others, 2005).

The circle with the most surprising count is compared with the most surprising in each of many random deals
of the cases. So its p-value allows for all the circles that were tried.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geocluster.algorithms.chance.circles import Circles, Nested
from geocluster.algorithms.chance.likelihood import Overall, best_cylinders, raise_maxima
from geocluster.algorithms.chance.models import NullModel, null_model, read_counts
from geocluster.algorithms.chance.periods import Periods, find_periods
from geocluster.algorithms.chance.untested import NothingToTestError
from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.sample import Sample
from geocluster.algorithms.seeding import make_rng
from geocluster.arrays import Floats, Ints, sums_by
from geocluster.errors import InputError, option
from geocluster.geometry.neighbours.places import Places
from geocluster.geometry.units import read_length
from geocluster.memory import require_memory
from geocluster.methods.chance import ScanMethod
from geocluster.notices import progress_bar
from geocluster.threads import chunks, map_threads

_COLUMNS = ("cases", "expected", "relative_risk", "llr", "p_value", "radius_m")
_TRIALS_PER_S = 3e9  # One core tries about this many cylinders of one deal in a second.
_TRIALS_PER_DRAW = 60  # Dealing to one place and step takes as long as this many.
_LONGEST_S = 1800
_TRIALS_PER_TASK, _MOST_CENTERS = 3e8, 32
_CELLS_HELD, _CELLS_DRAWN = 2**27, 2**19  # These bound the memory of the deals.
_FEWEST_DEALS, _MOST_DEALS = 32, 1024


class _Cylinder(NamedTuple):
    llr: float
    center: int
    places: Ints
    steps: slice


def fit(method: ScanMethod, sample: Sample) -> Fit:
    """Find the cylinders whose counts chance seldom matches, strongest first."""
    try:
        return _scan(method, sample)
    except NothingToTestError as reason:
        return reason.fit(sample, {}, dict.fromkeys(_COLUMNS, np.empty(0)))


def _scan(method: ScanMethod, sample: Sample) -> Fit:
    space, times, n_rows = sample.space, sample.rows.times, len(sample.weights)
    radius = (
        None if method.max_radius is None else read_length(method.max_radius, "max_radius", space.in_metres)
    )
    periods, counts = find_periods(method, times, n_rows), read_counts(sample)
    places = Places.gather(space, sample.points, np.ones(n_rows))
    circles = Circles(places, sums_by(places.of_rows, counts.at_risk), method.max_share, radius)
    tasks = _plan(method, len(places), circles.mean_size(), periods)
    model = null_model(counts, places.of_rows, periods.of_rows, times and times.values)
    overall = Overall(float(model.cases.sum()), float(model.baseline.sum()), counts.model == "bernoulli")
    scanner = _Scanner(circles, model, periods.earliest, overall)
    maxima, ranking, n_circles = scanner.scan(tasks, method.permutations, make_rng(method.random_state))
    if not n_circles:
        raise NothingToTestError(f"every place has more than {option('max_share')} of the population")

    def p_value(llr: float) -> float:
        return float(1 + (maxima >= llr * (1 - 1e-9)).sum()) / (1 + len(maxima))

    cells, found = (places.of_rows, periods.of_rows), list[_Cylinder]()
    labels, has_rows = np.full(model.cases.shape, -1), np.zeros(model.cases.shape, dtype=bool)
    has_rows[cells], least_p = True, p_value(-min(ranking)[0])
    ranking = [each for each in ranking if each[0] and p_value(-each[0]) <= method.alpha]
    for cylinder in scanner.strongest(ranking, has_rows):
        if p_value(cylinder.llr) > method.alpha:
            break
        labels[cylinder.places, cylinder.steps] = len(found)
        found.append(cylinder)

    centers = places.points[:, [each.center for each in found]]
    cases, base = (np.array([table[each.places, each.steps].sum() for each in found]) for table in model[:2])
    expected, llr = overall.cases * base / overall.baseline, np.array([each.llr for each in found])
    with np.errstate(divide="ignore"):  # A cluster may hold every case.
        risks = cases / expected * (overall.cases - expected) / (overall.cases - cases).clip(0)
    radii = space.distances(centers, places.points[:, [each.places[-1] for each in found]])
    columns = dict(
        zip(_COLUMNS, (cases, expected, risks, llr, np.array([*map(p_value, llr)]), radii), strict=True)
    )
    if not space.in_metres:
        columns["radius"] = columns.pop("radius_m")
    if times is not None:
        ends = times.as_given().groupby(periods.of_rows).agg(["min", "max"])
        columns["start"] = ends["min"].iloc[[each.steps.start for each in found]].to_numpy()
        columns["end"] = ends["max"].iloc[[each.steps.stop - 1 for each in found]].to_numpy()
    facts = {
        "model": counts.model,
        "cases": overall.cases,
        "tested": n_circles * periods.n_spans,
        "least_p": least_p,
    }
    return Fit(space, labels[cells], centers, cluster_columns=columns, test=facts)


def _plan(method: ScanMethod, n_places: int, mean_size: float, periods: Periods) -> list[slice]:
    """The centres that a thread takes at a time. A scan that would take too long is refused."""
    n_steps = len(periods.earliest)
    trials = mean_size * (periods.n_spans + n_steps / 4) * (method.permutations + 200)
    seconds = n_places * (trials + _TRIALS_PER_DRAW * n_steps * method.permutations) / _TRIALS_PER_S
    shorter = f" Or set a longer {option('time_step')}, a {option('max_duration')} or {option('recent')}."
    remedy = f"Set a {option('max_radius')} or a lower {option('max_share')}.{shorter * (n_steps > 1)}"
    what = f"Scanning {n_places:,} places{f' over {n_steps:,} steps of time' * (n_steps > 1)}"
    if seconds > _LONGEST_S:
        raise InputError(
            f"{what} would take a core about {seconds / 3600:,.1f} hours, which is "
            f"{seconds / _LONGEST_S:,.1f} times the limit. {remedy}"
        )
    require_memory(5 * _FEWEST_DEALS * n_places * n_steps, what, shorter.replace(" Or set", "Set"))
    return chunks(n_places, int(np.clip(_TRIALS_PER_TASK / trials, 1, _MOST_CENTERS)))


Rank = tuple[float, float, int]  # This is minus a centre's best ratio, that circle's chord, and the centre.


@dataclass(frozen=True, eq=False)
class _Scanner:
    circles: Circles
    model: NullModel
    earliest: Ints
    overall: Overall

    def scan(
        self, tasks: list[slice], n_deals: int, rng: np.random.Generator
    ) -> tuple[Floats, list[Rank], int]:
        """Each deal's greatest ratio, each centre's best in the data, and how many circles there are."""
        blocks = chunks(
            n_deals, int(np.clip(_CELLS_HELD // self.model.cases.size, _FEWEST_DEALS, _MOST_DEALS))
        )
        dealt = self.overall._replace(cases=float(round(self.overall.cases)))
        maxima, ranking, sizes, n_steps = np.zeros(n_deals), list[Rank](), list[int](), len(self.earliest)

        def try_circles(centers: slice) -> Floats:
            nested, own = self.circles.around(centers), hint.copy()
            if block is blocks[0]:
                ranking.extend(self._best(nested, centers, self.model.cases)[0])
                sizes.append(int(nested.closes.sum()))
            held, bases = np.empty((n_steps + 1, len(own)), dtype=np.int32), np.empty(n_steps)
            raise_maxima(nested, deals, self.model.baseline, self.earliest, dealt, held, bases, own)
            np.maximum(hint, own, out=hint)  # It only saves later tasks work, so threads may race for it.
            bar.update()
            return own

        with progress_bar("Circles", len(blocks) * len(tasks)) as bar:
            for block in blocks:
                hint = maxima[block].copy()
                deals = self._deals(len(hint), rng)
                maxima[block] = np.max(map_threads(try_circles, tasks), axis=0)
        return maxima, ranking, sum(sizes)

    def strongest(self, ranking: list[Rank], has_rows: np.ndarray) -> Iterator[_Cylinder]:
        """Again and again, the best of the centres' cylinders that shares no row with an earlier one.

        As in SaTScan, a centre offers only its best circle. In time it offers its next best too, so that one
        place can flare up twice.
        """
        cases, has_time = self.model.cases.copy(), len(self.earliest) > 1
        heapq.heapify(ranking)
        while ranking:
            center = (offered := heapq.heappop(ranking))[2]
            if np.isnan(cases[center]).all():
                continue
            nested = self.circles.around(one := slice(center, center + 1))
            (rank,), best = self._best(nested, one, cases)
            if not rank[0] or (rank[0] > offered[0] and not has_time):
                continue
            if ranking and rank > ranking[0]:  # Its rank was that of a cylinder that is now taken.
                heapq.heappush(ranking, rank)
            else:
                last_place, first, last = best[0, 1:].astype(np.intp)
                cells = places, _ = nested.places[0, : last_place + 1], slice(first, last + 1)
                yield _Cylinder(best[0, 0], center, *cells)
                cases[cells] = np.where(has_rows[cells], np.nan, 0)
                self.circles.stop_at(places[np.isnan(cases[places]).all(axis=1)])
                heapq.heappush(ranking, rank)

    def _best(self, nested: Nested, centers: slice, cases: Floats) -> tuple[list[Rank], Floats]:
        """The centres' best cylinders. Of those that hold the same rows, the smallest ranks first."""
        best, held = np.zeros((len(nested.places), 4)), np.empty((2, len(self.earliest)))
        best_cylinders(nested, cases, self.model.baseline, self.earliest, self.overall, held, best)
        chords = nested.chords[np.arange(len(best)), best[:, 1].astype(np.intp)]
        ratios = (-float(f"{llr:.11g}") for llr in best[:, 0])
        return [*zip(ratios, chords.tolist(), range(centers.start, centers.stop), strict=True)], best

    def _deals(self, n_deals: int, rng: np.random.Generator) -> Ints:
        """Random tables of cases, side by side, in the narrowest type that holds them."""

        def deal(task: tuple[slice, np.random.Generator]) -> Ints:
            tables = self.model.deal(task[1], task[0].stop - task[0].start)
            return tables.reshape(len(tables), -1).astype(np.min_scalar_type(tables.max()))

        parts = chunks(n_deals, 1 + _CELLS_DRAWN // self.model.cases.size)
        tables = np.concatenate(map_threads(deal, zip(parts, rng.spawn(len(parts)), strict=True)))
        return np.ascontiguousarray(tables.T).reshape(*self.model.cases.shape, n_deals)
