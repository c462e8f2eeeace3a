"""The page's legend, as HTML. Each entry is a checkbox that hides a cluster or a layer."""

from collections.abc import Collection, Iterable

from geocluster.maps import style
from geocluster.maps.content import MapContent
from geocluster.maps.interactive.background import BASEMAP
from geocluster.maps.interactive.foreground import weight_sizes_px
from geocluster.maps.interactive.layers import CIRCLE, DASH, SQUARE, PageLayer, Symbol
from geocluster.maps.interactive.lettering import NAMES, TOWNS
from geocluster.maps.labels import readable
from geocluster.maps.text import html_text

_MOST_LISTED_CLUSTERS = 300  # The legend scrolls, so it holds more than a figure's.
_SWATCH_PX = 12
_OTHER_SYMBOLS = {
    NAMES: Symbol("none", edge=style.INK, size_px=_SWATCH_PX, shape="M-.4 .45 0-.45 .4 .45M-.25 .15h.5"),
    TOWNS: Symbol("white", edge=style.TOWN, size_px=6),
    BASEMAP: Symbol(style.SEA, edge=style.COAST, size_px=_SWATCH_PX, shape=SQUARE),
}


def legend_html(content: MapContent, layers: list[PageLayer], present: Collection[str]) -> str:
    """The clusters with their totals, the sizes of weights, and then the layers from the top down.

    `present` says which of the names, the towns and the basemap are on the page.
    """
    symbols: dict[str, Symbol] = {}
    for layer in layers:
        symbols.setdefault(layer.entry, _symbol_of(layer))
    symbols = dict(reversed(symbols.items()))
    symbols |= {entry: symbol for entry, symbol in _OTHER_SYMBOLS.items() if entry in present}
    switches = _section("Layers", (_switch(entry, entry, symbol) for entry, symbol in symbols.items()))
    return f"<aside>{_clusters(content)}{_weights(content)}{switches}</aside>"


def _clusters(content: MapContent) -> str:
    scene = content.scene
    clusters = scene.present.tolist()
    listed, shape = len(clusters) <= _MOST_LISTED_CLUSTERS, SQUARE if len(content.shape_rows) else CIRCLE
    entries = (
        _switch(str(c), scene.legend_text(c), Symbol(content.colors[c], size_px=_SWATCH_PX, shape=shape))
        for c in clusters * listed + [-1] * bool(scene.n_noise)
    )
    return _section(scene.legend_title(listed=listed), entries)


def _weights(content: MapContent) -> str:
    if not len(weights := content.key_weights(22)):
        return ""
    entries = (
        f"<div>{_swatch(Symbol('none', edge=style.MUTED, size_px=size_px))}{readable(weight)}</div>"
        for weight, size_px in zip(weights, weight_sizes_px(content, weights), strict=True)
    )
    return _section(f"Circle size: {content.scene.weight_name}", entries)


def _symbol_of(layer: PageLayer) -> Symbol:
    symbol = layer.symbol
    shape = {"areas": SQUARE, "lines": DASH, "markers": symbol.shape}[layer.kind]
    edge = None if symbol.edge == "white" else symbol.edge
    size_px = 7 if shape is None else _SWATCH_PX
    return Symbol(symbol.color or style.MUTED, symbol.opacity, size_px, edge, shape=shape)


def _section(title: str, entries: Iterable[str]) -> str:
    return f"<section><h2>{html_text(title)}</h2>{''.join(entries)}</section>"


def _switch(key: str, text: str, symbol: Symbol) -> str:
    box = f'<input type="checkbox" checked autocomplete="off" value="{html_text(key)}">'
    return f"<label>{box}{_swatch(symbol)}<span>{html_text(text)}</span></label>"


def _swatch(symbol: Symbol) -> str:
    side = max(_SWATCH_PX, round(symbol.size_px)) + 4
    return (
        f'<svg width="{side}" height="{side}"><path d="{symbol.shape or CIRCLE}" fill="{symbol.color}" '
        f'fill-opacity="{symbol.opacity}" stroke="{symbol.edge or "none"}" '
        'vector-effect="non-scaling-stroke" '
        f'transform="translate({side / 2} {side / 2}) scale({symbol.size_px:.1f})"/></svg>'
    )
