"""The facts of a fit: as plain values for a program, and as sentences for a reader."""

from math import ceil, floor, log10
from typing import Any, NotRequired, TypedDict

import numpy as np

from geocluster.inputs.layer_rows import LayerRows
from geocluster.results.clustered import Clustered
from geocluster.results.display import count, records
from geocluster.results.even_scatter import scatter_findings
from geocluster.results.moves import is_moved, moved_share
from geocluster.results.outcome import Outcome
from geocluster.results.significance import chance_findings
from geocluster.results.stops import stop_findings
from geocluster.results.table import balanced_loads, load_shares
from geocluster.results.totals import Totals

_ROUNDING = 1e-9


class Summary(TypedDict):
    """The facts of a fit. `clusters` has the rows of the table of clusters."""

    method: str
    k: int
    rows: int
    unlocated: int
    noise: int
    left_out: NotRequired[dict[str, int]]  # These rows have a location and yet no cluster, by reason.
    column: str
    objective: float | None
    bound: NotRequired[float]  # No choice of sites has a better objective than this.
    gap: NotRequired[float]
    explained: NotRequired[float]  # This share of the attributes' variance lies between clusters.
    moved: NotRequired[float]  # This share of the weight has left its cluster in today's plan.
    tests: NotRequired[list[dict[str, Any]]]  # These are the facts of each group's test against chance.
    clusters: list[dict[str, Any]]


def summarize(clustered: Clustered) -> Summary:
    """Gather the facts of all the groups."""
    outcome, totals = clustered.outcome, clustered.totals
    fits = [part.fit for part in outcome.parts]
    left_out = {reason: int(rows.sum()) for reason, rows in outcome.left_out.items()}
    # The farthest trip of all is the longest of the groups' farthest. Every other objective adds up.
    pooled = max if outcome.method.goal == "farthest" and outcome.method.k is not None else sum
    objective = pooled(np.nan if fit.objective is None else float(fit.objective) for fit in fits)
    summary = Summary(
        method=outcome.method.name,
        k=outcome.n_clusters,
        rows=totals.n_rows,
        unlocated=totals.n_left_out - sum(left_out.values()),
        noise=totals.n_noise,
        column=clustered.column,
        objective=objective if np.isfinite(objective) else None,
        clusters=records(clustered.table),
    )
    if left_out:
        summary["left_out"] = left_out
    if len(bounds := [float(fit.bound) for fit in fits if fit.bound is not None]) == len(fits):
        summary["bound"], summary["gap"] = pooled(bounds), max(fit.gap or 0.0 for fit in fits)
    if tests := [dict(fit.test) for fit in fits if fit.test]:
        summary["tests"] = tests
    if outcome.previous is not None:
        summary["moved"] = moved_share(clustered)
    if profiles := [fit.profiles for fit in fits if fit.profiles is not None]:
        shares, weights = zip(*((each.explained, each.total_weight) for each in profiles), strict=True)
        summary["explained"] = float(np.average(shares, weights=weights))
    return summary


def headline(summary: Summary) -> str:
    """A fit in one line.

    >>> headline({"method": "dbscan", "rows": 1200, "k": 1, "noise": 30, "unlocated": 0})
    '1,200 rows in 1 cluster, by dbscan; noise: 30.'
    """
    others = {"noise": summary["noise"], "no location": summary["unlocated"], **summary.get("left_out", {})}
    notes = "".join(f"; {name}: {number:,}" for name, number in others.items() if number)
    return (
        f"{count(summary['rows'], 'row')} in {count(summary['k'], 'cluster')}, by {summary['method']}{notes}."
    )


def findings(summary: Summary, clustered: Clustered) -> list[str]:
    """Sentences on how well the fit does what was asked of it."""
    rows, outcome, totals = clustered.rows, clustered.outcome, clustered.totals
    sentences = ["The clusters were edited after the fit."] * outcome.edited
    sentences += [*chance_findings(outcome), *scatter_findings(rows, outcome), *stop_findings(rows, outcome)]
    if "gap" in summary:
        sentences.append(
            f"{_achievement(summary, rows, outcome, totals)}, which is {verdict(summary['gap'])}."
        )
    if "explained" in summary:
        sentences.append(f"The clusters explain {summary['explained']:.1%} of the attributes' variance.")
    if "moved" in summary:
        n_moved, weight = (
            int(is_moved(clustered).sum()),
            repr(rows.weight_name) if rows.weight_name else "weight",
        )
        of_whole = f"{summary['moved']:.1%} of {'all' if rows.weights is None else f'the {weight}'}"
        sentences.append(
            f"The plan moves {count(n_moved, 'row')} to another cluster: {of_whole}."
            if n_moved
            else "No row moves."
        )
    for name, loads in balanced_loads(rows, outcome, totals).items() if outcome.n_clusters else ():
        spread = np.nanmax(np.abs(load_shares(outcome, loads) - 1))
        how = f"within {_percent_at_least(spread)} of the mean" if spread > _ROUNDING else "equal"
        sentences.append(f"{'Loads' if name is None else f'Totals of {name!r}'} are {how}.")
    if outcome.pieces is not None and (shown := clustered.map_pieces) is not None:
        n_split, n_linked = int((outcome.pieces > 1).sum()), int((shown > outcome.pieces).sum())
        if n_split or not n_linked:
            whole = "Each cluster is in one piece."
            sentences.append(f"Clusters in several pieces: {n_split:,}." if n_split else whole)
        if n_linked:
            sentences.append(
                f"Clusters that are linked across water or other gaps: {n_linked:,}. "
                f"The map shows {shown.sum():,} pieces in all."
            )
    return sentences


def _achievement(summary: Summary, rows: LayerRows, outcome: Outcome, totals: Totals) -> str:
    """What the chosen sites reach, by their goal's own measure."""
    method, value = outcome.method, summary["objective"] or 0.0
    unit = cost_unit(outcome)
    if method.k is None:
        return f"It takes {count(summary['k'], 'site')}"
    if method.goal == "farthest":
        return f"The farthest trip is {_quantity(value, unit)}"
    if method.goal == "travel":
        return f"The mean trip is {_quantity(value / (totals.weights.sum() or 1), unit)}"
    total = float(rows.complete.sum() if rows.weights is None else rows.weights.sum())
    return f"The sites cover {_quantity(value, '')} of {_quantity(total, '')} ({value / total:.1%})"


def cost_unit(outcome: Outcome) -> str:
    """The unit of the costs to sites: "m", "min", or "" if it isn't known."""
    return outcome.costs.unit if outcome.costs else "m" * outcome.parts[0].fit.space.in_metres


def _quantity(value: float, unit: str) -> str:
    if unit == "m" and value >= 10_000:
        value, unit = value / 1000, "km"
    return f"{value:{',.0f' if value >= 1000 else '.4g'}} {unit}".rstrip()


def verdict(gap: float) -> str:
    """What has been proven of a choice of sites.

    >>> verdict(0), verdict(0.00213)
    ('optimal', 'within 0.22% of the best possible')
    """
    return f"within {_percent_at_least(gap)} of the best possible" if gap else "optimal"


def _percent_at_least(share: float) -> str:
    """Two digits, rounded up so that a claim to be within them stays true."""
    decimals = min(3, 1 - floor(log10(100 * share)))
    return f"{ceil(100 * share * 10**decimals - _ROUNDING) / 10**decimals:g}%"
