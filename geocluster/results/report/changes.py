"""The section on what changed since the plan that a fit started from."""

import numpy as np
import pandas as pd

from geocluster.results.moves import earlier_titles, is_moved
from geocluster.results.report.columns import table_column
from geocluster.results.report.document import Block, Heading, Paragraph, PrintedTable, TableColumn, plain
from geocluster.results.report.subject import Subject, number
from geocluster.words import capitalized

_MOST_CLUSTERS = 300
_MOST_TRANSFERS = 12


def moves_section(subject: Subject) -> list[Block]:
    """Each cluster's load before and after, and the largest transfers."""
    outcome, words = subject.outcome, subject.words
    if outcome.previous is None or not (moved := is_moved(subject)).any():
        return []
    after = np.array([*outcome.titles, None])[outcome.labels]
    before = np.where(moved | (outcome.previous < 0), earlier_titles(outcome, outcome.previous), after)
    rows = pd.DataFrame({"before": before, "after": after, "load": np.nan_to_num(subject.loads)})
    changed = rows[rows["before"] != rows["after"]]
    loads = {
        "Before": (rows, "before"),
        "Gives": (changed, "before"),
        "Gains": (changed, "after"),
        "After": (rows, "after"),
    }
    names = [*dict.fromkeys([*outcome.titles, *rows["before"].dropna()])][:_MOST_CLUSTERS]
    columns = [TableColumn(capitalized(words.cluster.one), [*map(plain, names)], False)]
    for heading, (some, side) in loads.items():
        columns.append(
            table_column(heading, some.groupby(side)["load"].sum().reindex(names, fill_value=0).to_numpy())
        )
    transfers = rows[moved].reset_index().groupby(["before", "after"])
    largest = transfers.agg(load=("load", "sum"), rows=("index", list)).nlargest(_MOST_TRANSFERS, "load")
    listed = []
    for (source, target), (load, members) in largest.iterrows():
        weight = f" with {number(load)} {subject.load_name}" * subject.is_weighted
        which = f": {subject.row_names(np.array(members))}" if subject.id_column else ""
        text = f"From {plain(source)} to {plain(target)}, {words.row.count(len(members))}{weight}{which}."
        listed.append(Paragraph(text, is_note=True))
    lead_in = f"The table counts {subject.load_name}." + " The map marks what moves." * bool(subject.atlas)
    is_all = transfers.ngroups <= _MOST_TRANSFERS
    heading = (
        "The transfers:"
        if is_all
        else f"The {_MOST_TRANSFERS} largest of the {transfers.ngroups:,} transfers:"
    )
    return [Heading("What changes"), Paragraph(lead_in), PrintedTable(columns), Paragraph(heading), *listed]
