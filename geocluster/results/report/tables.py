"""The report's tables: the clusters, and the rows that are in none."""

from typing import Any

import numpy as np
import pandas as pd

from geocluster.arrays import Bools
from geocluster.inputs.grouping import spelling
from geocluster.layers.frames import series_values
from geocluster.results.columns import by_cluster
from geocluster.results.report.columns import table_column
from geocluster.results.report.document import Block, Heading, Paragraph, PrintedTable, TableColumn
from geocluster.results.report.subject import Subject, percent
from geocluster.results.stops import spelled_duration
from geocluster.results.table import balanced_loads, load_shares
from geocluster.results.totals import METRES, OWN_UNITS
from geocluster.words import capitalized

Listed = tuple[str, Any, str]  # This is a column's heading, its values, and a format or "" for the usual.

# These are the headings and formats of the methods' own columns. None leaves one out.
OWN_COLUMNS: dict[str, tuple[str, str] | None] = {
    "utilization": ("Capacity used", ".0%"),
    "spot": ("Kind", ""),
    "peak_z": ("Greatest strength (z)", ".1f"),
    "mean_value": ("Average value", ""),
    "observed": ("Count", ""),
    "expected": ("Expected by chance", ""),
    "ratio": ("Times the expected", ".1f"),
    "relative_risk": ("Times the rate elsewhere", ".2f"),
    "p_value": ("p-value", ".3g"),
    "radius_m": ("Radius (m)", ",.0f"),
    "eps_m": ("Distance used (m)", ""),
    **dict.fromkeys(("previous", "llr")),
}

_MOST_CLUSTERS = 1_000
_MOST_CELLS = 20_000
_MOST_REQUESTED = 60
_WAYS = {"sum": "total", "mean": "average", "min": "lowest", "max": "highest", "nunique": "different values"}
_REASONS = {
    "no location": "Their coordinates are missing, or are not those of a place.",
    "missing values": "They lack a value that was needed to group them.",
    "covers others": "Their areas cover others, which would then count twice.",
    "no label": "They were given none.",
    "no route": "No site can be reached from them.",
    "unassigned": "The saved layer puts them in none.",
    "out of reach": "No chosen site is near enough.",
}


