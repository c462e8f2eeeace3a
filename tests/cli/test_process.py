"""The program as a process: start-up, interruption and pipes."""

import subprocess
import sys

import numpy as np
import pytest
from support.command_line import geocluster


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "geocluster", "run", "--help"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numba", "cartopy", "pandas", "numpy", "matplotlib", "sklearn"}


def test_no_arguments_show_the_commands():
    finished = geocluster("")
    assert finished.code == 2
    assert "choose-k" in finished.err


def test_ctrl_c_leaves_one_line_and_no_file(folder, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("geocluster.algorithms.kmeans.method.fit", interrupt)
    finished = geocluster("run shops.csv -k 3 -o out.csv")
    assert (finished.code, finished.err.strip()) == (130, "geocluster: interrupted.")
    assert [path.name for path in folder.iterdir()] == ["shops.csv"]


@pytest.mark.filterwarnings("default")
def test_a_warning_is_one_line():
    np.savetxt("many.txt", np.random.default_rng(0).uniform(0, 9, (500, 2)))
    finished = geocluster("run many.txt --order latlon -k 9 --max-iter 1 --effort none")
    assert finished.code == 0
    assert finished.err.splitlines()[-1].startswith("Warning: The centres were still moving")


def test_a_closed_pipe_is_silent():
    command = [sys.executable, "-m", "geocluster", "run", "shops.csv", "-k", "2", "-o", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"pipe" not in process.stderr.read().lower()
    assert process.returncode == 1
