"""Several results for the same rows, lined up so that their clusters and their figures compare."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from geocluster.arrays import Bools, Floats, Ints, sums_by
from geocluster.coordinates.tables.columns import find_column
from geocluster.errors import InputError, name_rows, prefixed
from geocluster.inputs.layer_rows import LayerRows
from geocluster.methods import METHODS
from geocluster.results.cluster_map import ClusterMap, is_drawable
from geocluster.results.columns import Table, stacked
from geocluster.results.kept_colors import with_free_colors
from geocluster.results.matching import match_clusters, match_rows
from geocluster.results.naming import distinct
from geocluster.results.totals import METRES, OWN_UNITS
from geocluster.words import Words


@dataclass(frozen=True, eq=False)
class Scenario:
    """One result. Its clusters bear the names and colours that they have throughout the comparison."""

    clusters: ClusterMap
    matches: Ints  # This is the result's own row for each of the comparison's rows, or -1.

    def of_rows(self, values: np.ndarray, gap: Any) -> np.ndarray:
        """Its own values, for each of the comparison's rows."""
        return np.append(values, gap)[self.matches]

    @cached_property
    def labels(self) -> Ints:
        return self.of_rows(self.clusters.outcome.labels, -1)

    @cached_property
    def titles(self) -> np.ndarray:
        """What each row's cluster is called, or None."""
        return np.array([*self.clusters.outcome.titles, None])[self.labels]

    def totals(self, values: Floats) -> Floats:
        """Each cluster's total of a value for each row."""
        return sums_by(self.labels + 1, np.nan_to_num(values), self.clusters.outcome.n_clusters + 1)[1:]


@dataclass(frozen=True, eq=False)
class Scenarios:
    """All are measured on the rows and weights of the first that has weights, and against the first."""

    base: ClusterMap
    each: dict[str, Scenario]
    said: dict[str, Any] = field(default_factory=dict)  # This is the option `words`.

    @classmethod
    def of(cls, results: Mapping[str, ClusterMap]) -> Self:
        """Pair the rows by their places, and the clusters by their names or their overlap."""
        first, *_ = results.values()
        base = next((each for each in results.values() if each.rows.weights is not None), first)
        found: dict[str, Scenario] = {}
        for title, clusters in results.items():
            with prefixed(f"In {title!r}"):
                scenario = Scenario(clusters, _matches(base.rows, clusters))
            found[title] = _named_like(scenario, next(iter(found.values())), base.rows) if found else scenario
        titles = dict.fromkeys(title for each in found.values() for title in each.clusters.outcome.titles)
        known = dict(
            zip(first.outcome.titles, first.colors() if is_drawable(first.rows) else (), strict=False)
        )
        colors = dict(zip(titles, with_free_colors([*map(known.get, titles)]) or (), strict=False))
        for title, scenario in found.items():
            own = [colors[each] for each in scenario.clusters.outcome.titles] if colors else None
            found[title] = _with_outcome(scenario, colors=own)
        return cls(base, found)

    @property
    def weights(self) -> Floats:
        rows = self.base.rows
        return rows.complete.astype(np.float64) if rows.weights is None else rows.weights

    @cached_property
    def words(self) -> Words:
        """What the reader calls things. A plan that was only loaded doesn't know what kind it is."""
        nouns = [each.clusters.noun for each in self.each.values()]
        noun = next((each for each in nouns if each != "cluster"), "cluster")
        rows = [each.clusters.words.row.one for each in self.each.values()]
        row = next((each for each in rows if each not in ("point", "line", "area")), rows[0])
        said = {
            name: word for each in self.each.values() for name, word in each.clusters.outcome.words.items()
        }
        return Words.of(said | self.said, row, noun)

    @cached_property
    def measures(self) -> dict[str, Floats]:
        """The other columns that any of the fits made even."""
        found = {}
        for each in self.each.values():
            rows = each.clusters.rows
            for name in each.clusters.outcome.method.measures():
                values = each.of_rows(rows.quantities(name), np.nan)
                if not np.allclose(np.nan_to_num(values), self.weights):
                    found[find_column(rows.layer.column_names, name)] = values
        return found

    @cached_property
    def cost_unit(self) -> str | None:
        """The unit of the trips, if all the fits measured them in the same way. Else straight lines count."""
        outcomes = [each.clusters.outcome for each in self.each.values()]
        units = {
            each.costs.unit if each.costs and OWN_UNITS in each.row_columns else None for each in outcomes
        }
        return units.pop() if len(units) == 1 else None

    def moved(self, scenario: Scenario) -> Bools:
        """Which rows are in another cluster than in the first scenario."""
        first = next(iter(self.each.values()))
        return (first.labels >= 0) & (scenario.labels >= 0) & (first.titles != scenario.titles)

    @cached_property
    def table(self) -> Table:
        """A row for each scenario."""
        rows = [{"scenario": title, **self._figures(each)} for title, each in self.each.items()]
        return stacked(
            [{name: np.array([value]) for name, value in row.items()} for row in rows], [1] * len(rows)
        )

    def _figures(self, scenario: Scenario) -> dict[str, Any]:
        outcome, weights, moved = scenario.clusters.outcome, self.weights, self.moved(scenario)
        loads = scenario.totals(weights)
        figures = {
            "k": outcome.n_clusters,
            "least": loads.min(),
            "most": loads.max(),
            "spread": _spread(loads),
        }
        figures |= {f"spread_{name}": _spread(scenario.totals(each)) for name, each in self.measures.items()}
        kind = METRES if self.cost_unit is None and METRES in outcome.row_columns else OWN_UNITS
        if kind in outcome.row_columns:
            lengths = scenario.of_rows(outcome.row_columns[kind], np.nan)
            known, suffix = np.isfinite(lengths) & (weights > 0), "m" if kind == METRES else "dist"
            figures[f"mean_{suffix}"] = np.average(lengths[known], weights=weights[known])
            figures[f"max_{suffix}"] = lengths[known].max()
        if (pieces := self._pieces(scenario)) is not None:
            figures |= {"pieces": int(pieces.sum()), "split": int((pieces > 1).sum())}
        is_own = ~self.base.rows.layer.added_rows
        figures["left_out"] = int(((scenario.labels < 0) & self.base.rows.located & is_own).sum())
        return figures | {
            "moved_rows": int((moved & is_own).sum()),
            "moved": weights[moved].sum() / weights.sum(),
        }

    def _pieces(self, scenario: Scenario) -> Ints | None:
        """How many pieces each cluster is in: along the roads for zones, and otherwise on the map."""
        from geocluster.algorithms.contiguity.pieces import find_pieces

        outcome = scenario.clusters.outcome
        if self.base.rows.places is None or (outcome.costs is not None and outcome.pieces is not None):
            return outcome.pieces
        labels = scenario.labels[self.base.rows.complete]
        owners = find_pieces(self._graph, (labels + 1).astype(np.int32))[1]
        return np.bincount(owners, minlength=outcome.n_clusters + 1)[1:]

    @cached_property
    def _graph(self) -> Any:
        from geocluster.geometry.adjacency.graph import find_adjacency

        rows = self.base.rows
        assert rows.places is not None
        shapes = None if rows.shapes is None else rows.shapes[rows.complete]
        return find_adjacency(rows.places[rows.complete], True, shapes, None).graph


