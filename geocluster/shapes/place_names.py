"""Name clusters after the best-known town or district in each."""

from collections import Counter
from typing import NamedTuple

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

_OUTSKIRTS = 5  # A town reaches about this many times as far as its middle does.
# A town is in a cluster if it is this share of its radius from a row; or that share, with rows all round it.
_BESIDE_SHARE, _AMONG_SHARE = 0.02, 0.15
_N_AROUND = 24
_COMPASS = ("N", "NE", "E", "SE", "S", "SW", "W", "NW")


class Gazetteer(NamedTuple):
    """Towns or districts, best known first. Anything within `middle_m` of one's point is in its middle."""

    lonlat: Floats
    names: np.ndarray
    middle_m: float


def world_towns() -> Gazetteer:
    """Natural Earth's towns, whose points may be two or three kilometres from their real centres."""
    return Gazetteer(attribute("towns", "lonlat").astype(np.float64), attribute("towns", "names"), 3_000)


def best_known_places(
    lon: Floats,
    lat: Floats,
    labels: Ints,
    *,
    geod: Geod,
    shapes: Geometries | None = None,
    towns: Gazetteer | None = None,
) -> dict[int, str]:
    """A different name for each cluster that has a located row: that of the best-known town in it.

    A town is in the cluster of the polygon among `shapes` that holds it, or of the points that it lies among.
    A cluster with no town is named by its bearing from the nearest: "SW of Suva", or "6 km N of London".

    >>> best_known_places([2.3, 4.8, 5.4], [48.86, 45.8, 43.3], [0, 0, 1], geod=Geod(ellps="WGS84"))
    {0: 'Paris', 1: 'Marseille'}
    """
    places, labels, earth = as_lonlat(lon, lat), np.asarray(labels), Ellipsoid(geod)
    rows, towns = np.flatnonzero((labels >= 0) & np.isfinite(places[:, 0])), towns or world_towns()
    if not len(rows):
        return {}
    clusters, codes = np.unique(labels[rows], return_inverse=True)
    axes, town_axes = (earth.embed(*each.T)[:3].T for each in (places[rows], towns.lonlat))
    sizes = np.bincount(codes)
    means = np.column_stack([np.bincount(codes, axis) / sizes for axis in axes.T])
    radii_m = np.sqrt(np.bincount(codes, ((axes - means[codes]) ** 2).sum(axis=1)) / sizes)

    polygons = np.empty(0) if shapes is None else np.asarray(shapes, dtype=object)[rows]
    if len(polygons) and (shapely.area(polygons) > 0).mean() > 0.5:
        row = holding(towns.lonlat, cut_at_seams(polygons))
    else:
        row = _rows_at(towns, places[rows], radii_m[codes], earth)
    best = np.full(len(clusters), len(town_axes))
    np.minimum.at(best, codes[row[row >= 0]], np.flatnonzero(row >= 0))

    has_town = best < len(town_axes)
    best = np.where(has_town, best, KDTree(town_axes).query(means)[1])
    middles = earth.coordinates(earth.from_axes(means.T))
    azimuths, _, lengths_m = geod_inverse(geod, towns.lonlat[best], middles)
    is_near, n_sharing = lengths_m < _OUTSKIRTS * towns.middle_m, np.bincount(best)[best]
    is_divided = is_near & (np.bincount(best, is_near)[best] > 1)
    names = []
    for at, (town, length_m) in enumerate(zip(towns.names[best].tolist(), lengths_m, strict=True)):
        if has_town[at] or length_m < towns.middle_m:
            names.append(f"Central {town}" if is_divided[at] else town if has_town[at] else f"Near {town}")
        else:
            length = f"{length_m / 1000:,.{int(length_m < 3_000)}f} km "
            names.append(f"{length * bool(is_near[at] or n_sharing[at] > 1)}{_side(azimuths[at])} of {town}")
    # Clusters that would share a name are told apart by the side of their group that each is on.
    for name in [name for name, count in Counter(names).items() if count > 1]:
        group = np.flatnonzero(np.array(names) == name)
        middle = earth.coordinates(earth.from_axes(means[group].mean(axis=0)[:, np.newaxis]))
        azimuths = geod_inverse(geod, middle.repeat(len(group), axis=0), middles[group])[0]
        for at, azimuth in zip(group.tolist(), azimuths, strict=True):
            names[at] = f"{name} ({_side(azimuth)})"
    return dict(zip(clusters.tolist(), _numbered(names), strict=True))


def _side(azimuth: float) -> str:
    return _COMPASS[round(azimuth / 45) % 8]


def _rows_at(towns: Gazetteer, places: Floats, radii_m: Floats, earth: Ellipsoid) -> Ints:
    """For each town, the nearest of the places if the town lies among them, or else -1."""
    axes, town_axes = (earth.embed(*each.T)[:3].T for each in (places, towns.lonlat))
    tree = KDTree(axes, balanced_tree=False, compact_nodes=False)
    gaps_m, row = tree.query(town_axes)
    is_in = gaps_m < np.maximum(towns.middle_m, _BESIDE_SHARE * radii_m[row])
    maybe = np.flatnonzero(
        ~is_in & (gaps_m < np.maximum(_OUTSKIRTS * towns.middle_m, _AMONG_SHARE * radii_m[row]))
    )
    around = tree.query(town_axes[maybe], range(1, 1 + min(_N_AROUND, len(places))))[1]
    # Places are all round a town if their bearings from it leave no gap as wide as a half turn.
    starts = np.repeat(towns.lonlat[maybe], around.shape[1], axis=0)
    bearings = np.sort(geod_inverse(earth.geod, starts, places[around.ravel()])[0].reshape(around.shape))
    is_in[maybe] = np.diff(bearings, append=bearings[:, :1] + 360).max(axis=1) < 180
    is_in[is_in] = _in_one_country(towns.lonlat[is_in], places[row[is_in]])
    return np.where(is_in, row, -1)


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
