"""The names on a static map: the clusters' first, and then those of the towns that still have room."""

from functools import partial
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from geocluster.arrays import Floats
from geocluster.maps import style
from geocluster.maps.basemap import place_towns
from geocluster.maps.cluster_labels import TAG_PADDING_EM, ClusterLabel, place_cluster_labels
from geocluster.maps.colors import ink_on
from geocluster.maps.content import MapContent
from geocluster.maps.labels import LabelPlacer
from geocluster.maps.text import annotate

_MOST_AVOIDED_POINTS = 400  # Among more points than this no label would fit, so halos keep labels legible.
_OBSTACLES = ("scale", "scale bar", "graticule label", "legend")


def in_points(ax: Axes, xy: Floats) -> Floats:
    """Where projected places are on the figure, in points from its lower left corner."""
    return ax.transData.transform(xy) * 72 / ax.figure.dpi


def draw_labels(ax: Axes, content: MapContent, marks_pt: Floats) -> None:
    """Label the clusters and the towns, clear of the centres. `marks_pt` has their widths, or 0 if unseen."""
    points_per_pixel, to_points = 72 / ax.figure.dpi, partial(in_points, ax)
    scene, shown = content.scene, marks_pt > 0
    placer = LabelPlacer(
        shapely.box(*ax.bbox.get_points().ravel() * points_per_pixel)
        if scene.planar
        else shapely.transform(content.view.outline, to_points)
    )
    placer.reserve(to_points(content.centers[shown]), marks_pt[shown, np.newaxis])
    for artist in ax.get_children():
        if artist.get_gid() in _OBSTACLES:
            corners = artist.get_window_extent().get_points() * points_per_pixel
            placer.reserve(corners.mean(axis=0, keepdims=True), np.ptp(corners, axis=0) + 2)

    settings: dict[str, Any] = {"zorder": style.Z_LABELS, "in_layout": False}
    for label in place_cluster_labels(content, placer, to_points, marks_pt):
        _draw_cluster_label(ax, content, label, settings)
    if scene.planar:
        return
    if len(content.rejected):
        placer.reserve(to_points(content.rejected), 1.4 * style.rejected_size_pt(len(content.rejected)))
    # A town's name keeps clear of the rows. Its dot need not, since a row often lies on the town itself.
    if 0 < len(content.points) <= _MOST_AVOIDED_POINTS:
        placer.reserve(
            to_points(content.points), 0.7 * style.marker_diameter_pt(len(content.points)), blocks_dots=False
        )
    towns = place_towns(content, placer, to_points, town_pt := content.font_pt(style.TOWN_PT))
    for name, place, offset in towns:
        annotate(ax, name, place, offset, town_pt, 1.8, color=style.TOWN, gid="town", **settings)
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


def _draw_cluster_label(ax: Axes, content: MapContent, label: ClusterLabel, settings: dict[str, Any]) -> None:
    if label.has_leader:  # Leaders lie under the centres and the tags, which hide their ends.
        at_pt = in_points(ax, label.xy) + np.outer([0, 1], label.offset_pt)
        ends = ax.transData.inverted().transform(at_pt * ax.figure.dpi / 72)
        line: dict[str, Any] = {**settings, "zorder": style.Z_CENTERS - 0.2, "gid": "leader", "lw": 0.6}
        line["path_effects"] = [withStroke(linewidth=1.4, foreground="white")]
        ax.add_artist(Line2D(*ends.T, color=style.INK, transform=ax.transData, **line))
    settings = {**settings, "color": style.INK, "weight": "bold", "gid": "center label"}
    if label.is_tag:
        box = {
            "boxstyle": f"round,pad={TAG_PADDING_EM},rounding_size=0.4",
            "fc": "white",
            "ec": "0.2",
            "lw": 0.5,
        }
        if content.shows_clusters and not content.options.is_grey:
            box.update(fc=content.colors[label.cluster], ec="white", lw=0.8)
        settings.update(color=ink_on(str(box["fc"])), bbox=box)
    halo_pt = 0 if label.is_tag else label.size_pt / 3.2
    annotate(ax, label.text, label.xy, label.offset_pt, label.size_pt, halo_pt, **settings)
