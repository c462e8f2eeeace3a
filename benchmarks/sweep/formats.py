"""From a file to a clustered file, in each format, against pandas or geopandas and scikit-learn."""

from functools import partial
from pathlib import Path

import geopandas as gpd
import pandas as pd
import shapely

import geocluster as geo
from benchmarks.sweep.contest import Contest, Job
from benchmarks.sweep.fits import frame, plain_kmeans
from benchmarks.workloads import WGS84, cells, lonlat_of
from geocluster.layers import open_layer

K = 20
# Each has a reader and a writer. Any other format goes through GDAL.
PLAIN_IO = {
    ".csv": (pd.read_csv, partial(pd.DataFrame.to_csv, index=False)),
    ".xlsx": (pd.read_excel, partial(pd.DataFrame.to_excel, index=False)),
    ".parquet": (gpd.read_parquet, gpd.GeoDataFrame.to_parquet),
    ".kml": (gpd.read_file, partial(gpd.GeoDataFrame.to_file, driver="KML")),
}
GDAL_IO = gpd.read_file, gpd.GeoDataFrame.to_file


def stores(n, are_polygons=False):
    """A layer with a name and two numbers."""
    rows = frame(n).round(6).assign(name=[f"Store {row}" for row in range(n)], staff=range(n))
    points = shapely.points(rows.pop("lon"), rows.pop("lat"))
    return gpd.GeoDataFrame(rows, geometry=cells(n)[0] if are_polygons else points, crs=4326)


def save_stores(n, extension, are_polygons=False):
    layer, path = stores(n, are_polygons), Path(f"in{n}{extension}")
    if extension in (".csv", ".xlsx"):
        layer = layer.drop(columns="geometry").assign(lat=layer.geometry.y, lon=layer.geometry.x)
    PLAIN_IO.get(extension, GDAL_IO)[1](layer, path)
    return path


def plain_cluster(rows):
    """The rows with the two columns that geocluster adds, and the centres."""
    has_geometry = isinstance(rows, gpd.GeoDataFrame)
    lonlat = shapely.get_coordinates(rows.centroid) if has_geometry else rows[["lon", "lat"]].to_numpy()
    model = plain_kmeans(lonlat, K)
    centers = lonlat_of(model.cluster_centers_)
    return rows.assign(
        cluster=model.labels_, dist_m=WGS84.inv(*lonlat.T, *centers[model.labels_].T)[2]
    ), centers


def fresh(name):
    (path := Path(name)).unlink(missing_ok=True)
    return path


def file_to_file(n, extension, are_polygons=False):
    source, (read, write) = save_stores(n, extension, are_polygons), PLAIN_IO.get(extension, GDAL_IO)
    return Contest(
        lambda: geo.cluster(source, K).save(fresh(f"ours{extension}")),
        lambda: write(plain_cluster(read(source))[0], fresh(f"plain{extension}")),
    )


def wkt_to_wkt(n):
    stores(n, are_polygons=True).to_csv(source := f"in{n}.csv", index=False)

    def plain():
        rows = pd.read_csv(source)
        shapes = gpd.GeoDataFrame(geometry=shapely.from_wkt(rows["geometry"]))
        rows.join(plain_cluster(shapes)[0][["cluster", "dist_m"]]).to_csv("plain.csv", index=False)

    return Contest(lambda: geo.cluster(source, K).save(fresh("ours.csv")), plain)


def read_geojson(n, are_polygons=False):
    source = save_stores(n, ".geojson", are_polygons)
    return Contest(lambda: len(open_layer(source).coordinates), lambda: len(gpd.read_file(source)))


def reload(n):
    geo.cluster(stores(n), K).save_bundle(path := f"bundle{n}.gpkg")

    def plain():
        rows = gpd.read_file(path, layer="clusters")
        return rows.groupby("cluster")["dist_m"].agg(["size", "mean", "max"])

    return Contest(lambda: geo.load(path).centers, plain)


def job(name, extension, sizes=(2000, 50_000), **options):
    peer = f"{'pandas' if extension in ('.csv', '.xlsx') else 'geopandas'} and scikit-learn"
    return Job(
        f"{name} to {name}", "`cluster`", peer, sizes, partial(file_to_file, extension=extension, **options)
    )


JOBS = [
    job("CSV", ".csv"),
    job("Excel", ".xlsx", (1000, 10_000)),
    job("Shapefile", ".shp", (2000, 20_000)),
    job("GeoPackage", ".gpkg"),
    job("FlatGeobuf", ".fgb"),
    job("Parquet", ".parquet"),
    job("GeoJSON", ".geojson"),
    job("KML", ".kml", (1000, 10_000)),
    job("Polygons", ".gpkg", (2000, 20_000), are_polygons=True),
    Job("Reading GeoJSON", "Function", "geopandas", (100_000,), read_geojson),
    Job(
        "Reading GeoJSON polygons",
        "Function",
        "geopandas",
        (20_000,),
        partial(read_geojson, are_polygons=True),
    ),
    Job("Polygons as WKT in CSV", "`cluster`", "pandas and scikit-learn", (2000, 20_000), wkt_to_wkt),
    Job("Loading a bundle", "`load`", "geopandas", (2000, 20_000), reload),
]
