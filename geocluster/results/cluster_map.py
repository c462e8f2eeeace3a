"""The polygons of clusters, and what their map shows."""

import re
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import shapely

from geocluster.arrays import Floats, Ints
from geocluster.coordinates.inputs import is_arrow_table, is_path
from geocluster.coordinates.tables.columns import matching_columns
from geocluster.coordinates.world_map import shapes_on_world_map
from geocluster.errors import InputError, concerning, option
from geocluster.inputs.layer_rows import LayerRows
from geocluster.layers import open_layer
from geocluster.layers.contents import free_name
from geocluster.results.clustered import Clustered
from geocluster.results.columns import Table
from geocluster.results.kept_colors import colors_of_plan
from geocluster.results.moves import is_moved
from geocluster.results.significance import is_tested
from geocluster.results.spot_shapes import circle_shapes, numbered_cells
from geocluster.results.stops import has_stops, shared_places, stop_columns, stops_behind, track_layers
from geocluster.results.table import load_shares
from geocluster.results.tooltips import tooltip_fields
from geocluster.results.variables import with_variables
from geocluster.results.wording import check_wording, id_names, usual_row_noun
from geocluster.roads.reading.extract import is_extract, require_extract
from geocluster.words import Words, read_words

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import DataFrame

    from geocluster.maps import Scene
    from geocluster.maps.streets import Streets
    from geocluster.maps.themes import Overlay


