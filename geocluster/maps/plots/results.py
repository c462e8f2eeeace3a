"""Charts for a client: the clusters' profiles, their times, and what more sites would gain."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba_array
from matplotlib.ticker import LogLocator, NullFormatter
from matplotlib.transforms import offset_copy
from numpy.typing import ArrayLike

from geocluster.errors import InputError
from geocluster.maps import style
from geocluster.maps.colors import PALETTE
from geocluster.maps.labels import readable
from geocluster.maps.plots.diagnostics import new_chart
from geocluster.maps.static.composition import pyplot_figure
from geocluster.maps.text import annotate, as_typed, name_ticks, set_title, text_size_pt

DIVERGING = LinearSegmentedColormap.from_list(
    "z-scores", ["#1b5e9e", "#8fbfe0", "#f7f7f5", "#f2b27e", "#b4470f"]
)
_ROW_IN, _COLUMN_IN = 0.27, 0.62
_MOST_ROWS = 40
_MOST_NAMED = 5
_MOST_STEPS = 20
_LONGEST_NAME = 32


def plot_profiles(
    z_scores: ArrayLike,
    means: ArrayLike,
    attributes: Sequence[str],
    ax: Axes | None = None,
    *,
    names: Sequence[str] | None = None,
    colors: Sequence[str] | None = None,
    title: str | None = None,
) -> Axes:
    """What sets each cluster apart: a row for each cluster, and a column for each of the `attributes`.

    A cell is shaded by the cluster's mean z-score, and holds its mean in the attribute's own units. `means`
    may hold text, such as "45%" for the share of a category. `colors` puts the map's colours by the `names`.
    """
    scores, cells = np.asarray(z_scores, dtype=np.float64), np.asarray(means, dtype=object)
    if not scores.size or scores.shape != cells.shape or scores.shape[1:] != (len(attributes),):
        raise InputError(
            f"The z-scores and the means both need a row for each cluster and {len(attributes)} columns; "
            f"got the shapes {scores.shape} and {cells.shape}."
        )
    n_rows, n_columns = scores.shape
    names = [str(name) for name in (range(n_rows) if names is None else names)]
    if ax is None:
        names_in = max(text_size_pt(name, style.TEXT_PT)[0] for name in names) / 72
        width_in = max(n_columns * _COLUMN_IN, 2.4) + names_in + 1.6
        height_in = max(n_rows * _ROW_IN, 1.6) + 1.1 + 0.4 * bool(title)
        ax = pyplot_figure(figsize=(width_in, height_in), layout="constrained").add_subplot()
    limit = float(np.clip(np.abs(np.nan_to_num(scores)).max(), 0.5, 2.5))
    edges = np.arange(n_columns + 1) - 0.5, np.arange(n_rows + 1) - 0.5
    mesh = ax.pcolormesh(*edges, scores, cmap=DIVERGING, vmin=-limit, vmax=limit, edgecolors="white", lw=1)
    for (row, column), mean in np.ndenumerate(cells):
        text = mean if isinstance(mean, str) else "" if pd.isna(mean) else readable(mean)
        color = "white" if abs(scores[row, column]) > 0.75 * limit else style.INK
        cell = ax.text(column, row, text, ha="center", va="center", fontsize=style.SMALL_PT, color=color)
        as_typed(cell).set(gid="mean", in_layout=False)
    column_pt = 0.7 * ax.bbox.width * 72 / ax.figure.dpi / n_columns
    is_wide = max(text_size_pt(str(name), style.TEXT_PT)[0] for name in attributes) > column_pt
    slant: dict[str, Any] = {"rotation": 35, "ha": "left", "rotation_mode": "anchor"} if is_wide else {}
    ax.tick_params(length=0, labeltop=True, labelbottom=False, labelsize=style.TEXT_PT, labelcolor=style.INK)
    name_ticks(ax.xaxis, range(n_columns), attributes, **slant)
    name_ticks(ax.yaxis, range(n_rows), names)
    if colors is not None:
        ax.scatter(
            np.zeros(n_rows), range(n_rows), 40, list(colors[:n_rows]), marker="s", clip_on=False
        ).set_offset_transform(
            offset_copy(ax.get_yaxis_transform(), ax.get_figure(root=True), -7, 0, units="points")
        )
        ax.tick_params(axis="y", pad=14)
    ax.set(xlim=(-0.5, n_columns - 0.5), ylim=(n_rows - 0.5, -0.5))
    ax.spines[:].set_visible(False)
    bar = ax.figure.colorbar(mesh, ax=ax, shrink=min(1, 10 / n_rows), aspect=18, anchor=(0, 1), pad=0.03)
    bar.set_label("Standard deviations\nfrom the overall mean", fontsize=style.SMALL_PT, color=style.MUTED)
    bar.ax.tick_params(labelsize=style.SMALL_PT, colors=style.MUTED)
    bar.ax.spines[:].set_visible(False)
    set_title(ax, title, size_pt=11)
    return ax


def plot_timeline(
    times: ArrayLike,
    labels: ArrayLike,
    ax: Axes | None = None,
    *,
    names: Sequence[str] | None = None,
    colors: Sequence[str] = PALETTE,
    title: str | None = None,
) -> Axes:
    """The clusters through time. `times` are dates or numbers, one for each row. Noise is left out.

    Each cluster has a line from its first row to its last, with a tick for each row. Up to 40 clusters have
    a named line each, in order of their start. More are set out by their size.
    """
    index, clusters = pd.Index(np.asarray(times) if isinstance(times, list) else times), np.asarray(labels)
    if len(index) != len(clusters):
        raise InputError(f"There are {len(index):,} times but {len(clusters):,} labels.")
    is_date = not pd.api.types.is_numeric_dtype(index)
    at = (
        dates.date2num(pd.to_datetime(index).tz_localize(None).to_numpy())
        if is_date
        else index.to_numpy(float)
    )
    kept = (clusters >= 0) & np.isfinite(at)
    if not kept.any():
        raise InputError("No clustered row has a time, so there is nothing to plot.")
    at, clusters = at[kept], clusters[kept]
    spans = pd.Series(at).groupby(clusters).agg(["min", "max", "size"]).sort_values("min", kind="stable")
    is_listed, order = len(spans) <= _MOST_ROWS, spans.index.to_numpy()
    size = (8, max(1.4 + 0.22 * len(spans), 2.6) if is_listed else 4.5)
    up = "Cluster (rows)" if is_listed else "Rows in the cluster"
    ax = new_chart(ax, "", up, title, counts_across=False, size=size)
    heights = np.arange(len(spans)) if is_listed else spans["size"].to_numpy()
    shades = to_rgba_array(list(colors))[order % len(colors)]
    width_pt, opacity = (5, 0.35) if is_listed else (1.5, 1)
    ax.hlines(heights, spans["min"], spans["max"], shades, lw=width_pt, alpha=opacity, gid="spans")
    texts = [str(cluster if names is None else names[cluster]) for cluster in order]
    if is_listed:
        for row, (cluster, shade) in enumerate(zip(order, shades, strict=True)):
            own = at[clusters == cluster]
            dense = len(at) > style.MOST_VECTOR_SYMBOLS
            ax.plot(own, np.full(len(own), row), "|", ms=8, mew=1, color=shade, rasterized=dense, gid="rows")
        name_ticks(
            ax.yaxis, heights, [f"{text} ({n:,})" for text, n in zip(texts, spans["size"], strict=True)]
        )
        ax.set_ylim(len(spans) - 0.4, -0.6)
    else:
        ax.scatter(spans["min"], heights, 14, shades, lw=0, rasterized=len(spans) > style.MOST_VECTOR_SYMBOLS)
        ax.set_yscale("log")
        ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        ax.yaxis.set_major_formatter("{x:,g}")
        for row in np.argsort(-heights, kind="stable")[:_MOST_NAMED]:
            place = spans["min"].iloc[row], heights[row]
            annotate(ax, texts[row], place, (0, 7), style.SMALL_PT, color=style.INK)
    if is_date:
        locator = dates.AutoDateLocator()
        ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    return ax


def plot_gains(
    counts: ArrayLike,
    objectives: ArrayLike,
    ax: Axes | None = None,
    *,
    chosen: int | None = None,
    objective: str = "Objective",
    names: Sequence[str] | None = None,
    title: str | None = None,
) -> Axes:
    """What each further site would gain: the `objectives` with `counts` sites, and the change at each step.

    `chosen` is the number of sites in the plan, `objective` labels the vertical axis, and `names` say which
    site each step adds.
    """
    sites, values = np.asarray(counts), np.asarray(objectives, dtype=np.float64)
    if not len(sites) or sites.shape != values.shape:
        raise InputError(f"There are {sites.size:,} counts of sites but {values.size:,} objectives.")
    size = (float(np.clip(1.5 + 0.6 * len(sites), 6, 11)), 3.8)
    ax = new_chart(ax, "Number of sites", objective, title, size=size)
    is_open = sites <= (sites.max() if chosen is None else chosen)
    # A row that is out of reach makes a cost infinite, and such a plan has no bar.
    values = np.where(np.isfinite(values), values, np.nan)
    for members, color, name in (
        (is_open, PALETTE[0], "In the plan"),
        (~is_open, "#b5d5ea", "With more sites"),
    ):
        if members.any():
            ax.bar(sites[members], values[members], 0.7, color=color, label=name)
    if len(sites) <= _MOST_STEPS:
        for site, value, before in zip(sites, values, [np.nan, *values[:-1]], strict=True):
            change = f"\n{value / before - 1:+.1%}".replace("-", "−") if before > 0 else ""
            if np.isfinite(value):
                annotate(
                    ax,
                    readable(value) + change,
                    (site, value),
                    (0, 2),
                    style.SMALL_PT,
                    va="bottom",
                    color=style.INK,
                    gid="gain",
                )
        _name_steps(ax, sites, [""] * len(sites) if names is None else [*map(str, names)])
    ax.margins(y=0.16)
    ax.yaxis.set_major_formatter(
        lambda value, _: readable(value) if ax.get_ylim()[1] > 1e6 else f"{value:,g}"
    )
    if is_open.any() and not is_open.all():
        ax.margins(y=0.28)  # The legend gets a band of its own, above the bars' labels.
        ax.legend(frameon=False, fontsize=style.TEXT_PT, loc="upper right", ncols=2)
    return ax


def _name_steps(ax: Axes, sites: np.ndarray, names: list[str]) -> None:
    """Put each name under its count, broken between words; or aslant, if a word is wider than its bar."""
    room_pt = 0.95 * ax.bbox.width * 72 / ax.figure.dpi / (np.ptp(sites) + 1)
    n_letters = max(int(room_pt / (0.6 * style.SMALL_PT)), 1)
    lines = [textwrap.wrap(name, n_letters, break_long_words=False) for name in names]
    texts = ["\n".join([str(site), *each]) for site, each in zip(sites, lines, strict=True)]
    slant: dict[str, Any] = {}
    if max(map(len, lines)) > 3 or max(text_size_pt(text, style.SMALL_PT)[0] for text in texts) > room_pt:
        slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
        cut = [name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…" for name in names]
        texts = [f"{site}: {name}" if name else str(site) for site, name in zip(sites, cut, strict=True)]
    name_ticks(ax.xaxis, sites, texts, fontsize=style.SMALL_PT, **slant)
