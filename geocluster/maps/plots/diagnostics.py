"""Plots of a fit's numbers: its learning curve, its eigenvalues, and how well each k does.

Each draws on the axes or figure that it is given, or else on a new pyplot figure.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from geocluster.errors import InputError
from geocluster.maps import style
from geocluster.maps.colors import PALETTE
from geocluster.maps.static.composition import Size, pyplot_figure
from geocluster.maps.text import as_typed, set_title

_LINE, _ACCENT = PALETTE[0], PALETTE[5]
_MOST_BARS = 2_000


def plot_history(
    history: ArrayLike, ax: Axes | None = None, *, objective: str = "Objective", title: str | None = None
) -> Axes:
    """The learning curve: the objective after each iteration. `objective` labels the vertical axis."""
    values = np.asarray(history, dtype=np.float64)
    ax = new_chart(ax, "Iteration", objective, title)
    _curve(ax, np.arange(1, len(values) + 1), values)
    return ax


def plot_eigenvalues(
    values: ArrayLike, n_clusters: int, ax: Axes | None = None, *, title: str | None = None
) -> Axes:
    """The Laplacian's smallest eigenvalues, with the `n_clusters` that were used filled in."""
    ordered = np.sort(np.asarray(values, dtype=np.float64))
    rank = np.arange(1, len(ordered) + 1)
    ax = new_chart(ax, "Rank", "Eigenvalue", title)
    ax.plot(rank[:n_clusters], ordered[:n_clusters], "o", color=_LINE, label=f"Used (k = {n_clusters})")
    if len(ordered) > n_clusters:
        ax.plot(
            rank[n_clusters:], ordered[n_clusters:], "o", color=style.MUTED, mfc="white", label="Not used"
        )
        ax.axvline(n_clusters + 0.5, color=_ACCENT, ls="--", lw=0.9)
    ax.legend(frameon=False, fontsize=style.TEXT_PT, loc="upper left")
    return ax


def plot_k_choice(
    ks: ArrayLike,
    objectives: ArrayLike,
    silhouettes: ArrayLike,
    best: int | None,
    elbow: int | None,
    *,
    clear: bool = True,
    objective: str = "Objective",
    figure: Figure | None = None,
) -> Figure:
    """The elbow plot and the mean silhouettes side by side, with the elbow and the recommended k marked.

    Without `clear`, it says that the data has no natural clusters.
    """
    figure = figure or pyplot_figure(figsize=(9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    panels = [
        (left, objectives, objective, elbow, "Elbow"),
        (right, silhouettes, "Mean silhouette", best, "Recommended" if clear else "Highest"),
    ]
    for ax, values, quantity, marked, name in panels:
        _curve(
            new_chart(ax, "Number of clusters, k", quantity, None),
            np.asarray(ks),
            np.asarray(values, dtype=np.float64),
        )
        if marked is not None:
            ax.axvline(marked, color=_ACCENT, ls="--", lw=0.9, zorder=1)
            ax.set_title(f"{name}: k = {marked}", fontsize=10, color=style.INK)
    heights = np.asarray(objectives, dtype=np.float64)
    if heights.max() > 30 * heights.min() > 0:  # On a plain axis, an elbow at a large k would be invisible.
        left.set_yscale("log")
    if elbow is None:
        left.set_title("No elbow", fontsize=10, color=style.INK)
    if not clear:
        figure.suptitle("The data has no natural clusters", fontsize=11, color=style.INK)
    return figure


def plot_silhouettes(
    values: ArrayLike,
    labels: ArrayLike,
    ax: Axes | None = None,
    *,
    colors: Sequence[str] = PALETTE,
    title: str | None = None,
) -> Axes:
    """Each point's silhouette as a bar, by cluster and from best to worst. Noise and NaN are left out."""
    scores, clusters = np.asarray(values, dtype=np.float64), np.asarray(labels)
    keep = (clusters >= 0) & np.isfinite(scores)
    if not keep.any():
        raise InputError("No clustered point has a silhouette, so there is nothing to plot.")
    order = np.lexsort((-scores[keep], clusters[keep]))
    scores, clusters = scores[keep][order], clusters[keep][order]
    names, starts = np.unique(clusters, return_index=True)
    ax = new_chart(
        ax, f"Silhouette (dashed: the mean, {scores.mean():.2f})", "Cluster", title, counts_across=False
    )
    gap = len(scores) / (8 * len(names) + 30)
    middles = []
    for index, bars in enumerate(np.split(scores, starts[1:])):
        # Bars thinner than a pixel add nothing but size to the file.
        edges = np.unique(np.linspace(0, len(bars), 2 + _MOST_BARS * len(bars) // len(scores)).astype(int))
        top, color = starts[index] + index * gap, colors[names[index] % len(colors)]
        ax.stairs(
            bars[(edges[:-1] + edges[1:]) // 2], top + edges, orientation="horizontal", fill=True, color=color
        )
        middles.append(top + len(bars) / 2)
    listed = slice(None, None, 1 + (len(names) - 1) // style.MOST_LISTED_CLUSTERS)
    ax.set_yticks(middles[listed], [str(name) for name in names[listed]])
    ax.axvline(scores.mean(), color=style.INK, ls="--", lw=0.9)
    ax.set(xlim=(min(scores.min(), 0) - 0.02, 1), ylim=(len(scores) + len(names) * gap, -gap))
    return ax


def new_chart(
    ax: Any, across: str, up: str, title: str | None, *, counts_across: bool = True, size: Size = (6, 3.8)
) -> Axes:
    """The axes, or new ones of `size` inches, with their labels and the charts' common style."""
    ax = ax or pyplot_figure(figsize=size, layout="constrained").add_subplot()
    as_typed(ax.set_xlabel(across, fontsize=9, color=style.INK))
    as_typed(ax.set_ylabel(up, fontsize=9, color=style.INK))
    set_title(ax, title, size_pt=11)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(style.MUTED)
    ax.tick_params(labelsize=style.TEXT_PT, colors=style.MUTED)
    ax.grid(axis="y" if counts_across else "x", color="#e6e8ea", lw=0.6)
    ax.set_axisbelow(True)
    if counts_across:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax


def _curve(ax: Axes, x: Any, y: Any) -> None:
    ax.plot(x, y, color=_LINE, lw=1.4, marker="o" if len(x) <= 60 else None, ms=4)
    ax.ticklabel_format(axis="y", useOffset=False, useMathText=True)
    ax.yaxis.get_offset_text().set_fontsize(style.TEXT_PT)
