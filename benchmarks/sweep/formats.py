"""From a file to a clustered file, in each format, against pandas or geopandas and scikit-learn."""

from functools import partial
from pathlib import Path

import geopandas as gpd
import pandas as pd
import polars as pl
import shapely

import geocluster as geo
from benchmarks.sweep.contest import Contest, Job
from benchmarks.sweep.fits import frame, plain_kmeans
from benchmarks.workloads import WGS84, cells, lonlat_of
from geocluster.layers import open_layer

K = 20
# Each has a reader and a writer. Any other format goes through GDAL.
PLAIN_IO = {
    ".csv": (
        lambda path: pl.read_csv(path).to_pandas(),
        lambda rows, path: pl.from_pandas(rows).write_csv(path),
    ),
    ".xlsx": (
        partial(pd.read_excel, engine="calamine"),
        partial(pd.DataFrame.to_excel, index=False, engine="xlsxwriter"),
    ),
    ".parquet": (gpd.read_parquet, gpd.GeoDataFrame.to_parquet),
    ".kml": (gpd.read_file, partial(gpd.GeoDataFrame.to_file, driver="KML")),
    # An index would cost the peer time, and geocluster writes none, since it would reorder the rows.
    ".fgb": (
        partial(gpd.read_file, use_arrow=True),
        partial(gpd.GeoDataFrame.to_file, use_arrow=True, SPATIAL_INDEX="NO"),
    ),
}
GDAL_IO = read_layer, write_layer = (
    partial(gpd.read_file, use_arrow=True),
    partial(gpd.GeoDataFrame.to_file, use_arrow=True),
)
LIBRARIES = {".csv": "polars", ".xlsx": "calamine, XlsxWriter"}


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
        {
            f"{LIBRARIES.get(extension, 'geopandas')} and scikit-learn": lambda: write(
                plain_cluster(read(source))[0], fresh(f"plain{extension}")
            )
        },
    )


def wkt_to_wkt(n):
    stores(n, are_polygons=True).to_csv(source := f"in{n}.csv", index=False)

    def plain():
        rows = pl.read_csv(source).to_pandas()
        shapes = gpd.GeoDataFrame(geometry=shapely.from_wkt(rows["geometry"]))
        pl.from_pandas(rows.join(plain_cluster(shapes)[0][["cluster", "dist_m"]])).write_csv("plain.csv")

    return Contest(lambda: geo.cluster(source, K).save(fresh("ours.csv")), {"polars and scikit-learn": plain})


def read_geojson(n, are_polygons=False):
    source = save_stores(n, ".geojson", are_polygons)
    return Contest(
        lambda: len(open_layer(source).coordinates), {"geopandas": lambda: len(read_layer(source))}
    )


def reload(n):
    geo.cluster(stores(n), K).save_bundle(path := f"bundle{n}.gpkg")

    def plain():
        rows = read_layer(path, layer="clusters")
        return rows.groupby("cluster")["dist_m"].agg(["size", "mean", "max"])

    return Contest(lambda: geo.load(path).centers, {"geopandas": plain})


def job(name, extension, n=200_000, **options):
    return Job(f"{name} to {name}", "`cluster`", (n,), partial(file_to_file, extension=extension, **options))


JOBS = [
    job("CSV", ".csv"),
    job("Excel", ".xlsx", 20_000),
    job("Shapefile", ".shp", 100_000),
    job("GeoPackage", ".gpkg"),
    job("FlatGeobuf", ".fgb"),
    job("Parquet", ".parquet"),
    job("GeoJSON", ".geojson", 100_000),
    job("KML", ".kml", 20_000),
    job("Polygons", ".gpkg", 50_000, are_polygons=True),
    Job("Reading GeoJSON", "Function", (100_000,), read_geojson),
    Job("Reading GeoJSON polygons", "Function", (50_000,), partial(read_geojson, are_polygons=True)),
    Job("Polygons as WKT in CSV", "`cluster`", (50_000,), wkt_to_wkt),
    Job("Loading a bundle", "`load`", (200_000,), reload),
]
