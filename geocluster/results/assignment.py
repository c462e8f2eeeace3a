"""Give new rows to the clusters that exist, so that they agree with the labels and the territories."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import shapely

from geocluster.algorithms.estimator import columns_beside
from geocluster.algorithms.partition import label_points
from geocluster.algorithms.rows import read_attributes
from geocluster.arrays import Floats, Ints
from geocluster.coordinates.tables.columns import list_names, matching_columns
from geocluster.errors import InputError, concerning, name_rows
from geocluster.geometry.space import Space
from geocluster.inputs.grouping import Grouping, read_grouping
from geocluster.inputs.layer_rows import LayerRows
from geocluster.inputs.opening import notice_left_out
from geocluster.layers import Layer
from geocluster.methods.base import Method
from geocluster.notices import notice
from geocluster.options import time_columns
from geocluster.results.columns import Table, blanked, placed
from geocluster.results.outcome import Outcome, Part, lengths_to, measure
from geocluster.results.reach import beyond_reach, label_by_period, label_within_eps, stated_reach
from geocluster.results.spot_shapes import has_cells, has_circles, label_by_shapes
from geocluster.results.stored import add_columns
from geocluster.results.totals import METRES, OWN_UNITS

_SAME_PLACE_M = 1e-12  # SciPy's search leaves out points at its bound, so a bound of 0 would find none.
_NO_CLUSTER = -2  # A label of -1 is noise.


def assign_rows(rows: LayerRows, fitted: LayerRows, outcome: Outcome, column: str) -> Layer:
    """Add the stored columns to `rows`. Each keeps to its own group, if it has the groups' column.

    If each `fitted` row has its nearest centre, so has each new one. Otherwise the territories decide.
    """
    method = outcome.method
    if fitted.times is not None and not time_columns(method.time):  # A bundle gives such times this column.
        method = method.with_options(time=fitted.layer.free_name("time"), time_format=None)
    by_centers, times = _follows_centers(fitted, outcome), time_columns(method.time)
    attributes = [name for part in outcome.parts if part.fit.profiles for name in part.fit.profiles.names]
    wanted = times or [*dict.fromkeys(attributes if by_centers else [])]
    if lacking := [name for name in wanted if not matching_columns(rows.layer.column_names, name)]:
        notice(f"The rows have no {list_names(lacking)}, so each goes by the territory that it lies in.")
        by_centers = False
    elif times:
        rows = _with_times(rows, method)
    elif wanted:
        rows = _with_attributes(rows, wanted, outcome)
    notice_left_out(rows)
    grouping = None
    if outcome.by is not None and matching_columns(rows.layer.column_names, outcome.by):
        grouping = read_grouping(rows, outcome.by)
    elif outcome.by is not None:
        notice(f"The rows have no column {outcome.by!r}, so each goes to the nearest cluster of any group.")
    labels, columns = (_by_centers if by_centers else _by_territories)(rows, fitted, outcome, grouping)
    if len(left := np.flatnonzero(rows.complete & (labels == _NO_CLUSTER))):
        notice(f"No centre {'' if grouping is None else 'in the same group '}for {name_rows(left)}.")
    labels[too_far := beyond_reach(rows, labels, fitted, outcome)] = -1
    columns = {name: blanked(values, too_far) for name, values in columns.items()}
    assigned = replace(outcome, labels=labels.clip(-1), row_columns=columns, left_out={})
    return add_columns(rows.layer, column, assigned.columns(labels != _NO_CLUSTER))[0]


def _with_times(rows: LayerRows, method: Method) -> LayerRows:
    from geocluster.columns.times.rows import read_row_times  # It loads pandas.

    settings = {"time_format": method.time_format, "located": rows.located, "nodata": method.nodata}
    with concerning("time"):  # With no `eps_time_us`, no time is too coarse.
        return replace(
            rows, times=read_row_times(method.time, rows.layer.table, eps_time_us=None, **settings)
        )


def _with_attributes(rows: LayerRows, names: list[str], outcome: Outcome) -> LayerRows:
    """Read the new rows' attributes. One that the fit took for a category is one, whatever its type here."""
    declared = [
        found
        for part in outcome.parts
        for each in (part.fit.profiles.scaler.attributes if part.fit.profiles else ())
        for found in matching_columns(rows.layer.column_names, each.name)
        if hasattr(each, "values")
    ]
    layer = rows.layer.with_categories(declared)
    attributes = read_attributes(layer.table, names, layer.decimal_mark, outcome.method.nodata)
    return replace(rows, attributes=attributes, fills_gaps=outcome.method.missing == "neighbours")


