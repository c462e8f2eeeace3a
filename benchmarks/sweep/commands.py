"""The command line against a plain script. Both are fresh processes, so start-up counts."""

import subprocess
import sys
from functools import partial

import geocluster as geo
from benchmarks.sweep.contest import Contest, Job
from benchmarks.sweep.formats import fresh, save_stores, stores
from benchmarks.sweep.pictures import land

# The plain scripts are put together from these steps.
READ = """
import sys
import geopandas, numpy as np
def unit_vectors(layer):
    lon, lat = np.radians(layer.geometry.x), np.radians(layer.geometry.y)
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
rows = geopandas.read_file(sys.argv[1], use_arrow=True)
vectors = unit_vectors(rows)
"""
KMEANS = """
from sklearn.cluster import KMeans
rows["cluster"] = KMeans(12, random_state=0).fit_predict(vectors)
"""
DBSCAN = """
from dbscan import DBSCAN
rows["cluster"] = DBSCAN(vectors, 50 / 6371, 5)[0]
"""
BALANCED = """
from k_means_constrained import KMeansConstrained
sizes = {"size_min": len(rows) // 12, "size_max": -(-len(rows) // 12)}
rows["cluster"] = KMeansConstrained(12, **sizes, n_init=1, random_state=0).fit_predict(vectors)
"""
NEAREST = """
from scipy.spatial import KDTree
rows["cluster"] = KDTree(unit_vectors(geopandas.read_file("centers.gpkg"))).query(vectors)[1]
"""
BEST_K = """
from sklearn import cluster, metrics
for k in range(2, 21):
    labels = cluster.KMeans(k, random_state=0).fit_predict(vectors)
    print(k, metrics.silhouette_score(vectors, labels, sample_size=5000, random_state=0))
"""
WRITE = """
rows.to_file("out.gpkg", use_arrow=True)
"""
MAP = """
import cartopy.crs as ccrs, matplotlib.pyplot as plt
ax = plt.figure(figsize=(10, 6), dpi=200).add_subplot(projection=ccrs.EqualEarth())
ax.set_global()
ax.add_geometries(geopandas.read_file("land.fgb").geometry, ccrs.PlateCarree(), facecolor="wheat")
x, y, _ = ax.projection.transform_points(ccrs.PlateCarree(), rows.geometry.x.values, rows.geometry.y.values).T
for members in rows.groupby("cluster").indices.values():
    ax.plot(x[members], y[members], "o", markersize=1.4, markeredgewidth=0, zorder=2)
plt.savefig("map.png")
"""


def run(*arguments):
    fresh("out.gpkg"), fresh("map.png")
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def command(n, words, steps, extension=".gpkg"):
    (verb, *flags), source = words.split(), save_stores(n, extension)
    land("coarse").to_file(fresh("land.fgb"))
    if verb == "assign":
        geo.cluster(stores(5000), 50).centers.to_file(fresh("centers.gpkg"))
    if verb == "map":
        geo.cluster(stores(n), 12).save(fresh(source))
    ours = partial(run, "-m", "geocluster", verb, source, *flags)
    return Contest(ours, {"A script": partial(run, "-c", READ + steps, source)})


def job(name, sizes, words, steps, **options):
    return Job(name, "Command", sizes, partial(command, words=words, steps=steps, **options))


JOBS = [
    job("Shapefile to GeoPackage", (2000, 20_000), "run -k 12 -o out.gpkg", KMEANS + WRITE, extension=".shp"),
    job("Layer and map", (5000,), "run -k 12 -o out.gpkg --map map.png", KMEANS + WRITE + MAP),
    job("DBSCAN", (50_000,), "run --method dbscan --eps 50km -o out.gpkg", DBSCAN + WRITE),
    job("Even territories", (5000,), "run -k 12 --balanced -o out.gpkg", BALANCED + WRITE),
    job("`choose-k`", (5000,), "choose-k", BEST_K),
    job("`assign`", (20_000,), "assign --to centers.gpkg -o out.gpkg", NEAREST + WRITE),
    job("`map`", (20_000,), "map -o map.png", MAP),
]
