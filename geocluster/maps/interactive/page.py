"""Build the interactive page with Bokeh, whose scripts ship with it and so can be inlined.

Users' text reaches the page only as data: never through a template, and never as a field name.
"""

from typing import Any

import numpy as np
import shapely
from bokeh import models
from bokeh.core.properties import value
from bokeh.embed import file_html
from bokeh.models.annotations.labels import Title
from bokeh.models.annotations.legends import Legend, LegendItem
from bokeh.plotting import figure
from bokeh.resources import INLINE

from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError
from geocluster.maps import style
from geocluster.maps.interactive.background import (
    PIXELS_PER_POINT,
    add_basemap,
    add_caption,
    add_towns,
    broken_line,
    page_view,
    polygon_columns,
)
from geocluster.maps.interactive.tooltips import place_texts, tooltip_lines
from geocluster.maps.options import MapOptions, is_set
from geocluster.maps.scene import EXISTING, NETWORK, REJECTED, Scene
from geocluster.maps.sheet import Areas, Sheet
from geocluster.sphere.parts import Geometries

MOST_ROWS = 1_000_000

# Of a larger layer, a sample is drawn while the map moves. Unlike WebGL, that needs no GPU.
_MOST_POINTS_IN_MOTION = 5_000

# Tile servers ask for a Referer, which the site that hosts the page may have switched off.
_TEMPLATE = """
{% block preamble %}<meta name="referrer" content="strict-origin">{% endblock %}
{% block postamble %}<style>html, body {height: 100%; margin: 0; overflow: hidden}</style>{% endblock %}
"""


def build_page(scene: Scene, options: MapOptions) -> str:
    """The whole page, as HTML."""
    if len(scene.located) > MOST_ROWS:
        raise InputError(
            f"An interactive map holds up to {MOST_ROWS:,} points, and there are {len(scene.located):,}. "
            "Save a PNG, SVG or PDF instead."
        )
    sheet = Sheet(scene, options)
    if not scene.planar:
        sheet = Sheet(scene, options, fixed_view=page_view(sheet))
    page = _Page(sheet)
    return file_html(page.build(), INLINE, title=options.title or "Map of clusters", template=_TEMPLATE)


