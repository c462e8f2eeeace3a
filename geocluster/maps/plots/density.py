"""Charts for the density methods: the curve that `eps` is read from, and the visits to places."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

from geocluster.arrays import Floats, Ints
from geocluster.maps import style
from geocluster.maps.colors import PALETTE
from geocluster.maps.plots.diagnostics import new_chart
from geocluster.maps.text import as_typed, name_ticks

_POINTS_PER_CURVE = 2_000


def plot_core_distances(
    curves: Mapping[str, tuple[Floats, float | None]], label: str, ax: Axes | None, title: str | None
) -> Axes:
    """Each named curve of rising distances, with its `eps` as a dashed line. `label` says what they are."""
    ax = new_chart(ax, "Share of places", label, title, counts_across=False)
    for number, (name, (lengths, eps)) in enumerate(curves.items()):
        shown = np.unique(np.linspace(0, len(lengths) - 1, _POINTS_PER_CURVE).astype(int))
        shown, color = shown[(lengths[shown] > 0) & (lengths[shown] < np.inf)], PALETTE[number % len(PALETTE)]
        ax.plot((shown + 1) / len(lengths), lengths[shown], color=color, lw=1.4)
        ax.axhline(eps or np.nan, color=color, ls="--", lw=0.9, label=f" {name}")
    ax.set(xlim=(0, 1), yscale="log")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    is_wide = np.divide(*ax.get_ylim()) < 1e-3
    ax.yaxis.set(
        major_locator=LogLocator(subs=(1,) if is_wide else (1, 2, 5)), minor_formatter=NullFormatter()
    )
    ax.yaxis.set_major_formatter("{x:,.12g}")
    if len(curves) <= len(PALETTE):
        for text in ax.legend(frameon=False, fontsize=style.TEXT_PT, loc="upper left").get_texts():
            as_typed(text)
    return ax


def plot_visits(
    starts: pd.Series,
    ends: pd.Series,
    places: Ints,
    names: Sequence[str],
    colors: Sequence[str],
    label: str,
    ax: Axes | None,
    title: str | None,
) -> Axes:
    """A line for each of the places that have `names`, with a bar for each visit, in its colour."""
    ax = new_chart(ax, "", label, title, counts_across=False, size=(8, max(1.4 + 0.22 * len(names), 2.6)))
    shown, is_date = places < len(names), starts.dtype.kind == "M"
    first, last = (
        (dates.date2num(each.dt.tz_localize(None)) if is_date else each.to_numpy(float))[shown]
        for each in (starts, ends)
    )
    shades = to_rgba_array(list(colors))[shown]
    # A bar has a dot at its start, so that a short visit shows however long the track is.
    ax.hlines(places[shown], first, last, color=shades, lw=7, gid="visits")
    ax.scatter(
        first,
        places[shown],
        49,
        shades,
        marker="|",
        lw=0.8,
        rasterized=len(first) > style.MOST_VECTOR_SYMBOLS,
    )
    name_ticks(ax.yaxis, range(len(names)), names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    if is_date:
        locator = dates.AutoDateLocator()
        ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    return ax
