"""Polygons, maps, bundles and reports, from a layer that is already clustered."""

from functools import cache, partial

import cartopy.crs as ccrs
import geopandas as gpd
import shapely
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

import geocluster as geo
from benchmarks.sweep.contest import Contest, Job
from benchmarks.sweep.formats import K, fresh, stores
from geocluster.shapes.natural_earth import natural_earth

SIZE_IN, DPI = (10, 6), 200


@cache
def land(detail):
    return gpd.GeoSeries(list(natural_earth("land", detail)), crs=4326)


def contest(n, ours, peer, k=K, are_polygons=False, **options):
    """`ours` takes a result, and `peer` its layer and centres. Renaming gives each run a fresh result."""
    result = geo.cluster(stores(n, are_polygons), k, weight="sales", **options)
    layer, centers, names = result.layer, result.centers, [str(cluster) for cluster in range(k)]
    return Contest(lambda: ours(result.rename(names)), partial(peer, layer, centers))


def plain_hulls(layer, centers):
    return layer[["cluster", "geometry"]].dissolve("cluster").convex_hull


def center_cells(layer, centers):
    return centers.voronoi_polygons().clip(land("fine"))


def row_cells(layer, centers):
    rows = layer[["cluster", "geometry"]].drop_duplicates("geometry")
    cells = shapely.voronoi_polygons(shapely.multipoints(rows.geometry.to_numpy()), ordered=True)
    return rows.set_geometry(shapely.get_parts(cells)).dissolve("cluster")


def dissolved(layer, centers):
    return layer[["cluster", "geometry"]].dissolve("cluster")


def scatter(layer, centers, by_weight=False):
    """A figure of the points and centres over the same land, with no borders, labels or legend."""
    figure = Figure(SIZE_IN, dpi=DPI)
    ax, degrees = figure.add_subplot(projection=ccrs.EqualEarth()), ccrs.PlateCarree()
    ax.set_global()
    ax.add_geometries(land("coarse"), degrees, facecolor="wheat")
    area_pt2 = 20 * layer["sales"] / layer["sales"].max() if by_weight else 2
    x, y = layer.geometry.x, layer.geometry.y
    ax.scatter(x, y, area_pt2, layer["cluster"], linewidths=0, cmap="tab20", zorder=2, transform=degrees)
    ax.scatter(centers.geometry.x, centers.geometry.y, marker="x", c="black", zorder=3, transform=degrees)
    return figure


def points_map(n, extension, by_weight=False):
    return contest(
        n,
        lambda result: result.save_map(f"ours.{extension}", size=SIZE_IN, size_by_weight=by_weight),
        lambda layer, centers: scatter(layer, centers, by_weight).savefig(f"plain.{extension}"),
    )


def polygons_map(n):
    def plain(layer, centers):
        figure = Figure(SIZE_IN, dpi=DPI)
        layer.plot("cluster", ax=figure.add_subplot(), categorical=True, legend=True)
        figure.savefig("plain.png")

    return contest(n, lambda result: result.save_map("ours.png", size=SIZE_IN), plain, are_polygons=True)


def page(n, are_polygons=False):
    def plain(layer, centers):
        layer[["cluster", "dist_m", "sales", "geometry"]].explore("cluster", categorical=True).save(
            "plain.html"
        )

    return contest(n, lambda result: result.save_map("ours.html"), plain, are_polygons=are_polygons)


def plain_bundle(layer, centers):
    path = fresh("plain.gpkg")
    layer.to_file(path, layer="clusters")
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
    return Job(name, "Result", peer_name, sizes, partial(contest, ours=ours, peer=peer, **options))


FLAT = "geopandas, on degrees"
JOBS = [
    job("Hulls", FLAT, (2000, 200_000), lambda result: result.hulls(), plain_hulls),
    job(
        "1,000 territories on land",
        FLAT,
        (20_000,),
        lambda result: result.territories("land"),
        center_cells,
        k=1000,
    ),
    job(
        "Territories of rows",
        FLAT,
        (1000, 10_000),
        lambda result: result.territories(),
        row_cells,
        balanced=0.05,
    ),
    job(
        "Territories of polygons",
        FLAT,
        (2000, 20_000),
        lambda result: result.territories(),
        dissolved,
        are_polygons=True,
    ),
    Job("PNG of points", "Result", "cartopy", (2000, 200_000), partial(points_map, extension="png")),
    Job(
        "PNG by weight", "Result", "cartopy", (100_000,), partial(points_map, extension="png", by_weight=True)
    ),
    Job("PDF of points", "Result", "cartopy", (2000, 50_000), partial(points_map, extension="pdf")),
    Job("SVG of points", "Result", "cartopy", (2000, 50_000), partial(points_map, extension="svg")),
    Job("PNG of polygons", "Result", "geopandas", (2000, 50_000), polygons_map),
    Job("Page of points", "Result", "geopandas and folium", (2000, 50_000), page),
    Job(
        "Page of polygons", "Result", "geopandas and folium", (2000, 20_000), partial(page, are_polygons=True)
    ),
    job(
        "Bundle",
        "geopandas, unstyled",
        (2000, 50_000),
        lambda result: result.save_bundle(fresh("ours.gpkg")),
        plain_bundle,
    ),
    job("Report", "matplotlib", (2000, 20_000), lambda result: result.save_report("ours.pdf"), plain_report),
]
