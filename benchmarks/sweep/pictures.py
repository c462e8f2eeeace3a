"""Polygons, maps, bundles and reports, from a layer that is already clustered."""

from functools import cache, partial

import cartopy.crs as ccrs
import geopandas as gpd
import lonboard
import numpy as np
import shapely
from matplotlib import colormaps
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

import geocluster as geo
from benchmarks.sweep.contest import Contest, Job
from benchmarks.sweep.formats import K, fresh, stores, write_layer
from geocluster.shapes.natural_earth import natural_earth

SIZE_IN, DPI = (10, 6), 200
MOST_VECTOR_POINTS = 5000  # Beyond this, geocluster too draws an image.
PALETTE = colormaps["tab20"]


@cache
def land(detail):
    return gpd.GeoSeries(list(natural_earth("land", detail)), crs=4326)


def contest(n, ours, peers, k=K, are_polygons=False, **options):
    """`ours` takes a result, and each peer its layer and centres. Renaming gives each run a fresh result."""
    result = geo.cluster(stores(n, are_polygons), k, weight="sales", **options)
    layer, centers, names = result.layer, result.centers, [str(cluster) for cluster in range(k)]
    return Contest(
        lambda: ours(result.rename(names)),
        {name: partial(peer, layer, centers) for name, peer in peers.items()},
    )


def plain_hulls(layer, centers):
    order = np.argsort(labels := layer["cluster"].to_numpy(), kind="stable")
    lines = shapely.linestrings(shapely.get_coordinates(layer.geometry)[order], indices=labels[order])
    return gpd.GeoSeries(shapely.convex_hull(lines), crs=4326)


def center_cells(layer, centers):
    """Each cell meets only the land in its box, which is far quicker than `clip`."""
    cells, parts = centers.voronoi_polygons().to_numpy(), shapely.get_parts(land("fine").to_numpy())
    own, near = shapely.STRtree(parts).query(cells)
    boxed = [
        shapely.clip_by_rect(part, *box)
        for part, box in zip(parts[near], shapely.bounds(cells)[own], strict=True)
    ]
    return shapely.intersection(shapely.make_valid(boxed), cells[own])


def row_cells(layer, centers):
    rows = layer[["cluster", "geometry"]].drop_duplicates("geometry")
    cells = shapely.voronoi_polygons(shapely.multipoints(rows.geometry.to_numpy()), ordered=True)
    return rows.set_geometry(shapely.get_parts(cells)).dissolve("cluster", method="coverage")


def dissolved(layer, centers):
    return layer[["cluster", "geometry"]].dissolve("cluster", method="coverage")


def scatter(layer, centers, by_weight=False):
    """A figure of the points and centres over the same land, with no borders, labels or legend."""
    figure = Figure(SIZE_IN, dpi=DPI)
    ax, degrees = figure.add_subplot(projection=ccrs.EqualEarth()), ccrs.PlateCarree()
    ax.set_global()
    ax.add_geometries(land("coarse"), degrees, facecolor="wheat")
    x, y, _ = ax.projection.transform_points(degrees, *shapely.get_coordinates(layer.geometry).T).T
    style = {"zorder": 2, "rasterized": len(layer) > MOST_VECTOR_POINTS}
    for cluster, rows in layer.groupby(
        "cluster"
    ).indices.items():  # One colour at a time is much the quickest.
        if by_weight:
            area_pt2 = 20 * layer["sales"].to_numpy()[rows] / layer["sales"].max()
            ax.scatter(x[rows], y[rows], area_pt2, color=PALETTE(cluster), linewidths=0, **style)
        else:
            ax.plot(x[rows], y[rows], "o", markersize=1.4, markeredgewidth=0, color=PALETTE(cluster), **style)
    ax.scatter(centers.geometry.x, centers.geometry.y, marker="x", c="black", zorder=3, transform=degrees)
    return figure


def points_map(n, extension, by_weight=False):
    return contest(
        n,
        lambda result: result.save_map(f"ours.{extension}", size=SIZE_IN, size_by_weight=by_weight),
        {"cartopy": lambda layer, centers: scatter(layer, centers, by_weight).savefig(f"plain.{extension}")},
    )


