"""Charts of a result: what sets its clusters apart, when they happened, and what more sites would gain."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from geocluster import maps
from geocluster.algorithms.profiles import Profiles
from geocluster.arrays import Ints
from geocluster.coordinates.tables.columns import matching_columns
from geocluster.errors import InputError, option
from geocluster.geometry.attributes.scores import Number
from geocluster.inputs.layer_rows import LayerRows
from geocluster.results.columns import stacked
from geocluster.results.display import printable
from geocluster.results.outcome import Outcome
from geocluster.results.summary import cost_unit
from geocluster.results.table import gains_table
from geocluster.results.totals import METRES, OWN_UNITS

_MOST_CLUSTERS = 200
_MOST_PROFILE_COLUMNS = 30


def draw_profiles(
    outcome: Outcome,
    colors: list[str],
    ax: Axes | None,
    title: str | None,
    clusters: Ints | None = None,
    most_columns: int = _MOST_PROFILE_COLUMNS,
) -> Axes:
    """Each cluster's mean of each number, and its share of each category's values."""
    clusters = np.arange(outcome.n_clusters) if clusters is None else clusters
    profiles = [part.fit.profiles for part in outcome.parts if part.fit.profiles is not None]
    if not profiles:
        raise InputError(f"Profiles are of {option('attributes')}, and this fit has none.")
    if len(clusters) > _MOST_CLUSTERS:
        raise InputError(f"A chart holds the profiles of {_MOST_CLUSTERS} clusters. See the centres' table.")
    lengths = [each.mean_scores.shape[1] for each in profiles]
    scores = stacked(
        [dict(zip(each.scaler.score_names, each.mean_scores, strict=False)) for each in profiles], lengths
    )
    cells = stacked([_cells(each) for each in profiles], lengths)
    # Of very many columns, those that differ most between clusters are shown.
    spreads = {name: np.nanmax(np.abs(values.astype(float))) for name, values in scores.items()}
    telling = sorted(scores, key=spreads.__getitem__, reverse=True)[:most_columns]
    shown = [name for name in scores if name in telling]
    z_scores, means = (
        np.column_stack([table[name][clusters].astype(object) for name in shown]) for table in (scores, cells)
    )
    names, colors = (np.take(each, clusters).tolist() for each in (outcome.titles, colors))
    return maps.plot_profiles(
        z_scores, means, [*map(printable, shown)], ax, names=names, colors=colors, title=title
    )


def _cells(profiles: Profiles) -> dict[str, np.ndarray]:
    scores, cells = (
        dict(zip(profiles.scaler.score_names, profiles.mean_scores, strict=False)),
        profiles.means(),
    )
    for attribute in profiles.scaler.attributes:
        if not isinstance(attribute, Number):
            for name, share in zip(attribute.score_names, attribute.shares, strict=False):
                cells[name] = np.array(
                    [f"{each:z.0%}" for each in share + attribute.deviation * scores[name]], object
                )
    return cells


def draw_timeline(
    rows: LayerRows, outcome: Outcome, colors: list[str], ax: Axes | None, title: str | None
) -> Axes:
    """Each cluster from its first row to its last."""
    if (times := rows.times) is None:
        raise InputError(f"A timeline needs {option('time')}, and this fit has none.")
    clock = times.decode(times.values) if times.zone is None else times.as_given().dt.tz_localize(None)
    return maps.plot_timeline(
        np.asarray(clock), outcome.labels, ax, names=outcome.titles, colors=colors, title=title
    )


def draw_gains(
    rows: LayerRows, outcome: Outcome, ax: Axes | None, title: str | None, named: bool = True
) -> Axes:
    """The goal's measure with the chosen sites, and after each further one, which may be `named`."""
    (part,), unit = outcome.parts, cost_unit(outcome)
    table, goal = gains_table(part)[0], outcome.method.goal
    is_served, weights = outcome.labels >= 0, np.ones(len(rows)) if rows.weights is None else rows.weights
    costs = outcome.row_columns[OWN_UNITS if OWN_UNITS in outcome.row_columns else METRES]
    costs, weights = costs[is_served], weights[is_served]
    if goal == "coverage":
        label, values = f"{rows.weight_name or 'Rows'} covered", np.append(weights.sum(), table["objective"])
    elif goal == "farthest":
        label, values = "Farthest trip", np.append(costs.max(), table["objective"])
    else:
        label = "Mean trip"
        values = np.append(np.average(costs, weights=weights), table["objective"] / table["weight_served"])
    if goal != "coverage" and unit:
        in_km = unit == "m" and values.max() >= 10_000
        label, values = f"{label} ({'km' if in_km else unit})", values / 1000 if in_km else values
    named_by = [
        found for name in (_named_by(outcome), "name") for found in matching_columns(list(table), name)
    ]
    names = ["", *map(str, table[named_by[0]])] if named and named_by else None
    counts = np.append(outcome.n_clusters, table["k"])
    return maps.plot_gains(
        counts, values, ax, chosen=outcome.n_clusters, objective=label, names=names, title=title
    )


def _named_by(outcome: Outcome) -> str:
    given: Any = outcome.call and outcome.call.options.get("names")
    return given if isinstance(given, str) else "name"
