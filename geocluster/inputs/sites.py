"""The sites of a fit: the centres that are fixed, and the candidates that others are chosen from."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.coordinates.inputs import is_bare, is_geo_object
from geocluster.coordinates.tables.columns import matching_columns
from geocluster.coordinates.tables.locating import NoLocationsError
from geocluster.errors import ROWS, InputError, concerning, option, rows_from
from geocluster.inputs.grouping import Grouping, read_grouping, spelling
from geocluster.inputs.layer_rows import LayerRows
from geocluster.inputs.opening import open_described, open_sites
from geocluster.keywords import Reading
from geocluster.methods.base import Method


@dataclass(frozen=True, eq=False)
class SiteList:
    """Some of the rows of a layer."""

    rows: LayerRows
    members: Ints
    _groupings: dict[str, Grouping] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: LayerRows) -> Self:
        return cls(rows, np.flatnonzero(rows.complete))

    def has_column(self, name: str) -> bool:
        return bool(matching_columns(self.rows.layer.column_names, name))

    def in_group(self, by: str, key: Any) -> Self:
        """Those that have the value `key` in the column `by`."""
        if by not in self._groupings:
            self._groupings[by] = read_grouping(self.rows, by)
        members = self._groupings[by].members_of(key)
        return replace(self, members=self.members[np.isin(self.members, members)])


@dataclass(frozen=True, eq=False)
class Sites:
    """Sites are numbered from 0, the fixed ones first. A fixed one may be a row of the candidates' layer."""

    fixed: SiteList | None = None
    candidates: SiteList | None = None
    twins: Ints | None = None  # Each row of a separate fixed layer is this row of the candidates, or -1.
    lists: list[SiteList] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "lists", [each for each in (self.fixed, self.candidates) if each is not None]
        )

    @classmethod
    def read(cls, rows: LayerRows, method: Method, id_column: str | None) -> Self:
        """Open the sites that the options name. With no candidates, a method that needs some has the rows."""
        options, by_costs = method.options(), method.by_table
        fixed, candidates = options.get("fixed_centers"), None
        if options.get("candidates") is not None:
            candidates = SiteList.of(_open(rows, options["candidates"], "candidates", by_costs))
        elif "candidates" in options or (by_costs and "fixed_centers" in options):
            candidates = SiteList.of(rows)
        if fixed is None:
            return cls(None, candidates)
        if by_costs and candidates and are_column_numbers(fixed):
            from geocluster.geometry.distance.matrix_space import read_column_numbers  # It loads pandas.

            with concerning("fixed_centers"):
                return cls._among(candidates, read_column_numbers(fixed, len(candidates.rows)))
        own = SiteList.of(_open(rows, fixed, "fixed_centers", by_costs))
        twins, column = None, options.get("max_weight")
        if (
            candidates
            and candidates.rows is rows
            and isinstance(column, str)
            and not candidates.has_column(column)
        ):
            return cls._among(own, own.members)  # A row that has no capacity of its own can't be a site.
        if candidates and (by_costs or candidates.rows is not rows):
            rows_by_key = dict(zip(_keys(candidates, own, id_column), candidates.members, strict=True))
            twins = np.array([rows_by_key.get(key, -1) for key in _keys(own, candidates, id_column)])
            if (twins >= 0).all():
                return cls._among(candidates, twins)
            candidates = replace(candidates, members=np.setdiff1d(candidates.members, twins))
        if by_costs and "candidates" not in options:
            raise InputError(
                f"With costs, {option('fixed_centers')} must be rows of the input, or their numbers. "
                "For other sites, use the method 'sites'."
            )
        return cls(own, candidates, twins)

    @classmethod
    def _among(cls, candidates: SiteList, fixed_rows: Ints) -> Self:
        others = np.setdiff1d(candidates.members, fixed_rows)
        return cls(SiteList(candidates.rows, fixed_rows), SiteList(candidates.rows, others))

    @property
    def n_fixed(self) -> int:
        return 0 if self.fixed is None else len(self.fixed.members)

    @property
    def places(self) -> Floats | None:
        """Each site's (lon, lat), if they all have one."""
        places = [each.rows.places[each.members] for each in self.lists if each.rows.places is not None]
        return np.vstack(places) if places and len(places) == len(self.lists) else None

    @property
    def candidate_rows(self) -> Ints:
        """Each site's row in the layer of candidates; -1 for a fixed one from another layer."""
        layer = self.candidates and self.candidates.rows
        found = np.concatenate([np.where(each.rows is layer, each.members, -1) for each in self.lists])
        if self.fixed is not None and self.twins is not None:
            found[: self.n_fixed] = self.twins[self.fixed.members]
        return found

    @property
    def table_columns(self) -> Ints:
        """Each site's column in a table of costs, which begins with the fixed ones that are no candidates."""
        if self.fixed is None or self.twins is None:
            return self.candidate_rows
        own, columns = np.flatnonzero(self.twins < 0), self.candidate_rows
        is_own = columns < 0
        columns += len(own)
        columns[is_own] = np.searchsorted(own, self.fixed.members[is_own[: self.n_fixed]])
        return columns

    def in_group(self, rows: LayerRows, members: Ints, by: str, key: Any) -> "Sites":
        """The sites of one group of `rows`. Candidates that have no column `by` are open to every group."""

        def own(sites: SiteList | None) -> SiteList | None:
            if sites is not None and sites.rows is rows:
                return replace(sites, members=sites.members[np.isin(sites.members, members)])
            return sites.in_group(by, key) if sites is not None and sites.has_column(by) else sites

        if self.fixed is not None and self.fixed.rows is not rows and not self.fixed.has_column(by):
            raise InputError(f"With {option('by')}, {option('fixed_centers')} needs a column {by!r} too.")
        sites = Sites(own(self.fixed), own(self.candidates), self.twins)
        if self.candidates is not None and not any(len(each.members) for each in sites.lists):
            raise InputError(
                f"None of the {option('candidates')} has {key!r} in {by!r}, so that group has no site. "
                "Add one, or drop that column from the candidates to open them to every group.",
                keyword="candidates",
            )
        return sites

    def own_columns(self, sites: Ints) -> dict[str, np.ndarray]:
        """What the layers say of the listed `sites`, but for their coordinates. A missing value is None."""
        columns: dict[str, np.ndarray] = {}
        first = 0
        for each in self.lists:
            layer, here = each.rows.layer, (sites >= first) & (sites < first + len(each.members))
            for name in (
                name for name in layer.column_names if name not in layer.location_columns and here.any()
            ):
                values = layer.values(name)[each.members[sites[here] - first]]
                columns.setdefault(name, np.full(len(sites), None))[here] = (
                    list(values) if values.dtype.kind in "mM" else values
                )
            first += len(each.members)
        return columns

    def numbers(self, column: str, keyword: str) -> Floats:
        """Each site's value in the `column` that was given for the option `keyword`."""
        if not self.lists:
            raise InputError(
                f"{option(keyword)} is a number, or a column of {option('fixed_centers')} or "
                f"{option('candidates')}; got {column!r}."
            )
        found = []
        for each in self.lists:
            with concerning(keyword), rows_from(each.members):
                found.append(each.rows.layer.numbers(column)[each.members])
                if (empty := np.isnan(found[-1])).any():
                    raise InputError(f"the sites' {column!r} is empty in {ROWS}.", rows=np.flatnonzero(empty))
        return np.concatenate(found)


