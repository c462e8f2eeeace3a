"""The plug-in in real QGIS, against the command line. support/inside_qgis.py drives one QGIS for all."""

import ast
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import geopandas
import numpy as np
import pandas as pd
import pytest
from support.command_line import DATA, geocluster, shops, succeed
from support.extracts import write_extract
from support.installed import require_qgis

import geocluster as geo
from geocluster.cli.program import program
from geocluster.cli.qgis.command import FOLDER
from geocluster.cli.qgis.tools import describe_tools
from geocluster.maps import cluster_colors
from geocluster.methods import METHODS
from geocluster.options import declared

COUNTIES = str(DATA / "georgia_counties.geojson")
DRIVER = Path(__file__).parents[1] / "support" / "inside_qgis.py"
# A method that isn't here is run with k = 3.
OPTIONS = {
    "kmeans": {"k": 3, "weight": "sales", "effort": "none", "random_state": 4},
    "dbscan": {"eps": "40km", "min_samples": 9},
    "hdbscan": {"min_cluster_size": 4},
    "regions": {"k": 4, "attributes": "sales"},
    "sites": {"k": 2, "goal": "coverage", "radius": "25km"},
    "stops": {"time": "when", "radius": "70km", "min_duration": "2h"},
    "hotspots": {"value": "level", "n_neighbors": 6},
    "scan": {"cases": "level", "population": "sales"},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The plug-in, unpacked, and shops in a path with spaces and accents."""
    (folder := tmp_path_factory.mktemp("qgis") / "Données d'été & co").mkdir()
    succeed(shlex.join(["qgis-plugin", "-o", str(folder / "geocluster.zip")]))
    ZipFile(folder / "geocluster.zip").extractall(folder / "plugins")
    table = shops().assign(when=pd.date_range("2024-05-01", periods=30, freq="h"))
    table["level"] = np.where(table.town == "Oslo", 40, 0) + table.sales
    layer = geopandas.GeoDataFrame(
        table, geometry=geopandas.points_from_xy(table.pop("lon"), table.pop("lat")), crs=4326
    )
    layer.to_file(folder / "magasins é.gpkg")
    return folder


@pytest.fixture(scope="module")
def variables(folder):
    """QGIS's environment, which has a profile of its own, and paths that geocluster mustn't inherit."""
    prefix = Path(require_qgis()).parents[1]
    return {name: value for name, value in os.environ.items() if not name.startswith("XDG_")} | {
        "HOME": str(folder),
        "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "QT_QPA_PLATFORM": "offscreen",
        "QGIS_PREFIX_PATH": str(prefix),
        "QGIS_PLUGINPATH": str(folder / "plugins"),
        "PYTHONPATH": str(prefix / "share" / "qgis" / "python"),
        "PYTHONHOME": str(prefix),
        "PROJ_DATA": str(prefix / "share" / "proj"),
        "PROJ_NETWORK": "OFF",
        "GDAL_DATA": str(prefix / "share" / "gdal"),
    }


@pytest.fixture(scope="module")
def qgis(folder, variables):
    """Call a function of the driver."""
    command = [Path(require_qgis()).with_name("python3"), "-P", DRIVER, folder / "plugins"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def call(function, *arguments, **keywords):
        print(json.dumps([function, arguments, keywords], default=str), file=process.stdin, flush=True)
        answer = json.loads(next(line for line in process.stdout if line.startswith("answer: "))[8:])
        assert "value" in answer, answer["failure"]
        return answer["value"]

    with subprocess.Popen(command, cwd=folder, env=variables, **pipes) as process:
        yield call
        process.kill()


@pytest.fixture
def source(folder):
    return folder / "magasins é.gpkg"


@pytest.fixture
def output(folder, tmp_path):
    (folder / tmp_path.name).mkdir()
    return folder / tmp_path.name / "résultat 1.gpkg"


def rows_of(bundle):
    return geopandas.read_file(bundle, layer="clusters")


def by_command_line(source, output, **options):
    flags = [
        f"--{keyword.replace('_', '-')}" + f"={value}" * (value is not True)
        for keyword, value in options.items()
    ]
    succeed(
        shlex.join(["run", str(source), *flags, "--bundle", str(path := output.with_name("expected.gpkg"))])
    )
    return rows_of(path)


def test_the_zip_is_written_once_and_only_the_plug_in_imports_qgis(folder):
    assert (
        "exists already" in geocluster(shlex.join(["qgis-plugin", "-o", str(folder / "geocluster.zip")])).err
    )
    assert "ends in .zip" in geocluster("qgis-plugin -o plugin.tar").err
    for path in (folder / "plugins" / FOLDER).glob("*.py"):
        ast.parse(text := path.read_text("utf-8"), feature_version=(3, 9))
        assert "import geocluster" not in text and "from geocluster" not in text
    importers = [
        path for path in Path(geo.__file__).parent.rglob("*.py") if "from qgis" in path.read_text("utf-8")
    ]
    assert {path.parent.name for path in importers} == {"plugin"}


def test_each_option_is_a_parameter_and_each_parameter_a_flag():
    tools = {tool["name"]: tool for tool in describe_tools()}
    assert [*tools] == [*METHODS, "territories", "replan", "assign", "report"]
    for name, tool in tools.items():
        names = [each["name"] for each in tool["parameters"]]
        flags = {flag for each in program.commands[tool["command"][0]].params for flag in each.opts}
        assert {each["flag"] for each in tool["parameters"]} <= {*flags, None} and len({*names}) == len(names)
        options = declared(METHODS[name]).keys() - {"n_clusters", "order"} if name in METHODS else ()
        assert {"INPUT", "OUTPUT", *map(str.upper, options)} <= {*names}


def test_layers_are_picked_as_layers_and_columns_as_fields(qgis):
    dialogs = qgis("dialogs")
    expected = {"INPUT": ["source", False], "WEIGHT": ["field", False], "CANDIDATES": ["source", False]}
    expected |= {"GOAL": ["enum", False], "RANDOM_STATE": ["string", True], "N_JOBS": ["number", True]}
    assert {name: dialogs["sites"][name] for name in expected} == expected
    assert not {"K", "CANDIDATES"} & {*dialogs["dbscan"]} and not {"NETWORK", "SPEED"} & {*dialogs["kmeans"]}


@pytest.mark.parametrize("method", METHODS)
def test_each_method_gives_the_command_lines_labels(qgis, source, output, method):
    options = OPTIONS.get(method, {"k": 3})
    ran = qgis(
        "run", method, INPUT=source, OUTPUT=output, **{name.upper(): options[name] for name in options}
    )
    assert ran["error"] is None and ran["results"]["OUTPUT"] == str(output)
    expected = by_command_line(source, output, method=method, **options)
    assert rows_of(output).cluster.tolist() == expected.cluster.tolist() and expected.cluster.nunique() > 1


@pytest.mark.parametrize(
    ("layer", "rows"),
    [
        ({"select": [25, 3, 14, 0, 13, 29, 7]}, [0, 3, 7, 13, 14, 25, 29]),
        ({"scratch": True, "where": "town <> 'Pole'"}, range(22)),
        ({"delete": [0, 1], "add": [20]}, [20, *range(2, 30)]),
    ],
    ids=["selection", "filtered scratch layer", "unsaved edits"],
)
def test_a_tool_takes_the_features_that_the_user_sees(qgis, source, output, layer, rows):
    assert qgis("run", "kmeans", INPUT={"path": source, **layer}, K=4, OUTPUT=output)["error"] is None
    geopandas.read_file(source).iloc[rows].to_file(seen := output.with_name("seen.gpkg"), index=False)
    expected = by_command_line(seen, output, k=4)
    assert rows_of(output)[[*expected]].equals(expected)


def test_territories_of_a_projected_layer_are_opened_replanned_assigned_to_and_reported(qgis, output):
    counties = geopandas.read_file(COUNTIES).to_crs(2240)
    counties.to_file(source := output.with_name("counties.shp"))
    ran = qgis(
        "run", "territories", INPUT={"path": source}, K=4, WEIGHT="population", NAMES=True, OUTPUT=output
    )
    expected = by_command_line(source, output, k=4, weight="population", balanced=True, names=True)
    pd.testing.assert_frame_equal(
        *(each.drop(columns="geometry") for each in (rows_of(output), expected)), check_dtype=False
    )
    assert rows_of(output).crs == counties.crs
    plan = geo.load(output)
    colors = dict(
        zip(
            plan.names,
            cluster_colors(geo.cluster(source, 4, weight="population", balanced=True).scene),
            strict=False,
        )
    )
    assert {*ran["added"]} == {"centers", "clusters"}
    for legend in [
        *ran["added"].values(),
        *qgis("styles", output, ["clusters", "territories", "hulls"]).values(),
    ]:
        assert colors.items() <= legend.items()
    assert "Atlanta" in ran["log"] and ran["steps"] == sorted(ran["steps"]) and ran["steps"][-1] == 100

    bundle, again = {"path": f"{output}|layername=clusters"}, output.with_name("again.gpkg")
    ran = qgis(
        "run", "replan", INPUT=bundle, CURRENT="cluster_name", WEIGHT="rural", BALANCED=0.1, OUTPUT=again
    )
    assert ran["error"] is None
    output.with_name("expected.gpkg").unlink()
    expected = by_command_line(bundle["path"], output, current="cluster_name", weight="rural", balanced=0.1)
    assert rows_of(again).cluster_1.tolist() == expected.cluster_1.tolist()

    counties.representative_point().to_file(new := output.with_name("new.gpkg"))
    ran = qgis("run", "assign", INPUT=new, TO=bundle, OUTPUT=(assigned := output.with_name("assigned.gpkg")))
    assert geopandas.read_file(assigned).cluster.tolist() == plan.labels.tolist()
    assert colors.items() <= next(iter(ran["added"].values())).items()

    # The report follows an edit that isn't saved, and still knows the bundle's weights.
    edited = bundle | {"change": [[0, "population", 10**7]]}
    ran = qgis(
        "run",
        "report",
        INPUT=edited,
        TITLE="-k $HOME; 'x' & é",
        OUTPUT=(report := output.with_suffix(".html")),
    )
    text = report.read_text("utf-8")
    assert f"{(counties.population[1:].sum() + 10**7) / 1e6:.1f} million" in text and "-k $HOME;" in text
    assert "edited after the fit" in ran["log"]


def test_other_layers_and_an_extract_go_in_too(qgis, output):
    street = [(10 + step / 100, 50) for step in range(5)]
    extract = write_extract(output.with_name("town.osm"), [(street, "highway=residential")])
    homes = geopandas.GeoSeries.from_xy(*np.transpose(street), crs=4326)
    homes.to_file(source := output.with_name("homes.gpkg"))
    given = {"CANDIDATES": {"path": source, "select": [0, 3]}, "NETWORK": extract, "TRAVEL": "walk"}
    assert qgis("run", "sites", INPUT=source, K=1, OUTPUT=output, **given)["error"] is None
    assert rows_of(output).dist.tolist() == pytest.approx([717 * steps for steps in (3, 2, 1, 0, 1)], abs=1)


@pytest.mark.parametrize(
    ("tool", "values", "message"),
    [
        ("kmeans", {}, "Method 'kmeans' needs K"),
        ("kmeans", {"K": "many"}, "Invalid value for K: 'many' isn't a whole number"),
        ("dbscan", {"EPS": "5km", "TIME": ["when"]}, "TIME needs EPS_TIME."),
        ("kmeans", {"K": 2, "WEIGHT": "staff"}, "WEIGHT"),
        ("kmeans", {"K": 2, "NAMES_FIELD": "town", "NAMES_VALUE": "a,b"}, "Give NAMES"),
        ("replan", {"K": 2}, "This tool needs CURRENT."),
    ],
)
def test_bad_input_is_one_line_that_names_the_parameter(qgis, source, output, tool, values, message):
    error = qgis("run", tool, INPUT=source, OUTPUT=output, **values)["error"]
    assert error.startswith(message) and "\n" not in error and "--" not in error and not output.exists()


def test_an_input_is_never_replaced(qgis, source):
    assert "that is INPUT too" in qgis("run", "kmeans", INPUT={"path": source}, K=2, OUTPUT=source)["error"]


def test_a_setting_picks_another_environment_and_a_missing_one_says_what_to_do(qgis, source, output):
    errors = []
    for place in (output.with_name("gone"), Path(require_qgis()).parents[1], sys.prefix, ""):
        qgis("set_environment", place)
        errors += [qgis("run", "kmeans", INPUT=source, K="x", OUTPUT=output)["error"]] if place else []
    assert "no Python environment at" in errors[0] and "geocluster isn't installed for" in errors[1]
    assert all("Settings > Options" in error for error in errors[:2]) and "whole number" in errors[2]


def test_cancel_stops_a_job_that_is_writing_and_leaves_no_file(qgis, output):
    files = {"OUTPUT": output, "MAP": output.with_suffix(".png"), "REPORT": output.with_suffix(".pdf")}
    ran = qgis(
        "run", "kmeans", INPUT=COUNTIES, K=12, cancel_at=f"{output.parent.name}/.geocluster-*", **files
    )
    assert (ran["results"], ran["added"], [*output.parent.iterdir()]) == ({}, {}, [])


def test_a_tool_works_in_a_model(qgis, source, output):
    qgis("run_model", source, output)
    assert sorted(geopandas.read_file(output).count_geometries()) == [8, 10, 12]


def test_a_tool_works_through_qgis_process(variables, source, output):
    run = [
        "run",
        "geocluster:kmedians",
        "--",
        f"INPUT={source}",
        "K=3",
        "NAMES_FIELD=town",
        f"OUTPUT={output}",
    ]
    for arguments in (["plugins", "enable", FOLDER], run):
        finished = subprocess.run([require_qgis(), *arguments], env=variables, capture_output=True, text=True)
        assert finished.returncode == 0, finished.stderr
    assert rows_of(output).cluster_name.tolist() == shops().town.tolist()
