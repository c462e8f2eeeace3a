"""Give new rows to the clusters that exist, so that they agree with the labels and the territories."""

from dataclasses import replace

import numpy as np
import shapely

from geocluster.algorithms.extras import Extras, read_attributes
from geocluster.algorithms.fuzzy import share_points
from geocluster.algorithms.partition import label_points
from geocluster.arrays import Floats, Ints
from geocluster.clustering.grouping import Grouping, read_grouping
from geocluster.clustering.opening import notice_left_out
from geocluster.clustering.result.outcome import Outcome, Part, lengths_to, measure
from geocluster.clustering.result.stored import add_columns
from geocluster.clustering.result.totals import METRES, OWN_UNITS
from geocluster.clustering.rows import Rows
from geocluster.coordinates.tables.columns import list_names, matching_columns
from geocluster.errors import InputError, name_rows
from geocluster.geometry.space import Space
from geocluster.layers import Layer
from geocluster.notices import notice

_NO_CLUSTER = -2  # A label of -1 is noise.


def assign_rows(rows: Rows, fitted: Rows, outcome: Outcome, column: str) -> Layer:
    """Add the stored columns to `rows`. Each keeps to its own group, if it has the groups' column.

    If each `fitted` row has its nearest centre, so has each new one. Otherwise the territories decide.
    """
    by_centers = _follows_centers(fitted, outcome)
    if by_centers and (names := outcome.method.attribute_names()):
        if lacking := [name for name in names if not matching_columns(rows.layer.column_names, name)]:
            notice(f"The rows have no {list_names(lacking)}, so each goes by the territory that it lies in.")
            by_centers = False
        else:
            rows = replace(
                rows, extras=Extras(read_attributes(rows.layer.table, names, rows.layer.decimal_mark))
            )
    notice_left_out(rows)
    grouping = None
    if outcome.by is not None and matching_columns(rows.layer.column_names, outcome.by):
        grouping = read_grouping(rows, outcome.by)
    elif outcome.by is not None:
        notice(f"The rows have no column {outcome.by!r}, so each goes to the nearest cluster of any group.")
    labels, measures = (_by_centers if by_centers else _by_territories)(rows, fitted, outcome, grouping)
    if len(left := np.flatnonzero(rows.complete & (labels == _NO_CLUSTER))):
        notice(f"No centre {'' if grouping is None else 'in the same group '}for {name_rows(left)}.")
    assigned = replace(outcome, labels=labels.clip(-1), measures=measures, left_out={})
    return add_columns(rows.layer, column, assigned.columns(labels != _NO_CLUSTER))[0]


def _follows_centers(fitted: Rows, outcome: Outcome) -> bool:
    """Whether the labels are the nearest centres: within each group and, for places, among all groups too."""
    if outcome.method.metric == "precomputed" or outcome.costs is not None:
        return False
    by_place = fitted.compares_places and not outcome.method.attribute_names()
    if by_place and _areas(fitted, np.flatnonzero(outcome.labels >= 0)) is not None:
        return False
    for part in outcome.parts:
        if (
            not part.fit.n_clusters
            or (label_points(*_beside_centers(fitted, part, part.members)) != part.fit.labels).any()
        ):
            return False
    if not by_place or len(outcome.parts) == 1:
        return True
    members, space = np.flatnonzero(fitted.complete), outcome.parts[0].fit.space
    nearest = label_points(space, space.embed(*fitted.compared(members).T), space.embed(*outcome.centers.T))
    return bool((nearest == outcome.labels[members]).all())


def _beside_centers(rows: Rows, part: Part, members: Ints | slice) -> tuple[Space, Floats, Floats]:
    """The space that the fit measured in, the `members` as its points, and the centres."""
    fit = part.fit
    assert fit.centers is not None
    points = fit.space.embed(*rows.compared(members).T)
    if fit.profiles is None:
        return fit.space, points, fit.centers
    given = rows.extras.take(members).attributes or {}
    attributes = {name: given[matching_columns(list(given), name)[0]] for name in fit.profiles.names}
    return fit.profiles.space, fit.profiles.points(points, attributes), fit.profiles.centers


def _by_centers(
    rows: Rows, fitted: Rows, outcome: Outcome, grouping: Grouping | None
) -> tuple[Ints, dict[str, Floats]]:
    labels, shortest, first = np.full(len(rows), _NO_CLUSTER), np.full(len(rows), np.inf), 0
    measures: dict[str, Floats] = {}
    for part in outcome.parts:
        members = np.flatnonzero(rows.complete) if grouping is None else grouping.members_of(part.key)
        if len(members):
            compared, membership = _beside_centers(rows, part, members), None
            if part.fit.membership is not None:
                membership, _ = share_points(*compared, part.method.options()["fuzziness"])
            fit = replace(part.fit, labels=label_points(*compared), membership=membership)
            found = measure(rows, replace(part, fit=fit, members=members, costs=None))
            lengths = found[OWN_UNITS if OWN_UNITS in found else METRES]
            nearer = lengths < shortest[members]
            won = members[nearer]
            labels[won], shortest[won] = fit.labels[nearer] + first, lengths[nearer]
            for name, values in found.items():
                if name not in measures:
                    measures[name] = np.full(len(rows), np.nan)
                measures[name][won] = values[nearer]
        first += part.fit.n_clusters
    return labels, measures


