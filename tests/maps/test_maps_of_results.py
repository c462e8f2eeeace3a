from dataclasses import replace
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import Geod
from support.scenes import WGS84, scene_of

import geocluster as geo
from geocluster.errors import InputError
from geocluster.maps import Scene
from geocluster.maps.framing import choose_view
from geocluster.shapes import hulls, territories

CASES = Path(__file__).parents[1] / "fixtures" / "cases"


def customers():
    columns = {
        "lat": [50, 50.1, 51, 51.1],
        "lon": [8, 8.1, 9, 9.1],
        "Phone": [f"phone-{i}" for i in range(4)],
    }
    columns |= {"Town": ["town-a", "town-b"] * 2, "spend": [1234.5, 2, 3, 4], "age": [7654.25, 2, 3, 4]}
    return pd.DataFrame(columns, index=pd.Index([f"account-{i}" for i in range(4)], name="account"))


def held_by(html):
    marks = {"phone": "phone-0", "town": "town-a", "spend": "1234.5", "age": "7654.25", "index": "account-0"}
    return {name for name, mark in marks.items() if f'"{mark}"' in html}


def test_a_page_holds_only_the_columns_that_were_named(tmp_path):
    result = geo.cluster(customers(), k=2)
    result.save_map(tmp_path / "map.html", basemap=False)
    assert held_by((tmp_path / "map.html").read_text(encoding="utf-8")) == set()
    assert held_by(result.explore(tooltip="PHONE", basemap=False).html) == {"phone"}
    assert held_by(result.explore(tooltip=["town", "age", "Town"], basemap=False).html) == {"town", "age"}
    assert held_by(geo.cluster(customers(), k=2, columns=["age"], metric="euclidean").explore().html) == set()


def test_a_page_words_distances_for_a_reader():
    result = geo.cluster(pd.DataFrame({"lat": [0, 0], "lon": [0, 1]}), k=1, names=["All"])
    assert '"tooltips":[["Distance",["55.7 km","55.7 km"]]]' in result.explore(basemap=False).html


def test_a_wrong_tooltip_is_refused(tmp_path):
    result = geo.cluster(customers(), k=2)
    with pytest.raises(InputError, match=r"In tooltip.*no column 'fax'.*'Phone'"):
        result.explore(tooltip=["phone", "fax"])
    with pytest.raises(InputError, match=r"tooltip.* is for an interactive map"):
        result.save_map(tmp_path / "map.png", tooltip="phone")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("turn", [0, -40, 30])
def test_data_on_both_sides_of_180_is_shown_in_one_piece(turn):
    places = pd.read_csv(CASES / "us_with_territories.csv")[["lon", "lat"]].to_numpy() + np.array([turn, 0])
    scene = scene_of(places, 4)
    view = choose_view(scene, None, scene.coordinates)
    xy = view.to_xy(scene.coordinates)
    assert np.corrcoef(xy[:, 0], places[:, 0] % 360)[0, 1] > 0.95
    assert view.holds(xy).all() and np.ptp(xy[:, 0]) > 0.75 * view.extent[0]


def test_spherical_edges_are_drawn_as_great_circles(monkeypatch):
    route = geopandas.GeoSeries([shapely.LineString([(-0.1, 51.5), (139.7, 35.7)])], crs=4326)
    result = geo.cluster(route, k=1)
    monkeypatch.setattr(result._map.rows.layer.contents().features, "spherical_edges", True)
    northmost = max(lat for _, lat in Geod(a=1, f=0).npts(-0.1, 51.5, 139.7, 35.7, 1000))
    assert result.scene.shapes[0].bounds[3] == pytest.approx(northmost, abs=1e-3)


def test_what_is_off_the_globe_is_left_out():
    lon, lat = np.array([(8, 50), (9, 50), (9, 51), (181, 91), (-1e38, -1e38), (np.inf, 0)]).T
    labels = np.zeros(6, dtype=int)
    assert Scene(np.column_stack([lon, lat]), labels, [(8.5, 50)]).located.tolist() == [0, 1, 2]
    assert hulls(lon, lat, labels, geod=WGS84).equals(hulls(lon[:3], lat[:3], labels[:3], geod=WGS84))
    with_all, with_three = (
        territories(lon[:2], lat[:2], geod=WGS84, clip="data", around=(lon[:n], lat[:n])) for n in (6, 3)
    )
    assert with_all.equals(with_three)


def test_the_geometry_of_a_row_with_no_location_is_left_out():
    shapes = [shapely.box(8, 50, 9, 51), shapely.box(10, 50, 11, 51), shapely.box(-1, -1, 1, 1)]
    drawn = geo.cluster(geopandas.GeoSeries(shapes, crs=4326), k=1, keep_zeros=True)._map
    coordinates = np.where([[True], [True], [False]], drawn.rows.layer.coordinates, np.nan)
    layer = replace(drawn.rows.layer, coordinates=coordinates)
    drawn = replace(drawn, rows=replace(drawn.rows, layer=layer))
    assert drawn.scene().shapes[2] is None
    assert drawn.hulls().total_bounds[1] > 49 and drawn.territories("data").total_bounds[1] > 49
