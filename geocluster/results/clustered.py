"""Rows with their outcome: what a result, a bundle and a report are all made from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import shapely

from geocluster.arrays import Floats, Ints
from geocluster.inputs.layer_rows import LayerRows
from geocluster.layers.contents import free_name
from geocluster.results.columns import Table, blanked
from geocluster.results.outcome import Outcome
from geocluster.results.stats import cluster_stats
from geocluster.results.stored import add_columns, name_columns
from geocluster.results.table import NamedColumns, cluster_table, option_columns, table_frame
from geocluster.results.totals import Totals

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

    from geocluster.estimators.clusterer import Clusterer


@dataclass(frozen=True, eq=False)
class Clustered:
    """`stored` maps the usual name of each of our columns to the one that it has in the rows' layer."""

    rows: LayerRows
    outcome: Outcome
    stored: dict[str, str]

    @classmethod
    def with_columns(cls, rows: LayerRows, outcome: Outcome, column: str) -> Self:
        """Add our columns to the layer, the first of them as `column`."""
        layer, names = add_columns(rows.layer, column, columns := outcome.columns(rows.located))
        return cls(replace(rows, layer=layer), outcome, dict(zip(columns, names, strict=True)))

    @classmethod
    def in_place_of(cls, rows: LayerRows, outcome: Outcome, old: dict[str, str]) -> Self:
        """Put our columns last, in place of those that the layer has under the `old` names."""
        numbers, layer = rows.layer.numbers(old["cluster"]), rows.layer.without([*old.values()])
        new = cls(replace(rows, layer=layer), outcome, old).with_outcome(outcome)
        # A row with no location keeps the label that it was given.
        labels = blanked(np.nan_to_num(numbers).astype(np.int64), np.isnan(numbers))
        return replace(new, rows=replace(new.rows, layer=new.rows.layer.with_values(new.column, labels)))

    def with_outcome(self, outcome: Outcome) -> Self:
        """The same rows, with the columns of another outcome, such as one with new names."""
        layer, stored = self.rows.layer, dict[str, str]()
        for kind, values in outcome.columns(self.rows.located).items():
            stored[kind] = self.stored.get(kind) or name_columns(layer.free_name, kind, [])[0]
            layer = layer.with_values(stored[kind], values)
        return type(self)(replace(self.rows, layer=layer), outcome, stored)

    @cached_property
    def row_numbers(self) -> Ints:
        """The number that users know each row's cluster by, or -1."""
        return np.append(self.outcome.cluster_numbers, -1)[self.outcome.labels]

    @cached_property
    def model(self) -> "Clusterer | dict[Any, Clusterer]":
        """The fit as an estimator, or one for each group."""
        from geocluster.estimators import as_estimator

        models = {part.key: as_estimator(part.method, part.fit) for part in self.outcome.parts}
        return models[None] if self.outcome.by is None else models

    @property
    def column(self) -> str:
        """The name of the column of clusters."""
        return self.stored["cluster"]

    @cached_property
    def center_places(self) -> Floats | None:
        """The centres' (lon, lat), if the rows are places."""
        return self.outcome.center_places(self.rows)

    @cached_property
    def totals(self) -> Totals:
        rows, outcome = self.rows, self.outcome
        n_left_out = int((~outcome.fitted(rows.located)).sum())
        return outcome.totals or Totals.of(
            outcome.n_clusters, outcome.labels, rows.weights, outcome.row_columns, n_left_out
        )

    @cached_property
    def stats(self) -> Table:
        """The user's own figures for each cluster."""
        return cluster_stats(self.outcome.stats, self.rows, self.outcome.labels, self.outcome.n_clusters)

    @cached_property
    def requested(self) -> NamedColumns:
        """The columns of the table that the call asked for."""
        return [*self.stats.items(), *option_columns(self.rows, self.outcome).items()]

    @cached_property
    def table(self) -> Table:
        """A row for each cluster."""
        return cluster_table(self.rows, self.outcome, self.totals, self.center_places, self.requested)

    @cached_property
    def centers(self) -> "GeoDataFrame":
        """The table as a layer of points."""
        if self.rows.places is None and self.rows.compares_geometry:
            crs = self.rows.layer.features and self.rows.layer.features.crs
            return self.annotated(table_frame(self.table, self.outcome.centers, crs), "centers")
        return self.annotated(table_frame(self.table, self.center_places), "centers")

    @cached_property
    def map_pieces(self) -> Ints | None:
        """How many pieces of each cluster of polygons show on the map, where links to islands don't."""
        footprints, labels, pieces = self.rows.footprints, self.outcome.labels, self.outcome.pieces
        may_have_islands = any(part.fit.may_have_islands for part in self.outcome.parts)
        if pieces is None or footprints.shapes is None or not may_have_islands:
            return pieces
        from geocluster.geometry.adjacency.pairs import components
        from geocluster.geometry.adjacency.polygons import touching_shapes

        members = np.flatnonzero((labels >= 0) & (shapely.area(footprints.shapes) > 0))
        if not len(members):
            return pieces
        by_corners, labels = str(self.outcome.method.adjacency) == "queen", labels[members]
        pairs = touching_shapes(footprints.shapes[members], footprints.on_earth, by_corners)
        found = components(pairs[:, labels[pairs[0]] == labels[pairs[1]]], len(members))
        return np.bincount(labels[np.unique(found, return_index=True)[1]], minlength=len(pieces))

    def annotated(self, frame: "GeoDataFrame", layer: str) -> "GeoDataFrame":
        """Add to `frame` the columns that the user gave that `layer` of a bundle."""
        for name, values in self.outcome.annotations.get(layer, {}).items():
            frame[free_name(name, frame.columns)] = values.reindex(frame["cluster"]).array
        return frame
