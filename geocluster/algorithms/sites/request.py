"""Read the options and the sample into a problem, and refuse what is plainly impossible."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import issparse

from geocluster.algorithms.assignment.bounds import LOAD, SIZE, Bounds
from geocluster.algorithms.limits.rules import Impossible, Limits
from geocluster.algorithms.sample import Sample
from geocluster.algorithms.seeding import make_rng
from geocluster.algorithms.sites.costs import SiteCosts, SpaceCosts, SparseCosts, TableCosts
from geocluster.algorithms.sites.problem import SiteProblem
from geocluster.arrays import Floats
from geocluster.errors import ROWS, InputError, option
from geocluster.geometry.distance.matrix_space import MatrixSpace
from geocluster.geometry.neighbours.places import merge_places
from geocluster.geometry.units import read_length
from geocluster.methods.sites import SitesMethod
from geocluster.options import check_count

_MOST_TABULATED_PAIRS = 5_000_000


@dataclass(frozen=True, eq=False)
class SiteRequest:
    """`problem` is that of least travel, for all the rows that some site can reach."""

    problem: SiteProblem
    goal: str
    radius: float  # This is infinite unless the goal is coverage.
    limits: Limits
    site_points: Floats  # These are the fixed centres and then the candidates.

    @classmethod
    def read(cls, method: SitesMethod, sample: Sample) -> Self:
        """Check the options against each other and the data."""
        candidates = sample.points if sample.candidates is None else sample.candidates
        if isinstance(sample.space, MatrixSpace):  # Every column that isn't fixed is a candidate.
            candidates = np.setdiff1d(np.arange(sample.space.matrix.shape[1]), sample.fixed)[None] * 1.0
        site_points, n_fixed = np.hstack([sample.fixed, candidates]), sample.fixed.shape[1]
        limits, radius = Limits.read(method, sample), _read_radius(method, sample.space.in_metres)
        k, sites = _read_k(method, n_fixed, candidates.shape[1]), np.arange(site_points.shape[1])
        if k is None and method.balanced:
            if candidates.shape[1]:
                raise InputError(f"{option('balanced')} needs the number of sites, k.")
            k = n_fixed
        costs, rows = _read_costs(sample, site_points), np.arange(len(sample.weights))
        if sample.space.tabulated:
            rows = rows[costs.ranked(rows, sites, np.full(len(rows), np.inf), 1)[0][:, 0] >= 0]
            if not sample.weights[rows].any():
                raise InputError("No site has a route from any row that has weight.")
        elif not limits.limits_contents:  # A second site at the same place would add nothing.
            distinct = n_fixed + np.sort(
                merge_places(sample.space, candidates, np.ones(candidates.shape[1]))[0]
            )
            sites = np.append(sites[:n_fixed], distinct) if n_fixed + len(distinct) >= (k or 0) else sites
        rows = costs.order(rows)
        bounds = (
            _read_bounds(limits.of_rows(rows), site_points.shape[1], n_fixed, k)
            if limits.limits_contents
            else None
        )
        problem = SiteProblem(
            costs=costs,
            rows=rows,
            sites=sites,
            n_fixed=n_fixed,
            k=k,
            weights=sample.weights[rows],
            penalties=np.full(len(rows), np.inf),
            reach=np.full(len(rows), limits.radius),
            bounds=bounds,
            rng=make_rng(method.random_state),
            tick=sample.tick,
        )
        return cls(problem, method.goal, radius, limits, site_points)

    def refuse_distant_rows(self) -> None:
        """Name the rows that have no site within the limit on the radius, if there are any."""
        problem, limits = self.problem, self.limits
        far = np.sort(
            problem.rows[problem.costs.ranked(problem.rows, problem.sites, problem.reach, 1)[0][:, 0] < 0]
        )
        if len(far):
            needed = problem.costs.nearest(far, problem.sites, np.full(len(far), np.inf))[1].max()
            raise Impossible.because(
                f"the nearest site is up to {limits.length(needed)} from {ROWS}, beyond the "
                f"{limits.radius_option}. Raise that, add candidates, or set {option('goal')} to 'coverage' "
                f"with a {option('radius')} instead.",
                far,
            )


def _read_radius(method: SitesMethod, in_metres: bool) -> float:
    if method.goal == "coverage":
        if method.radius is None:
            raise InputError(f"The goal 'coverage' needs {option('radius')}: how far a site reaches.")
        return read_length(method.radius, "radius", in_metres)
    if method.radius is not None:
        raise InputError(
            f"{option('radius')} is for the goal 'coverage'. Set {option('goal')} to that or, to keep every "
            f"row near its site, use {option('max_radius')}.",
            keyword="radius",
        )
    return np.inf


def _read_k(method: SitesMethod, n_fixed: int, n_candidates: int) -> int | None:
    if method.n_clusters is None:
        if not method.limits_decide_k():
            raise InputError(
                f"Give the number of sites, k, or a limit that decides it: {option('max_radius')}, "
                f"{option('max_size')}, {option('max_weight')} or {option('capacities')}."
            )
        return None
    if (k := check_count(method.n_clusters, "n_clusters")) < n_fixed:
        raise InputError(
            f"{option('fixed_centers')} has {n_fixed} sites, but k is {k}. k counts the fixed centres too."
        )
    if k > n_fixed + n_candidates:
        fixed = f" and {n_fixed:,} fixed" if n_fixed else ""
        raise InputError(f"k is {k:,}, but there are only {n_candidates:,} sites to choose from{fixed}.")
    return k


def _read_costs(sample: Sample, site_points: Floats) -> SiteCosts:
    if isinstance(space := sample.space, MatrixSpace):
        columns = site_points[0].astype(np.intp)
        table = (
            space.matrix
            if np.array_equal(columns, range(space.matrix.shape[1]))
            else space.matrix[:, columns]
        )
        return SparseCosts(table) if issparse(table) else TableCosts(table)
    if space.in_metres or len(sample.weights) * site_points.shape[1] > _MOST_TABULATED_PAIRS:
        return SpaceCosts(space, sample.points, site_points)
    return TableCosts(space.table(sample.points, site_points))


def _read_bounds(limits: Limits, n_sites: int, n_fixed: int, k: int | None) -> Bounds | None:
    """Turn the limits into bounds on each site, or None if none can bind."""
    if limits.n_listed not in (None, n_sites):
        raise InputError(
            f"{option('max_weight')} has {limits.n_listed:,} values, but there are {n_fixed:,} fixed centres "
            f"and {n_sites - n_fixed:,} candidates. Give one number, or one for each.",
            keyword="max_weight",
        )
    amounts = np.array([each.amounts for each in limits.resources])
    low, high = np.zeros((len(amounts), n_sites)), np.full((len(amounts), n_sites), np.inf)
    for kind, each in limits.in_force(k):
        if each.amounts is limits.resources[SIZE].amounts:  # With equal weights, a tolerance is on sizes.
            kind = SIZE
        low[kind], high[kind] = np.maximum(low[kind], each.floor), np.minimum(high[kind], each.capacity)
    if limits.balanced and k:  # No two sites then differ by more than the heaviest row.
        kind = LOAD if limits.evens_loads else SIZE
        level, half = amounts[kind].sum() / k, amounts[kind].max() / 2
        least, most = (level - half, level + half) if kind == LOAD else (np.floor(level), np.ceil(level))
        low[kind], high[kind] = np.maximum(low[kind], least), np.minimum(high[kind], most)
    is_whole = (amounts == np.round(amounts)).all(axis=1)
    low[is_whole], high[is_whole] = np.ceil(low[is_whole]), np.floor(high[is_whole])
    kinds = tuple(np.flatnonzero(low.any(axis=1) | (high.min(axis=1) < amounts.sum(axis=1))).tolist())
    high[~np.isin(np.arange(len(high)), kinds)] = np.inf
    return Bounds(amounts, low, high, kinds) if kinds else None
