"""Maps that show a method at work: the centres' paths, a similarity graph, and methods side by side."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Unpack, overload

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import sparse

from geocluster.arrays import Floats
from geocluster.errors import InputError
from geocluster.keywords import Drawing
from geocluster.maps import style
from geocluster.maps.content import MapContent
from geocluster.maps.options import read_options
from geocluster.maps.scene import Scene
from geocluster.maps.static import symbols
from geocluster.maps.static.composition import (
    add_axes,
    compose,
    new_axes,
    prepare,
    pyplot_figure,
)
from geocluster.maps.static.elements import draw_credit
from geocluster.maps.static.panel import Panel, finish
from geocluster.maps.static.paths import draw_lines
from geocluster.maps.text import as_typed, set_title, wrapped

_MOST_PANELS = 24
_STRENGTHS = 4


@overload
def plot_center_paths(
    scene: Scene,
    paths: Floats,
    ax: Axes | None = None,
    *,
    step: int | None = None,
    **options: Unpack[Drawing],
) -> Axes: ...
@overload
def plot_center_paths(
    scene: Scene, paths: Floats, ax: None = None, *, step: Iterable[int], **options: Unpack[Drawing]
) -> Figure: ...
def plot_center_paths(
    scene: Scene, paths: Floats, ax: Any = None, *, step: Any = None, **options: Unpack[Drawing]
) -> Axes | Figure:
    """Map the way that each centre took. `paths` is (steps, k, 2), and starts with the seeds.

    `step` stops the paths there; several steps give a Figure with a panel for each. Otherwise the axes are
    returned. Points keep the colour of their final cluster.
    """
    paths = np.asarray(paths, dtype=np.float64)
    if paths.ndim != 3 or not len(paths) or paths.shape[1] != len(scene.centers):
        raise InputError(
            f"The paths must have the shape (steps, {len(scene.centers)}, 2); got {paths.shape}."
        )
    paths = scene.as_pairs(paths.reshape(-1, paths.shape[2])).reshape(len(paths), -1, 2)
    steps = list(step) if isinstance(step, Iterable) else [-1 if step is None else step]
    if not 0 < len(steps) <= _MOST_PANELS or not all(-len(paths) <= each < len(paths) for each in steps):
        raise InputError(
            f"step= must be 1 to {_MOST_PANELS} of the steps 0 to {len(paths) - 1}; got {step!r}."
        )
    visited = paths.reshape(-1, 2)
    content, ax = prepare(scene, ax, options, visited[np.isfinite(visited).all(axis=1)])
    walks = [paths[: each % len(paths) + 1] for each in steps]
    if not isinstance(step, Iterable):
        then = _at_step(content, walks[0])
        return compose(then, ax or new_axes(then, pyplot_figure), partial(_draw_center_paths, paths=walks[0]))
    if ax is not None:
        raise InputError("Several steps need a figure of their own. Leave out ax=, or give one step.")
    return _small_multiples(content, walks)


def _at_step(content: MapContent, paths: Floats) -> MapContent:
    """The same points, colours and view, with the centres where they were then."""
    view = None if content.scene.planar else content.view
    then = replace(content, scene=replace(content.scene, centers=paths[-1]), fixed_view=view)
    then.colors = content.colors
    return then


def _draw_center_paths(ax: Axes, content: MapContent, paths: Floats) -> None:
    symbols.draw_points(ax, content, opacity=0.4)
    lines, _ = content.links(paths[:-1].reshape(-1, 2), paths[1:].reshape(-1, 2), "moves")
    for color, width_pt in (("white", 2.4), (style.INK, 1.0)):
        draw_lines(ax, "paths", lines, color, lw=width_pt, zorder=style.Z_POINTS + 0.1)
    dots: dict[str, Any] = {"transform": ax.transData, "zorder": style.Z_POINTS + 0.2, "color": style.INK}
    ax.plot(*content.to_xy(paths[1:-1].reshape(-1, 2)).T, "o", ms=1.8, **dots)
    ax.plot(*content.to_xy(paths[0]).T, "o", ms=5, mfc="white", mew=0.9, label="Start", gid="starts", **dots)


def _small_multiples(content: MapContent, walks: list[Floats]) -> Figure:
    aspect = content.aspect
    n_columns = min(len(walks), 2 if aspect > 1.5 or len(walks) == 4 else 3)
    n_rows = -(-len(walks) // n_columns)
    width_in = min(10 / n_columns, 4 * aspect)
    figure = pyplot_figure(
        figsize=(n_columns * width_in, n_rows * ((width_in - 0.5) / aspect + 0.6)), layout="compressed"
    )
    grid = figure.add_gridspec(n_rows, n_columns)
    panels = []
    for index, paths in enumerate(walks):
        then = _at_step(content, paths)
        ax = add_axes(figure, then, grid[index])
        panels.append(Panel(ax, then, partial(_draw_center_paths, paths=paths)))
        set_title(ax, f"Step {len(paths) - 1}" if len(paths) > 1 else "Start", 10, then.title_pad_pt)
    if content.options.title:
        title = wrapped(content.options.title, style.TITLE_PT, 68 * figure.get_figwidth())
        as_typed(figure.suptitle(title, fontsize=style.TITLE_PT, color=style.INK))
    draw_credit(ax, then, panels[-1].credit, 72 * width_in)
    finish(panels)
    return figure


def plot_graph(scene: Scene, affinity: Any, ax: Axes | None = None, **options: Unpack[Drawing]) -> Axes:
    """Map a similarity graph, an (n, n) matrix, with geodesic edges that are darker where it is stronger."""
    n_points = len(scene.coordinates)
    if np.shape(affinity) != (n_points, n_points):
        raise InputError(
            f"The similarity matrix must be {n_points:,} by {n_points:,}; got {np.shape(affinity)}."
        )
    edges = sparse.triu(sparse.coo_array(affinity), k=1, format="coo")
    edges.eliminate_zeros()

    def draw(ax: Axes, content: MapContent) -> None:
        lines, edge = content.links(scene.coordinates[edges.row], scene.coordinates[edges.col], "edges")
        strength = np.ceil(_STRENGTHS * edges.data[edge] / edges.data.max(initial=0)).clip(1)
        width_pt = style.marker_diameter_pt(n_points) / 9
        for level in range(1, _STRENGTHS + 1):
            alike, opacity = lines[strength == level], 0.1 + 0.6 * level / _STRENGTHS
            draw_lines(ax, "graph", alike, style.INK, lw=width_pt, alpha=opacity, zorder=style.Z_LINES)
        symbols.draw_data(ax, content)

    content, ax = prepare(scene, ax, options)
    return compose(content, ax or new_axes(content, pyplot_figure), draw)


def plot_comparison(
    scenes: Mapping[str, Scene], *, figure: Figure | None = None, **options: Unpack[Drawing]
) -> Figure:
    """A row for each titled scene: the world, and the views from over the two poles."""
    if not scenes or any(scene.planar for scene in scenes.values()):
        raise InputError("A comparison needs at least one scene, and all in longitudes and latitudes.")
    if figure is None:
        figure = pyplot_figure()
    figure.set_size_inches(12, 3.15 * len(scenes))
    figure.set_layout_engine("constrained", h_pad=0.08, w_pad=0.08)
    grid = figure.add_gridspec(len(scenes), 3, width_ratios=(2.35, 1, 1))
    panels = []
    for row, (title, scene) in enumerate(scenes.items()):
        world = MapContent(scene, read_options(scene, {"projection": "world", **options}))
        north, south = world.at_pole(1), world.at_pole(-1)
        for column, (content, name) in enumerate(
            [(world, title), (north, "North Pole"), (south, "South Pole")]
        ):
            ax = add_axes(figure, content, grid[row, column])
            panels.append(Panel(ax, content, symbols.draw_data))
            set_title(ax, name, 9 if column else style.TITLE_PT, content.title_pad_pt)
        draw_credit(panels[-3].ax, world, panels[-3].credit, 400)
    finish(panels)
    return figure