def are_column_numbers(fixed_centers: Any) -> bool:
    """Whether the fixed centres are given as columns of a table of costs, and not as a layer or places."""
    return is_bare(fixed_centers) and not is_geo_object(fixed_centers) and np.ndim(fixed_centers) < 2


def _open(rows: LayerRows, given: Any, keyword: str, by_costs: bool) -> LayerRows:
    """Sites whose costs are in a table needn't have places."""
    if by_costs and not (is_bare(given) and rows.places is not None):
        try:
            return open_sites(rows, given, keyword) if rows.places is not None else _described(given, keyword)
        except NoLocationsError:
            return _described(given, keyword)
    return open_sites(rows, given, keyword)


def _described(given: Any, keyword: str) -> LayerRows:
    with concerning(keyword):
        return open_described(given, Reading(keep_zeros=True))


def _keys(sites: SiteList, others: SiteList, id_column: str | None) -> list[Any]:
    """What tells whether a site is also one of the `others`: its id, or else its exact place."""
    if id_column is not None and sites.has_column(id_column) and others.has_column(id_column):
        return [spelling(each) for each in sites.rows.layer.values(id_column)[sites.members].tolist()]
    if sites.rows.values is None and sites.rows.places is None:
        return [object() for _ in sites.members]
    return [tuple(row) for row in sites.rows.compared(sites.members).tolist()]
