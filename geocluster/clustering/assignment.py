"""Give new rows to the nearest of the centres that exist."""

from dataclasses import replace
from typing import Any

import numpy as np

from geocluster.algorithms.center_based import label_points
from geocluster.arrays import Floats, Ints
from geocluster.clustering.fitting import Part, in_model_order
from geocluster.clustering.grouping import read_grouping
from geocluster.clustering.outcome import METRES, OWN_UNITS, Outcome, center_rows, measure
from geocluster.clustering.rows import Rows
from geocluster.clustering.stored import add_columns
from geocluster.clustering.task import notice_unlocated
from geocluster.errors import name_rows
from geocluster.geometry.columns import matching_columns
from geocluster.layers import Layer
from geocluster.notices import notice


def assign_rows(
    rows: Rows, parts: list[Part], by: str | None, column: str, numbers: Ints | None = None
) -> Layer:
    """Add the columns for the nearest centre of `parts`, in the row's own group if it has a column `by`.

    `numbers` are the clusters' numbers, if they aren't 0, 1, 2 and so on.
    """
    notice_unlocated(rows)
    grouping = None
    if by is not None and matching_columns(rows.layer.column_names, by):
        grouping = read_grouping(rows, by)
    elif by is not None:
        notice(f"The rows have no column {by!r}, so each goes to the nearest centre of any group.")
    located, labels, shortest = (
        np.flatnonzero(rows.located),
        np.full(len(rows), -1),
        np.full(len(rows), np.inf),
    )
    measures: dict[str, Floats] = {}
    first = 0
    for part in parts:
        members = located if grouping is None else grouping.members_of(part.key)
        if len(members) and part.n_clusters:
            own, found = _nearest(rows, replace(part, members=members))
            lengths = found[OWN_UNITS if OWN_UNITS in found else METRES]
            nearer = lengths < shortest[members]
            won = members[nearer]
            labels[won], shortest[won] = own[nearer] + first, lengths[nearer]
            for name, values in found.items():
                if name not in measures:
                    measures[name] = np.full(len(rows), np.nan)
                measures[name][won] = values[nearer]
        first += part.n_clusters
    if len(left := np.flatnonzero(rows.located & (labels < 0))):
        notice(f"No centre {'' if grouping is None else 'in the same group '}for {name_rows(left)}.")
    outcome = Outcome(labels if numbers is None else numbers[labels], None, measures)
    return add_columns(rows.layer, column, outcome.columns(labels >= 0))[0]


def _nearest(rows: Rows, part: Part) -> tuple[Ints, dict[str, Any]]:
    model, values, membership = part.model, rows.take(part.members), None
    if hasattr(model, "membership_"):
        membership = model.predict_proba(in_model_order(values, model))
    space = model.space_
    labels = label_points(space, space.embed(*values.T), space.embed(*center_rows(rows, model).T))
    return labels, measure(rows, part, labels, membership)
