"""Rectangular, square and long tables of costs."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from geocluster.costs.long_table import read_long_table
from geocluster.costs.tables import read_cost_table, read_matrix
from geocluster.errors import InputError
from geocluster.layers import open_layer

INF = np.inf
COSTS = [[1.5, 2.5], [0, INF], [5.5, 6.5]]
IDS = {"row_ids": ["a", "b", "c"], "site_ids": ["P", "Q"]}
COLUMNS = ["from", "to", "cost"]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "costs.csv").write_text(text.replace("|", "\n") + "\n")
        return tmp_path / "costs.csv"

    return save


def entries(table):
    if not sparse.issparse(table):
        return table.tolist()
    assert isinstance(table, sparse.csr_array)
    dense, stored = np.full(table.shape, INF), table.tocoo()
    dense[stored.row, stored.col] = stored.data
    return dense.tolist()


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("1.5,2.5|0,|5.5,6.5", {}),
        ("1.5,2.5|0,inf|5.5,6.5", IDS),
        ("P,Q|1.5,2.5|0,NA|5.5,6.5", {}),
        ("Q,P|2.5,1.5|,0|6.5,5.5", IDS),
        ("a,1.5,2.5|b,0,|c,5.5,6.5", IDS),
        ("id,Q,P|c,6.5,5.5|a,2.5,1.5|b,,0", IDS),
        ("Minutes by van||id;q;p|C;6,5;5,5|A;2,5;1,5|B;;0", IDS),
        (",Q,R,P|c,6.5,1,5.5|a,2.5,1,1.5|z,1,1,1|b,,1,0", IDS),
        (",20,10|3,6.5,5.5|1,2.5,1.5|2,,0", {"row_ids": [1, 2, 3], "site_ids": [10.0, 20.0]}),
        ("id,2.02,2.01|3,6.5,5.5|1,2.5,1.5|2,,0", {"row_ids": [1, 2, 3], "site_ids": ["02.01", "02.02"]}),
        (",0,1|0,1.5,2.5|1,0,|2,5.5,6.5", {"row_ids": [1, 2, 3], "site_ids": [1, 2]}),
        (",0,1|0,1.5,2.5|1,0,|2,5.5,6.5", {}),
        ("id,P,Q|1,9,9|2,1.5,2.5|3,0,|4,5.5,6.5", {**IDS, "row_ids": [2, 3, 4]}),
    ],
)
def test_a_table_as_people_save_it(text, ids, saved):
    assert entries(read_cost_table(saved(text), (3, 2), **ids)) == COSTS


def test_arrays_frames_and_their_files(tmp_path):
    array = np.where(np.isinf(COSTS), np.nan, COSTS)
    rows, sites = np.nonzero(np.isfinite(COSTS))
    stored = sparse.coo_matrix((array[rows, sites], (rows, sites)))
    named = pd.DataFrame(array, index=IDS["row_ids"], columns=IDS["site_ids"]).iloc[::-1, ::-1]
    np.save(tmp_path / "a.npy", array)
    np.savez(tmp_path / "a.npz", array)
    sparse.save_npz(tmp_path / "sparse.npz", stored)
    named.reset_index().to_parquet(tmp_path / "a.parquet")
    masked = np.ma.masked_equal(np.nan_to_num(array, nan=-1), -1)
    frames = [pd.DataFrame(array), named, named.reset_index(), pa.table(named.reset_index())]
    for source in [COSTS, array, masked, stored, *frames, *tmp_path.iterdir()]:
        assert entries(read_cost_table(source, (3, 2), **IDS)) == COSTS
    assert np.isnan(array[1, 1])


def test_names_that_plainly_match_a_column_need_no_id(saved, caplog):
    def layer(**columns):
        frame = pd.DataFrame(columns)
        return open_layer(
            gpd.GeoDataFrame(frame, geometry=gpd.points_from_xy(frame.index, frame.index), crs=4326)
        )

    layers = {"row_ids": layer(n=[1, 2, 3], name=[*"abc"]), "site_ids": layer(name=[*"PQ"])}
    assert entries(read_cost_table(saved(",Q,P|c,6.5,5.5|a,2.5,1.5|b,,0"), (3, 2), **layers)) == COSTS
    assert not caplog.text
    assert entries(read_cost_table(saved(",P,Q|u,1.5,2.5|v,0,|w,5.5,6.5"), (3, 2), **layers)) == COSTS
    assert "lines are taken in the order of the rows" in caplog.text
    layers["row_ids"] = layer(name=[*"ab"])
    with pytest.raises(InputError, match="Transpose"):
        read_cost_table(saved(",a,b|P,1,2|Q,3,4"), (2, 2), **layers)


def test_an_index_that_counts_holds_ids_if_the_rows_have_them():
    frame = pd.DataFrame(COSTS, index=pd.RangeIndex(1, 4))
    assert entries(read_cost_table(frame, (3, 2), row_ids=[3, 2, 1])) == COSTS[::-1]


def test_what_a_named_table_lacks_has_no_route(saved, caplog):
    assert entries(read_cost_table(saved("id,Q|c,1|a,2"), (3, 2), **IDS)) == [[INF, 2], [INF, INF], [INF, 1]]
    assert (
        "lacks these rows, so they have no route: 'b'" in caplog.text and "lacks these sites" in caplog.text
    )


@pytest.mark.parametrize(
    ("source", "ids", "message"),
    [
        (np.ones((2, 3)), {}, "Transpose"),
        ("id,a,b,c|P,1,2,3|Q,4,5,6", {}, "Transpose"),
        ("id,a,b,c|P,1,2,3|Q,4,5,6", IDS, "Transpose"),
        (np.ones((4, 4)), {}, r"each of the 3 rows .* shape is \(4, 4\)"),
        ("7,8|1,2|3,4|5,6", {}, r"shape is \(4, 2\)"),
        (pd.DataFrame(np.ones((4, 2))), {"row_ids": [1, 2, 3]}, r"shape is \(4, 2\)"),
        (np.ones((3, 2, 2)), {}, "shape"),
        ("from,to,cost|a,P,1|a,Q,2", {}, "matrix_columns="),
        ("id,P,Q|a,1,2|b,3,-4|c,5,6", IDS, "line 1, column 1 .* negative: -4"),
        (sparse.csr_array([[0, -1.0]] * 3), {}, "negative"),
        (sparse.coo_array(([1, 2], ([0, 0], [1, 1])), shape=(3, 2)), {}, "twice"),
        ("id,P,Q|a,1,2|b,3,4 km|c,5,6", IDS, "'4 km'"),
        ("id,P,Q|a,1,2|a,3,4|c,5,6", IDS, "'a' more than once"),
        ("id,P,Q|u,1,2|v,3,4|w,5,6", IDS, "No id in the table matches a row"),
        ([["u", "v"]] * 3, {}, "table of numbers"),
    ],
)
def test_bad_tables_are_refused(source, ids, message, saved):
    with pytest.raises(InputError, match=message):
        read_cost_table(saved(source) if isinstance(source, str) else source, (3, 2), **ids)


def test_a_square_matrix_keeps_its_names_and_is_not_copied(saved):
    array = np.ones((2, 2), dtype=np.float32)
    assert read_matrix(array, None) is array
    table = read_matrix(saved("id,a,b|a,0,1|b,2,0"), None)
    assert (table.index.tolist(), table.to_numpy().tolist()) == (["a", "b"], [[0, 1], [2, 0]])
    table = read_matrix(saved("id,01.00,b|b,2,0|01.00,0,1"), None)
    assert table.index.tolist() == table.columns.tolist()[::-1]
    assert read_matrix(saved("a,b|0,1|2,0|3,3"), None).shape == (3, 2)


SPELLINGS = [int, float, str, " {} ".format, "{:05}".format, "{}.00".format]


@given(st.integers(0, 10**6), st.sampled_from(SPELLINGS), st.sampled_from(SPELLINGS), st.floats(0.1, 1))
def test_a_long_table_in_any_order_and_spelling(seed, in_table, in_layer, share):
    rng = np.random.default_rng(seed)
    row_ids, site_ids = np.split(rng.choice(9999, 11, replace=False), [7])
    expected = np.where(rng.random((7, 4)) < share, rng.integers(0, 4, (7, 4)), INF)
    expected[0, 0] = 0
    pairs = rng.permutation(np.tile(np.argwhere(np.isfinite(expected)), (2, 1)))
    lines = pd.DataFrame(
        [(in_table(row_ids[r]), in_table(site_ids[s]), expected[r, s]) for r, s in pairs], columns=COLUMNS
    )
    table = read_long_table(lines, COLUMNS, map(in_layer, row_ids), map(in_layer, site_ids))
    assert entries(table) == expected.tolist()
    assert sparse.issparse(table) == (np.isfinite(expected).mean() <= 0.5)


def test_ids_that_differ_only_as_text_stay_apart(saved, caplog):
    path = saved("Routes||Cost;FROM;to|1,5;1.10;P|2;1.1;P|3;007;P|4;7;P|;7;Q|9;gone;P")
    table = read_long_table(path, COLUMNS, ["1.1", "1.10", 7, "lost"], ["P", "Q"])
    assert entries(table) == [[2, INF], [1.5, INF], [4, INF], [INF, INF]]
    assert "left out: '007', 'gone'" in caplog.text and "no route: 'lost'" in caplog.text


@pytest.mark.parametrize(
    ("lines", "row_ids", "message"),
    [
        ("a,P,1|b,P,-2", "ab", "negative in row 1"),
        ("a,P,1|b,P,2|a,P,3", "ab", r"'a' and 'P' has different costs in 2 rows \(0, 2"),
        ("a,P,1|,P,2", "ab", "'from' has no id in row 1"),
        ("a,P,soon", "ab", "'soon'"),
        ("P,a,1|P,b,2", "ab", "Swap them"),
        ("u,P,1", "ab", "No id in the table matches a row"),
        ("a,P,1", "aba", r"the id 'a' in 2 rows \(0, 2"),
        ("a,P,1", ["a", None], "no id in row 1"),
        ("7,P,1", ["07", "007"], "several ways"),
    ],
)
def test_bad_long_tables_are_refused(lines, row_ids, message, saved):
    with pytest.raises(InputError, match=message):
        read_long_table(saved(f"from,to,cost|{lines}"), COLUMNS, list(row_ids), ["P"])


def test_a_long_table_needs_three_named_columns(saved):
    path = saved("from,to,cost|a,P,1")
    for source, columns, message in [
        (path, COLUMNS[:2], "three columns"),
        (path, ["from", "to", "km"], "no column 'km'"),
        (np.ones((2, 3)), COLUMNS, "not an array"),
    ]:
        with pytest.raises(InputError, match=message):
            read_long_table(source, columns, ["a"], ["P"])
