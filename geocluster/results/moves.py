"""What changed since the plan that a fit started from."""

from typing import TYPE_CHECKING

import numpy as np

from geocluster.arrays import Bools, Ints
from geocluster.errors import InputError, option
from geocluster.layers.contents import free_name
from geocluster.results.clustered import Clustered
from geocluster.results.outcome import Outcome

if TYPE_CHECKING:
    from pandas import DataFrame


def earlier_titles(outcome: Outcome, numbers: Ints) -> np.ndarray:
    """What the clusters of today's plan with these numbers are called, or None for -1."""
    distinct, positions = np.unique(numbers, return_inverse=True)
    titles = [None if each < 0 else outcome.earlier_names.get(each, str(each)) for each in distinct.tolist()]
    return np.array(titles, dtype=object)[positions]


def is_moved(clusters: Clustered) -> Bools:
    """Which rows are in another cluster than today. One that was only renamed or renumbered is the same."""
    outcome, previous = clusters.outcome, clusters.outcome.previous
    if previous is None:
        raise InputError(
            f"Rows can have moved only in a fit with {option('current')}. See geocluster.compare."
        )
    has_other_title = earlier_titles(outcome, previous) != np.array([*outcome.titles, None])[outcome.labels]
    return (previous >= 0) & (outcome.labels >= 0) & (previous != clusters.row_numbers) & has_other_title


def moved_share(clusters: Clustered) -> float:
    """The share of the weight, or else of the rows, that moved."""
    weights = clusters.rows.complete if clusters.rows.weights is None else clusters.rows.weights
    return float(weights[is_moved(clusters)].sum() / weights.sum())


def moves_table(clusters: Clustered, layer: "DataFrame") -> "DataFrame":
    """The moved rows of `layer`, with its own columns, and with where each was and went and its weight."""
    import pandas as pd

    outcome, rows = clusters.outcome, np.flatnonzero(is_moved(clusters) & ~clusters.rows.layer.added_rows)
    assert outcome.previous is not None
    ours = [*clusters.stored.values(), clusters.rows.layer.join and clusters.rows.layer.join.marker]
    table = pd.DataFrame(
        layer.select_dtypes(exclude="geometry").drop(columns=ours, errors="ignore").iloc[rows]
    )
    ends = outcome.previous[rows], clusters.row_numbers[rows]
    if outcome.names or outcome.earlier_names:
        ends = earlier_titles(outcome, ends[0]), np.array(outcome.titles, dtype=object)[outcome.labels[rows]]
    weights = np.ones(len(rows)) if clusters.rows.weights is None else clusters.rows.weights[rows]
    for name, values in zip(("from", "to", "weight"), (*ends, weights), strict=True):
        if name != clusters.rows.weight_name:
            table[free_name(name, map(str, table.columns))] = values
    return table
