"""The table with a row for each cluster."""

from typing import TYPE_CHECKING, Any

import numpy as np

from geocluster.arrays import Floats
from geocluster.clustering.result.outcome import Outcome, Part
from geocluster.clustering.result.stats import cluster_stats
from geocluster.clustering.result.totals import Totals
from geocluster.clustering.rows import Rows
from geocluster.coordinates.features import Features
from geocluster.coordinates.inputs import is_geo_object
from geocluster.coordinates.tables.columns import find_column
from geocluster.coordinates.tables.locating import FrameColumns
from geocluster.geometry.weights import rescaled
from geocluster.layers import Layer
from geocluster.layers.contents import Contents, free_name
from geocluster.layers.frames import columns_of

if TYPE_CHECKING:
    from pandas import DataFrame

Table = dict[str, np.ndarray]


def cluster_table(rows: Rows, outcome: Outcome, totals: Totals, places: Floats | None) -> Table:
    """Sizes, weights, distances and centres. `places` are the centres' (lon, lat), if they have any."""
    parts, method = outcome.parts, outcome.method
    table: Table = {"cluster": outcome.cluster_numbers}
    ours = {**totals.columns(), **_balance(outcome, totals)}
    # The name comes late, since readers of these files know a column of groups by its standing second.
    named = {} if outcome.names is None else {"name": np.array(outcome.names, dtype=object)}
    if center_rows := [found for part in parts if (found := part.center_rows(len(rows))) is not None]:
        ours["row"] = np.concatenate(center_rows)
    if method.matrix_of == "costs" and outcome.is_existing.any():
        ours["existing"] = outcome.is_existing
    own = stacked([_own_columns(part) for part in parts], [part.fit.n_clusters for part in parts])
    keeps_places = places is not None and not {"lat", "lon"} & {name.casefold() for name in rows.value_names}
    last = {"lat": places[:, 1], "lon": places[:, 0]} if places is not None and keeps_places else {}
    if outcome.by is not None:
        keys = np.array([part.key for part in parts], dtype=object).repeat(
            [part.fit.n_clusters for part in parts]
        )
        table[free_name(outcome.by, [*table, *ours, *named, *last, "geometry"])] = keys
        own.pop(outcome.by, None)
    table |= ours
    own = {
        name: values
        for name, values in own.items()
        if name.casefold() != "name" or [*values] != outcome.names
    }
    for name, values in [*named.items(), *requested_columns(rows, outcome), *own.items()]:
        table[free_name(name, [*table, *last, "geometry"])] = values
    return table | last


def requested_columns(rows: Rows, outcome: Outcome) -> list[tuple[str, np.ndarray]]:
    """What the options ask to know of each cluster: its stats, amounts and times, and its centre's values."""
    stats = cluster_stats(outcome.stats, rows, outcome.labels, outcome.n_clusters) if outcome.stats else {}
    theirs = {**_totals_of_amounts(rows, outcome), **_times(rows, outcome)}
    if rows.values is not None and outcome.method.metric != "precomputed":
        theirs |= dict(zip(rows.value_names, outcome.centers.T, strict=True))
    return [*stats.items(), *theirs.items()]


def stacked(tables: list[Table], lengths: list[int]) -> Table:
    """The tables, one below another. A column that one of them lacks is None there."""
    names = dict.fromkeys(name for table in tables for name in table)
    columns = (
        np.concatenate([table.get(name, np.full(n, None)) for table, n in zip(tables, lengths, strict=True)])
        for name in names
    )
    return dict(zip(names, map(_narrowed, columns), strict=True))


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Objects that are all numbers, or all times, as an array of those, which prints and saves as such."""
    if values.dtype == object and {*map(type, values)} == {np.datetime64}:
        return values.astype("datetime64[us]")
    are_numbers = values.dtype == object and all(type(each) in (int, float) for each in values)
    return np.array(values.tolist()) if are_numbers else values


def _balance(outcome: Outcome, totals: Totals) -> Table:
    """For territories and regions, each one's load as a share of the mean, and its pieces."""
    table = {"share": load_shares(outcome, totals)} if outcome.method.options().get("balanced") else {}
    return table if outcome.pieces is None else table | {"pieces": outcome.pieces}


def load_shares(outcome: Outcome, totals: Totals) -> Floats:
    """Each cluster's weight, as a share of the mean of its group's clusters."""
    groups = np.repeat(np.arange(len(outcome.parts)), [part.fit.n_clusters for part in outcome.parts])
    weights = rescaled(totals.weights)
    sums = np.bincount(groups, weights)  # A group has no weight if its sites reach no row.
    return weights * np.bincount(groups)[groups] / np.where(sums > 0, sums, np.nan)[groups]


def _own_columns(part: Part) -> Table:
    """The chosen sites' own columns, or the means of the attributes."""
    if part.sites is not None:
        return part.sites.own_columns(part.chosen_sites)
    return {} if part.fit.profiles is None else part.fit.profiles.means()


def _totals_of_amounts(rows: Rows, outcome: Outcome) -> Table:
    if rows.extras.amounts is None:
        return {}
    names = [find_column(rows.layer.column_names, name) for name in outcome.method.options()["capacities"]]
    totals = (
        np.bincount(outcome.labels + 1, each, outcome.n_clusters + 1)[1:] for each in rows.extras.amounts
    )
    return dict(zip(names, totals, strict=True))


def _times(rows: Rows, outcome: Outcome) -> Table:
    """When each cluster starts and ends."""
    if (times := rows.extras.times) is None:
        return {}
    import pandas as pd

    clusters = pd.Categorical.from_codes(outcome.labels, pd.RangeIndex(outcome.n_clusters))
    known = times.as_given().groupby(clusters, observed=False)
    return {"start": known.min().to_numpy(), "end": known.max().to_numpy()}


def gains_table(part: Part) -> tuple[Table, Floats | None]:
    """A row for each site that could be added, and those sites' (lon, lat) if they have any."""
    assert part.sites is not None
    additions = dict(part.fit.details["additions"])
    sites, places = part.sites.n_fixed + additions.pop("candidate"), part.sites.places
    table: Table = {"k": part.fit.n_clusters + 1 + np.arange(len(sites)), **additions}
    table["row"] = part.sites.candidate_rows[sites]
    last = {} if places is None else {"lat": places[sites, 1], "lon": places[sites, 0]}
    for name, values in part.sites.own_columns(sites).items():
        table[free_name(name, [*table, *last, "geometry"])] = _narrowed(values)
    return table | last, None if places is None else places[sites]


def table_frame(table: Table, places: Floats | None, crs: int | None = 4326) -> "DataFrame":
    """The table as a GeoDataFrame of points at `places`, or as a DataFrame if there are none."""
    import geopandas
    import pandas as pd

    frame = pd.DataFrame(table).infer_objects()
    if places is None:
        return frame
    points = geopandas.points_from_xy(*places.T, crs=crs)
    points[np.isnan(places[:, 0])] = None
    return geopandas.GeoDataFrame(frame, geometry=points)


def frame_layer(frame: Any, byte_order_mark: bool = False) -> Layer:
    """One of our own tables as a layer to write. It may have no rows, or no geometry."""
    features = Features.from_geo_object(frame) if is_geo_object(frame) else None
    on_earth = features is not None and features.crs is not None
    axes = ("lon", "lat") if on_earth else ("x", "y")
    contents = Contents(
        columns_of(FrameColumns(frame)),
        len(frame),
        features,
        location_columns=axes if set(axes) <= set(frame) else (),
        byte_order_mark=byte_order_mark,
        on_earth=on_earth,
    )
    return Layer.holding(contents)