def _follows_centers(fitted: LayerRows, outcome: Outcome) -> bool:
    """Whether the labels are the nearest centres: within each group and, for places, among all groups too."""
    method, radius = outcome.method, stated_reach(outcome, "radius")
    if method.by_table or outcome.costs is not None or method.leaves_noise:
        return False
    by_place = fitted.compares_places and not method.attribute_names()
    if by_place and _areas(fitted, np.flatnonzero(outcome.labels >= 0)) is not None:
        return False
    for part in outcome.parts:
        if not part.fit.n_clusters:
            return False
        space, points, centers = _beside_centers(fitted, part, part.members)
        nearest = label_points(space, points, centers)
        if radius is not None:
            nearest = np.where(space.lengths(points, centers, nearest) <= radius, nearest, -1)
        if (nearest != part.fit.labels).any():
            return False
    if not by_place or len(outcome.parts) == 1:
        return True
    members, space = np.flatnonzero(outcome.labels >= 0), outcome.parts[0].fit.space
    nearest = label_points(space, space.embed(*fitted.compared(members).T), space.embed(*outcome.centers.T))
    return bool((nearest == outcome.labels[members]).all())


def _beside_centers(rows: LayerRows, part: Part, members: Ints | slice) -> tuple[Space, Floats, Floats]:
    """The space that the fit measured in, the `members` as its points, and the centres."""
    fit = part.fit
    assert fit.centers is not None
    points = fit.space.embed(*rows.compared(members).T)
    if fit.profiles is None:
        return fit.space, points, fit.centers
    given = rows.take(members).attributes or {}
    attributes = {name: given[matching_columns(list(given), name)[0]] for name in fit.profiles.names}
    return fit.profiles.space, fit.profiles.points(points, attributes), fit.profiles.centers


def _by_centers(
    rows: LayerRows, fitted: LayerRows, outcome: Outcome, grouping: Grouping | None
) -> tuple[Ints, Table]:
    labels, shortest, first, found = np.full(len(rows), _NO_CLUSTER), np.full(len(rows), np.inf), 0, []
    for part in outcome.parts:
        members = np.flatnonzero(rows.complete) if grouping is None else grouping.members_of(part.key)
        if len(members):
            compared = _beside_centers(rows, part, members)
            own = columns_beside(part.method, *compared) if part.fit.row_columns else {}
            fit = replace(part.fit, labels=label_points(*compared), row_columns=own)
            columns = measure(rows, replace(part, fit=fit, members=members))
            lengths = columns[OWN_UNITS if OWN_UNITS in columns else METRES]
            won = members[nearer := lengths < shortest[members]]
            labels[won], shortest[won] = fit.labels[nearer] + first, lengths[nearer]
            found.append((won, {name: values[nearer] for name, values in columns.items()}))
        first += part.fit.n_clusters
    return labels, placed(len(rows), found)


