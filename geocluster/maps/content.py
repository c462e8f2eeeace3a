"""All that one map shows, in projected units, ready for matplotlib or the browser."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import geopandas
import numpy as np
import shapely
from matplotlib import rcParams, rcParamsDefault
from scipy.spatial import KDTree

from geocluster import shapes
from geocluster.arrays import Bools, Floats, Ints
from geocluster.errors import InputError, concerning, option
from geocluster.maps.classification import shade, size
from geocluster.maps.colors import cluster_colors
from geocluster.maps.framing import (
    choose_view,
    is_close_around,
    notice_hidden,
    polar_view,
    view_of_axes,
    view_of_extent,
)
from geocluster.maps.options import MapOptions, is_set
from geocluster.maps.scene import NETWORK, Scene
from geocluster.maps.style import TEXT_PT
from geocluster.maps.themes import Overlay, Shading, Sizing, Variable
from geocluster.maps.tiles import read_tiles
from geocluster.maps.view import LEAST_COAST_SPAN_DEG, View
from geocluster.notices import notice
from geocluster.shapes.clipping import CLIP_NAMES, clip_polygons, land_with_rows, layer_in_degrees
from geocluster.shapes.hull import outline_places
from geocluster.shapes.natural_earth import natural_earth
from geocluster.sphere.curves import geodesics
from geocluster.sphere.longitudes import wrap_longitudes
from geocluster.sphere.parts import Geometries, flattened, repaired, single_parts
from geocluster.sphere.seams import cut_at_seams, split_lines, true_edges

MOST_LINKS = 20_000

_SAMPLED_ROWS, _LEAST_SAMPLED = 20_000, 20
_N_AROUND = 3  # A centre lies in another cluster if none of this many nearest rows is its own.
_INSET_LAT = 84.0
_PLANAR_ASPECT = 1.3
_POLAR_RADIUS_DEG = 27.0
_COLUMN_PT, _PAGE_PT, _COLUMN_TEXT_PT = 255.0, 470.0, 7.0  # Journals print columns of about 90 mm.


@dataclass(frozen=True)
class Areas:
    """Projected polygons, their outlines, and the cluster of each."""

    fills: Geometries
    edges: Geometries
    cluster: Ints


class DrawnOverlay(NamedTuple):
    """An overlay's projected polygons, lines and points, each with its classes in `shading`."""

    overlay: Overlay
    shading: Shading
    areas: Areas
    lines: tuple[Geometries, Ints]
    points: tuple[Floats, Ints]
    area_shapes: Ints  # This is the overlay's shape that each of the `areas` is part of.


