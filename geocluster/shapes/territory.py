"""Clusters' territories: the regions nearest to their centres or to their rows, or their own polygons."""

from typing import Any

import geopandas
import numpy as np
import shapely
from numpy.typing import ArrayLike
from pyproj import Geod
from scipy.spatial import KDTree

from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError
from geocluster.geometry.adjacency.delaunay import to_axes, triangulate
from geocluster.geometry.adjacency.points import meetings
from geocluster.shapes.areas import measure_territories, polygon_table
from geocluster.shapes.cells.center_cells import center_cells, nearest_centers
from geocluster.shapes.cells.row_cells import row_cells
from geocluster.shapes.clipping import clip_polygons, read_clip
from geocluster.shapes.dissolve import dissolve
from geocluster.shapes.hull import as_lonlat, outline_places
from geocluster.shapes.lookup import holding
from geocluster.sphere.curves import geod_inverse
from geocluster.sphere.parts import Geometries, flattened, polygonal, repaired, single_parts
from geocluster.sphere.seams import GLOBE, cut_at_seams
from geocluster.sphere.vectors import normalized, to_degrees

_TIE_M = 1e-3
_WIDEST_PATCH_DEG = 2e-3


def territories(
    center_lon: Floats,
    center_lat: Floats,
    *,
    geod: Geod,
    clip: Any = None,
    around: tuple[Floats, Floats] | None = None,
) -> geopandas.GeoDataFrame:
    """The region nearest to each centre, in EPSG:4326, with columns `cluster` and `area_km2`.

    Together the regions tile the globe, or `clip`: "land", "countries" (those that hold the points
    `around`, as (lon, lat)), "data" (their surroundings), or polygons as a GeoDataFrame, GeoSeries or
    geometry. A centre that is left with no area, or repeats an earlier one, has an empty polygon. A NaN
    centre has no row.

    >>> halves = territories([0, 0], [90, -90], geod=Geod(ellps="WGS84"))
    >>> [round(area) for area in halves.area_km2]
    [255032811, 255032811]
    """
    centers = as_lonlat(center_lon, center_lat)
    rows = np.empty((0, 2)) if around is None else as_lonlat(*around)
    cluster = np.flatnonzero(np.isfinite(centers[:, 0]))
    mask = read_clip(clip, np.vstack([centers, rows]), rows, geod)
    return polygon_table(cluster, clip_polygons(center_cells(centers[cluster], mask, geod), mask), geod)


def cluster_territories(
    lon: Floats,
    lat: Floats,
    labels: Ints,
    *,
    geod: Geod,
    centers: ArrayLike | None = None,
    shapes: Geometries | None = None,
    clip: Any = None,
) -> geopandas.GeoDataFrame:
    """Territories that hold their clusters' rows, in EPSG:4326, with columns `cluster` and `area_km2`.

    If the rows' `shapes` are all polygons, they are dissolved by cluster. If each label is the nearest of the
    `centers`, which are rows of (lon, lat), the result is that of `territories`. Otherwise a territory is the
    union of its rows' Voronoi cells, and the cells of noise belong to none. `clip` is as for `territories`.

    >>> table = cluster_territories([0, 1, 2, 3], [0, 0, 0, 0], [0, 1, 0, -1], geod=Geod(ellps="WGS84"))
    >>> table.contains(shapely.Point(2.4, 30)).tolist(), table.contains(shapely.Point(2.6, 30)).tolist()
    ([True, False], [False, False])
    """
    places, labels = as_lonlat(lon, lat), np.asarray(labels, dtype=np.intp)
    if len(labels) != len(places):
        raise InputError(f"There are {len(places):,} places but {len(labels):,} labels.")
    middles = as_lonlat(*np.reshape([] if centers is None else centers, (-1, 2)).T)
    located = np.isfinite(places[:, 0])
    places, labels = places[located], labels[located]
    cluster = np.union1d(labels[labels >= 0], np.flatnonzero(np.isfinite(middles[:, 0])))
    codes = np.searchsorted(cluster, labels, "right")  # Noise is 0, and clusters count from 1.
    extent, polygons = places, np.full(len(cluster) + 1, shapely.Polygon())
    if shapes is not None:
        shapes = repaired(cut_at_seams(flattened(np.asarray(shapes, dtype=object)[located])))
    is_to_data = isinstance(clip, str) and clip.lower() == "data"
    if not codes.any():
        return polygon_table(cluster, polygons[1:], geod)
    if shapes is not None and (has_area := shapely.area(shapes) > 0)[codes > 0].all():
        polygons[: codes.max() + 1] = dissolve(shapes[has_area], codes[has_area])
        mask = None
        if clip is not None and not is_to_data:
            # A bent or scattered shape's centroid may be at sea or abroad, so points inside it are used.
            inside = shapely.point_on_surface(single_parts(shapes[codes > 0], 2)[0])
            mask = read_clip(clip, places, shapely.get_coordinates(inside), geod, polygons[1:])
        return polygon_table(cluster, clip_polygons(polygons[1:], mask), geod)
    if shapes is not None:
        extent = np.vstack([places, outline_places(shapes)[0]])
    if _are_nearest(places, labels, middles, geod):
        mask = read_clip(clip, np.vstack([middles, extent]), places, geod)
        polygons[1:] = center_cells(middles[cluster], mask, geod)
        drawn = clip_polygons(_with_strays(polygons, places, codes, mask)[1:], mask)
        return polygon_table(cluster, drawn, geod)

    def within(mask: Geometries | None) -> Geometries:
        polygons[: codes.max() + 1] = row_cells(places, codes, mask)
        return clip_polygons(_with_strays(polygons, places, codes, mask)[1:], mask)

    drawn = within(mask := read_clip(clip, extent, places[codes > 0], geod))
    if mask is not None and is_to_data and measure_territories(drawn, geod=geod).pieces.max() > 1:
        joints = _meeting_places(places, codes)
        if (holding(joints, mask) < 0).any():
            drawn = within(read_clip(clip, np.vstack([extent, joints]), places, geod))
    return polygon_table(cluster, drawn, geod)


