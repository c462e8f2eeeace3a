"""The report's tables: the clusters, and the rows that are in none."""

from datetime import time
from typing import Any

import numpy as np
import pandas as pd

from geocluster.arrays import Bools, Floats, Ints
from geocluster.layers.frames import series_values
from geocluster.results.columns import by_cluster
from geocluster.results.display import count
from geocluster.results.report.document import Block, Heading, Paragraph, PrintedTable, TableColumn, plain
from geocluster.results.report.subject import Subject, capitalized, percent
from geocluster.results.table import load_shares, mean_attributes
from geocluster.results.totals import METRES, OWN_UNITS

_MOST_CLUSTERS = 1_000
_MOST_CELLS = 20_000
_MOST_REQUESTED = 60
_MOST_RUNS = 40
_REASONS = {
    "no location": "Their coordinates are missing, or are not those of a place.",
    "missing values": "They lack a value that the clustering needs.",
    "covers others": "Their polygons cover those of other rows, which would count twice.",
    "no label": "Their cluster was left empty.",
    "no route": "No site can be reached from them.",
    "noise": "They have too few neighbours to belong to a cluster.",
    "no cluster": "The saved layer puts them in none.",
    "out of reach": "No chosen site is within the radius.",
}


def cluster_section(
    subject: Subject, colors: list[str] | None, territories: pd.DataFrame | None, *, with_means: bool
) -> list[Block]:
    """A row for each cluster. Of the user's own columns, it has only those that the call names."""
    outcome, totals, k = subject.outcome, subject.totals, subject.outcome.n_clusters
    columns: list[tuple[str, Any, str]] = []  # Each has a heading, values, and a format or "" for the usual.
    if outcome.by is not None:
        columns.append((outcome.by, outcome.keys.astype(str), ""))
    if subject.noun == "site" and not outcome.names and "row" in subject.table:
        columns.append(
            ("Candidate (from 0)", np.where(subject.table["row"] < 0, np.nan, subject.table["row"]), ".0f")
        )
    if outcome.is_existing.any():
        columns.append(("Status", np.where(outcome.is_existing, "Existing", "New"), ""))
    columns.append(("Rows", totals.sizes, ""))
    if subject.is_weighted:
        columns.append((subject.load_name, totals.weights, ""))
    if outcome.method.balanced:
        columns.append(("From the mean", load_shares(outcome, totals) - 1, "+z.1%"))
    else:
        columns.append(("Share of total", totals.weights / subject.total_load, ".1%" if k < 100 else ".2%"))
    if spread := subject.spread:
        columns += [
            (spread.heading("Mean"), spread.mean, ""),
            (spread.heading("Longest"), spread.farthest, ""),
        ]
    columns += _own_columns(subject)
    if territories is not None:
        shapes = territories.set_index("cluster").reindex(outcome.cluster_numbers)
        columns += [("Area (km²)", shapes["area_km2"], ""), ("Shape score", shapes["compactness"], ".2f")]
    requested = [*subject.requested, *(mean_attributes(outcome).items() if with_means else ())]
    columns += [(_heading(subject, name), values, "") for name, values in requested[:_MOST_REQUESTED]]
    if (places := subject.center_places) is not None:
        for axis, degrees in (("latitude", places[:, 1]), ("longitude", places[:, 0])):
            columns.append((f"{subject.center_noun} {axis}", degrees, "z.4f"))

    shown = subject.heaviest(min(_MOST_CLUSTERS, _MOST_CELLS // len(columns)))
    names = [plain(outcome.titles[cluster]) for cluster in shown]
    first = TableColumn(
        subject.noun.capitalize(), names, False, colors and [colors[cluster] for cluster in shown]
    )
    series = [pd.Series(np.asarray(values)[shown]).infer_objects() for _, values, _ in columns]
    times = (each.dropna() for each in series if each.dtype.kind == "M")
    is_daily = all((each.dt.time == time(0)).all() for each in times)
    others = [
        _column(name, values, style, is_daily)
        for (name, _, style), values in zip(columns, series, strict=True)
    ]
    notes = [
        f"{count(len(requested) - _MOST_REQUESTED, 'more column')} would not fit."
        * (len(requested) > _MOST_REQUESTED),
        "Areas and shapes are those on the map. The shape score (Polsby–Popper) is 1 for a disc, and falls "
        "as an outline grows longer, as it does along a coast." * (territories is not None),
    ]
    return [
        Heading(f"The {subject.noun if k == 1 else subject.nouns}"),
        *[Paragraph(f"This lists {subject.selection(len(shown))}.")] * (len(shown) < k),
        *PrintedTable([first, *others]).split(),
        *[Paragraph(" ".join(filter(None, notes)), is_note=True)] * any(notes),
    ]


def _own_columns(subject: Subject) -> list[tuple[str, Any, str]]:
    """The method's columns. Of one for rows, a cluster has the mean, the share or the commonest value."""
    outcome, columns = subject.outcome, dict(subject.outcome.cluster_columns)
    if (shown := subject.map_pieces) is not None and (shown > columns["pieces"]).any():
        columns["pieces on the map"] = shown
    elif shown is not None and (columns["pieces"] <= 1).all():
        del columns["pieces"]  # The findings already say that each cluster is in one piece.
    for name in (name for name in outcome.row_columns if name not in (METRES, OWN_UNITS)):
        values = pd.Series(series_values(outcome.row_columns[name]))
        word = "share" if values.dtype.kind == "b" else "mean" if values.dtype.kind in "iuf" else "commonest"
        groups = by_cluster(values, outcome.labels, outcome.n_clusters)
        found = groups.agg(lambda each: each.mode().get(0)) if word == "commonest" else groups.mean()
        columns[f"{name} ({word})"] = found.to_numpy()
    return [(name, values, "") for name, values in columns.items()]


def _heading(subject: Subject, name: str) -> str:
    """Word a column of stats or of a category's share, so that `staff_sum` reads "staff (sum)"."""
    column, _, way = name.rpartition("_")
    sources = subject.outcome.method.attribute_names() if way == "share" else subject.outcome.stats
    if column.casefold() in {str(each).casefold() for each in sources}:
        return f"{column} ({'distinct' if way == 'nunique' else way})"
    return name


def _column(heading: str, values: Any, style: str = "", is_daily: bool = False) -> TableColumn:
    series = pd.Series(values).infer_objects()
    known, is_number = series.dropna(), series.dtype.kind in "iuf"
    if is_number:
        style = style or _format(known.to_numpy(float))
        texts = [format(each, style).replace("-", "−") for each in known]
    elif series.dtype.kind == "M":
        texts = list(known.dt.strftime("%Y-%m-%d" if is_daily else "%Y-%m-%d %H:%M %Z").str.strip())
    else:
        texts = [plain(each) for each in known]
    cells = np.full(len(series), "–", dtype=object)
    cells[series.notna()] = texts
    return TableColumn(capitalized(plain(heading, 60)), list(cells), is_number)


def _format(values: Floats) -> str:
    """One format for a whole column, which gives its usual values three figures."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    usual = np.median(sizes) if len(sizes) else 1
    if usual < 1e-4 or sizes.max(initial=0) >= 1e15:
        return "z.3g"
    return f"z,.{0 if (sizes == sizes.round()).all() else max(0, 2 - int(np.floor(np.log10(usual))))}f"


def _left_out(subject: Subject) -> dict[str, Bools]:
    """The rows that are in no cluster, by reason."""
    rows, outcome = subject.rows, subject.outcome
    noise = {"site": "out of reach", "hot spot": "noise"}.get(subject.noun, "no cluster")
    noise = "no cluster" if outcome.edited else noise
    groups = {"no location": ~rows.located, **outcome.left_out}
    groups[noise] = outcome.fitted(rows.located) & (outcome.labels < 0)
    return {reason: members for reason, members in groups.items() if members.any()}


def left_out_section(subject: Subject) -> list[Block]:
    """How many rows are in no cluster, why, and which. It tells nothing else of them."""
    if not (groups := _left_out(subject)):
        return []
    sizes = np.array([members.sum() for members in groups.values()])
    columns = [
        TableColumn("Reason", [reason.capitalize() for reason in groups], False),
        _column("Rows", sizes),
        TableColumn("Share of all rows", [percent(size / len(subject.rows)) for size in sizes]),
    ]
    if subject.is_weighted:
        loads = np.array([pd.Series(subject.loads[members]).sum(min_count=1) for members in groups.values()])
        shares = ["–" if np.isnan(load) else percent(load / subject.total_load) for load in loads]
        columns += [_column(subject.load_name, loads), TableColumn("Share of total", shares)]
    notes = [
        f"{reason.capitalize()}. {_REASONS.get(reason, '')} Row numbers: {_runs(np.flatnonzero(members))}."
        for reason, members in groups.items()
    ]
    notes.append("Rows are counted from 0, as they stand in the input.")
    return [
        Heading("Rows left out"),
        PrintedTable(columns),
        *(Paragraph(note, is_note=True) for note in notes),
    ]


def _runs(rows: Ints) -> str:
    """Row numbers, with those that follow one another joined.

    >>> _runs(np.array([1, 4, 5, 6, 9]))
    '1, 4–6, 9'
    """
    runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1)[:_MOST_RUNS] + 1)
    listed = ", ".join(f"{run[0]}{f'–{run[-1]}' * (len(run) > 1)}" for run in runs[:_MOST_RUNS])
    return f"{listed} and {len(runs[-1]):,} more" if len(runs) > _MOST_RUNS else listed
