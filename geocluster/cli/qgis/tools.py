"""The plug-in's tools and their parameters, as plain data made from the tables of options."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import click

from geocluster.cli.assign import assign
from geocluster.cli.flags import spelled
from geocluster.cli.redraw import REPORT_TABLE, report
from geocluster.methods import METHODS
from geocluster.methods.base import Method
from geocluster.options import Option, declared
from geocluster.run_options import EVERYDAY_OPTIONS, RARE_OPTIONS, RUN_OPTIONS, OnDask

Tool = dict[str, Any]

# QGIS opens the input itself, and the bundle holds the layers that the command line can write one by one.
_LEFT_OUT = {
    "method",
    "layer",
    "encoding",
    "order",
    "output_layer",
    "output",
    "centers",
    "hulls",
    "territories",
}
_INPUT = Option("The layer to cluster.", names="input")
_BUNDLE = Option("Clusters, as a GeoPackage with their centres and polygons.", names="output")
_RENAMED = {"bundle": "OUTPUT"}
# An option that takes several kinds of value has a parameter for each. The first has the plain name.
_OTHER_FORMS = {"field": ("FIELD", "a column"), "layer": ("LAYER", "a layer"), "text": ("VALUE", "a value")}


def describe_tools() -> list[Tool]:
    """A tool for each method, and for each job that people look for by name."""
    from geocluster import estimators

    tools = []
    for name, row in METHODS.items():
        estimator = next(each for each in vars(estimators).values() if row in getattr(each, "__bases__", ()))
        summary = " ".join(estimator.__doc__.partition("\n\n")[0].split()).replace("`", "")
        everyday = declared(row).keys() - declared(Method).keys() - {*RARE_OPTIONS}
        tools.append(
            _fit_tool(row, name, name, summary, {*everyday, *EVERYDAY_OPTIONS}) | {"group": "Methods"}
        )
    return tools + [tool | {"group": "Jobs"} for tool in _jobs()]


def _jobs() -> Iterator[Tool]:
    kmeans, planning = METHODS["kmeans"], {"weight", "balanced", "names"}
    yield _fit_tool(
        kmeans,
        "territories",
        "Even territories",
        "Divide a layer into compact territories with equal numbers of rows, or equal totals of a column.",
        planning | {"contiguous", "fixed_centers", "by"},
        defaults={"balanced": True},
    )
    yield _fit_tool(
        kmeans,
        "replan",
        "Re-plan territories",
        "Even out today's territories, moving as little as possible. They keep their names.",
        planning | {"current", "retire", "max_moved", "locked"},
        defaults={"balanced": True},
        required=["current"],
    )
    to = Option("A bundle's clusters, or any centres, territories or sites.", names="input")
    yield _tool(
        "assign",
        "Assign new rows",
        str(assign.help),
        ["assign"],
        {
            "input": _INPUT._replace(help="The new rows."),
            "to": to,
            **_options_of(assign, RUN_OPTIONS),
            "output": Option("The rows with their clusters.", names="output"),
        },
        {"by"},
        required=["to", "output"],
    )
    yield _tool(
        "report",
        "Report",
        str(report.help),
        ["report"],
        {
            "input": _INPUT._replace(help="A bundle's clusters, or any layer with a column of clusters."),
            **_options_of(report, REPORT_TABLE),
            "output": Option("The report: .pdf or .html.", names="output"),
        },
        {"column", "weight", "title", "notes"},
        required=["output"],
    )


def _options_of(command: click.Command, table: Mapping[str, Option]) -> dict[str, Option]:
    """The command's flags that the `table` has. The command has checked what they need."""
    flags = {str(flag.name): flag for flag in command.params if isinstance(flag, click.Option)}
    return {
        keyword: table[keyword]._replace(help=str(flag.help))
        for keyword, flag in flags.items()
        if keyword in table.keys() - {"layer", "encoding", "order", "output_layer"}
    }


def _fit_tool(
    row: type[Method],
    name: str,
    title: str,
    summary: str,
    everyday: Collection[str],
    defaults: Mapping[str, Any] = {},
    required: Collection[str] = (),
) -> Tool:
    """A tool that runs the method, with its own options and those that any method takes."""
    own, options = dict(declared(row)), {"input": _INPUT}
    if (k := own.pop("n_clusters", None)) is not None:
        options["k"] = Option(k.help, "N|auto")
    of_methods = {keyword for other in METHODS.values() for keyword in declared(other)}
    left_out = _LEFT_OUT | declared(OnDask).keys() | (of_methods - own.keys())
    left_out |= {
        keyword for keyword, can in (("network", row.on_network), ("matrix", row.matrix_of)) if not can
    }
    table = {"weight": RUN_OPTIONS["weight"], **own, "bundle": _BUNDLE}
    table |= {keyword: meaning for keyword, meaning in RUN_OPTIONS.items() if keyword not in table}
    options |= {
        keyword: meaning
        for keyword, meaning in table.items()
        if keyword not in left_out and not (meaning.needs and left_out >= {*meaning.needs})
    }
    usual = {keyword: getattr(row, keyword) for keyword in own}
    command = ["run", f"--method={row.name}"]
    return _tool(
        name, title, summary, command, options, {"k", *everyday}, usual, defaults, ["bundle", *required]
    )


