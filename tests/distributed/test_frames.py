"""`KMeans` and `KMedians` on Dask frames, with the scheduler in this process."""

import copy
import pickle

import geopandas
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.contract import assert_contract, awkward_jobs, distance_table, scatter, whole_globe

import geocluster
import geocluster as geo
from geocluster import KMeans, KMedians
from geocluster.errors import InputError

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")

BOTH = pytest.mark.parametrize("estimator", [KMeans, KMedians])


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def partitioned(lonlat, cuts, **columns):
    table = pd.DataFrame({"lon": lonlat[:, 0], "lat": lonlat[:, 1], **columns})
    bounds = [0, *cuts, len(table)]
    return dd.from_map(lambda start, stop: table[start:stop], bounds[:-1], bounds[1:], meta=table[:0])


def with_labels_computed(model):
    computed = copy.copy(model)
    computed.labels_ = model.labels_.compute().to_numpy()
    return computed


def clumps(n, seed=0, spread_m=2e6):
    return scatter(np.random.default_rng(seed), (180, 60), spread_m, n)


@BOTH
@settings(max_examples=25)
@given(job=awkward_jobs(), shares=st.lists(st.floats(0, 1), max_size=4))
def test_contract_holds_however_the_rows_are_cut(estimator, job, shares):
    lonlat, weights, k = job
    frame = partitioned(lonlat, sorted(int(share * len(lonlat)) for share in shares), w=weights)
    numbered = frame[["lon", "lat"]].rename(columns={"lon": 0, "lat": 1})
    model = estimator(k, order="lonlat").fit(numbered, sample_weight=frame["w"])
    assert_contract(with_labels_computed(model), lonlat, weights)


def test_all_the_partitions_together_say_whether_zero_is_a_place():
    lonlat = np.array([(0, 0), (-71.05, 42.36), (0.5, 0.7)])
    assert KMeans(1).fit(partitioned(lonlat, [2])).cluster_centers_.shape == (1, 2)
    with pytest.raises(InputError, match=r"exactly \(0, 0\) in row 1 "):
        KMeans(1).fit(partitioned(lonlat[[1, 0]], [1]))


@BOTH
def test_empty_skewed_and_sorted_partitions(estimator):
    lonlat = clumps(12_000)
    lonlat = lonlat[np.argsort(lonlat[:, 1])]
    weights = np.random.default_rng(1).integers(0, 4, len(lonlat)).astype(float)
    weights[3:40] = 0
    model = estimator(6).fit(partitioned(lonlat, [0, 3, 40, 40, 11_000], w=weights), sample_weight="w")
    assert_contract(with_labels_computed(model), lonlat, weights)
    assert model.inertia_ < 1.005 * estimator(6, order="lonlat").fit(lonlat, sample_weight=weights).inertia_


@BOTH
@pytest.mark.parametrize("k", [1, 2])
def test_clusters_as_wide_as_the_globe(estimator, k):
    rng = np.random.default_rng(2)
    lonlat = np.vstack([whole_globe(rng, 2000), clumps(1000, spread_m=9e6)])
    model = estimator(k, tol=0).fit(partitioned(lonlat, [1000]))
    assert_contract(with_labels_computed(model), lonlat)


def test_a_median_lands_on_a_heavy_place_among_many():
    lonlat, weights = clumps(20_000, spread_m=1e4), np.ones(20_000)
    weights[777] = 20_000
    model = KMedians(1).fit(partitioned(lonlat, [5000], w=weights), sample_weight="w")
    assert model.cluster_centers_.tolist() == [lonlat[777].tolist()]


def test_no_effort_is_the_textbook_iteration():
    lonlat = clumps(600)
    options = {"init": lonlat[[0, 0, 1, 2]], "effort": "none", "order": "lonlat", "tol": 0}
    expected = KMeans(4, **options).fit(lonlat)
    model = KMeans(4, **options).fit(partitioned(lonlat, [200]))
    np.testing.assert_allclose(model.history_[:3], expected.history_[:3], rtol=1e-9)
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-8)


