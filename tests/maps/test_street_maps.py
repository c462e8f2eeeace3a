"""An OpenStreetMap extract as the basemap."""

import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib.colors import to_hex
from support.extracts import write_extract

import geocluster as geo
from geocluster.errors import InputError
from geocluster.maps import Scene, draw_map
from geocluster.maps.streets import BACKGROUND, THEMES, Streets

STOPS = pd.DataFrame({"lon": [10.001, 10.002, 10.018, 10.019], "lat": [50.001, 50.002, 50.008, 50.009]})


def square(west, south, side=0.002):
    return list(shapely.box(west, south, west + side, south + side).exterior.coords)


def test_each_feature_is_drawn_where_it_is_and_credited(tmp_path):
    ways = [
        ([(9.9, 50.0055), (10.1, 50.0055)], "highway=primary"),
        ([(10.013, 49.9), (10.013, 50.1)], "natural=coastline"),
        (square(10.006, 50.001), "building=yes"),
        (square(10.006, 50.007), "leisure=park"),
    ]
    ax = geo.cluster(STOPS, k=2).plot(basemap=write_extract(tmp_path / "town.osm", ways))
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1]
    colors = {theme.name: theme.color for theme in THEMES} | {"ground": BACKGROUND}
    places = {
        "main roads": (10.003, 50.0055),
        "sea": (10.017, 50.003),
        "buildings": (10.007, 50.0025),
        "green": (10.007, 50.0085),
        "ground": (10.003, 50.007),
    }
    for name, place in places.items():
        x, y = ax.transData.transform(ax.projection.transform_point(*place, ax.projection.as_geodetic()))
        assert to_hex(pixels[int(y), int(x)] / 255) == colors[name], name
    assert any("© OpenStreetMap contributors" in text.get_text() for text in ax.texts)


def test_a_wide_view_asks_for_no_buildings_and_a_closer_one_does():
    asked = []
    streets = Streets(lambda region, names: asked.append(names) or dict.fromkeys(names, np.empty(0, object)))
    scene = Scene(STOPS, [0, 0, 1, 1], [])
    for extent in ((9.9, 49.9, 10.1, 50.1), (9.91, 49.91, 10.09, 50.09), None):
        draw_map(scene, basemap=streets, extent=extent)
    assert [("streets" in names, "buildings" in names) for names in asked] == [(True, False), (True, True)]


def test_a_missing_extract_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match=r"basemap.*doesn't exist"):
        geo.cluster(STOPS, k=2).plot(basemap=tmp_path / "town.osm.pbf")


def test_an_extent_with_decimals_is_no_file_name():
    ax = geo.cluster(STOPS, k=2).plot(extent="9.875,49.875,10.125,50.125", basemap=False)
    assert np.ptp(ax.get_ylim()) == pytest.approx(0.25 * 111_230, rel=0.01)
