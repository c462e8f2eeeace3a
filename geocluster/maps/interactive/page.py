"""Put the interactive page together: its captions, legend, scripts and data, in one file.

Users' text reaches the page only escaped or as JSON, and the scripts set it only as `textContent`.
"""

from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from importlib.resources.abc import Traversable
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from geocluster.errors import InputError
from geocluster.keywords import Drawing
from geocluster.maps.basemap import Basemap, choose_basemap
from geocluster.maps.content import MapContent
from geocluster.maps.interactive import background
from geocluster.maps.interactive.foreground import data_layers
from geocluster.maps.interactive.legend import legend_html
from geocluster.maps.interactive.lettering import NAMES, TOWNS, cluster_tags, towns
from geocluster.maps.interactive.packing import to_json
from geocluster.maps.interactive.tooltips import Told
from geocluster.maps.options import MapOptions, is_set, read_options
from geocluster.maps.scene import Scene
from geocluster.maps.text import html_text, printable
from geocluster.staging import staged
from geocluster.words import capitalized

MOST_ROWS = 1_000_000

_LEAFLET, _OURS = files("xstatic.pkg.leaflet") / "data", files(__package__) / "browser"
_SCRIPTS = ("unpack", "paint", "tooltip", "ownership", "labels", "switches", "search", "scale", "map")
_SCALES_ACROSS = 31
_GRID_STEP_M = 0.05
_LEAST_STEPS_ACROSS = 2**17
_PLANAR_STEPS_ACROSS = 2**28


@dataclass(frozen=True)
class InteractiveMap:
    """A web page that holds its own scripts and basemap. As a notebook cell's value, it shows itself."""

    html: str = field(repr=False)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page."""
        with staged(Path(path).expanduser()) as draft:
            draft.write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        frame = 'title="Map of clusters" style="width:100%;height:600px;border:none"'
        return f'<div><iframe {frame} srcdoc="{escape(self.html)}"></iframe></div>'


def explore(scene: Scene, **given: Unpack[Drawing]) -> InteractiveMap:
    """A map with tooltips and layer toggles. It takes the same options as `draw_map`."""
    options = read_options(scene, given, interactive=True)
    if len(scene.located) > MOST_ROWS:
        raise InputError(
            f"An interactive map holds up to {MOST_ROWS:,} points, and there are {len(scene.located):,}. "
            "Save a PNG, SVG or PDF instead."
        )
    content = MapContent(scene, options)
    if not scene.planar:
        content = MapContent(scene, options, fixed_view=background.page_view(content))
    told = Told.of(content.scene, options.tooltip)
    data = [layer for layer in data_layers(content, told) if len(layer.xy)]
    basemap = Basemap("white") if scene.planar else choose_basemap(content)
    under = [layer for layer in background.basemap_layers(content, basemap) if len(layer.xy)]
    tiles = background.tile_source(content) if is_set(options.tiles) else None
    layers = under + [layer for layer in data if layer.kind != "markers"]
    layers += [background.margin(content.view)] if under and not tiles else []
    layers += [layer for layer in data if layer.kind == "markers"]
    frame = _frame(content)
    tags, places = cluster_tags(content), towns(content, np.array(frame["step"]))
    page_data = {
        **frame,
        "background": "white" if under else basemap.color,
        "noun": capitalized(scene.words.cluster.one),
        "has_ids": scene.id_column is not None,
        "searched": told.searched,
        "colors": content.colors,
        "names": [*map(printable, [*map(scene.name, range(len(scene.centers))), scene.noise_name])],
        "layers": [layer.on_grid(np.array(frame["step"])) for layer in layers],
        "tags": tags,
        "towns": places,
        "tiles": tiles,
    }
    parts = {NAMES: tags, TOWNS: places, background.BASEMAP: under or tiles}
    legend = legend_html(content, data, [entry for entry, part in parts.items() if part])
    sources = " · ".join(content.credits(basemap.credit))
    return InteractiveMap(_document(options, legend if options.legend else "", sources, page_data))


def _frame(content: MapContent) -> dict[str, Any]:
    """What the page first shows, the grid that coordinates are rounded to, and its scale."""
    bounds = background.first_outline(content).bounds
    if content.scene.planar:
        steps = np.subtract(bounds[2:], bounds[:2]) / _PLANAR_STEPS_ACROSS
        return {"bounds": bounds, "step": [*steps], "has_axes": True, "is_stretched": content.is_stretched}
    view, scene = content.view, content.scene
    step = min(_GRID_STEP_M * background.units_per_metre(view), view.extent.max() / _LEAST_STEPS_ACROSS)
    return {"bounds": bounds, "step": [step, step], "scales": _scales(content) if scene.on_earth else None}


def _scales(content: MapContent) -> dict[str, Any]:
    """Metres per unit on a lattice over the map, in rows from the bottom, for the scale bar."""
    view = content.view.surroundings or content.view
    west, south, east, north = bounds = view.outline.bounds
    shares = (np.arange(_SCALES_ACROSS) + 0.5) / _SCALES_ACROSS
    x, y = np.meshgrid(west + shares * (east - west), south + shares * (north - south))
    metres = view.metres_across(np.column_stack([x.ravel(), y.ravel()]), content.scene.geod)
    return {"bounds": bounds, "side": _SCALES_ACROSS, "metres": [float(f"{each:.4g}") for each in metres]}


def _document(options: MapOptions, legend: str, sources: str, page_data: dict[str, Any]) -> str:
    # With this policy, the browser refuses every request but those for tiles.
    images = "data: http: https:" if page_data["tiles"] else "data:"
    policy = f"default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src {images}"
    # Tile servers ask for a Referer, which the site that hosts the page may have switched off.
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="referrer" content="strict-origin">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
{_element("title", options.title or "Map of clusters")}
<style>{_read(_LEAFLET, "leaflet.css")}{_read(_OURS, "page.css")}</style>
</head>
<body>
<header>{_element("h1", options.title)}{_element("p", options.subtitle)}</header>
<main id="map" aria-busy="true"><noscript>Open this file in a web browser to see the map.</noscript>
<p class="keys">Arrow keys move the map. Enter reads what is nearest its middle, and then the next.</p></main>
{legend}
<footer>{_element("p", options.credit)}{_element("p", sources)}</footer>
<script id="contents" type="application/json">{to_json(page_data)}</script>
<script>{_read(_LEAFLET, "leaflet.js")}</script>
<script>{_read(_OURS, *(f"{name}.js" for name in _SCRIPTS))}</script>
</body>
</html>
"""


def _element(tag: str, text: str | None) -> str:
    return f"<{tag}>{html_text(text)}</{tag}>" if text else ""


def _read(folder: Traversable, *names: str) -> str:
    return "\n".join(folder.joinpath(name).read_text(encoding="utf-8") for name in names)
