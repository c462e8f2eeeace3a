"""What a result tells of stops: when each ended, the places that they share, and the tracks between them."""

from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from geocluster.algorithms.density.stops import is_silent, share_places
from geocluster.algorithms.estimator import Fit, member_weights
from geocluster.arrays import Floats
from geocluster.geometry.measures import cluster_means
from geocluster.inputs.layer_rows import LayerRows
from geocluster.results.columns import Table, by_cluster
from geocluster.results.display import count
from geocluster.results.outcome import Outcome, Part, describe
from geocluster.sphere.parts import Geometries
from geocluster.sphere.seams import cut_at_seams

_SECONDS = {"h": 3600, "min": 60}


def has_stops(outcome: Outcome) -> bool:
    """Whether the clusters are stops, and not the places that stops share."""
    return outcome.method.finds_stops and stops_behind(outcome) is None


def stops_behind(outcome: Outcome) -> Outcome | None:
    """The stops, if the clusters are the places that those share."""
    return outcome.parts[0].fit.details.get("stops")


def stop_durations(outcome: Outcome) -> Floats:
    """How long each stop lasts: in seconds, or in the unit of times that are plain numbers."""
    return np.array(outcome.cluster_columns.get("duration", []), dtype=float)


def stop_columns(rows: LayerRows, outcome: Outcome) -> Table:
    """Each stop's start, its end and its place. Stops share places whichever tracks they are on."""
    assert rows.times is not None
    durations = stop_durations(outcome)
    starts = by_cluster(rows.times.as_given(), outcome.labels, outcome.n_clusters).min()
    ends = starts + (durations if rows.times.steps_per_unit else np.round(durations * 1e6).astype("m8[us]"))
    places = share_places(outcome.method, outcome.parts[0].fit.space, _centers(outcome), durations)
    return {"start": starts.to_numpy(), "end": ends.to_numpy(), "place": places}


def shared_places(rows: LayerRows, outcome: Outcome) -> Outcome:
    """The same fixes, with a cluster for each place. It lies at the mean of its stops, by time."""
    stops, space = stop_columns(rows, outcome), outcome.parts[0].fit.space
    places, durations = stops["place"], np.nan_to_num(stop_durations(outcome))
    n = int(places.max(initial=-1)) + 1
    table: Table = {"visits": np.bincount(places), "duration": np.bincount(places, durations)}
    table["start"] = by_cluster(stops["start"], places, n).min().to_numpy()
    table["end"] = by_cluster(stops["end"], places, n).max().to_numpy()
    if outcome.by is not None:
        table["tracks"] = by_cluster(outcome.groups, places, n).nunique().to_numpy()
    centers = _centers(outcome)
    centers = (
        cluster_means(space.builtin, centers, member_weights(durations, places), places, n) if n else centers
    )
    members = np.flatnonzero(rows.complete)
    labels = np.append(places, -1)[outcome.labels[members]]
    fit = Fit(space, labels, centers, cluster_columns=table, details={"stops": outcome})
    names = outcome.names and [outcome.names[at] for at in by_cluster(durations, places, n).idxmax()]
    found = describe(rows, [Part(outcome.method, fit, members)])
    return replace(
        found, names=names, call=outcome.call, words=outcome.words, ids=outcome.ids, stats=outcome.stats
    )


def _centers(outcome: Outcome) -> Floats:
    return np.hstack([part.fit.centers for part in outcome.parts if part.fit.centers is not None])


def stop_findings(rows: LayerRows, outcome: Outcome) -> list[str]:
    """A sentence on the time that was spent at stops."""
    if not (outcome.method.finds_stops and outcome.n_clusters):
        return []
    stops = stops_behind(outcome) or outcome
    total = spelled_duration(rows, np.nansum(stop_durations(stops)))
    n_places = stop_columns(rows, stops)["place"].max() + 1
    return [f"In all, {total} is spent in {count(stops.n_clusters, 'stop')}, at {count(n_places, 'place')}."]


def track_layers(rows: LayerRows, places: Outcome, stops: Outcome) -> dict[str, Any]:
    """The fields of a `Scene` that draw the tracks, and size each place by the time spent there."""
    from geocluster.maps.style import MUTED
    from geocluster.maps.themes import Overlay, Variable

    tracks = Overlay("Track", _track_lines(rows, stops), MUTED, line_pt=0.6, is_above=False)
    if not places.n_clusters:
        return {"overlays": [tracks]}
    unit, size = _unit_for(rows, (durations := stop_durations(places)).max())
    sizing = Variable(f"time spent{f' ({unit})' * bool(unit)}", durations / size, of_clusters=True)
    return {"overlays": [tracks], "sizing": sizing, "hides_rows": True}


def _unit_for(rows: LayerRows, duration: float) -> tuple[str, float]:
    """The unit that suits a duration, and its length. Times that are plain numbers have none."""
    if rows.times is None or rows.times.steps_per_unit:
        return "", 1
    return next((pair for pair in _SECONDS.items() if duration >= pair[1]), ("s", 1))


def spelled_duration(rows: LayerRows, duration: float) -> str:
    """A duration in hours, minutes or seconds, or a plain number if the times are such."""
    unit, size = _unit_for(rows, duration)
    return f"{round(duration / size, 1):,g}\N{NO-BREAK SPACE}{unit}" if unit else f"{duration:,.6g}"


def _track_lines(rows: LayerRows, outcome: Outcome) -> Geometries:
    """Each track as lines, which break at a silence of over `max_gap`."""
    assert rows.times is not None
    times, everyone, pieces = rows.times, np.arange(len(rows)), []
    for part in outcome.parts:
        fixes = everyone[part.members][~times.missing[part.members]]
        fixes = fixes[np.argsort(times.values[fixes], kind="stable")]
        pieces += np.split(fixes, 1 + np.flatnonzero(is_silent(outcome.method, times, times.values[fixes])))
    xy = rows.compared()[:, :2] if rows.places is None else rows.places
    lines = np.array(
        [shapely.linestrings(xy[each]) for each in pieces if len(each) > 1 and xy.shape[1] > 1], dtype=object
    )
    return lines if rows.places is None else cut_at_seams(lines, spherical_edges=True)
