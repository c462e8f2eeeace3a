"""Draw maps of the places where maps go wrong, to be checked by eye.

    python scripts/draw_gallery.py OUTPUT [--samples FOLDER] [--format pdf] [--only NAME ...]

The project's own data gives most of them. The others need these public files, anywhere under FOLDER:

    usgs_earthquakes_1965_2016.csv        ne_10m_populated_places_simple.zip
    london_cycle_hire.geojson             SohoPeople.shp                        nc.shp
"""

import argparse
from pathlib import Path

import geopandas
import pandas as pd

import geocluster as geo

DATA = Path(__file__).parents[1] / "data"


class Gallery:
    """Each public method returns a clustering and the options for its map."""

    def __init__(self, samples: Path | None) -> None:
        self._samples = samples
        self._cities = geopandas.read_file(DATA / "world_cities.shp")
        self._airports = geopandas.read_file(DATA / "pacific_polar_airports.geojson")

    def _find(self, name: str) -> Path:
        found = next(self._samples.rglob(name), None) if self._samples else None
        if found is None:
            raise FileNotFoundError(name)
        return found

    def sixteen_points(self):
        return geo.cluster(DATA / "sixteen_points.csv", 4), {"title": "Sixteen points in four clusters"}

    def world_cities(self):
        result = geo.cluster(self._cities, 12, weight="population")
        return result, {
            "title": "The world's cities in 12 clusters",
            "size_by_weight": True,
            "territories": "land",
        }

    def world_cities_200(self):
        return geo.cluster(self._cities, 200), {"title": "The world's cities in 200 clusters"}

    def pacific_airports(self):
        return geo.cluster(self._airports.cx[:, -59:66], 8), {"title": "Pacific airports", "hulls": True}

    def arctic(self):
        return geo.cluster(self._airports.cx[:, 66.5:], 6), {"title": "Arctic airports", "hulls": True}

    def antarctic(self):
        return geo.cluster(self._airports.cx[:, :-60], 3), {"title": "Antarctic airfields", "spokes": True}

    def spain(self):
        cities = self._cities[self._cities.country == "ES"].cx[:, 35:]
        return geo.cluster(cities, 6), {"title": "Spanish cities", "territories": "land"}

    def new_zealand(self):
        cities = self._cities[self._cities.country == "NZ"]
        return geo.cluster(cities, 3), {"title": "New Zealand's cities", "spokes": True}

    def wellington(self):
        places = geopandas.read_file(self._find("ne_10m_populated_places_simple.zip"))
        return geo.cluster(places.cx[172:177.5, -43:-39], 4), {
            "title": "Towns around Wellington",
            "spokes": True,
        }

    def fiji(self):
        quakes = pd.read_csv(self._find("usgs_earthquakes_1965_2016.csv"))
        near = quakes[(quakes.Longitude.abs() > 163) & quakes.Latitude.between(-35, -8)]
        return geo.cluster(near, 7), {"title": "Earthquakes around Fiji, 1965–2016"}

    def london(self):
        result = geo.cluster(self._find("london_cycle_hire.geojson"), 8)
        return result, {"title": "London's cycle docks", "territories": "data"}

    def soho(self):
        result = geo.cluster(self._find("SohoPeople.shp"), 5, weight="Count")
        return result, {"title": "Cholera deaths in Soho, 1854", "size_by_weight": True}

    def north_carolina(self):
        return geo.cluster(self._find("nc.shp"), 6), {"title": "North Carolina's counties"}


def main() -> None:
    names = [name for name in vars(Gallery) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("--samples", type=Path)
    parser.add_argument("--format", choices=["png", "svg", "pdf", "html"], default="png")
    parser.add_argument("--dpi", type=float)
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="NAME")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    gallery = Gallery(arguments.samples)
    for name in arguments.only:
        try:
            result, options = getattr(gallery, name)()
        except FileNotFoundError as missing:
            print(f"Skipped {name}: it needs {missing} under --samples.")
            continue
        path = arguments.output / f"{name.replace('_', '-')}.{arguments.format}"
        result.save_map(path, dpi=arguments.dpi, **options)
        print(path)


if __name__ == "__main__":
    main()
