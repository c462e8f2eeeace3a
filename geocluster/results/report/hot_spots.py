"""The report on a test against chance: what was tested, what was found, and what chance alone would give."""

import numpy as np

from geocluster.maps.labels import readable_length
from geocluster.results.report.document import Block, Heading, Paragraph, plain
from geocluster.results.report.overview import Opening
from geocluster.results.report.subject import Subject, number, percent
from geocluster.results.significance import facts, level
from geocluster.words import capitalized

_CAUSE = "A hot spot shows where to look. It doesn't show why, or exactly where the edge lies."


def opening(subject: Subject) -> Opening:
    """The key figures, and how much the hot spots hold. The printout's sentences follow with the verdict."""
    outcome, words, totals = subject.outcome, subject.words, subject.totals
    spots = outcome.cluster_columns.get("spot", np.full(outcome.n_clusters, "hot"))
    is_hot, n_cold = np.isin(spots, ("hot", "high-high")), np.isin(spots, ("cold", "low-low")).sum()
    figures = {"Hot spots": f"{is_hot.sum():,}"} | ({"Cold spots": f"{n_cold:,}"} if n_cold else {})
    figures[capitalized(words.row.many)] = f"{totals.n_rows:,}"
    if is_hot.any():
        figures[f"{capitalized(words.row.many)} in hot spots"] = percent(
            totals.sizes[is_hot].sum() / totals.n_rows
        )
    if is_hot.any() and facts(outcome, "cell_m"):
        share = outcome.cluster_columns["expected"][is_hot].sum() / subject.total_load
        figures["Area in hot spots"] = percent(share)
    return figures, []


def tested_section(subject: Subject) -> list[Block]:
    """The question, the test and how to read its answer, for someone who knows no statistics."""
    if not facts(outcome := subject.outcome, "tested"):
        return []
    tested, chance = (_of_scan if facts(outcome, "model") else _of_neighbourhoods)(subject)
    if outcome.by is not None:
        tested += (
            f" Each {plain(subject.words.column(outcome.by), 40)} was tested on its own, with the same risk."
        )
    no_proof = "Finding none doesn't prove that there is none: a faint or a small one can be missed."
    closing = Paragraph(_CAUSE if outcome.n_clusters else no_proof)
    return [
        Heading("What was tested"),
        Paragraph(tested),
        Heading("What chance alone would give"),
        Paragraph(chance),
        closing,
    ]


def _called(subject: Subject, keyword: str) -> str:
    """The word for the column that an option names, or else the option's own name."""
    given = subject.outcome.method.tested().get(keyword)
    return plain(subject.words.column(given if isinstance(given, str) else keyword), 60)


def _of_neighbourhoods(subject: Subject) -> tuple[str, str]:
    outcome, row, options = subject.outcome, subject.words.row, subject.outcome.method.options()
    one, many = ("cell", "cells") if (sides_m := facts(outcome, "cell_m")) else (row.one, row.many)
    n_around, rule = int(np.median(facts(outcome, "neighbours"))), facts(outcome, "neighbours_by")[0]
    around = f"its {n_around:,} nearest {many}"
    if rule != "n_neighbors":
        which = "that adjoin it" if rule == "adjacency" else f"within {subject.reach('radius')}"
        around = f"the {many} {which} (typically {n_around:,})"
    if sides_m:
        side = " to ".join(dict.fromkeys(map(readable_length, (min(sides_m), max(sides_m)))))
        lead_in = (
            f"The {subject.load_name} were counted in cells of equal area, about {side} across, over "
            f"{number(max(facts(outcome, 'area_km2')))} km². This shows where they are dense, which may just "
            "be where more people are."
        )
    elif "population" in outcome.method.tested():
        lead_in = (
            f"The count of {_called(subject, 'value')} in each {one} was compared with what its "
            f"{_called(subject, 'population')} would give, if the rate were the same everywhere."
        )
    else:
        lead_in = f"The question is whether high or low figures for {_called(subject, 'value')} lie together."
    test = (
        f"Each {one} was taken together with {around}. It is hot if their total is higher than chance would "
        "give, and cold if it is lower. The measure is Getis and Ord's Gi*."
    )
    if options["statistic"] == "moran":
        test = (
            f"Each {one} was compared with {around}, to see whether those are higher or lower than chance "
            "would give. High among high is a hot spot, low among low is a cold spot, and one that is "
            "unlike its neighbours is an outlier. The measure is local Moran's I."
        )
    alpha, n_tested = level(outcome), sum(facts(outcome, "tested"))
    allowance = "No allowance was made for that, so many of the spots may be chance."
    if getattr(outcome.method, "is_corrected", False):
        allowance = (
            f"So the bar was raised, until no more than about {100 * alpha:g}% of the {many} that pass are "
            f"expected to be false alarms. Of maps with no pattern at all, {100 * (1 - alpha):g}% or more "
            "would then show no spot."
        )
    chance = (
        f"The figures were shuffled among the {many} up to {max(facts(outcome, 'permutations')):,} times, to "
        f"see how unusual each neighbourhood is. With {n_tested:,} tests, up to about "
        f"{alpha * n_tested:,.0f} would pass at the {100 * alpha:g}% level by luck. {allowance} Strength is "
        "given as z: chance seldom gives over 3, above or below 0."
    )
    return f"{lead_in} {test} Those of one kind that are neighbours form one spot.", chance


def _of_scan(subject: Subject) -> tuple[str, str]:
    outcome, options = subject.outcome, subject.outcome.method.options()
    cases = _called(subject, "cases") if options["cases"] is not None else subject.load_name
    question, whole = {
        "poisson": (f"than its {_called(subject, 'population')} would give", _called(subject, "population")),
        "bernoulli": (f"for its number of {_called(subject, 'controls')} than the rest", "two together"),
        "permutation": ("in some period than is usual for that place, and for that period elsewhere", cases),
    }[facts(outcome, "model")[0]]
    limits = f"holding up to {percent(options['max_share']).replace('.0%', '%')} of the {whole}"
    limits += "" if options["max_radius"] is None else f" and reaching up to {subject.reach('max_radius')}"
    periods = ""
    if subject.rows.times is not None:
        periods = " Each was tried over every period" + " that lasts to the end" * bool(options["recent"])
        periods += "." if options["max_duration"] is None else f", of up to {subject.given('max_duration')}."
    tested = (
        f"The question is whether any place has more {cases} {question}. There are "
        f"{number(sum(facts(outcome, 'cases')))} in all. Circles of every size were drawn around each "
        f"{subject.words.row.one}, {limits}.{periods} The measure is Kulldorff's scan statistic."
    )
    chance = (
        f"Among {sum(facts(outcome, 'tested')):,} tries, some circle always looks unusual. So the {cases} "
        f"were dealt out at random {options['permutations']:,} times, and the whole search was repeated each "
        f"time. A hot spot is reported only if no more than {100 * level(outcome):g}% of those searches "
        "found one as strong. That share is its p-value."
    )
    return tested, chance
