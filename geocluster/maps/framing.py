"""Choose the projection and the extent from the data."""

from typing import Any

import cartopy.crs as ccrs
import numpy as np
import pyproj
import shapely

from geocluster.arrays import Floats
from geocluster.errors import InputError, option
from geocluster.maps.scene import Scene
from geocluster.maps.view import View
from geocluster.notices import notice
from geocluster.shapes.clipping import layer_in_degrees
from geocluster.shapes.countries import country_named
from geocluster.sphere.curves import METRES_PER_DEGREE
from geocluster.sphere.longitudes import wrap_longitudes
from geocluster.sphere.vectors import to_vectors

FARTHEST_CORNER_M = 1.15e7  # This is about 130° from the centre of an azimuthal view.

_PACIFIC_LON = 150.0  # The map is then cut along 30°W, in the Atlantic.
_WIDEST_LOCAL_RADIUS_DEG = 75.0
_LOWEST_POLAR_LAT = 30.0
_MARGIN_SHARE = 0.06
_LONE_PLACE_RADIUS_DEG = 2.0
_ASPECT_RANGE = (0.7, 2.2)
_WIDEST_CROPPED_DEG = 270.0
_ACROSS_180 = "across 180"
_NAMED_VIEWS = ("world", "pacific", "arctic", "antarctic", "local")


def choose_view(scene: Scene, projection: Any, places: Floats) -> View:
    """A view that holds the `places`, which are rows of (lon, lat)."""
    name = projection.lower() if isinstance(projection, str) else None
    if projection is None or name == "auto":
        name = _suitable_view(scene, places)
    if name == "world" or name == "pacific":
        return world_view(_PACIFIC_LON if name == "pacific" else 0.0)
    if name is _ACROSS_180:
        return _view_across_180(places)
    if name == "arctic" or name == "antarctic":
        side = 1 if name == "arctic" else -1
        radius_deg = 90 - (side * places[:, 1]).min()
        return notice_hidden(polar_view(side, min(radius_deg * 1.08, 90.0) or _LONE_PLACE_RADIUS_DEG), places)
    if name != "local":
        return custom_view(_read_projection(projection, places), scene, places)
    if (local := local_view(places)) is None:
        raise InputError(f"The data is too widely spread for a local view. Leave out {option('projection')}.")
    return local


def local_view(places: Floats, center: Floats | None = None) -> View | None:
    """An azimuthal view about the places' middle or `center`, unless they or its corners are too far out."""
    middle, radius_deg = _middle(places, center)
    if radius_deg > _WIDEST_LOCAL_RADIUS_DEG:
        return None
    projection = ccrs.LambertAzimuthalEqualArea(*middle.tolist())
    outline = _frame(View(projection, projection.domain, "local"), places)
    return View(projection, outline, "local") if _is_near_center(outline) else None


def _view_across_180(places: Floats) -> View:
    """The part of an Equal Earth map that holds the places, centred on them."""
    projection = ccrs.EqualEarth(round(_middle(places)[0][0]))
    outline = _frame(View(projection, projection.domain, "custom"), places).intersection(projection.domain)
    return View(projection, outline.convex_hull, "custom")


def world_view(central_lon: float) -> View:
    """The whole Earth, in the Equal Earth projection."""
    projection = ccrs.EqualEarth(central_lon)
    return View(projection, projection.domain, "world")


def polar_view(side: int, radius_deg: float) -> View:
    """A round, equal-area view of the north (1) or south (-1) pole."""
    projection = ccrs.LambertAzimuthalEqualArea(0, 90 * side)
    rim = View(projection, projection.domain, "polar").to_xy(np.array([[0, side * (90 - radius_deg)]]))
    return View(projection, shapely.Point(0, 0).buffer(np.hypot(*rim[0]), quad_segs=90), "polar")


def view_of_axes(ax: Any, within: View | None = None) -> View:
    """The view that the user has set on cartopy axes, which showed the view `within` before."""
    (west, east), (south, north) = ax.get_xlim(), ax.get_ylim()
    limit = within.outline if within is not None and within.kind == "polar" else ax.projection.domain
    outline = shapely.box(west, south, east, north).intersection(limit).convex_hull
    is_local = within is not None and within.kind == "local" and outline.area and _is_near_center(outline)
    return View(ax.projection, outline, "local" if is_local else "custom")


