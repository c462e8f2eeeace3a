"""DBSCAN (Ester, Kriegel, Sander and Xu, 1996): clusters of one stated density, and noise."""

from dataclasses import replace

import numpy as np

from geocluster.algorithms.density.neighbourhoods import find_neighbours, notice_large_shapes
from geocluster.algorithms.density.noise import notice_all_noise
from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.place_labels import fit_of_rows
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Ints, sums_by
from geocluster.errors import option
from geocluster.geometry.neighbours.balls import Balls
from geocluster.geometry.neighbours.places import Places
from geocluster.geometry.neighbours.queries import ROUNDED_DOWN
from geocluster.geometry.units import read_length
from geocluster.methods.density import DbscanMethod
from geocluster.notices import notice
from geocluster.options import check_number


def fit(method: DbscanMethod, sample: Sample) -> Fit:
    """Read or choose `eps`, and label the rows."""
    enough = check_number(method.min_samples, "min_samples") / sample.weight_unit * ROUNDED_DOWN
    details = {}
    if method.chooses_eps:
        from geocluster.algorithms.density.choosing_eps import choose_eps  # It loads much of SciPy.

        eps, lengths = choose_eps(method, sample, lambda eps: _label(method, sample, eps, enough)[0])
        details["core_distances"] = lengths
    else:
        eps = read_length(method.eps, "eps", sample.space.in_metres)
    notice_large_shapes(method, sample, eps)
    labels, cores = _label(method, sample, eps, enough)
    if not (len(cores) or method.chooses_eps):
        _explain_noise(method, sample, eps, enough)
    found = fit_of_rows(sample, labels, core_sample_indices=cores, eps=eps, **details)
    chosen = {"eps_m" if sample.space.in_metres else "eps": np.full(found.n_clusters, eps)}
    return replace(found, cluster_columns=chosen) if method.chooses_eps else found


def _label(method: DbscanMethod, sample: Sample, eps: float, enough: float) -> tuple[Ints, Ints]:
    """Find the cores, link those that are neighbours, and attach the borders. Return labels and cores."""
    near = find_neighbours(method, sample, eps)
    weights = sums_by(near.of_rows, sample.weights)
    is_core = near.weigh_at_least(weights, enough) & (weights > 0)
    cores = np.flatnonzero(is_core[near.of_rows] & (sample.weights > 0))
    components, first_rows = near.components(is_core), np.full(len(weights), len(sample.weights))
    np.minimum.at(first_rows, components[near.of_rows[cores]], cores)
    found = np.flatnonzero(first_rows < len(sample.weights))
    # A border row takes its cores' highest rank, so the cluster with the earliest row gets that.
    ranks = np.zeros(len(weights) + 1)
    ranks[found[np.argsort(-first_rows[found])]] = 1 + np.arange(len(found))
    ranks, others = ranks[components], np.flatnonzero(~is_core)
    ranks[others] = near.greatest(ranks, others)
    return np.where(ranks > 0, len(found) - ranks, -1).astype(np.intp)[near.of_rows], cores


def _explain_noise(method: DbscanMethod, sample: Sample, eps: float, enough: float) -> None:
    cause = f"no neighbourhood of radius {option('eps')} reaches {option('min_samples')}"
    within = f" within {option('eps_time')}" * (sample.rows.times is not None)
    if sample.space.tabulated or sample.neighbours is not None or method.between == "edges":
        notice(f"Every row is noise: {cause}{within}.")
        return
    lead_in = f"{cause}. Clusters"
    if within:
        balls = Balls(sample.space, sample.points, eps)
        if balls.weigh_at_least(sums_by(balls.of_rows, sample.weights), enough).any():
            notice(f"Every row is noise: {cause}{within}. Some do over a longer time.")
            return
        lead_in = f"{cause}, however long {option('eps_time')} is. By place alone, clusters"
    places = Places.gather(sample.space, sample.points, sample.weights)
    notice_all_noise(places, method.min_samples, sample.weight_unit, lead_in)
