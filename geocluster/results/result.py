"""What `cluster()` returns."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.loop import Descent
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError
from geocluster.inputs.layer_rows import LayerRows
from geocluster.inputs.opening import open_alike
from geocluster.inputs.sites import Sites
from geocluster.keywords import Drawing, MapFile, Names, PathName, Reading, ReportFile, spelled_out
from geocluster.layers import write_layer
from geocluster.layers.edits import with_typed_places
from geocluster.notices import progress_bar
from geocluster.results.assignment import assign_rows
from geocluster.results.bundle.edits import EditFollower, with_our_columns
from geocluster.results.cluster_map import ClusterMap, is_drawable
from geocluster.results.columns import Table
from geocluster.results.display import html_report, objective_name, text_table
from geocluster.results.moves import moves_table
from geocluster.results.naming import check_names, name_clusters
from geocluster.results.outcome import NAME, Outcome
from geocluster.results.summary import Summary, findings, headline, summarize
from geocluster.results.table import gains_table, table_frame
from geocluster.results.variables import VARIABLES, with_variables

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from geocluster.estimators.clusterer import Clusterer
    from geocluster.maps import InteractiveMap, Scene


class ClusterResult:
    """A clustered layer, its centres and its map. A notebook shows it as the map and a table of clusters.

    Everything here follows your edits to `layer`.
    """

    def __init__(self, fitted: ClusterMap, asked_column: str | None = None) -> None:
        self._fitted, self._asked_column = fitted, asked_column or fitted.column
        self._source = fitted.rows.layer  # This has the input's exact types, some of which pandas lacks.
        self._edits = EditFollower(fitted)

    @classmethod
    def with_columns(cls, rows: LayerRows, outcome: Outcome, column: str) -> Self:
        """The result for rows whose layer has yet to gain the stored columns."""
        return cls(ClusterMap.with_columns(rows, outcome, column), column)

    @property
    def labels(self) -> Ints:
        """Each row's cluster; -1 for noise and for a row with no location."""
        return self._map.row_numbers

    @property
    def column(self) -> str:
        """The name that the cluster column has in `layer`."""
        return self._fitted.column

    @property
    def n_clusters(self) -> int:
        """How many clusters there are. Noise isn't one."""
        return self._outcome.n_clusters

    @property
    def method(self) -> str:
        """The method's name."""
        return self._fitted.outcome.method.name

    @property
    def model(self) -> "Clusterer | dict[Any, Clusterer]":
        """The estimator, fitted to the rows that have a location. With `by`, a dict of one for each group."""
        return self._map.model

    @cached_property
    @progress_bar("Making the layer")
    def layer(self) -> "GeoDataFrame":
        """The input, with its index, columns and CRS, plus the stored columns. It is yours to edit."""
        return self._source.to_frame()

    @property
    def centers(self) -> "GeoDataFrame":
        """A row for each cluster, in EPSG:4326: its size, weight, spread and centre."""
        return self._map.centers

    @property
    def scene(self) -> "Scene":
        """What the map shows, for the functions of `geocluster.maps`."""
        return self._map.as_drawn.scene()

    @property
    def names(self) -> list[str]:
        """What each cluster is called. One with no name goes by its number."""
        return list(self._outcome.titles)

    def rename(self, names: Names) -> "ClusterResult":
        """A result with other `names`, given as for `cluster`. A dict's keys may be the old names."""
        clusters = self._map
        if not isinstance(names, str):
            check_names(names, clusters.rows, Sites())
        found = name_clusters(names, clusters.rows, clusters.outcome)
        found = found or replace(clusters.outcome, names=None).titles
        result = self._with(clusters.with_outcome(replace(clusters.outcome, names=found)))
        if self._frame is not None and result.column in self._frame:
            by_number = dict(zip(clusters.outcome.cluster_numbers, found, strict=True))
            result.layer[result._fitted.stored[NAME]] = result.layer[result.column].map(by_number)
        return result

    @progress_bar("Making hulls")
    def hulls(self, concave: bool | float = False) -> "GeoDataFrame":
        """Each cluster's geodesic convex hull and its area. `concave` is True, or 0 (tightest) to 1."""
        return self._map.hulls(concave)

    @progress_bar("Making territories")
    def territories(self, clip: Any = None) -> "GeoDataFrame":
        """Each cluster's part of the globe or of `clip`: "land", "countries", "data" or a layer."""
        return self._map.territories(clip)

    @progress_bar("Making service areas")
    def service_areas(self, limits: Any) -> "GeoDataFrame":
        """The area within each of `limits`, such as "10min" or "800m", of each centre: by road or by air."""
        return self._map.service_areas(limits)

    def moves(self) -> "DataFrame":
        """The rows that left their cluster in the `current` plan, with `from`, `to` and `weight`."""
        clusters, frame, _ = self._for_readers({}, wants_columns=True)
        return moves_table(clusters, clusters.rows.layer.to_frame() if frame is None else frame)

    def cells(self) -> "GeoDataFrame":
        """The equal-area cells that `method="hotspots"` counted events in, with each one's test."""
        return self._map.cells()

    def circles(self) -> "GeoDataFrame":
        """The clusters of `method="scan"`, as in `centers`, with their circles as polygons."""
        return self._map.circles()

    def places(self) -> "GeoDataFrame":
        """The places that stops share, by falling time, with each one's visits and total `duration`."""
        if not self._outcome.method.finds_stops:
            raise InputError("Only a fit by the method 'stops' has places.")
        return self._map.as_drawn.centers.rename(columns={"cluster": "place"})

    def gains(self) -> "GeoDataFrame":
        """The best sites to add to those chosen, one after another, and what each would gain."""
        self._require_gains()
        return table_frame(*gains_table(self._outcome.parts[0]))

    @spelled_out(Drawing)
    @progress_bar("Drawing")
    def plot(self, ax: "Axes | None" = None, **options: Unpack[Drawing]) -> "Axes":
        """Draw the map, and return its cartopy axes."""
        from geocluster.maps import draw_map

        scene, drawing = self._drawn(options)
        return draw_map(scene, ax, **drawing)

    @spelled_out(Drawing)
    @progress_bar("Drawing")
    def explore(self, **options: Unpack[Drawing]) -> "InteractiveMap":
        """A pan-and-zoom map with tooltips."""
        from geocluster.maps import explore

        scene, drawing = self._drawn(options, is_page=True)
        return explore(scene, **drawing)

    @progress_bar("Writing")
    def save(self, path: PathName, *, layer: str | None = None, verbatim: bool = False) -> None:
        """Write the rows in the format that the extension names, replacing any file there.

        `layer` names a GeoPackage's layer, a workbook's sheet or a zip's shapefile, and the others are kept.
        """
        rows = self._source if self._frame is None else self._source.with_edits(self._updated_frame())
        write_layer(rows, path, layer=layer, verbatim=verbatim)

    @progress_bar("Writing the bundle")
    def save_bundle(
        self, path: PathName, *, colors: Any = None, clip: Any = None, concave: bool | float = False
    ) -> None:
        """Write one GeoPackage of the rows, centres and polygons, which QGIS opens in the map's colours.

        `geocluster.load` makes the result from it again. Territories are clipped to "data" by default.
        """
        from geocluster.results.bundle.saving import save_bundle

        clusters, frame = self._aligned(), self._frame
        rows = self._source if frame is None else self._source.with_edits(with_our_columns(frame, clusters))
        save_bundle(clusters, rows, path, colors, clip, concave)

    @spelled_out(MapFile)
    @progress_bar("Drawing")
    def save_map(self, path: PathName, **options: Unpack[MapFile]) -> None:
        """Write the map as PNG, TIFF, SVG, PDF or HTML."""
        from geocluster.maps import check_map_path, save_map

        scene, drawing = self._drawn(options, is_page=check_map_path(path).suffix.lower() == ".html")
        save_map(scene, path, **drawing)

    @spelled_out(MapFile)
    @progress_bar("Drawing")
    def save_maps(self, pattern: PathName, **options: Unpack[MapFile]) -> list[Path]:
        """Write a map for each value of the column in braces, as in "{Month}.png", and return their paths."""
        from geocluster.maps import save_maps
        from geocluster.maps.series import series_column

        scene, drawing = self._drawn({"panels": series_column(pattern), **options})
        return save_maps(scene, pattern, **drawing)

    @spelled_out(ReportFile)
    @progress_bar("Writing the report")
    def save_report(self, path: PathName, **options: Unpack[ReportFile]) -> None:
        """Write a report for a client, as one HTML or PDF file: the findings, maps, tables and charts."""
        from geocluster.results.report.saving import save_report

        clusters, frame, rest = self._for_readers(options, wants_columns=False)
        save_report(clusters, path, with_variables(clusters, rest, frame))

    @spelled_out(Reading)
    @progress_bar("Assigning")
    def assign(self, data: Any, *, column: str | None = None, **reading: Unpack[Reading]) -> "GeoDataFrame":
        """`data` as a GeoDataFrame, plus the `cluster` whose territory holds each row, and its `dist_m`.

        Limits bind the fit only. A row beyond the reach of a dense cluster, or of coverage, is noise.
        With `by`, a row keeps to its own group.
        """
        rows = open_alike(self._rows, data, {"order": self._rows.reading.get("order"), **reading})
        return assign_rows(rows, self._rows, self._outcome, column or self._asked_column).to_frame()

    def summary(self) -> Summary:
        """The facts of the fit as plain values, ready for JSON."""
        return summarize(self._map)

    def plot_profiles(
        self, ax: "Axes | None" = None, *, title: str | None = None, colors: Any = None
    ) -> "Axes":
        """What sets each cluster apart: its mean of each attribute, shaded by how unusual that is."""
        from geocluster.results.charts import draw_profiles

        return draw_profiles(self._outcome, self._map.colors(colors), self._map.words, ax, title)

    def plot_timeline(
        self, ax: "Axes | None" = None, *, title: str | None = None, colors: Any = None
    ) -> "Axes":
        """The clusters of a fit in space and time, each from its start to its end, or a track's visits."""
        from geocluster.results.charts import draw_timeline, draw_visits

        if self._outcome.method.finds_stops:
            return draw_visits(self._map, self._map.colors(colors), ax, title)
        return draw_timeline(self._rows, self._outcome, self._map.colors(colors), ax, title)

    def plot_distances(self, ax: "Axes | None" = None, *, title: str | None = None) -> "Axes":
        """The curve that `eps` is read from: each place's distance to its `min_samples`-th nearest."""
        from geocluster.results.charts import draw_core_distances

        return draw_core_distances(self._rows, self._outcome, ax, title)

    def plot_gains(self, ax: "Axes | None" = None, *, title: str | None = None) -> "Axes":
        """What each further site would gain."""
        from geocluster.results.charts import draw_gains

        self._require_gains()
        return draw_gains(self._rows, self._outcome, ax, title)

    def plot_history(self, ax: "Axes | None" = None, *, title: str | None = None) -> "Axes":
        """The learning curve: the objective after each iteration. `effort="none"` shows the whole descent."""
        from geocluster.maps import plot_history

        objective = objective_name(self._outcome.method)
        return plot_history(self._descent("history_").history, ax, objective=objective, title=title)

    def plot_center_paths(
        self, ax: "Axes | None" = None, *, step: Any = None, **options: Unpack[Drawing]
    ) -> "Axes":
        """The way that each centre took, on the map. Several values of `step` give a panel for each."""
        from geocluster.maps import plot_center_paths

        path, rows = self._descent("center_path_").path, self._rows
        visited: Floats | None = self._fit.space.rows(np.hstack(path))
        if rows.places is not None and visited is not None:
            visited = None if self._outcome.costs is not None else rows.layer.to_lonlat(visited)
        if visited is None:
            raise InputError("These centres moved among attributes, not places, so their paths have no map.")
        paths, (scene, drawing) = visited.reshape(len(path), self.n_clusters, -1), self._drawn(options)
        return plot_center_paths(scene, paths, ax, step=step, **drawing)

    def plot_eigenvalues(self, ax: "Axes | None" = None, *, title: str | None = None) -> "Axes":
        """The smallest eigenvalues of a spectral fit's Laplacian."""
        from geocluster.maps import plot_eigenvalues

        return plot_eigenvalues(self._detail("spectrum", "eigenvalues"), self.n_clusters, ax, title=title)

    def plot_graph(self, ax: "Axes | None" = None, **options: Unpack[Drawing]) -> "Axes":
        """A spectral fit's similarity graph, on the map."""
        from geocluster.maps import plot_graph

        affinity, scene = (
            self._detail("affinity_matrix", "similarity graph"),
            self._map.scene(members=self._outcome.parts[0].members),
        )
        return plot_graph(scene, affinity, ax, **self._drawn(options)[1])

    def __repr__(self) -> str:
        return f"{self._headline}\n{text_table(self._shown)}" if self.n_clusters else self._headline

    def _repr_html_(self) -> str:
        from geocluster.maps import map_png

        return html_report(
            self._headline,
            self._shown,
            map_png(self.scene, **self._map.as_drawn.options()) if is_drawable(self._rows) else None,
        )

    @property
    def _fit(self) -> Fit:
        if self._outcome.by is not None:
            raise InputError(
                "With by=, each group has a fit of its own. Cluster one group to look into its fit."
            )
        return self._outcome.parts[0].fit

    def _descent(self, wanted: str) -> Descent:
        if self._fit.descent is None:
            raise InputError(f"Method {self.method!r} has no {wanted} to plot.")
        return self._fit.descent

    def _require_gains(self) -> None:
        if self._fit.additions is None:
            raise InputError(
                "Gains are worked out for a fit by the method 'sites', unless it is balanced or contiguous."
            )

    def _detail(self, name: str, meaning: str) -> Any:
        if name not in self._fit.details:
            raise InputError(f"This fit by the method {self.method!r} has no {meaning}.")
        return self._fit.details[name]

    @property
    def _headline(self) -> str:
        summary = self.summary()
        return "\n".join([headline(summary), *findings(summary, self._map)])

    @property
    def _shown(self) -> Table:
        """The table as readers want it, with the names beside the numbers."""
        table = self._map.table
        return {name: table[name] for name in ("cluster", *["name"] * bool(self._outcome.names), *table)}

    @property
    def _frame(self) -> "GeoDataFrame | None":
        """`layer`, if the user has had it and so may have edited it. Points follow their coordinates."""
        frame, names = vars(self).get("layer"), self._source.location_columns
        return frame if frame is None or not names else with_typed_places(self._unedited, frame, names)

    @cached_property
    def _unedited(self) -> "GeoDataFrame":
        return self._source.to_frame()

    @property
    def _map(self) -> ClusterMap:
        return self._edits.follow(self._frame).clusters

    @property
    def _rows(self) -> LayerRows:
        return self._map.rows

    @property
    def _outcome(self) -> Outcome:
        return self._map.outcome

    def _aligned(self) -> ClusterMap:
        """The clusters, for the rows of `layer` in their present order."""
        followed = self._edits.follow(self._frame)
        if isinstance(followed.aligned, InputError):
            raise followed.aligned
        return followed.aligned

    def _updated_frame(self) -> "GeoDataFrame":
        """A copy of `layer`, in which those of our columns that it still has agree with its clusters."""
        followed = self._edits.follow(frame := self._frame)
        assert frame is not None
        is_edited = followed.clusters is followed.aligned and followed.clusters is not self._fitted
        return with_our_columns(frame, followed.clusters, adds=False) if is_edited else frame.copy()

    def _for_readers(self, given: Any, *, wants_columns: bool) -> tuple[ClusterMap, Any, dict[str, Any]]:
        """The clusters in the reader's words, the layer if it lines up with them, and the other options."""
        options, clusters, frame = dict(given), self._map, None
        needs_layer = self._frame is not None and (wants_columns or options.keys() & {*VARIABLES})
        if needs_layer and not isinstance(self._edits.follow(self._frame).aligned, InputError):
            clusters, frame = self._aligned(), self._updated_frame()
        return clusters.as_drawn.worded(options.pop("words", None), options.pop("id", None)), frame, options

    def _drawn(self, given: Any, *, is_page: bool = False) -> tuple["Scene", dict[str, Any]]:
        """The scene and its options. Those, and a page's tooltips, may name any column of `layer`."""
        clusters, frame, options = self._for_readers(given, wants_columns=is_page)
        tooltips = (clusters.rows.layer.to_frame() if frame is None else frame) if is_page else None
        return clusters.scene(tooltips=tooltips), clusters.options(frame=frame, **options)

    def _with(self, clusters: ClusterMap) -> "ClusterResult":
        """A new result of `clusters`, which has its own copy of any edits to `layer`."""
        result = ClusterResult(clusters, self._asked_column)
        if self._frame is not None:
            result._source, result.layer = self._source, self._updated_frame()
        return result
