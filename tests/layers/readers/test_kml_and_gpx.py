import json
from pathlib import Path

import pytest

from geocluster.errors import InputError
from geocluster.layers import open_layer, write_layer

CASES = Path(__file__).parents[2] / "fixtures" / "cases"
POINT = "<Point><coordinates>1,2</coordinates></Point>"
TIMES = [f"2020-01-01T00:0{minute}:00Z" for minute in range(3)]


def attributes(layer):
    return {name: column.objects() for name, column in layer.contents().columns.items()}


def kml(tmp_path, body):
    (path := tmp_path / "a.kml").write_text(f"<kml><Document>{body}</Document></kml>", encoding="utf-8")
    return open_layer(path)


def gpx(tmp_path, body, **options):
    (path := tmp_path / "a.gpx").write_text(f"<gpx>{body}</gpx>", encoding="utf-8")
    return open_layer(path, **options)


@pytest.mark.parametrize("extension", ["geojson", "gpkg", "kml", "parquet"])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("two_schemas.kml", {"name": ["a", "b"], "folder": ["A", "B"], "code": ["01234", "1.5"]}),
        ("altitude.kml", {"name": ["a"], "altitudeMode": ["absolute"]}),
        ("undeclared_prefix.kml", {"name": ["a"]}),
        ("track.kml", {"when": [TIMES[:2]], "hr": [[1, 2]]}),
        ("track_sparse.kml", {"when": [TIMES], "has_position": [[True, False, True]]}),
        (
            "repeated_tags.gpx",
            {
                "ele": [3],
                "name": ["a"],
                "link": [["h1", "h2"]],
                "link_text": [["t", None]],
                "Category": [["A", "B", "C"]],
            },
        ),
    ],
)
def test_what_a_file_says_about_a_feature_survives_a_save(tmp_path, name, expected, extension):
    layer = open_layer(CASES / name)
    assert attributes(layer) == expected
    write_layer(layer, path := tmp_path / f"a.{extension}")
    saved = {
        name: [json.loads(each) if isinstance(each, str) and each[0] == "[" else each for each in values]
        for name, values in attributes(open_layer(path)).items()
    }
    assert saved == expected


def test_the_lists_of_several_tracks_stay_in_step(tmp_path):
    pulse = '<SimpleArrayData name="hr"><value>90</value><value/></SimpleArrayData>'
    first = "<when>a</when><when>b</when><coord>0 0</coord><coord>1 0</coord>"
    second = "<when>c</when><when>d</when><coord>2 0</coord><coord>3 0</coord>"
    second += f"<ExtendedData>{pulse}</ExtendedData>"
    tracks = f"<altitudeMode>absolute</altitudeMode><Track>{first}</Track><Track>{second}</Track>"
    assert attributes(kml(tmp_path, f"<Placemark><MultiTrack>{tracks}</MultiTrack></Placemark>")) == {
        "altitudeMode": ["absolute"],
        "when": [["a", "b", "c", "d"]],
        "hr": [[None, None, 90, None]],
    }


def test_unusual_parts_of_a_placemark_are_kept_or_named(tmp_path, caplog):
    data = '<Data name="k"><value>x</value></Data><Data name="k"><value>y</value></Data><c:site>07</c:site>'
    layer = kml(
        tmp_path,
        f"""<TimeStamp><when>1999</when></TimeStamp><Placemark><description>A <b>bold</b> one</description>
        <visibility>0</visibility><atom:link href="page"/><LookAt><range>5</range></LookAt>
        <ExtendedData>{data}</ExtendedData>{POINT}
        <Point><extrude>1</extrude><coordinates>3,2</coordinates></Point></Placemark>""",
    )
    assert attributes(layer) == {
        "description": ["A <b>bold</b> one"],
        "timestamp": ["1999"],
        "visibility": [0],
        "link": ["page"],
        "site": ["07"],
        "extrude": [[None, 1]],
        "k": ["x"],
        "k_1": ["y"],
    }
    assert layer.to_frame().geometry[0].wkt == "MULTIPOINT ((1 2), (3 2))"
    assert "left out: LookAt" in caplog.text


def test_folders_of_one_name_are_told_apart(tmp_path):
    month = f"<Folder><name>May</name><Placemark>{POINT}</Placemark></Folder>"
    years = "".join(f"<Folder><name>{year}</name>{month}</Folder>" for year in (2019, 2020))
    assert attributes(kml(tmp_path, f"<name>Trips</name>{years}")) == {
        "folder": ["May", "May"],
        "folder_path": ["2019/May", "2020/May"],
    }


def test_a_schema_does_not_type_data_outside_it(tmp_path):
    schema = '<Schema><SimpleField name="code" type="double"/></Schema>'
    data = '<ExtendedData><Data name="code"><value>01234</value></Data></ExtendedData>'
    assert attributes(kml(tmp_path, f"{schema}<Placemark>{data}{POINT}</Placemark>")) == {"code": ["01234"]}


def test_a_gpx_extension_never_takes_the_column_of_a_standard_tag(tmp_path):
    cache = '<extensions><g:cache id="7" xmlns:g="u"><g:name>inner</g:name></g:cache></extensions>'
    points = f'<wpt lat="1" lon="2">{cache}</wpt><wpt lat="1" lon="3"><name>own</name>{cache}</wpt>'
    assert attributes(gpx(tmp_path, points)) == {
        "name": [None, "own"],
        "extensions_name": ["inner", "inner"],
        "cache_id": [7, 7],
    }


def test_track_points_keep_what_is_said_of_their_track(tmp_path, caplog):
    point = '<trkpt lat="1" lon="2"><ele>3</ele></trkpt>'
    track = f"<trk><name>Run</name><type>09</type><trkseg>{point}</trkseg></trk>"
    expected = {"track": ["Run"], "track_type": ["09"], "segment": [0], "ele": [3]}
    assert attributes(gpx(tmp_path, track)) == expected
    assert attributes(gpx(tmp_path, track, layer="tracks")) == {"name": ["Run"], "type": ["09"]}
    assert "'track_points'" in caplog.text


def test_deep_nesting_and_entities_that_multiply_are_refused(tmp_path):
    with pytest.raises(InputError, match="64 levels"):
        gpx(tmp_path, f'<wpt lat="1" lon="2">{"<a>" * 5000}{"</a>" * 5000}</wpt>')
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    (path := tmp_path / "b.kml").write_text(f'<!DOCTYPE kml [<!ENTITY e0 "ha">{entities}]><kml>&e10;</kml>')
    with pytest.raises(InputError, match="damaged"):
        open_layer(path)
