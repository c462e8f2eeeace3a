"""Every option of a whole run, from an input to its files. A command or a dialog is made from this table."""

from functools import partial
from typing import Annotated, TypedDict

from geocluster.keywords import REPORT_OPTIONS, Describing, FitOptions, MapFile, ReportText
from geocluster.methods import METHODS
from geocluster.options import Option, declared, split_names

_output = partial(Option, names="output")
_of_dask = partial(Option, needs=("scheduler",))


class OutputFiles(TypedDict, total=False):
    """What a run can write. Each file's extension picks its format."""

    output: Annotated[str, _output("Write the clustered layer; - is CSV to standard output.")]
    centers: Annotated[str, _output("Write the centres.")]
    hulls: Annotated[str, _output("Write each cluster's hull.")]
    territories: Annotated[str, _output("Write each cluster's territory.")]
    service_areas: Annotated[
        str, _output("Write the areas within --limits of each centre.", needs=("limits",))
    ]
    moves: Annotated[str, _output("Write the rows that left today's plan.", needs=("current",))]
    cells: Annotated[str, _output("Write the cells that events were counted in, for hotspots.")]
    circles: Annotated[str, _output("Write the circles of a scan's clusters.")]
    stop_places: Annotated[str, _output("Write the places that stops share.")]
    bundle: Annotated[str, _output("Write one GeoPackage of them all, styled for QGIS.")]
    map: Annotated[str, _output("Write the map: .png, .tif, .svg, .pdf or .html. {COL} writes a series.")]
    report: Annotated[str, _output("Write a report for a client: .html or .pdf.")]


class OnDask(TypedDict, total=False):
    """Where a run goes that doesn't fit in memory."""

    scheduler: Annotated[str, Option("Run on Dask: local, or a scheduler's address.", "WHERE")]
    workers: Annotated[int, _of_dask("How many processes a local Dask cluster has.")]
    memory_limit: Annotated[str, _of_dask("The memory of each, such as 2GB.", "SIZE")]
    dashboard: Annotated[
        bool, _of_dask("Serve a local Dask cluster's dashboard, on loopback.", is_switch=True)
    ]


def _drawing_options() -> dict[str, Option]:
    """The options of a map, each with the outputs that have a use for it."""
    needs = {
        "size_by_weight": ("weight",),
        "concave": ("hulls", "draw_hulls", "bundle"),
        "clip": ("territories", "draw_territories", "bundle", "report"),
        "colors": ("map", "bundle", "report"),
    }
    found = {}
    for keyword, meaning in (declared(MapFile) | declared(ReportText)).items():
        if keyword in ("words", "id"):  # The fit takes these, for all its outputs.
            continue
        usual = ("map",) * (keyword in declared(MapFile)) + ("report",) * (keyword in REPORT_OPTIONS)
        name = f"draw_{keyword}" if keyword in declared(OutputFiles) else keyword  # The plain name is a file.
        found[name] = meaning._replace(needs=needs.get(keyword, usual))
    return found


def _method_options() -> dict[str, Option]:
    """The options of all the methods. The help of each names the methods that take it, unless all do."""
    found = {keyword: meaning for row in METHODS.values() for keyword, meaning in declared(row).items()}
    for keyword, meaning in found.items():
        takers: dict[str, list[str]] = {}
        for name, row in METHODS.items():
            if keyword in declared(row):
                takers.setdefault(declared(row)[keyword].help, []).append(name)
        if takers[meaning.help] != list(METHODS):
            found[keyword] = meaning._replace(
                help=" ".join(f"{', '.join(names)}: {text}" for text, names in takers.items())
            )
    return {keyword: meaning for keyword, meaning in found.items() if keyword not in ("n_clusters", "order")}


DRAWING_OPTIONS = _drawing_options()
FIT_OPTIONS = {
    "method": Option(f"{', '.join(METHODS)}. The first is the default."),
    **_method_options(),
    **declared(FitOptions),
}
RUN_OPTIONS = {
    **declared(OutputFiles),
    "output_layer": Option(
        "The layer or sheet to write. With --overwrite, the file's others are kept.", needs=("output",)
    ),
    "limits": Option(
        "How far service areas reach, such as 5min,10min.", "A,B,...", split_names, needs=("service_areas",)
    ),
    **declared(Describing),
    **FIT_OPTIONS,
    **DRAWING_OPTIONS,
    **declared(OnDask),
}
# A dialog shows a method's own options and the everyday ones, and keeps the rare ones out of the way.
EVERYDAY_OPTIONS = ("weight", "by", "names", "map", "report")
RARE_OPTIONS = (
    *("random_state", "init", "n_init", "max_iter", "tol", "effort", "time_format", "adjacency", "missing"),
    *("capacities", "min_weight", "min_size", "current", "retire", "max_moved", "locked", "together"),
    *("scale", "correction", "permutations", "cluster_selection_method", "cluster_selection_epsilon"),
)
