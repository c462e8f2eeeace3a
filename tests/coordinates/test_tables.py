import pandas as pd
import pytest

from geocluster.coordinates.inputs import read_lonlat
from geocluster.errors import InputError
from geocluster.layers import open_layer


def place(columns, **options):
    frame = pd.DataFrame({name: [value] for name, value in columns.items()})
    return tuple(open_layer(frame, **options).coordinates[0])


@pytest.mark.parametrize(
    "names",
    [
        "lat|lon",
        "LATITUDE|Longitude",
        " Lat |Lng ",
        "lat|long",
        "Y|X",
        "POINT_Y|POINT_X",
        "緯度|経度",
        "施設緯度|施設経度",
        "ＬＡＴ|ＬＯＮ",
        "pickup_lat|pickup_lon",
        "decimalLatitude|decimalLongitude",
        "Latitude (°N)|Longitude (°E)",
        "lat_dd|long_dd",
        "geo.lat|geo.lng",
    ],
)
def test_usual_spellings(names):
    lat, lon = names.split("|")
    assert place({"flat": 1, "how long": 2, lat: 35, "salon": 3, lon: 39}) == (39, 35)


@pytest.mark.parametrize(
    "columns",
    [
        {"GPSLatitude": 33.5, "GPSLatitudeRef": "South", "GPSLongitude": 70.25, "GPSLongitudeRef": "West"},
        {"lat": 33.5, "N/S": "S", "lon": -70.25, "E/W": "W"},
        {"Latitude (S)": 33.5, "Longitude (°W)": 70.25},
        {"lat_deg": -33, "lat_min": 30, "lon_deg": 70, "lon_min": 14, "lon_sec": 60, "lon_dir": "w"},
        {"lat": -33.5, "lat_min": 30, "lon": -70.25, "lon_min": 14},
    ],
)
def test_angles_spread_over_columns_or_signed_by_their_name(columns):
    assert place(columns) == pytest.approx((-70.25, -33.5))


def test_two_possible_pairs_are_listed_and_settled_by_name():
    trips = {"pickup_lat": 1, "pickup_lon": 2, "dropoff_lat": 3, "dropoff_lon": 4}
    with pytest.raises(InputError, match=r"'pickup_lat'.*'dropoff_lat'.*--lat"):
        place(trips)
    assert place(trips, lat="Dropoff_Lat", lon="dropoff_lon") == place(trips, lat="dropoff_lat") == (4, 3)


def test_degrees_win_over_x_and_y_unless_the_crs_is_projected(caplog):
    both = {"x": 0, "y": 0, "lat": 35, "lon": 39}
    assert place(both) == (39, 35)
    assert "'lat' and 'lon'" in caplog.text
    assert place(both, crs=3857) == (0, 0)


def test_names_win_over_order_and_unnamed_columns_need_it():
    assert place({"lon": 39, "lat": 35}, order="latlon") == (39, 35)
    assert place({0: 35, 1: 39}, order="latlon") == (39, 35)
    with pytest.raises(InputError, match="order='latlon'"):
        place({0: 35, 1: 39})
    with pytest.raises(InputError, match="By name 'x' is the longitude"):
        place({"x": 35, "y": 39}, order="latlon")
    with pytest.raises(InputError, match=r"'a', 'b', 'c'.*--lat"):
        place({"a": 1, "b": 2, "c": 3}, order="latlon")


@pytest.mark.parametrize(
    ("name", "cell", "options", "expected"),
    [
        ("lat, lng", "35.5, 39.5", {}, (39.5, 35.5)),
        ("LonLat", "(35.5 39.5)", {}, (35.5, 39.5)),
        ("Location (Lat, Long)", "35,5; 39,5", {}, (39.5, 35.5)),
        ("location", "35.5,139.5", {}, (139.5, 35.5)),
        ("where", "139.5, 35.5", {}, (139.5, 35.5)),
        ("position", "35°30′S 39°30′W", {}, (-39.5, -35.5)),
        ("position", "39.5 E 35.5 N", {}, (39.5, 35.5)),
        ("location", "35.5, 39.5", {"order": "lonlat"}, (35.5, 39.5)),
        ("p", "35, 39", {"lat": "p", "lon": "p", "order": "latlon"}, (39, 35)),
        ("anything", "POINT (39.5 35.5)", {}, (39.5, 35.5)),
        ("geom", "SRID=3857;POINT(0 0)", {}, (0, 0)),
    ],
)
def test_one_column_for_the_whole_location(name, cell, options, expected):
    assert place({"price": "12,5", name: cell}, **options) == expected


def test_a_pair_with_two_readings_asks_for_the_order():
    with pytest.raises(InputError, match="--order"):
        place({"location": "35.5, 39.5"})


def test_one_mistyped_latitude_does_not_settle_the_order():
    with pytest.raises(InputError, match="--order"):
        read_lonlat(pd.DataFrame({"location": ["48.8, 2.3"] * 30 + ["148.8, 2.3"]}))


@pytest.mark.parametrize("cells", [["POINT (1 2)", "POINT (1"], ["1.5, 120.5", "3.5, 121.5", "soon"]])
def test_an_unreadable_cell_is_named(cells):
    with pytest.raises(InputError, match=f"row {len(cells) - 1}"):
        read_lonlat(pd.DataFrame({"location": cells}))
