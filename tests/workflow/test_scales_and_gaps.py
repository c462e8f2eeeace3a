"""`scale`, `missing`, outliers and described names, against NumPy, SciPy, pandas and pyproj."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Geod
from scipy.stats import rankdata, zscore
from sklearn.base import clone
from support.command_line import succeed
from support.graphs import same_partition

import geocluster as geo
from geocluster.geometry.attributes.scores import Scaler

NAMES = ["income", "age", "kind"]


def towns(n=90):
    """Income is skewed, and age rises to the north."""
    rng = np.random.default_rng(1)
    lat = rng.uniform(-20, -15, n)
    return pd.DataFrame(
        {
            "lat": lat,
            "lon": (rng.uniform(178, 182, n) + 180) % 360 - 180,
            "income": rng.lognormal(10, 1.2, n),
            "age": 140 + 6 * lat + rng.normal(0, 1, n),
            "kind": rng.choice(["farming", "fishing"], n),
            "people": rng.integers(1, 5, n),
            "half": ["a", "b"] * (n // 2),
        }
    )


def with_gaps():
    table = towns()
    table.loc[[3, 40], "age"], table.loc[[3, 7], "income"], table.loc[9, "kind"] = np.nan, np.nan, None
    return table


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(1, 3)), min_size=2, max_size=9), st.floats(1e-9, 1e9)
)
def test_ranks_and_logarithms_count_a_weight_as_copies_in_any_unit(pairs, unit):
    values, weights = np.array([(0, 1), (1, 1), *pairs], dtype=float).T
    copies = values.repeat(weights.astype(int))
    for scale, expected in (("rank", rankdata(copies)), ("log", np.log1p(copies))):
        scores = Scaler.fit({"x": values * unit}, weights, scale=scale).encode({"x": copies * unit})
        assert scores[0] == pytest.approx(zscore(expected), abs=1e-9)


@pytest.mark.parametrize(("scale", "by_hand"), [("log", np.log), ("rank", rankdata), ("zscore", np.array)])
@pytest.mark.parametrize("method", ["kmeans", "regions"])
def test_a_scale_fits_the_scaled_columns_and_tells_of_the_plain_ones(scale, by_hand, method):
    table, options = towns(), {"method": method, "attributes": NAMES[:2]}
    result = geo.cluster(table, 3, scale=scale, **options)
    scaled = geo.cluster(table.assign(income=by_hand(table.income), age=by_hand(table.age)), 3, **options)
    assert same_partition(result.labels, scaled.labels)
    means = table.groupby(result.labels)[NAMES[:2]].mean()
    assert result.centers[NAMES[:2]].to_numpy() == pytest.approx(means.to_numpy())


def test_a_negative_column_has_no_logarithm_and_a_new_row_may_lie_outside(caplog):
    table = towns().assign(age=lambda rows: rows.age - 35)
    result = geo.cluster(table, 2, attributes=NAMES[:2], scale="log", effort="none")
    assert "'age' has negative values" in caplog.text
    poorest = table[table.income == table.income.min()]
    assert result.assign(poorest.assign(income=0)).cluster.tolist() == result.labels[poorest.index].tolist()


def test_a_gap_takes_the_mean_of_the_six_nearest_by_geodesic(caplog):
    table = with_gaps()
    result = geo.cluster(table, 3, attributes="age", missing="neighbours", effort="none")
    assert "estimated from the nearest places, in 2 rows (3, 40;" in caplog.text
    known, filled = table.dropna(subset="age"), table.copy()
    for row in (3, 40):
        starts = (np.full(len(known), table[axis][row]) for axis in ("lon", "lat"))
        metres = Geod(ellps="WGS84").inv(*starts, known.lon, known.lat)[2]
        filled.loc[row, "age"] = known.age.iloc[np.argsort(metres)[:6]].mean()
    assert result.model.transform(table) == pytest.approx(result.model.transform(filled))
    assert result.layer.age.isna().sum() == 2 and (result.labels >= 0).all()
    assert result.centers.age.tolist() == pytest.approx(table.age.groupby(result.labels).mean().tolist())


@pytest.mark.parametrize(
    "options",
    [{"scale": "rank", "weight": "people"}, {"scale": "log", "by": "half"}, {"method": "fuzzy"}],
    ids=str,
)
def test_assign_the_bundle_and_edits_keep_the_scale_and_fill_gaps(options, tmp_path):
    table = with_gaps()
    result = geo.cluster(table, 3, attributes=NAMES, missing="neighbours", names="describe", **options)
    result.save_bundle(tmp_path / "types.gpkg")
    loaded = geo.load(tmp_path / "types.gpkg")
    assert str(loaded) == str(result) and "edited" not in str(loaded)
    new = table.assign(lat=table.lat + 0.2, income=table.income[::-1].to_numpy())
    assert loaded.assign(new).cluster.tolist() == result.assign(new).cluster.tolist()
    assert loaded.assign(table).cluster.tolist() == result.labels.tolist()
    loaded.layer.loc[3, "cluster"] = loaded.labels[table.half == "b"][
        loaded.labels[table.half == "b"] != loaded.labels[3]
    ][0]
    weights = table.people if "weight" in options else 1
    sums = pd.DataFrame({"sum": table.income * weights, "n": table.income.notna() * weights})
    sums = sums.groupby(loaded.labels).sum()
    assert loaded.centers.income.tolist() == pytest.approx((sums["sum"] / sums.n).tolist())


def test_an_estimator_takes_both_options():
    model = clone(geo.KMeans(3, attributes=NAMES, scale="rank", missing="neighbours", effort="none"))
    assert model.fit(table := with_gaps()).predict(table).tolist() == model.labels_.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": "log"}, "scale= .* needs attributes="),
        ({"missing": "neighbours"}, "missing= .* needs attributes="),
        ({"attributes": "age", "scale": "minmax"}, "one of 'zscore', 'rank', 'log'"),
        ({"names": "describe"}, "only by their attributes="),
    ],
)
def test_what_would_do_nothing_is_refused(options, message):
    with pytest.raises(geo.InputError, match=message):
        geo.cluster(towns(), 2, **options)


def test_a_cluster_of_a_few_outliers_gets_a_notice_and_ranks_prevent_it(caplog):
    table = towns()
    table.loc[[5, 6], "income"] = 1e8
    options = {"attributes": NAMES[:2], "attribute_share": 1}
    assert geo.cluster(table, 3, scale="rank", **options).centers.n.min() > 15 and not caplog.text
    geo.cluster(table, 3, **options)
    assert "cluster 2 is 2 rows with extreme 'income'" in caplog.text and "--scale" in caplog.text


def test_clusters_are_described_by_what_sets_them_apart(tmp_path):
    kinds = [(90, 60, "town"), (10, 60, "farming"), (50, 20, "town")]
    table = towns().assign(**dict(zip(["INC_90", "age", "kind"], zip(*kinds * 30, strict=True), strict=True)))
    options = {"attributes": ["INC_90", "age"], "attribute_share": 1, "names": "describe"}
    result = geo.cluster(table, 3, words={"inc_90": "income"}, **options)
    assert result.layer.cluster_name[:3].tolist() == ["High income, older", "Low income, older", "Younger"]
    by_kind = geo.cluster(table, 2, attributes="kind", attribute_share=1, names="describe")
    assert by_kind.names == ["Mostly town", "Mostly farming"]
    assert geo.cluster(table, 1, **options).names == ["Near average"]
    assert geo.cluster(table.assign(describe="Mine"), 1, **options).names == ["Mine"]
    table.to_csv(path := tmp_path / "towns.csv", index=False)
    flags = "--attributes INC_90,age --attribute-share 1 --scale rank --missing neighbours"
    assert "High pay, older" in succeed(f"run {path} -k 3 {flags} --names describe --words INC_90=pay").out