def _by_territories(
    rows: LayerRows, fitted: LayerRows, outcome: Outcome, grouping: Grouping | None
) -> tuple[Ints, Table]:
    labels, everyone = np.full(len(rows), _NO_CLUSTER), np.arange(len(fitted))
    space, eps = outcome.straight_space(fitted), stated_reach(outcome, "eps")
    pairs = [
        (np.flatnonzero(rows.complete), np.concatenate([everyone[part.members] for part in outcome.parts]))
    ]
    if grouping is not None:
        pairs = [(grouping.members_of(part.key), everyone[part.members]) for part in outcome.parts]
    has_times = rows.times is not None and fitted.times is not None
    is_by_place = eps is None and fitted.attributes is None and not has_times
    keys = None if is_by_place else _row_keys(rows, fitted, outcome)
    if has_cells(outcome) or has_circles(outcome):
        labels, pairs = np.where(rows.complete, label_by_shapes(rows, outcome, grouping), _NO_CLUSTER), []
    for members, known in (pair for pair in pairs if len(pair[0]) and len(pair[1])):
        # Of the rows at one place the first is found, and its territory is that of the highest label.
        known = known[np.argsort(-outcome.labels[known], kind="stable")]
        if eps is None and has_times:
            found = label_by_period(rows, members, fitted, known, outcome)
        elif eps is None:
            found = outcome.labels[_nearest_rows(space, fitted, known, rows.compared(members), outcome)]
        else:
            found = label_within_eps(rows, members, fitted, known, outcome, eps)
        if keys is not None:  # A fitted row gets its own label back.
            distinct, first = np.unique(keys[1][known], return_index=True)
            at = np.searchsorted(distinct, keys[0][members]).clip(max=len(distinct) - 1)
            found = np.where(distinct[at] == keys[0][members], outcome.labels[known[first[at]]], found)
        labels[members] = found
    lengths = lengths_to(space, rows.compared(), outcome.straight_centers(fitted), labels)
    return labels, {METRES if fitted.compares_places else OWN_UNITS: lengths}


def _row_keys(rows: LayerRows, fitted: LayerRows, outcome: Outcome) -> tuple[Ints, Ints]:
    """For new and fitted rows, a number that only those with the same place, time and attributes share."""
    import pandas as pd

    with suppress(InputError):  # New rows need only a place.
        if fitted.attributes is not None:
            rows = _with_attributes(rows, [*fitted.attributes], outcome)

    def frame(each: LayerRows) -> pd.DataFrame:
        columns, times, attributes = [*each.compared().T], each.times, each.attributes
        if times is not None and rows.times is not None:
            columns.append(times.decode(times.values))
        if attributes is not None and rows.attributes is not None:
            columns += attributes.values()
        return pd.DataFrame(dict(enumerate(columns)))

    both = pd.concat([frame(rows), frame(fitted)])
    numbers = both.groupby(list(both), dropna=False, sort=False).ngroup().to_numpy()
    return numbers[: len(rows)], numbers[len(rows) :]


def _nearest_rows(space: Space, fitted: LayerRows, known: Ints, values: Floats, outcome: Outcome) -> Ints:
    """For each of `values`, which of the `known` rows is at that very place, or holds it, or is nearest."""
    from geocluster.geometry.neighbours.places import Places  # These load much of SciPy.
    from geocluster.geometry.neighbours.queries import nearest_places

    places = Places.gather(space, space.embed(*fitted.compared(known).T), np.ones(len(known)))
    points, rows = space.embed(*values.T), known[places.first_rows]
    if (areas := _areas(fitted, known)) is None:
        return rows[nearest_places(places, points, 1)[0][:, 0]]
    from geocluster.shapes import find_territory

    # The middle of a bent polygon can lie in its neighbour, but a fitted row must get its own label back.
    found = places.index.query(points[: space.n_axes].T, distance_upper_bound=_SAME_PLACE_M)[1]
    nearest, elsewhere = rows.take(found, mode="clip"), found == len(places)
    if elsewhere.any():
        lon, lat = values[elsewhere].T
        nearest[elsewhere] = known[find_territory(lon, lat, areas, geod=outcome.earth.geod)]
    return nearest


def _areas(rows: LayerRows, members: Ints) -> np.ndarray | None:
    """The `members`' shapes, if they are places and all polygons."""
    if not rows.compares_places or rows.shapes is None or not len(members):
        return None
    return rows.shapes[members] if (shapely.area(rows.shapes[members]) > 0).all() else None
