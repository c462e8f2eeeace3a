"""HiGHS writes to standard output from C++ on this problem, unless it is guarded."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import geocluster as geo
from geocluster.algorithms.solvers import highs

CASES = Path(__file__).parents[1] / "fixtures" / "cases"
HOMES, SITES = CASES / "solver_homes.csv", CASES / "solver_sites.csv"
OPTIONS = {"k": 3, "weight": "w", "goal": "coverage", "radius": "30km", "max_weight": 3649.684}


def test_the_command_prints_only_its_json():
    flags = "--method sites -k 3 --weight w --goal coverage --radius 30km --max-weight 3649.684 --json"
    command = [sys.executable, "-m", "geocluster", "run", HOMES, "--candidates", SITES, *flags.split()]
    assert json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["k"] == 3


def test_threads_that_solve_at_once_lose_none_of_their_own_output(capfd, monkeypatch):
    solve, calls = highs.milp, []

    def talkative(*arguments, **options):
        calls.append(os.write(1, b"mine\n"))
        return solve(*arguments, **options)

    monkeypatch.setattr(highs, "milp", talkative)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: geo.cluster(HOMES, method="sites", candidates=SITES, **OPTIONS), range(3)))
    os.write(1, b"done\n")
    assert len(calls) >= 3
    assert capfd.readouterr().out == "mine\n" * len(calls) + "done\n"


def test_standard_output_comes_back_after_an_error(capfd):
    with pytest.raises(ValueError, match="finite"):
        highs.quiet_milp([float("nan")])
    os.write(1, b"done\n")
    assert capfd.readouterr().out == "done\n"
