"""Web tiles: the only use of the network, and only when asked for."""

from dataclasses import dataclass
from http.client import HTTPException
from io import BytesIO
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import scipy
from numpy.typing import NDArray
from PIL import Image

from geocluster.arrays import Floats
from geocluster.errors import InputError, option
from geocluster.maps import tile_cache
from geocluster.maps.view import View

_TILE_PIXELS = 256
_IMAGE_PIXELS = 1_400
_MOST_TILES = 64
_MERCATOR_LIMIT_DEG = 85.0511


@dataclass(frozen=True)
class Tiles:
    """A source of Web Mercator tiles."""

    url: str
    credit: str = ""
    max_zoom: int = 19


def read_tiles(tiles: Any) -> Tiles:
    """The source that the `tiles` option names."""
    if tiles is True:
        return Tiles("https://tile.openstreetmap.org/{z}/{x}/{y}.png", "© OpenStreetMap contributors")
    if hasattr(tiles, "build_url"):
        return Tiles(tiles.build_url(), tiles.get("attribution", ""), tiles.get("max_zoom", 19))
    url = str(tiles).replace("{Z}", "{z}").replace("{X}", "{x}").replace("{Y}", "{y}").replace("{s}", "a")
    if not url.startswith(("http://", "https://")) or not all(slot in url for slot in ("{z}", "{x}", "{y}")):
        raise InputError(
            f"{option('tiles')} must be True, an xyzservices provider or a URL with {{z}}, {{x}} and {{y}}."
        )
    return Tiles(url, urlsplit(url).hostname or "")


def tile_image(tiles: Tiles, view: View) -> NDArray[np.uint8]:
    """The tiles under a view, warped into its projection, as RGBA rows from the bottom up."""
    n_columns, n_rows = np.ceil(_IMAGE_PIXELS * view.extent / view.extent.max()).astype(int)
    shares = np.meshgrid((np.arange(n_columns) + 0.5) / n_columns, (np.arange(n_rows) + 0.5) / n_rows)
    lon, lat = view.to_lonlat(
        view.outline.bounds[:2] + np.stack(shares, axis=-1).reshape(-1, 2) * view.extent
    ).T
    shown = np.isfinite(lon) & (np.abs(lat) < _MERCATOR_LIMIT_DEG)
    image = np.zeros((n_rows * n_columns, 4))
    if shown.any():
        tile_cache.remove_old_tiles()
        west = view.bounds_deg[0] - 1e-6
        across = ((lon[shown] - west) % 360 + west + 180) / 360
        down = 0.5 - np.arcsinh(np.tan(np.radians(lat[shown]))) / (2 * np.pi)
        image[shown] = _sample(tiles, np.array([down, across]).clip([[0], [-1]]))
    return image.round().astype(np.uint8).reshape(n_rows, n_columns, 4)


def _sample(tiles: Tiles, places: Floats) -> Floats:
    """The colours at places given as shares of the Mercator square, down and across."""
    zoom = int(
        np.clip(np.log2(_IMAGE_PIXELS / _TILE_PIXELS / np.ptp(places, axis=1).max()) + 0.3, 0, tiles.max_zoom)
    )
    while (np.ptp(np.floor(places * 2**zoom), axis=1) + 1).prod() > _MOST_TILES:
        zoom -= 1
    places = places * 2**zoom
    first, last = np.floor(places.min(axis=1)).astype(int), np.floor(places.max(axis=1)).astype(int)
    rows = [
        np.hstack([_fetch(tiles, zoom, x % 2**zoom, y) for x in range(first[1], last[1] + 1)])
        for y in range(first[0], last[0] + 1)
    ]
    pixels = (places - first[:, np.newaxis]) * _TILE_PIXELS - 0.5
    bands = np.moveaxis(np.vstack(rows), -1, 0)
    return np.column_stack(
        [scipy.ndimage.map_coordinates(band, pixels, order=1, mode="nearest") for band in bands]
    )


def _fetch(tiles: Tiles, zoom: int, x: int, y: int) -> Any:
    url = tiles.url.replace("{z}", str(zoom)).replace("{x}", str(x)).replace("{y}", str(y))
    try:
        return tile_cache.fetch(url, _decode)
    except (OSError, HTTPException) as error:
        # The host alone is named, since the rest of the URL may hold a key.
        raise InputError(f"Could not get tiles from {urlsplit(url).hostname}: {error}.") from None


def _decode(image: bytes) -> Any:
    return np.asarray(Image.open(BytesIO(image)).convert("RGBA").resize((_TILE_PIXELS,) * 2))
