"""A clustering job with its inputs read and checked, before any fitting."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from geocluster.arrays import Floats
from geocluster.clustering.grouping import Grouping, read_grouping
from geocluster.clustering.methods import make_estimator, read_method
from geocluster.clustering.opening import leave_out, open_alike, open_rows
from geocluster.clustering.rows import Kind, Reading, Rows, is_path
from geocluster.errors import InputError, name_rows, option
from geocluster.geometry.coordinates import is_frame, is_geo_object
from geocluster.geometry.weights import aligned, read_weights
from geocluster.layers.arrow_tables import is_arrow_table, rereadable
from geocluster.notices import notice


@dataclass(frozen=True, eq=False)
class Task:
    """What to cluster, and how. `sites` are the fixed centres, and `starts` the centres given as `init`."""

    rows: Rows
    method: str
    estimator: Any
    weights: Floats | None
    weight_name: str | None
    grouping: Grouping | None
    sites: Rows | None
    starts: Rows | None
    column: str


def prepare(
    data: Any,
    k: Any,
    reading: Reading,
    *,
    method: str = "kmeans",
    weight: Any = None,
    by: Any = None,
    column: str = "cluster",
    matrix: Any = None,
    **options: Any,
) -> Task:
    """Check the options, then read the input and whatever the options name."""
    method = read_method(method)
    data, options = rereadable(data), {name: rereadable(value) for name, value in options.items()}
    if not (isinstance(metric := options.get("metric", "geodesic"), str) or callable(metric)):
        raise InputError(f"{option('metric')} is a name or a function. A matrix goes in {option('matrix')}.")
    if matrix is not None and options.setdefault("metric", "precomputed") != "precomputed":
        raise InputError(f"{option('matrix')} takes the place of {option('metric')}. Give one of them.")
    estimator = make_estimator(method, k, options)
    if estimator.metric == "precomputed" and method not in ("kmedoids", "spectral"):
        raise InputError(f"Method {method!r} can't work from a matrix. Methods kmedoids and spectral can.")
    weight, by = aligned(weight, data, "weights"), aligned(by, data, "groups")
    rows = open_rows(data, reading, estimator.metric, method=method, matrix=matrix)
    rows = leave_out(rows, data, [name for name in (weight, by) if name is not None and np.ndim(name) == 0])
    notice_unlocated(rows)
    if rows.kind is Kind.PLACE:
        estimator.set_params(order=reading.order or "lonlat")
    init = options.get("init")
    is_named_seeding = isinstance(init, str) and "." not in init
    if by is not None and not (init is None or is_named_seeding):
        raise InputError(f"Centres given as {option('init')} can't be combined with {option('by')}.")
    return Task(
        rows,
        method,
        estimator,
        read_weight(rows, weight),
        weight if isinstance(weight, str) else None,
        None if by is None else read_grouping(rows, by),
        _given_centers(rows, options.get("fixed_centers"), "fixed_centers"),
        None if is_named_seeding else _given_centers(rows, init, "init"),
        column,
    )


def notice_unlocated(rows: Rows) -> None:
    """Count the rows that have no location."""
    if not rows.located.all():
        notice(f"No location, and so no cluster, in {name_rows(np.flatnonzero(~rows.located))}.")


def read_weight(rows: Rows, weight: Any) -> Floats | None:
    """One weight per row, from a column's name or from values. A row with no location needs none."""
    if weight is None:
        return None
    is_name = np.ndim(weight) == 0
    values: Any = rows.layer.numbers(weight) if is_name else weight
    try:
        if np.shape(values) == (len(rows),) and not rows.located.all():
            is_series = hasattr(values, "where")
            values = values.where(rows.located, 0) if is_series else np.ma.where(rows.located, values, 0)
        return read_weights(values, len(rows))
    except InputError as error:
        raise InputError(f"In column {weight!r}: {error}" if is_name else str(error)) from None


def _given_centers(rows: Rows, sites: Any, keyword: str) -> Rows | None:
    """With a matrix, centres are row numbers, and go to the estimator as they are."""
    if sites is None or (rows.kind is Kind.MATRIX and not is_path(sites)):
        return None
    return open_sites(rows, sites, keyword)


def open_sites(rows: Rows, sites: Any, keyword: str, *, allow_missing: bool = False) -> Rows:
    """Open the centres given for the option `keyword`, so that they compare with `rows`."""
    like_input = replace(rows.reading, layer=None, keep_zeros=True)
    try:
        if is_path(sites) or is_frame(sites) or is_arrow_table(sites) or is_geo_object(sites):
            found = _open_site_layer(rows, sites, like_input)
        else:
            found = open_alike(rows, sites, Reading(like_input.order, crs=like_input.crs))
    except InputError as error:
        raise InputError(f"In {option(keyword)}: {error}") from None
    if not (allow_missing or found.located.all()):
        missing = name_rows(np.flatnonzero(~found.located))
        raise InputError(f"In {option(keyword)}: there is no location in {missing}.")
    return found


def _open_site_layer(rows: Rows, sites: Any, like_input: Reading) -> Rows:
    """A layer that can speak for itself does. Only one that can't is read with the input's options."""
    try:
        return open_alike(rows, sites, Reading(like_input.order, keep_zeros=True))
    except InputError:
        return open_alike(rows, sites, like_input)
