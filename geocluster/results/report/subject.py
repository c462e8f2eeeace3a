"""The result that a report is about, in the terms that its readers use."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from geocluster.algorithms.density.noise import spelled_length
from geocluster.arrays import Floats, Ints
from geocluster.inputs.grouping import spelling
from geocluster.results.cluster_map import ClusterMap, is_drawable
from geocluster.results.reach import chosen_eps
from geocluster.results.report.cartography import Atlas
from geocluster.results.report.document import ACCENT, TableColumn, plain
from geocluster.results.summary import cost_unit
from geocluster.results.totals import METRES, OWN_UNITS
from geocluster.words import capitalized

_LEAST_KM_M = 1_000
_MOST_RUNS = 40


class Spread(NamedTuple):
    """How far rows are from their centres. `noun` is "distance" or "trip"."""

    noun: str
    unit: str
    per_unit: float  # This many of the fit's own units make one of `unit`.
    lengths: Floats  # This has an entry for each row, and the others have one for each cluster.
    mean: Floats
    farthest: Floats
    overall: float

    def heading(self, adjective: str) -> str:
        return f"{adjective} {self.noun}{f' ({self.unit})' * bool(self.unit)}"

    def worded(self, value: float) -> str:
        return f"{number(value)}\N{NO-BREAK SPACE}{self.unit}".rstrip()


@dataclass(frozen=True, eq=False)
class Subject(ClusterMap):
    """A result's rows, clusters and totals, with the words for them and the options of their map."""

    drawing: dict[str, Any] = field(default_factory=dict)
    asked: tuple[str, ...] = ()  # The user named these sections, which other jobs may then have too.

    @classmethod
    def of(cls, clusters: ClusterMap, drawing: dict[str, Any], asked: tuple[str, ...] = ()) -> Self:
        return cls(clusters.rows, clusters.outcome, clusters.stored, drawing, asked)

    @cached_property
    def atlas(self) -> Atlas | None:
        """The maps. Rows with no coordinates have none, and a map's options are then refused."""
        is_wanted = is_drawable(self.rows) or self.drawing.keys() - {"credit"}
        return Atlas.of(self, self.drawing) if is_wanted else None

    @property
    def swatches(self) -> list[str]:
        """Each cluster's colour."""
        return self.atlas.content.colors if self.atlas else [ACCENT] * self.outcome.n_clusters

    @property
    def noise_name(self) -> str:
        name = super().noise_name
        return f"In no {self.words.cluster.one}" if name == "Noise" else name

    @property
    def center_noun(self) -> str:
        return self.words.cluster.one if self.noun == "site" else "centre"

    @property
    def is_about_distance(self) -> bool:
        """Whether the job was to keep rows near their centres."""
        return self.noun in ("cluster", "territory", "site") and not self.outcome.method.attribute_names()

    @property
    def is_weighted(self) -> bool:
        return self.rows.weights is not None

    @property
    def load_name(self) -> str:
        """What the clusters' totals are of, such as "residents" or "shops"."""
        return plain(
            self.words.column(self.rows.weight_name or "weight") if self.is_weighted else self.words.row.many
        )

    @cached_property
    def total_load(self) -> float:
        """The weight of all the rows, with those that were left out."""
        return float(np.nansum(self.loads))

    def given(self, keyword: str) -> Any:
        """An option as the user gave it, or else as the method has it."""
        call = self.outcome.call
        return (call.options if call else {}).get(keyword, getattr(self.outcome.method, keyword, None))

    def reach(self, keyword: str) -> str:
        """An option that is a length or a duration, with its unit."""
        value = self.given(keyword)
        if keyword == "eps" and self.outcome.method.chooses_eps:
            longest = np.nanmax(chosen_eps(self.outcome), initial=0)
            value = (
                spelled_length(longest, cost_unit(self.outcome) == "m") if longest else "any small distance"
            )
        if isinstance(value, str):
            return re.sub(r"(?<=\d) *(?=[a-zA-Z]+$)", "\N{NO-BREAK SPACE}", value)
        return f"{value:,g}\N{NO-BREAK SPACE}{cost_unit(self.outcome)}".rstrip()

    def title(self, cluster: int | np.integer) -> str:
        """A cluster's name, or else its noun and number."""
        title = plain(self.outcome.titles[cluster], 120)
        return title if self.outcome.names else f"{capitalized(self.words.cluster.one)} {title}"

    def name_column(self, clusters: Ints) -> TableColumn:
        """A table's first column: these clusters' names, with their colours on the map."""
        titles, colors = self.outcome.titles, self.swatches
        swatches = [colors[at] for at in clusters] if self.atlas else None
        return TableColumn(
            capitalized(self.words.cluster.one), [plain(titles[at]) for at in clusters], False, swatches
        )

    def row_names(self, rows: Ints) -> str:
        """Rows by their `id`, or else by their numbers from 1, with those that follow one another joined."""
        if self.id_column is not None:
            ids = self.rows.layer.values(self.id_column)[rows[:_MOST_RUNS]].tolist()
            names = [
                plain(spelling(each) or f"number {row + 1}", 60) for each, row in zip(ids, rows, strict=False)
            ]
            n_more = len(rows) - len(names)
        else:
            runs = np.split(rows + 1, np.flatnonzero(np.diff(rows) > 1)[:_MOST_RUNS] + 1)
            names = [f"{run[0]}{f'–{run[-1]}' * (len(run) > 1)}" for run in runs[:_MOST_RUNS]]
            n_more = sum(map(len, runs[_MOST_RUNS:]))
        return ", ".join(names) + f" and {n_more:,} more" * bool(n_more)

    def heaviest(self, most: int) -> Ints:
        """Up to `most` of the heaviest clusters, in their usual order."""
        return np.sort(np.argsort(-self.totals.weights, kind="stable")[:most])

    def selection(self, most: int) -> str:
        """A sentence on which clusters `heaviest` picks, or nothing if it picks them all."""
        k = self.outcome.n_clusters
        return f"These are the {most:,} largest of the {self.words.cluster.count(k)}." * (k > most)

    @cached_property
    def spread(self) -> Spread | None:
        """The trips, if the fit was given costs; else geodesic distances, or else those of the metric."""
        known, has_costs, weights = self.totals.spreads, self.outcome.costs is not None, self.totals.weights
        if not known or not weights.any():
            return None
        in_metres = METRES in known and not (has_costs and OWN_UNITS in known)
        noun = "trip" if (has_costs and not in_metres) or self.noun == "site" else "distance"
        unit, per_unit = "m" if in_metres else cost_unit(self.outcome) * has_costs, 1.0
        columns = self.totals.columns()
        mean, farthest = (columns[f"{name}_{'m' if in_metres else 'dist'}"] for name in ("mean", "max"))
        if not (is_known := np.isfinite(mean)).any():
            return None
        overall = np.average(mean[is_known], weights=weights[is_known])
        if unit == "m" and overall >= _LEAST_KM_M:
            unit, per_unit = "km", 1000.0
        lengths = np.where(
            self.outcome.labels < 0, np.nan, self.outcome.row_columns[METRES if in_metres else OWN_UNITS]
        )
        return Spread(
            noun, unit, per_unit, lengths / per_unit, mean / per_unit, farthest / per_unit, overall / per_unit
        )


def number(value: float) -> str:
    """A number in full from 100 up, and otherwise to three figures.

    >>> number(1234567.8), number(12.345), number(-2.0)
    ('1,234,568', '12.3', '−2')
    """
    return format(value, "z,.0f" if 100 <= abs(value) < 1e15 else "z.3g").replace("-", "−")


def percent(share: float) -> str:
    """A share, which is never rounded to nothing or to all.

    >>> percent(0.1234), percent(1e-5), percent(0.99999), percent(1)
    ('12.3%', '<0.1%', '>99.9%', '100%')
    """
    if 0 < share < 0.001 or 0.999 < share < 1 - 1e-12:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}".replace("100.0", "100")


def listed(items: list[str]) -> str:
    """Items as a sentence lists them.

    >>> listed(["age"]), listed(["age", "rent", "income"])
    ('age', 'age, rent and income')
    """
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
