"""Clustering by attributes and by time, from a layer."""

import json

import numpy as np
import pandas as pd
import pytest
import shapely
from sklearn.base import clone
from support.command_line import shops, succeed

import geocluster as geo
from geocluster.errors import InputError


def stores():
    """In each town, the odd stores are large and the even ones small."""
    table = shops()
    large = np.arange(len(table)) % 2 == 1
    return table.assign(floor=np.where(large, 900, 100) + table.sales, kind=np.where(large, "mall", "kiosk"))


def explained(values, labels):
    scores = (values - values.mean()) / values.std(ddof=0)
    return 1 - ((scores - scores.groupby(labels).transform("mean")) ** 2).to_numpy().mean()


@pytest.mark.parametrize("method", ["kmeans", "kmedoids", "fuzzy"])
def test_the_share_moves_clusters_from_places_to_attributes(method):
    table = stores()
    by_place = geo.cluster(table, 3, method=method, attributes="floor", attribute_share=0)
    by_size = geo.cluster(table, 2, method=method, attributes="floor", attribute_share=1)
    assert table.groupby(by_place.labels).town.nunique().tolist() == [1, 1, 1]
    assert table.groupby(by_size.labels).kind.nunique().tolist() == [1, 1]


@pytest.mark.parametrize("options", [{}, {"method": "regions"}, {"balanced": True}], ids=str)
def test_the_table_has_means_and_the_summary_the_share_explained(options):
    table = stores()
    result = geo.cluster(table, 4, attributes=["floor", "sales"], **options)
    means = table.groupby(result.labels)[["floor", "sales"]].mean()
    assert result.centers[["floor", "sales"]].to_numpy() == pytest.approx(means.to_numpy())
    assert result.summary()["explained"] == pytest.approx(explained(table[["floor", "sales"]], result.labels))
    json.dumps(result.summary())


def test_the_objective_of_regions_has_no_weights_in_it():
    plain, weighted = (geo.cluster(stores(), 3, method="regions", weight=each) for each in (None, "floor"))
    assert (
        plain.summary()["objective"]
        == weighted.summary()["objective"]
        == pytest.approx((plain.layer.dist_m**2).sum())
    )


def test_a_category_is_described_by_its_commonest_value():
    result = geo.cluster(stores(), 2, attributes="kind", attribute_share=1)
    assert sorted(result.centers.kind) == ["kiosk", "mall"]


def test_a_row_with_a_missing_value_is_kept_with_no_cluster(caplog):
    table = stores().astype({"floor": float})
    table.loc[3, "floor"] = np.nan
    result = geo.cluster(table, 3, attributes="floor", by="kind")
    assert result.layer.cluster.isna().tolist() == (table.index == 3).tolist()
    assert "attribute is missing, and so there is no cluster, in row 3" in caplog.text
    summary = result.summary()
    assert (summary["left_out"], summary["noise"], summary["unlocated"]) == ({"missing values": 1}, 0, 0)
    with pytest.raises(InputError, match="missing in row 3"):
        geo.KMeans(3, attributes="floor").fit(table)


def test_new_rows_are_assigned_by_their_attributes_too():
    table = stores()
    result = geo.cluster(table, 6, attributes="floor")
    twins = table.iloc[[0, 0]].assign(floor=[100, 900])
    assert result.assign(twins).cluster.tolist() == result.labels[[0, 1]].tolist()
    model = clone(result.model).fit(table)
    assert model.predict(twins).tolist() == result.labels[[0, 1]].tolist()


def test_k_is_chosen_among_places_and_attributes():
    assert geo.choose_k(stores(), range(2, 9), attributes="floor").best == 6


def test_numbers_with_a_decimal_comma_are_attributes_not_categories(tmp_path):
    table = stores().assign(floor=lambda rows: rows.floor + 0.5)
    table.to_csv(tmp_path / "stores.csv", sep=";", decimal=",", index=False)
    printed = succeed(
        f"run {tmp_path / 'stores.csv'} -k 4 --method regions --attributes FLOOR,kind --json"
    ).out
    wanted = geo.cluster(table, 4, method="regions", attributes=["floor", "kind"]).summary()
    assert json.loads(printed)["explained"] == pytest.approx(wanted["explained"])


def events():
    """The same shops have an event in each of two weeks, half a year apart."""
    table = pd.concat([shops(), shops()], ignore_index=True)
    days = np.arange(60) % 5 + 180 * (np.arange(60) >= 30)
    return table.assign(when=pd.Timestamp("2020-01-20") + pd.to_timedelta(days, "D"))


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y %H:%M", "%d %b %Y"])
def test_clusters_in_time_have_a_start_and_an_end(spelling, tmp_path):
    table = events()
    table.to_csv(tmp_path / "events.csv", date_format=spelling, index=False)
    result = geo.cluster(tmp_path / "events.csv", method="dbscan", eps="70km", time="when", eps_time="7d")
    spans = table.when.groupby(result.labels).agg(["min", "max"])
    assert result.n_clusters == 6
    assert result.centers.start.tolist() == spans["min"].tolist()
    assert result.centers.end.tolist() == spans["max"].tolist()
    assert "2020-01-20  2020-01-24" in repr(result)
    json.dumps(result.summary())