class ClusterMap(Clustered):
    """Clustered rows, with their polygons and their map."""

    @cached_property
    def noun(self) -> str:
        """What one cluster is called in this kind of job."""
        method = self.outcome.method
        if stops_behind(self.outcome) is not None:
            return "place"
        if {*self.outcome.cluster_columns.get("spot", ())} - {"hot", "high-high"}:
            return "spot"
        if method.noun:
            return method.noun
        if method.attribute_names():
            return "region" if method.is_contiguous() else "type"
        return "territory" if method.uses_adjacency() or self.outcome.previous is not None else "cluster"

    @cached_property
    def words(self) -> Words:
        """What the reader calls the rows, the clusters and the columns."""
        row = "fix" if self.outcome.method.finds_stops else usual_row_noun(self.rows, self.outcome.call)
        return Words.of(self.outcome.words, row, self.noun)

    @cached_property
    def as_drawn(self) -> "ClusterMap":
        """What maps and reports show: these clusters or, if they are stops, the places that they share."""
        if not has_stops(self.outcome):
            return self
        return ClusterMap(self.rows, shared_places(self.rows, self.outcome), self.stored)

    def worded(self, words: Any, ids: Any) -> Self:
        """The same clusters, with the options `words` and `id` added to those that they have."""
        if words is None and ids is None:
            return self
        outcome = self.outcome
        check_wording(words, ids, self.rows.layer.column_names, [*self.table, *outcome.sites.columns])
        words, ids = {**outcome.words, **read_words(words)}, (*id_names(ids),) or outcome.ids
        return replace(self, outcome=replace(outcome, words=words, ids=ids))

    @property
    def id_column(self) -> str | None:
        """The column that names the rows."""
        names = self.rows.layer.column_names
        return next((found for name in self.outcome.ids[:1] for found in matching_columns(names, name)), None)

    @property
    def site_id_column(self) -> str | None:
        """The column that names the sites."""
        names = [*self.outcome.sites.columns]
        return next(
            (found for name in self.outcome.ids[-1:] for found in matching_columns(names, name)), None
        )

    @cached_property
    def loads(self) -> Floats:
        """Each row's weight, or NaN if that is unknown. The fit gave 0 to the rows that it couldn't take."""
        rows = self.rows
        if rows.weights is None:
            return np.ones(len(rows))
        is_known = rows.weight_name in rows.layer.column_names and not rows.complete.all()
        stated = rows.layer.numbers(str(rows.weight_name)) if is_known else np.full(len(rows), np.nan)
        return np.where(
            rows.complete, rows.weights, np.where((stated >= 0) & (stated < np.inf), stated, np.nan)
        )

    def hulls(self, concave: bool | float = False) -> "GeoDataFrame":
        """Each cluster's hull, which holds the whole of its lines and polygons."""
        from geocluster.shapes import hulls
        from geocluster.shapes.hull import outline_places

        places, labels = require_places(self.rows, "hulls"), self.outcome.labels
        if self.rows.shapes is not None:
            vertices, owners = outline_places(self.rows.shapes)
            places, labels = np.vstack([places, vertices]), np.concatenate([labels, labels[owners]])
        frame = hulls(places[:, 0], places[:, 1], labels, geod=self.outcome.earth.geod, concave=concave)
        return self.annotated(self._described(frame, {}, {}), "hulls")

    def territories(self, clip: Any = None) -> "GeoDataFrame":
        """Each cluster's territory, with its load, its share of the mean, its pieces and its compactness."""
        from geocluster.shapes import cluster_territories, measure_territories

        rows, outcome, geod = self.rows, self.outcome, self.outcome.earth.geod
        lon, lat = np.where(outcome.fitted(rows.located), require_places(rows, "territories").T, np.nan)
        centers, clip, totals = self.center_places, open_drawn(clip, "clip"), self.totals
        assert centers is not None
        frame = cluster_territories(
            lon, lat, outcome.labels, geod=geod, centers=centers, shapes=rows.shapes, clip=clip
        )
        measures = measure_territories(frame.geometry, geod=geod).set_index(frame["cluster"])
        measures = measures.reindex(range(outcome.n_clusters), fill_value=0)
        first = {"n": totals.sizes, "weight": totals.weights, "share": load_shares(outcome, totals.weights)}
        # The fit's count of pieces replaces the polygon's, which a coastline would raise.
        first |= {name: values.to_numpy() for name, values in measures.items()} | outcome.cluster_columns
        frame = self._described(frame, first, {"lat": centers[:, 1], "lon": centers[:, 0]})
        return self.annotated(frame, "territories")

    def service_areas(self, limits: Any) -> "GeoDataFrame":
        """The area within each limit of each centre."""
        from geocluster.results.service_areas import service_polygons

        return self._described(service_polygons(self, limits), {}, {})

    def cells(self) -> "GeoDataFrame":
        """The cells that events were counted in, with their clusters' numbers and names."""
        cells, outcome = numbered_cells(self.outcome), self.outcome
        if outcome.names is not None:
            names = cells["cluster"].map(dict(zip(outcome.cluster_numbers, outcome.names, strict=True)))
            cells.insert(1, free_name("name", cells.columns), names)
        return cells

    def circles(self) -> "GeoDataFrame":
        """The table of a scan's clusters, with their circles."""
        from geocluster.shapes.areas import polygon_table

        frame = self.centers.set_geometry(list(circle_shapes(self.outcome)), crs=4326)
        areas = polygon_table(
            self.outcome.cluster_numbers, frame.geometry.to_numpy(), self.outcome.earth.geod
        )["area_km2"]
        frame.insert(frame.shape[1] - 1, free_name("area_km2", frame.columns), areas.to_numpy())
        return frame

    def _described(self, polygons: "GeoDataFrame", first: Table, last: Table) -> "GeoDataFrame":
        """The polygons, with their clusters' numbers, names, groups and stats between `first` and `last`."""
        outcome, clusters = self.outcome, polygons["cluster"].to_numpy()
        table = {"cluster": outcome.cluster_numbers, **first}
        if outcome.names is not None:
            table["name"] = np.array(outcome.names, dtype=object)
        if outcome.by is not None:
            table[free_name(outcome.by, [*polygons, *table, *last])] = outcome.keys
        table |= self.stats | last
        frame = polygons.assign(**{name: values[clusters] for name, values in table.items()})
        return frame[[*frame.columns.drop("geometry"), "geometry"]]

    def scene(self, *, tooltips: "DataFrame | None" = None, members: Ints | slice = slice(None)) -> "Scene":
        """What the functions of `geocluster.maps` draw. A page's `tooltips` are the layer's frame."""
        from geocluster.maps import Scene

        rows, outcome, shapes = self.rows, self.outcome, self.rows.shapes
        require_drawable(rows)
        network = outcome.costs.network if outcome.costs else None
        coordinates = rows.compared() if rows.places is None else rows.places
        if rows.covers_others is not None:  # Such a polygon would hide the clusters.
            coordinates = np.where(rows.covers_others[:, None], np.nan, coordinates)
        return Scene(
            coordinates[members],
            outcome.labels[members],
            outcome.centers if self.center_places is None else self.center_places,
            weights=None if rows.weights is None else self.loads[members],
            shapes=None if shapes is None else shapes[members],
            geod=outcome.earth.geod,
            planar=rows.places is None,
            names=None if outcome.numbers is None and outcome.names is None else outcome.titles,
            weight_name=rows.weight_name or "Weight",
            existing=outcome.sites.existing,
            rejected=outcome.sites.rejected,
            network=network.lines() if network else None,
            network_credit=network.credit if network else None,
            noise_name=self.noise_name,
            noun=self.noun,
            words=self.words,
            center_kind=self._center_kind(),
            full_sizes=None if outcome.totals is None else outcome.totals.sizes,
            full_weights=None if outcome.totals is None else outcome.totals.weights,
            **self._method_layers(members),
            **({} if tooltips is None else tooltip_fields(self, tooltips, self.id_column)),
        )

    def _method_layers(self, members: Ints | slice) -> dict[str, Any]:
        """What the map of a test or of a track shows in place of the clusters' colours."""
        if is_tested(self.outcome):
            from geocluster.results.spot_map import spot_layers

            return spot_layers(self.outcome, members)
        stops = stops_behind(self.outcome)
        return {} if stops is None else track_layers(self.rows, self.outcome, stops)

    def _center_kind(self) -> Literal["mean", "place", "unmarked"]:
        if self.outcome.sites.rows is not None:
            return "place"
        if self.outcome.method.tests_chance:
            return "unmarked"
        by_place = self.rows.compares_places or self.rows.compares_geometry or self.rows.places is None
        return "mean" if by_place and not self.outcome.method.attribute_names() else "unmarked"

    def colors(self, colors: Any = None) -> list[str]:
        """Each cluster's colour on the map, and last that of noise."""
        from geocluster.maps import cluster_colors

        if self.as_drawn is not self:
            palette = self.as_drawn.colors(colors)
            return [palette[place] for place in (*stop_columns(self.rows, self.outcome)["place"], -1)]
        if colors is None and is_tested(self.outcome) and self.outcome.n_clusters:
            from geocluster.results.spot_map import spot_colors

            colors = spot_colors(self.outcome)
        return cluster_colors(self.scene(), self._wanted_colors(colors))

    @cached_property
    def _kept_colors(self) -> list[str] | None:
        """The colours of a bundle or of an earlier result, or else those of today's plan."""
        outcome = self.outcome
        if is_tested(outcome):  # Its map is coloured by strength.
            return None
        if outcome.colors is None and outcome.previous is not None:
            return colors_of_plan(self.rows, outcome, outcome.previous)
        return outcome.colors

    def _wanted_colors(self, given: Any) -> Any:
        """The option `colors`, over any that are kept. The map knows clusters only by their titles."""
        outcome = self.outcome
        if not hasattr(given, "items"):
            return self._kept_colors if given is None else given
        titles = {} if outcome.numbers is None else dict(zip(outcome.numbers, outcome.titles, strict=True))
        kept = dict(zip(outcome.titles, self._kept_colors or (), strict=False))
        wanted = {titles.get(key, key): color for key, color in given.items()}
        if outcome.earlier_names:  # One set of colours then serves results whose clusters come and go.
            wanted = {
                key: color
                for key, color in wanted.items()
                if str(key) in (*outcome.titles, "-1", self.noise_name)
            }
        return kept | wanted

    @property
    def noise_name(self) -> str:
        """What the legend calls the rows that are in no cluster."""
        if "noise" in self.words.columns:
            return self.words.columns["noise"]
        if self.outcome.left_out.keys() & self.rows.left_out.keys():
            return "No cluster" if self.totals.n_noise else "No data"
        if is_tested(self.outcome) or self.outcome.method.finds_stops:
            return "On the move" if self.outcome.method.finds_stops else "Not significant"
        return "Out of reach" if self.outcome.sites.are_chosen else "Noise"

    def options(
        self,
        *,
        concave: bool | float = False,
        clip: Any = None,
        service_areas: Any = None,
        moves: bool | None = None,
        frame: Any = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Map options as `geocluster.maps` takes them: columns read, files opened and polygons made.

        `frame` is the layer, if the user may have edited it.
        """
        options = with_variables(self, options, frame)
        if "color_by" not in options and (colors := self._wanted_colors(options.get("colors"))) is not None:
            options["colors"] = colors
        options["overlays"] = self._overlays(
            service_areas, moves, options.get("territories") if clip is None else clip
        )
        if concave is not False:
            options["hulls"] = self.hulls(concave)
        wanted = options.get("territories") if clip is None else clip
        # The map can make territories itself, and then clips them to the same coast that it draws. It would
        # take rows that were left out for noise, though, and leave holes for them.
        is_plain = wanted is True or _is_word(wanted)
        if (clip is not None and not is_plain) or (is_plain and self.outcome.left_out):
            options["territories"] = self.territories(None if wanted is True else wanted)
        elif clip is not None:
            options["territories"] = clip
        # Maps know clusters by position, where our tables have their numbers.
        for name in ("hulls", "territories") if self.outcome.numbers is not None else ():
            if "cluster" in getattr(frame := options.get(name, ""), "columns", ()):
                positions = {number: at for at, number in enumerate(self.outcome.cluster_numbers)}
                options[name] = frame.assign(cluster=frame["cluster"].map(positions))
        return options | {
            name: open_drawn(options[name], name) for name in ("basemap", "extent") if name in options
        }

    def _overlays(self, limits: Any, moves: bool | None, territories: Any) -> list["Overlay"]:
        from geocluster.maps.options import is_set
        from geocluster.results import overlays

        outcome, found = self.outcome, list["Overlay"]()
        if is_set(limits):
            found.append(overlays.service_bands(self.service_areas(limits)))
        if moves or (moves is None and outcome.previous is not None):
            found += overlays.moved_rows(self.rows, is_moved(self))
        are_areas = self.rows.shapes is not None and shapely.area(self.rows.shapes).any()
        if (
            outcome.by is not None
            and outcome.n_clusters > len(outcome.parts)
            and (are_areas or is_set(territories))
        ):
            found += overlays.group_borders(
                self, self.territories(None if are_areas else "data"), self.words.column(outcome.by)
            )
        return found


def is_drawable(rows: LayerRows) -> bool:
    """Whether the rows are places, or numbers that can be scattered."""
    return rows.compares_numbers or rows.places is not None


def require_drawable(rows: LayerRows) -> None:
    """Refuse to draw categories or a bare matrix."""
    if not is_drawable(rows):
        raise InputError("These rows have no coordinates, so there is no map to draw.")


def require_places(rows: LayerRows, purpose: str) -> Floats:
    """The rows' places, which `purpose` can't do without."""
    if rows.places is None:
        raise InputError(
            f"{purpose.capitalize()} need places on the Earth, and these rows have none. "
            f"If they are projected coordinates, set {option('crs')}."
        )
    return rows.places


def open_drawn(given: Any, keyword: str) -> Any:
    """The value of the map option `keyword`, opened if it is a file or an Arrow table."""
    # An extent is a file only if it has an extension. The dots in "1.5,2,3,4" and "St. Lucia" are none.
    is_place = keyword == "extent" and isinstance(given, str) and not re.search(r"\.[a-zA-Z]\w{2,}", given)
    if not (is_path(given) or is_arrow_table(given)) or (keyword == "clip" and _is_word(given)) or is_place:
        return given
    if keyword == "basemap" and is_extract(given):
        return _streets(given)
    with concerning(keyword):
        layer = open_layer(given)
    # A GeoDataFrame can't mark its edges as geodesics, so they are densified here.
    if layer.features is not None and layer.features.spherical_edges:
        return layer.to_frame().set_geometry(list(shapes_on_world_map(layer.features)), crs=4326)
    return layer.to_frame()


def _streets(extract: Any) -> "Streets":
    from geocluster.maps.streets import Streets
    from geocluster.roads.reading.scenery import read_scenery

    def read(*wanted: Any) -> dict[str, np.ndarray]:
        with concerning("basemap"):
            return read_scenery(extract, *wanted)

    with concerning("basemap"):
        require_extract(extract)
    return Streets(read)


def _is_word(clip: Any) -> bool:
    return isinstance(clip, str) and clip.lower() in ("land", "countries", "data")
