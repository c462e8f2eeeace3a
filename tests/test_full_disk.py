"""With too little room, each format is written whole, or fails plainly and leaves the previous file.

A limit on the size of files stands in for a full disk. It binds a whole process, so a child does the writing.
"""

import gc
import os
import re
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import geocluster as geo
from geocluster.errors import InputError
from geocluster.layers import open_layer, write_layer

resource = pytest.importorskip("resource")

LAYERS = ["shp", "zip", "gpkg", "fgb", "parquet", "geojson", "geojsonl", "kml", "csv", "tsv", "xlsx"]


def places(n_rows, seed):
    return open_layer(np.random.default_rng(seed).uniform(1, 50, (n_rows, 2)), order="lonlat")


def without_times(path):
    if path.suffix == ".gpkg":
        with closing(sqlite3.connect(path)) as database:
            return sorted(re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+Z", "", line) for line in database.iterdump())
    if path.suffix in (".zip", ".xlsx"):
        with zipfile.ZipFile(path) as archive:
            return {name: archive.read(name) for name in archive.namelist() if name != "docProps/core.xml"}
    return path.read_bytes()


def sweep(folder, write, n_sizes=12):
    """Call `write` under rising limits, each time with the files that `folder` has now."""
    before = {path: path.read_bytes() for path in folder.iterdir()}
    write()
    whole = {path: without_times(path) for path in folder.iterdir()}
    sizes = [path.stat().st_size for path in whole]
    limits = {*np.linspace(0, max(sizes), n_sizes, dtype=int).tolist(), *(size - 1 for size in sizes)}
    usual, outcomes = resource.getrlimit(resource.RLIMIT_FSIZE), set()
    for limit in [*sorted(limits), 20 * max(sizes) + 10**6]:  # Setting a PDF takes a copy of a font.
        for path in folder.iterdir():
            path.unlink()
        for path, data in before.items():
            path.write_bytes(data)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
        try:
            write()
            message = None
        except InputError as error:
            message = str(error)
        gc.collect(1)  # A file that was left open would complain now.
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        if message is None:
            assert {path: without_times(path) for path in folder.iterdir()} == whole, (folder, limit)
        else:
            assert re.fullmatch(r"Can't write .*", message), message
            assert {path: path.read_bytes() for path in folder.iterdir()} == before, (folder, limit)
        outcomes.add(message is None)
    assert outcomes == {True, False}, folder


def sweep_layers(root):
    for extension in LAYERS:
        for n_rows, replaces in ((2, False), (400, False), (400, True)):
            (folder := root / f"{extension}-{n_rows}-{replaces}").mkdir()
            if replaces:
                write_layer(places(n_rows, 0), folder / f"a.{extension}")
            sweep(folder, partial(write_layer, places(n_rows, 1), folder / f"a.{extension}"))
    for extension in ("gpkg", "xlsx", "zip"):
        (folder := root / f"{extension}-named").mkdir()
        write_layer(places(400, 0), path := folder / f"a.{extension}")
        sweep(folder, partial(write_layer, places(400, 1), path, layer="more"), n_sizes=6)


def sweep_bundles(root):
    result = geo.cluster(places(300, 0).coordinates, k=3, order="lonlat", effort="none")
    sweep(root, partial(result.save_bundle, root / "a.gpkg"), n_sizes=20)


def sweep_reports(root):
    result = geo.cluster(
        np.random.default_rng(0).integers(0, 3, (9, 2)).astype(str), k=1, method="kmedoids", metric="hamming"
    )
    for extension in ("html", "pdf"):
        (folder := root / extension).mkdir()
        (path := folder / f"a.{extension}").write_text("old")
        sweep(folder, partial(result.save_report, path), n_sizes=3)


def sweep_figures(root):
    import matplotlib
    from matplotlib.figure import Figure

    from geocluster.maps import save_figure

    matplotlib.rcParams["svg.hashsalt"] = "the same each time"
    (figure := Figure((2, 2))).add_axes((0, 0, 1, 1)).plot([0, 1, 0])
    for extension in ("png", "svg", "pdf"):
        (folder := root / extension).mkdir()
        (path := folder / f"a.{extension}").write_text("old")
        sweep(folder, partial(save_figure, figure, path), n_sizes=4)


@pytest.mark.parametrize("kind", ["layers", "bundles", "figures", "reports"])
def test_every_format_is_whole_or_not_written(tmp_path, kind):
    finished = subprocess.run([sys.executable, __file__, kind, tmp_path], capture_output=True, text=True)
    said = [line for line in finished.stderr.splitlines() if not line.startswith("Compiling geocluster")]
    assert (finished.returncode, said) == (0, [])


@pytest.mark.parametrize(
    ("flags", "unbuffered"), [("-o -", "1"), ("-o - --centers c.csv", ""), ("--json", "1")]
)
def test_standard_output_is_never_cut_short_in_silence(tmp_path, flags, unbuffered):
    write_layer(places(30, 0), tmp_path / "in.csv")
    geo.cluster(tmp_path / "in.csv", k=2)  # The child has no room to cache its kernels.
    command = [sys.executable, "-B", "-m", "geocluster", "run", "in.csv", "-k", "2", *flags.split()]
    with (tmp_path / "out").open("wb") as file:
        finished = subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            stdout=file,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400, 400)),
        )
    [line] = (line for line in finished.stderr.splitlines() if not line.startswith("Compiling"))
    assert finished.returncode == 1
    assert re.fullmatch(r"geocluster: .*File too large\.", line)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out"]


if __name__ == "__main__":
    {"layers": sweep_layers, "bundles": sweep_bundles, "figures": sweep_figures, "reports": sweep_reports}[
        sys.argv[1]
    ](Path(sys.argv[2]))
