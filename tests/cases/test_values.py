"""No-data codes, statistical symbols and gaps, in attributes, weights and costs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import geocluster as geo
from geocluster.columns.no_data import Extremes, no_data_codes
from geocluster.columns.values import holds_categories, read_values

CASES = Path(__file__).parents[1] / "fixtures" / "cases"
NAN = np.nan


def town(**columns):
    n_rows = len(next(iter(columns.values())))
    return pd.DataFrame({"lat": 40 + 0.01 * np.arange(n_rows), "lon": -75.0, **columns})


def test_a_census_code_is_no_income(caplog):
    result = geo.cluster(CASES / "no_data_code.geojson", 2, method="regions", attributes=["income"])
    assert np.bincount(result.labels + 1).tolist() == [2, 17, 17]
    assert result.summary()["left_out"] == {"missing values": 2}
    assert "-666666666" in caplog.text


def test_census_symbols():
    result = geo.cluster(CASES / "census_symbols.csv", 2, attributes=["income"], attribute_share=1)
    assert np.flatnonzero(result.labels < 0).tolist() == [7]
    assert result.centers.income.max() == pytest.approx(250_000)


def test_a_row_with_no_weight_weighs_nothing_and_gets_a_cluster(caplog):
    result = geo.cluster(CASES / "missing_weight.csv", 2, weight="jobs", balanced=True)
    assert result.labels.min() == 0
    assert result.centers.weight.sum() == pd.read_csv(CASES / "missing_weight.csv").jobs.sum()
    assert "counts as 0, in row 4 " in caplog.text


@pytest.mark.parametrize("as_given", [lambda frame: "w", lambda frame: frame.w, lambda frame: list(frame.w)])
def test_weights_are_read_alike_from_a_column_and_from_values(as_given):
    frame = town(w=[5, NAN, -9999, 7, -1])
    assert geo.cluster(frame, 1, weight=as_given(frame), nodata=-1).centers.weight.tolist() == [12]
    with pytest.raises(geo.InputError, match=r"negative.*nodata="):
        geo.cluster(frame, 1, weight=as_given(frame))


def test_a_missing_load_counts_as_nothing():
    result = geo.cluster(town(kg=["5", "n/a", "-999", "5"]), 2, capacities={"kg": 5})
    assert result.centers.kg.tolist() == [5, 5]


def test_the_largest_integer_is_no_trip():
    result = geo.cluster(
        CASES / "homes.csv",
        1,
        method="sites",
        candidates=CASES / "shops.csv",
        matrix=CASES / "no_route.csv",
        matrix_columns=["home", "shop", "minutes"],
        id="id",
    )
    assert result.labels.tolist() == [0, 0, -1]
    assert result.summary()["left_out"] == {"no route": 1}


@pytest.mark.parametrize("code", [-9999, 2147483647, 429496729.5])
@pytest.mark.parametrize("as_table", [np.array, pd.DataFrame])
def test_a_wide_table_has_the_same_codes(code, as_table):
    costs = as_table([[3, 9], [4, code], [code, code]])
    result = geo.cluster(town(id=[*"abc"]), 1, method="sites", candidates=town(name=["N", "S"]), matrix=costs)
    assert (result.labels.tolist(), result.summary()["objective"]) == ([0, 0, -1], 7)


def test_a_misspelt_header_is_named():
    costs = pd.DataFrame({"South": [9, 8, 1], "Nroth": [3, 4, 9], "West": [5, 5, 5]})
    shops = town(name=["North", "South", "West"])
    with pytest.raises(geo.InputError, match="'Nroth'"):
        geo.cluster(town(id=[*"abc"]), 1, method="sites", candidates=shops, matrix=costs)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([20_000, 90_000, -999], [-999]),
        ([3, 101, 999, 998], [998, 999]),
        ([-12.5, 31, -9999, np.float32(-9999.9), -3.4028235e38], [-3.4028235e38, np.float32(-9999.9), -9999]),
        ([5, 80, -666666666, -888888888, -222222222], [-888888888, -666666666, -222222222]),
        ([5, 80, 2**31 - 1, -(2**31), 32767], [-(2**31), 32767, 2**31 - 1]),
        ([-9999, -9999], [-9999]),
        ([10, 200, 999], []),
        ([1000, 1000, 999], []),
        ([-6000, 4000, -999, -9999], []),
        ([-400, 8800, -9999, -32768], [-32768, -9999]),
        ([-30, 35, -99.9], [-99.9]),
        ([-60, 35, -99, -88], []),
        ([5, 7, -888, -999.25, 7777], [-999.25, -888, 7777]),
        ([-5, 7, -3.4e38, 1e20, 1.70141e38], [-3.4e38, 1e20, 1.70141e38]),
        ([1, 2, 99, 123_456_789], []),
        ([9999, 9999], []),
        ([1e200, 1e300], []),
    ],
)
def test_a_code_must_be_well_known_and_far_from_the_rest(values, codes):
    assert no_data_codes(np.array(values, dtype=float)) == [float(code) for code in codes]


@given(
    st.lists(st.sampled_from([-9999, -99, 999, 9999, 65535]) | st.integers(-50, 3000), max_size=12),
    st.integers(0, 12),
)
def test_the_parts_of_a_column_give_the_codes_of_the_whole(values, cut):
    values = np.array(values, dtype=float)
    parts = Extremes.of(values[:cut]) + Extremes.of(values[cut:])
    assert sorted(parts.far_codes()) == no_data_codes(values)


def test_codes_can_be_named_or_turned_off():
    frame = town(depth=[4, 5, 6, -1, -9999])
    left_out = [
        np.flatnonzero(geo.cluster(frame, 2, attributes="depth", nodata=nodata).labels < 0).tolist()
        for nodata in (None, -1, [-1, 4], False)
    ]
    assert left_out == [[4], [3, 4], [0, 3, 4], []]
    with pytest.raises(geo.InputError, match="nodata="):
        geo.cluster(frame, 2, attributes="depth", nodata="minus one")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["41,500.0", "2,500-", "250,000+", "**", "N", "-"], [41_500, 2500, 250_000, NAN, NAN, NAN]),
        (["1,200.5", "300-", "150"], [1200.5, -300, 150]),
        (["12.5 p", "13*", ":", "..", "[c]", "<5", ">= 90"], [12.5, 13, NAN, NAN, NAN, 5, 90]),
        (["41500", "2,500-", "250,000+"], [41_500, 2500, 250_000]),
        (["12%", "(X)", "<1%", "N"], [12, NAN, 1, NAN]),
        (["$41,500", "$2,500-", "$250,000+", "Suppressed"], [41_500, 2500, 250_000, NAN]),
        (["13 b", "14.5 bp", "12.5E", "7 [a]", "1E3", "F"], [13, 14.5, 12.5, 7, 1000, NAN]),
        (["Suppressed"] * 20 + [*"123456"], [NAN] * 20 + [*range(1, 7)]),
        (["D"] * 20 + [*"123456"], [NAN] * 20 + [*range(1, 7)]),
        (["12", "15", "Suppressed", "18"], [12, 15, NAN, 18]),
        (["(D)", "(D)", "(D)", "*", "7"], [NAN, NAN, NAN, NAN, 7]),
        ([*"123456789", "10 to 20"], [*range(1, 10), NAN]),
    ],
)
def test_symbols_as_statistical_offices_write_them(cells, values):
    assert not holds_categories(pa.array(cells))
    np.testing.assert_array_equal(read_values(pa.array(cells), "x"), values)


@pytest.mark.parametrize("cells", [["12 kg", "15 kg", "7", "8", "9"], ["red", "green", "3"], ["*", "(X)"]])
def test_much_text_is_refused_rather_than_lost(cells):
    with pytest.raises(geo.InputError, match="isn't a number"):
        read_values(pa.array(cells), "x")


@pytest.mark.parametrize(
    "idle", [[7, 7, None, 7] * 3, ["yes", None, None, "yes"] * 3, [*"abcdefghij", None, ""]]
)
def test_gaps_in_a_column_that_counts_for_nothing_leave_no_row_out(idle, caplog):
    frame = town(rate=[1, 1, 2, 1, 2, 1, 8, 9, 8, 9, 9, 8], idle=idle)
    labels = geo.cluster(frame, 2, attributes=["rate", "idle"]).labels
    assert "counts for nothing" in caplog.text
    assert labels.tolist() == geo.cluster(frame, 2, attributes="rate").labels.tolist()
    model = geo.KMeans(2, attributes=["rate", "idle"]).fit(frame)
    assert model.predict(frame).tolist() == labels.tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"method": "dbscan", "eps": 0.002},
        {"max_radius": "0.5"},
        {"k": 2, "method": "spectral", "radius": 0.1},
    ],
)
def test_a_length_that_looks_like_degrees_needs_a_unit(options):
    with pytest.raises(geo.InputError, match=r"looks like degrees\. Give a unit"):
        geo.cluster(town(id=[*"abcd"]), **options)


def test_a_short_length_with_a_unit_or_on_a_plane_is_taken():
    frame = town(id=[*"abcd"])
    assert geo.cluster(frame, method="dbscan", eps="0.002m", min_samples=1).n_clusters == 4
    assert geo.cluster(frame, method="dbscan", eps=0.02, min_samples=1, metric="euclidean").n_clusters == 1
