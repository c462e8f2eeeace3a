"""Options past a stated limit are refused at once, and a fit that finds nothing says what would."""

import itertools
import re

import pytest
from support.command_line import DATA, geocluster, shops

import geocluster as geo


@pytest.mark.parametrize("ks", [range(2, 10**15), itertools.count(2)])
def test_too_many_values_of_k(ks):
    with pytest.raises(geo.InputError, match="At most 1,000 values"):
        geo.choose_k(shops(), ks)


@pytest.mark.parametrize(
    ("flags", "limit"),
    [("choose-k --range 2:99999999999999999999999", "1,000"), ("run -k 2 --n-init 1000000000", "10,000")],
)
def test_the_command_line_names_the_limit(flags, limit):
    finished = geocluster(f"{flags} {DATA / 'sixteen_points.csv'}")
    assert finished.code == 2
    assert limit in finished.err


@pytest.mark.parametrize(
    "options",
    [
        {"method": "dbscan", "eps": "1m", "min_samples": 4},
        {"method": "dbscan", "eps": 1e-6, "min_samples": 4, "metric": "euclidean"},
        {"method": "dbscan", "eps": "1m", "min_samples": 25},
        {"method": "hdbscan", "min_cluster_size": 20, "min_samples": 4},
    ],
)
def test_all_noise_names_a_radius_that_finds_clusters(options, caplog):
    assert geo.cluster(shops(), **options).n_clusters == 0
    first, half = re.search(r"Every row is noise.*eps=(\S+), and .* about (\S+)\.$", caplog.text).groups()
    again = {
        "method": "dbscan",
        "min_samples": options["min_samples"],
        "metric": options.get("metric", "geodesic"),
    }
    assert geo.cluster(shops(), eps=first, **again).n_clusters > 0
    assert (geo.cluster(shops(), eps=half, **again).labels >= 0).mean() >= 0.5


def test_all_noise_for_want_of_rows(caplog):
    geo.cluster(shops(), method="dbscan", eps="1km", min_samples=31)
    assert "all together count 30, under min_samples" in caplog.text
