"""Bring each chosen site's rows into one piece, by the search that serves territories."""

from contextlib import suppress
from dataclasses import replace
from typing import cast

import numpy as np

from geocluster.algorithms.budget import SearchSize
from geocluster.algorithms.contiguity.graph import check_has_graph, sample_adjacency
from geocluster.algorithms.contiguity.pieces import find_pieces
from geocluster.algorithms.contiguity.territories import join_pieces
from geocluster.algorithms.job import Job
from geocluster.algorithms.limits.problem import Problem
from geocluster.algorithms.limits.rules import NotFound
from geocluster.algorithms.limits.steps import settle
from geocluster.algorithms.sample import Sample
from geocluster.algorithms.sites.problem import SitePlan, SiteProblem
from geocluster.algorithms.sites.request import SiteRequest
from geocluster.arrays import Floats, Ints, sums_by
from geocluster.errors import option
from geocluster.geometry.distance.matrix_space import MatrixSpace
from geocluster.geometry.groups import Groups
from geocluster.geometry.space import Proposal, SmoothSpace
from geocluster.memory import require_memory
from geocluster.methods.sites import SitesMethod
from geocluster.notices import notice

_FORBIDDEN = 20.0  # A trip with no route, or beyond the radius, counts as this many times the longest.


class _FixedSites(MatrixSpace):
    """The costs to sites that stay where they are."""

    def recenter(
        self, points: Floats, weights: Floats, groups: Groups, centers: Floats, power: int, thorough: bool
    ) -> Proposal:
        owners = np.arange(len(groups)).repeat(np.diff(groups.bounds))
        costs = weights[groups.rows] * self.distances(points[:, groups.rows], centers[:, owners])
        return replace(Proposal.blank(centers), objective=sums_by(owners, costs, len(groups)))


def join_zones(
    method: SitesMethod, sample: Sample, request: SiteRequest, problem: SiteProblem, plan: SitePlan
) -> tuple[SitePlan, Ints]:
    """Return the plan with as few pieces as were found, and each site's number of pieces."""
    check_has_graph(sample)
    served, k = np.flatnonzero(plan.labels >= 0), len(plan.sites)
    rows, start = problem.rows[served], plan.labels[served]
    require_memory(
        4 * 8 * len(rows) * k, f"Joining the pieces of {k:,} zones", "Cluster groups of rows with by=."
    )
    own = replace(sample, points=sample.points[:, rows], rows=sample.rows.take(rows))
    graph, costs = sample_adjacency(own, method.adjacency, start).graph, _table(problem, served, plan.sites)
    is_allowed = costs < np.inf
    costs = np.where(is_allowed, costs, _FORBIDDEN * costs.max(where=is_allowed, initial=1))
    space, centers = _FixedSites(costs), np.arange(k, dtype=np.float64)[None]
    job = Job(
        space, k, 1, centers, "k-means++", SearchSize.of(method.effort), 1, 0.0, problem.rng, problem.tick
    )
    limits = replace(request.limits.of_rows(rows).of_clusters(plan.sites), radius=np.inf, n_fixed=k)
    zoning = Problem(job, cast(SmoothSpace, space), limits, space.all_points(), sample.weights[rows], rows)

    def joined(locked: Ints | None) -> SitePlan:
        tied, labels = replace(zoning, limits=replace(limits, locked=locked)), plan.labels.copy()
        labels[served] = join_pieces(
            tied, graph, settle(tied, start, centers), start, bool(method.contiguous)
        )[1]
        if not is_allowed[np.arange(len(rows)), labels[served]].all():
            if method.contiguous:
                raise NotFound.in_one_piece(
                    f"a row has no route to its site, or is beyond {option('max_radius')}"
                )
            return plan
        return problem.plan(plan.sites, labels)

    found = None
    with suppress(NotFound):
        found = joined(_homes(costs, start))
    if found is None:
        found = joined(None)
        notice("No plan within the limits was found that has each site in its own zone.")
    return found, np.bincount(find_pieces(graph, found.labels[served])[1], minlength=k)


def _table(problem: SiteProblem, served: Ints, sites: Ints) -> Floats:
    """The costs from the served rows to the sites. Infinity marks a trip that isn't allowed."""
    links = problem.costs.within(problem.rows[served], sites, problem.reach[served])
    costs = np.full((len(served), len(sites)), np.inf)
    costs[links.rows, links.targets] = links.costs
    return costs


def _homes(costs: Floats, labels: Ints) -> Ints:
    """Lock to each site that is in use its nearest row. Where two have the same, the nearer takes it."""
    locked, used = np.full(len(costs), -1), np.unique(labels)
    farthest_first = used[np.argsort(-costs.min(axis=0)[used], kind="stable")]
    locked[costs.argmin(axis=0)[farthest_first]] = farthest_first
    return locked