def _tool(
    name: str,
    title: str,
    summary: str,
    command: list[str],
    options: Mapping[str, Option],
    everyday: Collection[str],
    usual: Mapping[str, Any] = {},
    defaults: Mapping[str, Any] = {},
    required: Collection[str] = (),
) -> Tool:
    """`usual` has what the command line assumes, and `defaults` what this tool asks for unless told."""
    parameters = []
    for keyword, meaning in options.items():
        kinds, plain = _kinds(meaning, options, usual.get(keyword)), _RENAMED.get(keyword, keyword.upper())
        is_required = keyword in ("input", *required)
        text = _in_dialog(meaning.help, options)
        for kind in kinds:
            suffix, noun = ("", "") if kind == kinds[0] else _OTHER_FORMS[kind]
            ending = r"[.:;](?: |$)" if kind == "switch" else r"\.(?: |$)"  # A check box's label can't wrap.
            label = f"Or {noun} for {plain}" if suffix else re.split(ending, text)[0]
            is_shown = kind in ("choice", "integer", "number") and not suffix
            parameters.append(
                {
                    "name": (full := f"{plain}_{suffix}" if suffix else plain),
                    "flag": None if keyword == "input" else spelled(keyword),
                    "kind": kind,
                    "label": label if plain in ("INPUT", "OUTPUT") else f"{label} ({full})",
                    "help": text + (f" It is written {meaning.metavar}." * _has_pattern(meaning, kind)),
                    "choices": meaning.choices,
                    "extensions": re.findall(r" \.(\w+)", meaning.help),
                    "parent": _parent(meaning, options).upper(),
                    "usual": usual.get(keyword) if is_shown else None,
                    "default": None if suffix else defaults.get(keyword),
                    "takes_bundle": "bundle" in meaning.help,
                    "is_required": is_required,
                    "is_optional": not is_required or len(kinds) > 1,
                    "is_advanced": not (is_required or keyword in everyday),
                }
            )
    return {"name": name, "title": title, "help": summary, "command": command, "parameters": parameters}


def _kinds(meaning: Option, options: Mapping[str, Option], usual: Any) -> list[str]:
    """The widgets that between them take every value of the option.

    >>> _kinds(RUN_OPTIONS["names"], {}, None), _kinds(RUN_OPTIONS["speed"], RUN_OPTIONS, None)
    (['switch', 'field', 'text'], ['field', 'text'])
    """
    if meaning.names == "output":
        return ["file_output" if re.search(r" \.\w+", meaning.help) else "layer_output"]
    if meaning.is_switch and meaning.parse is None:
        return ["switch"]
    if meaning.types == (bool,):
        return ["switch" if usual is False else "yes_no"]
    if meaning.choices and not meaning.is_switch:
        return ["choice"]
    if meaning.names == "columns":
        return ["fields"]
    forms = {*(meaning.metavar or "").strip("[]").split("|")} - {""}
    # A column of some other layer, such as the sites', can be picked only if the table says which layer.
    has_layer = meaning.names or meaning.is_switch or _parent(meaning, options) != "input"
    takes = {
        "switch": meaning.is_switch,
        "field": meaning.names == "column" or ("COL" in forms and has_layer),
        "layer": meaning.names == "input",
        "text": forms - {"COL", "FILE"},
    }
    kinds = [kind for kind, is_taken in takes.items() if is_taken]
    if kinds in ([], ["text"]):
        numbers: dict[tuple[Any, ...], str] = {(int,): "integer", (float,): "number"}
        return [numbers.get(meaning.types, "text")]
    return kinds


def _parent(meaning: Option, options: Mapping[str, Option]) -> str:
    """The layer whose columns the option names."""
    layers = [each for each in meaning.needs if each in options and options[each].names == "input"]
    return layers[0] if layers and meaning.names is None else "input"


def _has_pattern(meaning: Option, kind: str) -> bool:
    return kind == "text" and "=" in (meaning.metavar or "")


def _in_dialog(text: str, options: Collection[str]) -> str:
    """Help, with each flag that it mentions called by its parameter's name.

    >>> _in_dialog("It is for --max-size.", ["max_size"])
    'It is for MAX_SIZE.'
    """
    names = {spelled(keyword): keyword.upper() for keyword in options}
    return re.sub(r"--[a-z-]+", lambda flag: names.get(flag[0], flag[0]), text)