def polygons_map(n):
    def plain(layer, centers):
        figure = Figure(SIZE_IN, dpi=DPI)
        corners, owners = shapely.get_coordinates(layer.geometry, return_index=True)
        rings = np.split(corners, np.flatnonzero(np.diff(owners)) + 1)
        figure.add_subplot().add_collection(
            PolyCollection(rings, facecolors=PALETTE(layer["cluster"].to_numpy()))
        )
        figure.axes[0].autoscale()
        figure.savefig("plain.png")

    return contest(
        n, lambda result: result.save_map("ours.png", size=SIZE_IN), {"matplotlib": plain}, are_polygons=True
    )


def page(n, are_polygons=False):
    """Both peers' pages load their scripts from the web, and lonboard's needs a GPU."""
    shown = ["cluster", "dist_m", "sales", "geometry"]

    def with_folium(layer, centers):
        layer[shown].explore("cluster", categorical=True).save("plain.html")

    def with_lonboard(layer, centers):
        kind = lonboard.PolygonLayer if are_polygons else lonboard.ScatterplotLayer
        colors = PALETTE(layer["cluster"].to_numpy(), bytes=True)
        lonboard.Map(kind.from_geopandas(layer[shown], get_fill_color=colors)).to_html("plain.html")

    peers = {"folium": with_folium, "lonboard": with_lonboard}
    return contest(n, lambda result: result.save_map("ours.html"), peers, are_polygons=are_polygons)


def plain_bundle(layer, centers):
    path = fresh("plain.gpkg")
    write_layer(layer, path, layer="clusters")
    centers.to_file(path, layer="centers")
    plain_hulls(layer, centers).to_file(path, layer="hulls")
    centers.voronoi_polygons().to_file(path, layer="territories")


def plain_report(layer, centers):
    """The map, a table, two charts, and each cluster on the land around it."""
    table = centers.drop(columns="geometry").round()
    with PdfPages("plain.pdf") as pdf:
        pdf.savefig(scatter(layer, centers))
        top, *charts = (figure := Figure((8, 11))).subplots(3)
        top.table(table.to_numpy(), colLabels=table.columns, loc="center")
        for ax, column in zip(charts, ("weight", "mean_m"), strict=True):
            ax.barh(table["cluster"], table[column])
        pdf.savefig(figure)
        panels = (figure := Figure((8, 11))).subplots(len(table) // 4, 4).flat
        for ax, (_, rows) in zip(panels, layer.groupby("cluster"), strict=True):
            land("coarse").clip_by_rect(*rows.total_bounds).plot(ax=ax, color="wheat", aspect=None)
            rows.plot(ax=ax, markersize=1, aspect=None)
        pdf.savefig(figure)


def job(name, peer_name, sizes, ours, peer, **options):
    prepare = partial(contest, ours=ours, peers={peer_name: peer}, **options)
    return Job(name, "Result", sizes, prepare, warm_up_size=2000)


def territories(result):
    return result.territories()


FLAT = "shapely, on degrees"
JOBS = [
    job("Hulls", FLAT, (1_000_000,), lambda result: result.hulls(), plain_hulls),
    job(
        "1,000 territories on land",
        FLAT,
        (20_000,),
        lambda result: result.territories("land"),
        center_cells,
        k=1000,
    ),
    job("Territories of rows", FLAT, (50_000,), territories, row_cells, balanced=0.05),
    job(
        "Territories of polygons",
        "A coverage dissolve",
        (100_000,),
        territories,
        dissolved,
        are_polygons=True,
    ),
    Job("PNG of points", "Result", (2000, 200_000), partial(points_map, extension="png")),
    Job("PNG by weight", "Result", (100_000,), partial(points_map, extension="png", by_weight=True)),
    Job("PDF of points", "Result", (2000, 50_000), partial(points_map, extension="pdf")),
    Job("SVG of points", "Result", (2000, 50_000), partial(points_map, extension="svg")),
    Job("PNG of polygons", "Result", (2000, 50_000), polygons_map),
    Job("Page of points", "Result", (50_000,), page),
    Job("Page of polygons", "Result", (20_000,), partial(page, are_polygons=True)),
    job(
        "Bundle",
        "geopandas, unstyled",
        (50_000,),
        lambda result: result.save_bundle(fresh("ours.gpkg")),
        plain_bundle,
    ),
    job("Report", "matplotlib", (2000, 20_000), lambda result: result.save_report("ours.pdf"), plain_report),
]
