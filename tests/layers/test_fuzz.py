"""A damaged file gives a layer that can be saved, or one plain line, and never a traceback."""

import gzip
import io
import json
import random
import re
import zipfile
from pathlib import Path

import pytest
import shapely

from geocluster import InputError
from geocluster.layers import open_layer, write_layer
from geocluster.layers.contents import ReadRequest
from geocluster.layers.reading import read_file

CASES = Path(__file__).parents[1] / "fixtures" / "cases"
ROUNDS = 60
OUTPUTS = ("csv", "geojson", "gpkg", "shp", "fgb", "parquet", "kml", "xlsx")
SHAPES = shapely.from_wkt(
    [
        "POINT (2 48)",
        "LINESTRING Z (179 1 5, -179 2 6)",
        "POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0), (1 1, 1 2, 2 2, 1 1))",
        "MULTIPOLYGON (((10 10, 11 10, 11 11, 10 10)), ((-100 0, 100 0, 100 9, -100 9, -100 0)))",
        "GEOMETRYCOLLECTION (POINT (1 2), MULTIPOINT (3 4, 5 6), MULTILINESTRING ((0 80, 170 85)))",
    ]
)
FEATURES = [
    {
        "type": "Feature",
        "id": row,
        "properties": {"name": "é", "n": row, "share": 0.5, "tags": [1, 2], "more": {"a": None}},
        "geometry": json.loads(shapely.to_geojson(shape)),
    }
    for row, shape in enumerate(SHAPES)
]
RING = "<LinearRing><coordinates>0,0 4,0 4,4 0,0</coordinates></LinearRing>"
WRITTEN = {
    "angles.csv": "Survey\n\nid;lat;lon;day\n1;35°40′12″N;139°46'E;2020-01-31\n2;S 33 54.5;151:12:30;\n",
    "split.csv": "lat_deg,lat_min,lat_dir,lon_deg,lon_min,lon_dir\n33,54.5,S,70,36,W\n35,40,N,139,46,E\n",
    "pairs.csv": 'name,"lat, lon",n\n"a ""b""","35.68, 139.69",1\nc,"(-33.9, 151.2)",true\n',
    "commas.csv": "sep=;\nlat;lon;kg\n35,6;139,7;1.234,5\n-33,9;151,2;2,5\n",
    "spaces.txt": "# lon lat\n139.7  35.6\n151.2 -33.9\n",
    "wkt.csv": "id,WKT\n" + "".join(f'1,"SRID=4326;{shape.wkt}"\n' for shape in SHAPES),
    "wkb.csv": "id,geom\n" + "".join(f"1,{shape.wkb_hex}\n" for shape in SHAPES),
    "shapes.geojson": json.dumps({"type": "FeatureCollection", "features": FEATURES}),
    "shapes.geojsonl": "\n".join(map(json.dumps, FEATURES)),
    "nested.json": json.dumps({"rows": [{"id": 1, "at": {"lat": 1.5, "lng": 2.5}, "position": [3, 4]}] * 2}),
    "shapes.kml": (
        "<kml><Folder><name>a</name><TimeStamp><when>2020-01-01</when></TimeStamp><Placemark id='p'>"
        f"<name>b</name><MultiGeometry><Polygon><outerBoundaryIs>{RING}</outerBoundaryIs></Polygon>"
        "<Point><coordinates>1,2,3</coordinates></Point></MultiGeometry></Placemark></Folder><Placemark>"
        "<ExtendedData><Data name='n'><value>1</value></Data></ExtendedData>"
        "<LineString><coordinates>1,2 3,4</coordinates></LineString></Placemark></kml>"
    ),
    "track.gpx": (
        "<gpx><trk><name>a</name><trkseg><trkpt lat='1.5' lon='2.5'><ele>3</ele>"
        "<time>2020-01-01T00:00:00Z</time><extensions><x:hr>90</x:hr></extensions></trkpt>"
        "<trkpt lat='1.6' lon='2.6'/></trkseg></trk></gpx>"
    ),
}
KINDS = {
    "tables": "*.tsv codes.csv cp125?.csv big5.csv units_row.csv zero_zero.csv commas.csv spaces.txt",
    "angles": "angles.csv split.csv pairs.csv",
    "geometry in cells": "wkt.csv wkb.csv hex_ewkb.csv geojson_in_cell.csv",
    "GeoJSON": "*.geojson shapes.geojsonl",
    "JSON records": "records.json* gbfs.json nested.json",
    "KML": "*.kml",
    "GPX": "*.gpx",
    "DBF": "*.dbf",
    "workbooks": "*.xlsx points.ods",
    "archives": "gtfs.zip cp932_names.zip points.csv.gz",
}
WORDS = [
    *b"0 -1 1e999 1e-999 1e30 NaN Infinity 99999999999999999999 -180 180 90 91 null true [] {} [[]]".split(),
    *b'"" " , ; : ( ) [ ] < > & . - + lat lon geometry EMPTY Z M \\ud800 \\u0000 0000-00-00'.split(),
    *(b"", b" ", b"\t", b"\r", b"\n", b"\0", b"\xff", b"\xff\xff\xff\x7f", "°".encode(), "٣".encode()),
]
TOKEN = re.compile(rb'"[\w .]*"|<[^<>]*>|[\w.+-]+|.', re.DOTALL)
# Swapping these JSON values and XML elements tends to leave a file well formed, so it reaches further.
VALUE = re.compile(
    rb'(?=(\[[^][]*\]|\{[^{}]*\}|"[^"]*"|(?<![\w.])-?\d[\d.]*|(?<=>)[^<]+|<([\w:]+)[ >].*?</\2>))', re.DOTALL
)