def view_of_extent(scene: Scene, projection: Any, extent: Any) -> View:
    """A view of what the option `extent` names: a box in degrees, a layer or a country."""
    if isinstance(extent, str) and any(map(str.isdigit, extent)):
        extent = extent.replace(",", " ").split()
    is_box = isinstance(extent, list | tuple | np.ndarray)
    if is_box:
        places = _places_in_box(extent)
    else:
        shapes = country_named(extent) if isinstance(extent, str) else layer_in_degrees(extent, "extent")
        places = shapely.get_coordinates(shapely.segmentize(shapes, 1.0))
    if not len(places):
        raise InputError(f"The layer for {option('extent')} is empty.")
    view = choose_view(scene, projection, places)
    xy = view.to_xy(places)
    box = shapely.box(*np.nanmin(xy, axis=0), *np.nanmax(xy, axis=0))
    if (
        view.kind == "polar"
        or not box.area > 0
        or (view.kind == "world" and box.covers(view.outline.buffer(-1e5)))
    ):
        return view
    box = box.buffer(0 if is_box else 0.01 * box.length, join_style="mitre")
    outline = box.intersection(view.outline).convex_hull
    return View(view.projection, outline, "local" if view.kind == "local" else "custom")


def _places_in_box(box: Any) -> Floats:
    try:
        west, south, east, north = map(float, box)
    except (TypeError, ValueError):
        west = south = east = north = np.nan
    if not (-90 <= south < north <= 90 and abs(west) <= 360 and abs(east) <= 360 and west != east):
        raise InputError(f"{option('extent')} must be west, south, east and north, in degrees; got {box!r}.")
    lon = wrap_longitudes(np.linspace(west, east + 360 * (east < west), 181))
    return np.stack(np.meshgrid(lon, np.linspace(south, north, 31)), axis=-1).reshape(-1, 2)


def _is_near_center(outline: shapely.Polygon) -> bool:
    return bool(np.hypot(*shapely.get_coordinates(outline).T).max() < FARTHEST_CORNER_M)


def is_close_around(border: Floats, places: Floats) -> bool:
    """Whether a view of the places need grow only a little to hold the border too."""
    center, radius_deg = _middle(places)
    nearness = (to_vectors(*border.T) @ to_vectors(*center)).min(initial=1)
    return bool(nearness > np.cos(np.radians(min(1.6 * radius_deg + 0.001, _WIDEST_LOCAL_RADIUS_DEG))))


def _longitude_range(lon: Floats) -> tuple[float, float]:
    """The west end and the width of the shortest stretch of longitudes that holds them all."""
    taken = np.flatnonzero(np.bincount((lon + 180).astype(np.intp), minlength=361))
    gaps = np.diff(taken, append=taken[0] + 360)
    cut = taken[gaps.argmax()] - 179.5 + gaps.max() / 2
    east_of_cut = (lon - cut) % 360
    return float(cut + east_of_cut.min()), float(np.ptp(east_of_cut))


def _middle(places: Floats, center: Floats | None = None) -> tuple[Floats, float]:
    """The middle of the places' ranges, unless one is given, and the degrees from it to the farthest."""
    if center is None:
        west, width = _longitude_range(places[:, 0])
        center = np.array([wrap_longitudes(west + width / 2), (places[:, 1].min() + places[:, 1].max()) / 2])
    nearness = (to_vectors(*places.T) @ to_vectors(*center)).min()
    return center, float(np.degrees(np.arccos(nearness.clip(-1, 1))))


def _suitable_view(scene: Scene, places: Floats) -> str:
    _, width = _longitude_range(places[:, 0])
    if width > 170 and places[:, 1].min() > _LOWEST_POLAR_LAT:
        return "arctic"
    if width > 170 and places[:, 1].max() < -_LOWEST_POLAR_LAT:
        return "antarctic"
    if width < 200 and (_middle(places)[1] < 60 or local_view(places)):
        return "local"
    # A cut along 180° would fall inside the data, where the rest of the globe has a far wider gap for it.
    if width < _WIDEST_CROPPED_DEG and 360 - np.ptp(places[:, 0]) < (360 - width) / 2:
        return _ACROSS_180
    # Readers expect Greenwich in the middle, so it stays there unless that is clearly worse.
    split_at_180, split_in_atlantic = (_share_split(scene, lon) for lon in (180, _PACIFIC_LON - 180))
    return "pacific" if split_at_180 > 0.03 + 2 * split_in_atlantic else "world"


