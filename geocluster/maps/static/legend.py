"""The legend of a static map: the clusters or a key to the colours, the other symbols, and a key to sizes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
from matplotlib import legend
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import offset_copy

from geocluster.arrays import Floats
from geocluster.maps import style
from geocluster.maps.colors import ink_on
from geocluster.maps.content import DrawnOverlay, MapContent
from geocluster.maps.options import LEGEND_CORNERS, is_set
from geocluster.maps.scene import EXISTING, NETWORK, REJECTED
from geocluster.maps.static.looks import Look, looks_of
from geocluster.maps.static.symbols import CENTER_SYMBOL, EXISTING_SYMBOL, REJECTED_SYMBOL, area_opacity
from geocluster.maps.text import as_typed, text_size_pt, wrapped
from geocluster.words import capitalized

Keys = dict[str, list[Any]]  # Under each heading are labelled artists.

# For each place: which point of the legend is fixed, where on the map's frame, and which way it is moved off.
_ANCHORS = {
    "right": ("upper left", (1, 1), (1, 0)),
    "left": ("upper right", (0, 1), (-1, 0)),
    "below": ("upper center", (0.5, 0), (0, -1)),
    "above": ("lower center", (0.5, 1), (0, 1)),
    "upper left": ("upper left", (0, 1), (1, -1)),
    "upper right": ("upper right", (1, 1), (-1, -1)),
    "lower left": ("lower left", (0, 0), (1, 1)),
    "lower right": ("lower right", (1, 0), (-1, 1)),
}
_HANDLE_EM, _HANDLE_PAD_EM, _COLUMN_GAP_EM, _ROW_GAP_EM = 1.4, 0.4, 1.1, 0.4
_WIDEST_BESIDE_EM, _MOST_BESIDE_SHARE = 20, 0.45


@dataclass(frozen=True)
class LegendKey:
    """One heading and its entries, in rows of `n_columns`."""

    title: str
    entries: list[Any]
    texts: list[str]
    n_columns: int
    handle_em: float
    size_pt: Floats


@dataclass(frozen=True)
class Legend:
    """Keys that are stacked at a `place`, beside or on a map of about `map_pt`."""

    keys: Keys
    place: str
    text_pt: float
    map_pt: Floats

    @property
    def is_wide(self) -> bool:
        """Whether the entries run across the figure, and not down it."""
        return self.place in ("below", "above")

    @cached_property
    def _keys(self) -> list[LegendKey]:
        return [self._arranged(title, entries) for title, entries in self.keys.items() if entries]

    def _arranged(self, title: str, entries: list[Any]) -> LegendKey:
        """Wrap the text, and choose the fewest rows that fit across the map or fewest columns down it."""
        em, (width_pt, height_pt) = self.text_pt, self.map_pt
        if not self.is_wide:
            width_pt = min(_WIDEST_BESIDE_EM * em, _MOST_BESIDE_SHARE * width_pt + 3 * em)
        handle_em = max(
            0.9, *(entry.get_markersize() / em for entry in entries if isinstance(entry, Line2D)), 0
        )
        handle_pt = (max(_HANDLE_EM, handle_em) + _HANDLE_PAD_EM) * em
        title = wrapped(title, em, width_pt)
        texts = [wrapped(entry.get_label(), em, width_pt - handle_pt) for entry in entries]
        sizes_pt = np.array([text_size_pt(text, em) for text in texts]).clip((0, handle_em * em))
        sizes_pt += (handle_pt + _COLUMN_GAP_EM * em, _ROW_GAP_EM * em)
        title_pt = (text_size_pt(title, em) + np.array([0, _ROW_GAP_EM * em])) * bool(title)
        n_entries = len(entries)
        for n_rows in range(1, n_entries + 1) if self.is_wide else range(n_entries, 0, -1):
            n_columns = -(-n_entries // n_rows)
            # Matplotlib fills columns first, but a wide, low legend is read along its rows.
            order = sorted(range(n_entries), key=lambda at: at % n_columns * self.is_wide)
            columns = np.array_split(sizes_pt[order], n_columns)
            wide_pt = sum(column[:, 0].max() for column in columns) - _COLUMN_GAP_EM * em
            high_pt = max(column[:, 1].sum() for column in columns) + title_pt[1]
            if wide_pt <= width_pt if self.is_wide else high_pt <= max(height_pt, 8 * em):
                break
        entries, texts = [entries[at] for at in order], [texts[at] for at in order]
        size_pt = np.array([max(wide_pt, title_pt[0]), high_pt])
        return LegendKey(title, entries, texts, n_columns, handle_em, size_pt)

    @property
    def room_pt(self) -> Floats:
        """About how much width and height the legend adds to the map."""
        if not self._keys or self.place in LEGEND_CORNERS:
            return np.zeros(2)
        widths_pt, heights_pt = np.transpose([key.size_pt for key in self._keys])
        return np.array([0, heights_pt.sum()] if self.is_wide else [widths_pt.max() + 10, 0])

    def draw(self, ax: Axes, gap_pt: float) -> None:
        """Put the legend this far from the frame."""
        (loc, anchor, away), is_inside = _ANCHORS[self.place], self.place in LEGEND_CORNERS
        shift_pt, way = np.multiply(away, 4.0 if is_inside else float(gap_pt)), 1 if "lower" in loc else -1
        for at, key in enumerate(self._keys[::-way]):
            made = legend.Legend(
                ax,
                key.entries,
                key.texts,
                title=key.title,
                loc=cast(Any, loc),
                bbox_to_anchor=anchor,
                bbox_transform=offset_copy(
                    ax.transAxes, ax.get_figure(root=True), shift_pt[0], shift_pt[1], units="points"
                ),
                ncols=key.n_columns,
                alignment="center" if self.is_wide else "left",
                fontsize=self.text_pt,
                title_fontsize=self.text_pt,
                labelcolor=style.INK,
                frameon=is_inside,
                facecolor="white",
                edgecolor="none",
                framealpha=0.9,
                borderaxespad=0,
                borderpad=0.4 * is_inside,
                handlelength=max(_HANDLE_EM, key.handle_em),
                handleheight=key.handle_em,
                handletextpad=_HANDLE_PAD_EM,
                labelspacing=_ROW_GAP_EM,
                columnspacing=_COLUMN_GAP_EM,
            )
            made.get_title().set_color(style.MUTED)
            for text in (made.get_title(), *made.get_texts()):
                as_typed(text)
            made.set(gid="legend", zorder=style.Z_LABELS)
            if at:
                ax.add_artist(made).set_clip_on(False)
            else:
                ax.legend_ = made
            shift_pt[1] += way * (made.get_window_extent().height * 72 / ax.figure.dpi + 0.6 * self.text_pt)


def legend_keys(contents: Sequence[MapContent], *, listed: bool = True, others: Sequence[Any] = ()) -> Keys:
    """What the legend of one or several maps holds. Clusters that aren't `listed` are counted."""
    keys: Keys = {}
    for content in contents if contents[0].options.legend else ():
        has_totals = len(contents) == 1 and not content.options.panels
        for title, entries in _keys_of(content, listed, has_totals):
            known = {entry.get_label() for entry in keys.setdefault(title, [])}
            keys[title] += [entry for entry in entries if entry.get_label() not in known]
    for entries in [*keys.values()][:1]:
        entries += others
        entries.sort(key=lambda entry: entry.get_gid() != "class")
    return keys


