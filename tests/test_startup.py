import os
import subprocess
import sys
from pathlib import Path

import pytest

LIST_MODULES = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
TINY_JOB = "import geocluster as geo; print(round(geo.distance((0, 0), (0, 1), order='latlon')))"


def run(script, **environment):
    return subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=True,
    )


@pytest.mark.parametrize("start", ["import geocluster", "from geocluster.cli import main; main(['--help'])"])
def test_starting_loads_nothing_heavy(start):
    loaded = set(run(f"{LIST_MODULES}; {start}").stderr.split())
    assert "geocluster" in loaded
    assert not loaded & {"numba", "cartopy", "matplotlib", "sklearn", "pandas"}


def test_a_plain_job_loads_only_what_it_needs(tmp_path):
    source = Path(__file__).parents[1] / "data" / "world_cities.shp"
    job = ["run", str(source), "-k", "12", "-o", str(tmp_path / "out.gpkg"), "--overwrite"]
    script = f"{LIST_MODULES}; from geocluster.cli import main; main({job})"
    run(script)  # The first run may have to compile.
    loaded = set(run(script).stderr.split())
    assert "geocluster.algorithms.kmeans.method" in loaded
    assert not loaded & {"sklearn", "matplotlib", "scipy.spatial", "scipy.sparse", "scipy.linalg"}


def test_only_the_first_process_compiles_and_it_says_so(tmp_path):
    first, second = (run(TINY_JOB, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert first.stderr.count("Compiling") == 1
    assert (second.stdout, second.stderr) == ("111319\n", "")


def test_kernels_work_where_no_folder_is_writable():
    # Permissions don't bind root, so the folders are refused where numba tests them.
    read_only = """
from numba.core import caching
def refuse(self): raise PermissionError
caching._CacheLocator.ensure_cache_path = refuse
"""
    result = run(read_only + TINY_JOB)
    assert result.stdout == "111319\n"
    assert "Compiling" in result.stderr
