"""Fits and whole runs on a real cluster of two worker processes."""

import json
import os
import shutil
import sys
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.command_line import geocluster
from support.contract import WGS84, distance_table, scatter

import geocluster as geo
from geocluster.errors import InputError
from geocluster.layers import open_layer, parquet_folder

dd = pytest.importorskip("dask.dataframe")
pytest.importorskip("distributed")

CASES = Path(__file__).parents[1] / "fixtures" / "cases"


@pytest.fixture(scope="module")
def client():
    from geocluster.workflow.on_dask.client import connect

    with connect("local", workers=2, memory_limit="1GB") as client:
        yield client


@pytest.fixture
def run(client, tmp_path):
    def run(**options):
        options = {"output": tmp_path / "out", "scheduler": client.scheduler.address, "k": 3} | options
        flags = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f" '{value}'")
            for name, value in options.items()
            if value is not None
        ]
        finished = geocluster(f"run '{tmp_path / 'in'}' --json {' '.join(flags)}")
        if finished.code:
            raise InputError(finished.err)
        return json.loads(finished.out)

    (tmp_path / "in").mkdir()
    return run


@pytest.fixture(scope="module")
def pings():
    rng = np.random.default_rng(0)
    lonlat = np.vstack(
        [scatter(rng, origin, 1.5e6, 15_000) for origin in [(180, 0), (0, 90), (10, 45), (-70, -30)]]
    )
    return pd.DataFrame({"lon": lonlat[:, 0], "lat": lonlat[:, 1], "w": rng.integers(0, 5, len(lonlat))})


@pytest.mark.parametrize("estimator", [geo.KMeans, geo.KMedians])
def test_as_good_as_the_fit_in_memory(client, pings, estimator):
    model = estimator(12).fit(dd.from_pandas(pings, npartitions=5), sample_weight="w")
    assert model.inertia_ < 1.005 * estimator(12).fit(pings, sample_weight=pings["w"]).inertia_
    table = distance_table(pings[["lon", "lat"]], model.cluster_centers_)
    own = table[np.arange(len(pings)), model.labels_.compute()]
    assert (own <= table.min(axis=1) + 1e-6).all()
    assert model.inertia_ == pytest.approx(pings["w"] @ own**model.power, rel=1e-9)


def test_losing_a_worker_changes_nothing(client, pings, tmp_path):
    def die_in_the_fourth_pass(partition, partition_info=None):
        if partition_info["number"] == 3:
            with (tmp_path / "readers").open("a") as log:
                log.write(f"{os.getpid()}\n")
            if len((tmp_path / "readers").read_text().split()) == 4:
                os._exit(1)
        return partition

    frame = dd.from_pandas(pings, npartitions=5)
    calm = geo.KMeans(12).fit(frame)
    troubled = geo.KMeans(12).fit(frame.map_partitions(die_in_the_fourth_pass, meta=frame))
    readers = (tmp_path / "readers").read_text().split()
    assert readers[3] not in readers[4:]
    assert len(readers) > 4
    assert troubled.center_path_.tolist() == calm.center_path_.tolist()
    assert troubled.inertia_ == calm.inertia_
    assert troubled.labels_.compute().equals(calm.labels_.compute())
    client.wait_for_workers(2)


