"""DBSCAN (Ester, Kriegel, Sander and Xu, 1996): hot spots of one stated density, and noise."""

import numpy as np

from geocluster.algorithms.density.noise import notice_all_noise
from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.place_labels import fit_of_places
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Bools, Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.neighbours.balls import Balls
from geocluster.geometry.neighbours.kdtree import build_tree
from geocluster.geometry.neighbours.places import Places
from geocluster.geometry.neighbours.queries import ROUNDED_DOWN
from geocluster.geometry.units import read_length
from geocluster.methods import DbscanMethod
from geocluster.options import check_number


def fit(method: DbscanMethod, sample: Sample) -> Fit:
    """Find the cores, link those within `eps` of each other, and attach the rows on their borders."""
    if method.eps is None:
        raise InputError(f"DBSCAN needs {option('eps')}, the radius of a neighbourhood, such as '500m'.")
    space, enough = sample.space, check_number(method.min_samples, "min_samples") / sample.weight_unit
    eps = read_length(method.eps, "eps", space.in_metres)
    places = Places.gather(space, sample.points, sample.weights)
    balls = Balls(space, places.points, places.tree, eps)
    is_core = balls.weigh_at_least(places.points, places.weights, enough * ROUNDED_DOWN)
    if not is_core.any():
        cause = f"no neighbourhood of radius {option('eps')} reaches {option('min_samples')}"
        notice_all_noise(places, method.min_samples, sample.weight_unit, f"{cause}. Clusters")
    labels = _grow_clusters(places, sample.weightless, is_core, eps)
    return fit_of_places(places, *labels, core_sample_indices=np.flatnonzero(places.to_rows(is_core, False)))


def _grow_clusters(places: Places, weightless: Floats, is_core: Bools, eps: float) -> tuple[Ints, Ints]:
    """Label the places, and the `weightless` points."""
    labels = np.full(len(places), -1)
    if not is_core.any():
        return labels, np.full(weightless.shape[1], -1)
    tree, order = build_tree(places.tree.axes.compress(is_core, axis=0))
    cores = np.flatnonzero(is_core)[order]
    balls = Balls(places.space, places.points.take(cores, axis=1), tree, eps)
    roots = balls.components()
    first_rows = np.full(len(cores), len(places.of_rows))
    np.minimum.at(first_rows, roots, places.first_rows[cores])
    heads = np.flatnonzero(roots == np.arange(len(cores)))
    # The cluster that starts first gets the highest number, and so wins the borders that it shares.
    numbers = np.empty(len(cores), dtype=np.intp)
    numbers[heads[np.argsort(-first_rows[heads])]] = np.arange(len(heads))
    labels[cores] = numbers[roots]
    others = np.hstack([places.points.compress(~is_core, axis=1), weightless])
    borders = balls.greatest(others, labels[cores] + 1.0).astype(np.intp) - 1
    labels[~is_core], weightless_labels = np.split(borders, [len(places) - len(cores)])
    # Numbering from the first row instead settles ties in weight as a reader would expect.
    renumber = np.append(np.arange(len(heads))[::-1], -1)
    return renumber[labels], renumber[weightless_labels]
