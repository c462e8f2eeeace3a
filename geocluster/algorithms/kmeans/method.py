"""k-means and k-medians, with or without limits."""

import numpy as np

from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.job import Job
from geocluster.algorithms.kmeans.engine import fit_centers
from geocluster.algorithms.partition import label_points
from geocluster.algorithms.sample import Sample
from geocluster.methods import Limited


def fit(method: Limited, sample: Sample) -> Fit:
    """The centres with the least Σ w·d^power that the search finds."""
    job, points, weights = Job.read(method, sample), sample.points, sample.weights
    if method.limits():
        # The solvers load much of SciPy, which a fit with no limits doesn't need.
        from geocluster.algorithms.limits.planner import fit_limited
        from geocluster.algorithms.limits.rules import Limits

        limits = Limits.read(method, sample)
        descent, labels = fit_limited(job, limits, points, weights, choose_k=method.n_clusters is None)
    elif weights.all():
        descent, labels = fit_centers(job, points, weights.copy() if sample.is_weighted else weights)
    else:
        counted, labels = weights > 0, np.empty(len(weights), dtype=np.int32)
        descent, labels[counted] = fit_centers(job, points.compress(counted, axis=1), weights[counted])
        labels[~counted] = label_points(job.space, sample.weightless, descent.centers)
    return Fit(job.space, labels, descent.centers, descent)
