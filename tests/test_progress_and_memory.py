import io
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

import geocluster as geo
from geocluster import memory, notices
from geocluster.notices import progress_bar

PLACES = np.random.default_rng(0).uniform(-60, 60, (300, 2))


class Screen(io.StringIO):
    is_terminal = True

    def isatty(self):
        return self.is_terminal

    def wait_for(self, text):
        deadline = time.monotonic() + 20
        while text not in self.getvalue():
            assert time.monotonic() < deadline, self.getvalue()
            time.sleep(0.002)


@pytest.fixture
def watch(monkeypatch):
    """pytest puts its own standard error back after the fixtures, so the test itself calls this."""

    def begin(quiet_s=0):
        monkeypatch.setattr(sys, "stderr", screen := Screen())
        monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
        monkeypatch.setattr(notices, "_QUIET_SECONDS", quiet_s)
        monkeypatch.setattr(notices, "_REDRAW_SECONDS", 0.001)
        return screen

    return begin


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_slow_fit_shows_progress_only_on_a_terminal(watch, is_terminal):
    screen = watch()
    screen.is_terminal = is_terminal
    geo.KMeans(30, order="lonlat").fit(PLACES)
    assert ("kmeans" in screen.getvalue()) == is_terminal


def test_a_quick_job_shows_nothing(watch):
    screen = watch(quiet_s=3600)
    geo.cluster(PLACES, 3, order="lonlat")
    assert screen.getvalue() == ""


@pytest.mark.parametrize(
    ("call", "name", "shown"),
    [("save_map", "a.png", "Drawing"), ("save_bundle", "a.gpkg", "bundle"), ("save", "a.gpkg", "Writing")],
)
def test_a_stage_with_no_steps_shows_too(watch, tmp_path, call, name, shown):
    result = geo.cluster(PLACES.repeat(50, axis=0), 3, order="lonlat")
    screen = watch()
    getattr(result, call)(tmp_path / name)
    assert shown in screen.getvalue()


def test_stages_share_one_line_which_is_cleared_even_after_an_error(watch):
    screen, n_threads = watch(), threading.active_count()
    with pytest.raises(ZeroDivisionError), progress_bar("Job"):
        screen.wait_for("Job [")
        with progress_bar("Groups", 4, "group") as groups, progress_bar("Fit"):
            groups.update(3)
            screen.wait_for("3/4")
            raise ZeroDivisionError
    assert "\n" not in screen.getvalue()
    assert screen.getvalue().split("\r")[-2].isspace()
    assert threading.active_count() <= n_threads + 1  # tqdm keeps one of its own.


def test_a_program_can_ask_for_lines(watch, monkeypatch):
    screen = watch()
    monkeypatch.setenv("GEOCLUSTER_PROGRESS", "1")
    with progress_bar("Groups", 4) as groups:
        groups.update()
        screen.wait_for("progress: 1/4 Groups\n")


@pytest.mark.skipif(not psutil.LINUX, reason="Only Linux has these caps.")
def test_a_job_past_a_cap_on_memory_is_refused():
    script = """
import numpy, psutil, geocluster as geo
geo.FuzzyCMeans(2, order="lonlat").fit(numpy.eye(2))
process = psutil.Process()
process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 10**9,) * 2)
try:
    geo.FuzzyCMeans(2000, order="lonlat").fit(numpy.random.default_rng(0).random((100_000, 2)))
except geo.InputError as error:
    print(error)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "GB of memory" in run.stdout


@pytest.mark.skipif(not psutil.LINUX, reason="Only Linux has these caps.")
def test_the_tightest_control_group_counts(monkeypatch, tmp_path):
    caps = {"own": "max\n", "parent": f"{psutil.Process().memory_info().rss + 10**8}\n"}
    for name, text in caps.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "_cap_files", lambda: [tmp_path / name for name in caps])
    memory.require_memory(1e7, "A table", "")
    with pytest.raises(geo.InputError, match=r"needs 0\.2 GB of memory, and 0\.1 GB is free"):
        memory.require_memory(2e8, "A table", "")
