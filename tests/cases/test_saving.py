"""Saving loses nothing and leaks nothing, whatever the file holds already and whoever else writes to it."""

from datetime import date
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import geocluster as geo

FORMATS = ["csv", "xlsx", "geojson", "gpkg", "fgb", "kml", "shp", "parquet"]
PLACES = {"lat": [1.5, 1.75, 8.0, 8.25], "lon": [3.5, 3.75, 9.0, 9.25]}
NOON_NS = 12 * 3600 * 10**9


def four(value, arrow_type=None):
    return pa.array([value, None, value, value], arrow_type)


# Each Arrow type, with the text that a format which lacks it holds.
ARROW_TYPES = {
    "views": (four(["a", None], pa.large_list(pa.string_view())), '["a", null]'),
    "pair": (four(["a", "b"], pa.list_(pa.string_view(), 2)), '["a", "b"]'),
    "record": (four({"k": ["a"]}, pa.struct({"k": pa.list_(pa.string_view())})), '{"k": ["a"]}'),
    "map": (four([("k", "v")], pa.map_(pa.string_view(), pa.string_view())), '[["k", "v"]]'),
    "blobs": (four([b"\1"], pa.list_(pa.binary_view())), '["01"]'),
    "list_view": (four([1, 2], pa.list_view(pa.int8())), "[1, 2]"),
    "labels": (four(["a"], pa.list_(pa.dictionary(pa.int8(), pa.string()))), '["a"]'),
    "clock": (four(NOON_NS + 1, pa.time64("ns")), "12:00:00.000000001"),
    "noon": (four(NOON_NS, pa.time64("ns")), "12:00:00"),
    "seconds": (four(1, pa.time32("s")), "00:00:01"),
    "clocks": (four([NOON_NS + 1], pa.list_(pa.time64("ns"))), '["12:00:00.000000001"]'),
    "moments": (four([1], pa.list_(pa.timestamp("ns"))), '["1970-01-01T00:00:00.000000001"]'),
    "wait": (four(1, pa.duration("ns")), "P0DT0H0M0.000000001S"),
    "far": (four(3_000_000, pa.date32()), "10183-09-21"),
    "never": (four(10**12, pa.timestamp("s")), "33658-09-27T01:46:40"),
    "day": (four(date(2020, 1, 2), pa.date64()), "2020-01-02"),
    "money": (four(Decimal("1.2345678901234567891"), pa.decimal256(40, 19)), "1.2345678901234567891"),
    "cents": (four(Decimal("1.25"), pa.decimal32(5, 2)), "1.25"),
    "half": (four(1.5).cast(pa.float16()), "1.5"),
    "huge": (four(2**64 - 1, pa.uint64()), str(2**64 - 1)),
    "code": (four(b"\xab\xcd", pa.binary(2)), "abcd"),
    "uuid": (four(b"\xaa" * 16, pa.uuid()), "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"),
    "runs": (pa.RunEndEncodedArray.from_arrays([1, 2, 4], ["a", None, "a"]), "a"),
    "either": (pa.UnionArray.from_sparse(pa.array([0] * 4, pa.int8()), [four("a")]), "a"),
    "span": (four(pa.MonthDayNano([1, 2, 3])), "[1, 2, 3]"),
}


@pytest.mark.parametrize("name", ARROW_TYPES)
def test_every_arrow_type_is_saved_after_the_layer_was_edited(tmp_path, name):
    values, text = ARROW_TYPES[name]
    result = geo.cluster(pa.table(PLACES | {name: values}), k=2)
    result.layer = result.layer.drop(index=2)
    for extension in FORMATS:
        result.save(path := tmp_path / f"a.{extension}")
        geo.load(path).save(tmp_path / "back.csv")
        cells = pd.read_csv(tmp_path / "back.csv", dtype=str, keep_default_na=False)[name]
        assert cells.tolist() == [text, "", text], extension


def test_a_polars_list_of_strings_is_saved_after_the_layer_was_read(tmp_path):
    tags = [["a", "b"], [], None, ["c"]]
    result = geo.cluster(pytest.importorskip("polars").DataFrame(PLACES | {"tags": tags}), k=2)
    assert result.layer.tags.tolist() == tags
    result.save(tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet")["tags"].to_pylist() == tags


@pytest.mark.parametrize("route", ["arrow", "parquet", "saved"])
@pytest.mark.parametrize(
    "cover",
    [pd.Categorical([11, 12, None, 82]), pd.Categorical(["b", "a", None, "b"], ["b", "a"], ordered=True)],
)
def test_categories_stay_categories(tmp_path, route, cover):
    frame, source = pd.DataFrame(PLACES | {"cover": cover}), tmp_path / "a.parquet"
    if route == "arrow":
        source = pa.table(frame)
    elif route == "parquet":
        frame.to_parquet(source)
    else:
        geo.cluster(frame, k=2).save(source)
    pd.testing.assert_series_equal(geo.cluster(source, k=2).layer.cover, frame.cover)
