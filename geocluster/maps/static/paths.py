"""Draw projected geometries on matplotlib axes, as a few compound paths."""

from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path
from numpy.typing import ArrayLike

from geocluster.maps.style import HATCH_PT, MOST_VECTOR_VERTICES
from geocluster.sphere.parts import Geometries, single_parts
from geocluster.threads import chunks

# Pieces share a path, so no hairline shows where they meet; but Agg can't take a path of any size.
_GEOMETRIES_PER_PATH = 3_000


def draw_fills(ax: Axes, name: str, geometries: Geometries, colors: ArrayLike, **style: Any) -> None:
    """Fill the polygons, with no outline. `colors` is one colour, or one for each geometry."""
    paths, path_colors = _paths_by_color(geometries, 2, colors)
    _add(ax, paths, gid=name, facecolors=path_colors, edgecolors="none", **style)


def draw_hatching(ax: Axes, geometries: Geometries, hatch: str, color: str, **style: Any) -> None:
    """Hatch the polygons, with no fill and no outline."""
    style.update(hatch=hatch, hatch_linewidth=HATCH_PT, lw=0)
    _add(ax, _paths_by_color(geometries, 2, color)[0], gid="hatching", fc="none", ec=color, **style)


def draw_lines(ax: Axes, name: str, geometries: Geometries, colors: ArrayLike, **style: Any) -> None:
    """Stroke the lines. `colors` is one colour, or one for each geometry."""
    paths, path_colors = _paths_by_color(geometries, 1, colors)
    style.update(joinstyle="round", capstyle="round")
    _add(ax, paths, gid=name, facecolors="none", edgecolors=path_colors, **style)


def _add(ax: Axes, paths: list[Path], **style: Any) -> None:
    if paths:
        is_dense = sum(map(len, paths)) > MOST_VECTOR_VERTICES
        style.update(transform=ax.transData, rasterized=is_dense, in_layout=False, snap=False)
        ax.add_collection(PathCollection(paths, **style), autolim=False)


def _paths_by_color(geometries: Geometries, dimension: int, colors: Any) -> tuple[list[Path], list[str]]:
    parts, owner = single_parts(geometries, dimension, copy=False)
    names, of_part = np.unique(np.broadcast_to(colors, len(geometries))[owner], return_inverse=True)
    paths, path_colors = [], []
    for index, name in enumerate(names):
        alike = parts[of_part == index]
        for batch in chunks(len(alike), _GEOMETRIES_PER_PATH):
            paths.append(_compound_path(alike[batch]))
            path_colors.append(name)
    return paths, path_colors


def _compound_path(parts: Geometries) -> Path:
    # Taking rings out of a polygon copies them, so it is done only where there are holes.
    has_holes = shapely.get_num_interior_rings(parts) > 0
    lines = np.concatenate([parts[~has_holes], shapely.get_rings(parts[has_holes])])
    xy, line = shapely.get_coordinates(lines, return_index=True)
    return Path(xy, np.where(np.diff(line, prepend=-1) != 0, Path.MOVETO, Path.LINETO))
