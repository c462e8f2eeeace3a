"""What changed, and how plans compare: moves, `like`, k by group and `compare`."""

import json

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib.figure import Figure
from scipy.sparse.csgraph import connected_components
from support.command_line import DATA, succeed
from support.contract import WGS84

import geocluster as geo


@pytest.fixture(scope="module")
def counties():
    layer = geopandas.read_file(DATA / "georgia_counties.geojson")
    reps = np.array(["Ash", "Birch", "Cedar", "Elm", "Fir"])
    return layer.assign(rep=reps[geo.cluster(layer, 5).labels])


@pytest.fixture(scope="module")
def plans(counties):
    today = geo.load(counties.sample(frac=1, random_state=0).to_crs(2240), "rep", weight="population")
    options = {"weight": "population", "balanced": 0.1}
    return {
        "Today": today,
        "Even": geo.cluster(counties, current=today, **options),
        "Fewer": geo.cluster(counties, current="rep", retire=["Elm"], **options),
    }


@pytest.mark.parametrize("title", ["Even", "Fewer"])
def test_moves_are_the_rows_whose_rep_changed(plans, counties, title, tmp_path):
    plan = plans[title]
    changed = counties[plan.layer.cluster_name != counties.rep]
    plan.save_bundle(tmp_path / "plan.gpkg")
    for each in (plan, geo.load(tmp_path / "plan.gpkg")):
        moves = each.moves()
        assert (
            moves[["name", "from", "weight"]].to_numpy().tolist()
            == changed[["name", "rep", "population"]].to_numpy().tolist()
        )
        assert moves["to"].tolist() == plan.layer.cluster_name[changed.index].tolist()
        assert each.summary()["moved"] == pytest.approx(changed.population.sum() / counties.population.sum())
    assert len(changed) and "Moved" in [
        text.get_text() for text in plan.plot(Figure().add_subplot()).get_legend().get_texts()
    ]


def test_the_table_is_what_pandas_and_pyproj_give(plans, counties):
    table, shapes = geo.compare(plans).table, counties.geometry.to_numpy()
    touches = shapely.length(shapely.intersection(shapes[:, None], shapes)) > 0
    for title, plan in plans.items():
        layer = plan.layer.sort_index()
        reps = layer.rep if title == "Today" else layer.cluster_name
        loads = layer.population.groupby(reps).sum()
        expected = {
            "k": len(loads),
            "spread": (loads / loads.mean() - 1).abs().max(),
            "moved_rows": (reps != counties.rep).sum(),
            "moved": np.average(reps != counties.rep, weights=layer.population),
            "pieces": connected_components(touches & np.equal.outer(*[reps.to_numpy(object)] * 2))[0],
            "mean_m": np.average(layer.dist_m, weights=layer.population),
        }
        assert table.loc[title, [*expected]].to_dict() == pytest.approx(expected)


def test_fresh_fits_are_matched_by_overlap_across_180():
    lon, lat, _ = WGS84.fwd(
        [180] * 9, [0] * 9, [270] * 3 + [90] * 6, np.repeat([3e5, 2e5, 9e5], 3) + np.arange(9)
    )
    rows = pd.DataFrame({"lon": lon, "lat": lat})
    light, heavy = (
        geo.cluster(rows, 3, weight=np.arange(1, 10)),
        geo.cluster(rows, 3, weight=np.arange(9, 0, -1)),
    )
    assert light.labels.tolist() != heavy.labels.tolist()
    assert geo.compare([light, heavy, geo.cluster(rows, 2)]).table.moved_rows.tolist() == [0, 0, 3]
    assert (
        geo.cluster(rows, 3, weight=np.arange(9, 0, -1), like=light).labels.tolist() == light.labels.tolist()
    )
    with pytest.raises(geo.InputError, match=r"In 'Plan 2'.*same rows"):
        geo.compare([light, geo.cluster(rows[:5], 2)])
    with pytest.raises(geo.InputError, match="from 2 to"):
        geo.compare(light)


