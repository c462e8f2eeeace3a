"""The report's charts: how even and how compact the clusters are, and those that only some fits have."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from geocluster.arrays import Floats
from geocluster.maps import style
from geocluster.maps.figures import offscreen_figure
from geocluster.maps.labels import readable
from geocluster.maps.plots.diagnostics import new_chart
from geocluster.maps.text import name_ticks
from geocluster.results.charts import draw_gains, draw_profiles, draw_timeline
from geocluster.results.report.document import WIDTH_PT, Block, Heading, Paragraph, Picture, Pictures
from geocluster.results.report.subject import Subject, capitalized

MOST_NAMED = 30
MOST_PROFILE_COLUMNS = 10

_MOST_STEPS = 1_000
_MOST_TIMELINE_ROWS = 40


def comparisons(subject: Subject, colors: list[str]) -> Pictures:
    """The clusters' loads, and beside them their distances."""
    loads, k = subject.totals.weights, subject.outcome.n_clusters
    ax = _bars(subject, loads, capitalized(subject.load_name), colors)
    line = ax.axvline if k <= MOST_NAMED else ax.axhline
    line(loads.mean(), color=style.INK, lw=0.8, ls=(0, (3, 2)), label="Mean")
    charts = {f"{subject.load_name} in each {subject.noun}": ax}
    if spread := subject.spread:
        heading = spread.heading("Mean")
        charts[f"{heading} in each {subject.noun}"] = ax = _bars(subject, spread.mean, heading, colors)
        if k <= MOST_NAMED:
            ax.hlines(range(k), spread.mean, spread.farthest, style.MUTED, lw=0.6)
            ax.plot(spread.farthest, range(k), "o", ms=3, color=style.MUTED, label="Longest")
    for ax in charts.values():
        if ax.get_legend_handles_labels()[0]:
            ax.legend(
                loc="lower right",
                bbox_to_anchor=(1, 1),
                frameon=False,
                fontsize=style.SMALL_PT,
                borderaxespad=0,
            )
    return Pictures([_picture(ax, title) for title, ax in charts.items()], per_row=2)


def _bars(subject: Subject, values: Floats, measure: str, colors: list[str]) -> Axes:
    """A named bar for each cluster or, if they are many, all their values in falling order."""
    k, width_in = len(values), WIDTH_PT / 144 - 0.1
    if k <= MOST_NAMED:
        ax = new_chart(_axes(width_in, 0.9 + 0.19 * k), measure, "", None, counts_across=False)
        ax.barh(range(k), values, 0.68, color=colors[:k])
        name_ticks(ax.yaxis, range(k), subject.labels, fontsize=style.SMALL_PT, color=style.INK)
        ax.tick_params(axis="y", length=0)
        ax.set_ylim(k - 0.4, -0.6)
    else:
        ax = new_chart(
            _axes(width_in, 2.3), f"{subject.nouns.capitalize()}, from most to least", measure, None
        )
        edges = np.linspace(0, k, min(k, _MOST_STEPS) + 1).astype(int)
        ax.stairs(-np.sort(-values)[edges[:-1]], edges, fill=True, color="#7fa9c7")
        ax.set_xlim(0, k)
        ax.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axis = ax.xaxis if k <= MOST_NAMED else ax.yaxis
    axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: readable(value))
    return ax


def profiles_fit(subject: Subject) -> bool:
    """Whether the chart of profiles has room for every cluster and attribute."""
    profiles = [part.fit.profiles for part in subject.outcome.parts if part.fit.profiles]
    names = {name for each in profiles for name in each.scaler.score_names}
    return subject.outcome.n_clusters <= MOST_NAMED and len(names) <= MOST_PROFILE_COLUMNS


def special_sections(subject: Subject, colors: list[str]) -> list[Block]:
    """The profiles, the timeline and the gains, where the fit has them."""
    rows, k, first = subject.rows, subject.outcome.n_clusters, subject.outcome.parts[0]
    outcome, width_in, sections = replace(subject.outcome, names=subject.labels), WIDTH_PT / 72, []
    if first.fit.profiles is not None:
        shown = subject.heaviest(MOST_NAMED)
        ax = _axes(width_in, max(2.0, 0.9 + 0.24 * len(shown)))
        draw_profiles(outcome, colors, ax, None, shown, MOST_PROFILE_COLUMNS)
        text = "Each cell holds a mean. Orange is above the mean of all the rows, and blue is below it."
        text += f" The chart shows {subject.selection(MOST_NAMED)}." * (k > MOST_NAMED)
        text += " The table has every attribute." * (not profiles_fit(subject))
        sections.append((f"What sets each {subject.noun} apart", text, ax))
    if rows.times is not None:
        ax = _axes(width_in, 1.0 + 0.19 * k if k <= _MOST_TIMELINE_ROWS else 3.8)
        text = f"Each {subject.noun} runs from its first row to its last."
        sections.append(("When they happened", text, draw_timeline(rows, outcome, colors, ax, None)))
    if outcome.by is None and first.fit.additions and len(first.fit.additions["candidate"]):
        # Further sites are named only if the chosen ones are, since the names may be those of customers.
        rows = replace(rows, weight_name=capitalized(subject.load_name))
        ax = draw_gains(rows, outcome, _axes(width_in, 2.8), None, named=subject.is_named_by_column)
        text = "The chosen sites stay, and the best further site is added at each step."
        sections.append(("What more sites would gain", text, ax))
    return [
        block
        for title, text, ax in sections
        for block in (Heading(title), Paragraph(text), Pictures([_picture(ax, title)]))
    ]


def _axes(width_in: float, height_in: float) -> Axes:
    return offscreen_figure(figsize=(width_in, height_in), layout="constrained").add_subplot()


def _picture(ax: Axes, title: str) -> Picture:
    assert isinstance(ax.figure, Figure)
    return Picture(ax.figure, title)
