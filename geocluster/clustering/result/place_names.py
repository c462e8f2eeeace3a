"""Name each cluster after the best-known town in it, or by its distance and direction from one."""

import numpy as np
from pyproj import Geod
from scipy.spatial import KDTree

from geocluster.arrays import Floats
from geocluster.clustering.result.outcome import Outcome
from geocluster.clustering.rows import Rows
from geocluster.shapes.lookup import holding
from geocluster.shapes.natural_earth import attribute, natural_earth
from geocluster.sphere.curves import geod_inverse
from geocluster.sphere.vectors import to_vectors

_TOWN_RADIUS_M = 10_000.0  # A row this near to a town's middle is taken to be in the town.
_COMPASS = ("N", "NE", "E", "SE", "S", "SW", "W", "NW")


def name_after_places(rows: Rows, outcome: Outcome) -> list[str]:
    """A name such as "Lyon" or "40 km NE of Lyon" for each cluster, or "" for one that has no centre."""
    centers, geod = outcome.center_places(rows), outcome.earth.geod
    assert rows.places is not None and centers is not None
    towns, names = attribute("towns", "lonlat").astype(np.float64), attribute("towns", "names")
    if not len(members := np.flatnonzero(outcome.labels >= 0)):
        return [""] * len(centers)
    nearest, lengths_m = _nearest(towns, rows.places[members], geod)
    is_inside = lengths_m <= _TOWN_RADIUS_M
    # A town just across a border mustn't lend its name to a territory on this side.
    countries = np.append(attribute("countries", "country"), -1)
    pairs = np.vstack([towns[is_inside], rows.places[members[nearest[is_inside]]]])
    theirs, ours = countries[holding(pairs, natural_earth("countries"))].reshape(2, -1)
    is_inside[is_inside] = (theirs == ours) | (np.minimum(theirs, ours) < 0)
    if rows.shapes is not None:
        holders = holding(towns, rows.shapes[members])
        nearest, is_inside = np.where(holders < 0, nearest, holders), is_inside | (holders >= 0)
    found, inside = _by_bearing(centers, towns, names, geod), np.flatnonzero(is_inside)
    # The towns are listed best known first.
    for cluster, first in zip(
        *np.unique(outcome.labels[members[nearest[inside]]], return_index=True), strict=True
    ):
        found[cluster] = str(names[inside[first]])
    return found


def _nearest(places: Floats, others: Floats, geod: Geod) -> tuple[np.ndarray, Floats]:
    """Which of the `others` is nearest to each of the `places`, and the metres to it."""
    tree = KDTree(to_vectors(*others.T), balanced_tree=False, compact_nodes=False)
    found = tree.query(to_vectors(*places.T))[1]
    return found, geod_inverse(geod, places, others[found])[2]


def _by_bearing(centers: Floats, towns: Floats, names: np.ndarray, geod: Geod) -> list[str]:
    found, placed = [""] * len(centers), np.flatnonzero(np.isfinite(centers[:, 0]))
    nearest = _nearest(centers[placed], towns, geod)[0]
    azimuths_deg, _, lengths_m = geod_inverse(geod, towns[nearest], centers[placed])
    for cluster, town, azimuth_deg, km in zip(placed, nearest, azimuths_deg, lengths_m / 1000, strict=True):
        found[cluster] = f"{km:,.{int(km < 10)}f} km {_COMPASS[round(azimuth_deg / 45) % 8]} of {names[town]}"
    return found
