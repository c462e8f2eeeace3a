"""Run a task's method on the rows that can be clustered, group by group."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from geocluster.algorithms.budget import share_budget
from geocluster.algorithms.estimator import estimate
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Ints
from geocluster.coordinates.tables.columns import list_names
from geocluster.errors import InputError, name_rows, option, prefixed, rows_from
from geocluster.inputs.sites import Sites
from geocluster.methods.base import AUTO, Method
from geocluster.notices import notice, progress_bar
from geocluster.results.naming import name_clusters
from geocluster.results.outcome import NO_ROUTE, Part, describe
from geocluster.results.result import ClusterResult
from geocluster.results.spot_shapes import gathered_cells
from geocluster.results.totals import OWN_UNITS
from geocluster.results.traits import notice_outliers
from geocluster.results.wording import id_names
from geocluster.threads import use_threads
from geocluster.words import read_words
from geocluster.workflow.current import kept_names, with_kept_numbers, with_likeness
from geocluster.workflow.task import Task

if TYPE_CHECKING:
    from geocluster.algorithms.scores.k_choice import KChoice

_LEAST_PLACES_FOR_AUTO = 3


def fit_task(task: Task) -> ClusterResult:
    """Fit the method once, or once for each group."""
    with use_threads(task.method.n_jobs):
        parts = _fit_groups(task) if task.grouping else [Batch.whole(task).fit()]
        outcome = describe(task.rows, parts, task.grouping.name if task.grouping else None, task.costs)
    outcome = with_kept_numbers(replace(outcome, cells=gathered_cells(outcome)), task.rows)
    if len(stranded := np.flatnonzero(outcome.left_out.get(NO_ROUTE, []))):
        notice(f"No route to a centre, and so no cluster, in {name_rows(stranded)}.")
    if outcome.pieces is not None and len(split := np.flatnonzero(outcome.pieces > 1)):
        listed = ", ".join(
            f"{outcome.titles[cluster]} (in {outcome.pieces[cluster]})" for cluster in split[:20]
        )
        notice(f"The limits leave these clusters in several pieces: {listed}{', ...' * (len(split) > 20)}.")
    wanted = task.presentation
    if wanted.like is not None:
        outcome = with_likeness(outcome, task.rows, wanted.like)
    outcome = replace(outcome, words=read_words(wanted.words), ids=(*id_names(wanted.ids),))
    notice_outliers(outcome)
    names = name_clusters(wanted.names, task.rows, outcome) or outcome.names
    outcome = replace(
        outcome, names=kept_names(outcome, names, wanted.names), stats=wanted.stats or {}, call=wanted.call
    )
    return ClusterResult.with_columns(task.rows, outcome, wanted.column)


@dataclass(frozen=True, eq=False)
class Batch:
    """The rows that are fitted together, and their sites. With `by`, `key` is their group's value."""

    task: Task
    members: Ints | slice
    sites: Sites
    key: Any = None

    @classmethod
    def whole(cls, task: Task) -> "Batch":
        """All the rows that can be clustered."""
        complete = task.rows.complete
        return cls(task, slice(None) if complete.all() else np.flatnonzero(complete), task.sites)

    @cached_property
    def method(self) -> Method:
        """The task's method, with these sites as arrays, and with k if they imply it."""
        method, options = self.task.method, self.task.method.options()
        changes = {name: value for name, value in self._site_options().items() if name in options}
        if isinstance(options.get("max_weight"), str):
            changes["max_weight"] = self.sites.numbers(options["max_weight"], "max_weight")
        method = method.with_options(**changes)
        # With no k, each fixed centre has a cluster. Limits may add more, unless each centre has its own.
        each_has_limit = np.ndim(method.max_weight) > 0 and self.sites.candidates is None
        is_decided = method.current is not None or (method.limits_decide_k() and not each_has_limit)
        if options.get("n_clusters", 0) is not None or is_decided:
            return method
        if not (k := len(method.max_weight) if each_has_limit else self.sites.n_fixed):
            raise InputError(f"A group has none of the {option('fixed_centers')}, so give k (-k).")
        return method.with_options(n_clusters=k)

    def fit(self, k: int | None = None) -> Part:
        """Fit the method, with `k` in place of its own if that is given."""
        method, sample = self.method if k is None else self.method.with_options(n_clusters=k), self.sample
        if method.k == AUTO and not method.chooses_k:
            from geocluster.algorithms.scores.k_choice import fit_best_k

            with rows_from(self.members):
                choice, fit = fit_best_k(method, sample)
            notice(self._whose + choice.reason)
            method = method.with_options(n_clusters=choice.best)
        else:
            with rows_from(self.members):
                fit = estimate(method, sample)
        if method.k is None and method.current is None and 0 < self.sites.n_fixed < fit.n_clusters:
            notice(
                f"{self._whose}The limits need more than the {self.sites.n_fixed:,} fixed centres, so "
                f"clusters were added: {fit.n_clusters - self.sites.n_fixed:,}."
            )
        if self._square_costs is not None and fit.center_rows is not None:
            costs = np.asarray(self._square_costs)[np.arange(len(fit.labels)), fit.center_rows[fit.labels]]
            columns = {**fit.row_columns, OWN_UNITS: np.where(costs < np.inf, costs, np.nan)}
            fit = replace(fit, labels=np.where(costs < np.inf, fit.labels, -1), row_columns=columns)
        return Part(method, fit, self.members, self.key, self.sites)

    def compare(self, ks: Iterable[int] | None = None) -> "KChoice":
        """Score each of `ks`, or those that the data suggests."""
        from geocluster.algorithms.scores.k_choice import compare_k

        with rows_from(self.members):
            return compare_k(self.method, self.sample, ks)

    def count_places(self, enough: int) -> int:
        """How many places could be centres, counted no further than `enough`."""
        rows, members = self.task.rows, self.members
        values = rows.compared(members)
        if self.task.method.chooses_sites:
            return min(enough, len(self.sites.candidate_rows))
        if self.task.costs is not None or rows.attributes is not None:
            return min(enough, len(values))
        values = values if rows.weights is None else values[rows.weights[members] > 0]

        def count(some: np.ndarray) -> int:
            if rows.compares_places:
                return len({(0 if abs(lat) == 90 else lon % 360, lat) for lon, lat in some.tolist()})
            return len({*map(tuple, (some if rows.compares_numbers else some.astype(str)).tolist())})

        return enough if count(values[: 4 * enough]) >= enough else min(enough, count(values))

    @cached_property
    def sample(self) -> Sample:
        """What the method is given."""
        rows, costs, method, members = self.task.rows, self.task.costs, self.method, self.members
        if costs is not None and method.chooses_sites:
            values = costs.to_sites(rows, members, self.sites, method)
        elif (values := self._square_costs) is None:
            values = rows.compared(members, method.order)
        elif (
            method.table != "neighbours"
            and isinstance(values, np.ndarray)
            and values.dtype == np.float64
            and values.max() == np.inf
        ):
            # One row with no route must cost more than all the trips that there are.
            values = np.minimum(values, len(values) * values.max(where=values < np.inf, initial=1))
        with rows_from(members):
            own = rows.take(members)
            if (pins := own.pins) and pins.homes is not None and (fixed := self.sites.fixed):
                own = replace(own, pins=replace(pins, homes=pins.homes[fixed.members]))
            if costs and costs.network and method.uses_adjacency() and method.adjacency is None:
                own = replace(own, footprints=own.footprints._replace(graph=costs.adjacency(rows, members)))
            sample = replace(Sample.read(method, values, own.weights, own), whose=self._whose)
        if costs is None or method.by_table or (eps := method.eps) is None:
            return sample
        return replace(sample, neighbours=costs.neighbours(rows, members, eps))

    @property
    def _whose(self) -> str:
        """How a notice about these rows begins."""
        return "" if self.task.grouping is None else f"For {self.key!r}: "

    @cached_property
    def _square_costs(self) -> Any:
        costs, is_square = self.task.costs, self.task.method.table not in (None, "costs")
        return costs.between(self.task.rows, self.members) if costs is not None and is_square else None

    def _site_options(self) -> dict[str, Any]:
        task, fixed, candidates = (
            self.task,
            self.sites.fixed if self.sites.n_fixed else None,
            self.sites.candidates,
        )
        if task.method.by_table:  # A site is then a column of the table.
            if fixed is None or task.method.chooses_sites:
                return {"fixed_centers": fixed and np.arange(len(fixed.members)), "candidates": None}
            return {"fixed_centers": np.searchsorted(np.arange(len(task.rows))[self.members], fixed.members)}
        order = task.method.order
        others = None if candidates is None or candidates.rows is task.rows else candidates
        return {
            "fixed_centers": fixed and fixed.rows.compared(fixed.members, order),
            "candidates": others and others.rows.compared(others.members, order),
        }


