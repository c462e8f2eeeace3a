"""The report's maps: one of all the clusters, with defaults that suit the job, and a small one of each."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import shapely
from geopandas import GeoDataFrame, GeoSeries
from matplotlib.figure import Figure

from geocluster.arrays import Ints
from geocluster.maps import MapOptions, Scene, style
from geocluster.maps.content import MapContent
from geocluster.maps.figures import offscreen_figure
from geocluster.maps.framing import local_view
from geocluster.maps.options import is_set
from geocluster.maps.static import elements, symbols
from geocluster.maps.static.composition import compose, new_axes, prepare
from geocluster.maps.streets import Streets
from geocluster.results.cluster_map import ClusterMap
from geocluster.results.report.document import RULE
from geocluster.results.significance import is_tested
from geocluster.shapes.clipping import CLIP_NAMES, layer_in_degrees, read_clip
from geocluster.shapes.countries import countries_holding
from geocluster.shapes.lookup import holding

_MAP_HEIGHT_IN = 5.6
_SMALL_MAP_SHAPE = np.array([1, 0.72])
_MOST_OUTLINED_ROWS = 100_000  # With more points than this, clusters are plain without outlines.
_MOST_HULLS = 60
_MOST_CONVEX_ROWS = 200  # The concave hull of a few rows is all spikes.
_MOST_SPOKES = 1_000
_MOST_SIZED = 5_000
_SAMPLED_ROWS = 4_000
_OTHERS = "#c8ccd0"


@dataclass(frozen=True, eq=False)
class Atlas:
    """`territories` has the area and the shape score of those that are drawn, if we made them."""

    content: MapContent
    territories: GeoDataFrame | None

    @cached_property
    def is_framed(self) -> bool:
        """Whether the territories lie within the map, and don't run on over a continent or the globe."""
        view, borders = self.content.view, shapely.get_coordinates(self.content.options.territories.geometry)
        return view.kind == "local" and bool(view.holds(view.to_xy(borders)).all())

    @classmethod
    def of(cls, subject: ClusterMap, given: dict[str, Any]) -> Self:
        """Settle what the maps show. The user's options win over the defaults."""
        options, scene = _defaults(subject) | given, subject.scene()
        wanted, territories = options.get("territories"), None
        if isinstance(wanted, str) and wanted.lower() in CLIP_NAMES:
            options.setdefault("clip", wanted)
        if wanted is True or "clip" in options:
            clip = options.pop("clip") if "clip" in options else _suitable_clip(subject, scene)
            options["territories"] = territories = subject.territories(clip)
        options = subject.options(**options)
        content, _ = prepare(scene, None, options)
        if is_tested(subject.outcome):  # Tables and small maps then show each spot's strength too.
            content.colors = subject.colors(options.get("colors"))
        return cls(content, territories)

    def overview(self, width_in: float) -> Figure:
        """The map of all the clusters."""
        return cast(
            Figure,
            compose(
                self.content, new_axes(self.content, offscreen_figure, (width_in, _MAP_HEIGHT_IN))
            ).figure,
        )

    def close_up(self, cluster: int, members: Ints, width_in: float) -> Figure:
        """A small map of one cluster's rows, among the others in grey."""
        whole, options = self.content.scene, self.content.options
        own = members if whole.shapes is not None else _sample(members, _SAMPLED_ROWS)
        small = MapOptions(basemap=options.basemap, places=False if options.places == 0 else None)
        border = None
        if self.territories is not None:
            territory = options.territories.query("cluster == @cluster").assign(cluster=0)
            small = replace(small, territories=territory)
            border = shapely.get_coordinates(territory.geometry) if self.is_framed else None
        content = MapContent(_part_of(whole, cluster, own), small, extra_places=border)
        if not whole.planar and content.view.kind in ("world", "custom") and len(content.scene.centered):
            # A cluster that reaches round a pole spans most longitudes, but little of the world.
            view = local_view(content.places, whole.centers[cluster]) or content.view
            content = replace(content, fixed_view=view)
        figure = offscreen_figure(figsize=width_in * _SMALL_MAP_SHAPE)
        ax = figure.add_axes((0, 0, 1, 1), aspect="equal", rasterization_zorder=style.Z_CENTERS)
        ax.xaxis.set_visible(False)
        ax.yaxis.set_visible(False)
        ax.spines[:].set(color=RULE, linewidth=0.8)
        low, high = _frame(content)
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
        if not whole.planar:
            if content.view.kind == "local":
                content.view = replace(content.view, outline=shapely.box(*low, *high))
            self._add_surroundings(content)
            elements.draw_basemap(ax, content)
        if whole.shapes is None and not is_set(small.territories):
            others = _sample(whole.located, 5 * _SAMPLED_ROWS)
            xy = content.to_xy(whole.coordinates[others[whole.labels[others] != cluster]])
            xy = xy[((xy > low) & (xy < high)).all(axis=1)]
            size_pt = 0.5 * style.marker_diameter_pt(len(xy) + len(own))
            ax.plot(*xy.T, "o", ms=size_pt, mew=0, color=_OTHERS, zorder=style.Z_LINES)
        content.colors = [self.content.colors[cluster], _OTHERS]
        symbols.draw_data(ax, content)
        if not whole.planar:
            elements.draw_scale_bar(ax, content)
        symbols.draw_centers(ax, content)
        return figure

    def _add_surroundings(self, content: MapContent) -> None:
        """Give a small map just the roads, and the part of the user's basemap, that are in its view."""
        window, roads = content.view.window, self.content.scene.network
        if roads is not None:
            content.scene = replace(content.scene, network=roads[shapely.intersects(window, roads)])
        if isinstance(streets := content.options.basemap, Streets):
            content.options = replace(content.options, basemap=streets.as_read())
        if (own := self._own_basemap) is not None:
            content.options = replace(
                content.options, basemap=own[shapely.intersects(window, own.to_numpy())]
            )

    @cached_property
    def _own_basemap(self) -> GeoSeries | None:
        given = self.content.options.basemap
        is_layer = isinstance(given, GeoDataFrame | GeoSeries)
        return GeoSeries(layer_in_degrees(given, "basemap"), crs=4326) if is_layer else None