def _share_split(scene: Scene, cut_lon: float) -> float:
    """The share of points that a cut along this meridian parts from their centre, or crowds to the edge."""
    rows = scene.located[:: 1 + len(scene.located) // 20_000]
    lon, labels = (scene.coordinates[rows, 0] - cut_lon) % 360, scene.labels[rows]
    center_lon = np.append((scene.centers[:, 0] - cut_lon) % 360, np.nan)[labels.clip(-1)]
    is_split = (np.abs(lon - center_lon) > 180) | (np.abs(lon - 180) > 175)
    return float((is_split & (np.abs(scene.coordinates[rows, 1]) < 75)).mean())


def _frame(view: View, places: Floats) -> shapely.Polygon:
    """A rectangle around the places, with a margin and a shape that suits a page."""
    xy = view.to_xy(places)
    xy = xy[np.isfinite(xy[:, 0])]
    if not len(xy):
        raise InputError(f"The projection can't show any of the points. Leave out {option('projection')}.")
    low, high = np.array([[column.min(), column.max()] for column in xy.T]).T
    half = (high - low) / 2
    metres_per_unit = METRES_PER_DEGREE if _is_in_degrees(view.projection) else 1.0
    if half.max() * metres_per_unit < 1e-3:
        half = np.full(2, _LONE_PLACE_RADIUS_DEG * METRES_PER_DEGREE / metres_per_unit)
    half += 2 * _MARGIN_SHARE * half.max()
    half = np.maximum(half, [half[1] * _ASPECT_RANGE[0], half[0] / _ASPECT_RANGE[1]])
    return shapely.box(*((low + high) / 2 - half), *((low + high) / 2 + half))


def _is_in_degrees(projection: ccrs.Projection) -> bool:
    return projection.is_geographic or isinstance(projection, ccrs.PlateCarree)


def custom_view(
    projection: ccrs.Projection, scene: Scene, places: Floats, *, is_centred: bool = False
) -> View:
    """The part of a given projection that holds the places. `is_centred` says that it won't split them."""
    whole = View(projection, projection.domain, "custom")
    suitable = _suitable_view(scene, places)
    if suitable in ("world", "pacific") or (suitable is _ACROSS_180 and not is_centred):
        return notice_hidden(whole, places)
    outline = _frame(whole, places).intersection(projection.domain)
    return notice_hidden(
        whole if outline.is_empty else View(projection, outline.convex_hull, "custom"), places
    )


def _read_projection(projection: Any, places: Floats) -> ccrs.Projection:
    if isinstance(projection, ccrs.Projection):
        return projection
    for name, kind in vars(ccrs).items():
        if (
            name.lower() == str(projection).lower()
            and isinstance(kind, type)
            and issubclass(kind, ccrs.Projection)
        ):
            try:
                return kind()
            except TypeError:
                break
    try:
        crs = pyproj.CRS.from_user_input(projection)
    except pyproj.exceptions.CRSError:
        raise InputError(
            f"{option('projection')} must be {', '.join(_NAMED_VIEWS)}, a cartopy projection "
            f"such as Robinson, or a CRS such as EPSG:27700; got {projection!r}."
        ) from None
    if not crs.is_projected:
        return ccrs.PlateCarree()
    made = ccrs.Projection(crs)
    # A CRS's own bounds are its official area of use, if it has any, and data often spills over them.
    west, south, east, north = _frame(View(made, shapely.Polygon(), "custom"), places).bounds
    room = max(east - west, north - south) / 10
    made.bounds = (west - room, east + room, south - room, north + room)
    return made


def notice_hidden(view: View, places: Floats) -> View:
    """Return the view, and say so if it leaves out some of the places."""
    if not view.holds(view.to_xy(places)).all():
        notice("Some of the data lies outside the chosen view, and is not on the map.")
    return view
