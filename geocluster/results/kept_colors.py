"""The colours that clusters keep from an earlier result, and those that new ones get beside them."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from geocluster.arrays import Ints
from geocluster.inputs.layer_rows import LayerRows
from geocluster.results.outcome import Outcome, mean_rows


def with_free_colors(known: list[str | None], retired: Iterable[str] = ()) -> list[str] | None:
    """The known colours, if there are any. Each other cluster takes the one that is least in use.

    A `retired` colour is the last to be used again, since readers would take it for the old cluster.
    """
    if all(known) or not any(known):
        return [each for each in known if each] or None
    from geocluster.maps.colors import PALETTE

    uses, colors, retired = Counter(known), [], {*retired}
    for color in known:
        colors.append(color or min(PALETTE, key=lambda each: (uses[each], each in retired)))
        uses[colors[-1]] += color is None
    return colors


def colors_of_plan(rows: LayerRows, outcome: Outcome, previous: Ints) -> list[str] | None:
    """The colours that the clusters have on a map of today's plan, whose numbers are `previous`."""
    from geocluster.maps import Scene, cluster_colors

    if rows.places is None:
        return None
    numbers = np.unique(previous[previous >= 0])
    labels = np.where(previous < 0, -1, numbers.searchsorted(previous))
    centers = mean_rows(outcome.earth, rows.places, labels, len(numbers), rows.weights)
    palette = dict(zip(numbers.tolist(), cluster_colors(Scene(rows.places, labels, centers)), strict=False))
    return with_free_colors([*map(palette.get, outcome.cluster_numbers.tolist())], palette.values())
