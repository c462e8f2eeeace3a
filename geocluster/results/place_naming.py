"""`names=True`: after a town, and at city scale after a site, or a district of the layer or of an extract."""

import re
from typing import Any

import numpy as np
import pandas as pd

from geocluster.inputs.layer_rows import LayerRows
from geocluster.results.outcome import Outcome
from geocluster.roads.reading.extract import read_districts
from geocluster.shapes.place_names import Gazetteer, best_known_places, world_towns

_DISTRICT_MIDDLE_M = 250.0
_NAME = r"(name|nm|nom|nombre|nome|naam)\d*"
_DISTRICT = (
    r"(neighbou?rhood|nta|suburb|quart(i?er|iere)|ward|district|boro(ugh)?|locality|parish|village|area|town|city"
    r"|municipality|commune|barrio|bairro|(stadt|orts)teil|bezirk|wijk|buurt)\d*"
)


def name_after_places(rows: LayerRows, outcome: Outcome, extract: Any = None) -> list[str]:
    """Each cluster's town. One that has none to itself takes a more local name, if there is any."""
    assert rows.places is not None
    lon, lat = rows.places.T

    def after(towns: Gazetteer) -> list[str]:
        found = best_known_places(
            lon, lat, outcome.labels, geod=outcome.earth.geod, shapes=rows.shapes, towns=towns
        )
        return [found.get(cluster, "") for cluster in range(outcome.n_clusters)]

    names = after(towns := world_towns())
    if (has_town := np.isin(names, towns.names)).all():
        return names
    local = [] if extract else _of_sites(rows, outcome) or _of_layer(rows, outcome)
    if not local and (extract := extract or (outcome.costs and outcome.costs.extract)):
        districts = Gazetteer(*read_districts(extract), _DISTRICT_MIDDLE_M)
        # An extract of some other place, or one with no districts, can't improve on the towns.
        if len(districts.names) and np.isin(found := after(districts), districts.names).any():
            local = found
    return [name if has_town[at] or not local else local[at] or name for at, name in enumerate(names)]


def _of_sites(rows: LayerRows, outcome: Outcome) -> list[str]:
    """The sites' names, unless the sites are the rows: a point's name may be that of a person."""
    sites = outcome.sites
    column = next((name for name in sites.columns if re.fullmatch(_NAME, name.strip().lower())), None)
    if column is None or (sites.are_chosen and sites.rejected is None):
        return []
    return [each.strip() if isinstance(each, str) else "" for each in sites.columns[column]]


def _of_layer(rows: LayerRows, outcome: Outcome) -> list[str]:
    """The district that weighs most in each cluster, by whichever column tells the clusters apart best."""
    members, best = outcome.labels >= 0, list[str]()
    # A polygon's own name is that of a place.
    patterns = [f"{_DISTRICT}({_NAME})?|{_NAME}{_DISTRICT}", *[_NAME] * (rows.footprints.shapes is not None)]
    for column in rows.layer.column_names:
        if not re.fullmatch("|".join(patterns), re.sub(r"[\W_]", "", column.lower())):
            continue
        weights = pd.Series(np.ones(len(rows)) if rows.weights is None else rows.weights)[members]
        totals = weights.groupby([outcome.labels[members], rows.layer.values(column)[members]]).sum()
        # A name has letters and no digit, which leaves out codes and sizes. Each goes where most of it is.
        totals = totals[[bool(re.fullmatch(r"\D*[^\W\d]\D*", str(name))) for _, name in totals.index]]
        totals = totals.sort_values(ascending=False, kind="stable")
        is_taken = totals.index.get_level_values(1).duplicated()
        heaviest = dict(reversed([*totals.index[~is_taken], *totals.index[is_taken]]))
        names = [str(heaviest.get(cluster, "")).strip() for cluster in range(outcome.n_clusters)]
        if len({*names} - {""}) > max(len({*best} - {""}), min(1, outcome.n_clusters - 1)):
            best = names
    return best
