"""`geocluster run` from file to file, against the plain script that an analyst would write.

Both run as fresh processes, with compiled bytecode, so their times include start-up.
The script clusters unit vectors with scikit-learn's defaults and adds the same two columns.
"""

import argparse
import compileall
import subprocess
import sys
import sysconfig
import tempfile
from functools import partial
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd

import geocluster
from benchmarks import workloads
from benchmarks.measure import peak_bytes, print_header, print_row, timed

_PLAIN_SCRIPT = """
import sys
import numpy as np
from sklearn.cluster import KMeans
source, target, k = sys.argv[1:]
{read}
lon, lat = np.radians(lon), np.radians(lat)
vectors = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
model = KMeans(int(k), random_state=0).fit(vectors)
rows["cluster"] = model.labels_
rows["dist_m"] = 6371e3 * np.linalg.norm(vectors - model.cluster_centers_[model.labels_], axis=1)
{write}
"""
_DRIVERS = {"gpkg": "GPKG", "geojson": "GeoJSON", "kml": "KML"}
_PLAIN_STEPS = {
    "csv": {
        "read": "import pandas; rows = pandas.read_csv(source); lon, lat = rows.lon, rows.lat",
        "write": "rows.to_csv(target, index=False)",
    },
    **{
        extension: {
            "read": "import geopandas; rows = geopandas.read_file(source); "
            "lon, lat = rows.geometry.x, rows.geometry.y",
            "write": f"rows.to_file(target, driver={driver!r})",
        }
        for extension, driver in _DRIVERS.items()
    },
}
_SMALL_JOB = Path(__file__).parents[1] / "data" / "world_cities.shp", 6204, "12"


def save_input(path, n):
    """Places with an id, a name and a number, as a layer of stores has."""
    lon, lat = workloads.places(n).round(6).T
    sales = np.random.default_rng(0).lognormal(8, 1, n).round(2)
    rows = pd.DataFrame({"id": np.arange(n), "name": [f"Store {each}" for each in range(n)], "sales": sales})
    if path.suffix == ".csv":
        rows.assign(lat=lat, lon=lon).to_csv(path, index=False)
    else:
        points = geopandas.points_from_xy(lon, lat, crs=4326)
        geopandas.GeoDataFrame(rows, geometry=points).to_file(
            path, driver=_DRIVERS[path.suffix[1:]], use_arrow=True
        )


def run(command, target):
    target.unlink(missing_ok=True)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def compare(label, source, n, k, target, repeats):
    program = Path(sysconfig.get_path("scripts")) / "geocluster"
    script = _PLAIN_SCRIPT.format(**_PLAIN_STEPS[target.suffix[1:]])
    ours = partial(run, [program, "run", source, "-k", k, "-o", target], target)
    plain = partial(run, [sys.executable, "-c", script, source, target, k], target)
    if source == _SMALL_JOB[0]:
        ours()  # The first run ever compiles the kernels.
    ours_s, plain_s = (timed(job, repeats)[0] for job in (ours, plain))
    peaks_mb = (f"{peak_bytes(job) / 1e6:,.0f}" for job in (ours, plain))
    print_row(label, f"{n:,}", *(f"{each:.2f}" for each in (ours_s, plain_s, plain_s / ours_s)), *peaks_mb)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formats", nargs="+", default=list(_PLAIN_STEPS), choices=list(_PLAIN_STEPS))
    parser.add_argument("--rows", nargs="*", type=int, default=[100_000, 1_000_000])
    parser.add_argument("-k", default="20")
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    compileall.compile_dir(Path(geocluster.__file__).parent, quiet=1)

    titles = "geocluster (s)", "Plain script (s)", "Times as fast", "geocluster (MB)", "Plain script (MB)"
    print_header("Format", "Rows", *titles)
    with tempfile.TemporaryDirectory() as folder:
        compare("shp to gpkg", *_SMALL_JOB, Path(folder) / "out.gpkg", max(options.repeats, 5))
        for extension in options.formats:
            for n in options.rows:
                save_input(source := Path(folder) / f"in{n}.{extension}", n)
                compare(extension, source, n, options.k, Path(folder) / f"out.{extension}", options.repeats)


if __name__ == "__main__":
    main()
