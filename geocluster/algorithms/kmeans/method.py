"""k-means and k-medians, with or without limits."""

from dataclasses import replace

import numpy as np

from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.job import Job
from geocluster.algorithms.kmeans.engine import fit_centers
from geocluster.algorithms.loop import Descent
from geocluster.algorithms.partition import label_points
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Ints
from geocluster.errors import InputError, option
from geocluster.methods.centers import Limited

_MORE_CLUSTERS = 5  # Where the limits decide k, it is raised this many times to get clusters in one piece.


def fit(method: Limited, sample: Sample) -> Fit:
    """The centres with the least Σ w·d^power that the search finds."""
    if not isinstance(method.contiguous, bool | np.bool_ | None):
        raise InputError(f"{option('contiguous')} must be True or False; got {method.contiguous!r}.")
    job, has_neighbours = Job.read(method, sample), sample.rows.footprints.tell_neighbours
    if method.contiguous or (method.contiguous is None and method.balanced and has_neighbours):
        return _fit_territories(method, sample, job)
    descent, labels = _fit(method, sample, job, choose_k=method.n_clusters is None)
    return Fit(job.space, labels, descent.centers, descent)


def _fit(method: Limited, sample: Sample, job: Job, choose_k: bool) -> tuple[Descent, Ints]:
    """Fit under every limit but contiguity. This reorders the sample's points."""
    points, weights = sample.points, sample.weights
    if set(method.limits()) - {"contiguous"}:
        # The solvers load much of SciPy, which a fit with no limits doesn't need.
        from geocluster.algorithms.limits.planner import fit_limited
        from geocluster.algorithms.limits.rules import Limits

        return fit_limited(job, Limits.read(method, sample), points, weights, choose_k=choose_k)
    if weights.all():
        return fit_centers(job, points, weights.copy() if sample.is_weighted else weights)
    counted, labels = weights > 0, np.empty(len(weights), dtype=np.int32)
    descent, labels[counted] = fit_centers(job, points.compress(counted, axis=1), weights[counted])
    labels[~counted] = label_points(job.space, sample.weightless, descent.centers)
    return descent, labels


def _fit_territories(method: Limited, sample: Sample, job: Job) -> Fit:
    """Fit under the other limits, and then join each cluster's pieces."""
    from geocluster.algorithms.contiguity.graph import check_has_graph, sample_adjacency
    from geocluster.algorithms.contiguity.territories import join_pieces
    from geocluster.algorithms.limits.problem import Problem
    from geocluster.algorithms.limits.rules import Limits, NotFound

    check_has_graph(sample)
    limits, adjacency = Limits.read(method, sample), None
    rows, choose_k, n_raised = np.arange(len(sample.weights)), method.n_clusters is None, 0
    while True:
        descent, labels = _fit(method, replace(sample, points=sample.points.copy()), job, choose_k)
        job = replace(job, k=descent.centers.shape[1])
        adjacency = adjacency or sample_adjacency(sample, method.adjacency, labels)
        problem = Problem(job, job.space.builtin, limits, sample.points, sample.weights, rows)
        try:
            descent, labels, pieces = join_pieces(
                problem, adjacency.graph, descent, labels, bool(method.contiguous)
            )
        except NotFound:
            most = limits.n_listed or limits.most_clusters()
            if not choose_k or n_raised == _MORE_CLUSTERS or job.k >= most:
                raise
            job = replace(job, k=min(job.k + max(1, job.k * 2**n_raised // 50, n_raised), most))
            n_raised += 1
        else:
            return Fit(
                job.space,
                labels,
                descent.centers,
                descent,
                cluster_columns={"pieces": pieces},
                details={"adjacency": adjacency.graph},
                may_have_islands=bool(adjacency.islands.any()) or sample.rows.footprints.graph is not None,
            )
