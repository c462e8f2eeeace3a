"""The apostrophe that keeps a spreadsheet from running a CSV cell as a formula, put on and taken off."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from geocluster.arrays import Bools
from geocluster.coordinates.tables.text import is_number_or_coordinate, matches
from geocluster.layers.column import Column


def needs_guard(text: pa.Array) -> Bools:
    """Which cells a spreadsheet would run, or would seem to have been guarded already."""
    risky = matches(text, r"^'*[\t\r]*[=+\-@]")
    # The quick tests come first, and each sees only the cells that are still in doubt.
    for is_harmless in (
        lambda cells: matches(cells, r"^'*[\t\r]*(.|[+-]\d+(\.\d+)?)$"),
        is_number_or_coordinate,
    ):
        if risky.any():
            risky[risky] = ~is_harmless(text.filter(risky))
    return risky


def unguarded(name: str, column: Column) -> tuple[str, Column]:
    """A CSV column and its name without the apostrophes, if every cell that needs one has one."""
    if not (name.startswith("'") or pc.any(pc.starts_with(column.values, "'")).as_py()):
        return name, column
    cells = pa.concat_arrays([pa.array([name], pa.large_string()), column.values])
    if not (risky := needs_guard(cells)).any() or not matches(cells.filter(risky), "^'").all():
        return name, column
    cells = pc.if_else(risky, pc.utf8_slice_codeunits(cells, 1), cells)
    return cells[0].as_py(), replace(column, values=cells[1:], was_guarded=True)
