"""A map of many points, against a plain cartopy scatter over the same land; its files' size; territories.

python -m benchmarks.maps [--points N]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import cartopy.crs as ccrs
import geopandas
import numpy as np
import shapely
from matplotlib.figure import Figure
from PIL import Image
from scipy.spatial import KDTree

from benchmarks import workloads
from benchmarks.measure import print_header, print_row, timed
from geocluster.maps import Scene, save_map
from geocluster.shapes import cluster_territories
from geocluster.shapes.natural_earth import natural_earth

N_CLUSTERS = 12
DPI = 200
LAND = list(natural_earth("land", "coarse"))


def make_scene(n_points):
    """Places, labelled by the nearest of a few of them: the time to draw doesn't depend on the fit."""
    lonlat = workloads.places(n_points)
    vectors = workloads.unit_vectors(lonlat)
    return Scene(lonlat, KDTree(vectors[:N_CLUSTERS]).query(vectors)[1], lonlat[:N_CLUSTERS])


def plain_scatter(scene, path, size_in):
    """The same points, marker size, land, projection and image, with no legend, borders or labels."""
    figure = Figure(figsize=size_in)
    ax = figure.add_subplot(projection=ccrs.EqualEarth())
    ax.set_global()
    ax.add_geometries(LAND, ccrs.PlateCarree(), facecolor="wheat")
    ax.scatter(
        *scene.coordinates.T,
        c=scene.labels,
        s=0.8,
        linewidths=0,
        cmap="tab20",
        zorder=2,
        transform=ccrs.PlateCarree(),
    )
    figure.savefig(path, dpi=DPI)


def compare_territories(scene):
    """Territories of labelled rows and of polygons, against the planar routes of shapely and geopandas."""
    print_header("Territories", "geocluster", "Planar peer", "Times as fast")
    rows = np.unique(scene.coordinates[:50_000], axis=0, return_index=True)[1]
    places, labels = scene.coordinates[rows], scene.labels[rows]

    def voronoi_cells():
        return shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(places), ordered=True))

    def dissolved(polygons):
        return geopandas.GeoDataFrame({"cluster": labels}, geometry=polygons).dissolve("cluster")

    cells = shapely.intersection(voronoi_cells(), shapely.box(-180, -90, 180, 90))
    cells = shapely.segmentize(cells, 90)
    jobs = {
        "points": (None, lambda: dissolved(voronoi_cells())),
        "polygons": (cells, lambda: dissolved(cells)),
    }
    for noun, (shapes, peer) in jobs.items():
        job = partial(cluster_territories, *places.T, labels, geod=scene.geod, shapes=shapes)
        ours, theirs = timed(job, repeats=2)[0], timed(peer, repeats=1)[0]
        print_row(f"{len(rows):,} {noun}", f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--points", type=int, default=1_000_000)
    n_points = parser.parse_args().points
    scene, small = make_scene(n_points), make_scene(1_000)
    with tempfile.TemporaryDirectory() as folder:
        png = Path(folder) / "map.png"
        save_map(small, png, dpi=DPI)
        with Image.open(png) as image:
            size_in = np.divide(image.size, DPI)
        plain_scatter(small, png, size_in)

        def fresh():
            return Scene(scene.coordinates, scene.labels, scene.centers)

        ours, _ = timed(lambda: save_map(fresh(), png, dpi=DPI), repeats=3)
        peer, _ = timed(lambda: plain_scatter(scene, png, size_in), repeats=3)
        print_header("Points to PNG", "geocluster", "cartopy scatter", "Times as fast", "Target")
        print_row(f"{n_points:,}", f"{ours:.2f} s", f"{peer:.2f} s", f"{peer / ours:.1f}", "2 or more")
        print_header("Format", "Size", "Target")
        for suffix in ("svg", "pdf"):
            path = png.with_suffix(f".{suffix}")
            save_map(scene, path)
            print_row(suffix.upper(), f"{path.stat().st_size / 1e6:.1f} MB", "under 5 MB")
    compare_territories(scene)


if __name__ == "__main__":
    main()
