"""Flags, made from the declared options. Each has its keyword's name, and is passed on only if given."""

import os
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from typing import Any

import click

from geocluster.keywords import Reading
from geocluster.options import Option, declared, number_or_text, split_names, word
from geocluster.run_options import RUN_OPTIONS

Flag = click.Option

_BY_TYPES: dict[tuple[Any, ...], tuple[str, Callable[[str], Any]]] = {
    (int,): ("N", int),
    (float,): ("X", float),
    (float, str): ("LENGTH", number_or_text),
}
_BY_WHAT_IT_NAMES: dict[str, tuple[str, Callable[[str], Any]]] = {
    "column": ("COL", str),
    "columns": ("A,B,...", split_names),
    "input": ("FILE", str),
    "output": ("FILE", str),
}
_SHORT_FLAGS = {"output": ["-o"]}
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
    flags = []
    for keyword in only or options:
        flags.append(each := _flag_for(keyword, options[keyword]))
        if options[keyword].types == (bool, str) and options[keyword].is_switch:
            off: dict[str, Any] = {"flag_value": "none", "type": each.type, "help": "Leave that out."}
            flags.append(flag(f"--no-{each.opts[0][2:]}", keyword, **off))
    return flags


def _flag_for(keyword: str, meaning: Option) -> Flag:
    name = spelled(keyword)
    if meaning.is_switch and meaning.parse is None:
        return flag(name, is_flag=True, help=meaning.help)
    if meaning.types == (bool,):
        return flag(f"{name}/--no-{name[2:].removeprefix('draw-')}", help=meaning.help)
    if meaning.choices:
        usual: tuple[str, Callable[[str], Any]] = f"[{'|'.join(meaning.choices)}]", word
    else:
        usual = (
            _BY_WHAT_IT_NAMES[meaning.names] if meaning.names else _BY_TYPES.get(meaning.types, ("NAME", str))
        )
    metavar, parse = meaning.metavar or usual[0], meaning.parse or usual[1]
    if not meaning.is_switch:
        return flag(*_SHORT_FLAGS.get(keyword, ()), name, type=parse, metavar=metavar, help=meaning.help)
    bare = {"is_flag": False, "flag_value": _NO_VALUE, "type": lambda text: text == _NO_VALUE or parse(text)}
    return flag(name, metavar=metavar, help=meaning.help, **bare)


READING = flags_for(declared(Reading))
DISTANCE = flags_for(RUN_OPTIONS, ["metric", "ellipsoid", "nodata"])
VERBATIM = Flag(["--verbatim"], is_flag=True, help="In CSV, don't guard text that looks like a formula.")
OVERWRITE = Flag(["--overwrite"], is_flag=True, help="Replace output files that exist.")
JSON = Flag(["--json", "as_json"], is_flag=True, help="Print the summary as JSON.")
