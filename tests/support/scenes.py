"""Point sets and scenes for the tests of shapes and maps."""

import cartopy.crs as ccrs
import numpy as np
from hypothesis import strategies as st
from matplotlib.colors import to_hex
from pyproj import Geod

from geocluster.maps import Scene

WGS84 = Geod(ellps="WGS84")
EARTH_KM2 = 510_065_621.724

AWKWARD_PLACES = [(0, 0), (180, 0), (-180, 45), (179.999, -17), (0, 90), (33, -90), (10, 89.99), (-3, 40)]


def scatter(center, radius_m, n, seed=0, layout="disc"):
    """Rows of (lon, lat) in a disc, on a ring or along a geodesic."""
    rng = np.random.default_rng(seed)
    azimuth, distance_m = {
        "disc": (rng.uniform(0, 360, n), radius_m * np.sqrt(rng.random(n))),
        "ring": (np.arange(n) * 360 / n, np.full(n, float(radius_m))),
        "line": (np.full(n, rng.choice([0.0, 90.0, 37.0])), radius_m * rng.uniform(-1, 1, n)),
    }[layout]
    lon, lat, _ = WGS84.fwd([center[0]] * n, [center[1]] * n, azimuth.tolist(), distance_m.tolist())
    return np.column_stack([lon, lat])


def clouds(counts, radii_m, layouts=("disc", "ring", "line")):
    """A hypothesis strategy for point sets around the poles, 180° and ordinary places."""
    choices = [st.sampled_from(values) for values in (AWKWARD_PLACES, radii_m, counts, range(1000), layouts)]
    return st.builds(scatter, *choices)


def distances_m(lonlat, centers, geod=WGS84):
    """pyproj's distance from each point (a row) to each centre (a column)."""
    first, second = np.repeat(lonlat, len(centers), axis=0), np.tile(centers, (len(lonlat), 1))
    return np.reshape(geod.inv(*first.T.tolist(), *second.T.tolist())[2], (len(lonlat), len(centers)))


def scene_of(lonlat, k=3, **fields):
    """A scene whose centres are the first k points."""
    lonlat = np.asarray(lonlat, dtype=float)
    return Scene(lonlat, distances_m(lonlat, lonlat[:k]).argmin(axis=1), lonlat[:k], **fields)


def sixteen_points():
    polar = [(lon, lat) for lat in (-85, 85) for lon in (-135, -45, 45, 135)]
    tropical = [(side * lon, lat) for lon in (10, 170) for side in (-1, 1) for lat in (-10, 10)]
    return Scene(polar + tropical, np.repeat(range(4), 4), [(0, -90), (0, 90), (0, 0), (180, 0)])


def drawn(ax, name):
    """The artists that a map has drawn under this name."""
    return [artist for artist in ax.get_children() if artist.get_gid() == name]


def project(ax, lonlat):
    return ax.projection.transform_points(ccrs.PlateCarree(), *np.transpose(np.asarray(lonlat, float)))[:, :2]


def colors_at(ax, lonlat):
    """The rendered colour at each place, with the thin lines out of the way."""
    for artist in ax.get_children():
        if artist.get_gid() in ("graticule", "borders", "states", "rivers"):
            artist.set_visible(False)
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1]
    columns, rows = ax.transData.transform(project(ax, lonlat)).astype(int).T
    return [to_hex(color / 255) for color in pixels[rows, columns, :3]]


def texts(ax, name):
    return [text.get_text() for text in drawn(ax, name)]


def legend_texts(ax):
    return {text.get_text() for text in ax.get_legend().get_texts()}
