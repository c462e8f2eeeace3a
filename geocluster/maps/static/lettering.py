"""The names on a static map: the clusters' first, and then those of the towns that still have room."""

from functools import partial
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes

from geocluster.arrays import Bools, Floats
from geocluster.maps import style
from geocluster.maps.basemap import place_towns
from geocluster.maps.cluster_labels import TAG_PADDING_EM, ClusterLabel, place_cluster_labels
from geocluster.maps.colors import ink_on
from geocluster.maps.content import MapContent
from geocluster.maps.labels import LabelPlacer
from geocluster.maps.text import annotate

_MOST_AVOIDED_POINTS = 400  # Among more points than this no label would fit, so halos keep labels legible.
_OBSTACLES = ("scale", "scale bar", "graticule label")


def in_points(ax: Axes, xy: Floats) -> Floats:
    """Where projected places are on the figure, in points from its lower left corner."""
    return ax.transData.transform(xy) * 72 / ax.figure.dpi


def draw_labels(ax: Axes, content: MapContent, shown: Bools, symbol_pt: float) -> None:
    """Label the clusters and the towns, clear of the centres that are `shown`, `symbol_pt` wide."""
    points_per_pixel, to_points = 72 / ax.figure.dpi, partial(in_points, ax)
    scene, xy = content.scene, content.centers[shown]
    placer = LabelPlacer(
        shapely.box(*ax.bbox.get_points().ravel() * points_per_pixel)
        if scene.planar
        else shapely.transform(content.view.outline, to_points)
    )
    placer.reserve(to_points(xy), 0.85 * symbol_pt)
    for artist in ax.get_children():
        if artist.get_gid() in _OBSTACLES:
            corners = artist.get_window_extent().get_points() * points_per_pixel
            placer.reserve(corners.mean(axis=0, keepdims=True), np.ptp(corners, axis=0) + 2)

    settings: dict[str, Any] = {"zorder": style.Z_LABELS, "in_layout": False}
    size_pt = float(np.clip(symbol_pt * 1.05, 5.5, 8.5))
    for label in place_cluster_labels(content, placer, to_points, size_pt, symbol_pt):
        _draw_cluster_label(ax, content, label, size_pt, settings)
    if scene.planar:
        return
    if len(content.rejected):
        placer.reserve(to_points(content.rejected), 1.4 * style.rejected_size_pt(len(content.rejected)))
    # A town's name keeps clear of the rows. Its dot need not, since a row often lies on the town itself.
    if 0 < len(content.points) <= _MOST_AVOIDED_POINTS:
        placer.reserve(
            to_points(content.points), 0.7 * style.marker_diameter_pt(len(content.points)), blocks_dots=False
        )
    towns = place_towns(content, placer, to_points, style.TOWN_PT)
    for name, place, offset in towns:
        annotate(ax, name, place, offset, style.TOWN_PT, 1.8, color=style.TOWN, gid="town", **settings)
    if towns:
        dot: dict[str, Any] = {
            "ms": style.TOWN_DOT_PT,
            "mfc": "white",
            "mec": style.TOWN,
            "mew": 0.6,
            "gid": "towns",
        }
        ax.plot(
            *np.transpose([place for _, place, _ in towns]), "o", transform=ax.transData, **dot, **settings
        )


def _draw_cluster_label(
    ax: Axes, content: MapContent, label: ClusterLabel, size_pt: float, settings: dict[str, Any]
) -> None:
    if label.has_leader:  # The tag hides the leader's end.
        line = {"arrowstyle": "-", "color": style.INK, "lw": 0.6, "shrinkA": 0, "shrinkB": 0}
        ends: dict[str, Any] = {"xy": label.xy, "xytext": label.offset_pt, "textcoords": "offset points"}
        ax.annotate("", arrowprops=line, annotation_clip=False, **ends, **settings)
    settings = {**settings, "color": style.INK, "weight": "bold", "gid": "center label"}
    if label.is_tag:
        color, shape = content.colors[label.cluster], f"round,pad={TAG_PADDING_EM},rounding_size=0.4"
        settings.update(color=ink_on(color), bbox={"boxstyle": shape, "fc": color, "ec": "white", "lw": 0.8})
    halo_pt = 0 if label.is_tag else size_pt / 3.2
    annotate(ax, content.scene.name(label.cluster), label.xy, label.offset_pt, size_pt, halo_pt, **settings)
