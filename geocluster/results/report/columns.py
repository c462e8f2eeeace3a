"""Values as the columns of a table. A chart is a table too, so its text is real, and a phone can wrap it."""

from collections.abc import Sequence
from datetime import time
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from geocluster.arrays import Floats
from geocluster.results.report.document import BAR, Bar, PrintedTable, TableColumn, plain
from geocluster.words import capitalized

MOST_BARS = 30


def table_column(heading: str, values: Any, style: str = "") -> TableColumn:
    """Numbers in the format `style`, or in one that suits them; or dates, or text. A gap is a dash."""
    series = pd.Series(values).infer_objects()
    known, is_number = series.dropna(), series.dtype.kind in "iuf"
    if is_number:
        style = style or _format(known.to_numpy(float))
        texts = [format(each, style).replace("-", "−") for each in known]
    elif series.dtype.kind == "M":
        is_daily = (known.dt.time == time(0)).all()
        texts = list(known.dt.strftime("%Y-%m-%d" if is_daily else "%Y-%m-%d %H:%M %Z").str.strip())
    else:
        texts = [("No", "Yes")[each] if isinstance(each, bool) else plain(each) for each in known]
    cells = np.full(len(series), "–", dtype=object)
    cells[series.notna()] = texts
    return TableColumn(capitalized(plain(heading, 80)), list(cells), is_number)


def _format(values: Floats) -> str:
    """One format for a whole column, which gives its usual values three figures."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    usual = np.median(sizes) if len(sizes) else 1
    if usual < 1e-4 or sizes.max(initial=0) >= 1e15:
        return "z.3g"
    return f"z,.{0 if (sizes == sizes.round()).all() else max(0, 2 - int(np.floor(np.log10(usual))))}f"


def bar_chart(
    names: TableColumn,
    heading: str,
    values: Floats,
    colors: Sequence[str] | None = None,
    *,
    style: str = "",
    mark: float | None = None,
) -> PrintedTable:
    """A bar for each of the `names`, by default in its swatch's colour, with a line across all at `mark`."""
    lengths = np.where(np.isfinite(values), values, 0).clip(0)
    longest, colors = max(lengths.max(), mark or 0) or 1, colors or names.swatches or [BAR] * len(values)
    bars = [Bar(0, length / longest, color) for length, color in zip(lengths.tolist(), colors, strict=True)]
    drawn = TableColumn("", [""] * len(bars), bars=bars, mark=None if mark is None else mark / longest)
    return PrintedTable([names, table_column(heading, values, style), drawn])


def bands(heading: str, values: Floats, weights: Floats | None = None) -> tuple[TableColumn, Floats, Floats]:
    """A histogram with round edges: the names of its bands, their totals and their upper ends."""
    known = np.isfinite(values)
    edges = np.asarray(
        MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(values[known].min(), values[known].max())
    )
    # A value on an edge belongs to the band below, so that "within 5 km" includes 5 km.
    positions = np.searchsorted(edges[1:-1], values[known])
    totals = np.bincount(positions, None if weights is None else weights[known], len(edges) - 1)
    names = [f"{low:z,.12g} to {high:z,.12g}" for low, high in pairwise(edges)]
    return TableColumn(capitalized(heading), names, False), totals.astype(float), edges[1:]