def _fit_groups(task: Task) -> list[Part]:
    """A group with too few places for k gets a cluster for each, so that one hamlet can't stop the job."""
    grouping = task.grouping
    assert grouping is not None
    batches = [
        Batch(task, members, task.sites.in_group(task.rows, members, grouping.name, key), key)
        for key, members in zip(grouping.keys, grouping.members, strict=True)
    ]
    ks: list[Any] = [task.method.k] * len(batches)
    if task.quota:
        loads = [
            float(len(each) if task.rows.weights is None else task.rows.weights[each].sum())
            for each in grouping.members
        ]
        fewest = [max(batch.sites.n_fixed, 1) for batch in batches]
        most = [
            max(batch.count_places(task.quota.most), least)
            for batch, least in zip(batches, fewest, strict=True)
        ]
        ks = task.quota.counts(grouping, loads, fewest, most)
    parts, small, n_rows = [], [], sum(map(len, grouping.members))
    n_fixed = sum(batch.sites.n_fixed for batch in batches)
    with progress_bar("Groups", len(batches), "group") as bar:
        for members, k in zip(grouping.members, ks, strict=True):
            batch, least = batches.pop(0), _LEAST_PLACES_FOR_AUTO if k == AUTO else k or 0
            own = k if task.quota else None
            if k and not batch.sites.n_fixed and 0 < (n_places := batch.count_places(least)) < least:
                own = 1 if k == AUTO else n_places
                small.append(str(batch.key))
            with (
                prefixed(f"Where {grouping.name!r} is {batch.key!r}"),
                share_budget(len(members) / n_rows, n_rows),
            ):
                parts.append(batch.fit(own))
            bar.update()
    if small:
        notice(f"Groups with too few distinct places get fewer clusters: {list_names(small)}.")
    if unused := task.sites.n_fixed - n_fixed:
        notice(f"Fixed centres are left out for having a {grouping.name!r} that no row has: {unused:,}.")
    return parts
