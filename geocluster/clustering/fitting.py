"""Run a task's method on its located rows, group by group."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from geocluster.algorithms.estimator import estimate
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Ints
from geocluster.clustering.grouping import read_grouping
from geocluster.clustering.result.outcome import Part, describe
from geocluster.clustering.result.result import ClusterResult
from geocluster.clustering.task import Task
from geocluster.coordinates.tables.columns import list_names, matching_columns
from geocluster.errors import ROWS, InputError, option, prefixed, rows_from
from geocluster.methods import AUTO, Method
from geocluster.notices import notice, progress_bar
from geocluster.threads import use_threads

if TYPE_CHECKING:
    from geocluster.algorithms.scores.k_choice import KChoice

DEFAULT_KS = range(2, 21)


def fit_task(task: Task) -> ClusterResult:
    """Fit the method once, or once for each group."""
    with use_threads(task.method.n_jobs):
        parts = _fit_groups(task) if task.grouping else [_fit(task, task.method, located_rows(task))]
        outcome = describe(task.rows, parts, task.grouping.name if task.grouping else None)
    return ClusterResult.with_columns(task.rows, outcome, task.column)


def located_rows(task: Task) -> Ints | slice:
    """The rows that can be clustered."""
    located = task.rows.located
    if task.rows.costs is not None and not located.all():
        raise InputError(f"With a matrix every row needs a location: {ROWS}.", rows=np.flatnonzero(~located))
    return slice(None) if located.all() else np.flatnonzero(located)


def compare(task: Task, method: Method, members: Ints | slice, ks: Iterable[int] | None = None) -> "KChoice":
    """Score each k. By default they are those of `DEFAULT_KS` that the data and the fixed centres allow."""
    from geocluster.algorithms.scores.k_choice import compare_k

    if ks is None:
        n_fixed = count_fixed(method)
        ks = range(max(DEFAULT_KS.start, n_fixed), _count_places(task, members, n_fixed + DEFAULT_KS.stop))
        if not ks:
            raise InputError("There are too few distinct places to choose k from. Give k as a number.")
    with rows_from(members):
        return compare_k(method, _sample(task, method, members), ks)


def count_fixed(method: Method) -> int:
    """How many fixed centres the options hold."""
    fixed = method.options().get("fixed_centers")
    return 0 if fixed is None else len(np.atleast_1d(fixed))


def with_implied_k(method: Method) -> Method:
    """With no k and no limit that decides it, there is a cluster for each fixed centre."""
    if method.options().get("n_clusters", 0) is not None or method.limits_decide_k():
        return method
    if not count_fixed(method):
        raise InputError(f"A group has none of the {option('fixed_centers')}, so give k (-k).")
    return method.with_options(n_clusters=count_fixed(method))


def _sample(task: Task, method: Method, members: Ints | slice) -> Sample:
    weights = None if task.rows.weights is None else task.rows.weights[members]
    return Sample.read(method, task.rows.compared(members, method.order), weights)


def _fit(task: Task, method: Method, members: Ints | slice, key: object = None) -> Part:
    method = with_implied_k(method)
    if method.options().get("n_clusters") == AUTO and not method.chooses_k:
        choice = compare(task, method, members)
        notice(("" if task.grouping is None else f"For {key!r}: ") + choice.reason)
        method = method.with_options(n_clusters=choice.best)
    with rows_from(members):
        return Part(method, estimate(method, _sample(task, method, members)), members, key)


def _fit_groups(task: Task) -> list[Part]:
    """A group with too few places for k gets a cluster for each, so that one hamlet can't stop the job."""
    grouping, k = task.grouping, task.method.options().get("n_clusters")
    assert grouping is not None
    parts, small, least = [], [], DEFAULT_KS.start + 1 if k == AUTO else k or 0
    with progress_bar("Groups", len(grouping.keys), "group") as bar:
        for key, members, method in zip(grouping.keys, grouping.members, _group_methods(task), strict=True):
            if (
                k
                and not count_fixed(method)
                and 0 < (n_places := _count_places(task, members, least)) < least
            ):
                method = method.with_options(n_clusters=1 if k == AUTO else n_places)
                small.append(str(key))
            with prefixed(f"Where {grouping.name!r} is {key!r}"):
                parts.append(_fit(task, method, members, key))
            bar.update()
    if small:
        notice(f"Groups with too few distinct places get fewer clusters: {list_names(small)}.")
    return parts


def _group_methods(task: Task) -> list[Method]:
    """The method for each group, which has only that group's fixed centres."""
    assert task.grouping is not None
    name, keys = task.grouping.name, task.grouping.keys
    if task.sites is None:
        return [task.method] * len(keys)
    if not matching_columns(task.sites.layer.column_names, name):
        raise InputError(f"With {option('by')}, {option('fixed_centers')} needs a column {name!r} too.")
    site_groups = read_grouping(task.sites, name)
    own = [task.sites.compared(site_groups.members_of(key), task.method.order) for key in keys]
    if unused := len(site_groups.keys) - sum(len(sites) > 0 for sites in own):
        notice(f"Fixed centres are left out for {unused:,} values of {name!r} that no row has.")
    return [task.method.with_options(fixed_centers=sites if len(sites) else None) for sites in own]


def _count_places(task: Task, members: Ints | slice, enough: int) -> int:
    """How many distinct rows have weight, counted no further than `enough`."""
    rows = task.rows
    if rows.costs is not None:
        return min(enough, len(rows))
    values = rows.compared(members)
    values = values if rows.weights is None else values[rows.weights[members] > 0]
    if rows.compares_places:
        values = np.column_stack([np.where(np.abs(values[:, 1]) == 90, 0, values[:, 0] % 360), values[:, 1]])
    elif not rows.compares_numbers:
        values = values.astype(str)
    if len(np.unique(values[: 4 * enough], axis=0)) >= enough:
        return enough
    return min(enough, len(np.unique(values, axis=0)))