@BOTH
def test_fixed_centres_stay_and_come_first(estimator):
    lonlat = clumps(2000)
    sites = [[10.0, -40.0], lonlat[0].tolist()]
    options = {"fixed_centers": sites, "order": "lonlat"}
    model = estimator(5, **options).fit(partitioned(lonlat, [700]))
    assert model.cluster_centers_[:2].tolist() == sites
    assert model.inertia_ < 1.005 * estimator(5, **options).fit(lonlat).inertia_
    assert estimator(2, **options).fit(partitioned(lonlat, [700])).cluster_centers_.tolist() == sites


def test_labels_are_lazy_and_line_up_with_the_frame(tmp_path):
    lonlat = clumps(900)
    for number, part in enumerate(np.split(lonlat, 3)):
        table = pd.DataFrame({"Longitude": part[:, 0], "Latitude": part[:, 1], "name": "x", "speed": 2.0})
        table.to_parquet(tmp_path / f"{number}.parquet")
    frame = dd.read_parquet(tmp_path)
    model = KMeans(4).fit(frame, sample_weight=frame.speed * 2)
    assert isinstance(model.labels_, dd.Series)
    labelled = frame.assign(fitted=model.labels_, predicted=model.predict(frame)).compute()
    nearest = distance_table(lonlat, model.cluster_centers_).argmin(axis=1)
    assert labelled["fitted"].tolist() == labelled["predicted"].tolist() == nearest.tolist()
    assert (pickle.loads(pickle.dumps(model)).predict(labelled) == nearest).all()


def test_a_projected_geopandas_frame():
    dask_geopandas = pytest.importorskip("dask_geopandas")
    lonlat = scatter(np.random.default_rng(0), (-1, 52), 1e5, 500)
    layer = geopandas.GeoDataFrame(
        {"w": np.arange(500)}, geometry=geopandas.points_from_xy(*lonlat.T), crs=4326
    )
    frame = dask_geopandas.from_geopandas(layer.to_crs(3857), npartitions=3)
    model = KMeans(3).fit(frame, sample_weight="w")
    assert_contract(with_labels_computed(model), lonlat, np.arange(500.0))
    assert model.predict(frame.geometry).compute().tolist() == model.labels_.compute().tolist()


@BOTH
@pytest.mark.parametrize("n_axes", [1, 4])
def test_plain_columns(estimator, n_axes):
    rows = np.random.default_rng(0).normal(size=(900, n_axes)) + 9 * (np.arange(900) % 3)[:, None]
    frame = dd.from_pandas(pd.DataFrame(rows).assign(w=2), npartitions=2)
    model = estimator(3, metric="euclidean").fit(frame, sample_weight="w")
    assert model.inertia_ == pytest.approx(2 * estimator(3, metric="euclidean").fit(rows).inertia_, rel=1e-8)


@BOTH
def test_a_leap_that_raises_the_objective_gives_way_to_the_plain_step(estimator):
    from geocluster.algorithms.distributed.frames import FramePartitions, Reader
    from geocluster.algorithms.distributed.steps import PartitionedSteps

    lonlat = clumps(500)
    model = estimator(3, order="lonlat", init=lonlat[:3], effort="none").fit(lonlat)
    space, job = model.space_, model._job(lambda: None)
    steps = PartitionedSteps(
        job, space, FramePartitions(partitioned(lonlat, [9]), None, Reader(space, None, 1), 2)
    )
    steps.assign(job.init)
    steps.assign(space.embed(*(lonlat[:3] - 20).T * [[1], [0.9]]))
    assert steps.sums.objective(model.power).sum() == pytest.approx(model.history_[0], rel=1e-3)


