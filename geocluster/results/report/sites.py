"""What a report says of chosen sites: how trips are made, how full each site is, and what more would gain."""

import numpy as np

from geocluster.results.charts import gain_steps
from geocluster.results.report.columns import MOST_BARS, bar_chart
from geocluster.results.report.document import ACCENT, BAR, Block, Heading, Paragraph, TableColumn, plain
from geocluster.results.report.measures import cluster_chart, extremes
from geocluster.results.report.overview import Opening, usual_opening
from geocluster.results.report.subject import Subject, number, percent
from geocluster.results.summary import summarize, verdict
from geocluster.roads.reading.extract import is_extract
from geocluster.words import capitalized

_WAYS = {"walk": "on foot", "bike": "by bicycle", "drive": "by car"}
_FULL = 0.995


def sites_opening(subject: Subject) -> Opening:
    """The usual opening, with what the sites were chosen from, for what, and how well."""
    figures, (first, *others) = usual_opening(subject)
    outcome, words, spread, totals = subject.outcome, subject.words, subject.spread, subject.totals
    n_existing = int(outcome.is_existing.sum())
    sentences, n_new = [first], outcome.n_clusters - n_existing
    if n_new:
        chosen = f"{'was' if n_new == 1 else 'were'} chosen{_candidates(subject, n_new)}"
        existing = f"{n_existing:,} {'exists' if n_existing == 1 else 'exist'} already, and {n_new:,} more"
        who = f"Of these, {existing}" if n_existing else "It" if n_new == 1 else "These"
        sentences.append(f"{who} {chosen}, {_goal(subject)}.")
    else:
        sentences.append(f"No new {words.cluster.one} was added to those that exist.")
    if n_new and (gap := summarize(subject).get("gap")) is not None:
        sentences.append(f"The choice is proven to be {verdict(gap) if gap else 'the best possible'}.")
    if outcome.method.goal == "coverage":
        share, within = (
            percent(totals.weights.sum() / subject.total_load),
            f"within {subject.reach('radius')}",
        )
        figures[capitalized(f"{plain(subject.load_name, 40)} {within}")] = share
        sentences.append(
            f"The plan brings {number(totals.weights.sum())} of the {number(subject.total_load)} "
            f"{subject.load_name} ({share}) {within}."
        )
    if spread:
        longest = spread.worded(np.nanmax(spread.farthest))
        if outcome.method.goal != "coverage":
            figures["Longest trip"] = longest
        sentences.append(
            f"{_way(subject)}. The average is {spread.worded(spread.overall)}, and the longest is {longest}."
        )
    return figures, [*sentences, *others]


def _candidates(subject: Subject, n_new: int) -> str:
    """What the new sites were chosen from. A saved result knows only the places of those that weren't."""
    lists = [part.sites.candidates for part in subject.outcome.parts if part.sites.candidates]
    if (
        subject.given("candidates") is None
        and subject.given("matrix") is None
        and subject.outcome.sites.rejected is None
    ):
        return f" from among the {subject.words.row.many} themselves"
    if lists:
        return f" from {len(np.unique(np.concatenate([each.members for each in lists]))):,} candidates"
    rejected = subject.outcome.sites.rejected
    return "" if rejected is None else f" from {len(rejected) + n_new:,} candidates"


def _goal(subject: Subject) -> str:
    method = subject.outcome.method
    if subject.given("k") is None:
        return "to meet the rules with as few as possible"
    if method.goal == "coverage":
        return "to reach as many as possible"
    return f"to make the {'longest' if method.goal == 'farthest' else 'average'} trip as short as possible"


def _way(subject: Subject) -> str:
    if (network := subject.given("network")) is not None:
        travel = subject.given("travel") or is_extract(network) * "drive"
        return f"Trips are {_WAYS[travel]}, along the streets" if travel else "Trips follow the network"
    if subject.outcome.costs is None:
        return "Trips are measured in a straight line"
    return f"Trips come from a table of costs{'' if subject.outcome.costs.unit else ', and are in its unit'}"


def capacity(subject: Subject) -> list[Block]:
    """How much of its capacity each site uses."""
    used = np.asarray(subject.table.get("utilization", []), dtype=float)
    if not np.isfinite(used).any():
        return []
    words, n_full = subject.words, int((used >= _FULL).sum())
    text = f"The share of capacity that is used {extremes(subject, used, '{:.0%}'.format)}. "
    text += f"{capitalized(words.cluster.count(n_full))} {'is' if n_full == 1 else 'are'} full."
    text += " The line marks full capacity." * (len(used) <= MOST_BARS)
    chart = cluster_chart(subject, "Capacity used", used, 1.0, ".0%")
    return [Heading(f"How full each {words.cluster.one} is"), Paragraph(text), chart]


def gains(subject: Subject) -> list[Block]:
    """What one more site would gain, and each further one."""
    outcome, words, spread = subject.outcome, subject.words, subject.spread
    additions = outcome.parts[0].fit.additions
    if outcome.by is not None or not additions or not len(additions["candidate"]) or spread is None:
        return []
    # Other columns of the candidates stay private, since they may be those of customers.
    values, names = gain_steps(subject.rows, outcome, [subject.given("names"), subject.site_id_column])
    names = [plain(name, 80) for name in names]
    if outcome.method.goal == "coverage":
        measure = heading = f"{subject.load_name} within {subject.reach('radius')}"
        before, after = map(number, values[:2])
    else:
        adjective, values = (
            "longest" if outcome.method.goal == "farthest" else "average",
            values / spread.per_unit,
        )
        measure, heading = f"{adjective} trip", spread.heading(adjective)
        before, after = map(spread.worded, values[:2])
    change = f"leave the {measure} at {before}"
    if before != after:
        change = f"{'raise' if values[1] > values[0] else 'cut'} the {measure} from {before} to {after}"
        change += f", or by {percent(abs(values[1] / values[0] - 1))}" if values[0] else ""
    found = " that was found" * bool({*outcome.method.limits()} - {"max_radius"})
    text = f"The best {words.cluster.one} to add{found} is {names[0]}. It would {change}."
    text += " Each further line adds the best of those that remain, and keeps all the others." * (
        len(names) > 1
    )
    steps = [f"{outcome.n_clusters + at:,}, adding {name}" for at, name in enumerate(names, 1)]
    first = TableColumn(
        capitalized(words.cluster.many), [f"{outcome.n_clusters:,}, as planned", *steps], False
    )
    chart = bar_chart(first, heading, values, [ACCENT] + [BAR] * len(names))
    return [Heading(f"What more {words.cluster.many} would gain"), Paragraph(text), chart]
