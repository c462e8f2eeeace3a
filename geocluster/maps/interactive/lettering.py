"""The names on the interactive page. `browser/labels.js` sets those that have room in the reader's window."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import shapely

from geocluster.arrays import Floats
from geocluster.maps import style
from geocluster.maps.basemap import place_towns
from geocluster.maps.cluster_labels import ClusterLabel, place_cluster_labels
from geocluster.maps.colors import ink_on
from geocluster.maps.content import MapContent
from geocluster.maps.interactive.background import first_outline
from geocluster.maps.interactive.layers import PIXELS_PER_POINT
from geocluster.maps.labels import LabelPlacer
from geocluster.maps.text import printable

NAMES, TOWNS = "Names", "Towns"

_WINDOW_PT = np.array([720, 520])
_NAME_PT, _CENTER_PT = 9, 12
_TOWN_ZOOMS = (0, 1)


def first_window(content: MapContent, zoom: int = 0) -> tuple[LabelPlacer, Callable[[Floats], Floats]]:
    """A placer for the map as a usual window shows it, and the way from projected units to its points."""
    outline = first_outline(content)
    scales = 2**zoom * _WINDOW_PT / np.ptp(shapely.get_coordinates(outline), axis=0)
    to_points = partial(np.multiply, scales if content.is_stretched else scales.min())
    return LabelPlacer(shapely.transform(outline, to_points)), to_points


def cluster_labels(content: MapContent) -> list[dict[str, Any]]:
    """The names, placed as on a static map. Those with no room there show by their centres once zoomed in."""
    scene, (placer, to_points) = content.scene, first_window(content)
    marked = scene.is_marked & np.isfinite(content.centers[:, 0])
    placer.reserve(to_points(content.centers[marked]), _CENTER_PT)
    labels = {
        each.cluster: each for each in place_cluster_labels(content, placer, to_points, _NAME_PT, _CENTER_PT)
    }
    for cluster, xy in zip(scene.centered[marked].tolist(), content.centers[marked], strict=True):
        labels.setdefault(
            cluster, ClusterLabel(cluster, xy, np.zeros(2), not scene.name(cluster).isdecimal())
        )
    inks = {color: ink_on(color) for color in set(content.colors)}
    return [
        {
            "entry": NAMES,
            "cluster": cluster,
            "text": printable(scene.name(cluster)),
            "xy": label.xy.tolist(),
            "offset_px": None
            if label.has_leader
            else (label.offset_pt * [1, -1] * PIXELS_PER_POINT).tolist(),
            "tag_ink": inks[content.colors[cluster]] if label.is_tag else None,
        }
        for cluster, label in labels.items()
        if scene.name(cluster)
    ]


def town_labels(content: MapContent) -> list[dict[str, Any]]:
    """The towns of the first view, and then those that have room once the reader zooms in."""
    towns: dict[tuple[float, float], dict[str, Any]] = {}
    is_counted = not isinstance(content.options.places, bool | None)
    for zoom in _TOWN_ZOOMS[: 1 if is_counted else None]:
        for name, (x, y), _ in place_towns(content, *first_window(content, zoom), style.TOWN_PT):
            towns.setdefault((x, y), {"entry": TOWNS, "text": name, "xy": [x, y], "least_zoom": zoom})
    return list(towns.values())
