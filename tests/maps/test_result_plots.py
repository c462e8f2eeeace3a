from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib import dates
from support.scenes import drawn, texts

from geocluster.errors import InputError
from geocluster.maps import plot_gains, plot_profiles, plot_timeline


def test_profiles_are_shaded_by_z_score_and_labelled_in_their_own_units():
    ax = plot_profiles(
        [[2, -1], [-2, np.nan]], [[1.2e6, "45%"], [0.5, np.nan]], ["$a$", "b"], names=["N", "S"]
    )
    assert texts(ax, "mean") == ["1.2M", "45%", "0.5", ""]
    assert ax.collections[0].get_array().tolist() == [[2, -1], [-2, None]]
    assert ax.collections[0].get_clim() == (-2, 2)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["N", "S"]


@pytest.mark.parametrize("shape", [(3, 1), (3, 20), (50, 2)])
def test_profiles_are_readable_at_any_size(shape):
    scores = np.random.default_rng(0).normal(size=shape)
    ax = plot_profiles(
        scores, 1e5 * scores, [f"a long name {i}" for i in range(shape[1])], colors=["red"] * 50
    )
    ax.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in (*drawn(ax, "mean"), *ax.get_yticklabels())]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert ax.figure.bbox.padded(1).count_contains(ax.get_tightbbox().corners()) == 4


@pytest.mark.parametrize("kind", [list, pd.Series, lambda times: times.tz_localize("Asia/Tokyo")])
def test_a_timeline_runs_from_each_clusters_first_row_to_its_last(kind):
    times = pd.to_datetime(["2020-03-01", "2020-04-01", "2020-01-01", None, "1990-01-01"])
    ax = plot_timeline(kind(times), [0, 0, 1, 1, -1], names=["Late", "Early"])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["Early (1)", "Late (2)"]
    assert drawn(ax, "spans")[0].get_segments()[1][:, 0] == pytest.approx(dates.date2num(times[:2]))


def test_many_clusters_in_time_are_set_out_by_size():
    labels = np.repeat(np.arange(60), np.arange(60) + 1)
    ax = plot_timeline(labels * 10.0, labels)
    assert [segment[0].tolist() for segment in drawn(ax, "spans")[0].get_segments()[:2]] == [[0, 1], [10, 2]]


def test_gains_give_each_steps_change():
    ax = plot_gains([1, 2, 3, 4], [np.inf, 4000, 3000, 2700], chosen=3, names="abcd")
    assert texts(ax, "gain") == ["4,000", "3,000\n−25.0%", "2,700\n−10.0%"]
    assert [len(bars) for bars in ax.containers] == [3, 1]


def test_arrays_that_do_not_match_are_refused():
    with pytest.raises(InputError, match="2 columns"):
        plot_profiles([[1]], [[1]], ["a", "b"])
    with pytest.raises(InputError, match="nothing to plot"):
        plot_timeline([1], [-1])
    with pytest.raises(InputError, match="2 counts of sites but 1"):
        plot_gains([1, 2], [1])