def originals(patterns):
    files = {path.name: path.read_bytes() for path in sorted(CASES.iterdir()) if path.is_file()}
    files |= {name: text.encode() for name, text in WRITTEN.items()}
    return [(name, data) for name, data in files.items() if any(map(Path(name).match, patterns.split()))]


def mutated(data, rng):
    """`data` with a few bytes or words changed, repeated or cut. Most archives are changed inside."""
    if data.startswith(b"\x1f\x8b") and rng.random() < 0.5:
        return gzip.compress(mutated(gzip.decompress(data), rng), mtime=0)
    if data.startswith(b"PK") and rng.random() < 0.8:
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(packed := io.BytesIO(), "w") as new:
            names = old.namelist()
            sheets = [name for name in names if re.search(r"sheet\d.xml|content.xml", name)]
            chosen = rng.choice(names + 10 * sheets)
            for name in names:
                new.writestr(name, mutated(old.read(name), rng) if name == chosen else old.read(name))
        return packed.getvalue()
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        if rng.random() < 0.5 and (values := list(VALUE.finditer(data))):
            start, end = rng.choice(values).span(1)
            new = rng.choice([rng.choice(WORDS), rng.choice(values)[1], data[start:end] * 2])
            data = data[:start] + new + data[end:]
            continue
        tokens = TOKEN.findall(data) or [b""]
        at, length = rng.randrange(len(tokens)), rng.randrange(1, 9)
        match rng.randrange(8):
            case 0 | 1:
                tokens[at] = rng.choice(WORDS)
            case 2:
                tokens.insert(at, rng.choice(WORDS))
            case 3:
                tokens[at] = rng.choice(tokens)
            case 4:
                del tokens[at : rng.choice([at + length, at + length, None])]
            case 5:
                tokens[at:at] = tokens[at : at + length] * rng.choice([1, 1, 100])
            case 6:
                spot = rng.randrange(len(tokens[at]) or 1)
                tokens[at] = tokens[at][:spot] + rng.randbytes(1) + tokens[at][spot + 1 :]
            case 7:
                tokens[at] = re.sub(rb"\d", lambda _: b"%d" % rng.randrange(10), tokens[at])
        data = b"".join(tokens)
    return data


def try_mutation(name, data, folder, rng):
    """Read and save one mutation, and return whether it gave a layer."""
    path = folder / name
    if path.suffix == ".dbf":
        for part in CASES.glob(f"{path.stem}.*"):
            (folder / part.name).write_bytes(part.read_bytes())
    path.write_bytes(mutated(data, rng))
    layer = None
    try:
        layer = open_layer(path)
        assert len(layer.to_frame()) == len(layer) > 0
        write_layer(layer, saved := folder / f"saved.{rng.choice(OUTPUTS)}")
        if saved.suffix not in (".csv", ".xlsx"):  # A table needs the same options as its source did.
            assert len(read_file(str(saved), ReadRequest())) == len(layer)
    except InputError as error:
        assert len(str(error).splitlines()) == 1 and len(str(error)) < 2000
        assert layer is None or re.search(r"[Ww]rite \.\w+.* instead", str(error))
    return layer is not None


@pytest.mark.parametrize("kind", KINDS)
def test_mutations_give_a_layer_or_one_plain_line(tmp_path, kind):
    rng, files = random.Random(kind), originals(KINDS[kind])
    n_read = sum(try_mutation(*rng.choice(files), tmp_path, rng) for _ in range(ROUNDS))
    assert 0 < n_read < ROUNDS
