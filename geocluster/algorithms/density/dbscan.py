"""DBSCAN (Ester, Kriegel, Sander and Xu, 1996): hot spots of one stated density, and noise.

If the rows have times, neighbours must be close in time as well as in place.
"""

from typing import NamedTuple

import numpy as np

from geocluster.algorithms.density.noise import notice_all_noise
from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.place_labels import fit_of_places
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Bools, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.neighbours.balls import Balls
from geocluster.geometry.neighbours.kdtree import build_tree
from geocluster.geometry.neighbours.places import Places
from geocluster.geometry.neighbours.queries import ROUNDED_DOWN
from geocluster.geometry.units import read_duration, read_length
from geocluster.methods.density import DbscanMethod
from geocluster.notices import notice
from geocluster.options import check_number


class _Reach(NamedTuple):
    """How close two rows must be to be neighbours."""

    eps: float
    window: int  # This is in the unit of the times, if there are any.
    speed: float  # This is eps over the window. A k-d tree prunes best with time scaled by it.


def fit(method: DbscanMethod, sample: Sample) -> Fit:
    """Find the cores, link those that are neighbours, and attach the rows on their borders."""
    reach, times = _read_reach(method, sample), _times_at(sample, slice(None))
    enough = check_number(method.min_samples, "min_samples") / sample.weight_unit * ROUNDED_DOWN
    if sample.neighbours is not None:
        from geocluster.algorithms.density.along_roads import fit_neighbours  # It loads scipy.sparse.

        return fit_neighbours(sample, enough)
    places = Places.gather(sample.space, sample.points, sample.weights, times, reach.speed)
    own_times = _times_at(sample, places.first_rows)
    balls = Balls(sample.space, places.points, places.tree, reach.eps, own_times, reach.window)
    is_core = balls.weigh_at_least(places.points, places.weights, enough, own_times)
    if not is_core.any():
        _explain_noise(method, sample, places, reach.eps, enough)
    labels = _grow_clusters(places, sample, is_core, reach)
    return fit_of_places(places, *labels, core_sample_indices=np.flatnonzero(places.to_rows(is_core, False)))


def _read_reach(method: DbscanMethod, sample: Sample) -> _Reach:
    if method.eps is None:
        raise InputError(f"DBSCAN needs {option('eps')}, the radius of a neighbourhood, such as '500m'.")
    eps = read_length(method.eps, "eps", sample.space.in_metres)
    window = (
        0
        if sample.rows.times is None
        else read_duration(method.eps_time, "eps_time", sample.rows.times.steps_per_unit)
    )
    return _Reach(eps, window, min(float(sample.space.chord_bracket(eps)[1]), 1e150) / max(window, 1))


def _times_at(sample: Sample, rows: Ints | slice) -> Ints | None:
    return None if sample.rows.times is None else sample.rows.times.values[rows].astype(np.int64, copy=False)


def _explain_noise(method: DbscanMethod, sample: Sample, places: Places, eps: float, enough: float) -> None:
    cause = f"no neighbourhood of radius {option('eps')} reaches {option('min_samples')}"
    if sample.rows.times is None:
        notice_all_noise(places, method.min_samples, sample.weight_unit, f"{cause}. Clusters")
        return
    places = Places.gather(sample.space, sample.points, sample.weights)
    balls = Balls(sample.space, places.points, places.tree, eps)
    if balls.weigh_at_least(places.points, places.weights, enough).any():
        notice(f"Every row is noise: {cause} within {option('eps_time')}. Some do over a longer time.")
    else:
        lead_in = f"{cause}, however long {option('eps_time')} is. By place alone, clusters"
        notice_all_noise(places, method.min_samples, sample.weight_unit, lead_in)


def _grow_clusters(places: Places, sample: Sample, is_core: Bools, reach: _Reach) -> tuple[Ints, Ints]:
    """Label the places, and the rows that have no weight."""
    labels, weightless = np.full(len(places), -1), np.flatnonzero(sample.weights == 0)
    if not is_core.any():
        return labels, np.full(len(weightless), -1)
    times = _times_at(sample, places.first_rows[is_core])
    axes = places.tree.axes.compress(is_core, axis=0)
    tree, order = build_tree(axes, None if times is None else reach.speed * times)
    cores, times = np.flatnonzero(is_core)[order], None if times is None else times[order]
    balls = Balls(places.space, places.points.take(cores, axis=1), tree, reach.eps, times, reach.window)
    roots = balls.components()
    first_rows = np.full(len(cores), len(places.of_rows))
    np.minimum.at(first_rows, roots, places.first_rows[cores])
    heads = np.flatnonzero(roots == np.arange(len(cores)))
    # A border row takes its cores' highest number, so the cluster with the earliest row gets that.
    numbers = np.empty(len(cores), dtype=np.intp)
    numbers[heads[np.argsort(-first_rows[heads])]] = np.arange(len(heads))
    labels[cores] = numbers[roots]
    others = np.append(places.first_rows[~is_core], weightless)
    queries, times = sample.points.take(others, axis=1), _times_at(sample, others)
    borders = balls.greatest(queries, labels[cores] + 1.0, times).astype(np.intp) - 1
    labels[~is_core], weightless_labels = np.split(borders, [len(places) - len(cores)])
    # The numbers are then reversed, so that clusters of equal weight come in the order of their rows.
    renumber = np.append(np.arange(len(heads))[::-1], -1)
    return renumber[labels], renumber[weightless_labels]