def _keys_of(content: MapContent, listed: bool, has_totals: bool) -> Iterator[tuple[str, list[Any]]]:
    scene, shading, is_grey = content.scene, content.shading, content.options.is_grey
    looks, opacity = looks_of(shading, is_grey), area_opacity(content)
    kind = "marker" if not len(content.shape_rows) else "area" if len(content.polygon_shapes[1]) else "line"
    if content.shows_clusters:
        listed &= len(scene.present) <= style.MOST_LISTED_CLUSTERS
        classes = [*(scene.present if listed else ()), *[-1] * bool(scene.n_noise)]
        names = {each: scene.legend_text(each, has_total=has_totals) for each in classes}
        title = scene.legend_title(listed=listed, has_totals=has_totals)
    else:
        is_drawn = len(content.point_rows) or len(content.shape_rows)
        title, names = (shading.title, shading.entries(scene.located)) if is_drawn else ("", {})
    entries = [_swatch(content, name, looks[at], kind, opacity, at < 0) for at, name in names.items()]
    if entries or content.shows_clusters:
        yield title, entries
    for each in content.overlays:
        if each.overlay.color is each.shading:
            looks, kind = looks_of(each.shading, is_grey), "area" if len(each.areas.fills) else "line"
            named, opacity = each.shading.entries().items(), each.overlay.opacity
            yield each.shading.title, [_swatch(content, name, looks[at], kind, opacity) for at, name in named]
    if (sizing := content.sizing) is not None:
        circle: dict[str, Any] = {"marker": "o", "ls": "none", "mfc": "none", "mec": style.MUTED, "mew": 0.7}
        sizes_pt = {text: float(sizing.diameters_pt(np.array(value))) for text, value in sizing.key.items()}
        yield (
            f"Size: {sizing.title}",
            [Line2D([], [], ms=each, label=text, **circle) for text, each in sizes_pt.items()],
        )
    yield title if content.shows_clusters else "", [*_symbols(content)]


