"""The result that a report is about, in the terms that its readers use."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.maps.labels import plural
from geocluster.results.cluster_map import ClusterMap
from geocluster.results.report.document import plain
from geocluster.results.summary import cost_unit
from geocluster.results.totals import METRES, OWN_UNITS

_LONGEST_LABEL = 26
_LEAST_KM_M = 2_000


class Spread(NamedTuple):
    """How far each cluster's rows are from its centre. `noun` is "distance" or "trip"."""

    noun: str
    unit: str
    mean: Floats
    farthest: Floats

    def heading(self, adjective: str) -> str:
        return f"{adjective} {self.noun}{f' ({self.unit})' * bool(self.unit)}"

    def worded(self, value: float) -> str:
        return f"{number(value)} {self.unit}".rstrip()


class Subject(ClusterMap):
    """A result's rows, clusters and totals, with the words for them."""

    @property
    def nouns(self) -> str:
        return plural(self.noun)

    @property
    def center_noun(self) -> str:
        return "site" if self.noun == "site" else "centre"

    def counted(self, n: int) -> str:
        """A number of clusters, as in "8 territories"."""
        return f"{n or 'no':{',' * bool(n)}} {self.noun if n == 1 else self.nouns}"

    @property
    def is_weighted(self) -> bool:
        return self.rows.weights is not None

    @property
    def is_named_by_column(self) -> bool:
        return self.outcome.call is not None and isinstance(self.outcome.call.options.get("names"), str)

    @property
    def load_name(self) -> str:
        """What the clusters' totals are of."""
        return plain(self.rows.weight_name or "weight", 40) if self.is_weighted else "Rows"

    @cached_property
    def total_load(self) -> float:
        """The weight of all the rows, with those that were left out."""
        return float(np.nansum(self.loads))

    @cached_property
    def labels(self) -> list[str]:
        """The clusters' names, short enough for a map or a chart."""
        return [plain(title, _LONGEST_LABEL) for title in self.outcome.titles]

    def title(self, cluster: int | np.integer) -> str:
        """A cluster's name, or else its noun and number."""
        title = self.outcome.titles[cluster]
        return plain(title, 60) if self.outcome.names else f"{self.noun.capitalize()} {title}"

    def heaviest(self, most: int) -> Ints:
        """Up to `most` of the heaviest clusters, in their usual order."""
        return np.sort(np.argsort(-self.totals.weights, kind="stable")[:most])

    def selection(self, most: int) -> str:
        """Which clusters `heaviest` picks, in words."""
        k = self.outcome.n_clusters
        return f"the {most:,} {'heaviest' if self.is_weighted else 'largest'} of the {self.counted(k)}"

    @cached_property
    def spread(self) -> Spread | None:
        """The trips, if the fit was given costs; else geodesic distances, or else those of the metric."""
        known, has_costs = self.totals.spreads, self.outcome.costs is not None
        if not known or not self.totals.weights.any():
            return None
        in_metres = METRES in known and not (has_costs and OWN_UNITS in known)
        noun = "trip" if has_costs and not in_metres else "distance"
        unit = "m" if in_metres else cost_unit(self.outcome) * has_costs
        columns = self.totals.columns()
        mean, farthest = (columns[f"{name}_{'m' if in_metres else 'dist'}"] for name in ("mean", "max"))
        if unit == "m" and (farthest >= _LEAST_KM_M).any():
            unit, mean, farthest = "km", mean / 1000, farthest / 1000
        return Spread(noun, unit, mean, farthest) if np.isfinite(mean).any() else None


def capitalized(text: str) -> str:
    """Text that begins with a capital if it begins with a plain word, and not with a unit or a code.

    >>> [capitalized(text) for text in ("staff (sum)", "kg", "kWh", "pop_2020")]
    ['Staff (sum)', 'kg', 'kWh', 'pop_2020']
    """
    word = text.partition(" ")[0]
    return text[0].upper() + text[1:] if len(word) > 2 and word.isalpha() and word.islower() else text


def number(value: float) -> str:
    """A number in full from 100 up, and otherwise to three figures.

    >>> number(1234567.8), number(12.345), number(2.0)
    ('1,234,568', '12.3', '2')
    """
    return format(value, "z,.0f" if 100 <= abs(value) < 1e15 else "z.3g")


def percent(share: float) -> str:
    """A share, which is never rounded to nothing or to all.

    >>> percent(0.1234), percent(1e-5), percent(0.99999), percent(1)
    ('12.3%', '<0.1%', '>99.9%', '100%')
    """
    if 0 < share < 0.001 or 0.999 < share < 1 - 1e-12:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}".replace("100.0", "100")
