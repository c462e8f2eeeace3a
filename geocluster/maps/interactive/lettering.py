"""The names on the interactive page. `browser/labels.js` sets those that have room in the reader's window."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import shapely

from geocluster.arrays import Floats
from geocluster.maps.basemap import WIDEST_TOWNS_DEG, has_own_towns, ranked_towns
from geocluster.maps.colors import ink_on
from geocluster.maps.content import MapContent
from geocluster.maps.interactive.background import first_outline
from geocluster.maps.interactive.layers import Symbol, markers

NAMES, TOWNS = "Names", "Towns"

_WINDOW_PT = np.array([720, 520])
_MOST_TOWNS = 3_000


def first_window(content: MapContent) -> Callable[[Floats], Floats]:
    """The way from projected units to the points of a usual window that shows the whole map."""
    scales = _WINDOW_PT / np.ptp(shapely.get_coordinates(first_outline(content)), axis=0)
    return partial(np.multiply, scales if content.is_stretched else scales.min())


def cluster_tags(content: MapContent) -> dict[str, Any] | None:
    """How the clusters' names are set. Those that are `beside` their centres stand by them while in view."""
    scene = content.scene
    if content.options.labels is False or not any(map(scene.name, scene.present)):
        return None
    is_number = np.array([scene.name(cluster).isdecimal() for cluster in scene.centered], dtype=bool)
    is_sized = content.sizing is not None and content.sizing.of_clusters
    beside = scene.centered[scene.is_at_place | (is_number & ~content.is_stray) | is_sized]
    inks = {color: ink_on(color) for color in set(content.colors)} if content.shows_clusters else None
    return {"entry": NAMES, "beside": beside, "inks": inks}


def towns(content: MapContent, step: Floats) -> dict[str, Any] | None:
    """The towns, with the best known first. The map of a continent names them only once it is zoomed in."""
    wanted = content.options.places
    if content.scene.planar or not (has_own_towns(content) if wanted is None else wanted):
        return None
    names, xy = (each[:_MOST_TOWNS] for each in ranked_towns(content, first_window(content)))
    if not len(names):
        return None
    return markers(TOWNS, Symbol(), xy).on_grid(100 * step) | {
        "names": names.astype(object),
        "most": None if isinstance(wanted, bool | None) else int(wanted),
        "least_zoom": np.log2(content.view.span_deg / WIDEST_TOWNS_DEG) if wanted is None else -99,
    }