def _swatch(
    content: MapContent, name: str, look: Look, kind: str, opacity: float, is_small: bool = False
) -> Any:
    settings: dict[str, Any] = {"label": name, "gid": "class"}
    if kind == "area":
        settings.update(fc=to_rgba(look.fill, opacity), ec=ink_on(look.fill), hatch=look.hatch)
        return Patch(lw=0.4 * content.options.is_grey, hatch_linewidth=style.HATCH_PT, **settings)
    if kind == "line":
        return Line2D([], [], color=look.line, lw=1.6, ls=look.dashes, dash_capstyle="round", **settings)
    settings.update(ms=content.text_pt * (0.5 if is_small else 0.8), mec=look.edge, mew=0.5)
    return Line2D([], [], color=look.color, marker=look.marker, ls="none", **settings)


def _symbols(content: MapContent) -> Iterator[Any]:
    """The entries for centres, sites, roads, outlines and overlays."""
    scene, em = content.scene, content.text_pt
    for name, _ in () if content.sizing and content.sizing.of_clusters else scene.center_groups:
        symbol, size_em = (EXISTING_SYMBOL, 0.8) if name == EXISTING else (CENTER_SYMBOL, 0.9)
        yield Line2D([], [], ms=size_em * em, mew=0.6, label=name, **symbol)
    if len(content.rejected):
        yield Line2D([], [], ms=0.53 * em, label=REJECTED, **REJECTED_SYMBOL)
    if scene.network is not None:
        yield Line2D([], [], color=style.ROAD, lw=0.8, label=NETWORK)
    if not content.shows_clusters and (is_set(content.options.territories) or is_set(content.options.hulls)):
        yield Patch(fc="none", ec=style.TOWN, lw=0.9, label=capitalized(scene.words.cluster.one))
    named = [
        each for each in content.overlays if each.overlay.name and each.overlay.color is not each.shading
    ]
    yield from map(_overlay_symbol, named)


def _overlay_symbol(drawn: DrawnOverlay) -> Any:
    overlay = drawn.overlay
    color = drawn.shading.colors[0] if overlay.clusters is None else style.MUTED
    if len(drawn.areas.fills):
        settings: dict[str, Any] = {
            "hatch": overlay.hatch,
            "hatch_linewidth": style.HATCH_PT,
            "lw": overlay.line_pt,
        }
        return Patch(fc=to_rgba(color, overlay.opacity), ec=color, label=overlay.name, **settings)
    if len(drawn.lines[0]):
        return Line2D([], [], color=color, lw=max(overlay.line_pt, 0.8), label=overlay.name)
    return Line2D([], [], marker="o", ms=5, ls="none", mfc="none", mec=color, mew=0.8, label=overlay.name)
