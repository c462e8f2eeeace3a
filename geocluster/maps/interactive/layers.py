"""Areas, lines and markers in the form that `browser/paint.js` draws."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import shapely

from geocluster.arrays import Floats, Ints
from geocluster.maps.interactive.tooltips import Tooltips
from geocluster.sphere.parts import Geometries, single_parts

PIXELS_PER_POINT = 4 / 3

# These are SVG paths, one unit wide, for both the map and its legend.
CIRCLE = "M-.5 0a.5 .5 0 1 0 1 0a.5 .5 0 1 0-1 0"
SQUARE = "M-.42-.42h.84v.84h-.84z"
DIAMOND = "M0-.6 .6 0 0 .6-.6 0z"
CROSS = "M-.25-.5 0-.25 .25-.5 .5-.25 .25 0 .5 .25 .25 .5 0 .25-.25 .5-.5 .25-.25 0-.5-.25z"
DASH = "M-.6-.08h1.2v.16h-1.2z"

_MOST_STEPS = 2**30


@dataclass(frozen=True)
class Symbol:
    """How a layer looks. With no `color`, features have their own. A line's size is its width."""

    color: str | None = None
    opacity: float = 1.0
    size_px: float = 1.0
    edge: str | None = None
    edge_px: float = 0.0
    shape: str | None = None
    is_hatched: bool = False
    is_hollow: bool = False


@dataclass(frozen=True)
class PageLayer:
    """Features in projected units, drawn in order.

    Attributes:
        entry: the legend entry that hides the layer.
        xy: the markers' places, or the vertices of every path.
        path_ends: where in `xy` each line or ring ends.
        feature_ends: where in `path_ends` each feature ends.
        cluster: each feature's cluster, whose own legend entry hides it too.
        classes: each feature's place in the `palette`, if it doesn't take its cluster's colour.
        row: each feature's row, since a row may be drawn in several parts.
        role: what the features are, to the search and to the placing of names.
        sizes_px: each marker's size, if they differ.
        grows_to_px: how large the symbol becomes as the reader zooms in.
        accuracy: how far off the layer may be, in projected units, if it is generalised.
    """

    kind: Literal["areas", "lines", "markers"]
    entry: str
    symbol: Symbol
    xy: Floats
    path_ends: Ints | None = None
    feature_ends: Ints | None = None
    cluster: Ints | None = None
    classes: Ints | None = None
    palette: list[str] | None = None
    row: Ints | None = None
    role: Literal["rows", "sites", "territories"] | None = None
    sizes_px: Floats | None = None
    tooltips: Tooltips | None = None
    grows_to_px: float = 0.0
    accuracy: float = 0.0

    def on_grid(self, least_step: Floats) -> dict[str, Any]:
        """The layer for `to_json`, with coordinates as whole steps from an origin."""
        origin, span = np.array([(column.min(), np.ptp(column)) for column in self.xy.T]).T
        step = np.maximum(np.maximum(least_step, self.accuracy / 50), span / _MOST_STEPS)
        x, y = np.rint((self.xy - origin) / step).astype(np.int32).T
        return {
            **vars(self.symbol),
            **{name: value for name, value in vars(self).items() if name not in ("symbol", "xy", "sizes_px")},
            "x": {"origin": origin[0], "step": step[0], "steps": x},
            "y": {"origin": origin[1], "step": step[1], "steps": y},
            "sizes_tenth_px": None if self.sizes_px is None else np.rint(10 * self.sizes_px).astype(int),
        }


def markers(entry: str, symbol: Symbol, xy: Floats, **fields: Any) -> PageLayer:
    """A marker at each place that the projection can show. Arrays have a value for each place."""
    shown = np.flatnonzero(np.isfinite(xy).all(axis=1))
    return _with_columns(PageLayer("markers", entry, symbol, xy[shown]), shown, **fields)


def paths(
    kind: Literal["areas", "lines"], entry: str, symbol: Symbol, geometries: Geometries, **fields: Any
) -> PageLayer:
    """The polygons, or else the lines, among the geometries. Arrays have a value for each geometry."""
    parts, owner = single_parts(geometries, 2 if kind == "areas" else 1)
    n_paths = 1 + shapely.get_num_interior_rings(parts)
    # Taking rings out of a polygon copies them, so it is done only where there are holes.
    lengths, has_holes = np.repeat(shapely.get_num_coordinates(parts), n_paths), n_paths > 1
    lengths[np.repeat(has_holes, n_paths)] = shapely.get_num_coordinates(shapely.get_rings(parts[has_holes]))
    layer = PageLayer(kind, entry, symbol, shapely.get_coordinates(parts), lengths.cumsum(), n_paths.cumsum())
    return _with_columns(layer, owner, **fields)


def _with_columns(
    layer: PageLayer, chosen: Ints, tooltips: Tooltips | None = None, **fields: Any
) -> PageLayer:
    fields = {name: each[chosen] if isinstance(each, np.ndarray) else each for name, each in fields.items()}
    return replace(
        layer,
        tooltips=None if tooltips is None else [(title, texts[chosen]) for title, texts in tooltips],
        **fields,
    )