def _defaults(subject: ClusterMap) -> dict[str, Any]:
    rows, outcome = subject.rows, subject.outcome
    if rows.places is None or not outcome.n_clusters:
        return {}
    are_points, is_small = rows.shapes is None, len(rows) <= _MOST_OUTLINED_ROWS
    has_roads = outcome.costs is not None and outcome.costs.network is not None
    hull = "concave" if subject.totals.sizes.max() > _MOST_CONVEX_ROWS else "convex"
    # Groups may lie among one another, and their points' territories would then be a patchwork.
    has_territories = subject.noun in ("territory", "region") and (outcome.by is None or not are_points)
    return {
        "territories": is_small and has_territories,
        "hulls": is_small and outcome.method.finds_density and outcome.n_clusters <= _MOST_HULLS and hull,
        "spokes": subject.noun == "site" and are_points and len(rows) <= _MOST_SPOKES and not has_roads,
        "size_by_weight": rows.weights is not None
        and are_points
        and len(rows) <= _MOST_SIZED
        and subject.noun not in ("place", "hot spot", "spot"),
    }


def _suitable_clip(subject: ClusterMap, scene: Scene) -> str:
    """Territories fill the countries if the rows are on land and spread over much of them."""
    places = scene.coordinates[_sample(scene.clustered, _SAMPLED_ROWS)]
    if scene.shapes is not None or not scene.on_earth or not len(places):
        return "data"
    countries = countries_holding(places, scene.geod)
    around = read_clip("data", places, places, scene.geod)
    is_spread = shapely.area(around).sum() > 0.5 * shapely.area(countries).sum() > 0
    return "countries" if is_spread and (holding(places, countries) >= 0).mean() > 0.8 else "data"


def _sample(rows: Ints, most: int) -> Ints:
    return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, replace=False)


def _part_of(scene: Scene, cluster: int, rows: Ints) -> Scene:
    """A scene of one cluster, which is now number 0. Its caption names it, so its centre has no label."""
    return Scene(
        scene.coordinates[rows],
        np.zeros(len(rows), dtype=np.int64),
        scene.centers[[cluster]],
        shapes=None if scene.shapes is None else scene.shapes[rows],
        geod=scene.geod,
        planar=scene.planar,
        names=[""],
        center_kind=scene.center_kind,
        existing=[0] * (cluster in scene.existing),
    )


def _frame(content: MapContent) -> np.ndarray:
    """The two corners of a frame that holds the content's data, and has the shape of a small map."""
    if content.scene.planar or content.view.kind == "local":
        xy = content.to_xy(content.places)
        low, high = np.nanmin(xy, axis=0), np.nanmax(xy, axis=0)
    else:
        low, high = np.reshape(content.view.outline.bounds, (2, 2))
    scale = 1.16 * ((high - low) / _SMALL_MAP_SHAPE).max() or (2 if content.scene.planar else 1000)
    return (low + high) / 2 + np.outer([-0.5, 0.5], _SMALL_MAP_SHAPE) * scale
