"""The sections that compare clusters by one measure: their loads, their distances and their times."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from geocluster.arrays import Floats
from geocluster.results.report.columns import MOST_BARS, bands, bar_chart, table_column
from geocluster.results.report.document import (
    Bar,
    Block,
    Heading,
    Paragraph,
    PrintedTable,
    TableColumn,
    plain,
)
from geocluster.results.report.subject import Subject, number, percent
from geocluster.results.table import balanced_loads


def extremes(subject: Subject, values: Floats, worded: Callable[[float], str]) -> str:
    """The end of a sentence on the least and the most of some values."""
    least, most = np.nanargmin(values), np.nanargmax(values)
    if worded(values[least]) == worded(values[most]):
        return f"is {worded(values[least])} in each"
    return "runs from {} to {}".format(
        *(f"{worded(values[at])} in {subject.title(at)}" for at in (least, most))
    )


def cluster_chart(
    subject: Subject, heading: str, values: Floats, mark: float | None = None, style: str = ""
) -> PrintedTable:
    """A bar for each cluster or, if they are many, how many of them fall in each band of values."""
    if len(values) <= MOST_BARS:
        return bar_chart(subject.name_column(np.arange(len(values))), heading, values, style=style, mark=mark)
    names, counts, _ = bands(f"{heading} (%)", 100 * values) if "%" in style else bands(heading, values)
    return bar_chart(names, subject.words.cluster.many, counts)


def evenness(subject: Subject) -> list[Block]:
    """The loads, where they were to be even or within limits."""
    loads, method = subject.totals.weights, subject.outcome.method
    is_limited = subject.noun != "site" and {*method.limits()} - {"max_radius"}
    if len(loads) < 2 or not (
        subject.noun == "territory" or method.balanced or is_limited or "evenness" in subject.asked
    ):
        return []
    measures = {subject.load_name: loads}
    if method.measures():
        balanced = balanced_loads(subject.rows, subject.outcome, subject.totals)
        measures = {plain(subject.words.column(str(name))): each for name, each in balanced.items()}
    blocks: list[Block] = [Heading(f"How even the {subject.words.cluster.many} are")]
    for name, loads in measures.items():
        text = f"The {'total' if subject.is_weighted or method.measures() else 'number'} of {name} "
        text += f"{extremes(subject, loads, number)}."
        if np.ptp(loads):
            marked = ", which the line marks" * (len(loads) <= MOST_BARS)
            text += f" The average is {number(loads.mean())}{marked}."
        blocks += [Paragraph(text), cluster_chart(subject, name, loads, float(loads.mean()))]
    return blocks


def distances(subject: Subject) -> list[Block]:
    """How far rows are from their centres: cluster by cluster or, for sites, in bands of trips."""
    spread, words = subject.spread, subject.words
    if spread is None or not (subject.is_about_distance or "distances" in subject.asked):
        return []
    row = int(np.nanargmax(spread.lengths))
    whose = f"{subject.row_names(np.array([row]))}, " if subject.id_column else ""
    text = f"The average {spread.noun} to the {subject.center_noun} "
    is_several = subject.outcome.n_clusters > 1
    text += (
        extremes(subject, spread.mean, spread.worded) if is_several else f"is {spread.worded(spread.overall)}"
    )
    text += f". The farthest {words.row.one} is {whose}{spread.worded(spread.lengths[row])} from "
    text += (
        f"{'' if subject.noun == 'site' else 'the centre of '}{subject.title(subject.outcome.labels[row])}."
    )
    text += f" In the averages, each {words.row.one} counts by its {subject.load_name}." * subject.is_weighted
    if subject.noun != "site":
        chart = cluster_chart(subject, spread.heading("Average"), spread.mean)
        return [Heading(f"How compact the {words.cluster.many} are"), Paragraph(text), *[chart] * is_several]
    names, loads, ends = bands(spread.heading("Length of"), spread.lengths, np.nan_to_num(subject.loads))
    shares = loads / loads.sum()
    at = int(np.argmax(np.cumsum(shares) >= 0.5))
    served = " that are served" * bool(np.isnan(spread.lengths).any())
    near = f"{percent(shares[: at + 1].sum())} are within {spread.worded(ends[at])}"
    text = f"Of the {subject.load_name}{served}, {near} of their {words.cluster.one}. {text}"
    chart = bar_chart(names, f"Share of {subject.load_name}", shares, style=".1%")
    return [Heading("How long the trips are"), Paragraph(text), chart]


def timeline(subject: Subject) -> list[Block]:
    """When each cluster began and ended."""
    columns = dict(subject.requested) | subject.outcome.cluster_columns
    if subject.rows.times is None or not subject.outcome.n_clusters or subject.noun == "place":
        return []
    starts, ends = (pd.Series(columns[name]).infer_objects() for name in ("start", "end"))
    shown = starts[subject.heaviest(MOST_BARS)].dropna().sort_values(kind="stable").index.to_numpy()
    times = pd.concat([starts[shown], ends[shown]], ignore_index=True)
    cells = table_column("", times, ".12g").cells
    spans = [" to ".join(dict.fromkeys(pair)) for pair in zip(cells, cells[len(shown) :], strict=False)]
    shares = ((times - times.min()) / (times.max() - times.min())).fillna(0).to_numpy(float).reshape(2, -1)
    bars = [Bar(start, end, subject.swatches[at]) for start, end, at in zip(*shares, shown, strict=True)]
    longest = int(np.argmax(shares[1] - shares[0]))
    text = (
        f"The bars span {cells[0]} to {cells[int(times.argmax())]}. {subject.selection(MOST_BARS)} "
        f"The one that lasted longest is {subject.title(shown[longest])} ({spans[longest]})."
    )
    table = [
        subject.name_column(shown),
        TableColumn("When", spans, False),
        TableColumn("", [""] * len(bars), bars=bars),
    ]
    return [Heading("When they happened"), Paragraph(" ".join(text.split())), PrintedTable(table)]
