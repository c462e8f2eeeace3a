"""Charts of a result: what sets its clusters apart, when they happened, and what more sites would gain."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from geocluster import maps
from geocluster.algorithms.density.choosing_eps import core_distances
from geocluster.algorithms.density.noise import spelled_length
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Floats
from geocluster.coordinates.tables.columns import matching_columns
from geocluster.errors import InputError, option
from geocluster.inputs.grouping import spelling
from geocluster.inputs.layer_rows import LayerRows
from geocluster.maps.plots.density import plot_core_distances, plot_visits
from geocluster.methods.density import DbscanMethod
from geocluster.results.cluster_map import ClusterMap
from geocluster.results.display import printable
from geocluster.results.labelling import points_of
from geocluster.results.outcome import Outcome
from geocluster.results.reach import stated_reach
from geocluster.results.stops import spelled_duration, stop_columns, stop_durations
from geocluster.results.summary import cost_unit
from geocluster.results.table import gains_table
from geocluster.results.totals import METRES, OWN_UNITS
from geocluster.results.traits import find_traits, most_telling
from geocluster.words import Words

_MOST_CLUSTERS = 200
_MOST_PLACES = 40
_MOST_PROFILE_COLUMNS = 30


def draw_profiles(
    outcome: Outcome, colors: list[str], words: Words, ax: Axes | None, title: str | None
) -> Axes:
    """Each cluster's mean of each number, and its share of each category's values."""
    if not (traits := most_telling(find_traits(outcome), _MOST_PROFILE_COLUMNS)):
        raise InputError(f"Profiles are of {option('attributes')}, and this fit has none.")
    if outcome.n_clusters > _MOST_CLUSTERS:
        raise InputError(f"A chart holds the profiles of {_MOST_CLUSTERS} clusters. See the centres' table.")
    cells = [
        each.means if each.value is None else [f"{share:z.0%}" for share in each.means] for each in traits
    ]
    scores, names = (
        np.array([each.scores for each in traits]).T,
        [printable(each.title(words)) for each in traits],
    )
    means = np.array(cells, dtype=object).T
    return maps.plot_profiles(scores, means, names, ax, names=outcome.titles, colors=colors[:-1], title=title)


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


def draw_visits(clusters: ClusterMap, colors: list[str], ax: Axes | None, title: str | None) -> Axes:
    """A line for each of the places with the most time, and a bar for each stop there."""
    if not clusters.outcome.n_clusters:
        raise InputError("There are no stops to draw.")
    stops, places = pd.DataFrame(stop_columns(clusters.rows, clusters.outcome)), clusters.as_drawn.outcome
    totals = (spelled_duration(clusters.rows, each) for each in stop_durations(places)[:_MOST_PLACES])
    names = [f"{name} ({total})" for name, total in zip(places.titles, totals, strict=False)]
    starts, ends = stops["start"].infer_objects(), stops["end"].infer_objects()
    return plot_visits(starts, ends, stops["place"].to_numpy(), names, colors[:-1], "Place", ax, title)


def draw_core_distances(rows: LayerRows, outcome: Outcome, ax: Axes | None, title: str | None) -> Axes:
    """Each group's curve, with its `eps`."""
    method, curves = outcome.method, {}
    is_known = all("core_distances" in part.fit.details for part in outcome.parts)
    if not isinstance(method, DbscanMethod) or not (is_known or outcome.costs is None):
        raise InputError("The curve of distances is for DBSCAN, by straight distance or with eps='auto'.")
    in_metres = outcome.parts[0].fit.space.in_metres
    for at, part in enumerate(outcome.parts):
        if (lengths := part.fit.details.get("core_distances")) is None:
            own = rows.take(members := np.arange(len(rows))[part.members])
            sample = Sample.of(method, *points_of(rows, method, members), own.weights, rows=own)
            lengths = core_distances(method, sample)[0]
        eps = part.fit.details.get("eps") or stated_reach(
            outcome, "eps", np.flatnonzero(outcome.groups == at)
        )
        name = "" if eps is None else f"eps = {spelled_length(eps, in_metres)}"
        curves[name if outcome.by is None else f"{part.key}: {name}"] = lengths, eps
    label = f"Distance that holds {method.min_samples:g}{' (m)' * in_metres}"
    return plot_core_distances(curves, label, ax, title)


def gain_steps(rows: LayerRows, outcome: Outcome, named_by: list[Any]) -> tuple[Floats, list[str]]:
    """The goal's measure with the chosen sites and after each further one, and what each of those is called.

    A name is from the first of the columns `named_by` that the sites have. With none, it is a position.
    """
    table, goal = gains_table(outcome.parts[0])[0], outcome.method.goal
    is_served, weights = outcome.labels >= 0, np.ones(len(rows)) if rows.weights is None else rows.weights
    costs = outcome.row_columns[OWN_UNITS if OWN_UNITS in outcome.row_columns else METRES]
    costs, weights = costs[is_served], weights[is_served]
    if goal == "travel":
        values = np.append(np.average(costs, weights=weights), table["objective"] / table["weight_served"])
    else:
        values = np.append(weights.sum() if goal == "coverage" else costs.max(), table["objective"])
    found = [own for name in named_by if isinstance(name, str) for own in matching_columns([*table], name)]
    names = [*map(spelling, table[found[0]].tolist())] if found else [None] * len(table["row"])
    return values, [name or f"candidate {row + 1}" for name, row in zip(names, table["row"], strict=True)]


def draw_gains(rows: LayerRows, outcome: Outcome, ax: Axes | None, title: str | None) -> Axes:
    """The goal's measure with the chosen sites, and after each further one."""
    unit, goal, k = cost_unit(outcome), outcome.method.goal, outcome.n_clusters
    values, names = gain_steps(rows, outcome, [outcome.call and outcome.call.options.get("names"), "name"])
    label = {"coverage": f"{rows.weight_name or 'Rows'} covered", "farthest": "Farthest trip"}.get(
        goal, "Mean trip"
    )
    if goal != "coverage" and unit:
        in_km = unit == "m" and values.max() >= 10_000
        label, values = f"{label} ({'km' if in_km else unit})", values / 1000 if in_km else values
    counts = k + np.arange(len(values))
    return maps.plot_gains(counts, values, ax, chosen=k, objective=label, names=["", *names], title=title)
