"""The report on several scenarios: how they compare, their maps, and each cluster's load in each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from geocluster.maps.labels import readable_length
from geocluster.maps.static.layout import panel_figure
from geocluster.results.cluster_map import is_drawable
from geocluster.results.report.columns import table_column
from geocluster.results.report.contents import chosen_blocks
from geocluster.results.report.document import (
    Block,
    Document,
    Heading,
    Paragraph,
    Picture,
    Pictures,
    PrintedTable,
    TableColumn,
    paragraphs,
    plain,
)
from geocluster.results.report.subject import listed, number, percent
from geocluster.results.scenarios import Scenarios
from geocluster.words import capitalized

Panels = Callable[[Scenarios, dict[str, Any]], Any]

_MOST_CLUSTERS = 300
_TALLEST_MAP_IN = 9.2


@dataclass(frozen=True)
class _Review:
    scenarios: Scenarios
    drawing: dict[str, Any]
    panels: Panels

    @property
    def table(self) -> pd.DataFrame:
        table = pd.DataFrame(self.scenarios.table)
        return table.set_index(table.pop("scenario").map(plain))

    @property
    def load_name(self) -> str:
        rows, words = self.scenarios.base.rows, self.scenarios.words
        return plain(words.row.many if rows.weights is None else words.column(rows.weight_name or "weight"))

    @property
    def trip(self) -> str:
        return "distance to the centre" if self.scenarios.cost_unit is None else "trip"

    def length(self, value: float) -> str:
        unit = "m" if "mean_m" in self.table else self.scenarios.cost_unit or ""
        return readable_length(value) if unit == "m" else f"{number(value)} {unit}".rstrip()


def review(scenarios: Scenarios, options: dict[str, Any], panels: Panels) -> Document:
    """The whole report. `panels` gives the maps of some scenarios, for some options."""
    title, subtitle = (plain(options.pop(name, ""), 300) for name in ("title", "subtitle"))
    notes, sections = paragraphs(options.pop("notes", "")), options.pop("sections", None)
    blocks = [*notes, *chosen_blocks(_SECTIONS, _Review(scenarios, options, panels), sections)]
    usual = f"{len(scenarios.each)} plans for {scenarios.words.row.count(len(scenarios.base.rows))}"
    return Document(title or usual, subtitle, blocks)


def _findings(about: _Review) -> list[Block]:
    """A paragraph on each scenario, in its own figures and against the first."""
    words, table, blocks = about.scenarios.words, about.table, list[Block]()
    mean = next(iter(table.filter(regex="^mean_")), None)
    for at, (title, row) in enumerate(table.iterrows()):
        text = f"{title} has {words.cluster.count(int(row['k']))}, whose {about.load_name} "
        text += f"are within {percent(row['spread'])} of their average." if row["spread"] else "are equal."
        if at and not row["moved_rows"]:
            text += f" It moves nothing from {table.index[0]}."
        elif at:
            text += (
                f" It moves {words.row.count(int(row['moved_rows']))}, with {percent(row['moved'])} of the "
                f"{about.load_name}, to another {words.cluster.one} than in {table.index[0]}."
            )
        if at and mean and abs(change := row[mean] / (table[mean].iloc[0] or np.nan) - 1) >= 0.001:
            way = "longer" if change > 0 else "shorter"
            text += f" The average {about.trip} is {percent(abs(change))} {way}."
        blocks.append(Paragraph(text))
    return blocks


def _figures(about: _Review) -> list[Block]:
    """The table, turned so that each scenario has a column."""
    words, load, table = about.scenarios.words, about.load_name, about.table
    lines: dict[str, tuple[str, Callable[[float], str]]] = {
        "k": (words.cluster.many, number),
        "least": (f"Fewest {load} in one", number),
        "most": (f"Most {load} in one", number),
        "spread": (f"Largest gap from the average: {load}", percent),
    }
    for name in about.scenarios.measures:
        lines[f"spread_{name}"] = f"Largest gap from the average: {words.column(name)}", percent
    for suffix in ("m", "dist"):
        lines[f"mean_{suffix}"] = f"Average {about.trip}", about.length
        lines[f"max_{suffix}"] = f"Longest {about.trip}", about.length
    lines["split"] = f"{words.cluster.many} in several pieces", number
    if table["left_out"].any():
        lines["left_out"] = f"{words.row.many} in no {words.cluster.one}", number
    lines |= {
        "moved_rows": (f"{words.row.many} that move", number),
        "moved": (f"Share of {load} that moves", percent),
    }
    lines = {name: line for name, line in lines.items() if name in table}
    columns = [TableColumn("", [plain(capitalized(heading)) for heading, _ in lines.values()], False)]
    for title, row in table.iterrows():
        cells = ["–" if pd.isna(row[name]) else worded(row[name]) for name, (_, worded) in lines.items()]
        columns.append(TableColumn(str(title), cells))
    note = f"Moves are counted from {table.index[0]}."
    note += " Distances are straight lines." * (about.scenarios.cost_unit is None)
    if about.scenarios.base.rows.weights is not None:
        note += f" In the average, each {words.row.one} counts by its {load}."
    return [Heading("Side by side"), PrintedTable(columns), Paragraph(note, is_note=True)]


def _map(about: _Review) -> list[Block]:
    if not is_drawable(about.scenarios.base.rows):
        return []

    def draw(width_in: float) -> Figure:
        panels = about.panels(about.scenarios, about.drawing | {"size": f"{width_in}in"})
        if (figure := panel_figure(panels)).get_figheight() <= _TALLEST_MAP_IN:
            return figure
        return panel_figure(
            about.panels(about.scenarios, about.drawing | {"size": (width_in, _TALLEST_MAP_IN)})
        )

    return [Heading("The maps"), Pictures([Picture(draw, f"Maps of {listed([*about.table.index])}")])]


def _loads(about: _Review) -> list[Block]:
    scenarios, colors, loads = about.scenarios, dict[str, str](), {}
    for title, each in scenarios.each.items():
        outcome = each.clusters.outcome
        loads[title] = (
            pd.Series(each.totals(scenarios.weights), outcome.titles).groupby(level=0, sort=False).sum()
        )
        colors |= zip(outcome.titles, outcome.colors or (), strict=False)
    colors |= {str(name): to_hex(color) for name, color in about.drawing.get("colors", {}).items()}
    table, noun = pd.concat(loads, axis=1, sort=False), scenarios.words.cluster
    names = table.index[:_MOST_CLUSTERS]
    columns = [
        TableColumn(
            capitalized(noun.one),
            [*map(plain, names)],
            False,
            [*map(colors.__getitem__, names)] if colors else None,
        )
    ]
    columns += [
        table_column(plain(title), values.to_numpy()[: len(names)]) for title, values in table.items()
    ]
    note = f"The table counts {about.load_name}."
    note += f" A dash means that the plan has no such {noun.one}." * bool(table.isna().any(axis=None))
    note += f" These are the first {len(names)} of {len(table):,}." * (len(names) < len(table))
    return [Heading(f"Each {noun.one}"), Paragraph(note), PrintedTable(columns)]


_SECTIONS = {"findings": _findings, "evenness": _figures, "map": _map, "table": _loads}
