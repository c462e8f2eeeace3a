"""Draw maps of the places where maps go wrong, to be checked by eye.

    python scripts/draw_gallery.py OUTPUT [--samples FOLDER] [--format pdf] [--only NAME ...]

The project's own data gives most of them. The others need public files, anywhere under FOLDER, and are
skipped with the name of the file that they need.
"""

import argparse
from pathlib import Path

import geopandas

import geocluster as geo

DATA = Path(__file__).parents[1] / "data"
CITIES, AIRPORTS = "world_cities.shp", "pacific_polar_airports.geojson"
QUAKES, TOWNS = "usgs_earthquakes_1965_2016.csv", "ne_10m_populated_places_simple.zip"
FIJI = "abs(lon) > 163 and -35 <= lat <= -8"
WELLINGTON = "172 <= lon <= 177.5 and -43 <= lat <= -39"

# Each map has a file, a query that picks its rows, k, a column of weights, and the map's options.
MAPS = {
    "sixteen-points": ("sixteen_points.csv", None, 4, None, {}),
    "world-cities": (CITIES, None, 12, "population", {"size_by_weight": True, "territories": "land"}),
    "world-cities-200": (CITIES, None, 200, None, {}),
    "pacific-airports": (AIRPORTS, "-59 <= lat <= 66", 8, None, {"hulls": True}),
    "arctic": (AIRPORTS, "lat >= 66.5", 6, None, {"hulls": True}),
    "antarctic": (AIRPORTS, "lat <= -60", 3, None, {"spokes": True}),
    "spain": (CITIES, "country == 'ES' and lat >= 35", 6, None, {"territories": "land"}),
    "new-zealand": (CITIES, "country == 'NZ'", 3, None, {"spokes": True}),
    "wellington": (TOWNS, WELLINGTON, 4, None, {"spokes": True}),
    "fiji": (QUAKES, FIJI, 7, None, {}),
    "london": ("london_cycle_hire.geojson", None, 8, None, {"territories": "data"}),
    "soho": ("SohoPeople.shp", None, 5, "Count", {"size_by_weight": True}),
    "north-carolina": ("nc.shp", None, 6, None, {}),
}


def picked_rows(file: Path, query: str) -> geopandas.GeoDataFrame:
    layer = geo.cluster(file, 1).layer.drop(columns=["cluster", "dist_m"])
    return layer.assign(lon=layer.geometry.x, lat=layer.geometry.y).query(query)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("--samples", type=Path, default=DATA)
    parser.add_argument("--format", choices=["png", "svg", "pdf", "html"], default="png")
    parser.add_argument("--dpi", type=float)
    parser.add_argument("--only", nargs="+", choices=MAPS, default=MAPS, metavar="NAME")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name in arguments.only:
        source, query, k, weight, options = MAPS[name]
        if not (files := [*DATA.glob(source), *arguments.samples.rglob(source)]):
            print(f"Skipped {name}: it needs {source} under --samples.")
            continue
        result = geo.cluster(picked_rows(files[0], query) if query else files[0], k, weight=weight)
        title = f"{name.replace('-', ' ').title()}: {k} clusters"
        path = arguments.output / f"{name}.{arguments.format}"
        result.save_map(path, dpi=arguments.dpi, title=title, **options)
        print(path)


if __name__ == "__main__":
    main()
