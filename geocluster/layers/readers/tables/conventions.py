"""A table's decimal mark and row of totals, which can be told only once its coordinates are known."""

import re
from dataclasses import replace

import numpy as np

from geocluster.arrays import Floats
from geocluster.coordinates.tables.text import is_text, matches, with_decimal_points
from geocluster.errors import InputError
from geocluster.layers.column import Kind
from geocluster.layers.contents import Contents
from geocluster.notices import notice

TOTAL = re.compile(r"(?i)\W*((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|итого|合計|総計|計)\W*")


def settle_decimal_mark(contents: Contents) -> Contents:
    """Take the table's decimal mark from its coordinates, and respell decimal commas as points.

    The coordinate columns are marked as such, so that they are typed as numbers however they are padded.
    """
    contents = replace(
        contents,
        columns={
            name: replace(column, is_coordinate=name in contents.location_columns)
            for name, column in contents.columns.items()
        },
    )
    located = [contents.columns.get(name) for name in contents.location_columns]
    text = [column.values[:10_000] for column in located if column is not None and is_text(column.values)]
    commas = any(matches(values, r"^[^.,]*\d(\.\d{3})*,\d[^.]*$").any() for values in text)
    points = any(matches(values, r"\d\.\d[^,]*$").any() for values in text)
    if points or not commas:
        return replace(contents, decimal_mark="." if points and not commas else None)
    columns = {
        name: replace(column, values=with_decimal_points(column.values))
        if column.kind is Kind.UNTYPED
        else column
        for name, column in contents.columns.items()
    }
    if any(not columns[name].values.equals(column.values) for name, column in contents.columns.items()):
        notice("The table has decimal commas. Its numbers are read that way, and written with points.")
    respelled = all(column is not None and column.kind is Kind.UNTYPED for column in located)
    return replace(contents, columns=columns, decimal_mark="." if respelled else ",")


def refuse_totals_row(contents: Contents, x: Floats, y: Floats) -> None:
    """Refuse a last row that is labelled a total and sums the coordinates: it would pass for a place."""
    last = [
        replace(column, values=column.values[-1:]).text()[0].as_py() for column in contents.columns.values()
    ]
    label = next((cell for cell in last if cell is not None and TOTAL.fullmatch(cell)), None)
    if label is not None and any(np.isclose(axis[-1], np.nansum(axis[:-1]), rtol=1e-4) for axis in (x, y)):
        raise InputError(f"The last row, {label!r}, adds up the rows above it and is no place. Delete it.")