def _are_nearest(places: Floats, labels: Ints, centers: Floats, geod: Geod) -> bool:
    """Whether no row is noise, and no row has a centre nearer than its own."""
    if labels.min() < 0 or labels.max() >= len(centers) or np.isnan(centers[labels]).any():
        return False
    sites = centers[np.isfinite(centers[:, 0])]
    if len(np.unique(sites, axis=0)) < len(sites):
        return False
    nearest = sites[nearest_centers(places, sites, geod)]
    rows = np.flatnonzero((nearest != centers[labels]).any(axis=1))
    own_m, least_m = (geod_inverse(geod, places[rows], ends[rows])[2] for ends in (centers[labels], nearest))
    return bool((own_m <= least_m + _TIE_M).all())


def _meeting_places(places: Floats, labels: Ints) -> Floats:
    """Where the cells of adjacent rows of one label meet, if that isn't on the line between the rows.

    That can be outside the rows' hull, and a territory that was cut off short of it would fall in two.
    """
    axes = to_axes(places, on_earth=True)
    pairs, reaches, _ = meetings(axes, triangulate(axes, on_earth=True))
    first, second = axes[pairs]
    offsets = np.sqrt((reaches**2 - ((second - first) ** 2).sum(axis=1) / 4).clip(0))
    kept = (labels[pairs[0]] == labels[pairs[1]]) & (offsets > 1e-3 * reaches)
    aside = normalized(np.cross(first[kept], (second - first)[kept])) * offsets[kept, None]
    trials = normalized(normalized((first + second)[kept]) + np.array([aside, -aside]))
    # The cells meet on the side where no other row is nearer.
    side = KDTree(axes).query(trials)[0].argmax(axis=0)
    return np.column_stack(to_degrees(trials[side, np.arange(len(side))]))


def _with_strays(polygons: Geometries, places: Floats, labels: Ints, mask: Geometries | None) -> Geometries:
    """Patch the polygons so that each holds its own rows.

    A border is drawn only to a tolerance, so a row very near it can fall on the wrong side.
    """
    strays = np.flatnonzero((holding(places, polygons[1:]) != labels - 1) & (labels > 0))
    shapely.prepare(polygons)
    strays = strays[~shapely.intersects_xy(polygons[labels[strays]], *places[strays].T)]
    if mask is not None and len(strays):
        strays = strays[holding(places[strays], mask) >= 0]
    if not len(strays):
        return polygons
    points, polygons = shapely.points(places[strays]), polygons.copy()
    sizes_deg = 2 * shapely.distance(polygons[labels[strays]], points) + 1e-9
    sizes_deg = np.fmin(sizes_deg, _WIDEST_PATCH_DEG)
    # A patch must not reach another cluster's row, so a row at the very same place as one gets none.
    for index, near in enumerate(KDTree(places).query_ball_point(places[strays], 3 * sizes_deg, p=np.inf)):
        rivals = places[near][(labels[near] != labels[strays[index]]) & (labels[near] > 0)]
        sizes_deg[index] = (
            np.abs((rivals - places[strays[index]]) / 3).max(axis=1).min(initial=sizes_deg[index])
        )
    patches = GLOBE.intersection(shapely.buffer(points, sizes_deg, cap_style="square"))
    for label in np.unique(labels[strays[sizes_deg > 0]]):
        patch = shapely.union_all(patches[labels[strays] == label])
        for other in np.flatnonzero(shapely.intersects(polygons, patch)):
            if other != label:
                polygons[other] = polygonal(polygons[other].difference(patch))
        polygons[label] = polygonal(shapely.union(polygons[label], patch))
    return polygons