@pytest.mark.skipif(psutil.version_info < (6,), reason="psutil 6 renamed the list of connections")
def test_a_local_cluster_listens_on_loopback_with_no_dashboard(client):
    processes = [psutil.Process(pid) for pid in (os.getpid(), *client.run(os.getpid).values())]
    sockets = [each for process in processes for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    served = client.cluster.scheduler.http_application.applications
    assert not any("Bokeh" in type(application).__name__ for application in served)


def test_geoparquet_comes_out_as_from_a_run_in_memory(run, tmp_path):
    rng = np.random.default_rng(0)
    lonlat = np.vstack([scatter(rng, (lon, 52), 1e4, 100) for lon in (-3, -1, 1)])[:290]
    columns = {"Cluster": "theirs", "w": rng.uniform(1, 2, 290), "n": pd.array([1, None] * 145, "Int16")}
    layer = geopandas.GeoDataFrame(columns, geometry=geopandas.points_from_xy(*lonlat.T), crs=4326).to_crs(
        3857
    )
    layer.loc[[0, 1, 150], ["geometry", "w"]] = None
    names = ["day=1/a.parquet", "day=1/b.parquet", "day=2/a.parquet", "day=2/b.parquet"]
    for name, part in zip(names, [layer[:2], layer[2:2], layer[2:120], layer[120:]], strict=True):
        (tmp_path / "in" / name).parent.mkdir(exist_ok=True)
        part.to_parquet(tmp_path / "in" / name, write_covering_bbox=True)
    (tmp_path / "in" / "_SUCCESS").touch()

    summary = run(weight="w", centers=tmp_path / "centers.gpkg")
    expected = geo.cluster(layer, 3, weight="w")
    written = pd.concat([geopandas.read_parquet(tmp_path / "out" / name) for name in names])
    pd.testing.assert_frame_equal(written[layer.columns], layer, check_index_type=False)
    for name in ("cluster_1", "dist_m"):
        np.testing.assert_allclose(
            *(each[name].astype(float) for each in (written, expected.layer)), atol=1e-3
        )
    for name in names:
        assert (
            pq.read_schema(tmp_path / "out" / name).metadata
            == pq.read_schema(tmp_path / "in" / name).metadata
        )
    centers = geopandas.read_file(tmp_path / "centers.gpkg")
    pd.testing.assert_frame_equal(*(each.drop(columns="geometry") for each in (centers, expected.centers)))
    assert summary.keys() == expected.summary().keys()
    assert (summary["rows"], summary["unlocated"], summary["column"]) == (290, 3, "cluster_1")
    assert len(pq.read_table(tmp_path / "out")) == 290
    assert (tmp_path / "out" / "_map.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "name", ["hemispheres", "int96", "native_4301", "native_27700", "spherical_edges", "two_geometries"]
)
def test_a_folder_is_read_and_written_as_in_memory(run, tmp_path, name):
    source = shutil.copy(CASES / f"{name}.parquet", tmp_path / "in")
    (center,) = run(k=1)["clusters"]
    expected = geo.cluster(source, k=1)
    assert [center["lon"], center["lat"]] == pytest.approx(expected.centers.loc[0, ["lon", "lat"]].tolist())
    copy = open_layer(tmp_path / "out" / f"{name}.parquet")
    assert copy.coordinates.tolist() == open_layer(source).coordinates.tolist()
    pd.testing.assert_frame_equal(
        copy.to_frame(), expected.layer, check_like=True, check_dtype=False, atol=1e-2
    )
    if name.startswith("native"):
        assert geopandas.read_parquet(tmp_path / "out" / f"{name}.parquet").crs == int(name[7:])


def test_angles_over_several_columns_and_nanoseconds(run, tmp_path):
    columns = {"lat_deg": [33], "lat_min": [30], "lat_sec": [36], "N/S": ["S"]}
    columns |= {
        "E/W": ["W"],
        "lon_min": [15],
        "lon_deg": [70],
        "at": pa.array([123_456_789], pa.timestamp("ns")),
    }
    pq.write_table(pa.table(columns), tmp_path / "in" / "a.parquet", use_deprecated_int96_timestamps=True)
    (center,) = run(k=1)["clusters"]
    assert [center["lon"], center["lat"]] == pytest.approx([-70.25, -33.51])
    assert pq.read_table(tmp_path / "out" / "a.parquet")["at"][0].value == 123_456_789


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
@pytest.mark.parametrize("source", ["", "table", "table/data", "table/data/day=1"])
def test_a_table_with_a_log_is_refused_from_above_and_from_inside(tmp_path, log, kind, source):
    for name in (log, "data/day=1/a.parquet"):
        (tmp_path / "table" / name).parent.mkdir(parents=True)
        shutil.copy(CASES / "int96.parquet", tmp_path / "table" / name)
    with pytest.raises(InputError, match=f"{kind} table"):
        parquet_folder.list_pieces(tmp_path / source)


def test_large_files_are_cut_and_only_our_own_folder_is_replaced(run, pings, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_folder, "PIECE_ROWS", 400)
    some = pings[::60].reset_index(drop=True)
    some.to_parquet(tmp_path / "in" / "all.parquet", row_group_size=700)
    some[:2].to_csv(tmp_path / "sites.csv", index=False)
    run(method="kmedians", fixed_centers=tmp_path / "sites.csv")
    written = pd.read_parquet(tmp_path / "out")
    pd.testing.assert_frame_equal(written[some.columns], some)
    centers = geopandas.read_file(tmp_path / "out" / "_centers.geojson")
    np.testing.assert_allclose(centers[["lon", "lat"]][:2], some[["lon", "lat"]][:2])
    own = centers.iloc[written["cluster"]]
    np.testing.assert_allclose(
        written["dist_m"], WGS84.inv(own.lon, own.lat, some.lon, some.lat)[2], atol=1e-3
    )

    with pytest.raises(InputError, match="exists already"):
        run()
    (tmp_path / "out" / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"didn't write there \('notes.txt'\)"):
        run(overwrite=True)
    (tmp_path / "out" / "notes.txt").unlink()

    some.assign(lat=np.where(some.index >= 555, 91, some.lat)).to_parquet(tmp_path / "in" / "bad.parquet")
    with pytest.raises(InputError, match=r"Latitude is past 90 in 445 rows \(1555, "):
        run(overwrite=True)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out"), written)

    (tmp_path / "in" / "bad.parquet").unlink()
    run(overwrite=True, k=2)
    assert json.loads((tmp_path / "out" / "_geocluster.json").read_text())["k"] == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out", "sites.csv"]


def test_a_failed_run_leaves_no_folder(run, pings, tmp_path):
    pings[:2].to_parquet(tmp_path / "in" / "a.parquet")
    with pytest.raises(InputError, match="2 distinct places"):
        run()
    (tmp_path / "in" / "b.parquet").write_text("cut short")
    with pytest.raises(InputError, match=r"Can't read .*b.parquet as Parquet"):
        run()
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "dbscan", "eps": 5, "k": None}, "'dbscan' can't be distributed"),
        ({"k": "auto"}, "'auto' can't be distributed"),
        ({"by": "w"}, "--by"),
        ({"hulls": "hulls.gpkg"}, "--hulls"),
        ({"max_size": 9}, "--max-size"),
        ({"metric": "euclidean"}, "--metric"),
        ({"weight": "mass"}, "no column 'mass'"),
        ({"projection": "flat earth"}, "projection"),
        ({"output": None}, "name a folder"),
        ({"output": "out.gpkg"}, "is a folder of Parquet"),
        ({"output": "in", "overwrite": True}, "overlaps the input"),
        ({"output": ".", "overwrite": True}, "overlaps the input"),
        ({"output": "in/out"}, "overlaps the input"),
        ({"output": "theirs", "overwrite": True}, "didn't write there"),
        ({"centers": "out/centers.csv"}, "_centers.csv"),
        ({"workers": 2}, "is for a local cluster"),
        ({"scheduler": "threads"}, "must be 'local'"),
        ({"scheduler": "local", "memory_limit": "lots"}, "--memory-limit"),
    ],
)
def test_refusals_name_their_cause_and_write_nothing(run, pings, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "theirs").mkdir()
    for folder in ("in", "theirs"):
        pings[:9].to_parquet(tmp_path / folder / "a.parquet")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(InputError, match=message):
        run(**options)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_missing_extra_gets_its_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install ".[dask]"' in geocluster("run in -o out -k 2 --scheduler local").err