def _matches(rows: LayerRows, clusters: ClusterMap) -> Ints:
    if not clusters.outcome.n_clusters:
        raise InputError("there are no clusters to compare.")
    matches = np.arange(len(rows)) if clusters.rows is rows else match_rows(rows, clusters.rows)
    if len(lacking := np.flatnonzero(rows.located & (matches < 0) & ~rows.layer.added_rows)):
        raise InputError(
            f"results must be of the same rows, and it has none at the place of {name_rows(lacking)}."
        )
    return matches


def _named_like(scenario: Scenario, first: Scenario, rows: LayerRows) -> Scenario:
    """A plan that was given, or made from another, knows its clusters. A fresh fit's go by their overlap."""
    outcome, theirs = scenario.clusters.outcome, first.clusters.outcome.titles
    is_known = outcome.earlier_names or outcome.method.name not in METHODS
    if is_known and {*outcome.titles} & {*theirs}:
        return scenario
    partners = match_clusters(scenario.labels, first.labels, rows.weights, outcome.n_clusters)
    names = np.array([*theirs, None], dtype=object)[partners]
    new = [outcome.names[at] if outcome.names else "New" for at in np.flatnonzero(partners < 0)]
    names[partners < 0] = distinct([*theirs, *new])[len(theirs) :]
    return _with_outcome(scenario, names=names.tolist())


def _with_outcome(scenario: Scenario, **changes: Any) -> Scenario:
    outcome = replace(scenario.clusters.outcome, **changes)
    return replace(scenario, clusters=replace(scenario.clusters, outcome=outcome))


def _spread(loads: Floats) -> float:
    """How far the farthest load is from the mean, as a share of it."""
    return float(np.abs(loads / (loads.mean() or np.nan) - 1).max())
