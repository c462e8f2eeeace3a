"""GeoJSON's CRS members, and JSON that is a list of records."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Transformer

from geocluster.errors import InputError
from geocluster.layers import open_layer, write_layer

CASES = Path(__file__).parents[2] / "fixtures" / "cases"
PLACES = [[2.1, 48.1], [2.2, 48.2], [5.1, 43.1]]
RECORDS = [{"name": name, "lat": lat, "lon": lon} for name, (lon, lat) in zip("abc", PLACES, strict=True)]


def opened(folder, *values, **options):
    (folder / "in.json").write_text("\n".join(map(json.dumps, values)), encoding="utf-8")
    return open_layer(folder / "in.json", **options)


def named(name):
    return {"crs": {"type": "name", "properties": {"name": name}}}


def point(xy, **members):
    return {"type": "Point", "coordinates": list(xy), **members}


def feature(geometry, **members):
    return {"type": "Feature", "properties": {}, "geometry": geometry, **members}


def collection(*features, **members):
    return {"type": "FeatureCollection", "features": features, **members}


@pytest.mark.parametrize(
    ("name", "lonlat", "within"),
    [
        ("compound_etrs", (8.83, 50.185), 1e-4),
        ("compound_utm", (8.68, 50.11), 5e-3),
        ("postgis_4301", (139.8468, 35.6033), 1e-4),
    ],
)
def test_crs_members(name, lonlat, within):
    assert open_layer(CASES / f"{name}.geojson").coordinates.mean(axis=0) == pytest.approx(lonlat, abs=within)


@pytest.mark.parametrize(
    "name",
    [
        "urn:ogc:def:crs,crs:EPSG:6.12:27700,crs:EPSG:6.12:5701",
        "EPSG:27700+5701",
        "http://www.opengis.net/def/crs-compound?1=http://www.opengis.net/def/crs/EPSG/0/27700"
        "&2=http://www.opengis.net/def/crs/EPSG/0/5701",
    ],
)
def test_a_compound_crs_keeps_both_parts(tmp_path, name):
    layer = opened(tmp_path, collection(feature(point([530000, 180000, 9])), **named(name)))
    assert [part.to_epsg() for part in layer.crs.sub_crs_list] == [27700, 5701]
    assert layer.coordinates[0] == pytest.approx([-0.128, 51.504], abs=1e-3)


def test_features_in_different_crss_are_each_converted(tmp_path):
    xy = {
        code: Transformer.from_crs(4326, code, always_xy=True).transform(9, 50)
        for code in (3857, 32632, 3035)
    }
    layer = opened(
        tmp_path,
        collection(
            feature(point(xy[3857], **named("EPSG:3857"))),
            feature(point([*xy[32632], 7]), **named("EPSG:32632")),
            feature(point(xy[3035])),
            feature(None, **named("unknown")),
            **named("EPSG:3035"),
        ),
        feature(point([9, 50])),
    )
    np.testing.assert_allclose(layer.coordinates, [[9, 50]] * 3 + [[np.nan] * 2, [9, 50]], atol=1e-7)
    assert layer.crs == 4326
    assert layer.to_frame().geometry[1].z == 7


def test_a_row_with_no_geometry_leaves_the_others_their_crs(tmp_path):
    features = [feature(None), feature(point([1e6, 2e6], **named("EPSG:3857")))]
    assert opened(tmp_path, features).crs == 3857
    assert opened(tmp_path, features, crs=3395).crs == 3395


@pytest.mark.parametrize("name", ["records.json", "records.jsonl", "gbfs.json"])
def test_lists_of_records(name):
    layer = open_layer(CASES / name)
    assert layer.coordinates.tolist() == PLACES
    assert layer.to_frame()[["name", "lat", "lon"]].to_dict("records") == RECORDS


@pytest.mark.parametrize(
    ("location", "names"),
    [
        (lambda x, y: {"location": {"lat": y, "lng": x}}, ["location.lat", "location.lng"]),
        (lambda x, y: {"latitude": str(y), "longitude": str(x), "at": {"lat": 1, "lon": 1}}, None),
        (
            lambda x, y: {
                "geometry": {"location": {"lat": y, "lng": x}, "view": {"ne": {"lat": 1, "lng": 1}}}
            },
            ["geometry.location.lat", "geometry.location.lng", "geometry.view"],
        ),
        (lambda x, y: {"geometry": point([x, y])}, []),
        (lambda x, y: point([x, y]), []),
        (lambda x, y: {"geometry": f"POINT ({x} {y})"}, ["geometry"]),
        (lambda x, y: {"latlng": [y, x]}, ["latlng"]),
    ],
)
def test_where_records_keep_their_location(tmp_path, location, names):
    records = [{"zip": "01234", "tags": {"a": [1]}, **location(*place)} for place in PLACES]
    layer = opened(tmp_path, {"status": "OK", "results": records})
    assert layer.coordinates.tolist() == PLACES
    assert names is None or layer.column_names == ["zip", "tags", *names]
    assert layer.to_frame().loc[0, ["zip", "tags"]].tolist() == ["01234", {"a": [1]}]


def test_records_with_no_location_stay(tmp_path):
    frame = opened(tmp_path, [{"at": {"lat": 1, "lon": 2}}, {"at": "unknown"}, {}, None]).to_frame()
    assert frame.geometry.isna().tolist() == [False, True, True, True]
    assert frame["at"][1] == "unknown"


def test_two_nested_locations_need_a_choice(tmp_path):
    trips = [{"start": {"lat": 1, "lng": 2}, "end": {"lat": 3, "lng": 4}}]
    with pytest.raises(InputError, match=r"Several pairs.*'end\.lat'"):
        opened(tmp_path, trips)
    assert opened(tmp_path, trips, lat="end.lat", lon="end.lng").coordinates.tolist() == [[4, 3]]


def test_an_envelope_with_several_lists(tmp_path):
    envelope = {"lat": 1, "lon": 1, "links": [{"rel": "next"}], "data": {"stations": RECORDS, "none": []}}
    assert opened(tmp_path, envelope).coordinates.tolist() == PLACES
    envelope["data"]["bikes"] = RECORDS[:1]
    with pytest.raises(InputError, match=r"several lists: 'data\.stations', 'data\.bikes'"):
        opened(tmp_path, envelope)
    assert opened(tmp_path, envelope, layer="data.bikes").coordinates.tolist() == PLACES[:1]


def test_a_wide_box_with_a_nan_vertex_is_unplaced(tmp_path):
    box = {"type": "Polygon", "coordinates": [[[-100, 0], [100, 0], [100, 9], [-100, np.nan], [-100, 0]]]}
    assert np.isnan(opened(tmp_path, [feature(box), feature(point([1, 2]))]).coordinates[0]).all()


def test_a_collection_inside_an_envelope_keeps_its_crs(tmp_path):
    assert (
        opened(tmp_path, {"result": collection(feature(point([1e6, 2e6])), **named("EPSG:3857"))}).crs == 3857
    )


def test_a_lone_record_is_no_envelope(tmp_path):
    assert (
        opened(tmp_path, RECORDS[0] | {"photos": [{"id": 1}, {"id": 2}]}).coordinates.tolist() == PLACES[:1]
    )


@pytest.mark.parametrize(
    ("value", "message"),
    [([[1, 2], [3, 4]], "no object in 2 rows"), ([RECORDS[0] | {"\ud800": 1}], "damaged"), ([], "no rows")],
)
def test_bad_records(tmp_path, value, message):
    with pytest.raises(InputError, match=message):
        opened(tmp_path, value)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("pq"), inner),
    max_leaves=4,
)


@given(st.lists(VALUES, min_size=3, max_size=3))
def test_a_record_s_other_members_are_saved_as_they_came(tmp_path_factory, values):
    folder = tmp_path_factory.mktemp("records")
    records = [record | {"other": value} for record, value in zip(RECORDS, values, strict=True)]
    write_layer(opened(folder, *records), folder / "out.geojson")
    saved = json.loads((folder / "out.geojson").read_text(encoding="utf-8"))
    assert [each["properties"] for each in saved["features"]] == records