def test_unplaced_rows_are_those_of_a_run_in_memory(run, tmp_path):
    rng = np.random.default_rng(0)
    crimes = pd.DataFrame({"lat": rng.normal(42.3, 0.02, 400), "lon": rng.normal(-71.1, 0.02, 400)})
    crimes.loc[[0, 399]], crimes.loc[7], crimes.loc[300, "lon"] = 0, -9999, 471
    for number, part in enumerate([crimes[:1], crimes[1:299], crimes[299:]]):
        part.to_parquet(tmp_path / "in" / f"{number}.parquet")
    assert run(k=1)["unlocated"] == 4
    written = pd.read_parquet(tmp_path / "out")
    np.testing.assert_allclose(written["dist_m"], geo.cluster(crimes, 1).layer["dist_m"], atol=1e-3)
    assert run(k=1, keep_zeros=True, overwrite=True)["unlocated"] == 2


def test_the_legend_of_a_sampled_map_totals_all_the_rows(run, pings, tmp_path, monkeypatch):
    monkeypatch.setattr("geocluster.workflow.on_dask.steps._MAPPED_ROWS", 50)
    pings[::100].to_parquet(tmp_path / "in" / "pings.parquet")
    run(k=1, map=tmp_path / "map.svg")
    assert "0 (600)" in (tmp_path / "map.svg").read_text(encoding="utf-8")
