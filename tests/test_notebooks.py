"""Each notebook runs and is saved with its pictures, and the example script draws its map."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from jupyter_client import KernelManager
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def invent_fetched_data(folder):
    """Stand-ins for the public data that isn't shipped, each with one planted cluster."""
    folder.mkdir(exist_ok=True)
    rng, months = np.random.default_rng(0), pd.period_range("2016-02", "2019-01", freq="M").astype(str)
    places = np.vstack([rng.uniform(-0.1, 0.1, (1500, 2)), rng.normal(0, 0.002, (150, 2))])
    events = pd.DataFrame(np.add(places, (-2.25, 53.5)), columns=["Longitude", "Latitude"])
    events["Month"] = [*rng.choice(months, 1500), *rng.choice(months[-12:], 150)]
    events.to_csv(folder / "manchester_burglaries.csv.gz", index=False)
    tracts = pd.DataFrame(rng.uniform((42, -77), (43, -76), (100, 2)), columns=["lat", "lon"])
    tracts = tracts.assign(population=4000, cases=rng.poisson(np.where(tracts.lat < 42.1, 12, 2)))
    tracts.to_csv(folder / "new_york_leukemia.csv", index_label="tract")


@pytest.fixture(scope="module")
def run_cells(tmp_path_factory):
    """Run a notebook beside a copy of data/. They share a kernel, emptied each time, to import only once."""
    folder = tmp_path_factory.mktemp("checkout")
    shutil.copytree(ROOT / "data", folder / "data")
    (folder / "notebooks").mkdir()
    invent_fetched_data(folder / "data" / "fetched")
    kernel = KernelManager()
    kernel.start_kernel(cwd=folder / "notebooks")

    def run(notebook):
        reset = f"%reset -f\n__import__('tempfile').tempdir = {str(folder)!r}"
        notebook.cells.insert(0, nbformat.v4.new_code_cell(reset))
        client = NotebookClient(notebook, km=kernel, timeout=600)
        try:
            return client.execute()
        finally:
            client.kc.stop_channels()

    yield run
    kernel.shutdown_kernel(now=True)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def count_pictures(notebook):
    return sum("image/png" in json.dumps(output) for output in outputs(notebook))


@each_notebook
def test_it_runs_and_draws_the_pictures_that_it_was_saved_with(path, run_cells):
    saved, fresh = nbformat.read(path, 4), run_cells(nbformat.read(path, 4))
    assert count_pictures(fresh) == count_pictures(saved) > 0
    assert not [output.text for output in outputs(fresh) if "Warning" in output.get("text", "")]


@each_notebook
def test_it_was_saved_from_a_clean_run(path):
    notebook = nbformat.read(path, 4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert not [out for out in outputs(notebook) if out.output_type == "error" or out.get("name") == "stderr"]


def test_the_script_exports_a_map(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["export_map.py", str(tmp_path / "map.pdf")])
    runpy.run_path(str(ROOT / "examples" / "export_map.py"), run_name="__main__")
    assert (tmp_path / "map.pdf").read_bytes().startswith(b"%PDF")
