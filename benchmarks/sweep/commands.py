"""The command line against a plain script. Both are fresh processes, so start-up counts."""

import subprocess
import sys
from functools import partial

from benchmarks.sweep.contest import Contest, Job
from benchmarks.sweep.formats import fresh, save_stores
from benchmarks.sweep.pictures import land

SCRIPT = """
import sys
import geopandas, numpy as np
from sklearn import cluster
rows = geopandas.read_file(sys.argv[1])
lon, lat = np.radians(rows.geometry.x), np.radians(rows.geometry.y)
vectors = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
rows["cluster"] = cluster.{model}.fit_predict(vectors)
rows.to_file("out.gpkg")
"""
MAP = """
import cartopy.crs as ccrs, matplotlib.pyplot as plt
ax = plt.figure(figsize=(10, 6), dpi=200).add_subplot(projection=ccrs.EqualEarth())
ax.set_global()
ax.add_geometries(geopandas.read_file("land.fgb").geometry, ccrs.PlateCarree(), facecolor="wheat")
ax.scatter(rows.geometry.x, rows.geometry.y, 2, rows["cluster"], zorder=2, transform=ccrs.PlateCarree())
plt.savefig("map.png")
"""


def run(*arguments):
    fresh("out.gpkg"), fresh("map.png")
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def command(n, flags, model, extension=".gpkg"):
    source, script = save_stores(n, extension), SCRIPT.format(model=model) + MAP * ("--map" in flags)
    land("coarse").to_file(fresh("land.fgb"))
    ours = partial(run, "-m", "geocluster", "run", source, "-o", "out.gpkg", *flags.split())
    return Contest(ours, partial(run, "-c", script, source))


def job(name, sizes, flags, model="KMeans(12, random_state=0)", **options):
    return Job(name, "Command", "A script", sizes, partial(command, flags=flags, model=model, **options))


JOBS = [
    job("Shapefile to GeoPackage", (2000, 20_000), "-k 12", extension=".shp"),
    job("Layer and map", (5000,), "-k 12 --map map.png"),
    job("Hot spots", (50_000,), "--method dbscan --eps 50km", "DBSCAN(50 / 6371)"),
]
