"""The table with a row for each cluster."""

from typing import TYPE_CHECKING, Any

import numpy as np

from geocluster.arrays import Floats, sums_by
from geocluster.coordinates.features import Features
from geocluster.coordinates.inputs import is_geo_object
from geocluster.coordinates.tables.columns import find_column
from geocluster.coordinates.tables.locating import FrameColumns
from geocluster.geometry.weights import rescaled
from geocluster.inputs.layer_rows import LayerRows
from geocluster.layers import Layer
from geocluster.layers.contents import Contents, free_name
from geocluster.layers.frames import columns_of
from geocluster.results.columns import Table, by_cluster, narrowed, stacked
from geocluster.results.outcome import Outcome, Part
from geocluster.results.stops import has_stops, stop_columns
from geocluster.results.totals import Totals

if TYPE_CHECKING:
    from pandas import DataFrame

NamedColumns = list[tuple[str, np.ndarray]]  # Unlike the columns of a table, two may have one name.


def cluster_table(
    rows: LayerRows, outcome: Outcome, totals: Totals, places: Floats | None, requested: NamedColumns
) -> Table:
    """Sizes, weights, distances and centres. `places` are the centres' (lon, lat), if they have any."""
    method, sites, names = outcome.method, outcome.sites, outcome.names
    ours = totals.columns()
    for loads in [*balanced_loads(rows, outcome, totals).values()][:1]:
        ours["share"] = load_shares(outcome, loads)
    ours |= outcome.cluster_columns
    if sites.rows is not None:
        ours["row"] = sites.rows
    if method.chooses_sites and len(sites.existing):
        ours["existing"] = outcome.is_existing
    if names is not None:  # Readers know a column of groups by its standing second, so the name comes later.
        ours["name"] = np.array(names, dtype=object)
    keeps_places = places is not None and not {"lat", "lon"} & {name.casefold() for name in rows.value_names}
    last = {"lat": places[:, 1], "lon": places[:, 0]} if places is not None and keeps_places else {}
    table: Table = {"cluster": outcome.cluster_numbers}
    if outcome.by is not None:
        table[free_name(outcome.by, [*table, *ours, *last, "geometry"])] = outcome.keys
    theirs = [
        (name, values)
        for name, values in (sites.columns if method.chooses_sites else mean_attributes(outcome)).items()
        if name != outcome.by and (name.casefold() != "name" or [*values] != names)
    ]
    return _joined(table | ours, [*requested, *theirs], last)


def _joined(first: Table, theirs: NamedColumns, last: Table) -> Table:
    """Our columns with the user's between them, which get a suffix where a name is taken."""
    table = dict(first)
    for name, values in theirs:
        table[free_name(name, [*table, *last, "geometry"])] = values
    return table | last


def option_columns(rows: LayerRows, outcome: Outcome) -> Table:
    """What the method's options ask of each cluster: its loads, its times or its centre's values."""
    table = Table()
    for name, loads in (rows.loads or {}).items():
        totals = np.bincount(outcome.labels + 1, loads, outcome.n_clusters + 1)[1:]
        table[find_column(rows.layer.column_names, name)] = totals
    if has_stops(outcome):
        table |= stop_columns(rows, outcome)
    elif rows.times is not None and "start" not in outcome.cluster_columns:
        times = by_cluster(rows.times.as_given(), outcome.labels, outcome.n_clusters)
        table |= {"start": times.min().to_numpy(), "end": times.max().to_numpy()}
    if rows.values is not None and not outcome.method.by_table:
        table |= dict(zip(rows.value_names, outcome.centers.T, strict=True))
    return table


def balanced_loads(rows: LayerRows, outcome: Outcome, totals: Totals) -> dict[str | None, Floats]:
    """Each cluster's total of whatever was to be even: of some columns by name, or else of the weight."""
    if names := outcome.method.measures():
        return {
            name: sums_by(outcome.labels + 1, (rows.loads or {})[name], outcome.n_clusters + 1)[1:]
            for name in names
        }
    return {None: totals.weights} if outcome.method.balanced else {}


def load_shares(outcome: Outcome, loads: Floats) -> Floats:
    """Each cluster's load, as a share of the mean of its group's clusters."""
    groups, weights = outcome.groups, rescaled(loads)
    sums = np.bincount(groups, weights)  # A group has no weight if its sites reach no row.
    return weights * np.bincount(groups)[groups] / np.where(sums > 0, sums, np.nan)[groups]


def mean_attributes(outcome: Outcome) -> Table:
    """Each cluster's weighted mean of each attribute, in the attribute's own units."""
    means = [part.fit.profiles.means if part.fit.profiles else {} for part in outcome.parts]
    return stacked(means, outcome.counts)


def gains_table(part: Part) -> tuple[Table, Floats | None]:
    """A row for each site that could be added, and those sites' (lon, lat) if they have any."""
    additions = dict(part.fit.additions or {})
    sites, places = part.sites.n_fixed + additions.pop("candidate"), part.sites.places
    table: Table = {"k": part.fit.n_clusters + 1 + np.arange(len(sites)), **additions}
    table["row"] = part.sites.candidate_rows[sites]
    last = {} if places is None else {"lat": places[sites, 1], "lon": places[sites, 0]}
    theirs = [(name, narrowed(values)) for name, values in part.sites.own_columns(sites).items()]
    return _joined(table, theirs, last), None if places is None else places[sites]


def table_frame(table: Table, places: Floats | None, crs: Any = 4326) -> "DataFrame":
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
    on_earth = features is not None and features.on_earth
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
