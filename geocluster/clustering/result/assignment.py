"""Give new rows to the nearest of the centres that exist."""

from dataclasses import replace

import numpy as np

from geocluster.algorithms.fuzzy import share_points
from geocluster.algorithms.partition import label_points
from geocluster.arrays import Floats, Ints
from geocluster.clustering.grouping import read_grouping
from geocluster.clustering.opening import notice_unlocated
from geocluster.clustering.result.outcome import Outcome, Part, measure
from geocluster.clustering.result.stored import add_columns
from geocluster.clustering.result.totals import METRES, OWN_UNITS
from geocluster.clustering.rows import Rows
from geocluster.coordinates.tables.columns import matching_columns
from geocluster.errors import name_rows
from geocluster.layers import Layer
from geocluster.notices import notice


def assign_rows(rows: Rows, outcome: Outcome, column: str) -> Layer:
    """Add the columns for each row's nearest centre, in its own group if it has the groups' column."""
    notice_unlocated(rows)
    grouping = None
    if outcome.by is not None and matching_columns(rows.layer.column_names, outcome.by):
        grouping = read_grouping(rows, outcome.by)
    elif outcome.by is not None:
        notice(f"The rows have no column {outcome.by!r}, so each goes to the nearest centre of any group.")
    labels, shortest, first = np.full(len(rows), -1), np.full(len(rows), np.inf), 0
    measures: dict[str, Floats] = {}
    for part in outcome.parts:
        members = np.flatnonzero(rows.located) if grouping is None else grouping.members_of(part.key)
        if len(members) and part.fit.n_clusters:
            assigned = _assigned(rows, part, members)
            found = measure(rows, assigned)
            lengths = found[OWN_UNITS if OWN_UNITS in found else METRES]
            nearer = lengths < shortest[members]
            won = members[nearer]
            labels[won], shortest[won] = assigned.fit.labels[nearer] + first, lengths[nearer]
            for name, values in found.items():
                if name not in measures:
                    measures[name] = np.full(len(rows), np.nan)
                measures[name][won] = values[nearer]
        first += part.fit.n_clusters
    if len(left := np.flatnonzero(rows.located & (labels < 0))):
        notice(f"No centre {'' if grouping is None else 'in the same group '}for {name_rows(left)}.")
    columns = replace(outcome, labels=labels, measures=measures).columns(labels >= 0)
    return add_columns(rows.layer, column, columns)[0]


def _assigned(rows: Rows, part: Part, members: Ints) -> Part:
    """`part`, with `members` in place of the rows that were fitted."""
    space, centers, membership = part.fit.space, part.fit.centers, None
    assert centers is not None
    points = space.embed(*rows.compared(members).T)
    if part.fit.membership is not None:
        membership, _ = share_points(space, points, centers, part.method.options()["fuzziness"])
    fit = replace(part.fit, labels=label_points(space, points, centers), membership=membership)
    return replace(part, fit=fit, members=members)