def cluster_section(subject: Subject) -> list[Block]:
    """A row for each cluster. Of the user's own columns, it has only those that the call names."""
    outcome, words = subject.outcome, subject.words
    territories = None if subject.atlas is None else subject.atlas.territories
    if not (k := outcome.n_clusters):
        return []
    columns, notes = [*_identities(subject), *_sizes(subject), *_own_columns(subject)], []
    if territories is not None:
        shapes = territories.set_index("cluster").reindex(outcome.cluster_numbers)
        columns += [("Area (km²)", shapes["area_km2"], ""), ("Shape score", shapes["compactness"], ".2f")]
        notes.append(
            "Areas and shapes are those on the map. The shape score is 1 for a circle, and falls as an "
            "outline grows longer, as it does along a coast."
        )
    columns += [
        (_heading(subject, name), values, "")
        for name, values in subject.requested[:_MOST_REQUESTED]
        if name != subject.rows.weight_name
    ]
    if len(subject.requested) > _MOST_REQUESTED:
        notes.append(f"More columns that would not fit: {len(subject.requested) - _MOST_REQUESTED:,}.")
    if (places := subject.center_places) is not None and not outcome.method.attribute_names():
        for axis, degrees in (("latitude", places[:, 1]), ("longitude", places[:, 0])):
            columns.append((f"{subject.center_noun} {axis}", degrees, "z.4f"))
    shown = subject.heaviest(min(_MOST_CLUSTERS, _MOST_CELLS // len(columns)))
    others = [table_column(name, np.asarray(values)[shown], style) for name, values, style in columns]
    return [
        Heading(f"The {words.cluster.form(k)} in figures"),
        *[Paragraph(subject.selection(len(shown)))] * (len(shown) < k),
        PrintedTable([subject.name_column(shown), *others]),
        *[Paragraph(" ".join(notes), is_note=True)] * bool(notes),
    ]


def _identities(subject: Subject) -> list[Listed]:
    """Each cluster's group, and which site it is."""
    outcome, columns = subject.outcome, list[Listed]()
    if outcome.by is not None:
        columns.append((subject.words.column(outcome.by), outcome.keys.astype(str), ""))
    if (name := subject.site_id_column) in outcome.sites.columns:
        if (ids := [spelling(each) for each in outcome.sites.columns[name].tolist()]) != outcome.names:
            columns.append((subject.words.column(name), ids, ""))
    elif subject.noun == "site" and not outcome.names and (rows := outcome.sites.rows) is not None:
        columns.append(("Candidate number", np.where(rows < 0, np.nan, rows + 1), ".0f"))
    if outcome.is_existing.any():
        columns.append(("Status", np.where(outcome.is_existing, "Existing", "New"), ""))
    return columns


def _sizes(subject: Subject) -> list[Listed]:
    """What each cluster holds, and how far it reaches."""
    outcome, totals = subject.outcome, subject.totals
    columns: list[Listed] = [(subject.words.row.many, totals.sizes, "")]
    if subject.is_weighted:
        columns.append((subject.load_name, totals.weights, ""))
    for name, loads in balanced_loads(subject.rows, outcome, totals).items():
        heading = "From the average" if name is None else f"{subject.words.column(name)} from the average"
        columns.append((heading, load_shares(outcome, loads) - 1, "+z.1%"))
    if outcome.method.finds_stops or outcome.method.tests_chance:
        return columns
    if not outcome.method.balanced:
        style = ".1%" if outcome.n_clusters < 100 else ".2%"
        columns.append(("Share of total", totals.weights / subject.total_load, style))
    if (spread := subject.spread) and not outcome.method.attribute_names():
        columns += [
            (spread.heading("Average"), spread.mean, ""),
            (spread.heading("Longest"), spread.farthest, ""),
        ]
    return columns


def _own_columns(subject: Subject) -> list[Listed]:
    """The method's columns. Of one for rows, a cluster has the mean, the share or the commonest value."""
    outcome, words, listed = subject.outcome, subject.words, list[Listed]()
    columns = dict(outcome.cluster_columns)
    if (shown := subject.map_pieces) is not None and (shown > columns["pieces"]).any():
        columns["pieces on the map"] = shown
    if shown is not None and (columns["pieces"] <= 1).all():
        del columns["pieces"]  # The findings already say which clusters are in one piece.
    if outcome.method.finds_stops:
        columns["duration"] = np.array([spelled_duration(subject.rows, each) for each in columns["duration"]])
    for name, values in columns.items():
        if own := OWN_COLUMNS.get(name, (words.column(name), "")):
            listed.append((words.columns.get(name, own[0]), values, own[1]))
    for name in () if outcome.method.tests_chance else outcome.row_columns:
        if name not in (METRES, OWN_UNITS) and (own := OWN_COLUMNS.get(name, (words.column(name), ""))):
            series = pd.Series(series_values(outcome.row_columns[name]))
            word = {"b": "share", **dict.fromkeys("iuf", "average")}.get(series.dtype.kind, "commonest")
            groups = by_cluster(series, outcome.labels, outcome.n_clusters)
            found = groups.agg(lambda each: each.mode().get(0)) if word == "commonest" else groups.mean()
            listed.append((f"{words.columns.get(name, own[0])} ({word})", found.to_numpy(), own[1]))
    return listed


def _heading(subject: Subject, name: str) -> str:
    """Word a column that was asked for, so that `staff_sum` reads "staff (total)"."""
    column, _, way = name.rpartition("_")
    is_stat = column.casefold() in {str(each).casefold() for each in subject.outcome.stats}
    if is_stat and name.casefold() not in subject.words.columns:
        return f"{subject.words.column(column)} ({_WAYS.get(way, way)})"
    return subject.words.column(name)


def _left_out(subject: Subject) -> dict[str, Bools]:
    """The rows that should be in a cluster and aren't, by reason. A method's own noise is a finding."""
    rows, outcome = subject.rows, subject.outcome
    groups = {"no location": ~rows.located, **outcome.left_out}
    if subject.noun in ("cluster", "territory", "region", "type", "site"):
        reason = "out of reach" if subject.noun == "site" and not outcome.edited else "unassigned"
        groups[reason] = outcome.fitted(rows.located) & (outcome.labels < 0)
    return {reason: members for reason, members in groups.items() if members.any()}


def left_out_section(subject: Subject) -> list[Block]:
    """How many rows are in no cluster, why, and which. It tells nothing else of them."""
    if not (groups := _left_out(subject)):
        return []
    sizes, rows = np.array([members.sum() for members in groups.values()]), subject.words.row.many
    columns = [
        TableColumn("Reason", [reason.capitalize() for reason in groups], False),
        table_column(rows, sizes),
        TableColumn(f"Share of {rows}", [percent(size / len(subject.rows)) for size in sizes]),
    ]
    if subject.is_weighted:
        loads = np.array([pd.Series(subject.loads[members]).sum(min_count=1) for members in groups.values()])
        shares = ["–" if np.isnan(load) else percent(load / subject.total_load) for load in loads]
        columns += [table_column(subject.load_name, loads), TableColumn("Share of total", shares)]
    which = subject.words.column(subject.id_column) if subject.id_column else "Positions in the input, from 1"
    notes = [
        f"{reason.capitalize()}. {_REASONS.get(reason, '')} {capitalized(which)}: "
        f"{subject.row_names(np.flatnonzero(members))}."
        for reason, members in groups.items()
    ]
    heading = Heading(f"{capitalized(rows)} in no {subject.words.cluster.one}")
    return [heading, PrintedTable(columns), *(Paragraph(note, is_note=True) for note in notes)]
