"""Cluster and rewrite folders of Parquet on two workers of 1 GB each: time, memory, passes and bytes moved.

    python -m benchmarks.scale [--millions 5 50] [--method kmedians] [--folder DIR]

The inputs take 20 MB for each million rows, and an output more. `--folder` keeps the inputs for reuse.
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from distributed import get_task_stream

from benchmarks import workloads
from benchmarks.measure import print_header, print_row, timed
from geocluster import cluster
from geocluster.workflow.export import Export
from geocluster.workflow.on_dask.client import connect
from geocluster.workflow.on_dask.steps import run_on_dask
from geocluster.workflow.task import Request

K = 200
FILE_ROWS = 1_250_000
MOST_IN_MEMORY = 5_000_000
CHECKED_ROWS = 2_000
PASS_STEPS, SUMMARY_STEPS = ("survey", "summarise", "copy"), ("summarise", "_merge_present")


def write_pings(folder, n_rows):
    """Points scattered about 5 km around the GeoNames places, in no order."""
    folder.mkdir(parents=True, exist_ok=True)
    for start in range(0, n_rows, FILE_ROWS):
        if (path := folder / f"part-{start // FILE_ROWS:05}.parquet").exists():
            continue
        rng, size, places = np.random.default_rng(start), min(FILE_ROWS, n_rows - start), workloads.places()
        lon, lat = places[rng.integers(len(places), size=size)].T
        east, north = rng.normal(0, 0.045, (2, size))
        columns = {
            "id": start + np.arange(size),
            "lon": lon + east / np.cos(np.radians(lat)),
            "lat": lat + north,
        }
        pd.DataFrame(columns).to_parquet(path, use_dictionary=False)


def worker_facts(dask_worker):
    """The bytes that a worker has sent, its processor time, and the most memory that it has ever held."""
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return dask_worker.transfer_outgoing_bytes_total, time.process_time(), peak_bytes


def check_output(folder, summary):
    """Every row is there, and pyproj agrees with the labels and distances of some."""
    files = sorted(folder.glob("*.parquet"))
    assert sum(pq.read_metadata(file).num_rows for file in files) == summary["rows"]
    rows = pd.read_parquet(files[-1]).sample(CHECKED_ROWS, random_state=0)
    centers = pd.DataFrame(summary["clusters"])
    pairs = np.broadcast_arrays(rows[["lon"]], rows[["lat"]], centers["lon"], centers["lat"])
    table = workloads.WGS84.inv(*pairs)[2]
    assert (table.argmin(axis=1) == rows["cluster"]).all()
    assert np.abs(table.min(axis=1) - rows["dist_m"]).max() < 1e-3


def run(client, source, output, k, method):
    request, export = Request.check(source, k, method=method), Export({"output": str(output)}, {})
    return run_on_dask(source, request, export, overwrite=False, scheduler=client.scheduler.address).summary()


def measure(client, source, method):
    before = client.run(worker_facts)
    with tempfile.TemporaryDirectory(dir=source.parent) as scratch, get_task_stream(client) as stream:
        output = Path(scratch) / "out"
        seconds, summary = timed(lambda: run(client, source, output, K, method))
        check_output(output, summary)
    after = client.run(worker_facts)
    assert after.keys() == before.keys(), "A worker was restarted."
    sent_bytes, cpu_seconds, _ = np.sum([*after.values()], axis=0) - np.sum([*before.values()], axis=0)
    # Dask names a task after its function.
    steps = [str(task["key"]).partition("-")[0] for task in stream.data]
    summaries = [task for step, task in zip(steps, stream.data, strict=True) if step in SUMMARY_STEPS]
    n_passes = sum(step in PASS_STEPS for step in steps) / len(list(source.iterdir()))
    ratio = ""
    if summary["rows"] <= MOST_IN_MEMORY:
        in_memory = cluster(pd.read_parquet(source), K, method=method).model.inertia_
        ratio = f"{summary['objective'] / in_memory:.4f}"
    return (
        f"{summary['rows']:,}",
        f"{seconds:.1f}",
        f"{seconds / summary['rows'] * 1e6:.2f}",
        f"{cpu_seconds:.0f}",
        f"{n_passes:g}",
        f"{sum(task['nbytes'] for task in summaries) / 1e6:,.0f}",
        f"{max(task['nbytes'] for task in summaries) / 1e6:.1f}",
        f"{sent_bytes / 1e6:,.0f}",
        f"{max(peak for *_, peak in after.values()) / 1e6:,.0f}",
        ratio,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, nargs="+", default=[5, 50])
    parser.add_argument("--method", choices=["kmeans", "kmedians"], default="kmeans")
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        connect("local", workers=2, memory_limit="1GB") as client,
    ):
        warm_up = Path(scratch) / "warm-up"
        write_pings(warm_up, 20_000)
        (warm_up / "copy.parquet").hardlink_to(next(warm_up.iterdir()))
        run(client, warm_up, Path(scratch) / "out", 5, arguments.method)
        print_header(
            *(
                "Rows",
                "Seconds",
                "Seconds per million",
                "Workers' CPU seconds",
                "Passes, with writing",
                "Summaries made, MB",
            ),
            *("Largest, MB", "Sent by workers, MB", "Worker's peak, MB", "Error ÷ in-memory"),
        )
        for millions in arguments.millions:
            source = (arguments.folder or Path(scratch)) / f"pings-{millions}m"
            write_pings(source, millions * 1_000_000)
            print_row(*measure(client, source, arguments.method))


if __name__ == "__main__":
    main()
