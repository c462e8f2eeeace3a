"""Flags, made from the declared options. Each has its keyword's name, and is passed on only if given."""

import os
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from typing import Any

import click

from geocluster.keywords import Costing, FitOptions, Reading
from geocluster.methods import METHODS
from geocluster.options import Option, declared, number_or_text, word

Flag = click.Option

_BY_TYPES: dict[tuple[Any, ...], tuple[str, Callable[[str], Any]]] = {
    (int,): ("N", int),
    (float,): ("X", float),
    (float, str): ("LENGTH", number_or_text),
}
_NO_VALUE = "\0"  # No argument can hold this character.


class Command(click.Command):
    """A command in which `--balanced stores.shp` is a flag and the input, not a flag and its value."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        optional = {flag.opts[0] for flag in self.params if getattr(flag, "flag_value", None) == _NO_VALUE}
        for at, (name, value) in enumerate(pairwise(args)):
            if name in optional and _is_file_name(value):
                args[at] = f"{name}={_NO_VALUE}"
        return super().parse_args(ctx, args)


def _is_file_name(text: str) -> bool:
    return "." in text and isinstance(number_or_text(text), str) and os.path.exists(text)  # noqa: PTH110


def flag(*names: str, help: str, **settings: Any) -> Flag:
    """An option that is None unless it is given."""
    unset: dict[str, Any] = {} if settings.get("required") else {"default": None}
    return Flag(names, help=help, **unset, **settings)


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the user gave."""
    return {name: value for name, value in options.items() if value is not None}


def spelled(keyword: str) -> str:
    """A keyword's flag."""
    return "--" + keyword.replace("_", "-")


def flags_for(options: Mapping[str, Option], only: Iterable[str] = ()) -> list[Flag]:
    """A flag for each of the options, or for `only` those."""
    return [_flag_for(keyword, options[keyword]) for keyword in only or options]


def _flag_for(keyword: str, meaning: Option) -> Flag:
    name = spelled(keyword)
    if meaning.types == (bool,):
        return flag(f"{name}/--no-{name[2:]}", help=meaning.help)
    if meaning.is_switch and meaning.parse is None:
        return flag(name, is_flag=True, help=meaning.help)
    usual = (
        (f"[{'|'.join(meaning.choices)}]", word)
        if meaning.types and meaning.choices
        else _BY_TYPES.get(meaning.types, ("NAME", str))
    )
    metavar, parse = meaning.metavar or usual[0], meaning.parse or usual[1]
    if not meaning.is_switch:
        return flag(name, type=parse, metavar=metavar, help=meaning.help)
    bare = {"is_flag": False, "flag_value": _NO_VALUE, "type": lambda text: text == _NO_VALUE or parse(text)}
    return flag(name, metavar=metavar, help=meaning.help, **bare)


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


READING = flags_for(declared(Reading))
DISTANCE = flags_for(_method_options(), ["metric", "ellipsoid"])
WEIGHT = flags_for(declared(FitOptions), ["weight"])
FITTING = [
    flag("--method", metavar="NAME", help=f"{', '.join(METHODS)}. The first is the default."),
    *WEIGHT,
    *flags_for(declared(Costing)),
    *flags_for(_method_options()),
]
COLUMN = flag("--column", metavar="NAME", help="What to call the new column; cluster by default.")
OUTPUT_LAYER = flag(
    "--output-layer",
    metavar="NAME",
    help="The layer or sheet to write. With --overwrite, the file's others are kept.",
)
VERBATIM = Flag(["--verbatim"], is_flag=True, help="In CSV, don't guard text that looks like a formula.")
OVERWRITE = Flag(["--overwrite"], is_flag=True, help="Replace output files that exist.")
JSON = Flag(["--json", "as_json"], is_flag=True, help="Print the summary as JSON.")