@dataclass(eq=False)
class MapContent:
    """A scene with its options applied.

    `framed_axes` are the user's own, if they have set an extent. The view must also hold any `extra_places`.
    Text suits a figure that is `width_pt` wide, and is no smaller than `least_pt`.
    """

    scene: Scene
    options: MapOptions
    framed_axes: Any = None
    extra_places: Floats | None = None
    fixed_view: View | None = None
    width_pt: float = _PAGE_PT
    least_pt: float = 6.0
    symbol_scale: float = 1.0

    def __post_init__(self) -> None:
        scene, options = self.scene, self.options
        if not options.centers and scene.is_marked.any():
            self.scene = replace(self.scene, center_kind="unmarked", existing=())
        if scene.rejected is not None and not (
            options.centers if options.rejected is None else options.rejected
        ):
            self.scene = replace(self.scene, rejected=None)

    @property
    def text_pt(self) -> float:
        """The size of the legend's text: matplotlib's font size if the user has changed that."""
        if rcParams["font.size"] != rcParamsDefault["font.size"]:
            return float(rcParams["font.size"])
        usual_pt = np.interp(self.width_pt, [_COLUMN_PT, _PAGE_PT], [_COLUMN_TEXT_PT, TEXT_PT])
        return max(float(usual_pt), self.least_pt)

    def font_pt(self, usual_pt: float) -> float:
        """The size, on this map, of text that is `usual_pt` high on a large one."""
        return max(usual_pt * self.text_pt / TEXT_PT, min(self.least_pt, self.text_pt))

    @cached_property
    def view(self) -> View:
        """The projection and extent, for a scene that isn't planar."""
        if self.fixed_view is not None:
            return self.fixed_view
        if self.options.extent is not None:
            return view_of_extent(self.scene, self.options.projection, self.options.extent)
        if self.framed_axes is not None:
            return notice_hidden(view_of_axes(self.framed_axes), self.places)
        return choose_view(self.scene, self.options.projection, self.places)

    @cached_property
    def places(self) -> Floats:
        """The rows of (lon, lat) that the view must hold."""
        scene = self.scene
        places = [scene.coordinates[scene.located], scene.centers[scene.centered]]
        places.append(outline_places(self._shapes_deg)[0])
        places += [more for more in (self.extra_places, scene.rejected) if more is not None]
        places += [shapely.get_coordinates(each.shapes) for each in (*scene.overlays, *self.options.overlays)]
        data = np.vstack(places)
        if (data == data[0]).all():
            return data  # A lone place is shown in its region, not filled by its own small hull.
        if is_set(self.options.hulls):
            data = np.vstack([data, shapely.get_coordinates(true_edges(self._hulls_deg[0]))])
        if self._clip not in ("data", "countries") and not isinstance(
            self.options.territories, geopandas.GeoDataFrame
        ):
            return data
        borders = shapely.get_coordinates(self._territories_deg[0])
        return np.vstack([data, borders]) if is_close_around(borders, data) else data

    @cached_property
    def colors(self) -> list[str]:
        """A colour for each cluster; the last is for noise."""
        return cluster_colors(self.scene, None if self.options.color_by else self.options.colors)

    @property
    def hides_rows(self) -> bool:
        """Whether the overlays or the centres stand for the rows."""
        options = self.options
        return self.scene.hides_rows and not (options.color_by or options.size_by or options.panels)

    @property
    def shows_clusters(self) -> bool:
        """Whether the rows are drawn in their clusters' colours."""
        is_shaded = self.scene.shading is not None and self.options.colors is None
        return not (self.options.color_by or is_shaded or self.hides_rows)

    @cached_property
    def shading(self) -> Shading:
        """The class and the colour of each row."""
        scene, variable = self.scene, self.options.color_by
        if variable is None:
            is_own = scene.shading is None or self.shows_clusters
            return self._by_cluster(scene.labels) if is_own else cast(Shading, scene.shading)
        with concerning("color_by"):
            shading = shade(variable, self.options.colors)
        if not variable.of_clusters:
            return shading
        missing = shading.missing if (shading.classes < 0).any() else scene.noise_name
        return replace(
            shading, classes=np.append(shading.classes, -1)[scene.labels.clip(-1)], missing=missing
        )

    def _by_cluster(self, labels: Ints) -> Shading:
        names = [*map(self.scene.name, range(len(self.scene.centers)))]
        return Shading("", labels.clip(-1), names, self.colors[:-1], self.scene.noise_name, self.colors[-1])

    @property
    def _sized(self) -> Variable | None:
        if self.options.size_by_weight:
            return Variable(self.scene.weight_name, self.scene.weights)
        return self.options.size_by or self.scene.sizing

    @property
    def sizes_rows(self) -> bool:
        """Whether the size of each row's marker shows a value."""
        return self._sized is not None and not self._sized.of_clusters

    @cached_property
    def n_markers(self) -> int:
        """How many markers share the map, which sets their size."""
        return max(len(self.point_rows), 1)

    @cached_property
    def sizing(self) -> Sizing | None:
        """The sizes of the rows' markers or of the centres, if those show a value."""
        if self._sized is None or not (self.sizes_rows or self.options.centers):
            return None
        n_symbols = self.n_markers if self.sizes_rows else max(len(self.scene.centers), 1)
        return size(self._sized, n_symbols, self.symbol_scale, from_zero=self.options.size_by_weight)

    @cached_property
    def overlays(self) -> list[DrawnOverlay]:
        """The further shapes of the scene and of the options."""
        return [*map(self._drawn_overlay, (*self.scene.overlays, *self.options.overlays))]

    def _drawn_overlay(self, overlay: Overlay) -> DrawnOverlay:
        shapes, shading = shapely.force_2d(np.asarray(overlay.shapes, dtype=object)), overlay.color
        shapes = shapes if self.scene.planar else repaired(cut_at_seams(shapes))
        if overlay.clusters is not None and self.shows_clusters and not self.options.is_grey:
            shading = self._by_cluster(np.asarray(overlay.clusters))
        elif isinstance(shading, str):
            shading = Shading("", np.zeros(len(shapes), dtype=np.intp), [""], [shading], is_ramp=True)
        (points, of_points), (lines, of_lines) = (single_parts(shapes, dimension) for dimension in (0, 1))
        areas = self._areas(shapes, np.arange(len(shapes)))
        return DrawnOverlay(
            overlay,
            shading,
            replace(areas, cluster=shading.classes[areas.cluster]),
            (self._project(lines), shading.classes[of_lines]),
            (self.to_xy(shapely.get_coordinates(points)), shading.classes[of_points]),
            areas.cluster,
        )

    def part(self, rows: Ints, *, has_own_clusters: bool) -> "MapContent":
        """The same view, colours and sizes, with only these rows and, if they have their own, clusters."""
        scene, coordinates = self.scene, np.full_like(self.scene.coordinates, np.nan)
        coordinates[rows], centers = scene.coordinates[rows], scene.centers.copy()
        if has_own_clusters:
            centers[~np.isin(np.arange(len(centers)), scene.labels[rows])] = np.nan
        part = replace(self, scene=replace(scene, coordinates=coordinates, centers=centers))
        shared = ["places", "colors", "shading", "n_markers", "sizing", "overlays"]
        shared += ["view"] * (not scene.planar)
        if not has_own_clusters:  # The labels and outlines then stay in place from one map to the next.
            shared += ["sample", "is_stray"] + ["_hulls_deg"] * is_set(self.options.hulls)
            shared += ["territories"] * is_set(self.options.territories)
        vars(part).update({name: getattr(self, name) for name in shared})
        return part

    def to_xy(self, places: Floats) -> Floats:
        """Where places are drawn. Those outside the option `extent` are NaN, so that no file holds them."""
        xy = places if self.scene.planar else self.view.to_xy(places)
        if self.options.extent is not None:
            xy[~self.view.holds(xy)] = np.nan
        return xy

    def _project(self, geometries: Geometries) -> Geometries:
        """The geometries as they are drawn. Those outside the option `extent` are None."""
        projected = geometries if self.scene.planar else self.view.project(geometries)
        if self.options.extent is not None:
            projected[~shapely.intersects(self.view.outline, projected)] = None
        return projected

    @cached_property
    def shape_rows(self) -> Ints:
        """The rows that are drawn as lines or polygons."""
        scene = self.scene
        if scene.shapes is None or scene.planar or self.hides_rows:
            return np.empty(0, dtype=np.intp)
        return scene.located[shapely.length(scene.shapes[scene.located]) > 0]

    @cached_property
    def _shapes_deg(self) -> Geometries:
        if self.scene.shapes is None:
            return np.empty(0, dtype=object)
        return repaired(cut_at_seams(flattened(self.scene.shapes[self.shape_rows])))

    @cached_property
    def point_rows(self) -> Ints:
        """The rows that are drawn as markers. Shapes get one too when it shows a value."""
        if self.hides_rows:
            return np.empty(0, dtype=np.intp)
        if self.sizes_rows or not len(self.shape_rows):
            return self.scene.located
        return np.setdiff1d(self.scene.located, self.shape_rows, assume_unique=True)

    @cached_property
    def points(self) -> Floats:
        """Where the markers are."""
        return self.to_xy(self.scene.coordinates[self.point_rows])

    @cached_property
    def centers(self) -> Floats:
        """Where the centres of `scene.centered` are."""
        return self.to_xy(self.scene.centers[self.scene.centered])

    @cached_property
    def sample(self) -> tuple[Floats, Ints]:
        """Where a stratified sample of the clusters' rows is drawn, and which rows those are."""
        scene, rows = self.scene, self.scene.clustered
        if len(rows) > _SAMPLED_ROWS:
            # A small cluster is kept whole, and a large one is thinned to its share.
            chances = np.maximum(_SAMPLED_ROWS / len(rows), _LEAST_SAMPLED / scene.sizes.clip(1))
            rows = rows[np.random.default_rng(0).random(len(rows)) < chances[scene.labels[rows]]]
        xy = self.to_xy(scene.coordinates[rows])
        shown = np.isfinite(xy[:, 0])
        return xy[shown], rows[shown]

    @cached_property
    def is_stray(self) -> Bools:
        """Which of the `centers` lie in another cluster: in one of its polygons, or among its points."""
        xy, rows = self.sample
        own, stray = self.scene.centered, np.zeros(len(self.centers), dtype=bool)
        if len(xy) > _N_AROUND:
            around = KDTree(xy, balanced_tree=False).query(np.nan_to_num(self.centers), _N_AROUND)[1]
            stray = (self.scene.labels[rows[around]] != own[:, np.newaxis]).all(axis=1)
        if len(self.shape_rows):
            areas = self.polygon_shapes[0]
            polygon, center = shapely.STRtree(shapely.points(self.centers)).query(areas.fills, "contains")
            stray[center] = areas.cluster[polygon] != own[center]
        return stray & ~self.scene.is_at_place

    def is_tinted(self, to_points: Callable[[Floats], Floats], cross_pt: float) -> Bools:
        """Which `centers` take their cluster's colour: those that lie in another, or hide their own."""
        (xy, rows), scene = self.sample, self.scene
        centers, reach_pt = np.full_like(scene.centers, np.nan), np.full(len(scene.centers), np.nan)
        centers[scene.centered], labels = self.centers, scene.labels[rows]
        if not len(self.shape_rows):
            np.fmax.at(reach_pt, labels, np.hypot(*(to_points(xy) - to_points(centers[labels])).T))
        return (self.is_stray | (reach_pt[scene.centered] < cross_pt / 2)) & self.shows_clusters

    @cached_property
    def polygon_shapes(self) -> tuple[Areas, Ints]:
        """The polygons of a polygon layer, and the row of each."""
        polygons, owner = single_parts(self._shapes_deg, 2, copy=False)
        rows = self.shape_rows[owner]
        return self._areas(polygons, self.scene.labels[rows]), rows

    def line_shapes(self) -> tuple[Geometries, Ints]:
        """The lines of a line layer, and the row of each."""
        lines, owner = single_parts(self._shapes_deg, 1, copy=False)
        return self._project(lines), self.shape_rows[owner]

    @cached_property
    def _hulls_deg(self) -> tuple[Geometries, Ints]:
        scene, wanted = self.scene, self.options.hulls
        if wanted is True or (isinstance(wanted, str) and wanted.lower() in ("convex", "concave")):
            vertices, owner = outline_places(self._shapes_deg)
            lon, lat = np.vstack([scene.coordinates, vertices]).T
            labels = np.concatenate([scene.labels, scene.labels[self.shape_rows[owner]]])
            wanted = shapes.hulls(lon, lat, labels, geod=scene.geod, concave=str(wanted).lower() == "concave")
        return self._read_table(wanted, "hulls", "True, 'concave'")

    @cached_property
    def _territories_deg(self) -> tuple[Geometries, Ints]:
        scene, wanted = self.scene, self.options.territories
        if wanted is True or self._clip in CLIP_NAMES:
            clip: Any = self._clip
            if clip not in ("data", "countries"):  # Those two set the view. Otherwise the view sets the clip.
                clip = None if self.view.kind == "world" else self.view.window
            lon, lat = scene.coordinates.T
            wanted = shapes.cluster_territories(
                lon, lat, scene.labels, geod=scene.geod, centers=scene.centers, shapes=scene.shapes, clip=clip
            )
            if self._clip == "land" and self.view.span_deg >= LEAST_COAST_SPAN_DEG:
                # The basemap's own land is used, so that the two coasts agree.
                land = natural_earth("land", self.view.detail)
                if self.view.detail == "fine":
                    land = land_with_rows(land, scene.coordinates[scene.clustered], scene.geod)
                return clip_polygons(wanted.geometry.to_numpy(), land), wanted["cluster"].to_numpy()
        return self._read_table(wanted, "territories", "True, 'land', 'data', 'countries'")

    @property
    def _clip(self) -> str | None:
        return self.options.territories.lower() if isinstance(self.options.territories, str) else None

    @property
    def is_choropleth(self) -> bool:
        """Whether the clustered rows are all polygons, so that their territories need only outlines."""
        return self.scene.is_choropleth

    @cached_property
    def rejected(self) -> Floats:
        """Where the candidate sites that weren't chosen are."""
        return self.to_xy(np.empty((0, 2)) if self.scene.rejected is None else self.scene.rejected)

    def network(self) -> Geometries:
        """The lines of the road network."""
        lines = np.empty(0, dtype=object) if self.scene.network is None else self.scene.network
        return lines if self.scene.planar else self.view.project(cut_at_seams(shapely.force_2d(lines)))

    def credits(self, basemap_credit: str) -> list[str]:
        """The sources of the tiles, the basemap and the network. One that supplies several is named once."""
        tiles_credit = read_tiles(self.options.tiles).credit if is_set(self.options.tiles) else ""
        basemap_credit = ", ".join(dict.fromkeys(filter(None, [tiles_credit, basemap_credit])))
        network_credit = None if self.scene.network is None else self.scene.network_credit
        credits = [f"Basemap: {basemap_credit}"] if basemap_credit else []
        if network_credit and network_credit not in basemap_credit:
            credits.append(f"{NETWORK}: {network_credit}")
        return credits

    @property
    def hulls(self) -> Areas:
        """The hulls that the options ask for."""
        return self._areas(*self._hulls_deg)

    @cached_property
    def territories(self) -> Areas:
        """The territories that the options ask for."""
        return self._areas(*self._territories_deg)

    def _read_table(self, table: Any, keyword: str, choices: str) -> tuple[Geometries, Ints]:
        is_table = isinstance(table, geopandas.GeoDataFrame) and "cluster" in table
        if not is_table or not table["cluster"].isin(range(len(self.scene.centers))).all():
            raise InputError(
                f"{option(keyword)} must be {choices} or a GeoDataFrame of these clusters' polygons."
            )
        table = table[table.geometry.to_numpy().astype(bool) & table["cluster"].isin(self.scene.present)]
        return layer_in_degrees(table, keyword), table["cluster"].to_numpy(np.intp)

    def _areas(self, polygons: Geometries, cluster: Ints) -> Areas:
        polygons, owner = single_parts(polygons, 2, copy=False)
        fills = self._project(polygons)
        if self.scene.planar:
            return Areas(fills, shapely.boundary(fills), cluster[owner])
        # Where the view, 180° or a pole cuts a polygon, the cut is no border, and must not be outlined.
        is_cut = (np.abs(shapely.bounds(polygons)) >= [180, 90, 180, 90]).any(axis=1)
        is_cut |= ~shapely.covers(self.view.window, polygons)
        is_cut |= shapely.get_type_id(fills) != shapely.GeometryType.POLYGON
        edges = shapely.boundary(fills)
        edges[is_cut] = self._project(true_edges(polygons[is_cut]))
        return Areas(fills, edges, cluster[owner].clip(-1))

    def spokes(self) -> tuple[Geometries, Ints]:
        """The geodesics from points to their centres, and the cluster of each."""
        scene = self.scene
        rows = scene.located[np.isin(scene.labels[scene.located], scene.centered)]
        lines, link = self.links(scene.coordinates[rows], scene.centers[scene.labels[rows]], "spokes")
        return lines, scene.labels[rows[link]]

    def links(self, starts: Floats, ends: Floats, noun: str) -> tuple[Geometries, Ints]:
        """The shortest lines between pairs of places, and the pair of each."""
        pairs = np.flatnonzero((starts != ends).any(axis=1) & np.isfinite(starts + ends).all(axis=1))
        if len(pairs) > MOST_LINKS:
            notice(f"The map shows a sample of {MOST_LINKS:,} of the {len(pairs):,} {noun}.")
            pairs = np.random.default_rng(0).choice(pairs, MOST_LINKS, replace=False)
        if self.scene.planar or not len(pairs):
            return shapely.linestrings(np.stack([starts[pairs], ends[pairs]], axis=1)), pairs
        lonlat, pair = geodesics(starts[pairs], ends[pairs], self.scene.geod, self.view.span_deg / 3_000)
        lonlat[:, 0] = wrap_longitudes(lonlat[:, 0])
        lines, pair = split_lines(lonlat, pair)
        return self._project(lines), pairs[pair]

    @cached_property
    def insets(self) -> list["MapContent"]:
        """Views of the poles that have a centre near them, since a world map smears those into lines."""
        if self.scene.planar or self.options.projection is not None or self.view.kind != "world":
            return []
        lat = self.scene.centers[:, 1]
        return [self.at_pole(side) for side in (1, -1) if (side * lat > _INSET_LAT).any()]

    def at_pole(self, side: int) -> "MapContent":
        """The same map, seen from over the north (1) or south (-1) pole."""
        polar = replace(self, fixed_view=polar_view(side, _POLAR_RADIUS_DEG))
        polar.colors, polar.shading, polar.n_markers = self.colors, self.shading, self.n_markers
        return polar

    @property
    def aspect(self) -> float:
        """The map's width over its height."""
        return _PLANAR_ASPECT if self.scene.planar else float(np.divide(*self.view.extent))

    @property
    def is_stretched(self) -> bool:
        """Whether planar data is so long and thin that, with equal scales on its axes, it would be a line."""
        spread = np.ptp(self.places, axis=0) if self.scene.planar else np.ones(2)
        return bool(spread.max() > 10 * spread.min())

    @property
    def is_round(self) -> bool:
        """Whether the map is a polar view, with labels all round it."""
        return not self.scene.planar and self.view.kind == "polar"

    @property
    def title_pad_pt(self) -> float:
        """How far above the frame a title stands."""
        return self.font_pt(20 if self.is_round else 9)