def _by_territories(
    rows: Rows, fitted: Rows, outcome: Outcome, grouping: Grouping | None
) -> tuple[Ints, dict[str, Floats]]:
    labels, everyone = np.full(len(rows), _NO_CLUSTER), np.arange(len(fitted))
    space = outcome.earth if fitted.compares_places else outcome.parts[0].fit.space
    pairs = [
        (np.flatnonzero(rows.complete), np.concatenate([everyone[part.members] for part in outcome.parts]))
    ]
    if grouping is not None:
        pairs = [(grouping.members_of(part.key), everyone[part.members]) for part in outcome.parts]
    traits = _traits(rows, fitted, outcome)
    for members, known in pairs:
        if len(members) and len(known):
            # Of the rows at one place the first is found, and its territory is that of the highest label.
            known = known[np.argsort(-outcome.labels[known], kind="stable")]
            nearest = _nearest_rows(space, fitted, known, rows.compared(members), outcome)
            if traits is not None:
                nearest = _same_rows(traits[0][members], traits[1][known], known, nearest)
            labels[members] = outcome.labels[nearest]
    centers = outcome.center_places(fitted) if fitted.compares_places else outcome.centers
    assert centers is not None
    lengths = lengths_to(space, rows.compared(), space.embed(*centers.T), labels)
    return labels, {METRES if fitted.compares_places else OWN_UNITS: lengths}


def _traits(rows: Rows, fitted: Rows, outcome: Outcome) -> tuple[Ints, Ints] | None:
    """For new and fitted rows, a number that only those with the same place, time and attributes share."""
    if fitted.extras.attributes is None and not isinstance(outcome.method.options().get("time"), str):
        return None
    import pandas as pd

    table, decimal_mark = rows.layer.table, rows.layer.decimal_mark
    try:
        if fitted.extras.times is None:
            own = Extras(read_attributes(table, outcome.method.attribute_names(), decimal_mark))
        else:
            own = Extras.read(outcome.method, None, table, decimal_mark)
    except InputError:  # New rows need only a place.
        return None

    def frame(each: Rows, extras: Extras) -> pd.DataFrame:
        times = [] if extras.times is None else [extras.times.decode(extras.times.values)]
        return pd.DataFrame(
            dict(enumerate([*each.compared().T, *times, *(extras.attributes or {}).values()]))
        )

    both = pd.concat([frame(rows, own), frame(fitted, fitted.extras)])
    numbers = both.groupby(list(both), dropna=False, sort=False).ngroup().to_numpy()
    return numbers[: len(rows)], numbers[len(rows) :]


def _same_rows(wanted: Ints, offered: Ints, known: Ints, nearest: Ints) -> Ints:
    """`nearest`, but with the `known` row that has the very same traits wherever there is one."""
    distinct, first = np.unique(offered, return_index=True)
    at = np.searchsorted(distinct, wanted).clip(max=len(distinct) - 1)
    return np.where(distinct[at] == wanted, known[first[at]], nearest)


def _nearest_rows(space: Space, fitted: Rows, known: Ints, values: Floats, outcome: Outcome) -> Ints:
    """For each of `values`, which of the `known` rows is at that very place, or holds it, or is nearest."""
    from geocluster.geometry.neighbours.places import Places  # These load much of SciPy.
    from geocluster.geometry.neighbours.queries import nearest_places

    places = Places.gather(space, space.embed(*fitted.compared(known).T), np.ones(len(known)))
    found, lengths = (each[:, 0] for each in nearest_places(places, space.embed(*values.T), 1))
    nearest = known[places.first_rows[found.astype(np.intp)]]
    # The middle of a bent polygon can lie in its neighbour, but a fitted row must get its own label back.
    if (areas := _areas(fitted, known)) is not None and (elsewhere := lengths > 0).any():
        from geocluster.shapes import find_territory

        lon, lat = values[elsewhere].T
        nearest[elsewhere] = known[find_territory(lon, lat, areas, geod=outcome.earth.geod)]
    return nearest


def _areas(rows: Rows, members: Ints) -> np.ndarray | None:
    """The `members`' shapes, if they are places and all polygons."""
    if not rows.compares_places or rows.shapes is None or not len(members):
        return None
    return rows.shapes[members] if (shapely.area(rows.shapes[members]) > 0).all() else None
