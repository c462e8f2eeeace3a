"""Write maps and plots to files. Nothing here touches pyplot, so it needs no display."""

from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Unpack, cast

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from geocluster.errors import InputError, option
from geocluster.keywords import Drawing
from geocluster.maps.figures import figure_bytes, offscreen_figure
from geocluster.maps.interactive.page import explore
from geocluster.maps.scene import Scene
from geocluster.maps.static.composition import Size, compose, new_axes, prepare
from geocluster.memory import collector_paused
from geocluster.staging import check_target, staged

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
MAP_SUFFIXES = (*FIGURE_SUFFIXES, ".html")

_PNG_DPI = 200
_VECTOR_DPI = 300  # This applies to the layers that are too dense to keep as vectors.
_NOTEBOOK_DPI = 100
_MOST_PIXELS = 400_000_000
# Hinting changes a label's width, which would then slip off its halo.
_UNHINTED: dict[Any, Any] = {"text.hinting": "no_hinting"}


def check_map_path(path: str | PathLike[str]) -> Path:
    """Refuse a path that `save_map` can't write, before any time is spent on the map."""
    return _check_path(path, MAP_SUFFIXES, "map")


def check_figure_path(path: str | PathLike[str]) -> Path:
    """Refuse a path that `save_figure` can't write."""
    return _check_path(path, FIGURE_SUFFIXES, "plot")


def _check_path(given: str | PathLike[str], suffixes: tuple[str, ...], noun: str) -> Path:
    path = Path(given).expanduser()
    if path.suffix.lower() not in suffixes:
        raise InputError(
            f"Can't write a {noun} to {path}: its name must end in one of {', '.join(suffixes)}."
        )
    check_target(path)
    return path


@rc_context(_UNHINTED)
@collector_paused()
def save_map(
    scene: Scene,
    path: str | PathLike[str],
    *,
    dpi: float | None = None,
    size: Size | None = None,
    **options: Unpack[Drawing],
) -> None:
    """Write the map as PNG, SVG, PDF or an interactive HTML page, by the path's extension.

    `size` is (width, height) in inches; by default it suits the map. A page fills its window instead.
    """
    path = check_map_path(path)
    if path.suffix.lower() == ".html":
        explore(scene, **options).save(path)
    else:
        dpi = _read_dpi(dpi, path)
        save_figure(_map_figure(scene, size, options, dpi), path, dpi=dpi)


@rc_context(_UNHINTED)
@collector_paused()
def map_png(scene: Scene, **options: Unpack[Drawing]) -> bytes:
    """The map as a PNG image of a size that suits a notebook."""
    return figure_bytes(_map_figure(scene, None, options, _NOTEBOOK_DPI), "png", dpi=_NOTEBOOK_DPI)


def save_figure(figure: Figure | Axes, path: str | PathLike[str], *, dpi: float | None = None) -> None:
    """Write a figure, or the figure that some axes are on, as PNG, SVG or PDF."""
    path = check_figure_path(path)
    figure, dpi = cast(Figure, figure.get_figure(root=True)), _read_dpi(dpi, path)
    _check_pixels(figure, dpi)
    contents = figure_bytes(figure, path.suffix.lower()[1:], dpi=dpi)
    with staged(path) as draft:
        draft.write_bytes(contents)


def _read_dpi(dpi: float | None, path: Path) -> float:
    if dpi is None:
        return _PNG_DPI if path.suffix.lower() == ".png" else _VECTOR_DPI
    if not isinstance(dpi, int | float) or not dpi >= 10:
        raise InputError(f"{option('dpi')} must be a number of dots per inch, from 10 up; got {dpi!r}.")
    return dpi


def _check_pixels(figure: Figure, dpi: float) -> None:
    width, height = figure.get_size_inches() * dpi
    if width * height > _MOST_PIXELS:
        raise InputError(
            f"The image would be {width:,.0f} by {height:,.0f} pixels. "
            f"Lower {option('dpi')} or {option('size')}."
        )


def _map_figure(scene: Scene, size: Size | None, options: Drawing, dpi: float) -> Figure:
    """The map, laid out at `dpi`. Saving it at the same resolution reuses the measurements of its text."""
    if size is not None:
        try:
            width_in, height_in = (float(side) for side in size)
        except (TypeError, ValueError):
            width_in = height_in = 0
        if not (2 <= width_in <= 200 and 2 <= height_in <= 200):
            raise InputError(
                f"{option('size')} must be a width and a height of 2 to 200 inches; got {size!r}."
            )
        size = width_in, height_in
    content, _ = prepare(scene, None, options)
    ax = new_axes(content, partial(offscreen_figure, dpi=dpi), size)
    _check_pixels(figure := cast(Figure, ax.figure), dpi)
    compose(content, ax)
    with rc_context({"figure.autolayout": False, "figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)  # The layout is settled, and saving would draw twice to repeat it.
    return figure
