"""What a test against chance found, in sentences."""

from collections import Counter
from typing import Any

import numpy as np

from geocluster.results.outcome import Outcome
from geocluster.words import Noun

SPOT_NOUNS = {
    "hot": "hot spot",
    "high-high": "hot spot",
    "cold": "cold spot",
    "low-low": "cold spot",
    "high-low": "high outlier",
    "low-high": "low outlier",
}


def facts(outcome: Outcome, name: str) -> list[Any]:
    """One fact of the test, from each group that has it."""
    return [part.fit.test[name] for part in outcome.parts if name in part.fit.test]


def is_tested(outcome: Outcome) -> bool:
    """Whether the clusters are those of a test against chance. An edit ends that claim."""
    return outcome.method.tests_chance and not outcome.edited


def count_spots(outcome: Outcome) -> str:
    """The clusters by kind, as in "2 hot spots and 1 cold spot"."""
    kinds = Counter(map(SPOT_NOUNS.get, outcome.cluster_columns.get("spot", ["hot"] * outcome.n_clusters)))
    nouns = (noun for noun in dict.fromkeys(SPOT_NOUNS.values()) if kinds[noun] or noun == "hot spot")
    *others, last = (Noun.of(noun).count(kinds[noun]) for noun in nouns)
    return f"{', '.join(others)} and {last}" if others else last


def chance_findings(outcome: Outcome) -> list[str]:
    """What was found, and how that compares with chance."""
    if not facts(outcome, "tested"):
        return [f"There was nothing to test, since {reason}." for reason in facts(outcome, "untested")[:1]]
    verdict = "" if outcome.n_clusters else ": the pattern is one that chance could give"
    compared = _of_circles(outcome) if facts(outcome, "model") else _of_neighbourhoods(outcome)
    sentences = [f"The test finds {count_spots(outcome)}{verdict}.", *compared]
    if n_untested := len(facts(outcome, "untested")):
        sentences.append(f"Groups with nothing to test: {n_untested:,}.")
    return sentences


def level(outcome: Outcome) -> float:
    """The option `alpha`."""
    return outcome.method.options()["alpha"]


def _of_neighbourhoods(outcome: Outcome) -> list[str]:
    n_tested, n_within, n_kept = (
        sum(facts(outcome, name)) for name in ("tested", "within_alpha", "significant")
    )
    sentence = (
        f"Of the {n_tested:,} {'cells' if facts(outcome, 'cell_m') else 'rows'} that were tested, "
        f"{n_within:,} passed at the {100 * level(outcome):g}% level, where chance alone would give "
        f"{level(outcome) * n_tested:,.0f} or so."
    )
    if not getattr(outcome.method, "is_corrected", False):
        return [sentence, "No allowance is made for so many tests."]
    return [sentence, f"Allowing for so many tests leaves {f'{n_kept:,}' if n_kept else 'none'}."]


def _of_circles(outcome: Outcome) -> list[str]:
    n_deals, columns = outcome.method.options()["permutations"], outcome.cluster_columns
    p_value, sentences = min(facts(outcome, "least_p")), []
    if outcome.n_clusters:
        first = np.lexsort((-columns["llr"], columns["p_value"]))[0]
        cases, expected = (f"{round(columns[name][first], 1):,.10g}" for name in ("cases", "expected"))
        sentences.append(f"The strongest has {cases} cases, where {expected} would be expected.")
    n_matched = round(p_value * (n_deals + 1)) - 1
    return [
        *sentences,
        f"Chance alone matched the most unusual circle in {f'{n_matched:,}' if n_matched else 'none'} of "
        f"{n_deals:,} trials (p = {p_value:.3g}).",
    ]
