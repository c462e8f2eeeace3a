"""What `cluster()` returns."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.clustering.assignment import assign_rows
from geocluster.clustering.cluster_map import ClusterMap, is_drawable
from geocluster.clustering.display import headline, html_report, records, text_table
from geocluster.clustering.fit_plots import FitPlots
from geocluster.clustering.fitting import Part
from geocluster.clustering.opening import open_alike
from geocluster.clustering.outcome import earth_space, gather, mean_places
from geocluster.clustering.rows import Kind, Reading
from geocluster.clustering.stored import add_columns
from geocluster.clustering.table import Table, cluster_table, table_frame
from geocluster.clustering.task import Task
from geocluster.layers import write_layer

_AT_POLE_DEG = 1e-10  # Ten micrometres from a pole, longitude is only rounding.


class ClusterResult(FitPlots):
    """A clustered layer, its centres and its map. A notebook shows it as the map and a table of clusters.

    Attributes:
        labels: each input row's cluster; -1 for noise and for a row with no location.
        column: the name that the cluster column has in `layer`.
        method: the method's name.
    """

    def __init__(self, task: Task, parts: list[Part]) -> None:
        self._task, self._parts = task, parts
        self._outcome = gather(task.rows, parts, task.weights)
        columns = self._outcome.columns(task.rows.located)
        self._clustered, (self.column, *_) = add_columns(task.rows.layer, task.column, columns)
        self.labels: Ints = self._outcome.labels.copy()
        self.method = task.method

    @property
    def model(self) -> Any:
        """The estimator, fitted to the rows that have a location. With `by`, a dict of one for each group."""
        if self._task.grouping is None:
            return self._parts[0].model
        return {part.key: part.model for part in self._parts}

    @property
    def n_clusters(self) -> int:
        """How many clusters there are. Noise isn't one."""
        return sum(part.n_clusters for part in self._parts)

    @cached_property
    def layer(self) -> Any:
        """The input as a GeoDataFrame, with its index, columns and CRS, plus `cluster` and `dist_m`."""
        return self._clustered.to_frame()

    @cached_property
    def centers(self) -> Any:
        """A GeoDataFrame in EPSG:4326 with a row for each cluster: its size, weight, spread and centre."""
        if self._task.rows.on_local_grid:
            return table_frame(self._table, self._outcome.centers, None)
        return table_frame(self._table, self._center_places)

    @property
    def scene(self) -> Any:
        """What the map shows, for the functions of `geocluster.maps`."""
        return self._map.scene()

    def hulls(self, concave: bool | float = False) -> Any:
        """Each cluster's geodesic convex hull and its area. `concave` is True, or 0 (tightest) to 1."""
        return self._map.hulls(concave)

    def territories(self, clip: Any = None) -> Any:
        """The region nearest to each centre, of the globe or of `clip`: "land", "data" or a layer."""
        return self._map.territories(clip)

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the map, and return its cartopy axes. `geocluster.maps.MapOptions` lists the options."""
        from geocluster.maps import draw_map

        return draw_map(self.scene, ax, **self._map.options(**options))

    def explore(self, **options: Any) -> Any:
        """A pan-and-zoom map with tooltips. It needs the `explore` extra."""
        from geocluster.maps import explore

        return explore(self._map.scene(tooltips=True), **self._map.options(**options))

    def save(self, path: Any, *, verbatim: bool = False) -> None:
        """Write the clustered layer in the format that the extension names, replacing any file there."""
        write_layer(self._clustered, path, verbatim=verbatim)

    def save_map(self, path: Any, **options: Any) -> None:
        """Write the map as PNG, SVG, PDF or HTML. It takes `plot`'s options, `dpi`, and `size` in inches."""
        self._map.save(path, **options)

    def assign(self, data: Any, *, column: str | None = None, **reading: Any) -> Any:
        """`data` as a GeoDataFrame, plus the nearest centre's `cluster` and the `dist_m` to it.

        Limits on size, weight and radius bind the fit only, and no new row is noise. With `by`, a row keeps
        to its own group. `reading` is `order`, `lat`, `lon`, `crs`, `layer`, `encoding` or `columns`.
        """
        task = self._task
        rows = open_alike(task.rows, data, Reading(**{"order": task.rows.reading.order, **reading}))
        by = None if task.grouping is None else task.grouping.name
        return assign_rows(rows, self._parts, by, column or task.column).to_frame()

    def summary(self) -> dict[str, Any]:
        """The facts of the fit as plain values, ready for JSON."""
        objective = sum(float(getattr(part.model, "inertia_", np.nan)) for part in self._parts)
        return {
            "method": self.method,
            "k": self.n_clusters,
            "rows": len(self.labels),
            "unlocated": self._n_unlocated,
            "noise": self._n_noise,
            "column": self.column,
            "objective": objective if np.isfinite(objective) else None,
            "clusters": records(self._table),
        }

    def __repr__(self) -> str:
        return f"{self._headline}\n{text_table(self._table)}" if self.n_clusters else self._headline

    def _repr_html_(self) -> str:
        from geocluster.maps import map_png

        png = map_png(self.scene) if is_drawable(self._task.rows) else None
        return html_report(self._headline, self._table, png)

    @property
    def _n_unlocated(self) -> int:
        return int((~self._task.rows.located).sum())

    @property
    def _n_noise(self) -> int:
        return int((self._outcome.labels < 0).sum()) - self._n_unlocated

    @property
    def _headline(self) -> str:
        return headline(self.method, len(self.labels), self.n_clusters, self._n_unlocated, self._n_noise)

    @cached_property
    def _table(self) -> Table:
        return cluster_table(self._task, self._parts, self._outcome, self._center_places)

    @cached_property
    def _center_places(self) -> Floats | None:
        """The centres' (lon, lat). A cluster of attributes stands at the mean of its members' places."""
        rows, outcome = self._task.rows, self._outcome
        if rows.lonlat is None:
            return None
        if rows.layer.crs is not None and outcome.centers is not None:
            places = np.array(rows.layer.to_lonlat(outcome.centers))
        else:
            places = mean_places(
                self._earth, rows.lonlat, outcome.labels, self.n_clusters, self._task.weights
            )
        places[np.abs(places[:, 1]) > 90 - _AT_POLE_DEG, 0] = 0
        return places

    @cached_property
    def _earth(self) -> Any:
        return earth_space(self._task.estimator)

    @cached_property
    def _map(self) -> ClusterMap:
        task, centers = self._task, self._center_places
        if centers is None:
            centers = self._outcome.centers if task.rows.kind is Kind.NUMBERS else None
        return ClusterMap(
            replace(task.rows, layer=self._clustered),
            self._outcome.labels,
            np.empty((0, 2)) if centers is None else centers,
            self._earth.geod,
            task.weights,
            task.weight_name,
        )