def test_an_event_with_no_time_is_kept_with_no_cluster(tmp_path):
    table = events()
    table.loc[7, "when"] = pd.NaT
    table.to_csv(tmp_path / "events.csv", index=False)
    flags = f"--eps 70km --time when --eps-time 7d --centers {tmp_path / 'centers.gpkg'}"
    finished = succeed(f"run {tmp_path / 'events.csv'} --method dbscan {flags} -o {tmp_path / 'out.csv'}")
    assert "No time, and so there is no cluster, in row 7" in finished.err
    assert pd.read_csv(tmp_path / "out.csv").cluster.isna().tolist() == (table.index == 7).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 2, "attribute_share": 0.5}, "needs attributes="),
        ({"k": 2, "attributes": "flor"}, "no column 'flor'"),
        ({"k": 2, "attributes": "floor", "attribute_share": 2}, "attribute_share"),
        ({"k": 2, "attributes": "floor", "max_radius": "5km"}, "can't be combined"),
        ({"method": "regions", "attributes": "floor"}, "needs k"),
        ({"method": "regions", "attributes": "floor", "min_size": 31}, "impossible"),
        ({"method": "dbscan", "eps": 5, "time": "town", "eps_time": "1d"}, "'town'"),
        ({"method": "dbscan", "eps": 5, "eps_time": "1d"}, "needs time="),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        geo.cluster(stores(), **options)


def one_address(times, n_rows=None):
    return pd.DataFrame({"lat": 35.7, "lon": 139.7, "when": times}, range(n_rows or len(times)))


IN_TIME = {"method": "dbscan", "eps": "1km", "time": "when", "eps_time": "2d", "min_samples": 2}


def test_start_and_end_are_printed_alike():
    result = geo.cluster(one_address(["2024-01-01", "2024-01-01 09:30"]), **IN_TIME)
    assert "2024-01-01 00:00:00  2024-01-01 09:30:00" in str(result)


@pytest.mark.parametrize(
    ("times", "start"),
    [
        (pd.date_range("2024-01-01 03:00", periods=2, tz="Asia/Tokyo"), "2024-01-01 03:00:00+09:00"),
        (["2024-01-01T03:00+09:00", "2 Jan 2024 3:00 PM +09:00"], "2024-01-01 03:00:00+09:00"),
        (["2024-01-01T03:00+09:00", "2024-01-02T03:00+10:00"], "2023-12-31 18:00:00+00:00"),
    ],
)
@pytest.mark.parametrize("as_values", [False, True])
def test_start_says_its_time_zone(times, start, as_values, tmp_path):
    table = one_address(times)
    result = geo.cluster(table, **IN_TIME | {"time": table.when if as_values else "when"})
    assert str(result.centers.start[0]) == start
    assert start in str(result)
    result.save_bundle(tmp_path / "plan.gpkg")
    assert geo.load(tmp_path / "plan.gpkg").centers.start[0] == pd.Timestamp(start)


@pytest.mark.parametrize("spelling", ["{}%", "{} %", "${:,.2f}", "{} €"])
def test_percentages_and_money_are_numbers(spelling):
    table = stores()
    options = {"k": 2, "attributes": ["floor"], "weight": "floor", "stats": {"floor": "sum"}}
    typed = geo.cluster(table.assign(floor=(10 * table.floor).map(spelling.format)), **options)
    assert typed.summary() == geo.cluster(table.assign(floor=10.0 * table.floor), **options).summary()


@pytest.mark.parametrize("values", [["5%", "0.07"], ["$5", "€7"]])
def test_amounts_on_two_scales_are_refused(values):
    with pytest.raises(InputError, match="isn't a number"):
        geo.cluster(one_address(None, 2).assign(rate=values), k=1, attributes=["rate"])


def test_an_accent_may_be_stored_either_way():
    table = one_address(None, 3).assign(kind=["Caf\u00e9", "Cafe\u0301", "Bar"])
    assert geo.cluster(table, k=1, attributes=["kind"]).centers.kind_share[0] == pytest.approx(2 / 3)


@pytest.mark.parametrize("method", ["kmeans", "regions"])
def test_a_group_of_one_row_needs_no_attribute_that_varies(method, tmp_path):
    table = stores()
    table["state"] = np.where(np.arange(len(table)) == 0, "DC", "VA")
    result = geo.cluster(table, k=2, method=method, attributes=["floor", "kind"], by="state")
    assert result.centers.state.tolist() == ["DC", "VA", "VA"]
    assert result.centers.floor[0] == table.floor.iloc[0]
    assert result.assign(table).cluster.tolist() == result.labels.tolist()
    result.save_bundle(tmp_path / "plan.gpkg")
    assert str(geo.load(tmp_path / "plan.gpkg")) == str(result)


def test_rows_at_one_address_get_their_own_labels_back():
    table = one_address(["2023-06-01", "2024-01-01", "2024-01-02", "2024-05-01", "2024-05-02"])
    swarms = geo.cluster(table, **IN_TIME)
    assert swarms.assign(table[::-1]).cluster.tolist() == [1, 1, 0, 0, -1]
    nearby = table[["lat", "lon"]][:1] + 0.001
    holder = swarms.territories().set_index("cluster").contains(shapely.Point(139.701, 35.701)).idxmax()
    assert swarms.assign(nearby).cluster.tolist() == [holder]

    line = pd.DataFrame({"lat": 0.5, "lon": [1, 2, 2, 3, 9], "floor": [1, 1, 9, 9, 4]})
    regions = geo.cluster(line, k=2, method="regions", attributes=["floor"])
    assert regions.labels[1] != regions.labels[2]
    assert regions.assign(line).cluster.tolist() == regions.labels.tolist()
