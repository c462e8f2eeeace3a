import _thread
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.contract import scatter

import geocluster as geo
from geocluster.algorithms.kmeans.search import LocalSearch
from geocluster.threads import map_threads, use_threads

LONLAT = scatter(np.random.default_rng(0), (180, 50), 5e6, 80_000)


@pytest.mark.parametrize("estimator", [geo.KMeans, geo.KMedians])
def test_any_number_of_threads_and_concurrent_fits_give_the_same_bits(estimator):
    def fit(n_jobs):
        return estimator(12, order="lonlat", n_jobs=n_jobs).fit(LONLAT)

    alone = fit(1)
    with ThreadPoolExecutor(3) as pool:
        for model in pool.map(fit, [2, 5, None]):
            assert (model.labels_ == alone.labels_).all()
            assert (model.cluster_centers_ == alone.cluster_centers_).all()
            assert model.inertia_ == alone.inertia_


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system has no fork.")
def test_a_forked_child_fits_alike():
    script = """
import os, numpy as np, geocluster as geo
rows = np.random.default_rng(0).uniform(-60, 60, (70_000, 2))
def fit(): return geo.KMeans(4, order="lonlat", n_jobs=2).fit(rows).inertia_
before = fit()
if os.fork() == 0:
    os._exit(0 if fit() == before else 1)
raise SystemExit(os.wait()[1] != 0)
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=300).returncode == 0


def test_ctrl_c_stops_a_fit(monkeypatch, request):
    # A process started in the background ignores Ctrl-C.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    advance, calls = LocalSearch.advance, []

    def interrupt_once(search, *arguments):
        calls.append(search)
        if len(calls) == 3:
            _thread.interrupt_main()
        advance(search, *arguments)

    monkeypatch.setattr(LocalSearch, "advance", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        geo.KMeans(12, order="lonlat", effort="high").fit(LONLAT)
    assert len(calls) <= 16


def test_an_error_on_any_thread_reaches_the_caller():
    for bad in range(4):
        with use_threads(3), pytest.raises(ZeroDivisionError):
            map_threads(lambda task, bad=bad: 1 / (task - bad), range(4))
