"""The section on what sets each cluster of a fit with attributes apart."""

from dataclasses import replace

import numpy as np
from matplotlib.colors import to_hex

from geocluster.maps.plots.results import DIVERGING
from geocluster.results.report.columns import MOST_BARS, table_column
from geocluster.results.report.document import Block, Heading, Paragraph, PrintedTable, TableColumn, plain
from geocluster.results.report.overview import Opening, usual_opening
from geocluster.results.report.subject import Subject, listed, number
from geocluster.results.summary import summarize
from geocluster.results.traits import Trait, find_traits, most_telling, notable, outlying
from geocluster.words import capitalized

_MOST_TRAITS, _MOST_SAID, _MOST_CLUSTERS = 30, 3, 300
_DARKEST = 0.3  # The shades keep this close to the middle of the colour scale, so that text on them is clear.


def typology_opening(subject: Subject) -> Opening:
    """The usual opening, with what the clusters are alike in, and how much that tells."""
    figures, sentences = usual_opening(subject)
    words, method = subject.words, subject.outcome.method
    names = [*dict.fromkeys(plain(words.column(each.attribute), 60) for each in find_traits(subject.outcome))]
    share = method.usual_share if method.attribute_share is None else method.attribute_share
    if names and share and subject.outcome.n_clusters > 1:
        near = (
            ", and to lie near one another" if share < 1 else ", wherever they lie" * (subject.noun == "type")
        )
        explained = figures["Differences captured"] = f"{summarize(subject)['explained']:.0%}"
        sentences += [
            f"The {words.row.many} of each {words.cluster.one} are alike in {listed(names)}{near}.",
            f"The {words.cluster.many} capture {explained} of the differences between {words.row.many} in "
            f"{'these measures' if len(names) > 1 else 'this measure'}, where 100% would mean that all in "
            f"one {words.cluster.one} are the same.",
        ]
    return figures, sentences


def profiles(subject: Subject) -> list[Block]:
    """Each cluster's strongest traits in words, and then all its averages in a shaded table."""
    if not (traits := find_traits(subject.outcome)):
        return []
    words, few = subject.words, outlying(subject.outcome)
    usual = "typical" if subject.given("scale") in ("rank", "log") else "average"
    whole = f"all the {words.row.many}{'' if subject.outcome.by is None else ' of its group'}"
    described, shown = subject.heaviest(MOST_BARS), subject.heaviest(_MOST_CLUSTERS)
    texts = [_description(subject, traits, at, usual, at in few) for at in described.tolist()]
    columns = [_shaded(subject, each, shown) for each in most_telling(traits, _MOST_TRAITS)]
    first = subject.name_column(shown)
    if subject.outcome.by is None:
        last = "Typical of all" if usual == "typical" else "Average of all"
        first = replace(
            first, cells=[*first.cells, last], swatches=first.swatches and [*first.swatches, "#ffffff"]
        )
    weighted = f", weighted by {subject.load_name}" * subject.is_weighted
    note = f"The next table has each {words.cluster.one}'s averages{weighted}. "
    note += f"Orange is higher than for {whole}, and blue is lower. "
    note += f"It has the {_MOST_TRAITS} measures that differ most. " * (len(traits) > _MOST_TRAITS)
    return [
        Heading(f"What sets each {words.cluster.one} apart"),
        *[Paragraph(subject.selection(MOST_BARS))] * (len(described) < subject.outcome.n_clusters),
        PrintedTable(
            [subject.name_column(described), TableColumn("What stands out", texts, False, is_prose=True)]
        ),
        Paragraph((note + subject.selection(_MOST_CLUSTERS)).strip()),
        PrintedTable([first, *columns]),
    ]


def _description(subject: Subject, traits: list[Trait], cluster: int, usual: str, is_outlying: bool) -> str:
    phrases = []
    for each in notable(traits, cluster)[:_MOST_SAID]:
        worded = number if each.value is None else "{:.0%}".format
        against = f"{usual if each.value is None else 'overall'} {worded(each.usual[cluster])}"
        phrases.append(f"{each.phrase(cluster, subject.words)} ({worded(each.means[cluster])}; {against})")
    text = f"{capitalized(listed(phrases))}." if phrases else f"Close to {usual} in every measure."
    few = f" This is only {subject.words.row.count(int(subject.totals.sizes[cluster]))}, with extreme values."
    return plain(text + few * is_outlying, 600)


def _shaded(subject: Subject, trait: Trait, clusters: np.ndarray) -> TableColumn:
    """A trait's column, which ends with the value of all the rows unless they are in groups."""
    n_last = int(subject.outcome.by is None)
    values = [*trait.means[clusters], *trait.usual[:n_last]]
    shades = 0.5 + _DARKEST * (np.nan_to_num([*trait.scores[clusters], *[0] * n_last]) / 2).clip(-1, 1)
    column = table_column(trait.title(subject.words), values, "" if trait.value is None else "z.0%")
    return replace(column, fills=[to_hex(color) for color in DIVERGING(shades)])
