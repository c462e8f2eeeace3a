"""The legend of a static map: clusters with their sizes while they fit, noise, centres and weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from geocluster.maps import style
from geocluster.maps.content import MapContent
from geocluster.maps.labels import readable
from geocluster.maps.scene import EXISTING, NETWORK, REJECTED
from geocluster.maps.static.symbols import CENTER_SYMBOL, EXISTING_SYMBOL, REJECTED_SYMBOL
from geocluster.maps.text import as_typed, text_size_pt

_ROW_PT = 1.55 * style.TEXT_PT


@dataclass(frozen=True)
class Legend:
    """The legend's entries, and whether they go below the map or beside it."""

    title: str
    entries: list[Line2D]
    below: bool

    @property
    def _column_pt(self) -> float:
        return 3.1 * style.TEXT_PT + max(
            text_size_pt(str(entry.get_label()), style.TEXT_PT)[0] for entry in self.entries
        )

    def _n_columns(self, map_size_pt: Any) -> int:
        if self.below:
            n_rows = np.ceil(len(self.entries) / max(1, map_size_pt[0] // self._column_pt))
            return int(np.ceil(len(self.entries) / n_rows))
        return int(np.ceil(len(self.entries) / max(1, map_size_pt[1] // _ROW_PT - 1)))

    def room_pt(self, map_size_pt: Any) -> tuple[float, float]:
        """About how much width and height the legend adds to a map of this size."""
        if not self.entries:
            return 0, 0
        n_columns = self._n_columns(map_size_pt)
        if self.below:
            return 0, _ROW_PT * (np.ceil(len(self.entries) / n_columns) + 1)
        return max(n_columns * self._column_pt, text_size_pt(self.title, style.TEXT_PT)[0]) + 10, 0

    def draw(self, ax: Axes, map_size_pt: Any, gap_beside_pt: float, gap_below_pt: float) -> None:
        """Put the legend outside the axes."""
        if not self.entries:
            return
        shift = (0, -gap_below_pt) if self.below else (gap_beside_pt, 0)
        n_columns = self._n_columns(map_size_pt)
        # Matplotlib fills columns first; a wide, low legend is read along its rows.
        order = sorted(range(len(self.entries)), key=lambda index: index % n_columns if self.below else 0)
        legend = ax.legend(
            [self.entries[index] for index in order],
            [str(self.entries[index].get_label()) for index in order],
            title=self.title,
            loc="upper center" if self.below else "upper left",
            bbox_to_anchor=(0.5, 0) if self.below else (1, 1),
            bbox_transform=offset_copy(
                ax.transAxes, ax.get_figure(root=True), shift[0], shift[1], units="points"
            ),
            ncols=n_columns,
            alignment="center" if self.below else "left",
            fontsize=style.TEXT_PT,
            title_fontsize=style.TEXT_PT,
            labelcolor=style.INK,
            frameon=False,
            borderaxespad=0,
            borderpad=0,
            handlelength=1.6,
            handletextpad=0.3,
            columnspacing=1.1,
        )
        legend.get_title().set_color(style.MUTED)
        for text in (legend.get_title(), *legend.get_texts()):
            as_typed(text)


def make_legend(content: MapContent, others: list[Any], *, below: bool, listed: bool = True) -> Legend:
    """The legend, ending in the `others` labelled on the axes. Many clusters are counted, not listed."""
    scene = content.scene
    if not content.options.legend:
        return Legend("", [], below)
    settings: dict[str, Any] = {
        "marker": "s" if len(content.shape_rows) else "o",
        "ms": 7,
        "mew": 0,
        "ls": "none",
    }
    clusters = scene.present
    listed = listed and len(clusters) <= style.MOST_LISTED_CLUSTERS
    title, entries = scene.legend_title(listed=listed), []
    if listed:
        entries += [
            Line2D([], [], color=content.colors[c], label=scene.legend_text(c), **settings) for c in clusters
        ]
    if scene.n_noise:
        entries.append(
            Line2D([], [], color=content.colors[-1], label=scene.legend_text(-1), **{**settings, "ms": 5})
        )
    for name, _ in scene.center_groups:
        symbol, size_pt = (EXISTING_SYMBOL, 7) if name == EXISTING else (CENTER_SYMBOL, 8)
        entries.append(Line2D([], [], ms=size_pt, mew=0.6, label=name, **symbol))
    if len(content.rejected):
        entries.append(Line2D([], [], ms=4.5, label=REJECTED, **REJECTED_SYMBOL))
    if scene.network is not None:
        entries.append(Line2D([], [], color=style.ROAD, lw=0.8, label=NETWORK))
    below = below or not listed
    # Below the map, one long entry would widen its whole column, so the title names the weight.
    weights = _weight_entries(content, "" if below else f"{scene.weight_name}: ")
    if weights and below:
        title += f" · circle size: {scene.weight_name}"
    return Legend(title, entries + weights + others, below)


def _weight_entries(content: MapContent, prefix: str) -> list[Line2D]:
    """Circles for round weights, the largest of which fits in a row of the legend."""
    if not len(rounds := content.key_weights(_ROW_PT)):
        return []
    settings: dict[str, Any] = {"marker": "o", "ls": "none", "mfc": "none", "mec": style.MUTED, "mew": 0.7}
    return [
        Line2D([], [], ms=diameter_pt, label=f"{prefix}{readable(weight)}", **settings)
        for weight, diameter_pt in zip(rounds, content.diameters_pt(rounds), strict=True)
    ]
