"""The page's legend, as HTML. Each entry is a checkbox that hides a cluster or a layer."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np
from matplotlib.colors import to_hex

from geocluster.maps import style
from geocluster.maps.content import MapContent
from geocluster.maps.interactive.background import BASEMAP
from geocluster.maps.interactive.foreground import value_sizes_px
from geocluster.maps.interactive.layers import CIRCLE, DASH, SQUARE, PageLayer, Symbol
from geocluster.maps.interactive.lettering import NAMES, TOWNS
from geocluster.maps.labels import in_full
from geocluster.maps.text import html_text

_MOST_LISTED_CLUSTERS = 300  # The legend scrolls, so it holds more than a figure's.
_SWATCH_PX = 12
_HATCHING = f"{SQUARE}M-.42 0 0-.42M-.42 .42 .42-.42M0 .42 .42 0"
_OTHER_SYMBOLS = {
    NAMES: Symbol("none", edge=style.INK, size_px=_SWATCH_PX, shape="M-.4 .45 0-.45 .4 .45M-.25 .15h.5"),
    TOWNS: Symbol("white", edge=style.TOWN, size_px=6),
    BASEMAP: Symbol(style.SEA, edge=style.COAST, size_px=_SWATCH_PX, shape=SQUARE),
}


def legend_html(content: MapContent, layers: list[PageLayer], present: Collection[str]) -> str:
    """Colours, the clusters with their totals, sizes, and then the layers from the top down.

    `present` says which of the names, the towns and the basemap are on the page.
    """
    symbols: dict[str, Symbol] = {}
    for layer in layers:
        symbols.setdefault(layer.entry, _symbol_of(layer))
    symbols = dict(reversed(symbols.items()))
    symbols |= {entry: symbol for entry, symbol in _OTHER_SYMBOLS.items() if entry in present}
    switches = _section("Layers", (_switch(entry, entry, symbol) for entry, symbol in symbols.items()))
    return f"<aside>{''.join(_keys(content))}{_clusters(content)}{_sizes(content)}{switches}</aside>"


def _keys(content: MapContent) -> Iterator[str]:
    """What the colours mean, where they aren't the clusters'."""
    shape = SQUARE if len(content.shape_rows) else CIRCLE
    is_shaded = not content.shows_clusters and len(content.point_rows) + len(content.shape_rows)
    keys = [(content.shading, content.scene.located, shape, 1.0)] if is_shaded else []
    for overlay, shading, *_ in content.overlays:
        keys += [(shading, np.arange(len(shading.classes)), SQUARE, overlay.opacity)] * (
            overlay.color is shading
        )
    for shading, rows, shape, opacity in keys:
        entries = (
            _entry(name, Symbol(to_hex(shading.palette[at]), opacity, _SWATCH_PX, shape=shape))
            for at, name in shading.entries(rows).items()
        )
        yield _section(shading.title, entries)


def _clusters(content: MapContent) -> str:
    scene = content.scene
    clusters = scene.present.tolist()
    listed, shape = len(clusters) <= _MOST_LISTED_CLUSTERS, SQUARE if len(content.shape_rows) else CIRCLE
    entries = []
    for cluster in clusters * listed + [-1] * bool(scene.n_noise):
        symbol = Symbol(content.colors[cluster], size_px=_SWATCH_PX, shape=shape)
        text = scene.legend_text(cluster, is_exact=True)
        name = html_text(scene.noise_name if cluster < 0 else scene.name(cluster))
        only = f'<button value="{cluster}" aria-label="Show only {name}">only</button>'
        entries.append(
            f"<div>{_switch(str(cluster), text, symbol if content.shows_clusters else None)}{only}</div>"
        )
    if listed and clusters:
        entries.append(
            f"<div><strong>Total: {in_full(scene.totals.sum())}</strong><button>Show all</button></div>"
        )
    return _section(scene.legend_title(listed=listed), entries)


def _sizes(content: MapContent) -> str:
    if (sizing := content.sizing) is None:
        return ""
    sizes_px = value_sizes_px(sizing, np.array([*sizing.key.values()]))
    entries = (
        _entry(text, Symbol("none", edge=style.MUTED, size_px=size_px))
        for text, size_px in zip(sizing.key, sizes_px, strict=True)
    )
    return _section(f"Circle size: {sizing.title}", entries)


def _symbol_of(layer: PageLayer) -> Symbol:
    symbol = layer.symbol
    if symbol.is_hatched or symbol.is_hollow:
        return Symbol("none", size_px=_SWATCH_PX, edge=style.INK, shape=symbol.shape or _HATCHING)
    shape = {"areas": SQUARE, "lines": DASH, "markers": symbol.shape}[layer.kind]
    color, edge = (None if each == "white" else each for each in (symbol.color, symbol.edge))
    size_px = 7 if shape is None else _SWATCH_PX
    return Symbol(
        symbol.color if edge and symbol.color else color or style.MUTED,
        symbol.opacity,
        size_px,
        edge,
        shape=shape,
    )


def _entry(text: str, symbol: Symbol) -> str:
    return f"<div>{_swatch(symbol)}{html_text(text)}</div>"


def _section(title: str, entries: Iterable[str]) -> str:
    return f"<section><h2>{html_text(title)}</h2>{''.join(entries)}</section>"


def _switch(key: str, text: str, symbol: Symbol | None) -> str:
    box = f'<input type="checkbox" checked autocomplete="off" value="{html_text(key)}">'
    return f"<label>{box}{_swatch(symbol) if symbol else ''}<span>{html_text(text)}</span></label>"


def _swatch(symbol: Symbol) -> str:
    side = max(_SWATCH_PX, round(symbol.size_px)) + 4
    return (
        f'<svg width="{side}" height="{side}"><path d="{symbol.shape or CIRCLE}" fill="{symbol.color}" '
        f'fill-opacity="{symbol.opacity}" stroke="{symbol.edge or "none"}" '
        'vector-effect="non-scaling-stroke" '
        f'transform="translate({side / 2} {side / 2}) scale({symbol.size_px:.1f})"/></svg>'
    )
