"""The table with a row for each cluster."""

from typing import Any

import numpy as np

from geocluster.arrays import Floats
from geocluster.clustering.fitting import Part
from geocluster.clustering.outcome import METRES, OWN_UNITS, Outcome
from geocluster.clustering.rows import Kind
from geocluster.clustering.task import Task
from geocluster.geometry.weights import rescaled
from geocluster.layers.contents import free_name

Table = dict[str, np.ndarray]

_DISTANCE_SUMMARIES = {METRES: ("mean_m", "max_m"), OWN_UNITS: ("mean_dist", "max_dist")}


def cluster_table(task: Task, parts: list[Part], outcome: Outcome, places: Floats | None) -> Table:
    """Sizes, weights, distances and centres. `places` are the centres' (lon, lat), if they have any."""
    counts = [part.n_clusters for part in parts]
    k, slots = sum(counts), outcome.labels + 1  # Slot 0 takes the rows that are in no cluster.
    n = np.bincount(slots, minlength=k + 1)[1:]
    weight = n.astype(np.float64) if task.weights is None else np.bincount(slots, task.weights, k + 1)[1:]
    table: Table = {"cluster": np.arange(k), "n": n, "weight": weight}
    for name, (mean_name, max_name) in _DISTANCE_SUMMARIES.items():
        if (lengths := outcome.measures.get(name)) is not None:
            shares = np.ones(len(slots)) if task.weights is None else rescaled(task.weights)
            totals, masses = (np.bincount(slots, values, k + 1)[1:] for values in (lengths * shares, shares))
            table[mean_name] = totals / np.where(masses > 0, masses, np.nan)
            longest = np.zeros(k + 1)
            np.maximum.at(longest, slots, np.where(slots, lengths, 0))
            table[max_name] = np.where(n > 0, longest[1:], np.nan)
    if task.method == "kmedoids":
        positions = np.arange(len(task.rows))
        medoids = [(positions[part.members], part.model.medoid_indices_) for part in parts]
        table["row"] = np.concatenate([np.where(own < 0, -1, rows[own]) for rows, own in medoids])
    if task.rows.kind in (Kind.NUMBERS, Kind.CATEGORIES):
        assert outcome.centers is not None
        for name, axis in zip(task.rows.axis_names, outcome.centers.T, strict=True):
            table[free_name(name, [*table, "geometry"])] = axis
    if places is not None and not {"lat", "lon"} & {name.casefold() for name in table}:
        table |= {"lat": places[:, 1], "lon": places[:, 0]}
    if task.grouping is None:
        return table
    keys = np.repeat(np.array([part.key for part in parts], dtype=object), counts)
    return {"cluster": table["cluster"], free_name(task.grouping.name, [*table, "geometry"]): keys, **table}


def table_frame(table: Table, places: Floats | None, crs: int | None = 4326) -> Any:
    """The table as a GeoDataFrame of points at `places`, or as a DataFrame if there are none."""
    import geopandas
    import pandas as pd

    frame = pd.DataFrame(table).infer_objects()
    if places is None:
        return frame
    points = geopandas.points_from_xy(*places.T, crs=crs)
    points[np.isnan(places[:, 0])] = None
    return geopandas.GeoDataFrame(frame, geometry=points)
