"""How a report opens: its key figures, and what was found, in plain sentences."""

import re
from typing import Any

from geocluster.results.report.document import plain
from geocluster.results.report.subject import Subject, number, percent
from geocluster.results.summary import findings, summarize
from geocluster.words import capitalized

Opening = tuple[dict[str, str], list[str]]  # These are key figures by what they measure, and sentences.


def usual_opening(subject: Subject) -> Opening:
    """How many rows are in how many clusters, and which cluster is the largest."""
    words, totals, k = subject.words, subject.totals, subject.outcome.n_clusters
    figures = {capitalized(words.cluster.form(k)): f"{k:,}"}
    figures[capitalized(words.row.form(totals.n_rows))] = f"{totals.n_rows:,}"
    if subject.is_weighted:
        figures[f"Total {plain(subject.load_name, 40)}"] = _rounded(subject.total_load)
    if not k:
        return figures, [f"There are {words.cluster.count(0)} among the {words.row.count(totals.n_rows)}."]
    if (spread := subject.spread) and subject.is_about_distance:
        to_center = " to the centre" * (spread.noun == "distance")
        figures[f"Average {spread.noun}{to_center}"] = spread.worded(spread.overall)
    if (n_inside := int(totals.sizes.sum())) < totals.n_rows:
        which = f"Of the {words.row.count(totals.n_rows)}, {n_inside:,} ({percent(n_inside / totals.n_rows)})"
    else:
        which = f"All {words.row.count(n_inside)}" if n_inside > 1 else f"The one {words.row.one}"
    verb = f"{'is' if n_inside == 1 else 'are'} {'served by' if subject.noun == 'site' else 'grouped into'}"
    by = subject.outcome.by
    apart = "" if by is None else f", with each {plain(words.column(by), 40)} taken on its own"
    sentences = [f"{which} {verb} {words.cluster.count(k)}{apart}."]
    if (n_existing := int(subject.outcome.is_existing.sum())) and subject.noun != "site":
        sentences.append(
            f"Of their centres, {n_existing:,} {'was' if n_existing == 1 else 'were'} fixed beforehand."
        )
    if k > 1 and totals.weights.any() and not subject.outcome.method.balanced:
        share = percent(totals.weights.max() / subject.total_load)
        largest, name = (
            "busiest" if subject.noun == "site" else "largest",
            subject.title(totals.weights.argmax()),
        )
        sentences.append(f"The {largest} is {name}, with {share} of the {subject.load_name}.")
    return figures, sentences


def dense_opening(subject: Subject) -> Opening:
    """The same, with what makes a cluster dense, and why other rows are in none."""
    figures, sentences = usual_opening(subject)
    words, method, n_noise = subject.words, subject.outcome.method, subject.totals.n_noise
    if method.eps is not None:
        period = "" if method.time is None else f" and {spelled_period(subject.given('eps_time'))}"
        sentences.append(
            f"Each {words.cluster.one} forms wherever at least {number(subject.given('min_samples'))} "
            f"{subject.load_name} lie within {subject.reach('eps')}{period} of one {words.row.one}, and it "
            "reaches as far as that stays true."
        )
    else:
        sentences.append(
            f"Each {words.cluster.one} is a group of at least {number(subject.given('min_cluster_size'))} "
            f"{subject.load_name} that lie closer together than those around them."
        )
    if n_noise and subject.outcome.n_clusters:
        figures[f"In {words.cluster.many}"] = percent(subject.totals.sizes.sum() / subject.totals.n_rows)
        grey = ", and the map shows them in grey" * bool(subject.atlas and n_noise > 1)
        verb = "is" if n_noise == 1 else "are"
        sentences.append(f"Another {words.row.count(n_noise)} {verb} too scattered to be in one{grey}.")
    return figures, sentences


def spelled_period(given: Any) -> str:
    """A duration with its unit spelled out.

    >>> spelled_period("30d"), spelled_period("1 h"), spelled_period("2 weeks")
    ('30 days', '1 hour', '2 weeks')
    """
    units = {"s": "second", "min": "minute", "h": "hour", "d": "day", "w": "week"}
    found = re.fullmatch(rf"([\d.]+) *({'|'.join(units)})", str(given))
    return f"{found[1]} {units[found[2]]}{'s' * (found[1] != '1')}" if found else str(given)


def reworded_findings(subject: Subject) -> list[str]:
    """The sentences of the printout, in the reader's words. Other sections say those that need more."""
    words, summary = subject.words, summarize(subject)
    summary.pop("gap", None)
    summary.pop("explained", None)
    own = {"row": words.row.one, "rows": words.row.many, "cluster": words.cluster.one}
    own |= {"clusters": words.cluster.many, "mean": "average"}
    if words.cluster.one == "site":  # These sentences are about what a site serves.
        own |= {"cluster": "zone", "clusters": "zones"}
    own["loads"] = "their " if subject.outcome.by is None else "in each group, their "
    own["loads"] += (
        f"totals of {subject.load_name}" if subject.is_weighted else f"numbers of {words.row.many}"
    )
    own |= {word.capitalize(): new[0].upper() + new[1:] for word, new in own.items()}

    def reworded(found: re.Match[str]) -> str:
        """A column is known by its quotes."""
        return words.column(found[1]) if found[1] else own.get(found[0], found[0])

    return [re.sub(r"\B'([^']+)'\B|\w+", reworded, sentence) for sentence in findings(summary, subject)]


def _rounded(value: float) -> str:
    """A key figure, which is too wide for its box with more than six digits.

    >>> _rounded(955_113), _rounded(248_709_873)
    ('955,113', '249 million')
    """
    for power, name in ((12, "trillion"), (9, "billion"), (6, "million")):
        if value >= 10**power:
            return f"{number(value / 10**power)} {name}"
    return number(value)