def test_sums_are_the_same_in_parts_and_stop_growing():
    from geocluster.algorithms.distributed.sums import merge_sums, sum_points

    space = KMeans(1, order="lonlat").fit([(0, 0)]).space_
    lonlat = whole_globe(np.random.default_rng(0), 800_000)
    centers = space.embed(*lonlat[:2].T)

    def sums(rows):
        return sum_points(space, centers, 2, space.embed(*rows.T), np.ones(len(rows)))

    parts = [sums(rows) for rows in np.split(lonlat, 4)]
    whole, merged = sums(lonlat), merge_sums(parts)
    assert merged.keys.tolist() == whole.keys.tolist()
    assert merged.fingerprint == whole.fingerprint
    np.testing.assert_allclose(merged.objective(2), whole.objective(2), rtol=1e-9)
    assert len(merged.keys) < 2 * len(parts[0].keys)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [("lat", 95, "past 90"), ("lon", np.nan, "missing"), ("w", -1, "negative"), ("w", np.nan, "missing")],
)
def test_a_bad_row_is_named_with_its_partition(tmp_path, column, value, message):
    for number in range(6):
        table = pd.DataFrame(
            {"lon": np.arange(100.0, 110), "lat": 5.0, "w": 1.0} | dict.fromkeys("abcdefgh", 0)
        )
        table.loc[7, column] = value if number == 4 else 1
        table.to_parquet(tmp_path / f"{number}.parquet")
    with pytest.raises(InputError, match=f"In partition 4: .*{message}.* row 7"):
        KMeans(2).fit(dd.read_parquet(tmp_path), sample_weight="w")


def test_too_little_data():
    lonlat = np.array([[180, 5], [-180, 5], [3, 90], [77, 90.0]])
    with pytest.raises(InputError, match="has 2 distinct places"):
        KMeans(3).fit(partitioned(lonlat, [1, 3]))
    with pytest.raises(InputError, match="nothing to cluster"):
        KMeans(1).fit(partitioned(lonlat, [1], w=0), sample_weight="w")


@pytest.mark.parametrize(
    ("use", "name"),
    [
        (lambda frame: KMeans(2, balanced=True).fit(frame), "balanced"),
        (lambda frame: KMeans(None, max_radius="5km").fit(frame), "max_radius"),
        (lambda frame: KMeans(None).fit(frame), "k=None"),
        (lambda frame: KMedians(2, metric="cityblock").fit(frame), "cityblock"),
        (lambda frame: KMedians(2, metric=lambda a, b: 0).fit(frame), "a function"),
        (lambda frame: KMeans(2).fit(frame, sample_weight=np.ones(9)), "sample_weight"),
        (lambda frame: KMeans(2).fit(frame, sample_weight=frame.lat[frame.lat.index > 0]), "other rows"),
        (lambda frame: KMeans(2).fit(frame.to_dask_array()), "from_dask_array"),
        (lambda frame: KMeans(2).fit(frame).transform(frame), "only fit and predict"),
        (lambda frame: geo.DBSCAN(eps=10).fit(frame), "DBSCAN"),
        (lambda frame: geo.KMedoids(2).fit(frame), "KMedoids"),
    ],
)
def test_what_cannot_be_distributed_is_refused_by_name(use, name):
    with pytest.raises(InputError, match=name):
        use(partitioned(clumps(9), [4]))


@pytest.mark.parametrize(
    "call",
    [
        lambda frame: geocluster.cluster(frame, k=2),
        lambda frame: geocluster.cluster(frame, k=2, order="lonlat"),
        lambda frame: geocluster.cluster(frame, k=2, metric="euclidean"),
        lambda frame: geocluster.cluster(frame.compute(), k=2).assign(frame),
        lambda frame: geocluster.choose_k(frame),
        lambda frame: geocluster.mean_center(frame, order="lonlat"),
    ],
)
def test_nothing_collects_a_frame_silently(call):
    frame = dd.from_pandas(pd.DataFrame({"lon": np.arange(9.0), "lat": 5.0}), npartitions=2)
    with pytest.raises(InputError, match="Dask collection"):
        call(frame)
