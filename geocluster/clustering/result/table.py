"""The table with a row for each cluster."""

from typing import TYPE_CHECKING

import numpy as np

from geocluster.arrays import Floats
from geocluster.clustering.result.outcome import Outcome
from geocluster.clustering.result.totals import Totals
from geocluster.clustering.rows import Rows
from geocluster.layers.contents import free_name

if TYPE_CHECKING:
    from pandas import DataFrame

Table = dict[str, np.ndarray]


def cluster_table(rows: Rows, outcome: Outcome, totals: Totals, places: Floats | None) -> Table:
    """Sizes, weights, distances and centres. `places` are the centres' (lon, lat), if they have any."""
    parts = outcome.parts
    table: Table = {"cluster": np.arange(outcome.n_clusters), **totals.columns()}
    center_rows = [
        np.where(own < 0, -1, np.arange(len(rows))[part.members][own])
        for part in parts
        if (own := part.fit.center_rows) is not None
    ]
    if center_rows:
        table["row"] = np.concatenate(center_rows)
    if rows.attributes is not None:
        for name, axis in zip(rows.attribute_names, outcome.centers.T, strict=True):
            table[free_name(name, [*table, "geometry"])] = axis
    if places is not None and not {"lat", "lon"} & {name.casefold() for name in table}:
        table |= {"lat": places[:, 1], "lon": places[:, 0]}
    if outcome.by is None:
        return table
    keys = np.repeat(
        np.array([part.key for part in parts], dtype=object), [part.fit.n_clusters for part in parts]
    )
    return {"cluster": table["cluster"], free_name(outcome.by, [*table, "geometry"]): keys, **table}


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
