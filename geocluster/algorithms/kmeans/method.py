"""k-means and k-medians, with or without limits."""

from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.job import Job
from geocluster.algorithms.kmeans.engine import fit_freely
from geocluster.algorithms.sample import Sample
from geocluster.methods.centers import Limited


def fit(method: Limited, sample: Sample) -> Fit:
    """The centres with the least Σ w·d^power that the search finds."""
    job = Job.read(method, sample)
    if method.limits():
        # The solvers load much of SciPy, which a fit with no limits doesn't need.
        from geocluster.algorithms.planning.fit import fit_plan

        return fit_plan(method, sample, job)
    weights = sample.weights.copy() if sample.is_weighted else sample.weights
    descent, labels = fit_freely(job, sample.points, weights)
    return Fit(job.space, labels, descent.centers, descent)
