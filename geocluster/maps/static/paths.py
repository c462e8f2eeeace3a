"""Draw projected geometries on matplotlib axes, as a few compound paths."""

from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path

from geocluster.arrays import Ints
from geocluster.maps.style import MOST_VECTOR_VERTICES
from geocluster.sphere.parts import Geometries, simple_lines, single_parts

# Pieces share a path, so no hairline shows where they meet; but Agg can't take a path of any size.
_GEOMETRIES_PER_PATH = 3_000


def draw_paths(
    ax: Axes,
    geometries: Geometries,
    colors: list[str],
    color_index: Ints | None = None,
    *,
    filled: bool,
    **style: Any,
) -> None:
    """Fill the polygons, or stroke the lines, each in the colour at its `color_index`."""
    parts, owner = single_parts(geometries, 2 if filled else 1, copy=False)
    names, of_color = np.unique(colors, return_inverse=True)
    name_index = np.zeros(len(parts), dtype=int) if color_index is None else of_color[color_index[owner]]
    paths, path_colors = [], []
    for index, name in enumerate(names):
        alike = parts[name_index == index]
        for start in range(0, len(alike), _GEOMETRIES_PER_PATH):
            paths.append(_compound_path(alike[start : start + _GEOMETRIES_PER_PATH]))
            path_colors.append(name)
    if not paths:
        return
    settings: dict[str, Any] = {"facecolors": path_colors, "edgecolors": "none"}
    if not filled:
        settings = {
            "facecolors": "none",
            "edgecolors": path_colors,
            "joinstyle": "round",
            "capstyle": "round",
        }
    dense = sum(map(len, paths)) > MOST_VECTOR_VERTICES
    collection = PathCollection(
        paths, transform=ax.transData, rasterized=dense, in_layout=False, **settings, **style
    )
    collection.set_snap(False)
    ax.add_collection(collection, autolim=False)


def _compound_path(parts: Geometries) -> Path:
    xy, line = shapely.get_coordinates(simple_lines(parts)[0], return_index=True)
    return Path(xy, np.where(np.diff(line, prepend=-1) != 0, Path.MOVETO, Path.LINETO))
