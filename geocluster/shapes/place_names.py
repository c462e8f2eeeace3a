"""Name clusters after the best-known of Natural Earth's towns in them."""

from collections import Counter

import numpy as np
import shapely
from pyproj import Geod
from scipy.spatial import KDTree

from geocluster.arrays import Bools, Floats, Ints
from geocluster.geometry.distance.ellipsoid import Ellipsoid
from geocluster.shapes.hull import as_lonlat
from geocluster.shapes.lookup import holding
from geocluster.shapes.natural_earth import attribute, natural_earth
from geocluster.sphere.curves import geod_inverse
from geocluster.sphere.parts import Geometries
from geocluster.sphere.seams import cut_at_seams

_TOWN_RADIUS_M = 15_000.0
_REACH_SHARE = 0.15  # A town is in a cluster if it is within this share of its radius from a row.
_COMPASS = ("N", "NE", "E", "SE", "S", "SW", "W", "NW")


def best_known_places(
    lon: Floats, lat: Floats, labels: Ints, *, geod: Geod, shapes: Geometries | None = None
) -> dict[int, str]:
    """A different name for each cluster that has a located row: that of the best-known town in it.

    A town is in the cluster of the polygon among `shapes` that holds it, or else of the nearest row, if that
    is close by and in the same country. A cluster with no town is named by its bearing from the nearest one:
    "London NE" within that town, and "SW of Suva" further out.

    >>> best_known_places([2.3, 4.8, 5.4], [48.9, 45.8, 43.3], [0, 0, 1], geod=Geod(ellps="WGS84"))
    {0: 'Paris', 1: 'Marseille'}
    """
    places, labels, earth = as_lonlat(lon, lat), np.asarray(labels), Ellipsoid(geod)
    rows = np.flatnonzero((labels >= 0) & np.isfinite(places[:, 0]))
    if not len(rows):
        return {}
    clusters, codes = np.unique(labels[rows], return_inverse=True)
    towns, town_names = attribute("towns", "lonlat").astype(np.float64), attribute("towns", "names")
    axes, town_axes = (earth.embed(*each.T)[:3].T for each in (places[rows], towns))
    sizes = np.bincount(codes)
    means = np.column_stack([np.bincount(codes, axis) / sizes for axis in axes.T])
    radii_m = np.sqrt(np.bincount(codes, ((axes - means[codes]) ** 2).sum(axis=1)) / sizes)

    gaps_m, row = KDTree(axes, balanced_tree=False, compact_nodes=False).query(town_axes)
    is_in = gaps_m < np.maximum(_TOWN_RADIUS_M, _REACH_SHARE * radii_m[codes[row]])
    is_in[is_in] = _in_one_country(towns[is_in], places[rows[row[is_in]]])
    polygons = np.empty(0) if shapes is None else np.asarray(shapes, dtype=object)[rows]
    if len(polygons) and (shapely.area(polygons) > 0).any():
        holder = holding(towns, cut_at_seams(polygons))
        # A town just beyond a cluster's polygons names it only if they hold none.
        is_in &= ~np.isin(codes[row], codes[holder[holder >= 0]])
        row, is_in = np.where(holder >= 0, holder, row), is_in | (holder >= 0)
    best = np.full(len(clusters), len(towns))
    np.minimum.at(best, codes[row[is_in]], np.flatnonzero(is_in))

    has_town = best < len(towns)
    best = np.where(has_town, best, KDTree(town_axes).query(means)[1])
    azimuths, _, lengths_m = geod_inverse(geod, towns[best], earth.coordinates(earth.from_axes(means.T)))
    # Where clusters divide a town between them, each is named by its side of it.
    is_shared = np.bincount(best[lengths_m < _TOWN_RADIUS_M], minlength=len(towns))[best] > 1
    names = []
    for index, town in enumerate(town_names[best].tolist()):
        side = _COMPASS[round(azimuths[index] / 45) % 8]
        if has_town[index]:
            names.append(f"Central {town}" if is_shared[index] else town)
        else:
            names.append(f"{town} {side}" if lengths_m[index] < _TOWN_RADIUS_M else f"{side} of {town}")
    return dict(zip(clusters.tolist(), _numbered(names), strict=True))


def _in_one_country(first: Floats, second: Floats) -> Bools:
    """Whether each pair of places is in one country. A place off the bundled coast may be in any."""
    countries = np.append(attribute("countries", "country"), -1)
    one, other = countries[holding(np.vstack([first, second]), natural_earth("countries"))].reshape(2, -1)
    return (one == other) | (one < 0) | (other < 0)


def _numbered(names: list[str]) -> list[str]:
    totals, seen, distinct = Counter(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        distinct.append(f"{name} {seen[name]}" if totals[name] > 1 else name)
    return distinct
