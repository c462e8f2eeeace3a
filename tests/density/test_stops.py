from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from support.command_line import succeed
from support.contract import ORIGINS, WGS84, distance_table
from support.graphs import same_partition

import geocluster as geo

START = pd.Timestamp("2024-03-30 20:00", tz="Europe/Oslo")


def track(seed, origin, n=150):
    """Fixes that stand and drive by turns, with repeated times and silences."""
    rng = np.random.default_rng(seed)
    way = (rng.choice([15, 200], n, p=[0.8, 0.2]) * np.exp(2j * np.pi * rng.random(n))).cumsum()
    lon, lat, _ = WGS84.fwd(
        [origin[0]] * n, [origin[1]] * n, np.angle(way, deg=True).tolist(), np.abs(way).tolist()
    )
    return pd.DataFrame({"lon": lon, "lat": lat, "seconds": rng.choice([0, 30, 60, 90, 2000], n).cumsum()})


def plain_loop(fixes, radius_m, least, max_gap=np.inf):
    lon, lat, times = (fixes[name].tolist() for name in ("lon", "lat", "seconds"))
    labels, periods, first = np.full(len(fixes), -1), [], 0
    for fix in range(1, len(fixes) + 1):
        is_silent = fix == len(fixes) or times[fix] - times[fix - 1] > max_gap
        if is_silent or WGS84.inv(lon[first], lat[first], lon[fix], lat[fix])[2] > radius_m:
            if (end := times[fix - is_silent]) - times[first] >= least:
                labels[first:fix] = len(periods)
                periods.append((times[first], end))
            first = fix
    return labels, periods


@given(
    st.integers(0, 999),
    st.sampled_from(ORIGINS),
    st.sampled_from([1, 2, 150]),
    st.sampled_from([0, 120, 3000]),
    st.sampled_from([None, 0, 90]),
)
def test_it_is_a_plain_loop_on_pyproj_distances(seed, origin, n, least, max_gap):
    fixes = track(seed, origin, n)
    # At a real distance, only pyproj can tell.
    radius_m = (
        WGS84.inv(fixes.lon[0], fixes.lat[0], fixes.lon[min(n - 1, 3)], fixes.lat[min(n - 1, 3)])[2] or 50
    )
    labels, periods = plain_loop(fixes, radius_m, least, np.inf if max_gap is None else max_gap)
    shuffled = fixes.iloc[np.argsort(fixes.seconds * 7919 % 1009, kind="stable")]
    model = geo.Stops(f"{radius_m}m", least, time="seconds", max_gap=max_gap, nodata=False).fit(shuffled)
    assert model.labels_.tolist() == labels[shuffled.index].tolist()
    assert list(zip(model.start_, model.end_, strict=True)) == periods
    if periods:
        near = distance_table(model.cluster_centers_, model.cluster_centers_) <= radius_m
        assert same_partition(model.place_, connected_components(near)[1])


@pytest.fixture
def vans():
    """Two vans, by minutes. Both wait at a depot on 180°, and the first calls at a shop and comes back."""
    calls = {
        "a": [(0, 0), (0, 10), (1, 30), (2, 31), (2, 35), (1, 41), (0, 50), (0, 60)],
        "b": [(0, 5), (0, 20), (3, 25)],
    }
    rows = [
        (van, -17.0, (180 + step / 100 + 180) % 360 - 180, START + pd.Timedelta(minutes=minute))
        for van in calls
        for step, minute in calls[van]
    ]
    return pd.DataFrame(rows, columns=["van", "lat", "lon", "when"])


def stops(vans, **options):
    return geo.cluster(
        vans, method="stops", time="when", by="van", min_duration=timedelta(minutes=10), **options
    )


def test_stops_and_their_places(vans):
    result = stops(vans)
    assert result.labels.tolist() == [0, 0, -1, 1, 1, -1, 2, 2, 3, 3, -1]
    centers, places = result.centers, result.places()
    assert centers.duration.tolist() == [1800, 600, 600, 1200] and centers.place.tolist() == [0, 1, 0, 0]
    assert centers.end.tolist() == [START + pd.Timedelta(minutes=each) for each in (30, 41, 60, 25)]
    assert places[["visits", "duration", "tracks"]].to_numpy().tolist() == [[3, 3600, 2], [1, 600, 1]]
    assert geo.distance(places, [(180, -17), (-179.98, -17)], order="lonlat").max() < 1e-3


def test_a_bundle_and_edits_keep_the_times_right(vans, tmp_path):
    (result := stops(vans, max_gap=timedelta(hours=1))).save_bundle(tmp_path / "out.gpkg")
    loaded, kept = geo.load(tmp_path / "out.gpkg"), ["duration", "place", "n"]
    assert (
        loaded.centers[kept].equals(result.centers[kept]) and (loaded.centers.end == result.centers.end).all()
    )
    loaded.layer.loc[5, "cluster"] = 1
    assert loaded.centers.duration.tolist() == [1800, 1140, 600, 1200]
    result.layer = result.layer[result.layer.cluster >= 0]
    assert result.centers.duration.tolist() == [1800, 600, 600, 1200]


def test_a_new_fix_joins_the_stop_of_its_own_time_and_track(vans):
    result, new = stops(vans), vans.iloc[[0, 0, 0, 8, 3]]
    new = new.assign(when=START + pd.to_timedelta([25, 55, 45, 22, 5], unit="min"))
    assert result.assign(new).cluster.tolist() == [0, 2, -1, 3, -1]
    assert result.assign(vans).cluster.tolist() == result.labels.tolist()


def test_one_fix_and_mixed_tracks(vans, caplog, tmp_path):
    lone = geo.cluster(vans[:1], method="stops", time="when")
    assert lone.n_clusters == len(lone.places()) == 0 and "No stop" in caplog.text
    geo.cluster(vans.assign(when=START), method="stops", time="when")
    assert "several tracks" in caplog.text
    with pytest.raises(geo.InputError, match="needs time="):
        geo.cluster(vans, method="stops")
    with pytest.raises(geo.InputError, match="'stops'"):
        geo.cluster(vans, 2).places()


def test_the_command_line(vans, tmp_path):
    vans.to_csv(tmp_path / "in.csv", index=False)
    flags = f"--by van --radius 50m --min-duration 10min --max-gap 15min --stop-places {tmp_path}/places.csv"
    succeed(f"run {tmp_path}/in.csv --method stops --time when {flags}")
    assert pd.read_csv(tmp_path / "places.csv").duration.tolist() == [2400, 600]
