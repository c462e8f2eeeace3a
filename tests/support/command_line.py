"""Run the command line inside the test's process, and make small inputs for it."""

import logging
import shlex
import sys
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from pyproj import Geod

from geocluster.cli import main

DATA = Path(__file__).resolve().parents[2] / "data"
WGS84 = Geod(ellps="WGS84")
TOWNS = {"Suva": (179.9, -17.0), "Oslo": (10.7, 59.9), "Pole": (40.0, -89.9)}


class Finished(NamedTuple):
    code: int
    out: str
    err: str


def geocluster(command):
    """Run one command. Notices are in `err`, as they are in a terminal."""
    out, err = StringIO(), StringIO()
    logger = logging.getLogger("geocluster")
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as exit_info:
        logger.addHandler(handler := logging.StreamHandler(sys.stderr))
        try:
            main(shlex.split(command))
        finally:
            logger.removeHandler(handler)
    return Finished(exit_info.value.code, out.getvalue(), err.getvalue())


def succeed(command):
    finished = geocluster(command)
    assert finished.code == 0, finished.err
    return finished


def shops():
    """Twelve, ten and eight shops within 30 km of three towns: across 180°, in Norway and round a pole."""
    rng = np.random.default_rng(0)
    town = np.repeat(list(TOWNS), [12, 10, 8])
    origins = np.array([TOWNS[name] for name in town])
    lon, lat, _ = WGS84.fwd(*origins.T, rng.uniform(0, 360, 30), rng.uniform(1_000, 30_000, 30))
    return pd.DataFrame({"town": town, "sales": rng.integers(1, 9, 30), "lat": lat, "lon": lon})


def metres_to_centers(rows, centers):
    """pyproj's table of distances, from each row to each centre. Both have `lat` and `lon`."""
    pairs = np.broadcast_arrays(
        rows.lon.to_numpy()[:, None],
        rows.lat.to_numpy()[:, None],
        centers.lon.to_numpy(),
        centers.lat.to_numpy(),
    )
    return WGS84.inv(*pairs)[2]
