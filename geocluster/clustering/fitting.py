"""Run a task's estimator on its located rows, group by group, and line the outcome up with the input."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.clustering.grouping import Grouping, read_grouping
from geocluster.clustering.methods import AUTO, has_limit_that_sets_k
from geocluster.clustering.rows import Kind, Rows
from geocluster.clustering.task import Task
from geocluster.errors import InputError, name_rows, option
from geocluster.geometry.columns import list_names, matching_columns
from geocluster.notices import notice, progress_bar

DEFAULT_KS = range(2, 21)
_NAMED_ROWS = re.compile(
    r"(?<=\brow )\d+(?= \(counting from 0\))|(?<=rows \()[\d, .]+(?=; counting from 0\))"
)


@dataclass(frozen=True, eq=False)
class Part:
    """One estimator, and the input rows that it is given. `key` is their group."""

    model: Any
    members: Ints | slice
    key: Any = None

    @property
    def n_clusters(self) -> int:
        """How many clusters the fitted model has. A fixed centre may have no members."""
        centers = getattr(self.model, "cluster_centers_", None)
        return int(self.model.labels_.max()) + 1 if centers is None else len(centers)


def fit_task(task: Task) -> list[Part]:
    """Fit one estimator, or one for each group."""
    if task.grouping is None:
        return [_fit(task, whole_part(task))]
    parts = _group_parts(task)
    with progress_bar("Groups", len(parts), "group") as bar:
        for part in parts:
            try:
                _fit(task, part)
            except InputError as error:
                raise InputError(f"Where {task.grouping.name!r} is {part.key!r}: {error}") from None
            bar.update()
    return parts


def whole_part(task: Task) -> Part:
    """All the located rows, and their estimator, unfitted."""
    located = task.rows.located
    if task.rows.kind is Kind.MATRIX and not located.all():
        raise InputError(f"With a matrix every row needs a location: {name_rows(np.flatnonzero(~located))}.")
    members = slice(None) if located.all() else np.flatnonzero(located)
    return Part(_estimator(task, slice(None)), members)


def training_data(task: Task, part: Part) -> tuple[Any, Floats | None]:
    """The rows and weights for a part's estimator."""
    weights = None if task.weights is None else task.weights[part.members]
    return in_model_order(task.rows.take(part.members), part.model), weights


def in_model_order(rows: Any, model: Any) -> Any:
    """Swap (lon, lat) rows to the model's order, or back."""
    return rows[:, ::-1] if model.order == "latlon" else rows


def compare_part(task: Task, part: Part, ks: Any = None) -> Any:
    """Score each k. By default they are those of `DEFAULT_KS` that the data and the fixed centres allow."""
    from geocluster.algorithms.k_choice import compare_k

    if ks is None:
        sites = getattr(part.model, "fixed_centers", None)
        n_sites = 0 if sites is None else len(sites)
        least = max(DEFAULT_KS.start, n_sites)
        ks = range(
            least, min(n_sites + DEFAULT_KS.stop, _count_places(task, part, n_sites + DEFAULT_KS.stop))
        )
        if not ks:
            raise InputError("There are too few distinct places to choose k from. Give k as a number.")
    rows, weights = training_data(task, part)
    with input_row_numbers(part.members):
        return compare_k(part.model, rows, ks, sample_weight=weights)


def _fit(task: Task, part: Part) -> Part:
    if getattr(part.model, "n_clusters", None) == AUTO and task.method != "spectral":
        choice = compare_part(task, part)
        notice(("" if task.grouping is None else f"For {part.key!r}: ") + choice.reason)
        part.model.set_params(n_clusters=choice.best)
    rows, weights = training_data(task, part)
    with input_row_numbers(part.members):
        part.model.fit(rows, sample_weight=weights)
    return part


def _estimator(task: Task, site_rows: Ints | slice) -> Any:
    """A copy of the task's estimator, with its given centres as arrays."""
    given = {}
    if task.starts is not None:
        given["init"] = in_model_order(task.starts.values, task.estimator)
    if task.sites is not None:
        sites = in_model_order(task.sites.take(site_rows), task.estimator)
        given["fixed_centers"] = sites if len(sites) else None
    options = task.estimator.get_params(deep=False) | given
    if options.get("n_clusters", 0) is None and not has_limit_that_sets_k(options):
        if options["fixed_centers"] is None:
            raise InputError(f"A group has none of the {option('fixed_centers')}, so give k (-k).")
        options["n_clusters"] = len(options["fixed_centers"])
    return type(task.estimator)(**options)


def _group_parts(task: Task) -> list[Part]:
    """A group with too few places for k gets a cluster for each, so that one hamlet can't stop the job."""
    assert task.grouping is not None
    grouping, parts, small = task.grouping, [], []
    sites = None if task.sites is None else _group_sites(task.sites, grouping.name)
    for key, members in zip(grouping.keys, grouping.members, strict=True):
        site_rows = np.empty(0, np.intp) if sites is None else sites.members_of(key)
        part = Part(_estimator(task, site_rows), members, key)
        k = getattr(part.model, "n_clusters", None)
        if k is not None:
            least = DEFAULT_KS.start + 1 if k == AUTO else k
            if 0 < (n_places := _count_places(task, part, least)) < least and not len(site_rows):
                part.model.set_params(n_clusters=1 if k == AUTO else n_places)
                small.append(str(key))
        parts.append(part)
    if small:
        notice(f"Groups with too few distinct places get fewer clusters: {list_names(small)}.")
    if sites is not None and (
        unused := len(sites.keys) - sum(len(sites.members_of(p.key)) > 0 for p in parts)
    ):
        notice(f"Fixed centres are left out for {unused:,} values of {grouping.name!r} that no row has.")
    return parts


def _group_sites(sites: Rows, name: str) -> Grouping:
    if not matching_columns(sites.layer.column_names, name):
        raise InputError(f"With {option('by')}, {option('fixed_centers')} needs a column {name!r} too.")
    return read_grouping(sites, name)


def _count_places(task: Task, part: Part, enough: int) -> int:
    """How many distinct rows have weight, counted no further than `enough`."""
    if task.rows.kind is Kind.MATRIX:
        return min(enough, len(task.rows))
    rows = task.rows.take(part.members)
    rows = rows if task.weights is None else rows[task.weights[part.members] > 0]
    if task.rows.kind is Kind.CATEGORIES:
        rows = rows.astype(str)
    elif task.rows.kind is Kind.PLACE:
        rows = np.column_stack([np.where(np.abs(rows[:, 1]) == 90, 0, rows[:, 0] % 360), rows[:, 1]])
    if len(np.unique(rows[: 4 * enough], axis=0)) >= enough:
        return enough
    return min(enough, len(np.unique(rows, axis=0)))


@contextmanager
def input_row_numbers(members: Ints | slice) -> Iterator[None]:
    """An estimator counts the rows that it was given. Restate them as positions in the user's input."""
    try:
        yield
    except InputError as error:
        if isinstance(members, slice):
            raise

        def renumber(listed: re.Match[str]) -> str:
            return re.sub(r"\d+", lambda row: str(members[int(row[0])]), listed[0])

        raise InputError(_NAMED_ROWS.sub(renumber, str(error))) from None