class _Page:
    """A Bokeh plot, and the legend entries that toggle its layers."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet, self.scene = sheet, sheet.scene
        self.plot: Any = figure(
            sizing_mode="stretch_both",
            match_aspect=True,
            tools="pan,wheel_zoom,zoom_in,zoom_out,reset,save",
            active_scroll="wheel_zoom",
            lod_threshold=_MOST_POINTS_IN_MOTION,
            lod_factor=2 + len(self.scene.located) // _MOST_POINTS_IN_MOTION,
            lod_timeout=800,
            lod_interval=3_000,  # Bokeh's 300 ms lets a slow machine fall back to full redraws in mid-drag.
        )
        self.toggles: dict[str, list[Any]] = {}
        self.columns = tooltip_lines(self.scene, sheet.options.tooltip)

    def build(self) -> Any:
        plot, sheet, options = self.plot, self.sheet, self.sheet.options
        plot.toolbar.logo = None
        plot.select_one(models.WheelZoomTool).update(zoom_on_axis=False, maintain_focus=False)
        add_caption(plot, options.subtitle, "above", 12)
        if options.title:
            plot.add_layout(
                Title(text=models.PlainText(text=str(options.title)), text_font_size="16px"), "above"
            )
        add_caption(plot, options.credit, "below", 10)
        basemap = [] if self.scene.planar else add_basemap(plot, sheet)
        if self.scene.network is not None:
            self._toggle(
                NETWORK, plot.multi_line(*broken_line(sheet.network()), color=style.ROAD, line_width=0.6)
            )
        if is_set(options.territories) and not sheet.is_choropleth:
            self._add_areas("Territories", sheet.territories, 0.25)
        if is_set(options.hulls):
            self._add_areas("Hulls", sheet.hulls, 0.15)
        if options.spokes:
            self._add_lines("Spokes", *sheet.spokes(), width=0.6)
        lower_toggles, self.toggles = {**self.toggles, "Basemap": basemap}, {}
        self._add_rows()
        if is_set(options.territories) and sheet.is_choropleth:
            self._toggle(
                "Territories", plot.multi_line(*broken_line(sheet.territories.edges), color=style.TOWN)
            )
        if not self.scene.planar:
            lower_toggles["Towns"] = add_towns(plot, sheet)
        self._add_centers()
        if options.legend:
            totals = "" if self.scene.weights is None else f"Totals: {self.scene.weight_name}. "
            toggles = {**self.toggles, **lower_toggles}.items()
            items = [LegendItem(label=value(name), renderers=layers) for name, layers in toggles if layers]
            settings: dict[str, Any] = {
                "label_text_font_size": "12px",
                "spacing": 0,
                "border_line_color": None,
                "location": "top",
            }
            plot.add_layout(
                Legend(items=items, click_policy="hide", title=f"{totals}Click to show or hide", **settings),
                "right",
            )
        return plot

    def _toggle(self, name: str, renderer: Any) -> Any:
        self.toggles.setdefault(name, []).append(renderer)
        return renderer

    def _add_areas(self, name: str, areas: Areas, opacity: float) -> None:
        columns, owner = polygon_columns(areas.fills)
        colors = np.array(self.sheet.colors)[areas.cluster[owner]].tolist()
        self._toggle(
            name, self.plot.multi_polygons(**columns, fill_color=colors, fill_alpha=opacity, line_color=None)
        )
        self._add_lines(name, areas.edges, areas.cluster, width=1.0)

    def _add_lines(self, name: str, lines: Geometries, cluster: Ints, width: float) -> None:
        colors = np.array(self.sheet.colors)[cluster]
        for color in np.unique(colors):
            self._toggle(
                name,
                self.plot.multi_line(
                    *broken_line(lines[colors == color]), color=str(color), line_width=width
                ),
            )

    def _groups(self, rows: Ints) -> list[tuple[str, Ints]]:
        """The positions in `rows` that each legend entry toggles, and its name."""
        scene, labels = self.scene, self.scene.labels[rows]
        groups = [(scene.legend_text(-1), labels < 0)]
        if np.count_nonzero(scene.sizes) > style.MOST_LISTED_CLUSTERS:
            groups.append(
                (f"{np.count_nonzero(scene.sizes):,} clusters ({scene.sizes.sum():,})", labels >= 0)
            )
        else:
            groups += [(scene.legend_text(c), labels == c) for c in np.flatnonzero(scene.sizes)]
        return [(name, np.flatnonzero(members)) for name, members in groups if members.any()]

    def _add_rows(self) -> None:
        """Draw each row as its polygon, line or marker, with a tooltip."""
        sheet, plot, renderers = self.sheet, self.plot, []
        palette = models.LinearColorMapper(
            palette=sheet.colors[-1:] + sheet.colors[:-1], low=-1.5, high=len(sheet.colors) - 1.5
        )
        color = {"field": "label", "transform": palette}
        if len(sheet.shape_rows):
            areas, rows = sheet.polygon_shapes
            for name, chosen in self._groups(rows):
                columns, owner = polygon_columns(areas.fills[chosen])
                source = self._source(rows[chosen][owner], **columns)
                settings = {"fill_color": color, "fill_alpha": 0.8, "line_color": "white", "line_width": 0.5}
                renderers.append(
                    self._toggle(name, plot.multi_polygons("xs", "ys", source=source, **settings))
                )
            lines, rows = sheet.line_shapes()
            for name, chosen in self._groups(rows):
                pieces, owner = shapely.get_parts(lines[chosen], return_index=True)
                xy = [shapely.get_coordinates(piece).T.tolist() for piece in pieces]
                source = self._source(rows[chosen][owner], xs=[x for x, _ in xy], ys=[y for _, y in xy])
                renderers.append(
                    self._toggle(
                        name, plot.multi_line("xs", "ys", source=source, line_color=color, line_width=2)
                    )
                )
        for name, chosen in self._groups(sheet.point_rows):
            sizes = self._diameters_px(sheet.point_rows[chosen])
            order = np.argsort(-sizes, kind="stable")
            x, y = sheet.points[chosen[order]].T.copy()
            source = self._source(sheet.point_rows[chosen[order]], x=x, y=y, size=sizes[order])
            settings = {
                "size": "size",
                "fill_color": color,
                "line_color": None,
                "hit_dilation": 1.5,
                "name": "points",
            }
            renderers.append(self._toggle(name, plot.scatter("x", "y", source=source, **settings)))
        tooltips = [(title, f"@column{index}") for index, (title, _) in enumerate(self.columns)]
        plot.add_tools(models.HoverTool(renderers=renderers, tooltips=tooltips, limit=1, visible=False))

    def _diameters_px(self, rows: Ints) -> Floats:
        if self.sheet.options.size_by_weight and self.scene.weights is not None:
            return (1.3 * PIXELS_PER_POINT * self.sheet.diameters_pt(self.scene.weights[rows])).clip(3)
        return np.full(len(rows), 2 + PIXELS_PER_POINT * style.marker_diameter_pt(len(self.sheet.point_rows)))

    def _source(self, rows: Ints, **geometry: Any) -> models.ColumnDataSource:
        texts = {f"column{index}": column[rows].tolist() for index, (_, column) in enumerate(self.columns)}
        return models.ColumnDataSource(
            {**geometry, **texts, "label": self.scene.labels[rows].clip(-1).astype(np.int32)}
        )

    def _add_centers(self) -> None:
        scene = self.scene
        if len(self.sheet.rejected):
            size = 2 * style.rejected_size_pt(len(self.sheet.rejected))
            settings = {
                "marker": "diamond",
                "size": size + 3,
                "fill_color": "white",
                "line_color": style.TOWN,
            }
            self._toggle(REJECTED, self.plot.scatter(*self.sheet.rejected.T.copy(), **settings))
        for name, members in scene.center_groups:
            self._add_sites(name, scene.centered[members], self.sheet.centers[members])

    def _add_sites(self, name: str, clusters: Ints, xy: Floats) -> None:
        scene, (x, y), entry = self.scene, xy.T.copy(), f"{name}s"
        columns = {"x": x, "y": y, "name": [scene.name(cluster) for cluster in clusters]}
        columns.update(rows=scene.sizes[clusters], place=place_texts(scene, scene.centers[clusters]))
        source, size = models.ColumnDataSource(columns), 1.5 * style.center_size_pt(len(scene.centered))
        marker, size = ("square", 0.6 * size) if name == EXISTING else ("x", size)
        for color, width, extra in (("white", 5, 2), (style.INK, 2.2, 0)):
            settings = {"marker": marker, "size": size + extra, "color": color, "line_width": width}
            symbols = self._toggle(entry, self.plot.scatter("x", "y", source=source, **settings))
        tooltips = [("Centre of cluster", "@name"), ("Rows", "@rows{0,0}"), ("Place", "@place")]
        self.plot.add_tools(
            models.HoverTool(
                renderers=[symbols], tooltips=tooltips, limit=1, attachment="above", visible=False
            )
        )
        if len(scene.centered) <= 4 * style.MOST_LISTED_CLUSTERS:
            settings = {
                "text_font_size": "12px",
                "text_font_style": "bold",
                "text_color": style.INK,
                "padding": 1,
            }
            settings.update(background_fill_color="white", background_fill_alpha=0.8, x_offset=8, y_offset=-4)
            self._toggle(entry, self.plot.text("x", "y", text="name", source=source, **settings))
