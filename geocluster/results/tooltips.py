"""What a page may tell. It is shared, so unasked it holds only what the fit made, the weights and groups."""

from math import isnan
from typing import TYPE_CHECKING, Any

import numpy as np

from geocluster.arrays import Floats
from geocluster.layers.contents import free_name
from geocluster.layers.frames import series_values
from geocluster.results.clustered import Clustered
from geocluster.results.columns import stacked
from geocluster.results.moves import earlier_titles
from geocluster.results.outcome import PREVIOUS, Outcome
from geocluster.results.totals import METRES, OWN_UNITS

if TYPE_CHECKING:
    from pandas import DataFrame

_TRIPS = {"walk": "Walk", "bike": "Ride", "drive": "Drive"}


def tooltip_fields(clusters: Clustered, layer: "DataFrame", id_column: str | None) -> dict[str, Any]:
    """The fields of a `Scene` that its tooltips come from. `layer` is the rows' frame."""
    import pandas as pd

    outcome, sites, names = clusters.outcome, clusters.outcome.sites, [*map(str, layer.columns)]
    table, titles = layer.select_dtypes(exclude="geometry").copy(), _distance_titles(outcome)
    shown, units = list[str](), {METRES: "m", OWN_UNITS: outcome.costs.unit if outcome.costs else ""}
    for name, values in outcome.row_columns.items():
        shown.append(free_name(titles.get(name, name.replace("_", " ").capitalize()), names))
        if name == PREVIOUS and outcome.previous is not None:
            values = earlier_titles(outcome, outcome.previous)
        elif values.dtype.kind == "f":
            values = _worded(values, units.get(name, ""))
        table[shown[-1]] = series_values(values)
    shown += [name for name in (clusters.rows.weight_name, outcome.by) if name in names]
    counts = [outcome.n_clusters, 0 if sites.rejected is None else len(sites.rejected)]
    return {
        "attributes": table,
        "tooltip_columns": shown,
        "id_column": id_column if id_column in names else None,
        "site_attributes": pd.DataFrame(
            stacked([sites.columns, sites.rejected_columns], counts), range(sum(counts))
        ),
        "site_name_columns": outcome.site_name_columns,
    }


def _worded(values: Floats, unit: str) -> np.ndarray:
    from geocluster.maps.labels import readable, readable_length

    word, unit = (readable_length, "") if unit == "m" else (readable, unit)
    return np.array([None if isnan(each) else f"{word(each)} {unit}".rstrip() for each in values.tolist()])


def _distance_titles(outcome: Outcome) -> dict[str, str]:
    if outcome.costs is None:
        return {
            METRES: "Distance",
            OWN_UNITS: "Distance as fitted" if METRES in outcome.row_columns else "Distance",
        }
    travel: Any = outcome.call and outcome.call.options.get("travel")
    trip = _TRIPS.get(travel, "Trip") if outcome.costs.unit else "Cost in the table"
    return {METRES: "Straight line", OWN_UNITS: trip}
