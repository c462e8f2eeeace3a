"""`fit` and `predict` for a Dask frame."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from geocluster.algorithms.distributed.frames import (
    FramePartitions,
    Reader,
    as_frame,
    lazy_labels,
    location_columns,
    split_weights,
)
from geocluster.algorithms.distributed.outline import outline_points
from geocluster.algorithms.distributed.steps import PartitionedSteps
from geocluster.algorithms.engine import fit_centers
from geocluster.algorithms.estimator import by_falling_weight
from geocluster.algorithms.loop import Descent, alternate
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.coordinates import is_geo_object
from geocluster.geometry.metrics import flat_space, globe_space
from geocluster.geometry.space import SmoothSpace
from geocluster.geometry.weights import in_unit, weight_unit

_SEARCH_FACTOR = 3
_METRICS = ("geodesic", "haversine", "euclidean")


def check_distributable(estimator: Any) -> None:
    """Refuse, by name, an option of `KMeans` or `KMedians` that needs all the rows at once."""
    _check_metric(estimator.metric)
    for keyword in estimator._limits_given():
        raise InputError(
            f"{option(keyword)} can't be distributed. If the data fits in memory, cluster it there."
        )
    if estimator.n_clusters is None or isinstance(estimator.n_clusters, str):
        raise InputError(
            f"k={estimator.n_clusters!r} can't be distributed. Give a number, chosen on a sample if need be."
        )


def fit_partitioned(
    estimator: Any, X: Any, sample_weight: Any, tick: Callable[[], object]
) -> tuple[Descent, Any, Ints]:
    """Return the descent, the lazy labels, and the descent's number for each cluster."""
    check_distributable(estimator)
    geographic = estimator.metric != "euclidean"
    frame, weights = split_weights(as_frame(X), sample_weight)
    frame = location_columns(frame, geographic)
    estimator.n_features_in_ = _count_axes(frame, geographic)
    estimator.space_ = space = (
        globe_space(estimator.metric, estimator.ellipsoid)
        if geographic
        else flat_space(estimator.metric, estimator.n_features_in_)
    )
    assert isinstance(space, SmoothSpace)
    job = estimator._job(tick)
    reader = Reader(space, estimator.order, estimator.n_jobs)
    partitions = FramePartitions(frame, weights, reader)

    cells, cell_weights = outline_points(job, partitions)
    estimator._weight_unit = unit = weight_unit(cell_weights)
    outline = cells, in_unit(cell_weights, unit)
    partitions = replace(partitions, reader=replace(reader, weight_unit=unit))
    if job.effort.n_rounds:
        # Beside the passes a longer search costs little, and it evens out the luck of the draw.
        effort = job.effort._replace(n_rounds=_SEARCH_FACTOR * job.effort.n_rounds)
        starts = [fit_centers(replace(job, effort=effort), *outline)[0].centers]
    else:
        starts = [centers for centers, _ in job.starts(*outline)]

    def descend(centers: Floats) -> tuple[Descent, Floats]:
        steps = PartitionedSteps(job, space, partitions)
        descent = alternate(steps, centers, max_iter=job.max_iter, tol=job.tol, tick=tick)
        return descent, steps.tally.weights

    descent, totals = min(map(descend, starts), key=lambda outcome: outcome[0].objective)
    _, old_numbers = by_falling_weight(np.arange(job.k), totals, job.k, job.n_fixed)
    return descent, lazy_labels(frame, reader, descent.centers[:, old_numbers]), old_numbers


def predict_partitioned(estimator: Any, X: Any) -> Any:
    """Each row's nearest centre, as a lazy series."""
    check_is_fitted(estimator, "labels_")
    _check_metric(estimator.metric)
    space = estimator.space_
    frame = location_columns(as_frame(X), space.geographic)
    if (n_axes := _count_axes(frame, space.geographic)) != estimator.n_features_in_:
        raise InputError(
            f"The frame has {n_axes} columns, but the fitted data had {estimator.n_features_in_}."
        )
    return lazy_labels(frame, Reader(space, estimator.order, estimator.n_jobs), estimator._center_points())


def _check_metric(metric: Any) -> None:
    if not isinstance(metric, str) or metric not in _METRICS:
        given = repr(metric) if isinstance(metric, str) else "a function"
        raise InputError(
            f"{option('metric')} can be distributed only as {', '.join(map(repr, _METRICS))}; got {given}."
        )


def _count_axes(frame: Any, geographic: bool) -> int:
    return 2 if geographic or is_geo_object(frame._meta) else len(frame.columns)
