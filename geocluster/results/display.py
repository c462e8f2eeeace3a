"""Tables to show: as plain text, as HTML and as records for JSON."""

import unicodedata
from base64 import b64encode
from collections.abc import Mapping
from datetime import date
from html import escape
from typing import Any, Literal

import numpy as np

from geocluster.methods.base import Method

TimeUnit = Literal["D", "s"]

MOST_ROWS_SHOWN = 30
_LONGEST_CELL = 40
_MOST_COLUMNS_SHOWN = 16
_FORMATS = {"lat": ".5f", "lon": ".5f", "silhouette": ".4f", "share": ".3f"}


def count(number: int, noun: str) -> str:
    """A number with its noun.

    >>> count(1, "row"), count(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def objective_name(method: Method) -> str:
    """What the method minimises, with its unit where that is known."""
    if method.attribute_names():
        return "Sum of squares" if method.power == 2 else "Sum of distances"
    name, unit = ("Sum of distances", " (m)") if method.power == 1 else ("Sum of squared distances", " (m²)")
    return name + unit * (method.metric in ("geodesic", "haversine"))


def text_table(table: Mapping[str, Any], most_rows: int | None = MOST_ROWS_SHOWN) -> str:
    """Columns aligned to the right.

    >>> print(text_table({"cluster": [0, 1], "mean_m": [1234.56, float("nan")]}))
    cluster   mean_m
          0  1,234.6
          1
    """
    rows, more = _cells(table, most_rows)
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            " " * (width - _width(cell)) + cell for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in rows
    ]
    return "\n".join([*lines, *more])


def html_report(caption: str, table: Mapping[str, Any], png: bytes | None) -> str:
    """A picture, a line and a table. The classes stop Jupyter from reading `$` as mathematics."""
    (header, *rows), more = _cells(table, MOST_ROWS_SHOWN)
    head = "".join(f"<th>{escape(cell)}</th>" for cell in header)
    body = "".join("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>" for row in rows)
    lines = "<br>".join(map(escape, caption.splitlines()))
    image = "" if png is None else f'<img alt="Map" src="data:image/png;base64,{b64encode(png).decode()}">'
    return (
        f'<div class="tex2jax_ignore mathjax_ignore">{image}<p>{lines}</p>'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{'<br>'.join(more)}</div>"
    )


def records(table: Mapping[str, np.ndarray]) -> list[dict[str, Any]]:
    """A dict for each row, of values that JSON has."""

    def plain(value: Any) -> Any:
        if isinstance(value, float):
            return value if np.isfinite(value) else None
        if isinstance(value, date):
            return value.isoformat()
        return value if value is None or isinstance(value, int | str) else str(value)

    rows = zip(*(values.tolist() for values in table.values()), strict=True)
    return [dict(zip(table, map(plain, row), strict=True)) for row in rows]


def _cells(table: Mapping[str, Any], most_rows: int | None) -> tuple[list[list[str]], list[str]]:
    """The header and the rows that are shown, and a line about any that aren't."""
    names = list(table)
    n_hidden = len(table[names[0]]) - len(table[names[0]][:most_rows])
    more = [f"... and {n_hidden:,} more"] if n_hidden else []
    if hidden := names[_MOST_COLUMNS_SHOWN - 2 : -2]:  # The last two are the centre's place.
        more.append(f"... and {count(len(hidden), 'more column')} in centers")
    shown = {name: np.asarray(table[name][:most_rows]) for name in names if name not in hidden}
    times = (values[~np.isnat(values)] for values in shown.values() if values.dtype.kind == "M")
    time_unit: TimeUnit = "D" if all((each == each.astype("M8[D]")).all() for each in times) else "s"
    columns = [[printable(name), *_column(name, values, time_unit)] for name, values in shown.items()]
    return [list(row) for row in zip(*columns, strict=True)], more


def _column(name: str, values: np.ndarray, time_unit: TimeUnit) -> list[str]:
    if values.dtype.kind in "iu":
        return [f"{value:,}" if name == "n" else str(value) for value in values]
    if values.dtype.kind == "M":
        texts = np.datetime_as_string(values, time_unit)
        return [text.removeprefix("NaT").replace("T", " ") for text in texts]
    if values.dtype.kind != "f":
        return ["" if value is None else printable(str(value)) for value in values]
    known = values[~np.isnan(values)]
    largest = np.abs(known).max(initial=0)
    if largest >= 1e12:
        usual = ".4e"
    elif largest >= 1e4 or (known == known.round()).all():
        usual = ",.0f"
    else:
        usual = ",.1f" if largest >= 200 or name.endswith("_m") else ".5g"
    return ["" if np.isnan(value) else format(value, "z" + _FORMATS.get(name, usual)) for value in values]


def printable(text: str) -> str:
    """Users' text, cut short, with nothing that a terminal would act on."""
    text = text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 3] + "..."
    return "".join(character if character.isprintable() else " " for character in text)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
