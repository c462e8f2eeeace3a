"""The report on a track: the places where it stopped, and each stop."""

import numpy as np
import pandas as pd

from geocluster.results.report.columns import table_column
from geocluster.results.report.document import Block, Heading, Paragraph, PrintedTable, TableColumn, plain
from geocluster.results.report.overview import Opening, spelled_period
from geocluster.results.report.subject import Subject
from geocluster.results.stops import spelled_duration, stop_columns, stop_durations, stops_behind
from geocluster.words import capitalized

_MOST_STOPS = 300


def opening(subject: Subject) -> Opening:
    """How many stops and places there are, what counts as a stop, and where most time went."""
    words, places, durations = subject.words, subject.outcome, stop_durations(subject.outcome)
    figures = {capitalized(words.cluster.many): f"{places.n_clusters:,}"}
    figures["Stops"] = f"{int(np.sum(places.cluster_columns['visits'])):,}"
    figures["Time at stops"] = spelled_duration(subject.rows, durations.sum())
    sentences = [
        f"A stop is a stay of at least {spelled_period(subject.given('min_duration'))} within "
        f"{subject.reach('radius')}, and stops that are as close together share a {words.cluster.one}."
    ]
    if places.n_clusters > 1:
        sentences.append(
            f"The most time is spent at {subject.title(0)}: {spelled_duration(subject.rows, durations[0])}."
        )
    return figures, sentences


def stops_section(subject: Subject) -> list[Block]:
    """The longest stops, track by track in order of time."""
    if (stops := stops_behind(subject.outcome)) is None or not stops.n_clusters:
        return []
    table, durations = pd.DataFrame(stop_columns(subject.rows, stops)).infer_objects(), stop_durations(stops)
    table = table.iloc[shown := np.sort(np.argsort(-durations, kind="stable")[:_MOST_STOPS])]
    columns = [subject.name_column(table["place"].to_numpy())]
    if stops.by is not None:
        tracks = [*map(plain, stops.keys[shown].astype(str))]
        columns.append(TableColumn(capitalized(subject.words.column(stops.by)), tracks, False))
    columns += [table_column("From", table["start"]), table_column("To", table["end"])]
    columns.append(TableColumn("Time", [spelled_duration(subject.rows, each) for each in durations[shown]]))
    note = [Paragraph(f"These are the {len(shown):,} longest of {stops.n_clusters:,}.")]
    return [Heading("Each stop"), *note * (len(shown) < stops.n_clusters), PrintedTable(columns)]
