import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyproj import CRS, Transformer

from geocluster.coordinates.crs import read_crs
from geocluster.errors import InputError
from geocluster.layers import open_layer
from tests.support.web import serve

CASES = Path(__file__).parents[1] / "fixtures" / "cases"


def grid(lon, lat, crs):
    return Transformer.from_crs(4326, crs, always_xy=True).transform(lon, lat)


def test_x_is_the_northing_where_the_crs_and_its_area_say_so(caplog):
    places = open_layer(CASES / "x_is_northing.csv", crs="EPSG:2178").coordinates
    assert places[0] == pytest.approx([21.0, 52.24], abs=0.01)
    assert "'X' is read as the northing" in caplog.text


@pytest.mark.parametrize(
    ("crs", "place"), [(2178, (21, 52)), (3006, (18, 59)), (2193, (175, -41)), ("EPSG:31467+5783", (9, 50))]
)
def test_either_way_round_gives_the_same_place(crs, place, caplog):
    east, north = grid(*place, crs)
    for columns in ({"X": [east], "Y": [north]}, {"Easting": [east], "Northing": [north]}):
        assert open_layer(pd.DataFrame(columns), crs=crs).coordinates[0] == pytest.approx(place)
    assert not caplog.text
    assert open_layer(pd.DataFrame({"X": [north], "Y": [east]}), crs=crs).coordinates[0] == pytest.approx(
        place
    )


def test_axes_are_not_swapped_against_the_crs_or_the_user(caplog):
    east, north = grid(9, 50, 32632)
    frame = pd.DataFrame({"X": [north], "Y": [east]})
    with pytest.raises(InputError, match=r"'X' is read as the easting.*swapped.*--lat"):
        open_layer(frame, crs=32632)
    assert open_layer(frame, crs=32632, lat="X", lon="Y").coordinates[0] == pytest.approx([9, 50])
    assert open_layer(CASES / "x_is_northing.csv", crs=2178, lat="Y", lon="X").coordinates[0, 0] < 0
    assert "far outside the area" in caplog.text


def test_a_grid_in_which_both_readings_fit_gets_a_notice(caplog):
    east, north = grid(139.7, 35.7, 6677)
    layer = open_layer(pd.DataFrame({"X": [east], "Y": [north]}), crs=6677)
    assert layer.coordinates[0] == pytest.approx([139.7, 35.7])
    assert "puts north first" in caplog.text


def test_only_placeholders_are_no_crs():
    def named(name):
        return CRS(27700).to_json_dict() | {"name": name, "id": {"authority": "none", "code": 1}}

    for name in ("undefined", "Undefined_Transverse_Mercator"):
        assert read_crs(named(name)).is_projected
    for name in ("Undefined geographic SRS", "Undefined Cartesian SRS", "GCS_Undefined_geographic_SRS"):
        assert read_crs(named(name)) is None


@pytest.mark.parametrize("crs", ["urn:ogc:def:crs,crs:EPSG::4258,crs:EPSG::5783", "EPSG:4326+5773"])
def test_a_compound_crs_places_rows_by_its_horizontal_part(crs):
    layer = open_layer(pd.DataFrame({"x": [8.68, -9999], "y": [50.11, -9999]}), crs=crs)
    np.testing.assert_allclose(layer.coordinates, [[8.68, 50.11], [np.nan] * 2])
    assert layer.crs.is_compound


def test_a_crs_of_heights_alone_is_refused():
    with pytest.raises(InputError, match="no horizontal part"):
        read_crs("EPSG:5783")


OFFLINE_SCRIPT = """
import sys
from concurrent.futures import ThreadPoolExecutor
from pyproj import Transformer
from pyproj.network import is_network_enabled
from geocluster.coordinates.offline import proj_offline
from geocluster.layers import open_layer

def on_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()

def convert(_=None):
    assert abs(open_layer([(-122.4, 37.8)], order="lonlat", crs=4267).coordinates[0, 0] + 122.401) < 1e-3
    assert is_network_enabled()

convert()
with ThreadPoolExecutor(3) as pool:
    list(pool.map(convert, range(6)))
with proj_offline():
    assert not is_network_enabled() and on_new_thread(is_network_enabled)
print("converted", flush=True)
sys.stdin.readline()
Transformer.from_crs(4267, 4326, always_xy=True).transform(-122.4, 37.8)
"""


def test_our_conversions_download_no_grid_and_the_users_own_still_do(tmp_path):
    requests = []
    with serve(requests=requests) as address:
        settings = {
            "PROJ_NETWORK": "ON",
            "PROJ_NETWORK_ENDPOINT": address,
            "PROJ_USER_WRITABLE_DIRECTORY": str(tmp_path),
            "no_proxy": "127.0.0.1",
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            [sys.executable, "-c", OFFLINE_SCRIPT], env=os.environ | settings, **pipes
        ) as run:
            assert run.stdout.readline() == "converted\n"
            assert requests == []
            run.communicate("\n")
    assert requests