def test_like_keeps_names_and_colours_and_leaves_the_fit_alone(counties):
    first = geo.cluster(counties, 4, names=["A", "B", "C", "D"])
    plain, alike = (geo.cluster(counties[9:], 5, like=like) for like in (None, first))
    assert len({*zip(plain.labels, alike.labels, strict=True)}) == 5 and {*alike.names} == {*"ABCD", "4"}
    assert (alike.layer.cluster_name == first.layer.cluster_name[9:]).mean() > 0.6
    before, after = (dict(zip(each.names, each._map.colors(), strict=False)) for each in (first, alike))
    assert before.items() < after.items()


def test_each_group_has_its_own_k_or_its_share_of_a_total(counties):
    layer = counties.assign(side=np.where(counties.rep.isin(["Ash", "Birch"]), "one", "two"))
    own = geo.cluster(layer, {"one": 2, "two": 5}, by="side").centers.side.value_counts()
    assert own.to_dict() == {"one": 2, "two": 5}
    shared = geo.cluster(layer, total_k=12, by="side", weight="population").centers.side.value_counts()
    fair = 12 * layer.groupby("side").population.sum() / layer.population.sum()
    assert shared.sum() == 12 and (shared - fair).abs().max() < 1


def test_the_command_line_goes_from_a_sheet_of_codes_to_a_review(counties, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counties[["name", "geometry"]].to_file("counties.gpkg")
    counties[["name", "rep", "population"]].to_excel("reps.xlsx", index=False)
    reading = "--boundaries counties.gpkg --on name --weight population"
    succeed(f"run reps.xlsx {reading} --current rep --balanced 0.1 --bundle even.gpkg --moves moves.xlsx")
    compared = f"compare reps.xlsx even.gpkg {reading} --column rep --titles Today,Even"
    printed = succeed(f"{compared} --report review.html --map both.png --json").out
    today, even = json.loads(printed)["scenarios"]
    assert (
        even["moved_rows"] == len(pd.read_excel("moves.xlsx", engine="openpyxl")) > 0
        and even["spread"] <= 0.1 < today["spread"]
    )
    text = (tmp_path / "review.html").read_text("utf-8")
    assert f"It moves {even['moved_rows']} " in text and "Birch" in text
    succeed("report even.gpkg -o even.html --id name")
    assert "What changes" in (text := (tmp_path / "even.html").read_text("utf-8"))
    assert pd.read_excel("moves.xlsx", engine="openpyxl").nlargest(1, "weight").name.item() in text


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "fuzzy"}, {"method": "kmedoids"}, {"method": "sites"}, {"attributes": ["population"]}],
    ids=str,
)
def test_clusters_like_earlier_ones_are_listed_by_number(counties, options):
    first = geo.cluster(counties, 5, weight="population", names=[*"ABCDE"])
    plain, alike = (geo.cluster(counties, 5, like=like, **options) for like in (None, first))
    assert plain.labels.tolist() != alike.labels.tolist()
    assert alike.centers.cluster.is_monotonic_increasing
    assert alike.names == ["ABCDE5"[number] for number in alike.centers.cluster]
    figures = plain.centers.columns.drop(["cluster", "name"], errors="ignore")
    before, after = (each.centers.set_index("cluster").loc[each.labels, figures] for each in (plain, alike))
    assert before.values.tolist() == after.values.tolist()
    assert alike.layer.drop(columns=["cluster", "cluster_name"]).equals(plain.layer.drop(columns="cluster"))


def test_hot_spots_like_earlier_ones_keep_their_cells(tmp_path):
    rng = np.random.default_rng(0)
    scattered = rng.uniform(0, 0.2, (2000, 2))

    def events(n_west, n_east):
        bursts = [rng.normal(at, 0.002, (n, 2)) for at, n in ((0.05, n_west), (0.15, n_east))]
        return pd.DataFrame(np.vstack([scattered, *bursts]) + 50, columns=["lon", "lat"])

    first, later = geo.cluster(events(300, 150), method="hotspots"), events(150, 300)
    plain, alike = (geo.cluster(later, method="hotspots", like=like) for like in (None, first))
    assert plain.labels[-1] != alike.labels[-1] == first.labels[-1]
    alike.save_bundle(tmp_path / "spots.gpkg")
    for result in (alike, geo.load(tmp_path / "spots.gpkg")):
        cells = result.cells()
        assert cells["count"].tolist() == plain.cells()["count"].tolist()
        assert cells.cluster[cells.intersects(shapely.Point(50.15, 50.15))].tolist() == [alike.labels[-1]]
