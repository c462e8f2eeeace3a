"""Write maps and plots to files. Nothing here touches pyplot, so it needs no display."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Unpack, cast

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from geocluster.errors import InputError, option
from geocluster.keywords import Drawing, FigureSize, figure_size
from geocluster.maps.figures import figure_bytes, offscreen_figure
from geocluster.maps.interactive.page import explore
from geocluster.maps.scene import Scene
from geocluster.maps.series import file_names, series_column, split
from geocluster.maps.static.composition import prepare
from geocluster.maps.static.layout import lay_out, map_figure, panel_figure
from geocluster.maps.text import text_size_pt
from geocluster.memory import collector_paused
from geocluster.notices import progress_bar, without_repeats
from geocluster.staging import check_target, staged, together

FIGURE_SUFFIXES = (".png", ".tif", ".tiff", ".svg", ".pdf")
MAP_SUFFIXES = (*FIGURE_SUFFIXES, ".html")

_PNG_DPI = 200
_PRINT_DPI = 300  # In a vector file, this applies to the layers that are too dense to keep as vectors.
_NOTEBOOK_DPI = 100
_MOST_PIXELS = 400_000_000
_NARROWEST_USUAL_IN = 6.0
_MOST_FILES = 1_000
# Hinting changes a label's width, which would then slip off its halo. Cropping would change the size.
_AS_LAID_OUT: dict[Any, Any] = {"text.hinting": "no_hinting", "savefig.bbox": "standard"}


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


@rc_context(_AS_LAID_OUT)
@collector_paused()
def save_map(
    scene: Scene,
    path: str | PathLike[str],
    *,
    dpi: float | None = None,
    size: FigureSize | None = None,
    **options: Unpack[Drawing],
) -> None:
    """Write the map as PNG, TIFF, SVG, PDF or an interactive HTML page, by the path's extension.

    `size` is a width such as "89mm", or (width, height) in inches. A page fills its window instead.
    """
    path = check_map_path(path)
    if path.suffix.lower() == ".html":
        explore(scene, **options).save(path)
    else:
        dpi = _read_dpi(dpi, path, size)
        figure = map_figure(prepare(scene, None, options)[0], size, partial(offscreen_figure, dpi=dpi))
        _save_at_size(figure, path, dpi)


@rc_context(_AS_LAID_OUT)
@collector_paused()
def save_panels(maps: Mapping[str, tuple[Scene, Mapping[str, Any]]], path: str | PathLike[str]) -> None:
    """Write titled scenes side by side in one view, each with the options of `save_map`.

    The first one's captions, legend, extent, `size` and `dpi` serve the figure.
    """
    path = check_figure_path(path)
    first = next(iter(maps.values()))[1]
    dpi = _read_dpi(first.get("dpi"), path, first.get("size"))
    _save_at_size(panel_figure(maps, partial(offscreen_figure, dpi=dpi)), path, dpi)


@rc_context(_AS_LAID_OUT)
def save_maps(
    scene: Scene,
    pattern: str | PathLike[str],
    *,
    dpi: float | None = None,
    size: FigureSize | None = None,
    **options: Unpack[Drawing],
) -> list[Path]:
    """Write a map for each value of `panels`, all or none, and return their paths.

    The value takes the place of the name in braces, as in "{Month}.png", in the path and in the title.
    """
    pattern = _check_path(pattern, FIGURE_SUFFIXES, "series of maps")
    field, (content, _) = f"{{{series_column(pattern)}}}", prepare(scene, None, options)
    if not content.options.panels:
        raise InputError(f"{option('panels')} must give the value of each row.")
    parts, dpi = split(content, _MOST_FILES), _read_dpi(dpi, pattern, size)
    names = [pattern.name.replace(field, name) for name in file_names(parts)]
    paths = {
        value: check_figure_path(pattern.with_name(name)) for value, name in zip(parts, names, strict=True)
    }
    title = str(content.options.title or field)
    title, first = title if field in title else f"{title}: {field}", None
    with together(), without_repeats(), progress_bar("maps", len(parts), "map") as bar:
        # The longest title sets the frame for them all.
        for value in sorted(parts, key=lambda value: -text_size_pt(value, 1).prod()):
            content.options = replace(content.options, title=title.replace(field, value))
            figure = lay_out(
                [content], {value: parts[value]}, size, partial(offscreen_figure, dpi=dpi), first
            )
            _save_at_size(figure, paths[value], dpi)
            first = first or figure
            bar.update()
    return [*paths.values()]


@rc_context(_AS_LAID_OUT)
@collector_paused()
def map_png(scene: Scene, **options: Unpack[Drawing]) -> bytes:
    """The map as a PNG image of a size that suits a notebook."""
    figure = map_figure(prepare(scene, None, options)[0], None, partial(offscreen_figure, dpi=_NOTEBOOK_DPI))
    return figure_bytes(figure, "png", dpi=_NOTEBOOK_DPI)


def save_figure(figure: Figure | Axes, path: str | PathLike[str], *, dpi: float | None = None) -> None:
    """Write a figure, or the figure that some axes are on, as PNG, TIFF, SVG or PDF."""
    path = check_figure_path(path)
    figure, dpi = cast(Figure, figure.get_figure(root=True)), _read_dpi(dpi, path)
    _check_pixels(*figure.get_size_inches() * dpi)
    contents = figure_bytes(figure, path.suffix.lower()[1:], dpi=dpi)
    with staged(path) as draft:
        draft.write_bytes(contents)


def _save_at_size(figure: Figure, path: Path, dpi: float) -> None:
    """Save a figure with the nearest whole number of pixels, where matplotlib would round down."""
    if path.suffix.lower() not in (".svg", ".pdf"):
        figure.set_size_inches((np.round(figure.get_size_inches() * dpi) + 1e-6) / dpi)
    save_figure(figure, path, dpi=dpi)


def _read_dpi(dpi: float | None, path: Path, size: FigureSize | None = None) -> float:
    if dpi is None:
        dpi = _PNG_DPI if path.suffix.lower() == ".png" else _PRINT_DPI
    if not isinstance(dpi, int | float) or not dpi >= 10:
        raise InputError(f"{option('dpi')} must be a number of dots per inch, from 10 up; got {dpi!r}.")
    # Laying a figure out takes its memory already, so it is judged first by the least that it could be.
    width_in, *height_in = (_NARROWEST_USUAL_IN,) if size is None else figure_size(size)
    _check_pixels(width_in * dpi, (height_in or [width_in / 3])[0] * dpi)
    return dpi


def _check_pixels(width: float, height: float) -> None:
    if width * height > _MOST_PIXELS:
        raise InputError(
            f"The image would be {width:,.0f} by {height:,.0f} pixels. "
            f"Lower {option('dpi')} or {option('size')}."
        )
