"""Everything that follows from the table of methods: keywords, types, and the manual's recipe."""

import inspect
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

import geocluster as geo
from geocluster import layers, maps, shapes
from geocluster.methods import METHODS
from geocluster.methods.completion import MethodOptions
from geocluster.options import declared
from geocluster.workflow.choice import KComparison

ROOT = Path(__file__).parents[1]

USERS_SCRIPT = """
import geocluster as geo

result = geo.cluster("shops.csv", k=3, weight="sales", max_radius="5km")
reveal_type(result)
reveal_type(geo.KMeans(3).fit([(0, 0)]).predict([(0, 0)]))
reveal_type(geo.choose_k("shops.csv").best)
geo.DBSCAN("1km").set_params(min_samples=3).get_params()
result.save_mpa("map.png")  # wrong
result.save_map("map.png", titel="Shops")  # wrong
geo.cluster("shops.csv", k=3, efort="high")  # wrong
geo.cluster("shops.csv", k=3, effort="huge")  # wrong
geo.KMeans(3).fit([(0, 0)]).lables_  # wrong
geo.HDBSCAN().predict([(0, 0)])  # wrong
geo.KMedoids(3, balanced=True)  # wrong
geo.clutser("shops.csv")  # wrong
"""


def test_editors_are_offered_every_option_and_no_other():
    options = {keyword for row in METHODS.values() for keyword in declared(row)}
    assert options - {"n_clusters", "order"} == set(MethodOptions.__annotations__)


def test_mypy_knows_the_api_and_catches_misspellings(tmp_path):
    (script := tmp_path / "script.py").write_text(USERS_SCRIPT)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", f"--cache-dir={tmp_path}", script]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    wrong = {number for number, line in enumerate(USERS_SCRIPT.split("\n"), 1) if line.endswith("# wrong")}
    assert {int(number) for number in re.findall(r"script.py:(\d+): error", report)} == wrong
    result, labels, best = re.findall(r'Revealed type is "(.*)"', report)
    assert result.endswith(".ClusterResult") and labels.startswith("numpy.ndarray") and best.endswith("int")


def public_functions():
    owners = [getattr(module, name) for module in (geo, layers, maps, shapes) for name in module.__all__]
    for owner in [*owners, KComparison, geo.datasets.sixteen_points]:
        members = [owner] if inspect.isfunction(owner) else []
        if inspect.isclass(owner):
            members = [inspect.getattr_static(owner, name) for name in dir(owner) if not name.startswith("_")]
        for member in members:
            function = getattr(member, "fget", getattr(member, "func", member))
            if inspect.isfunction(function) and function.__module__.startswith("geocluster."):
                yield function


def test_no_public_function_returns_any():
    returns = {each.__qualname__: each.__annotations__.get("return", Any) for each in public_functions()}
    assert len(returns) > 50
    assert [name for name, returned in returns.items() if returned is Any] == []


@pytest.mark.parametrize("name", METHODS)
def test_each_method_has_an_estimator_with_its_options_in_its_help(name):
    public = [getattr(geo, each) for each in geo.__all__]  # Estimators are loaded when first asked for.
    (estimator,) = [each for each in METHODS[name].__subclasses__() if each in public]
    assert set(estimator().get_params()) == set(declared(METHODS[name]))
    assert all(meaning.help in estimator.__doc__ for meaning in declared(METHODS[name]).values())


def run_with_recipe(manual, folder, script):
    """Run `script` in a new process that has the method which the manual adds. Return what it prints."""
    module, row = re.findall(r"^```py\n(.*?)^```", manual.read_text("utf-8"), re.S | re.M)
    (folder / "trimmed.py").write_text(module)
    (folder / "in.csv").write_text("lat,lon\n" + "".join(f"{lat},180\n" for lat in range(-5, 6)) + "60,10\n")
    start = f"""
import geocluster as geo
from geocluster import algorithms
from geocluster.methods import centers
algorithms.__path__.append({str(folder)!r})
exec({row!r}, vars(centers))
"""
    command = [sys.executable, "-c", start + script]
    finished = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


@pytest.mark.parametrize("manual", ["docs/architecture.md", "tests/fixtures/released_recipe.md"])
def test_the_manuals_recipe_adds_a_method(manual, tmp_path):
    script = """
assert geo.cluster("in.csv", 1, method="trimmed").model.predict([__import__("shapely").Point(0, 0)]) == [0]
from geocluster.cli import main
main("run in.csv -k 1 --method trimmed --trim 0.05 --centers -".split())
"""
    lat, lon = map(float, run_with_recipe(ROOT / manual, tmp_path, script).split()[1].split(",")[-2:])
    assert geo.distance((lat, lon), (0, 180), order="latlon") < 60_000  # The stray in Norway has no pull.


def test_the_recipes_columns_reach_the_layer_the_bundle_and_the_report(tmp_path):
    script = """
result = geo.cluster("in.csv", 1, method="trimmed", trim=0.05)
result.save_bundle("plan.gpkg")
for each in (result, loaded := geo.load("plan.gpkg")):
    assert each.layer.trimmed.tolist() == [False] * 11 + [True]
    assert each.centers.n_trimmed.tolist() == [1]
assert result.model.n_trimmed_.tolist() == [1]
loaded.save_report("report.html", basemap=False)
"""
    run_with_recipe(ROOT / "docs" / "architecture.md", tmp_path, script)
    report = (tmp_path / "report.html").read_text("utf-8")
    assert all(text in report for text in ("n trimmed", "Trimmed (share)", ">0.0833<"))
