"""Natural Earth's countries: those that hold data, and one by its name."""

from difflib import get_close_matches

import numpy as np
import shapely
from pyproj import Geod

from geocluster.arrays import Floats
from geocluster.errors import InputError
from geocluster.shapes.lookup import holding, nearest_edges
from geocluster.shapes.natural_earth import attribute, natural_earth
from geocluster.sphere.parts import Geometries, single_parts

_BORDER_ERROR_M = 3_000.0
_OFFSHORE_M = 25_000.0
_STRAY_SHARE = 0.1


def countries_holding(places: Floats, geod: Geod) -> Geometries:
    """The polygons of the countries that hold rows of (lon, lat), less their far-off parts that hold none."""
    polygons, groups = natural_earth("countries"), attribute("countries", "group")
    part = holding(places, polygons)
    offshore = np.flatnonzero(part < 0)
    part[offshore] = nearest_edges(places[offshore], polygons, geod, _OFFSHORE_M)[0]
    places, group = places[part >= 0], groups[part[part >= 0]]
    counts, kept = np.bincount(group), np.zeros(len(polygons), dtype=bool)
    for each in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        # The borders are coarse, so a few rows that seem to be just across one don't add a country.
        # The first row nearly always settles that, and is far quicker to measure than all of them.
        rows = places[group == each]
        if counts[each] > _STRAY_SHARE * len(places) or any(
            (nearest_edges(some, polygons[kept], geod, _BORDER_ERROR_M)[0] < 0).any()
            for some in (rows[:1], rows)
        ):
            kept |= groups == each
    return polygons[kept]


def countries_meeting(areas: Geometries) -> Geometries:
    """The polygons of countries that meet any of the `areas`."""
    polygons = natural_earth("countries")
    return polygons[np.unique(shapely.STRtree(polygons).query(single_parts(areas, 2)[0], "intersects")[1])]


def country_named(name: str) -> Geometries:
    """The mainland and near islands of the country with this English name or ISO code.

    >>> shapely.total_bounds(country_named("france")).round().tolist()
    [-5.0, 41.0, 10.0, 51.0]
    """
    names = attribute("countries", "names")
    # The full names come first, and so win over a code or an abbreviation that is spelled alike.
    matches = np.argwhere(np.char.replace(np.char.lower(names.T), ".", "") == _plain(name))
    if not _plain(name) or not len(matches):
        like = get_close_matches(name.title(), np.unique(names[:, :4]).tolist(), 1)
        raise InputError(f"There is no country called {name!r}." + (f" Is it {like[0]!r}?" if like else ""))
    polygons, groups = natural_earth("countries"), attribute("countries", "group")
    own = attribute("countries", "country") == matches[0, 1]
    return polygons[groups == np.bincount(groups[own], shapely.area(polygons[own])).argmax()]


def _plain(name: str) -> str:
    return name.strip().lower().replace(".", "")
