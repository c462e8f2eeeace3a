"""The map of a test: hot in reds and cold in blues, darker where stronger."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from geocluster.arrays import Ints
from geocluster.maps.labels import readable_length
from geocluster.maps.themes import Overlay, Shading
from geocluster.results.outcome import Outcome
from geocluster.results.significance import facts
from geocluster.results.spot_shapes import circle_shapes, has_cells, has_circles

# These are from Brewer's schemes, darkest first.
_REDS, _BLUES = ("#a50f15", "#ef3b2c", "#fc9272"), ("#08519c", "#4292c6", "#9ecae1")
_KINDS = {
    "hot": ("Hot", _REDS),
    "high-high": ("High among high", _REDS),
    "high-low": ("High among low", ("#b35806", "#f1a340", "#fdd49e")),
    "low-high": ("Low among high", ("#54278f", "#807dba", "#bcbddc")),
    "low-low": ("Low among low", _BLUES),
    "cold": ("Cold", _BLUES),
}
_Z_STEPS, _Z_NAMES = (6, 4), (", extremely (z of 6 or more)", ", strongly (z of 4 to 6)", " (z under 4)")
_RISK_STEPS, _RISK_NAMES = (3, 1.5), ("3 or more times", "1.5 to 3 times", "Up to 1.5 times")
_MOST_TAGGED = 12
_NEUTRAL = "#d0d0d0"


def spot_layers(outcome: Outcome, members: Ints | slice) -> dict[str, Any]:
    """The fields of a `Scene` for a test. Labels for all its spots would bury the map."""
    kinds = outcome.cluster_columns.get("spot", np.full(outcome.n_clusters, "hot"))
    tagged = np.flatnonzero(np.isin(kinds, ("hot", "high-high")))[:_MOST_TAGGED]
    return {"tagged": tagged, **_strengths(outcome, members)}


def _strengths(outcome: Outcome, members: Ints | slice) -> dict[str, Any]:
    """The strength of the rows, or of their cells, and any circles."""
    if has_cells(outcome):
        cells: Any = outcome.cells
        cells = cells.sort_values("cluster", kind="stable")  # Where groups overlap, spots lie on top.
        sides = {*map(readable_length, facts(outcome, "cell_m"))}
        shading = _by_z(
            f"Cells of {sides.pop()}" if len(sides) == 1 else "Cells", cells["spot"], cells["z_score"]
        )
        shapes = cells.geometry.to_numpy()
        return {
            "overlays": [Overlay("", shapes, shading, 0.85, 0, None, cells["cluster"].to_numpy(), False)],
            "hides_rows": True,
        }
    if "z_score" in (columns := outcome.row_columns):
        return {"shading": _by_z("Hot and cold spots", columns["spot"][members], columns["z_score"][members])}
    classes = np.append(_by_risk(outcome.cluster_columns), -1)[outcome.labels[members]]
    shading = _shading("Rate, against that elsewhere", classes, [*_RISK_NAMES], [*_REDS])
    if not (has_circles(outcome) and outcome.n_clusters):
        return {"shading": shading}
    return {"shading": shading, "overlays": [Overlay("Hot spot's circle", circle_shapes(outcome))]}


def spot_colors(outcome: Outcome) -> list[str]:
    """Each cluster's colour, which is that of its strongest part."""
    if "peak_z" not in (columns := outcome.cluster_columns):
        return [_REDS[step] for step in _by_risk(columns)]
    shading = _by_z("", columns["spot"], columns["peak_z"])
    return [shading.colors[each] for each in shading.classes]


def _by_risk(columns: Mapping[str, np.ndarray]) -> Ints:
    return np.digitize(np.array(columns.get("relative_risk", []), float), _RISK_STEPS)


def _by_z(title: str, spots: Any, z_scores: Any) -> Shading:
    """The key runs from the hottest to the coldest."""
    spots, steps = np.asarray(spots, dtype=object), np.digitize(np.abs(np.asarray(z_scores, float)), _Z_STEPS)
    classes, names, colors = np.full(len(steps), -1), list[str](), list[str]()
    for kind, (name, shades) in _KINDS.items():
        is_kind = spots == kind
        for step in range(3)[:: -1 if kind.startswith(("low", "cold")) else 1]:
            classes[is_kind & (steps == step)] = len(names)
            names.append(name + _Z_NAMES[step])
            colors.append(shades[step])
    return _shading(title, classes, names, colors)


def _shading(title: str, classes: Ints, names: list[str], colors: list[str]) -> Shading:
    """A shading of only those classes that occur."""
    used = np.unique(classes[classes >= 0])
    classes = np.where(classes < 0, -1, used.searchsorted(classes))
    return Shading(
        title, classes, [names[at] for at in used], [colors[at] for at in used], "Not significant", _NEUTRAL
    )
